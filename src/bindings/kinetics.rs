//! The calls on state trajectories, which come as rows of one column.

use anyhow::Result;

use super::call::parse_truth;
use super::model::labels;
use super::{Call, Failure, Matrix, Rows};
use crate::control::Setting;
use crate::control::parse::{parse_fraction, parse_frames};
use crate::density::Lump;
use crate::kinetics::{DiscreteTrajectory, MarkovModel, implied_timescales, parse_timescale_count};
use crate::points::Trajectories;

impl Rows<'_> {
    fn trajectory(&self) -> Result<DiscreteTrajectory> {
        let values: Vec<f64> = match self.values {
            Matrix::Single(values) => values.iter().map(|&value| value.into()).collect(),
            Matrix::Double(values) => values.iter().copied().collect(),
        };
        let row_map = self.row_map();
        Ok(DiscreteTrajectory::new(&values, Trajectories::new(row_map.lengths()), |row| {
            super::rows::place(&row_map, row, None)
        })?)
    }
}

impl Call {
    /// From 0; noise is -1.
    pub fn lump(&self, states: &Rows) -> Result<Vec<i64>, Failure> {
        self.perform(states.bytes(), || {
            let method = Lump {
                lag: self.need(Setting::Lag, parse_frames)?.get(),
                min_share: self.get(Setting::MinShare, parse_fraction)?.unwrap_or(Lump::MIN_SHARE),
                min_metastability: self
                    .get(Setting::MinMetastability, parse_fraction)?
                    .unwrap_or(Lump::MIN_METASTABILITY),
            };
            Ok(labels(&method.run(&states.trajectory()?, &self.control)?.states))
        })
    }

    /// Lag by lag.
    pub fn timescales(&self, states: &Rows) -> Result<Vec<f64>, Failure> {
        self.perform(states.bytes(), || {
            let parse = |list: &str| {
                list.split(',').map(|lag| Ok(parse_frames(lag)?.get())).collect::<Result<Vec<_>>>()
            };
            let (lags, count) = (
                self.need(Setting::Lag, parse)?,
                self.need(Setting::Count, parse_timescale_count)?,
            );
            let is_reversible = self.need(Setting::Reversible, parse_truth)?;
            Ok(implied_timescales(
                &states.trajectory()?,
                &lags,
                count,
                is_reversible,
                &self.control,
            )?)
        })
    }

    /// Row by row, and the states that it has.
    pub fn transition_matrix(&self, states: &Rows) -> Result<(Vec<f64>, Vec<i64>), Failure> {
        self.perform(states.bytes(), || {
            let (lag, is_reversible) = (
                self.need(Setting::Lag, parse_frames)?,
                self.need(Setting::Reversible, parse_truth)?,
            );
            let model =
                MarkovModel::new(&states.trajectory()?, lag.get(), is_reversible, &self.control)?;
            Ok((
                model.transition_matrix(),
                model.states.iter().map(|&state| state.into()).collect(),
            ))
        })
    }
}
