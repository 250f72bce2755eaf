//! Scripts for a recorder, and what the Rust recorder makes of them.

use devclock::wire::*;
use devclock::{
    Eager, EagerKeepLast, KeepFirst, KeepLast, Lane, Mode, Name, Off, Recorder, SpanBuffer, Totals,
};
use devclock_host::capture::Layout;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

/// As in replay.h.
pub const CASE_WORDS: usize = 256;
pub const BUFFER_AT: usize = 96;
const SCRIPT_AT: usize = 8;

const OFF: u32 = 0x100;
const MODES: [u32; 5] = [
    0,
    MODE_KEEP_LAST,
    MODE_EAGER,
    MODE_EAGER | MODE_KEEP_LAST,
    MODE_TOTALS,
];

/// A span has one of four handles while it is open. A payload is the complement of its step's place.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    Abandon,
    Begin {
        handle: u32,
        name: u32,
        payload: bool,
    },
    End {
        handle: u32,
    },
    Mark {
        name: u32,
        payload: bool,
    },
    /// These two reach into the recorder, so only C can follow them.
    AnchorDue,
    NearLimit,
}

impl Step {
    fn word(self) -> u32 {
        match self {
            Self::Abandon => 1 << 28,
            Self::Begin {
                handle,
                name,
                payload,
            } => 2 << 28 | u32::from(payload) << 27 | handle << 24 | name,
            Self::End { handle } => 3 << 28 | handle << 24,
            Self::Mark { name, payload } => 4 << 28 | u32::from(payload) << 27 | name,
            Self::AnchorDue => 5 << 28,
            Self::NearLimit => 6 << 28,
        }
    }
}

/// `count` spans with payloads, one after another.
pub fn numbered(count: usize) -> Vec<Step> {
    [
        Step::Begin {
            handle: 0,
            name: 0,
            payload: true,
        },
        Step::End { handle: 0 },
    ]
    .repeat(count)
}

/// One recorder's life, in a buffer of three lanes.
#[derive(Clone, Debug)]
pub struct Case {
    pub mode: u32,
    pub lane: u32,
    pub writer: bool,
    pub capacity: u32,
    pub anchors: u32,
    /// How many of `words` the recorder is told of, and how many unused words come before them.
    pub len: usize,
    pub shift: usize,
    pub words: Vec<u32>,
    pub script: Vec<Step>,
}

impl Case {
    pub fn new(mode: u32, capacity: u32, anchors: u32, script: Vec<Step>) -> Self {
        let words = Layout::new(3, capacity)
            .unwrap()
            .with_anchors(anchors)
            .unwrap()
            .words();
        Self {
            mode,
            lane: 1,
            writer: true,
            capacity,
            anchors,
            len: words.len(),
            shift: 0,
            words,
            script,
        }
    }

    /// The case as replay.h reads it.
    pub fn encode(&self) -> [u32; CASE_WORDS] {
        let mut item = [0; CASE_WORDS];
        item[..5].copy_from_slice(&[
            self.mode,
            self.lane,
            self.writer.into(),
            self.len as u32,
            self.shift as u32,
        ]);
        for (at, step) in self.script.iter().enumerate() {
            item[SCRIPT_AT..BUFFER_AT - 1][at] = step.word();
        }
        item[BUFFER_AT + self.shift..][..self.words.len()].copy_from_slice(&self.words);
        item
    }

    /// The same words once the Rust recorder has followed the script.
    pub fn in_rust(&self) -> [u32; CASE_WORDS] {
        let mut item = self.encode();
        let words = &mut item[BUFFER_AT + self.shift..][..self.len];
        match self.mode {
            0 => self.follow(words, KeepFirst),
            MODE_KEEP_LAST => self.follow(words, KeepLast),
            MODE_EAGER => self.follow(words, Eager),
            MODE_TOTALS => self.follow(words, Totals),
            OFF => self.follow(words, Off),
            _ => self.follow(words, EagerKeepLast),
        }
        item
    }

    fn follow(&self, words: &mut [u32], mode: impl Mode) {
        let mut recorder = Recorder::with_mode(
            SpanBuffer::new(words),
            Lane::new(self.lane, self.writer),
            mode,
        );
        let mut open = [None, None, None, None];
        for (at, &step) in self.script.iter().enumerate() {
            let named = |id: u32, payload: bool| {
                let name = Name::from_id(id.min(MAX_NAMES - 1)).unwrap();
                if payload {
                    name.with(!(SCRIPT_AT + at) as u32)
                } else {
                    name
                }
            };
            match step {
                Step::Abandon => return std::mem::forget(recorder),
                Step::Begin {
                    handle,
                    name,
                    payload,
                } => open[handle as usize] = Some(recorder.begin(named(name, payload))),
                Step::End { handle } => recorder.end(open[handle as usize].take().unwrap()),
                Step::Mark { name, payload } => recorder.mark(named(name, payload)),
                Step::AnchorDue | Step::NearLimit => unreachable!(),
            }
        }
    }
}

/// Nested, overlapping and unclosed spans and marks, in lanes that often overflow.
fn random_scripts() -> Vec<Case> {
    let name = prop::sample::select(&[0, 0, 1, 2, 8190, 8191, 8192, 0xFF_FFFF]);
    let steps = prop::collection::vec((0..100_u32, 0..4_u32, name, any::<bool>()), 0..24);
    let shape = (prop::sample::select(&MODES), 0..=6_u32, 0..=1_u32, steps);
    let mut runner = TestRunner::deterministic();
    let case = |_| {
        let (mode, capacity, anchors, steps) = shape.new_tree(&mut runner).unwrap().current();
        let mut is_open = [false; 4];
        let step = |(dice, handle, name, payload): (u32, u32, u32, bool)| match dice {
            0 => Step::Abandon,
            1..20 => Step::Mark { name, payload },
            _ if std::mem::take(&mut is_open[handle as usize]) => Step::End { handle },
            _ => {
                is_open[handle as usize] = true;
                Step::Begin {
                    handle,
                    name,
                    payload,
                }
            }
        };
        Case::new(
            mode,
            capacity,
            anchors,
            steps.into_iter().map(step).collect(),
        )
    };
    (0..1500).map(case).collect()
}

/// Every case in which the two recorders must write the same words.
pub fn shared() -> Vec<Case> {
    let mut cases = random_scripts();
    for mode in MODES {
        let whole = Case::new(mode, 2, 1, numbered(5));
        for len in 0..=whole.len {
            for lane in [
                0,
                1,
                2,
                3,
                1 << 30,
                u32::MAX / lane_stride(2, 1) + 1,
                u32::MAX,
            ] {
                cases.push(Case {
                    len,
                    lane,
                    ..whole.clone()
                });
            }
        }
        cases.push(Case {
            writer: false,
            ..whole.clone()
        });
        cases.push(Case {
            mode: OFF,
            ..whole.clone()
        });
        // Layouts that fail their check, then ones that pass it and are absurd.
        let sealed = |l, c, a| [l, c, a, layout_check(l, c, a)];
        let damaged = (0..4).map(|word| {
            let mut layout = sealed(3, 2, 1);
            layout[word] ^= 2;
            layout
        });
        let absurd = [
            sealed(3, 1 << 30, 1),
            sealed(3, 2, u32::MAX),
            sealed(u32::MAX, MAX_CAPACITY, 1),
        ];
        for layout in damaged.chain(absurd) {
            let mut case = whole.clone();
            case.words[HEADER_LAYOUT as usize..][..4].copy_from_slice(&layout);
            cases.push(case);
        }
    }
    cases
}
