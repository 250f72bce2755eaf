//! The host's side of devclock.

pub mod backend;
pub mod capture;
pub mod report;
pub mod samples;
pub mod time;
