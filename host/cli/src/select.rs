//! The `--device` option.

use std::path::Path;

use devclock_host::backend::{self, Device, DeviceId, DeviceInfo};

use crate::ui;

#[derive(clap::Args)]
pub struct DeviceOption {
    /// cpu, cuda:N, vulkan:N or level-zero:N [default: a GPU, else cpu]
    #[arg(long, short, value_name = "ID")]
    device: Option<DeviceId>,
}

impl DeviceOption {
    pub fn open(&self) -> anyhow::Result<Box<dyn Device>> {
        if let Some(id) = self.device {
            return Ok(backend::open(id)?);
        }
        let device = backend::open_default()?;
        if !cfg!(feature = "cuda") && has_nvidia_driver() {
            ui::warn(format_args!(
                "NVIDIA's driver is installed and this build lacks CUDA, so {} is used; \
                 rebuild with `--features cuda`",
                device.info().id
            ));
        }
        Ok(device)
    }
}

fn has_nvidia_driver() -> bool {
    let signs: &[&str] = if cfg!(windows) {
        &[r"C:\Windows\System32\nvcuda.dll"]
    } else {
        &[
            "/dev/nvidiactl",
            "/proc/driver/nvidia/version",
            "/usr/lib/wsl/lib/libcuda.so.1",
        ]
    };
    signs.iter().any(|path| Path::new(path).exists())
}

/// A device's name, labelled if it is software.
pub fn label(info: &DeviceInfo) -> String {
    let software = if info.software { " [software]" } else { "" };
    format!("{}{software}", info.name)
}
