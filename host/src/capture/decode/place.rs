//! Puts a device's launches on the host's timeline.
//!
//! A launch moves as a whole, so its durations stay those of the device's own clock. What that clock
//! drifts during the launch goes into the error.

use super::clocks::{Clocks, Timing};
use super::launch::Launch;
use super::timeline::{Frame, ORIGIN_NS};
use crate::time::{Correlation, Slope, Width};

/// Without host times, a counter that takes this long to wrap is trusted not to have.
const TRUSTED_WRAP_NS: u64 = 1_000_000_000;

/// The reading that a launch's own time counts from.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Base {
    pub ticks: u64,
    /// Whether the correlation takes `ticks` as they are.
    correlated: bool,
    /// Whether a wrap may have passed unseen.
    pub ambiguous: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Placement {
    /// The launch's start in host time.
    pub start_ns: i128,
    /// `None` if nothing ties it to the host.
    pub error_ns: Option<u64>,
    /// Whether it lies outside its submission and completion.
    pub outside: bool,
}

/// Places one device's launches, in order.
pub(super) struct Placer<'a> {
    correlation: Option<&'a Correlation>,
    /// The last launch's base reading, and its host time.
    previous: Option<(u64, i128)>,
    /// When the last launch ended.
    free_ns: i128,
}

impl<'a> Placer<'a> {
    /// A device that nothing ties to the host starts at `start_ns`.
    pub fn new(correlation: Option<&'a Correlation>, clocks: &Clocks, start_ns: u64) -> Self {
        Self {
            correlation: correlation.filter(|_| clocks.timing != Timing::Unaligned),
            previous: None,
            free_ns: start_ns.into(),
        }
    }

    /// Chooses a launch's base, given one of its own readings.
    pub fn base(&self, launch: &Launch, clocks: &Clocks, tick: Slope, reading: u64) -> Base {
        let own = |correlated, ambiguous| Base {
            ticks: reading,
            correlated,
            ambiguous,
        };
        if clocks.width == Width::FULL {
            return own(true, false);
        }
        let wrap_ns = tick.ns(clocks.width.mask());
        let (Some(submit), Some(complete)) = (launch.header.submit_ns, launch.header.complete_ns)
        else {
            return own(false, wrap_ns < TRUSTED_WRAP_NS);
        };
        if clocks.timing == Timing::Unaligned {
            return own(false, complete.saturating_sub(submit) >= wrap_ns);
        }
        // The middle of the time in which it can have run is within half a wrap of all of it.
        let earliest = u64::try_from(self.free_ns)
            .unwrap_or(0)
            .min(complete)
            .max(submit);
        let (window, most) = (complete.saturating_sub(earliest), wrap_ns - wrap_ns / 16);
        let middle = earliest.saturating_add(window.min(most) / 2);
        match self
            .correlation
            .and_then(|correlation| correlation.to_ticks(middle).ok())
        {
            Some((ticks, error)) if error < clocks.width.mask() / 32 => Base {
                ticks,
                correlated: true,
                ambiguous: window > most,
            },
            _ => own(false, complete.saturating_sub(submit) >= wrap_ns / 2),
        }
    }

    /// Places a launch that runs from `start` to `end` in its own time, give or take `error_ns`.
    pub fn place(
        &mut self,
        launch: &Launch,
        frame: &Frame,
        base: Base,
        [start, end]: [u64; 2],
        error_ns: u64,
    ) -> Placement {
        let length = i128::from(end - start);
        let after_base = i128::from(start) - i128::from(ORIGIN_NS);
        let earliest = launch.header.submit_ns.map_or(i128::MIN, i128::from);
        let latest = launch
            .header
            .complete_ns
            .map_or(i128::MAX, |ns| i128::from(ns) - length);
        let carried = self.carried(frame, base).map(|ns| ns + after_base);
        let placement = match self.correlated(frame, base, [start, end]) {
            Some((guess, error)) => {
                let error = error.saturating_add(error_ns);
                // Launches that the device's clock shows in order stay so.
                let follows = carried.is_some_and(|ns| ns >= self.free_ns);
                let after = if follows {
                    self.free_ns.min(guess + i128::from(error))
                } else {
                    guess
                };
                let settled = guess.max(after).min(latest).max(earliest);
                let moved = narrow(settled.abs_diff(guess));
                let outside = moved > error || earliest > latest;
                Placement {
                    start_ns: if outside { guess } else { settled },
                    error_ns: Some(error.saturating_add(moved)),
                    outside,
                }
            }
            None => {
                let start_ns = carried.unwrap_or(self.free_ns).min(latest).max(earliest);
                let bounded =
                    launch.window_ns().is_some() && frame.clocks.timing != Timing::Unaligned;
                let slack = || narrow(start_ns.abs_diff(earliest).max(start_ns.abs_diff(latest)));
                Placement {
                    start_ns,
                    error_ns: bounded.then(|| slack().saturating_add(error_ns)),
                    outside: earliest > latest,
                }
            }
        };
        self.previous = Some((base.ticks, placement.start_ns - after_base));
        self.free_ns = placement.start_ns + length;
        placement
    }

    /// Where a launch with no lanes goes.
    pub fn place_empty(&self, launch: &Launch) -> i128 {
        let latest = launch.header.complete_ns.map_or(i128::MAX, i128::from);
        let earliest = launch.header.submit_ns.map_or(i128::MIN, i128::from);
        self.free_ns.min(latest).max(earliest)
    }

    /// The host time of the base, by the device's clock since the last launch.
    fn carried(&self, frame: &Frame, base: Base) -> Option<i128> {
        let (ticks, ns) = self
            .previous
            .filter(|_| frame.clocks.timing != Timing::Unaligned)?;
        Some(match frame.clocks.width.elapsed(ticks, base.ticks) {
            Ok(after) => ns + i128::from(frame.tick.ns(after)),
            Err(_) => ns - i128::from(frame.tick.ns(ticks.wrapping_sub(base.ticks))),
        })
    }

    /// The host time of the start by the syncs, and the error of the whole launch from there.
    fn correlated(&self, frame: &Frame, base: Base, [start, end]: [u64; 2]) -> Option<(i128, u64)> {
        let correlation = self.correlation.filter(|_| base.correlated)?;
        let host = |ns: u64| {
            let ticks = match ns.checked_sub(ORIGIN_NS) {
                Some(after) => base.ticks.wrapping_add(frame.tick.ticks(after)),
                None => base.ticks.wrapping_sub(frame.tick.ticks(ORIGIN_NS - ns)),
            };
            correlation.to_host(ticks).ok()
        };
        let (first, last) = (host(start)?, host(end)?);
        let drift = last.ns.saturating_sub(first.ns).abs_diff(end - start);
        Some((
            first.ns.into(),
            first.error_ns.max(last.error_ns.saturating_add(drift)),
        ))
    }
}

/// Stops at `u64::MAX`.
pub(super) fn narrow(ns: u128) -> u64 {
    u64::try_from(ns).unwrap_or(u64::MAX)
}
