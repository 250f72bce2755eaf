//! `devclock report`.

use std::io;

use devclock_host::capture::Trace;
use devclock_host::report::View;

use crate::ui;

/// Prints a whole trace's report on stdout.
pub fn print(trace: &Trace, json: bool) -> anyhow::Result<()> {
    let summary = View::new(trace).summary();
    if json {
        return ui::print_json(&summary);
    }
    Ok(summary.write_text(io::stdout().lock())?)
}
