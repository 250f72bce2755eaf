//! Self time: what is left of a span once the spans that lie wholly inside it are taken away.
//!
//! A span that only overlaps another, as an asynchronous copy does, is not its child.

use crate::capture::Span;

/// How many of the innermost open spans are searched for parents. Nesting is exact at any depth,
/// since the nearest parent is enough; the bound keeps the time linear among overlapping spans.
pub const SEARCHED: usize = 256;

struct Open {
    end: u64,
    /// Children come by their start, so their union is known from its last end.
    covered_until: u64,
    /// The name to charge, unless the filter hides the span.
    name: Option<u16>,
}

#[derive(Default)]
pub struct Children {
    open: Vec<Open>,
    /// Whether a parent may have been missed.
    pub inexact: bool,
}

impl Children {
    pub fn next_lane(&mut self) {
        self.open.clear();
    }

    /// Takes a lane's next span, and calls `cover` with each parent's name and the time it loses.
    #[inline]
    pub fn add(&mut self, span: &Span, shown: bool, mut cover: impl FnMut(u16, u64)) {
        while (self.open.last()).is_some_and(|open| open.end <= span.start_ns) {
            self.open.pop();
        }
        let first = self.open.len().saturating_sub(SEARCHED);
        let mut overlaps = false;
        for open in &mut self.open[first..] {
            if span.end_ns > open.end {
                overlaps = true;
            } else if span.end_ns > open.covered_until {
                if let Some(name) = open.name {
                    cover(name, span.end_ns - span.start_ns.max(open.covered_until));
                }
                open.covered_until = span.end_ns;
            }
        }
        if overlaps {
            self.inexact |= first > 0;
            let ended = |open: &mut Open| open.end <= span.start_ns;
            self.open.extract_if(first.., ended).for_each(drop);
        }
        self.open.push(Open {
            end: span.end_ns,
            covered_until: span.start_ns,
            name: shown.then_some(span.name),
        });
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::report::View;
    use crate::report::testing::{Builder, seeded};

    fn self_of_a(spans: &[(&str, u64, u64)]) -> u64 {
        let trace = Builder::new().lane(0, spans).build();
        let summary = View::new(&trace).names(&["a"]).unwrap().summary();
        summary.spans[0].self_ns.unwrap()
    }

    #[test]
    fn an_overlapping_span_is_no_child_and_hides_none() {
        assert_eq!(self_of_a(&[("a", 0, 100), ("copy", 50, 150)]), 100);
        assert_eq!(
            self_of_a(&[("a", 0, 100), ("copy", 50, 150), ("b", 60, 70)]),
            90
        );
    }

    #[test]
    fn a_long_chain_of_overlaps_keeps_its_parent() {
        let mut spans = vec![("a", 0, 20_000)];
        spans.extend((0..1000).map(|i| ("copy", i * 10, i * 10 + 15)));
        assert_eq!(self_of_a(&spans), 20_000 - 10_005);
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn equals_counting_each_nanosecond(others in prop::collection::vec((0..60u64, 0..30u64), 0..12)) {
            let mut spans = vec![("a", 10, 50)];
            spans.extend(others.iter().map(|&(start, length)| ("b", start, start + length)));
            let covers = |t, &(_, start, end): &(&str, u64, u64)| {
                start >= 10 && end <= 50 && (start..end).contains(&t)
            };
            let free = (10..50).filter(|&t| !spans[1..].iter().any(|span| covers(t, span)));
            prop_assert_eq!(self_of_a(&spans), free.count() as u64);
        }
    }
}
