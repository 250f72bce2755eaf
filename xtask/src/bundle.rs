//! `cargo xtask bundle`: the CLI, the tests and the benchmarks, for a GPU machine without Rust.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};

use crate::cargo::{self, cargo, with_cuda};

const SIZE_LIMIT: u64 = 50_000_000;

const README: &str = "\
./devclock devices                     the command-line tool
DEVCLOCK_REQUIRE=cuda,vulkan ./suite   the tests; a required back end that is missing fails them
./devclock-bench [NAME...]             the benchmarks; `list` prints their names
";

/// Pack the CLI, the tests and the benchmarks into target/devclock-bundle and its .tar.gz
#[derive(clap::Args)]
pub struct Args {
    /// Leave out the tests of cust and cudarc, so that the suite starts without NVIDIA's driver
    #[arg(long)]
    no_cuda: bool,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let target = crate::root().join("target");
    let folder = target.join("devclock-bundle");
    let programs = build(args)?;
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(&folder)?;
    fs::write(folder.join("README.txt"), README)?;
    let mut size = 0;
    for (name, built) in programs {
        let packed = folder.join(name);
        cargo::run(Command::new("strip").arg("-o").arg(&packed).arg(built))?;
        size += fs::metadata(packed)?.len();
    }
    ensure!(
        size < SIZE_LIMIT,
        "the bundle has {size} bytes, over its limit of {SIZE_LIMIT}"
    );
    let archive = target.join("devclock-bundle.tar.gz");
    cargo::run(
        Command::new("tar")
            .arg("czf")
            .arg(&archive)
            .arg("-C")
            .arg(target)
            .arg("devclock-bundle"),
    )?;
    println!(
        "{} ({:.1} MB unpacked)",
        archive.display(),
        size as f64 / 1e6
    );
    Ok(())
}

/// Builds the programs, and returns each one's name and path.
fn build(args: &Args) -> anyhow::Result<Vec<(String, PathBuf)>> {
    let mut build = cargo(&[
        "build",
        "--release",
        "--message-format=json-render-diagnostics",
    ]);
    build.args([
        "-p",
        "devclock-cli",
        "-p",
        "devclock-bench",
        "-p",
        "devclock-tests",
        "--bins",
        "--test",
        "suite",
    ]);
    if !args.no_cuda {
        with_cuda(&mut build)?;
    }
    let output = build
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo")?;
    ensure!(output.status.success(), "the build failed");
    let messages =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>();
    let programs = messages.flatten().filter_map(|message| {
        let built = Path::new(message["executable"].as_str()?);
        Some((
            message["target"]["name"].as_str()?.to_owned(),
            built.to_owned(),
        ))
    });
    Ok(programs.collect())
}
