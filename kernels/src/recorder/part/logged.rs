//! A part whose room is in a log. Inlining decides whether it is, so other kernels keep none of this.

use super::{NO_ROOM, Part, Room};
use crate::recorder::buffer::Slot;
use crate::recorder::mode::Settings;

#[cfg(all(
    not(target_arch = "spirv"),
    not(devclock_level_zero),
    target_has_atomic = "64"
))]
impl<M: Settings> Part<'_, M> {
    #[inline(always)]
    pub fn is_logged(&self) -> bool {
        self.buffer.log.is_some()
    }

    /// Whether this thread opens its lane in a log. Only a `writer` does, and it asks whether its launch
    /// is recorded. The functions below are reached only after this has said yes.
    #[inline(always)]
    pub fn opens(&mut self, writer: bool) -> bool {
        let Some(mut log) = self.buffer.log else {
            return true;
        };
        let opens = writer & !log.is_null();
        if opens {
            // SAFETY: the handle is not null.
            unsafe { log.ask(&self.buffer) };
        }
        self.buffer.log = Some(log);
        opens
    }

    /// Whether a staged lane, one of `lanes`, is to be kept. Call it once, as the lane closes.
    #[inline(always)]
    pub fn is_kept(&self, lanes: u32) -> bool {
        let log = self.buffer.log.filter(|_| Self::STAGED & self.room.live);
        // SAFETY: the lane opened, so the handle is not null.
        log.is_none_or(|log| unsafe { log.is_chosen(&self.buffer, self.staged_index(), lanes) })
    }

    #[inline(always)]
    pub(super) fn find_entry(&mut self, lane: u32, lanes: u32, homeless: bool) -> Room {
        let Some(log) = self.buffer.log else {
            return NO_ROOM;
        };
        // SAFETY: the lane opened, so the handle is not null.
        let entry = unsafe {
            if homeless {
                crate::recorder::log::InLog::report_homeless(&mut self.buffer);
                return NO_ROOM;
            }
            if !Self::STAGED && !log.is_chosen(&self.buffer, lane, lanes) {
                return NO_ROOM;
            }
            log.claim(&mut self.buffer, lane, lanes)
        };
        match entry {
            Some(entry) => Room {
                live: true,
                start: entry.start,
                capacity: entry.capacity,
                anchors: entry.anchors,
                sum: entry.sum,
            },
            None => NO_ROOM,
        }
    }

    /// Adds a slot that was `stored` in an entry to its sum.
    #[inline(always)]
    pub(super) fn add_to_sum(home: &mut Room, stored: bool, slot: Slot) {
        let added = if stored {
            crate::recorder::log::sum(slot)
        } else {
            0
        };
        home.sum = home.sum.wrapping_add(added);
    }

    /// Hands a closed lane to the host.
    #[inline(always)]
    pub(super) fn seal(&mut self, home: Room) {
        if self.is_logged() & home.live {
            let sum = Self::STAGED.then_some(home.sum);
            // SAFETY: in a log, live room is an entry that this thread claimed.
            unsafe { crate::recorder::log::seal(&mut self.buffer, home.start, sum) };
        }
    }
}

/// These targets have no log.
#[cfg(not(all(
    not(target_arch = "spirv"),
    not(devclock_level_zero),
    target_has_atomic = "64"
)))]
impl<M: Settings> Part<'_, M> {
    #[inline(always)]
    pub fn is_logged(&self) -> bool {
        false
    }

    #[inline(always)]
    pub fn opens(&mut self, _: bool) -> bool {
        true
    }

    #[inline(always)]
    pub fn is_kept(&self, _: u32) -> bool {
        true
    }

    #[inline(always)]
    pub(super) fn find_entry(&mut self, _: u32, _: u32, _: bool) -> Room {
        NO_ROOM
    }

    #[inline(always)]
    pub(super) fn add_to_sum(home: &mut Room, _: bool, _: Slot) {
        let _ = home.sum;
    }

    #[inline(always)]
    pub(super) fn seal(&mut self, _: Room) {}
}
