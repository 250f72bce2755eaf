//! Tests across crates and devices. `cargo xtask test` builds the CLI and runs them.

mod cli_convert;
mod cli_devices;
mod probe;
mod reports;
mod conformance;
mod conformance_launch;
mod probe;
mod support;
#[cfg(feature = "vulkan")]
mod vulkan;
