//! A record on its way to the buffer. [`wire`](crate::wire) describes its words.

use super::buffer::Slot;
use crate::Name;

/// Two words. Outside Vulkan they stay one value, or a loop would split and join them on each turn.
#[derive(Clone, Copy, Debug)]
#[cfg(target_arch = "spirv")]
struct Pair(u32, u32);

#[derive(Clone, Copy, Debug)]
#[cfg(not(target_arch = "spirv"))]
struct Pair(u64);

impl Pair {
    #[inline(always)]
    fn new(low: u32, high: u32) -> Self {
        #[cfg(target_arch = "spirv")]
        return Self(low, high);
        #[cfg(not(target_arch = "spirv"))]
        return Self((high as u64) << 32 | low as u64);
    }

    #[inline(always)]
    fn words(self) -> (u32, u32) {
        #[cfg(target_arch = "spirv")]
        return (self.0, self.1);
        #[cfg(not(target_arch = "spirv"))]
        return (self.0 as u32, (self.0 >> 32) as u32);
    }
}

/// A record whose last word is not yet put together, so that this too can wait for the next span.
#[derive(Clone, Copy, Debug)]
pub(super) struct Record {
    first: Pair,
    end: Pair,
    end_mask: u32,
    rest: u32,
}

impl Record {
    /// `half_mask` is 0xFFFF: see [`Part::half_mask`](super::part::Part::half_mask).
    #[inline(always)]
    pub fn new(name: Name, kind: u32, start: (u32, u32), end: (u32, u32), half_mask: u32) -> Self {
        let tag = name.tag(kind);
        let (second, end_mask, rest) = if name.has_payload {
            (name.payload, 0xFF, tag | (start.1 & 0xFF) << 8)
        } else {
            (start.1, half_mask, tag)
        };
        Self {
            first: Pair::new(start.0, second),
            end: Pair::new(end.0, end.1),
            end_mask,
            rest,
        }
    }

    /// Both readings keep some high bits: ptxas makes a read that loses them eight times slower.
    #[inline(always)]
    pub fn slot(self) -> Slot {
        let (first, end) = (self.first.words(), self.end.words());
        (first.0, first.1, end.0, end.1 & self.end_mask | self.rest)
    }
}
