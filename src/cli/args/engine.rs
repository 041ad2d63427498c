//! From the common flags to a running engine and the rows that it works on.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::cli::{messages, ranks};
use crate::device::Settings;
use crate::neighbors::{Engine, forecast};
use crate::table::{Coordinates, ReadOptions, read_coordinates};

/// Call this before reading, so that the drivers start meanwhile. The engine is never dropped: the
/// system takes devices back faster than their drivers do.
pub(crate) fn start(settings: &Settings) -> Result<&'static Engine> {
    Ok(Box::leak(Box::new(Engine::new(settings, ranks::team(), messages::progress_bar())?)))
}

pub(crate) fn read(
    engine: &Engine,
    paths: &[PathBuf],
    options: &ReadOptions,
) -> Result<Coordinates> {
    ensure!(
        ranks::team().is_none() || !is_standard_input(paths),
        "standard input reaches only one of the ranks\n  Pass a file that all of them can read, with -i"
    );
    let files = || paths.iter().filter_map(|path| path.metadata().ok());
    engine.expect(|| forecast::reading(files().map(|file| file.len()).sum()));
    let start = std::time::Instant::now();
    let coordinates = read_coordinates(paths, options)?;
    let matrix = &coordinates.matrix;
    log::debug!(
        "reading {} x {}: {:.4} s",
        matrix.rows(),
        matrix.columns(),
        start.elapsed().as_secs_f64()
    );
    Ok(coordinates)
}

pub(crate) fn is_standard_input(paths: &[PathBuf]) -> bool {
    paths.is_empty() || paths.iter().any(|path| path == Path::new("-"))
}
