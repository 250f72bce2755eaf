//! The CPU.
//!
//! x86-64 reads the time-stamp counter. `rdtsc` does not wait for earlier instructions, so a
//! reading can be early by the depth of the pipeline; a fence would double its cost. aarch64 reads
//! the virtual counter after an `isb`, without which the read may be speculated far ahead.

pub const HAS_CLOCK: bool = true;
pub const DEVICE_WIDE: bool = true;

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn read() -> (u32, u32) {
    let (low, high): (u32, u32);
    // SAFETY: every x86-64 processor has `rdtsc`, which writes these two registers and no memory.
    unsafe {
        core::arch::asm!("rdtsc", out("eax") low, out("edx") high, options(nostack, preserves_flags));
    }
    (low, high)
}

#[cfg(target_arch = "aarch64")]
#[inline(always)]
fn read() -> (u32, u32) {
    let ticks: u64;
    // SAFETY: reads a counter that operating systems leave open to user code, and no memory.
    unsafe {
        core::arch::asm!("isb", "mrs {}, cntvct_el0", out(reg) ticks, options(nostack, preserves_flags));
    }
    (ticks as u32, (ticks >> 32) as u32)
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn read() -> (u32, u32) {
    use std::{sync::OnceLock, time::Instant};
    static FIRST: OnceLock<Instant> = OnceLock::new();
    let ticks = FIRST.get_or_init(Instant::now).elapsed().as_nanos();
    (ticks as u32, (ticks >> 32) as u32)
}

#[inline(always)]
pub fn device() -> (u32, u32) {
    read()
}

#[inline(always)]
pub fn cycles() -> (u32, u32) {
    read()
}

#[inline(always)]
pub fn unit() -> u32 {
    crate::wire::NO_UNIT
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[inline(always)]
pub fn tie(word: u32) -> u32 {
    let mut register = u64::from(word);
    // SAFETY: a comment.
    unsafe {
        core::arch::asm!("/* {} */", inout(reg) register, options(nomem, nostack, preserves_flags));
    }
    register as u32
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
#[inline(always)]
pub fn tie(word: u32) -> u32 {
    core::hint::black_box(word)
}

#[inline(always)]
pub fn wait(word: u32) {
    // SAFETY: every x86-64 processor has this fence, which waits for earlier instructions.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        core::arch::asm!("/* {:e} */ lfence", in(reg) word, options(nostack, preserves_flags));
    }
    // SAFETY: a branch to the next instruction. A read's `isb` waits until it is decided.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        core::arch::asm!("cbz {:w}, 2f", "2:", in(reg) word, options(nostack, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    core::hint::black_box(word);
}
