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
/// let (warp, block) = (Lane::per_warp(&thread), Lane::per_block(&thread));
/// assert_eq!((warp.index(), warp.is_writer()), (2 * 4 + 2, true));
/// assert_eq!((block.index(), block.is_writer()), (2, false));
/// ```
// Nothing is computed until a recorder asks, so one that is off cannot disturb the kernel's own
// index arithmetic.
#[derive(Clone, Copy, Debug)]
pub struct Lane {
    thread: Thread,
    size: u32,
}

impl Lane {
    /// Lane `index`. Exactly one thread of a launch may be its `writer`.
    #[inline(always)]
    pub const fn new(index: u32, writer: bool) -> Self {
        let local = if writer { 0 } else { 1 };
        Self::per_block(&Thread::new(
            [u32::MAX, 1, 1],
            [2, 1, 1],
            [index, 0, 0],
            [local, 0, 0],
        ))
    }

    /// A lane for each thread.
    #[inline(always)]
    pub const fn per_thread(thread: &Thread) -> Self {
        Self::per_group(thread, 1)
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
        Self {
            thread: *thread,
            size,
        }
    }

    /// A lane for each block, written by its first thread.
    #[inline(always)]
    pub const fn per_block(thread: &Thread) -> Self {
        Self::per_group(thread, 1 << 31)
    }

    #[inline(always)]
    const fn group_of(&self, local: u32) -> u32 {
        match local.checked_div(self.size) {
            Some(group) => group,
            None => local,
        }
    }

    /// The lane's number, block after block; `u32::MAX` if it does not fit.
    #[inline(always)]
    pub const fn index(&self) -> u32 {
        let groups = self
            .group_of(self.thread.block_threads().wrapping_sub(1))
            .wrapping_add(1);
        index_step(
            self.thread.block_index(),
            groups,
            self.group_of(self.thread.local_index()),
        )
    }

    /// Whether this thread writes the lane.
    #[inline(always)]
    pub const fn is_writer(&self) -> bool {
        self.size == 0 || self.thread.local_index().is_multiple_of(self.size)
    }
}
