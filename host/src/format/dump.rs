//! The raw dump, which programs in other languages write.

use devclock::wire;

use super::{FormatError, LEAST_BITS, Shape, check_range, wide};
use crate::time::{Rate, Width};

pub const MAGIC: &[u8; 8] = b"DCLKDUMP";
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

/// What a dump says of the device clock's rate.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Clock {
    Unknown,
    Nvidia,
    Steady(Rate),
}

/// Launches with equal ones belong to one device.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Device {
    pub name: String,
    pub clock: Clock,
    pub device_bits: Option<Width>,
    pub cycle_bits: Option<Width>,
    pub cycle_rate: Option<Rate>,
    pub compute_units: Option<u32>,
}

pub struct Launch<'a> {
    pub device: Device,
    pub label: String,
    pub names: Vec<String>,
    pub shape: Shape,
    /// The host's times before and after the launch.
    pub host_ns: Option<[u64; 2]>,
    /// Shorter than `shape` says if the dump is cut.
    pub buffer: &'a [u32],
}

fn damaged(fault: &'static str) -> FormatError {
    FormatError::Dump { fault }
}

fn width(bits: u32) -> Result<Option<Width>, FormatError> {
    if bits != 0 {
        check_range("a counter's width", bits.into(), LEAST_BITS.into(), 64)?;
    }
    Ok(Width::new(bits).ok())
}

impl Header {
    fn device(&self) -> Result<Device, FormatError> {
        let rate = |[low, high]: [u32; 2]| Rate::from_hz(wide(low, high)).ok();
        let clock = match (self.clock_kind, rate(self.device_hz)) {
            (RATE_UNKNOWN, _) => Clock::Unknown,
            (NVIDIA, _) => Clock::Nvidia,
            (RATE_KNOWN, Some(rate)) => Clock::Steady(rate),
            (RATE_KNOWN, None) => return Err(damaged("gives its clock a rate of 0 Hz")),
            (kind, _) => return Err(FormatError::ClockKind { kind }),
        };
        Ok(Device {
            name: text(&self.device),
            clock,
            device_bits: width(self.device_bits)?,
            cycle_bits: width(self.cycle_bits)?,
            cycle_rate: rate(self.cycle_hz),
            compute_units: Some(self.compute_units).filter(|&units| units != 0),
        })
    }
}

/// Takes the launch at the front of `words`.
pub fn take_launch<'a>(words: &mut &'a [u32]) -> Result<Launch<'a>, FormatError> {
    if !bytemuck::cast_slice(words).starts_with(MAGIC) {
        return Err(damaged("has no header where a launch should start"));
    }
    match words.get(2) {
        Some(&found) if found > VERSION => {
            return Err(FormatError::Newer {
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

    // The buffer's own word for the width is what its kernel used.
    let bits = rest.get(wire::HEADER_CYCLE_BITS as usize).copied();
    let bits = bits
        .filter(|bits| (LEAST_BITS..=64).contains(bits))
        .unwrap_or(64);
    let shape = Shape::new(header.lanes, header.capacity, header.anchors, bits)?;
    let (buffer, rest) = rest.split_at(shape.word_count().min(rest.len()));
    let [before, after] = [header.before_ns, header.after_ns].map(|[low, high]| wide(low, high));
    *words = rest;
    Ok(Launch {
        device: header.device()?,
        label: text(&header.label),
        names,
        shape,
        host_ns: (after > before).then_some([before, after]),
        buffer,
    })
}
