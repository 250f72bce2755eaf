//! Converting a slice at 19.2 MHz, beside the plain `u128` multiply and divide.

use std::hint::black_box;

use devclock_host::time::Rate;

use crate::support::{at_least, median, seconds};

const HZ: u64 = 19_200_000;
const VALUES: u64 = 16_384;
const PASSES: u32 = 100;

fn plain(hz: u64, ticks: &[u64], ns: &mut [u64]) {
    for (ns, &ticks) in ns.iter_mut().zip(ticks) {
        *ns = (u128::from(ticks) * 1_000_000_000 / u128::from(hz)) as u64;
    }
}

pub fn run() -> anyhow::Result<()> {
    let rate = Rate::from_hz(HZ)?;
    for bits in [36, 58] {
        let scatter = |n: u64| n.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - bits);
        let ticks: Vec<u64> = (0..VALUES).map(scatter).collect();
        let (mut ours, mut theirs) = (vec![0; ticks.len()], vec![0; ticks.len()]);
        let each = |work: &mut dyn FnMut()| {
            seconds(|| (0..PASSES).for_each(|_| work())) * 1e9 / f64::from(PASSES) / VALUES as f64
        };
        let mut converted = Ok(());
        let round = |_| {
            let (rate, hz) = black_box((rate, HZ));
            (
                each(&mut || converted = rate.slice_to_ns(black_box(&ticks), black_box(&mut ours))),
                each(&mut || plain(hz, black_box(&ticks), black_box(&mut theirs))),
            )
        };
        let (our_ns, their_ns): (Vec<f64>, Vec<f64>) = (0..31).map(round).unzip();
        converted?;
        anyhow::ensure!(ours == theirs, "the slice's results are not exact");
        let (our_ns, their_ns) = (median(our_ns), median(their_ns));
        println!(
            "{bits}-bit readings: slice {our_ns:.2} ns a value, u128 {their_ns:.2} ns, same results"
        );
        at_least("times as fast", their_ns / our_ns, 2.0);
    }
    Ok(())
}
