//! Times a kernel that reads the clock around work.

use std::time::Duration;

use super::fit::Measured;
use super::rig::{Rig, Run, Stamps};
use super::sampler::Sampler;
use super::{Clocks, ProbeError};
use crate::backend::Device;
use crate::time::{ClockModel, Source, TimeError};

/// The longest launch: a tenth of the two seconds that display watchdogs allow.
const LONGEST_NS: u64 = 200_000_000;
/// A warm-up launch this long gives the device's speed.
const WARM_NS: u64 = 10_000_000;
/// How many launches in a row may be unusable.
const TRIES: u32 = 8;

/// What [`time`] measured.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timing {
    /// The clock that was read. A measured rate is refined over the run.
    pub clock: ClockModel,
    /// The first reading.
    pub start_ticks: u64,
    /// The last reading, unwrapped.
    pub end_ticks: u64,
    /// The time between the two.
    pub device_ns: u64,
    /// The host's time from the first submission to the last completion.
    pub host_ns: u64,
    /// How many launches that took.
    pub launches: u64,
    /// The part of `device_ns` that was spent inside the launches.
    pub kernel_ns: u64,
    /// The launches' time by the command clock, to compare with `kernel_ns`.
    pub command_ns: Option<u64>,
}

/// Warms up, then runs a kernel for at least `at_least` of device time.
///
/// Launches are kept to about 200 ms, so a display's watchdog never fires. A clock that is not
/// [shared](ClockModel::shared) cannot span launches, so then only one is timed, which can be
/// shorter than `at_least`, and the counter's rate is measured against that launch's duration.
///
/// ```
/// use std::time::Duration;
/// use devclock_host::{backend, probe};
///
/// let mut device = backend::open("cpu".parse()?)?;
/// let clocks = probe::quick(device.as_mut())?;
/// let timing = probe::time(device.as_mut(), &clocks, Duration::from_millis(5))?;
/// assert!(timing.device_ns >= 5_000_000);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// The device fails, or its clock stops, steps back or wraps faster than a launch returns.
pub fn time(
    device: &mut dyn Device,
    clocks: &Clocks,
    at_least: Duration,
) -> Result<Timing, ProbeError> {
    let clock = *clocks.main();
    let wrap_ns = clock.rate.to_ns(clock.width.mask()).unwrap_or(u64::MAX);
    let mut timer = Timer {
        rig: Rig::new(device)?,
        device,
        clock,
        command: clocks.command,
        wrap_ns,
        pace: (1_024, u64::MAX),
    };
    let wanted_ns = u64::try_from(at_least.as_nanos()).map_err(|_| TimeError::Overflow)?;
    timer.warm_up()?;
    if clock.shared {
        timer.across_launches(wanted_ns)
    } else {
        timer.in_one_launch(wanted_ns)
    }
}

struct Timer<'a> {
    device: &'a mut dyn Device,
    rig: Rig,
    clock: ClockModel,
    command: Option<ClockModel>,
    wrap_ns: u64,
    /// The latest launch's rounds and their time.
    pace: (u32, u64),
}

impl Timer<'_> {
    fn longest_ns(&self) -> u64 {
        LONGEST_NS.min(self.wrap_ns / 8)
    }

    /// Launches more and more work. A driver that cuts loops short ends this too.
    fn warm_up(&mut self) -> Result<(), ProbeError> {
        let enough = WARM_NS.min(self.longest_ns() / 2);
        for _ in 0..TRIES {
            self.launch(enough + enough / 4)?;
            if self.pace.1 >= enough {
                break;
            }
        }
        Ok(())
    }

    /// Launches about `ns` of work, and returns its ticks.
    fn launch(&mut self, ns: u64) -> Result<(Run, u64), ProbeError> {
        let (last, last_ns) = self.pace;
        let rounds = u128::from(last) * u128::from(ns.min(self.longest_ns())) / u128::from(last_ns);
        // Growth is capped, so one wrong pace cannot make a launch that runs for seconds.
        let rounds = rounds.clamp(256, u128::from(last.saturating_mul(32))) as u32;
        for _ in 0..TRIES {
            let run = self.rig.work(self.device, rounds, Stamps::With)?;
            // A launch that was held up for half a wrap could hide one.
            if run.host_ns() < self.wrap_ns / 2 {
                let ticks = self.clock.width.elapsed(run.device[0], run.device[1])?;
                let known = ticks.saturating_add(self.clock.step_ticks);
                // The host's time keeps launches short if the clock stops.
                let ns = self.clock.rate.to_ns(known)?.max(run.host_ns() / 4);
                self.pace = (rounds, ns.max(1));
                return Ok((run, ticks));
            }
        }
        Err(ProbeError::Unsupported(format!(
            "the clock wraps every {} ns, which is too soon to time a launch",
            self.wrap_ns
        )))
    }

    fn across_launches(mut self, wanted_ns: u64) -> Result<Timing, ProbeError> {
        let ClockModel { rate, width, .. } = self.clock;
        let refiner = match self.clock.rate_source {
            Source::Measured => {
                let sampler = Sampler::for_kernels(self.device, &mut self.rig, width)?;
                Some((
                    sampler.sample(self.device, &mut self.rig, 500_000)?,
                    sampler,
                ))
            }
            _ => None,
        };
        // Enough to reach `wanted_ns` at whatever rate the refinement finds.
        let margin = wanted_ns as f64 * 2.0 * self.clock.uncertainty_ppb as f64 / 1e9;
        let goal_ns = wanted_ns.saturating_add(margin.ceil() as u64);
        let (first, mut ticks) = self.launch(goal_ns.saturating_add(goal_ns / 64))?;
        let mut command_ns = first.command_ns(self.command.as_ref());
        let (mut last, mut inside, mut launches) = (first.clone(), ticks, 1);
        while rate.to_ns(ticks)? < goal_ns {
            if (last.after_ns - first.before_ns) / 16 > goal_ns.max(LONGEST_NS) {
                return Err(ProbeError::Unsupported(
                    "the device's clock has stopped".into(),
                ));
            }
            let left = goal_ns - rate.to_ns(ticks)?;
            let (run, work) = self.launch(left.saturating_add(left / 64))?;
            let host_ns = run.before_ns - last.after_ns;
            let gap = width.elapsed_near(last.device[1], run.device[0], rate, host_ns)?;
            ticks = (ticks
                .checked_add(gap)
                .and_then(|ticks| ticks.checked_add(work)))
            .ok_or(TimeError::Overflow)?;
            let stamped = run.command_ns(self.command.as_ref());
            command_ns = command_ns.zip(stamped).map(|(sum, ns)| sum + ns);
            (last, inside, launches) = (run, inside + work, launches + 1);
        }
        if let Some((before, sampler)) = refiner {
            let after = sampler.sample(self.device, &mut self.rig, 500_000)?;
            let ns = after.time().ns.saturating_sub(before.time().ns);
            let width = match sampler {
                Sampler::Driver(width) => width,
                _ => width,
            };
            let passed = width.elapsed_near(before.ticks, after.ticks, rate, ns)?;
            let measured = Measured::between(before, after, passed, self.clock.step_ticks);
            let known_ppb = if self.clock.steady {
                self.clock.uncertainty_ppb
            } else {
                u64::MAX
            };
            if let Some(better) = measured.filter(|new| new.uncertainty_ppb < known_ppb) {
                (self.clock.rate, self.clock.uncertainty_ppb) =
                    (better.rate, better.uncertainty_ppb);
            }
        }
        Ok(Timing {
            host_ns: last.after_ns - first.before_ns,
            launches,
            kernel_ns: self.clock.rate.to_ns(inside)?,
            command_ns,
            ..self.timing(&first, ticks)?
        })
    }

    fn in_one_launch(mut self, wanted_ns: u64) -> Result<Timing, ProbeError> {
        let command = self.command;
        let (mut overhead_ns, mut round_trip_ns) = (u64::MAX, u64::MAX);
        for _ in 0..3 {
            let empty = self.rig.work(self.device, 0, Stamps::With)?;
            overhead_ns = overhead_ns.min(empty.duration_ns(command.as_ref()));
            round_trip_ns = round_trip_ns.min(empty.host_ns());
        }
        let goal_ns = wanted_ns.min(self.longest_ns() - self.longest_ns() / 8);
        let (mut aim_ns, mut tries) = (goal_ns + goal_ns / 16, 0);
        loop {
            let (run, ticks) = self.launch(aim_ns)?;
            let ns = run
                .duration_ns(command.as_ref())
                .saturating_sub(overhead_ns);
            let steps_ps = command.map_or(0, |clock| clock.step_ps()) as f64 * 2.0
                + self.clock.step_ps() as f64;
            // A long launch can spend more outside its kernel than an empty one, so the doubt is
            // all the overhead that the host saw, and not just the part that was taken off.
            let doubt_ns = round_trip_ns + run.host_ns().saturating_sub(ns);
            let uncertainty = (doubt_ns as f64 + steps_ps / 1e3) / ns as f64;
            let measured = Measured::new(ticks, ns, uncertainty).filter(|_| overhead_ns < ns / 10);
            if let Some(Measured {
                rate,
                uncertainty_ppb,
            }) = measured
            {
                let reference = command.map_or(0, |clock| clock.uncertainty_ppb);
                (self.clock.rate, self.clock.rate_source) = (rate, Source::Measured);
                self.clock.uncertainty_ppb = uncertainty_ppb + reference;
                self.pace.1 = ns;
            }
            let timing = self.timing(&run, ticks)?;
            tries += 1;
            if timing.device_ns >= goal_ns || tries == TRIES {
                return Ok(timing);
            }
            aim_ns += aim_ns / 8;
        }
    }

    /// The result for `ticks` from the start of `run`, as if that were the only launch.
    fn timing(&self, run: &Run, ticks: u64) -> Result<Timing, TimeError> {
        let start_ticks = run.device[0] & self.clock.width.mask();
        let device_ns = self.clock.rate.to_ns(ticks)?;
        Ok(Timing {
            clock: self.clock,
            start_ticks,
            end_ticks: start_ticks.wrapping_add(ticks),
            device_ns,
            host_ns: run.host_ns(),
            launches: 1,
            kernel_ns: device_ns,
            command_ns: run.command_ns(self.command.as_ref()),
        })
    }
}
