//! Launches on the caller's streams, and with dynamic shared memory.

use super::*;
use crate::backend::Stream;

impl StandIn {
    /// A stream of the program's, in `context`.
    fn stream(&self, context: Handle) -> Stream {
        let mut raw = Handle::NULL;
        self.set_context(context);
        // SAFETY: writes one handle.
        unsafe { (self.api().cuStreamCreate)(&raw mut raw, 0) };
        Stream::from_raw(raw.0)
    }

    /// Calls a function that takes only a stream.
    fn call(&self, name: &str, stream: Stream) {
        // SAFETY: the tests name only such functions, and the stand-in never frees a stream.
        unsafe {
            self.0.get::<unsafe extern "C" fn(Handle)>(name).unwrap()(Handle(stream.as_raw()))
        };
    }
}

fn timed(device: &mut dyn Device, kernel: &Kernel, grid: Grid) -> Result<u64, DeviceError> {
    // SAFETY: the stand-in runs no kernel.
    let ticks = unsafe { device.launch_timed(kernel, grid, &[Arg::value(&0_u64)], LIMIT) }?;
    Ok(ticks.end - ticks.start)
}

#[test]
fn a_wait_covers_a_stream_that_was_destroyed() {
    let name = "streams::a_wait_covers_a_stream_that_was_destroyed";
    let Some(driver) = StandIn::for_test(name, &[]) else {
        return;
    };
    let ((mut device, kernel), stream) = (open(), driver.stream(PRIMARY));
    driver.set("hold", 1);
    launch(&mut *device, &kernel, ONE.on_stream(stream)).unwrap();
    // SAFETY: the variable is a handle.
    let used = unsafe { *driver.variable::<Handle>("launch_stream") };
    assert_eq!(used.0, stream.as_raw());
    driver.call("cuStreamDestroy_v2", stream);
    says(device.wait(Duration::ZERO), "did not finish");
    assert_eq!(driver.get("allocations"), 1);
    driver.set("hold", 0);
    device.wait(LIMIT).unwrap();
    assert_eq!((driver.get("allocations"), driver.get("events")), (0, 0));

    let grid = ONE.on_stream(driver.stream(PRIMARY));
    assert_eq!(timed(&mut *device, &kernel, grid).unwrap(), 500_000);
    for _ in 0..100 {
        launch(&mut *device, &kernel, grid).unwrap();
    }
    assert_eq!(
        driver.get("events"),
        1,
        "finished launches keep their events"
    );
    let foreign = ONE.on_stream(driver.stream(OWN));
    says(
        launch(&mut *device, &kernel, foreign),
        "stream belongs to another device",
    );
}

#[test]
fn a_capture_is_not_disturbed() {
    let name = "streams::a_capture_is_not_disturbed";
    let Some(driver) = StandIn::for_test(name, &[]) else {
        return;
    };
    let ((mut device, kernel), stream) = (open(), driver.stream(PRIMARY));
    let grid = ONE.on_stream(stream);
    launch(&mut *device, &kernel, grid).unwrap();
    driver.call("begin_capture", stream);
    launch(&mut *device, &kernel, grid).unwrap();
    says(timed(&mut *device, &kernel, grid), "being captured");
    device.wait(LIMIT).unwrap();
    // The graph still needs the buffer of the second launch.
    assert_eq!((driver.get("launches"), driver.get("allocations")), (2, 1));
    drop(device);
    assert_eq!(
        (driver.get("allocations"), driver.get("capture_mode")),
        (0, 0)
    );
}

#[test]
fn a_drop_does_not_wait_for_an_endless_kernel() {
    let name = "streams::a_drop_does_not_wait_for_an_endless_kernel";
    let Some(driver) = StandIn::for_test(name, &[]) else {
        return;
    };
    let ((mut device, kernel), stream) = (open(), driver.stream(PRIMARY));
    driver.set("hold", 1);
    launch(&mut *device, &kernel, ONE.on_stream(stream)).unwrap();
    drop((kernel, device));
    for count in ["primary_references", "allocations", "modules"] {
        assert_eq!(driver.get(count), 1, "{count}");
    }
}

#[test]
fn the_limit_of_shared_memory_is_raised_as_needed() {
    let name = "streams::the_limit_of_shared_memory_is_raised_as_needed";
    let Some(driver) = StandIn::for_test(name, &[]) else {
        return;
    };
    let (mut device, kernel) = open();
    for (bytes, limit) in [
        (64, 48_128),
        (49_152, 49_152),
        (100_352, 100_352),
        (60_000, 100_352),
    ] {
        launch(&mut *device, &kernel, ONE.with_shared_bytes(bytes as u32)).unwrap();
        assert_eq!(
            (driver.get("shared_bytes"), driver.get("shared_limit")),
            (bytes, limit)
        );
    }
    for bytes in [100_353, u32::MAX] {
        let grid = ONE.with_shared_bytes(bytes);
        says(
            launch(&mut *device, &kernel, grid),
            "ask for at most 100352",
        );
    }
}

#[test]
fn the_default_stream_has_one_id_and_it_is_not_zero() {
    let id = |raw| Stream::from_raw(std::ptr::without_provenance_mut(raw)).id();
    assert_eq!([id(0), id(1), id(0x7000)], [1, 1, 0x7000]);
}
