//! The size and first contents of a span buffer.

use devclock::wire;

use super::error::{CaptureError, check_range};

/// By default all lanes together get about this many anchor slots: 1 MiB.
const ANCHOR_BUDGET: u32 = 1 << 16;
/// By default a lane gets no more anchor slots than this: four seconds' worth.
const MOST_DEFAULT_ANCHORS: u32 = 256;
/// The narrowest counter that a capture takes.
pub(super) const LEAST_BITS: u32 = 8;

/// The shape of a span buffer: how many lanes, and how much room each has.
///
/// ```
/// use devclock_host::capture::Layout;
///
/// let layout = Layout::new(132, 64)?;
/// let words: Vec<u32> = layout.words(); // upload these before each launch
/// assert_eq!(words.len(), layout.word_count());
/// # Ok::<(), devclock_host::capture::CaptureError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub(super) lanes: u32,
    pub(super) capacity: u32,
    pub(super) anchors: u32,
    pub(super) cycle_bits: u32,
}

impl Layout {
    /// `lanes` writers that each keep up to `capacity` spans and marks.
    ///
    /// # Errors
    ///
    /// There are no lanes or over 2^24, the capacity is over 2^26, or the buffer is over 16 GiB.
    pub fn new(lanes: u32, capacity: u32) -> Result<Self, CaptureError> {
        let anchors = (ANCHOR_BUDGET / lanes.max(1)).clamp(1, MOST_DEFAULT_ANCHORS);
        Self::checked(lanes, capacity, anchors, 64)
    }

    /// `lanes` writers in totals mode, for a kernel with `names` names.
    ///
    /// # Errors
    ///
    /// As [`new`](Self::new), or there are over 8,192 names.
    pub fn totals(lanes: u32, names: usize) -> Result<Self, CaptureError> {
        check_range(
            "the number of names",
            names as u64,
            0,
            wire::MAX_NAMES.into(),
        )?;
        Self::new(lanes, names as u32 * 2)
    }

    /// Gives each lane room for `anchors` anchors between its first and its last. One is due every
    /// 2^25 cycles. The default is 256 for up to 256 lanes, falling to 1 from 65,536 lanes on.
    ///
    /// # Errors
    ///
    /// `anchors` is over 65,536, or the buffer is over 16 GiB.
    pub fn with_anchors(self, anchors: u32) -> Result<Self, CaptureError> {
        Self::checked(self.lanes, self.capacity, anchors, self.cycle_bits)
    }

    /// Tells the kernel that its cycle counter has only `bits` bits, which totals need to know. A
    /// [`Session`](super::Session) does this by itself.
    ///
    /// # Errors
    ///
    /// `bits` is not from 8 to 64.
    pub fn with_cycle_bits(self, bits: u32) -> Result<Self, CaptureError> {
        Self::checked(self.lanes, self.capacity, self.anchors, bits)
    }

    pub(super) fn checked(
        lanes: u32,
        capacity: u32,
        anchors: u32,
        cycle_bits: u32,
    ) -> Result<Self, CaptureError> {
        check_range(
            "the number of lanes",
            lanes.into(),
            1,
            wire::MAX_LANES.into(),
        )?;
        check_range(
            "a lane's capacity",
            capacity.into(),
            0,
            wire::MAX_CAPACITY.into(),
        )?;
        check_range(
            "a lane's anchors",
            anchors.into(),
            0,
            wire::MAX_ANCHORS.into(),
        )?;
        check_range(
            "a counter's width",
            cycle_bits.into(),
            LEAST_BITS.into(),
            64,
        )?;
        let words = u64::from(lanes) * u64::from(wire::lane_stride(capacity, anchors))
            + u64::from(wire::HEADER_WORDS + wire::TRAILER_WORDS);
        if words > u64::from(u32::MAX).min(isize::MAX as u64 / 4) {
            return Err(CaptureError::Invalid(format!(
                "{lanes} lanes of {capacity} spans need {} GiB and a span buffer must be under 16; \
                 use fewer lanes, a smaller capacity, or totals mode",
                (words * 4).div_ceil(1 << 30)
            )));
        }
        Ok(Self {
            lanes,
            capacity,
            anchors,
            cycle_bits,
        })
    }

    /// The buffer's length in 32-bit words.
    pub fn word_count(&self) -> usize {
        self.lane_start(self.lanes) + wire::TRAILER_WORDS as usize
    }

    /// A fresh buffer. The kernel needs it at a 16-byte boundary, as device allocations are.
    pub fn words(&self) -> Vec<u32> {
        let mut words = vec![0; self.word_count()];
        self.frame().for_each(|(at, word)| words[at] = word);
        words
    }

    /// As [`words`](Self::words), with an error where the host has no room.
    pub(super) fn try_words(&self) -> Result<Vec<u32>, CaptureError> {
        let mut words = bytemuck::try_zeroed_vec(self.word_count()).map_err(|()| {
            CaptureError::Invalid(format!(
                "the host has no room for a span buffer of {} MiB; use fewer lanes or a smaller capacity",
                self.word_count() >> 18
            ))
        })?;
        self.frame().for_each(|(at, word)| words[at] = word);
        Ok(words)
    }

    /// Makes a fresh buffer of memory that the program already has.
    ///
    /// # Errors
    ///
    /// `words` is not [`word_count`](Self::word_count) long.
    pub fn init(&self, words: &mut [u32]) -> Result<(), CaptureError> {
        self.check_length(words)?;
        words.fill(0);
        self.frame().for_each(|(at, word)| words[at] = word);
        Ok(())
    }

    pub(super) fn check_length(&self, words: &[u32]) -> Result<(), CaptureError> {
        if words.len() == self.word_count() {
            return Ok(());
        }
        Err(CaptureError::Invalid(format!(
            "the span buffer has {} words and its layout has {}; pass the whole buffer, with the \
             layout that made it",
            words.len(),
            self.word_count()
        )))
    }

    /// The place and value of each word of the header, then of the trailer.
    pub(super) fn frame(&self) -> impl Iterator<Item = (usize, u32)> {
        let mut header = [wire::GUARD; wire::HEADER_WORDS as usize];
        header[wire::HEADER_MAGIC as usize] = wire::MAGIC;
        header[wire::HEADER_VERSION as usize] = wire::VERSION;
        header[wire::HEADER_STRAY as usize] = 0;
        header[wire::HEADER_CYCLE_BITS as usize] = self.cycle_bits;
        let check = wire::layout_check(self.lanes, self.capacity, self.anchors);
        let shape = [self.lanes, self.capacity, self.anchors, check];
        header[wire::HEADER_LAYOUT as usize..][..4].copy_from_slice(&shape);
        let trailer = (self.lane_start(self.lanes)..self.word_count()).map(|at| (at, wire::GUARD));
        header.into_iter().enumerate().chain(trailer)
    }

    pub(super) fn stride(&self) -> usize {
        wire::lane_stride(self.capacity, self.anchors) as usize
    }

    pub(super) fn lane_start(&self, lane: u32) -> usize {
        wire::HEADER_WORDS as usize + lane as usize * self.stride()
    }

    /// Where record slot `slot` of a lane is in the buffer.
    pub(super) fn slot_start(&self, lane: u32, slot: u32) -> usize {
        self.lane_start(lane) + wire::lane_stride(slot, self.anchors) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_million_lanes_stay_small() {
        let layout = Layout::new(1 << 20, 4).unwrap();
        assert_eq!(layout.word_count(), 20 + (1 << 20) * (16 + 4 + 16));
    }

    #[test]
    fn limits_are_refused_by_name() {
        let error = |layout: Result<Layout, CaptureError>| layout.unwrap_err().to_string();
        assert!(error(Layout::new(0, 1)).contains("lanes"));
        assert!(error(Layout::new(1, u32::MAX)).contains("capacity"));
        assert!(error(Layout::new(1 << 24, 1 << 26)).contains("GiB"));
        assert!(error(Layout::totals(1, 9_000)).contains("names"));
    }

    #[test]
    fn used_memory_is_made_fresh() {
        let layout = Layout::new(2, 3).unwrap();
        let mut words = vec![7; layout.word_count()];
        layout.init(&mut words).unwrap();
        assert_eq!(words, layout.words());
        assert!(layout.init(&mut words[1..]).is_err());
    }
}
