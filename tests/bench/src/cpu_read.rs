//! A clock read on the CPU, beside quanta's.

use std::hint::black_box;

use crate::support::{at_most, median, seconds};

const READS: u32 = 200_000;

fn nanoseconds_a_read(read: impl Fn() -> u64) -> f64 {
    let all = || (0..READS).for_each(|_| _ = black_box(read()));
    seconds(all) * 1e9 / f64::from(READS)
}

pub fn run() -> anyhow::Result<()> {
    let quanta = quanta::Clock::new();
    let in_turn = |_| {
        (
            nanoseconds_a_read(devclock::get_device_clock),
            nanoseconds_a_read(|| quanta.raw()),
        )
    };
    let (ours, theirs) = (0..101).map(in_turn).unzip();
    let (ours, theirs) = (median(ours), median(theirs));
    println!("get_device_clock {ours:.2} ns, quanta::Clock::raw {theirs:.2} ns");
    at_most("ratio", ours / theirs, 1.05);
    Ok(())
}
