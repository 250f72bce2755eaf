//! Intel's own GPU compiler, on the committed module.

use std::fs;
use std::process::Command;

use rspirv::dr::Operand;
use rspirv::spirv::Op;

use crate::support::{required, skipped};

const MODULE: &[u8] =
    include_bytes!("../../../host/artifacts/devclock_samples.level-zero-intel.spv");

#[test]
fn ocloc_keeps_every_clock_read_for_an_arc_gpu() {
    if Command::new("ocloc").arg("--help").output().is_err() {
        assert!(!required("ocloc"), "ocloc is missing");
        return skipped("ocloc", "install intel-opencl-icd and libigc-dev");
    }
    let scratch = tempfile::tempdir().unwrap();
    fs::write(scratch.path().join("in.spv"), MODULE).unwrap();
    for arguments in [
        "compile -spirv_input -file in.spv -output arc -output_no_suffix",
        "disasm -file arc -dump dump",
    ] {
        let mut ocloc = Command::new("ocloc");
        ocloc
            .args(arguments.split(' '))
            .args(["-device", "dg2"])
            .current_dir(&scratch);
        let output = ocloc.output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    let module = rspirv::dr::load_bytes(MODULE).unwrap();
    let builtin = Operand::from("_Z23intel_get_cycle_counterv");
    let import = module
        .annotations
        .iter()
        .find(|note| note.operands.contains(&builtin))
        .unwrap();
    let mut all_reads = 0;
    for entry in &module.entry_points {
        let (id, name) = (
            entry.operands[1].id_ref_any(),
            entry.operands[2].unwrap_literal_string(),
        );
        let kernel = module
            .functions
            .iter()
            .find(|function| function.def_id() == id)
            .unwrap();
        let calls = kernel
            .all_inst_iter()
            .filter(|call| call.class.opcode == Op::FunctionCall);
        let reads = calls
            .filter(|call| call.operands[0] == import.operands[0])
            .count();
        let code =
            fs::read_to_string(scratch.path().join(format!("dump/{name}_KernelHeap.asm"))).unwrap();
        // Unrolling adds reads.
        let kept = code.matches("tm0.0").count();
        assert!(
            kept >= reads,
            "{name} has {reads} reads, and its machine code {kept}"
        );
        all_reads += reads;
    }
    assert!(all_reads >= 4);
}
