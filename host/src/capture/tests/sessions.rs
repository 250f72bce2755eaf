//! A session whose kernel fails, and one that streams to a file.

use std::time::Duration;

use super::*;
use crate::backend::{self, Arg, CpuKernel, DeviceId, Grid, Module};

#[test]
fn a_fault_that_the_device_survives_loses_no_other_launch() {
    let mut cpu = backend::open(DeviceId::CPU).unwrap();
    let sound = cpu.load(&crate::samples::module(), "spans_empty").unwrap();
    let fail: CpuKernel = |_, _| panic!("on purpose");
    let kernels = [("fail", fail)];
    let module = Module::new().cpu(&kernels);
    let failing = cpu.load(&module, "fail").unwrap();
    let mut session = Session::new(cpu.as_mut()).unwrap();
    for kernel in [&sound, &failing, &failing, &sound] {
        let spans = session.buffer(Layout::new(1, 8).unwrap(), &NAMES).unwrap();
        let args = [spans.arg(), Arg::value(&5_u32)];
        // SAFETY: one kernel takes a span buffer and a number, and the other reads nothing.
        unsafe { session.launch(kernel, Grid::linear(1, 1), &args, &spans) }.unwrap();
    }
    let trace = checked(&session.finish(Duration::from_secs(60)));
    assert_eq!(trace.problems[0].kind, ProblemKind::DeviceFailed);
    assert_eq!((trace.launches.len(), trace.spans.len()), (4, 10));
}

#[test]
fn a_session_streams_to_a_file() {
    let (folder, limit) = (tempfile::tempdir().unwrap(), Duration::from_secs(60));
    let path = folder.path().join("run.dcap");
    let mut cpu = backend::open(DeviceId::CPU).unwrap();
    let kernel = cpu.load(&crate::samples::module(), "spans_empty").unwrap();
    let mut session = Session::new(cpu.as_mut()).unwrap();
    let mut file = session.create_file(&path).unwrap();
    for count in 1..=3 {
        let spans = session.buffer(Layout::new(1, 8).unwrap(), &NAMES).unwrap();
        let args = [spans.arg(), Arg::value(&5_u32)];
        // SAFETY: the kernel takes a span buffer and a number.
        unsafe { session.launch(&kernel, Grid::linear(1, 1), &args, &spans) }.unwrap();
        session
            .host_span("wait", |session| session.wait(limit))
            .unwrap();
        session.append_to(&mut file).unwrap();
        assert_eq!(
            checked(&Capture::open(&path).unwrap()).spans.len(),
            5 * count
        );
    }
    let rest = session.finish(limit);
    assert!(rest.decode().launches.is_empty());
    let calibration = rest.contents.devices.clone();
    file.finish(rest).unwrap();
    let capture = Capture::open(&path).unwrap();
    let trace = checked(&capture);
    assert_eq!(
        (trace.launches.len(), trace.host_spans.len(), trace.problems),
        (3, 3, vec![])
    );
    assert!(capture.contents.devices == calibration && trace.devices[0].host_error_ns.is_some());
}
