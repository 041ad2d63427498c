//! Unfinished files and directories beside their targets, listed so that a signal can remove them.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::{fs, io, mem};

static UNFINISHED: Mutex<BTreeSet<OsString>> = Mutex::new(BTreeSet::new());

/// Locks the list of unfinished paths. While it is held, no signal handler can run its clean-up.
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

/// A file or directory that is to replace `target`. Dropping it removes it, unless it was renamed.
pub(super) struct Temporary {
    pub(super) path: PathBuf,
    pub(super) target: PathBuf,
}

impl Temporary {
    /// Creates a hidden name in the directory of `target`, so that a rename stays on one file system.
    pub(super) fn beside<T>(
        target: PathBuf,
        create: impl FnOnce(&Path) -> io::Result<T>,
    ) -> io::Result<(Self, T)> {
        let name = format!(".clustering-{}-{:016x}.tmp", std::process::id(), fastrand::u64(..));
        let path = target.with_file_name(name);
        let mut unfinished = lock();
        let created = create(&path)?;
        unfinished.insert(path.clone().into());
        Ok((Self { path, target }, created))
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        let mut unfinished = lock();
        if unfinished.remove(self.path.as_os_str()) {
            remove(&self.path);
        }
    }
}
