//! Memory that a block's threads share, on PTX and Vulkan.

#[cfg(target_arch = "spirv")]
use spirv_std::arch::IndexUnchecked;

use crate::Quad;

/// `N` quads of shared memory, `N` being a power of two. Indices wrap, so no access leaves it.
pub struct Shared<'a, const N: usize> {
    #[cfg(target_arch = "spirv")]
    quads: &'a mut [Quad; N],
    #[cfg(target_arch = "nvptx64")]
    address: u32,
    #[cfg(target_arch = "nvptx64")]
    quads: core::marker::PhantomData<&'a mut [Quad; N]>,
}

#[cfg(target_arch = "spirv")]
impl<'a, const N: usize> Shared<'a, N> {
    #[inline(always)]
    pub fn new(quads: &'a mut [Quad; N]) -> Self {
        Self { quads }
    }

    #[inline(always)]
    pub fn get(&self, index: u32) -> Quad {
        // SAFETY: the index is below N. A check would put an exit in the multiply's inner loop.
        unsafe { *self.quads.index_unchecked(index as usize % N) }
    }

    #[inline(always)]
    pub fn set(&mut self, index: u32, quad: Quad) {
        // SAFETY: as in `get`.
        unsafe { *self.quads.index_unchecked_mut(index as usize % N) = quad };
    }
}

#[cfg(target_arch = "nvptx64")]
impl<const N: usize> Shared<'_, N> {
    #[inline(always)]
    pub fn declare() -> Self {
        let address: u32;
        // SAFETY: declares the memory, which lasts as long as the block, and takes its address.
        unsafe {
            core::arch::asm!(
                "{{ .shared .align 16 .b8 quads[{bytes}]; mov.u32 {address}, quads; }}",
                bytes = const N * size_of::<Quad>(),
                address = out(reg32) address,
                options(nomem, nostack),
            );
        }
        Self {
            address,
            quads: core::marker::PhantomData,
        }
    }

    #[inline(always)]
    fn at(&self, index: u32) -> u32 {
        self.address
            .wrapping_add(index % N as u32 * size_of::<Quad>() as u32)
    }

    #[inline(always)]
    pub fn get(&self, index: u32) -> Quad {
        let mut quad = Quad::default();
        // SAFETY: `at` stays inside the declared memory.
        unsafe {
            core::arch::asm!(
                "ld.shared.v4.f32 {{{}, {}, {}, {}}}, [{}];",
                out(reg32) quad.0, out(reg32) quad.1, out(reg32) quad.2, out(reg32) quad.3,
                in(reg32) self.at(index),
                options(nostack, readonly),
            );
        }
        quad
    }

    #[inline(always)]
    pub fn set(&mut self, index: u32, quad: Quad) {
        // SAFETY: `at` stays inside the declared memory.
        unsafe {
            core::arch::asm!(
                "st.shared.v4.f32 [{}], {{{}, {}, {}, {}}};",
                in(reg32) self.at(index),
                in(reg32) quad.0, in(reg32) quad.1, in(reg32) quad.2, in(reg32) quad.3,
                options(nostack),
            );
        }
    }
}

/// Waits for the block's threads, and for their writes.
#[inline(always)]
pub fn barrier() {
    #[cfg(target_arch = "spirv")]
    spirv_std::arch::workgroup_memory_barrier_with_group_sync();
    #[cfg(target_arch = "nvptx64")]
    // SAFETY: a barrier; the kernels here reach it with all their threads.
    unsafe {
        core::arch::asm!("bar.sync 0;", options(nostack));
    }
}
