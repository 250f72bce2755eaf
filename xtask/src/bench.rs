//! `cargo xtask bench`: devclock beside its peers.

use crate::cargo::{self, cargo};

/// Run the benchmarks that this machine's devices allow
#[derive(clap::Args)]
pub struct Args {
    /// Run only these; `list` prints their names
    names: Vec<String>,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let mut bench = cargo(&["run", "--release", "--package", "devclock-bench"]);
    cargo::run(bench.arg("--").args(&args.names))
}
