//! `devclock report`.

use std::io;

use devclock_host::capture::Trace;
use devclock_host::report::View;

use crate::input::{Selection, Window};
use crate::progress::Progress;
use crate::source::Sources;
use crate::ui;

/// Show where a capture's time went: each name, the slowest spans, and how busy the device was
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    sources: Sources,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    window: Window,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    args.sources.check()?;
    let trace = args.selection.decode(args.sources.read()?, &args.sources);
    print_view(&args.window.cut(args.selection.view(&trace)?)?, args.json)
}

/// Prints a whole trace's report on stdout.
pub fn print(trace: &Trace, json: bool) -> anyhow::Result<()> {
    print_view(&View::new(trace), json)
}

fn print_view(view: &View, json: bool) -> anyhow::Result<()> {
    let progress = Progress::new("summing up".into());
    let summary = view.summary();
    drop(progress);
    if json {
        return ui::print_json(&summary);
    }
    Ok(summary.write_text(io::stdout().lock())?)
}
