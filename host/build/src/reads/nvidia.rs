//! Follows clock reads from LLVM's IR through PTX to SASS.

use std::collections::BTreeMap;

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
        for (kernel, before) in ptx_kernels(ptx, in_ptx) {
            let after = after
                .get(kernel)
                .ok_or(format!("ptxas left out `{kernel}`"))?;
            Reads::of(&before)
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

fn ptx_kernels<'a>(ptx: &'a str, clock: &str) -> Kernels<'a> {
    let mut kernels = Kernels::new();
    let mut current = None;
    for line in ptx.lines().filter_map(|line| line.split("//").next()) {
        if let Some((_, name)) = line.split_once(".entry ") {
            current = name.split('(').next().map(str::trim);
        } else if line.contains(".func ") {
            current = None;
        }
        let Some(kernel) = current else { continue };
        let steps = kernels.entry(kernel).or_default();
        for statement in line.split(';') {
            let labelled = statement
                .split_once(':')
                .filter(|(_, rest)| !rest.starts_with(':'));
            steps.extend(labelled.map(|(label, _)| Step::Label(label.trim())));
            let (guarded, opcode, operands) =
                instruction(labelled.map_or(statement, |(_, rest)| rest));
            match opcode {
                "bra" => steps.push(Step::Branch(operands)),
                "mov" if operands.contains(clock) => steps.push(Step::Read),
                _ => (),
            }
            if !guarded && matches!(opcode, "bra" | "ret" | "exit" | "trap") {
                steps.push(Step::Stop);
            }
        }
    }
    kernels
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
                       mov.u64 %rd2, %clock64;\n @%p1 bra $L1;\n ret;\n}";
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
