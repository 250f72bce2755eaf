//! Building a module and setting up its kernel.

use std::ffi::CStr;
use std::sync::Arc;

use super::handle::{Context, Owned, call, enumerate};
use super::sys::*;
use crate::backend::DeviceError;
use crate::backend::device::text;
use crate::backend::module::no_entry;

/// A kernel, which keeps its module alive.
pub struct Program {
    pub context: Context,
    pub kernel: Arc<Owned>,
    parameters: usize,
}

/// Whether `spirv` is whole instructions and declares the `Kernel` capability. Intel's compiler ends
/// the process on some modules that are not.
fn is_kernel_spirv(spirv: &[u8]) -> bool {
    let (words, ragged) = spirv.as_chunks();
    let words = Vec::from_iter(words.iter().copied().map(u32::from_le_bytes));
    let ([0x0723_0203, _, _, _, _, instructions @ ..], []) = (&words[..], ragged) else {
        return false;
    };
    let (mut rest, mut kernel) = (instructions, false);
    while let Some(first) = rest.first() {
        match rest.split_at_checked((first >> 16) as usize) {
            Some((instruction @ [_, ..], after)) => {
                (kernel, rest) = (kernel || instruction == [0x2_0011, 6], after)
            }
            _ => return false,
        }
    }
    kernel
}

pub fn build(context: &Context, spirv: &[u8]) -> Result<Arc<Owned>, DeviceError> {
    if !is_kernel_spirv(spirv) {
        return Err(DeviceError::Module(
            "it is not whole Kernel-model SPIR-V; build it with `devclock build-kernels --target level-zero`".into(),
        ));
    }
    let description = ze_module_desc_t {
        format: ZE_MODULE_FORMAT_IL_SPIRV,
        inputSize: spirv.len(),
        pInputModule: spirv.as_ptr(),
        pBuildFlags: c"".as_ptr(),
        ..ze_module_desc_t::new()
    };
    let (api, parent, mut log) = (context.api, &context.handle, Handle::NULL);
    // SAFETY: the description points at live bytes, and the call makes a module.
    let module = unsafe {
        Owned::new(Some(parent), api.zeModuleDestroy, |module| {
            call!(
                api,
                zeModuleCreate(parent.raw, context.device, &description, module, &mut log)
            )
        })
    };
    let mut said = Vec::new();
    if log != Handle::NULL {
        let mut size = 0;
        // SAFETY: the log is ours, whether or not the build failed, and `said` has room for it.
        unsafe {
            (api.zeModuleBuildLogGetString)(log, &mut size, std::ptr::null_mut());
            said.resize(size + 1, 0);
            (api.zeModuleBuildLogGetString)(log, &mut size, said.as_mut_ptr());
            (api.zeModuleBuildLogDestroy)(log);
        }
    }
    module
        .map_err(|error| DeviceError::Module(format!("{error}\n{}", text(&said)).trim_end().into()))
}

impl Program {
    pub fn load(context: &Context, module: &Arc<Owned>, entry: &str) -> Result<Self, DeviceError> {
        let api = context.api;
        // SAFETY: `enumerate` passes room for `count` names, which live as long as the module.
        let names = unsafe {
            let names = enumerate(c"".as_ptr(), |count, items| {
                call!(api, zeModuleGetKernelNames(module.raw, count, items))
            })?;
            Vec::from_iter(names.into_iter().map(|name| CStr::from_ptr(name)))
        };
        let Some(name) = names
            .iter()
            .find(|name| name.to_bytes() == entry.as_bytes())
        else {
            return Err(no_entry(entry, names.iter().flat_map(|name| name.to_str())));
        };
        let description = ze_kernel_desc_t {
            pKernelName: name.as_ptr(),
            ..ze_kernel_desc_t::new()
        };
        let mut properties = ze_kernel_properties_t::new();
        // SAFETY: the module is live, and the first call makes a kernel.
        let kernel = unsafe {
            let kernel = Owned::new(Some(module), api.zeKernelDestroy, |kernel| {
                call!(api, zeKernelCreate(module.raw, &description, kernel))
            })?;
            call!(api, zeKernelGetProperties(kernel.raw, &mut properties))?;
            kernel
        };
        Ok(Self {
            context: context.clone(),
            kernel,
            parameters: properties.numKernelArgs as usize,
        })
    }

    /// Sets what the next launch takes.
    ///
    /// # Safety
    ///
    /// No other thread is setting up or launching this kernel.
    pub unsafe fn set_up(
        &self,
        [x, y, z]: [u32; 3],
        parameters: &[Vec<u8>],
    ) -> Result<(), DeviceError> {
        // The driver would take a missing one from the launch before.
        if parameters.len() != self.parameters {
            return Err(DeviceError::Invalid(format!(
                "the kernel takes {} parameters and was given {}; a slice counts as two",
                self.parameters,
                parameters.len()
            )));
        }
        let (api, kernel) = (self.context.api, self.kernel.raw);
        // SAFETY: the caller's promise, and each size is that of its bytes, which the driver copies.
        unsafe {
            for (index, bytes) in (0..).zip(parameters) {
                call!(
                    api,
                    zeKernelSetArgumentValue(kernel, index, bytes.len(), bytes.as_ptr())
                )?;
            }
            call!(api, zeKernelSetGroupSize(kernel, x, y, z))
        }
    }
}
