//! Signals during an export. An open pipe on standard input holds it while its partial file exists.

use std::fs;
use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Duration;

use devclock_host::capture::Capture;
use libc::{SIG_DFL, SIG_IGN, SIGHUP, SIGINT, SIGTERM, c_int, sighandler_t};

use super::cli::runs;
use crate::support::devclock;

fn files_beside(path: &Path) -> usize {
    fs::read_dir(path.parent().unwrap()).unwrap().count() - 1
}

/// Starts an export over an old file, with this `action` for `signal`, and sends that once it has begun.
fn signalled(output: &Path, signal: c_int, action: sighandler_t) -> Child {
    fs::write(output, "old").unwrap();
    let mut export = devclock();
    export.args(["export", "-", "-o"]).arg(output);
    // SAFETY: `signal` may be called between fork and exec, and neither action is a function.
    unsafe {
        export.pre_exec(move || {
            libc::signal(signal, action);
            Ok(())
        })
    };
    let mut child = export.stdin(Stdio::piped()).spawn().unwrap();
    while files_beside(output) == 0 {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(1));
    }
    // SAFETY: the call takes no memory, and the id is still the child's, as it has not been reaped.
    assert_eq!(unsafe { libc::kill(child.id() as libc::pid_t, signal) }, 0);
    child
}

#[test]
fn a_signal_leaves_the_old_file_and_nothing_else() {
    for (signal, name) in [
        (SIGINT, "out.html"),
        (SIGTERM, "out.dcap"),
        (SIGHUP, "out.csv"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let output = folder.path().join(name);
        let mut export = signalled(&output, signal, SIG_DFL);
        let _open_pipe = export.stdin.take();
        assert_eq!(export.wait().unwrap().signal(), Some(signal));
        assert_eq!(fs::read_to_string(&output).unwrap(), "old");
        assert_eq!(files_beside(&output), 0);
    }
}

#[test]
fn an_export_under_nohup_outlives_the_hangup() {
    let (saved, folder) = (runs(&[1000]), tempfile::tempdir().unwrap());
    let output = folder.path().join("out.dcap");
    let mut export = signalled(&output, SIGHUP, SIG_IGN);
    let bytes = fs::read(&saved.path).unwrap();
    export.stdin.take().unwrap().write_all(&bytes).unwrap();
    assert!(export.wait().unwrap().success());
    assert_eq!(Capture::open(&output).unwrap().decode(), saved.trace);
}
