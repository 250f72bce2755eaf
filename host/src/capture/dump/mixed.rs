//! Recovers a raw dump 1 that several threads wrote at once.
//!
//! Release 0.1 wrote a launch's header, each name and its buffer with a call each. Each of those is
//! whole in the file, but another thread's may lie between them. A buffer tells only its shape, so it
//! is kept only if all the headers that it could belong to are alike.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::{CUT, Found, Loader, fault};
use crate::format::Shape;
use crate::format::buffer::Buffer;
use crate::format::dump::{Names, Stretch, v1, words};

const UNTOLD: &str = "was written by threads at once, and a launch could be either of two kernels or devices; \
     build the program with today's devclock.h";
const HEADLESS: &str = "has a span buffer whose header is lost";

/// A header, and what lies between it and the next.
struct Record<'a> {
    at: usize,
    header: v1::Header,
    host_ns: [u64; 2],
    rest: &'a [u8],
}

/// The headers of one shape since it last had as many buffers as headers.
struct Waiting {
    /// `None` if they differ, so that a buffer could be any one's.
    header: Option<v1::Header>,
    /// The host's times around all of them, or zeros if one has none.
    host_ns: [u64; 2],
    /// How many still lack their buffer.
    count: u64,
}

impl Waiting {
    fn add(&mut self, record: &Record) {
        let ([first, last], [before, after]) = (self.host_ns, record.host_ns);
        self.header.take_if(|header| *header != record.header);
        self.host_ns = match first < last && before < after {
            true => [first.min(before), last.max(after)],
            false => [0; 2],
        };
        self.count += 1;
    }
}

fn records<'a>(stretches: &[Stretch<'a>]) -> impl Iterator<Item = Record<'a>> {
    let first = (stretches.iter()).filter(|stretch| matches!(stretch.version(), Ok(1)));
    first.filter_map(|stretch| {
        let mut rest = stretch.bytes;
        let (header, host_ns) = v1::Header::take(&mut rest).ok()?;
        Some(Record {
            at: stretch.at,
            header,
            host_ns,
            rest,
        })
    })
}

/// The span names of each kernel whose names are certain.
///
/// The names after a header are its own if every earlier header's have been written. They stand for all
/// equal headers, unless one of those shows others, or the file has one of the names too seldom for that.
fn find_names(stretches: &[Stretch]) -> HashMap<v1::Header, Names> {
    let mut kernels = HashMap::<v1::Header, (u64, HashSet<Vec<String>>)>::new();
    let mut written = HashMap::<String, u64>::new();
    let (mut owed, mut unfinished) = (0_usize, 0_u64);
    for Record { header, rest, .. } in records(stretches) {
        let mut loose = Vec::new();
        unfinished += 1;
        for (bytes, buffer) in v1::split(rest) {
            loose.extend_from_slice(bytes);
            unfinished = unfinished.saturating_sub(buffer.is_some().into());
        }
        for name in loose.split(|&byte| byte == 0) {
            *written
                .entry(String::from_utf8_lossy(name).into())
                .or_default() += 1;
        }
        let own = header
            .take_names(&mut &loose[..])
            .ok()
            .filter(|_| owed == 0);
        owed = (owed.saturating_add(header.name_bytes)).saturating_sub(loose.len());
        let (launches, lists) = kernels.entry(header).or_default();
        *launches += 1;
        lists.extend(own.map(|names| names.spans));
    }
    kernels.retain(|_, (_, lists)| lists.len() == 1);
    let mut needed = HashMap::<&String, u64>::new();
    for (launches, lists) in kernels.values() {
        for name in lists.iter().flatten() {
            *needed.entry(name).or_default() += launches;
        }
    }
    let enough = |name: &String| written.get(name).unwrap_or(&0) + unfinished >= needed[name];
    let certain = kernels.iter().filter_map(|(header, (_, lists))| {
        let spans = lists.iter().find(|list| list.iter().all(enough))?.clone();
        let label = header.label.clone();
        Some((header.clone(), Names { label, spans }))
    });
    certain.collect()
}

/// Loads the records of version 1 if they are mixed, and says whether they were.
pub(super) fn recover(stretches: &[Stretch], loader: &mut Loader) -> bool {
    let buffers = |rest| v1::split(rest).filter_map(|(_, buffer)| buffer);
    // Wherever a header came before an earlier one's buffer, two buffers come together later.
    if !records(stretches).any(|record| buffers(record.rest).nth(1).is_some()) {
        return false;
    }
    let names = find_names(stretches);
    // Every launch wrote its names, so those of all launches fit in the file.
    let mut room: usize = stretches.iter().map(|stretch| stretch.bytes.len()).sum();
    let mut waiting = HashMap::<Shape, Waiting>::new();
    for record in records(stretches) {
        let alone = || Waiting {
            header: Some(record.header.clone()),
            host_ns: record.host_ns,
            count: 0,
        };
        (waiting.entry(record.header.shape).or_insert_with(alone)).add(&record);
        for (shape, bytes) in buffers(record.rest) {
            let Some(owners) = waiting.get_mut(&shape) else {
                loader.note(record.at, Err(fault(HEADLESS)));
                continue;
            };
            let loaded = owners
                .header
                .as_ref()
                .ok_or(fault(UNTOLD))
                .and_then(|header| {
                    room = room.checked_sub(header.name_bytes).ok_or(fault(CUT))?;
                    // Without names, the spans are shown by their ids.
                    let by_id = || Names {
                        label: header.label.clone(),
                        spans: Vec::new(),
                    };
                    let names = names.get(header);
                    loader.old_launch(Found {
                        place: (header.device.clone(), None),
                        names: &names.map_or_else(|| Cow::Owned(by_id()), Cow::Borrowed),
                        shape,
                        stream: None,
                        host_ns: owners.host_ns,
                        buffer: Buffer::Words(&words(bytes)),
                    })
                });
            loader.note(record.at, loaded);
            owners.count -= 1;
            if owners.count == 0 {
                waiting.remove(&shape);
            }
        }
    }
    let end = stretches.last().map_or(0, |stretch| stretch.at);
    for _ in 0..waiting.values().map(|owners| owners.count).sum() {
        loader.note(end, Err(fault(CUT)));
    }
    true
}
