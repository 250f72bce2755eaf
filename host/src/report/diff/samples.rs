//! One number for each name and launch, and the scatter between them.

use std::collections::{BTreeMap, BTreeSet};

use super::{Basis, Measure};
use crate::capture::{ProblemKind, SpanKind};
use crate::report::View;
use crate::report::format::{measured_sum, resolution_ns};

pub type ByName<'a, T> = BTreeMap<&'a str, T>;
pub type Series<'a> = ByName<'a, Samples>;

#[derive(Clone, Default)]
pub struct Samples {
    ns: Vec<f64>,
    /// Spans or lanes, in all the launches.
    count: f64,
    /// Whether a sample is a sum over that count.
    summed: bool,
    resolution: u64,
}

impl Samples {
    fn push(&mut self, ns: f64, count: f64, resolution: u64) {
        self.ns.push(ns);
        self.count += count;
        self.resolution = self.resolution.max(resolution);
    }

    fn launches(&self) -> f64 {
        self.ns.len() as f64
    }

    fn mean(&self) -> f64 {
        self.ns.iter().sum::<f64>() / self.launches()
    }

    /// How many readings a sample adds up.
    fn terms(&self) -> f64 {
        if self.summed {
            self.count / self.launches()
        } else {
            1.0
        }
    }

    /// What rounding to the clock's step does to a sample, as the errors of its terms add up.
    pub fn step_ns(&self) -> f64 {
        self.resolution as f64 * self.terms().sqrt()
    }

    /// The variance of the mean.
    fn variance(&self) -> Option<f64> {
        let (n, mean) = (self.launches(), self.mean());
        let squares: f64 = self.ns.iter().map(|ns| (ns - mean).powi(2)).sum();
        (n > 1.0).then(|| squares / (n - 1.0) / n)
    }

    pub fn measure(&self) -> Measure {
        Measure {
            mean_ns: self.mean(),
            launches: self.ns.len(),
            count: self.count / self.launches(),
            shown: measured_sum(
                self.mean().round() as u64,
                self.terms() as u64,
                self.resolution,
            ),
        }
    }
}

/// Half the width of Welch's 95% interval for the difference of the means.
pub fn noise(a: &Samples, b: &Samples) -> Option<f64> {
    let (va, vb) = (a.variance()?, b.variance()?);
    if va + vb == 0.0 {
        return Some(0.0);
    }
    let parts = va * va / (a.launches() - 1.0) + vb * vb / (b.launches() - 1.0);
    Some(student((va + vb).powi(2) / parts) * (va + vb).sqrt())
}

/// Student's t at 97.5%, for the whole degrees of freedom at or below `freedom`.
fn student(freedom: f64) -> f64 {
    const FEW: [f64; 6] = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447];
    let whole = (freedom + 1e-9).floor().max(1.0);
    // From there on, the first terms of its expansion around the normal quantile are within 0.1%.
    let expansion = 1.96 + 2.372 / whole + 2.823 / whole.powi(2) + 2.556 / whole.powi(3);
    FEW.get(whole as usize - 1).copied().unwrap_or(expansion)
}

/// Whether spans that ran are missing from the view.
pub fn lost_records(view: &View) -> bool {
    use ProblemKind::{EmptyLaunch, OutOfOrder, UncertainRate, UnknownName};
    let whole = |kind| matches!(kind, EmptyLaunch | OutOfOrder | UncertainRate | UnknownName);
    let problems = view.trace.problems.iter();
    // A problem names only the first launch that it was seen in.
    let last = view.each_launch().last().map(|(number, _)| number);
    problems
        .filter(|problem| problem.launch <= last)
        .any(|problem| !whole(problem.kind))
}

/// Whether both views chose the blocks and warps that record in the same ways.
pub fn sampled_alike(before: &View, after: &View) -> bool {
    let ways = |view: &View| -> std::collections::BTreeSet<_> {
        let samples = view.each_launch().filter_map(|(_, launch)| launch.sample);
        samples
            .map(|sample| (sample.one_block_in, sample.some_warps))
            .collect()
    };
    ways(before) == ways(after)
}

/// What a comparison needs from one view.
#[derive(Default)]
pub struct Side<'a> {
    pub kernels: Series<'a>,
    pub spans: Series<'a>,
    /// Every name that occurs, as a mark too.
    pub names: ByName<'a, ()>,
    pub devices: String,
    pub subtracted: bool,
    pub unaligned: bool,
}

impl<'a> Side<'a> {
    pub fn of(view: &View<'a>, basis: Basis) -> Self {
        let mut side = Self::default();
        let mut devices = BTreeSet::new();
        let mut totals = view.each_total().peekable();
        // For each name in the launch at hand: its spans and their time.
        let mut sums: Vec<Option<(f64, f64)>> = vec![None; view.trace.names.len()];
        let mut met = Vec::new();
        for (number, launch) in view.each_launch().filter(|(_, l)| !l.lanes.is_empty()) {
            let device = view.device(launch);
            let resolution = resolution_ns(device.resolution_ps);
            devices.insert(device.name.as_str());
            side.subtracted |= device.cost_subtracted;
            side.unaligned |= !device.aligned;
            let ns = launch.end_ns.saturating_sub(launch.start_ns);
            let kernel = side.kernels.entry(&launch.name).or_default();
            kernel.push(ns as f64, launch.lanes.len() as f64, resolution);

            let mut add = |name: u16, count: u64, ns: u64| {
                let sum = sums[usize::from(name)].get_or_insert_with(|| {
                    met.push(name);
                    (0.0, 0.0)
                });
                *sum = (sum.0 + count as f64, sum.1 + ns as f64);
            };
            for span in view.each_lane(launch).flat_map(|(_, l)| view.each_span(l)) {
                add(
                    span.name,
                    (span.kind == SpanKind::Span).into(),
                    span.duration_ns(),
                );
            }
            while let Some((_, total)) = totals.next_if(|total| total.0 <= number) {
                add(total.name, total.count, total.total_ns);
            }
            for id in met.drain(..) {
                side.names.insert(view.name(id), ());
                if let Some((count @ 1.0.., ns)) = sums[usize::from(id)].take() {
                    let samples = side.spans.entry(view.name(id)).or_default();
                    samples.summed = basis == Basis::TotalPerLaunch;
                    samples.push(
                        if samples.summed { ns } else { ns / count },
                        count,
                        resolution,
                    );
                }
            }
        }
        side.devices = Vec::from_iter(devices).join(", ");
        side
    }

    /// All the launches as one kernel, with a name for it.
    pub fn pooled(&self) -> Option<(&'a str, Samples)> {
        let name = self.kernels.keys().next()?;
        let mut all = Samples::default();
        for kernel in self.kernels.values() {
            all.ns.extend(&kernel.ns);
            all.count += kernel.count;
            all.resolution = all.resolution.max(kernel.resolution);
        }
        Some((if self.kernels.len() == 1 { name } else { "all" }, all))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn student_matches_the_tables() {
        for (freedom, t) in [(1.9, 12.706), (7.0, 2.365), (10.0, 2.228), (120.0, 1.980)] {
            assert!(
                (super::student(freedom) / t - 1.0).abs() < 0.001,
                "{freedom}"
            );
        }
    }
}
