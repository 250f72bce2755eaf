use devclock_host::backend;
use devclock_host::capture::Capture;

use crate::support::{devclock, json, on_every_device};

#[test]
fn the_demo_records_the_same_spans_on_every_device_and_saves_them() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("demo.dcap");
    on_every_device(|device| {
        let id = device.info().id.to_string();
        let report = json(
            devclock()
                .args(["demo", "--json", "--spans", "960", "--device", &id, "-o"])
                .arg(&path),
        );
        assert_eq!(
            (&report["recorded"], &report["dropped"]),
            (&960.into(), &0.into())
        );
        assert_eq!(report["problems"], serde_json::json!([]));
        let trace = Capture::open(&path).unwrap().decode();
        assert_eq!((trace.spans.len(), trace.lanes.len()), (960, 20));
        let rows = trace.spans.iter().filter_map(|span| span.payload());
        assert!(rows.eq(0..320));
        let (host, launch) = (&trace.host_spans[0], &trace.launches[0]);
        assert!([host.start_ns, launch.start_ns, launch.end_ns, host.end_ns].is_sorted());
    });
}

#[test]
fn a_small_capacity_drops_exactly_the_rest() {
    let cpu = backend::DeviceId::CPU.to_string();
    let report = json(devclock().args([
        "demo",
        "--json",
        "--device",
        &cpu,
        "--spans",
        "480",
        "--capacity",
        "10",
    ]));
    assert_eq!(
        (&report["recorded"], &report["dropped"]),
        (&100.into(), &380.into())
    );
    let problems = report["problems"].to_string();
    assert!(problems.contains("380 records dropped"), "{problems}");
}

#[test]
fn balanced_launches_deal_the_rows_out() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("demo.dcap");
    let arguments = "demo --json --device cpu --spans 96 --launches 3 --balanced -o";
    json(devclock().args(arguments.split(' ')).arg(&path));
    let trace = Capture::open(&path).unwrap().decode();
    assert_eq!((trace.launches.len(), trace.spans.len()), (3, 3 * 96));
    let rows = trace.spans.iter().filter_map(|span| span.payload());
    assert!(rows.take(3).eq([0, 2, 4]));
}

#[test]
fn a_wrong_count_is_a_wrong_call() {
    for spans in ["0", "many", "1e12"] {
        let output = devclock()
            .args(["demo", "--spans", spans])
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(2), "{spans}");
    }
}

#[test]
fn a_file_that_cannot_be_written_fails_and_the_report_still_comes() {
    let arguments = [
        "demo",
        "--device",
        "cpu",
        "--spans",
        "3",
        "-o",
        "no/such/folder/x.dcap",
    ];
    let output = devclock().args(arguments).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write no/such/folder/x.dcap"));
    assert!(String::from_utf8_lossy(&output.stdout).contains("iterate"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_capture_sent_to_stdout_has_it_to_itself() {
    let arguments = "demo --device cpu --spans 3 -o /proc/self/fd/1";
    let output = devclock().args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success());
    let trace = Capture::from_bytes(&output.stdout).unwrap().decode();
    assert_eq!((trace.spans.len(), trace.problems), (3, vec![]));
}
