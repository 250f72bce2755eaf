//! Why a capture could not be made, read or written.

use std::io;
use std::path::PathBuf;

use crate::backend::DeviceError;
use crate::format::FormatError;
use crate::probe::ProbeError;

/// A failure that leaves nothing to decode. Partial damage is a [`Problem`](super::Problem) instead.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CaptureError {
    /// The file could not be read or written.
    #[error("cannot {action} {}: {cause}", path.display())]
    #[non_exhaustive]
    Io {
        /// `read` or `write`.
        action: &'static str,
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The input is empty, or is neither a capture nor a raw dump.
    #[error("{0}")]
    Foreign(String),
    /// A later release of devclock wrote the input.
    #[error(
        "the {format} has version {found} and this devclock reads up to {known}; update devclock"
    )]
    #[non_exhaustive]
    Newer {
        /// Which format.
        format: &'static str,
        /// The input's version.
        found: u32,
        /// The newest that this release reads.
        known: u32,
    },
    /// The input is cut or damaged so that nothing of it can be used.
    #[error("{0}")]
    Damaged(String),
    /// The call is wrong, or past one of the limits.
    #[error("{0}")]
    Invalid(String),
    /// The device failed.
    #[error(transparent)]
    Device(#[from] DeviceError),
    /// The device's clocks could not be measured.
    #[error(transparent)]
    Probe(#[from] ProbeError),
}

impl From<FormatError> for CaptureError {
    fn from(error: FormatError) -> Self {
        match error {
            FormatError::Empty | FormatError::Foreign => Self::Foreign(error.to_string()),
            FormatError::Newer {
                format,
                found,
                known,
            } => Self::Newer {
                format,
                found,
                known,
            },
            FormatError::Dump { .. } | FormatError::ClockKind { .. } => {
                Self::Damaged(error.to_string())
            }
            FormatError::OutOfRange { .. } | FormatError::TooLarge { .. } => {
                Self::Invalid(error.to_string())
            }
        }
    }
}
