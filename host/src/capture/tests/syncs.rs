//! Later syncs, by a syncer and by a session.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::*;
use crate::backend::{
    Arg, Buffer, Device, DeviceError, DeviceInfo, Grid, Kernel, Module, ReportedClock, Scope,
};
use crate::probe::sim::Simulation;
use crate::time::raw_monotonic_ns;

const LIMIT: Duration = Duration::from_secs(60);

/// A device whose clock counts from [`NOW`].
fn simulation() -> Simulation {
    let mut simulation = Simulation::new(Rate::NANOSECOND);
    simulation.device.as_mut().unwrap().start_ticks = NOW;
    simulation
}

/// A simulated device whose clock starts again from zero once `reset` is set.
struct Resettable<'a> {
    devices: [Box<dyn Device>; 2],
    reset: &'a AtomicBool,
}

impl<'a> Resettable<'a> {
    fn new(reset: &'a AtomicBool) -> Self {
        let devices = [
            simulation().open(),
            Simulation::new(Rate::NANOSECOND).open(),
        ];
        Self { devices, reset }
    }

    fn now(&mut self) -> &mut dyn Device {
        self.devices[usize::from(self.reset.load(Ordering::Relaxed))].as_mut()
    }
}

impl Device for Resettable<'_> {
    fn info(&self) -> &DeviceInfo {
        self.devices[0].info()
    }

    fn clock(&self, scope: Scope) -> Option<ReportedClock> {
        self.devices[0].clock(scope)
    }

    fn load(&mut self, module: &Module<'_>, entry: &str) -> Result<Kernel, DeviceError> {
        self.now().load(module, entry)
    }

    fn upload_bytes(&mut self, bytes: &[u8]) -> Result<Buffer, DeviceError> {
        self.now().upload_bytes(bytes)
    }

    unsafe fn launch(
        &mut self,
        kernel: &Kernel,
        grid: Grid,
        args: &[Arg<'_>],
    ) -> Result<(), DeviceError> {
        // SAFETY: the caller's promise.
        unsafe { self.now().launch(kernel, grid, args) }
    }

    fn wait(&mut self, limit: Duration) -> Result<(), DeviceError> {
        self.now().wait(limit)
    }

    fn download_bytes(&mut self, buffer: &Buffer) -> Result<Vec<u8>, DeviceError> {
        self.now().download_bytes(buffer)
    }
}

fn syncs(capture: &Capture) -> usize {
    let correlation = capture.contents.devices[0].correlation.as_ref();
    correlation.unwrap().syncs().len()
}

#[test]
fn later_syncs_reach_the_file_and_bound_a_launch_between_them() {
    let (simulation, folder) = (simulation(), tempfile::tempdir().unwrap());
    let (mut device, path) = (simulation.open(), folder.path().join("run.dcap"));
    let mut syncer = Syncer::new(device.as_mut()).unwrap();
    let mut capture = syncer.capture();
    let mut file = CaptureWriter::create(&path, &mut capture).unwrap();

    let (mut buffer, now) = (Written::new(1, 1), raw_monotonic_ns());
    let ticks = NOW + (now - simulation.start_ns);
    buffer.lane(0, 0, &[(CYCLE, ticks), (CYCLE + 1_500, ticks + 1_000)], &[]);
    capture
        .add("kernel", &NAMES, buffer.layout, &buffer.words)
        .unwrap();
    capture.add_host_span("the truth", now..now).unwrap();
    let mut whole = capture.clone();
    for count in 2..=3 {
        syncer.sync(device.as_mut(), &mut capture).unwrap();
        file.append(&mut capture).unwrap();
        assert_eq!(
            [syncs(&capture), syncs(&Capture::open(&path).unwrap())],
            [count; 2]
        );
    }
    let unfinished = checked(&Capture::open(&path).unwrap());
    let (start_ns, truth) = (
        unfinished.launches[0].start_ns,
        unfinished.host_spans[0].start_ns,
    );
    assert!(start_ns.abs_diff(truth) <= unfinished.devices[0].host_error_ns.unwrap());

    // A capture that missed some syncs gets them all with the next.
    syncer.sync(device.as_mut(), &mut whole).unwrap();
    assert_eq!(syncs(&whole), 4);
}

#[test]
fn a_syncer_refuses_another_device_or_capture() {
    let mut device = simulation().open();
    let mut syncer = Syncer::new(device.as_mut()).unwrap();
    let mut cpu = crate::backend::open(crate::backend::DeviceId::CPU).unwrap();
    let (mut ours, mut other) = (syncer.capture(), Capture::new(gpu()));
    let refusals = [
        syncer.sync(cpu.as_mut(), &mut ours),
        syncer.sync(device.as_mut(), &mut other),
    ];
    for refusal in refusals {
        assert!(matches!(refusal, Err(CaptureError::OtherDevice { .. })));
    }
    assert_eq!((syncs(&ours), ours.decode().problems), (1, vec![]));
}

#[test]
fn a_failed_sync_is_returned_and_is_a_problem() {
    let (reset, folder) = (AtomicBool::new(false), tempfile::tempdir().unwrap());
    let (mut device, path) = (Resettable::new(&reset), folder.path().join("run.dcap"));
    let mut syncer = Syncer::new(&mut device).unwrap();
    let mut capture = syncer.capture();
    let mut file = CaptureWriter::create(&path, &mut capture).unwrap();
    let in_file = || problems(&checked(&Capture::open(&path).unwrap()));
    reset.store(true, Ordering::Relaxed);
    for _ in 0..2 {
        assert!(matches!(
            syncer.sync(&mut device, &mut capture),
            Err(CaptureError::Probe(_))
        ));
        file.append(&mut capture).unwrap();
        assert_eq!(
            (in_file()[0].0, syncs(&capture)),
            (ProblemKind::SyncFailed, 1)
        );
    }
    file.finish(capture).unwrap();
    assert_eq!(in_file(), [(ProblemKind::SyncFailed, 2)]);
}

#[test]
fn a_sessions_failed_sync_is_a_problem() {
    for fails in [false, true] {
        let reset = AtomicBool::new(false);
        let mut device = Resettable::new(&reset);
        let session = Session::new(&mut device).unwrap();
        reset.store(fails, Ordering::Relaxed);
        let capture = session.finish(LIMIT);
        let expected = fails.then_some((ProblemKind::SyncFailed, 1));
        assert_eq!(problems(&checked(&capture)), expected.as_slice());
        assert_eq!(syncs(&capture), if fails { 1 } else { 2 });
    }
}
