//! Rates, wraps, and the place of a launch on the host's timeline.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::time::{Correlation, SyncPoint};

const GHZ: u64 = 1_000_000_000;

fn durations(trace: &Trace) -> Vec<u64> {
    trace.spans.iter().map(Span::duration_ns).collect()
}

fn timed(buffer: &Written, calibration: Calibration, host_ns: std::ops::Range<u64>) -> Trace {
    let mut capture = Capture::new(calibration);
    capture
        .add_timed("kernel", &NAMES, buffer.layout, &buffer.words, host_ns)
        .unwrap();
    checked(&capture)
}

#[test]
fn cycles_are_not_shown_as_nanoseconds() {
    let mut buffer = Written::new(1, 1);
    buffer.lane(
        0,
        0,
        &[(CYCLE, NOW), (CYCLE + 1_110_000, NOW + 2_000_000)],
        &[span(0, 0, 555_000)],
    );
    assert_eq!(durations(&buffer.decode(gpu())), [1_000_000]);
    let trace = buffer.decode(Calibration::unknown("GPU"));
    assert_eq!(
        (problems(&trace), trace.spans.len()),
        (vec![(ProblemKind::UncertainRate, 1)], 0)
    );
    let trace = timed(&buffer, Calibration::unknown("GPU"), 0..2_200_000);
    assert_eq!(
        (problems(&trace), durations(&trace)),
        (vec![(ProblemKind::UncertainRate, 1)], vec![1_100_000])
    );
}

#[test]
fn one_steady_counter_converts_exactly_and_rounding_keeps_nesting() {
    let mut buffer = Written::new(1, 2);
    buffer.lane(
        0,
        0,
        &[(NOW + 3, NOW), (NOW + 99, NOW + 90)],
        &[span(1, 7, 14), span(0, 0, 14)],
    );
    let trace = buffer.decode(Calibration::steady(
        "CPU",
        Rate::from_hz(19_200_000).unwrap(),
    ));
    assert_eq!(edges(&trace), [(0, 729), (364, 729)]);
}

#[test]
fn a_short_lane_borrows_the_rate_of_a_long_one() {
    let mut buffer = Written::new(2, 1);
    buffer.lane(
        0,
        0,
        &[(CYCLE, NOW), (CYCLE + 700, NOW + 1024)],
        &[span(0, 50, 650)],
    );
    buffer.lane(1, 0, &[(9, NOW), (9 + 4_096_000, NOW + 2_048_000)], &[]);
    let stale = probed(model(GHZ, 64, 1024), model(GHZ, 64, 1));
    for calibration in [gpu(), stale] {
        let trace = buffer.decode(calibration);
        assert_eq!((durations(&trace), &trace.problems), (vec![300], &vec![]));
        assert_eq!(trace.devices[0].resolution_ps, 500);
    }
}

#[test]
fn short_lanes_of_one_unit_make_a_long_baseline() {
    let mut buffer = Written::new(2, 1);
    buffer.lane(
        0,
        0,
        &[(CYCLE, NOW), (CYCLE + 700, NOW)],
        &[span(0, 50, 650)],
    );
    let later = (CYCLE + 4_095_300, NOW + 2_046_976);
    buffer.lane(1, 0, &[later, (later.0 + 700, later.1 + 1024)], &[]);
    [wire::LANE_UNIT, wire::LANE_LAST_UNIT]
        .into_iter()
        .for_each(|word| buffer.set(1, word, 0));
    assert_eq!(durations(&buffer.decode(gpu())), [300]);
}

#[test]
fn a_launch_of_one_step_needs_a_rate_from_elsewhere() {
    let mut buffer = Written::new(1, 1);
    buffer.lane(
        0,
        0,
        &[(CYCLE, NOW), (CYCLE + 700, NOW + 1024)],
        &[span(0, 50, 650)],
    );
    let uncertain = vec![(ProblemKind::UncertainRate, 1)];
    let trace = buffer.decode(gpu());
    assert_eq!(
        (durations(&trace), problems(&trace)),
        (vec![], uncertain.clone())
    );
    let trace = buffer.decode(gpu().with_cycle_rate(Rate::from_hz(2 * GHZ).unwrap()));
    assert_eq!(
        (durations(&trace), problems(&trace)),
        (vec![300], uncertain)
    );
    let trace = buffer.decode(probed(model(GHZ, 64, 1024), model(2 * GHZ, 64, 1)));
    assert_eq!((durations(&trace), problems(&trace)), (vec![300], vec![]));
}

#[test]
fn slow_reads_do_not_put_a_probed_rate_in_doubt() {
    let decode = |ns: u64, cost_ps: Option<u64>| {
        let mut buffer = Written::new(1, 1);
        buffer.lane(
            0,
            0,
            &[(CYCLE, NOW), (CYCLE + 2_560, NOW + ns)],
            &[span(0, 50, 650)],
        );
        let mut calibration = probed(model(GHZ, 64, 32), model(2 * GHZ, 64, 1));
        calibration.recorder_cost_ps = cost_ps;
        buffer.decode(calibration)
    };
    // At the probed rate the lane lasts 1,280 ns.
    let trace = decode(1_376, Some(86_000));
    assert_eq!((durations(&trace), problems(&trace)), (vec![300], vec![]));
    for trace in [decode(1_376, Some(4_000)), decode(1_472, Some(86_000))] {
        assert_eq!(problems(&trace), [(ProblemKind::UncertainRate, 1)]);
    }
}

#[test]
fn a_ring_of_anchors_follows_the_core_clock() {
    let ms = 1_000_000;
    let cycles = |ns: u64| 2 * ns.min(100 * ms) + ns.saturating_sub(100 * ms);
    let anchors: Vec<_> = (0..8)
        .map(|n| (CYCLE + cycles(20 * ms * n), NOW + 20 * ms * n))
        .collect();
    let mut buffer = Written::new(1, 2);
    let records =
        [(85, 86), (125, 126)].map(|(from, to)| span(0, cycles(from * ms), cycles(to * ms)));
    buffer.lane(0, wire::MODE_KEEP_LAST, &anchors, &records);
    assert_eq!(
        edges(&buffer.decode(gpu())),
        [(85 * ms, 86 * ms), (125 * ms, 126 * ms)]
    );
}

/// A lane of `cycles` on a 20-bit counter at 2 GHz, beside a device clock at 100 MHz.
fn twenty_bits(mode: u32, cycles: u64, records: &[Record]) -> Trace {
    let mut buffer = Written::new(1, 64);
    buffer.lane(
        0,
        mode,
        &[
            (0xF_0000, NOW),
            ((0xF_0000 + cycles) & 0xF_FFFF, NOW + cycles / 20),
        ],
        records,
    );
    buffer.decode(probed(model(100_000_000, 64, 1), model(2 * GHZ, 20, 1)))
}

#[test]
fn a_span_longer_than_the_counter_is_ambiguous_and_not_short() {
    let trace = twenty_bits(0, 1_200_200, &[span(0, 100, 1_200_100)]);
    assert_eq!(
        (problems(&trace), trace.spans.len()),
        (vec![(ProblemKind::Ambiguous, 1)], 0)
    );
    assert_eq!(trace.lanes[0].end_ns, 600_100);
    let trace = twenty_bits(0, 400_000, &[span(0, 100, 300_100)]);
    assert_eq!((durations(&trace), trace.problems), (vec![150_000], vec![]));
}

#[test]
fn short_spans_of_a_lane_that_wrapped_are_recovered_and_their_parent_is_not_guessed() {
    let children: Vec<Record> = (0..30)
        .map(|n| span(1, 100_000 * n + 100, 100_000 * n + 90_100))
        .collect();
    let parent = [span(0, 50, 2_999_000)];
    let expected: Vec<_> = children
        .iter()
        .map(|child| (child.2 / 2, child.3 / 2))
        .collect();
    for (mode, records) in [
        (0, [&children[..], &parent]),
        (wire::MODE_EAGER, [&parent, &children[..]]),
    ] {
        let trace = twenty_bits(mode, 3_000_000, &records.concat());
        assert_eq!(edges(&trace), expected);
        assert_eq!(problems(&trace), [(ProblemKind::Ambiguous, 1); 2]);
    }
}

#[test]
fn a_32_bit_counter_wraps_within_a_lane_and_the_host_tells_if_it_may_have_twice() {
    let mut buffer = Written::new(1, 1);
    buffer.lane(
        0,
        0,
        &[(0xFFFF_FF00, 0xFFFF_FEF0), (0x400, 0x3F0)],
        &[span(0, 0x80, 0x280)],
    );
    let nanoseconds = || Calibration::steady("lavapipe", Rate::NANOSECOND);
    let trace = timed(&buffer, nanoseconds(), 0..1_000_000);
    assert_eq!(
        (edges(&trace), trace.problems),
        (vec![(0x80, 0x280)], vec![])
    );
    let trace = timed(&buffer, nanoseconds(), 0..5 * GHZ);
    assert_eq!(problems(&trace), [(ProblemKind::Ambiguous, 1)]);
}

#[test]
fn a_payload_has_too_few_bits_for_a_lane_of_ten_minutes() {
    let mut buffer = Written::new(1, 2);
    let late = 1_100 * GHZ;
    let records = [
        span(0, late, late + 200),
        (wire::KIND_SPAN, 0, late, late + 400, Some(1)),
    ];
    buffer.lane(
        0,
        0,
        &[(CYCLE, NOW), (CYCLE + 1_200 * GHZ, NOW + 600 * GHZ)],
        &records,
    );
    let trace = buffer.decode(gpu());
    assert_eq!(
        (durations(&trace), problems(&trace)),
        (vec![100], vec![(ProblemKind::Ambiguous, 1)])
    );
}

#[test]
fn a_lane_that_moved_to_another_counter_gives_no_durations() {
    let mut buffer = Written::new(2, 1);
    buffer.gpu_lane(0, 0, 0, &numbered(1));
    buffer.lane(
        1,
        0,
        &[(CYCLE, NOW), (CYCLE + 9_000_000, NOW + 1_000_000)],
        &numbered(1),
    );
    buffer.set(1, wire::LANE_LAST_UNIT, 77);
    let trace = buffer.decode(gpu());
    assert_eq!(
        (durations(&trace), problems(&trace)),
        (vec![50], vec![(ProblemKind::Ambiguous, 1)])
    );
}

#[test]
fn lanes_with_no_shared_clock_start_together_and_say_so() {
    let mut buffer = Written::new(2, 1);
    for (lane, at) in [(0, CYCLE), (1, 5 * CYCLE)] {
        buffer.lane(
            lane,
            wire::MODE_NO_DEVICE_CLOCK,
            &[(at, at), (at + 900, at + 900)],
            &[span(0, 200, 800)],
        );
    }
    let trace = buffer.decode(Calibration::from_models(
        "GPU",
        None,
        &model(2 * GHZ, 64, 1),
    ));
    assert_eq!(edges(&trace), [(100, 400); 2]);
    assert!(!trace.devices[0].aligned && trace.devices[0].lane_error_ns.is_none());
}

#[test]
fn a_nominal_rate_that_no_clock_can_check_is_flagged() {
    let mut buffer = Written::new(1, 1);
    let anchors = [(CYCLE, CYCLE), (CYCLE + 900, CYCLE + 900)];
    let mode = wire::MODE_NO_DEVICE_CLOCK;
    buffer.lane(0, mode, &anchors, &[span(0, 200, 800)]);
    let nominal = Rate::from_hz(2 * GHZ).unwrap();
    let trace = buffer.decode(Calibration::unknown("GPU").with_cycle_rate(nominal));
    assert_eq!(
        (durations(&trace), problems(&trace)),
        (vec![300], vec![(ProblemKind::UncertainRate, 1)])
    );
}

/// A GPU whose clock shows [`NOW`] at the host's 1 s, give or take a microsecond.
fn synced() -> Calibration {
    let mut correlation = Correlation::new(model(GHZ, 64, 32));
    for ns in [0, 10_000_000] {
        correlation
            .add(SyncPoint::new(NOW + ns, GHZ + ns - 1_000, GHZ + ns + 1_000))
            .unwrap();
    }
    gpu().with_correlation(correlation)
}

#[test]
fn a_launch_moves_into_order_only_within_its_bound() {
    let mut buffer = Written::new(1, 1);
    buffer.gpu_lane(0, 0, 64_000, &numbered(1));
    let after_submit = |submit: u64| {
        let trace = timed(&buffer, synced(), GHZ + submit..2 * GHZ);
        let launch = &trace.launches[0];
        assert_eq!(launch.end_ns - launch.start_ns, 1_000_000);
        (
            launch.start_ns as i64 - launch.submit_ns.unwrap() as i64,
            problems(&trace),
        )
    };
    let (gap, none) = after_submit(60_000);
    assert!(
        (3_960..=4_040).contains(&gap) && none.is_empty(),
        "{gap} {none:?}"
    );
    assert_eq!(after_submit(64_500), (0, vec![]));
    let (gap, reported) = after_submit(90_000);
    assert!(gap < -25_000);
    assert_eq!(reported, [(ProblemKind::OutOfOrder, 1)]);
}

#[test]
fn two_devices_and_the_host_share_a_timeline() {
    let at = |ns: u64, name: &str| {
        let mut buffer = Written::new(1, 1);
        buffer.gpu_lane(0, 0, ns, &numbered(1));
        let mut capture = Capture::new(synced());
        capture
            .add_timed(
                name,
                &[name, "shared"],
                buffer.layout,
                &buffer.words,
                GHZ + ns - 9_000..2 * GHZ,
            )
            .unwrap();
        capture
    };
    let mut capture = at(3_200_000, "late");
    capture.merge(&at(64_000, "early")).unwrap();
    capture.add_host_span("host", GHZ..GHZ + 500).unwrap();
    let trace = checked(&capture);
    let order: Vec<_> = trace
        .launches
        .iter()
        .map(|launch| (&*launch.name, launch.device))
        .collect();
    assert_eq!(order, [("early", 1), ("late", 0)]);
    assert_eq!(trace.names, ["late", "shared", "early"]);
    assert_eq!((trace.spans[0].name, trace.host_spans[0].end_ns), (2, 500));
    assert!(
        trace.spans[0].start_ns.abs_diff(64_000) < 40
            && trace.spans[1].start_ns.abs_diff(3_200_000) < 40
    );
}

#[test]
fn launches_without_host_times_keep_the_device_clocks_gaps() {
    let mut capture = Capture::new(gpu());
    for at in [0, 5_000_000] {
        let mut buffer = Written::new(1, 1);
        buffer.gpu_lane(0, 0, at, &numbered(1));
        capture
            .add("kernel", &NAMES, buffer.layout, &buffer.words)
            .unwrap();
    }
    let trace = checked(&capture);
    assert_eq!(edges(&trace), [(0, 50), (5_000_000, 5_000_050)]);
    assert_eq!(
        (trace.devices[0].host_error_ns, trace.epoch_unix_ns),
        (None, None)
    );
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), cases: 1_000, ..Config::default() })]

    #[test]
    fn a_known_wait_reads_within_one_percent_and_lanes_within_their_bound(
        mhz in 500_u64..2_500,
        step in prop::sample::select(vec![32_u64, 1024]),
        lanes in prop::collection::vec((0_u64..100_000, 0_u32..20, 100_u64..200), 1..8),
    ) {
        let lanes: Vec<(u64, u64)> = lanes.iter().map(|&(at, power, ns)| (at, ns << power)).collect();
        let mut buffer = Written::new(lanes.len() as u32, 1);
        for (lane, &(at, ns)) in (0..).zip(&lanes) {
            let read = |ns: u64| (CYCLE + ns * mhz / 1000, NOW + ns / step * step);
            let (first, last) = (read(at), read(at + ns));
            buffer.lane(lane, 0, &[first, last], &[span(0, 0, last.0 - first.0)]);
        }
        let trace = buffer.decode(probed(model(GHZ, 64, step), model(mhz * 1_000_000, 64, 1)));
        prop_assert_eq!(&trace.problems, &vec![]);
        let bound = trace.devices[0].lane_error_ns.unwrap();
        for (span, &(at, ns)) in trace.spans.iter().zip(&lanes) {
            prop_assert!(span.duration_ns().abs_diff(ns) <= (ns / 100).max(5), "{span:?} for {ns}");
            let apart = (span.start_ns + lanes[0].0).abs_diff(trace.spans[0].start_ns + at);
            prop_assert!(apart <= 2 * bound);
        }
    }
}
