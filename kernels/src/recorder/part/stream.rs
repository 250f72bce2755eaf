//! Records of one or two cells, one after another, in a lane that keeps its first.
//!
//! An index costs four instructions a record: count, compare, and two for the address. This costs one
//! in an unrolled loop, where its steps become offsets of the stores and its countdown becomes
//! constants to compare with. In a kernel with only laps or only spans, the flags that say which kinds
//! it has seen are constants, and what serves a mixture is compiled away.

use super::Part;
use crate::recorder::buffer::{Place, Slot};
use crate::recorder::mode::Settings;
use crate::wire::v2::{CELL_WORDS, SPARE_CELLS};

#[derive(Debug)]
pub struct Stream {
    /// The cell after the newest record. It runs on past a full lane.
    next: Place,
    /// Cells from `next` on. It wraps, but `room` stays false once a record did not fit.
    left: u32,
    /// The spans that still fit if there has been no lap. It wraps too.
    slots_left: u32,
    room: bool,
    /// Whether the newest record is a span or a mark that has its cells.
    slot_taken: bool,
    /// Whether there has been a lap, so that a slot may not be aligned.
    lapped: bool,
    /// Whether there has been a record of two cells.
    wide: bool,
}

impl Stream {
    #[inline(always)]
    pub(in crate::recorder) fn new<M: Settings>(part: &Part<'_, M>) -> Self {
        let (live, capacity) = (part.room.live, part.room.capacity);
        Self {
            next: part.place(0),
            left: if live {
                capacity.wrapping_mul(2).wrapping_add(SPARE_CELLS)
            } else {
                0
            },
            slots_left: if live { capacity } else { 0 },
            room: true,
            slot_taken: false,
            lapped: false,
            wide: false,
        }
    }

    #[inline(always)]
    pub fn has_had_slots(&self) -> bool {
        self.wide
    }

    /// Whether every record so far had room, and `cells` more would.
    #[inline(always)]
    pub fn has_room(&self, cells: u32) -> bool {
        self.room & (self.left >= cells)
    }

    #[inline(always)]
    fn advance<M: Settings>(&mut self, cells: u32, fits: bool) {
        self.room &= fits;
        self.left = self.left.wrapping_sub(cells);
        let words = cells * CELL_WORDS;
        self.next = if Part::<M>::STAGED {
            self.next.step(words as i32)
        } else {
            self.next.advance(words)
        };
    }

    /// Takes two cells for a span or a mark. Those leave the spare cells free.
    #[inline(always)]
    pub(in crate::recorder) fn take_slot<M: Settings>(&mut self) {
        let fits = if self.lapped {
            self.left >= SPARE_CELLS + 2
        } else {
            self.slots_left != 0
        };
        self.advance::<M>(2, fits);
        self.slots_left = self.slots_left.wrapping_sub(1);
        (self.slot_taken, self.wide) = (self.room, true);
    }

    /// Stores the newest record, if [`take_slot`](Self::take_slot) found room for it.
    #[inline(always)]
    pub(in crate::recorder) fn store_slot<M: Settings>(&self, part: &mut Part<'_, M>, slot: Slot) {
        // SAFETY: the record has these two cells, and they start a slot unless a lap came first.
        unsafe {
            if self.lapped {
                part.store::<2>(self.next.step(-4), self.slot_taken, slot);
                part.store::<2>(self.next.step(-2), self.slot_taken, (slot.1, slot.1));
            } else {
                part.store::<4>(self.next.step(-4), self.slot_taken, slot);
            }
        }
    }

    /// Stores a lap's first cell, and its second if it is `long`.
    #[inline(always)]
    pub(in crate::recorder) fn push_lap<M: Settings>(
        &mut self,
        part: &mut Part<'_, M>,
        long: bool,
        cells: Slot,
    ) {
        self.advance::<M>(
            1 + long as u32,
            if long { self.left >= 2 } else { self.left != 0 },
        );
        (self.slot_taken, self.lapped) = (false, true);
        self.wide |= long;
        let at = self.next.step(if long { -4 } else { -2 });
        // SAFETY: `room` holds only while the records' cells are within the lane.
        unsafe {
            part.store::<2>(at, self.room, cells);
            if long {
                part.store::<2>(at.step(2), self.room, (cells.1, cells.1));
            }
        }
    }

    /// The number of records. The caller has `counted` them too, which is compiled away where a 64-bit
    /// address shows it.
    #[inline(always)]
    pub(in crate::recorder) fn count<M: Settings>(&self, _part: &Part<'_, M>, counted: u32) -> u32 {
        #[cfg(all(target_pointer_width = "64", not(devclock_level_zero)))]
        if !(Part::<M>::STAGED || self.lapped && self.wide) {
            let cells = self.next.0.addr().wrapping_sub(_part.place(0).0.addr()) / 8;
            let records = if self.wide { cells / 2 } else { cells };
            return records.min(crate::wire::COUNT_LIMIT as usize) as u32;
        }
        counted
    }

    /// Advances a full lane by many spans at once.
    #[cfg(test)]
    pub fn skip(&mut self, spans: u32) {
        self.slots_left = self.slots_left.wrapping_sub(spans);
        self.next = Place(self.next.0.wrapping_add(4 * spans as usize));
    }
}
