//! A record of raw dump 2: a launch, or a part of a log.

use std::cmp::Ordering;

use super::{Device, Identity, Names, damaged, text, words};
use crate::format::runs::Runs;
use crate::format::{FormatError, Shape, check_name_count, wide};
use crate::time::SyncPoint;

/// The magic, the version, the kind, the payload's length and its two sums.
const HEADER_WORDS: usize = 7;

const LAUNCH: u32 = 1;
const LOG: u32 = 2;
const LOG_KERNEL: u32 = 3;
const LOG_LANES: u32 = 4;
const LOG_SYNC: u32 = 5;
const LOG_END: u32 = 6;

/// A device, with the wall clock's time less the host clock's.
pub type Place = (Device, Option<i64>);

pub struct Kernel {
    pub names: Names,
    pub shape: Shape,
    pub stream: Option<u64>,
}

pub enum Record<'a> {
    Launch {
        place: Place,
        kernel: Kernel,
        host_ns: [u64; 2],
        /// Fewer words than the shape has if the record is cut.
        buffer: Runs<'a>,
    },
    /// A part of the log with this key.
    Log(u32, LogPart<'a>),
}

pub enum LogPart<'a> {
    Start(Place),
    Kernel(u32, Kernel),
    Lanes(&'a [u32]),
    Sync(SyncPoint),
    End,
}

/// The words of a record.
pub struct Stored<'a> {
    words: std::borrow::Cow<'a, [u32]>,
    /// The bytes that it should have.
    pub length: usize,
}

impl<'a> Stored<'a> {
    /// The record at the start of `bytes`. Its sums are checked unless it is cut.
    pub fn new(bytes: &'a [u8]) -> Result<Self, FormatError> {
        let header = bytes.get(..4 * HEADER_WORDS);
        let [.., kind, count, first, second]: [u32; HEADER_WORDS] =
            bytemuck::pod_read_unaligned(header.ok_or(damaged("is cut within a header"))?);
        let length = (count as usize)
            .saturating_add(HEADER_WORDS)
            .saturating_mul(4);
        let words = words(&bytes[..length.min(bytes.len())]);
        let sums = || (words[HEADER_WORDS..].iter()).fold([kind, count], add_to_sums);
        if bytes.len() >= length && sums() != [first, second] {
            return Err(damaged("has a record that fails its checksum"));
        }
        Ok(Self { words, length })
    }

    /// The device and the host clock, if the record names them.
    pub fn place(&self) -> Option<Place> {
        match (self.words[3], &self.words[HEADER_WORDS..]) {
            (LAUNCH, payload) | (LOG, [_, payload @ ..]) => Reader(payload).place().ok(),
            _ => None,
        }
    }

    pub fn parse(&self) -> Result<Record<'_>, FormatError> {
        let mut reader = Reader(&self.words[HEADER_WORDS..]);
        let (kind, cut) = (self.words[3], 4 * self.words.len() < self.length);
        if kind == LAUNCH {
            let (place, kernel) = (reader.place()?, reader.kernel()?);
            let host_ns = [reader.wide()?, reader.wide()?];
            let buffer = Runs::take(&mut reader.0, kernel.shape.word_count());
            // The sums of a cut record cannot be checked, but it must lack some of its buffer.
            let wanted = if cut { Ordering::Less } else { Ordering::Equal };
            if buffer.words.cmp(&kernel.shape.word_count()) != wanted {
                return Err(damaged(
                    "has a record whose length does not match its layout",
                ));
            }
            return Ok(Record::Launch {
                place,
                kernel,
                host_ns,
                buffer,
            });
        }
        if cut {
            return Err(damaged("is cut within a record"));
        }
        let [key] = reader.words()?;
        let part = match kind {
            LOG => LogPart::Start(reader.place()?),
            LOG_KERNEL => LogPart::Kernel(reader.words::<1>()?[0], reader.kernel()?),
            LOG_LANES => LogPart::Lanes(reader.0),
            LOG_SYNC => LogPart::Sync(SyncPoint::new(
                reader.wide()?,
                reader.wide()?,
                reader.wide()?,
            )),
            LOG_END => LogPart::End,
            _ => return Err(damaged("has a record of an unknown kind")),
        };
        Ok(Record::Log(key, part))
    }
}

fn add_to_sums([first, second]: [u32; 2], word: &u32) -> [u32; 2] {
    let first = first.wrapping_add(*word);
    [first, second.wrapping_add(first)]
}

struct Reader<'a>(&'a [u32]);

impl Reader<'_> {
    fn words<const N: usize>(&mut self) -> Result<[u32; N], FormatError> {
        let (words, rest) =
            (self.0.split_first_chunk()).ok_or(damaged("is cut within a header"))?;
        self.0 = rest;
        Ok(*words)
    }

    fn wide(&mut self) -> Result<u64, FormatError> {
        self.words().map(|[low, high]| wide(low, high))
    }

    fn id(&mut self) -> Result<Option<[u8; 16]>, FormatError> {
        Ok(Some(bytemuck::cast(self.words::<4>()?)).filter(|id| *id != [0; 16]))
    }

    /// Text that ends in one to four zero bytes.
    fn text(&mut self) -> Result<String, FormatError> {
        let bytes: &[u8] = bytemuck::cast_slice(self.0);
        let length = memchr::memchr(0, bytes).ok_or(damaged("is cut within its names"))?;
        self.0 = &self.0[length / 4 + 1..];
        Ok(text(&bytes[..length]))
    }

    fn place(&mut self) -> Result<Place, FormatError> {
        let (clocks, rates) = (self.words()?, [self.wide()?, self.wide()?]);
        let (uuid, boot, [process, index]) = (self.id()?, self.id()?, self.words()?);
        let unix_offset_ns = Some(self.wide()? as i64).filter(|&ns| ns != 0);
        let mut device = Device::new(self.text()?, clocks, rates)?;
        device.identity = Identity {
            uuid,
            cuda_index: index.checked_sub(1),
            boot,
            process: Some(process).filter(|&process| process != 0),
        };
        Ok((device, unix_offset_ns))
    }

    fn kernel(&mut self) -> Result<Kernel, FormatError> {
        let [lanes, capacity, anchors, names] = self.words()?;
        check_name_count(names.into())?;
        let stream = Some(self.wide()?).filter(|&stream| stream != u64::MAX);
        let label = self.text()?;
        let spans = (0..names).map(|_| self.text()).collect::<Result<_, _>>()?;
        Ok(Kernel {
            names: Names { label, spans },
            shape: Shape::new(lanes, capacity, anchors, 64)?,
            stream,
        })
    }
}
