//! The bars above the picture's rows: the host's spans and the launches.

use super::{CHAR, END, LEFT, Picture};
use crate::report::format::shortened;
use crate::report::layout::launch_lines;

/// A start, an end and a name.
type Bar = (u64, u64, String);

/// Bars whose edges are nearer than this many pixels are drawn as one.
const NEAR: f64 = 3.0;

impl Picture<'_> {
    /// A line for the host's spans, and one for each launch that ran at once.
    pub(super) fn strips(&mut self) {
        let mut host: Vec<Bar> = (self.view.each_host_span())
            .map(|span| (span.start_ns, span.end_ns, span.name.clone()))
            .collect();
        host.sort_by_key(|&(start, end, _)| (start, !end));
        self.strip("host", host);
        let mut lines: Vec<Vec<Bar>> = Vec::new();
        for ((number, launch), line) in launch_lines(self.view) {
            lines.resize_with(lines.len().max(line + 1), Vec::new);
            let name = format!("{number}: {}", launch.name);
            lines[line].push((launch.start_ns, launch.end_ns, name));
        }
        for bars in lines {
            self.strip("launch", bars);
        }
    }

    /// Draws bars that are sorted by their start, if any of them shows.
    fn strip(&mut self, label: &str, bars: Vec<Bar>) {
        let (mut path, mut names, mut last) = (String::new(), Vec::new(), (f64::MIN, f64::MIN));
        for (start, end, name) in bars {
            let (from, to) = (self.x(self.axis.next_shown(start)), self.x(end));
            if to <= from || from < last.0 + NEAR && to < last.1 + NEAR {
                continue;
            }
            last = (from, to);
            let width = (to - from - 1.0).max(1.0);
            path += &format!("M{from:.0} {}h{width:.0}", self.y + 8.0);
            if let columns @ 4.. = ((to - from) / CHAR) as usize {
                names.push((from, shortened(&name, columns - 2)));
            }
        }
        if path.is_empty() {
            return;
        }
        self.stroke(&path, "#e4e8ee", 16.0);
        for (from, name) in names {
            self.text(from + 4.0, self.y + 12.0, "", &name);
        }
        self.text(LEFT - 8.0, self.y + 12.0, END, label);
        self.y += 20.0;
    }
}
