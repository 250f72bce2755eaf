//! The capture file: checksummed chunks. docs/formats.md is its specification.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::problem::counted;
use super::store::Contents;
use super::{Capture, CaptureError, Problem, ProblemKind, dump, pages};
use crate::atomic::replace;

const MAGIC: &[u8; 8] = b"DCLKCAPT";
const VERSION: u32 = 1;
const FILE_WORDS: usize = 4;
const LARGEST_FILE: u64 = 64 << 30;

const MARK: u32 = u32::from_le_bytes(*b"DCCK");
const CHUNK_WORDS: usize = 6;
const TABLES: u32 = 1;
const HOST_SPANS: u32 = 2;
const LANES: u32 = 3;
const HOST_SPANS_IN_CHUNK: usize = 512;

#[derive(Serialize, Deserialize)]
struct Tables<C> {
    chunks: u64,
    slots: u64,
    contents: C,
}

impl Capture {
    /// Reads a capture file or a raw dump. What is cut or damaged is left out, and becomes a
    /// [`Problem`] of the trace.
    ///
    /// # Errors
    ///
    /// The file cannot be read, is empty, is of another format or a newer version, or has nothing
    /// sound in it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, CaptureError> {
        let path = path.as_ref();
        let failed = |cause| CaptureError::Io {
            action: "read",
            path: path.into(),
            cause,
        };
        let mut file = File::open(path).map_err(failed)?;
        let size = file.metadata().map_err(failed)?.len();
        let mut start = Vec::new();
        let first_chunk = 4 * (FILE_WORDS + CHUNK_WORDS) as u64;
        (&mut file)
            .take(first_chunk)
            .read_to_end(&mut start)
            .map_err(failed)?;
        let format = Format::of(&start)?;
        let words = read_words(start.chain(file), size).map_err(failed)?;
        format.load(words)
    }

    /// As [`open`](Self::open), from memory.
    ///
    /// # Errors
    ///
    /// As [`open`](Self::open).
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, CaptureError> {
        Format::of(bytes)?.load(whole_words(bytes))
    }

    /// Writes a capture file. It takes the place of one that is there only once it is whole.
    ///
    /// # Errors
    ///
    /// The file cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), CaptureError> {
        let path = path.as_ref();
        replace(path, |file| {
            self.write(BufWriter::with_capacity(1 << 20, file))
        })
        .map_err(|cause| CaptureError::Io {
            action: "write",
            path: path.into(),
            cause,
        })
    }

    /// Writes the bytes of a capture file, and flushes them.
    ///
    /// # Errors
    ///
    /// `out` fails.
    pub fn write(&self, mut out: impl Write) -> io::Result<()> {
        let host_spans = self.host_spans.chunks(HOST_SPANS_IN_CHUNK);
        let tables = json(&Tables {
            chunks: (2 + host_spans.len() + self.blocks.len()) as u64,
            slots: self.slots,
            contents: &self.contents,
        })?;
        out.write_all(MAGIC)?;
        out.write_all(bytemuck::cast_slice(&[VERSION, !VERSION]))?;
        let mut number = 0;
        let mut chunk = |kind: u32, payload: &[u8]| {
            let words = u32::try_from(payload.len() / 4).map_err(io::Error::other)?;
            let mut header = [MARK, kind, number, words, crc32fast::hash(payload), 0];
            header[5] = checksum(&header[..5]);
            number += 1;
            out.write_all(bytemuck::cast_slice(&header))?;
            out.write_all(payload)
        };
        chunk(TABLES, &tables)?;
        for spans in host_spans {
            chunk(HOST_SPANS, &json(&spans)?)?;
        }
        for at in &self.blocks {
            chunk(LANES, bytemuck::cast_slice(&self.words[at.clone()]))?;
        }
        chunk(TABLES, &tables)?;
        out.flush()
    }
}

fn json(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut text = serde_json::to_vec(value)?;
    text.resize(text.len().next_multiple_of(4), b' ');
    Ok(text)
}

fn checksum(words: &[u32]) -> u32 {
    crc32fast::hash(bytemuck::cast_slice(words))
}

fn whole_words(bytes: &[u8]) -> Vec<u32> {
    bytemuck::pod_collect_to_vec(&bytes[..bytes.len() / 4 * 4])
}

/// Reads to the end. `size` is zero for a pipe.
fn read_words(mut input: impl Read, size: u64) -> io::Result<Vec<u32>> {
    let (mut words, mut filled) = (Vec::<u32>::new(), 0);
    loop {
        if filled == words.len() * 4 {
            let known = size.max(filled as u64);
            if known > LARGEST_FILE {
                return Err(io::Error::other(
                    "it is over 64 GiB, the most that a capture holds",
                ));
            }
            let wanted = if known > filled as u64 {
                known / 4 + 1
            } else {
                known / 2 + 1024
            };
            let wanted = usize::try_from(wanted).map_err(io::Error::other)?;
            words.try_reserve_exact(wanted - words.len())?;
            pages::prefer_huge(&mut words);
            words.resize(wanted, 0);
        }
        match input.read(&mut bytemuck::cast_slice_mut(&mut words)[filled..]) {
            Ok(0) => break,
            Ok(bytes) => filled += bytes,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    words.truncate(filled / 4);
    words.shrink_to_fit();
    Ok(words)
}

enum Format {
    Capture { header_damaged: bool },
    Dump,
}

impl Format {
    /// Tells the format from a file's first bytes, so that a foreign file is never read whole.
    fn of(bytes: &[u8]) -> Result<Self, CaptureError> {
        if bytes.starts_with(dump::MAGIC) {
            return Ok(Self::Dump);
        }
        let words = whole_words(&bytes[..bytes.len().min(4 * (FILE_WORDS + CHUNK_WORDS))]);
        let named = bytes.starts_with(MAGIC);
        let version = match words[..] {
            [_, _, version, check, ..] if version == !check => Some(version),
            _ => None,
        };
        match version {
            Some(found) if named && found > VERSION => Err(CaptureError::Newer {
                format: "capture",
                found,
                known: VERSION,
            }),
            _ if named || chunk_header(words.get(FILE_WORDS..).unwrap_or_default()).is_some() => {
                Ok(Self::Capture {
                    header_damaged: !named || version != Some(VERSION),
                })
            }
            _ if bytes.is_empty() => Err(CaptureError::Foreign("the file is empty".into())),
            _ => Err(CaptureError::Foreign(
                "the file is not a devclock capture or raw dump".into(),
            )),
        }
    }

    fn load(self, words: Vec<u32>) -> Result<Capture, CaptureError> {
        match self {
            Self::Capture { header_damaged } => load(words, header_damaged),
            Self::Dump => dump::load(&words),
        }
    }
}

fn chunk_header(words: &[u32]) -> Option<&[u32; CHUNK_WORDS]> {
    let header = words.first_chunk::<CHUNK_WORDS>()?;
    (header[0] == MARK && header[5] == checksum(&header[..5])).then_some(header)
}

struct Chunk {
    kind: u32,
    number: u32,
    payload: Range<usize>,
}

/// The sound chunks, and the word at which the first that is not one starts.
fn scan(words: &[u32]) -> (Vec<Chunk>, Option<usize>) {
    let (mut chunks, mut damage) = (Vec::new(), None);
    let (mut at, mut least_number) = (FILE_WORDS, 0);
    while at < words.len() {
        let Some(&[_, kind, number, length, sum, _]) = chunk_header(&words[at..]) else {
            damage.get_or_insert(at);
            at += 1;
            continue;
        };
        let payload = at + CHUNK_WORDS..(at + CHUNK_WORDS).saturating_add(length as usize);
        let sound = words
            .get(payload.clone())
            .is_some_and(|payload| checksum(payload) == sum);
        // A number that does not rise is a copy, or another file's chunk.
        let expected = u64::from(number) >= least_number;
        if !sound || !expected || u64::from(number) > least_number {
            damage.get_or_insert(at);
        }
        at = payload.end;
        if sound && expected {
            least_number = u64::from(number) + 1;
            chunks.push(Chunk {
                kind,
                number,
                payload,
            });
        }
    }
    (chunks, damage)
}

fn load(words: Vec<u32>, header_damaged: bool) -> Result<Capture, CaptureError> {
    let (mut chunks, damage) = scan(&words);
    let mut copies = chunks.iter().filter(|chunk| chunk.kind == TABLES);
    let tables = copies.find_map(|chunk| {
        let text = bytemuck::cast_slice(&words[chunk.payload.clone()]);
        serde_json::from_slice::<Tables<Contents>>(text).ok()
    });
    let tables = tables.ok_or(CaptureError::Damaged(
        "the capture is cut or damaged, and its names and calibration are lost; record it again"
            .into(),
    ))?;
    // Any further chunks are another capture's, and these tables do not describe them.
    chunks.retain(|chunk| u64::from(chunk.number) < tables.chunks);
    let end = chunks.last().map_or(0, |chunk| chunk.payload.end);
    let mut capture = Capture::with_contents(tables.contents)?;
    capture.words = words;
    let mut sound = 0;
    for Chunk { kind, payload, .. } in chunks {
        sound += u64::from(match kind {
            LANES => capture.adopt(payload),
            HOST_SPANS => adopt_host_spans(&mut capture, payload),
            _ => kind == TABLES,
        });
    }
    let damage = if header_damaged { Some(0) } else { damage };
    if damage.is_some_and(|at| at < end) || sound != tables.chunks {
        let lost = tables.slots.saturating_sub(capture.slots);
        let message = format!(
            "the file is cut or damaged from byte {}: {} of {} and {lost} of {} are lost",
            4 * damage.unwrap_or(capture.words.len()),
            tables.chunks.saturating_sub(sound),
            counted(tables.chunks, "chunk"),
            counted(tables.slots, "record"),
        );
        let problem = Problem::new(ProblemKind::FileDamaged, lost, message);
        capture.contents.losses.push(problem);
    } else if end < capture.words.len() {
        let message = format!(
            "the file goes on after the capture's end at byte {}, and the rest is ignored; give each capture a file of its own",
            4 * end
        );
        let problem = Problem::new(ProblemKind::FileDamaged, 0, message);
        capture.contents.losses.push(problem);
    }
    Ok(capture)
}

fn adopt_host_spans(capture: &mut Capture, payload: Range<usize>) -> bool {
    let text = bytemuck::cast_slice(&capture.words[payload]);
    serde_json::from_slice::<Vec<(String, u64, u64)>>(text).is_ok_and(|spans| {
        (spans.iter()).all(|(name, start, end)| capture.add_host_span(name, *start..*end).is_ok())
    })
}
