//! The project's own commands: `cargo xtask --help`.

mod build_kernels;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

/// Build, test and pack devclock.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Command {
    BuildKernels(build_kernels::Args),
}

/// The top of the checkout.
fn root() -> PathBuf {
    let mut path = PathBuf::from(env!("CARGO_MANIFEST_DIR"));
    path.pop();
    path
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::BuildKernels(args) => build_kernels::run(&args),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
