use proptest::prelude::*;

use crate::capture::{SpanKind, Trace};
use crate::report::View;
use crate::report::testing::{Builder, seeded, written};

fn text(trace: &Trace) -> String {
    written(|out| View::new(trace).summary().write_text(out))
}

proptest! {
    #![proptest_config(seeded())]
    #[test]
    fn statistics_equal_those_of_a_sorted_list(
        mut durations in prop::collection::vec(prop_oneof![0..50u64, 0..1u64 << 34], 1..300),
    ) {
        let lane = |builder: Builder, &ns| builder.lane(0, &[("a", 0, ns)]);
        let trace = durations.iter().fold(Builder::new(), lane).build();
        let summary = View::new(&trace).summary();
        durations.sort_unstable();
        let reaches = |percent| (1..).find(|n| n * 100 >= durations.len() * percent).unwrap();
        let stats = &summary.spans[0];
        prop_assert_eq!(stats.total_ns, durations.iter().sum::<u64>());
        prop_assert_eq!((stats.min_ns, stats.max_ns), (durations[0], *durations.last().unwrap()));
        prop_assert_eq!(stats.p50_ns, Some(durations[reaches(50) - 1]));
        prop_assert_eq!(stats.p99_ns, Some(durations[reaches(99) - 1]));
        let slowest = summary.slowest.iter().map(|span| span.duration_ns);
        prop_assert!(slowest.eq(durations.iter().rev().take(10).copied()));
        prop_assert_eq!(trace.spans[summary.slowest[0].lane as usize].end_ns, stats.max_ns);
    }
}

#[test]
fn a_span_under_a_coarse_step_is_shown_as_below_the_resolution() {
    let mut trace = Builder::new().lane(0, &[("quick", 0, 300)]).build();
    trace.devices[0].resolution_ps = 1_024_000;
    assert_eq!(View::new(&trace).summary().spans[0].below_resolution, 1);
    let text = text(&trace);
    assert!(text.contains("<1.02 µs") && text.contains("1 span below the resolution"));
    assert!(!text.contains("300"), "{text}");
}

#[test]
fn marks_and_unclosed_spans_have_no_duration() {
    let spans = [("a", 0, 100), ("a", 200, 200), ("b", 300, 300)];
    let mut trace = Builder::new().lane(0, &spans).build();
    trace.spans[1].kind = SpanKind::Unclosed;
    trace.spans[2].kind = SpanKind::Mark;
    let summary = View::new(&trace).summary();
    assert_eq!((summary.recorded, summary.spans.len()), (3, 1));
    assert_eq!((summary.spans[0].count, summary.spans[0].min_ns), (1, 100));
    assert_eq!(
        (&*summary.unclosed[0].name, &*summary.marks[0].name),
        ("a", "b")
    );
}

#[test]
fn totals_add_up_and_have_no_percentiles() {
    let trace = (Builder::new().lane(0, &[("a", 0, 500)]))
        .totals("a", [10, 300, 20, 40])
        .build();
    let stats = View::new(&trace).summary().spans.remove(0);
    assert_eq!(
        [stats.count, stats.total_ns, stats.min_ns, stats.max_ns],
        [11, 800, 20, 500]
    );
    assert_eq!([stats.self_ns, stats.p50_ns, stats.p99_ns], [None; 3]);
    let cut = View::new(&trace).window(0..100).unwrap().summary();
    assert_eq!(cut.recorded, 1);
    assert!(cut.notes.iter().any(|note| note.contains("wholly")));
}

#[test]
fn an_empty_trace_says_so() {
    assert!(text(&Trace::default()).contains("0 records"));
}
