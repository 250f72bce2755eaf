//! The `devclock` command. Results go to stdout; progress, warnings and errors go to stderr.

mod build_kernels;
mod convert;
mod demo;
mod devices;
mod diff;
mod export;
mod input;
mod output;
mod probe;
mod progress;
mod report;
mod select;
mod source;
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
    Report(report::Args),
    Export(export::Args),
    Diff(diff::Args),
    Demo(demo::Args),
    BuildKernels(build_kernels::Args),
}

fn main() -> ExitCode {
    ui::exit_code(match Command::parse() {
        Command::Devices(args) => devices::run(&args),
        Command::Time(args) => time::run(&args),
        Command::Convert(args) => convert::run(&args),
        Command::Probe(args) => probe::run(&args),
        Command::Report(args) => report::run(&args),
        Command::Export(args) => export::run(&args),
        Command::Diff(args) => diff::run(&args),
        Command::Demo(args) => demo::run(&args),
        Command::BuildKernels(args) => build_kernels::run(&args),
    })
}
