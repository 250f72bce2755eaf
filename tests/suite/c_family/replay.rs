//! The header's recorder against the Rust one: the same scripts must leave the same words.
//!
//! A runner works on one file: the number of cases, from word 4 the lanes of a 3-D grid, and from
//! word 2,048 the cases. Clock readings differ between runs, so they are checked for order and blanked.

use std::fs;
use std::process::Command;

use devclock::wire::*;
use devclock::{Lane, Thread};

use super::cases::{self, BUFFER_AT, CASE_WORDS, Case, Step, numbered};
use super::tools::{STRICT, Workshop, have_nvidia_gpu, run};

const LANES_AT: usize = 4;
const CASES_AT: usize = 2048;

#[derive(Clone, Copy, PartialEq)]
enum Target {
    Host,
    Cuda,
    DeviceScope,
    SubgroupScope,
}

fn wide(words: &[u32]) -> u64 {
    u64::from(words[0]) | u64::from(words[1]) << 32
}

/// The words of the case's lane, if it was opened.
fn lane<'a>(case: &Case, item: &'a mut [u32]) -> Option<&'a mut [u32]> {
    let stride = lane_stride(case.capacity, case.anchors) as usize;
    let lanes = &mut item[BUFFER_AT + case.shift + HEADER_WORDS as usize..][..3 * stride];
    let lane = lanes.chunks_mut(stride).nth(case.lane as usize)?;
    (lane[LANE_OPENED as usize] != 0).then_some(lane)
}

/// Checks that a lane's readings lie between its anchors, and blanks them.
fn blank_readings(case: &Case, item: &mut [u32], target: Target) {
    let Some(lane) = lane(case, item) else { return };
    let closed = lane[LANE_CLOSED as usize] != 0;
    let [first, last] = [LANE_FIRST_ANCHOR, LANE_LAST_ANCHOR].map(|at| &lane[at as usize..]);
    let opened_at = wide(first);
    // An abandoned lane has no end, and none lasts for 2^38 cycles.
    let length = if closed {
        wide(last) - opened_at
    } else {
        1 << 38
    };
    assert!(opened_at != 0 && wide(&first[2..]) != 0, "{case:?}");
    assert!(!closed || wide(&first[2..]) <= wide(&last[2..]), "{case:?}");

    let no_device_clock = lane[LANE_MODE as usize] & MODE_NO_DEVICE_CLOCK != 0;
    assert_eq!(no_device_clock, target == Target::SubgroupScope);
    lane[LANE_MODE as usize] &= !MODE_NO_DEVICE_CLOCK;
    for unit in [LANE_UNIT, LANE_LAST_UNIT]
        .into_iter()
        .take(1 + usize::from(closed))
    {
        let unit = std::mem::take(&mut lane[unit as usize]);
        assert_eq!(unit == NO_UNIT, target != Target::Cuda);
    }
    lane[LANE_FIRST_ANCHOR as usize..][..4 + 4 * usize::from(closed)].fill(0);
    let (head, records) = lane.split_at_mut(lane_stride(0, case.anchors) as usize);
    if case.mode & MODE_EAGER != 0 {
        // A thread that was preempted finds an anchor due.
        head[LANE_ANCHORS as usize] = 0;
        head[LANE_WORDS as usize..].fill(0);
    }

    if case.mode == MODE_TOTALS {
        for totals in records.chunks_exact_mut(8) {
            let [count, sum, min, max] = [0, 2, 4, 6].map(|at| wide(&totals[at..]));
            assert!(
                min * count <= sum && sum <= max * count && max <= sum.min(length),
                "{case:?}"
            );
            totals[2..].fill(0);
        }
        return;
    }
    for record in records.chunks_mut(4).filter(|record| record[3] != 0) {
        let kind = record[3] >> (16 + NAME_BITS);
        let (bits, start_high, end_high) = match kind & KIND_PAYLOAD {
            0 => (48, std::mem::take(&mut record[1]), record[3] & 0xFFFF),
            _ => (40, record[3] >> 8 & 0xFF, record[3] & 0xFF),
        };
        let since = |low, high| wide(&[low, high]).wrapping_sub(opened_at) & ((1 << bits) - 1);
        let (start, end) = (since(record[0], start_high), since(record[2], end_high));
        assert!(start <= end && end <= length, "{case:?}");
        assert!(
            start == end || kind & !KIND_PAYLOAD == KIND_SPAN,
            "{case:?}"
        );
        (record[0], record[2], record[3]) = (0, 0, record[3] & !0xFFFF);
    }
}

fn check_grid(rows: &[u32]) {
    let (grid, block) = ([2, 3, 2], [5, 4, 2]);
    let xyz = |n: u32, size: [u32; 3]| [n % size[0], n / size[0] % size[1], n / size[0] / size[1]];
    for (n, row) in (0..480).zip(rows.chunks(4)) {
        let thread = Thread::new(grid, block, xyz(n / 40, grid), xyz(n % 40, block));
        let lanes = [Lane::per_warp(&thread), Lane::per_block(&thread)];
        let expected = lanes.map(|lane| [lane.index(), lane.is_writer().into()]);
        assert_eq!(row, expected.as_flattened());
    }
}

fn check(shop: &Workshop, runner: &mut Command, target: Target) {
    let mut shared = cases::shared();
    let misaligned = Case {
        shift: 1,
        ..Case::new(0, 2, 1, numbered(1))
    };
    shared.push(misaligned);
    let near_limit = [numbered(3), vec![Step::NearLimit], numbered(10)].concat();
    let inner = [
        Case::new(0, 1, 2, vec![Step::AnchorDue; 5]),
        Case::new(MODE_KEEP_LAST, 1, 2, vec![Step::AnchorDue; 5]),
        Case::new(0, 1, 0, near_limit.clone()),
        Case::new(MODE_EAGER, 1, 0, near_limit),
    ];
    let mut file = vec![0; CASES_AT];
    file[0] = (shared.len() + inner.len()) as u32;
    file.extend(shared.iter().chain(&inner).flat_map(Case::encode));
    fs::write(shop.path("cases"), bytemuck::cast_slice(&file)).unwrap();
    run(runner.arg("cases"));
    let mut file: Vec<u32> = bytemuck::pod_collect_to_vec(&fs::read(shop.path("cases")).unwrap());

    if target != Target::Host {
        check_grid(&file[LANES_AT..]);
    }
    let mut items = file[CASES_AT..].chunks_mut(CASE_WORDS);
    for case in &shared {
        let (found, mut expected) = (items.next().unwrap(), case.in_rust());
        if target == Target::Cuda && case.shift != 0 {
            expected = case.encode();
        }
        blank_readings(case, found, target);
        blank_readings(case, &mut expected, Target::Host);
        assert_eq!(found, expected, "{case:?}");
    }

    let lanes = inner
        .iter()
        .zip(items)
        .map(|(case, item)| lane(case, item).unwrap());
    let lanes: Vec<_> = lanes.collect();
    for (lane, taken) in lanes[..2].iter().zip([2, 5]) {
        assert_eq!(lane[LANE_ANCHORS as usize], taken);
        let [first, last] =
            [LANE_FIRST_ANCHOR, LANE_LAST_ANCHOR].map(|at| wide(&lane[at as usize..]));
        let mut slots = lane[LANE_WORDS as usize..][..8].chunks(4);
        assert!(slots.all(|slot| (first..=last).contains(&wide(slot))));
    }
    for lane in &lanes[2..] {
        let kept_payload = lane[LANE_WORDS as usize + 1];
        assert_eq!((lane[LANE_COUNT as usize], kept_payload), (COUNT_LIMIT, !8));
    }
}

#[test]
fn host_c_and_cpp_write_what_rust_writes() {
    let Some(shop) = Workshop::with(&["cc", "c++"]) else {
        return;
    };
    let sanitized = [
        "-std=c99",
        "-fsanitize=undefined",
        "-fno-sanitize-recover=all",
    ];
    for (compiler, options) in [("cc", &sanitized[..]), ("c++", &["-std=c++17", "-O2"])] {
        run(shop
            .compile(compiler, &shop.fixture("run_host.c"))
            .args(STRICT)
            .args(options));
        check(&shop, &mut shop.command(shop.path("out")), Target::Host);
    }
}

#[test]
fn cuda_writes_what_rust_writes() {
    let Some(shop) = Workshop::with(&["nvcc"]) else {
        return;
    };
    run(shop
        .compile("nvcc", &shop.fixture("run_cuda.cu"))
        .args(["-Werror", "all-warnings"]));
    if have_nvidia_gpu() {
        check(&shop, &mut shop.command(shop.path("out")), Target::Cuda);
    }
}

#[test]
fn opencl_writes_what_rust_writes() {
    let Some(shop) = Workshop::with(&["cc", "opencl"]) else {
        return;
    };
    run(&mut shop.compile_opencl_host(&shop.fixture("run_opencl.c")));
    let options = shop.opencl_options("-cl-std=CL3.0 -Werror");
    check(
        &shop,
        shop.on_intel_cpu().arg(options),
        Target::SubgroupScope,
    );
}

#[test]
fn sycl_writes_what_rust_writes() {
    let Some(shop) = Workshop::with(&["sycl", "opencl"]) else {
        return;
    };
    run(shop
        .compile_sycl(&shop.fixture("run_sycl.cpp"))
        .arg("-DDEVCLOCK_DEVICE_SCOPE"));
    check(&shop, &mut shop.on_intel_cpu(), Target::DeviceScope);
}
