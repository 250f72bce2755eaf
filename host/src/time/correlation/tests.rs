//! The bound against simulated clocks, whose truth is known.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::probe::sim::SimClock;
use crate::time::{PlacedLaunch, Rate};

const SECOND: u64 = 1_000_000_000;
/// The host's time when a simulated clock starts.
const START: u64 = 1_000 * SECOND;

fn model(clock: &SimClock) -> ClockModel {
    ClockModel {
        step_ticks: clock.step_ticks,
        ..ClockModel::new(clock.rate, clock.width)
    }
}

fn sync(clock: &SimClock, at: u64, [early, late]: [u64; 2]) -> SyncPoint {
    SyncPoint::new(clock.read(at), START + at - early, START + at + late)
}

fn synced(clock: &SimClock, times: impl IntoIterator<Item = u64>, error: u64) -> Correlation {
    let mut correlation = Correlation::new(model(clock));
    for at in times {
        correlation.add(sync(clock, at, [error; 2])).unwrap();
    }
    correlation
}

/// Converts what the clock read at `at`, and checks the result against the truth.
#[track_caller]
fn convert(correlation: &Correlation, clock: &SimClock, at: u64) -> Estimate {
    let ticks = correlation.unwrap(clock.read(at), START + at).unwrap();
    let time = correlation.to_host(ticks).unwrap();
    assert!(
        time.ns.abs_diff(START + at) <= time.error_ns,
        "{time:?} at {at}"
    );
    let (back, error) = correlation.to_ticks(START + at).unwrap();
    assert!(
        Width::FULL.offset(back, ticks).unsigned_abs() <= error,
        "{back} ±{error} at {at}"
    );
    time
}

#[test]
fn drift_is_followed() {
    let mut correlation = Correlation::new(ClockModel::new(Rate::NANOSECOND, Width::FULL));
    correlation.add(SyncPoint::new(0, 0, 0)).unwrap();
    correlation
        .add(SyncPoint::new(60_003_000_000, 60 * SECOND, 60 * SECOND))
        .unwrap();
    assert_eq!(correlation.to_host(30_001_500_000).unwrap().ns, 30 * SECOND);
    assert!((correlation.drift_ppm().unwrap().0 - 50.0).abs() < 1e-6);
}

#[test]
fn a_sync_that_steps_back_is_dropped() {
    let clock = SimClock::new(Rate::NANOSECOND);
    let mut correlation = synced(&clock, [SECOND, 2 * SECOND], 500);
    let before = correlation.clone();
    let stale = SyncPoint {
        ticks: SECOND,
        ..sync(&clock, 3 * SECOND, [500; 2])
    };
    assert!(matches!(
        correlation.add(stale),
        Err(TimeError::Reversed { .. })
    ));
    assert_eq!(correlation, before);
}

#[test]
fn the_bound_grows_with_the_distance_from_a_sync() {
    let mut clock = SimClock::new(Rate::NANOSECOND);
    (clock.step_ticks, clock.drift_ppb) = (32, 3_300);
    let correlation = synced(&clock, (0..=60).map(|s| s * SECOND), 730);
    let bound = |at| convert(&correlation, &clock, at).error_ns;
    assert!(bound(30 * SECOND) < 800 && bound(30 * SECOND + SECOND / 2) < 850);
    assert!((1_000..2_000).contains(&bound(61 * SECOND)));
    assert!(bound(61 * SECOND) < bound(70 * SECOND) && bound(70 * SECOND) < bound(900 * SECOND));
}

#[test]
fn host_time_counts_the_wraps_of_an_idle_gap() {
    let mut clock = SimClock::new(Rate::NANOSECOND);
    (clock.width, clock.drift_ppb) = (Width::new(32).unwrap(), -20_000);
    let mut correlation = synced(&clock, [0, 3_600 * SECOND], 500);
    convert(&correlation, &clock, 1_234 * SECOND);
    assert!(
        correlation.to_host(5).is_err(),
        "a raw reading has no one time"
    );
    let days_later = sync(&clock, 500_000 * SECOND, [500; 2]);
    assert!(matches!(
        correlation.add(days_later),
        Err(TimeError::Uncorrelated(_))
    ));
}

#[test]
fn loose_syncs_close_together_do_not_stretch_a_duration() {
    let clock = SimClock::new(Rate::NANOSECOND);
    let mut correlation = Correlation::new(model(&clock));
    correlation.add(sync(&clock, 0, [20_000, 0])).unwrap();
    correlation.add(sync(&clock, 100_000, [0, 20_000])).unwrap();
    let [start, end] = [10_000, 90_000].map(|at| convert(&correlation, &clock, at).ns);
    assert!((end - start).abs_diff(80_000) <= 20);
}

#[test]
fn a_launch_moves_only_within_its_bound() {
    let correlation = synced(&SimClock::new(Rate::NANOSECOND), [0, SECOND], 1_000);
    let place =
        |submit, complete| correlation.place(START + submit, [5_000, 9_000], START + complete);
    let times = |launch: PlacedLaunch| (launch.start.ns - START, launch.end.ns - START);
    assert_eq!(place(0, 20_000).map(times), Ok((5_000, 9_000)));
    assert_eq!(place(5_600, 20_000).map(times), Ok((5_600, 9_600)));
    assert_eq!(place(0, 8_500).map(times), Ok((4_500, 8_500)));
    assert_eq!(place(5_200, 8_900).map(times), Ok((5_200, 8_900)));
    assert!(matches!(
        place(6_500, 20_000),
        Err(TimeError::OutOfOrder { by_ns: 1_500, .. })
    ));
    assert!(matches!(
        place(0, 7_000),
        Err(TimeError::OutOfOrder { by_ns: 2_000, .. })
    ));
}

#[test]
fn two_devices_share_the_timeline() {
    let mut slow = SimClock::new(Rate::from_khz(19_200).unwrap());
    (slow.width, slow.start_ticks, slow.drift_ppb) =
        (Width::new(32).unwrap(), 4_290_000_000, 40_000);
    let mut fast = SimClock::new(Rate::NANOSECOND);
    (fast.start_ticks, fast.drift_ppb) = (1_700_000_000 * SECOND, -9_000);
    let links = [&slow, &fast].map(|clock| synced(clock, (0..5).map(|s| s * SECOND), 700));
    let earlier = convert(&links[0], &slow, 2_500_000_000);
    let later = convert(&links[1], &fast, 2_500_002_000);
    assert!(earlier.latest() < later.earliest());
}

#[test]
fn a_clock_that_is_not_steady_is_bounded_only_by_its_syncs() {
    let mut clock = SimClock::new(Rate::NANOSECOND);
    clock.rate_changes = vec![
        (400_000, Rate::new(1, 3).unwrap()),
        (600_000, Rate::new(2, 1).unwrap()),
    ];
    let mut correlation = Correlation::new(ClockModel {
        steady: false,
        ..model(&clock)
    });
    for at in [0, 1_000_000] {
        correlation.add(sync(&clock, at, [100; 2])).unwrap();
    }
    assert!(convert(&correlation, &clock, 600_000).error_ns > 400_000);
    assert!(correlation.to_host(clock.read(2_000_000)).is_err());
}

#[derive(Debug)]
struct Scenario {
    clock: SimClock,
    /// Each sync's time, and how far its bracket reaches to either side.
    syncs: Vec<(u64, [u64; 2])>,
    /// Moments to convert, in thousandths of the time from the first sync to the last.
    moments: Vec<u64>,
}

prop_compose! {
    fn any_clock()(
        khz in prop_oneof![Just(12_000), Just(19_200), Just(1_000_000), 1_000..4_000_000_u64],
        bits in prop_oneof![Just(64), 32..=64_u32],
        step in prop_oneof![Just(1), Just(32), Just(1_024)],
        start in any::<u64>(),
        drift in -150_000..150_000,
        wander in -250..=250,
    ) -> SimClock {
        let mut clock = SimClock::new(Rate::from_khz(khz).unwrap());
        (clock.width, clock.step_ticks, clock.start_ticks) = (Width::new(bits).unwrap(), step, start);
        (clock.drift_ppb, clock.drift_ppb_per_second) = (drift, wander);
        clock
    }
}

prop_compose! {
    fn any_scenario()(
        clock in any_clock(),
        jitter in prop_oneof![Just(0), Just(800), Just(30_000_u64)],
        gaps in prop::collection::vec((0..8 * SECOND, 0..14_u32, any::<[u16; 2]>()), 1..12),
        moments in prop::collection::vec(0..1_400_u64, 8),
    ) -> Scenario {
        let mut at = 30 * SECOND;
        let syncs = gaps.into_iter().map(|(gap, shift, reach)| {
            at += (gap >> shift) + 2 * jitter;
            (at, reach.map(|share| (jitter * u64::from(share)) >> 16))
        });
        Scenario { clock, syncs: syncs.collect(), moments }
    }
}

impl Scenario {
    fn correlate(&self) -> Correlation {
        let mut correlation = Correlation::new(model(&self.clock));
        for &(at, reach) in &self.syncs {
            correlation.add(sync(&self.clock, at, reach)).unwrap();
        }
        correlation
    }

    /// The moments in order, from a little before the first sync to a little after the last.
    fn times(&self) -> Vec<u64> {
        let (first, last) = (self.syncs[0].0, self.syncs[self.syncs.len() - 1].0);
        let length = (last - first).max(1_000_000);
        let time = |moment: &u64| first + length * moment / 1_000 - length / 5;
        let mut times: Vec<u64> = self.moments.iter().map(time).collect();
        times.extend(self.syncs.iter().map(|sync| sync.0));
        times.sort_unstable();
        times
    }

    /// What a simple argument allows at `at`: the brackets beside it, the step, and the change of
    /// drift between them, or 200 ppm of the distance beyond the last.
    fn fair_bound(&self, at: u64) -> u64 {
        let next = self.syncs.partition_point(|sync| sync.0 <= at);
        let (a, b) = (
            self.syncs[next.saturating_sub(1)],
            self.syncs[next.min(self.syncs.len() - 1)],
        );
        let bracket = (a.1[0] + a.1[1]).max(b.1[0] + b.1[1]) / 2;
        let step = model(&self.clock).step_ps() / 1_000;
        let growth = if a == b {
            (at.abs_diff(a.0) + step) as f64 * 200e-6
        } else {
            0.25e-15 / 2.0 * (at - a.0) as f64 * (b.0 - at) as f64
        };
        ((bracket + step) as f64 * 1.01 + growth * 1.01) as u64 + 10
    }
}

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(seeded(10_000))]

    #[test]
    fn the_truth_is_within_a_bound_that_is_not_needlessly_wide(scenario in any_scenario()) {
        let correlation = scenario.correlate();
        let mut latest = 0;
        for at in scenario.times() {
            let time = convert(&correlation, &scenario.clock, at);
            prop_assert!(time.ns >= latest, "ran backwards at {at}");
            prop_assert!(time.error_ns <= scenario.fair_bound(at), "{time:?} at {at}");
            latest = time.ns;

            let readings = [at, at + 3_000].map(|at| scenario.clock.read(at));
            let (submit, complete) = (START + at - 100, START + at + 3_100);
            let launch = correlation.place(submit, readings, complete).unwrap();
            prop_assert!([submit, launch.start.ns, launch.end.ns, complete].is_sorted());
            prop_assert!(launch.moved_ns.unsigned_abs() <= time.error_ns);
            prop_assert!(launch.start.ns.abs_diff(START + at) <= launch.start.error_ns);
            prop_assert!(launch.end.ns.abs_diff(START + at + 3_000) <= launch.end.error_ns);
        }
    }
}

proptest! {
    #![proptest_config(seeded(3_000))]

    /// The clock breaks its promise once, by enough for syncs a second apart to show it.
    #[test]
    fn the_bound_widens_around_a_change_of_rate_or_a_step_back(
        mut clock in any_clock(),
        when in 2 * SECOND..6 * SECOND,
        ppm in prop_oneof![20..150_i64, -150..-20_i64, 1_000..300_000_i64, -300_000..-1_000_i64],
        steps_back in any::<bool>(),
        moments in prop::collection::vec(0..8 * SECOND, 16),
    ) {
        (clock.width, clock.step_ticks, clock.drift_ppb) = (Width::FULL, 1, clock.drift_ppb / 5);
        let (ticks, nanos) = clock.rate.ratio();
        if steps_back {
            clock.back_steps = vec![(when, clock.rate.to_ticks(ppm.unsigned_abs() * 1_000).unwrap())];
        } else {
            let changed = Rate::new(ticks * (1_000_000 + ppm) as u64, nanos * 1_000_000);
            clock.rate_changes = vec![(when, changed.unwrap())];
        }
        let correlation = synced(&clock, (0..=8).map(|s| s * SECOND), 730);
        for at in moments.into_iter().chain([when - 1, when]) {
            convert(&correlation, &clock, at);
        }
    }

    /// A capture file can hold anything.
    #[test]
    fn any_syncs_give_an_ordered_mapping_that_survives_storage(
        terms in any::<[u64; 4]>(),
        shifts in any::<[u8; 6]>(),
        bits in 1..=64_u32,
        steady in any::<bool>(),
        syncs in prop::collection::vec(any::<[u64; 3]>(), 1..8),
    ) {
        let size = |value: u64, which: usize| value >> (shifts[which] % 64);
        let rate = Rate::new(size(terms[0], 0).max(1), size(terms[1], 1).max(1)).unwrap();
        let mut correlation = Correlation::new(ClockModel {
            steady,
            step_ticks: size(terms[2], 2),
            uncertainty_ppb: size(terms[3], 3),
            ..ClockModel::new(rate, Width::new(if bits > 40 { 64 } else { bits }).unwrap())
        });
        let mut times = Vec::new();
        for [ticks, before, width] in syncs {
            let (ticks, before) = (size(ticks, 4), size(before, 5));
            let after = before.saturating_add(size(width, 5) >> 4);
            if correlation.add(SyncPoint::new(ticks, before, after)).is_ok() {
                times.push((ticks, after));
            }
            if let Ok(launch) = correlation.place(before, [ticks, ticks], after) {
                prop_assert!([before, launch.start.ns, launch.end.ns, after].is_sorted());
            }
        }
        if bits > 40 {
            let mapped = times.iter().filter_map(|time| correlation.to_host(time.0).ok());
            prop_assert!(mapped.map(|time| time.ns).is_sorted());
        }
        let stored = serde_json::to_string(&correlation).unwrap();
        prop_assert_eq!(serde_json::from_str::<Correlation>(&stored).unwrap(), correlation);
    }
}
