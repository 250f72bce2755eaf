//! What the processor says about itself and the counter that `devclock` reads on it.

use crate::backend::ReportedClock;

pub(super) const NAME: &str = "time-stamp counter";

pub(super) fn processor_name() -> String {
    std::env::consts::ARCH.into()
}

pub(super) fn reported() -> ReportedClock {
    ReportedClock {
        valid_bits: Some(64),
        ..ReportedClock::default()
    }
}
