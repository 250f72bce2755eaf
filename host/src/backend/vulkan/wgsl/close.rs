//! Closes the lane wherever an entry point ends. WGSL has no destructors, and an early return must
//! lose nothing.

use naga::valid::ModuleInfo;
use naga::{Block, Function, Handle, Module, Span, Statement};

/// Makes each entry point that uses the recorder call `devclock_close` last.
pub(super) fn at_every_exit(module: &mut Module, info: &ModuleInfo) {
    let named = |name: &Option<String>, wanted| name.as_deref() == Some(wanted);
    let mut functions = module.functions.iter();
    let close = functions.find(|(_, function)| named(&function.name, "devclock_close"));
    let mut variables = module.global_variables.iter();
    let state = variables.find(|(_, variable)| named(&variable.name, "devclock_lane"));
    let (Some((close, _)), Some((state, _))) = (close, state) else {
        return;
    };
    for (index, entry) in module.entry_points.iter_mut().enumerate() {
        if !info.get_entry_point(index)[state].is_empty() {
            // naga's front end has already ended every path with a return.
            before_exits(&mut entry.function.body, close);
        }
    }
}

fn before_exits(block: &mut Block, function: Handle<Function>) {
    for (mut statement, place) in std::mem::take(block).span_into_iter() {
        match &mut statement {
            Statement::Return { .. } | Statement::Kill => {
                let call = Statement::Call {
                    function,
                    arguments: Vec::new(),
                    result: None,
                };
                block.push(call, Span::UNDEFINED);
            }
            Statement::Block(body) | Statement::Loop { body, .. } => before_exits(body, function),
            Statement::If { accept, reject, .. } => {
                before_exits(accept, function);
                before_exits(reject, function);
            }
            Statement::Switch { cases, .. } => {
                for case in cases {
                    before_exits(&mut case.body, function);
                }
            }
            _ => {}
        }
        block.push(statement, place);
    }
}
