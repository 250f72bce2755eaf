//! Capture files that are written while the program records.

use std::fs;

use super::dumped::{Dumped, whole_launches};
use super::files::large;
use super::*;
use crate::format::file::scan;

const LABELS: [&str; 3] = ["gemm", "scan", "sort"];

/// Adds launch `number`. Each brings something new to the tables, or uses what an earlier one brought.
fn add(capture: &mut Capture, number: u32) {
    let launch = Dumped::new(LABELS[number as usize % 3], number);
    let (buffer, [from, to]) = (&launch.buffer, launch.host_ns);
    let names = [&*launch.label, "rest"];
    let add = |capture: &mut Capture| {
        (capture.add_timed(
            &launch.label,
            &names,
            buffer.layout,
            &buffer.words,
            from..to,
        ))
        .unwrap();
        capture.add_host_span("step", from..to).unwrap();
    };
    if [2, 4].contains(&number) {
        let mut other = Capture::new(Calibration::nvidia(&format!("GPU {number}")));
        other.contents.clock = capture.contents.clock.clone();
        add(&mut other);
        capture.merge(&other).unwrap();
    } else {
        add(capture);
    }
}

/// Checks that each launch has the names and the device that [`add`] gave it, and returns their numbers.
fn intact(trace: &Trace) -> Vec<u32> {
    let launches = whole_launches(trace);
    assert_eq!(launches.len(), trace.launches.len());
    for ((label, number), launch) in launches.iter().zip(&trace.launches) {
        let span = trace.spans[trace.lanes[launch.lanes.start].spans.start as usize];
        let names = [label, &*trace.names[usize::from(span.name)]];
        assert_eq!(names, [LABELS[*number as usize % 3]; 2]);
        let device = match number {
            2 | 4 => format!("GPU {number}"),
            _ => "GPU".into(),
        };
        assert_eq!(trace.devices[launch.device].name, device);
    }
    launches.iter().map(|launch| launch.1).collect()
}

/// A finished file of 7 launches, its length at the start and after each, and the same capture in memory.
fn streamed() -> (Vec<u8>, Vec<usize>, Capture) {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut capture) = (folder.path().join("run.dcap"), Capture::new(gpu()));
    let (mut whole, length) = (capture.clone(), || fs::read(&path).unwrap().len());
    let mut file = CaptureWriter::create(&path, &mut capture).unwrap();
    let mut lengths = vec![length()];
    for number in 0..7 {
        add(&mut whole, number);
        add(&mut capture, number);
        file.append(&mut capture).unwrap();
        lengths.push(length());
    }
    file.finish(capture).unwrap();
    (fs::read(&path).unwrap(), lengths, whole)
}

fn assert_unfinished(trace: &Trace) {
    assert_eq!(problems(trace), [(ProblemKind::FileDamaged, 0)]);
    assert!(trace.problems[0].message.contains("has no end"));
}

#[test]
fn a_streamed_file_is_the_capture_saved_whole() {
    let (file, _, whole) = streamed();
    let trace = decode(&file);
    assert_eq!(trace, decode(&bytes(&whole)));
    assert_eq!((intact(&trace).len(), trace.problems), (7, vec![]));
}

#[test]
fn cut_at_any_byte_it_has_all_that_was_appended() {
    let (file, lengths, _) = streamed();
    for length in lengths[0]..file.len() {
        let trace = decode(&file[..length]);
        let appended = lengths[1..].iter().filter(|&&end| end <= length).count();
        assert!(
            intact(&trace).into_iter().eq(0..appended as u32),
            "{length}"
        );
        assert_unfinished(&trace);
    }
}

#[test]
fn a_launch_that_was_half_appended_is_left_out() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.dcap");
    drop(CaptureWriter::create(&path, &mut large()).unwrap());
    let file = fs::read(&path).unwrap();
    for length in (2_000..file.len()).step_by(5_000).chain([file.len()]) {
        let trace = decode(&file[..length]);
        assert_eq!(
            trace.spans.len(),
            if length == file.len() { 9_000 } else { 0 }
        );
        assert_unfinished(&trace);
    }
}

#[test]
fn damage_to_a_chunk_gives_no_launch_another_name_or_device() {
    let (file, lengths, _) = streamed();
    let (chunks, _) = scan(&bytemuck::pod_collect_to_vec(&file));
    for (length, finished) in [(file.len(), true), (lengths[7], false)] {
        let mut fewest = 7;
        for chunk in chunks
            .iter()
            .filter(|chunk| 4 * chunk.payload.end <= length)
        {
            for word in [chunk.payload.start - 3, chunk.payload.start] {
                let mut damaged = file[..length].to_vec();
                damaged[4 * word] ^= 1;
                let Ok(capture) = Capture::from_bytes(&damaged) else {
                    assert!(!finished && chunk.number == 0);
                    continue;
                };
                let trace = checked(&capture);
                fewest = fewest.min(intact(&trace).len());
                assert_eq!(trace.problems[0].kind, ProblemKind::FileDamaged);
            }
        }
        // Without the tables at the end, a lost addition costs the launches that need it or a later one.
        assert_eq!(fewest, if finished { 6 } else { 0 });
    }
}

#[test]
fn a_capture_after_a_cut_one_lends_it_no_names() {
    let ((file, lengths, _), mut other) = (streamed(), large());
    (0..40).for_each(|_| other.merge(&Written::new(1, 1).capture(gpu())).unwrap());
    let other = bytes(&other);
    for length in (lengths[1]..lengths[2]).step_by(4) {
        let trace = decode(&[&file[..length], &other].concat());
        assert_eq!(intact(&trace), [0], "{length}");
    }
}

#[cfg(unix)]
#[test]
fn a_killed_program_leaves_all_that_it_appended() {
    use std::io::{BufRead, BufReader, Write};
    use std::process::{Command, Stdio};

    const CHILD: &str = "DEVCLOCK_TEST_STREAM_TO";
    if let Some(path) = std::env::var_os(CHILD) {
        let mut capture = Capture::new(gpu());
        let mut file = CaptureWriter::create(path, &mut capture).unwrap();
        for number in 0..u32::MAX {
            add(&mut capture, number);
            file.append(&mut capture).unwrap();
            writeln!(std::io::stdout(), "appended").unwrap();
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.dcap");
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.arg("a_killed_program_leaves_all_that_it_appended");
    let mut child = child
        .env(CHILD, &path)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut appends = lines.filter(|line| line.as_ref().unwrap().ends_with("appended"));
    assert!(appends.nth(99).is_some());
    child.kill().unwrap();
    child.wait().unwrap();
    let trace = checked(&Capture::open(&path).unwrap());
    let numbers = intact(&trace);
    assert!(numbers.len() >= 100 + appends.count());
    assert!(numbers.iter().copied().eq(0..numbers.len() as u32));
    assert_unfinished(&trace);
}

#[test]
fn memory_does_not_grow() {
    let folder = tempfile::tempdir().unwrap();
    let mut capture = Capture::new(gpu());
    let mut file = CaptureWriter::create(folder.path().join("run.dcap"), &mut capture).unwrap();
    let [early, late] = [0..10, 10..1_000].map(|numbers| {
        for number in numbers {
            add(&mut capture, number);
            file.append(&mut capture).unwrap();
        }
        let room = [
            capture.words.capacity(),
            capture.blocks.capacity(),
            capture.host_spans.capacity(),
        ];
        (room, format!("{:?}", capture.contents))
    });
    assert_eq!(early, late);
}

#[test]
fn another_capture_or_a_clone_is_refused_and_keeps_its_launches() {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut capture) = (folder.path().join("run.dcap"), Capture::new(gpu()));
    let mut file = CaptureWriter::create(&path, &mut capture).unwrap();
    for mut other in [Capture::new(gpu()), capture.clone()] {
        add(&mut other, 1);
        let refusal = file.append(&mut other);
        assert!(matches!(refusal, Err(CaptureError::OtherCapture { .. })));
        assert_eq!(intact(&checked(&other)), [1]);
    }
    add(&mut capture, 0);
    file.finish(capture).unwrap();
    let trace = checked(&Capture::open(&path).unwrap());
    assert_eq!((intact(&trace), trace.problems), (vec![0], vec![]));
}

#[cfg(unix)]
#[test]
fn of_two_writers_to_one_path_the_later_has_the_file_to_itself() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.dcap");
    let create = |path: &std::path::Path| {
        let mut capture = Capture::new(gpu());
        (CaptureWriter::create(path, &mut capture).unwrap(), capture)
    };
    for (number, (file, mut capture)) in [(0, create(&path)), (3, create(&path))].into_iter().rev()
    {
        add(&mut capture, number);
        file.finish(capture).unwrap();
    }
    assert_eq!(intact(&checked(&Capture::open(&path).unwrap())), [3]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_failed_write_is_an_error_and_the_capture_keeps_its_launches() {
    use std::os::fd::AsRawFd;

    let (mut capture, whole) = (large(), large().decode().spans);
    let refusal = CaptureWriter::create("/dev/full", &mut capture).unwrap_err();
    assert!(refusal.to_string().contains("cannot write /dev/full"));
    assert_eq!(capture.decode().spans, whole);

    // A pipe whose reader leaves stands for a disk that fills later.
    let (reader, writer) = std::io::pipe().unwrap();
    let (path, mut capture) = (
        format!("/proc/self/fd/{}", writer.as_raw_fd()),
        Capture::new(gpu()),
    );
    let mut file = CaptureWriter::create(path, &mut capture).unwrap();
    drop(reader);
    capture.merge(&large()).unwrap();
    assert!(matches!(
        file.append(&mut capture),
        Err(CaptureError::Io { .. })
    ));
    assert!(file.finish(&mut capture).is_err());
    assert_eq!(decode(&bytes(&capture)).spans, whole);
}
