//! Just enough reading of the text that LLVM prints.

use std::collections::BTreeMap;

use crate::reads::flow::{Reads, Step};

/// A line's tokens, without its comment. A name keeps its sigil, and a string its quotes.
pub fn tokens(line: &str) -> Vec<&str> {
    let in_word = |c: char| c.is_ascii_alphanumeric() || "%@!#$._-+".contains(c);
    let (mut tokens, mut rest) = (Vec::new(), line.trim_start());
    while let Some(first) = rest.chars().next().filter(|&first| first != ';') {
        let mut end = rest.find(|c| !in_word(c)).unwrap_or(rest.len());
        if let Some(string) = rest[end..].strip_prefix('"') {
            end = string
                .find('"')
                .map_or(rest.len(), |length| end + length + 2);
        }
        let (token, after) = rest.split_at(end.max(first.len_utf8()));
        tokens.push(token);
        rest = after.trim_start();
    }
    tokens
}

/// Makes a line of tokens again. LLVM wants a label and its colon to touch.
pub fn join(tokens: &[impl AsRef<str>]) -> String {
    let spaced = tokens
        .iter()
        .map(AsRef::as_ref)
        .flat_map(|token| [if token == ":" { "" } else { " " }, token]);
    spaced.skip(1).collect()
}

/// The first global that the tokens name, with its `@`: what a line defines, declares or calls.
pub fn global<'a>(tokens: &[&'a str]) -> Option<&'a str> {
    tokens.iter().copied().find(|token| token.starts_with('@'))
}

/// Splits at the commas that no bracket encloses, up to the bracket that closes the list.
pub fn list<'a, 't>(tokens: &'a [&'t str]) -> Vec<&'a [&'t str]> {
    let (mut items, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, &token) in tokens.iter().enumerate() {
        match token {
            "(" | "[" | "{" | "<" => depth += 1,
            ")" | "]" | "}" | ">" => depth -= 1,
            _ => (),
        }
        if depth < 0 || depth == 0 && token == "," {
            items.extend((start < at).then(|| &tokens[start..at]));
            start = at + 1;
        }
        if depth < 0 {
            break;
        }
    }
    items
}

/// Where each function calls `clock`.
pub fn flows(ir: &str, clock: &str) -> BTreeMap<String, Reads> {
    let mut functions = Vec::new();
    let mut inside = false;
    for line in ir.lines() {
        let tokens = tokens(line);
        if let (["define", ..], Some(name)) = (&tokens[..], global(&tokens)) {
            functions.push((name.trim_matches(['@', '"']), Vec::new()));
            inside = true;
        }
        inside &= line != "}";
        let Some((_, steps)) = functions.last_mut().filter(|_| inside) else {
            continue;
        };
        if let [label, ":"] = tokens[..] {
            // No block runs on into the next.
            steps.extend((!steps.is_empty()).then_some(Step::Stop));
            steps.push(Step::Label(label));
        }
        steps.extend(
            global(&tokens)
                .filter(|name| &name[1..] == clock)
                .map(|_| Step::Read),
        );
        let targets = tokens.windows(2).filter(|pair| pair[0] == "label");
        steps.extend(targets.map(|pair| Step::Branch(pair[1].trim_start_matches('%'))));
    }
    functions
        .iter()
        .map(|(name, steps)| (name.to_string(), Reads::of(steps)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_and_comments_hide_their_words() {
        let found = tokens(r#"  %"a ptr" = call ptr @f([2 x i8] c"; é") ; ptr"#);
        let expected = r#"%"a ptr"|=|call|ptr|@f|(|[|2|x|i8|]|c"; é"|)"#;
        assert_eq!(found.join("|"), expected);
    }

    #[test]
    fn a_list_ends_at_its_own_bracket() {
        let tokens = tokens("ptr captures(a, b) %p, { i8, i8 } %q) #0, more");
        let last = Vec::from_iter(list(&tokens).iter().map(|item| item[item.len() - 1]));
        assert_eq!(last, ["%p", "%q"]);
    }
}
