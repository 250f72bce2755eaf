//! The log in C++: on the CPU through a stand-in for CUDA's runtime, and on a GPU.

use std::fs::{self, File};
use std::process::Command;

use devclock::wire::log as wire;
use devclock::{Lane, Name, Recorder, SpanBuffer, Staged, Thread, stage_words};
use devclock_host::capture::{Capture, ProblemKind, Trace};

use super::tools::{STRICT, Workshop, have_nvidia_gpu, refusal, run};

fn on_cpu() -> Option<Workshop> {
    let shop = Workshop::with(&["c++"])?;
    let mut compile = shop.compile("c++", &shop.fixture("log.cpp"));
    compile
        .args(["-std=c++11", "-O2", "-pthread", "-I"])
        .arg(shop.fixture("stand_in"));
    run(compile.args(STRICT));
    Some(shop)
}

fn program(shop: &Workshop, arguments: &[&str]) -> Command {
    let mut command = shop.command(shop.path("out"));
    command.args(arguments);
    command
}

/// Runs a program, and returns its trace with the lanes that it says it kept and lost.
fn record(shop: &Workshop, command: &mut Command) -> (Trace, Vec<usize>) {
    let said = String::from_utf8(run(command)).unwrap();
    let counts = said.split_whitespace().map(|count| count.parse().unwrap());
    (
        Capture::open(shop.path("log.dump")).unwrap().decode(),
        counts.collect(),
    )
}

fn lanes_of(trace: &Trace, name: &str) -> Vec<usize> {
    let launches = trace.launches.iter().filter(|launch| launch.name == name);
    launches.map(|launch| launch.lanes.len()).collect()
}

/// Checks a log that may have been full: each of `lanes` lanes of `spans` spans is whole or counted.
fn check_accounts(trace: &Trace, counts: &[usize], lanes: usize, spans: usize) {
    assert_eq!(
        (trace.lanes.len(), counts[0] + counts[1]),
        (counts[0], lanes)
    );
    assert!(trace.lanes.iter().all(|lane| lane.spans.len() == spans));
    assert!(
        trace
            .problems
            .iter()
            .all(|problem| problem.kind == ProblemKind::Dropped),
        "{:?}",
        trace.problems
    );
    assert_eq!(
        trace.problems.first().map_or(0, |problem| problem.count),
        counts[1] as u64
    );
}

#[test]
fn threads_record_while_the_log_is_drained_and_every_lane_is_whole_or_counted() {
    let Some(shop) = on_cpu() else { return };
    let (trace, counts) = record(
        &shop,
        &mut program(&shop, &["log.dump", "67108864", "2000"]),
    );
    assert_eq!((&trace.problems[..], counts), (&[][..], vec![54_000, 0]));
    assert_eq!(
        (lanes_of(&trace, "node"), lanes_of(&trace, "plain")),
        (vec![20; 2_000], vec![7; 2_000])
    );
    let device = &trace.devices[0];
    assert_eq!((&*device.id, &*device.name), ("cuda:0", "Stand-in"));
    assert_eq!(
        device.uuid.as_deref(),
        Some("30313233-3435-3637-3839-616263646500")
    );

    let (trace, counts) = record(&shop, &mut program(&shop, &["log.dump", "65536", "100000"]));
    check_accounts(&trace, &counts, 2_700_000, 3);

    let mut sampled = program(&shop, &["log.dump", "67108864", "2000"]);
    let (trace, _) = record(&shop, sampled.env("DEVCLOCK_ONE_LAUNCH_IN", "100"));
    assert_eq!(trace.problems, []);
    assert!(
        ["node", "plain"]
            .iter()
            .all(|name| lanes_of(&trace, name).len().abs_diff(20) <= 2)
    );

    let (trace, _) = record(
        &shop,
        &mut program(&shop, &["log.dump", "67108864", "100", "die"]),
    );
    assert_eq!(
        (trace.lanes.len(), lanes_of(&trace, "plain")),
        (2_700, vec![7; 100])
    );
    assert!(trace.problems[0].message.contains("killed"));
}

#[test]
fn a_log_that_cannot_work_says_why_and_lets_the_kernels_run() {
    let Some(shop) = on_cpu() else { return };
    let usual = ["log.dump", "65536", "10"];
    assert!(
        refusal(&mut program(&shop, &["missing/log.dump", "65536", "10"]))
            .contains("cannot write missing/log.dump")
    );
    assert!(
        refusal(&mut program(&shop, &["/dev/full", "65536", "10"]))
            .contains("could not be written in full: No space left")
    );
    let mut large = program(&shop, &["log.dump", "67108864", "2000"]);
    assert!(refusal(large.env("SMALL_FILE", "")).contains("would pass 64 GiB"));
    assert!(shop.path("log.dump").metadata().unwrap().len() <= 2_000_000);
    assert!(
        !Capture::open(shop.path("log.dump"))
            .unwrap()
            .decode()
            .spans
            .is_empty()
    );
    assert!(refusal(&mut program(&shop, &["log.dump", "100", "10"])).contains("64 KiB"));
    assert!(
        refusal(program(&shop, &usual).env("DEVCLOCK_ONE_LAUNCH_IN", "-1"))
            .contains("not a number")
    );
    for copies in ["0", "1", "3", "4"] {
        assert!(
            refusal(program(&shop, &usual).env("FAIL_AFTER", copies))
                .contains("illegal memory access")
        );
    }
}

/// The words of a log of two kernels after `lanes` ran, each a kernel, id, blocks, block and staging.
fn in_rust(share: u32, lanes: &[[u32; 5]]) -> Vec<u32> {
    let (length, alignment) = (
        wire::FIRST_PAGE as usize + 4 * 1024,
        wire::ALIGNMENT as usize,
    );
    let mut memory = vec![0_u32; length + alignment / 4];
    let skipped = memory.as_ptr().align_offset(alignment);
    let words = &mut memory[skipped..][..length];
    words[wire::KERNELS as usize..][..8].copy_from_slice(&[0, 0, share, 1024, 5, 1, share, 1024]);
    let slots = words.as_mut_ptr().expose_provenance() as u64 + 4 * u64::from(wire::KERNELS);
    for &[kernel, grid, blocks, block, staged] in lanes {
        // SAFETY: the words are a log, and outlive the recorder.
        let spans =
            unsafe { SpanBuffer::from_log(slots + 16 * u64::from(kernel)) }.with_grid_id(grid);
        let lane = Lane::per_block(&Thread::new([blocks, 1, 1], [1; 3], [block, 0, 0], [0; 3]));
        let laps = [Name::new::<0>(), Name::new::<1>(), Name::new::<2>()];
        if staged == 0 {
            let mut recorder = Recorder::new(spans, lane);
            laps.into_iter().for_each(|name| recorder.lap(name));
        } else {
            let stage = &mut [[0; stage_words(3)]; 1];
            let mut recorder = Recorder::with_mode(spans, lane, Staged::new(stage));
            laps.into_iter().for_each(|name| recorder.lap(name));
        }
    }
    words.to_vec()
}

/// Leaves out the clock readings, and the sums that hold them.
fn without_readings(mut words: Vec<u32>) -> Vec<u32> {
    for page in words[wire::FIRST_PAGE as usize..].chunks_mut(1024) {
        let mut at = 0;
        while page.get(at).is_some_and(|&kernel| kernel > wire::FILLER) {
            let length = if page[at] == wire::KERNELS { 24 } else { 48 };
            page[at + 5] = 0;
            for cell in page[at + 8..at + length].chunks_mut(2) {
                // A stamp's tag stays. The whole device clock has none, and follows the opening.
                cell.copy_from_slice(&[0, cell[1] & 0xFFFF]);
            }
            page[at + if length == 24 { 19 } else { 39 }] = 0;
            at += length;
        }
    }
    words
}

#[test]
fn the_header_writes_the_log_that_rust_writes() {
    let Some(shop) = on_cpu() else { return };
    // Replays, ids that share a turn in both orders, and more lanes than the pages hold.
    let ids = [7, 7, 7 + (3 << wire::TURN_BITS), 7, 8, u32::MAX, 7, 7];
    let launch = |(at, id): (u32, u32)| {
        (0..3).map(move |block| [at % 3 % 2, id, 3, (block + at) % 3, at / 2 % 2])
    };
    let lanes: Vec<[u32; 5]> = (0..).zip(ids.repeat(20)).flat_map(launch).collect();
    let text: Vec<String> = lanes.as_flattened().iter().map(u32::to_string).collect();
    fs::write(shop.path("lanes"), text.join(" ")).unwrap();
    for share in [1 << 31, 1 << 30, 0] {
        let mut replay = program(&shop, &["replay", &u32::to_string(&share)]);
        let in_c = bytemuck::pod_collect_to_vec(&run(
            replay.stdin(File::open(shop.path("lanes")).unwrap())
        ));
        let (in_c, in_rust) = (
            without_readings(in_c),
            without_readings(in_rust(share, &lanes)),
        );
        assert_eq!(
            in_c.iter().zip(&in_rust).position(|(c, rust)| c != rust),
            None
        );
        assert_eq!(in_c[wire::LOST as usize] > 0, share > 0);
    }
}

/// Without a GPU, the program is only built.
#[test]
fn a_graph_on_two_streams_gives_every_launch_and_lane_of_a_thousand_replays() {
    let Some(shop) = Workshop::with(&["nvcc"]) else {
        return;
    };
    let mut compile = shop.compile("nvcc", &shop.fixture("log.cu"));
    run(compile.args([
        "-arch=sm_75",
        "-Werror=all-warnings",
        "-Xcompiler=-Wall,-Wextra,-Werror",
    ]));
    if !have_nvidia_gpu() {
        return;
    }
    let on_gpu = |what: &str| record(&shop, &mut program(&shop, &[what]));
    let whole = |trace: &Trace, replays: usize| {
        assert_eq!(
            (lanes_of(trace, "staged"), lanes_of(trace, "direct")),
            (vec![96; replays], vec![66; replays])
        );
    };

    let (trace, _) = on_gpu("all");
    assert_eq!(trace.problems, []);
    whole(&trace, 1_000);
    assert!(trace.devices[0].host_error_ns.is_some() && trace.epoch_unix_ns.is_some());
    let replays: Vec<_> = trace.launches.chunks(2).collect();
    assert!(replays.iter().all(|pair| pair[0].name != pair[1].name));
    assert!(replays.iter().any(|pair| pair[1].start_ns < pair[0].end_ns));
    assert!(replays.windows(2).all(|two| {
        two[0]
            .iter()
            .all(|launch| launch.end_ns <= two[1][0].start_ns)
    }));

    let (trace, _) = on_gpu("switch");
    assert_eq!(trace.problems, []);
    whole(&trace, 500);

    let (trace, _) = on_gpu("sample");
    assert_eq!(trace.problems, []);
    for (name, lanes) in [("staged", 96), ("direct", 66)] {
        let found = lanes_of(&trace, name);
        assert!(
            found.len().abs_diff(100) <= 2 && found.iter().all(|&found| found == lanes),
            "{found:?}"
        );
    }

    let (trace, counts) = on_gpu("overflow");
    check_accounts(&trace, &counts, 162_000, 2);

    let (trace, _) = on_gpu("totals");
    assert_eq!(
        (
            &trace.problems[..],
            lanes_of(&trace, "totals"),
            trace.totals.len()
        ),
        (&[][..], vec![6], 12)
    );

    let (trace, counts) = on_gpu("hog");
    assert_eq!((lanes_of(&trace, "staged")[1_000], counts[1]), (200_000, 0));

    assert_eq!(program(&shop, &["die"]).status().unwrap().code(), None);
    let trace = Capture::open(shop.path("log.dump")).unwrap().decode();
    whole(&trace, 1_000);
    assert_eq!(trace.problems.len(), 1);
}
