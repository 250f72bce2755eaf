//! The log from the recorder to the trace, with the recorder running on the CPU.

use std::path::PathBuf;

use devclock::wire::log;
use devclock::{Lane, Name, Recorder, SpanBuffer, Staged, Thread, stage_words};

use super::drain::{Drain, Memory, sizes};
use crate::backend::DeviceError;
use crate::capture::tests::problems;
use crate::capture::{
    Calibration, Capture, CaptureError, CaptureWriter, Layout, ProblemKind, Trace,
};
use crate::format::tables::Kernel;
use crate::time::Rate;

const LAPS: [Name; 3] = [Name::new::<0>(), Name::new::<1>(), Name::new::<2>()];
/// The entries of three laps that a page of the smallest log holds.
const IN_A_PAGE: u64 = (1 << 14) / 96;

struct Host {
    /// Only `start` is used to reach these.
    _words: Vec<u32>,
    start: *mut u32,
    copy: Vec<u32>,
    /// The next copy of a page misses the slot at this word, as if its store were late.
    late: Option<usize>,
}

impl Host {
    fn words(&mut self, word: usize, count: usize) -> &mut [u32] {
        // SAFETY: the drain stays within the log, and no recorder runs meanwhile.
        unsafe { std::slice::from_raw_parts_mut(self.start.add(word), count) }
    }
}

impl Memory for Host {
    fn read(&mut self, word: usize, count: usize) -> Result<&mut [u32], DeviceError> {
        self.copy = self.words(word, count).to_vec();
        if let Some(late) = self
            .late
            .take_if(|late| (word..word + count).contains(late))
        {
            self.copy[late - word..][..4].fill(0);
        }
        Ok(&mut self.copy)
    }

    fn write(&mut self, word: usize, words: &[u32]) -> Result<(), DeviceError> {
        self.words(word, words.len()).copy_from_slice(words);
        Ok(())
    }

    fn zero(&mut self, word: usize, count: usize) -> Result<(), DeviceError> {
        self.words(word, count).fill(0);
        Ok(())
    }
}

/// The smallest log, and its file.
struct Rig {
    drain: Drain<Host>,
    capture: Capture,
    file: CaptureWriter,
    path: PathBuf,
    _folder: tempfile::TempDir,
}

impl Rig {
    fn new() -> Self {
        let ((page, all), alignment) = (sizes(1 << 16).unwrap(), log::ALIGNMENT as usize);
        let mut words = vec![0_u32; all + alignment / 4];
        let start = words
            .as_mut_ptr()
            .map_addr(|at| at.next_multiple_of(alignment));
        let (folder, mut capture) = (
            tempfile::tempdir().unwrap(),
            Capture::new(Calibration::steady("CPU", Rate::NANOSECOND)),
        );
        let path = folder.path().join("log.dcap");
        let memory = Host {
            _words: words,
            start,
            copy: Vec::new(),
            late: None,
        };
        Self {
            drain: Drain::new(memory, page),
            file: CaptureWriter::create(&path, &mut capture).unwrap(),
            capture,
            path,
            _folder: folder,
        }
    }

    fn kernel(&mut self, label: &str, laps: u32) -> u64 {
        let shape = Layout::laps(1, laps).unwrap().shape;
        let word = self.drain.add_kernel(label, shape).unwrap();
        self.capture.contents.kernels.push(Kernel {
            label: label.into(),
            names: (0..3).map(|id| format!("{label} {id}")).collect(),
            capacity: shape.capacity,
            anchors: shape.anchors,
        });
        self.file.append(&mut self.capture).unwrap();
        self.drain
            .memory
            .start
            .wrapping_add(word)
            .expose_provenance() as u64
    }

    fn drain(&mut self) {
        self.drain
            .drain(false, |batch| self.file.append_log(&batch))
            .unwrap();
    }

    fn trace(&self) -> Trace {
        Capture::open(&self.path).unwrap().decode()
    }

    fn finish(mut self) -> Trace {
        self.drain
            .drain(true, |batch| self.file.append_log(&batch))
            .unwrap();
        self.file.finish(self.capture).unwrap();
        let capture = Capture::open(&self.path).unwrap();
        let (trace, mut saved) = (capture.decode(), Vec::new());
        capture.write(&mut saved).unwrap();
        assert_eq!(Capture::from_bytes(&saved).unwrap().decode(), trace);
        trace
    }
}

/// A launch with a lane for each block.
#[derive(Clone, Copy)]
struct Launch {
    handle: u64,
    id: u32,
    blocks: u32,
}

impl Launch {
    fn parts(self, block: u32) -> (SpanBuffer<'static>, Lane) {
        let thread = Thread::new([self.blocks, 1, 1], [1, 1, 1], [block, 0, 0], [0; 3]);
        // SAFETY: each test keeps its rig for as long as it launches.
        let spans = unsafe { SpanBuffer::from_log(self.handle) };
        (spans.with_grid_id(self.id), Lane::per_block(&thread))
    }

    fn open(self, block: u32) -> Recorder<'static> {
        let (spans, lane) = self.parts(block);
        let mut recorder = Recorder::new(spans, lane);
        LAPS.into_iter().for_each(|name| recorder.lap(name));
        recorder
    }

    fn staged(self, block: u32) {
        let ((spans, lane), stage) = (self.parts(block), &mut [[7; stage_words(3)]; 1]);
        let mut recorder = Recorder::with_mode(spans, lane, Staged::new(stage));
        LAPS.into_iter().for_each(|name| recorder.lap(name));
    }

    /// Runs `blocks` as one wave, in which all are open at once.
    fn wave(self, blocks: impl Iterator<Item = u32>) {
        drop(blocks.map(|block| self.open(block)).collect::<Vec<_>>());
    }

    fn run(self) {
        self.wave(0..self.blocks);
    }
}

fn launch(handle: u64, id: u32, blocks: u32) -> Launch {
    Launch { handle, id, blocks }
}

fn lanes(trace: &Trace) -> Vec<usize> {
    trace
        .launches
        .iter()
        .map(|launch| launch.lanes.len())
        .collect()
}

#[test]
fn many_kernels_grids_and_replays_pass_through_a_log_that_is_far_smaller() {
    let mut rig = Rig::new();
    let (a, b) = (rig.kernel("a", 3), rig.kernel("b", 40));
    for round in 0..300 {
        // A graph's node, which overlaps a plain launch whose grid changes.
        let (node, plain) = (launch(a, 7, 20), launch(b, 100 + round, 1 + round % 9));
        let running: Vec<_> = (0..plain.blocks).map(|block| plain.open(block)).collect();
        (0..20).for_each(|block| node.staged((block + round) % 20));
        if round % 3 == 0 {
            rig.drain();
        }
        drop(running);
    }
    let trace = rig.finish();
    assert_eq!(problems(&trace), []);
    let expected = (0..300).flat_map(|round| [1 + round % 9, 20]);
    assert_eq!(lanes(&trace), expected.collect::<Vec<_>>());
    for pair in trace.launches.chunks(2) {
        assert!(
            [
                pair[0].start_ns,
                pair[1].start_ns,
                pair[1].end_ns,
                pair[0].end_ns
            ]
            .is_sorted()
        );
        for (launch, name) in pair.iter().zip(["b", "a"]) {
            assert_eq!(launch.name, name);
            for (index, lane) in (0..).zip(&trace.lanes[launch.lanes.clone()]) {
                assert_eq!((lane.index, lane.block), (index, Some(index)));
                let spans = &trace.spans[lane.spans.start as usize..lane.spans.end as usize];
                let names = spans
                    .iter()
                    .map(|span| trace.names[usize::from(span.name)].clone());
                assert!(names.eq((0..3).map(|id| format!("{name} {id}"))));
            }
        }
    }
}

#[test]
fn a_full_log_counts_each_lost_lane_and_marks_the_launch_that_it_cut() {
    let mut rig = Rig::new();
    let handle = rig.kernel("a", 3);
    (0..10).for_each(|id| launch(handle, id, 100).run());
    rig.drain();
    launch(handle, 10, 100).run();
    let (trace, kept) = (rig.finish(), 4 * IN_A_PAGE);
    assert_eq!(
        lanes(&trace),
        [100, 100, 100, 100, 100, 100, kept as usize - 600, 100]
    );
    assert_eq!(
        problems(&trace),
        [
            (ProblemKind::Dropped, 1_000 - kept),
            (ProblemKind::Dropped, 1)
        ]
    );
    let partial = trace.launches.iter().map(|launch| launch.partial);
    assert!(partial.eq((0..8).map(|number| number == 6)));
}

#[test]
fn the_head_of_one_replay_and_the_tail_of_a_later_one_are_not_one_launch() {
    let mut rig = Rig::new();
    let node = launch(rig.kernel("a", 3), 7, 100);
    (0..8).for_each(|_| node.run());
    // The log had room for a part of replay 6, and gets room again at the same lane of replay 8.
    let kept = 4 * IN_A_PAGE as u32 - 600;
    node.wave(0..kept);
    std::thread::sleep(std::time::Duration::from_millis(50));
    rig.drain();
    node.wave(kept..100);
    node.run();
    let trace = rig.finish();
    assert_eq!(
        lanes(&trace)[5..],
        [100, kept as usize, 100 - kept as usize, 100]
    );
    assert!(trace.launches[6].partial && trace.launches[7].partial);
}

#[test]
fn replays_in_which_different_lanes_stay_unopened_are_parted_and_raise_nothing() {
    let mut rig = Rig::new();
    let node = launch(rig.kernel("a", 3), 7, 10);
    [3..10, 0..10, 5..7, 0..6]
        .into_iter()
        .for_each(|blocks| node.wave(blocks));
    let trace = rig.finish();
    assert_eq!(
        (lanes(&trace), problems(&trace)),
        (vec![7, 10, 2, 6], vec![])
    );
}

#[test]
fn a_lane_whose_stores_are_late_is_never_taken_without_them() {
    for (staged, slot) in [true, false]
        .into_iter()
        .flat_map(|staged| (0..6).map(move |slot| (staged, slot)))
    {
        let mut rig = Rig::new();
        let one = launch(rig.kernel("a", 3), 1, 1);
        if staged {
            one.staged(0)
        } else {
            one.run()
        }
        // Among empty pages, lanes choose the last.
        rig.drain.memory.late = Some(log::FIRST_PAGE as usize + 3 * (1 << 12) + 4 * slot);
        rig.drain();
        assert!(rig.drain.memory.late.is_none());
        rig.drain();
        assert_eq!(rig.drain.lanes, 1);
        let trace = rig.finish();
        assert_eq!((trace.spans.len(), problems(&trace)), (3, vec![]));
    }
}

#[test]
fn a_lane_that_stays_open_holds_only_its_page_and_ends_as_unfinished() {
    let mut rig = Rig::new();
    let handle = rig.kernel("a", 3);
    std::mem::forget(launch(handle, 0, 1).open(0));
    for id in 1..=50 {
        launch(handle, id, 100).run();
        rig.drain();
    }
    let trace = rig.finish();
    assert_eq!(trace.lanes.len(), 5_001);
    assert_eq!(problems(&trace)[0], (ProblemKind::UnfinishedLane, 1));
}

#[test]
fn a_closed_lane_without_its_seal_does_not_pass_as_whole() {
    let mut rig = Rig::new();
    launch(rig.kernel("a", 3), 1, 1).staged(0);
    rig.drain.memory.late = Some(log::FIRST_PAGE as usize + 3 * (1 << 12) + 8);
    assert_eq!(problems(&rig.finish())[0], (ProblemKind::UnfinishedLane, 1));
}

#[test]
fn one_launch_in_n_takes_whole_launches_of_each_kernel_and_of_a_graph() {
    // Ids from here on pass a turn's owner, and then 2^32.
    for first in [1, (1 << log::TURN_BITS) - 500, u32::MAX - 500] {
        let mut rig = Rig::new();
        rig.drain.set_every(10).unwrap();
        let handles = ["even", "odd", "node", "twin"].map(|name| rig.kernel(name, 3));
        for step in 0..1_000_u32 {
            let plain = launch(handles[step as usize % 2], first.wrapping_add(step), 5);
            (0..5).rev().for_each(|block| plain.staged(block));
            launch(handles[2], 9_000, 3).run();
            (0..4).for_each(|block| launch(handles[3], 9_001, 4).staged(block));
            rig.drain();
        }
        let trace = rig.finish();
        assert_eq!(problems(&trace), []);
        assert!(trace.devices[0].warnings[0].contains("one launch in 10"));
        for (name, blocks, share) in [
            ("even", 5, 50),
            ("odd", 5, 50),
            ("node", 3, 100),
            ("twin", 4, 100),
        ] {
            let launches: Vec<_> = trace
                .launches
                .iter()
                .filter(|launch| launch.name == name)
                .collect();
            assert!(
                launches.len().abs_diff(share) <= 3,
                "{} of {name}",
                launches.len()
            );
            assert!(launches.iter().all(|launch| launch.lanes.len() == blocks));
        }
        // After its first, a graph's replay is taken or left as a whole.
        let after_node = trace
            .launches
            .windows(2)
            .filter(|pair| pair[0].name == "node");
        assert!(after_node.skip(1).all(|pair| pair[1].name == "twin"));
    }
}

#[test]
fn a_turn_that_another_id_left_half_counted_does_not_split_a_launch() {
    let mut rig = Rig::new();
    rig.drain.set_every(2).unwrap();
    let handle = rig.kernel("a", 3);
    for round in [5, 9, 2, 3, 200, 1]
        .repeat(20)
        .into_iter()
        .zip(0..)
        .map(|(turn, at)| turn + 256 * at)
    {
        // Two of the ten lanes never open.
        (0..8).for_each(|block| launch(handle, round << log::TURN_BITS, 10).staged(block));
        rig.drain();
    }
    let found = lanes(&rig.finish());
    assert!(
        found.len() > 40 && found.iter().all(|&lanes| lanes == 8),
        "{found:?}"
    );
}

#[test]
fn a_node_whose_turn_is_often_taken_keeps_its_share() {
    let turn = |owner: u32| 7 + (owner << log::TURN_BITS);
    // The other user of the turn is a second node, or a plain launch after each few replays.
    for (replays, step) in [(1, 0), (1, 1), (3, 1), (40, 1)] {
        let mut rig = Rig::new();
        rig.drain.set_every(100).unwrap();
        let [node, other] = ["node", "other"].map(|name| rig.kernel(name, 3));
        for round in 0..4_000 / replays {
            (0..replays).for_each(|_| launch(node, turn(0), 2).run());
            launch(other, turn(1 + step * round), 3).run();
        }
        let trace = rig.finish();
        let count = |blocks| lanes(&trace).iter().filter(|&&has| has == blocks).count();
        assert_eq!(
            (count(2) + count(3), problems(&trace)),
            (trace.launches.len(), vec![])
        );
        for (blocks, share) in [(2, 40), (3, 40 / replays as usize)] {
            assert!(
                count(blocks).abs_diff(share) <= 4,
                "{replays} {step}: {}",
                count(blocks)
            );
        }
    }
}

#[test]
fn the_fill_of_a_page_that_is_held_never_wraps() {
    let mut rig = Rig::new();
    let handle = rig.kernel("a", 3);
    let held = launch(handle, 0, 1).open(0);
    launch(handle, 1, 200).run();
    let fill = log::FILLS as usize + 3;
    rig.drain.memory.write(fill, &[u32::MAX - 2]).unwrap();
    rig.drain();
    assert_eq!(rig.drain.memory.read(fill, 1).unwrap(), [512]);
    drop(held);
    let trace = rig.finish();
    assert_eq!((lanes(&trace), problems(&trace)), (vec![1, 200], vec![]));
}

#[test]
fn a_warm_up_without_recording_parts_no_replay_and_is_told() {
    let mut rig = Rig::new();
    let node = launch(rig.kernel("a", 3), 7, 2);
    for every in [0, 1] {
        rig.drain.set_every(every).unwrap();
        rig.drain();
    }
    for pause_ms in [0, 0, 0, 5, 0, 5] {
        node.staged(0);
        std::thread::sleep(std::time::Duration::from_millis(pause_ms));
        node.staged(1);
    }
    let trace = rig.finish();
    assert_eq!((lanes(&trace), problems(&trace)), (vec![2; 6], vec![]));
    assert!(trace.devices[0].warnings[0].contains("a gap need not be idle time"));
}

#[test]
fn a_lane_that_is_opened_twice_in_a_launch_is_a_problem() {
    let mut rig = Rig::new();
    let one = launch(rig.kernel("a", 3), 7, 2);
    let running = one.open(1);
    (0..2).for_each(|_| one.staged(0));
    drop(running);
    assert_eq!(problems(&rig.finish()), [(ProblemKind::Damaged, 1)]);
}

#[test]
fn recording_is_switched_off_and_on_and_a_null_handle_records_nothing() {
    let mut rig = Rig::new();
    let handle = rig.kernel("a", 3);
    launch(0, 1, 4).run();
    launch(0, 1, 4).staged(0);
    for (id, every) in [(2, 1), (3, 0), (4, 1)] {
        rig.drain.set_every(every).unwrap();
        launch(handle, id, id).run();
    }
    let running = launch(handle, 5, 6);
    running.wave(0..3);
    rig.drain.set_every(0).unwrap();
    running.wave(3..6);
    let trace = rig.finish();
    assert_eq!(
        (lanes(&trace), problems(&trace)),
        (vec![2, 4, 3], vec![(ProblemKind::Dropped, 1)])
    );
    assert!(trace.launches[2].partial);
}

#[test]
fn a_file_that_was_never_finished_has_all_that_was_drained_in_little_more_than_its_size() {
    let mut rig = Rig::new();
    let handle = rig.kernel("a", 3);
    for id in 0..100 {
        launch(handle, id, 132).run();
        rig.drain();
    }
    launch(handle, 100, 132).run();
    let trace = rig.trace();
    assert_eq!(
        (lanes(&trace), problems(&trace)),
        (vec![132; 100], vec![(ProblemKind::FileDamaged, 0)])
    );
    assert!(rig.path.metadata().unwrap().len() <= 100 * 132 * 64 * 12 / 10);
}

#[test]
fn a_lane_without_a_stage_a_lane_too_large_and_a_stray_write_are_named() {
    let mut rig = Rig::new();
    let handle = rig.kernel("a", 3);
    let second = Thread::new([1; 3], [2, 1, 1], [0; 3], [1, 0, 0]);
    let stage = &mut [[0; stage_words(3)]; 1];
    drop(Recorder::with_mode(
        launch(handle, 1, 1).parts(0).0,
        Lane::per_thread(&second),
        Staged::new(stage),
    ));
    rig.drain();
    assert!(
        rig.trace()
            .problems
            .iter()
            .any(|problem| problem.message.contains("no stage"))
    );

    let large = rig
        .drain
        .add_kernel("large", Layout::new(1, 1_000).unwrap().shape);
    assert!(matches!(
        large,
        Err(CaptureError::LaneTooLarge {
            bytes: 16_096,
            most: 4_096,
            ..
        })
    ));
    assert!(
        sizes(100)
            .unwrap_err()
            .to_string()
            .contains("a log's bytes")
    );

    launch(handle, 2, 1).run();
    rig.drain
        .memory
        .write(log::FIRST_PAGE as usize + 3 * (1 << 12), &[12_345])
        .unwrap();
    let error = rig.drain.drain(false, |_| Ok(())).unwrap_err();
    assert!(error.to_string().contains("wrote over the log"));
}
