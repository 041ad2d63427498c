//! What a method found, and how new rows join it.

use std::num::NonZeroUsize;

use super::states::summarize;
use super::{Decimal, Landscape, NOISE, StateSummary, signed};
use crate::control::{Control, Note, Result, Setting, require};
use crate::neighbors::Index;
use crate::points::{Points, Radius};

/// A method, and the values that it ran with. Saved directories hold these names.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(tag = "method", rename_all = "lowercase")]
pub(crate) enum Method {
    Cluster {
        radius: Radius,
        link_radius: Radius,
        step: Decimal,
        min_population: usize,
        /// The coring window in frames, if the states were cored.
        core: Option<NonZeroUsize>,
    },
    Dbscan {
        radius: Radius,
        min_points: u32,
    },
}

impl Method {
    pub(crate) fn settings(self) -> Vec<(Setting, String)> {
        match self {
            Self::Cluster { radius, link_radius, step, min_population, core } => {
                let always = [
                    (Setting::Radius, radius.to_string()),
                    (Setting::LinkRadius, link_radius.to_string()),
                    (Setting::Step, step.to_string()),
                    (Setting::MinPopulation, min_population.to_string()),
                ];
                always.into_iter().chain(core.map(|n| (Setting::Core, n.to_string()))).collect()
            }
            Self::Dbscan { radius, min_points } => {
                vec![
                    (Setting::Radius, radius.to_string()),
                    (Setting::MinPoints, min_points.to_string()),
                ]
            }
        }
    }
}

/// A state for each row, and what the method noticed.
pub struct Clustering {
    pub(crate) method: Method,
    /// By row, from 1 by falling size, or [`NOISE`].
    pub(crate) states: Vec<u32>,
    pub(crate) populations: Vec<u32>,
    /// After `cluster` only.
    pub(crate) landscape: Option<Landscape>,
    pub(crate) notes: Vec<Note>,
}

impl std::fmt::Debug for Clustering {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Clustering").field("method", &self.method).finish_non_exhaustive()
    }
}

impl Clustering {
    /// Each row's state as the command prints it: from 1 by falling size, and -1 for noise.
    pub fn labels(&self) -> Vec<i64> {
        self.states.iter().map(|&state| signed(state)).collect()
    }

    /// How many states there are, apart from the noise.
    pub fn state_count(&self) -> usize {
        self.states.iter().copied().max().unwrap_or(NOISE) as usize
    }

    /// Reasons to doubt the result.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    pub(crate) fn summaries(&self) -> Vec<StateSummary> {
        summarize(&self.states, &self.populations)
    }

    /// The state of each new row's nearest row in `index`, which is what was clustered. After DBSCAN,
    /// only core rows in reach count.
    pub(crate) fn assign(
        &self,
        index: &Index,
        rows: &Points,
        control: &Control,
    ) -> Result<Vec<u32>> {
        require!(index.points().rows() == self.states.len(), "these are not the clustered rows");
        let (within, least) = match self.method {
            Method::Cluster { .. } => (None, 0),
            Method::Dbscan { radius, min_points } => (Some(radius), min_points),
        };
        let is_sparse = |row: usize| u32::from(self.populations[row] < least);
        let nearest = index.around(rows, control)?.nearest(within, is_sparse, |_| 1, control)?;
        let state_of = |&row: &u32| self.states.get(row as usize).copied().unwrap_or(NOISE);
        Ok(nearest.rows.iter().map(state_of).collect())
    }
}
