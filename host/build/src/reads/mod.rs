//! Checks that no compiler merged a clock read with another or took it out of its loop.
//!
//! Counting reads is not enough: unrolling adds some, and dead code and shared tails remove some.

pub mod flow;
pub mod kernel_spirv;
pub mod markers;
pub mod nvidia;
