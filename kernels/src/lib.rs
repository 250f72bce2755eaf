//! What time it is inside a kernel, on PTX, Vulkan SPIR-V, Level Zero SPIR-V and the CPU.
//!
//! ```
//! use devclock::{get_device_clock, tie};
//!
//! let start = get_device_clock();
//! let half = tie(tie(2.0_f32).recip());
//! let ticks = get_device_clock().wrapping_sub(start);
//! ```
//!
//! Readings are raw ticks; `devclock-host` turns them into nanoseconds. [`Recorder`] stores named
//! spans for its reports.
//!
//! The crate has no dependency, allocator, panic handler or reachable panic, so it drops into a
//! rust-cuda or rust-gpu kernel as it is. GPU targets need a nightly compiler.
#![no_std]
#![cfg_attr(
    any(
        all(target_arch = "nvptx64", not(devclock_level_zero)),
        target_arch = "spirv"
    ),
    feature(asm_experimental_arch)
)]

#[cfg(feature = "std")]
extern crate std;

mod clock;
mod name;
mod order;
mod recorder;
mod thread;
pub mod wire;

pub use clock::{
    Clock, Cycles, Device, HAS_CLOCK, HAS_DEVICE_WIDE_CLOCK, Reading, compute_unit,
    get_cycle_counter, get_device_clock, get_device_clock_words,
};
pub use name::Name;
pub use order::{Tie, Wait, tie, wait_for};
pub use recorder::{
    Eager, EagerKeepLast, KeepFirst, KeepLast, Lane, Mode, Off, OpenSpan, Recorder, Scope,
    SpanBuffer, Staged, Totals, TotalsOf, stage_words,
};
pub use thread::Thread;
