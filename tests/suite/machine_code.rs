//! What the recorder leaves in NVIDIA machine code. It needs the CUDA toolkit, and no GPU.

use std::process::Command;

use crate::support::{required, skipped};

/// Each kernel's instructions, from the benchmarks' module assembled for Hopper.
fn sass<const N: usize>(entries: [&str; N]) -> Option<[Vec<String>; N]> {
    let folder = tempfile::tempdir().unwrap();
    let ptx = include_str!("../bench/artifacts/bench_kernels.ptx");
    std::fs::write(folder.path().join("k.ptx"), ptx).unwrap();
    let run = |program: &str, args: &[&str]| {
        let output = Command::new(program)
            .args(args)
            .current_dir(&folder)
            .output()
            .ok()?;
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).ok()
    };
    if run("cuobjdump", &["--version"])
        .and(run("ptxas", &["-arch=sm_90", "k.ptx", "-o", "k.cubin"]))
        .is_none()
    {
        assert!(!required("ptxas"), "ptxas and cuobjdump are required");
        skipped(
            "the recorder's machine code",
            "ptxas or cuobjdump is not on the PATH",
        );
        return None;
    }
    let instruction = |line: &str| {
        Some(
            line.split_once("*/")?
                .1
                .split_once(';')?
                .0
                .trim()
                .to_owned(),
        )
    };
    Some(entries.map(|entry| {
        let listing = run("cuobjdump", &["-sass", "-fun", entry, "k.cubin"]).unwrap();
        listing.lines().filter_map(instruction).collect()
    }))
}

#[test]
fn a_recorder_that_is_off_leaves_the_code_of_a_kernel_without_one() {
    if let Some([off, bare, on]) = sass(["off_8", "bare_8", "first_8"]) {
        assert!(bare.len() > 8 * 32);
        assert_eq!(off, bare);
        assert_ne!(on, bare);
    }
}

#[test]
fn the_fast_modes_have_no_atomic_barrier_fence_or_shared_memory() {
    let Some([bare, first, last, nested]) = sass(["bare_8", "first_8", "last_8", "nested_8"])
    else {
        return;
    };
    let count =
        |code: &[String], opcode: &str| code.iter().filter(|line| line.contains(opcode)).count();
    for code in [first, last, nested] {
        for opcode in [
            "ATOM", "RED", "BAR", "FENCE", "STS", "LDS", "STL", "CS2R.32",
        ] {
            assert_eq!(count(&code, opcode), count(&bare, opcode), "{opcode}");
        }
        assert!(count(&code, "SR_CLOCKLO") >= count(&bare, "SR_CLOCKLO") + 16);
    }
}
