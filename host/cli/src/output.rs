//! An output file that appears whole or not at all, even if a signal ends the command.

use std::ffi::c_int;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::Context;
use devclock_host::atomic::{self, Replacement};
use devclock_host::capture::Capture;
use signal_hook::consts::signal;

use crate::progress::Progress;

const SIGNALS: &[c_int] = &[
    signal::SIGINT,
    signal::SIGTERM,
    #[cfg(unix)]
    signal::SIGHUP,
    #[cfg(windows)]
    signal::SIGBREAK,
];
/// How often a thread looks for a signal. On Windows, signal-hook cannot wait for one.
const PAUSE: Duration = Duration::from_millis(20);

pub struct Output<'a> {
    path: &'a Path,
    new: Replacement,
    caught: Caught,
}

impl<'a> Output<'a> {
    pub fn create(path: &'a Path) -> anyhow::Result<Self> {
        let caught = Caught::watch().context("cannot watch for signals")?;
        let new = Replacement::new(path).with_context(|| cannot_write(path))?;
        Ok(Self { path, new, caught })
    }

    /// Writes the file and puts it in its place.
    pub fn write(self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
        let progress = Progress::new(format!("writing {}", self.path.display()));
        let written = write(&mut progress.counting(self.new.file()));
        // Ctrl-C also ends the program that feeds a pipe, and its cut input must not replace a file.
        self.caught.end_if_any();
        (written.and_then(|()| self.new.commit())).with_context(|| cannot_write(self.path))
    }

    pub fn write_capture(self, capture: &Capture) -> anyhow::Result<()> {
        self.write(|out| capture.write(BufWriter::with_capacity(1 << 20, out)))
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// The number of the signal that has come, or zero.
#[derive(Clone, Default)]
struct Caught(Arc<AtomicUsize>);

impl Caught {
    /// Catches the signals from now until the process ends.
    fn watch() -> io::Result<Self> {
        let caught = Self::default();
        let watched = caught.clone();
        thread::Builder::new().spawn(move || {
            loop {
                thread::sleep(PAUSE);
                watched.end_if_any();
            }
        })?;
        for &signal in SIGNALS.iter().filter(|&&signal| !is_ignored(signal)) {
            signal_hook::flag::register_usize(signal, Arc::clone(&caught.0), signal as usize)?;
        }
        Ok(caught)
    }

    /// Removes the partial file, and ends the process by the signal itself, so that a shell stops its loop.
    fn end_if_any(&self) {
        let signal = self.0.load(Ordering::SeqCst) as c_int;
        if signal != 0 {
            atomic::abandon_all(|| {
                let _ = signal_hook::low_level::emulate_default_handler(signal);
                std::process::exit(128 + signal)
            })
        }
    }
}

/// Whether the command was started to outlive this signal, as by `nohup`.
#[cfg(unix)]
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(not(unix))]
fn is_ignored(_: c_int) -> bool {
    false
}
