//! Watches each `OpReadClockKHR` through spirv-opt.
//!
//! A marker goes before every read: a memory barrier that orders nothing, which no pass moves or
//! merges. Inlining, unrolling and the removal of dead code treat the two alike, so afterwards every
//! marker must still have its read, in the same block.

use rspirv::dr::{Builder, Instruction, Module, Operand};
use rspirv::spirv::{Op, Scope, Word};

/// Memory semantics with no defined bit, so that no barrier of the kernel's is taken for a marker.
const MARK: u32 = 1 << 30;

pub fn insert(module: &mut Module) {
    let mut builder = Builder::new_from_module(std::mem::take(module));
    let word = builder.type_int(32, 0);
    let scope = builder.constant_bit32(word, Scope::Invocation as u32);
    let mark = builder.constant_bit32(word, MARK);
    *module = builder.module();
    let operands = vec![Operand::IdScope(scope), Operand::IdMemorySemantics(mark)];
    let marker = Instruction::new(Op::MemoryBarrier, None, None, operands);
    for block in module
        .functions
        .iter_mut()
        .flat_map(|function| &mut function.blocks)
    {
        for instruction in std::mem::take(&mut block.instructions) {
            if instruction.class.opcode == Op::ReadClockKHR {
                block.instructions.push(marker.clone());
            }
            block.instructions.push(instruction);
        }
    }
}

pub fn check_and_remove(module: &mut Module) -> Result<(), String> {
    let is_mark = |constant: &&Instruction| {
        constant.class.opcode == Op::Constant && constant.operands == [Operand::LiteralBit32(MARK)]
    };
    let marks: Vec<Word> = (module.types_global_values.iter().filter(is_mark))
        .filter_map(|constant| constant.result_id)
        .collect();
    let is_marker = |instruction: &Instruction| {
        instruction.class.opcode == Op::MemoryBarrier
            && matches!(instruction.operands[..], [_, Operand::IdMemorySemantics(id)] if marks.contains(&id))
    };
    for function in &mut module.functions {
        let id = function.def_id().map(Operand::IdRef);
        let entry = module
            .entry_points
            .iter()
            .find(|entry| entry.operands.get(1) == id.as_ref());
        let name = entry.map_or("a function", |entry| {
            entry.operands[2].unwrap_literal_string()
        });
        for block in &mut function.blocks {
            let mut awaited = false;
            let paired = block.instructions.iter().all(|instruction| {
                let (marker, read) = (
                    is_marker(instruction),
                    instruction.class.opcode == Op::ReadClockKHR,
                );
                !(marker || read) || std::mem::replace(&mut awaited, marker) == read
            });
            if !paired || awaited {
                return Err(format!(
                    "in `{name}`, spirv-opt merged or hoisted a clock read"
                ));
            }
            block
                .instructions
                .retain(|instruction| !is_marker(instruction));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use rspirv::spirv::{ExecutionModel, FunctionControl};

    use super::*;

    /// A kernel with one read in its first block and two in its second.
    fn kernel() -> Module {
        let mut builder = Builder::new();
        let (void, word) = (builder.type_void(), builder.type_int(32, 0));
        let (pair, signature) = (
            builder.type_vector(word, 2),
            builder.type_function(void, []),
        );
        let scope = builder.constant_bit32(word, Scope::Device as u32);
        let function = builder
            .begin_function(void, None, FunctionControl::NONE, signature)
            .unwrap();
        for reads in [1, 2] {
            builder.begin_block(None).unwrap();
            for _ in 0..reads {
                builder.read_clock_khr(pair, None, scope).unwrap();
            }
            builder.ret().unwrap();
        }
        builder.end_function().unwrap();
        builder.entry_point(ExecutionModel::GLCompute, function, "k", []);
        builder.module()
    }

    #[test]
    fn untouched_reads_pass_and_lose_their_markers() {
        let mut module = kernel();
        insert(&mut module);
        assert_eq!(check_and_remove(&mut module), Ok(()));
        let blocks = |module: &Module| {
            Vec::from_iter(
                module.functions[0]
                    .blocks
                    .iter()
                    .map(|b| b.instructions.clone()),
            )
        };
        assert_eq!(blocks(&module), blocks(&kernel()));
    }

    #[test]
    fn a_merged_or_hoisted_read_fails() {
        for (read, hoist) in [(1, false), (3, false), (1, true), (3, true)] {
            let mut module = kernel();
            insert(&mut module);
            let blocks = &mut module.functions[0].blocks;
            let taken = blocks[1].instructions.remove(read);
            if hoist {
                blocks[0].instructions.insert(2, taken);
            }
            assert!(check_and_remove(&mut module).unwrap_err().contains("`k`"));
        }
    }
}
