//! From the common flags to the rows that an engine works on.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::cli::ranks;
use crate::dataset::{Dataset, ReadOptions};
use crate::device::Engine;
use crate::neighbors::forecast;

pub(crate) fn read(
    engine: &Engine,
    paths: &[PathBuf],
    options: &ReadOptions,
) -> Result<Dataset<'static>> {
    ensure!(
        ranks::communicator().is_none() || !is_standard_input(paths),
        "standard input reaches only one of the ranks\n  Pass a file that all of them can read, with -i"
    );
    announce_terminal(paths);
    let files = || paths.iter().filter_map(|path| path.metadata().ok());
    engine.expect(|| forecast::reading(files().map(|file| file.len()).sum()));
    let start = std::time::Instant::now();
    let coordinates = Dataset::read(paths, options)?;
    let rows = coordinates.points.rows();
    let columns = coordinates.points.columns();
    log::debug!("reading {rows} x {columns}: {:.4} s", start.elapsed().as_secs_f64());
    Ok(coordinates)
}

pub(crate) fn announce_terminal(paths: &[PathBuf]) {
    if is_standard_input(paths) && std::io::stdin().is_terminal() {
        log::info!("reading rows from the terminal: end with Ctrl-D, or name a file");
    }
}

pub(crate) fn is_standard_input(paths: &[PathBuf]) -> bool {
    paths.iter().any(|path| path == Path::new("-"))
}
