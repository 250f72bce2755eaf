//! What can go wrong with a device.

use std::time::Duration;

use super::{Backend, DeviceId};

/// A failure of a back end. Each message names the cause and, where there is one, the fix.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DeviceError {
    /// The back end is not compiled in, or its driver or devices are missing.
    #[error("{backend} is not available: {reason}")]
    #[non_exhaustive]
    Unavailable {
        /// Which one.
        backend: Backend,
        /// The cause and the fix.
        reason: String,
    },
    /// The back end works and has no device of that number.
    #[error("there is no device {0}; `devclock devices` lists those there are")]
    NoSuchDevice(DeviceId),
    /// The device lacks something that the call needs.
    #[error("{0}")]
    Unsupported(String),
    /// The call is wrong: an unknown kernel, a bad grid, another device's buffer.
    #[error("{0}")]
    Invalid(String),
    /// The module did not compile or load. The text holds the driver's log.
    #[error("the module did not load: {0}")]
    Module(String),
    /// The device was still working when the wait's limit passed.
    #[error("the device did not finish within {0:?}; shorten the kernel or allow it longer")]
    Timeout(Duration),
    /// The driver reported a failure.
    #[error("{0}")]
    Driver(String),
}

impl DeviceError {
    /// The message without the back end's name, for a list that shows the name beside it.
    pub(super) fn reason(self) -> String {
        match self {
            Self::Unavailable { reason, .. } => reason,
            other => other.to_string(),
        }
    }
}
