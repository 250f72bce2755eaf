//! Captures of any size, made without a GPU.

use devclock::wire::{self, v2};
use devclock::{Lane, Recorder, SpanBuffer};
use devclock_host::capture::{Calibration, Capture, Layout};

devclock::span_names! { mod names { TILE = "tile", LOAD = "load", MULTIPLY = "multiply", STORE = "store" } }

const UNITS: u32 = 132;
const SINCE_1970: u64 = 1_700_000_000_000_000_000;

/// `spans` spans in lanes of `per_lane`, a multiple of 4: tiles with a payload and three children.
///
/// The real recorder writes them on the CPU. Its anchors are then given a device clock of their own,
/// with steps of 32 ns, so that they decode as a GPU's do.
pub fn capture(spans: u32, per_lane: u32) -> anyhow::Result<Capture> {
    let lanes = spans / per_lane;
    let layout = Layout::new(lanes, per_lane)?;
    let mut words = layout.words();
    for lane in 0..lanes {
        let mut recorder = Recorder::new(SpanBuffer::new(&mut words), Lane::new(lane, true));
        for tile in 0..per_lane / 4 {
            recorder.span(names::TILE.with(tile), |recorder| {
                for part in [names::LOAD, names::MULTIPLY, names::STORE] {
                    recorder.span(part, |_| ());
                }
            });
        }
    }
    let stride = wire::lane_stride(per_lane, 0) as usize;
    let all = words[wire::HEADER_WORDS as usize..].chunks_exact_mut(stride);
    for (index, lane) in (0..).zip(all) {
        let header = &mut lane[v2::header_start(per_lane) as usize..];
        let [who, opening, closing] = [v2::WHO, v2::OPENING, v2::CLOSING].map(|at| at as usize);
        let unit = index % UNITS;
        header[who] = header[who] & !(v2::UNIT_MASK << v2::UNIT_SHIFT) | unit << v2::UNIT_SHIFT;
        header[closing + 1] = header[closing + 1] & !v2::UNIT_MASK | unit;
        let [first, last] = [opening, closing].map(|at| {
            let cycles = u64::from(header[at + 1] >> 16) << 32 | u64::from(header[at]);
            SINCE_1970 + cycles / 2 / 32 * 32
        });
        header[opening + 2..][..2].copy_from_slice(&[first as u32, (first >> 32) as u32]);
        header[closing + 2] = last as u32;
        header[closing + 3] = ((last >> 32) as u32) << 16 | header[closing + 3] & 0xFFFF;
    }
    let mut capture = Capture::new(Calibration::nvidia("a synthetic GPU"));
    capture.add("tiles", names::ALL, layout, &words)?;
    Ok(capture)
}
