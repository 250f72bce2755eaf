//! `cargo xtask build-kernels`: kernels/samples into host/artifacts.

use anyhow::Context;
use devclock_build::{Builder, Target};

/// Compile the sample kernels into host/artifacts
#[derive(clap::Args)]
pub struct Args {
    /// Only this target: ptx, vulkan or level-zero
    #[arg(long, value_delimiter = ',')]
    target: Vec<Target>,
    /// Compile nothing, and fail if a module is older than its sources
    #[arg(long)]
    check: bool,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let root = crate::root();
    let builder = Builder::new(root.join("kernels/samples")).targets(args.target.iter().copied());
    let out = root.join("host/artifacts");
    if args.check {
        return builder
            .check(out)
            .context("run `cargo xtask build-kernels`");
    }
    for module in builder.build(out)? {
        println!("{}", module.strip_prefix(&root)?.display());
    }
    Ok(())
}
