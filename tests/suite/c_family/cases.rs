//! Scripts for a recorder, and what the Rust recorder makes of them.

use std::{thread, time::Duration};

use devclock::wire::*;
use devclock::{
    Eager, EagerKeepLast, KeepFirst, KeepLast, Lane, Mode, Name, Off, Recorder, SpanBuffer, Staged,
    Thread, Totals, TotalsOf, get_cycle_counter, stage_words,
};
use devclock_host::capture::Layout;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

/// As in replay.h.
pub const CASE_WORDS: usize = 256;
pub const BUFFER_AT: usize = 96;
pub const SCRIPT_AT: usize = 16;
const STAGE_LANES: usize = 2;
const TALLIES: usize = 2;

const OFF: u32 = 0x100;
/// Stand for the modes that have their own way to open.
pub const STAGED: u32 = 0x200;
pub const TALLIED: u32 = 0x201;
const STAGE_LAPS: [u32; 3] = [3, 7, 12];
const MODES: [u32; 7] = [
    0,
    MODE_KEEP_LAST,
    MODE_EAGER,
    MODE_EAGER | MODE_KEEP_LAST,
    MODE_TOTALS,
    STAGED,
    TALLIED,
];

/// A span has one of four handles while it is open. A payload is the complement of its step's place.
#[derive(Clone, Copy, Debug, PartialEq)]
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
    Lap {
        name: u32,
        payload: bool,
    },
    Role {
        name: u32,
    },
    /// Rust waits until an anchor is due, and C reaches into the recorder.
    AnchorDue,
    /// Only C can follow this.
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
            Self::Lap { name, payload } => 7 << 28 | u32::from(payload) << 27 | name,
            Self::Role { name } => 8 << 28 | name,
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

/// `count` laps with no payload, of two names in turn.
fn laps(count: u32) -> Vec<Step> {
    (0..count)
        .map(|lap| Step::Lap {
            name: lap % 2,
            payload: false,
        })
        .collect()
}

/// A thread's place in its block, and the sample that its kernel takes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    threads: u32,
    thread: u32,
    size: u32,
    every: u32,
    chosen: u32,
}

impl Place {
    const ALONE: Self = Self {
        threads: 1,
        thread: 0,
        size: 32,
        every: 1,
        chosen: u32::MAX,
    };
}

/// One recorder's life.
#[derive(Clone, Debug)]
pub struct Case {
    pub mode: u32,
    /// The lane's index, or with a `place` its block's.
    pub index: u32,
    pub writer: bool,
    pub place: Option<Place>,
    pub stage_laps: u32,
    pub lanes: u32,
    pub capacity: u32,
    pub anchors: u32,
    /// How many of `words` the recorder is told of, and how many unused words come before them.
    pub len: usize,
    pub shift: usize,
    pub words: Vec<u32>,
    pub script: Vec<Step>,
}

impl Case {
    /// In the second of three lanes.
    pub fn new(mode: u32, capacity: u32, anchors: u32, script: Vec<Step>) -> Self {
        Self::among(3, mode, capacity, anchors, script)
    }

    fn among(lanes: u32, mode: u32, capacity: u32, anchors: u32, script: Vec<Step>) -> Self {
        let layout = Layout::new(lanes, capacity).unwrap();
        let words = layout.with_anchors(anchors).unwrap().words();
        Self {
            mode,
            index: 1,
            writer: true,
            place: (mode >= STAGED).then_some(Place::ALONE),
            stage_laps: 7,
            lanes,
            capacity,
            anchors,
            len: words.len(),
            shift: 0,
            words,
            script,
        }
    }

    pub fn lane(&self) -> Lane {
        let Some(place) = self.place else {
            return Lane::new(self.index, self.writer);
        };
        let thread = Thread::new(
            [u32::MAX, 1, 1],
            [place.threads, 1, 1],
            [self.index, 0, 0],
            [place.thread, 0, 0],
        );
        Lane::per_group(&thread, place.size)
            .one_block_in(place.every)
            .only_warps(place.chosen)
    }

    pub fn takes_anchors(&self) -> bool {
        self.script.contains(&Step::AnchorDue)
    }

    /// The case as replay.h reads it.
    pub fn encode(&self) -> [u32; CASE_WORDS] {
        let mut item = [0; CASE_WORDS];
        let place = self.place.unwrap_or_default();
        item[..11].copy_from_slice(&[
            self.mode,
            self.index,
            self.writer.into(),
            self.len as u32,
            self.shift as u32,
            self.stage_laps,
            place.threads,
            place.thread,
            place.size,
            place.every,
            place.chosen,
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
            TALLIED => self.follow(words, TotalsOf::<TALLIES>::new()),
            STAGED => match self.stage_laps {
                3 => self.follow_staged::<{ stage_words(3) }>(words),
                7 => self.follow_staged::<{ stage_words(7) }>(words),
                _ => self.follow_staged::<{ stage_words(12) }>(words),
            },
            OFF => self.follow(words, Off),
            _ => self.follow(words, EagerKeepLast),
        }
        item
    }

    fn follow_staged<const WORDS: usize>(&self, words: &mut [u32]) {
        self.follow(words, Staged::new(&mut [[0xDEAD_BEEF; WORDS]; STAGE_LANES]));
    }

    fn follow(&self, words: &mut [u32], mode: impl Mode) {
        let mut recorder = Recorder::with_mode(SpanBuffer::new(words), self.lane(), mode);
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
                Step::Lap { name, payload } => recorder.lap(named(name, payload)),
                Step::Role { name } => recorder.role(named(name, false)),
                Step::AnchorDue => {
                    let due = get_cycle_counter() + u64::from(ANCHOR_GAP);
                    while get_cycle_counter() <= due {
                        thread::sleep(Duration::from_millis(5));
                    }
                    recorder.anchor();
                }
                Step::NearLimit => unreachable!(),
            }
        }
    }
}

/// Laps, roles, marks, and nested, overlapping and unclosed spans, in lanes that often overflow. Some
/// scripts have no lap, and some little else. The last ones take anchors.
fn random_scripts() -> Vec<Case> {
    let name = prop::sample::select(&[0, 0, 1, 2, 8190, 8191, 8192, 0xFF_FFFF]);
    let steps = prop::collection::vec(
        (0..100_u32, 0..100_u32, 0..4_u32, name, any::<bool>()),
        0..24,
    );
    let room = (0..=6_u32, 0..=1_u32, prop::sample::select(&STAGE_LAPS));
    let lap_percent = prop::sample::select(&[0, 25, 25, 90]);
    let shape = (prop::sample::select(&MODES), room, lap_percent, steps);
    let mut runner = TestRunner::deterministic();
    let case = |number| {
        let (mode, (capacity, anchors, stage_laps), lap_percent, steps) =
            shape.new_tree(&mut runner).unwrap().current();
        let anchored = number >= 3000;
        let mut is_open = [false; 4];
        let step = |(dice, lap, handle, name, payload): (u32, u32, u32, u32, bool)| match dice {
            0 if !anchored => Step::Abandon,
            1..5 => Step::Role { name },
            5..25 if anchored => Step::AnchorDue,
            _ if lap < lap_percent => Step::Lap { name, payload },
            25..42 => Step::Mark { name, payload },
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
        let script = steps.into_iter().map(step).collect();
        Case {
            stage_laps,
            ..Case::new(mode, capacity, anchors, script)
        }
    };
    (0..3300).map(case).collect()
}

/// Lanes of only laps, up to and past their room, in stages smaller and larger than the lane.
fn only_laps() -> Vec<Case> {
    let mut cases = Vec::new();
    for count in 0..=16 {
        for capacity in [0, 1, 2, 6] {
            cases.extend(MODES.map(|mode| Case::new(mode, capacity, 0, laps(count))));
            cases.extend([3, 12].map(|stage_laps| Case {
                stage_laps,
                ..Case::new(STAGED, capacity, 0, laps(count))
            }));
        }
    }
    cases
}

/// Threads in and out of a sample, some of which have no room in the buffer or the stage.
fn samples() -> Vec<Case> {
    let blocks = [
        (0, 1),
        (1, 0),
        (2, 2),
        (3, 2),
        (6, 3),
        (4096, 4096),
        (4096, 5000),
        (5000, 5000),
        (u32::MAX, 3),
    ];
    let masks = [u32::MAX, 0, 0b1, 0b1010, 0b1101, 1 << 31 | 1];
    // A block's threads, one of them, and the threads of a lane.
    let threads = [
        (128, 0, 32),
        (128, 32, 32),
        (128, 33, 32),
        (100, 96, 32),
        (1024, 992, 32),
        (256, 128, 128),
        (40, 32, 1),
        (4, 2, 0),
        (4096, 2048, 2048),
    ];
    let mut modes = MODES.into_iter().cycle();
    let mut cases = Vec::new();
    for (index, every) in blocks {
        for chosen in masks {
            for (threads, thread, size) in threads {
                let place = Some(Place {
                    threads,
                    thread,
                    size,
                    every,
                    chosen,
                });
                let script = [vec![Step::Role { name: 2 }], laps(2)].concat();
                let modes = [0, STAGED, modes.next().unwrap()];
                cases.extend(modes.map(|mode| Case {
                    index,
                    place,
                    ..Case::among(5, mode, 2, 0, script.clone())
                }));
            }
        }
    }
    cases
}

/// Every case in which the two recorders must write the same words.
pub fn shared() -> Vec<Case> {
    let mut cases = [random_scripts(), only_laps(), samples()].concat();
    let mut reused = Case::new(MODE_TOTALS, 4, 0, laps(5));
    reused.words = reused.in_rust()[BUFFER_AT..][..reused.len].to_vec();
    cases.push(reused);
    for mode in MODES {
        let whole = Case::new(mode, 2, 1, [numbered(1), laps(1), numbered(4)].concat());
        for len in 0..=whole.len {
            for index in [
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
                    index,
                    ..whole.clone()
                });
            }
        }
        cases.push(Case {
            writer: false,
            place: whole.place.map(|place| Place {
                threads: 2,
                thread: 1,
                ..place
            }),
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
