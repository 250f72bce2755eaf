//! Every version of the span buffer, the raw dump and the capture file: bytes to plain structs, and back.
//!
//! docs/formats.md is the specification. The structs of a released version are frozen, so a change to
//! a type that the library uses elsewhere cannot change a file.

pub mod block;
pub mod buffer;
pub mod dump;
mod error;
pub mod file;
pub mod lane;
pub mod log;
pub mod packed;
pub mod runs;
mod shape;
pub mod tables;

pub use error::{FormatError, check_range};
pub use shape::{LEAST_BITS, Shape};

/// An anchor or a record.
pub type Slot = [u32; 4];

/// Refuses more span names than a kernel can have.
pub fn check_name_count(count: u64) -> Result<(), FormatError> {
    check_range(
        "a kernel's names",
        count,
        0,
        devclock::wire::MAX_NAMES.into(),
    )
}

pub fn wide(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}
