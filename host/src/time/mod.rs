//! Ticks to nanoseconds, in integers. Nothing here needs a device.

mod rate;

pub use rate::Rate;
