//! `devclock export`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;
use devclock_host::atomic::replace;
use devclock_host::report::View;

use crate::input::{Selection, Window};
use crate::progress::Progress;
use crate::ui::{self, WrongCall};

/// Write a capture as a timeline to look at, a trace for Perfetto, or a table
#[derive(clap::Args)]
pub struct Args {
    /// A capture file or a raw dump
    file: PathBuf,
    /// By its extension: .html, .svg, .pftrace (Perfetto), .json (Chrome's trace format) or .csv
    #[arg(long, short, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    window: Window,
}

type Writer = fn(&View, &mut dyn Write) -> io::Result<()>;

const FORMATS: [(&str, Writer); 5] = [
    ("html", |view, out| view.write_html(out)),
    ("svg", |view, out| view.write_svg(out)),
    ("pftrace", |view, out| view.write_perfetto(out)),
    ("json", |view, out| view.write_chrome_json(out)),
    ("csv", |view, out| view.write_csv(out)),
];

pub fn run(args: &Args) -> anyhow::Result<()> {
    let output = args.output.display();
    // Only files are compared: opening a pipe to ask who it is would wait for its other end.
    let files = args.file.is_file() && args.output.is_file();
    if files && same_file::is_same_file(&args.file, &args.output).unwrap_or(false) {
        return Err(WrongCall(format!("{output} is the input; write to another file")).into());
    }
    let extension = args.output.extension().unwrap_or_default();
    let format = FORMATS.iter().find(|f| extension.eq_ignore_ascii_case(f.0));
    let (_, write) = format.ok_or_else(|| {
        let known = FORMATS.map(|format| format.0).join(", .");
        WrongCall(format!(
            "{output} names no format; end it in one of .{known}"
        ))
    })?;

    let trace = args.selection.load(&args.file)?;
    let view = args.window.cut(args.selection.view(&trace)?)?;
    for problem in &trace.problems {
        ui::warn(problem.message.replace(char::is_control, " "));
    }
    let progress = Progress::new(format!("writing {output}"));
    replace(&args.output, |file| {
        write(&view, &mut progress.counting(file))
    })
    .with_context(|| format!("cannot write {output}"))
}
