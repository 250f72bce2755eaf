//! When a device ran several launches at once.

use std::ops::Range;

use super::occupancy::steps;
use crate::capture::Trace;

/// A launch's ends lie at anchors, which are off by no more than this even on the coarsest clock.
const MOST_EDGE_ERROR_NS: u64 = 2_048;

/// For each device, the stretches with more than one launch, each with the sum of those before it.
pub struct Overlaps(Vec<Vec<(Range<u64>, u64)>>);

impl Overlaps {
    /// A stretch within the device's error is left out, as the launches may have only touched.
    pub fn of(trace: &Trace) -> Self {
        let mut times = vec![Vec::new(); trace.devices.len()];
        for launch in &trace.launches {
            times[launch.device].push(launch.start_ns..launch.end_ns);
        }
        let devices = trace.devices.iter().zip(times).map(|(device, times)| {
            let error_ns = device.lane_error_ns.unwrap_or(0).min(MOST_EDGE_ERROR_NS);
            let mut changes = steps(&times);
            changes.dedup_by_key(|step| step.1 > 1);
            let shared = changes.windows(2).filter(|pair| pair[0].1 > 1);
            let stretches = shared.map(|pair| pair[0].0..pair[1].0);
            let mut sum = 0;
            let with_sum = |time: Range<u64>| {
                let before = sum;
                sum += time.end - time.start;
                (time, before)
            };
            stretches
                .filter(|time| time.end - time.start > error_ns)
                .map(with_sum)
                .collect()
        });
        Self(devices.collect())
    }

    /// For how much of `time` the device ran more than one launch.
    pub fn during(&self, device: usize, time: &Range<u64>) -> u64 {
        let stretches = &self.0[device];
        let until = |ns: u64| {
            let begun = &stretches[..stretches.partition_point(|(time, _)| time.start < ns)];
            (begun.last()).map_or(0, |(time, before)| before + (time.end.min(ns) - time.start))
        };
        until(time.end) - until(time.start)
    }
}

#[cfg(test)]
mod tests;
