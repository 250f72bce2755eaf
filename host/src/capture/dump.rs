//! The raw dump, which programs in other languages write. docs/formats.md is its specification.

use std::collections::HashMap;

use devclock::wire;

use super::block::wide;
use super::error::check_range;
use super::layout::LEAST_BITS;
use super::problem::counted;
use super::store::NewLaunch;
use super::{Calibration, Capture, CaptureError, Layout, Problem, ProblemKind};
use crate::time::{Rate, Width};

pub(super) const MAGIC: &[u8; 8] = b"DCLKDUMP";
const VERSION: u32 = 1;
const HEADER_WORDS: usize = 52;

const RATE_UNKNOWN: u32 = 0;
const NVIDIA: u32 = 1;
const RATE_KNOWN: u32 = 2;

/// 64-bit fields are pairs of words, as a dump need not start at a multiple of 8.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Header {
    magic: [u8; 8],
    version: u32,
    clock_kind: u32,
    device_bits: u32,
    cycle_bits: u32,
    lanes: u32,
    capacity: u32,
    anchors: u32,
    name_count: u32,
    name_bytes: u32,
    compute_units: u32,
    device_hz: [u32; 2],
    cycle_hz: [u32; 2],
    before_ns: [u32; 2],
    after_ns: [u32; 2],
    device: [u8; 64],
    label: [u8; 64],
}

fn text(bytes: &[u8]) -> String {
    let before_zero = bytes.split(|&byte| byte == 0).next();
    String::from_utf8_lossy(before_zero.unwrap_or_default()).into()
}

fn damaged(what: impl std::fmt::Display) -> CaptureError {
    CaptureError::Damaged(format!("the raw dump {what}"))
}

fn width(bits: u32) -> Result<Option<Width>, CaptureError> {
    if bits != 0 {
        check_range("a counter's width", bits.into(), LEAST_BITS.into(), 64)?;
    }
    Ok(Width::new(bits).ok())
}

impl Header {
    fn calibration(&self) -> Result<Calibration, CaptureError> {
        let name = text(&self.device);
        let rate = |[low, high]: [u32; 2]| Rate::from_hz(wide(low, high)).ok();
        let mut calibration = match (self.clock_kind, rate(self.device_hz)) {
            (RATE_UNKNOWN, _) => Calibration::unknown(&name),
            (NVIDIA, _) => Calibration::nvidia(&name),
            (RATE_KNOWN, Some(rate)) => Calibration::steady(&name, rate),
            (RATE_KNOWN, None) => return Err(damaged("gives its clock a rate of 0 Hz")),
            (kind, _) => return Err(damaged(format!("has the unknown clock kind {kind}"))),
        };
        if let Some(clock) = &mut calibration.device_clock {
            clock.bits = width(self.device_bits)?.or(clock.bits);
        }
        let cycles = &mut calibration.cycle_counter;
        cycles.bits = width(self.cycle_bits)?.or(cycles.bits);
        cycles.rate = rate(self.cycle_hz);
        calibration.compute_units = Some(self.compute_units).filter(|&units| units != 0);
        Ok(calibration)
    }

    /// The fields that tell one device from another.
    fn device_key(&self) -> DeviceKey {
        let numbers = [
            self.clock_kind,
            self.device_bits,
            self.cycle_bits,
            self.compute_units,
        ];
        (numbers, [self.device_hz, self.cycle_hz], text(&self.device))
    }
}

type DeviceKey = ([u32; 4], [[u32; 2]; 2], String);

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
    devices: &mut HashMap<DeviceKey, u32>,
    words: &mut &[u32],
) -> Result<(), CaptureError> {
    if !bytemuck::cast_slice(words).starts_with(MAGIC) {
        return Err(damaged("has no header where a launch should start"));
    }
    match words.get(2) {
        Some(&found) if found > VERSION => {
            return Err(CaptureError::Newer {
                format: "raw dump",
                found,
                known: VERSION,
            });
        }
        Some(0) => return Err(damaged("has version 0, which never existed")),
        _ => {}
    }
    let header = words.split_first_chunk::<HEADER_WORDS>();
    let (header, rest) = header.ok_or_else(|| damaged("is cut within a header"))?;
    let header: &Header = bytemuck::from_bytes(bytemuck::cast_slice(header));
    check_range(
        "a kernel's names",
        header.name_count.into(),
        0,
        wire::MAX_NAMES.into(),
    )?;
    let names = rest.split_at_checked(header.name_bytes as usize / 4);
    let (names, rest) = names.ok_or_else(|| damaged("is cut within its names"))?;
    let names = bytemuck::cast_slice::<u32, u8>(names).split_inclusive(|&byte| byte == 0);
    let names = names
        .take(header.name_count as usize)
        .filter(|name| name.ends_with(&[0]));
    let names: Vec<String> = names.map(text).collect();
    if names.len() != header.name_count as usize || !header.name_bytes.is_multiple_of(4) {
        return Err(damaged("has names that do not match their count and size"));
    }

    let at = wire::HEADER_MAGIC as usize;
    if let Some(&[wire::MAGIC, found]) = rest.get(at..at + 2)
        && (wire::VERSION + 1..=u8::MAX.into()).contains(&found)
    {
        return Err(CaptureError::Newer {
            format: "span buffer",
            found,
            known: wire::VERSION,
        });
    }
    // The buffer's own word for the width is what its kernel used.
    let bits = rest.get(wire::HEADER_CYCLE_BITS as usize).copied();
    let bits = bits
        .filter(|bits| (LEAST_BITS..=64).contains(bits))
        .unwrap_or(64);
    let layout = Layout::checked(header.lanes, header.capacity, header.anchors, bits)?;
    let (buffer, rest) = rest.split_at(layout.word_count().min(rest.len()));
    let [before, after] = [header.before_ns, header.after_ns].map(|[low, high]| wide(low, high));
    let timed = after > before;
    let calibration = header.calibration()?;
    let next = devices.len() as u32;
    let launch = NewLaunch {
        device: *devices.entry(header.device_key()).or_insert(next),
        label: &text(&header.label),
        names,
        layout,
        submit_ns: timed.then_some(before),
        complete_ns: timed.then_some(after),
    };
    if launch.device == next {
        capture.contents.devices.push(calibration);
    }
    capture.push(launch, buffer)?;
    if buffer.len() < layout.word_count() {
        let whole = buffer.len().saturating_sub(layout.lane_start(0)) / layout.stride();
        let lost = u64::from(layout.lanes).saturating_sub(whole as u64);
        let lanes = counted(layout.lanes.into(), "lane");
        let message = format!("the raw dump is cut: {lost} of its last launch's {lanes} are lost");
        let problem = Problem::new(ProblemKind::FileDamaged, lost, message);
        capture.contents.losses.push(problem);
    }
    *words = rest;
    Ok(())
}
