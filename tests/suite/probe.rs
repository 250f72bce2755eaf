//! The probe, the link to the host and `time`, on real clocks.

use std::time::{Duration, Instant};

use devclock_host::backend::{Arg, Device, Grid};
use devclock_host::probe::{self, Link};
use devclock_host::samples;
use devclock_host::time::raw_monotonic_ns;
use serde_json::Value;

use crate::support::{devclock, json, on_every_device};

fn is_lavapipe(device: &dyn Device) -> bool {
    device.info().driver.starts_with("llvmpipe")
}

fn run(command: &[&str], device: &dyn Device) -> Value {
    let id = device.info().id.to_string();
    json(devclock().args(command).args(["--json", "--device", &id]))
}

#[test]
fn launches_lie_between_their_submission_and_completion() {
    on_every_device(|device| {
        let clocks = probe::quick(device).unwrap();
        if !clocks.main().shared {
            return;
        }
        let mut link = Link::new(device, &clocks).unwrap();
        let kernel = device.load(&samples::module(), "time_work").unwrap();
        let out = device.upload(&[0_u64; 5]).unwrap();
        let first = Instant::now();
        let launch = |rounds: u32| {
            let args = [Arg::slice::<u32>(&out), Arg::value(&rounds)];
            let submit = raw_monotonic_ns();
            // SAFETY: these are `time_work`'s arguments.
            unsafe { device.launch(&kernel, Grid::linear(1, 1), &args) }.unwrap();
            device.wait(Duration::from_secs(30)).unwrap();
            let complete = raw_monotonic_ns();
            let ticks = device.download::<u64>(&out).unwrap();
            (submit, [ticks[0], ticks[1]], complete)
        };
        let launches: Vec<_> = (0..50).map(launch).collect();
        let last = Instant::now();
        link.sync(device).unwrap();
        for (submit, readings, complete) in launches {
            let placed = link
                .correlation()
                .place(submit, readings, complete)
                .unwrap();
            assert!([submit, placed.start.ns, placed.end.ns, complete].is_sorted());
            let (instant, error) = link.host().to_instant(placed.start).unwrap();
            assert!(first <= instant + error && instant <= last + error);
        }
    });
}

#[test]
fn time_covers_what_was_asked_within_the_hosts_bracket() {
    on_every_device(|device| {
        // Longer than lavapipe's clock takes to wrap.
        let ms: u64 = if is_lavapipe(device) { 6_000 } else { 50 };
        let timing = run(&["time", "--for", &format!("{ms}ms")], device);
        let number = |key: &str| timing[key].as_u64().unwrap();
        assert_eq!(timing["device"], device.info().id.to_string());
        assert!(
            (ms * 1_000_000..=number("host_ns")).contains(&number("device_ns")),
            "{timing}"
        );
        let ticks = (number("end_ticks") - number("start_ticks")) as f64;
        let ns = ticks / timing["hz"].as_f64().unwrap() * 1e9;
        assert!((ns - number("device_ns") as f64).abs() < 2.0, "{timing}");
    });
}

#[test]
fn time_wants_a_unit() {
    for wrong in ["50", "-1s", "soon"] {
        let output = devclock().args(["time", "--for", wrong]).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains("50ms"));
    }
}

#[test]
fn probe_finds_what_is_known_about_each_device() {
    on_every_device(|device| {
        let report = run(&["probe"], device);
        let clocks = report["clocks"].as_array().unwrap();
        for clock in clocks {
            assert!(clock["hz"].as_f64().unwrap() > 1e6, "{report}");
            assert!(clock["step_ns"].as_f64().unwrap() > 0.0, "{report}");
            assert!(clock["rate_source"].is_string() && clock["valid_bits"].is_u64());
        }
        assert_eq!(clocks.last().unwrap()["scope"], "subgroup");
        assert!(report["sync"]["error_ns"].is_u64() && report["sync"]["drift_ppm"].is_f64());
        let main = &clocks[0];
        if is_lavapipe(device) {
            assert_eq!(
                (&main["valid_bits"], &main["reported_bits"]),
                (&32.into(), &64.into())
            );
            assert_eq!(main["valid_bits_source"], "measured");
            assert_eq!(main["hz"], 1_000_000_000);
        } else if device.info().name.starts_with("NVIDIA H") {
            assert_eq!(
                (&main["hz"], &main["step_ns"]),
                (&1_000_000_000.into(), &32.0.into())
            );
            assert_eq!(
                (&main["shared"], &clocks[1]["shared"]),
                (&true.into(), &false.into())
            );
        }
    });
}
