//! Follows clock reads through llc into Kernel-model SPIR-V.

use std::collections::BTreeMap;

use rspirv::dr::{Function, Module, Operand};
use rspirv::spirv::{Op, Word};

use super::flow::{Reads, Step};

/// Compares each kernel with its IR. A read is `OpReadClockKHR`, or a call of the import `builtin`.
pub fn check(
    before: &BTreeMap<String, Reads>,
    module: &Module,
    builtin: &str,
) -> Result<(), String> {
    let name = Operand::LiteralString(builtin.into());
    let import = module
        .annotations
        .iter()
        .find(|decoration| decoration.operands.contains(&name));
    let import = import.and_then(|decoration| decoration.operands.first());
    for (kernel, before) in before {
        let name = Operand::LiteralString(kernel.clone());
        let entry = module
            .entry_points
            .iter()
            .find(|entry| entry.operands.contains(&name));
        let id = entry.and_then(|entry| entry.operands.get(1)?.id_ref_any());
        let function = module
            .functions
            .iter()
            .find(|function| function.def_id() == id);
        let function = function.ok_or(format!("llc left out `{kernel}`"))?;
        let after = Reads::of(&steps(function, import));
        before
            .kept_in(after)
            .map_err(|fault| format!("in `{kernel}`, llc {fault}"))?;
    }
    Ok(())
}

fn steps(function: &Function, import: Option<&Operand>) -> Vec<Step<Word>> {
    let mut steps = Vec::new();
    for block in &function.blocks {
        steps.extend(block.label_id().map(Step::Label));
        for instruction in &block.instructions {
            match instruction.class.opcode {
                Op::ReadClockKHR => steps.push(Step::Read),
                Op::FunctionCall if instruction.operands.first() == import => {
                    steps.push(Step::Read)
                }
                // The condition is no label, and so leads nowhere.
                Op::Branch | Op::BranchConditional | Op::Switch => {
                    let ids = instruction.operands.iter().filter_map(Operand::id_ref_any);
                    steps.extend(ids.map(Step::Branch));
                }
                _ => (),
            }
        }
        steps.push(Step::Stop);
    }
    steps
}
