//! A buffer that all threads of a launch share.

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
        return self.elements[index as usize];
        #[cfg(not(target_arch = "spirv"))]
        return self.elements[index as usize].get();
    }

    /// Writes the element at `index`.
    #[inline(always)]
    pub fn set(&mut self, index: u32, value: T) {
        if (index as usize) < self.elements.len() {
            #[cfg(target_arch = "spirv")]
            {
                self.elements[index as usize] = value;
            }
            #[cfg(not(target_arch = "spirv"))]
            self.elements[index as usize].set(value);
        }
    }
}

impl Global<'_, u32> {
    /// Writes a clock reading, low word first, as the `index`th `u64` of the buffer.
    #[inline(always)]
    pub fn set_reading<C: devclock::Clock>(&mut self, index: u32, reading: devclock::Reading<C>) {
        let words = reading.words();
        self.set(index.wrapping_mul(2), words[0]);
        self.set(index.wrapping_mul(2).wrapping_add(1), words[1]);
    }
}
