//! Calibrates one of devclock's own devices for a capture.

use devclock_samples::spans::names;

use crate::backend::{Arg, Device, Grid};
use crate::capture::{Calibration, Capture, CaptureError, Layout};
use crate::probe::{self, Link};

/// Empty spans that are timed for the recorder's cost.
const EMPTY_SPANS: u32 = 512;

impl Calibration {
    /// Probes a device's clocks, syncs them with the host's once, and measures the recorder's cost.
    ///
    /// A program that owns its GPU can open the same one through [`backend`](crate::backend) for this.
    ///
    /// # Errors
    ///
    /// The device fails, or has no working clock.
    pub fn measure(device: &mut dyn Device) -> Result<Self, CaptureError> {
        Ok(calibrate(device)?.0)
    }
}

/// The calibration, and where kernels share a clock, the link for further syncs.
pub(super) fn calibrate(
    device: &mut dyn Device,
) -> Result<(Calibration, Option<Link>), CaptureError> {
    let (info, clocks) = (device.info().clone(), probe::quick(device)?);
    let software = if info.software { " [software]" } else { "" };
    let name = format!("{}{software}", info.name);
    let mut calibration = Calibration::from_models(&name, clocks.device.as_ref(), &clocks.subgroup);
    (calibration.id, calibration.compute_units) = (info.id.to_string(), info.compute_units);
    calibration.warnings.clone_from(&clocks.warnings);
    match recorder_cost_ps(device, &calibration) {
        Ok(cost) => calibration.recorder_cost_ps = cost,
        Err(error) => {
            (calibration.warnings).push(format!("the recorder's cost is unknown: {error}"))
        }
    }
    let link = calibration
        .device_clock
        .map(|_| Link::new(device, &clocks))
        .transpose()?;
    calibration.correlation = link.as_ref().map(|link| link.correlation().clone());
    Ok((calibration, link))
}

/// What an empty span reads in the default mode: the mean of the middle half, as single readings
/// are whole nanoseconds and a few are interrupted.
fn recorder_cost_ps(
    device: &mut dyn Device,
    calibration: &Calibration,
) -> Result<Option<u64>, CaptureError> {
    let kernel = device.load(&crate::samples::module(), "spans_empty")?;
    let layout = Layout::new(1, EMPTY_SPANS)?;
    let buffer = device.upload(&layout.words())?;
    let args = [Arg::slice::<u32>(&buffer), Arg::value(&EMPTY_SPANS)];
    // SAFETY: the kernel takes a span buffer and a count, and the recorder stays inside the buffer.
    unsafe { device.launch(&kernel, Grid::linear(1, 1), &args)? };
    let mut capture = Capture::new(calibration.clone());
    capture.add(
        kernel.name(),
        names::ALL,
        layout,
        &device.download(&buffer)?,
    )?;
    let mut durations: Vec<u64> = capture
        .decode()
        .spans
        .iter()
        .map(|span| span.duration_ns())
        .collect();
    durations.sort_unstable();
    let middle = &durations[durations.len() / 4..durations.len() * 3 / 4];
    Ok((middle.iter().sum::<u64>() * 1000).checked_div(middle.len() as u64))
}
