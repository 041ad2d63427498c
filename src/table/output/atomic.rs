//! Files and directories that appear whole or not at all: written beside the target, then renamed.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::temporary::{self, Temporary};

fn cannot_write(name: &str) -> String {
    format!("cannot write {name}")
}

/// A buffered file that leaves no trace unless committed. Devices and pipes are written directly.
pub(crate) struct AtomicFile {
    pub(super) name: String,
    file: BufWriter<File>,
    temporary: Option<Temporary>,
}

impl AtomicFile {
    /// Creates the file at once, so that a bad path fails before the long work. `-` is standard
    /// output.
    pub(crate) fn create(path: &Path) -> Result<Self> {
        let name = if path == "-" { "standard output".into() } else { path.display().to_string() };
        let (file, temporary) = open(path).with_context(|| cannot_write(&name))?;
        Ok(Self { name, file: BufWriter::with_capacity(1 << 16, file), temporary })
    }

    pub(super) fn can_rewrite(&self) -> bool {
        self.temporary.is_some()
    }

    pub(super) fn rewrite_start(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.flush()?;
        self.file.get_ref().write_all_at(bytes, 0).map_err(|error| self.named(error))
    }

    /// Closes the file but does not rename it yet; see [`commit_all`].
    pub(crate) fn finish(self) -> Result<FinishedFile> {
        let Self { name, file, temporary } = self;
        let close = || -> io::Result<()> {
            let file = file.into_inner().map_err(io::IntoInnerError::into_error)?;
            // Waiting for the disk is worth it only if a crash could destroy an earlier result.
            if temporary.as_ref().is_some_and(|temporary| temporary.target.exists()) {
                file.sync_data()?;
            }
            // A network file system may report a full disk only now, and a drop would ignore that.
            Ok(nix::unistd::close(file)?)
        };
        close().with_context(|| cannot_write(&name))?;
        Ok(FinishedFile(temporary))
    }

    pub(crate) fn commit(self) -> Result<()> {
        commit_all(vec![self.finish()?])
    }

    /// Adds the file's name to an error. The kind stays, since a closed pipe is recognised by it.
    fn named(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("{}: {error}", cannot_write(&self.name)))
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).map_err(|error| self.named(error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush().map_err(|error| self.named(error))
    }
}

/// A file that is written and closed, but is removed again unless committed.
pub(crate) struct FinishedFile(Option<Temporary>);

/// Renames the files into place, with no signal able to come between two of them.
pub(crate) fn commit_all(files: Vec<FinishedFile>) -> Result<()> {
    let mut places = std::collections::HashSet::new();
    for Temporary { path, target } in files.iter().flat_map(|file| &file.0) {
        let directory = fs::metadata(path.with_file_name("."))?;
        let place = (directory.dev(), directory.ino(), target.file_name());
        ensure!(
            places.insert(place),
            "two outputs are both called {}\n  Give each a name of its own",
            target.display()
        );
    }
    let mut unfinished = temporary::lock();
    for Temporary { path, target } in files.iter().flat_map(|file| &file.0) {
        let outcome = fs::rename(path, target);
        outcome.with_context(|| cannot_write(&target.display().to_string()))?;
        unfinished.remove(path.as_os_str());
    }
    Ok(())
}

fn open(path: &Path) -> Result<(File, Option<Temporary>)> {
    let target = follow_links(path)?;
    if path == "-" || target == Path::new("/dev/stdout") {
        return Ok((io::stdout().as_fd().try_clone_to_owned()?.into(), None));
    }
    let existing = match fs::metadata(&target) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        other => Some(other?),
    };
    let is_directory = existing.as_ref().is_some_and(fs::Metadata::is_dir)
        || target.as_os_str().as_encoded_bytes().ends_with(b"/");
    ensure!(!is_directory && target.file_name().is_some(), "it is not the name of a file");
    if let Some(existing) = &existing {
        // A rename would succeed even on a file that is write-protected.
        let file = OpenOptions::new().append(true).open(&target)?;
        if !existing.is_file() || is_descriptor(&target) {
            return Ok((file, None));
        }
    }
    let (temporary, file) = Temporary::beside(target, |path| File::create_new(path))?;
    if let Some(existing) = existing {
        // Some file systems have no permissions to set.
        let _ = file.set_permissions(existing.permissions());
    }
    Ok((file, Some(temporary)))
}

/// True if the path names a file that the shell has opened, which must not be replaced under it.
fn is_descriptor(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|start| path.starts_with(start))
}

/// The file that a link leads to, which need not exist yet.
fn follow_links(path: &Path) -> Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..40 {
        match fs::read_link(&path) {
            Ok(next) if !is_descriptor(&path) => path = path.with_file_name("").join(next),
            _ => return Ok(path),
        }
    }
    anyhow::bail!("its symbolic links form a loop")
}

/// A new directory that is filled under another name, and leaves no trace unless committed.
pub(crate) struct AtomicDir(Temporary);

impl AtomicDir {
    /// Creates the directory at once, so that a bad path fails before the long work.
    pub(crate) fn create(path: &Path) -> Result<Self> {
        let create = || {
            let target = follow_links(&path.components().collect::<PathBuf>())?;
            ensure!(!target.exists(), "it exists, and is not a directory");
            ensure!(target.file_name().is_some(), "it is not the name of a new directory");
            let (temporary, ()) = Temporary::beside(target, |path| fs::create_dir(path))?;
            Ok(Self(temporary))
        };
        create().with_context(|| cannot_write(&path.display().to_string()))
    }

    /// The directory in which to put the files until the commit.
    pub(crate) fn path(&self) -> &Path {
        &self.0.path
    }

    /// If a directory has taken the name meanwhile, `merge` gets this one, to move its files there.
    pub(crate) fn commit(self, merge: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let Temporary { path, target } = &self.0;
        match fs::rename(path, target) {
            Err(_) if target.is_dir() => merge(path),
            outcome => outcome.with_context(|| cannot_write(&target.display().to_string())),
        }
    }
}
