//! The real recorder and the decoder together, against a model of what a script should give.

use std::collections::BTreeMap;

use devclock::{
    Eager, KeepFirst, KeepLast, Lane, Mode, Name, Recorder, SpanBuffer, Staged, Totals, TotalsOf,
    stage_words,
};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

const STEPS: usize = 24;
const IDS: [Name; 3] = [Name::new::<0>(), Name::new::<1>(), Name::new::<2>()];

#[derive(Clone, Copy, Debug)]
enum Step {
    Lap,
    BareLap,
    Begin,
    /// Ends an open span, not always the newest.
    End(usize),
    Mark,
}

/// A record, by the steps at which it began and ended.
#[derive(Clone, Copy, Debug)]
struct Expected {
    name: u16,
    payload: Option<u32>,
    edges: [usize; 2],
}

/// Runs the script. Returns the trace, and what a lane with room for all would hold, by start.
fn run<M: Mode>(mode: M, layout: Layout, script: &[Step]) -> (Trace, Vec<Expected>) {
    let mut words = layout.words();
    let mut recorder = Recorder::with_mode(SpanBuffer::new(&mut words), Lane::new(0, true), mode);
    let (mut expected, mut open, mut lap) = (Vec::<Expected>::new(), Vec::new(), None::<usize>);
    let ends = std::iter::repeat_n(&Step::End(0), script.len());
    for (at, &step) in script.iter().chain(ends).enumerate() {
        // No two steps have the same reading.
        let start = std::time::Instant::now();
        while start.elapsed().as_nanos() < 200 {}
        let payload = (!matches!(step, Step::BareLap)).then_some(at as u32);
        let name = payload.map_or(IDS[at % 3], |payload| IDS[at % 3].with(payload));
        let mut edges = [at, usize::MAX];
        match step {
            Step::Lap | Step::BareLap => {
                recorder.lap(name);
                if let Some(before) = lap.replace(expected.len()) {
                    expected[before].edges[1] = at;
                }
            }
            Step::Begin => open.push((expected.len(), recorder.begin(name))),
            Step::Mark => {
                recorder.mark(name);
                edges[1] = at;
            }
            Step::End(_) if open.is_empty() => continue,
            Step::End(which) => {
                let (index, span) = open.remove(which % open.len());
                recorder.end(span);
                for ended in lap.take_if(|lap| *lap > index).into_iter().chain([index]) {
                    expected[ended].edges[1] = at;
                }
                continue;
            }
        }
        expected.push(Expected {
            name: at as u16 % 3,
            payload,
            edges,
        });
    }
    drop(recorder);
    let calibration = Calibration::steady("CPU", Rate::from_hz(1_000_000_000).unwrap());
    (Written { layout, words }.decode(calibration), expected)
}

/// Every record is kept or counted as dropped, and each kept edge is at the time of its step.
fn check((trace, expected): (Trace, Vec<Expected>), whole: bool) {
    let dropped = trace.lanes[0].dropped as usize;
    assert_eq!(trace.spans.len() + dropped, expected.len());
    assert!(!whole || dropped == 0);
    let reported = (dropped > 0).then_some((ProblemKind::Dropped, dropped as u64));
    assert_eq!(problems(&trace), Vec::from_iter(reported));
    // A lap without a payload cannot be told from the others once some are missing.
    let (mut rest, mut times) = (expected.iter(), BTreeMap::new());
    for span in trace
        .spans
        .iter()
        .filter(|span| dropped == 0 || span.payload().is_some())
    {
        let found =
            rest.find(|record| (record.name, record.payload) == (span.name, span.payload()));
        for (step, ns) in found
            .unwrap()
            .edges
            .into_iter()
            .zip([span.start_ns, span.end_ns])
        {
            assert_eq!(*times.entry(step).or_insert(ns), ns, "step {step}");
        }
    }
    assert!(times.values().is_sorted_by(|a, b| a < b), "{times:?}");
}

fn check_totals((trace, expected): (Trace, Vec<Expected>)) {
    assert_eq!(trace.problems, []);
    for name in 0..3 {
        let total = trace.totals.iter().find(|total| total.name == name);
        let count = expected.iter().filter(|record| record.name == name).count();
        assert_eq!(total.map_or(0, |total| total.count), count as u64);
    }
}

fn step() -> impl Strategy<Value = Step> {
    let plain = prop::sample::select(vec![Step::Lap, Step::BareLap, Step::Begin, Step::Mark]);
    prop_oneof![4 => plain, 1 => (0..4_usize).prop_map(Step::End)]
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(10), cases: 400, ..Config::default() })]

    #[test]
    fn laps_spans_and_marks_mix_in_every_mode(
        script in prop::collection::vec(step(), 1..STEPS),
        capacity in 1..12_u32,
    ) {
        let [small, ample] = [capacity, STEPS as u32].map(|capacity| Layout::new(1, capacity).unwrap());
        for (layout, whole) in [(small, false), (ample, true)] {
            check(run(KeepFirst, layout, &script), whole);
            check(run(KeepLast, layout, &script), whole);
            check(run(Eager, layout, &script), whole);
            check(run(Staged::new(&mut [[u32::MAX; stage_words(9)]]), layout, &script), false);
            let stage = &mut [[u32::MAX; stage_words(2 * STEPS as u32 + 3)]];
            check(run(Staged::new(stage), layout, &script), whole);
        }
        check_totals(run(Totals, ample, &script));
        check_totals(run(TotalsOf::<3>::new(), ample, &script));
    }
}
