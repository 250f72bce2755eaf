//! What two laps on every tile step cost a real kernel: a 4096-cubed f32 matrix multiply.

use std::time::Duration;

use anyhow::{Context, ensure};
use devclock_host::backend::{Arg, Backend, Device, Grid};
use devclock_host::capture::{Calibration, Capture, Layout};
use devclock_host::samples;
use devclock_samples::Quad;
use devclock_samples::clocks::churn;
use devclock_samples::matmul::{DEPTH, THREADS, TILE, names};

use crate::nvidia;
use crate::support::{at_least, at_most, median, on_gpus};

const SIZE: u32 = 4096;

fn random_matrix(seed: u32) -> Vec<f32> {
    (0..SIZE * SIZE)
        .map(|i| churn(i ^ seed << 24, 1) as f32 / u32::MAX as f32 - 0.5)
        .collect()
}

/// Compares a spread of elements with sums in f64.
fn check(a: &[f32], b: &[f32], c: &[f32]) -> anyhow::Result<()> {
    let size = SIZE as usize;
    for at in (0..c.len()).step_by(8191) {
        let term =
            |k: usize| f64::from(a[k * size + at / size]) * f64::from(b[k * size + at % size]);
        let exact: f64 = (0..size).map(term).sum();
        ensure!(
            (f64::from(c[at]) - exact).abs() < 1e-3,
            "element {at} is {}, not {exact}",
            c[at]
        );
    }
    Ok(())
}

/// The registers and spills of a sample, and the blocks that those leave an SM.
fn resources(device: &dyn Device, entry: &str) -> anyhow::Result<String> {
    let (registers, spills) = match device.info().id.backend {
        Backend::Cuda => nvidia::usage(
            include_str!("../../../host/artifacts/devclock_samples.ptx"),
            entry,
        )?,
        #[cfg(feature = "vulkan")]
        Backend::Vulkan if device.info().compute_units.is_some() => {
            crate::pipeline::usage(&device.info().name, entry)?
        }
        _ => return Ok("its registers are known only on NVIDIA's GPUs".into()),
    };
    let blocks = 65_536 / (registers.next_multiple_of(8) * THREADS);
    Ok(format!(
        "{registers} registers, which allow {blocks} blocks an SM, and {spills} bytes of spills"
    ))
}

fn measure(device: &mut dyn Device, a: &[f32], b: &[f32]) -> anyhow::Result<()> {
    let blocks = SIZE / TILE;
    let (lanes, capacity) = (blocks * blocks * THREADS / 32, 2 * SIZE / DEPTH);
    let layout = Layout::laps(lanes, capacity)?;
    let (spans, on_a, on_b) = (
        device.upload(&layout.words())?,
        device.upload(a)?,
        device.upload(b)?,
    );
    let rate = device
        .command_clock()
        .and_then(|clock| clock.rate)
        .context("no command clock")?;
    let mut variants = Vec::new();
    for entry in ["matmul_off", "matmul_spans"] {
        let poisoned = device.upload(&vec![f32::NAN; a.len()])?;
        variants.push((
            device.load(&samples::module(), entry)?,
            poisoned,
            Vec::new(),
        ));
    }
    for _ in 0..41 {
        for (kernel, c, times) in &mut variants {
            let [a, b, c] = [&on_a, &on_b, c].map(Arg::slice::<Quad>);
            let args = [Arg::slice::<u32>(&spans), a, b, c, Arg::value(&SIZE)];
            let grid = Grid::new([blocks, blocks, 1], [THREADS, 1, 1]);
            // SAFETY: these are the kernel's arguments.
            let ticks =
                unsafe { device.launch_timed(kernel, grid, &args, Duration::from_secs(60)) }?;
            times.push(rate.to_ns(ticks.end.wrapping_sub(ticks.start))? as f64);
        }
    }
    let mut nanoseconds = Vec::new();
    for (_, c, times) in variants {
        check(a, b, &device.download(&c)?)?;
        nanoseconds.push(median(times));
    }
    let clocks = devclock_host::probe::quick(device)?;
    let mut capture = Capture::new(Calibration::from_models(
        &device.info().name,
        clocks.device.as_ref(),
        &clocks.subgroup,
    ));
    capture.add(
        "matmul",
        names::ALL,
        layout,
        &device.download::<u32>(&spans)?,
    )?;
    let trace = capture.decode();
    let made = (lanes * capacity) as usize;
    ensure!(
        trace.spans.len() == made,
        "{} of {made} spans: {:?}",
        trace.spans.len(),
        trace.problems
    );

    let (off, on) = (nanoseconds[0], nanoseconds[1]);
    println!(
        "  {:.3} ms without spans, {:.3} ms with {made}",
        off / 1e6,
        on / 1e6
    );
    for entry in ["matmul_off", "matmul_spans"] {
        println!("  {entry}: {}", resources(device, entry)?);
    }
    at_least(
        "TFLOP/s without spans",
        2.0 * f64::from(SIZE).powi(3) / off / 1e3,
        23.0,
    );
    at_most("slowdown in percent", (on / off - 1.0) * 100.0, 3.0);
    Ok(())
}

pub fn run() -> anyhow::Result<()> {
    on_gpus(|device| match device.info().id.backend {
        Backend::Cuda | Backend::Vulkan => measure(device, &random_matrix(1), &random_matrix(2)),
        _ => {
            println!("  skipped: the sample needs shared memory");
            Ok(())
        }
    })
}
