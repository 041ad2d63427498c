//! Macrostates, as a clustering of the frames.

use super::states::by_falling_size;
use super::{Clustering, Method, free_energy};
use crate::control::{Control, Result};
use crate::kinetics::{Assignment, DiscreteTrajectory, macrostates};
use crate::points::NONE;

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Lump {
    pub(crate) lag: usize,
    pub(crate) min_share: f64,
    pub(crate) min_metastability: f64,
}

/// What was lumped.
#[derive(Clone)]
pub(crate) struct Lumped {
    /// By row; [`NONE`] is noise.
    pub(crate) microstates: Vec<u32>,
    /// By row: that of the clustering that made the microstates, or else that of its microstate.
    pub(crate) energies: Vec<f64>,
    /// Straight after lumping only. Their groups are the macrostates.
    pub(crate) assignments: Vec<Assignment>,
}

impl Lump {
    pub(crate) const MIN_SHARE: f64 = 0.005;
    pub(crate) const MIN_METASTABILITY: f64 = 0.5;

    pub(crate) fn run(
        self,
        trajectory: &DiscreteTrajectory,
        control: &Control,
    ) -> Result<Clustering> {
        let mut assignments =
            macrostates(trajectory, self.lag, [self.min_share, self.min_metastability], control)?;
        let by_row = |value: &dyn Fn(&Assignment) -> u32| {
            Vec::from_iter(
                trajectory.positions().map(|at| at.map_or(NONE, |at| value(&assignments[at]))),
            )
        };
        let states = by_falling_size(
            by_row(&|assignment| assignment.group.map_or(NONE, |group| group as u32)),
            Some(NONE),
        );
        let microstates = by_row(&|assignment| assignment.name);
        let largest =
            assignments.iter().map(|assignment| assignment.frames).max().unwrap_or(1) as f64;
        let own = Vec::from_iter(
            assignments.iter().map(|assignment| free_energy(assignment.frames as f64, largest)),
        );
        let energies =
            trajectory.positions().map(|at| at.map_or(f64::INFINITY, |at| own[at])).collect();
        for (at, &state) in
            trajectory.positions().zip(&states).filter_map(|(at, state)| Some((at?, state)))
        {
            assignments[at].group = assignments[at].group.and(Some(state as usize));
        }
        let lumped = Some(Lumped { microstates, energies, assignments });
        Ok(Clustering { lumped, ..Clustering::new(Method::Lump(self), states, Vec::new()) })
    }
}

impl Clustering {
    /// From a lumping of the lines of `source` to one of its rows, with its free energies.
    pub(crate) fn upon(mut self, source: &Self, line_of: impl Fn(usize) -> usize) -> Self {
        let rows = || 0..source.states.len();
        let by_row = |values: &[u32]| rows().map(|row| values[line_of(row)]).collect();
        self.states = by_row(&self.states);
        if let Some(lumped) = &mut self.lumped {
            lumped.microstates = by_row(&lumped.microstates);
            lumped.energies = rows().map(source.free_energy()).collect();
        }
        self
    }
}
