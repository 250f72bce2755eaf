//! The kernels that devclock measures and demonstrates devices with.
//!
//! Each body is written once. [`kernels!`] gives it an entry point on every target, and
//! `cargo xtask build-kernels` compiles them into `host/artifacts`. None uses a 64-bit integer on
//! Vulkan, so the module loads on devices without them.
//!
//! This crate serves `devclock-host` and has no stable interface of its own.
#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx))]

#[macro_use]
mod entry;
mod global;

pub mod clocks;
pub mod probe;

pub use global::Global;

kernels! {
    time_work: threads(1) buffers(out: u32 = 0) values(rounds) => clocks::time_work;
    read_series: threads(32) buffers(out: u32 = 0) values(count, rounds) => clocks::read_series;
    read_cost: threads(1) buffers(out: u32 = 0) values(rounds) => probe::read_cost;
    #[cfg(not(any(target_arch = "spirv", devclock_level_zero)))]
    pong: threads(1) buffers(memory: u32 = 0) values(patience) => probe::pong;
}

#[cfg(target_arch = "nvptx64")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe extern "C" {
        /// Defined nowhere, so a kernel that can reach a panic fails to build.
        safe fn a_sample_kernel_can_panic() -> !;
    }
    a_sample_kernel_can_panic()
}
