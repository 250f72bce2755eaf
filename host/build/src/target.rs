//! The forms that a crate compiles to.

use std::{fmt, str::FromStr};

use crate::Error;

/// What to compile for. `NAME` below is the library's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// `ptx`: writes `NAME.ptx`, for CUDA.
    Ptx,
    /// `vulkan`: writes `NAME.vulkan.spv`, through rust-gpu.
    Vulkan,
    /// `level-zero`: writes `NAME.level-zero.spv`, which reads the clock with `OpReadClockKHR`, and
    /// `NAME.level-zero-intel.spv`, which calls Intel's builtin.
    LevelZero,
}

impl Target {
    pub(crate) const ALL: &[Self] = &[Self::Ptx, Self::Vulkan, Self::LevelZero];

    /// How the names of its modules end.
    pub(crate) fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::Ptx => &["ptx"],
            Self::Vulkan => &["vulkan.spv"],
            Self::LevelZero => &["level-zero.spv", "level-zero-intel.spv"],
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ptx => "ptx",
            Self::Vulkan => "vulkan",
            Self::LevelZero => "level-zero",
        })
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.to_ascii_lowercase().replace('_', "-").as_str() {
            "ptx" | "cuda" => Ok(Self::Ptx),
            "vulkan" => Ok(Self::Vulkan),
            "level-zero" => Ok(Self::LevelZero),
            _ => Err(Error::Invalid(format!(
                "{text:?} is not a target; write ptx, vulkan or level-zero"
            ))),
        }
    }
}
