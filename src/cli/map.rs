//! `clustering project --method map`.

use std::path::Path;

use anyhow::Result;

use super::args::{DeviceArgs, OutputArgs, PointArgs, reading};
use super::messages::{CONTROL, unless_pipe_is_closed};
use crate::control::Setting;
use crate::dataset::{Answer, ReadOptions, WeightSource};
use crate::neighbors::forecast;
use crate::points::Scaler;
use crate::projection::{MAP_BYTES, draw_map, map_dimensions, place_on_map};
use crate::store::{read_map, write_map};
use crate::table::{AtomicFile, commit_all};

/// `from` is a saved map to place the rows on, and `save` is where a new one goes.
pub(super) fn run(
    mut points: PointArgs,
    dims: Option<usize>,
    [from, save]: [Option<&Path>; 2],
    output: &OutputArgs,
    devices: &DeviceArgs,
) -> Result<()> {
    let dimensions = map_dimensions(dims)?;
    let engine = devices.start()?;
    let output = output.open()?;
    points.table.keep.iter().try_for_each(|_| output.ensure_takes_text(Setting::Keep.into()))?;
    let mut saved = save.map(AtomicFile::create).transpose()?;
    let known = from.map(|path| read_map(path, dims)).transpose()?;
    // The map shows the distances that `auto` goes by.
    points.scale_by_default(Scaler::Auto);
    points.finds_places = true;
    let options = match &known {
        Some((known, _)) => {
            ReadOptions { schema: known.schema(), ..points.table.options(MAP_BYTES) }
        }
        None => points.options(&[], MAP_BYTES)?,
    };
    let options = ReadOptions { weights: WeightSource::Lost, ..options };
    let rows = reading::read(engine, &points.paths(), &options)?;
    engine.expect(|| forecast::clustering(&rows.points, None));
    let places = match &known {
        Some((known, places)) => {
            place_on_map((&known.points, places), &rows.points, engine, &CONTROL)
        }
        None => draw_map(&rows.points, dimensions, engine, &CONTROL),
    }?;
    saved.iter_mut().try_for_each(|file| write_map(&rows, &places, file))?;

    let dimensions = places.len() / rows.points.rows();
    let mut answer = Answer::new(&rows).with_borders();
    answer.floats((1..=dimensions).map(|axis| format!("map{axis}")).collect(), |row, cells| {
        cells.copy_from_slice(&places[row * dimensions..][..dimensions])
    });
    let written = unless_pipe_is_closed(answer.write(output))?;
    commit_all(written.into_iter().chain(saved.map(AtomicFile::finish).transpose()?).collect())
}
