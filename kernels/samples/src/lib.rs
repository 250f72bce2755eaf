//! The kernels that devclock measures and demonstrates devices with.
//!
//! Each body is written once. `kernels!` gives it an entry point on every target, and
//! `cargo xtask build-kernels` compiles them into `host/artifacts`. None uses a 64-bit integer on
//! Vulkan, so the module loads on devices without them.
//!
//! This crate serves `devclock-host` and has no stable interface of its own.
#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx))]
// The matrix multiply needs shared memory and a fused multiply-add.
#![cfg_attr(
    all(target_arch = "nvptx64", not(devclock_level_zero)),
    feature(asm_experimental_arch)
)]
#![cfg_attr(
    all(
        any(target_arch = "nvptx64", target_arch = "spirv"),
        not(devclock_level_zero)
    ),
    feature(core_intrinsics),
    allow(internal_features)
)]

#[macro_use]
mod entry;
mod global;

pub mod clocks;
pub mod demo;
pub mod matmul;
pub mod probe;
pub mod reduce;
#[cfg(all(
    any(target_arch = "nvptx64", target_arch = "spirv"),
    not(devclock_level_zero)
))]
mod shared;
pub mod spans;

pub use global::{Global, Quad};
#[cfg(all(
    any(target_arch = "nvptx64", target_arch = "spirv"),
    not(devclock_level_zero)
))]
use shared::Shared;

kernels! {
    time_work: threads(1) buffers(out: u32 = 0) values(rounds) => clocks::time_work;
    read_series: threads(32) buffers(out: u32 = 0) values(count, rounds) => clocks::read_series;
    read_cost: threads(1) buffers(out: u32 = 0) values(rounds) => probe::read_cost;
    #[cfg(not(any(target_arch = "spirv", devclock_level_zero)))]
    pong: threads(1) buffers(memory: u32 = 0) values(patience) => probe::pong;

    mandelbrot: threads(32) buffers(spans: u32 = 0, image: u32 = 1) values(rows, interleave) => demo::mandelbrot;
    partial_sums: threads(64) buffers(spans: u32 = 0, input: u32 = 1, sums: u32 = 2) values(count) => reduce::partial_sums;
    #[cfg(all(any(target_arch = "nvptx64", target_arch = "spirv"), not(devclock_level_zero)))]
    matmul_spans: threads(256) buffers(spans: u32 = 0, a: Quad = 1, b: Quad = 2, c: Quad = 3) values(size)
        shared(tiles: matmul::SHARED_QUADS) => matmul::with_spans;
    #[cfg(all(any(target_arch = "nvptx64", target_arch = "spirv"), not(devclock_level_zero)))]
    matmul_off: threads(256) buffers(spans: u32 = 0, a: Quad = 1, b: Quad = 2, c: Quad = 3) values(size)
        shared(tiles: matmul::SHARED_QUADS) => matmul::without_spans;

    spans_keep_first: threads(64) buffers(spans: u32 = 0, out: u32 = 1) values(count, rounds) => spans::keep_first;
    spans_keep_last: threads(64) buffers(spans: u32 = 0, out: u32 = 1) values(count, rounds) => spans::keep_last;
    spans_eager: threads(64) buffers(spans: u32 = 0, out: u32 = 1) values(count, rounds) => spans::eager;
    spans_eager_keep_last: threads(64) buffers(spans: u32 = 0, out: u32 = 1) values(count, rounds) => spans::eager_keep_last;
    spans_totals: threads(64) buffers(spans: u32 = 0, out: u32 = 1) values(count, rounds) => spans::totals;
    spans_totals_of: threads(64) buffers(spans: u32 = 0, out: u32 = 1) values(count, rounds) => spans::totals_of;
    spans_laps: threads(64) buffers(spans: u32 = 0, out: u32 = 1) values(count, every, mask) => spans::laps;
    spans_staged: threads(64) buffers(spans: u32 = 0, out: u32 = 1) values(count) stage(stage: spans::Stage) => spans::staged;
    #[cfg(all(any(target_arch = "nvptx64", target_arch = "spirv"), not(devclock_level_zero)))]
    spans_barrier: threads(64) buffers(spans: u32 = 0) values(cycles) => spans::barrier;
    spans_off: threads(64) buffers(spans: u32 = 0, out: u32 = 1) values(count, rounds) => spans::off;
    spans_shapes: threads(64) buffers(spans: u32 = 0) values(early) => spans::shapes;
    spans_leave: threads(64) buffers(spans: u32 = 0) values(eager, trap) => spans::leave;
    spans_wait: threads(1) buffers(spans: u32 = 0, out: u32 = 1) values(ticks, tries) => spans::wait;
    spans_empty: threads(1) buffers(spans: u32 = 0) values(count) => spans::empty;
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
