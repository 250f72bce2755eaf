//! Compares where a kernel's clock reads stand in its control flow, before and after a compiler.

use std::collections::HashMap;
use std::hash::Hash;

/// What matters about an instruction.
pub enum Step<L> {
    Label(L),
    Read,
    /// May go to the label, or on.
    Branch(L),
    /// Never goes on.
    Stop,
}

/// The reads of one clock in one kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reads {
    total: usize,
    in_loops: usize,
    /// The most on one path that repeats nothing.
    in_a_row: usize,
}

impl Reads {
    pub fn of<L: Copy + Eq + Hash>(steps: &[Step<L>]) -> Self {
        let labels: HashMap<L, usize> = (steps.iter().enumerate())
            .filter_map(|(at, step)| match step {
                Step::Label(name) => Some((*name, at)),
                _ => None,
            })
            .collect();
        let next = |at: usize| {
            let (on, to) = match steps[at] {
                Step::Stop => (false, None),
                Step::Branch(label) => (true, labels.get(&label).copied()),
                _ => (true, None),
            };
            to.into_iter()
                .chain((on && at + 1 < steps.len()).then_some(at + 1))
        };
        let is_read = |at: &usize| matches!(steps[*at], Step::Read);
        let returns_to = |start: &usize| {
            let (mut seen, mut open) = (vec![false; steps.len()], Vec::from_iter(next(*start)));
            while let Some(at) = open.pop() {
                if !std::mem::replace(&mut seen[at], true) {
                    open.extend(next(at));
                }
            }
            seen[*start]
        };

        // Depth first. A step that is still open counts nothing, which cuts each loop once.
        let (mut seen, mut longest) = (vec![false; steps.len()], vec![0; steps.len()]);
        let mut open = Vec::from_iter((!steps.is_empty()).then_some(0));
        while let Some(&at) = open.last() {
            seen[at] = true;
            if let Some(unseen) = next(at).find(|&to| !seen[to]) {
                open.push(unseen);
            } else {
                let after = next(at).map(|to| longest[to]).max().unwrap_or(0);
                longest[at] = after + usize::from(is_read(&at));
                open.pop();
            }
        }
        let reads = || (0..steps.len()).filter(|&at| seen[at]).filter(is_read);
        Self {
            total: reads().count(),
            in_loops: reads().filter(returns_to).count(),
            in_a_row: longest.first().copied().unwrap_or(0),
        }
    }

    /// Says what a compiler did wrong in turning `self` into `after`.
    pub fn kept_in(self, after: Self) -> Result<(), String> {
        // Sharing the tail of two branches lowers only the first of these, and learning that two
        // branches exclude each other only the second.
        if after.total < self.total && after.in_a_row < self.in_a_row {
            return Err(format!(
                "merged clock reads: {} became {}",
                self.total, after.total
            ));
        }
        // Unrolling a whole loop also moves reads out of it, but makes more of them.
        let outside = |reads: Self| reads.total - reads.in_loops;
        if after.in_loops < self.in_loops
            && outside(after) > outside(self)
            && after.total <= self.total
        {
            return Err("hoisted a clock read out of its loop".into());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `r` reads, `a:` is a label, `?a` may go there, and `.` stops.
    fn verdict(before: &str, after: &str) -> String {
        let reads = |text: &str| {
            let steps = text.split(' ').map(|word| match word {
                "r" => Step::Read,
                "." => Step::Stop,
                _ => word
                    .strip_prefix('?')
                    .map_or(Step::Label(word.trim_end_matches(':')), Step::Branch),
            });
            Reads::of(&Vec::from_iter(steps))
        };
        reads(before)
            .kept_in(reads(after))
            .err()
            .unwrap_or_default()
    }

    #[test]
    fn merging_and_hoisting_are_faults() {
        assert!(verdict("r a: ?a r", "r a: ?a").contains("merged"));
        assert!(verdict("a: r r ?a", "a: r ?a").contains("merged"));
        assert!(verdict("r", ".").contains("merged"));
        assert!(verdict("a: r ?a", "r a: ?a").contains("hoisted"));
        assert!(verdict("a: r r ?a", "r a: r ?a").contains("hoisted"));
    }

    #[test]
    fn sound_changes_are_not() {
        assert_eq!(verdict("a: r ?a", "r r r r"), "");
        assert_eq!(verdict("a: r ?a", "r a: r r ?a"), "");
        assert_eq!(verdict("r ?a r . a: r", "r ?a a: r"), "");
        assert_eq!(verdict("?a r a: ?b r b:", "?a r . a: r"), "");
        assert_eq!(verdict("r . r", "r"), "");
    }
}
