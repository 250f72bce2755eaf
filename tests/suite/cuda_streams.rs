//! Sessions on a program's own CUDA streams, with dynamic shared memory, with cust and without.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::time::Duration;

use devclock_host::backend::{
    Arg, Backend, Device, DeviceError, Grid, Kernel, Module, Stream, cuda,
};
use devclock_host::capture::{Layout, Session, Trace};
use devclock_host::samples;

use crate::support::{on_cuda, on_every_device};

const LIMIT: Duration = Duration::from_secs(30);
const THREADS: usize = 64 * 128;
/// More than the 48 KiB that a kernel gets unasked, and within every GPU's limit since Volta.
const SHARED_BYTES: u32 = 60 * 1024;
const GRID: Grid = Grid::linear(64, 128).with_shared_bytes(SHARED_BYTES);

/// The example's kernel, which here does nothing unless it can use its last word of shared memory.
fn collatz() -> String {
    let last = SHARED_BYTES - 4;
    let guard = format!(
        ")\n{{\n{{ .reg .u32 word; .reg .pred wrong;
        mov.u32 word, %dynamic_smem_size;
        setp.ne.u32 wrong, word, {SHARED_BYTES};
        @wrong exit;
        st.volatile.shared.u32 [dynamic + {last}], word;
        ld.volatile.shared.u32 word, [dynamic + {last}];
        setp.ne.u32 wrong, word, {SHARED_BYTES};
        @wrong exit; }}\n"
    );
    let text = include_str!("../../examples/cuda/kernel/artifacts/collatz.ptx");
    let text = text.replacen(")\n{\n", &guard, 1).replacen(
        ".address_size 64",
        ".address_size 64\n.extern .shared .align 4 .b8 dynamic[];",
        1,
    );
    assert!(text.contains(&guard));
    text
}

/// Records four launches on each stream, each writing to the stream's `out`. It calls `submitted`
/// before it waits.
fn record(
    device: &mut dyn Device,
    kernel: &Kernel,
    work: [(Stream, Arg<'_>); 2],
    submitted: impl FnOnce(),
) -> Trace {
    let mut session = Session::new(device).unwrap();
    for (stream, out) in work.repeat(4) {
        let layout = Layout::new(THREADS as u32 / 32, 2).unwrap();
        let spans = session.buffer(layout, &["count", "store"]).unwrap();
        let grid = GRID.on_stream(stream);
        // SAFETY: these are the kernel's arguments, and `out` has an element for each thread.
        unsafe { session.launch(kernel, grid, &[out, spans.arg()], &spans) }.unwrap();
    }
    submitted();
    session.finish(LIMIT).decode()
}

fn check(trace: &Trace, outs: [Vec<u32>; 2]) {
    assert_eq!(trace.problems, []);
    assert_eq!(trace.launches.len(), 8);
    assert_eq!(trace.spans.len(), 8 * THREADS / 32 * 2);
    // Of the numbers up to 8,192, 6,171 takes the most steps.
    assert_eq!(outs.map(|out| out[6170]), [261; 2]);
}

/// The program's own way to the driver, with a device's primary context current.
struct Program {
    driver: libloading::Library,
    gpu: i32,
}

/// Calls a function of the driver that must succeed. Each argument has its parameter's C type.
macro_rules! call {
    ($program:expr, $name:ident($($argument:expr => $type:ty),*)) => {{
        // SAFETY: the types are those of cuda.h, and each handle is alive.
        let status = unsafe {
            let name = stringify!($name);
            $program.driver.get::<unsafe extern "system" fn($($type),*) -> u32>(name).unwrap()($($argument),*)
        };
        assert_eq!(status, 0, stringify!($name));
    }};
}

type Handle = *mut c_void;

impl Program {
    fn on(device: &dyn Device) -> Self {
        let name = if cfg!(windows) {
            "nvcuda.dll"
        } else {
            "libcuda.so.1"
        };
        // SAFETY: this is NVIDIA's driver, which the device has loaded already.
        let driver = unsafe { libloading::Library::new(name) }.unwrap();
        let (program, mut context) = (
            Self {
                driver,
                gpu: device.info().id.index as i32,
            },
            null_mut(),
        );
        call!(program, cuDevicePrimaryCtxRetain(&mut context => *mut Handle, program.gpu => i32));
        call!(program, cuCtxSetCurrent(context => Handle));
        program
    }

    fn stream(&self) -> Stream {
        let mut raw = null_mut();
        call!(self, cuStreamCreate(&mut raw => *mut Handle, 0 => u32));
        Stream::from_raw(raw)
    }

    fn destroy(&self, stream: Stream) {
        call!(self, cuStreamDestroy_v2(stream.as_raw() => Handle));
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        call!(self, cuCtxSetCurrent(null_mut() => Handle));
        call!(self, cuDevicePrimaryCtxRelease(self.gpu => i32));
    }
}

#[test]
fn a_session_records_on_two_streams_that_are_then_destroyed() {
    on_cuda("a session on two streams", |listed| {
        let on_a_new_thread = std::thread::spawn(cuda::current).join().unwrap();
        assert!(matches!(on_a_new_thread, Err(DeviceError::NoContext)));
        let program = Program::on(listed);
        let mut device = cuda::current().unwrap();
        assert_eq!(device.info(), listed.info());
        assert!(device.info().uuid.is_some());
        let kernel = device
            .load(&Module::new().ptx(&collatz()), "collatz")
            .unwrap();
        let outs = [(); 2].map(|()| device.upload(&[0_u32; THREADS]).unwrap());
        let streams = [program.stream(), program.stream()];
        let work = [0, 1].map(|i| (streams[i], Arg::buffer(&outs[i])));
        let destroy = || streams.into_iter().for_each(|one| program.destroy(one));
        let trace = record(&mut *device, &kernel, work, destroy);
        check(&trace, outs.map(|out| device.download(&out).unwrap()));
    });
}

#[test]
fn a_launch_becomes_a_node_of_a_graph_that_is_being_captured() {
    on_cuda("a launch in a graph", |device| {
        let program = Program::on(device);
        let stream = program.stream();
        let (raw, grid) = (stream.as_raw(), GRID.on_stream(stream));
        let kernel = device
            .load(&Module::new().ptx(&collatz()), "collatz")
            .unwrap();
        let layout = Layout::new(THREADS as u32 / 32, 2).unwrap();
        let spans = device.upload(&layout.words()).unwrap();
        let before = device.upload(&[0_u32; THREADS]).unwrap();
        let args = [Arg::buffer(&before), Arg::slice::<u32>(&spans)];
        // SAFETY: these are the kernel's arguments, and the last launch is refused.
        unsafe {
            assert!(
                device
                    .launch_timed(&kernel, grid, &args, LIMIT)
                    .unwrap()
                    .end
                    > 0
            );
            device
                .launch(&kernel, grid.on_stream(Stream::from_raw(null_mut())), &args)
                .unwrap();
            device.wait(LIMIT).unwrap();
            device.launch(&kernel, grid, &args).unwrap();
            let refused = device.launch(&kernel, grid.with_shared_bytes(1 << 20), &args);
            assert!(
                matches!(refused, Err(DeviceError::SharedMemory { .. })),
                "{refused:?}"
            );
        }

        // Mode 0 is the strictest: most calls of any thread would invalidate the capture.
        call!(program, cuStreamBeginCapture_v2(raw => Handle, 0 => u32));
        let out = device.upload(&[0_u32; THREADS]).unwrap();
        let args = [Arg::buffer(&out), args[1]];
        // SAFETY: these are the kernel's arguments, and the device outlives the graph.
        unsafe {
            device.launch(&kernel, grid, &args).unwrap();
            let refused = device.launch_timed(&kernel, grid, &args, LIMIT);
            assert!(
                matches!(refused, Err(DeviceError::StreamCapturing)),
                "{refused:?}"
            );
        }
        assert_eq!(device.download::<u32>(&before).unwrap()[6170], 261);
        drop(before);
        assert_eq!(device.download::<u32>(&out).unwrap()[6170], 0);
        let (mut graph, mut replay) = (null_mut(), null_mut());
        call!(program, cuStreamEndCapture(raw => Handle, &mut graph => *mut Handle));
        call!(program, cuGraphInstantiateWithFlags(&mut replay => *mut Handle, graph => Handle, 0 => u64));
        call!(program, cuGraphLaunch(replay => Handle, raw => Handle));
        call!(program, cuStreamSynchronize(raw => Handle));
        assert_eq!(device.download::<u32>(&out).unwrap()[6170], 261);
        call!(program, cuGraphExecDestroy(replay => Handle));
        call!(program, cuGraphDestroy(graph => Handle));
        program.destroy(stream);
    });
}

#[cfg(feature = "cuda")]
#[test]
fn a_session_records_custs_module_on_its_streams_and_buffers() {
    use cust::context::{Context, legacy};
    use cust::memory::DeviceBuffer;
    use cust::stream::StreamFlags;

    let in_current_context = || {
        let mut device = cuda::current().unwrap();
        let module = std::sync::Arc::new(cust::module::Module::from_ptx(collatz(), &[]).unwrap());
        for wrong in ["other", "col\0latz"] {
            let refused = Kernel::from_cust(&module, wrong);
            assert!(
                matches!(refused, Err(DeviceError::NoSuchKernel { .. })),
                "{refused:?}"
            );
        }
        let kernel = Kernel::from_cust(&module, "collatz").unwrap();
        drop(module);
        let outs = [(); 2].map(|()| DeviceBuffer::<u32>::zeroed(THREADS).unwrap());
        let streams =
            [(); 2].map(|()| cust::stream::Stream::new(StreamFlags::DEFAULT, None).unwrap());
        let work = [0, 1].map(|i| ((&streams[i]).into(), Arg::cust_buffer(&outs[i])));
        let trace = record(&mut *device, &kernel, work, || ());
        check(&trace, [0, 1].map(|i| outs[i].as_host_vec().unwrap()));

        // The recorder writes only if the slice's length reaches it.
        let words = Layout::new(THREADS as u32 / 32, 2).unwrap().words();
        let spans = DeviceBuffer::from_slice(&words).unwrap();
        let args = [Arg::cust_buffer(&outs[0]), Arg::cust_slice(&spans)];
        // SAFETY: these are the kernel's arguments, and they outlive the wait.
        unsafe { device.launch(&kernel, GRID.on_stream(&streams[0]), &args) }.unwrap();
        device.wait(LIMIT).unwrap();
        assert!(spans.as_host_vec().unwrap() != words);

        let mut cpu = devclock_host::backend::open("cpu".parse().unwrap()).unwrap();
        let kernel = cpu.load(&samples::module(), "time_work").unwrap();
        // SAFETY: the launch is refused.
        let refused = unsafe { cpu.launch(&kernel, Grid::linear(1, 1), &args) };
        assert!(
            matches!(refused, Err(DeviceError::NeedsCuda { .. })),
            "{refused:?}"
        );
    };
    on_cuda("a session with cust", |listed| {
        let gpu = cust::device::Device::get_device(listed.info().id.index).unwrap();
        let _primary = Context::new(gpu).unwrap();
        in_current_context();
        let flags = legacy::ContextFlags::SCHED_AUTO;
        let _own = legacy::Context::create_and_push(flags, gpu).unwrap();
        in_current_context();
    });
}

#[cfg(not(feature = "cuda"))]
#[test]
fn a_session_records_custs_module_on_its_streams_and_buffers() {
    crate::support::skipped("a session with cust", "this build lacks the `cuda` feature");
}

#[test]
fn other_back_ends_refuse_streams_and_shared_memory() {
    on_every_device(|device| {
        let backend = device.info().id.backend;
        if backend == Backend::Cuda {
            return;
        }
        let kernel = device.load(&samples::module(), "time_work").unwrap();
        let (out, one) = (device.upload(&[0_u64; 5]).unwrap(), Grid::linear(1, 1));
        let args = [Arg::slice::<u32>(&out), Arg::value(&1_u32)];
        for (grid, what) in [
            (one.with_shared_bytes(4), "dynamic shared memory"),
            (one.on_stream(Stream::from_raw(null_mut())), "a CUDA stream"),
        ] {
            // SAFETY: these are the kernel's arguments.
            let refusal = unsafe { device.launch(&kernel, grid, &args) }
                .unwrap_err()
                .to_string();
            assert!(
                refusal.starts_with(&format!("{backend} cannot launch with {what};")),
                "{refusal}"
            );
        }
    });
}
