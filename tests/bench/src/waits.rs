//! Whether a span holds the wait that is inside it, and the next span does not.

use std::time::Duration;

use anyhow::{Context, ensure};
use devclock_host::backend::{Arg, Backend, Device, Grid};
use devclock_host::capture::{Capture, Layout, Session, Trace};
use devclock_host::{probe, samples};
use devclock_samples::spans::names;

use crate::nvidia::{self, HEADER, HOPPER};
use crate::support::{at_most, median, on_gpus};

/// How long one warp keeps another waiting.
const KNOWN_NS: u64 = 10_000;
const LIMIT: Duration = Duration::from_secs(60);

/// Prints the median `wait` span, and that of the span `after` it.
fn show(what: &str, trace: &Trace, after: &str, is_known: bool) -> anyhow::Result<()> {
    ensure!(trace.problems.is_empty(), "{what}: {:?}", trace.problems);
    // The Rust sample's working warp has `wait` spans too, with nothing to wait for.
    let typical = |name: &str| {
        let lanes = trace
            .lanes
            .iter()
            .filter(|lane| !is_known || lane.index == 1);
        let spans =
            lanes.flat_map(|lane| &trace.spans[lane.spans.start as usize..lane.spans.end as usize]);
        let named = spans.filter(|span| trace.names[usize::from(span.name)] == name);
        let durations: Vec<f64> = named.map(|span| span.duration_ns() as f64).collect();
        (!durations.is_empty())
            .then(|| median(durations))
            .with_context(|| format!("{what} has no {name}"))
    };
    let wait = typical("wait")?;
    println!(
        "  {what:<34}{wait:7} ns, and the next span {:5} ns",
        typical(after)?
    );
    if is_known {
        at_most(
            "  percent from 10 µs",
            (wait / KNOWN_NS as f64 - 1.0).abs() * 100.0,
            2.0,
        );
    }
    Ok(())
}

fn rust(device: &mut dyn Device, cycles: u32) -> anyhow::Result<()> {
    let kernel = device.load(&samples::module(), "spans_barrier")?;
    let mut session = Session::new(device)?;
    for _ in 0..21 {
        let spans = session.buffer(Layout::new(2, 16)?, names::ALL)?;
        // SAFETY: these are the kernel's arguments.
        unsafe {
            session.launch(
                &kernel,
                Grid::linear(1, 64),
                &[spans.arg(), Arg::value(&cycles)],
                &spans,
            )
        }?;
    }
    show(
        "Rust, barrier",
        &session.finish(LIMIT).decode(),
        "inner",
        true,
    )
}

#[cfg(feature = "vulkan")]
fn wgsl(device: &mut dyn Device, cycles: u32) -> anyhow::Result<()> {
    use devclock_host::backend::{Module, vulkan::Wgsl};
    let shader = Wgsl::compile(include_str!("../peers/waits.wgsl"))?;
    for entry in ["barrier", "load", "load_with_wait_for"] {
        let kernel = device.load(&Module::new().vulkan(shader.spirv()), entry)?;
        // It is larger than the cache, and the kernel reads the part that was written first.
        let data = device.upload(&vec![0_u32; 64 << 20])?;
        let mut session = Session::new(device)?;
        let spans = session.buffer(Layout::new(2, 42)?, shader.names())?;
        let args = [spans.arg(), Arg::buffer(&data), Arg::value(&cycles)];
        // SAFETY: these are the kernel's arguments.
        unsafe { session.launch(&kernel, Grid::linear(1, 64), &args, &spans) }?;
        show(
            &format!("WGSL, {entry}"),
            &session.finish(LIMIT).decode(),
            "after",
            entry == "barrier",
        )?;
    }
    Ok(())
}

fn header() -> anyhow::Result<()> {
    let (kernels, folder) = nvidia::run_program(&[
        ("main.cu", include_str!("../peers/waits.cu")),
        HEADER,
        HOPPER,
    ])?;
    for kernel in kernels.lines() {
        let trace = Capture::open(folder.path().join(format!("{kernel}.dump")))?.decode();
        show(
            &format!("devclock.h, {kernel}"),
            &trace,
            "after",
            kernel.contains("barrier"),
        )?;
    }
    Ok(())
}

pub fn run() -> anyhow::Result<()> {
    on_gpus(|device| {
        let cycles = probe::quick(device)?.subgroup.rate.to_ticks(KNOWN_NS)? as u32;
        match device.info().id.backend {
            Backend::Cuda if nvidia::is_hopper(device) => {
                rust(device, cycles).and_then(|()| header())
            }
            Backend::Cuda => rust(device, cycles),
            #[cfg(feature = "vulkan")]
            Backend::Vulkan => rust(device, cycles).and_then(|()| wgsl(device, cycles)),
            _ => {
                println!("  skipped: the sample needs a barrier");
                Ok(())
            }
        }
    })
}
