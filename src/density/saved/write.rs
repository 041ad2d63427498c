//! Writes a directory, whole or not at all. Other files in it are left alone.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::*;
use crate::density::{MergeTree, signed, summarize};
use crate::neighbors::NONE;
use crate::table::{AtomicDir, AtomicFile, FinishedFile, Matrix, commit_all, format_float};

pub(crate) struct OutDir {
    target: PathBuf,
    /// If the target does not exist yet.
    fresh: Option<AtomicDir>,
    record: AtomicFile,
}

impl OutDir {
    /// Call this before the long work: it fails if the directory cannot take the results.
    pub(crate) fn create(target: &Path) -> Result<Self> {
        let fresh = (!target.is_dir()).then(|| AtomicDir::create(target)).transpose()?;
        if target.join(RECORD).exists() {
            read::record(target)?;
        } else {
            for name in COMMON_FILES.iter().chain(&LANDSCAPE_FILES) {
                let path = target.join(name);
                ensure!(
                    !path.exists(),
                    "{} would be overwritten, and is not from an earlier run\n  Give --out-dir a new directory",
                    path.display()
                );
            }
        }
        let record =
            AtomicFile::create(&fresh.as_ref().map_or(target, AtomicDir::path).join(RECORD))?;
        Ok(Self { target: target.to_owned(), fresh, record })
    }

    /// Where to write a file that the user wants inside the directory, which may not exist yet.
    /// Refuses the directory's own names, except `states.npy` for a file that `holds_states`.
    pub(crate) fn place(&self, path: &Path, holds_states: bool) -> Result<PathBuf> {
        let (whole, target) = (std::path::absolute(path), std::path::absolute(&self.target)?);
        let Some(inside) = whole.as_ref().ok().and_then(|whole| whole.strip_prefix(target).ok())
        else {
            return Ok(path.to_owned());
        };
        let is_own = [RECORD]
            .iter()
            .chain(&COMMON_FILES)
            .chain(&LANDSCAPE_FILES)
            .any(|name| inside == *name);
        ensure!(
            !is_own || (holds_states && inside == STATES),
            "{} is one of the files that --out-dir writes\n  Choose another name",
            path.display()
        );
        Ok(self.fresh.as_ref().map_or_else(|| path.to_owned(), |fresh| fresh.path().join(inside)))
    }

    /// Whether a path that [`Self::place`] gave is the directory's own file of states.
    pub(crate) fn writes_states_to(&self, placed: &Path) -> bool {
        let own = self.fresh.as_ref().map_or(&*self.target, AtomicDir::path).join(STATES);
        std::path::absolute(own).ok() == std::path::absolute(placed).ok()
    }

    /// Writes the directory, and puts it in place together with the command's `other` outputs.
    pub(crate) fn commit(mut self, saved: &Saved, other: Vec<FinishedFile>) -> Result<()> {
        let base = self.fresh.as_ref().map_or(&*self.target, AtomicDir::path);
        let mut files = other;
        let mut add = |name: &str, write: &dyn Fn(&mut AtomicFile) -> Result<()>| {
            let mut file = AtomicFile::create(&base.join(name))?;
            write(&mut file)?;
            file.finish().map(|file| files.push(file))
        };
        let (rows, matrix) = ([saved.states.len()], &saved.coordinates.matrix);
        let numbers = |out: &mut AtomicFile, values: &[u32]| {
            arrays::write(out, &rows, values.iter().map(|&value| or_minus_one(value)))
        };
        add(COORDINATES, &|out| match matrix {
            Matrix::F32(values) => arrays::write(out, values.shape(), values.iter().copied()),
            Matrix::F64(values) => arrays::write(out, values.shape(), values.iter().copied()),
        })?;
        add(STATES, &|out| {
            arrays::write(out, &rows, saved.states.iter().map(|&state| signed(state)))
        })?;
        add(POPULATIONS, &|out| numbers(out, &saved.populations))?;
        add(SUMMARY, &|out| write_summary(out, saved))?;
        if let Some(landscape) = &saved.landscape {
            add(ENERGIES, &|out| arrays::write(out, &rows, landscape.energies.iter().copied()))?;
            add(DENSER, &|out| numbers(out, &landscape.denser))?;
            add(ROW_NODES, &|out| numbers(out, &landscape.tree.row_nodes))?;
            add(TREE, &|out| write_tree(out, &landscape.tree))?;
        }
        writeln!(self.record, "{}", serde_json::to_string_pretty(&saved.record)?)?;
        files.push(self.record.finish()?);
        let replaces_landscape =
            read::record(base).is_ok_and(|old| matches!(old.method, Method::Cluster { .. }));
        commit_all(files)?;
        if replaces_landscape && saved.landscape.is_none() {
            LANDSCAPE_FILES.iter().for_each(|name| drop(std::fs::remove_file(base.join(name))));
        }
        self.fresh.map_or(Ok(()), AtomicDir::commit)
    }
}

fn or_minus_one(number: u32) -> i64 {
    if number == NONE { -1 } else { number.into() }
}

fn write_summary(out: impl Write, saved: &Saved) -> Result<()> {
    let mut table = csv::Writer::from_writer(out);
    table.write_record([
        "state",
        "size",
        "lowest_free_energy",
        "representative_row",
        "file",
        "row_in_file",
    ])?;
    for (state, summary) in (1_u32..).zip(summarize(&saved.states, &saved.populations)) {
        let (file, row) = saved.record.origin_of(summary.representative);
        let energy = format_float(summary.lowest_free_energy);
        table.serialize((
            state,
            summary.size,
            energy,
            summary.representative,
            crate::table::as_cell_text(file),
            row,
        ))?;
    }
    Ok(table.flush()?)
}

fn write_tree(mut out: impl Write, tree: &MergeTree) -> Result<()> {
    writeln!(out, "node,parent,threshold,population,peak_row")?;
    for (number, node) in tree.nodes.iter().enumerate() {
        let threshold = format_float(tree.grid.threshold(node.level));
        writeln!(
            out,
            "{number},{},{threshold},{},{}",
            or_minus_one(node.parent),
            node.population,
            node.peak
        )?;
    }
    Ok(())
}
