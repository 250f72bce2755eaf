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
