//! Statistics, comparisons and exports of a decoded capture.
//!
//! A [`View`] is a trace or a filtered part of one. It gives a [`Summary`], and has one writer for
//! each format. Writers buffer and flush their own output.

mod format;
mod occupancy;
mod self_time;
mod summary;
mod table;
#[cfg(test)]
mod testing;
mod text;
mod view;

pub use occupancy::{LastLane, LaunchStats};
pub use summary::{HostStats, NameCount, NameStats, SlowSpan, Summary};
pub use view::{FilterError, View};
