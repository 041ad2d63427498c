//! The calls on state trajectories, which come as rows of one column.

use super::Arguments;
use crate::control::parse::{parse_fraction, parse_frames};
use crate::control::{Control, Result};
use crate::dataset::{Dataset, InputArray};
use crate::kinetics::{
    DiscreteTrajectory, MarkovModel, implied_timescales, parse_timescale_count, states_of,
};
use crate::methods::{Clustering, Lump};
use crate::points::{Float, InputPart};

fn trajectory<T: Float>(states: &InputArray<T>) -> Result<DiscreteTrajectory> {
    let row_map = states.row_map()?;
    InputPart::ensure_one_step(row_map.inputs())?;
    let values = Vec::from_iter(states.values.iter().map(|&value| value.into()));
    Ok(DiscreteTrajectory::new(
        &states_of(&values, |row| row_map.subscript(row, None))?,
        row_map.line_trajectories(),
    ))
}

pub fn lump<T: Float>(
    states: InputArray<T>,
    given: &Arguments,
    control: &Control,
) -> Result<Clustering> {
    let method = Lump {
        lag: given.need("lag", parse_frames)?.get(),
        min_share: given.get("min_share", parse_fraction)?.unwrap_or(Lump::MIN_SHARE),
        min_metastability: given
            .get("min_metastability", parse_fraction)?
            .unwrap_or(Lump::MIN_METASTABILITY),
    };
    let frames = Dataset::without_columns(states.row_map()?);
    method.run(&trajectory(&states)?, &frames.points, None, control)
}

/// The implied timescales, lag by lag.
pub fn timescales<T: Float>(
    states: InputArray<T>,
    given: &Arguments,
    control: &Control,
) -> Result<Vec<f64>> {
    let parse =
        |list: &str| list.split(',').map(|lag| parse_frames(lag).map(usize::from)).collect();
    let lags: Vec<_> = given.need("lag", parse)?;
    let count = given.need("count", parse_timescale_count)?;
    let is_reversible = given.truth("reversible")? == Some(true);
    implied_timescales(&trajectory(&states)?, &lags, count, is_reversible, control)
}

/// Gives the matrix row by row, and the states that it has.
pub fn transition_matrix<T: Float>(
    states: InputArray<T>,
    given: &Arguments,
    control: &Control,
) -> Result<(Vec<f64>, Vec<u32>)> {
    let lag = given.need("lag", parse_frames)?.get();
    let is_reversible = given.truth("reversible")? == Some(true);
    let model = MarkovModel::new(&trajectory(&states)?, lag, is_reversible, control)?;
    Ok((model.transition_matrix(), model.states))
}
