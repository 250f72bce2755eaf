//! A device's clocks: its calibration, with the gaps filled from its anchors.

use devclock::wire;

use super::launch::Launch;
use crate::capture::Calibration;
use crate::capture::calibration::Counter;
use crate::format::lane::Readings;
use crate::time::{Rate, Slope, Width};

/// An anchor's readings are this near when they come from one counter.
const SAME_COUNTER_TICKS: u64 = 1 << 14;
/// No clock is known to move by more than this at a time.
const COARSEST_STEP: u64 = 1024;
/// No GPU's core clock is known to be this many GHz.
const FASTEST_GHZ: u64 = 4;
/// Among so many differences, one in eight may be damaged without hiding the step.
const ENOUGH_DIFFERENCES: u64 = 16;

/// How cycles become time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Timing {
    /// Anchors tie each lane's cycles to the device clock.
    Anchored,
    /// The cycle counter is the device clock.
    OneCounter,
    /// There is no device clock.
    Unaligned,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Clocks {
    pub timing: Timing,
    /// The device clock's width, or without one the cycle counter's. So too for the next four.
    pub width: Width,
    pub rate: Option<Rate>,
    pub rate_from_host: bool,
    /// Whether the rate is only the cycle counter's nominal one.
    pub rate_is_nominal: bool,
    pub step_ticks: u64,
    pub cycle_width: Width,
    pub cycle_counter: Counter,
    /// What passes between two reads that follow each other, where that was measured.
    pub read_ns: u64,
}

/// What the first and last anchors of all lanes show.
#[derive(Default)]
struct Evidence {
    lanes: u64,
    without_device_clock: u64,
    one_counter: u64,
    /// All readings, combined by "or".
    cycles: u64,
    ticks: u64,
    /// The greatest common divisor of the device clock's differences.
    divisor: u64,
    /// How many of those differences are a multiple of each power of two, zero aside.
    multiples: [u64; COARSEST_STEP.ilog2() as usize + 1],
}

fn gcd(mut a: u64, mut b: u64) -> u64 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

impl Evidence {
    fn gather(launches: &[Launch], find_step: bool) -> Self {
        let (mut seen, mut previous) = (Self::default(), None);
        for lane in launches.iter().flat_map(|launch| launch.lanes()) {
            let anchors = [lane.first, lane.last.unwrap_or(lane.first)];
            let near = |at: &Readings| at.cycles.abs_diff(at.ticks) < SAME_COUNTER_TICKS;
            seen.lanes += 1;
            seen.without_device_clock += u64::from(lane.is(wire::MODE_NO_DEVICE_CLOCK));
            seen.one_counter += u64::from(anchors.iter().all(near));
            for anchor in anchors {
                seen.cycles |= anchor.cycles;
                seen.ticks |= anchor.ticks;
                if let Some(before) = previous.replace(anchor.ticks).filter(|_| find_step) {
                    seen.add_difference(anchor.ticks.abs_diff(before));
                }
            }
        }
        seen
    }

    fn add_difference(&mut self, ticks: u64) {
        if ticks != 0 {
            self.divisor = gcd(ticks, self.divisor);
            let powers = ticks.trailing_zeros() as usize + 1;
            (self.multiples.iter_mut().take(powers)).for_each(|count| *count += 1);
        }
    }

    /// With few readings the divisor is a multiple of the step, and steps are powers of two.
    fn step_ticks(&self) -> u64 {
        let of_all = match self.divisor {
            1..=COARSEST_STEP => self.divisor,
            divisor => 1 << (divisor | COARSEST_STEP).trailing_zeros(),
        };
        let all = self.multiples[0];
        let most = |&count: &u64| all >= ENOUGH_DIFFERENCES && count >= all - all / 8;
        of_all.max(1 << self.multiples.iter().rposition(most).unwrap_or(0))
    }
}

/// The `known` width, or else the first of the `usual` ones that holds all `readings`.
fn width(known: Option<Width>, usual: &[u32], readings: u64) -> Width {
    let narrow = usual.iter().find(|&bits| readings >> bits == 0);
    let narrow = narrow.and_then(|&bits| Width::new(bits).ok());
    known.or(narrow).unwrap_or(Width::FULL)
}

impl Clocks {
    pub fn new(calibration: &Calibration, launches: &[Launch]) -> Self {
        let (device, cycles) = (
            calibration.device_clock.unwrap_or_default(),
            calibration.cycle_counter,
        );
        let seen = Evidence::gather(launches, device.step_ticks.is_none());
        let told = launches
            .iter()
            .map(|launch| launch.header.shape.cycle_bits)
            .min();
        let told = told
            .and_then(|bits| Width::new(bits).ok())
            .unwrap_or(Width::FULL);
        let most = |lanes: u64| lanes * 2 > seen.lanes;
        let rates_differ = device
            .rate
            .zip(cycles.rate)
            .is_some_and(|(a, b)| (a.hz() / b.hz() - 1.0).abs() > 0.01);
        let timing = if calibration.device_clock.is_none() || most(seen.without_device_clock) {
            Timing::Unaligned
        } else if most(seen.one_counter) && !(rates_differ && cycles.probed) {
            Timing::OneCounter
        } else {
            Timing::Anchored
        };
        let usual: &[u32] = match timing {
            Timing::Anchored => &[20, 32],
            _ => &[32],
        };
        let cycle_width = width(cycles.bits, usual, seen.cycles).min(told);
        let device_width = width(device.bits, &[32], seen.ticks);
        let (width, rate, step_ticks) = match timing {
            Timing::Anchored => (
                device_width,
                device.rate,
                device.step_ticks.unwrap_or(seen.step_ticks()),
            ),
            Timing::OneCounter => (
                device_width.min(cycle_width),
                device.rate,
                device.step_ticks.unwrap_or(1),
            ),
            Timing::Unaligned if cycles.probed => {
                (cycle_width, cycles.rate, cycles.step_ticks.unwrap_or(1))
            }
            Timing::Unaligned => (cycle_width, device.rate.or(cycles.rate), 1),
        };
        let mut clocks = Self {
            timing,
            width,
            rate,
            rate_from_host: rate.is_none(),
            rate_is_nominal: rate.is_some() && device.rate.is_none() && !cycles.probed,
            step_ticks: step_ticks.max(1),
            cycle_width: if timing == Timing::Anchored {
                cycle_width
            } else {
                width
            },
            cycle_counter: cycles,
            read_ns: calibration.recorder_cost_ps.unwrap_or(0) / 1000,
        };
        if rate.is_none() {
            let rates = launches
                .iter()
                .filter_map(|launch| clocks.least_rate(launch));
            clocks.rate = rates.min_by_key(|&rate| Slope::of(rate));
        }
        clocks
    }

    /// The rate at which a launch would fill the host's time around it.
    fn least_rate(&self, launch: &Launch) -> Option<Rate> {
        let (mut base, mut earliest, mut latest) = (None, 0, 0);
        for lane in launch.lanes() {
            let (first, last) = (lane.first, lane.last.unwrap_or(lane.first));
            let Some(length) = self
                .width
                .elapsed(self.reading(first), self.reading(last))
                .ok()
            else {
                continue;
            };
            let start = match self.timing {
                Timing::Unaligned => 0,
                _ => self
                    .width
                    .offset(*base.get_or_insert(first.ticks), first.ticks)
                    .into(),
            };
            earliest = i128::min(earliest, start);
            latest = i128::max(latest, start + i128::from(length));
        }
        Rate::new(u64::try_from(latest - earliest).ok()?, launch.window_ns()?).ok()
    }

    /// The reading of an anchor that places it in time.
    pub fn reading(&self, anchor: Readings) -> u64 {
        match self.timing {
            Timing::Anchored => anchor.ticks,
            _ => anchor.cycles,
        }
    }

    /// Whether a cycle counter that moved by `shown` in `ns` had the time for a wrap more.
    pub fn may_hide_a_wrap(&self, shown: u64, ns: u64) -> bool {
        shown.saturating_add(self.cycle_width.mask()) / FASTEST_GHZ < ns
    }

    /// The step in whole nanoseconds, at least 1.
    pub fn step_ns(&self, tick: Slope) -> u64 {
        tick.ns(self.step_ticks).max(1)
    }

    /// What timed the spans, in words.
    pub fn describe(&self, cycle: Option<Slope>) -> String {
        let Some(rate) = self.rate else {
            return "a clock of unknown rate".into();
        };
        let about = if self.rate_from_host {
            "an estimated "
        } else {
            ""
        };
        let cycle_rate = cycle.and_then(|cycle| {
            Rate::from_khz(cycle.ticks(1_000_000).saturating_add(500) / 1000 * 1000).ok()
        });
        let cycles = cycle_rate.map_or(String::new(), |rate| format!(" at about {rate}"));
        match self.timing {
            Timing::Anchored => {
                format!("cycles{cycles}, anchored to the device clock at {about}{rate}")
            }
            Timing::OneCounter => format!("the device clock at {about}{rate}"),
            Timing::Unaligned if self.cycle_counter.unsteady => {
                format!(
                    "each lane's own cycles, taken at the {rate} of the core clock when it was probed"
                )
            }
            Timing::Unaligned => format!("each lane's own cycle counter at {about}{rate}"),
        }
    }
}
