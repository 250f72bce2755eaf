//! Running cargo on the workspace, with the `cuda` feature for the tests of cust and cudarc.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};

/// A cargo command at the top of the checkout.
pub fn cargo(args: &[&str]) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    command.current_dir(crate::root()).args(args);
    command
}

/// Runs a command that must succeed.
pub fn run(command: &mut Command) -> anyhow::Result<()> {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let line = words
        .map(|word| word.to_string_lossy())
        .collect::<Vec<_>>()
        .join(" ");
    let status = command
        .status()
        .with_context(|| format!("cannot run `{line}`"))?;
    ensure!(status.success(), "`{line}` failed");
    Ok(())
}

/// Turns the `cuda` feature on if NVIDIA's driver is installed.
pub fn with_cuda_if_present(command: &mut Command) -> anyhow::Result<&mut Command> {
    match driver_library() {
        Some(_) => with_cuda(command),
        None => Ok(command),
    }
}

/// Turns the `cuda` feature on. cust looks for a CUDA toolkit to link against; without one, it is
/// pointed at the driver's own library.
pub fn with_cuda(command: &mut Command) -> anyhow::Result<&mut Command> {
    command.args(["--features", "cuda"]);
    let usual = ["/usr/local/cuda", "/opt/cuda"];
    if std::env::var_os("CUDA_LIBRARY_PATH").is_some()
        || usual.iter().any(|path| Path::new(path).exists())
    {
        return Ok(command);
    }
    let driver = driver_library().context(
        "the `cuda` feature needs libcuda to link against: install the CUDA toolkit, or set \
         CUDA_LIBRARY_PATH to a conda prefix with cuda-driver-dev and cuda-cudart-dev",
    )?;
    let toolkit = crate::root().join("target/cuda-driver");
    let link = toolkit.join("lib64/libcuda.so");
    if link.symlink_metadata().is_err() {
        std::fs::create_dir_all(toolkit.join("lib64"))?;
        #[cfg(unix)]
        std::os::unix::fs::symlink(&driver, &link)?;
        #[cfg(not(unix))]
        std::fs::copy(&driver, &link)?;
    }
    Ok(command.env("CUDA_LIBRARY_PATH", toolkit))
}

/// Where the dynamic linker finds NVIDIA's driver.
fn driver_library() -> Option<PathBuf> {
    let cache = Command::new("/sbin/ldconfig").arg("-p").output().ok()?;
    let cache = String::from_utf8_lossy(&cache.stdout);
    let line = cache
        .lines()
        .find(|line| line.contains("libcuda.so.1 ") && line.contains("64"))?;
    Some(line.split_once("=> ")?.1.into())
}
