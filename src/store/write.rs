//! Writes a directory, whole or not at all. Other files in it are left alone.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use npyz::{AutoSerialize as Element, WriterBuilder};

use super::*;
use crate::control::{Setting, require};
use crate::density::{Hierarchy, Link, MergeTree, signed};
use crate::kinetics::Assignment;
use crate::neighbors::Populations;
use crate::points::{Metric, NONE, Real, RowMap, Transform, Values, format_float};
use crate::table::{AtomicDir, AtomicFile, FinishedFile, as_cell_text, commit_all, distinct};

pub(crate) struct OutDir {
    target: PathBuf,
    /// If the target does not exist yet.
    fresh: Option<AtomicDir>,
    record: AtomicFile,
    /// The files that this run writes, and those of the run that it replaces.
    own: Vec<&'static str>,
    earlier: Vec<&'static str>,
}

impl OutDir {
    /// Call this before the long work: it fails if the directory cannot take the results.
    pub(crate) fn create(target: &Path, method: &str) -> Result<Self> {
        let fresh = (!target.is_dir()).then(|| AtomicDir::create(target)).transpose()?;
        let earlier = target.join(RECORD).exists().then(|| read::record(target)).transpose()?;
        let earlier = Vec::from_iter(earlier.into_iter().flat_map(|record| record.files()));
        files_of(method).try_for_each(|name| ensure_free(target, name, &earlier))?;
        let record =
            AtomicFile::create(&fresh.as_ref().map_or(target, AtomicDir::path).join(RECORD))?;
        Ok(Self {
            target: target.to_owned(),
            fresh,
            record,
            earlier,
            own: files_of(method).collect(),
        })
    }

    /// Where to write a file that the user wants inside the directory, which may not exist yet.
    /// Refuses the directory's own names, except `states.npy` for a file that `holds_states`.
    pub(crate) fn place(&self, path: &Path, holds_states: bool) -> Result<PathBuf> {
        let (whole, target) = (std::path::absolute(path), std::path::absolute(&self.target)?);
        let Some(inside) = whole.as_ref().ok().and_then(|whole| whole.strip_prefix(target).ok())
        else {
            return Ok(path.to_owned());
        };
        let is_own = self
            .own
            .iter()
            .chain(&self.earlier)
            .chain(&[RECORD, WEIGHTS])
            .any(|name| inside == *name);
        require!(
            !is_own || (holds_states && inside == STATES),
            path.display().to_string(),
            " is one of the files that ",
            Setting::OutDir,
            " writes\n  Choose another name"
        );
        Ok(self.fresh.as_ref().map_or_else(|| path.to_owned(), |fresh| fresh.path().join(inside)))
    }

    /// Where the files are written.
    fn base(&self) -> &Path {
        self.fresh.as_ref().map_or(&self.target, AtomicDir::path)
    }

    /// Whether a path that [`Self::place`] gave is the directory's own file of states.
    pub(crate) fn writes_states_to(&self, placed: &Path) -> bool {
        std::path::absolute(self.base().join(STATES)).ok() == std::path::absolute(placed).ok()
    }

    /// Writes the directory, and puts it in place together with the command's `other` outputs.
    pub(crate) fn commit(mut self, saved: &Saved, other: Vec<FinishedFile>) -> Result<()> {
        let (base, mut files) = (&self.base().to_owned(), other);
        let mut add = |name: &str, write: &dyn Fn(&mut AtomicFile) -> Result<()>| {
            let mut file = AtomicFile::create(&base.join(name))?;
            write(&mut file)?;
            file.finish().map(|file| files.push(file))
        };
        let Clustering { method, states, populations, landscape, hierarchy, lumped, .. } =
            &saved.clustering;
        let Dataset { headings, row_map, transform, are_chosen, weights, .. } = &saved.coordinates;
        let points = saved.coordinates.given();
        let lines = [row_map.lines() as u64];
        let whole = |out: &mut AtomicFile, value: &dyn Fn(usize) -> i64| {
            write_array(out, &lines, row_map.by_line(|row| row.map_or(-1, value)))
        };
        let numbers =
            |out: &mut AtomicFile, values: &[u32]| whole(out, &|row| or_minus_one(values[row]));
        let references = |out: &mut AtomicFile, rows: &[u32]| {
            whole(out, &|row| {
                if rows[row] == NONE { -1 } else { row_map.number(rows[row] as usize) as i64 }
            })
        };
        let floats = |out: &mut AtomicFile, values: &[f64]| {
            write_array(out, &lines, row_map.by_line(|row| row.map_or(f64::NAN, |row| values[row])))
        };
        if let Some(weights) = weights {
            ensure_free(&self.target, WEIGHTS, &self.earlier)?;
            add(WEIGHTS, &|out| floats(out, weights.values()))?;
        }
        if !headings.is_empty() {
            add(COORDINATES, &|out| match &points.values {
                Values::Single(values) => write_rows(out, values, points.columns(), row_map),
                Values::Double(values) => write_rows(out, values, points.columns(), row_map),
            })?;
        }
        add(STATES, &|out| whole(out, &|row| signed(states[row])))?;
        add(SUMMARY, &|out| write_summary(out, saved))?;
        if let Some(Hierarchy { cores_squared, links, denser, .. }) = hierarchy {
            add(CORES, &|out| floats(out, cores_squared))?;
            let cells = |link: &Link| {
                let [a, b] = link.rows.map(|row| row_map.number(row as usize) as f64);
                [a, b, link.height_squared]
            };
            add(LINKS, &|out| {
                write_array(out, &[links.len() as u64, 3], links.iter().flat_map(cells))
            })?;
            if let Method::Hdbscan(_) = method {
                add(PROBABILITIES, &|out| floats(out, &saved.clustering.probabilities))?;
                add(OUTLIER_SCORES, &|out| floats(out, &saved.clustering.outlier_scores))?;
            } else {
                add(DENSER, &|out| references(out, denser))?;
            }
        } else if let Some(lumped) = lumped {
            add(MICROSTATES, &|out| numbers(out, &lumped.microstates))?;
            add(ENERGIES, &|out| floats(out, &lumped.energies))?;
            add(MICROSTATE_TABLE, &|out| write_assignments(out, &lumped.assignments))?;
        } else {
            add(POPULATIONS, &|out| match populations {
                Populations::Counted(counts) => numbers(out, counts),
                Populations::Weighted(sums) => floats(out, sums),
            })?;
        }
        if let Some(landscape) = landscape {
            add(ENERGIES, &|out| floats(out, &landscape.energies))?;
            add(DENSER, &|out| references(out, &landscape.denser))?;
            add(ROW_NODES, &|out| numbers(out, &landscape.tree.row_nodes))?;
            add(TREE, &|out| write_tree(out, &landscape.tree, row_map))?;
        }
        let is_plain = row_map.is_whole() && *transform == Transform::default();
        let record = Record {
            format: if weights.is_some() || lumped.is_some() {
                4
            } else if !is_plain {
                3
            } else if hierarchy.is_some() {
                2
            } else {
                1
            },
            version: saved.version.clone(),
            command: saved.command.clone(),
            method: *method,
            dimension: hierarchy.as_ref().map(|hierarchy| hierarchy.dimension),
            rows: states.len(),
            columns: Column::list(headings, &points.periods),
            inputs: row_map.inputs().to_vec(),
            columns_are_chosen: *are_chosen,
            metric: (transform.metric != Metric::Euclidean)
                .then(|| transform.metric.name().to_owned()),
            scale: transform.scale.clone(),
            chosen_rows: (!row_map.is_whole()).then(|| row_map.range().to_string()),
            weighted: weights.is_some(),
            kept: saved.names.clone(),
        };
        writeln!(self.record, "{}", serde_json::to_string_pretty(&record)?)?;
        files.push(self.record.finish()?);
        commit_all(files)?;
        let stale = self.earlier.iter().filter(|&&name| record.files().all(|own| own != name));
        stale.for_each(|name| drop(std::fs::remove_file(base.join(name))));
        self.fresh.map_or(Ok(()), AtomicDir::commit)
    }
}

fn ensure_free(directory: &Path, name: &str, earlier: &[&str]) -> Result<()> {
    let path = directory.join(name);
    require!(
        earlier.contains(&name) || !path.exists(),
        path.display().to_string(),
        " would be overwritten, and is not from an earlier run\n  Give ",
        Setting::OutDir,
        " a new directory"
    );
    Ok(())
}

fn write_array(out: impl Write, shape: &[u64], values: impl Iterator<Item: Element>) -> Result<()> {
    let mut writer =
        npyz::WriteOptions::new().default_dtype().shape(shape).writer(out).begin_nd()?;
    writer.extend(values)?;
    Ok(writer.finish()?)
}

/// A line that was left out is all NaN.
fn write_rows<T: Real + Element>(
    out: impl Write,
    values: &[T],
    columns: usize,
    row_map: &RowMap,
) -> Result<()> {
    let skipped = &vec![T::narrow(f64::NAN); columns][..];
    let lines =
        row_map.by_line(|row| row.map_or(skipped, |row| &values[row * columns..][..columns]));
    write_array(out, &[row_map.lines() as u64, columns as u64], lines.flatten().copied())
}

fn or_minus_one(number: u32) -> i64 {
    if number == NONE { -1 } else { number.into() }
}

fn write_summary(out: impl Write, saved: &Saved) -> Result<()> {
    let mut table = csv::Writer::from_writer(out);
    let (found, Dataset { row_map, headings, weights, .. }) =
        (&saved.clustering, &saved.coordinates);
    let (barriers, points) = (&found.barriers, saved.coordinates.given());
    let names = "state,size,lowest_free_energy,representative_row,file,row_in_file".split(',');
    let names = names.chain(barriers.first().map(|_| "barrier")).chain(["share", "free_energy"]);
    let coordinates = headings.iter().map(|heading| as_cell_text(&heading.label()));
    table.write_record(distinct(names.map(String::from).chain(coordinates)))?;
    for ((state, summary), share) in
        (1_u32..).zip(found.summaries()).zip(found.shares(weights.as_ref()))
    {
        let (row, energy) = (summary.representative, format_float(summary.lowest_free_energy));
        let (input, frame) = row_map.origin(row_map.line_of(row));
        let file = as_cell_text(&row_map.inputs()[input].name);
        let barrier =
            barriers.get(state as usize - 1).map(|own| own.map(format_float).unwrap_or_default());
        table.serialize((
            state,
            summary.size,
            energy,
            row_map.number(row),
            file,
            frame,
            barrier.as_slice(),
            [share.share, share.free_energy].map(format_float),
            Vec::from_iter(
                (0..headings.len()).map(|column| format_float(points.value(row, column))),
            ),
        ))?;
    }
    Ok(table.flush()?)
}

fn write_tree(mut out: impl Write, tree: &MergeTree, row_map: &RowMap) -> Result<()> {
    writeln!(out, "node,parent,threshold,population,peak_row")?;
    for (number, node) in tree.nodes.iter().enumerate() {
        let (threshold, parent) =
            (format_float(tree.grid.threshold(node.level)), or_minus_one(node.parent));
        writeln!(
            out,
            "{number},{parent},{threshold},{},{}",
            node.population,
            row_map.number(node.peak as usize)
        )?;
    }
    Ok(())
}

fn write_assignments(mut out: impl Write, assignments: &[Assignment]) -> Result<()> {
    writeln!(out, "microstate,size,state,joins,metastability")?;
    for Assignment { name, frames, joins, group } in assignments {
        let state = group.map_or(-1, |state| state as i64);
        let joins =
            joins.map_or(",".to_owned(), |(other, q)| format!("{other},{}", format_float(q)));
        writeln!(out, "{name},{frames},{state},{joins}")?;
    }
    Ok(())
}
