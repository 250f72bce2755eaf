//! Who writes which part of the buffer.

use crate::Thread;
use crate::thread::index_step;

/// A part of the span buffer, and whether this thread is its one writer.
///
/// Every thread of a warp or block can run the same recording code: the others write nothing.
///
/// ```
/// use devclock::{Lane, Thread};
///
/// let thread = Thread::new([8, 1, 1], [128, 1, 1], [2, 0, 0], [64, 0, 0]);
/// assert_eq!(Lane::per_warp(&thread), Lane::new(2 * 4 + 2, true));
/// assert_eq!(Lane::per_block(&thread), Lane::new(2, false));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lane {
    pub(super) index: u32,
    pub(super) writer: bool,
}

impl Lane {
    /// Lane `index`. Exactly one thread of a launch may be its `writer`.
    #[inline(always)]
    pub const fn new(index: u32, writer: bool) -> Self {
        Self { index, writer }
    }

    /// A lane for each thread.
    #[inline(always)]
    pub const fn per_thread(thread: &Thread) -> Self {
        Self::new(thread.global_index(), true)
    }

    /// A lane for each 32 threads of a block.
    #[inline(always)]
    pub const fn per_warp(thread: &Thread) -> Self {
        Self::per_group(thread, 32)
    }

    /// A lane for each `size` threads of a block, written by the first: a subgroup, or a warp group
    /// of 128. A block has `threads.div_ceil(size)` lanes, and a size of 0 counts as 1.
    #[inline(always)]
    pub const fn per_group(thread: &Thread, size: u32) -> Self {
        let size = if size == 0 { 1 } else { size };
        let local = thread.local_index();
        let groups = (thread.block_threads().wrapping_sub(1) / size).wrapping_add(1);
        let group = local / size;
        let first = group.wrapping_mul(size) == local;
        Self::new(index_step(thread.block_index(), groups, group), first)
    }

    /// A lane for each block, written by its first thread.
    #[inline(always)]
    pub const fn per_block(thread: &Thread) -> Self {
        Self::new(thread.block_index(), thread.local_index() == 0)
    }
}
