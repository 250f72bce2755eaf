//! Several inputs, standard input, other machines, and packing.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use devclock_host::capture::{Calibration, Capture};
use devclock_host::time::Rate;
use serde_json::{Value, json};

use super::cli::{assert_refused, runs};
use super::fixture::{Saved, buffer, span, stdout};
use crate::support::{self, devclock};

const SECOND: u64 = 1_000_000_000;

/// Changes the tables of a capture file, and their checksums with them.
fn edit_tables(path: &Path, edit: impl Fn(&mut Value)) {
    let old = fs::read(path).unwrap();
    let (mut new, mut rest) = (old[..16].to_vec(), &old[16..]);
    while let Some((header, after)) = rest.split_at_checked(24) {
        let mut header: [u32; 6] = bytemuck::pod_read_unaligned(header);
        let mut payload = after[..4 * header[3] as usize].to_vec();
        rest = &after[payload.len()..];
        if header[1] == 1 {
            let mut tables = serde_json::from_slice(&payload).unwrap();
            edit(&mut tables);
            payload = serde_json::to_vec(&tables).unwrap();
            payload.resize(payload.len().next_multiple_of(4), b' ');
        }
        (header[3], header[4]) = (payload.len() as u32 / 4, crc32fast::hash(&payload));
        header[5] = crc32fast::hash(bytemuck::cast_slice(&header[..5]));
        new.extend(bytemuck::cast_slice(&header));
        new.extend(payload);
    }
    fs::write(path, new).unwrap();
}

/// A launch by `process`, `at` seconds after its machine started. That was at `boot` seconds of Unix time.
fn recorded(process: u8, machine: &str, boot: u64, at: u64) -> Saved {
    let device = Calibration::steady("GPU", Rate::NANOSECOND).with_uuid([process; 16]);
    let mut capture = Capture::new(device);
    let (layout, words) = buffer(0, &[vec![span(0, 0, 1000)]]);
    let host_ns = at * SECOND..at * SECOND + 5000;
    capture
        .add_timed("k", &["tile"], layout, &words, host_ns)
        .unwrap();
    let saved = Saved::new(&capture);
    edit_tables(&saved.path, |tables| {
        let contents = &mut tables["contents"];
        contents["host_clock"] = machine.into();
        contents["unix_offset_ns"] = (boot * SECOND).into();
        contents["devices"][0]["machine"] = machine.into();
        contents["devices"][0]["process"] = process.into();
    });
    saved
}

fn starts(report: &Value) -> Vec<u64> {
    let launches = report["launches"].as_array().unwrap().iter();
    launches
        .map(|launch| launch["start_ns"].as_u64().unwrap())
        .collect()
}

/// What the command prints with these bytes in a pipe.
fn piped(command: &mut Command, bytes: &[u8]) -> String {
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(bytes).unwrap();
    drop(writer);
    stdout(command.stdin(reader))
}

#[test]
fn every_format_packs_to_a_capture_with_the_same_report() {
    let inputs: [&[u8]; 4] = [
        include_bytes!("../../../host/src/capture/tests/capture-v1.dcap"),
        include_bytes!("../../../host/src/capture/tests/capture-v2.dcap"),
        include_bytes!("../../../host/src/capture/tests/dump-v1.bin"),
        include_bytes!("../../../host/src/capture/tests/dump-v2.bin"),
    ];
    let folder = tempfile::tempdir().unwrap();
    let packed = folder.path().join("packed.dcap");
    for input in inputs {
        // With a cut copy after it, the damage must come through as well.
        for bytes in [input.to_vec(), [input, &input[..100]].concat()] {
            piped(devclock().args(["export", "-", "-o"]).arg(&packed), &bytes);
            assert!(fs::read(&packed).unwrap().starts_with(b"DCLKCAPT\x02"));
            assert_eq!(
                stdout(devclock().args(["report", "--json"]).arg(&packed)),
                piped(devclock().args(["report", "--json", "-"]), &bytes)
            );
        }
    }
}

#[test]
fn packing_refuses_each_filter_by_name() {
    let saved = runs(&[1000]);
    let packed = saved.folder.path().join("packed.dcap");
    for filter in [
        "--name tile",
        "--launch 0",
        "--from 0",
        "--to 1s",
        "--subtract-cost",
    ] {
        let words: Vec<&str> = filter.split(' ').collect();
        let mut export = saved.run("export");
        assert_refused(export.arg("-o").arg(&packed).args(&words), 2, words[0]);
    }
    assert!(!packed.exists());
}

#[test]
fn processes_of_one_machine_merge_and_keep_their_bounds() {
    let (first, second) = (recorded(1, "a", 1000, 10), recorded(2, "a", 1000, 12));
    let report = support::json(first.run("report").arg(&second.path).arg("--json"));
    assert_eq!(starts(&report), [0, 2 * SECOND]);
    for device in report["devices"].as_array().unwrap() {
        assert!(
            device["host_error_ns"].is_u64() && device["warnings"] == json!([]),
            "{device}"
        );
    }
    let text = stdout(first.run("report").arg(&second.path));
    let identity = "Identity: UUID 02020202-0202-0202-0202-020202020202, process 2\n";
    assert!(text.contains(identity), "{text}");
    assert!(!stdout(&mut first.run("report")).contains("Identity"));

    let packed = first.folder.path().join("both.dcap");
    let mut export = first.run("export");
    piped(
        export.args(["-", "-o"]).arg(&packed),
        &fs::read(&second.path).unwrap(),
    );
    assert_eq!(stdout(devclock().arg("report").arg(&packed)), text);
}

#[test]
fn other_machines_are_aligned_only_on_request_and_every_report_says_so() {
    let (here, there) = (recorded(1, "a", 1000, 10), recorded(2, "b", 1005, 8));
    let both = |command| {
        let mut cli = here.run(command);
        cli.arg(&there.path);
        cli
    };
    for words in [
        here.path.to_str().unwrap(),
        there.path.to_str().unwrap(),
        "--align wall-clock",
    ] {
        assert_refused(&mut both("report"), 1, words);
    }
    const ALIGN: [&str; 2] = ["--align", "wall-clock"];
    let report = support::json(both("report").args(ALIGN).arg("--json"));
    assert_eq!(starts(&report), [0, 3 * SECOND]);
    let moved = &report["devices"][1];
    assert!(moved["by_wall_clock"] == true && moved["host_error_ns"].is_null());

    let exported = |name: &str| {
        let path = here.folder.path().join(name);
        stdout(both("export").args(ALIGN).arg("-o").arg(&path));
        path
    };
    let text = stdout(devclock().arg("report").arg(exported("both.dcap")));
    assert_eq!(text.matches("of the host's clock").count(), 1, "{text}");
    assert!(
        text.contains("placed by wall clock, with no bound"),
        "{text}"
    );
    let [page, picture] =
        ["both.html", "both.svg"].map(|name| fs::read_to_string(exported(name)).unwrap());
    for shown in [text, report["notes"].to_string(), page, picture] {
        assert!(
            shown.contains("Aligned by wall clock: device@2."),
            "{shown}"
        );
    }
}

#[test]
fn a_capture_from_before_the_first_machine_started_must_come_first() {
    let (new, old) = (recorded(1, "a", 1000, 10), recorded(2, "b", 500, 10));
    let report = |first: &Saved, second: &Saved| {
        let mut cli = first.run("report");
        cli.arg(&second.path)
            .args(["--json", "--align", "wall-clock"]);
        cli
    };
    let fix = format!("name {} first", old.path.display());
    assert_refused(&mut report(&new, &old), 1, &fix);
    assert_eq!(
        starts(&support::json(&mut report(&old, &new))),
        [0, 500 * SECOND]
    );
}

#[test]
fn diff_reads_either_side_from_standard_input() {
    let (before, after) = (runs(&[1000, 1001]), runs(&[2000, 2001]));
    let expected = stdout(before.run("diff").arg(&after.path));
    let [first, second] = [&before, &after].map(|saved| fs::read(&saved.path).unwrap());
    assert_eq!(piped(before.run("diff").arg("-"), &second), expected);
    assert_eq!(
        piped(devclock().args(["diff", "-"]).arg(&after.path), &first),
        expected
    );
}

#[test]
fn an_input_counts_once_and_is_never_the_output() {
    let (saved, other) = (runs(&[1000]), runs(&[2000]));
    let as_stdin = || File::open(&saved.path).unwrap();
    let link = saved.folder.path().join("link");
    fs::hard_link(&saved.path, &link).unwrap();
    assert_refused(
        saved.run("report").arg(&other.path).arg(&link),
        2,
        "same file",
    );
    assert_refused(
        saved.run("report").arg("-").stdin(as_stdin()),
        2,
        "same file",
    );
    for command in ["report", "diff"] {
        assert_refused(devclock().args([command, "-", "-"]), 2, "given twice");
    }
    for input in [saved.path.as_path(), Path::new("-")] {
        let mut export = other.run("export");
        export.arg(input).arg("-o").arg(&saved.path);
        assert_refused(export.stdin(as_stdin()), 2, "is the input");
    }
    let mut empty = devclock();
    assert_refused(
        empty.args(["report", "-"]).stdin(Stdio::null()),
        1,
        "standard input: ",
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_terminal_is_not_waited_for() {
    let Ok(terminal) = File::open("/dev/ptmx") else {
        return support::skipped("a terminal on standard input", "/dev/ptmx does not open");
    };
    assert_refused(
        devclock().args(["report", "-"]).stdin(terminal),
        2,
        "terminal",
    );
}
