//! A record of raw dump 1: a header, the names and a whole span buffer.

use std::borrow::Cow;

use devclock::wire;

use super::{Device, Names, damaged, text, words};
use crate::format::{FormatError, Shape, check_name_count, wide};

const LABEL_BYTES: usize = 64;

/// 64-bit fields are pairs of words, as a record need not start at a multiple of 8.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Stored {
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
    label: [u8; LABEL_BYTES],
}

/// All of a record's header but its times. Launches of one kernel have equal ones.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Header {
    pub device: Device,
    pub label: String,
    pub shape: Shape,
    name_count: usize,
    pub name_bytes: usize,
}

impl Header {
    /// Takes the header off a record, with the host's times before and after the launch.
    pub fn take(bytes: &mut &[u8]) -> Result<(Self, [u64; 2]), FormatError> {
        let stored = bytes.split_off(..size_of::<Stored>());
        let stored: Stored =
            bytemuck::pod_read_unaligned(stored.ok_or(damaged("is cut within a header"))?);
        check_name_count(stored.name_count.into())?;
        let join = |[low, high]: [u32; 2]| wide(low, high);
        let clocks = [
            stored.clock_kind,
            stored.device_bits,
            stored.cycle_bits,
            stored.compute_units,
        ];
        let rates = [stored.device_hz, stored.cycle_hz].map(join);
        let header = Self {
            device: Device::new(text(&stored.device), clocks, rates)?,
            label: text(&stored.label),
            shape: Shape::new(stored.lanes, stored.capacity, stored.anchors, 64)?,
            name_count: stored.name_count as usize,
            name_bytes: stored.name_bytes as usize,
        };
        Ok((header, [stored.before_ns, stored.after_ns].map(join)))
    }

    /// Takes the names that follow the header.
    pub fn take_names(&self, bytes: &mut &[u8]) -> Result<Names, FormatError> {
        let names = bytes.split_off(..self.name_bytes);
        let names = names.ok_or(damaged("is cut within its names"))?;
        let names = names.split_inclusive(|&byte| byte == 0);
        let names = names.take(self.name_count);
        let spans: Vec<String> = names
            .filter(|name| name.ends_with(&[0]))
            .map(text)
            .collect();
        if spans.len() != self.name_count || !self.name_bytes.is_multiple_of(4) {
            return Err(damaged("has names that do not match their count and size"));
        }
        let label = self.label.clone();
        Ok(Names { label, spans })
    }

    /// Takes as much of the span buffer as there is.
    pub fn take_buffer<'a>(&self, bytes: &mut &'a [u8]) -> Cow<'a, [u32]> {
        let length = (4 * self.shape.word_count()).min(bytes.len());
        words(bytes.split_off(..length).unwrap_or_default())
    }
}

/// Whether a kernel's name fills its field. The writer cut a longer one between two characters, which
/// left up to three bytes free.
pub fn may_be_cut(label: &str) -> bool {
    label.len() + if label.is_ascii() { 0 } else { 3 } >= LABEL_BYTES
}

/// A whole span buffer and its shape.
pub type Whole<'a> = (Shape, &'a [u8]);

/// Each whole span buffer among `bytes`, wherever it starts, after the bytes that come before it. The
/// last item has the bytes that are left.
pub fn split(bytes: &[u8]) -> impl Iterator<Item = (&[u8], Option<Whole<'_>>)> {
    const START: [u32; 2] = [wire::GUARD, wire::MAGIC];
    const BEFORE: usize = 4 * (wire::HEADER_MAGIC as usize - 1);
    let whole = |bytes: &[u8]| {
        let layout = bytes.get(4 * wire::HEADER_LAYOUT as usize..)?.get(..12)?;
        let [lanes, capacity, anchors] = bytemuck::pod_read_unaligned(layout);
        let shape = Shape::new(lanes, capacity, anchors, 64).ok()?;
        let buffer = bytes.get(..4 * shape.word_count())?;
        (buffer.ends_with(&wire::GUARD.to_le_bytes())).then_some(shape)
    };
    let mut rest = Some(bytes);
    std::iter::from_fn(move || {
        let bytes = rest.take()?;
        let searched = bytes.get(BEFORE..).unwrap_or_default();
        let mut starts = memchr::memmem::find_iter(searched, bytemuck::cast_slice(&START));
        let Some((at, shape)) = starts.find_map(|at| Some((at, whole(&bytes[at..])?))) else {
            return Some((bytes, None));
        };
        let (buffer, after) = bytes[at..].split_at(4 * shape.word_count());
        rest = Some(after);
        Some((&bytes[..at], Some((shape, buffer))))
    })
}
