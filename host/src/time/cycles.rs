//! One compute unit's cycles as nanoseconds of the device clock.
//!
//! A cycle counter is fine but follows the core clock, and each unit has its own. The device clock
//! is steady and shared, but coarse. Readings of both, taken together, tie one to the other.

use super::Rate;

/// The bound grows by 1 ns in this many between anchors. Under load, and for seconds after it, some
/// of an H200's SMs slow down by fits: the worst seen was 0.18% of the gap, and this is 0.25%.
const WANDER: u64 = 400;
/// Anchors give a slope of their own once they are this many times their error apart.
const LONG_BASELINE: u64 = 1024;
/// Nearer than this many times their error, anchors can only correct a slope.
const SHORT_BASELINE: u64 = 8;
/// How often a stretch is halved to follow a change of the core clock.
const MOST_SPLITS: u32 = 12;

/// The cycle counter and the device clock, read together. Neither may wrap within one map.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Anchor {
    /// The cycle counter.
    pub cycles: u64,
    /// The device clock, in nanoseconds.
    pub ns: u64,
}

impl Anchor {
    /// The counter read `cycles` when the device clock read `ns`.
    pub const fn new(cycles: u64, ns: u64) -> Self {
        Self { cycles, ns }
    }
}

/// Why anchors give no [`CycleMap`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AnchorError {
    /// There are none.
    #[error("there is no anchor; read the device clock and the cycle counter together")]
    Empty,
    /// One of the clocks went backwards at the anchor of this index.
    #[error(
        "anchor {0} is before the one ahead of it; give one unit's anchors, in order, unwrapped"
    )]
    Reversed(usize),
    /// The anchors are too near each other to show a rate, and none was given.
    #[error(
        "the anchors are too close to show the cycle rate; give a nominal rate or a later anchor"
    )]
    TooClose,
}

/// Nanoseconds a tick, with 64 bits after the point.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Slope(u128);

impl Slope {
    /// Rounded up, so that a product that should be whole is not rounded down to the one below.
    pub(crate) fn new(ns: u64, ticks: u64) -> Self {
        Self((u128::from(ns) << 64).div_ceil(ticks.max(1).into()))
    }

    pub(crate) fn of(rate: Rate) -> Self {
        let (ticks, nanos) = rate.ratio();
        Self::new(nanos, ticks)
    }

    /// `ticks` in nanoseconds, rounded down and stopping at `u64::MAX`.
    #[inline]
    pub(crate) fn ns(self, ticks: u64) -> u64 {
        let fraction = (u128::from(ticks) * u128::from(self.0 as u64)) >> 64;
        (ticks.saturating_mul((self.0 >> 64) as u64)).saturating_add(fraction as u64)
    }

    /// `ns` in ticks, rounded down and stopping at `u64::MAX`.
    pub(crate) fn ticks(self, ns: u64) -> u64 {
        u64::try_from((u128::from(ns) << 64) / self.0.max(1)).unwrap_or(u64::MAX)
    }

    fn between(from: Anchor, to: Anchor) -> Self {
        Self::new(to.ns - from.ns, to.cycles - from.cycles)
    }
}

/// A straight stretch of the map, from `start` to the next piece's.
#[derive(Clone, Copy, Debug)]
struct Piece {
    start: Anchor,
    slope: Slope,
    /// How far the anchors that it passes are from it.
    miss_ns: u64,
}

impl Piece {
    fn through(from: Anchor, to: Anchor) -> Self {
        Self {
            start: from,
            slope: Slope::between(from, to),
            miss_ns: 0,
        }
    }

    #[inline]
    fn ns(&self, cycles: u64) -> u64 {
        let Anchor { cycles: from, ns } = self.start;
        match cycles.checked_sub(from) {
            Some(after) => ns.saturating_add(self.slope.ns(after)),
            None => ns.saturating_sub(self.slope.ns(from - cycles)),
        }
    }

    /// The line of this slope that is nearest to all of `anchors`.
    fn centred(anchors: &[Anchor], slope: Slope) -> Self {
        let first = anchors[0];
        let mut line = Self {
            start: first,
            slope,
            miss_ns: 0,
        };
        let (mut early, mut late) = (0, 0);
        for anchor in anchors {
            let ns = line.ns(anchor.cycles);
            early = early.max(anchor.ns.saturating_sub(ns));
            late = late.max(ns.saturating_sub(anchor.ns));
        }
        line.start.ns = first.ns.saturating_add(early / 2).saturating_sub(late / 2);
        line.miss_ns = early.saturating_add(late).div_ceil(2);
        line
    }
}

/// Turns one compute unit's cycles into nanoseconds of the device clock.
///
/// The map is straight between anchors, so it follows changes of the core clock, and it never runs
/// backwards. Maps of different units share the device clock's timeline.
///
/// ```
/// use devclock_host::time::{Anchor, CycleMap};
///
/// let anchors = [Anchor::new(0, 0), Anchor::new(555_000, 1_000_000)];
/// let map = CycleMap::new(&anchors, 32, None)?;
/// assert_eq!(map.to_ns(111_000), 200_000);
/// assert_eq!(map.error_ns(111_000), 33 + 2_500);
/// # Ok::<(), devclock_host::time::AnchorError>(())
/// ```
#[derive(Clone, Debug)]
pub struct CycleMap {
    /// Never empty.
    pieces: Vec<Piece>,
    last: Anchor,
    anchor_error_ns: u64,
}

impl CycleMap {
    /// Fits a map to one unit's anchors, in the order they were taken.
    ///
    /// `anchor_error_ns` is the device clock's step, plus the time between an anchor's two reads.
    /// Anchors that span less than 1,024 times that show their rate poorly, so the `nominal` rate is
    /// used where it agrees with them.
    ///
    /// # Errors
    ///
    /// There is no anchor, one is out of order, or they span less than 8 times their error and there
    /// is no nominal rate.
    pub fn new(
        anchors: &[Anchor],
        anchor_error_ns: u64,
        nominal: Option<Rate>,
    ) -> Result<Self, AnchorError> {
        let mut map = Self::flat();
        map.fit(anchors, anchor_error_ns, nominal.map(Slope::of))?;
        Ok(map)
    }

    /// A map to [`fit`](Self::fit) or [`set_line`](Self::set_line) later.
    pub(crate) fn flat() -> Self {
        Self {
            pieces: vec![Piece::centred(&[Anchor::default()], Slope::default())],
            last: Anchor::default(),
            anchor_error_ns: 0,
        }
    }

    /// Makes it the map of a steady counter, which needs one anchor.
    pub(crate) fn set_line(&mut self, start: Anchor, slope: Slope) {
        self.pieces.clear();
        self.pieces.push(Piece::centred(&[start], slope));
        self.last = start;
    }

    /// As [`new`](Self::new), keeping the allocation. An error leaves the map as it was.
    pub(crate) fn fit(
        &mut self,
        anchors: &[Anchor],
        anchor_error_ns: u64,
        nominal: Option<Slope>,
    ) -> Result<(), AnchorError> {
        let (Some(&first), Some(&last)) = (anchors.first(), anchors.last()) else {
            return Err(AnchorError::Empty);
        };
        let reversed = |pair: &[Anchor]| pair[1].cycles < pair[0].cycles || pair[1].ns < pair[0].ns;
        if let Some(before) = anchors.windows(2).position(reversed) {
            return Err(AnchorError::Reversed(before + 1));
        }
        let error = anchor_error_ns.max(1);
        let (ns, cycles) = (last.ns - first.ns, last.cycles - first.cycles);
        let spans = |times: u64| cycles > 0 && ns >= error.saturating_mul(times);
        let borrowed = nominal.filter(|_| !spans(LONG_BASELINE));
        let line = match borrowed.map(|slope| Piece::centred(anchors, slope)) {
            Some(line) if line.miss_ns <= error.div_ceil(2) => Some(line),
            _ if spans(SHORT_BASELINE) => None,
            Some(line) => {
                let least = Slope::new(ns.saturating_sub(error), cycles);
                let most = Slope::new(ns.saturating_add(error), cycles);
                Some(Piece::centred(anchors, line.slope.clamp(least, most)))
            }
            None => return Err(AnchorError::TooClose),
        };
        (self.last, self.anchor_error_ns) = (last, error);
        self.pieces.clear();
        match line {
            Some(line) => self.pieces.push(line),
            None => self.join(anchors),
        }
        Ok(())
    }

    /// Joins anchors that are a long baseline apart.
    fn join(&mut self, anchors: &[Anchor]) {
        let baseline = self.anchor_error_ns.saturating_mul(LONG_BASELINE);
        let apart = |a: Anchor, b: Anchor| b.cycles > a.cycles && b.ns - a.ns >= baseline;
        let mut from = 0;
        for (to, &anchor) in anchors.iter().enumerate() {
            if apart(anchors[from], anchor) && apart(anchor, self.last) {
                self.split(&anchors[from..=to], MOST_SPLITS);
                from = to;
            }
        }
        self.split(&anchors[from..], MOST_SPLITS);
    }

    /// Joins the ends of `anchors`, through those between that a straight line would miss.
    fn split(&mut self, anchors: &[Anchor], splits: u32) {
        let (first, last) = (anchors[0], anchors[anchors.len() - 1]);
        let mut piece = Piece::through(first, last);
        let mut worst = 0;
        for (index, anchor) in anchors.iter().enumerate() {
            let miss = piece.ns(anchor.cycles).abs_diff(anchor.ns);
            if miss > piece.miss_ns {
                (worst, piece.miss_ns) = (index, miss);
            }
        }
        let baseline = self.anchor_error_ns.saturating_mul(SHORT_BASELINE);
        let apart = |a: Anchor, b: Anchor| b.cycles > a.cycles && b.ns - a.ns >= baseline;
        let bent = piece.miss_ns > self.anchor_error_ns.saturating_mul(2);
        if bent && splits > 0 && apart(first, anchors[worst]) && apart(anchors[worst], last) {
            self.split(&anchors[..=worst], splits - 1);
            self.split(&anchors[worst..], splits - 1);
        } else {
            self.pieces.push(piece);
        }
    }

    #[inline]
    fn index(&self, cycles: u64) -> usize {
        self.pieces[1..].partition_point(|piece| piece.start.cycles <= cycles)
    }

    /// The device clock's nanoseconds when the counter read `cycles`, rounded down. Outside the
    /// anchors the nearest rate continues.
    #[inline]
    pub fn to_ns(&self, cycles: u64) -> u64 {
        self.pieces[self.index(cycles)].ns(cycles)
    }

    /// The most that [`to_ns`](Self::to_ns) is off at `cycles`.
    ///
    /// The bound is the anchors' error, plus 0.25% of the gap between them for the core clock's
    /// wander. It grows by what a change of rate between neighbouring stretches could hide, and with
    /// the distance outside the anchors. It cannot cover a larger change of the core clock that leaves
    /// no trace in the anchors.
    pub fn error_ns(&self, cycles: u64) -> u64 {
        let index = self.index(cycles);
        let (first, last) = (self.pieces[0].start.cycles, self.last.cycles);
        let outside = first
            .saturating_sub(cycles)
            .max(cycles.saturating_sub(last));
        if outside == 0 {
            return self.piece_error_ns(index);
        }
        let outside_ns = self.pieces[index].slope.ns(outside);
        let doubt = Slope::new(self.anchor_error_ns, self.length(index)).ns(outside);
        let beyond = doubt.min(outside_ns).saturating_add(outside_ns / WANDER);
        self.piece_error_ns(index).saturating_add(beyond)
    }

    /// The largest [`error_ns`](Self::error_ns) from `first`, which is past the first anchor, to `last`.
    pub(crate) fn worst_error_ns(&self, first: u64, last: u64) -> u64 {
        let errors = (self.index(first)..self.index(last)).map(|index| self.piece_error_ns(index));
        errors.fold(self.error_ns(last), u64::max)
    }

    /// The slope over all the anchors.
    pub(crate) fn mean_slope(&self) -> Slope {
        match self.pieces[..] {
            [only] => only.slope,
            _ => Slope::between(self.pieces[0].start, self.last),
        }
    }

    fn length(&self, index: usize) -> u64 {
        let next = self.pieces.get(index + 1);
        next.map_or(self.last.cycles, |next| next.start.cycles) - self.pieces[index].start.cycles
    }

    fn piece_error_ns(&self, index: usize) -> u64 {
        let (piece, cycles) = (&self.pieces[index], self.length(index));
        let (ns, error) = (piece.slope.ns(cycles), self.anchor_error_ns);
        let neighbours = [index.wrapping_sub(1), index + 1].map(|at| self.pieces.get(at));
        let bend = |other: &&Piece| other.slope.ns(cycles).abs_diff(ns);
        // A bend that the anchors' own error explains is not a change of the core clock.
        let bend = neighbours.iter().flatten().map(bend).max().unwrap_or(0);
        let hidden = bend.saturating_sub(error.saturating_mul(2)).min(ns);
        let wander = ns / WANDER;
        let parts = [error, piece.miss_ns, hidden, wander];
        parts.into_iter().fold(1, u64::saturating_add)
    }
}

#[cfg(test)]
mod tests;
