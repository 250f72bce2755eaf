//! The header's recorder against the Rust one: the same scripts must leave the same words.
//!
//! A runner works on one file: the number of cases, from word 4 the lanes of a 3-D grid, and from
//! word 2,048 the cases. Clock readings differ between runs, so they are checked for order and blanked.

use std::fs;
use std::process::Command;
use std::sync::LazyLock;
use std::thread;

use devclock::wire::*;
use devclock::{Lane, Thread};

use super::cases::{self, BUFFER_AT, CASE_WORDS, Case, SCRIPT_AT, STAGED, Step, numbered};
use super::tools::{STRICT, Workshop, have_nvidia_gpu, run};

const LANES_AT: usize = 4;
const CASES_AT: usize = 2048;
/// No lane lasts for this many cycles.
const FOREVER: u64 = 1 << 38;

/// The shared cases, and what the Rust recorder leaves. Those that wait for anchors do so side by side.
static IN_RUST: LazyLock<Vec<(Case, [u32; CASE_WORDS])>> = LazyLock::new(|| {
    let mut shared = cases::shared();
    shared.push(Case {
        shift: 1,
        ..Case::new(0, 2, 1, numbered(1))
    });
    let (slow, quick): (Vec<_>, Vec<_>) = shared.into_iter().partition(Case::takes_anchors);
    let follow = |case: Case| {
        let item = case.in_rust();
        (case, item)
    };
    let waiting: Vec<_> = slow
        .into_iter()
        .map(|case| thread::spawn(move || follow(case)))
        .collect();
    let waited = waiting.into_iter().map(|thread| thread.join().unwrap());
    quick.into_iter().map(follow).chain(waited).collect()
});

#[derive(Clone, Copy, PartialEq)]
enum Target {
    Host,
    Cuda,
    /// With the device scope vouched for.
    Sycl,
    /// With only a subgroup's clock.
    OpenCl,
}

fn wide(words: &[u32]) -> u64 {
    u64::from(words[0]) | u64::from(words[1]) << 32
}

fn tag(cell: &[u32]) -> u32 {
    cell[1] & 0xFFFF
}

/// The 48 bits of a stamp's reading.
fn reading(stamp: &[u32]) -> u64 {
    wide(&[stamp[0], stamp[1] >> 16])
}

/// Blanks a stamp's reading, and returns it.
fn take_reading(stamp: &mut [u32]) -> u64 {
    let reading = reading(stamp);
    (stamp[0], stamp[1]) = (0, tag(stamp));
    reading
}

/// Blanks a cell, and returns it.
fn take_wide(cell: &mut [u32]) -> u64 {
    let value = wide(cell);
    cell[..2].fill(0);
    value
}

fn since(first: u64, reading: u64, bits: u32) -> u64 {
    reading.wrapping_sub(first) & ((1 << bits) - 1)
}

/// The records, the header and the anchor slots of the case's lane, if it was opened.
fn lane<'a>(case: &Case, item: &'a mut [u32]) -> Option<[&'a mut [u32]; 3]> {
    let stride = lane_stride(case.capacity, case.anchors) as usize;
    let lanes =
        &mut item[BUFFER_AT + case.shift + HEADER_WORDS as usize..][..case.lanes as usize * stride];
    let lane = lanes.chunks_mut(stride).nth(case.lane().index() as usize)?;
    let (records, rest) = lane.split_at_mut(v2::header_start(case.capacity) as usize);
    let (header, anchors) = rest.split_at_mut(v2::HEADER_WORDS as usize);
    (tag(&header[v2::OPENING as usize..]) != 0).then_some([records, header, anchors])
}

/// When a lane opened and how long it lasted, in cycles and by the device's clock.
struct Life {
    cycles: u64,
    length: u64,
    ticks: u64,
    tick_length: u64,
}

/// Checks what differs between runs or targets in the header of the `number`th case, and blanks it.
fn blank_header(case: &Case, number: u32, header: &mut [u32], target: Target) -> Life {
    let (head, closing) = header.split_at_mut(v2::CLOSING as usize);
    let (who, opening) = head.split_at_mut(v2::OPENING as usize);
    let mut life = Life {
        cycles: take_reading(opening),
        length: FOREVER,
        ticks: take_wide(&mut opening[2..]),
        tick_length: FOREVER,
    };
    assert!(life.cycles != 0 && life.ticks != 0, "{case:?}");
    let no_device_clock = opening[1] & MODE_NO_DEVICE_CLOCK != 0;
    assert_eq!(no_device_clock, target == Target::OpenCl);
    opening[1] &= !MODE_NO_DEVICE_CLOCK;

    let blank_unit = |word: &mut u32, shift: u32| {
        let unknown = *word >> shift & v2::UNIT_MASK == v2::UNIT_MASK;
        assert_eq!(unknown, target != Target::Cuda, "{case:?}");
        *word |= v2::UNIT_MASK << shift;
    };
    blank_unit(&mut who[v2::WHO as usize], v2::UNIT_SHIFT);
    if closing != [0; 4] {
        life.length = since(life.cycles, take_reading(closing), 48);
        life.tick_length = since(life.ticks, take_reading(&mut closing[2..]), 48);
        assert!(life.length.max(life.tick_length) < FOREVER, "{case:?}");
        blank_unit(&mut closing[1], 0);
    }

    if case.place.is_none() {
        // Where it can, a lane that is only an index notes the runner's own block and warp.
        let expected = match target {
            Target::Cuda => [number / 64, number % 64 / 32],
            Target::OpenCl => [number, 0],
            Target::Host | Target::Sycl => [u32::MAX, v2::NO_WARP],
        };
        let warp = who[v2::WHO as usize] >> v2::WARP_SHIFT & v2::NO_WARP;
        assert_eq!([who[v2::BLOCK as usize], warp], expected, "{case:?}");
        who[v2::BLOCK as usize] = u32::MAX;
        who[v2::WHO as usize] |= v2::NO_WARP << v2::WARP_SHIFT;
    }
    life
}

/// Checks that the readings of records and anchors lie within the lane's life, and blanks them.
/// Returns the number of anchors.
fn blank_cells(case: &Case, mut cells: &mut [u32], life: &Life) -> usize {
    let stream = matches!(case.mode, 0 | STAGED);
    let is_tick = |cell: &[u32]| wide(cell).wrapping_sub(life.ticks) <= life.tick_length;
    let (mut anchors, mut latest) = (0, 0);
    while !cells.is_empty() {
        let (tag, kind) = (tag(cells), tag(cells) >> NAME_BITS);
        let mut words = 2;
        if stream && case.takes_anchors() && is_tick(cells) {
            // What is left of an anchor whose first cell a record took.
            cells[..2].fill(1);
        } else if tag & !1 == v2::TAG_ANCHOR {
            words = 4;
            anchors += 1;
            let taken = since(life.cycles, take_reading(cells), 48);
            assert!(taken <= life.length && is_tick(&cells[2..]), "{case:?}");
            cells[2..4].fill(0);
            if case.mode & MODE_EAGER != 0 {
                // A thread that was preempted finds one more due.
                cells[1] = 0;
            }
        } else if kind != 0 {
            let (start, end) = if kind == v2::KIND_LAP {
                let start = since(life.cycles, take_reading(cells), 48);
                (start, start)
            } else if kind & KIND_PAYLOAD == 0 {
                words = 4;
                let edges = [take_wide(&mut cells[2..]), take_reading(cells)];
                edges.map(|edge| since(life.cycles, edge, 48)).into()
            } else {
                words = 4;
                let start = wide(&[std::mem::take(&mut cells[2]), cells[1] >> 24]);
                [start, take_reading(cells)]
                    .map(|edge| since(life.cycles, edge, 40))
                    .into()
            };
            assert!(start <= end && end <= life.length, "{case:?}");
            let kind = kind & !KIND_PAYLOAD;
            let lasts = kind == KIND_SPAN || stream && kind == KIND_SPAN + v2::KIND_ENDS_LAP;
            assert!(start == end || lasts, "{case:?}");
            assert!(!stream || latest <= end, "{case:?}");
            latest = end;
        }
        cells = &mut cells[words..];
    }
    anchors
}

/// Checks and blanks all that may differ between two runs of a case. Returns its number of anchors.
fn blank_readings(case: &Case, number: u32, item: &mut [u32], target: Target) -> usize {
    let Some([records, header, anchors]) = lane(case, item) else {
        return 0;
    };
    let life = blank_header(case, number, header, target);
    if tag(&header[v2::OPENING as usize..]) & MODE_TOTALS == 0 {
        return blank_cells(case, records, &life) + blank_cells(case, anchors, &life);
    }
    for totals in records[..4 * case.capacity as usize].chunks_exact_mut(8) {
        let [count, sum, min, max] = [0, 2, 4, 6].map(|at| wide(&totals[at..]));
        assert!(
            min * count <= sum && sum <= max * count && max <= sum.min(life.length),
            "{case:?}"
        );
        totals[2..].fill(0);
    }
    0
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
    let near_limit = [numbered(3), vec![Step::NearLimit], numbered(10)].concat();
    let mut only_c = [0, MODE_EAGER]
        .map(|mode| Case::new(mode, 1, 0, near_limit.clone()))
        .to_vec();
    // Two anchor slots and the spare cells hold three, and a lane that keeps its first lends its free slot too.
    let anchors = [
        (0, 4),
        (MODE_KEEP_LAST, 3),
        (MODE_EAGER, 4),
        (MODE_EAGER | MODE_KEEP_LAST, 3),
    ];
    only_c.extend(anchors.map(|(mode, _)| Case::new(mode, 1, 2, vec![Step::AnchorDue; 5])));
    let mut file = vec![0; CASES_AT];
    file[0] = (IN_RUST.len() + only_c.len()) as u32;
    let shared = IN_RUST.iter().map(|(case, _)| case);
    file.extend(shared.chain(&only_c).flat_map(Case::encode));
    fs::write(shop.path("cases"), bytemuck::cast_slice(&file)).unwrap();
    run(runner.arg("cases"));
    let mut file: Vec<u32> = bytemuck::pod_collect_to_vec(&fs::read(shop.path("cases")).unwrap());

    if target != Target::Host {
        check_grid(&file[LANES_AT..]);
    }
    let mut items = (0..).zip(file[CASES_AT..].chunks_mut(CASE_WORDS));
    for (case, in_rust) in IN_RUST.iter() {
        let ((number, found), mut expected) = (items.next().unwrap(), *in_rust);
        if target == Target::Cuda && case.shift != 0 {
            expected = case.encode();
        }
        blank_readings(case, number, found, target);
        blank_readings(case, number, &mut expected, Target::Host);
        assert_eq!(found, expected, "{case:?}");
    }

    for case in &only_c[..2] {
        let [records, header, _] = lane(case, items.next().unwrap().1).unwrap();
        let (kept_payload, note) = (records[3], &records[records.len() - 2..]);
        assert_eq!(kept_payload, !(SCRIPT_AT as u32));
        assert_eq!(note, [COUNT_LIMIT, v2::TAG_NOTE]);
        assert_eq!(tag(&header[v2::CLOSING as usize + 2..]), v2::COUNT_IN_NOTE);
    }
    for (case, (_, kept)) in only_c[2..].iter().zip(anchors) {
        let (number, item) = items.next().unwrap();
        assert_eq!(blank_readings(case, number, item, target), kept, "{case:?}");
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
    check(&shop, shop.on_intel_cpu().arg(options), Target::OpenCl);
}

#[test]
fn sycl_writes_what_rust_writes() {
    let Some(shop) = Workshop::with(&["sycl", "opencl"]) else {
        return;
    };
    run(shop
        .compile_sycl(&shop.fixture("run_sycl.cpp"))
        .arg("-DDEVCLOCK_DEVICE_SCOPE"));
    check(&shop, &mut shop.on_intel_cpu(), Target::Sycl);
}
