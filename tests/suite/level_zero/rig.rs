//! Running under the test driver. The loader reads its environment once, so each profile needs a
//! process of its own. The driver makes that process fail if it leaks a handle or breaks a rule.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, fs};

use devclock_host::backend::{self, Arg, Device, DeviceError, Grid};
use devclock_host::samples;

use crate::support::{devclock, required, skipped};

const PROFILE: &str = "DEVCLOCK_TEST_PROFILE";
pub const LIMIT: Duration = Duration::from_secs(30);

fn opencl() -> PathBuf {
    let usual = env::home_dir().unwrap_or_default().join(".cache/devclock");
    env::var_os("DEVCLOCK_CACHE")
        .map_or(usual, PathBuf::from)
        .join("opencl")
}

fn build_driver() -> Option<PathBuf> {
    if !(opencl().exists() && Path::new("/usr/include/level_zero").exists()) {
        assert!(
            !required("level-zero-driver"),
            "libze-dev or intel-opencl-rt is missing"
        );
        skipped(
            "the Level Zero test driver",
            "see .ci/setup.d/level-zero.sh",
        );
        return None;
    }
    let driver = env::current_exe()
        .unwrap()
        .with_file_name("level_zero_driver.so");
    let scratch = tempfile::tempdir_in(driver.parent().unwrap()).unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/level_zero_driver/build.sh");
    assert!(
        Command::new(script)
            .arg(opencl())
            .arg(scratch.path())
            .status()
            .unwrap()
            .success()
    );
    fs::rename(scratch.path().join("driver.so"), &driver).unwrap();
    Some(driver)
}

fn with_driver(mut command: Command, profile: &str) -> Option<Command> {
    static DRIVER: OnceLock<Option<PathBuf>> = OnceLock::new();
    let driver = DRIVER.get_or_init(build_driver).as_ref()?;
    command
        .env("ZE_ENABLE_ALT_DRIVERS", driver)
        .env("DEVCLOCK_TEST_BINARIES", driver.parent()?)
        .env("ZE_ENABLE_VALIDATION_LAYER", "1")
        .env("ZE_ENABLE_PARAMETER_VALIDATION", "1")
        .env("OCL_ICD_VENDORS", opencl().join("etc/OpenCL/vendors"))
        // The runtime needs a newer one than the loader would bring in.
        .env("LD_PRELOAD", opencl().join("lib/libstdc++.so.6"))
        .env(PROFILE, profile);
    Some(command)
}

/// The CLI under a profile, unless the driver cannot be built here.
pub fn cli(profile: &str, arguments: &str) -> Option<Command> {
    let mut command = with_driver(devclock(), profile)?;
    command.args(arguments.split(' '));
    Some(command)
}

/// Runs the tests that `filter` picks under a profile, on its device alone.
pub fn run_tests(profile: &str, filter: &[&str]) {
    let Some(mut command) = with_driver(Command::new(env::current_exe().unwrap()), profile) else {
        return;
    };
    let output = command
        .args(filter)
        .env("DEVCLOCK_DEVICE", "level-zero:0")
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(
        output.status.success() && !said.contains("ok. 0 passed"),
        "{profile}: {said}"
    );
}

/// Runs `test` once under each profile. It must be a closure written in the calling test.
pub fn under(profiles: &[&str], test: impl Fn(&str)) {
    if let Ok(profile) = env::var(PROFILE) {
        return test(&profile);
    }
    let path = std::any::type_name_of_val(&test).trim_end_matches("::{{closure}}");
    for profile in profiles {
        run_tests(profile, &["--exact", path.split_once("::").unwrap().1]);
    }
}

/// Calls `devclock_test_NAME` of the driver in this process.
pub fn control(name: &str, argument: i32) -> i32 {
    // SAFETY: the loader has this library open, and each such function takes and gives an `int`.
    unsafe {
        let driver =
            libloading::Library::new(env::var_os("ZE_ENABLE_ALT_DRIVERS").unwrap()).unwrap();
        let function = driver.get::<extern "C" fn(i32) -> i32>(format!("devclock_test_{name}"));
        function.unwrap()(argument)
    }
}

pub fn open() -> Result<Box<dyn Device>, DeviceError> {
    backend::open("level-zero".parse()?)
}

/// Uses every call of the back end, and returns the result of a hundred rounds of work.
pub fn exercise(device: &mut dyn Device) -> Result<u32, DeviceError> {
    let kernel = device.load(&samples::module(), "time_work")?;
    let out = device.upload(&[0_u32; 10])?;
    let (grid, args) = (
        Grid::linear(1, 1),
        [Arg::slice::<u32>(&out), Arg::value(&100_u32)],
    );
    // SAFETY: these are the kernel's arguments.
    unsafe {
        device.launch(&kernel, grid, &args)?;
        device.launch_timed(&kernel, grid, &args, LIMIT)?;
    }
    device.sample_timestamp()?;
    Ok(device.download::<u32>(&out)?[8])
}
