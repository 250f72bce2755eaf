//! The twins of the kernels in `peers/launches.cu`, which record into a log.

use core::arch::asm;

use devclock::{
    KeepFirst, Lane, Mode, Name, Off, Recorder, SpanBuffer, Staged, Thread, stage_words,
};

const LOAD: Name = Name::new::<0>();
const WORK: Name = Name::new::<1>();
const STORE: Name = Name::new::<2>();
const THREADS: u32 = 256;

/// # Safety
///
/// `data` has an element for each thread, and `log` is a log's handle or 0.
#[inline(always)]
unsafe fn phases<M: Mode>(mode: M, data: *mut f32, rounds: u32, log: u64) {
    let thread = Thread::current();
    // SAFETY: the caller's promise.
    unsafe {
        let lane = Lane::per_group(&thread, THREADS);
        let mut recorder = Recorder::with_mode(SpanBuffer::from_log(log), lane, mode);
        let mine = data.add((thread.block[0] * THREADS + thread.local[0]) as usize);
        recorder.lap(LOAD);
        let mut x = recorder.wait_for(mine.read());
        recorder.lap(WORK);
        // The two `asm!` keep LLVM and ptxas from unrolling the loop.
        let mut left = rounds;
        while left != 0 {
            asm!(".pragma \"nounroll\";", options(nomem, nostack));
            crate::work(&mut x, 0.5);
            left -= 1;
            asm!("// {}", inout(reg32) left, options(nomem, nostack));
        }
        recorder.lap(STORE);
        mine.write(x);
    }
}

macro_rules! kernels {
    ($($name:ident: $mode:expr;)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "ptx-kernel" fn $name(data: *mut f32, rounds: u32, log: u64) {
            // SAFETY: the benchmark and the tests pass what the body needs.
            unsafe { phases($mode, data, rounds, log) }
        }
    )+};
}

kernels! {
    logged_bare: Off;
    logged_staged: Staged::<1, { stage_words(3) }>::declare();
    logged_direct: KeepFirst;
}
