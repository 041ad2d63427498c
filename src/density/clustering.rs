//! What a method found, and how new rows join it.

use std::num::NonZeroUsize;

use rayon::prelude::*;

use super::ranking::free_energy;
use super::states::{shares, summarize};
use super::{
    Decimal, Hdbscan, Hierarchy, Landscape, Lump, Lumped, NOISE, Selection, Share, StateSummary,
    signed,
};
use crate::control::{Control, Note, Result, Setting, require};
use crate::neighbors::{Index, Populations};
use crate::points::{Points, Radius, Weights, format_float};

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
    Hdbscan(Hdbscan),
    Auto {
        k: usize,
        min_population: usize,
        min_barrier: Option<f64>,
        noise: bool,
    },
    Lump(Lump),
}

impl Method {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Cluster { .. } => "cluster",
            Self::Dbscan { .. } => "dbscan",
            Self::Hdbscan(_) => "hdbscan",
            Self::Auto { .. } => "auto",
            Self::Lump(_) => "lump",
        }
    }

    pub(crate) fn has_noise(self) -> bool {
        !matches!(self, Self::Cluster { .. } | Self::Auto { noise: false, .. })
    }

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
            Self::Hdbscan(method) => given([
                (Setting::MinClusterSize, Some(method.min_cluster_size.to_string())),
                (Setting::MinSamples, method.min_samples.map(|rows| rows.to_string())),
                (
                    Setting::Selection,
                    Some(if method.selection == Selection::Eom { "eom" } else { "leaf" }.into()),
                ),
                (Setting::SelectionEpsilon, Some(method.selection_epsilon.to_string())),
                (Setting::MaxClusterSize, method.max_cluster_size.map(|rows| rows.to_string())),
                (Setting::AllowSingleCluster, method.allow_single_cluster.then(|| "yes".into())),
            ]),
            Self::Auto { k, min_population, min_barrier, noise } => given([
                (Setting::Neighbors, Some(k.to_string())),
                (Setting::MinPopulation, Some(min_population.to_string())),
                (Setting::MinBarrier, min_barrier.map(format_float)),
                (Setting::Noise, noise.then(|| "yes".into())),
            ]),
            Self::Lump(Lump { lag, min_share, min_metastability }) => vec![
                (Setting::Lag, lag.to_string()),
                (Setting::MinShare, format_float(min_share)),
                (Setting::MinMetastability, format_float(min_metastability)),
            ],
        }
    }
}

fn given(settings: impl IntoIterator<Item = (Setting, Option<String>)>) -> Vec<(Setting, String)> {
    settings.into_iter().filter_map(|(setting, value)| Some((setting, value?))).collect()
}

/// A state for each row, and what the method noticed.
#[derive(Clone)]
pub struct Clustering {
    pub(crate) method: Method,
    /// By row, from 1 by falling size, or [`NOISE`].
    pub(crate) states: Vec<u32>,
    /// By row, after `cluster` and `dbscan` only.
    pub(crate) populations: Populations,
    /// After `cluster` only.
    pub(crate) landscape: Option<Landscape>,
    /// After `hdbscan` and `auto` only.
    pub(crate) hierarchy: Option<Hierarchy>,
    /// By row, straight after `hdbscan` only.
    pub(crate) probabilities: Vec<f64>,
    pub(crate) outlier_scores: Vec<f64>,
    /// By state, in kT, straight after `auto` only. A lone state has none.
    pub(crate) barriers: Vec<Option<f64>>,
    /// After `lump` only.
    pub(crate) lumped: Option<Lumped>,
    pub(crate) notes: Vec<Note>,
}

impl std::fmt::Debug for Clustering {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Clustering").field("method", &self.method).finish_non_exhaustive()
    }
}

impl Clustering {
    /// With nothing that is particular to a method.
    pub(crate) fn new(method: Method, states: Vec<u32>, notes: Vec<Note>) -> Self {
        let (populations, landscape, hierarchy, probabilities, outlier_scores, barriers, lumped) =
            Default::default();
        Self {
            method,
            states,
            populations,
            landscape,
            hierarchy,
            probabilities,
            outlier_scores,
            barriers,
            lumped,
            notes,
        }
    }

    /// Each row's state as the command prints it: from 1 by falling size, and -1 for noise.
    pub fn labels(&self) -> Vec<i64> {
        self.states.par_iter().map(|&state| signed(state)).collect()
    }

    /// How many states there are, apart from the noise.
    pub fn state_count(&self) -> usize {
        self.states.par_iter().copied().max().unwrap_or(NOISE) as usize
    }

    /// Reasons to doubt the result.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// Of a row, in kT.
    pub(crate) fn free_energy(&self) -> Box<dyn Fn(usize) -> f64 + Sync + '_> {
        if let Some(lumped) = &self.lumped {
            return Box::new(|row| lumped.energies[row]);
        }
        let Some(hierarchy) = &self.hierarchy else {
            let highest = self.populations.highest();
            return Box::new(move |row| free_energy(self.populations.get(row), highest));
        };
        let energy = hierarchy.free_energy();
        Box::new(move |row| energy(hierarchy.cores_squared[row]))
    }

    /// After `dbscan`; after any other method, every row is one.
    pub(crate) fn is_core(&self, row: usize) -> bool {
        let Method::Dbscan { min_points, .. } = self.method else { return true };
        self.populations.get(row) >= min_points.into()
    }

    pub(crate) fn shares(&self, weights: Option<&Weights>) -> Vec<Share> {
        shares(&self.states, self.state_count(), weights)
    }

    pub(crate) fn summaries(&self) -> Vec<StateSummary> {
        if let Some(Lumped { energies, .. }) = &self.lumped {
            return summarize(
                &self.states,
                |row| energies[row].min(f64::MAX),
                |row, _| energies[row],
            );
        }
        let Some(hierarchy) = &self.hierarchy else {
            let population = |row| self.populations.get(row);
            let energy = |row, densest| free_energy(population(row), population(densest));
            return summarize(&self.states, |row| -population(row), energy);
        };
        let (cores, energy) = (&hierarchy.cores_squared, hierarchy.free_energy());
        summarize(&self.states, |row| cores[row], |row, _| energy(cores[row]))
    }

    /// The state of each new row's nearest row in `index`, which is what was clustered. After DBSCAN,
    /// only core rows in reach count. Other methods that have noise leave out a row that is farther
    /// from that row than any link within its state is high. Also gives the squared distances to those rows.
    pub(crate) fn assign(
        &self,
        index: &Index,
        rows: &Points,
        control: &Control,
    ) -> Result<(Vec<u32>, Vec<f64>)> {
        require!(index.points().rows() == self.states.len(), "these are not the clustered rows");
        let within =
            if let Method::Dbscan { radius, .. } = self.method { Some(radius) } else { None };
        let is_sparse = |row: usize| u32::from(!self.is_core(row));
        let nearest = index.around(rows, control)?.nearest(within, is_sparse, |_| 1, control)?;
        let limited = self.hierarchy.as_ref().filter(|_| self.method.has_noise());
        let reaches = limited.map(|hierarchy| hierarchy.reaches(&self.states));
        let state_of = |(&row, &squared): (&u32, &f64)| {
            let is_near =
                |&state: &u32| reaches.as_ref().is_none_or(|all| squared <= all[state as usize]);
            self.states.get(row as usize).copied().filter(is_near).unwrap_or(NOISE)
        };
        let states = nearest.rows.iter().zip(&nearest.distances_squared).map(state_of).collect();
        Ok((states, nearest.distances_squared))
    }
}
