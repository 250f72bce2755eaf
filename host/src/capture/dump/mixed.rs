//! Recovers a raw dump 1 that several threads wrote at once.
//!
//! Release 0.1 wrote a launch's header, each name and its buffer with a call each. Each of those is
//! whole in the file, but another thread's may lie between them.

use std::collections::HashMap;

use super::{Found, Loader, fault};
use crate::format::Shape;
use crate::format::dump::{Names, Stretch, v1};

/// The headers of one shape since all writers were last between launches.
struct Waiting {
    /// `None` if they differ, so that a buffer could be any one's.
    header: Option<v1::Header>,
    /// The host's times around all of them.
    host_ns: [u64; 2],
}

/// Loads the records of version 1 if they are mixed, and says whether they were.
pub(super) fn recover(stretches: &[Stretch], loader: &mut Loader) -> bool {
    let records = || {
        let first = stretches
            .iter()
            .filter(|stretch| matches!(stretch.version(), Ok(1)));
        first.filter_map(|stretch| {
            let mut rest = stretch.bytes;
            let (header, host_ns) = v1::Header::take(&mut rest).ok()?;
            Some((stretch.at, header, host_ns, rest))
        })
    };
    // Wherever a header came before an earlier one's buffer, two buffers come together later.
    if !records().any(|(.., rest)| v1::find_buffers(rest).nth(1).is_some()) {
        return false;
    }
    // The names that most often stand right after a kernel's header are its own.
    let mut votes: HashMap<v1::Header, HashMap<Vec<String>, u64>> = HashMap::new();
    for (_, header, _, mut rest) in records() {
        if let Ok(names) = header.take_names(&mut rest)
            && rest.len() == 4 * header.shape.word_count()
        {
            *votes
                .entry(header)
                .or_default()
                .entry(names.spans)
                .or_default() += 1;
        }
    }
    let (mut waiting, mut open) = (HashMap::<Shape, Waiting>::new(), 0_u64);
    for (at, header, host_ns, rest) in records() {
        let known = waiting.entry(header.shape).or_insert(Waiting {
            header: Some(header.clone()),
            host_ns,
        });
        known.header.take_if(|known| *known != header);
        known.host_ns = [
            known.host_ns[0].min(host_ns[0]),
            known.host_ns[1].max(host_ns[1]),
        ];
        open += 1;
        for (shape, buffer) in v1::find_buffers(rest) {
            open = open.saturating_sub(1);
            let Some((Some(header), host_ns)) = waiting
                .get(&shape)
                .map(|known| (&known.header, known.host_ns))
            else {
                let why = "was written by threads at once, and a launch could be either of two kernels; \
                           build the program with today's devclock.h";
                loader.note(at, Err(fault(why)));
                continue;
            };
            let spans = votes
                .get(header)
                .and_then(|votes| votes.iter().max_by_key(|(names, count)| (*count, *names)));
            let names = Names {
                label: header.label.clone(),
                spans: spans.map(|(names, _)| names.clone()).unwrap_or_default(),
            };
            let loaded = loader.launch(Found {
                place: (header.device.clone(), None),
                names: &names,
                shape,
                stream: None,
                host_ns,
                buffer: &buffer,
            });
            loader.note(at, loaded);
        }
        if open == 0 {
            waiting.clear();
        }
    }
    for _ in 0..open {
        loader.note(stretches[stretches.len() - 1].at, Err(fault(super::CUT)));
    }
    true
}
