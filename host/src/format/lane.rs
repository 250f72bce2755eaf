//! The header of a stored lane.

use devclock::wire;

use super::block::Piece;
use super::{Slot, wide};

/// An anchor's raw readings.
#[derive(Clone, Copy, Debug)]
pub struct Readings {
    pub cycles: u64,
    pub ticks: u64,
}

impl From<Slot> for Readings {
    fn from(slot: Slot) -> Self {
        Self {
            cycles: wide(slot[0], slot[1]),
            ticks: wide(slot[2], slot[3]),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct LaneHeader {
    mode: u32,
    pub unit: Option<u32>,
    pub migrated: bool,
    pub first: Readings,
    /// `None` in a lane that never closed.
    pub last: Option<Readings>,
    pub count: u32,
    pub anchors: u32,
    pub unclosed: u32,
}

impl LaneHeader {
    /// The header, or the first of its words that is wrong.
    pub fn read(piece: &Piece) -> Result<Self, u32> {
        const MODES: u32 = wire::MODE_KEEP_LAST | wire::MODE_EAGER;
        if piece.word(wire::LANE_OPENED) != wire::OPENED ^ piece.lane {
            return Err(wire::LANE_OPENED);
        }
        let mode = piece.word(wire::LANE_MODE);
        let storage = mode & !wire::MODE_NO_DEVICE_CLOCK;
        if storage & !MODES != 0 && storage != wire::MODE_TOTALS {
            return Err(wire::LANE_MODE);
        }
        let closed = piece.word(wire::LANE_CLOSED) != 0;
        if closed && piece.word(wire::LANE_CLOSED) != wire::CLOSED ^ piece.lane {
            return Err(wire::LANE_CLOSED);
        }
        let unit = piece.word(wire::LANE_UNIT);
        Ok(Self {
            mode,
            unit: (unit != wire::NO_UNIT).then_some(unit),
            migrated: closed && piece.word(wire::LANE_LAST_UNIT) != unit,
            first: piece.slot(wire::LANE_FIRST_ANCHOR).into(),
            last: closed.then(|| piece.slot(wire::LANE_LAST_ANCHOR).into()),
            count: piece.word(wire::LANE_COUNT),
            anchors: piece.word(wire::LANE_ANCHORS),
            unclosed: piece.word(wire::LANE_UNCLOSED),
        })
    }

    /// Whether it has this `MODE_` bit.
    pub fn is(&self, bit: u32) -> bool {
        self.mode & bit != 0
    }
}
