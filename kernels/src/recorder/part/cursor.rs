//! The cheapest bounds check for a lane that keeps its first records.
//!
//! An index costs four instructions a record: count, compare, and two for the address. A cursor costs
//! one in an unrolled loop, where its steps become offsets of the stores and its countdown becomes
//! constants to compare with. It needs 64-bit addresses, which never wrap and so count the records
//! too. Other targets get a cursor that does not exist, and the recorder keeps an index.

#[cfg(not(all(target_pointer_width = "64", not(devclock_level_zero))))]
pub use absent::Cursor;
#[cfg(all(target_pointer_width = "64", not(devclock_level_zero)))]
pub use stepping::Cursor;

#[cfg(all(target_pointer_width = "64", not(devclock_level_zero)))]
mod stepping {
    use crate::recorder::buffer::{Slot, SpanBuffer};
    use crate::recorder::part::Part;
    use crate::wire::COUNT_LIMIT;

    /// The slot of the newest record.
    #[derive(Debug)]
    pub struct Cursor<'a> {
        at: SpanBuffer<'a>,
        /// Slots after `at`. It wraps, but `room` stays false once it has reached zero.
        left: u32,
        room: bool,
        /// Whether `at` is one of the lane's slots: not before the first record, nor once it is full.
        inside: bool,
    }

    impl<'a> Cursor<'a> {
        pub const EXISTS: bool = true;

        #[inline(always)]
        pub(in crate::recorder) fn new(part: &Part<'a>) -> Self {
            Self {
                at: part.buffer.offset(-1),
                left: part.capacity,
                room: true,
                inside: false,
            }
        }

        #[inline(always)]
        pub fn advance(&mut self) {
            self.room &= self.left != 0;
            self.inside = self.room;
            self.left = self.left.wrapping_sub(1);
            self.at = self.at.offset(1);
        }

        #[inline(always)]
        pub fn store(&mut self, slot: Slot) {
            // SAFETY: `inside` holds only for the first `capacity` steps, which are the part's slots.
            unsafe { self.at.set_slot(0, self.inside, slot) };
        }

        /// How often it has advanced, up to the limit.
        #[inline(always)]
        pub(in crate::recorder) fn count(&self, part: &Part<'a>) -> u32 {
            self.at
                .slots_past(&part.buffer.offset(-1))
                .min(COUNT_LIMIT as usize) as u32
        }

        /// Advances a full lane's cursor by many records at once.
        #[cfg(test)]
        pub fn skip(&mut self, records: u32) {
            self.left = self.left.wrapping_sub(records);
            self.at = self.at.offset(records as isize);
        }
    }
}

#[cfg(not(all(target_pointer_width = "64", not(devclock_level_zero))))]
mod absent {
    use core::marker::PhantomData;

    use crate::recorder::buffer::Slot;
    use crate::recorder::part::Part;

    #[derive(Debug)]
    pub struct Cursor<'a>(PhantomData<&'a ()>);

    impl<'a> Cursor<'a> {
        pub const EXISTS: bool = false;

        #[inline(always)]
        pub(in crate::recorder) fn new(_: &Part<'a>) -> Self {
            Self(PhantomData)
        }

        #[inline(always)]
        pub fn advance(&mut self) {}

        #[inline(always)]
        pub fn store(&mut self, _: Slot) {}

        #[inline(always)]
        pub(in crate::recorder) fn count(&self, _: &Part<'a>) -> u32 {
            0
        }

        #[cfg(test)]
        pub fn skip(&mut self, _: u32) {}
    }
}
