//! The line through the syncs, and how far the truth can be from it.
//!
//! Times are integers. Only bounds pass through floats, and they are rounded up.

use crate::time::{ClockModel, Rate, TOLERANCE_PPB, TimeError};

/// How fast drift changes at most, per nanosecond: 0.25 ppm a second.
const WANDER: f64 = 0.25e-6 / 1e9;

/// How many knots a new sync can tighten, which keeps adding one cheap.
const REACH: usize = 1024;

/// The middle of a reading's step fell between the host times `low` and `high`.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Knot {
    /// Ticks since the first knot.
    position: i64,
    /// The same in nanoseconds at the stated rate.
    nominal: i128,
    low: i128,
    high: i128,
    /// Whether the clock can have kept within its tolerance since the knot before.
    linked: bool,
}

impl Knot {
    fn middle(&self) -> i128 {
        (self.low + self.high).div_euclid(2)
    }

    fn error(&self) -> f64 {
        (self.high - self.middle()) as f64
    }
}

/// The stretch from one knot to a later one.
struct Chord {
    length: f64,
    /// Host time per nominal time, less one.
    slope: f64,
    slope_error: f64,
}

impl Chord {
    fn new(a: &Knot, b: &Knot) -> Self {
        let run = (b.nominal - a.nominal).max(1);
        let length = run as f64;
        Self {
            length,
            slope: (b.middle() - a.middle() - run) as f64 / length,
            slope_error: (a.error() + b.error() + 1.0) / length,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Knots {
    rate: Rate,
    tolerance_ppb: i128,
    half_step: i128,
    steady: bool,
    knots: Vec<Knot>,
}

impl Knots {
    pub fn new(clock: &ClockModel) -> Self {
        Self {
            rate: clock.rate,
            tolerance_ppb: (clock.uncertainty_ppb.min(900_000_000) + TOLERANCE_PPB).into(),
            half_step: clock.step_ps().div_ceil(2_000).into(),
            steady: clock.steady,
            knots: Vec::new(),
        }
    }

    pub fn last_position(&self) -> i64 {
        self.knots.last().map_or(0, |knot| knot.position)
    }

    fn nominal(&self, position: i64) -> Result<i128, TimeError> {
        let ns = self.rate.to_ns(position.unsigned_abs())?;
        let ns = i64::try_from(ns).map_err(|_| TimeError::Overflow)?;
        Ok(i128::from(ns * position.signum()))
    }

    /// The least and the most host time that passes in a nominal time.
    fn passes(&self, nominal: i128) -> (i128, i128) {
        let slack = nominal * self.tolerance_ppb / (1_000_000_000 - self.tolerance_ppb) + 2;
        ((nominal - slack).max(0), nominal + slack)
    }

    /// Adds a knot, and lets it and its neighbours tighten each other. That also keeps the line's
    /// slope within the tolerance, so loose syncs close together do not stretch durations.
    pub fn push(&mut self, position: i64, before: u64, after: u64) -> Result<(), TimeError> {
        let mut new = Knot {
            position,
            nominal: self.nominal(position)?,
            low: i128::from(before) - self.half_step,
            high: i128::from(after) + self.half_step,
            linked: false,
        };
        if let Some(last) = self.knots.last() {
            let (least, most) = self.passes(new.nominal - last.nominal);
            let (low, high) = (
                new.low.max(last.low + least),
                new.high.min(last.high + most),
            );
            if self.steady && low <= high {
                (new.low, new.high, new.linked) = (low, high, true);
            } else {
                // Widening keeps the truth inside and the middles in order.
                new.high += 2 * (last.middle() - new.middle()).max(0);
            }
        }
        self.knots.push(new);
        for next in (1..self.knots.len()).rev().take(REACH) {
            let (old, later) = (self.knots[next - 1], self.knots[next]);
            let (least, most) = self.passes(later.nominal - old.nominal);
            let knot = Knot {
                low: old.low.max(later.low - most),
                high: old.high.min(later.high - least),
                ..old
            };
            if !later.linked || knot == old {
                break;
            }
            self.knots[next - 1] = knot;
        }
        self.restore_order();
        Ok(())
    }

    /// Tightening can take a knot's middle below that of a neighbour which it may not tighten.
    fn restore_order(&mut self) {
        for next in self.knots.len().saturating_sub(REACH + 1).max(1)..self.knots.len() {
            let behind = self.knots[next - 1].middle() - self.knots[next].middle();
            self.knots[next].high += 2 * behind.max(0);
        }
    }

    /// The host time of a position, and its bound.
    pub fn time_at(&self, position: i64) -> Result<(i128, u64), TimeError> {
        let next = self.knots.partition_point(|knot| knot.position <= position);
        let nominal = self.nominal(position)?;
        let (ns, error) = if next == 0 || next == self.knots.len() {
            self.outside(next == 0, nominal)?
        } else {
            self.between(next, nominal)
        };
        Ok((ns, (error + self.half_step as f64 + 2.0).ceil() as u64))
    }

    fn between(&self, next: usize, nominal: i128) -> (i128, f64) {
        let (a, b) = (&self.knots[next - 1], &self.knots[next]);
        let (past, left) = (nominal - a.nominal, b.nominal - nominal);
        let rise = b.middle() - a.middle();
        let ns = a.middle() + past.saturating_mul(rise) / (past + left).max(1);
        let reach = |low: i128, high: i128| (ns - low).max(high - ns) as f64;
        if !b.linked {
            return (ns, reach(a.low, b.high));
        }
        let (past_range, left_range) = (self.passes(past), self.passes(left));
        let by_tolerance = reach(
            (a.low + past_range.0).max(b.low - left_range.1),
            (a.high + past_range.1).min(b.high - left_range.0),
        );
        let length = (past + left).max(1) as f64;
        let (past, share) = (past as f64, past as f64 / length);
        let ends = a.error() + (b.error() - a.error()) * share;
        let by_wander = ends + past * (1.0 - share) * WANDER * length / 2.0;
        (
            ns,
            by_tolerance.min(by_wander) + self.jump(next - 1).max(self.jump(next)),
        )
    }

    /// How far the clock may have jumped beside a knot. A kink cannot be told from a jump.
    fn jump(&self, at: usize) -> f64 {
        let kink = self.kink(at);
        if kink == 0.0 {
            return 0.0;
        }
        let length = |from: usize| self.knots[from + 1].nominal - self.knots[from].nominal;
        kink * length(at - 1).max(length(at)) as f64
    }

    /// How much the slope may have changed at a knot, if that is more than wander explains.
    fn kink(&self, at: usize) -> f64 {
        let around = at
            .checked_sub(1)
            .and_then(|from| self.knots.get(from..at + 2));
        let Some([a, b, c]) = around else {
            return 0.0;
        };
        let (before, after) = (Chord::new(a, b), Chord::new(b, c));
        let change = (after.slope - before.slope).abs();
        let noise = before.slope_error + after.slope_error;
        let explained = noise + WANDER * (before.length + after.length) / 2.0;
        if change > explained {
            change + noise
        } else {
            0.0
        }
    }

    /// The knot at one end, the slope to go on with, and that slope's bound there.
    fn edge(&self, first: bool) -> (&Knot, f64, f64) {
        let count = self.knots.len();
        let index = |inward: usize| if first { inward } else { count - 1 - inward };
        let end = &self.knots[index(0)];
        let mut best = (0.0, f64::INFINITY);
        let mut widening = 0.0;
        for inward in 1..count.min(REACH) {
            let (near, far) = (index(inward - 1), index(inward));
            let other = &self.knots[far];
            let chord = if first {
                Chord::new(end, other)
            } else {
                Chord::new(other, end)
            };
            if !self.knots[near.max(far)].linked {
                widening += if inward == 1 {
                    2.0 * chord.slope.abs()
                } else {
                    0.0
                };
                break;
            }
            let wander = WANDER * chord.length / 2.0;
            if chord.slope_error + wander < best.1 {
                best = (chord.slope, chord.slope_error + wander);
            }
            let kink = self.kink(far);
            if kink > 0.0 || wander > best.1 {
                widening += if inward == 1 { 2.0 * kink } else { 0.0 };
                break;
            }
        }
        if best.1 >= self.tolerance() {
            best = (0.0, self.tolerance());
        }
        (end, best.0.max(-0.9), best.1 + widening)
    }

    fn tolerance(&self) -> f64 {
        self.tolerance_ppb as f64 / (1e9 - self.tolerance_ppb as f64)
    }

    fn outside(&self, first: bool, nominal: i128) -> Result<(i128, f64), TimeError> {
        let (end, slope, slope_error) = self.edge(first);
        let distance = nominal - end.nominal;
        if !self.steady && distance != 0 {
            return Err(TimeError::Uncorrelated(
                "a clock that is not steady has no bound outside its syncs",
            ));
        }
        let per_trillion = (slope * 1e12) as i128;
        let ns =
            end.middle() + distance + distance.saturating_mul(per_trillion) / 1_000_000_000_000;
        let far = distance.unsigned_abs() as f64;
        let most = (self.tolerance() + slope.abs()).max(slope_error);
        let spread = (slope_error + WANDER * far / 2.0).min(most) + 1e-12;
        let beside = if first {
            1
        } else {
            self.knots.len().saturating_sub(2)
        };
        Ok((ns, end.error() + far * spread + self.jump(beside)))
    }

    /// The position at a host time, and its bound in ticks.
    pub fn position_at(&self, host_ns: u64) -> Result<(i64, u64), TimeError> {
        let ns = i128::from(host_ns);
        let next = self.knots.partition_point(|knot| knot.middle() <= ns);
        let (nominal, span) = if next == 0 || next == self.knots.len() {
            let (end, slope, _) = self.edge(next == 0);
            let per = 1_000_000_000_000 + (slope * 1e12) as i128;
            (
                end.nominal + (ns - end.middle()) * 1_000_000_000_000 / per,
                None,
            )
        } else {
            let (a, b) = (&self.knots[next - 1], &self.knots[next]);
            let scaled = (ns - a.middle()).saturating_mul(b.nominal - a.nominal);
            let span = (!b.linked).then_some(b.position.abs_diff(a.position));
            (a.nominal + scaled / (b.middle() - a.middle()), span)
        };
        let ticks = |ns: u128| {
            self.rate
                .to_ticks(ns.try_into().map_err(|_| TimeError::Overflow)?)
        };
        let position = i64::try_from(ticks(nominal.unsigned_abs())?);
        let position = position.map_err(|_| TimeError::Overflow)? * nominal.signum() as i64;
        let error_ns = match self.time_at(position) {
            // A clock that follows the core runs at anything up to twice its probed rate.
            Err(TimeError::Uncorrelated(_)) => {
                let (end, ..) = self.edge(next == 0);
                (ns.abs_diff(end.middle()) as f64 + end.error()) as u64
            }
            other => other?.1,
        };
        let error = ticks(self.passes(error_ns.into()).1.unsigned_abs())?.saturating_add(2);
        Ok((position, error.max(span.unwrap_or(0))))
    }

    pub fn drift_ppm(&self) -> Option<(f64, f64)> {
        let (first, last) = (self.knots.first()?, self.knots.last()?);
        let chord = Chord::new(first, last);
        let passed = last.nominal > first.nominal && last.middle() > first.middle();
        passed.then(|| {
            (
                -chord.slope / (1.0 + chord.slope) * 1e6,
                chord.slope_error * 1e6,
            )
        })
    }
}
