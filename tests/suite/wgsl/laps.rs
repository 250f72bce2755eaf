//! Laps, stages, samples, roles and totals in registers in WGSL, on every Vulkan device.

use std::sync::LazyLock;

use devclock::wire::{MODE_KEEP_LAST, MODE_TOTALS};
use devclock_host::backend::Device;
use devclock_host::backend::vulkan::Wgsl;
use devclock_host::capture::{Layout, ProblemKind, Span, Trace};

use crate::laps::{self, LANES};
use crate::traces::{lanes, problems};
use crate::wgsl::{on_vulkan, record_shader};

static SHADER: LazyLock<Wgsl> = LazyLock::new(|| Wgsl::compile(include_str!("laps.wgsl")).unwrap());

/// Records `entry`, whose first value is its rounds, and checks the result of every invocation.
fn run(
    device: &mut dyn Device,
    entry: &str,
    blocks: u32,
    layout: Layout,
    values: [u32; 4],
) -> Trace {
    let (trace, out) = record_shader(device, (&SHADER, entry), blocks, layout, values);
    assert!(out.iter().all(|&rounds| rounds == values[0]), "{entry}");
    trace
}

fn unsampled(
    device: &mut dyn Device,
    entry: &str,
    layout: Layout,
    rounds: u32,
    mode: u32,
) -> Trace {
    run(device, entry, 2, layout, [rounds, 1, u32::MAX, mode])
}

#[test]
fn a_lap_ends_at_the_next_lap_or_with_its_span_or_lane() {
    on_vulkan(|device| {
        for rounds in [0, 1, 2, 50] {
            let ring = Layout::new(LANES, 1 + 3 * rounds).unwrap();
            for (mode, layout) in [(0, laps::layout(LANES, rounds)), (MODE_KEEP_LAST, ring)] {
                let trace = unsampled(device, "laps", layout, rounds, mode);
                assert_eq!(trace.problems, []);
                laps::assert_whole(&trace, rounds);
                laps::assert_identities(&trace, &[0, 1], &[0, 1]);
            }
        }
    });
}

#[test]
fn a_full_lane_keeps_its_first_laps_and_counts_the_others() {
    on_vulkan(|device| {
        laps::check_overflow(|layout, rounds| unsampled(device, "laps", layout, rounds, 0));
    });
}

#[test]
fn a_ring_keeps_its_last_laps() {
    on_vulkan(|device| {
        let layout = Layout::new(LANES, 6).unwrap();
        let trace = unsampled(device, "laps", layout, 10, MODE_KEEP_LAST);
        assert_eq!(problems(&trace), [(ProblemKind::Dropped, 4 * (31 - 6))]);
        assert_eq!(trace.spans.len(), 4 * 6);
        assert!(lanes(&trace).all(|spans| spans.iter().filter_map(Span::payload).eq(8..10)));
    });
}

#[test]
fn the_smallest_lane_holds_three_laps_and_knows_no_more_than_its_index() {
    on_vulkan(|device| {
        // Once a lap is dropped, the end of the one before it is lost too.
        for (count, kept) in [(3, 3), (4, 2), (1000, 2)] {
            let trace = unsampled(
                device,
                "only_laps",
                Layout::laps(LANES, 3).unwrap(),
                count,
                0,
            );
            let dropped = u64::from(LANES * (count - kept));
            let dropped = (dropped > 0).then_some((ProblemKind::Dropped, dropped));
            assert_eq!(problems(&trace), dropped.as_slice());
            assert_eq!(trace.spans.len() as u32, LANES * kept);
            for (lane, spans) in trace.lanes.iter().zip(lanes(&trace)) {
                assert!(spans.windows(2).all(|two| two[0].end_ns == two[1].start_ns));
                assert_eq!((lane.block, lane.warp, lane.role), (None, None, None));
            }
        }
    });
}

#[test]
fn a_stage_reaches_the_buffer_and_what_does_not_fit_is_counted() {
    on_vulkan(|device| {
        laps::check_stage(|layout, rounds| unsampled(device, "staged", layout, rounds, 0));
    });
}

#[test]
fn lanes_past_the_stage_are_reported_and_harm_nothing() {
    on_vulkan(|device| {
        let trace = unsampled(device, "crowded", Layout::laps(8, 19).unwrap(), 3, 0);
        assert_eq!(problems(&trace), [(ProblemKind::Dropped, 1)]);
        assert!(trace.lanes.iter().map(|lane| lane.index).eq([0, 1, 4, 5]));
        laps::assert_whole(&trace, 3);
    });
}

#[test]
fn a_stage_without_its_size_is_refused_with_the_fix() {
    let source = include_str!("laps.wgsl").replace("const devclock_stage_laps = 19;", "");
    let error = Wgsl::compile(&source).unwrap_err().to_string();
    assert!(
        error.contains("`const devclock_stage_laps = L;`"),
        "{error}"
    );
}

#[test]
fn a_sample_has_only_the_chosen_lanes_and_says_so() {
    on_vulkan(|device| {
        laps::check_sampling(|blocks, layout, [rounds, every, mask]| {
            run(device, "laps", blocks, layout, [rounds, every, mask, 0])
        });
        let trace = run(
            device,
            "staged",
            5,
            Layout::laps(3, 19).unwrap(),
            [3, 2, 0b10, 0],
        );
        assert_eq!(trace.problems, []);
        laps::assert_whole(&trace, 3);
        laps::assert_identities(&trace, &[0, 2, 4], &[1]);
    });
}

#[test]
fn totals_in_registers_and_in_the_buffer_count_laps_or_say_that_they_had_no_place() {
    on_vulkan(|device| {
        let all = [("copy", 1), ("outer", 100), ("step", 100), ("inner", 100)];
        for (entry, kept) in [("tallies", 4), ("tallies", 2), ("laps", 4), ("laps", 2)] {
            // The roles are the first two names.
            let layout = Layout::totals(LANES, 2 + kept).unwrap();
            let trace = unsampled(device, entry, layout, 100, MODE_TOTALS);
            let dropped = (kept == 2).then_some((ProblemKind::Dropped, 4 * 200));
            assert_eq!(problems(&trace), dropped.as_slice(), "{entry}");
            laps::assert_identities(&trace, &[0, 1], &[0, 1]);
            let counts: Vec<_> = (trace.totals.iter())
                .map(|total| (&*trace.names[usize::from(total.name)], total.count))
                .collect();
            assert_eq!(counts, all[..kept].repeat(4), "{entry}");
            for total in &trace.totals {
                let lane = &trace.lanes[total.lane];
                let (mean_ns, lane_ns) =
                    (total.total_ns / total.count, lane.end_ns - lane.start_ns);
                assert!([total.min_ns, total.max_ns, total.total_ns, lane_ns + 1].is_sorted());
                assert!([total.min_ns, mean_ns + 1, total.max_ns + 2].is_sorted());
            }
        }
    });
}
