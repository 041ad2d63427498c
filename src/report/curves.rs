//! The curves that need a computation of their own.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::sample;
use crate::control::{Control, Setting};
use crate::density::{Lump, signed};
use crate::device::{Devices, Engine};
use crate::kinetics::{DiscreteTrajectory, MarkovModel};
use crate::neighbors::Index;
use crate::points::{Points, Radius, RowMap, Trajectories, round_to_digits};
use crate::table::Dataset;

/// Each row's distance to its `min_points`-th nearest, itself included. Null if there are fewer rows.
pub(super) fn core_distances(
    rows: &Dataset,
    radius: Radius,
    min_points: u32,
    control: &Control,
) -> Result<Value> {
    const MOST_POINTS: usize = 200;
    let (given, k, metric) = (rows.given(), min_points as usize, rows.transform.metric);
    let sampled =
        sample(given.rows(), ((1 << 22) / k.max(given.columns())).clamp(MOST_POINTS, 4000));
    let values = sampled.iter().flat_map(|&row| (0..given.columns()).map(move |at| (row, at)));
    let chosen = Points::checked(
        values.map(|(row, at)| given.value(row, at)).collect(),
        given.periods.clone(),
    );
    let queries =
        rows.transform.apply(chosen).ok().context("a row does not fit the metric")?.points;
    let index = Index::new(&rows.points, &Engine::new(Devices::Cpu), control)?;
    let around = index.around(&queries, control)?;
    if around.ensure_neighbors(k, Setting::MinPoints).is_err() {
        return Ok(Value::Null);
    }
    // In the unit that the radius was given in.
    let (found, metric) = (around.knn(k, control)?, metric.shown_in(radius.unit)?);
    let mut distances = Vec::from_iter(
        (0..sampled.len()).map(|row| metric.shown(found.distances_squared(row)[k - 1])),
    );
    distances.sort_by(f64::total_cmp);
    let points = distances.len().min(MOST_POINTS);
    Ok(json!({
        "distances": Vec::from_iter((1..=points).map(|at| round_to_digits(distances[at * distances.len() / points - 1], 5))),
        "radius": radius.value,
        "unit": radius.unit.map(|unit| unit.name),
        "k": k,
        "sampled": sampled.len(),
    }))
}

/// Of the macrostates, at lags around their own. Null if they have no timescale.
pub(super) fn timescales(
    states: &[u32],
    row_map: &RowMap,
    Lump { lag, .. }: Lump,
    control: &Control,
) -> Result<Value> {
    /// More would take too long, for so many lags.
    const MOST_STATES: usize = 300;
    let values =
        Vec::from_iter(row_map.by_line(|row| row.map_or(-1.0, |row| signed(states[row]) as f64)));
    let trajectories = Trajectories::new(row_map.lengths());
    let longest = (trajectories.longest() / 4).max(lag);
    let trajectory = DiscreteTrajectory::new(&values, trajectories, |_| String::new())?;
    let (count, mut points) = (trajectory.names().len(), Vec::new());
    let mut lags = Vec::from_iter(
        [0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 20.0]
            .map(|times| (times * lag as f64).ceil() as usize),
    );
    lags.dedup();
    for own in lags.into_iter().filter(|&own| own <= longest && (2..=MOST_STATES).contains(&count))
    {
        control.check()?;
        // At another lag, all pairs may have noise at an end.
        if let Ok(model) = MarkovModel::new(&trajectory, own, false, &Control::new()) {
            points.push((own, model.timescales(3.min(count - 1))?));
        }
    }
    Ok(if points.is_empty() { Value::Null } else { json!({ "points": points, "chosen": lag }) })
}
