//! The log's shared words, on PTX and on the CPU.
//!
//! Each unsafe function needs `at` to be global memory of the size that it uses, aligned to that size.

#[cfg(not(target_arch = "nvptx64"))]
pub use cpu::*;
#[cfg(target_arch = "nvptx64")]
pub use ptx::*;

/// These instructions are those that Maxwell has too.
#[cfg(target_arch = "nvptx64")]
mod ptx {
    use core::arch::asm;

    use crate::recorder::buffer::{Place, Slot};
    use crate::recorder::pair::Pair;

    #[inline(always)]
    pub fn grid() -> u32 {
        let id: u64;
        // SAFETY: reads a special register.
        unsafe { asm!("mov.u64 {}, %gridid;", out(reg64) id, options(nomem, nostack)) };
        id as u32
    }

    #[inline(always)]
    pub fn fence() {
        // SAFETY: only orders this thread's stores.
        unsafe { asm!("membar.gl;", options(nostack)) };
    }

    /// A word as it was at some time in this launch.
    #[inline(always)]
    pub unsafe fn load_word(at: Place) -> u32 {
        let word: u32;
        // SAFETY: the caller's promise.
        unsafe {
            asm!("ld.global.ca.u32 {}, [{}];", out(reg32) word, in(reg64) at.0, options(nostack))
        };
        word
    }

    /// Two words as they are now.
    #[inline(always)]
    pub unsafe fn load_fresh(at: Place) -> u64 {
        let words: u64;
        // SAFETY: the caller's promise.
        unsafe {
            asm!("ld.volatile.global.u64 {}, [{}];", out(reg64) words, in(reg64) at.0, options(nostack))
        };
        words
    }

    /// A slot as it is now.
    #[inline(always)]
    pub unsafe fn load_fills(at: Place) -> Slot {
        let (low, high): (u64, u64);
        // SAFETY: the caller's promise.
        unsafe {
            asm!("ld.volatile.global.v2.u64 {{{}, {}}}, [{}];", out(reg64) low, out(reg64) high, in(reg64) at.0, options(nostack));
        }
        (Pair(low), Pair(high))
    }

    /// Adds to a word, and returns what it was.
    #[inline(always)]
    pub unsafe fn add(at: Place, amount: u32) -> u32 {
        let old: u32;
        // SAFETY: the caller's promise.
        unsafe {
            asm!("atom.global.add.u32 {}, [{}], {};", out(reg32) old, in(reg64) at.0, in(reg32) amount, options(nostack));
        }
        old
    }

    #[inline(always)]
    pub unsafe fn add_wide(at: Place, amount: u64) {
        // SAFETY: the caller's promise.
        unsafe {
            asm!("red.global.add.u64 [{}], {};", in(reg64) at.0, in(reg64) amount, options(nostack))
        };
    }

    /// Sets two words to `least` if they are less.
    #[inline(always)]
    pub unsafe fn raise_wide(at: Place, least: u64) {
        // SAFETY: the caller's promise.
        unsafe {
            asm!("red.global.max.u64 [{}], {};", in(reg64) at.0, in(reg64) least, options(nostack))
        };
    }

    /// Sets two words to `new` if they are still `old`.
    #[inline(always)]
    pub unsafe fn replace_wide(at: Place, old: u64, new: u64) {
        // SAFETY: the caller's promise.
        unsafe {
            asm!("atom.global.cas.b64 {}, [{}], {}, {};", out(reg64) _, in(reg64) at.0, in(reg64) old, in(reg64) new, options(nostack));
        }
    }
}

#[cfg(not(target_arch = "nvptx64"))]
mod cpu {
    use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
    use core::sync::atomic::{AtomicU32, AtomicU64};

    use crate::recorder::buffer::{Place, Slot};
    use crate::recorder::pair::Pair;

    pub fn fence() {
        core::sync::atomic::fence(Release);
    }

    pub unsafe fn load_word(at: Place) -> u32 {
        // SAFETY: the caller's promise.
        unsafe { AtomicU32::from_ptr(at.0) }.load(Relaxed)
    }

    pub unsafe fn load_fresh(at: Place) -> u64 {
        // SAFETY: the caller's promise.
        unsafe { AtomicU64::from_ptr(at.0.cast()) }.load(Relaxed)
    }

    pub unsafe fn load_fills(at: Place) -> Slot {
        // SAFETY: the caller's promise.
        let word = |word: i32| unsafe { load_word(at.step(word)) };
        (Pair::new(word(0), word(1)), Pair::new(word(2), word(3)))
    }

    pub unsafe fn add(at: Place, amount: u32) -> u32 {
        // SAFETY: the caller's promise.
        unsafe { AtomicU32::from_ptr(at.0) }.fetch_add(amount, Acquire)
    }

    pub unsafe fn add_wide(at: Place, amount: u64) {
        // SAFETY: the caller's promise.
        unsafe { AtomicU64::from_ptr(at.0.cast()) }.fetch_add(amount, Relaxed);
    }

    pub unsafe fn raise_wide(at: Place, least: u64) {
        // SAFETY: the caller's promise.
        unsafe { AtomicU64::from_ptr(at.0.cast()) }.fetch_max(least, Relaxed);
    }

    pub unsafe fn replace_wide(at: Place, old: u64, new: u64) {
        // SAFETY: the caller's promise.
        let _ = unsafe { AtomicU64::from_ptr(at.0.cast()) }
            .compare_exchange(old, new, Relaxed, Relaxed);
    }
}
