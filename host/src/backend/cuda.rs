//! NVIDIA's driver, through cust, in each device's primary context.
//!
//! PTX specifies `%globaltimer` in nanoseconds and gives `%clock64` no rate. Launches and copies use
//! non-blocking streams of their own, so neither waits for the other or for the program's work.

mod context;
mod ptx;

use std::collections::HashMap;
use std::ffi::{CString, c_void};
use std::sync::Arc;
use std::time::{Duration, Instant};

use cust::device::{Device as Gpu, DeviceAttribute};
use cust::event::{Event, EventFlags};
use cust::stream::{Stream, StreamFlags};
use cust::sys;

use self::context::{Context, Memory, Owned, check, failed};
use super::device::{DOWNLOAD_LIMIT, check_size, foreign};
use super::launch::parameters;
use super::module::{no_code, no_entry};
use super::{
    Arg, Backend, Buffer, CommandTicks, Device, DeviceError, DeviceId, DeviceInfo, Driver, Grid,
    Kernel, MappedBuffer, Module, ReportedClock, Scope,
};
use crate::time::Rate;

pub(super) const DRIVER: Driver = Driver { list, open };

const LARGEST_GRID: Grid = Grid::new([i32::MAX as u32, 65_535, 65_535], [1024, 1024, 64]);
/// A wait polls without sleeping for this long, so that short launches are bracketed tightly.
const SPIN: Duration = Duration::from_millis(2);

const NANOSECONDS: ReportedClock = ReportedClock {
    rate: Some(Rate::NANOSECOND),
    specified: true,
    rounded: false,
    valid_bits: Some(64),
};

fn gpus() -> Result<Vec<Gpu>, DeviceError> {
    let unavailable = |cause: String| DeviceError::Unavailable {
        backend: Backend::Cuda,
        reason: format!(
            "{cause}; install NVIDIA's driver, and check `nvidia-smi` and CUDA_VISIBLE_DEVICES"
        ),
    };
    // SAFETY: takes no pointer, and may be called any number of times.
    let status = unsafe { sys::cuInit(0) };
    if status != sys::CUresult::CUDA_SUCCESS {
        return Err(unavailable(format!(
            "the driver did not start ({status:?})"
        )));
    }
    let gpus = Gpu::devices().and_then(Iterator::collect::<Result<Vec<_>, _>>);
    match gpus.map_err(failed("list the devices"))? {
        gpus if gpus.is_empty() => Err(unavailable("the driver has no device".into())),
        gpus => Ok(gpus),
    }
}

fn describe(index: u32, gpu: Gpu) -> Result<DeviceInfo, DeviceError> {
    let name = gpu.name().map_err(failed("name the device"))?;
    let version = cust::CudaApiVersion::get().map_err(failed("tell its version"))?;
    let units = gpu.get_attribute(DeviceAttribute::MultiprocessorCount);
    let mut info = DeviceInfo::new(DeviceId::new(Backend::Cuda, index), name);
    info.driver = format!("CUDA {}.{}", version.major(), version.minor());
    info.vendor_id = Some(0x10DE);
    info.compute_units = units.ok().map(|units| units as u32);
    Ok(info)
}

fn list() -> Result<Vec<DeviceInfo>, DeviceError> {
    (0..)
        .zip(gpus()?)
        .map(|(index, gpu)| describe(index, gpu))
        .collect()
}

fn open(index: u32) -> Result<Box<dyn Device>, DeviceError> {
    let missing = DeviceError::NoSuchDevice(DeviceId::new(Backend::Cuda, index));
    let gpu = *gpus()?.get(index as usize).ok_or(missing)?;
    let context = Context::retain(gpu)?;
    let _current = context.enter()?;
    let stream = || {
        let stream = Stream::new(StreamFlags::NON_BLOCKING, None);
        Ok(context.own(stream.map_err(failed("make a stream"))?))
    };
    Ok(Box::new(Cuda {
        info: describe(index, gpu)?,
        launches: stream()?,
        copies: stream()?,
        modules: HashMap::new(),
        in_flight: Vec::new(),
        context,
    }))
}

struct Function {
    module: Arc<Owned<cust::module::Module>>,
    /// The size of each parameter, where the PTX could be read.
    parameters: Option<Vec<usize>>,
}

struct Cuda {
    info: DeviceInfo,
    launches: Owned<Stream>,
    copies: Owned<Stream>,
    modules: HashMap<String, Arc<Owned<cust::module::Module>>>,
    /// What running launches use. Freeing any of it would wait for them.
    in_flight: Vec<Arc<dyn Send + Sync>>,
    context: Arc<Context>,
}

impl Cuda {
    fn memory(&self, buffer: &Buffer) -> Result<Arc<Owned<Memory>>, DeviceError> {
        let memory = buffer.handle::<Owned<Memory>>()?;
        memory
            .belongs_to(&self.context)
            .then_some(memory)
            .ok_or_else(|| foreign("buffer"))
    }

    /// Launches, just after recording the event `before`.
    ///
    /// # Safety
    ///
    /// As [`Device::launch`].
    unsafe fn submit(
        &mut self,
        kernel: &Kernel,
        grid: Grid,
        args: &[Arg<'_>],
        before: Option<&Event>,
    ) -> Result<(), DeviceError> {
        grid.check(LARGEST_GRID, 1024)?;
        let function = kernel.handle::<Function>()?;
        if !function.module.belongs_to(&self.context) {
            return Err(foreign("kernel"));
        }
        let mut used: Vec<Arc<dyn Send + Sync>> = vec![function.clone()];
        let mut parameters = parameters(args, |buffer| {
            let memory = self.memory(buffer)?;
            used.push(memory.clone());
            Ok(memory.address() as usize)
        })?;
        let given: Vec<usize> = parameters.iter().map(Vec::len).collect();
        if let Some(declared) = function
            .parameters
            .as_ref()
            .filter(|&sizes| *sizes != given)
        {
            return Err(DeviceError::Invalid(format!(
                "{} takes parameters of {declared:?} bytes, and the arguments make {given:?}",
                kernel.name()
            )));
        }
        let pointers: Vec<*mut c_void> = parameters
            .iter_mut()
            .map(|p| p.as_mut_ptr().cast())
            .collect();
        let _current = self.context.enter()?;
        let entry = function
            .module
            .get_function(kernel.name())
            .map_err(failed("find the kernel"))?;
        let xyz = |[x, y, z]: [u32; 3]| (x, y, z);
        if let Some(event) = before {
            // The time until the launch reaches the GPU counts as the kernel's. So this comes after
            // all checks, and twice, as the first command after a pause is slow to submit.
            for _ in 0..2 {
                event
                    .record(&self.launches)
                    .map_err(failed("record an event"))?;
            }
        }
        // SAFETY: the caller vouches for the kernel, and `in_flight` keeps its buffers alive.
        unsafe {
            self.launches
                .launch(&entry, xyz(grid.blocks), xyz(grid.threads), 0, &pointers)
        }
        .map_err(failed("launch the kernel"))?;
        self.in_flight.extend(used);
        Ok(())
    }

    fn finish_copy(&self, status: sys::CUresult) -> Result<(), DeviceError> {
        check(status, "copy a buffer")?;
        self.copies.synchronize().map_err(failed("copy a buffer"))
    }
}

/// Compiles `text` again, to get the log that cust does not keep.
fn compiler_log(text: &CString) -> String {
    use sys::CUjit_option::{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    let mut log = vec![0_u8; 8192];
    let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values = [
        log.as_mut_ptr().cast::<c_void>(),
        std::ptr::without_provenance_mut(log.len()),
    ];
    let mut module = std::ptr::null_mut();
    // SAFETY: the text ends in a NUL, and the two options describe `log`.
    unsafe {
        let (image, options) = (text.as_ptr().cast(), options.as_mut_ptr());
        let status =
            sys::cuModuleLoadDataEx(&raw mut module, image, 2, options, values.as_mut_ptr());
        if status == sys::CUresult::CUDA_SUCCESS {
            sys::cuModuleUnload(module);
        }
    }
    String::from_utf8_lossy(&log)
        .trim_end_matches('\0')
        .trim()
        .to_owned()
}

impl Device for Cuda {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn clock(&self, scope: Scope) -> Option<ReportedClock> {
        Some(match scope {
            Scope::Device => NANOSECONDS,
            Scope::Subgroup => ReportedClock {
                valid_bits: Some(64),
                ..ReportedClock::default()
            },
        })
    }

    fn load(&mut self, module: &Module<'_>, entry: &str) -> Result<Kernel, DeviceError> {
        let text = module
            .ptx
            .ok_or_else(|| no_code(Backend::Cuda, "ptx"))?
            .trim_end_matches('\0');
        let _current = self.context.enter()?;
        if !self.modules.contains_key(text) {
            let not_text = |_| DeviceError::Module("it holds a NUL byte, so it is not PTX".into());
            let terminated = CString::new(text).map_err(not_text)?;
            let compiled =
                cust::module::Module::from_ptx_cstr(&terminated, &[]).map_err(|error| {
                    DeviceError::Module(format!("{error:?}: {}", compiler_log(&terminated)))
                })?;
            self.modules
                .insert(text.into(), Arc::new(self.context.own(compiled)));
        }
        let module = Arc::clone(&self.modules[text]);
        let entries = ptx::entries(text);
        if entry.contains('\0') || module.get_function(entry).is_err() {
            return Err(no_entry(
                entry,
                entries.iter().map(|entry| entry.name.as_str()),
            ));
        }
        let declared = entries.into_iter().find(|declared| declared.name == entry);
        let parameters = declared.and_then(|declared| declared.parameters);
        Ok(Kernel::new(entry, Function { module, parameters }))
    }

    fn upload_bytes(&mut self, bytes: &[u8]) -> Result<Buffer, DeviceError> {
        check_size(bytes.len())?;
        let _current = self.context.enter()?;
        let memory = self.context.own(Memory::on_device(bytes.len())?);
        let (from, stream) = (bytes.as_ptr().cast(), self.copies.as_inner());
        // SAFETY: both sides hold this many bytes, and `finish_copy` waits for the copy.
        self.finish_copy(unsafe {
            sys::cuMemcpyHtoDAsync_v2(memory.address(), from, bytes.len(), stream)
        })?;
        Ok(Buffer::new(bytes.len(), memory))
    }

    unsafe fn launch(
        &mut self,
        kernel: &Kernel,
        grid: Grid,
        args: &[Arg<'_>],
    ) -> Result<(), DeviceError> {
        // SAFETY: the caller's promise.
        unsafe { self.submit(kernel, grid, args, None) }
    }

    fn wait(&mut self, limit: Duration) -> Result<(), DeviceError> {
        let _current = self.context.enter()?;
        let began = Instant::now();
        loop {
            // SAFETY: the stream is alive.
            let status = unsafe { sys::cuStreamQuery(self.launches.as_inner()) };
            if status != sys::CUresult::CUDA_ERROR_NOT_READY {
                self.in_flight.clear();
                return check(
                    status,
                    "finish a kernel, and cannot be used again by this process",
                );
            }
            match began.elapsed() {
                waited if waited >= limit => return Err(DeviceError::Timeout(limit)),
                waited if waited > SPIN => std::thread::sleep(Duration::from_micros(20)),
                _ => std::hint::spin_loop(),
            }
        }
    }

    fn download_bytes(&mut self, buffer: &Buffer) -> Result<Vec<u8>, DeviceError> {
        let memory = self.memory(buffer)?;
        let finished = self.wait(DOWNLOAD_LIMIT);
        if let Some(start) = memory.host_start() {
            if let Err(timeout @ DeviceError::Timeout(_)) = finished {
                return Err(timeout);
            }
            // SAFETY: the buffer owns the mapping.
            return Ok(unsafe { MappedBuffer::new(buffer.clone(), start) }.to_bytes());
        }
        finished?;
        let _current = self.context.enter()?;
        let mut bytes = vec![0_u8; buffer.size()];
        let (to, stream) = (bytes.as_mut_ptr().cast(), self.copies.as_inner());
        // SAFETY: both sides hold this many bytes, and `finish_copy` waits for the copy.
        self.finish_copy(unsafe {
            sys::cuMemcpyDtoHAsync_v2(to, memory.address(), bytes.len(), stream)
        })?;
        Ok(bytes)
    }

    fn command_clock(&self) -> Option<ReportedClock> {
        Some(NANOSECONDS)
    }

    unsafe fn launch_timed(
        &mut self,
        kernel: &Kernel,
        grid: Grid,
        args: &[Arg<'_>],
        limit: Duration,
    ) -> Result<CommandTicks, DeviceError> {
        let _current = self.context.enter()?;
        let event = || Event::new(EventFlags::DEFAULT).map_err(failed("make an event"));
        let (before, after) = (event()?, event()?);
        // SAFETY: the caller's promise.
        unsafe { self.submit(kernel, grid, args, Some(&before)) }?;
        after
            .record(&self.launches)
            .map_err(failed("record an event"))?;
        self.wait(limit)?;
        // The driver gives only an f32 of milliseconds, good to 1 part in 16 million.
        let milliseconds = after
            .elapsed_time_f32(&before)
            .map_err(failed("read an event"))?;
        Ok(CommandTicks {
            start: 0,
            end: (f64::from(milliseconds) * 1e6).round() as u64,
        })
    }

    fn map(&mut self, words: usize) -> Result<Option<MappedBuffer>, DeviceError> {
        let size = words.saturating_mul(4);
        check_size(size)?;
        let _current = self.context.enter()?;
        let memory = self.context.own(Memory::mapped(size)?);
        let start = memory.host_start();
        // SAFETY: the buffer owns the mapping.
        Ok(start.map(|start| unsafe { MappedBuffer::new(Buffer::new(size, memory), start) }))
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        // Freeing memory or releasing the context would wait for a kernel that may never end.
        if let Err(DeviceError::Timeout(_)) = self.wait(Duration::from_secs(1)) {
            std::mem::forget(std::mem::take(&mut self.in_flight));
            std::mem::forget(std::mem::take(&mut self.modules));
        }
    }
}
