//! A clock's rate from readings bracketed by host times.

use super::counter::Counter;
use crate::time::{Rate, SyncPoint};

/// A measured rate.
#[derive(Clone, Copy, Debug)]
pub(super) struct Measured {
    pub rate: Rate,
    pub uncertainty_ppb: u64,
}

impl Measured {
    /// `ticks` in `ns`, give or take the share `uncertainty`.
    pub fn new(ticks: u64, ns: u64, uncertainty: f64) -> Option<Self> {
        Some(Self {
            rate: Rate::new(ticks, ns).ok()?,
            uncertainty_ppb: (uncertainty * 1e9).ceil() as u64,
        })
    }

    /// The rate between two samples `ticks` apart, on a counter that moves `step` at a time.
    pub fn between(first: SyncPoint, last: SyncPoint, ticks: u64, step: u64) -> Option<Self> {
        let (from, to) = (first.time(), last.time());
        let (ns, error) = (to.ns.checked_sub(from.ns)?, from.error_ns + to.error_ns + 1);
        let by_host = error as f64 / ns.checked_sub(error)? as f64;
        let by_step = step as f64 / ticks as f64;
        Self::new(ticks, ns, by_host + by_step + by_host * by_step)
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Fit {
    pub measured: Measured,
    pub steady: bool,
    pub wrapped: bool,
    /// How often the counter jumped against the host's clock.
    pub jumps: usize,
}

/// Two neighbouring rates this close are the same rate.
const SAME_RATE: f64 = 50e-6;

/// From one sample to the next.
struct Leg {
    ticks: u64,
    wrapped: bool,
    /// The least and the most ticks a nanosecond that explain it.
    rates: [f64; 2],
}

impl Leg {
    fn allows(&self, rate: f64) -> bool {
        self.rates[0] <= rate && rate <= self.rates[1]
    }
}

/// Finds the rate that most legs agree on, and measures it over the longest stretch of them, so
/// that samples around a jump are dropped. `rough` counts the wraps of the first, short legs.
pub(super) fn fit(samples: &[SyncPoint], counter: Counter, rough: Rate, step: u64) -> Option<Fit> {
    let legs = legs(samples, counter, rough, step);
    let support = |rate: f64| legs.iter().flatten().filter(|leg| leg.allows(rate)).count();
    let candidates = legs.iter().flatten().map(|leg| leg.rates[0]);
    let rate = candidates.max_by_key(|&rate| support(rate))?;
    let sound: Vec<Option<&Leg>> = (legs.iter())
        .map(|leg| leg.as_ref().filter(|leg| leg.allows(rate)))
        .collect();
    let stretches = (0..sound.len()).flat_map(|from| {
        let ends = sound[from..].iter().zip(&samples[from + 1..]);
        ends.scan(0_u64, move |ticks, (leg, &last)| {
            *ticks = ticks.checked_add((*leg)?.ticks)?;
            Some(Measured::between(samples[from], last, *ticks, step))
        })
    });
    let measured = stretches.flatten().min_by_key(|m| m.uncertainty_ppb)?;
    let jumps = sound.iter().filter(|leg| leg.is_none()).count();
    // One bad sample spoils two legs. A change of rate spoils every leg on one side of it.
    let changed = sound
        .windows(3)
        .any(|legs| legs.iter().all(Option::is_none));
    Some(Fit {
        measured,
        steady: !changed && jumps * 3 <= sound.len().max(6),
        wrapped: sound.iter().flatten().any(|leg| leg.wrapped),
        jumps,
    })
}

/// A leg is `None` where the counter stepped back.
fn legs(samples: &[SyncPoint], counter: Counter, rough: Rate, step: u64) -> Vec<Option<Leg>> {
    let (mut rate, mut all_ticks, mut all_ns) = (rough, 0_u64, 0);
    let leg = |pair: &[SyncPoint]| {
        let (a, b) = (pair[0], pair[1]);
        let ns = b.time().ns.saturating_sub(a.time().ns);
        let plain = b.ticks.checked_sub(a.ticks);
        let ticks = (counter.seen.elapsed_near(a.ticks, b.ticks, rate, ns).ok()).or(plain)?;
        (all_ticks, all_ns) = (all_ticks.saturating_add(ticks), all_ns + ns);
        if all_ns > 16 * (samples[0].time().error_ns + b.time().error_ns) {
            rate = Rate::new(all_ticks, all_ns).unwrap_or(rate);
        }
        let longest = b.after_ns.saturating_sub(a.before_ns) as f64 * (1.0 + SAME_RATE);
        let shortest = b.before_ns.saturating_sub(a.after_ns) as f64 * (1.0 - SAME_RATE);
        Some(Leg {
            ticks,
            wrapped: plain != Some(ticks),
            rates: [
                ticks.saturating_sub(step) as f64 / longest.max(1.0),
                ticks.saturating_add(step) as f64 / shortest,
            ],
        })
    };
    samples.windows(2).map(leg).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Twenty samples a millisecond apart, each within a microsecond.
    fn fitted(ticks_at: impl Fn(u64) -> u64) -> Fit {
        let sample = |ms| SyncPoint::new(ticks_at(ms), ms * 1_000_000, ms * 1_000_000 + 1_000);
        let samples: Vec<SyncPoint> = (0..20).map(sample).collect();
        let counter = Counter::of(samples.iter().map(|sample| sample.ticks));
        fit(&samples, counter, Rate::from_khz(1_900_000).unwrap(), 1).unwrap()
    }

    #[test]
    fn a_sample_that_steps_back_is_dropped() {
        for back in [100_000, 5_000_000] {
            let once = fitted(|ms| (1 << 40) + ms * 2_000_000 - if ms == 12 { back } else { 0 });
            let for_good = fitted(|ms| (1 << 40) + ms * 2_000_000 - if ms >= 6 { back } else { 0 });
            for (fit, jumps) in [(once, 2), (for_good, 1)] {
                assert_eq!(fit.measured.rate, Rate::new(2, 1).unwrap());
                assert_eq!((fit.jumps, fit.steady, fit.wrapped), (jumps, true, false));
            }
        }
    }

    #[test]
    fn wraps_are_counted() {
        let fit = fitted(|ms| (ms * 2_000_000) % (1 << 20));
        assert_eq!(fit.measured.rate, Rate::new(2, 1).unwrap());
        assert!(fit.wrapped && fit.steady);
    }

    #[test]
    fn a_change_of_rate_is_not_steady() {
        assert!(!fitted(|ms| (1 << 40) + ms * 2_000_000 - ms.saturating_sub(14) * 50_000).steady);
    }
}
