//! Looking into a decoded trace.

use devclock_host::capture::{ProblemKind, Span, Trace};

/// Each lane's spans.
pub fn lanes(trace: &Trace) -> impl Iterator<Item = &[Span]> {
    (trace.lanes.iter())
        .map(|lane| &trace.spans[lane.spans.start as usize..lane.spans.end as usize])
}

pub fn name<'a>(trace: &'a Trace, span: &Span) -> &'a str {
    &trace.names[usize::from(span.name)]
}

/// Those of `spans` that have the `wanted` name, in their order.
pub fn named(trace: &Trace, spans: &[Span], wanted: &str) -> Vec<Span> {
    let found = spans.iter().filter(|span| name(trace, span) == wanted);
    found.copied().collect()
}

pub fn problems(trace: &Trace) -> Vec<(ProblemKind, u64)> {
    trace.problems.iter().map(|p| (p.kind, p.count)).collect()
}

/// The problems, without the advice. Passes as short as a test's may not show a GPU's cycle rate.
pub fn losses(trace: &Trace) -> Vec<&str> {
    let problems = trace
        .problems
        .iter()
        .filter(|problem| problem.kind != ProblemKind::UncertainRate);
    problems
        .map(|problem| problem.message.split(';').next().unwrap())
        .collect()
}

/// Each pass lies within its host times, and was begun within its frame's host span.
pub fn check_frames(trace: &Trace, passes: usize) {
    assert_eq!(trace.launches.len(), passes * trace.host_spans.len());
    let error = trace.devices[0].host_error_ns.unwrap_or(0);
    for (launches, frame) in trace.launches.chunks(passes).zip(&trace.host_spans) {
        assert_eq!(frame.name, "frame");
        for launch in launches {
            let (submit, complete) = (launch.submit_ns.unwrap(), launch.complete_ns.unwrap());
            assert!(
                [frame.start_ns, submit, frame.end_ns].is_sorted(),
                "{launch:?}"
            );
            assert!(
                submit <= launch.start_ns + error && launch.end_ns <= complete + error,
                "{launch:?}"
            );
        }
    }
}
