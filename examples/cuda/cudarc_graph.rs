//! Follows 500 replays of a CUDA graph of two launches, which cudarc captures. It writes run.dcap.

use std::time::Duration;

use cudarc::driver::sys::{CUgraphInstantiate_flags as Flags, CUstreamCaptureMode as Mode};
use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use devclock_host::capture::{Layout, Log};

include!("kernel/src/names.rs");

const PTX: &str = include_str!("kernel/artifacts/collatz.ptx");
const BLOCKS: u32 = 64;
const THREADS: u32 = 128;

/// Records the replays.
pub fn main() -> anyhow::Result<()> {
    let context = CudaContext::new(0)?;
    // SAFETY: the program orders its streams itself. cudarc's own events cannot be captured.
    unsafe { context.disable_event_tracking() };
    let kernel = context
        .load_module(PTX.into())?
        .load_function("collatz_logged")?;
    let streams = [context.new_stream()?, context.new_stream()?];
    let zeros = || streams[0].alloc_zeros::<u32>((BLOCKS * THREADS) as usize);
    let mut outs = [zeros()?, zeros()?];
    let grid = LaunchConfig {
        grid_dim: (BLOCKS, 1, 1),
        block_dim: (THREADS, 1, 1),
        shared_mem_bytes: 0,
    };

    let mut log = Log::create("run.dcap")?;
    let handle = log.kernel("collatz", names::ALL, Layout::laps(1, 2)?)?;
    streams[0].begin_capture(Mode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    streams[1].join(&streams[0])?;
    for (stream, out) in streams.iter().zip(&mut outs) {
        // SAFETY: these are the kernel's arguments, and `out` has an element for each thread.
        unsafe {
            stream
                .launch_builder(&kernel)
                .arg(out)
                .arg(&handle)
                .launch(grid)
        }?;
    }
    streams[0].join(&streams[1])?;
    let graph = streams[0].end_capture(Flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH)?;
    let graph = graph.ok_or(anyhow::anyhow!("nothing was captured"))?;
    for _ in 0..500 {
        graph.launch()?;
    }
    let totals = log.finish(Duration::from_secs(60))?;
    println!("{} lanes recorded, {} lost", totals.lanes, totals.lost);
    Ok(())
}
