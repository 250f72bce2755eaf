//! Named spans inside a kernel.
//!
//! The fast modes owe their speed to one rule: do nothing between a span's closing read and the
//! next one's opening read. Instructions there are paid in full, while those inside a span fill the
//! stalls of its work. So `end` only notes the span, and the next `begin` stores it after its own
//! read. That store is repeated if nothing has ended since, which is harmless and saves a branch.

mod buffer;
mod lane;
mod mode;
mod part;
mod record;
#[cfg(test)]
mod tests;
mod totals;

use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};

use buffer::Slot;
pub use buffer::SpanBuffer;
pub use lane::Lane;
use mode::Settings;
pub use mode::{Eager, EagerKeepLast, KeepFirst, KeepLast, Mode, Off, Totals};
use part::{Cursor, Part};
use record::Record;

use crate::Name;
use crate::clock::target;
use crate::wire::{self, COUNT_LIMIT, KIND_MARK, KIND_OPEN, KIND_SPAN};

/// Records one lane's spans. It opens the lane when it is made and closes it when it is dropped, so
/// an early return loses nothing. Make one for each lane in a launch.
///
/// ```
/// use devclock::{Lane, Recorder, SpanBuffer};
///
/// devclock::span_names! { mod names { TILE = "tile", LOAD = "load", DONE = "done" } }
///
/// fn kernel(spans: SpanBuffer, lane: Lane) {
///     let mut recorder = Recorder::new(spans, lane);
///     for tile in 0..4 {
///         recorder.span(names::TILE.with(tile), |recorder| {
///             let load = recorder.begin(names::LOAD);
///             // ...
///             recorder.end(load);
///         });
///     }
///     recorder.mark(names::DONE);
/// }
/// # kernel(SpanBuffer::new(&mut []), Lane::new(0, true));
/// ```
#[derive(Debug)]
pub struct Recorder<'a, M: Settings = KeepFirst> {
    part: Part<'a>,
    lane: u32,
    /// Counts and places the records in [`KeepFirst`], where the target has a cursor.
    cursor: Cursor<'a>,
    /// Otherwise, the number of the newest record: one less than their count, so `u32::MAX` at first.
    newest: u32,
    /// The newest record's slot in a ring. Without a ring, that is `newest`.
    ring_slot: u32,
    held: Record,
    /// Whether `held` may be missing from the buffer. Inlining turns it into a constant.
    holding: bool,
    unclosed: u32,
    anchors: u32,
    anchor_slot: u32,
    anchored_at: (u32, u32),
    mode: PhantomData<M>,
}

/// A span that has begun. Give it to [`Recorder::end`]; spans may end in any order.
#[derive(Debug)]
#[must_use = "a span that is never ended is reported as unclosed"]
pub struct OpenSpan {
    name: Name,
    start: (u32, u32),
    /// The record's number and slot, in the eager modes.
    number: u32,
    slot: u32,
}

/// Reads both clocks together, and once more if something came between them.
#[inline(always)]
fn take_anchor() -> Slot {
    let before = target::cycles();
    let (mut now, mut cycles) = (target::device(), target::cycles());
    if cycles.0.wrapping_sub(before.0) > wire::ANCHOR_SPREAD {
        (now, cycles) = (target::device(), target::cycles());
    }
    (cycles.0, cycles.1, now.0, now.1)
}

/// The slot after `slot` in a ring of `size`.
#[inline(always)]
fn next_in_ring(slot: u32, size: u32) -> u32 {
    let next = slot.wrapping_add(1);
    if next < size { next } else { 0 }
}

impl<'a> Recorder<'a>
where
    for<'t> crate::clock::ThisTarget: crate::clock::HasClock<'t>,
{
    /// Opens a lane in the default mode, [`KeepFirst`].
    ///
    /// Whatever the lane's index and the buffer's size and contents, nothing outside the lane's part
    /// is written. A lane with no place records nothing, and sets one header word that tells the host.
    #[inline(always)]
    pub fn new(buffer: SpanBuffer<'a>, lane: Lane) -> Self {
        Self::with_mode(buffer, lane, KeepFirst)
    }
}

impl<'a, M: Settings> Recorder<'a, M> {
    const RING: bool = M::BITS & wire::MODE_KEEP_LAST != 0;
    const EAGER: bool = M::BITS & wire::MODE_EAGER != 0;
    const TOTALS: bool = M::BITS & wire::MODE_TOTALS != 0;
    const FAST: bool = !Self::EAGER && !Self::TOTALS;
    const CURSOR: bool = Cursor::EXISTS && Self::FAST && !Self::RING;

    /// Opens a lane in another [`Mode`].
    ///
    /// ```
    /// # use devclock::{KeepLast, Lane, Recorder, SpanBuffer};
    /// # let (spans, lane) = (SpanBuffer::new(&mut []), Lane::new(0, true));
    /// let mut recorder = Recorder::with_mode(spans, lane, KeepLast);
    /// ```
    #[inline(always)]
    pub fn with_mode(buffer: SpanBuffer<'a>, lane: Lane, _mode: M) -> Self
    where
        M: Mode,
    {
        let mut part = Part::dead(buffer);
        let index = if M::ON { lane.index() } else { 0 };
        if M::ON {
            part.claim(index, lane.is_writer());
        }
        let mut recorder = Self {
            cursor: Cursor::new(&part),
            lane: index,
            newest: u32::MAX,
            ring_slot: u32::MAX,
            held: Record::new(
                Name::new::<0>(),
                KIND_SPAN,
                (0, 0),
                (0, 0),
                part.half_mask(),
            ),
            holding: true,
            unclosed: 0,
            anchors: 0,
            anchor_slot: u32::MAX,
            anchored_at: (0, 0),
            part,
            mode: PhantomData,
        };
        if M::ON {
            recorder.open();
        }
        recorder
    }

    #[inline(always)]
    fn open(&mut self) {
        if Self::TOTALS {
            // Or a buffer that is launched with twice would show both launches' totals as the last's.
            self.part.clear_if_used();
        }
        let clocks = if target::DEVICE_WIDE {
            0
        } else {
            wire::MODE_NO_DEVICE_CLOCK
        };
        let opened = (
            wire::OPENED ^ self.lane,
            M::BITS | clocks,
            target::unit(),
            0,
        );
        let anchor = take_anchor();
        self.anchored_at = (anchor.0, anchor.1);
        self.part
            .set_header_slot::<{ wire::LANE_FIRST_ANCHOR }>(anchor);
        self.part.set_header_slot::<{ wire::LANE_OPENED }>(opened);
    }

    /// Begins a span.
    #[inline(always)]
    pub fn begin(&mut self, name: Name) -> OpenSpan {
        let mut span = OpenSpan {
            name,
            start: (0, 0),
            number: 0,
            slot: 0,
        };
        if !M::ON {
            return span;
        }
        if Self::EAGER {
            self.anchor();
        }
        span.start = target::cycles();
        self.unclosed = self.unclosed.wrapping_add(1);
        if Self::EAGER {
            self.store_now(Record::new(
                name,
                KIND_OPEN,
                span.start,
                span.start,
                self.part.half_mask(),
            ));
            (span.number, span.slot) = (self.newest, self.slot());
        } else if Self::FAST {
            self.store_held();
        }
        span
    }

    /// Ends a span that this recorder began.
    #[inline(always)]
    pub fn end(&mut self, span: OpenSpan) {
        if !M::ON {
            return;
        }
        self.unclosed = self.unclosed.wrapping_sub(1);
        if Self::FAST {
            self.make_room();
        }
        let end = target::cycles();
        let record = Record::new(span.name, KIND_SPAN, span.start, end, self.part.half_mask());
        if Self::FAST {
            (self.held, self.holding) = (record, true);
        } else if Self::TOTALS {
            self.add_to_totals(span.name, span.start, end);
        } else if !Self::RING || self.newest.wrapping_sub(span.number) < self.part.capacity() {
            // In a ring, a newer span may have taken the slot meanwhile.
            self.part.set_record(span.slot, record.slot());
        }
    }

    /// Records an instant.
    #[inline(always)]
    pub fn mark(&mut self, name: Name) {
        if !M::ON {
            return;
        }
        if Self::EAGER {
            self.anchor();
        }
        let now = target::cycles();
        let record = Record::new(name, KIND_MARK, now, now, self.part.half_mask());
        if Self::FAST {
            self.make_room();
            (self.held, self.holding) = (record, true);
        } else if Self::TOTALS {
            self.add_to_totals(name, now, now);
        } else {
            self.store_now(record);
        }
    }

    /// Records `work` as a span. It gets the recorder, for spans of its own.
    #[inline(always)]
    pub fn span<T>(&mut self, name: Name, work: impl FnOnce(&mut Self) -> T) -> T {
        let span = self.begin(name);
        let result = work(self);
        self.end(span);
        result
    }

    /// Begins a span that ends with the returned guard, which stands in for the recorder meanwhile.
    ///
    /// ```
    /// # use devclock::{Lane, Name, Recorder, SpanBuffer};
    /// # let (OUTER, INNER) = (Name::new::<0>(), Name::new::<1>());
    /// # let mut recorder = Recorder::new(SpanBuffer::new(&mut []), Lane::new(0, true));
    /// let mut outer = recorder.scope(OUTER);
    /// let _inner = outer.scope(INNER);
    /// ```
    #[inline(always)]
    pub fn scope(&mut self, name: Name) -> Scope<'_, 'a, M> {
        let span = self.begin(name);
        Scope {
            recorder: self,
            span,
        }
    }

    /// Ties the cycle counter to the device clock again, if that is due: every 2^25 cycles.
    ///
    /// The core clock wanders, so a lane that lasts over about 20 ms should call this in an outer
    /// loop. Without it the host states a wider error bound. When none is due, it costs a read and a
    /// branch.
    #[inline(always)]
    pub fn anchor(&mut self) {
        let slots = self.part.anchors();
        if !M::ON || Self::TOTALS || slots == 0 || (!Self::RING && self.anchors >= slots) {
            return;
        }
        let now = target::cycles();
        let since = totals::subtract(now, self.anchored_at);
        let since = totals::truncate(since, self.part.cycle_bits());
        if since.0 < wire::ANCHOR_GAP && since.1 == 0 {
            return;
        }
        let anchor = take_anchor();
        self.anchored_at = (anchor.0, anchor.1);
        self.anchor_slot = next_in_ring(self.anchor_slot, slots);
        self.anchors = self.anchors.wrapping_add(1);
        self.part.set_anchor(self.anchor_slot, anchor);
        self.part.set_header::<{ wire::LANE_ANCHORS }>(self.anchors);
    }

    #[inline(always)]
    fn slot(&self) -> u32 {
        if Self::RING {
            self.ring_slot
        } else {
            self.newest
        }
    }

    /// Counts a record. The count stops rather than wraps, so it never points at a kept slot again.
    #[inline(always)]
    fn advance(&mut self) {
        let next = self.newest.wrapping_add(1);
        self.newest = if next < COUNT_LIMIT {
            next
        } else {
            COUNT_LIMIT - 1
        };
        if Self::RING {
            self.ring_slot = next_in_ring(self.ring_slot, self.part.capacity());
        }
    }

    #[inline(always)]
    fn store_held(&mut self) {
        if Self::CURSOR {
            self.cursor.store(self.held.slot());
        } else {
            self.part.set_record(self.slot(), self.held.slot());
        }
        self.holding = false;
    }

    /// Frees `held` for a new record, and moves on to that record's slot.
    #[inline(always)]
    fn make_room(&mut self) {
        if self.holding {
            self.store_held();
        }
        if Self::CURSOR {
            self.cursor.advance();
        } else {
            self.advance();
        }
    }

    #[inline(always)]
    fn store_now(&mut self, record: Record) {
        self.advance();
        self.part.set_record(self.slot(), record.slot());
        self.part
            .set_header::<{ wire::LANE_COUNT }>(self.newest.wrapping_add(1));
    }

    #[inline(always)]
    fn add_to_totals(&mut self, name: Name, start: (u32, u32), end: (u32, u32)) {
        if !totals::add_span(&mut self.part, name.id, start, end) {
            self.advance();
        }
    }
}

impl<M: Settings> Drop for Recorder<'_, M> {
    #[inline(always)]
    fn drop(&mut self) {
        if !M::ON {
            return;
        }
        let anchor = take_anchor();
        if Self::FAST {
            self.store_held();
        }
        let count = if Self::CURSOR {
            self.cursor.count(&self.part)
        } else {
            self.newest.wrapping_add(1)
        };
        let closed = (
            count,
            self.anchors,
            target::unit(),
            wire::CLOSED ^ self.lane,
        );
        if self.unclosed != 0 {
            self.part
                .set_header::<{ wire::LANE_UNCLOSED }>(self.unclosed);
        }
        self.part
            .set_header_slot::<{ wire::LANE_LAST_ANCHOR }>(anchor);
        self.part.set_header_slot::<{ wire::LANE_COUNT }>(closed);
    }
}

/// A span that ends when it is dropped. See [`Recorder::scope`].
#[derive(Debug)]
#[must_use = "the span ends when this is dropped"]
pub struct Scope<'r, 'a, M: Settings = KeepFirst> {
    recorder: &'r mut Recorder<'a, M>,
    span: OpenSpan,
}

impl<'a, M: Settings> Deref for Scope<'_, 'a, M> {
    type Target = Recorder<'a, M>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        self.recorder
    }
}

impl<M: Settings> DerefMut for Scope<'_, '_, M> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.recorder
    }
}

impl<M: Settings> Drop for Scope<'_, '_, M> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the span is plain data, and this is its last use. Reading it whole, not by field,
        // lets rust-gpu take the scope apart.
        self.recorder.end(unsafe { core::ptr::read(&self.span) });
    }
}
