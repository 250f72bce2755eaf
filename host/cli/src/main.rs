//! The `devclock` command. Results go to stdout; progress, warnings and errors go to stderr.

mod build_kernels;
mod convert;
mod devices;
mod probe;
mod report;
mod select;
mod time;
mod ui;

use std::process::ExitCode;

use clap::Parser;

/// What time it is inside a GPU kernel, and where the kernel's time went.
#[derive(Parser)]
#[command(name = "devclock", version)]
enum Command {
    Devices(devices::Args),
    Time(time::Args),
    Convert(convert::Args),
    Probe(probe::Args),
    BuildKernels(build_kernels::Args),
}

fn main() -> ExitCode {
    ui::exit_code(match Command::parse() {
        Command::Devices(args) => devices::run(&args),
        Command::Time(args) => time::run(&args),
        Command::Convert(args) => convert::run(&args),
        Command::Probe(args) => probe::run(&args),
        Command::BuildKernels(args) => build_kernels::run(&args),
    })
}
