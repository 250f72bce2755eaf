//! The recorder against the layout, word by word. Decoding is tested in `devclock-host`.

extern crate std;

use std::vec::Vec;

use super::*;
use crate::wire::*;

const A: Name = Name::new::<0>();
const B: Name = Name::new::<1>();

fn buffer(lanes: u32, capacity: u32, anchors: u32) -> Vec<u32> {
    let len = HEADER_WORDS + lanes * lane_stride(capacity, anchors) + TRAILER_WORDS;
    let mut words = std::vec![0; len as usize];
    words[HEADER_CYCLE_BITS as usize] = 64;
    let layout = [
        lanes,
        capacity,
        anchors,
        layout_check(lanes, capacity, anchors),
    ];
    words[HEADER_LAYOUT as usize..][..4].copy_from_slice(&layout);
    words
}

/// Runs `kernel` on a buffer of one lane, and returns that lane's words.
fn lane<M: Mode>(
    mode: M,
    capacity: u32,
    anchors: u32,
    kernel: impl FnOnce(Recorder<M>),
) -> Vec<u32> {
    let mut words = buffer(1, capacity, anchors);
    kernel(Recorder::with_mode(
        SpanBuffer::new(&mut words),
        Lane::new(0, true),
        mode,
    ));
    words[HEADER_WORDS as usize..words.len() - TRAILER_WORDS as usize].to_vec()
}

/// The kind and the second word of each slot, in a lane without anchor slots.
fn records(lane: &[u32]) -> Vec<(u32, u32)> {
    let slots = lane[LANE_WORDS as usize..].chunks(4);
    slots
        .map(|slot| (slot[3] >> (16 + NAME_BITS), slot[1]))
        .collect()
}

fn numbered<M: Mode>(recorder: &mut Recorder<M>, spans: u32) {
    (0..spans).for_each(|i| recorder.span(A.with(i), |_| ()));
}

#[test]
fn a_full_lane_keeps_the_first_or_the_last() {
    fn kept<M: Mode>(mode: M) -> Vec<u32> {
        let lane = lane(mode, 3, 0, |mut recorder| numbered(&mut recorder, 7));
        assert_eq!(lane[LANE_COUNT as usize], 7);
        assert!(
            records(&lane)
                .iter()
                .all(|record| record.0 == KIND_SPAN | KIND_PAYLOAD)
        );
        records(&lane).iter().map(|record| record.1).collect()
    }
    assert_eq!(kept(KeepFirst), [0, 1, 2]);
    assert_eq!(kept(Eager), [0, 1, 2]);
    assert_eq!(kept(KeepLast), [6, 4, 5]);
    assert_eq!(kept(EagerKeepLast), [6, 4, 5]);
}

#[test]
fn an_outer_span_does_not_take_back_a_slot_that_the_ring_reused() {
    let lane = lane(EagerKeepLast, 2, 0, |mut recorder| {
        recorder.span(B.with(99), |recorder| numbered(recorder, 2));
    });
    assert_eq!(records(&lane), [(3, 1), (3, 0)]);
}

#[test]
fn nested_and_overlapping_spans_and_marks_are_stored_as_they_end() {
    let lane = lane(KeepFirst, 5, 0, |mut recorder| {
        let mut outer = recorder.scope(A.with(3));
        let first = outer.begin(A.with(1));
        let second = outer.begin(A.with(2));
        outer.mark(B.with(0));
        outer.end(first);
        outer.end(second);
    });
    assert_eq!(records(&lane), [(5, 0), (3, 1), (3, 2), (3, 3), (0, 0)]);
    assert_eq!(lane[LANE_CLOSED as usize], CLOSED);
}

#[test]
fn a_span_that_never_ends_is_counted_and_an_eager_one_is_named() {
    let fast = lane(KeepFirst, 1, 0, |mut recorder| drop(recorder.begin(B)));
    assert_eq!(
        (fast[LANE_UNCLOSED as usize], fast[LANE_COUNT as usize]),
        (1, 0)
    );
    let eager = lane(Eager, 1, 0, |mut recorder| {
        let _open = recorder.begin(B.with(7));
        core::mem::forget(recorder);
    });
    assert_eq!(records(&eager), [(KIND_OPEN | KIND_PAYLOAD, 7)]);
    assert_eq!(
        (eager[LANE_COUNT as usize], eager[LANE_CLOSED as usize]),
        (1, 0)
    );
}

#[test]
fn the_count_stops_instead_of_wrapping_onto_kept_spans() {
    fn check<M: Mode>(mode: M) {
        let lane = lane(mode, 1, 0, |mut recorder| {
            recorder.span(A.with(42), |_| ());
            numbered(&mut recorder, 2);
            recorder.newest = COUNT_LIMIT - 3;
            recorder.cursor.skip(COUNT_LIMIT - 5);
            numbered(&mut recorder, 10);
        });
        assert_eq!(
            (lane[LANE_COUNT as usize], records(&lane)[0].1),
            (COUNT_LIMIT, 42)
        );
    }
    check(KeepFirst);
    check(Eager);
}

#[test]
fn totals_count_names_that_have_slots_and_drop_the_others() {
    let lane = lane(Totals, 3, 0, |mut recorder| {
        numbered(&mut recorder, 1000);
        recorder.mark(B);
    });
    let totals: Vec<u64> = (lane[LANE_WORDS as usize..].chunks(2))
        .map(|pair| u64::from(pair[0]) | u64::from(pair[1]) << 32)
        .collect();
    let [count, sum, min, max, 0, 0] = totals[..] else {
        panic!("{totals:?}")
    };
    assert_eq!((count, lane[LANE_COUNT as usize]), (1000, 1));
    assert!(min * count <= sum && sum <= max * count && max <= sum);
}

#[test]
fn totals_in_a_buffer_that_is_used_again_start_afresh() {
    let mut words = buffer(1, 2, 0);
    for spans in [5, 3] {
        let (buffer, lane) = (SpanBuffer::new(&mut words), Lane::new(0, true));
        numbered(&mut Recorder::with_mode(buffer, lane, Totals), spans);
    }
    assert_eq!(words[(HEADER_WORDS + LANE_WORDS) as usize], 3);
}

#[test]
fn anchors_are_taken_only_when_due_and_a_ring_keeps_the_last() {
    fn taken<M: Mode>(mode: M) -> u32 {
        let lane = lane(mode, 1, 2, |mut recorder| {
            for _ in 0..5 {
                let now = target::cycles();
                recorder.anchored_at = totals::subtract(now, (ANCHOR_GAP, 0));
                recorder.anchor();
            }
        });
        assert!(
            lane[LANE_WORDS as usize..][..8]
                .chunks(4)
                .all(|slot| slot != [0; 4])
        );
        lane[LANE_ANCHORS as usize]
    }
    assert_eq!((taken(KeepFirst), taken(KeepLast)), (2, 5));
}

#[test]
fn no_lane_index_or_buffer_size_reaches_outside_the_lanes_part() {
    fn check<M: Mode + Copy>(mode: M) {
        let whole = buffer(3, 2, 1);
        let stride = lane_stride(2, 1) as usize;
        for len in 0..=whole.len() {
            for index in [0, 1, 2, 3, 1 << 30, u32::MAX / stride as u32 + 1, u32::MAX] {
                let mut words = whole.clone();
                let spans = SpanBuffer::new(&mut words[..len]);
                numbered(
                    &mut Recorder::with_mode(spans, Lane::new(index, true), mode),
                    5,
                );
                let start = HEADER_WORDS as usize + index as usize * stride;
                let fits = index < 3 && start + stride + TRAILER_WORDS as usize <= len;
                let changed: Vec<usize> =
                    (0..whole.len()).filter(|&i| words[i] != whole[i]).collect();
                if fits {
                    assert!(changed.contains(&start));
                    assert!(changed.iter().all(|i| (start..start + stride).contains(i)));
                } else if len >= (HEADER_WORDS + TRAILER_WORDS) as usize {
                    assert_eq!(changed, [HEADER_STRAY as usize]);
                } else {
                    assert_eq!(changed, []);
                }
            }
        }
    }
    check(KeepFirst);
    check(KeepLast);
    check(Eager);
    check(EagerKeepLast);
    check(Totals);
}

#[test]
fn nothing_is_written_by_a_bystander_when_off_or_after_damage_to_the_layout() {
    fn untouched<M: Mode>(mut words: Vec<u32>, writer: bool, mode: M) -> bool {
        let before = words.clone();
        let spans = SpanBuffer::new(&mut words);
        numbered(
            &mut Recorder::with_mode(spans, Lane::new(0, writer), mode),
            3,
        );
        words == before
    }
    assert!(!untouched(buffer(2, 4, 1), true, KeepLast));
    assert!(untouched(buffer(2, 4, 1), false, KeepLast));
    assert!(untouched(buffer(2, 4, 1), true, Off));
    for word in 0..4 {
        let mut words = buffer(2, 4, 1);
        words[HEADER_LAYOUT as usize + word] ^= 2;
        assert!(untouched(words, true, KeepFirst));
    }
}

#[test]
fn lanes_of_a_3d_grid_are_distinct_and_have_one_writer() {
    let (grid, block) = ([2, 3, 2], [5, 4, 2]);
    let xyz = |n: u32, size: [u32; 3]| [n % size[0], n / size[0] % size[1], n / size[0] / size[1]];
    let threads = (0..12 * 40)
        .map(|n| crate::Thread::new(grid, block, xyz(n / 40, grid), xyz(n % 40, block)));
    let writers: Vec<u32> = (threads.map(|thread| Lane::per_warp(&thread)))
        .filter_map(|lane| lane.is_writer().then_some(lane.index()))
        .collect();
    assert_eq!(writers, (0..24).collect::<Vec<_>>());
    let far = crate::Thread::new([1 << 31, 4, 1], [64, 1, 1], [0, 2, 0], [0; 3]);
    assert_eq!(Lane::per_warp(&far).index(), u32::MAX);
}
