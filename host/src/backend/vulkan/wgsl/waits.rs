//! `devclock_wait_for(value)` for a value of any type, though WGSL has no generic functions.
//!
//! Each call is first parsed as a variable's declaration, which tells the value's type. Then it gets a
//! function of its own for that type.

use naga::common::wgsl::TypeContext;
use naga::{ArraySize, Handle, Module, Scalar, ScalarKind, Type, TypeInner};

use crate::backend::DeviceError;

pub(super) const FUNCTION: &str = "devclock_wait_for";
/// A value of more numbers than this is not in registers.
const MOST_NUMBERS: usize = 256;

/// What stands for call `number` in the first parse.
pub(super) fn declaration(number: usize) -> String {
    format!("var {}=", name(number))
}

/// What stands for it afterwards.
pub(super) fn name(number: usize) -> String {
    format!("devclock_w{number}")
}

/// The functions for `calls` calls, whose declarations are in `module`.
pub(super) fn functions(module: &Module, calls: usize) -> Result<String, DeviceError> {
    let entries = module.entry_points.iter().map(|entry| &entry.function);
    let functions = module
        .functions
        .iter()
        .map(|(_, function)| function)
        .chain(entries);
    let variables: Vec<_> = functions
        .flat_map(|function| function.local_variables.iter())
        .collect();
    let function = |number: usize| {
        let name = name(number);
        let (_, variable) = variables
            .iter()
            .find(|(_, variable)| variable.name.as_ref() == Some(&name))?;
        let mut words = Vec::new();
        gather(module, variable.ty, "value", &mut words)?;
        let ty = module.to_ctx().type_to_string(variable.ty);
        let body: String = words
            .iter()
            .map(|word| format!("word ^= {word}; "))
            .collect();
        Some(format!(
            "fn {name}(value: {ty}) {{ var word = 0u; {body}devclock_wait(word); }}\n"
        ))
    };
    (0..calls).map(function).collect::<Option<_>>().ok_or_else(|| {
        DeviceError::Module(format!(
            "`{FUNCTION}` takes one number, vector, matrix, array or struct, of up to {MOST_NUMBERS} numbers"
        ))
    })
}

/// Adds a `u32` expression for each number in `value`.
fn gather(module: &Module, ty: Handle<Type>, value: &str, words: &mut Vec<String>) -> Option<()> {
    let parts = |value: &str, count: u32| {
        let value = value.to_owned();
        (0..count).map(move |at| format!("{value}[{at}]"))
    };
    match &module.types[ty].inner {
        TypeInner::Scalar(scalar) => words.push(word(*scalar, value)),
        TypeInner::Vector { size, scalar } => {
            words.extend(parts(value, *size as u32).map(|part| word(*scalar, &part)));
        }
        TypeInner::Matrix {
            columns,
            rows,
            scalar,
        } => {
            let cells =
                parts(value, *columns as u32).flat_map(|column| parts(&column, *rows as u32));
            words.extend(cells.map(|cell| word(*scalar, &cell)));
        }
        TypeInner::Array {
            base,
            size: ArraySize::Constant(count),
            ..
        } => {
            parts(value, count.get()).try_for_each(|part| gather(module, *base, &part, words))?;
        }
        TypeInner::Struct { members, .. } => {
            for member in members {
                gather(
                    module,
                    member.ty,
                    &format!("{value}.{}", member.name.as_ref()?),
                    words,
                )?;
            }
        }
        _ => return None,
    }
    (words.len() <= MOST_NUMBERS).then_some(())
}

fn word(scalar: Scalar, value: &str) -> String {
    match (scalar.kind, scalar.width) {
        (ScalarKind::Float, _) => format!("bitcast<u32>(f32({value}))"),
        (_, 8) => format!("u32({value}) ^ u32({value} >> 32u)"),
        _ => format!("u32({value})"),
    }
}
