//! Results whose rows the caller keeps, and hands in for each use.

use std::io::Write;
use std::path::Path;

use super::Matrix;
use crate::control::{Control, Result, memory};
use crate::dataset::{Dataset, InputArray};
use crate::points::{Float, Points};
use crate::report::write_report;
use crate::store::Results;
use crate::table::AtomicFile;

impl Results<'static> {
    #[doc(hidden)]
    pub fn into_matrix(self) -> Matrix {
        self.dataset.into()
    }
}

pub fn without_rows(results: &Results) -> Results<'static> {
    let mut points = Points::checked::<f64>(Vec::new().into(), results.dataset.given().periods);
    points.metric = results.dataset.points.metric;
    with_points(results, points, None)
}

/// Undoes [`without_rows`].
pub fn with_rows<'a, T: Float>(model: &Results, rows: InputArray<'a, T>) -> Result<Results<'a>> {
    let work = model.clustering.model.kind().result_bytes * rows.values.nrows();
    memory::ensure_fits(
        (work + size_of::<T>() * rows.values.len()) as u64,
        "working on the results",
    )?;
    let Dataset { points, original, .. } = Dataset::like(rows, &model.dataset, &Control::new())?;
    Ok(with_points(model, points, original))
}

fn with_points<'a>(
    results: &Results,
    mut points: Points<'a>,
    original: Option<Points<'a>>,
) -> Results<'a> {
    let Results { dataset: known, clustering, command, version, names } = results;
    points.row_map = known.points.row_map.clone();
    points.is_time_series = known.points.is_time_series;
    points.weights = known.points.weights.clone();
    let dataset = Dataset {
        points,
        original,
        scale: known.scale.clone(),
        biases: known.biases.clone(),
        headings: known.headings.clone(),
        are_chosen: known.are_chosen,
        kept: Default::default(),
    };
    Results {
        dataset,
        clustering: clustering.clone(),
        command: command.clone(),
        version: version.clone(),
        names: names.clone(),
    }
}

/// Gives the page, and writes it to a file if one is named. `name` words a setting.
pub fn report(
    results: &Results,
    path: Option<&Path>,
    name: impl Fn(&str) -> String,
    control: &Control,
) -> anyhow::Result<String> {
    let file = path.map(AtomicFile::create).transpose()?;
    let mut page = Vec::new();
    write_report(results, name, &mut page, control)?;
    if let Some(mut file) = file {
        file.write_all(&page)?;
        file.commit()?;
    }
    Ok(String::from_utf8(page)?)
}

/// The arguments of the command that made the results, or the one call in Python.
pub fn command<'a>(results: &'a Results) -> &'a [String] {
    &results.command
}
