//! Kernels that were built for span buffer version 1 record and decode with today's host.
//!
//! The modules in released/ are the `collatz` examples as commit d4ad9c9 has them. Never rebuild them.

use std::time::Duration;

use devclock::wire;
use devclock_host::backend::{Arg, Backend, Buffer, Device, Grid, Kernel, Module};
use devclock_host::capture::{Calibration, Capture, Layout, ProblemKind, Session, Trace};

use crate::support::{on_every_device, skipped};
use crate::traces::{lanes, name, problems};

const GRID: Grid = Grid::linear(2, 128);
const LANES: u32 = 8;
const NAMES: &[&str] = &["count", "store"];

/// Runs `test` with the kernel and its output on each device that has a module, and checks the output.
fn with_collatz(mut test: impl FnMut(&mut dyn Device, &Kernel, &Buffer)) {
    on_every_device(|device| {
        let id = device.info().id;
        if !matches!(id.backend, Backend::Cuda | Backend::Vulkan) {
            let what = format!("a released kernel on {id}");
            return skipped(&what, "it was built only for PTX and Vulkan");
        }
        let module = Module::new()
            .ptx(include_str!("released/collatz.ptx"))
            .vulkan(include_bytes!("released/collatz.vulkan.spv"));
        let kernel = device.load(&module, "collatz").unwrap();
        let out = device.upload(&[0_u32; 256]).unwrap();
        test(device, &kernel, &out);
        let steps = device.download::<u32>(&out).unwrap();
        assert_eq!((steps[27 - 1], steps[256 - 1]), (111, 8));
    });
}

fn assert_recorded(trace: &Trace, names: &[&str]) {
    assert!(trace.lanes.iter().map(|lane| lane.index).eq(0..LANES));
    assert_eq!(trace.launches[0].sample, None);
    for (lane, spans) in trace.lanes.iter().zip(lanes(trace)) {
        assert_eq!((lane.block, lane.warp, lane.role), (None, None, None));
        let found: Vec<_> = spans.iter().map(|span| name(trace, span)).collect();
        assert_eq!(found, names);
        let edges = spans.iter().flat_map(|span| [span.start_ns, span.end_ns]);
        let edges = [lane.start_ns].into_iter().chain(edges);
        assert!(edges.chain([lane.end_ns]).is_sorted(), "{spans:?}");
    }
}

#[test]
fn a_session_records_a_version_1_kernel_and_counts_its_overflow() {
    with_collatz(|device, kernel, out| {
        for (capacity, anchors) in [(1, 0), (2, 0), (8, 4)] {
            let layout = Layout::new(LANES, capacity).unwrap();
            let layout = layout.with_anchors(anchors).unwrap();
            let mut session = Session::new(device).unwrap();
            let spans = session.buffer(layout, NAMES).unwrap();
            let args = [Arg::buffer(out), spans.arg()];
            // SAFETY: the kernel takes a word for each thread, and a span buffer.
            unsafe { session.launch(kernel, GRID, &args, &spans) }.unwrap();
            let (capture, mut file) = (session.finish(Duration::from_secs(60)), Vec::new());
            capture.write(&mut file).unwrap();
            let trace = Capture::from_bytes(&file).unwrap().decode();
            assert_eq!(trace, capture.decode());
            let dropped = (capacity == 1).then_some((ProblemKind::Dropped, LANES.into()));
            assert_eq!(problems(&trace), dropped.as_slice());
            assert_recorded(&trace, &NAMES[..NAMES.len().min(capacity as usize)]);
        }
    });
}

#[test]
fn a_programs_own_buffer_of_version_1_lanes_is_decoded() {
    with_collatz(|device, kernel, out| {
        let layout = Layout::new(LANES, 2).unwrap();
        let mut capture = Capture::new(Calibration::measure(device).unwrap());
        let spans = device.upload(&layout.words()).unwrap();
        let args = [Arg::buffer(out), Arg::slice::<u32>(&spans)];
        // SAFETY: the kernel takes a word for each thread, and a span buffer.
        unsafe { device.launch(kernel, GRID, &args) }.unwrap();
        let words = device.download::<u32>(&spans).unwrap();
        let seal = words[(wire::HEADER_WORDS + wire::LANE_OPENED) as usize];
        assert_eq!(seal, wire::OPENED, "the module is not of version 1");
        capture.add("collatz", NAMES, layout, &words).unwrap();
        let trace = capture.decode();
        assert_eq!(trace.problems, []);
        assert_recorded(&trace, NAMES);
    });
}
