//! Counters and record fields that are too narrow for their lane.

use super::*;

const GHZ: u64 = 1_000_000_000;

/// A lane on a 20-bit counter of `mhz`, beside a device clock at 100 MHz, with one span of 50 µs.
fn add_lane(buffer: &mut Written, lane: u32, first: u64, mhz: u64, us: u64) {
    let last = ((first + mhz * us) & 0xF_FFFF, NOW + 100 * us);
    buffer.lane(lane, 0, &[(first, NOW), last], &[span(0, 0, mhz * 50)]);
}

fn right_or_flagged(trace: &Trace) -> bool {
    match trace.spans[..] {
        [span] => span.duration_ns().abs_diff(50_000) <= 50,
        _ => problems(trace) == [(ProblemKind::Ambiguous, 1)],
    }
}

#[test]
fn a_wrap_is_not_missed_when_the_core_clock_has_left_its_probed_rate() {
    for (probed_mhz, mhz, us) in [(500, 2_000, 600), (800, 2_500, 500), (2_000, 1_000, 300)] {
        let mut buffer = Written::new(1, 1);
        add_lane(&mut buffer, 0, 0x100, mhz, us);
        let cycles = model(probed_mhz * 1_000_000, 20, 1);
        let trace = buffer.decode(probed(model(100_000_000, 64, 1), cycles));
        assert!(right_or_flagged(&trace), "{mhz} MHz: {trace:?}");
        assert!(us > 300 || trace.problems.is_empty());
    }
}

#[test]
fn a_counter_of_unknown_width_that_never_passes_20_bits_has_no_more() {
    let radeon = || Calibration::steady("Radeon", Rate::from_hz(100_000_000).unwrap());
    let mut buffer = Written::new(1, 1);
    add_lane(&mut buffer, 0, 0x100, 2_000, 600);
    let trace = buffer.decode(radeon());
    assert!(right_or_flagged(&trace), "{trace:?}");
    add_lane(&mut buffer, 0, 0xF_F000, 2_000, 100);
    let trace = buffer.decode(radeon());
    assert_eq!((edges(&trace), trace.problems), (vec![(0, 50_000)], vec![]));
}

/// A lane of `cycles` on a GPU of 2 GHz.
fn long_lane(cycles: u64, record: Record) -> Trace {
    let mut buffer = Written::new(1, 1);
    let anchors = [(CYCLE, NOW), (CYCLE + cycles, NOW + cycles / 2)];
    buffer.lane(0, 0, &anchors, &[record]);
    buffer.decode(gpu())
}

#[test]
fn a_long_span_with_a_payload_is_not_taken_for_damage() {
    let six_minutes = (wire::KIND_SPAN, 0, 0, 720 * GHZ, Some(1));
    let trace = long_lane(800 * GHZ, six_minutes);
    assert_eq!(
        (edges(&trace), trace.problems),
        (vec![(0, 360 * GHZ)], vec![])
    );
    let trace = long_lane(1_200 * GHZ, six_minutes);
    assert_eq!(problems(&trace), [(ProblemKind::Ambiguous, 1)]);
}

#[test]
fn a_span_that_can_have_outlasted_its_48_bits_is_left_out() {
    let trace = long_lane((1 << 48) + 4_000, span(0, 0, (1 << 48) + 2_000));
    assert_eq!(
        (problems(&trace), trace.spans.len()),
        (vec![(ProblemKind::Ambiguous, 1)], 0)
    );
    let trace = long_lane((1 << 48) + 4_000, span(0, 1 << 48, (1 << 48) + 2_000));
    assert_eq!(
        (trace.spans[0].duration_ns(), trace.problems),
        (1_000, vec![])
    );
}

#[test]
fn a_ring_with_a_damaged_record_invents_no_wrap() {
    let mut buffer = Written::new(1, 4);
    let anchors = [(1_000, 1_000), (3_000, 3_000)];
    buffer.lane(0, wire::MODE_KEEP_LAST, &anchors, &numbered(6));
    buffer.words[buffer.layout.shape.slot_start(0, 0) + 3] = 1;
    let trace = buffer.decode(Calibration::steady("lavapipe", Rate::NANOSECOND));
    assert_eq!(edges(&trace), [(400, 500), (600, 700), (1_000, 1_100)]);
    assert_eq!(
        problems(&trace),
        [(ProblemKind::Dropped, 2), (ProblemKind::Damaged, 1)]
    );
}
