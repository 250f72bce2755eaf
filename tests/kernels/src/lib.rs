//! A kernel crate as a user would write it, for the tests of `devclock-build`.
#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx, core_float_math))]
#![cfg_attr(
    all(target_arch = "nvptx64", feature = "pure-read"),
    feature(asm_experimental_arch)
)]

#[cfg(target_arch = "nvptx64")]
mod entries;
#[cfg(not(target_arch = "spirv"))]
pub mod operations;

/// Reads the clock twice, as 64-bit integers.
#[cfg(target_arch = "spirv")]
#[spirv_std::spirv(compute(threads(1)))]
pub fn two_reads(#[spirv(storage_buffer, descriptor_set = 0, binding = 0)] out: &mut [u64]) {
    out[0] = devclock::get_device_clock();
    out[1] = devclock::get_device_clock();
}
