//! The faulty profiles: a clear error, no leak and no hang.

use std::time::{Duration, Instant};

use devclock_host::backend::DeviceError;

use super::rig::{LIMIT, cli, control, exercise, open, under};
use crate::build_kernels::expect;
use crate::support::{devclock, json};

#[test]
fn each_fault_is_named() {
    for (profile, named) in [
        ("rate-0", "timerResolution of 0"),
        ("lost", "the device was lost"),
        ("build-fails", "error: this profile builds nothing"),
        ("hangs", "did not finish"),
        ("no-device", "found no device"),
    ] {
        for command in ["time", "probe"] {
            if let Some(mut command) = cli(profile, &format!("{command} --device level-zero:0")) {
                expect(command.output().unwrap(), 1, &[named]);
            }
        }
    }
}

#[test]
fn the_standard_form_is_the_users_to_ask_for() {
    if let Some(mut old) = cli("nanoseconds", "time --device level-zero:0") {
        old.env("DEVCLOCK_LEVEL_ZERO_CLOCK", "standard");
        expect(old.output().unwrap(), 1, &["too old for OpReadClockKHR"]);
    }
}

#[test]
fn whichever_call_fails_every_handle_is_released() {
    under(&["12-mhz"], |_| {
        drop(open().unwrap());
        for nth in 1.. {
            control("fail_call", nth);
            let outcome = open().and_then(|mut device| exercise(device.as_mut()));
            assert_eq!(control("live_handles", 0), 0, "after call {nth} failed");
            let reached = control("fail_call", 0) == 0;
            assert_eq!(outcome.is_err(), reached, "call {nth}");
            if !reached {
                return assert!(nth > 25);
            }
        }
    });
}

#[test]
fn what_a_hung_launch_holds_is_released_when_the_device_is_reset() {
    under(&["hangs"], |_| {
        let mut device = open().unwrap();
        assert!(matches!(
            exercise(device.as_mut()),
            Err(DeviceError::Timeout(LIMIT))
        ));
        drop(device);
        assert!(control("live_handles", 0) > 0);
        control("reset_device", 0);
        let reset = Instant::now();
        while control("live_handles", 0) > 0 {
            assert!(reset.elapsed() < LIMIT, "handles were leaked");
            std::thread::sleep(Duration::from_millis(10));
        }
    });
}

#[test]
fn without_a_loader_or_a_device_the_other_back_ends_work() {
    let mut no_loader = devclock();
    no_loader
        .args(["devices", "--json"])
        .env("DEVCLOCK_LEVEL_ZERO_LOADER", "no-such-loader.so");
    let no_device = cli("no-device", "devices --json");
    for (command, named) in [
        (Some(no_loader), "was not found"),
        (no_device, "found no device"),
    ] {
        let Some(mut command) = command else { continue };
        let listing = json(&mut command);
        let mut unavailable = listing["unavailable"].as_array().unwrap().iter();
        let missing = unavailable
            .find(|missing| missing["backend"] == "level-zero")
            .unwrap();
        assert!(
            missing["reason"].as_str().unwrap().contains(named),
            "{missing}"
        );

        let mut time = devclock();
        time.envs(
            command
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        assert!(json(time.args(["time", "--for=1ms", "--json"]))["device_ns"].as_u64() > Some(0));
    }
}
