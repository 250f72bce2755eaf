//! Files that appear whole or not at all. Shared with the CLI, and no part of the public API.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

/// As many links as Linux follows.
const MOST_LINKS: usize = 40;

/// Writes beside `path`, then renames. A pipe, a device or an open descriptor such as
/// `/dev/stdout` is written in place, after what it holds.
pub fn replace(path: &Path, write: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
    let old = path.metadata().ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return write(&File::create(path)?);
    }
    let Some(path) = follow_links(path)? else {
        return write(&File::options().append(true).open(path)?);
    };
    if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
        let cause = "it is write-protected";
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, cause));
    }
    let (process, now) = (std::process::id(), crate::time::raw_monotonic_ns());
    let partial = path.with_file_name(format!(".devclock-{process}-{now}.partial"));
    let file = File::create_new(&partial)?;
    let finish = || {
        old.map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
        write(&file)?;
        file.sync_all()?;
        std::fs::rename(&partial, &path)
    };
    finish().inspect_err(|_| drop(std::fs::remove_file(&partial)))
}

/// The file that `path` names, which need not exist. `None` if it names an open descriptor.
fn follow_links(path: &Path) -> io::Result<Option<PathBuf>> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
        if folder
            .is_some_and(|folder| folder.starts_with("/proc") || folder == Path::new("/dev/fd"))
        {
            return Ok(None);
        }
        match path.read_link() {
            Ok(target) => path.set_file_name(target),
            Err(_) => return Ok(Some(path)),
        }
    }
    Err(io::Error::other("its links go round in a circle"))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::Write;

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

    fn put(path: &Path) -> io::Result<()> {
        replace(path, |mut file| file.write_all(b"new"))
    }

    #[test]
    fn a_write_protected_file_stays() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out.csv");
        fs::write(&path, "old").unwrap();
        let mut permissions = path.metadata().unwrap().permissions();
        permissions.set_readonly(true);
        fs::set_permissions(&path, permissions).unwrap();
        assert!(put(&path).is_err());
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
    }

    #[cfg(unix)]
    #[test]
    fn a_link_to_a_missing_file_stays_a_link() {
        let folder = tempfile::tempdir().unwrap();
        let [link, circle] = ["link", "circle"].map(|name| folder.path().join(name));
        std::os::unix::fs::symlink("target", &link).unwrap();
        std::os::unix::fs::symlink("circle", &circle).unwrap();
        put(&link).unwrap();
        assert!(link.is_symlink() && put(&circle).is_err());
        assert_eq!(fs::read(folder.path().join("target")).unwrap(), b"new");
    }

    /// `/dev/stdout` is such a link, and `>> log` or a test runner's nameless file is behind it.
    #[cfg(target_os = "linux")]
    #[test]
    fn a_file_behind_a_descriptor_is_added_to() {
        use std::os::fd::AsRawFd;
        let folder = tempfile::tempdir().unwrap();
        let [log, link] = ["log", "stdout"].map(|name| folder.path().join(name));
        fs::write(&log, "old ").unwrap();
        let file = File::options().append(true).open(&log).unwrap();
        let descriptor = format!("/proc/self/fd/{}", file.as_raw_fd());
        std::os::unix::fs::symlink(&descriptor, &link).unwrap();
        put(&link).unwrap();
        assert_eq!(fs::read_to_string(&log).unwrap(), "old new");
        fs::remove_file(&log).unwrap();
        put(&link).unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read_to_string(&descriptor).unwrap(), "old newnew");
    }
}
