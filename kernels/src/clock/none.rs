//! A target with no clock. The bound on every public read keeps callers from getting here.

pub const HAS_CLOCK: bool = false;
pub const DEVICE_WIDE: bool = false;

unsafe extern "C" {
    /// Defined nowhere: were a read ever compiled, it would not link rather than invent a time.
    safe fn devclock_has_no_clock_on_this_target() -> !;
}

#[inline(always)]
pub fn device() -> (u32, u32) {
    devclock_has_no_clock_on_this_target()
}

pub use device as cycles;

#[inline(always)]
pub fn unit() -> u32 {
    crate::wire::NO_UNIT
}

#[inline(always)]
pub fn tie(word: u32) -> u32 {
    core::hint::black_box(word)
}

#[inline(always)]
pub fn wait(_: u32) {}
