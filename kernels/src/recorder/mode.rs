//! What a recorder keeps, and when it stores it.

use crate::clock::{HasClock, ThisTarget};
use crate::wire::{MODE_EAGER, MODE_KEEP_LAST, MODE_TOTALS};

pub(super) use sealed::Settings;

mod sealed {
    /// What a mode is made of. Unlike `Mode`, it holds on a target with no clock too, where the
    /// recorder's type must still exist.
    pub trait Settings {
        const BITS: u32;
        const ON: bool = !cfg!(feature = "spans-off");
    }
}

/// How a [`Recorder`](super::Recorder) records. Each lane notes its mode, so the host need not know.
pub trait Mode: Settings {}

macro_rules! modes {
    ($($(#[$doc:meta])+ $mode:ident = $bits:expr;)+) => {$(
        $(#[$doc])+
        #[derive(Clone, Copy, Debug)]
        pub struct $mode;

        impl Settings for $mode {
            const BITS: u32 = $bits;
        }

        impl Mode for $mode where for<'a> ThisTarget: HasClock<'a> {}
    )+};
}

modes! {
    /// The default, and the fastest. A span is stored once the next one has begun, and a full lane
    /// drops new spans.
    KeepFirst = 0;
    /// As [`KeepFirst`], but a full lane drops its oldest spans.
    KeepLast = MODE_KEEP_LAST;
    /// Stores each edge at once, so a kernel that exits or traps shows the span it was in. It takes
    /// anchors by itself. A full lane drops new spans.
    Eager = MODE_EAGER;
    /// As [`Eager`], but a full lane drops the spans that began first.
    EagerKeepLast = MODE_EAGER | MODE_KEEP_LAST;
    /// Keeps a count, sum, minimum and maximum for each name, in two slots, for loops of any length.
    /// Payloads are ignored, and a mark counts as a span of no length.
    Totals = MODE_TOTALS;
}

/// Records nothing and leaves no instruction. The `spans-off` feature makes every mode act so.
#[derive(Clone, Copy, Debug)]
pub struct Off;

impl Settings for Off {
    const BITS: u32 = 0;
    const ON: bool = false;
}

impl Mode for Off {}
