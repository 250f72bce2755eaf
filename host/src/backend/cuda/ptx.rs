//! Reads the kernels' signatures from PTX, because the driver does not check a launch's arguments,
//! and lowers the built-in module's target.

/// `text` with `sm_50` as its target, which Maxwell and Pascal take. The instructions stay as they
/// are, so this is only for the built-in module, which a test assembles for both.
pub(super) fn for_maxwell(text: &str) -> String {
    text.replacen("\n.target sm_70", "\n.target sm_50", 1)
}

#[derive(Debug, PartialEq)]
pub(super) struct Entry {
    pub name: String,
    /// The size of each parameter, unless one has a form that is not known here.
    pub parameters: Option<Vec<usize>>,
}

pub(super) fn entries(text: &str) -> Vec<Entry> {
    let lines = text.lines().filter_map(|line| line.split("//").next());
    let code = lines.collect::<Vec<_>>().join(" ");
    code.split(".entry").skip(1).filter_map(entry).collect()
}

fn entry(declaration: &str) -> Option<Entry> {
    let head = declaration.split([')', '{', ';']).next()?;
    let (name, list) = head.split_once('(').unwrap_or((head, ""));
    let parameters = list.split(',').filter(|text| !text.trim().is_empty());
    Some(Entry {
        name: name.split_whitespace().next()?.into(),
        parameters: parameters.map(size).collect(),
    })
}

/// The bytes of a parameter such as `.param .u32 n` or `.param .align 8 .b8 pair[16]`.
fn size(parameter: &str) -> Option<usize> {
    let bits: usize = parameter.split_whitespace().find_map(|word| {
        let digits = word.strip_prefix('.')?.strip_prefix(['b', 'u', 's', 'f'])?;
        digits.parse().ok()
    })?;
    let count = match parameter.split_once('[') {
        Some((_, rest)) => rest.split(']').next()?.trim().parse().ok()?,
        None => 1,
    };
    (bits / 8).checked_mul(count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signatures_are_read_and_comments_are_not() {
        let text = "// .entry ghost()\n.visible .entry a(\n.param .u64 .ptr .align 1 p,\n\
                    .param .f32 x, // , more\n.param .align 8 .b8 pair[16]\n)\n{ }\n\
                    .entry b() { }\n.entry c(.param .texref t) {}";
        let found: Vec<_> = entries(text)
            .into_iter()
            .map(|e| (e.name, e.parameters))
            .collect();
        let expected = [
            ("a", Some(vec![8, 4, 16])),
            ("b", Some(vec![])),
            ("c", None),
        ];
        assert_eq!(
            found,
            expected.map(|(name, sizes)| (name.to_owned(), sizes))
        );
    }
}
