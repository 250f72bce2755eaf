//! A session whose kernel fails.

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
