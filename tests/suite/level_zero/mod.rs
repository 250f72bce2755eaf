//! The Level Zero back end, through the real loader and tests/level_zero_driver.

mod arc;
mod faults;
mod rig;
mod sound;
mod translation;
