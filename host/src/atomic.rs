//! Files that appear whole or not at all. Shared with the CLI, and no part of the public API.

use std::fs::File;
use std::io;
use std::path::Path;

/// Writes beside `path`, then renames. A pipe or a device is written in place.
pub fn replace(path: &Path, write: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
    let old = path.metadata().ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return write(&File::create(path)?);
    }
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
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
}
