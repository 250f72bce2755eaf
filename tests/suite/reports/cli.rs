//! The commands as a user calls them.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::fixture::{AWKWARD, Saved, span, stdout};
use crate::support::{self, devclock};

/// A launch for each time, in which `tile` holds a `load` of 100 ns.
pub fn runs(times: &[u32]) -> Saved {
    let launch = |&ns| vec![vec![span(0, 0, ns), span(1, 0, 100)]];
    let launches: Vec<_> = times.iter().map(launch).collect();
    Saved::launches(1_000_000_000, &["tile", "load"], &launches)
}

/// The exit code, and what went to stderr.
fn outcome(command: &mut Command) -> (i32, String) {
    let output = command.output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

pub fn assert_refused(command: &mut Command, code: i32, words: &str) {
    let (exit, stderr) = outcome(command);
    assert_eq!((exit, stderr.lines().count()), (code, 1), "{stderr}");
    assert!(stderr.contains(words), "{stderr}");
}

#[test]
fn the_report_gives_each_names_statistics() {
    let report = support::json(runs(&[1000, 3000, 2000]).run("report").arg("--json"));
    assert_eq!([&report["recorded"], &report["dropped"]], [6, 0]);
    assert_eq!(report["problems"], json!([]));
    let fields = [
        "count", "total_ns", "self_ns", "min_ns", "p50_ns", "p99_ns", "max_ns",
    ];
    let tile = fields.map(|field| &report["spans"][0][field]);
    assert_eq!(tile, [3, 6000, 5700, 1000, 2000, 3000, 3000]);
    assert_eq!(report["slowest"][0]["launch"], 1);
}

#[test]
fn report_and_export_share_their_filters() {
    let saved = runs(&[1000, 3000, 2000]);
    let csv = saved.folder.path().join("out.csv");
    let filters: [(&[&str], usize); 5] = [
        (&["--name", "lo*"], 3),
        (&["--launch", "1-"], 4),
        (&["--launch", "0,2", "--name", "tile"], 2),
        (&["--from", "500ns", "--to", "1.5ms"], 3),
        (&["--from", "0", "--to", "1ms"], 2),
    ];
    for (filter, spans) in filters {
        let report = support::json(saved.run("report").arg("--json").args(filter));
        assert_eq!(report["recorded"], spans, "{filter:?}");
        stdout(saved.run("export").arg("-o").arg(&csv).args(filter));
        assert_eq!(fs::read_to_string(&csv).unwrap().lines().count(), 1 + spans);
    }
    assert_refused(saved.run("report").args(["--name", "lod"]), 2, "tile, load");
    assert_refused(
        saved.run("report").args(["--launch", "3"]),
        2,
        "no launch 3",
    );
    assert_refused(saved.run("report").args(["--from", "1s"]), 2, "nothing ran");
}

#[test]
fn awkward_names_stay_text_in_the_terminal_json_and_csv() {
    let saved = Saved::awkward();
    let csv = fs::read_to_string(saved.export("csv")).unwrap();
    let report = stdout(&mut saved.run("report"));
    let diff = stdout(saved.run("diff").arg(&saved.path));
    for text in [&csv, &report, &diff] {
        assert!(
            !text.contains(|c: char| c.is_control() && c != '\n'),
            "{text}"
        );
        assert!(
            text.contains(r"\u{1b}[2J\nnext") && text.contains("</script>"),
            "{text}"
        );
    }
    assert_eq!(csv.lines().count(), 1 + AWKWARD.len());
    assert!(csv.contains("\n'=1+1,span,") && csv.contains("\n\"say \"\"hi\"\"\",span,"));
    let chrome: Value = serde_json::from_slice(&fs::read(saved.export("json")).unwrap()).unwrap();
    let events = chrome["traceEvents"].as_array().unwrap().iter();
    assert!(
        events
            .filter(|event| event["cat"] == "span")
            .map(|event| &event["name"])
            .eq(AWKWARD)
    );
    let report = support::json(saved.run("report").arg("--json"));
    assert!((0..AWKWARD.len()).all(|at| report["spans"][at]["name"] == AWKWARD[at]));
}

#[test]
fn a_file_that_cannot_be_read_gets_one_line_with_the_cause() {
    let saved = runs(&[1000]);
    let place = |name: &str| saved.folder.path().join(name);
    fs::write(place("1"), "").unwrap();
    fs::write(place("2"), "name,count\nload,3\n".repeat(9)).unwrap();
    let mut newer = fs::read(&saved.path).unwrap();
    newer[8..16].copy_from_slice(&[99u32, !99].map(u32::to_le_bytes).concat());
    fs::write(place("3"), newer).unwrap();
    let causes = [
        ("0", "cannot read"),
        ("1", "empty"),
        ("2", "not a"),
        ("3", "version 99"),
    ];
    for (file, cause) in causes {
        assert_refused(devclock().arg("report").arg(place(file)), 1, cause);
        assert_refused(saved.run("diff").arg(place(file)), 1, cause);
        let mut export = devclock();
        export.arg("export").arg(place(file));
        assert_refused(export.arg("-o").arg(place("out.svg")), 1, cause);
    }
    assert!(!place("out.svg").exists());
    assert_refused(
        saved.run("export").arg("-o").arg(place("out.png")),
        2,
        ".pftrace",
    );
    assert_refused(
        saved.run("export").arg("-o").arg(place("no/out.svg")),
        1,
        "cannot write",
    );
}

#[test]
fn an_export_never_overwrites_its_input() {
    let mut saved = runs(&[1000]);
    let folder = saved.folder.path().to_owned();
    fs::rename(&saved.path, folder.join("in.json")).unwrap();
    saved.path = folder.join("in.json");
    let bytes = fs::read(&saved.path).unwrap();
    fs::hard_link(&saved.path, folder.join("hard.csv")).unwrap();
    let mut outputs = vec!["in.json", "./in.json", "hard.csv"];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(&saved.path, folder.join("soft.svg")).unwrap();
        outputs.push("soft.svg");
    }
    for output in outputs {
        let mut export = saved.run("export");
        assert_refused(
            export.current_dir(&folder).args(["-o", output]),
            2,
            "is the input",
        );
    }
    assert_eq!(fs::read(&saved.path).unwrap(), bytes);
}

#[test]
fn a_closed_pipe_ends_quietly_but_does_not_open_the_gate() {
    let (quick, slow) = (runs(&[1000, 1001, 1002]), runs(&[2000, 2001, 2002]));
    let closed = || std::io::pipe().unwrap().1;
    assert_eq!(
        outcome(quick.run("report").stdout(closed())),
        (0, String::new())
    );
    assert_eq!(
        outcome(quick.run("report").arg("--json").stdout(closed())),
        (0, String::new())
    );
    let mut diff = quick.run("diff");
    assert_eq!(
        outcome(diff.arg(&slow.path).stdout(closed())),
        (0, String::new())
    );
    assert_refused(
        diff.args(["--fail-over", "5%"]).stdout(closed()),
        1,
        "over the limit",
    );
}

#[test]
fn the_gate_fails_on_a_real_change_and_warns_of_noise() {
    let gate = |before: &[u32], after: &[u32]| {
        let (before, after) = (runs(before), runs(after));
        outcome(
            before
                .run("diff")
                .arg(&after.path)
                .args(["--fail-over", "5%"]),
        )
    };
    let steady = [1000, 1001, 1002];
    assert_eq!(gate(&steady, &[1020, 1021, 1022]), (0, String::new()));
    let (code, stderr) = gate(&steady, &[1100, 1101, 1102]);
    assert!(
        code == 1 && stderr.contains("span `tile` changed by +10.0%"),
        "{stderr}"
    );
    let (code, stderr) = gate(&steady, &[800, 1100, 1400]);
    assert!(code == 0 && stderr.contains("too noisy"), "{stderr}");
    let (code, stderr) = gate(&[1000], &[1100]);
    assert!(
        code == 1 && stderr.contains("warning: the noise is unknown"),
        "{stderr}"
    );
}
