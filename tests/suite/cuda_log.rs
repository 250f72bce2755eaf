//! The log in Rust, on a GPU. The examples cover cust, cudarc and graphs.

use std::path::Path;
use std::time::Duration;

use devclock_host::backend::{self, Arg, Backend, Device, DeviceError, Grid, Module};
use devclock_host::capture::{Capture, CaptureError, Layout, Log, LogOptions, ProblemKind, Trace};
use devclock_host::time::raw_monotonic_ns;

use crate::support::{BENCH_PTX, on_cuda};

const LIMIT: Duration = Duration::from_secs(30);
const NAMES: [&str; 3] = ["load", "work", "store"];

fn log(device: &dyn Device, path: &Path, bytes: usize) -> Log {
    let mut options = LogOptions::default();
    (options.device, options.bytes) = (Some(device.info().id.index), bytes);
    Log::with_options(path, &options).unwrap()
}

/// Launches `kernel` once with each number of blocks, and does not wait.
fn launch(
    device: &mut dyn Device,
    kernel: &str,
    handle: u64,
    rounds: u32,
    grids: impl Iterator<Item = u32>,
) {
    let kernel = device.load(&Module::new().ptx(BENCH_PTX), kernel).unwrap();
    let data = device.upload(&vec![0_f32; 1 << 20]).unwrap();
    for blocks in grids {
        let args = [Arg::buffer(&data), Arg::value(&rounds), Arg::value(&handle)];
        // SAFETY: these are the kernel's arguments, and `data` has an element for each thread.
        unsafe { device.launch(&kernel, Grid::linear(blocks, 256), &args) }.unwrap();
    }
}

fn open(path: &Path) -> Trace {
    Capture::open(path).unwrap().decode()
}

#[test]
fn every_launch_of_any_grid_is_in_the_file_and_on_the_hosts_timeline() {
    on_cuda("the log", |device| {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("run.dcap");
        let mut log = log(device, &path, 64 << 20);
        let (began, grids) = (raw_monotonic_ns(), || (0..500).map(|at| 1 + at * 7 % 600));
        for kernel in ["logged_staged", "logged_direct"] {
            let handle = log
                .kernel(kernel, &NAMES, Layout::laps(1, 3).unwrap())
                .unwrap();
            launch(device, kernel, handle, 10, grids());
            log.sync().unwrap();
        }
        device.wait(LIMIT).unwrap();
        let host_ns = raw_monotonic_ns() - began;
        let totals = log.flush().unwrap();
        assert_eq!(open(&path).lanes.len() as u64, totals.lanes);
        assert_eq!(log.finish(LIMIT).unwrap(), totals);

        let trace = open(&path);
        assert_eq!(trace.problems, []);
        assert!(
            trace
                .launches
                .iter()
                .map(|launch| launch.lanes.len() as u32)
                .eq(grids().chain(grids()))
        );
        assert_eq!(trace.spans.len(), 3 * trace.lanes.len());
        assert!(
            trace
                .launches
                .windows(2)
                .all(|pair| pair[0].end_ns <= pair[1].start_ns)
        );
        assert!(trace.launches[999].end_ns <= host_ns);
        assert!(trace.devices[0].host_error_ns.is_some() && trace.devices[0].uuid.is_some());
    });
}

#[test]
fn a_small_log_accounts_for_every_lane_and_a_sample_has_whole_launches() {
    on_cuda("the log", |device| {
        for (kernel, bytes, every) in [
            ("logged_staged", 1 << 16, 1),
            ("logged_direct", 1 << 16, 1),
            ("logged_staged", 64 << 20, 10),
            ("logged_direct", 64 << 20, 10),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("run.dcap");
            let mut log = log(device, &path, bytes);
            log.one_launch_in(every).unwrap();
            let handle = log
                .kernel(kernel, &NAMES, Layout::laps(1, 3).unwrap())
                .unwrap();
            launch(device, kernel, handle, 1, std::iter::repeat_n(2_000, 2_000));
            let (totals, trace) = (log.finish(LIMIT).unwrap(), open(&path));
            assert_eq!(
                (trace.lanes.len(), trace.spans.len()),
                (totals.lanes as usize, 3 * totals.lanes as usize)
            );
            assert!(
                trace
                    .problems
                    .iter()
                    .all(|problem| problem.kind == ProblemKind::Dropped)
            );
            assert!(
                trace
                    .launches
                    .iter()
                    .all(|launch| launch.partial == (launch.lanes.len() < 2_000))
            );
            let chosen = totals.lanes + totals.lost;
            assert!(
                chosen % 2_000 == 0
                    && (chosen / 2_000).abs_diff(2_000 / u64::from(every))
                        <= 2 * u64::from(every > 1)
            );
        }
    });
}

#[test]
fn a_kernel_that_outlasts_the_wait_leaves_what_was_recorded_and_its_open_lanes() {
    on_cuda("the log", |device| {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("run.dcap");
        let mut log = log(device, &path, 1 << 20);
        let handle = log
            .kernel("kernel", &NAMES, Layout::laps(1, 3).unwrap())
            .unwrap();
        launch(device, "logged_direct", handle, 1, [5].into_iter());
        device.wait(LIMIT).unwrap();
        // Each round has 32 dependent instructions, so this takes over a second.
        launch(device, "logged_direct", handle, 30_000_000, [2].into_iter());
        let error = log.finish(Duration::from_millis(100)).unwrap_err();
        assert!(
            matches!(error, CaptureError::Device(DeviceError::Timeout(_))),
            "{error}"
        );
        device.wait(LIMIT).unwrap();
        let trace = open(&path);
        let kinds: Vec<_> = trace.problems.iter().map(|problem| problem.kind).collect();
        assert!(
            kinds.contains(&ProblemKind::DeviceFailed)
                && kinds.contains(&ProblemKind::UnfinishedLane),
            "{kinds:?}"
        );
        assert_eq!(trace.lanes.len(), 7);
    });
}

#[test]
fn a_log_without_a_driver_a_context_or_a_folder_says_so() {
    let missing = backend::list()
        .unavailable
        .iter()
        .any(|missing| missing.backend == Backend::Cuda);
    // A new thread has no context.
    let error = std::thread::spawn(|| Log::create("missing/run.dcap").unwrap_err().to_string());
    let error = error.join().unwrap();
    assert!(
        error.contains(if missing {
            "cuda is not available"
        } else {
            "no current CUDA context"
        }),
        "{error}"
    );
    on_cuda("the log", |device| {
        let mut options = LogOptions::default();
        options.device = Some(device.info().id.index);
        let error = Log::with_options("missing/run.dcap", &options).unwrap_err();
        assert!(error.to_string().contains("cannot write missing/run.dcap"));
    });
}
