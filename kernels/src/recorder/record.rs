//! A span or a mark on its way to the buffer. [`wire::v2`](crate::wire::v2) describes its words.

use super::buffer::Slot;
use super::pair::Pair;
use crate::Name;
use crate::wire::{KIND_PAYLOAD, NAME_BITS};

/// A record whose stamp is not yet put together, so that this too can wait for the next span.
#[derive(Clone, Copy, Debug)]
pub(super) struct Record {
    end: Pair,
    tag: u32,
    start: Pair,
}

impl Record {
    #[inline(always)]
    pub fn new(name: Name, kind: u32, start: Pair, end: Pair) -> Self {
        if name.has_payload {
            // The payload takes the start's high word, and the edges share the end's.
            let high = (start.high() & 0xFF) << 8 | end.high() & 0xFF;
            Self {
                end: Pair::new(end.low(), high),
                tag: (kind | KIND_PAYLOAD) << NAME_BITS | name.id,
                start: Pair::new(start.low(), name.payload),
            }
        } else {
            let tag = kind << NAME_BITS | name.id;
            Self { end, tag, start }
        }
    }

    #[inline(always)]
    pub fn slot(self) -> Slot {
        (self.end.stamped(self.tag), self.start)
    }
}
