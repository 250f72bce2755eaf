//! The span buffer's memory: a slice on Vulkan, which has no pointers, and a pointer elsewhere.
//!
//! Nothing here checks an index. The recorder proves once that its part lies within [`len`], and
//! stays inside that part.
//!
//! [`len`]: SpanBuffer::len

/// The words that the host set up for spans, as a kernel sees them.
#[derive(Debug)]
pub struct SpanBuffer<'a> {
    #[cfg(target_arch = "spirv")]
    words: &'a mut [u32],
    #[cfg(target_arch = "spirv")]
    origin: u32,

    #[cfg(not(target_arch = "spirv"))]
    origin: *mut u32,
    #[cfg(not(target_arch = "spirv"))]
    len: usize,
    #[cfg(not(target_arch = "spirv"))]
    words: core::marker::PhantomData<&'a mut [u32]>,
}

#[cfg(target_arch = "spirv")]
impl<'a> SpanBuffer<'a> {
    /// Wraps a storage buffer.
    #[inline(always)]
    pub fn new(words: &'a mut [u32]) -> Self {
        Self { words, origin: 0 }
    }

    #[inline(always)]
    pub(super) fn len(&self) -> u32 {
        self.words.len() as u32
    }

    #[inline(always)]
    pub(super) fn advance(&mut self, words: u32) {
        self.origin = self.origin.wrapping_add(words);
    }

    /// Reads the origin through a copied pointer, which keeps rust-gpu from turning the whole
    /// recorder into one value. That value would carry the slice through loops, and Vulkan allows no
    /// pointer there. spirv-opt removes the copy and splits the recorder by field instead.
    #[inline(always)]
    fn origin(&self) -> u32 {
        let origin: u32;
        // SAFETY: loads through a reference.
        unsafe {
            core::arch::asm!(
                "%copy = OpCopyObject typeof{place} {place}",
                "{origin} = OpLoad typeof{origin} %copy",
                place = in(reg) &self.origin,
                origin = out(reg) origin,
            );
        }
        origin
    }

    #[inline(always)]
    pub(super) unsafe fn get(&self, at: i32) -> u32 {
        let index = self.origin().wrapping_add(at as u32) as usize;
        // SAFETY: the caller's promise, as on the other targets.
        unsafe { *self.words.get_unchecked(index) }
    }

    #[inline(always)]
    pub(super) unsafe fn set(&mut self, at: i32, word: u32) {
        let index = self.origin().wrapping_add(at as u32) as usize;
        // SAFETY: the caller's promise, as on the other targets.
        unsafe { *self.words.get_unchecked_mut(index) = word };
    }
}

#[cfg(not(target_arch = "spirv"))]
impl<'a> SpanBuffer<'a> {
    /// Wraps words that this thread has to itself, or a storage buffer on Vulkan.
    #[inline(always)]
    pub fn new(words: &'a mut [u32]) -> Self {
        // SAFETY: the borrow keeps the words alive and everyone else out.
        unsafe { Self::from_raw_parts(words.as_mut_ptr(), words.len()) }
    }

    /// Wraps `len` words of global memory that all threads share. With a `len` of 0, `start` may be
    /// null and nothing is recorded. On PTX that is also so unless `start` is a multiple of 16.
    ///
    /// # Safety
    ///
    /// The words stay valid for `'a`, only recorders use them meanwhile, and no two threads write
    /// the same lane.
    #[inline(always)]
    pub const unsafe fn from_raw_parts(start: *mut u32, len: usize) -> Self {
        Self {
            origin: start,
            len,
            words: core::marker::PhantomData,
        }
    }

    #[inline(always)]
    pub(super) fn len(&self) -> u32 {
        let ptx = cfg!(all(target_arch = "nvptx64", not(devclock_level_zero)));
        if ptx && self.origin.addr() & 15 != 0 {
            return 0;
        }
        self.len.min(u32::MAX as usize) as u32
    }

    /// Makes later indices count from `words` further on.
    #[inline(always)]
    pub(super) fn advance(&mut self, words: u32) {
        self.origin = self.origin.wrapping_add(words as usize);
    }

    /// # Safety
    ///
    /// The word is inside the buffer, and no other thread writes it.
    #[inline(always)]
    pub(super) unsafe fn get(&self, at: i32) -> u32 {
        // SAFETY: the caller's promise.
        unsafe { self.origin.offset(at as isize).read() }
    }

    /// # Safety
    ///
    /// The word is inside the buffer, and no other thread uses it.
    #[inline(always)]
    pub(super) unsafe fn set(&mut self, at: i32, word: u32) {
        // SAFETY: the caller's promise.
        unsafe { self.origin.offset(at as isize).write(word) }
    }
}

/// A slot's four words. Not an array, which rust-gpu would index through memory.
pub(super) type Slot = (u32, u32, u32, u32);

impl SpanBuffer<'_> {
    /// # Safety
    ///
    /// As [`get`](Self::get), for four words.
    #[inline(always)]
    pub(super) unsafe fn get_slot(&self, at: i32) -> Slot {
        let word = |i: i32| at.wrapping_add(i);
        // SAFETY: the caller's promise.
        unsafe {
            (
                self.get(at),
                self.get(word(1)),
                self.get(word(2)),
                self.get(word(3)),
            )
        }
    }

    /// Sets a word that any number of threads may set to the same value.
    ///
    /// # Safety
    ///
    /// The word is inside the buffer.
    #[inline(always)]
    pub(super) unsafe fn raise(&mut self, at: i32, word: u32) {
        #[cfg(all(
            target_has_atomic = "32",
            not(any(target_arch = "nvptx64", target_arch = "spirv"))
        ))]
        {
            use core::sync::atomic::{AtomicU32, Ordering};
            // SAFETY: the caller's promise; every access to this word in a kernel is this store.
            unsafe { AtomicU32::from_ptr(self.origin.offset(at as isize)) }
                .store(word, Ordering::Relaxed);
        }
        #[cfg(any(
            not(target_has_atomic = "32"),
            target_arch = "nvptx64",
            target_arch = "spirv"
        ))]
        // SAFETY: the caller's promise; on a GPU, one of several equal stores to a word wins whole.
        unsafe {
            self.set(at, word);
        }
    }
}

#[cfg(not(all(target_arch = "nvptx64", not(devclock_level_zero))))]
impl SpanBuffer<'_> {
    /// Writes a slot if it is `wanted`.
    ///
    /// # Safety
    ///
    /// If it is, as [`set`](Self::set), for four words from a multiple of 4.
    #[inline(always)]
    pub(super) unsafe fn set_slot(&mut self, at: i32, wanted: bool, slot: Slot) {
        if wanted {
            // SAFETY: the caller's promise.
            unsafe {
                self.set(at, slot.0);
                self.set(at.wrapping_add(1), slot.1);
                self.set(at.wrapping_add(2), slot.2);
                self.set(at.wrapping_add(3), slot.3);
            }
        }
    }
}

#[cfg(all(target_arch = "nvptx64", not(devclock_level_zero)))]
impl SpanBuffer<'_> {
    /// The same on PTX. The store is predicated, because ptxas overlaps no instructions across a
    /// branch. It takes two halves, so that clock reads land straight in its registers.
    #[inline(always)]
    pub(super) unsafe fn set_slot(&mut self, at: i32, wanted: bool, slot: Slot) {
        let half = |low: u32, high: u32| (high as u64) << 32 | low as u64;
        // SAFETY: the caller's promise, and `len` vouched for the alignment.
        unsafe {
            core::arch::asm!(
                "{{ .reg .pred wanted; .reg .u64 at;",
                "setp.ne.u32 wanted, {wanted}, 0;",
                "cvta.to.global.u64 at, {at};",
                "@wanted st.global.v2.u64 [at], {{{first}, {second}}}; }}",
                at = in(reg64) self.origin.wrapping_offset(at as isize),
                wanted = in(reg32) wanted as u32,
                first = in(reg64) half(slot.0, slot.1),
                second = in(reg64) half(slot.2, slot.3),
                options(nostack),
            );
        }
    }
}

#[cfg(all(target_pointer_width = "64", not(devclock_level_zero)))]
impl SpanBuffer<'_> {
    /// A second view, whose origin is `slots` slots away.
    #[inline(always)]
    pub(super) fn offset(&self, slots: isize) -> Self {
        Self {
            origin: self.origin.wrapping_offset(slots.wrapping_mul(4)),
            ..*self
        }
    }

    /// How many slots the origin is past `other`'s.
    #[inline(always)]
    pub(super) fn slots_past(&self, other: &Self) -> usize {
        self.origin.addr().wrapping_sub(other.origin.addr()) / 16
    }
}
