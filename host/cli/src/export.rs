//! `devclock export`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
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

/// Writes a new file beside `path`, or beside what it links to, and renames it once it is whole.
fn replace(path: &Path, write: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return write(&File::create(path)?);
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    // Opened here, so that it gets the permissions of any new file and not those of a secret.
    let new = tempfile::Builder::new()
        .prefix(".devclock-")
        .make_in(path.parent().unwrap_or(&path), |path| {
            File::create_new(path)
        })?;
    if let Some(old) = old {
        new.as_file().set_permissions(old.permissions())?;
    }
    write(new.as_file())?;
    new.persist(&path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out.csv");
        fs::write(&path, "old").unwrap();
        let outcome = replace(&path, |mut file| {
            file.write_all(b"half")?;
            Err(io::ErrorKind::StorageFull.into())
        });
        assert_eq!(outcome.unwrap_err().kind(), io::ErrorKind::StorageFull);
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
