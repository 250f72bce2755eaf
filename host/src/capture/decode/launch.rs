//! A stored launch.

use std::ops::Range;

use crate::format::block::{self, LaunchHeader, Piece};
use crate::format::lane::LaneHeader;

/// One launch's blocks.
#[derive(Clone, Copy)]
pub(super) struct Launch<'a> {
    pub header: LaunchHeader,
    pub words: &'a [u32],
    pub blocks: &'a [Range<usize>],
}

impl<'a> Launch<'a> {
    pub fn pieces(self) -> impl Iterator<Item = Piece<'a>> {
        (self.blocks.iter()).flat_map(move |at| block::pieces(&self.words[at.clone()]))
    }

    /// The header of each lane that has a sound one.
    pub fn lanes(self) -> impl Iterator<Item = LaneHeader> {
        let mut previous = None;
        self.pieces()
            .filter(move |piece| previous.replace(piece.lane) != Some(piece.lane))
            .filter_map(|piece| LaneHeader::read(&piece).ok())
    }

    /// The time from submission to completion.
    pub fn window_ns(&self) -> Option<u64> {
        self.header.complete_ns?.checked_sub(self.header.submit_ns?)
    }
}
