//! Entry points for PTX and Level Zero. Whoever launches one passes buffers that are long enough.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::operations::{self, RESULTS, Settings};

#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn two_reads(out: &mut [u64; 2]) {
    *out = [devclock::get_device_clock(), devclock::get_device_clock()];
}

#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn operate(
    inputs: *const [u64; 2],
    outputs: *mut [u64; RESULTS],
    settings: Settings,
    flag: bool,
) {
    let thread = devclock::Thread::current().global_index() as usize;
    // SAFETY: each thread has an element of its own.
    unsafe {
        operations::all(
            &*inputs.add(thread),
            &mut *outputs.add(thread),
            settings,
            flag,
        )
    }
}

#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn tally(counters: &[AtomicU32; 4]) {
    let thread = devclock::Thread::current().global_index();
    // ptxas drops a read that nothing uses, which is no fault.
    let _ = devclock::get_cycle_counter();
    counters[0].fetch_add(thread, Relaxed);
    counters[1].fetch_max(thread, Relaxed);
    counters[2].fetch_or(1 << (thread % 32), Relaxed);
    counters[3].swap(7, Relaxed);
}

#[cfg(feature = "pure-read")]
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn careless(out: &mut [u64; 2]) {
    for reading in out {
        // SAFETY: reads a special register. `pure` is the mistake.
        unsafe {
            core::arch::asm!(
                "mov.u64 {}, %clock64;",
                out(reg64) * reading,
                options(pure, nomem)
            )
        };
    }
}

#[cfg(feature = "can-panic")]
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn unchecked(out: &mut [u32; 2], index: usize) {
    out[index] = 1;
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    #[cfg(feature = "can-panic")]
    {
        unsafe extern "C" {
            safe fn this_kernel_can_panic() -> !;
        }
        this_kernel_can_panic()
    }
    #[cfg(not(feature = "can-panic"))]
    loop {}
}
