//! A timeline of bounded size, however many spans it shows.
//!
//! A line is cut into cells. A cell in which any lane was open is painted, so a lone slow lane
//! always shows. Where several names share cells they take turns, in proportion to their time.

use std::cmp::Reverse;
use std::ops::Range;

use super::View;
use super::axis::Axis;
use super::layout::{self, Placed, Row};
use super::palette::{LANE, PAINTS};
use crate::capture::SpanKind;

/// Cells of one paint, side by side.
pub struct Run {
    pub cells: Range<usize>,
    pub paint: usize,
}

pub struct Raster<'a> {
    pub view: &'a View<'a>,
    pub axis: &'a Axis,
    /// Each name's paint.
    pub paints: &'a [usize],
    pub cells: usize,
    /// The most lines in a row.
    pub lines: usize,
}

/// The view's rows, with neighbours joined until a device has at most its share of `most`.
pub fn rows_within<'a>(view: &View<'a>, most: usize) -> Vec<Row<'a>> {
    let rows = layout::rows(view);
    let together = rows.len().div_ceil(most);
    let mut rows = rows.into_iter().peekable();
    let mut joined = Vec::new();
    while let Some(mut row) = rows.next() {
        let mut last = None;
        for _ in 1..together {
            let Some(next) = rows.next_if(|next| next.device == row.device) else {
                break;
            };
            row.slots.extend(next.slots);
            last = Some(next.label);
        }
        if let Some(number) = last.as_ref().and_then(|label| label.rsplit(' ').next()) {
            row.label = format!("{}–{number}", row.label);
        }
        // Slots that are as full then share a line, so that a few long ones do not fill the row.
        row.slots.sort_by_key(|slot| {
            Reverse(
                slot.iter()
                    .map(|p| p.lane.end_ns.saturating_sub(p.lane.start_ns))
                    .fold(0, u64::saturating_add),
            )
        });
        joined.push(row);
    }
    joined
}

impl Raster<'_> {
    /// The lines of one row. Its slots share them if there are too few.
    pub fn row(&self, row: &Row) -> Vec<Vec<Run>> {
        let (slots, lines) = (row.slots.len(), self.lines.min(row.slots.len()));
        let line = |line| self.line(&row.slots[line * slots / lines..(line + 1) * slots / lines]);
        (0..lines).map(line).collect()
    }

    fn line(&self, slots: &[Vec<Placed>]) -> Vec<Run> {
        let mut shares = vec![[0.0; PAINTS]; self.cells];
        let mut open = Vec::new();
        for placed in slots.iter().flatten() {
            self.flatten(placed, &mut open, |paint, from, to| {
                for (cell, part) in self.axis.cells(from..to, self.cells) {
                    shares[cell][paint] += part;
                }
            });
        }
        take_turns(&shares)
    }

    /// Cuts a lane into stretches, each painted by the open span that began last.
    fn flatten(
        &self,
        placed: &Placed,
        open: &mut Vec<(u64, usize)>,
        mut stretch: impl FnMut(usize, u64, u64),
    ) {
        let lane = placed.lane;
        let mut now = lane.start_ns;
        let mut advance = |open: &mut Vec<(u64, usize)>, until: u64| {
            while let Some(&(end, paint)) = open.last() {
                if end.min(until) > now {
                    stretch(paint, now, end.min(until));
                    now = end.min(until);
                }
                if end > until {
                    break;
                }
                open.pop();
            }
            now = now.max(until);
        };
        open.clear();
        open.push((lane.end_ns, LANE));
        let spans = self.view.each_span(lane);
        for span in spans.filter(|span| span.kind == SpanKind::Span) {
            advance(open, span.start_ns);
            open.push((span.end_ns, self.paints[usize::from(span.name)]));
        }
        advance(open, u64::MAX);
    }
}

/// Gives each cell to one of the paints in it: the one that is owed most.
fn take_turns(shares: &[[f64; PAINTS]]) -> Vec<Run> {
    /// A paint stays until another is owed this many cells more, which keeps the runs few.
    const STAY: f64 = 1.0;
    let mut owed = [0.0; PAINTS];
    let mut runs: Vec<Run> = Vec::new();
    for (cell, shares) in shares.iter().enumerate() {
        let sum: f64 = shares.iter().sum();
        let present = || (0..PAINTS).filter(|&paint| shares[paint] > 0.0);
        present().for_each(|paint| owed[paint] += shares[paint] / sum);
        let last = runs.last_mut().filter(|run| run.cells.end == cell);
        let staying = last.as_ref().map(|run| run.paint);
        let claim = |&paint: &usize| owed[paint] + if staying == Some(paint) { STAY } else { 0.0 };
        let Some(paint) = present().max_by(|a, b| claim(a).total_cmp(&claim(b))) else {
            continue;
        };
        owed[paint] -= 1.0;
        match last {
            Some(run) if run.paint == paint => run.cells.end += 1,
            _ => runs.push(Run {
                cells: cell..cell + 1,
                paint,
            }),
        }
    }
    runs
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::capture::Trace;
    use crate::report::testing::Builder;

    /// The cells of each paint when a whole unit is one line of 100.
    fn painted(trace: &Trace) -> [usize; PAINTS] {
        let view = View::new(trace);
        let axis = Axis::new(&view);
        let raster = Raster {
            view: &view,
            axis: &axis,
            paints: &[0, 1],
            cells: 100,
            lines: 1,
        };
        let mut cells = [0; PAINTS];
        for run in &raster.row(&rows_within(&view, 1)[0])[0] {
            cells[run.paint] += run.cells.len();
        }
        cells
    }

    #[test]
    fn names_finer_than_a_cell_keep_their_proportion() {
        let mut spans = vec![("outer", 0, 100_000)];
        spans.extend((0..10_000).map(|i| ("inner", i * 10, i * 10 + 3)));
        let cells = painted(&Builder::new().lane(0, &spans).build());
        assert!(
            cells[1].abs_diff(30) <= 1 && cells[0] + cells[1] == 100,
            "{cells:?}"
        );
    }

    #[test]
    fn one_slow_lane_among_many_shows() {
        let quick = (0..500).fold(Builder::new(), |b, unit| b.lane(unit, &[("a", 0, 100)]));
        let cells = painted(&quick.lane(7, &[("b", 0, 1000)]).build());
        assert!(cells[1].abs_diff(90) <= 1, "{cells:?}");
    }
}
