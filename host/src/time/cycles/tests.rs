use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

fn at(cycles: u64, ns: u64) -> Anchor {
    Anchor { cycles, ns }
}

#[test]
fn cycles_are_not_shown_as_nanoseconds() {
    let map = CycleMap::new(&[at(7, 50), at(555_007, 1_000_050)], 32, None).unwrap();
    assert_eq!(map.to_ns(555_007) - map.to_ns(7), 1_000_000);
    let rate = Rate::from_hz(555_000_000).unwrap();
    let map = CycleMap::new(&[at(0, 0)], 32, Some(rate)).unwrap();
    assert_eq!(map.to_ns(555_000), 1_000_000);
}

#[test]
fn anchors_a_step_apart_do_not_set_the_slope() {
    let anchors = [at(0, 0), at(600, 1024)];
    let error = CycleMap::new(&anchors, 1024, None).unwrap_err();
    assert_eq!(error, AnchorError::TooClose);
    let map = CycleMap::new(&anchors, 1024, Rate::from_hz(2_000_000_000).ok()).unwrap();
    assert_eq!(map.to_ns(600) - map.to_ns(0), 300);
}

#[test]
fn a_nominal_rate_that_disagrees_is_not_used() {
    let anchors = [at(0, 0), at(10_000, 10_000)];
    let map = CycleMap::new(&anchors, 32, Rate::from_hz(2_000_000_000).ok()).unwrap();
    assert_eq!(map.to_ns(5_000), 5_000);
}

#[test]
fn bad_anchors_are_refused() {
    let error = |anchors: &[Anchor]| CycleMap::new(anchors, 32, None).unwrap_err();
    assert_eq!(error(&[]), AnchorError::Empty);
    assert_eq!(error(&[at(5, 5), at(4, 900)]), AnchorError::Reversed(1));
    assert_eq!(error(&[at(5, 5), at(5, 9_000_000)]), AnchorError::TooClose);
}

#[test]
fn the_bound_grows_with_the_gap_and_outside() {
    let map = |ms: u64| CycleMap::new(&[at(0, 0), at(ms * 2_000_000, ms * 1_000_000)], 32, None);
    assert_eq!(map(20).unwrap().error_ns(1_000), 50_033);
    assert_eq!(map(100).unwrap().error_ns(1_000), 250_033);
    assert!(map(1).unwrap().error_ns(20_000_000) > 25_000);
}

/// As on a loaded H200: halfway between two anchors, the core clock drops by 0.7%.
#[test]
fn the_bound_holds_when_the_core_clock_sags_unseen() {
    let (middle, end) = (at(20_000_000, 10_000_000), at(39_860_000, 20_000_000));
    let map = CycleMap::new(&[at(0, 0), end], 32, None).unwrap();
    let miss = map.to_ns(middle.cycles).abs_diff(middle.ns);
    assert!(
        (30_000..=map.error_ns(middle.cycles)).contains(&miss),
        "{miss}"
    );
}

proptest! {
    #![proptest_config(Config { cases: 2_000, rng_seed: RngSeed::Fixed(3), ..Config::default() })]

    #[test]
    fn the_truth_is_within_the_bound_when_the_core_clock_changes(
        mhz in [200_u64..2_500, 200_u64..2_500],
        step in prop::sample::select(vec![1_u64, 32, 1024]),
        gap_ns in 2_000_000_u64..30_000_000,
        change in 100_u64..700,
        phase in 0_u64..1024,
    ) {
        let change_ns = gap_ns * change / 100;
        let cycles = |ns: u64| (ns.min(change_ns) * mhz[0] + ns.saturating_sub(change_ns) * mhz[1]) / 1000;
        let read = |ns: u64| at(cycles(ns), (ns + phase) / step * step);
        let anchors: Vec<Anchor> = (0..=8).map(|i| read(i * gap_ns)).collect();
        // A cycle takes up to 5 ns here, which is part of an anchor's error.
        let map = CycleMap::new(&anchors, step + 5, None).unwrap();
        for ns in (0..200).map(|i| i * gap_ns / 25) {
            let miss = map.to_ns(cycles(ns)).abs_diff(ns + phase);
            prop_assert!(miss <= map.error_ns(cycles(ns)), "{miss} ns off at {ns}");
            if ns.abs_diff(change_ns) > gap_ns {
                prop_assert!(miss <= step + 6);
            }
        }
    }

    #[test]
    fn any_anchors_give_a_map_that_never_runs_backwards(
        steps in prop::collection::vec((0_u32..60, any::<u64>(), 0_u32..60, any::<u64>()), 1..12),
        error in 0_u64..2_000,
        hz in prop::option::of(1_u64..5_000_000_000),
    ) {
        let mut now = at(0, 0);
        let mut next = |&(a, cycles, b, ns): &(u32, u64, u32, u64)| {
            now = at(now.cycles + (cycles >> 4 >> a), now.ns + (ns >> 4 >> b));
            now
        };
        let anchors: Vec<Anchor> = steps.iter().map(&mut next).collect();
        if let Ok(map) = CycleMap::new(&anchors, error, hz.and_then(|hz| Rate::from_hz(hz).ok())) {
            let around = |a: &Anchor| [a.cycles.saturating_sub(1), a.cycles, a.cycles + 1];
            let mut points: Vec<u64> = anchors.iter().flat_map(around).chain([0, u64::MAX]).collect();
            points.sort_unstable();
            prop_assert!(points.iter().map(|&cycles| map.to_ns(cycles)).is_sorted());
            prop_assert!(points.iter().all(|&cycles| map.error_ns(cycles) > error));
        }
    }
}
