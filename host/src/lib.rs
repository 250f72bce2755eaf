//! The host's side of devclock.

#[doc(hidden)]
pub mod atomic;
pub mod backend;
pub mod capture;
pub mod probe;
pub mod report;
pub mod samples;
pub mod time;
