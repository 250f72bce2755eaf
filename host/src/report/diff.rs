//! What changed between two captures, judged against the scatter between their launches.

mod samples;
#[cfg(test)]
mod tests;
mod text;

use std::cmp::Reverse;

use serde::Serialize;

use self::samples::{Samples, Series, Side};
use super::View;
use super::format::visible;
use crate::capture::ProblemKind;

/// Launches can agree more closely than two runs agree on their clock's rate.
const LEAST_NOISE: f64 = 0.001;

/// A comparison of two views. It serialises to what `devclock diff --json` prints.
///
/// Each launch is one sample. The spans within a launch share its clock speed and its caches, so
/// they say little about how much the next launch will differ.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Diff {
    /// What the times in [`spans`](Self::spans) are.
    pub basis: Basis,
    /// The duration of a launch, for each kernel on both sides. If no name is on both, all
    /// launches are compared as one.
    pub kernels: Vec<Change>,
    /// The names with finished spans on both sides, the largest change first.
    pub spans: Vec<Change>,
    /// Names that only the second view has.
    pub added: Vec<String>,
    /// Names that only the first view has.
    pub removed: Vec<String>,
    /// What makes the comparison less sure, in sentences.
    pub notes: Vec<String>,
    #[serde(skip)]
    uncertain_rate: bool,
}

/// What is compared for a span name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Basis {
    /// The sum of its spans in a launch.
    TotalPerLaunch,
    /// The mean of its spans in a launch, since records were lost, or the sides were not sampled
    /// alike, and sums would fall short.
    MeanPerSpan,
}

/// One time, before and after.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The span's or the kernel's name.
    pub name: String,
    /// The first view's figures.
    pub before: Measure,
    /// The second view's figures.
    pub after: Measure,
    /// The change as a percentage of the time before, unless that was zero.
    pub change_percent: Option<f64>,
    /// Half the width of the change's 95% confidence interval (Welch), and never less than 0.1%
    /// or than the clock's step explains. It needs two launches on each side.
    pub noise_ns: Option<f64>,
    /// Whether the change is larger than the noise.
    pub verdict: Verdict,
    /// The change that the clock's step alone explains.
    #[serde(skip)]
    step_ns: f64,
}

/// One side of a [`Change`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Measure {
    /// The time, averaged over the launches.
    pub mean_ns: f64,
    /// How many launches had this name.
    pub launches: usize,
    /// The spans (for a kernel, the lanes) in a launch, on average.
    pub count: f64,
    #[serde(skip)]
    shown: String,
}

/// What a change amounts to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// Shorter by more than the noise.
    Faster,
    /// Longer by more than the noise.
    Slower,
    /// No larger than the noise.
    WithinNoise,
    /// One side has a single launch.
    NoiseUnknown,
}

/// A [`Diff`] held against a limit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Gate {
    /// Why the gate fails, in sentences. It passes if there are none.
    pub failures: Vec<String>,
    /// Where noise or missing data could have turned the outcome, in sentences.
    pub doubts: Vec<String>,
}

impl Diff {
    /// Compares two views.
    pub fn new(before: &View, after: &View) -> Self {
        let lost = samples::lost_records(before) || samples::lost_records(after);
        let unlike = !samples::sampled_alike(before, after);
        let basis = match lost || unlike {
            true => Basis::MeanPerSpan,
            false => Basis::TotalPerLaunch,
        };
        let (old, new) = (Side::of(before, basis), Side::of(after, basis));
        let mut kernels = changes(&old.kernels, &new.kernels);
        let mut notes = Vec::new();
        if kernels.is_empty() {
            if let (Some((old_name, old)), Some((new_name, new))) = (old.pooled(), new.pooled()) {
                kernels.push(Change::new(format!("{old_name} -> {new_name}"), &old, &new));
            }
        } else {
            let sides = [("before", &old, &new), ("after", &new, &old)];
            for (when, this, other) in sides {
                let alone = only(&this.kernels, &other.kernels).into_iter();
                notes.extend(alone.map(|name| format!("Kernel `{name}` ran only {when}.")));
            }
        }
        if old.devices != new.devices {
            notes.push(format!(
                "The devices differ: {} before, {} after.",
                old.devices, new.devices
            ));
        }
        if old.subtracted != new.subtracted {
            notes.push("The recorder's cost is subtracted on one side only.".into());
        }
        if old.unaligned || new.unaligned {
            notes.push(
                "Lanes are not aligned, so a launch's duration is its longest lane's.".into(),
            );
        }
        if lost {
            notes.push(
                "Records were lost, so the spans that remain are compared by their mean.".into(),
            );
        }
        if unlike {
            notes.push(
                "The sides recorded different blocks or warps, so spans are compared by their mean.".into(),
            );
        }
        for (when, view) in [("before", before), ("after", after)] {
            let problems = view.trace.problems.iter();
            notes.extend(problems.map(|problem| format!("Problem {when}: {problem}")));
        }
        Self {
            basis,
            kernels,
            spans: changes(&old.spans, &new.spans),
            added: only(&new.names, &old.names),
            removed: only(&old.names, &new.names),
            notes,
            uncertain_rate: (before.trace.problems.iter().chain(&after.trace.problems))
                .any(|problem| problem.kind == ProblemKind::UncertainRate),
        }
    }

    /// Judges whether a kernel or a name became slower by more than `percent`.
    ///
    /// A change fails if it is over the limit and larger than its noise. Where the noise is
    /// unknown the measured change decides. Either way, an outcome that noise could have turned
    /// is among the doubts. Having nothing to compare is a failure.
    pub fn gate(&self, percent: f64) -> Gate {
        let mut gate = Gate::default();
        let mut unknown = false;
        let kernels = self.kernels.iter().map(|change| ("kernel", change));
        for (what, change) in kernels.chain(self.spans.iter().map(|change| ("span", change))) {
            let (delta, limit) = (change.delta_ns(), change.before.mean_ns * percent / 100.0);
            let noise = change.noise_ns.unwrap_or(change.step_ns);
            let words = format!(
                "{what} `{}` changed by {}",
                visible(&change.name),
                change.in_words()
            );
            if delta > limit && delta > noise {
                gate.failures
                    .push(format!("{words}, over the limit of {percent}%"));
            }
            unknown |= change.noise_ns.is_none();
            if delta - noise <= limit && delta + noise > limit {
                gate.doubts
                    .push(format!("{words}: too noisy to hold against {percent}%"));
            }
        }
        if unknown {
            gate.doubts.push(
                "the noise is unknown with one launch on a side, so the gate went by the measured \
                 change alone; record several launches"
                    .into(),
            );
        }
        if self.basis == Basis::MeanPerSpan {
            gate.doubts.push(
                "records were lost or not sampled, so the gate saw only a part of the spans".into(),
            );
        }
        if self.uncertain_rate {
            gate.doubts
                .push("a clock's rate is an estimate, and its error is not in the noise".into());
        }
        if !self.added.is_empty() || !self.removed.is_empty() {
            gate.doubts
                .push("names that came or went were not held against the limit".into());
        }
        if self.kernels.is_empty() {
            gate.failures
                .push("there is nothing to compare: a side recorded no launch".into());
        }
        gate
    }
}

impl Change {
    fn new(name: String, before: &Samples, after: &Samples) -> Self {
        let step_ns = before.step_ns().max(after.step_ns());
        let scatter = samples::noise(before, after);
        let (before, after) = (before.measure(), after.measure());
        let noise_ns = scatter.map(|noise| noise.max(step_ns).max(before.mean_ns * LEAST_NOISE));
        let delta = after.mean_ns - before.mean_ns;
        Self {
            name,
            change_percent: (before.mean_ns > 0.0).then(|| delta / before.mean_ns * 100.0),
            verdict: match noise_ns {
                None => Verdict::NoiseUnknown,
                Some(noise) if delta > noise => Verdict::Slower,
                Some(noise) if -delta > noise => Verdict::Faster,
                Some(_) => Verdict::WithinNoise,
            },
            before,
            after,
            noise_ns,
            step_ns,
        }
    }

    fn delta_ns(&self) -> f64 {
        self.after.mean_ns - self.before.mean_ns
    }
}

fn changes(before: &Series, after: &Series) -> Vec<Change> {
    let mut changes: Vec<Change> = (before.iter())
        .filter_map(|(&name, old)| Some(Change::new(name.to_owned(), old, after.get(name)?)))
        .collect();
    changes.sort_by_key(|change| Reverse(change.delta_ns().abs() as u64));
    changes
}

/// The names that the first map has and the second lacks.
fn only<T>(these: &samples::ByName<T>, others: &samples::ByName<T>) -> Vec<String> {
    let alone = these.keys().filter(|name| !others.contains_key(*name));
    alone.map(|&name| name.to_owned()).collect()
}
