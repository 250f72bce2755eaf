//! Capture files and raw dumps: whole, cut and damaged.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

pub(super) const CAPTURE_V1: &[u8] = include_bytes!("capture-v1.dcap");
pub(super) const DUMP_V1: &[u8] = include_bytes!("dump-v1.bin");
const CAPTURE_V2: &[u8] = include_bytes!("capture-v2.dcap");
/// It was appended to, and never finished.
const STREAMED_V2: &[u8] = include_bytes!("capture-v2-streamed.dcap");
const DUMP_V1_BUFFER_V2: &[u8] = include_bytes!("dump-v1-buffer-v2.bin");
const DUMP_V2: &[u8] = include_bytes!("dump-v2.bin");
/// The same lanes from a log, in each kind of file.
const LOGS: [&[u8]; 2] = [
    include_bytes!("capture-v2-log.dcap"),
    include_bytes!("dump-v2-log.bin"),
];
const FIXTURES: [&[u8]; 8] = [
    CAPTURE_V1,
    DUMP_V1,
    CAPTURE_V2,
    STREAMED_V2,
    DUMP_V1_BUFFER_V2,
    DUMP_V2,
    LOGS[0],
    LOGS[1],
];

fn error(bytes: &[u8]) -> String {
    Capture::from_bytes(bytes).unwrap_err().to_string()
}

/// 3 lanes of 3,000 spans: several chunks to a lane.
pub(super) fn large() -> Capture {
    let mut buffer = Written::new(8, 5_000);
    (0..3).for_each(|lane| buffer.gpu_lane(2 * lane, 0, 0, &numbered(3_000)));
    buffer.capture(gpu())
}

#[test]
fn the_fixture_of_each_version_still_opens() {
    let trace = decode(CAPTURE_V1);
    assert_eq!(
        edges(&trace)[..3],
        [(10_000, 10_500), (10_100, 10_200), (10_300, 10_300)]
    );
    assert_eq!(
        (trace.spans[1].payload(), trace.spans[2].kind),
        (Some(7), SpanKind::Mark)
    );
    assert_eq!(
        (trace.totals[0].total_ns, &*trace.host_spans[0].name),
        (600, "host")
    );
    assert_eq!(
        (&*trace.devices[0].name, trace.devices[0].recorder_cost_ps),
        ("GPU", Some(4_000))
    );
    let device = &trace.devices[0];
    assert!(device.host_error_ns.unwrap() - device.lane_error_ns.unwrap() < 2_000);
    assert!(trace.epoch_unix_ns.is_some());
    assert_eq!(problems(&trace), [(ProblemKind::Dropped, 2)]);

    let trace = decode(DUMP_V1);
    assert_eq!(edges(&trace)[..3], [(0, 500), (100, 200), (300, 300)]);
    assert_eq!(trace.names, NAMES);
    assert_eq!(
        (&*trace.launches[0].name, trace.devices[0].compute_units),
        ("kernel", Some(132))
    );
}

#[test]
fn the_fixtures_of_version_2_hold_the_known_buffer() {
    let known = cells::known().decode(gpu());
    let mut streamed = decode(STREAMED_V2);
    assert!(streamed.problems.remove(0).message.contains("has no end"));
    for trace in [CAPTURE_V2, DUMP_V1_BUFFER_V2, DUMP_V2, LOGS[0], LOGS[1]]
        .map(decode)
        .into_iter()
        .chain([streamed])
    {
        assert_eq!((&trace.spans, &trace.lanes), (&known.spans, &known.lanes));
        assert_eq!(
            (&trace.totals, &trace.problems),
            (&known.totals, &known.problems)
        );
        assert_eq!(trace.launches[0].sample, known.launches[0].sample);
    }
}

#[test]
fn the_fixture_of_raw_dump_2_names_its_device_and_stream() {
    let trace = decode(DUMP_V2);
    let device = &trace.devices[0];
    assert_eq!((&*device.id, trace.launches[0].stream), ("cuda:1", Some(7)));
    assert_eq!(
        device.uuid.as_deref(),
        Some("00010203-0405-0607-0809-0a0b0c0d0e0f")
    );
    assert!(device.machine.is_some() && device.process.is_some());
}

#[test]
fn a_file_of_version_1_is_saved_as_version_2_without_a_change() {
    let saved = bytes(&Capture::from_bytes(CAPTURE_V1).unwrap());
    assert_eq!((saved[8], decode(&saved)), (2, decode(CAPTURE_V1)));
}

#[test]
fn only_used_slots_are_stored_and_all_come_back() {
    let (capture, folder) = (large(), tempfile::tempdir().unwrap());
    let path = folder.path().join("run.dcap");
    capture.save(&path).unwrap();
    assert!(path.metadata().unwrap().len() < 9_000 * 16 * 102 / 100 + 1_500);
    assert_eq!(checked(&Capture::open(&path).unwrap()), capture.decode());
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[cfg(unix)]
#[test]
fn saving_replaces_a_file_whole_and_follows_a_link() {
    use std::io::Read;
    let folder = tempfile::tempdir().unwrap();
    let [path, link] = ["run.dcap", "link.dcap"].map(|name| folder.path().join(name));
    std::fs::write(&path, "old").unwrap();
    std::os::unix::fs::symlink(&path, &link).unwrap();
    let (mut reader, mut old) = (std::fs::File::open(&path).unwrap(), String::new());
    large().save(&link).unwrap();
    reader.read_to_string(&mut old).unwrap();
    assert!(old == "old" && link.is_symlink() && Capture::open(&path).is_ok());
    let error = large()
        .save(folder.path().join("missing/run.dcap"))
        .unwrap_err();
    assert!(error.to_string().contains("missing/run.dcap"));
}

#[test]
fn a_cut_file_gives_its_whole_chunks_and_counts_the_rest() {
    let whole = bytes(&large());
    for length in (1_000..whole.len()).step_by(7_001) {
        let trace = decode(&whole[..length]);
        assert_eq!(trace.problems[0].kind, ProblemKind::FileDamaged);
        assert_eq!(trace.spans.len() as u64 + trace.problems[0].count, 9_000);
        assert!(trace.spans.len() + 2_200 > length / 16);
    }
}

#[test]
fn a_flipped_bit_is_always_noticed_and_costs_one_chunk() {
    let whole = bytes(&large());
    for at in (0..whole.len()).filter(|at| *at < 48 || at % 1_999 == 0) {
        let mut damaged = whole.clone();
        damaged[at] ^= 0x10;
        let trace = decode(&damaged);
        assert_eq!(
            trace.problems[0].kind,
            ProblemKind::FileDamaged,
            "byte {at}"
        );
        assert!(trace.spans.len() >= 9_000 - 2_048, "byte {at}");
        assert!(trace.spans.iter().all(|span| span.duration_ns() == 50));
    }
}

#[test]
fn chunks_of_another_capture_are_not_taken_for_this_ones() {
    let mut buffer = Written::new(1, 1);
    buffer.gpu_lane(0, 0, 0, &numbered(1));
    let (short, long) = (bytes(&buffer.capture(gpu())), bytes(&large()));
    // One is appended to the other, or written over its start.
    for rest in [&long[..], &long[short.len()..]] {
        let trace = decode(&[&short, rest].concat());
        assert_eq!(trace.spans.len(), 1);
        assert_eq!(problems(&trace), [(ProblemKind::FileDamaged, 0)]);
        assert!(
            trace.problems[0]
                .message
                .contains("after the capture's end")
        );
    }
}

#[test]
fn a_loss_is_remembered_when_the_rest_is_saved() {
    let cut = Capture::from_bytes(&bytes(&large())[..50_000]).unwrap();
    assert_eq!(decode(&bytes(&cut)), cut.decode());
}

#[test]
fn empty_foreign_and_newer_files_are_named() {
    assert_eq!(error(b""), "the file is empty");
    assert!(error(b"{\"traceEvents\": []}").contains("not a devclock capture"));
    assert!(error(&CAPTURE_V1[..40]).contains("cut or damaged"));
    let newer = [
        b"DCLKCAPT",
        &3_u32.to_le_bytes()[..],
        &(!3_u32).to_le_bytes(),
    ]
    .concat();
    assert!(error(&newer).contains("version 3 and this devclock reads up to 2"));
    assert!(error(&[b"DCLKDUMP", &9_u32.to_le_bytes()[..]].concat()).contains("version 9"));
    assert!(
        Capture::open("no/such.dcap")
            .unwrap_err()
            .to_string()
            .contains("no/such.dcap")
    );
}

#[test]
fn dumps_concatenate_and_a_cut_one_gives_its_whole_lanes() {
    let twice = [DUMP_V1, DUMP_V1].concat();
    let trace = decode(&twice);
    assert_eq!(
        (trace.devices.len(), trace.launches.len(), trace.lanes.len()),
        (1, 2, 6)
    );
    let trace = decode(&twice[..twice.len() - 100]);
    assert_eq!(
        (trace.lanes.len(), problems(&trace)[0]),
        (5, (ProblemKind::FileDamaged, 1))
    );
    let trace = decode(&twice[..DUMP_V1.len() + 50]);
    assert_eq!(
        (trace.lanes.len(), trace.problems[0].kind),
        (3, ProblemKind::FileDamaged)
    );
}

#[test]
fn sizes_in_a_dump_are_checked_before_they_are_believed() {
    let with = |offset: usize, value: u32| {
        [
            &DUMP_V1[..offset],
            &value.to_le_bytes(),
            &DUMP_V1[offset + 4..],
        ]
        .concat()
    };
    assert!(error(&with(24, u32::MAX)).contains("lanes"));
    assert!(error(&with(236, 3)).contains("span buffer has version 3"));
    assert!(error(&with(36, 100_000)).contains("names"));
    assert!(error(&with(40, u32::MAX - 3)).contains("cut within its names"));
    assert_eq!(decode(&with(24, 1 << 24)).problems[0].count, (1 << 24) - 3);
}

#[test]
fn limits_on_names_are_refused_and_lose_nothing() {
    let (mut capture, buffer) = (large(), Written::new(1, 1));
    let mut add = |names: Vec<String>| capture.add("kernel", &names, buffer.layout, &buffer.words);
    assert!(add(vec!["x".repeat(1_025)]).is_err() && add(vec![String::new(); 8_193]).is_err());
    let mut lists = (0..7).map(|list| add((0..8_192).map(|id| format!("{list} {id}")).collect()));
    assert_eq!(lists.position(|added| added.is_err()), Some(6));
    assert_eq!(checked(&capture).spans.len(), 9_000);
}

#[test]
fn a_later_releases_kind_of_loss_opens_and_shows_its_message() {
    let words: Vec<u32> = bytemuck::pod_collect_to_vec(CAPTURE_V1);
    let loss = r#""losses":[{"kind":"too_hot","count":3,"message":"the GPU was too hot"}]"#;
    let mut file = CAPTURE_V1[..16].to_vec();
    for chunk in crate::format::file::scan(&words).0 {
        let mut header = words[chunk.payload.start - 6..][..6].to_vec();
        let mut payload = bytemuck::cast_slice(&words[chunk.payload]).to_vec();
        if let Ok(text) = str::from_utf8(&payload) {
            payload = text.replace(r#""losses":[]"#, loss).into();
            payload.resize(payload.len().next_multiple_of(4), b' ');
        }
        header[3] = payload.len() as u32 / 4;
        file.extend([bytemuck::cast_slice(&header), &payload[..]].concat());
    }
    reseal(&mut file);
    let trace = decode(&file);
    assert_eq!(
        problems(&trace),
        [(ProblemKind::Other, 3), (ProblemKind::Dropped, 2)]
    );
    assert_eq!(trace.problems[0].message, "the GPU was too hot");
    assert_eq!(trace.spans, decode(CAPTURE_V1).spans);
}

#[test]
fn lanes_of_three_laps_are_saved_in_little_more_than_their_64_bytes() {
    for (launches, lanes) in [(2, 4_096), (100, 132), (1_000, 16)] {
        let (mut capture, mut seed) = (Capture::new(gpu()), 1);
        for launch in 0..launches {
            let buffer = cells::three_laps(lanes, 1_000_000 * launch, &mut seed);
            assert_eq!(buffer.layout.shape.stride(), 16);
            capture
                .add("kernel", &NAMES, buffer.layout, &buffer.words)
                .unwrap();
        }
        let (file, all) = (bytes(&capture), launches as usize * lanes as usize);
        assert!(
            10 * file.len() <= 12 * 64 * all,
            "{lanes} lanes: {} bytes each",
            file.len() as f64 / all as f64
        );
        let trace = decode(&file);
        assert_eq!((trace.spans.len(), &trace), (3 * all, &capture.decode()));
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(11), cases: 10_000, ..Config::default() })]

    #[test]
    fn mutated_files_keep_every_promise(
        file in prop::sample::select(&FIXTURES[..]),
        edits in prop::collection::vec((any::<prop::sample::Index>(), prop_oneof![any::<u8>(), b'0'..=b'9', Just(0), Just(255)], 1_usize..9), 1..5),
        cut in prop::option::weighted(0.1, any::<prop::sample::Index>()),
    ) {
        let mut file = file.to_vec();
        for (at, byte, run) in edits {
            let at = at.index(file.len());
            file[at..].iter_mut().take(run).for_each(|old| *old = byte);
        }
        file.truncate(cut.map_or(file.len(), |cut| cut.index(file.len())));
        reseal(&mut file);
        if let Ok(capture) = Capture::from_bytes(&file) {
            let mut trace = checked(&capture);
            prop_assert_eq!(&decode(&bytes(&capture)), &trace);
            trace.subtract_recorder_cost();
            assert_promises(&trace);
        }
    }
}
