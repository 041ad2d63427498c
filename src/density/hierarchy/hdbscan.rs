//! HDBSCAN (Campello, Moulavi and Sander, 2013), with the choices of scikit-learn.

use rayon::prelude::*;

use super::condensed::Condensed;
use super::{Hierarchy, tree_row_bytes};
use crate::control::{Control, Result, Setting, message, note, require};
use crate::density::states::by_falling_size;
use crate::density::{Clustering, Method, NOISE};
use crate::neighbors::Index;
use crate::points::{Metric, NONE, Radius};

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Selection {
    /// By excess of mass.
    Eom,
    Leaf,
}

/// Saved directories hold these names.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Hdbscan {
    pub(crate) min_cluster_size: usize,
    /// The row itself counts. `None` is the least cluster size.
    pub(crate) min_samples: Option<usize>,
    pub(crate) selection: Selection,
    pub(crate) selection_epsilon: Radius,
    pub(crate) max_cluster_size: Option<usize>,
    pub(crate) allow_single_cluster: bool,
}

impl Hdbscan {
    pub(crate) fn run(&self, index: &Index, control: &Control) -> Result<Clustering> {
        let (rows, samples) =
            (index.points().rows(), self.min_samples.unwrap_or(self.min_cluster_size));
        require!(
            self.min_cluster_size > 1 && samples > 0,
            "a cluster has at least 2 rows, and a sample at least 1"
        );
        let cure = match self.min_samples {
            Some(_) => message!("Lower ", Setting::MinSamples),
            None => message!(
                "Lower ",
                Setting::MinClusterSize,
                ", or pass a lower ",
                Setting::MinSamples
            ),
        };
        require!(
            samples <= rows,
            "there are only {rows} rows, fewer than the {samples} samples of a core\n  ",
            cure
        );
        index.ensure_neighbors(samples - 1, Setting::MinSamples)?;
        index.reserve(tree_row_bytes(self.min_cluster_size), "clustering")?;
        self.cut(Hierarchy::find(index, samples - 1, control)?.0, index.metric(), control)
    }

    /// Finds the clusters with no neighbour search. The hierarchy's own number of samples holds.
    pub(crate) fn cut(
        &self,
        hierarchy: Hierarchy,
        metric: Metric,
        control: &Control,
    ) -> Result<Clustering> {
        let (tree, owners) = self.condense(&hierarchy, metric, control)?;
        let branches = tree.branches.len();
        let [probabilities, outlier_scores] = scores(tree, &owners);
        let states = by_falling_size(owners, Some(NONE));
        let mut notes = Vec::from_iter(hierarchy.repeats(Setting::MinSamples));
        if states.iter().all(|&state| state == NOISE) {
            let size = self.min_cluster_size;
            let (cause, cure) = match branches {
                0 => (
                    format!("there are fewer than {size}"),
                    message!("Lower ", Setting::MinClusterSize),
                ),
                1 if !self.allow_single_cluster => (
                    format!("they never part into two groups of {size}"),
                    message!(
                        "Lower ",
                        Setting::MinClusterSize,
                        ", or pass ",
                        Setting::AllowSingleCluster
                    ),
                ),
                _ => (
                    "no cluster meets the selection".to_owned(),
                    message!(
                        "Check ",
                        Setting::Selection,
                        ", ",
                        Setting::SelectionEpsilon,
                        " and ",
                        Setting::MaxClusterSize
                    ),
                ),
            };
            notes.push(note!(AllNoise: "all rows are noise: {cause}\n  ", cure));
        }
        let method = Method::Hdbscan(Self { min_samples: Some(hierarchy.k + 1), ..*self });
        let found = Clustering::new(method, states, notes);
        Ok(Clustering { hierarchy: Some(hierarchy), probabilities, outlier_scores, ..found })
    }

    /// Also gives each row's chosen branch, or [`NONE`].
    pub(super) fn condense(
        &self,
        hierarchy: &Hierarchy,
        metric: Metric,
        control: &Control,
    ) -> Result<(Condensed, Vec<u32>)> {
        let level = |squared| metric.distance(squared);
        let tree = Condensed::grow(&hierarchy.links, level, self.min_cluster_size, 0.0, control)?;
        let mut owners = tree.owners(&self.choose(&tree));
        // As the only cluster, the root keeps just the rows that last as long as it does.
        let epsilon = self.selection_epsilon.get();
        let reach = |root| if epsilon > 0.0 { epsilon } else { tree.first_level(root) };
        owners.par_iter_mut().zip(tree.row_levels()).for_each(|(owner, level)| {
            if *owner != NONE && *owner == tree.root && level > reach(*owner) {
                *owner = NONE;
            }
        });
        Ok((tree, owners))
    }

    /// Marks branches, of which the topmost are the clusters.
    fn choose(&self, tree: &Condensed) -> Vec<bool> {
        let (branches, root) = (&tree.branches, tree.root as usize);
        let size_of = |place: usize| match place == root {
            true => {
                branches[place].children.iter().map(|&child| branches[child as usize].size).sum()
            }
            false => branches[place].size,
        };
        let mut is_chosen = tree.choose(f64::recip, |place, own, below| match self.selection {
            Selection::Leaf => place != root && branches[place].children.is_empty(),
            Selection::Eom => {
                (place != root || self.allow_single_cluster)
                    && own >= below
                    && self.max_cluster_size.is_none_or(|most| size_of(place) as usize <= most)
            }
        });
        // A cluster that parts from others below epsilon gives way to its first ancestor that does not.
        let (epsilon, mut is_rising) = (self.selection_epsilon.get(), vec![false; branches.len()]);
        for (place, branch) in branches.iter().enumerate() {
            let was_reached = is_rising[place];
            is_chosen[place] |= was_reached;
            if is_chosen[place]
                && (branch.end < epsilon || (was_reached && branch.end == epsilon))
                && (branch.parent as usize != root || self.allow_single_cluster)
            {
                is_rising[branch.parent as usize] = true;
            }
        }
        is_chosen
    }
}

/// By row: its probability, and its outlier score. Most of the tree is freed before they take room.
fn scores(mut tree: Condensed, owners: &[u32]) -> [Vec<f64>; 2] {
    let mut levels: Vec<f64> = tree.row_levels().collect();
    let lows = |at: usize| (tree.first_level(at as u32), tree.branches[at].floor);
    let (firsts, floors): (Vec<f64>, Vec<f64>) = (0..tree.branches.len()).map(lows).unzip();
    let row_branches = std::mem::take(&mut tree.row_branches);
    drop(tree);
    // Densities are the reciprocals of levels, so that their quotients never are infinite.
    let share = |densest: f64, level: f64| if level > densest { densest / level } else { 1.0 };
    let probability = |(&owner, &level): (&u32, &f64)| {
        firsts.get(owner as usize).map_or(0.0, |&first| share(first, level))
    };
    let probabilities = owners.par_iter().zip(&levels).map(probability).collect();
    // Each level gives way to its outlier score.
    levels.par_iter_mut().zip(row_branches).for_each(|(level, branch)| {
        *level = floors.get(branch as usize).map_or(0.0, |&floor| 1.0 - share(floor, *level));
    });
    [probabilities, levels]
}
