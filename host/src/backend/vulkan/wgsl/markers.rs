//! Puts the real instructions in place of the calls of `clock.wgsl`'s empty functions.

use devclock::wire::{NO_UNIT, UNIT_SPEC_ID};
use rspirv::dr::{Instruction, Module, Operand};
use rspirv::spirv::{Capability, Decoration, MemorySemantics, Op, Scope};

use super::super::reflect::id_at;
use super::super::rewrite::{add_global, code};

pub(super) fn replace(module: &mut Module) {
    let mut reads = false;
    for (name, scope) in [
        ("get_device_clock", Scope::Device),
        ("get_cycle_counter", Scope::Subgroup),
    ] {
        if let Some(marker) = take_function(module, name) {
            let scope = add_word(module, Op::Constant, scope as u32);
            replace_calls(module, marker, Op::ReadClockKHR, Operand::IdScope(scope));
            reads = true;
        }
    }
    let line = |op, operands| Instruction::new(op, None, None, operands);
    if reads {
        let capability = line(Op::Capability, vec![Capability::ShaderClockKHR.into()]);
        module.capabilities.push(capability);
        let extension = line(Op::Extension, vec!["SPV_KHR_shader_clock".into()]);
        module.extensions.push(extension);
    }
    // The same stand-in as in a Rust kernel, which loading turns into the SM's id where there is one.
    if let Some(marker) = take_function(module, "devclock_compute_unit") {
        let unit = Operand::IdRef(add_word(module, Op::SpecConstant, NO_UNIT));
        let operands = vec![unit.clone(), Decoration::SpecId.into(), UNIT_SPEC_ID.into()];
        module.annotations.push(line(Op::Decorate, operands));
        replace_calls(module, marker, Op::CopyObject, unit);
    }
    if let Some(marker) = take_function(module, "devclock_memory_barrier") {
        let order = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::UNIFORM_MEMORY;
        let [scope, order] =
            [Scope::Device as u32, order.bits()].map(|word| add_word(module, Op::Constant, word));
        let operands = vec![Operand::IdScope(scope), Operand::IdMemorySemantics(order)];
        calls(module, marker).for_each(|call| *call = line(Op::MemoryBarrier, operands.clone()));
    }
    module.debug_names.clear();
}

/// Removes a function, and returns the id that its calls use.
fn take_function(module: &mut Module, name: &str) -> Option<u32> {
    let name = Operand::from(name);
    let ids: Vec<Option<u32>> = (module.debug_names.iter())
        .filter(|line| line.operands.get(1) == Some(&name))
        .map(|line| id_at(line, 0))
        .collect();
    let mut functions = module.functions.iter();
    let at = functions.position(|function| ids.contains(&function.def_id()))?;
    module.functions.remove(at).def_id()
}

fn replace_calls(module: &mut Module, function: u32, op: Op, operand: Operand) {
    for line in calls(module, function) {
        *line = Instruction::new(op, line.result_type, line.result_id, vec![operand.clone()]);
    }
}

fn calls(module: &mut Module, function: u32) -> impl Iterator<Item = &mut Instruction> {
    code(module).filter(move |line| {
        line.class.opcode == Op::FunctionCall && id_at(line, 0) == Some(function)
    })
}

/// Adds a `u32` constant. SPIR-V allows one declaration of the type.
fn add_word(module: &mut Module, op: Op, value: u32) -> u32 {
    let unsigned = vec![Operand::from(32_u32), Operand::from(0_u32)];
    let declared = (module.types_global_values.iter())
        .find(|line| line.class.opcode == Op::TypeInt && line.operands == unsigned)
        .and_then(|line| line.result_id);
    let word = declared.unwrap_or_else(|| add_global(module, Op::TypeInt, None, unsigned));
    add_global(module, op, Some(word), vec![value.into()])
}
