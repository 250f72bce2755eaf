//! The profiles on which everything must work.

use std::time::Duration;

use devclock_host::backend::{Arg, Grid, Module, Scope};
use devclock_host::samples;
use devclock_host::time::{Rate, Width, raw_monotonic_ns};

use super::rig::{LIMIT, cli, exercise, open, run_tests, under};
use crate::support::json;

const SOUND: [&str; 4] = ["12-mhz", "about-to-wrap", "64-bits", "nanoseconds"];

#[test]
fn every_profile_conforms() {
    for profile in SOUND {
        run_tests(profile, &["conformance"]);
    }
}

#[test]
fn time_and_probe_measure_the_kernels_own_counter() {
    for profile in SOUND {
        let Some(mut time) = cli(profile, "time --device level-zero:0 --for 20ms --json") else {
            return;
        };
        // Taking the counter for the timer would be wrong by fifty times or more.
        let time = json(&mut time);
        let ns = |key: &str| time[key].as_u64().unwrap();
        assert!(
            ns("device_ns") > 0 && ns("device_ns") < 2 * ns("host_ns"),
            "{profile}: {time}"
        );

        let probe = json(&mut cli(profile, "probe --device level-zero:0 --json").unwrap());
        let [clock] = &probe["clocks"].as_array().unwrap()[..] else {
            panic!("{profile}: {probe}");
        };
        assert_eq!(
            [&clock["scope"], &clock["rate_source"]],
            ["subgroup", "measured"]
        );
        assert_eq!(
            probe["timestamps"][0]["rate_source"] == "measured",
            profile == "nanoseconds",
            "{probe}"
        );
        assert!(probe["sync"]["error_ns"].is_number(), "{profile}: {probe}");
    }
}

#[test]
fn each_timestamp_has_its_own_width_and_the_rate_the_driver_meant() {
    under(&[&SOUND[..], &["refuses-1.2"]].concat(), |profile| {
        let (rate, rounded, global_bits, kernel_bits) = match profile {
            "12-mhz" => (Rate::from_hz(12_000_000), false, 36, 32),
            "about-to-wrap" => (Rate::from_hz(19_200_000), false, 36, 32),
            "64-bits" => (Rate::from_hz(19_200_000), false, 64, 64),
            "nanoseconds" => (Rate::new(1, 52), true, 36, 32),
            _ => (Rate::new(1, 83), true, 36, 32),
        };
        let mut device = open().unwrap();
        let reported = device.command_clock().unwrap();
        assert_eq!(
            (reported.rate, reported.rounded, reported.valid_bits),
            (rate.ok(), rounded, Some(kernel_bits))
        );
        assert_eq!(device.clock(Scope::Device), None);
        assert_eq!(device.clock(Scope::Subgroup).unwrap().rate, None);

        let kernel = device.load(&samples::module(), "time_work").unwrap();
        let out = device.upload(&[0_u32; 10]).unwrap();
        let args = [Arg::slice::<u32>(&out), Arg::value(&10_000_u32)];
        let began = raw_monotonic_ns();
        let before = device.sample_timestamp().unwrap().unwrap();
        // SAFETY: these are the kernel's arguments.
        let launch =
            unsafe { device.launch_timed(&kernel, Grid::linear(1, 1), &args, LIMIT) }.unwrap();
        let after = device.sample_timestamp().unwrap().unwrap();

        assert!(began <= before.before_ns && before.after_ns <= after.before_ns);
        let [global, narrow] = [global_bits, kernel_bits].map(|bits| Width::new(bits).unwrap());
        assert!(before.valid_bits == global_bits && before.ticks <= global.mask());
        assert!(launch.start.max(launch.end) <= narrow.mask());
        let since = |ticks: u64| ticks.wrapping_sub(before.ticks) & narrow.mask();
        assert!(since(launch.start) < since(launch.end) && since(launch.end) <= since(after.ticks));
    });
}

#[test]
fn a_wait_that_ran_out_can_be_repeated_and_a_launch_outlives_its_kernel() {
    under(&["12-mhz"], |_| {
        const ROUNDS: u32 = 20_000_000;
        let mut device = open().unwrap();
        let out = device.upload(&[0_u32; 10]).unwrap();
        for buffer in [device.upload(&[0_u32; 10]).unwrap(), out.clone()] {
            let kernel = device.load(&samples::module(), "time_work").unwrap();
            let args = [Arg::slice::<u32>(&buffer), Arg::value(&ROUNDS)];
            // SAFETY: these are the kernel's arguments.
            unsafe { device.launch(&kernel, Grid::linear(1, 1), &args) }.unwrap();
        }
        while let Err(error) = device.wait(Duration::from_millis(1)) {
            assert!(error.to_string().contains("did not finish"), "{error}");
        }
        assert_ne!(device.download::<u32>(&out).unwrap()[8], 0);
        device.wait(Duration::MAX).unwrap();
    });
}

#[test]
fn wrong_calls_are_refused_and_leave_the_device_usable() {
    under(&["12-mhz"], |_| {
        let (mut device, mut other) = (open().unwrap(), open().unwrap());
        let whole = include_bytes!("../../../host/artifacts/devclock_samples.level-zero.spv");
        let vulkan = include_bytes!("../../../host/artifacts/devclock_samples.vulkan.spv");
        for spirv in [
            &[][..],
            b"text",
            &whole[..whole.len() - 1],
            &whole[..24],
            vulkan,
        ] {
            let error = device
                .load(&Module::new().level_zero(spirv, spirv), "time_work")
                .unwrap_err();
            assert!(error.to_string().contains("Kernel-model"), "{error}");
        }
        assert!(
            device
                .load(&samples::module(), "a\0b")
                .unwrap_err()
                .to_string()
                .contains("time_work")
        );

        let kernel = device.load(&samples::module(), "time_work").unwrap();
        let (own, foreign) = (
            device.upload(&[0_u32; 10]).unwrap(),
            other.upload(&[0_u32; 10]).unwrap(),
        );
        for (args, named) in [
            (&[Arg::slice::<u32>(&own)][..], "takes 3 parameters"),
            (
                &[Arg::slice::<u32>(&own), Arg::value(&1_u16)],
                "size of its parameter",
            ),
            (
                &[Arg::slice::<u32>(&foreign), Arg::value(&1_u32)],
                "another device",
            ),
        ] {
            // SAFETY: the launch is refused.
            let error = unsafe { device.launch(&kernel, Grid::linear(1, 1), args) }.unwrap_err();
            assert!(error.to_string().contains(named), "{error}");
        }
        assert_eq!(
            exercise(device.as_mut()).unwrap(),
            devclock_samples::clocks::churn(1, 100)
        );
    });
}
