//! Old raw dumps that several threads wrote at once.

use super::dumped::{Dumped, numbers, whole_launches};
use super::*;

/// Each thread's launches, with the pieces of all in a seeded order. The writer changes after one piece
/// in `stay`.
fn interleaved(threads: &[Vec<Dumped>], mut seed: u64, stay: u64) -> Vec<u8> {
    let pieces = |launches: &Vec<Dumped>| launches.iter().flat_map(Dumped::pieces).rev().collect();
    let mut threads: Vec<Vec<Vec<u8>>> = threads.iter().map(pieces).collect();
    let (mut file, mut writer) = (Vec::new(), 0);
    while !threads.is_empty() {
        if random(&mut seed).is_multiple_of(stay) {
            writer = random(&mut seed) as usize;
        }
        writer %= threads.len();
        file.extend(threads[writer].pop().unwrap());
        threads.retain(|pieces| !pieces.is_empty());
    }
    file
}

/// Four threads' launches. A launch's number modulo 4 is its thread.
fn threads(each: u32, launch: impl Fn(u32) -> Dumped) -> Vec<Vec<Dumped>> {
    let thread = |thread| (0..each).map(|turn| launch(4 * turn + thread)).collect();
    (0..4).map(thread).collect()
}

fn assert_within_host_times(trace: &Trace) {
    for launch in &trace.launches {
        let (submit, complete) = (launch.submit_ns.unwrap(), launch.complete_ns.unwrap());
        assert!([submit, launch.start_ns, launch.end_ns, complete].is_sorted());
    }
}

#[test]
fn every_launch_of_one_kernel_comes_back() {
    for (seed, each, stay) in [(1, 2_000, 3), (2, 50, 1), (3, 50, 20)] {
        let threads = threads(each, |number| Dumped::new("kernel", number));
        let trace = decode(&interleaved(&threads, seed, stay));
        assert!(numbers(&trace).into_iter().eq(0..4 * each), "seed {seed}");
        assert_eq!(trace.problems, [], "seed {seed}");
        assert_eq!(trace.names, ["load", "sum"]);
        assert_within_host_times(&trace);
    }
}

#[test]
fn nothing_is_put_under_the_wrong_name() {
    const SPANS: [[&str; 2]; 4] = [["aa", "bb"], ["cc", "dd"], ["bb", "aa"], ["e", "fff"]];
    // The kernels differ in their shape and name, only in their name, or only in their spans' names.
    let cases = [
        (["w", "x", "y", "z"], [2, 3, 4, 5]),
        (["w", "x", "y", "z"], [2, 2, 2, 3]),
        (["w", "w", "w", "w"], [2, 2, 2, 2]),
    ];
    for (case, (labels, capacities)) in cases.into_iter().enumerate() {
        let threads = threads(30, |number| {
            let thread = number as usize % 4;
            let mut launch = Dumped::with_capacity(labels[thread], number, capacities[thread]);
            launch.names = SPANS[thread].into();
            launch
        });
        let (mut named, mut lost) = (0, 0);
        for seed in 0..60 {
            let trace = decode(&interleaved(&threads, seed, 1 + seed % 12));
            let launches = whole_launches(&trace);
            for &(label, number) in &launches {
                assert_eq!(label, labels[number as usize % 4], "{case} {seed}");
            }
            let count = |kind| {
                problems(&trace)
                    .iter()
                    .find(|found| found.0 == kind)
                    .map_or(0, |found| found.1)
            };
            let mut by_id = 0;
            for (nth, span) in trace.spans.iter().enumerate() {
                let name = &*trace.names[usize::from(span.name)];
                if SPANS.as_flattened().contains(&name) {
                    assert_eq!(
                        name,
                        SPANS[span.payload as usize % 4][nth % 2],
                        "{case} {seed}"
                    );
                    named += 1;
                } else {
                    by_id += 1;
                }
            }
            assert_eq!(by_id, count(ProblemKind::UnknownName));
            assert_eq!(launches.len() as u64 + count(ProblemKind::FileDamaged), 120);
            lost += 120 - launches.len();
            assert_within_host_times(&trace);
        }
        assert_eq!(lost > 0, case == 1);
        assert!(case == 2 || named > 60 * 100, "{case}: {named}");
    }
}

#[test]
fn a_buffer_whose_header_is_lost_goes_to_no_other_kernel() {
    let mut records =
        [("a", 0), ("b", 1), ("a", 2)].map(|(label, number)| Dumped::new(label, number).first());
    records[1][0] ^= 1;
    let trace = decode(&records.concat());
    assert_eq!(whole_launches(&trace), [("a", 0), ("a", 2)]);
    assert_eq!(problems(&trace), [(ProblemKind::FileDamaged, 1)]);
}

#[test]
fn a_launch_without_host_times_is_not_given_anothers() {
    let (timed, mut untimed) = (Dumped::new("kernel", 0), Dumped::new("kernel", 9));
    untimed.host_ns = [0; 2];
    let (a, b) = (timed.pieces(), untimed.pieces());
    let trace = decode(&[&a[..4], &b[..], &a[4..]].concat().concat());
    assert_eq!((numbers(&trace), problems(&trace)), (vec![0, 9], vec![]));
    assert!(
        trace
            .launches
            .iter()
            .all(|launch| launch.submit_ns.is_none())
    );
}
