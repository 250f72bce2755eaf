//! Names for back ends and devices.

use std::{fmt, str::FromStr};

use super::DeviceError;

/// A way to reach devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// The host's own processor.
    Cpu,
    /// NVIDIA's driver.
    Cuda,
    /// Vulkan, through wgpu.
    Vulkan,
    /// oneAPI Level Zero.
    LevelZero,
    /// A [`Device`](super::Device) made by the program, such as a simulation. It is never listed.
    Custom,
}

impl Backend {
    /// The back ends that list devices, GPUs in order of preference.
    pub(super) const ALL: [Self; 4] = [Self::Cpu, Self::Cuda, Self::LevelZero, Self::Vulkan];
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cpu => "cpu",
            Self::Cuda => "cuda",
            Self::Vulkan => "vulkan",
            Self::LevelZero => "level-zero",
            Self::Custom => "custom",
        })
    }
}

/// A device's name: `cpu`, `cuda:N`, `vulkan:N` or `level-zero:N`. Without `:N` it is the first.
///
/// ```
/// use devclock_host::backend::{Backend, DeviceId};
///
/// assert_eq!("cuda:1".parse::<DeviceId>()?, DeviceId::new(Backend::Cuda, 1));
/// # Ok::<(), devclock_host::backend::DeviceError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct DeviceId {
    /// The back end.
    pub backend: Backend,
    /// The device's place in that back end's list.
    pub index: u32,
}

impl DeviceId {
    /// The host's processor.
    pub const CPU: Self = Self::new(Backend::Cpu, 0);

    /// Device `index` of a back end.
    pub const fn new(backend: Backend, index: u32) -> Self {
        Self { backend, index }
    }
}

impl fmt::Display for DeviceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::CPU {
            f.pad("cpu")
        } else {
            f.pad(&format!("{}:{}", self.backend, self.index))
        }
    }
}

impl FromStr for DeviceId {
    type Err = DeviceError;

    fn from_str(text: &str) -> Result<Self, DeviceError> {
        let plain = text.trim().to_ascii_lowercase().replace('_', "-");
        let (name, index) = plain.split_once(':').unwrap_or((&plain, "0"));
        let backend = Backend::ALL.into_iter().find(|b| b.to_string() == name);
        match (backend, index.parse()) {
            (Some(backend), Ok(index)) => Ok(Self::new(backend, index)),
            _ => Err(DeviceError::Invalid(format!(
                "{text:?} is not a device; write cpu, cuda:N, vulkan:N or level-zero:N"
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_parse_as_typed() {
        let id = |text: &str| text.parse::<DeviceId>().map(|id| id.to_string()).ok();
        assert_eq!(id("CPU").as_deref(), Some("cpu"));
        assert_eq!(id("vulkan").as_deref(), Some("vulkan:0"));
        assert_eq!(id("level_zero:2").as_deref(), Some("level-zero:2"));
        for wrong in ["", "gpu", "cuda:", "cuda:-1", "cuda:x", "custom:0"] {
            assert_eq!(id(wrong), None, "{wrong}");
        }
    }
}
