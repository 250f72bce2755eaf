//! Why bytes could not be read.

#[derive(Clone, Debug, thiserror::Error)]
pub enum FormatError {
    #[error("the file is empty")]
    Empty,
    #[error("the file is not a devclock capture or raw dump")]
    Foreign,
    #[error("the {format} has version {found}, and {known} is the newest that is known")]
    Newer {
        format: &'static str,
        found: u32,
        known: u32,
    },
    #[error("the raw dump {fault}")]
    Dump { fault: &'static str },
    #[error("the raw dump has the unknown clock kind {kind}")]
    ClockKind { kind: u32 },
    #[error("{what} must be from {least} to {most}, not {value}")]
    OutOfRange {
        what: &'static str,
        value: u64,
        least: u64,
        most: u64,
    },
    #[error(
        "{lanes} lanes of {capacity} spans need {gib} GiB and a span buffer must be under 16; use \
         fewer lanes, a smaller capacity, or totals mode"
    )]
    TooLarge { lanes: u32, capacity: u32, gib: u64 },
}

/// Refuses a `value` outside `least..=most`.
pub fn check_range(
    what: &'static str,
    value: u64,
    least: u64,
    most: u64,
) -> Result<(), FormatError> {
    if (least..=most).contains(&value) {
        return Ok(());
    }
    Err(FormatError::OutOfRange {
        what,
        value,
        least,
        most,
    })
}
