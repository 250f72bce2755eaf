//! The log: device memory that the lanes of any launches share. docs/device-formats.md specifies it. The C
//! headers follow this file, and programs should not.
//!
//! ```text
//! log      counters, a slot for each kernel, turns, four pages
//! kernel   capacity, anchors, the share of launches to record times 2^31, the words in a page
//! page     entries, one after another
//! entry    tag, seal, lane, zeros up to a whole number of units
//! tag      the kernel's word, the grid's id, the lane's index, the launch's lanes
//! ```

/// A log starts at a multiple of this many bytes. A kernel's handle is the address of its slot, so
/// the handle gives the log's address too.
pub const ALIGNMENT: u64 = 1 << 16;
/// Room is taken in units of this many words.
pub const UNIT_WORDS: u32 = 8;
/// The pages. The host empties a full one while lanes go into another.
pub const PAGES: u32 = 4;

/// Slot: the units that have been asked of each page.
pub const FILLS: u32 = 0;
/// The host lowers a full page's fill once it passes this, so that it never wraps.
pub const HIGH_FILL: u32 = 1 << 30;
/// Two words: the lanes that found no room.
pub const LOST: u32 = 4;
/// Word: nonzero once a lane has found no stage.
pub const HOMELESS: u32 = 6;
/// The first kernel's slot. It is in another cache line than the counters.
pub const KERNELS: u32 = 64;
/// The first turn: two words that count a grid id's lanes, then its replays under its next 16 bits.
pub const TURNS: u32 = ALIGNMENT as u32 / 4;
/// The bits of a grid's id that choose its turn.
pub const TURN_BITS: u32 = 14;
/// The first page.
pub const FIRST_PAGE: u32 = TURNS + (2 << TURN_BITS);

/// Words before an entry's lane: its tag, then a slot for its seal.
pub const TAG_WORDS: u32 = 8;
/// Entry word: zero until the lane has closed, then [`SUMMED`] or [`FENCED`].
pub const SEAL: u32 = 4;
/// Seal: the next word is the sum of the tag's and the lane's words, which may still be on their way.
pub const SUMMED: u32 = 1;
/// Seal: the lane's words arrived before this one.
pub const FENCED: u32 = 2;
/// In place of a kernel's word: the rest of the page is unused.
pub const FILLER: u32 = 1;
/// 2^32 over the golden ratio. Its multiples choose launches evenly, and in step with no program's loop.
pub const SCATTER: u32 = 0x9E37_79B9;

/// The units that an entry takes, for a lane of `stride` words.
#[inline(always)]
pub const fn entry_units(stride: u32) -> u32 {
    stride.wrapping_add(TAG_WORDS + UNIT_WORDS - 1) / UNIT_WORDS
}
