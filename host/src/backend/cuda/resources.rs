//! Memory, streams and events.

use std::sync::Arc;

use super::context::{Context, Owned, Resource};
use super::sys::*;
use crate::backend::DeviceError;

/// An allocation on the device, or in host memory that the device sees.
pub(super) struct Memory {
    address: CUdeviceptr,
    host_address: Option<usize>,
}

impl Memory {
    pub fn on_device(context: &Arc<Context>, size: usize) -> Result<Owned<Self>, DeviceError> {
        context.own(|api| {
            let mut address = 0;
            // SAFETY: writes one address.
            let status = unsafe { (api.cuMemAlloc_v2)(&raw mut address, size) };
            api.check(status, &format!("allocate {size} bytes"))?;
            Ok(Self {
                address,
                host_address: None,
            })
        })
    }

    /// Zeroed host memory.
    pub fn mapped(context: &Arc<Context>, size: usize) -> Result<Owned<Self>, DeviceError> {
        context.own(|api| {
            let (mut start, mut address) = (std::ptr::null_mut(), 0);
            // SAFETY: writes one address.
            let status =
                unsafe { (api.cuMemHostAlloc)(&raw mut start, size, CU_MEMHOSTALLOC_DEVICEMAP) };
            api.check(status, &format!("pin {size} bytes of host memory"))?;
            // SAFETY: `start` is the allocation of `size` bytes that was just made.
            unsafe {
                start.cast::<u8>().write_bytes(0, size);
                let status = (api.cuMemHostGetDevicePointer_v2)(&raw mut address, start, 0);
                if let Err(error) = api.check(status, "map host memory") {
                    (api.cuMemFreeHost)(start);
                    return Err(error);
                }
            }
            Ok(Self {
                address,
                host_address: Some(start.expose_provenance()),
            })
        })
    }

    pub fn address(&self) -> CUdeviceptr {
        self.address
    }

    pub fn host_start(&self) -> Option<*mut u32> {
        self.host_address.map(std::ptr::with_exposed_provenance_mut)
    }
}

impl Resource for Memory {
    unsafe fn release(&self, api: &Api) {
        // SAFETY: frees what this value allocated, which no launch uses any more.
        unsafe {
            match self.host_start() {
                Some(start) => (api.cuMemFreeHost)(start.cast()),
                None => (api.cuMemFree_v2)(self.address),
            }
        };
    }
}

/// A stream of the back end's own. It does not wait for the program's default stream.
pub(super) struct Stream(CUstream);

impl Stream {
    pub fn new(context: &Arc<Context>) -> Result<Owned<Self>, DeviceError> {
        context.own(|api| {
            let mut raw = Handle::NULL;
            // SAFETY: writes one handle.
            let status = unsafe { (api.cuStreamCreate)(&raw mut raw, CU_STREAM_NON_BLOCKING) };
            api.check(status, "make a stream").map(|()| Self(raw))
        })
    }

    pub fn raw(&self) -> CUstream {
        self.0
    }
}

impl Resource for Stream {
    unsafe fn release(&self, api: &Api) {
        // SAFETY: the caller's promise. The call does not wait for the stream's work.
        unsafe { (api.cuStreamDestroy_v2)(self.0) };
    }
}

impl Owned<Stream> {
    /// Copies `bytes` to the device, and waits for this stream.
    ///
    /// # Safety
    ///
    /// The context has that many bytes at `to`.
    pub unsafe fn write(&self, to: CUdeviceptr, bytes: &[u8]) -> Result<(), DeviceError> {
        let from = bytes.as_ptr().cast();
        // SAFETY: both sides hold this many bytes until `copy` has waited.
        self.copy(|api| unsafe { (api.cuMemcpyHtoDAsync_v2)(to, from, bytes.len(), self.0) })
    }

    /// Fills `bytes` from the device, and waits for this stream.
    ///
    /// # Safety
    ///
    /// The context has that many bytes at `from`.
    pub unsafe fn read(&self, from: CUdeviceptr, bytes: &mut [u8]) -> Result<(), DeviceError> {
        let (to, size) = (bytes.as_mut_ptr().cast(), bytes.len());
        // SAFETY: both sides hold this many bytes until `copy` has waited.
        self.copy(|api| unsafe { (api.cuMemcpyDtoHAsync_v2)(to, from, size, self.0) })
    }

    fn copy(&self, start: impl FnOnce(&Api) -> CUresult) -> Result<(), DeviceError> {
        let (api, _current) = (self.context().api(), self.context().enter()?);
        api.check(start(api), "copy a buffer")?;
        // SAFETY: the stream is alive.
        api.check(
            unsafe { (api.cuStreamSynchronize)(self.0) },
            "copy a buffer",
        )
    }
}

/// A point in a stream's work. It can be queried after the stream has been destroyed.
pub(super) struct Event(CUevent);

impl Event {
    pub fn new(context: &Arc<Context>, flags: u32) -> Result<Owned<Self>, DeviceError> {
        context.own(|api| {
            let mut raw = Handle::NULL;
            // SAFETY: writes one handle.
            let status = unsafe { (api.cuEventCreate)(&raw mut raw, flags) };
            api.check(status, "make an event").map(|()| Self(raw))
        })
    }
}

impl Resource for Event {
    unsafe fn release(&self, api: &Api) {
        // SAFETY: the caller's promise. The call does not wait for the event.
        unsafe { (api.cuEventDestroy_v2)(self.0) };
    }
}

/// These calls are made in loops and beside launches, so their caller enters the context.
impl Owned<Event> {
    /// # Safety
    ///
    /// `stream` is alive.
    pub unsafe fn record(&self, stream: CUstream) -> Result<(), DeviceError> {
        let api = self.context().api();
        // SAFETY: the caller's promise, and the event is alive.
        let status = unsafe { (api.cuEventRecord)(self.0, stream) };
        api.check(status, "record an event")
    }

    /// Success once the work before the event is done, and `CUDA_ERROR_NOT_READY` until then.
    pub fn query(&self) -> CUresult {
        // SAFETY: the event is alive.
        unsafe { (self.context().api().cuEventQuery)(self.0) }
    }

    pub fn nanoseconds_since(&self, earlier: &Self) -> Result<u64, DeviceError> {
        let (api, mut milliseconds) = (self.context().api(), 0.0);
        // SAFETY: writes one number, and both events are alive.
        let status = unsafe { (api.cuEventElapsedTime)(&raw mut milliseconds, earlier.0, self.0) };
        api.check(status, "read an event")?;
        // The driver gives only an f32 of milliseconds, good to 1 part in 16 million.
        Ok((f64::from(milliseconds) * 1e6).round() as u64)
    }
}
