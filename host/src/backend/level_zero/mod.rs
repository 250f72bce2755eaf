//! oneAPI Level Zero, for Intel GPUs. It has run against the real loader, and not yet on a GPU.
//!
//! [`Timer`] serves programs with their own Level Zero code, and needs no feature. The back end is
//! reached through [`open`](super::open), and needs the `level-zero` feature.

#[cfg(feature = "level-zero")]
mod driver;
mod timer;

#[cfg(feature = "level-zero")]
pub(super) use driver::DRIVER;
pub use timer::Timer;
