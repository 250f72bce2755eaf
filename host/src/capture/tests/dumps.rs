//! Raw dumps that are cut, damaged, appended to or mostly empty.

use super::dumped::{Dumped, numbers, whole_launches};
use super::*;
use crate::format::runs;

#[test]
fn a_run_that_appends_after_a_killed_one_loses_only_the_cut_launch() {
    let trace = decode(include_bytes!("cut-then-appended.dump"));
    assert_eq!(trace.launches.len(), 11);
    let lanes = trace.launches[0].lanes.len();
    assert!(
        lanes > 0
            && trace
                .launches
                .iter()
                .all(|launch| launch.lanes.len() == lanes)
    );
    assert_eq!(problems(&trace), [(ProblemKind::FileDamaged, 1)]);
    assert!(trace.problems[0].message.contains("writer is killed"));
}

#[test]
fn a_cut_at_any_byte_costs_one_record_in_either_version() {
    for versions in 0..8 {
        let [before, cut, after] = [0, 1, 2].map(|number| {
            let launch = Dumped::new("kernel", number);
            [launch.first(), launch.second()][versions >> number & 1].clone()
        });
        for length in 1..cut.len() {
            for (before, expected) in [(&before[..], &[0, 2][..]), (&[], &[2])] {
                let trace = decode(&[before, &cut[..length], &after].concat());
                let case = format!("{versions:03b} {length}: {:?}", trace.problems);
                assert_eq!(numbers(&trace), expected, "{case}");
                assert_eq!(trace.launches.len(), expected.len(), "{case}");
                assert_eq!(problems(&trace), [(ProblemKind::FileDamaged, 1)], "{case}");
                assert!(trace.problems[0].message.contains(" cut "), "{case}");
            }
            let trace = decode(&[&before, &cut[..length]].concat());
            assert_eq!(numbers(&trace)[0], 0);
            assert_eq!(trace.problems[0].kind, ProblemKind::FileDamaged);
        }
    }
}

#[test]
fn a_flipped_bit_in_version_2_is_always_noticed_and_costs_one_record() {
    let records = [0, 1, 2].map(|number| Dumped::new("kernel", number).second());
    let mut file = records.concat();
    for bit in 0..8 * file.len() {
        file[bit / 8] ^= 1 << (bit % 8);
        let (trace, hit) = (decode(&file), (bit / 8 / records[0].len()) as u32);
        let others = (0..3).filter(|&number| number != hit);
        let others: Vec<_> = others.map(|number| ("kernel", number)).collect();
        assert_eq!(whole_launches(&trace), others, "bit {bit}");
        assert_eq!((trace.launches.len(), trace.devices.len()), (2, 1));
        assert_eq!(
            problems(&trace),
            [(ProblemKind::FileDamaged, 1)],
            "bit {bit}"
        );
        file[bit / 8] ^= 1 << (bit % 8);
    }
}

#[test]
fn long_kernel_names_come_back_whole_and_an_old_dump_says_that_they_may_be_pooled() {
    for length in [64, 5_000] {
        let names = ["float>", "half>"].map(|end| format!("gemm<{}, {end}", "T".repeat(length)));
        let launches = [0, 1].map(|number| Dumped::new(&names[number as usize], number));
        let capture = Capture::from_bytes(&launches.each_ref().map(Dumped::second).concat());
        let trace = decode(&bytes(&capture.unwrap()));
        assert_eq!(whole_launches(&trace), [(&*names[0], 0), (&*names[1], 1)]);
        assert_eq!(trace.problems, []);

        let trace = decode(&launches.each_ref().map(Dumped::first).concat());
        assert_eq!(problems(&trace), [(ProblemKind::UnknownName, 2)]);
        for words in ["gemm<TT", "pooled", "today's devclock.h"] {
            assert!(trace.problems[0].message.contains(words), "{words}");
        }
    }
    let flagged = |name: String| decode(&Dumped::new(&name, 0).first()).problems.len();
    assert_eq!([flagged("n".repeat(63)), flagged("€".repeat(21))], [0, 1]);
}

#[test]
fn a_name_that_holds_the_magic_starts_no_record() {
    let mut launch = Dumped::new("DCLKDUMP", 0);
    launch.names = vec!["DCLKDUMP", "a DCLKDUMP b"];
    for file in [launch.first(), launch.second()] {
        let trace = decode(&file);
        assert_eq!((numbers(&trace), trace.problems), (vec![0], vec![]));
    }
}

/// Reading all 16 GiB, or keeping them, would not end soon.
#[test]
fn the_empty_lanes_of_version_2_take_no_memory() {
    let launch = Dumped::new("kernel", 7);
    let small = launch.buffer.layout.shape;
    let layout = Layout::new(wire::MAX_LANES, 55)
        .unwrap()
        .with_anchors(4)
        .unwrap();
    let (shape, mut stored) = (layout.shape, Vec::new());
    let frame: Vec<u32> = shape.frame().map(|(_, word)| word).collect();
    let lane = &launch.buffer.words[small.lane_start(0)..small.lane_start(1)];
    runs::write(&[&frame[..16], lane].concat(), &mut stored);
    let empty = (shape.word_count() - frame.len() - lane.len()) / 4;
    stored.extend(std::iter::repeat_n(4_095, empty / 4_095).chain([empty as u32 % 4_095]));
    runs::write(&frame[16..], &mut stored);
    let capture = Capture::from_bytes(&launch.second_of(layout, &stored)).unwrap();
    let trace = checked(&capture);
    assert_eq!((trace.spans.len(), trace.problems), (2, vec![]));
    assert!(capture.words.capacity() < 100);
}

#[test]
fn the_holes_in_a_lane_take_no_memory_and_what_follows_them_is_read() {
    let mut launch = Dumped::with_capacity("kernel", 0, 100_000);
    let far = launch.buffer.layout.shape.slot_start(1, 99_999);
    launch.buffer.words[far] = 1;
    for file in [launch.first(), launch.second()] {
        let capture = Capture::from_bytes(&file).unwrap();
        assert!(capture.words.len() < 500);
        let trace = decode(&bytes(&capture));
        assert_eq!(problems(&trace), [(ProblemKind::Damaged, 1)]);
        assert_eq!(
            (numbers(&trace), trace.problems[0].word),
            (vec![0], Some(far))
        );
    }
}
