//! What `devclock time --for 50ms` measures, beside CUDA events and Vulkan timestamp queries.

use std::time::{Duration, Instant};

use anyhow::Context;
use devclock_host::probe;

use crate::support::{at_most, on_gpus};

pub fn run() -> anyhow::Result<()> {
    on_gpus(|device| {
        let mut timed_probe = |what| {
            let began = Instant::now();
            let clocks = probe::quick(device);
            at_most(what, began.elapsed().as_secs_f64() * 1e3, 100.0);
            clocks
        };
        timed_probe("short probe of a fresh device, with compiling, ms")?;
        let clocks = timed_probe("short probe again, ms")?;
        let mut worst: f64 = 0.0;
        for _ in 0..5 {
            let timing = probe::time(device, &clocks, Duration::from_millis(50))?;
            let command_ns = timing.command_ns.context("there is no command clock")?;
            println!(
                "  in the kernel {} ns, by command timestamps {command_ns} ns, launches {}",
                timing.kernel_ns, timing.launches
            );
            worst = worst.max(timing.kernel_ns.abs_diff(command_ns) as f64 / command_ns as f64);
        }
        at_most("largest difference, %", worst * 100.0, 0.1);
        Ok(())
    })
}
