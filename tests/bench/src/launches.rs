//! What a log costs a program that only launches, and its launches' spacing beside CUPTI's.
//!
//! A run's time goes from its first launch until its last lane is in the file.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use devclock_host::backend::{Arg, Device, Grid, Module};
use devclock_host::capture::{Capture, Layout, Log, LogOptions, TraceLaunch};

use crate::memory;
use crate::nvidia::{self, HEADER, LOG_HEADER, RUST_PTX};
use crate::support::{at_least, at_most, median, seconds};

const LAUNCHES: u32 = 10_000;
const TURNS: usize = 5;
const THREADS: u32 = 256;
const KERNEL_SECONDS: f64 = 20e-6;
/// A lane of three laps.
const LANE_BYTES: u64 = 64;
const LIMIT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
struct Run {
    kernel: &'static str,
    blocks: u32,
    rounds: u32,
    launches: u32,
    one_launch_in: u32,
}

/// A line of `launches.cu`, or the same for Rust.
#[derive(Clone, Copy, Default, serde::Deserialize)]
struct Outcome {
    seconds: f64,
    lanes: u64,
    lost: u64,
    file_bytes: u64,
    /// The process's most resident memory so far for the header, and the run's most heap for Rust.
    memory_bytes: u64,
}

fn in_rust(device: &mut dyn Device, run: Run, path: &Path) -> anyhow::Result<Outcome> {
    let kernel = device.load(
        &Module::new().ptx(RUST_PTX),
        &format!("logged_{}", run.kernel),
    )?;
    let data = device.upload(&vec![0_f32; (run.blocks * THREADS) as usize])?;
    let mut launch = |handle: u64, count: u32| {
        let args = [
            Arg::buffer(&data),
            Arg::value(&run.rounds),
            Arg::value(&handle),
        ];
        for _ in 0..count {
            // SAFETY: these are the kernel's arguments, and `data` has an element for each thread.
            unsafe { device.launch(&kernel, Grid::linear(run.blocks, THREADS), &args)? };
        }
        device.wait(LIMIT)
    };
    let (mut log, mut handle, mut options) = (None, 0, LogOptions::default());
    options.device = Some(0);
    if run.kernel != "bare" {
        // Replacing a file would make ext4 write the new one to the disk at once.
        let _ = std::fs::remove_file(path);
        let log = log.insert(Log::with_options(path, &options)?);
        log.one_launch_in(run.one_launch_in)?;
        handle = log.kernel(run.kernel, &["load", "work", "store"], Layout::laps(1, 3)?)?;
    }
    launch(0, 100)?;
    let (seconds, memory_bytes) = memory::peak(|| {
        let began = Instant::now();
        launch(handle, run.launches)?;
        log.as_mut().map(Log::flush).transpose()?;
        anyhow::Ok(began.elapsed().as_secs_f64())
    });
    let totals = log
        .map(|log| log.finish(LIMIT))
        .transpose()?
        .unwrap_or_default();
    Ok(Outcome {
        seconds: seconds?,
        lanes: totals.lanes,
        lost: totals.lost,
        file_bytes: path.metadata().map_or(0, |file| file.len()),
        memory_bytes: memory_bytes as u64,
    })
}

/// The ways to record, each with its target. The first is the bare run.
const WAYS: [(&str, u32, Option<f64>); 5] = [
    ("bare", 1, None),
    ("staged", 1, Some(1.10)),
    ("staged", 100, Some(1.02)),
    ("direct", 1, None),
    ("direct", 100, None),
];

/// [`TURNS`] times each way; ten times the launches; the larger grid, bare and staged; and one run to check.
fn plan(usual: Run, large: Run) -> Vec<Run> {
    let way = |&(kernel, one_launch_in, _): &(&'static str, u32, _)| Run {
        kernel,
        one_launch_in,
        ..usual
    };
    let staged = way(&WAYS[1]);
    let turns = WAYS.iter().cycle().take(TURNS * WAYS.len()).map(way);
    let longer = Run {
        launches: 10 * LAUNCHES,
        ..staged
    };
    turns
        .chain([
            longer,
            large,
            Run {
                kernel: "staged",
                ..large
            },
            staged,
        ])
        .collect()
}

fn judge(runs: &[Run], outcomes: &[Outcome], last_file: &Path) -> anyhow::Result<()> {
    for (run, outcome) in runs
        .iter()
        .zip(outcomes)
        .filter(|(run, _)| run.kernel != "bare")
    {
        let (all, chosen) = (
            u64::from(run.launches * run.blocks),
            outcome.lanes + outcome.lost,
        );
        ensure!(
            run.one_launch_in > 1 || chosen == all,
            "{chosen} of {all} lanes are accounted for"
        );
    }
    let (turns, &[longer, large_bare, large, last]) =
        outcomes.split_last_chunk().context("runs are missing")?;
    let of_way = |way: usize| turns.iter().skip(way).step_by(WAYS.len());
    let time_of = |way: usize| median(of_way(way).map(|outcome| outcome.seconds).collect());
    println!(
        "  bare, {} blocks: {:.2} µs a launch",
        runs[0].blocks,
        time_of(0) * 1e6 / f64::from(LAUNCHES)
    );
    for (way, (kernel, one_launch_in, target)) in WAYS.into_iter().enumerate().skip(1) {
        let lost: u64 = of_way(way).map(|outcome| outcome.lost).sum();
        let (what, ratio) = (
            format!("{kernel}, one launch in {one_launch_in}, {lost} lanes lost"),
            time_of(way) / time_of(0),
        );
        match target {
            Some(most) => at_most(&what, ratio, most),
            None => println!("  {what}: {ratio:.3}"),
        }
    }
    let memory = of_way(1)
        .map(|outcome| outcome.memory_bytes)
        .max()
        .unwrap_or(0);
    println!(
        "  ten times the launches: {:.2} times as long, {} lanes lost, {:.1} MiB of memory against {:.1}",
        longer.seconds / time_of(1),
        longer.lost,
        longer.memory_bytes as f64 / 1_048_576.0,
        memory as f64 / 1_048_576.0,
    );
    at_most(
        "the file over its lanes",
        last.file_bytes as f64 / (last.lanes * LANE_BYTES) as f64,
        1.2,
    );
    println!(
        "  staged, {} blocks: {:.3} times the bare run, {:.1} million lanes a second kept, {:.0}% lost",
        runs[runs.len() - 2].blocks,
        large.seconds / large_bare.seconds,
        large.lanes as f64 / large.seconds / 1e6,
        large.lost as f64 / (large.lanes + large.lost) as f64 * 100.0,
    );
    let bytes = std::fs::read(last_file)?;
    let writing = seconds(|| drop(std::fs::write(last_file.with_extension("copy"), &bytes)));
    println!(
        "  only writing such a file takes {:.2} of a bare run",
        writing / time_of(0)
    );
    let trace = Capture::from_bytes(&bytes)?.decode();
    ensure!(
        trace.spans.len() as u64 == 3 * last.lanes,
        "{:?}",
        trace.problems
    );
    ensure!(
        last.lost > 0 || trace.problems.is_empty(),
        "{:?}",
        trace.problems
    );
    at_least(
        "launches in the file",
        trace.launches.len() as f64,
        LAUNCHES.into(),
    );
    Ok(())
}

/// A bare run of `blocks` blocks, with the rounds that make a launch last [`KERNEL_SECONDS`].
fn calibrated(device: &mut dyn Device, blocks: u32) -> anyhow::Result<Run> {
    let mut run = Run {
        kernel: "bare",
        blocks,
        rounds: 100,
        launches: LAUNCHES,
        one_launch_in: 1,
    };
    for _ in 0..4 {
        let each = in_rust(device, run, Path::new(""))?.seconds / f64::from(run.launches);
        run.rounds = (f64::from(run.rounds) * KERNEL_SECONDS / each).round() as u32;
    }
    Ok(run)
}

fn cost(device: &mut dyn Device) -> anyhow::Result<()> {
    let sms = device
        .info()
        .compute_units
        .context("the number of SMs is unknown")?;
    let runs = plan(calibrated(device, 2 * sms)?, calibrated(device, 8 * sms)?);

    println!("Rust");
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("run.dcap");
    let outcomes = runs.iter().map(|&run| in_rust(device, run, &path));
    judge(&runs, &outcomes.collect::<Result<Vec<_>, _>>()?, &path)?;

    println!("devclock_log.h");
    let source = ("main.cu", include_str!("../peers/launches.cu"));
    let script = r#"nvcc -O3 -arch=native -I. main.cu -o main && ./main "$@""#;
    let argument = |run: &Run| {
        format!(
            "{},{},{},{},{}",
            run.kernel, run.blocks, run.rounds, run.launches, run.one_launch_in
        )
    };
    let mut command = Command::new("sh");
    command
        .args(["-c", script, "sh"])
        .args(runs.iter().map(argument));
    let (output, folder) = nvidia::run_and_keep(&[source, HEADER, LOG_HEADER], &mut command)?;
    let outcomes = output.lines().map(serde_json::from_str);
    judge(
        &runs,
        &outcomes.collect::<Result<Vec<_>, _>>()?,
        &folder.path().join("run.dump"),
    )
}

/// The example's 1,000 replays of a graph, recorded by the log and by CUPTI at once.
fn spacing() -> anyhow::Result<()> {
    let torch = Command::new("python3")
        .args(["-c", "import torch"])
        .output();
    if !torch.is_ok_and(|output| output.status.success()) {
        println!("skipped: CUPTI, which needs python3 with torch");
        return Ok(());
    }
    let files = [
        (
            "graph.cu",
            include_str!("../../../examples/cuda-cpp/graph.cu"),
        ),
        ("cupti.py", include_str!("../peers/cupti.py")),
        HEADER,
        LOG_HEADER,
    ];
    let script = "nvcc -O3 -arch=native -I. -shared -Xcompiler -fPIC graph.cu -o graph.so && python3 cupti.py";
    let (output, folder) = nvidia::run_and_keep(&files, Command::new("sh").args(["-c", script]))?;
    let mut theirs: Vec<[f64; 2]> =
        serde_json::from_str(output.lines().last().unwrap_or_default())?;
    let trace = Capture::open(folder.path().join("graph.dump"))?.decode();
    ensure!(trace.problems.is_empty(), "{:?}", trace.problems);
    ensure!(
        [trace.launches.len(), theirs.len()] == [2_000; 2],
        "{} launches, and {} in CUPTI's trace",
        trace.launches.len(),
        theirs.len()
    );

    // Within a replay, both lists have the shorter launch first.
    let in_us = |launch: &TraceLaunch| {
        [launch.start_ns, launch.end_ns - launch.start_ns].map(|ns| ns as f64 / 1e3)
    };
    let mut ours: Vec<[f64; 2]> = trace.launches.iter().map(in_us).collect();
    for launches in [&mut ours, &mut theirs] {
        launches.sort_by(|a, b| a[0].total_cmp(&b[0]));
        launches
            .chunks_mut(2)
            .for_each(|pair| pair.sort_by(|a, b| a[1].total_cmp(&b[1])));
    }
    let overlapping = ours.chunks(2).filter(|pair| {
        pair[0][0] < pair[1][0] + pair[1][1] && pair[1][0] < pair[0][0] + pair[0][1]
    });
    println!(
        "a graph on two streams: {} launches, {} lanes, {} replays with overlap, within {} ns of the host's clock",
        ours.len(),
        trace.lanes.len(),
        overlapping.count(),
        trace.devices[0]
            .host_error_ns
            .context("the log has no sync")?,
    );
    let offsets: Vec<f64> = ours
        .iter()
        .zip(&theirs)
        .map(|(ours, theirs)| ours[0] - theirs[0])
        .collect();
    let mut errors: Vec<f64> = offsets
        .windows(2)
        .map(|pair| (pair[1] - pair[0]).abs())
        .collect();
    errors.sort_by(f64::total_cmp);
    println!(
        "  spacing against CUPTI's, in µs: median {:.3}, p99 {:.3}",
        errors[errors.len() / 2],
        errors[errors.len() * 99 / 100]
    );
    at_most("the worst, in µs", errors[errors.len() - 1], 1.0);
    Ok(())
}

pub fn run() -> anyhow::Result<()> {
    let Some(mut device) = nvidia::open() else {
        return Ok(());
    };
    cost(device.as_mut())?;
    spacing()
}
