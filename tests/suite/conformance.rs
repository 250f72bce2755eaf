//! What every device must do with its clocks.

use std::time::{Duration, Instant};

use devclock_host::backend::{Arg, Device, Grid, Scope};
use devclock_host::time::ClockModel;
use devclock_host::{probe, samples};
use devclock_samples::clocks::churn;

use crate::support::on_every_device;

const LIMIT: Duration = Duration::from_secs(60);
/// Few enough for Debian 12's lavapipe, which cuts longer loops short.
const ROUNDS: u32 = 30_000;

/// The ticks that one launch of `time_work` took on each clock, and the host's time around it.
struct Timed {
    device_ticks: u64,
    cycles: u64,
    host: Duration,
}

fn time_work(device: &mut dyn Device, clocks: &probe::Clocks, rounds: u32) -> Timed {
    let kernel = device.load(&samples::module(), "time_work").unwrap();
    let out = device.upload(&[0_u64; 5]).unwrap();
    let args = [Arg::slice::<u32>(&out), Arg::value(&rounds)];
    let began = Instant::now();
    // SAFETY: these are the kernel's arguments.
    unsafe { device.launch(&kernel, Grid::linear(1, 1), &args) }.unwrap();
    device.wait(LIMIT).unwrap();
    let host = began.elapsed();
    let out = device.download::<u64>(&out).unwrap();
    assert_eq!(
        out[4],
        u64::from(churn(1, rounds)),
        "the work was cut short"
    );
    Timed {
        device_ticks: clocks.main().width.elapsed(out[0], out[1]).unwrap(),
        cycles: clocks.subgroup.width.elapsed(out[2], out[3]).unwrap(),
        host,
    }
}

pub fn check_readings_never_go_back(device: &mut dyn Device) {
    let clocks = probe::quick(device).unwrap();
    let kernel = device.load(&samples::module(), "read_series").unwrap();
    let (blocks, count, rounds) = (8, 500_u32, 3_u32);
    let out = device
        .upload(&vec![[0_u64; 2]; (blocks * count) as usize])
        .unwrap();
    let args = [
        Arg::slice::<u32>(&out),
        Arg::value(&count),
        Arg::value(&rounds),
    ];
    // SAFETY: these are the kernel's arguments.
    unsafe { device.launch(&kernel, Grid::linear(blocks, 32), &args) }.unwrap();
    let pairs = device.download::<[u64; 2]>(&out).unwrap();
    for block in pairs.chunks(count as usize) {
        for (column, clock) in [clocks.main(), &clocks.subgroup].into_iter().enumerate() {
            // A step back looks like a step of more than half the counter's range.
            let half = 1 << (clock.width.bits() - 1);
            let steps = block
                .windows(2)
                .map(|two| clock.width.elapsed(two[0][column], two[1][column]));
            let steps: Vec<u64> = steps.collect::<Result<_, _>>().unwrap();
            assert!(steps.iter().all(|&step| step < half), "a reading went back");
            assert!(steps.iter().sum::<u64>() > 0, "the clock stood still");
        }
    }
}

/// The least time that `ticks` can stand for.
pub fn at_least(clock: &ClockModel, ticks: u64) -> Duration {
    let ns = clock
        .rate
        .to_ns(ticks.saturating_sub(clock.step_ticks))
        .unwrap();
    // NTP may slew the host's clock by 500 ppm.
    let slack = (clock.uncertainty_ppb as f64 * 1e-9 + 500e-6).min(1.0);
    Duration::from_nanos(ns).mul_f64(1.0 - slack)
}

pub fn check_device_time_lies_within_the_hosts(device: &mut dyn Device) {
    let clocks = probe::quick(device).unwrap();
    for _ in 0..10 {
        let timed = time_work(device, &clocks, ROUNDS);
        assert!(timed.device_ticks > 0);
        let inside = at_least(clocks.main(), timed.device_ticks);
        assert!(inside <= timed.host, "{inside:?} within {:?}", timed.host);
    }
}

#[test]
fn readings_never_go_back() {
    on_every_device(check_readings_never_go_back);
}

#[test]
fn device_time_lies_within_the_hosts_bracket() {
    on_every_device(check_device_time_lies_within_the_hosts);
}

/// Checks that both figures of `ticks_for(rounds)` double with the rounds.
///
/// A busy machine only ever adds time, so the shortest of many runs is compared, and more runs are
/// made until the ratio shows. Reads that were merged or moved never show it.
pub fn check_ticks_follow_the_work(mut ticks_for: impl FnMut(u32) -> [u64; 2]) {
    let mut shortest = [[u64::MAX; 2]; 2];
    let settled = (0..400).any(|run| {
        for (best, rounds) in shortest.iter_mut().zip([ROUNDS / 4, ROUNDS / 2]) {
            let ticks = ticks_for(rounds);
            *best = [best[0].min(ticks[0]), best[1].min(ticks[1])];
        }
        let ratio = |clock: usize| shortest[1][clock] as f64 / shortest[0][clock] as f64;
        run >= 4 && (0..2).all(|clock| (1.8..2.2).contains(&ratio(clock)))
    });
    assert!(
        settled,
        "ticks for the work and for twice the work: {shortest:?}"
    );
}

#[test]
fn twice_the_work_takes_about_twice_the_ticks() {
    on_every_device(|device| {
        let clocks = probe::quick(device).unwrap();
        check_ticks_follow_the_work(|rounds| {
            let timed = time_work(device, &clocks, rounds);
            [timed.device_ticks, timed.cycles]
        });
    });
}

#[test]
fn every_device_has_a_subgroup_clock() {
    on_every_device(|device| assert!(device.clock(Scope::Subgroup).is_some()));
}
