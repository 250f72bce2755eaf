//! A span buffer as it is read: whole, or without its empty slots.

use std::ops::Range;

use devclock::wire;

use super::lane::v2;
use super::runs::Runs;
use super::{FormatError, Shape};

/// As much of a span buffer as there is.
#[derive(Clone, Copy)]
pub enum Buffer<'a> {
    Words(&'a [u32]),
    /// Runs can stand for 16,380 times their size, so only one lane is expanded at a time.
    Runs(Runs<'a>),
}

/// The version that wrote a lane, if that shows.
pub fn lane_version(shape: &Shape, index: u32, lane: &[u32]) -> Option<u32> {
    let first = lane[0] == wire::OPENED ^ index && lane[1] < 2 * wire::MODE_NO_DEVICE_CLOCK;
    first.then_some(1).or_else(|| v2::version(shape, lane))
}

impl Buffer<'_> {
    pub fn word_count(self) -> usize {
        match self {
            Self::Words(words) => words.len(),
            Self::Runs(runs) => runs.words,
        }
    }

    pub fn word(self, at: usize) -> Option<u32> {
        match self {
            Self::Words(words) => words.get(at).copied(),
            Self::Runs(runs) => (at < runs.words).then(|| {
                let run = runs.kept().find(|(start, kept)| at < start + kept.len());
                run.and_then(|(start, kept)| Some(kept[at.checked_sub(start)?]))
                    .unwrap_or(0)
            }),
        }
    }

    /// How many of the lanes are whole.
    pub fn whole_lanes(self, shape: &Shape) -> u32 {
        let whole = self.word_count().saturating_sub(shape.lane_start(0)) / shape.stride();
        whole.min(shape.lanes as usize) as u32
    }

    /// Gives `visit` each whole lane and its index, for as long as it returns true. Unused lanes may be
    /// left out.
    pub fn visit_lanes(self, shape: &Shape, mut visit: impl FnMut(u32, &[u32]) -> bool) {
        let (first, stride) = (shape.lane_start(0), shape.stride());
        let whole = self.whole_lanes(shape);
        let runs = match self {
            Self::Runs(runs) => runs,
            Self::Words(words) => {
                let lanes = words.get(first..).unwrap_or_default().chunks_exact(stride);
                (0..whole).zip(lanes).all(|(at, lane)| visit(at, lane));
                return;
            }
        };
        // Only what was written is zeroed again, so a large lane's empty pages are never touched.
        let (mut lane, mut written, mut index) = (Vec::new(), Vec::new(), 0);
        for (start, kept) in runs.kept() {
            let end = (start + kept.len()).min(shape.lane_start(whole));
            let mut at = start.max(first);
            while at < end {
                let (next, from) = (((at - first) / stride) as u32, (at - first) % stride);
                if lane.is_empty() {
                    lane = vec![0; stride];
                } else if next != index {
                    if !visit(index, &lane) {
                        return;
                    }
                    written
                        .drain(..)
                        .for_each(|part: Range<usize>| lane[part].fill(0));
                }
                let count = (stride - from).min(end - at);
                lane[from..][..count].copy_from_slice(&kept[at - start..][..count]);
                written.push(from..from + count);
                (index, at) = (next, at + count);
            }
        }
        if !lane.is_empty() {
            visit(index, &lane);
        }
    }

    /// Refuses a buffer that a later release prepared, or all of whose lanes a later release wrote.
    pub fn check_version(self, shape: &Shape) -> Result<(), FormatError> {
        let is_newer = |version: &u32| (wire::VERSION + 1..=u8::MAX.into()).contains(version);
        let prepared = (self.word(wire::HEADER_VERSION as usize))
            .filter(|_| self.word(wire::HEADER_MAGIC as usize) == Some(wire::MAGIC));
        let mut written = None;
        self.visit_lanes(shape, |index, lane| {
            let Some(version) = lane_version(shape, index, lane) else {
                return true;
            };
            written = Some(version)
                .filter(|_| is_newer(&version) && written.is_none_or(|all| all == version));
            written.is_some()
        });
        match prepared.filter(is_newer).or(written) {
            Some(found) => Err(FormatError::Newer {
                format: "span buffer",
                found,
                known: wire::VERSION,
            }),
            None => Ok(()),
        }
    }
}
