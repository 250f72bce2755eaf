//! Laps, stages, samples and roles on every device, seen through the decoder.

use devclock_host::backend::{Arg, Backend, Device, Grid, Module};
use devclock_host::capture::{Calibration, Capture, Layout, Trace};
use devclock_samples::clocks::churn;

use crate::conformance_spans::record;
use crate::laps::{self, LANES};
use crate::support::{BENCH_PTX, on_every_device};

/// Records `entry`, whose first value is its rounds, and checks the result of every thread.
fn run(device: &mut dyn Device, entry: &str, blocks: u32, layout: Layout, values: &[u32]) -> Trace {
    let (grid, threads) = (Grid::linear(blocks, 64), 64 * blocks as usize);
    let (trace, out) = record(device, entry, grid, layout, threads, values);
    assert_eq!(out, vec![churn(0, 2 * values[0]); threads], "{entry}");
    trace
}

fn unsampled(device: &mut dyn Device, layout: Layout, rounds: u32) -> Trace {
    run(device, "spans_laps", 2, layout, &[rounds, 1, u32::MAX])
}

#[test]
fn a_lap_ends_at_the_next_lap_or_with_its_span_or_lane() {
    on_every_device(|device| {
        for rounds in [0, 1, 2, 50] {
            let trace = unsampled(device, laps::layout(LANES, rounds), rounds);
            assert_eq!(trace.problems, []);
            laps::assert_whole(&trace, rounds);
            laps::assert_identities(&trace, &[0, 1], &[0, 1]);
        }
    });
}

#[test]
fn a_full_lane_keeps_its_first_laps_and_counts_the_others() {
    on_every_device(|device| {
        laps::check_overflow(|layout, rounds| unsampled(device, layout, rounds))
    });
}

#[test]
fn a_stage_reaches_the_buffer_and_what_does_not_fit_is_counted() {
    on_every_device(|device| {
        laps::check_stage(|layout, rounds| run(device, "spans_staged", 2, layout, &[rounds]));
    });
}

#[test]
fn a_sample_has_only_the_chosen_lanes_and_says_so() {
    on_every_device(|device| {
        laps::check_sampling(|blocks, layout, values| {
            run(device, "spans_laps", blocks, layout, &values)
        });
    });
}

#[test]
fn a_span_buffer_may_be_in_local_memory_on_cuda() {
    on_every_device(|device| {
        if device.info().id.backend != Backend::Cuda {
            return;
        }
        let module = Module::new().ptx(BENCH_PTX);
        let (kernel, layout) = (
            device.load(&module, "on_the_stack").unwrap(),
            Layout::laps(1, 3).unwrap(),
        );
        let words = device.upload(&layout.words()).unwrap();
        // SAFETY: the kernel takes a span buffer of this layout.
        unsafe { device.launch(&kernel, Grid::linear(1, 1), &[Arg::buffer(&words)]) }.unwrap();
        let mut capture = Capture::new(Calibration::measure(device).unwrap());
        let words = device.download::<u32>(&words).unwrap();
        capture.add("kernel", &["a", "b"], layout, &words).unwrap();
        let trace = capture.decode();
        assert_eq!(trace.problems, []);
        assert!(trace.spans.iter().map(|span| span.name).eq([0, 1, 0]));
    });
}
