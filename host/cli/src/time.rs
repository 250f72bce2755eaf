//! `devclock time`.

use std::io::{self, Write};
use std::time::Duration;

use devclock_host::probe::{self, Timing};
use devclock_host::time::parse_duration;
use serde_json::json;

use crate::probe::rate_with_source;
use crate::select::{self, DeviceOption};
use crate::ui;

/// Run a kernel that reads the clock around some work
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    device: DeviceOption,
    /// The least device time to cover, such as 50ms or 6s
    #[arg(long = "for", value_name = "TIME", default_value = "50ms", value_parser = parse_duration)]
    #[arg(allow_hyphen_values = true)]
    at_least: Duration,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let mut device = args.device.open()?;
    let clocks = probe::quick(device.as_mut())?;
    clocks.warnings.iter().for_each(ui::warn);
    let timing = probe::time(device.as_mut(), &clocks, args.at_least)?;
    let (info, clock) = (device.info(), &timing.clock);
    if !clock.shared {
        let short = Duration::from_nanos(timing.device_ns) < args.at_least;
        ui::warn(format_args!(
            "{} has only a subgroup clock, so one launch was timed{}, and the clock's rate was \
             measured against that launch",
            info.id,
            if short {
                ", which is shorter than --for"
            } else {
                ""
            }
        ));
    }
    if args.json {
        return ui::print_json(&json!({
            "device": info.id.to_string(),
            "name": info.name,
            "software": info.software,
            "scope": if clock.shared { "device" } else { "subgroup" },
            "hz": crate::probe::json_hz(clock.rate),
            "rate_source": clock.rate_source,
            "valid_bits": clock.width,
            "start_ticks": timing.start_ticks,
            "end_ticks": timing.end_ticks,
            "device_ns": timing.device_ns,
            "host_ns": timing.host_ns,
            "launches": timing.launches,
            "kernel_ns": timing.kernel_ns,
            "command_ns": timing.command_ns,
        }));
    }
    let mut out = io::stdout().lock();
    writeln!(out, "device       {} {}", info.id, select::label(info))?;
    Ok(write_times(&mut out, &timing)?)
}

fn write_times(out: &mut impl Write, timing: &Timing) -> io::Result<()> {
    let Timing {
        start_ticks,
        end_ticks,
        clock,
        launches,
        ..
    } = timing;
    let time = |ns: u64| format!("{ns} ns ({:.3?})", Duration::from_nanos(ns));
    let ticks = end_ticks.wrapping_sub(*start_ticks);
    writeln!(
        out,
        "rate         {}, {} bits",
        rate_with_source(clock),
        clock.width.bits()
    )?;
    writeln!(out, "ticks        {start_ticks} to {end_ticks} ({ticks})")?;
    writeln!(out, "device time  {}", time(timing.device_ns))?;
    writeln!(out, "host time    {}", time(timing.host_ns))?;
    if *launches > 1 {
        writeln!(
            out,
            "in kernels   {} in {launches} launches",
            time(timing.kernel_ns)
        )?;
    }
    if let Some(ns) = timing.command_ns {
        writeln!(out, "commands     {} by the driver's timestamps", time(ns))?;
    }
    Ok(())
}
