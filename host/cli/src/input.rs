//! The filters that `report`, `export` and `diff` share.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use devclock_host::capture::{Capture, Trace};
use devclock_host::report::{FilterError, View};
use devclock_host::time::parse_duration;

use crate::progress::Progress;
use crate::ui::{self, WrongCall};

#[derive(clap::Args)]
#[command(next_help_heading = "Selection")]
pub struct Selection {
    /// Only spans of this name, in which * stands for any text; may be repeated
    #[arg(long, value_name = "NAME")]
    name: Vec<String>,
    /// Only these launches, numbered from 0: 3, 1-4, 0,2 or 1- (all but the first)
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = parse_launches)]
    launch: Vec<RangeInclusive<usize>>,
    /// Take the recorder's measured cost off every span
    #[arg(long)]
    subtract_cost: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Selection")]
pub struct Window {
    /// Only spans that end after this time on the capture's timeline, such as 1.5ms
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    from: Option<u64>,
    /// Only spans that begin before this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    to: Option<u64>,
}

impl Selection {
    /// The first of these options that was given.
    pub fn given(&self) -> Option<&'static str> {
        ((!self.name.is_empty()).then_some("--name"))
            .or((!self.launch.is_empty()).then_some("--launch"))
            .or(self.subtract_cost.then_some("--subtract-cost"))
    }

    /// Decodes a capture that was read from `source`.
    pub fn decode(&self, capture: Capture, source: &impl Display) -> Trace {
        let progress = Progress::new(format!("decoding {source}"));
        let mut trace = capture.decode();
        drop(progress);
        if self.subtract_cost {
            trace.subtract_recorder_cost();
            if trace.devices.iter().any(|device| !device.cost_subtracted) {
                ui::warn(format_args!(
                    "{source} has no measured cost for a device, so nothing is subtracted there"
                ));
            }
        }
        trace
    }

    pub fn view<'a>(&self, trace: &'a Trace) -> Result<View<'a>, WrongCall> {
        let mut view = View::new(trace);
        if !self.name.is_empty() {
            view = view.names(&self.name).map_err(wrong)?;
        }
        if !self.launch.is_empty() {
            let last = trace.launches.len().saturating_sub(1);
            let numbers = self.launch.iter().flat_map(|range| match *range.end() {
                usize::MAX => *range.start()..=last.max(*range.start()),
                _ => range.clone(),
            });
            view = view.launches(numbers).map_err(wrong)?;
        }
        Ok(view)
    }
}

impl Window {
    /// The first of these options that was given.
    pub fn given(&self) -> Option<&'static str> {
        (self.from.map(|_| "--from")).or(self.to.map(|_| "--to"))
    }

    pub fn cut<'a>(&self, view: View<'a>) -> Result<View<'a>, WrongCall> {
        if self.from.or(self.to).is_none() {
            return Ok(view);
        }
        let ns = self.from.unwrap_or(0)..self.to.unwrap_or(u64::MAX);
        view.window(ns).map_err(wrong)
    }
}

fn wrong(error: FilterError) -> WrongCall {
    WrongCall(error.to_string())
}

fn parse_launches(text: &str) -> Result<RangeInclusive<usize>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let last = if last.is_empty() {
        Ok(usize::MAX)
    } else {
        last.parse()
    };
    match (first.parse(), last) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("give a launch's number, or a range such as 1-4 or 1-"),
    }
}

fn parse_time(text: &str) -> anyhow::Result<u64> {
    let time = if text == "0" {
        Duration::ZERO
    } else {
        parse_duration(text)?
    };
    Ok(time.as_nanos().try_into()?)
}
