//! Where the lanes of a span buffer are, and the words around them.

use devclock::wire;

use super::buffer::Buffer;
use super::{FormatError, check_range};

/// The narrowest counter that a capture takes.
pub const LEAST_BITS: u32 = 8;

/// What a span buffer's header says, within the limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub lanes: u32,
    pub capacity: u32,
    pub anchors: u32,
    pub cycle_bits: u32,
}

impl Shape {
    /// The shape of a span buffer.
    pub fn new(
        lanes: u32,
        capacity: u32,
        anchors: u32,
        cycle_bits: u32,
    ) -> Result<Self, FormatError> {
        let shape = Self::of_launch(lanes, capacity, anchors, cycle_bits)?;
        let words = u64::from(lanes) * u64::from(wire::lane_stride(capacity, anchors))
            + u64::from(wire::HEADER_WORDS + wire::TRAILER_WORDS);
        if words > u64::from(u32::MAX).min(isize::MAX as u64 / 4) {
            return Err(FormatError::TooLarge {
                lanes,
                capacity,
                gib: (words * 4).div_ceil(1 << 30),
            });
        }
        Ok(shape)
    }

    /// The shape of a stored launch. One from a log may have more lanes than a buffer could hold.
    pub fn of_launch(
        lanes: u32,
        capacity: u32,
        anchors: u32,
        cycle_bits: u32,
    ) -> Result<Self, FormatError> {
        let limits = [
            ("the number of lanes", lanes, 1, wire::MAX_LANES),
            ("a lane's capacity", capacity, 0, wire::MAX_CAPACITY),
            ("a lane's anchors", anchors, 0, wire::MAX_ANCHORS),
            ("a counter's width", cycle_bits, LEAST_BITS, 64),
        ];
        for (what, value, least, most) in limits {
            check_range(what, value.into(), least.into(), most.into())?;
        }
        Ok(Self {
            lanes,
            capacity,
            anchors,
            cycle_bits,
        })
    }

    /// The same with from 1 to [`wire::MAX_LANES`] `lanes`.
    pub fn with_lanes(self, lanes: u32) -> Self {
        Self { lanes, ..self }
    }

    /// The same with the width that `buffer` gave its kernel.
    pub fn with_width_in(self, buffer: Buffer) -> Self {
        let bits = buffer.word(wire::HEADER_CYCLE_BITS as usize);
        let cycle_bits = bits
            .filter(|bits| (LEAST_BITS..=64).contains(bits))
            .unwrap_or(64);
        Self { cycle_bits, ..self }
    }

    pub fn word_count(&self) -> usize {
        self.lane_start(self.lanes)
            .saturating_add(wire::TRAILER_WORDS as usize)
    }

    /// The place and value of each word of the header, then of the trailer.
    pub fn frame(&self) -> impl Iterator<Item = (usize, u32)> + use<> {
        let mut header = [wire::GUARD; wire::HEADER_WORDS as usize];
        header[wire::HEADER_MAGIC as usize] = wire::MAGIC;
        header[wire::HEADER_VERSION as usize] = wire::VERSION;
        header[wire::HEADER_STRAY as usize] = 0;
        header[wire::HEADER_CYCLE_BITS as usize] = self.cycle_bits;
        let check = wire::layout_check(self.lanes, self.capacity, self.anchors);
        let shape = [self.lanes, self.capacity, self.anchors, check];
        header[wire::HEADER_LAYOUT as usize..][..4].copy_from_slice(&shape);
        let trailer = (self.lane_start(self.lanes)..self.word_count()).map(|at| (at, wire::GUARD));
        header.into_iter().enumerate().chain(trailer)
    }

    pub fn stride(&self) -> usize {
        wire::lane_stride(self.capacity, self.anchors) as usize
    }

    pub fn lane_start(&self, lane: u32) -> usize {
        (lane as usize)
            .saturating_mul(self.stride())
            .saturating_add(wire::HEADER_WORDS as usize)
    }

    /// Where record slot `slot` of a lane is in the buffer.
    pub fn slot_start(&self, lane: u32, slot: u32) -> usize {
        self.lane_start(lane)
            .saturating_add(wire::lane_stride(slot, self.anchors) as usize)
    }
}
