//! The order of a trace's launches.

use super::launch::Launch;
use crate::capture::Calibration;
use crate::time::Width;

/// Sorts launches by their submission. One whose submission was not noted counts from its start by
/// the syncs, but never passes another such launch of its device. If some launch has neither time,
/// all stay as they were stored.
pub(super) fn in_order<'a>(launches: Vec<Launch<'a>>, devices: &[Calibration]) -> Vec<Launch<'a>> {
    let mut latest = vec![0; devices.len()];
    let timed = launches.iter().map(|&launch| {
        if let Some(ns) = launch.header.submit_ns {
            return Some((ns, launch));
        }
        let device = launch.header.device as usize;
        let correlation = devices[device].correlation.as_ref();
        let correlation = correlation.filter(|syncs| syncs.clock().width == Width::FULL)?;
        if let Some(ticks) = launch.lanes().map(|lane| lane.first.ticks).min() {
            latest[device] = latest[device].max(correlation.to_host(ticks).ok()?.ns);
        }
        Some((latest[device], launch))
    });
    let Some(mut timed) = timed.collect::<Option<Vec<_>>>() else {
        return launches;
    };
    timed.sort_by_key(|&(ns, _)| ns);
    timed.into_iter().map(|(_, launch)| launch).collect()
}
