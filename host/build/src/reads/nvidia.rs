//! Follows clock reads from LLVM's IR through PTX to SASS.

use std::collections::{BTreeMap, HashSet};

use super::flow::{Reads, Step};

/// Each clock's register in PTX and in SASS. The halves' names begin the same way.
const CLOCKS: [(&str, &str); 2] = [("%globaltimer", "SR_GLOBALTIMER"), ("%clock", "SR_CLOCK")];

/// LLVM keeps every `asm` with a side effect in its place, and treats any other as arithmetic.
pub fn check_ir(ir: &str) -> Result<(), String> {
    let mut function = "";
    for line in ir.lines() {
        if line.starts_with("define ") {
            function = line
                .split(['@', '('])
                .find(|part| line.contains(&format!("@{part}(")))
                .unwrap_or(line);
        }
        let pure_asm = line
            .split_once(" asm ")
            .filter(|(head, tail)| head.contains("call ") && !tail.starts_with("sideeffect"));
        let clock =
            pure_asm.and_then(|(_, text)| CLOCKS.iter().find(|(name, _)| text.contains(name)));
        if let Some((clock, _)) = clock {
            return Err(format!(
                "`{function}` reads {clock} in a `pure` asm!, so LLVM merges such reads and hoists \
                 them out of loops; remove `pure`, or call devclock::get_device_clock()"
            ));
        }
    }
    Ok(())
}

/// Compares each kernel with what ptxas made of it.
pub fn check_sass(ptx: &str, sass: &str) -> Result<(), String> {
    for (in_ptx, in_sass) in CLOCKS {
        let after = sass_kernels(sass, in_sass);
        for (kernel, before) in ptx_statements(ptx) {
            let after = after
                .get(kernel)
                .ok_or(format!("ptxas left out `{kernel}`"))?;
            Reads::of(&ptx_steps(&before, in_ptx))
                .kept_in(Reads::of(after))
                .map_err(|fault| format!("in `{kernel}`, ptxas {fault} ({in_ptx})"))?;
        }
    }
    Ok(())
}

type Kernels<'a> = BTreeMap<&'a str, Vec<Step<&'a str>>>;

/// Splits `@guard opcode operands` into whether it has a guard, the opcode and the operands.
fn instruction(text: &str) -> (bool, &str, &str) {
    fn word(text: &str) -> (&str, &str) {
        let text = text.trim_matches(|c: char| c.is_whitespace() || "{}".contains(c));
        text.split_once(char::is_whitespace).unwrap_or((text, ""))
    }
    let (first, rest) = word(text);
    let guarded = first.starts_with('@');
    let (opcode, operands) = if guarded { word(rest) } else { (first, rest) };
    (
        guarded,
        opcode.split('.').next().unwrap_or(opcode),
        operands.trim(),
    )
}

/// Each kernel's statements, without comments.
fn ptx_statements(ptx: &str) -> BTreeMap<&str, Vec<&str>> {
    let mut kernels = BTreeMap::<_, Vec<_>>::new();
    let mut current = None;
    for line in ptx.lines().filter_map(|line| line.split("//").next()) {
        if let Some((_, name)) = line.split_once(".entry ") {
            current = name.split('(').next().map(str::trim);
        } else if line.contains(".func ") {
            current = None;
        }
        if let Some(kernel) = current {
            kernels.entry(kernel).or_default().extend(line.split(';'));
        }
    }
    kernels
}

fn split_label(statement: &str) -> (Option<&str>, &str) {
    match statement.split_once(':') {
        Some((label, rest)) if !rest.starts_with(':') => (Some(label.trim()), rest),
        _ => (None, statement),
    }
}

fn names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|name| !name.is_empty())
}

/// The registers that an instruction writes.
fn results(operands: &str) -> impl Iterator<Item = &str> {
    let end = if operands.starts_with('{') { '}' } else { ',' };
    names(operands.split(end).next().unwrap_or_default())
}

/// The registers that bear on a store or a branch. ptxas rightly drops a read into any other.
fn live_registers<'a>(statements: &[&'a str]) -> HashSet<&'a str> {
    let mut live = HashSet::new();
    loop {
        let known = live.len();
        for (_, statement) in statements
            .iter()
            .rev()
            .map(|statement| split_label(statement))
        {
            let (_, opcode, operands) = instruction(statement);
            if matches!(opcode, "st" | "atom" | "red" | "bra")
                || results(operands).any(|name| live.contains(name))
            {
                live.extend(names(statement));
            }
        }
        if live.len() == known {
            return live;
        }
    }
}

fn ptx_steps<'a>(statements: &[&'a str], clock: &str) -> Vec<Step<&'a str>> {
    let (live, mut steps) = (live_registers(statements), Vec::new());
    for (label, statement) in statements.iter().map(|statement| split_label(statement)) {
        steps.extend(label.map(Step::Label));
        let (guarded, opcode, operands) = instruction(statement);
        match opcode {
            "bra" => steps.push(Step::Branch(operands)),
            "mov"
                if operands.contains(clock)
                    && results(operands).any(|name| live.contains(name)) =>
            {
                steps.push(Step::Read)
            }
            _ => (),
        }
        if !guarded && matches!(opcode, "bra" | "ret" | "exit" | "trap") {
            steps.push(Step::Stop);
        }
    }
    steps
}

fn sass_kernels<'a>(sass: &'a str, clock: &str) -> Kernels<'a> {
    let mut kernels = Kernels::new();
    let mut current = "";
    for line in sass.lines().map(str::trim) {
        let label = line.strip_suffix(':');
        current = label
            .and_then(|label| label.strip_prefix(".text."))
            .unwrap_or(current);
        let steps = kernels.entry(current).or_default();
        steps.extend(label.map(Step::Label));
        let Some((_, text)) = line.split_once("*/") else {
            continue;
        };
        let (guarded, opcode, operands) = instruction(text.trim_end_matches([';', ' ']));
        if operands.contains(clock) {
            steps.push(Step::Read);
        }
        // A `BSSY` names where threads meet again, and goes nowhere. A `BRX` lists its targets.
        if matches!(opcode, "BRA" | "BRX" | "CALL") {
            let words = operands.split(['(', ')', ',', '"', ' ', '*']);
            steps.extend(
                words
                    .filter(|word| word.starts_with(['.', '$']))
                    .map(Step::Branch),
            );
        }
        let always_leaves =
            matches!(opcode, "EXIT" | "RET") || opcode == "BRA" && operands.starts_with('`');
        if always_leaves && !guarded {
            steps.push(Step::Stop);
        }
    }
    kernels
}

#[cfg(test)]
mod tests {
    use super::*;

    const PTX: &str = ".visible .entry k(\n)\n{\n$L1: // loop\n mov.u64 %rd1, %clock64;\n \
                       mov.u64 %rd2, %clock64;\n mov.u64 %unused, %clock64;\n \
                       sub.s64 %rd3, %rd2, %rd1;\n st.global.u64 [%rd4], %rd3;\n @%p1 bra $L1;\n ret;\n}";
    const READ: &str = "/*0010*/ CS2R R2, SR_CLOCKLO ;";
    const BACK: &str = "/*0020*/ @P0 BRA `(.L_x_0) ;\n/*0030*/ EXIT ;";

    #[test]
    fn faults_in_sass_name_the_kernel() {
        let check = |body: String| check_sass(PTX, &format!(".text.k:\n{body}"));
        assert_eq!(check(format!(".L_x_0:\n{READ}\n{READ}\n{BACK}")), Ok(()));
        let merged = check(format!(".L_x_0:\n{READ}\n{BACK}")).unwrap_err();
        assert_eq!(
            merged,
            "in `k`, ptxas merged clock reads: 2 became 1 (%clock)"
        );
        let hoisted = check(format!("{READ}\n.L_x_0:\n{READ}\n{BACK}")).unwrap_err();
        assert!(hoisted.contains("hoisted"), "{hoisted}");
    }
}
