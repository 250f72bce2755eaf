//! A clock's rate as an exact ratio.

/// How fast a clock ticks: exactly `ticks` ticks in `nanos` nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rate {
    ticks: u64,
    nanos: u64,
}

impl Rate {
    /// One tick a nanosecond.
    pub const NANOSECOND: Self = Self { ticks: 1, nanos: 1 };
}
