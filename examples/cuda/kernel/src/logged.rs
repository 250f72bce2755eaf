//! The same kernel for a log, which any number of launches share.

use devclock::{Lane, Recorder, SpanBuffer, Thread, tie};

use crate::{count_steps, names};

/// # Safety
///
/// `out` has an element for each thread, and `log` is a log's handle or 0.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn collatz_logged(out: *mut u32, log: u64) {
    let thread = Thread::current();
    // SAFETY: the caller's promise.
    let spans = unsafe { SpanBuffer::from_log(log) };
    let mut recorder = Recorder::new(spans, Lane::per_block(&thread));
    let index = thread.global_index();
    recorder.lap(names::COUNT);
    let steps = tie(count_steps(tie(index + 1)));
    recorder.lap(names::STORE);
    // SAFETY: the caller's promise.
    unsafe { out.add(index as usize).write(steps) };
}
