//! The context, and what lives in it. The calling thread's own context is always put back.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::Arc;

use cust::error::CudaError;
use cust::sys;

use crate::backend::DeviceError;

/// Turns a status into an error that says what CUDA could not do.
pub(super) fn check(status: sys::CUresult, action: &str) -> Result<(), DeviceError> {
    match status {
        sys::CUresult::CUDA_SUCCESS => Ok(()),
        _ => Err(DeviceError::Driver(format!(
            "CUDA could not {action}: {status:?}"
        ))),
    }
}

/// [`check`] for cust's errors.
pub(super) fn failed(action: &str) -> impl Fn(CudaError) -> DeviceError {
    move |error| DeviceError::Driver(format!("CUDA could not {action}: {error:?}"))
}

pub(super) struct Context(cust::context::Context);

/// Restores the context that the thread had when this was made.
pub(super) struct Current(sys::CUcontext);

impl Current {
    fn remember() -> Result<Self, DeviceError> {
        let mut previous = std::ptr::null_mut();
        // SAFETY: writes one handle to `previous`.
        let status = unsafe { sys::cuCtxGetCurrent(&raw mut previous) };
        check(status, "tell the context")?;
        Ok(Self(previous))
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: the handle is null or was current on this thread a moment ago.
        unsafe { sys::cuCtxSetCurrent(self.0) };
    }
}

impl Context {
    pub fn retain(gpu: cust::device::Device) -> Result<Arc<Self>, DeviceError> {
        let _current = Current::remember()?;
        let context = cust::context::Context::new(gpu).map_err(failed("open the device"))?;
        Ok(Arc::new(Self(context)))
    }

    /// Makes this the thread's context until the result is dropped.
    pub fn enter(&self) -> Result<Current, DeviceError> {
        let current = Current::remember()?;
        // SAFETY: `self` keeps the context alive.
        let status = unsafe { sys::cuCtxSetCurrent(self.0.as_raw()) };
        check(status, "enter the context")?;
        Ok(current)
    }

    pub fn own<T>(self: &Arc<Self>, resource: T) -> Owned<T> {
        Owned {
            resource: ManuallyDrop::new(resource),
            context: Arc::clone(self),
        }
    }
}

/// A resource that keeps its context alive, and is released inside it.
pub(super) struct Owned<T> {
    resource: ManuallyDrop<T>,
    context: Arc<Context>,
}

impl<T> Owned<T> {
    pub fn belongs_to(&self, context: &Arc<Context>) -> bool {
        Arc::ptr_eq(&self.context, context)
    }
}

impl<T> Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.resource
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        let _current = self.context.enter();
        // SAFETY: this is the resource's one and last use.
        unsafe { ManuallyDrop::drop(&mut self.resource) };
    }
}

/// An allocation on the device, or in host memory that the device sees.
pub(super) struct Memory {
    address: sys::CUdeviceptr,
    host_address: Option<usize>,
}

impl Memory {
    pub fn on_device(size: usize) -> Result<Self, DeviceError> {
        let mut address = 0;
        // SAFETY: writes one address.
        let status = unsafe { sys::cuMemAlloc_v2(&raw mut address, size) };
        check(status, &format!("allocate {size} bytes"))?;
        Ok(Self {
            address,
            host_address: None,
        })
    }

    /// Zeroed host memory.
    pub fn mapped(size: usize) -> Result<Self, DeviceError> {
        let mut start = std::ptr::null_mut();
        // SAFETY: writes one address.
        let status =
            unsafe { sys::cuMemHostAlloc(&raw mut start, size, sys::CU_MEMHOSTALLOC_DEVICEMAP) };
        check(status, &format!("pin {size} bytes of host memory"))?;
        let mut memory = Self {
            address: 0,
            host_address: Some(start.expose_provenance()),
        };
        // SAFETY: `start` is the allocation of `size` bytes that was just made.
        let status = unsafe {
            start.cast::<u8>().write_bytes(0, size);
            sys::cuMemHostGetDevicePointer_v2(&raw mut memory.address, start, 0)
        };
        check(status, "map host memory")?;
        Ok(memory)
    }

    pub fn address(&self) -> sys::CUdeviceptr {
        self.address
    }

    pub fn host_start(&self) -> Option<*mut u32> {
        self.host_address.map(std::ptr::with_exposed_provenance_mut)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: frees what this value allocated, which no launch uses any more.
        unsafe {
            match self.host_start() {
                Some(start) => sys::cuMemFreeHost(start.cast()),
                None => sys::cuMemFree_v2(self.address),
            }
        };
    }
}
