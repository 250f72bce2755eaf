//! Opens and saves captures.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::ops::Range;
use std::path::Path;

use super::problem::counted;
use super::store::Contents;
use super::{Capture, CaptureError, Problem, ProblemKind, dump, pages};
use crate::atomic::replace;
use crate::format::file::{
    Chunk, Format, HOST_SPANS, LANES, TABLES, TELLING_BYTES, Writer, scan, whole_words,
};
use crate::format::tables::Tables;

const LARGEST_FILE: u64 = 64 << 30;
const HOST_SPANS_IN_CHUNK: usize = 512;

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
        (&mut file)
            .take(TELLING_BYTES as u64)
            .read_to_end(&mut start)
            .map_err(failed)?;
        let format = Format::of(&start)?;
        let words = read_words(start.chain(file), size).map_err(failed)?;
        load(format, words)
    }

    /// As [`open`](Self::open), from memory.
    ///
    /// # Errors
    ///
    /// As [`open`](Self::open).
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, CaptureError> {
        load(Format::of(bytes)?, whole_words(bytes))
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
        let tables = Tables {
            chunks: (2 + host_spans.len() + self.blocks.len()) as u64,
            slots: self.slots,
            contents: (&self.contents).into(),
        };
        let mut file = Writer::new(&mut out)?;
        file.json_chunk(TABLES, &tables)?;
        for spans in host_spans {
            file.json_chunk(HOST_SPANS, &spans)?;
        }
        for at in &self.blocks {
            file.chunk(LANES, bytemuck::cast_slice(&self.words[at.clone()]))?;
        }
        file.json_chunk(TABLES, &tables)?;
        out.flush()
    }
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

fn load(format: Format, words: Vec<u32>) -> Result<Capture, CaptureError> {
    match format {
        Format::Capture { header_damaged } => load_chunks(words, header_damaged),
        Format::Dump => dump::load(&words),
    }
}

fn load_chunks(words: Vec<u32>, header_damaged: bool) -> Result<Capture, CaptureError> {
    let (mut chunks, damage) = scan(&words);
    let mut copies = chunks.iter().filter(|chunk| chunk.kind == TABLES);
    let tables = copies.find_map(|chunk| {
        let text = bytemuck::cast_slice(&words[chunk.payload.clone()]);
        let tables: Tables = serde_json::from_slice(text).ok()?;
        Some((
            tables.chunks,
            tables.slots,
            Contents::try_from(tables.contents).ok()?,
        ))
    });
    let (all_chunks, all_slots, contents) = tables.ok_or(CaptureError::Damaged(
        "the capture is cut or damaged, and its names and calibration are lost; record it again"
            .into(),
    ))?;
    // Any further chunks are another capture's, and these tables do not describe them.
    chunks.retain(|chunk| u64::from(chunk.number) < all_chunks);
    let end = chunks.last().map_or(0, |chunk| chunk.payload.end);
    let mut capture = Capture::with_contents(contents)?;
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
    if damage.is_some_and(|at| at < end) || sound != all_chunks {
        let lost = all_slots.saturating_sub(capture.slots);
        let message = format!(
            "the file is cut or damaged from byte {}: {} of {} and {lost} of {} are lost",
            4 * damage.unwrap_or(capture.words.len()),
            all_chunks.saturating_sub(sound),
            counted(all_chunks, "chunk"),
            counted(all_slots, "record"),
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
