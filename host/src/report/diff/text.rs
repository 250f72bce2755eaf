//! A comparison for a terminal.

use std::io::{self, BufWriter, Write};

use super::{Basis, Change, Diff, Verdict};
use crate::report::format::{Time, grouped, visible};
use crate::report::table::{Table, optional};

impl Diff {
    /// Writes the comparison for a terminal.
    ///
    /// # Errors
    /// If `out` fails.
    pub fn write_text(&self, out: impl Write) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        let all = || self.kernels.iter().chain(&self.spans);
        if self.kernels.is_empty() {
            writeln!(out, "Nothing to compare: a side recorded no launch.")?;
        } else if all().any(|change| change.noise_ns.is_some()) {
            writeln!(
                out,
                "Times are means over launches, and the noise is a 95% interval."
            )?;
        }
        if all().any(|change| change.noise_ns.is_none()) {
            writeln!(
                out,
                "With one launch on a side the noise is unknown: record several."
            )?;
        }
        table("Duration of a launch", "lanes", &self.kernels).write_text(&mut out)?;
        let title = match self.basis {
            Basis::TotalPerLaunch => "Total time of a name in a launch",
            Basis::MeanPerSpan => "Mean time of a span",
        };
        table(title, "spans", &self.spans).write_text(&mut out)?;

        let lists = [("Only after", &self.added), ("Only before", &self.removed)];
        let lists = lists.iter().filter(|(_, names)| !names.is_empty());
        let lines = lists.map(|(when, names)| format!("{when}: {}", names.join(", ")));
        for (at, line) in lines.chain(self.notes.iter().cloned()).enumerate() {
            writeln!(out, "{}{}", if at == 0 { "\n" } else { "" }, visible(&line))?;
        }
        out.flush()
    }
}

fn table(title: &str, counted: &'static str, changes: &[Change]) -> Table {
    let pair = |before: f64, after: f64| match [before, after].map(|n| n.round() as u64) {
        [before, after] if before == after => grouped(before),
        [before, after] => format!("{} -> {}", grouped(before), grouped(after)),
    };
    let rows = changes.iter().map(|change| {
        let (before, after) = (&change.before, &change.after);
        let verdict = match change.verdict {
            Verdict::Faster => "faster",
            Verdict::Slower => "slower",
            Verdict::WithinNoise => "within noise",
            Verdict::NoiseUnknown => "noise unknown",
        };
        vec![
            change.name.clone(),
            pair(before.launches as f64, after.launches as f64),
            pair(before.count, after.count),
            before.shown.clone(),
            after.shown.clone(),
            change.signed(),
            optional(change.noise()),
            verdict.to_owned(),
        ]
    });
    let headings = [
        "<name", "launches", counted, "before", "after", "change", "noise", "<",
    ];
    Table::new(title, &headings, rows)
}

impl Change {
    /// A length of time as a share of the time before, or as itself if that was zero.
    fn relative(&self, ns: f64) -> String {
        match self.change_percent {
            Some(_) => format!("{:.1}%", ns / self.before.mean_ns * 100.0),
            None => Time::short(ns.round() as u64).to_string(),
        }
    }

    fn signed(&self) -> String {
        let sign = if self.delta_ns() < 0.0 { '-' } else { '+' };
        format!("{sign}{}", self.relative(self.delta_ns().abs()))
    }

    fn noise(&self) -> Option<String> {
        Some(format!("±{}", self.relative(self.noise_ns?)))
    }

    pub(super) fn in_words(&self) -> String {
        let noise = self.noise().unwrap_or_else(|| "noise unknown".into());
        format!("{} ({noise})", self.signed())
    }
}
