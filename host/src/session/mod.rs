//! All that touches a device for spans. Its items are public in [`capture`](crate::capture).

mod launches;
mod log;
mod syncer;

pub use launches::{LaunchBuffer, Session};
pub use log::{Log, LogOptions, LogTotals};
pub use syncer::Syncer;
