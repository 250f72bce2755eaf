//! What the page's script draws. Numbers are packed in flat arrays to keep the page small.

use std::cmp::Reverse;

use serde::Serialize;

use crate::capture::SpanKind;
use crate::report::axis::Axis;
use crate::report::curves::{Curve, curves};
use crate::report::format::{resolution_ns, visible};
use crate::report::layout::{self, Nester, Row};
use crate::report::palette::{self, LANE, OTHER, PAINTS};
use crate::report::raster::{Raster, rows_within};
use crate::report::{Summary, View};

/// Beyond this many spans or lanes the timeline is a summary.
pub const MOST_DRAWN: usize = 200_000;
const SUMMARY_ROWS: usize = 256;
const SUMMARY_CELLS: usize = 6_000;
const SUMMARY_LINES: usize = 4;
/// A summary repeats each line in every stretch, so only this many are kept apart.
const SUMMARY_STRETCHES: usize = 500;
const CURVE_POINTS: usize = 20_000;
/// Stands for a value that is not there.
const NONE: i64 = -1;

#[derive(Serialize)]
pub struct Data {
    pub summarised: bool,
    /// What was taken off every time, as text since it may not fit a float.
    origin: String,
    /// The trace's names, and after them the page's own.
    pub names: Vec<Name>,
    /// The names in the legend.
    legend: Vec<usize>,
    /// Number, name, start, end.
    launches: Vec<(usize, String, i64, i64)>,
    /// The times that hold all launches, and those to show first.
    whole: [i64; 2],
    first: [i64; 2],
    /// The host's spans and the launches: label and bars (name, level, start, end).
    strips: Vec<(&'static str, Vec<Bar>)>,
    /// Label, slots, resolution.
    rows: Vec<(String, usize, u64)>,
    /// For each lane: row, slot, index, launch, start, duration, levels, spans.
    lanes: Vec<i64>,
    /// For each span: name, level times 4 plus kind, start less the last one's, duration, payload.
    spans: Vec<i64>,
    /// Label, top, and steps (time, value).
    curves: Vec<(String, u32, Vec<Point>)>,
}

type Bar = (String, usize, i64, i64);
type Point = (i64, f64);

#[derive(Serialize)]
pub struct Name {
    text: String,
    pub colour: String,
}

/// A time as the page holds it. A span may begin before a window's origin.
fn since(origin: u64, ns: u64) -> i64 {
    ns.wrapping_sub(origin) as i64
}

impl Data {
    pub fn new(view: &View, summary: &Summary) -> Self {
        let origin = view.float_origin();
        let time = |ns| since(origin, ns);
        let paints = palette::paints(view.trace.names.len(), summary);
        let lanes = || view.each_launch().flat_map(|(_, l)| view.each_lane(l));
        let mut spans = lanes().flat_map(|(_, lane)| view.each_span(lane));
        let summarised = lanes().nth(MOST_DRAWN).is_some() || spans.nth(MOST_DRAWN).is_some();

        let names = view.trace.names.iter().zip(&paints).enumerate();
        let names = names.map(|(id, (name, &paint))| Name {
            text: visible(name),
            colour: match paint {
                OTHER if !summarised => format!("hsl({},45%,55%)", id * 137 % 360),
                _ => palette::colour(paint).to_owned(),
            },
        });
        let most = if summarised {
            SUMMARY_STRETCHES
        } else {
            usize::MAX
        };
        let axis = Axis::within(view, most);
        let (start, end) = (axis.time(0.0), axis.time(2.0));
        let typical = summary
            .typical_launch()
            .filter(|_| axis.stretches.len() > 1 && summary.launches.len() <= most);
        let first = typical.map_or([start, end], |l| [l.start_ns, l.start_ns + l.duration_ns]);
        let launches = (view.each_launch())
            .map(|(number, l)| (number, visible(&l.name), time(l.start_ns), time(l.end_ns)));
        let curves = curves(view).into_iter();
        let mut data = Self {
            summarised,
            origin: origin.to_string(),
            names: names.collect(),
            legend: Vec::new(),
            launches: launches.collect(),
            whole: [start, end].map(time),
            first: first.map(time),
            strips: strips(view, origin),
            rows: Vec::new(),
            lanes: Vec::new(),
            spans: Vec::new(),
            curves: (curves.map(|c| (c.label.clone(), c.top, points(&c, &axis, origin)))).collect(),
        };
        match summarised {
            true => data.add_summary(view, &axis, &paints, origin),
            false => data.add_spans(view, origin),
        }
        let mut drawn = vec![false; data.names.len()];
        (data.spans.iter().step_by(5)).for_each(|&name| drawn[name as usize] = true);
        let by_time = summary.spans.iter().map(|name| usize::from(name.id));
        let order = by_time.chain(0..drawn.len());
        data.legend = order.filter(|&id| std::mem::take(&mut drawn[id])).collect();
        data
    }

    /// Returns the row's number.
    fn add_row(&mut self, view: &View, row: &Row, slots: usize) -> i64 {
        let device = &view.trace.devices[row.device];
        let label = match view.trace.devices.len() {
            1 => row.label.clone(),
            _ => format!("{} {}", visible(&device.id), row.label),
        };
        self.rows
            .push((label, slots, resolution_ns(device.resolution_ps)));
        self.rows.len() as i64 - 1
    }

    fn add_spans(&mut self, view: &View, origin: u64) {
        let mut levels = Levels::default();
        for row in layout::rows(view) {
            let number = self.add_row(view, &row, row.slots.len());
            for (lanes, slot) in row.slots.iter().zip(0..) {
                for placed in lanes {
                    let lane = placed.lane;
                    let spans = || view.each_span(lane);
                    let (placed_levels, count) = levels.of(spans().map(|s| (s.start_ns, s.end_ns)));
                    let mut last = lane.start_ns;
                    for (span, level) in spans().zip(&placed_levels) {
                        let kind = match span.kind {
                            SpanKind::Span => 0,
                            SpanKind::Mark => 1,
                            SpanKind::Unclosed => 2,
                        };
                        self.spans.extend([
                            span.name.into(),
                            *level as i64 * 4 + kind,
                            since(std::mem::replace(&mut last, span.start_ns), span.start_ns),
                            span.duration_ns() as i64,
                            span.payload().map_or(NONE, i64::from),
                        ]);
                    }
                    self.lanes
                        .extend([number, slot, lane.index.into(), placed.launch as i64]);
                    let time = [
                        since(origin, lane.start_ns),
                        since(lane.start_ns, lane.end_ns),
                    ];
                    self.lanes.extend(time);
                    self.lanes
                        .extend([count as i64, placed_levels.len() as i64]);
                }
            }
        }
    }

    /// Each line of a raster becomes a lane without an index, and each run a span.
    fn add_summary(&mut self, view: &View, axis: &Axis, paints: &[usize], origin: u64) {
        let mut names = [0; PAINTS];
        paints
            .iter()
            .zip(0..)
            .for_each(|(&paint, id)| names[paint] = id);
        for (paint, text) in [(OTHER, "other names"), (LANE, "in no span shown")] {
            names[paint] = self.names.len() as i64;
            self.names.push(Name {
                text: text.into(),
                colour: palette::colour(paint).into(),
            });
        }
        let rows = rows_within(view, SUMMARY_ROWS);
        let mut raster = Raster {
            view,
            axis,
            paints,
            cells: SUMMARY_CELLS,
            lines: SUMMARY_LINES,
        };
        let drawn = loop {
            let drawn: Vec<_> = rows.iter().map(|row| raster.row(row)).collect();
            if drawn.iter().flatten().map(Vec::len).sum::<usize>() <= MOST_DRAWN || raster.cells < 4
            {
                break drawn;
            }
            raster.cells /= 4;
        };
        let place = |cell| cell as f64 / raster.cells as f64;
        for (row, lines) in rows.iter().zip(drawn) {
            let number = self.add_row(view, row, lines.len());
            for (runs, line) in lines.iter().zip(0..) {
                let (before, mut last) = (self.spans.len(), origin);
                for run in runs {
                    for time in axis.times(place(run.cells.start), place(run.cells.end)) {
                        let start = since(std::mem::replace(&mut last, time.start), time.start);
                        let ns = since(time.start, time.end);
                        self.spans.extend([names[run.paint], 0, start, ns, NONE]);
                    }
                }
                let count = (self.spans.len() - before) as i64 / 5;
                self.lanes
                    .extend([number, line, NONE, NONE, 0, self.whole[1], 1, count]);
            }
        }
    }
}

/// Stacks spans as in a flame chart, with those that cross others further down.
#[derive(Default)]
struct Levels(Nester);

impl Levels {
    /// Each span's level, and how many levels there are.
    fn of(&mut self, spans: impl Iterator<Item = (u64, u64)>) -> (Vec<usize>, usize) {
        self.0.clear();
        let places: Vec<_> = spans.map(|(start, end)| self.0.place(start, end)).collect();
        let mut used = places.clone();
        used.sort_unstable();
        used.dedup();
        let level = |place| used.partition_point(|other| other < place);
        (places.iter().map(level).collect(), used.len().max(1))
    }
}

fn strips(view: &View, origin: u64) -> Vec<(&'static str, Vec<Bar>)> {
    let bar = |name, level, start, end| (name, level, since(origin, start), since(origin, end));
    let mut host: Vec<_> = view.each_host_span().collect();
    host.sort_by_key(|span| (span.start_ns, Reverse(span.end_ns)));
    let (levels, _) = Levels::default().of(host.iter().map(|s| (s.start_ns, s.end_ns)));
    let host = (host.iter().zip(levels))
        .map(|(s, level)| bar(visible(&s.name), level, s.start_ns, s.end_ns));
    let launches = layout::launch_lines(view)
        .into_iter()
        .map(|((number, l), line)| {
            bar(
                format!("{number}: {}", visible(&l.name)),
                line,
                l.start_ns,
                l.end_ns,
            )
        });
    let mut strips: Vec<(_, Vec<Bar>)> =
        vec![("host", host.collect()), ("launch", launches.collect())];
    strips.retain(|(_, bars)| !bars.is_empty());
    strips
}

/// A curve's steps, or its means if they are fewer.
fn points(curve: &Curve, axis: &Axis, origin: u64) -> Vec<Point> {
    if curve.steps.len() <= CURVE_POINTS {
        let steps = curve.steps.iter();
        return steps
            .map(|&(ns, n)| (since(origin, ns), n.into()))
            .collect();
    }
    let mut points = Vec::new();
    for (cell, mean) in curve.means(axis, CURVE_POINTS).into_iter().enumerate() {
        let [from, to] = [cell, cell + 1].map(|cell| cell as f64 / CURVE_POINTS as f64);
        for time in axis.times(from, to) {
            let start = since(origin, time.start);
            points.pop_if(|last: &mut Point| last.0 == start);
            points.extend([
                (start, (mean * 10.0).round() / 10.0),
                (since(origin, time.end), 0.0),
            ]);
        }
    }
    points
}
