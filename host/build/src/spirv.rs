//! Reading, writing and validating SPIR-V.

use std::fs;
use std::path::Path;

use rspirv::binary::Assemble;
use rspirv::dr::Module;

use crate::cargo::Job;
use crate::error::{At, Result};
use crate::process;

pub fn read(job: &Job<'_>, path: &Path) -> Result<Module> {
    rspirv::dr::load_bytes(fs::read(path).at(path)?)
        .map_err(|why| job.reject(format!("{} is not SPIR-V: {why}", path.display())))
}

pub fn bytes(module: &Module) -> Vec<u8> {
    module
        .assemble()
        .into_iter()
        .flat_map(u32::to_le_bytes)
        .collect()
}

/// Has spirv-val check the module against the rules of `environment`.
pub fn validate(job: &Job<'_>, module: &Module, environment: &str) -> Result<()> {
    let path = job.scratch("validated.spv", bytes(module))?;
    let mut validator = job.toolchain.spirv_tool("spirv-val")?;
    validator.args(["--target-env", environment]).arg(&path);
    let refused = |said| job.reject(format!("spirv-val refuses {}:\n{said}", path.display()));
    process::output(&mut validator, refused).map(drop)
}
