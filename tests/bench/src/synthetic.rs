//! Captures of any size, made without a GPU.

use devclock::{Lane, Recorder, SpanBuffer, wire};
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
    let layout = Layout::new(lanes, per_lane)?.with_anchors(0)?;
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
        lane[wire::LANE_UNIT as usize] = index % UNITS;
        lane[wire::LANE_LAST_UNIT as usize] = index % UNITS;
        for anchor in [wire::LANE_FIRST_ANCHOR, wire::LANE_LAST_ANCHOR] {
            let anchor = &mut lane[anchor as usize..][..4];
            let cycles = u64::from(anchor[1]) << 32 | u64::from(anchor[0]);
            let ns = SINCE_1970 + cycles / 2 / 32 * 32;
            anchor[2..].copy_from_slice(&[ns as u32, (ns >> 32) as u32]);
        }
    }
    let mut capture = Capture::new(Calibration::nvidia("a synthetic GPU"));
    capture.add("tiles", names::ALL, layout, &words)?;
    Ok(capture)
}
