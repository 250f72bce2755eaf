//! What the recorder leaves in NVIDIA machine code. It needs the CUDA toolkit, and no GPU.

use std::process::Command;

use tempfile::TempDir;

use crate::support::{BENCH_PTX, required, skipped};

const HEADER: (&str, &str) = (
    "devclock.h",
    include_str!("../../kernels/include/devclock.h"),
);

/// A module that was compiled for Hopper.
struct Cubin {
    folder: TempDir,
    /// What ptxas said of its kernels.
    log: String,
}

impl Cubin {
    /// Runs `tool` on the first of `files`, each a name and a text. `None` if it is not installed.
    fn build(tool: &str, files: &[(&str, &str)], options: &[&str]) -> Option<Self> {
        let runs = |program| Command::new(program).arg("--version").output().is_ok();
        if !(runs(tool) && runs("cuobjdump")) {
            assert!(!required(tool), "{tool} and cuobjdump are required");
            let why = format!("{tool} or cuobjdump is not on the PATH");
            skipped("the recorder's machine code", &why);
            return None;
        }
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let mut command = Command::new(tool);
        command.args(["-arch=sm_90", files[0].0, "-o", "k.cubin"]);
        let output = command.args(options).current_dir(&folder).output().unwrap();
        let log = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(output.status.success(), "{command:?}: {log}");
        Some(Self { folder, log })
    }

    /// The benchmarks' module, which has the Rust recorder.
    fn of_benchmarks() -> Option<Self> {
        Self::build("ptxas", &[("k.ptx", BENCH_PTX)], &[])
    }

    fn of_cuda(source: &str, more: &[&str]) -> Option<Self> {
        let options = ["-cubin", "-O3", "-std=c++17", "-I.", "-Xptxas=-v"];
        Self::build(
            "nvcc",
            &[("k.cu", source), HEADER],
            &[&options, more].concat(),
        )
    }

    /// A kernel's instructions.
    fn sass(&self, entry: &str) -> Vec<String> {
        let mut command = Command::new("cuobjdump");
        command.args(["-sass", "-fun", entry, "k.cubin"]);
        let output = command.current_dir(&self.folder).output().unwrap();
        let code: Vec<_> = (String::from_utf8_lossy(&output.stdout).lines())
            .filter_map(|line| {
                Some(
                    line.split_once("*/")?
                        .1
                        .split_once(';')?
                        .0
                        .trim()
                        .to_owned(),
                )
            })
            .collect();
        assert!(output.status.success() && !code.is_empty(), "{output:?}");
        code
    }

    /// The number before `unit` in the log of a module with one kernel.
    fn uses(&self, unit: &str) -> u32 {
        let number = || {
            self.log
                .split_once(unit)?
                .0
                .split_whitespace()
                .last()?
                .parse()
                .ok()
        };
        number().unwrap_or_else(|| panic!("no {unit} in {}", self.log))
    }
}

fn count(code: &[String], text: &str) -> usize {
    code.iter().filter(|line| line.contains(text)).count()
}

#[test]
fn a_recorder_that_is_off_leaves_the_code_of_a_kernel_without_one() {
    if let Some(cubin) = Cubin::of_benchmarks() {
        let [off, bare, on] = ["off_8", "bare_8", "first_8"].map(|entry| cubin.sass(entry));
        assert!(bare.len() > 8 * 32);
        assert_eq!(off, bare);
        assert_ne!(on, bare);
    }
}

#[test]
fn the_fast_modes_have_no_atomic_barrier_fence_or_shared_memory() {
    let Some(cubin) = Cubin::of_benchmarks() else {
        return;
    };
    let bare = cubin.sass("bare_8");
    for (entry, reads) in [
        ("lap_8", 8),
        ("first_8", 16),
        ("last_8", 16),
        ("nested_8", 32),
    ] {
        let code = cubin.sass(entry);
        for opcode in ["ATOM", "RED", "BAR", "FENCE", "LDS", "STL", "CS2R.32"] {
            assert_eq!(count(&code, opcode), count(&bare, opcode), "{opcode}");
        }
        assert!(count(&code, "SR_CLOCKLO") >= count(&bare, "SR_CLOCKLO") + reads);
        // A store that never happens holds each read, and the lane's close, behind a barrier.
        let stores: Vec<_> = code.iter().filter(|line| line.contains("STS")).collect();
        assert_eq!(stores.len(), reads + 1, "{entry}");
        let never = |line: &&String| line.starts_with('@') && line.ends_with("], RZ");
        assert!(stores.iter().all(never), "{stores:?}");
    }
}

#[test]
fn spans_cost_the_softmax_at_most_four_registers_and_no_spill() {
    let source = include_str!("../../examples/softmax/softmax.cu");
    let builds = [&[][..], &["-DDEVCLOCK_SPANS_OFF"]].map(|more| Cubin::of_cuda(source, more));
    let [Some(with), Some(without)] = builds else {
        return;
    };
    assert!(count(&with.sass("softmax"), "SR_CLOCKLO") > 3);
    assert_eq!(count(&without.sass("softmax"), "SR_CLOCKLO"), 0);
    let registers = [&with, &without].map(|cubin| cubin.uses("registers"));
    assert!(registers[0] <= registers[1] + 4, "{registers:?}");
    for memory in [
        "bytes stack frame",
        "bytes spill stores",
        "bytes spill loads",
    ] {
        assert_eq!(with.uses(memory), 0, "{memory}");
    }
}

/// Several kernels there drop a recorder of one type, so LLVM would rather call that code than inline it.
#[test]
fn no_rust_kernel_keeps_its_recorder_in_local_memory() {
    let kernels = BENCH_PTX.split(".entry ").skip(1);
    let with_a_stack =
        kernels.filter(|kernel| kernel.contains(".local ") || kernel.contains("call"));
    let names = with_a_stack.map(|kernel| kernel.split_once('(').unwrap().0);
    assert_eq!(names.collect::<Vec<_>>(), ["on_the_stack"]);
}

/// After a `YIELD`, a warp's other threads may leave the writer behind, and the warp then runs twice.
#[test]
fn taking_room_in_a_log_does_not_split_the_warp() {
    let launches = include_str!("../bench/peers/launches.cu");
    let (kernels, _) = launches.split_once("// Each argument").unwrap();
    let header = Cubin::of_cuda(&kernels.replace("devclock_log.h", "devclock.h"), &[]);
    for (cubin, prefix) in [(Cubin::of_benchmarks(), "logged_"), (header, "")] {
        let Some(cubin) = cubin else { continue };
        for entry in ["staged", "direct"] {
            let code = cubin.sass(&format!("{prefix}{entry}"));
            assert!(
                count(&code, "ATOMG") >= 4 && count(&code, "YIELD") == 0,
                "{prefix}{entry}"
            );
            assert_eq!(count(&code, "MEMBAR"), usize::from(entry == "direct"));
        }
    }
}

#[test]
fn the_headers_tie_hides_a_constant_from_ptxas() {
    if let Some(cubin) = Cubin::of_cuda(include_str!("machine_code.cu"), &[]) {
        let multiplies = |entry| count(&cubin.sass(entry), "0x19660d");
        assert_eq!(
            ["untied", "tied", "tied_array"].map(multiplies),
            [0, 100, 100]
        );
    }
}

/// The sample `time_work` churns a tied 1. With its rounds made a constant too, only the tie is left.
#[test]
fn rusts_tie_hides_a_constant_from_ptxas() {
    let samples = include_str!("../../host/artifacts/devclock_samples.ptx");
    let mut parts = samples.split_inclusive(".visible .entry");
    let head = parts.next().unwrap();
    let kernel = parts.find(|part| part.starts_with(" time_work(")).unwrap();
    let fix_rounds = |line: &str| match line.strip_suffix("[time_work_param_2];") {
        Some(load) => load.replace("ld.param", "mov") + "8;\n",
        None => format!("{line}\n"),
    };
    let kernel = kernel.trim_end_matches(".visible .entry").lines();
    let tied = head.to_owned() + &kernel.map(fix_rounds).collect::<String>();
    let untied = tied.replace("%smid", "0");
    let builds = [untied, tied].map(|ptx| Cubin::build("ptxas", &[("k.ptx", &ptx)], &[]));
    if let [Some(untied), Some(tied)] = builds {
        let multiplies = |cubin: Cubin| count(&cubin.sass("time_work"), "0x19660d");
        assert_eq!(multiplies(untied), 0);
        assert_ne!(multiplies(tied), 0);
    }
}

fn assert_reads_before_it_loads(cubin: &Cubin, entry: &str) {
    let code = cubin.sass(entry);
    let first = |text| code.iter().position(|line| line.contains(text));
    let load = ["LDG", "LD."].into_iter().filter_map(first).min().unwrap();
    for clock in ["SR_CLOCKLO", "SR_GLOBALTIMERLO"] {
        assert!(
            first(clock).unwrap() < load,
            "{entry}: {:#?}",
            &code[..=load]
        );
    }
}

#[test]
fn a_lane_reads_both_clocks_before_it_loads_anything() {
    if let Some(cubin) = Cubin::of_cuda(include_str!("machine_code.cu"), &[]) {
        for entry in [
            "keep_first",
            "keep_last",
            "eager",
            "totals",
            "tallies",
            "staged",
        ] {
            assert_reads_before_it_loads(&cubin, entry);
        }
    }
    if let Some(cubin) = Cubin::of_benchmarks() {
        for entry in [
            "first_8",
            "last_8",
            "eager_8",
            "totals_8",
            "tallies_8",
            "stream_staged",
        ] {
            assert_reads_before_it_loads(&cubin, entry);
        }
    }
}
