//! The colours of names.

use std::cmp::Reverse;

use super::Summary;

const COLOURS: [&str; 12] = [
    "#3d7dd8", "#f0922b", "#2fa87c", "#d9508a", "#8a66d6", "#d6bd2a", "#35b5d0", "#a3673c",
    "#86b83c", "#f29db4", "#27508f", "#1d6b5a",
];

/// The paint of the names that have no colour of their own.
pub const OTHER: usize = COLOURS.len();
/// The paint of a lane that is open and in no span.
pub const LANE: usize = OTHER + 1;
pub const PAINTS: usize = LANE + 1;

pub fn colour(paint: usize) -> &'static str {
    match paint {
        OTHER => "#7b8494",
        LANE => "#d3d8e0",
        _ => COLOURS[paint],
    }
}

/// Each name's paint. A few names take their colours in the order of their declaration, so that
/// two captures look alike. Of many names, those with the most time of their own get one.
pub fn paints(names: usize, summary: &Summary) -> Vec<usize> {
    if names <= OTHER {
        return (0..names).collect();
    }
    let mut ranked: Vec<_> = summary.spans.iter().collect();
    ranked.sort_by_key(|name| Reverse(name.self_ns));
    let mut paints = vec![OTHER; names];
    for (paint, name) in ranked.iter().take(OTHER).enumerate() {
        paints[usize::from(name.id)] = paint;
    }
    paints
}
