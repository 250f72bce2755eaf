//! The span buffer's memory: a slice on Vulkan, which has no pointers, and a pointer elsewhere.
//!
//! Nothing here checks an index. The recorder proves once that its part lies within the buffer's
//! length, and stays inside that part.

#[cfg(not(target_arch = "spirv"))]
mod pointer;
#[cfg(target_arch = "spirv")]
mod slice;

#[cfg(not(target_arch = "spirv"))]
pub use pointer::{Place, SpanBuffer};
#[cfg(target_arch = "spirv")]
pub use slice::{Place, SpanBuffer, pinned};

use super::pair::Pair;

/// Four words at a multiple of 16 bytes. Not an array, which rust-gpu would index through memory.
pub type Slot = (Pair, Pair);

/// Words that a recorder writes: the span buffer, or a stage.
pub trait Memory {
    /// Where word `word` is.
    fn place(&self, word: u32) -> Place;

    /// # Safety
    ///
    /// The word is inside the memory, and no other thread writes it.
    unsafe fn get(&self, at: Place) -> u32;

    /// # Safety
    ///
    /// The word is inside the memory, and no other thread uses it.
    unsafe fn set(&mut self, at: Place, word: u32);

    /// # Safety
    ///
    /// As [`get`](Self::get), for four words from a multiple of 4.
    #[inline(always)]
    unsafe fn load(&self, at: Place) -> Slot {
        // SAFETY: the caller's promise.
        unsafe {
            (
                Pair::new(self.get(at), self.get(at.step(1))),
                Pair::new(self.get(at.step(2)), self.get(at.step(3))),
            )
        }
    }

    /// Writes the first 1, 2 or 4 `WORDS` of a slot, if that is `wanted`.
    ///
    /// # Safety
    ///
    /// If it is, as [`set`](Self::set), for that many words from a multiple of that number.
    #[inline(always)]
    unsafe fn store<const WORDS: u32>(&mut self, at: Place, wanted: bool, slot: Slot) {
        if wanted {
            // SAFETY: the caller's promise.
            unsafe {
                self.set(at, slot.0.low());
                if WORDS >= 2 {
                    self.set(at.step(1), slot.0.high());
                }
                if WORDS == 4 {
                    self.set(at.step(2), slot.1.low());
                    self.set(at.step(3), slot.1.high());
                }
            }
        }
    }
}
