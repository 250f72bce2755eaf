//! Makes a capture of a capture file's intact chunks.

use serde::de::DeserializeOwned;

use super::UNFINISHED;
use crate::capture::log::{File, Sorter};
use crate::capture::problem::counted;
use crate::capture::store::Contents;
use crate::capture::{Capture, CaptureError, Problem, ProblemKind, pages};
use crate::format::dump::Names;
use crate::format::file::{ADDED, Chunk, HOST_SPANS, LANES, LOG, PACKED, TABLES, scan};
use crate::format::tables::{self, Tables};
use crate::format::{Shape, packed};

fn json<T: DeserializeOwned>(payload: &[u32]) -> Option<T> {
    serde_json::from_slice(bytemuck::cast_slice(payload)).ok()
}

/// The contents, and how many chunks and record slots the file should have. A file that was written as
/// a stream has that only at its end, and until then the additions to its contents.
fn find_contents(words: &[u32], chunks: &[Chunk]) -> Option<(Contents, Option<[u64; 2]>)> {
    let payloads = |kind: u32| {
        let of_kind = chunks.iter().filter(move |chunk| chunk.kind == kind);
        of_kind.map(|chunk| &words[chunk.payload.clone()])
    };
    let whole = payloads(TABLES).find_map(|payload| {
        let tables: Tables = json(payload)?;
        Some((
            tables.contents.try_into().ok()?,
            Some([tables.chunks, tables.slots]),
        ))
    });
    whole.or_else(|| {
        let mut contents = tables::Contents::default();
        let applied = payloads(ADDED)
            .filter_map(json)
            .map(|added| contents.add(added));
        (applied.filter(|&applied| applied).count() > 0).then_some(())?;
        Some((contents.try_into().ok()?, None))
    })
}

pub(super) fn load(words: &[u32], header_damaged: bool) -> Result<Capture, CaptureError> {
    let (mut chunks, damage) = scan(words);
    let (mut contents, totals) = find_contents(words, &chunks).ok_or(CaptureError::Damaged(
        "the capture is cut or damaged, and its names and calibration are lost; record it again"
            .into(),
    ))?;
    // A launch that was being appended when the file ended would read short.
    let half_written = |chunk: &mut Chunk| {
        chunk.kind == PACKED && packed::is_continued(&words[chunk.payload.clone()])
    };
    while totals.is_none() && chunks.pop_if(half_written).is_some() {}
    let last = chunks.last().map_or(0, |chunk| u64::from(chunk.number));
    let [all_chunks, all_slots] = totals.unwrap_or([last + 1, 0]);
    // Any further chunks are another capture's, and these tables do not describe them.
    chunks.retain(|chunk| u64::from(chunk.number) < all_chunks);

    let mut log = Sorter::default();
    for (number, kernel) in (0..).zip(std::mem::take(&mut contents.kernels)) {
        let (label, spans) = (kernel.label, kernel.names);
        let shape = Shape::new(1, kernel.capacity, kernel.anchors, 64)?;
        log.add_kernel(number, Names { label, spans }, shape);
    }
    let mut capture = Capture::with_contents(contents)?;
    let unpacked = |chunk: &Chunk| match chunk.kind {
        LANES => chunk.payload.len(),
        PACKED => packed::unpacked_words(bytemuck::cast_slice(&words[chunk.payload.clone()])),
        _ => 0,
    };
    capture.words = pages::with_capacity(chunks.iter().map(unpacked).sum());
    let mut intact = 0;
    for chunk in &chunks {
        let payload = &words[chunk.payload.clone()];
        intact += u64::from(match chunk.kind {
            LANES | PACKED => adopt_block(&mut capture, chunk.kind, payload),
            HOST_SPANS => adopt_host_spans(&mut capture, payload),
            LOG => log.add_batch(payload),
            kind => matches!(kind, TABLES | ADDED),
        });
    }

    let end = chunks.last().map_or(0, |chunk| chunk.payload.end);
    let damage = if header_damaged { Some(0) } else { damage };
    let damaged = damage.is_some_and(|at| at < end) || intact != all_chunks;
    let lost = all_slots.saturating_sub(capture.slots);
    let mut lose = |count: u64, message: String| {
        (capture.contents.losses).push(Problem::new(ProblemKind::FileDamaged, count, message));
    };
    if damaged {
        let records =
            (all_slots > 0).then(|| format!(" and {lost} of {}", counted(all_slots, "record")));
        let message = format!(
            "the file is cut or damaged from byte {}: {} of {}{} are lost",
            4 * damage.unwrap_or(words.len()),
            all_chunks.saturating_sub(intact),
            counted(all_chunks, "chunk"),
            records.unwrap_or_default(),
        );
        lose(lost, message);
    }
    if totals.is_none() {
        lose(0, UNFINISHED.into());
    } else if !damaged && end < words.len() {
        let message = format!(
            "the file goes on after the capture's end at byte {}, and the rest is ignored; give each capture a file of its own",
            4 * end
        );
        lose(0, message);
    }
    let failed =
        (capture.contents.losses.iter()).any(|loss| loss.kind == ProblemKind::DeviceFailed);
    let file = File::new(!damaged, !failed && totals.is_some());
    if let Err(error) = log.finish(&mut capture, 0, file) {
        let message = format!("the log's later launches are left out: {error}");
        (capture.contents.losses).push(Problem::new(ProblemKind::Dropped, 0, message));
    }
    Ok(capture)
}

fn adopt_block(capture: &mut Capture, kind: u32, payload: &[u32]) -> bool {
    let start = capture.words.len();
    let read = match kind {
        PACKED => packed::read(bytemuck::cast_slice(payload), &mut capture.words).is_some(),
        _ => {
            capture.words.extend_from_slice(payload);
            true
        }
    };
    let adopted = read && capture.adopt(start..capture.words.len());
    if !adopted {
        capture.words.truncate(start);
    }
    adopted
}

fn adopt_host_spans(capture: &mut Capture, payload: &[u32]) -> bool {
    json::<Vec<(String, u64, u64)>>(payload).is_some_and(|spans| {
        (spans.iter()).all(|(name, start, end)| capture.add_host_span(name, *start..*end).is_ok())
    })
}
