//! A span buffer without its unused slots, in blocks that each decode alone.
//!
//! A block is the payload of a lanes chunk in docs/formats.md, in memory as on disk.

use std::ops::Range;

use devclock::wire;

use super::{Shape, Slot, wide};

const LAUNCH_WORDS: usize = 14;
const LANE_WORDS: usize = wire::LANE_WORDS as usize;
const PIECE_WORDS: usize = 4 + LANE_WORDS;
/// A block ends once it has this many words.
const BLOCK_WORDS: usize = 4096;
/// Record slots in a piece, unless it has many anchors to repeat. Even, so totals stay whole.
const PIECE_SLOTS: usize = 1024;
const NOT_NOTED: u64 = u64::MAX;

/// What each block repeats about its launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaunchHeader {
    pub number: u32,
    pub device: u32,
    pub names: u32,
    pub label: u32,
    pub shape: Shape,
    pub submit_ns: Option<u64>,
    pub complete_ns: Option<u64>,
    /// A bit for each word of [`Shape::frame`] that was written over.
    pub damage: u32,
    pub stray: bool,
}

impl LaunchHeader {
    pub fn to_words(self) -> [u32; LAUNCH_WORDS] {
        let [submit, complete] =
            [self.submit_ns, self.complete_ns].map(|ns| ns.unwrap_or(NOT_NOTED));
        [
            self.number,
            self.device,
            self.names,
            self.label,
            self.shape.lanes,
            self.shape.capacity,
            self.shape.anchors,
            self.shape.cycle_bits,
            submit as u32,
            (submit >> 32) as u32,
            complete as u32,
            (complete >> 32) as u32,
            self.damage,
            self.stray.into(),
        ]
    }

    pub fn read(block: &[u32]) -> Option<Self> {
        let words: &[u32; LAUNCH_WORDS] = block.first_chunk()?;
        let time = |at: usize| Some(wide(words[at], words[at + 1])).filter(|&ns| ns != NOT_NOTED);
        Some(Self {
            number: words[0],
            device: words[1],
            names: words[2],
            label: words[3],
            shape: Shape::new(words[4], words[5], words[6], words[7]).ok()?,
            submit_ns: time(8),
            complete_ns: time(10),
            damage: words[12],
            stray: words[13] != 0,
        })
    }

    /// Notes what is wrong with the header and trailer of `buffer`, as far as it has them.
    pub fn inspect(&mut self, buffer: &[u32]) {
        let shape = self.shape;
        for (bit, (at, expected)) in shape.frame().enumerate() {
            match buffer.get(at) {
                Some(&wire::STRAY) if at == wire::HEADER_STRAY as usize => self.stray = true,
                Some(&word) if word != expected => self.damage |= 1 << bit,
                _ => {}
            }
        }
    }
}

/// A lane's header and anchors, with a run of its record slots.
#[derive(Clone, Copy, Debug)]
pub struct Piece<'a> {
    pub lane: u32,
    pub header: &'a [u32; LANE_WORDS],
    pub anchors: &'a [Slot],
    pub first_slot: u32,
    pub records: &'a [Slot],
}

impl<'a> Piece<'a> {
    /// Takes the piece at the front of `words`.
    fn take(words: &mut &'a [u32]) -> Option<Self> {
        let (&[lane, anchors, first_slot, records], rest) = words.split_first_chunk()?;
        let (header, rest) = rest.split_first_chunk()?;
        let (anchors, rest) = rest.split_at_checked((anchors as usize).checked_mul(4)?)?;
        let (records, rest) = rest.split_at_checked((records as usize).checked_mul(4)?)?;
        *words = rest;
        Some(Self {
            lane,
            header,
            anchors: anchors.as_chunks().0,
            first_slot,
            records: records.as_chunks().0,
        })
    }

    pub fn word(&self, at: u32) -> u32 {
        self.header[at as usize]
    }

    pub fn slot(&self, at: u32) -> Slot {
        [0, 1, 2, 3].map(|word| self.word(at + word))
    }

    fn fits(&self, shape: &Shape) -> bool {
        self.lane < shape.lanes
            && self.anchors.len() <= shape.anchors as usize
            && u64::from(self.first_slot) + self.records.len() as u64 <= shape.capacity.into()
    }
}

/// The pieces of a block that [`pack`] made or [`check`] passed.
pub fn pieces(block: &[u32]) -> impl Iterator<Item = Piece<'_>> + Clone {
    let mut rest = &block[LAUNCH_WORDS..];
    std::iter::from_fn(move || Piece::take(&mut rest))
}

/// A block's launch, if every size in the block is right.
pub fn check(block: &[u32]) -> Option<LaunchHeader> {
    let header = LaunchHeader::read(block)?;
    let mut end = LAUNCH_WORDS;
    for piece in pieces(block).take_while(|piece| piece.fits(&header.shape)) {
        end += PIECE_WORDS + 4 * (piece.anchors.len() + piece.records.len());
    }
    (end == block.len()).then_some(header)
}

/// How many record slots a block holds.
pub fn slots(block: &[u32]) -> u64 {
    pieces(block).map(|piece| piece.records.len() as u64).sum()
}

fn used(words: &[u32]) -> &[Slot] {
    let slots: &[Slot] = words.as_chunks().0;
    let last = slots.iter().rposition(|slot| *slot != [0; 4]);
    &slots[..last.map_or(0, |last| last + 1)]
}

/// Appends the whole lanes of `buffer` to `words`, and the place of each block to `blocks`.
pub fn pack(
    launch: LaunchHeader,
    buffer: &[u32],
    words: &mut Vec<u32>,
    blocks: &mut Vec<Range<usize>>,
) {
    let shape = launch.shape;
    let mut start = words.len();
    words.extend(launch.to_words());
    let lanes = buffer.get(shape.lane_start(0)..).unwrap_or_default();
    for (index, lane) in (0..shape.lanes).zip(lanes.chunks_exact(shape.stride())) {
        let (header, rest) = lane.split_at(LANE_WORDS);
        let (anchors, records) = rest.split_at(shape.anchors as usize * 4);
        let (anchors, records) = (used(anchors), used(records));
        if used(header).is_empty() && anchors.is_empty() && records.is_empty() {
            continue;
        }
        let most = PIECE_SLOTS.max(16 * anchors.len());
        for first in (0..records.len().max(1)).step_by(most) {
            if words.len() - start >= BLOCK_WORDS {
                blocks.push(start..words.len());
                start = words.len();
                words.extend(launch.to_words());
            }
            let run = &records[first..records.len().min(first + most)];
            words.extend([index, anchors.len() as u32, first as u32, run.len() as u32]);
            words.extend_from_slice(header);
            words.extend_from_slice(anchors.as_flattened());
            words.extend_from_slice(run.as_flattened());
        }
    }
    blocks.push(start..words.len());
}
