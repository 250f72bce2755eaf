//! One lane's part of the buffer. Every write of a recorder goes through here, and is checked here.

mod cursor;

pub(super) use cursor::Cursor;

use super::buffer::{Slot, SpanBuffer};
use crate::wire::{
    HEADER_CYCLE_BITS, HEADER_LAYOUT, HEADER_STRAY, HEADER_WORDS, LANE_OPENED, LANE_WORDS,
    MAX_ANCHORS, MAX_CAPACITY, SLOT_WORDS, STRAY, TRAILER_WORDS, lane_stride, layout_check,
};

/// The buffer's origin is the lane's first record slot; its header and anchors lie before that.
///
/// A thread that is not a writer, or whose lane has no place, is not `live` and has no slots.
#[derive(Debug)]
pub(super) struct Part<'a> {
    buffer: SpanBuffer<'a>,
    live: bool,
    capacity: u32,
    anchors: u32,
    cycle_bits: u32,
    half_mask: u32,
}

impl<'a> Part<'a> {
    /// A part that writes nothing.
    #[inline(always)]
    pub fn dead(buffer: SpanBuffer<'a>) -> Self {
        Self {
            buffer,
            live: false,
            capacity: 0,
            anchors: 0,
            cycle_bits: 64,
            half_mask: 0,
        }
    }

    /// Finds the lane's place. Call it once.
    ///
    /// The header may be anything at all, so the part is held to the buffer's real length. A header
    /// that fails its check could put one lane on top of another, so then nothing is written.
    #[inline(always)]
    pub fn claim(&mut self, lane: u32, writer: bool) {
        let len = self.buffer.len();
        if !writer || len < HEADER_WORDS + TRAILER_WORDS {
            return;
        }
        // SAFETY: the buffer holds a header, and only the host writes these words of it.
        let ((lanes, capacity, anchors, check), cycle_bits) = unsafe {
            (
                self.buffer.get_slot(HEADER_LAYOUT as i32),
                self.buffer.get(HEADER_CYCLE_BITS as i32),
            )
        };
        if check != layout_check(lanes, capacity, anchors)
            || capacity > MAX_CAPACITY
            || anchors > MAX_ANCHORS
        {
            return;
        }
        let stride = lane_stride(capacity, anchors);
        let room = len.wrapping_sub(HEADER_WORDS + TRAILER_WORDS);
        let start = crate::thread::index_step(lane, stride, 0);
        if lane >= lanes || stride > room || start > room.wrapping_sub(stride) {
            // SAFETY: the buffer holds a header, and this word of it is meant for such lanes.
            unsafe { self.buffer.raise(HEADER_STRAY as i32, STRAY) };
            return;
        }
        self.buffer.advance(
            start
                .wrapping_add(HEADER_WORDS)
                .wrapping_add(lane_stride(0, anchors)),
        );
        self.live = true;
        self.capacity = capacity;
        self.anchors = anchors;
        self.cycle_bits = cycle_bits;
        self.half_mask = 0xFFFF;
    }

    #[inline(always)]
    pub fn capacity(&self) -> u32 {
        self.capacity
    }

    #[inline(always)]
    pub fn anchors(&self) -> u32 {
        self.anchors
    }

    #[inline(always)]
    pub fn cycle_bits(&self) -> u32 {
        self.cycle_bits
    }

    /// 0xFFFF, in a live part. An NVIDIA instruction takes one constant, so masking a reading and
    /// adding a tag is one instruction only if the mask is in a register.
    #[inline(always)]
    pub fn half_mask(&self) -> u32 {
        if cfg!(target_arch = "nvptx64") {
            self.half_mask
        } else {
            0xFFFF
        }
    }

    /// Where word `word` of the lane is, from the origin.
    #[inline(always)]
    fn place(&self, word: u32) -> i32 {
        word.wrapping_sub(lane_stride(0, self.anchors)) as i32
    }

    /// Empties the record slots if a recorder has had this lane before.
    #[inline(always)]
    pub fn clear_if_used(&mut self) {
        // SAFETY: as in `set_header`.
        let used = self.live && unsafe { self.buffer.get(self.place(LANE_OPENED)) } != 0;
        let mut index: u32 = 0;
        while used && index < self.capacity {
            self.set_record(index, (0, 0, 0, 0));
            index = index.wrapping_add(1);
        }
    }

    /// Writes word `WORD` of the lane's header.
    #[inline(always)]
    pub fn set_header<const WORD: u32>(&mut self, value: u32) {
        const { assert!(WORD < LANE_WORDS) };
        if self.live {
            // SAFETY: `claim` found the whole part inside the buffer, and this thread is its writer.
            unsafe { self.buffer.set(self.place(WORD), value) };
        }
    }

    /// Writes the slot at word `WORD` of the lane's header.
    #[inline(always)]
    pub fn set_header_slot<const WORD: u32>(&mut self, slot: Slot) {
        const { assert!(WORD < LANE_WORDS && WORD & (SLOT_WORDS - 1) == 0) };
        // SAFETY: as in `set_header`.
        unsafe { self.buffer.set_slot(self.place(WORD), self.live, slot) };
    }

    /// Writes anchor slot `index`, if the lane has it.
    #[inline(always)]
    pub fn set_anchor(&mut self, index: u32, slot: Slot) {
        let at = self.place(lane_stride(0, index));
        // SAFETY: as in `set_header`; a part that is not live has no anchors.
        unsafe { self.buffer.set_slot(at, index < self.anchors, slot) };
    }

    /// Writes record slot `index`, if the lane has it.
    #[inline(always)]
    pub fn set_record(&mut self, index: u32, slot: Slot) {
        let at = index.wrapping_mul(SLOT_WORDS) as i32;
        // SAFETY: as in `set_header`; a part that is not live has no capacity.
        unsafe { self.buffer.set_slot(at, index < self.capacity, slot) };
    }

    /// Reads record slot `index`: zeros if the lane does not have it.
    #[inline(always)]
    pub fn record(&self, index: u32) -> Slot {
        if index < self.capacity {
            // SAFETY: as in `set_record`.
            unsafe { self.buffer.get_slot(index.wrapping_mul(SLOT_WORDS) as i32) }
        } else {
            (0, 0, 0, 0)
        }
    }
}
