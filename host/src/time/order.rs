//! Keeps a launch between its submission and its completion.

use super::{Correlation, Estimate, TimeError};

/// A launch on the host's timeline, with submit <= start <= end <= completion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PlacedLaunch {
    /// The first reading's time.
    pub start: Estimate,
    /// The last reading's time.
    pub end: Estimate,
    /// How far the start was moved to keep the order.
    pub moved_ns: i64,
}

impl Correlation {
    /// Places a launch from its first and last raw readings and the host's times around it.
    ///
    /// If the launch sticks out it is moved, whole where it fits, and never by more than its bound.
    ///
    /// ```
    /// use devclock_host::time::{ClockModel, Correlation, Rate, SyncPoint, Width};
    ///
    /// let mut correlation = Correlation::new(ClockModel::new(Rate::NANOSECOND, Width::FULL));
    /// correlation.add(SyncPoint::new(0, 9_000, 11_000))?;
    /// let launch = correlation.place(10_400, [100, 600], 20_000)?;
    /// assert_eq!((launch.start.ns, launch.end.ns, launch.moved_ns), (10_400, 10_900, 300));
    /// # Ok::<(), devclock_host::time::TimeError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// It sticks out by more than its bound, a pair is reversed, or the host's times are a wrap or
    /// more apart, so that a reading could lie in two places. Otherwise as [`to_host`](Self::to_host).
    pub fn place(
        &self,
        submit_ns: u64,
        readings: [u64; 2],
        complete_ns: u64,
    ) -> Result<PlacedLaunch, TimeError> {
        let reversed = |start, end| TimeError::Reversed { start, end };
        let window =
            (complete_ns.checked_sub(submit_ns)).ok_or(reversed(submit_ns, complete_ns))?;
        let clock = self.clock();
        if clock.rate.to_ticks(window)? > clock.width.mask() {
            return Err(TimeError::Invalid(format!(
                "the {}-bit clock wraps within the {window} ns from submission to completion; \
                 wait for the launch sooner, or shorten it",
                clock.width.bits()
            )));
        }
        let middle = submit_ns + window / 2;
        let [first, last] = readings;
        let start = self.to_host(self.unwrap(first, middle)?)?;
        let end = self.to_host(self.unwrap(last, middle)?)?;
        if end.ns < start.ns {
            return Err(reversed(first, last));
        }
        let early = i128::from(submit_ns.saturating_sub(start.ns));
        let late = i128::from(end.ns.saturating_sub(complete_ns));
        let settle = |time: Estimate| {
            let (low, high) = (
                time.earliest().max(submit_ns),
                time.latest().min(complete_ns),
            );
            if low > high {
                return Err(TimeError::OutOfOrder {
                    by_ns: time.ns.abs_diff(time.ns.clamp(submit_ns, complete_ns)),
                    error_ns: time.error_ns,
                });
            }
            let ns = (i128::from(time.ns) + early - late).clamp(low.into(), high.into()) as u64;
            Ok(Estimate::new(ns, (ns - low).max(high - ns)))
        };
        let (placed, mut end) = (settle(start)?, settle(end)?);
        if end.ns < placed.ns {
            end = Estimate::new(placed.ns, end.error_ns.max(placed.error_ns));
        }
        Ok(PlacedLaunch {
            start: placed,
            end,
            moved_ns: placed.ns.wrapping_sub(start.ns) as i64,
        })
    }
}
