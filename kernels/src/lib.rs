//! What time it is inside a kernel.
#![no_std]
#![cfg_attr(
    any(target_arch = "nvptx64", target_arch = "spirv"),
    feature(asm_experimental_arch)
)]

#[cfg(feature = "std")]
extern crate std;

mod clock;
mod thread;
pub mod wire;

pub use clock::{
    Clock, Cycles, Device, HAS_CLOCK, HAS_DEVICE_WIDE_CLOCK, Reading, Tie, compute_unit,
    get_cycle_counter, get_device_clock, get_device_clock_words, tie,
};
pub use thread::Thread;
