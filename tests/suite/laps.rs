//! What any recorder must give for the kernel `spans_laps`, which wgsl/laps.wgsl has too.
//!
//! It is a `copy` lap, then in each round an `outer` span around a `step` lap and an `inner` one, whose
//! payload is the round. A block has two warps, with the roles `first` and `other`.

use devclock_host::capture::{Layout, ProblemKind, Span, Trace};
use devclock_host::report::View;

use crate::traces::{lanes, named, problems};

/// The lanes of two blocks.
pub const LANES: u32 = 4;

/// The least layout for `rounds`: a cell for the first lap, and five for each round.
pub fn layout(lanes: u32, rounds: u32) -> Layout {
    Layout::new(lanes, (1 + 5 * rounds).div_ceil(2)).unwrap()
}

/// The lane's first `rounds` are whole, and each lap ends on the very reading that follows it.
fn assert_rounds(trace: &Trace, spans: &[Span], rounds: usize) {
    let [copy, outer, step, inner] =
        ["copy", "outer", "step", "inner"].map(|name| named(trace, spans, name));
    for round in 0..rounds {
        let (outer, step, inner) = (outer[round], step[round], inner[round]);
        assert!(outer.start_ns <= step.start_ns, "{spans:?}");
        assert_eq!((step.end_ns, inner.end_ns), (inner.start_ns, outer.end_ns));
        assert_eq!(
            [outer, step, inner].map(|span| span.payload()),
            [None, None, Some(round as u32)]
        );
    }
    assert!(outer.windows(2).all(|two| two[0].end_ns <= two[1].start_ns));
    if rounds > 0 {
        assert!(copy[0].start_ns <= outer[0].start_ns, "{spans:?}");
        assert_eq!(copy[0].end_ns, step[0].start_ns);
    }
}

/// Every lane has all of its `rounds`. With none, the first lap lasts until the lane closes.
pub fn assert_whole(trace: &Trace, rounds: u32) {
    assert!(!trace.lanes.is_empty());
    for (lane, spans) in trace.lanes.iter().zip(lanes(trace)) {
        assert_eq!((spans.len(), lane.dropped), (1 + 3 * rounds as usize, 0));
        assert_rounds(trace, spans, rounds as usize);
        let last = spans.iter().map(|span| span.end_ns).max().unwrap();
        assert!([lane.start_ns, spans[0].start_ns, last, lane.end_ns].is_sorted());
        assert!(rounds > 0 || last == lane.end_ns);
    }
}

/// Every lane kept its first `kept` of `rounds`, and counted each record that it did not keep.
pub fn assert_overflowed(trace: &Trace, rounds: u32, kept: u32) {
    assert_eq!(trace.lanes.len(), LANES as usize, "{:?}", trace.problems);
    for (lane, spans) in trace.lanes.iter().zip(lanes(trace)) {
        assert_eq!(spans.len() as u32 + lane.dropped, 1 + 3 * rounds);
        assert_eq!(named(trace, spans, "outer").len(), kept as usize);
        assert_rounds(trace, spans, kept as usize);
    }
    let dropped = trace.lanes.iter().map(|lane| u64::from(lane.dropped));
    assert_eq!(problems(trace), [(ProblemKind::Dropped, dropped.sum())]);
}

/// The lanes are these `warps` of these `blocks`, with their roles, and are numbered without gaps.
pub fn assert_identities(trace: &Trace, blocks: &[u32], warps: &[u32]) {
    let of_block = |&block: &u32| {
        let role = |warp: u32| ["first", "other"][warp as usize];
        (warps.iter()).map(move |&warp| (Some(block), Some(warp), Some(role(warp))))
    };
    let expected: Vec<_> = (0..).zip(blocks.iter().flat_map(of_block)).collect();
    let role = |id: u16| trace.names[usize::from(id)].as_str();
    let found: Vec<_> = (trace.lanes.iter())
        .map(|lane| (lane.index, (lane.block, lane.warp, lane.role.map(role))))
        .collect();
    assert_eq!(found, expected);
}

/// `record(layout, rounds)` launches two blocks. Lanes fill at each kind of record in turn.
pub fn check_overflow(mut record: impl FnMut(Layout, u32) -> Trace) {
    for capacity in 0..=8_u32 {
        let trace = record(Layout::new(LANES, capacity).unwrap(), 6);
        assert_overflowed(&trace, 6, (2 * capacity).saturating_sub(1) / 5);
        assert_identities(&trace, &[0, 1], &[0, 1]);
    }
}

/// As [`check_overflow`], for a kernel whose stage holds 19 laps, which is three rounds.
pub fn check_stage(mut record: impl FnMut(Layout, u32) -> Trace) {
    let exact = Layout::laps(LANES, 19).unwrap();
    let roomy = Layout::new(LANES, 33).unwrap().with_anchors(2).unwrap();
    for layout in [exact, roomy] {
        for rounds in [0, 1, 3] {
            let trace = record(layout, rounds);
            assert_eq!(trace.problems, []);
            assert_whole(&trace, rounds);
            assert_identities(&trace, &[0, 1], &[0, 1]);
        }
        for rounds in [4, 100] {
            assert_overflowed(&record(layout, rounds), rounds, 3);
        }
    }
    // A lane that is smaller than the stage gets only the header.
    let trace = record(Layout::laps(LANES, 15).unwrap(), 2);
    assert_overflowed(&trace, 2, 0);
    assert_identities(&trace, &[0, 1], &[0, 1]);

    let trace = record(Layout::laps(LANES - 1, 19).unwrap(), 3);
    assert_eq!(problems(&trace), [(ProblemKind::Dropped, 1)]);
    assert_eq!(trace.lanes.len(), LANES as usize - 1);
    assert_whole(&trace, 3);
}

/// `record(blocks, layout, [rounds, every, mask])` records one block in `every` and the warps of `mask`.
pub fn check_sampling(mut record: impl FnMut(u32, Layout, [u32; 3]) -> Trace) {
    const ALL: u32 = u32::MAX;
    let (each, third) = (&[0, 1, 2, 3, 4, 5, 6][..], &[0, 3, 6][..]);
    let cases = [
        (1, ALL, each, &[0, 1][..], None),
        (0, ALL, each, &[0, 1], None),
        (3, ALL, third, &[0, 1], Some("one block in 3")),
        (4096, ALL, &[0], &[0, 1], Some("one block in 4096")),
        (1, 0b01, each, &[0], Some("chosen warps of each block")),
        (
            3,
            0b110,
            third,
            &[1],
            Some("chosen warps of one block in 3"),
        ),
    ];
    for (every, mask, blocks, warps, words) in cases {
        let lanes = (blocks.len() * warps.len()) as u32;
        let trace = record(7, layout(lanes, 2), [2, every, mask]);
        assert_eq!(trace.problems, []);
        assert_whole(&trace, 2);
        assert_identities(&trace, blocks, warps);
        assert_eq!(
            (trace.launches[0].sample).map(|sample| (sample.one_block_in, sample.some_warps)),
            words.map(|_| (every, mask != ALL))
        );
        let notes = View::new(&trace).summary().notes;
        let said = |note: &String| {
            Some(
                note.split_once("is a sample: ")?
                    .1
                    .split_once('.')?
                    .0
                    .into(),
            )
        };
        let said: Option<String> = notes.iter().find_map(said);
        assert_eq!(said.as_deref(), words, "{notes:?}");
    }
}
