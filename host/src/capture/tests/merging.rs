//! Devices, processes and machines on one timeline.

use super::dumped::{Dumped, numbers};
use super::files::{CAPTURE_V1, DUMP_V1};
use super::*;

const SECOND: u64 = 1_000_000_000;
/// The time from one launch of a [`Dumped`] to the next.
const TURN: u64 = 2_000_000;

fn launch(number: u32, change: impl FnOnce(&mut Dumped)) -> Vec<u8> {
    let mut launch = Dumped::new("kernel", number);
    change(&mut launch);
    launch.second()
}

/// A launch on a machine that was booted `later` than the first one, at the same wall-clock time.
fn elsewhere(number: u32, boot: u8, later: u64) -> Vec<u8> {
    launch(number, |launch| {
        (launch.boot, launch.process) = (boot, 71);
        launch.unix_offset_ns += later;
        launch.host_ns = launch.host_ns.map(|ns| ns - later);
    })
}

fn open(file: &[u8]) -> Capture {
    Capture::from_bytes(file).unwrap()
}

/// The trace of two merged captures, which saving does not change.
fn merged(mut first: Capture, second: &Capture) -> Trace {
    first.merge(second).unwrap();
    assert_eq!(decode(&bytes(&first)), first.decode());
    checked(&first)
}

fn ids(trace: &Trace) -> Vec<&str> {
    trace.devices.iter().map(|device| &*device.id).collect()
}

fn spacing(trace: &Trace) -> u64 {
    trace.launches[1].start_ns - trace.launches[0].start_ns
}

#[test]
fn two_gpus_of_one_model_stay_two() {
    let of = |number: u32| launch(number, |launch| launch.uuid = 0xA0 + number as u8 % 2);
    let dumped = decode(&[0, 1, 2, 3].map(of).concat());
    assert!(
        dumped
            .launches
            .iter()
            .map(|launch| launch.device)
            .eq([0, 1, 0, 1])
    );
    let of = |uuid| {
        Dumped::new("", 0)
            .buffer
            .capture(gpu().with_uuid([uuid; 16]))
    };
    for trace in [dumped, merged(of(0xA0), &of(0xA1))] {
        assert_eq!(ids(&trace), ["device", "device#2"]);
        let uuids = trace
            .devices
            .iter()
            .map(|device| device.uuid.as_deref().unwrap());
        assert!(uuids.eq([
            "a0a0a0a0-a0a0-a0a0-a0a0-a0a0a0a0a0a0",
            "a1a1a1a1-a1a1-a1a1-a1a1-a1a1a1a1a1a1"
        ]));
        assert_eq!(trace.problems, []);
    }
}

#[test]
fn processes_of_one_machine_keep_their_bounds() {
    let first = open(&launch(0, |_| ()));
    // The wall clock was corrected by a second in between.
    let second = open(&launch(1, |launch| {
        (launch.process, launch.unix_offset_ns) = (71, launch.unix_offset_ns + SECOND)
    }));
    let alone = [&first, &second].map(|capture| capture.decode().devices.remove(0));
    let trace = merged(first, &second);
    assert_eq!(
        (ids(&trace), spacing(&trace)),
        (vec!["device@70", "device@71"], TURN)
    );
    for (device, alone) in trace.devices.iter().zip(alone) {
        assert_eq!(device.host_error_ns, Some(alone.host_error_ns.unwrap()));
        assert!(device.warnings.is_empty() && !device.by_wall_clock);
    }
}

fn assert_by_wall_clock(trace: &Trace, which: usize) {
    assert_eq!((numbers(trace), problems(trace)), (vec![0, 1], vec![]));
    assert_eq!((trace.devices.len(), spacing(trace)), (2, TURN));
    let (moved, other) = (&trace.devices[which], &trace.devices[1 - which]);
    assert!(moved.by_wall_clock && moved.warnings[0].contains("wall clock"));
    assert!(moved.host_error_ns.is_none() && other.host_error_ns.is_some());
    assert!(!other.by_wall_clock);
}

#[test]
fn other_machines_are_aligned_only_on_request_and_with_no_bound() {
    // The last is a copy of a virtual machine, with the same boot id.
    for (boot, later) in [
        (2, 0),
        (2, 30 * SECOND),
        (2, 4_000 * SECOND),
        (1, 61 * SECOND),
    ] {
        let (mut first, second) = (open(&launch(0, |_| ())), open(&elsewhere(1, boot, later)));
        let before = first.decode();
        assert!(
            first
                .merge(&second)
                .unwrap_err()
                .to_string()
                .contains("by wall clock")
        );
        assert_eq!(first.decode(), before);
        first.merge_by_wall_clock(&second).unwrap();
        assert_by_wall_clock(&decode(&bytes(&first)), 1);
    }
}

#[test]
fn a_capture_from_before_the_boot_is_not_squeezed_to_its_start() {
    let mut early = open(&launch(0, |_| ()));
    let mut late = open(&elsewhere(1, 2, HOST + TURN / 2));
    let refusal = late.merge_by_wall_clock(&early).unwrap_err().to_string();
    assert!(refusal.contains("merge them the other way round"));
    early.merge_by_wall_clock(&late).unwrap();
    assert_by_wall_clock(&checked(&early), 1);
}

#[test]
fn a_dump_that_was_appended_to_after_a_reboot_is_aligned_by_wall_clock() {
    for [old, new] in [[1, 2], [0, 0]] {
        let (before, after) = (elsewhere(0, old, 0), elsewhere(1, new, HOST + TURN / 2));
        assert_by_wall_clock(&decode(&[&before[..], &after].concat()), 1);
        assert_by_wall_clock(&decode(&[after, before].concat()), 0);
    }
}

#[test]
fn a_later_run_of_the_same_boot_appends_to_the_same_device() {
    for (boot, slept) in [(1, 3_600 * SECOND), (0, SECOND)] {
        let later = launch(1, |launch| {
            (launch.boot, launch.process) = (boot, 71);
            launch.unix_offset_ns += slept;
        });
        let trace = decode(&[launch(0, |launch| launch.boot = boot), later].concat());
        assert_eq!((ids(&trace), spacing(&trace)), (vec!["device"], TURN));
        let device = &trace.devices[0];
        assert!(
            device.process.is_none()
                && device.host_error_ns.is_some()
                && device.warnings.is_empty()
        );
    }
}

#[test]
fn an_old_record_in_a_new_dump_claims_no_bound() {
    let trace = decode(&[Dumped::new("kernel", 0).first(), launch(1, |_| ())].concat());
    let bounded = trace
        .devices
        .iter()
        .map(|device| device.host_error_ns.is_some());
    assert!(bounded.eq([false, true]));
    assert!(trace.devices[0].warnings[0].contains("which machine"));
}

#[test]
fn old_captures_merge_within_a_minute_and_their_bound_grows_by_as_much() {
    let booted = |later: u64| {
        let mut capture = open(CAPTURE_V1);
        *capture.contents.clock.unix_offset_ns.as_mut().unwrap() += later as i64;
        capture
    };
    let bound = decode(CAPTURE_V1).devices[0].host_error_ns.unwrap();
    let mut new = booted(0);
    new.contents.clock.id = Some("a boot".into());
    for first in [booted(0), new] {
        assert!(first.clone().merge(&booted(61 * SECOND)).is_err());
        let trace = merged(first, &booted(30 * SECOND));
        let bounds = trace
            .devices
            .iter()
            .map(|device| device.host_error_ns.unwrap());
        assert!(bounds.eq([bound, bound + 30 * SECOND]));
        assert!(trace.devices[1].warnings[0].contains("which machine"));
    }
}

#[test]
fn old_dumps_merge_only_with_each_other_and_with_no_bound() {
    let [first, second] = [0, 1].map(|number| open(&Dumped::new("kernel", number).first()));
    assert!(second.decode().devices[0].host_error_ns.is_some());
    let trace = merged(first, &second);
    assert_eq!(
        (spacing(&trace), trace.devices[1].host_error_ns),
        (TURN, None)
    );
    assert!(trace.devices[1].warnings[0].contains("which machine"));

    let (mut capture, dump) = (open(CAPTURE_V1), open(DUMP_V1));
    assert!(capture.merge(&dump).is_err());
    let refusal = capture.merge_by_wall_clock(&dump);
    assert!(matches!(refusal, Err(CaptureError::NoWallClock)));
}
