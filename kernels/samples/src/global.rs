//! A buffer that all threads of a launch share.

#[cfg(not(any(target_arch = "spirv", target_arch = "nvptx64")))]
use core::sync::atomic::{AtomicU32, Ordering};

/// A buffer in device memory. Reads past its end give zero and writes there are dropped, so no
/// access can panic.
pub struct Global<'a, T> {
    #[cfg(target_arch = "spirv")]
    elements: &'a mut [T],
    #[cfg(not(target_arch = "spirv"))]
    elements: &'a [core::cell::Cell<T>],
}

#[cfg(target_arch = "spirv")]
impl<'a, T: Copy + Default> Global<'a, T> {
    /// Wraps a storage buffer.
    #[inline(always)]
    pub fn new(elements: &'a mut [T]) -> Self {
        Self { elements }
    }
}

#[cfg(not(target_arch = "spirv"))]
impl<T: Copy + Default> Global<'_, T> {
    /// Wraps `len` elements at `start`.
    ///
    /// # Safety
    ///
    /// The memory outlives the result, and no element that one thread writes is used by another.
    #[inline(always)]
    pub unsafe fn from_raw_parts(start: *mut T, len: usize) -> Self {
        // SAFETY: the caller's promise; `Cell<T>` has the layout of `T` and allows aliasing.
        let elements = unsafe { core::slice::from_raw_parts(start.cast(), len) };
        Self { elements }
    }
}

impl<T: Copy + Default> Global<'_, T> {
    /// The element at `index`.
    #[inline(always)]
    pub fn get(&self, index: u32) -> T {
        if index as usize >= self.elements.len() {
            return T::default();
        }
        #[cfg(target_arch = "spirv")]
        // SAFETY: checked above. rust-gpu would keep a second check, as an exit from the kernel.
        return unsafe { *self.elements.get_unchecked(index as usize) };
        #[cfg(not(target_arch = "spirv"))]
        return self.elements[index as usize].get();
    }

    /// Writes the element at `index`.
    #[inline(always)]
    pub fn set(&mut self, index: u32, value: T) {
        if (index as usize) < self.elements.len() {
            #[cfg(target_arch = "spirv")]
            // SAFETY: checked above.
            unsafe {
                *self.elements.get_unchecked_mut(index as usize) = value;
            }
            #[cfg(not(target_arch = "spirv"))]
            self.elements[index as usize].set(value);
        }
    }
}

/// Four floats that are loaded and stored as one.
#[derive(Clone, Copy, Default)]
#[cfg_attr(target_arch = "spirv", rust_gpu::vector::v1)]
#[repr(C, align(16))]
pub struct Quad(pub f32, pub f32, pub f32, pub f32);

impl<'a> Global<'a, u32> {
    /// The buffer as a recorder takes it.
    #[inline(always)]
    pub fn into_spans(self) -> devclock::SpanBuffer<'a> {
        #[cfg(target_arch = "spirv")]
        return devclock::SpanBuffer::new(self.elements);
        #[cfg(not(target_arch = "spirv"))]
        {
            let start = self.elements.as_ptr().cast::<u32>().cast_mut();
            // SAFETY: the promise that made `self`, which this uses up; the words are cells.
            unsafe { devclock::SpanBuffer::from_raw_parts(start, self.elements.len()) }
        }
    }

    /// Writes a clock reading, low word first, as the `index`th `u64` of the buffer.
    #[inline(always)]
    pub fn set_reading<C: devclock::Clock>(&mut self, index: u32, reading: devclock::Reading<C>) {
        let words = reading.words();
        self.set(index.wrapping_mul(2), words[0]);
        self.set(index.wrapping_mul(2).wrapping_add(1), words[1]);
    }
}

/// Words that the host uses while the kernel runs.
#[cfg(not(any(target_arch = "spirv", devclock_level_zero)))]
impl Global<'_, u32> {
    /// Reads a word that the host writes. A clock read that follows is not taken before it.
    #[inline(always)]
    pub fn poll(&self, index: u32) -> u32 {
        let Some(word) = self.elements.get(index as usize) else {
            return 0;
        };
        // SAFETY: the word is aligned and in the buffer, and the host writes it atomically.
        #[cfg(target_arch = "nvptx64")]
        let value = unsafe { word.as_ptr().read_volatile() };
        // SAFETY: as above.
        #[cfg(not(target_arch = "nvptx64"))]
        let value = unsafe { AtomicU32::from_ptr(word.as_ptr()) }.load(Ordering::Acquire);
        // SAFETY: every x86-64 processor has this fence, without which `rdtsc` can overtake the load.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            core::arch::x86_64::_mm_lfence();
        }
        value
    }

    /// Writes a word that the host is watching.
    #[inline(always)]
    pub fn signal(&mut self, index: u32, value: u32) {
        if let Some(word) = self.elements.get(index as usize) {
            // SAFETY: the word is aligned and in the buffer, and the host reads it atomically.
            unsafe {
                #[cfg(target_arch = "nvptx64")]
                word.as_ptr().write_volatile(value);
                #[cfg(not(target_arch = "nvptx64"))]
                AtomicU32::from_ptr(word.as_ptr()).store(value, Ordering::Release);
            }
        }
    }
}
