//! The bindings, against the toolkit's own header.

use std::path::Path;

use super::*;
use crate::backend::cuda::sys::{CONSTANTS, SIGNATURES};

/// A Rust type of the bindings, as C writes it.
fn in_c(rust: &str) -> String {
    if let Some(to) = rust.strip_prefix("*mut ") {
        return format!("{} *", in_c(to));
    }
    if let Some(to) = rust.strip_prefix("*const ") {
        return format!("{} const *", in_c(to));
    }
    match rust {
        "c_uint" => "unsigned",
        "usize" => "size_t",
        "u64" => "unsigned long long",
        "f32" => "float",
        other => other.trim_start_matches("c_"),
    }
    .into()
}

#[test]
fn signatures_and_constants_are_the_headers() {
    let toolkit = std::env::var_os("CUDA_LIBRARY_PATH").unwrap_or("/usr/local/cuda".into());
    let header = ["include/cuda.h", "targets/x86_64-linux/include/cuda.h"]
        .map(|path| Path::new(&toolkit).join(path))
        .into_iter()
        .find(|path| path.is_file());
    if !(have("cuda.h", header.is_some()) && have_cc()) {
        return;
    }
    let objections = |facts: &[String]| {
        let mut source = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
        for fact in facts {
            // A toolkit that is older than a function does not declare it.
            writeln!(
                source,
                "#if CUDA_VERSION >= 12040\n_Static_assert({fact}, \"{fact}\");\n#endif"
            )
            .unwrap();
        }
        // With this macro the header declares each version of a function under its exported name.
        let mut cc = Command::new("cc");
        cc.args(["-fsyntax-only", "-D__CUDA_API_VERSION_INTERNAL", "-include"]);
        let output = cc
            .arg(header.as_ref().unwrap())
            .arg(source.path())
            .output()
            .unwrap();
        String::from_utf8(output.stderr).unwrap()
    };
    let signature = |name: &str, parameters: &[&str]| {
        let list: Vec<String> = parameters.iter().map(|rust| in_c(rust)).collect();
        let list = if list.is_empty() {
            "void".into()
        } else {
            list.join(", ")
        };
        format!("__builtin_types_compatible_p(__typeof__({name}), CUresult({list}))")
    };
    let wrong = objections(&[signature("cuMemFree", &["CUdeviceptr"])]);
    if !have("cuda.h", wrong.contains("cuMemFree")) {
        return;
    }
    let constants = CONSTANTS
        .iter()
        .map(|(name, value)| format!("{name} == {value}"));
    let signatures = SIGNATURES.iter().map(|(name, list)| signature(name, list));
    assert_eq!(
        objections(&constants.chain(signatures).collect::<Vec<_>>()),
        ""
    );
}
