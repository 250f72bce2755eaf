//! NVIDIA PTX, through rustc's own back end or rust-cuda.
//!
//! `%globaltimer` counts nanoseconds in steps that depend on the chip, and `%clock64` counts one
//! SM's cycles (PTX ISA, "Special Registers"). rust-cuda goes through LLVM 7, so this file keeps to
//! plain `asm!`. An `asm!` block that is not `pure` keeps its order with the others.

use core::arch::asm;

pub const HAS_CLOCK: bool = true;
pub const DEVICE_WIDE: bool = true;

macro_rules! read {
    ($instruction:literal) => {{
        let ticks: u64;
        // SAFETY: reads a special register that every supported chip has, and touches no memory.
        unsafe { asm!($instruction, out(reg64) ticks, options(nostack)) };
        (ticks as u32, (ticks >> 32) as u32)
    }};
}

#[inline(always)]
pub fn device() -> (u32, u32) {
    read!("mov.u64 {}, %globaltimer;")
}

#[inline(always)]
pub fn cycles() -> (u32, u32) {
    read!("mov.u64 {}, %clock64;")
}

#[inline(always)]
pub fn unit() -> u32 {
    let id: u32;
    // SAFETY: reads a special register and touches no memory.
    unsafe { asm!("mov.u32 {}, %smid;", out(reg32) id, options(nomem, nostack)) };
    id
}

#[inline(always)]
pub fn tie(mut word: u32) -> u32 {
    // SAFETY: a comment.
    unsafe { asm!("// tie {}", inout(reg32) word, options(nomem, nostack)) };
    word
}

macro_rules! xyz {
    ($register:literal) => {{
        let (x, y, z): (u32, u32, u32);
        // SAFETY: reads special registers that are constant for the thread.
        unsafe {
            asm!(concat!("mov.u32 {}, %", $register, ".x;"), out(reg32) x, options(pure, nomem, nostack));
            asm!(concat!("mov.u32 {}, %", $register, ".y;"), out(reg32) y, options(pure, nomem, nostack));
            asm!(concat!("mov.u32 {}, %", $register, ".z;"), out(reg32) z, options(pure, nomem, nostack));
        }
        [x, y, z]
    }};
}

#[inline(always)]
pub fn thread() -> crate::Thread {
    crate::Thread::new(xyz!("nctaid"), xyz!("ntid"), xyz!("ctaid"), xyz!("tid"))
}
