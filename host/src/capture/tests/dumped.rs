//! Writes raw dumps of both versions, as docs/formats.md gives them.

use super::*;
use crate::format::runs;

/// A launch of two lanes. Every span has the launch's `number` as its payload.
#[derive(Clone)]
pub(super) struct Dumped {
    pub label: String,
    pub names: Vec<&'static str>,
    pub buffer: Written,
    pub host_ns: [u64; 2],
    pub uuid: u8,
    pub boot: u8,
    pub process: u32,
    pub unix_offset_ns: u64,
}

fn words(words: &[u32]) -> Vec<u8> {
    bytemuck::cast_slice(words).into()
}

fn padded(text: &str, bytes: usize) -> Vec<u8> {
    text.bytes()
        .chain(std::iter::repeat(0))
        .take(bytes)
        .collect()
}

impl Dumped {
    pub fn new(label: &str, number: u32) -> Self {
        Self::with_capacity(label, number, 2)
    }

    pub fn with_capacity(label: &str, number: u32, capacity: u32) -> Self {
        let (mut buffer, at_ns) = (Written::new(2, capacity), 2_000_000 * u64::from(number));
        let records = [0, 1].map(|name| {
            let start = 200 * u64::from(name);
            (wire::KIND_SPAN, name, start, start + 100, Some(number))
        });
        for lane in 0..2 {
            let first = (CYCLE + 2 * at_ns, NOW + at_ns);
            let last = (first.0 + 2_000_000, first.1 + 1_000_000);
            buffer.lane(lane, 0, &[first, last], &records);
        }
        Self {
            label: label.into(),
            names: vec!["load", "sum"],
            buffer,
            host_ns: [HOST + at_ns - 5_000, HOST + at_ns + 1_005_000],
            uuid: 1,
            boot: 1,
            process: 70,
            unix_offset_ns: NOW - HOST,
        }
    }

    /// What release 0.1 wrote with each call: the header, each name, the padding and the buffer.
    pub fn pieces(&self) -> Vec<Vec<u8>> {
        let (shape, count) = (self.buffer.layout.shape, self.names.len() as u32);
        let names = self.names.iter().map(|name| padded(name, name.len() + 1));
        let bytes: usize = names.clone().map(|name| name.len()).sum();
        let header = [
            b"DCLKDUMP".into(),
            words(&[1, 1, 0, 0, shape.lanes, shape.capacity, shape.anchors]),
            words(&[count, bytes.next_multiple_of(4) as u32, 0, 0, 0, 0, 0]),
            words(self.host_ns.map(split).as_flattened()),
            padded("GPU", 64),
            padded(&self.label, 64),
        ];
        let padding = vec![0; bytes.next_multiple_of(4) - bytes];
        let rest = names.chain([padding, words(&self.buffer.words)]);
        [header.concat()].into_iter().chain(rest).collect()
    }

    pub fn first(&self) -> Vec<u8> {
        self.pieces().concat()
    }

    pub fn second(&self) -> Vec<u8> {
        let mut stored = Vec::new();
        runs::write(&self.buffer.words, &mut stored);
        self.second_of(self.buffer.layout, &stored)
    }

    /// A record of version 2 with these `runs` in place of the buffer's.
    pub fn second_of(&self, layout: Layout, runs: &[u32]) -> Vec<u8> {
        let text = |text: &str| padded(text, text.len() / 4 * 4 + 4);
        let (shape, count) = (layout.shape, self.names.len() as u32);
        let payload = [
            words(&[1, 0, 0, 0, 0, 0, 0, 0]),
            [[self.uuid; 16], [self.boot; 16]].concat(),
            words(&[self.process, 0]),
            words(&split(self.unix_offset_ns)),
            text("GPU"),
            words(&[shape.lanes, shape.capacity, shape.anchors, count, !0, !0]),
            text(&self.label),
            self.names.iter().flat_map(|name| text(name)).collect(),
            words(self.host_ns.map(split).as_flattened()),
            words(runs),
        ]
        .concat();
        let header = words(&[2, 1, payload.len() as u32 / 4, 0, 0]);
        let mut record = [b"DCLKDUMP".into(), header, payload].concat();
        reseal(&mut record);
        record
    }
}

/// Each launch's name and number, if it has all its spans.
pub(super) fn whole_launches(trace: &Trace) -> Vec<(&str, u32)> {
    let whole = trace.launches.iter().filter_map(|launch| {
        let lanes = &trace.lanes[launch.lanes.clone()];
        let spans = lanes.first()?.spans.start as usize..lanes.last()?.spans.end as usize;
        let spans = &trace.spans[spans];
        assert!(spans.iter().all(|span| span.duration_ns() == 50));
        assert!(spans.iter().all(|span| span.payload == spans[0].payload));
        (spans.len() == 4).then(|| (&*launch.name, spans[0].payload))
    });
    whole.collect()
}

pub(super) fn numbers(trace: &Trace) -> Vec<u32> {
    let mut numbers: Vec<_> = (whole_launches(trace).iter().map(|launch| launch.1)).collect();
    numbers.sort_unstable();
    numbers
}
