//! Makes a capture of a raw dump.

use std::collections::HashMap;

use super::problem::counted;
use super::store::NewLaunch;
use super::{Calibration, Capture, CaptureError, Problem, ProblemKind};
use crate::format::dump::{self, Clock, Device};

fn calibration(device: &Device) -> Calibration {
    let mut calibration = match device.clock {
        Clock::Unknown => Calibration::unknown(&device.name),
        Clock::Nvidia => Calibration::nvidia(&device.name),
        Clock::Steady(rate) => Calibration::steady(&device.name, rate),
    };
    if let Some(clock) = &mut calibration.device_clock {
        clock.bits = device.device_bits.or(clock.bits);
    }
    let cycles = &mut calibration.cycle_counter;
    cycles.bits = device.cycle_bits.or(cycles.bits);
    cycles.rate = device.cycle_rate;
    calibration.compute_units = device.compute_units;
    calibration
}

/// Reads every launch of a dump. Only a fault in the first is an error.
pub(super) fn load(words: &[u32]) -> Result<Capture, CaptureError> {
    let (mut capture, mut devices) = (Capture::empty(), HashMap::new());
    let mut rest = words;
    while !rest.is_empty() {
        let at = 4 * (words.len() - rest.len());
        match load_launch(&mut capture, &mut devices, &mut rest) {
            Ok(()) => {}
            Err(error) if capture.blocks.is_empty() => return Err(error),
            Err(error) => {
                let message = format!("the file is lost from byte {at} on: {error}");
                let problem = Problem::new(ProblemKind::FileDamaged, 1, message);
                capture.contents.losses.push(problem);
                break;
            }
        }
    }
    capture.words.shrink_to_fit();
    Ok(capture)
}

fn load_launch(
    capture: &mut Capture,
    devices: &mut HashMap<Device, u32>,
    words: &mut &[u32],
) -> Result<(), CaptureError> {
    let found = dump::take_launch(words)?;
    let (shape, buffer, known) = (found.shape, found.buffer, &mut capture.contents.devices);
    let device = *devices.entry(found.device).or_insert_with_key(|device| {
        known.push(calibration(device));
        known.len() as u32 - 1
    });
    let launch = NewLaunch {
        device,
        label: &found.label,
        names: found.names,
        shape,
        submit_ns: found.host_ns.map(|ns| ns[0]),
        complete_ns: found.host_ns.map(|ns| ns[1]),
    };
    capture.push(launch, buffer)?;
    if buffer.len() < shape.word_count() {
        let whole = buffer.len().saturating_sub(shape.lane_start(0)) / shape.stride();
        let lost = u64::from(shape.lanes).saturating_sub(whole as u64);
        let lanes = counted(shape.lanes.into(), "lane");
        let message = format!("the raw dump is cut: {lost} of its last launch's {lanes} are lost");
        let problem = Problem::new(ProblemKind::FileDamaged, lost, message);
        capture.contents.losses.push(problem);
    }
    Ok(())
}
