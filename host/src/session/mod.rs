//! All that touches a device for spans. Its items are public in [`capture`](crate::capture).

#[cfg(feature = "vulkan")]
mod frames;
mod launches;
mod log;
mod syncer;

#[cfg(feature = "vulkan")]
pub use frames::{Frame, FrameOptions, Frames};
pub use launches::{LaunchBuffer, Session};
pub use log::{Log, LogOptions, LogTotals};
pub use syncer::Syncer;
