//! Unfinished files and directories beside their targets, listed so that a signal can remove them.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::{fs, io, mem};

static UNFINISHED: Mutex<BTreeSet<OsString>> = Mutex::new(BTreeSet::new());

/// While this is held, no signal handler can run its clean-up.
pub(super) fn lock() -> MutexGuard<'static, BTreeSet<OsString>> {
    crate::control::lock(&UNFINISHED)
}

/// Removes all unfinished output. Exit next: any thread that starts or commits one now blocks.
pub(crate) fn remove_temporaries() {
    let unfinished = lock();
    unfinished.iter().for_each(|path| remove(path.as_ref()));
    mem::forget(unfinished);
}

fn remove(path: &Path) {
    // Another thread may still be adding files to a directory.
    for _ in 0..3 {
        if fs::remove_file(path).is_ok() || fs::remove_dir_all(path).is_ok() {
            return;
        }
    }
}

/// A hidden name in the directory of `target`, so that a rename stays on one file system.
fn name_beside(target: &Path) -> PathBuf {
    let (process, draw) = (std::process::id(), fastrand::u64(..));
    target.with_file_name(format!(".clustering-{process}-{draw:016x}.tmp"))
}

/// Removes whatever is still at its path when dropped.
pub(super) struct Temporary(PathBuf);

impl Temporary {
    pub(super) fn beside<T>(
        target: &Path,
        create: impl FnOnce(&Path) -> io::Result<T>,
    ) -> io::Result<(Self, T)> {
        let path = name_beside(target);
        let mut unfinished = lock();
        let created = create(&path)?;
        unfinished.insert(path.clone().into());
        Ok((Self(path), created))
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        let mut unfinished = lock();
        if unfinished.remove(self.0.as_os_str()) {
            remove(&self.0);
        }
    }
}
