//! What a report shows of a hierarchy: its condensed tree, and the states at other least sizes.

use super::condensed::Condensed;
use super::{AutoCluster, Hdbscan, Hierarchy};
use crate::control::{Control, Result, Setting};
use crate::density::{Clustering, Method};
use crate::points::{Metric, NONE};

/// Of one branch.
const MOST_LEVELS: usize = 48;
/// Branches within the states that are drawn, besides each one's deepest line.
const MOST_DETAILS: usize = 200;
/// Each other size costs a pass over the links. This many links may be passed in all.
const SWEPT_LINKS: usize = 100_000_000;

/// A branch of the condensed tree. It comes before its parent.
pub(crate) struct Branch {
    pub(crate) parent: Option<usize>,
    /// That which it is, or is a part of; else 0.
    pub(crate) state: u32,
    /// Free energy and rows, rising.
    pub(crate) outline: Vec<(f64, usize)>,
}

pub(crate) struct TreeSummary {
    /// Those above and within the first states.
    pub(crate) branches: Vec<Branch>,
    /// For each of those states, in kT, if it meets another.
    pub(crate) barriers: Vec<Option<f64>>,
    /// What gives the least size of a state, its value in this result, and some sizes with their numbers
    /// of states, rising.
    pub(crate) setting: Setting,
    pub(crate) least_size: usize,
    pub(crate) state_counts: Vec<(usize, usize)>,
    /// Of `hdbscan`, at all those sizes, though their default would follow the size.
    pub(crate) held_samples: Option<usize>,
}

impl Clustering {
    /// Of up to `most_states`. None unless the method is `auto` or `hdbscan`.
    pub(crate) fn tree_summary(
        &self,
        metric: Metric,
        most_states: usize,
        control: &Control,
    ) -> Result<Option<TreeSummary>> {
        let Some(hierarchy) = &self.hierarchy else { return Ok(None) };
        let (setting, least_size, held_samples) = match self.method {
            Method::Auto { min_population, .. } => (Setting::MinPopulation, min_population, None),
            Method::Hdbscan(Hdbscan { min_cluster_size, .. }) => {
                (Setting::MinClusterSize, min_cluster_size, Some(hierarchy.k + 1))
            }
            _ => return Ok(None),
        };
        let condense = |size: usize| match self.method {
            Method::Hdbscan(method) => {
                Hdbscan { min_cluster_size: size, ..method }.condense(hierarchy, metric, control)
            }
            Method::Auto { min_barrier, .. } => {
                AutoCluster { min_barrier, ..Default::default() }.condense(hierarchy, size, control)
            }
            _ => unreachable!("it has a hierarchy"),
        };
        let (tree, owners) = condense(least_size)?;
        let mut states = vec![0; tree.branches.len()];
        for (&owner, &state) in owners.iter().zip(&self.states) {
            if let Some(own) =
                states.get_mut(owner as usize).filter(|_| state as usize <= most_states)
            {
                *own = state;
            }
        }
        let (branches, barriers) =
            branches(&tree, hierarchy, states, self.state_count().min(most_states));
        drop((tree, owners));

        let mut state_counts = vec![(least_size, self.state_count())];
        for size in other_sizes(least_size, self.states.len()) {
            let (tree, owners) = condense(size)?;
            let mut is_owner = vec![false; tree.branches.len().max(1)];
            owners
                .into_iter()
                .filter(|&owner| owner != NONE)
                .for_each(|owner| is_owner[owner as usize] = true);
            state_counts.push((size, is_owner.into_iter().filter(|&own| own).count()));
        }
        state_counts.sort_unstable();
        Ok(Some(TreeSummary {
            branches,
            barriers,
            setting,
            least_size,
            state_counts,
            held_samples,
        }))
    }
}

/// From 2 to half the rows, a constant factor apart, which is larger among many rows.
fn other_sizes(chosen: usize, rows: usize) -> Vec<usize> {
    let (most, half) = ((SWEPT_LINKS / rows).clamp(4, 16), (rows / 2).max(2));
    let factor = (half as f64).powf(1.0 / most as f64).clamp(1.5, 4.0);
    let outwards = (1..=most as i32).flat_map(|steps| [steps, -steps]);
    let sizes = outwards.map(|steps| (chosen as f64 * factor.powi(steps)).round() as usize);
    let mut sizes = Vec::from_iter(
        sizes.filter(|&size| size != chosen && (2..=half).contains(&size)).take(most),
    );
    sizes.sort_unstable();
    sizes.dedup();
    sizes
}

/// `states` has the state of each chosen branch, of which there are `count`.
fn branches(
    tree: &Condensed,
    hierarchy: &Hierarchy,
    mut states: Vec<u32>,
    count: usize,
) -> (Vec<Branch>, Vec<Option<f64>>) {
    let (branches, energy) = (&tree.branches, hierarchy.free_energy());
    let level = |link: u32| energy(hierarchy.links[link as usize].height_squared);
    let start = |branch: u32| level(branches[branch as usize].joins[0].0);
    let (mut is_drawn, mut floors) =
        (Vec::from_iter(states.iter().map(|&state| state > 0)), Vec::new());
    let mut barriers = vec![None; count];
    for (place, branch) in branches.iter().enumerate() {
        is_drawn[place] |= branch.children.iter().any(|&child| is_drawn[child as usize]);
        floors.push(
            branch
                .children
                .first()
                .map_or(start(place as u32), |&deepest| floors[deepest as usize]),
        );
        if states[place] > 0 && branch.parent != NONE {
            barriers[states[place] as usize - 1] = Some(start(branch.parent) - floors[place]);
        }
    }
    let mut sizes = Vec::from_iter(
        branches.iter().filter(|branch| !branch.is_absorbed).map(|branch| branch.size),
    );
    sizes.sort_unstable_by(|a, b| b.cmp(a));
    let too_small = sizes.get(MOST_DETAILS).copied().unwrap_or(0);
    for (place, branch) in branches.iter().enumerate().rev() {
        for (rank, &child) in branch
            .children
            .iter()
            .enumerate()
            .filter(|_| is_drawn[place] && states[place] > 0)
            .collect::<Vec<_>>()
        {
            states[child as usize] = states[place];
            is_drawn[child as usize] = rank == 0 || branches[child as usize].size > too_small;
        }
    }

    let drawn = Vec::from_iter((0..branches.len()).filter(|&place| is_drawn[place]));
    let branch = |&place: &usize| {
        let branch = &branches[place];
        let mut joins = &branch.joins[..];
        if branch.parent == NONE && !branch.children.is_empty() {
            // The last outliers would squeeze all branches into a corner.
            let top = start(place as u32) + (start(place as u32) - floors[place]) / 8.0;
            joins = &joins[..joins.partition_point(|join| level(join.0) <= top)];
        }
        // Evenly spaced in free energy.
        let spacing = (level(joins[joins.len() - 1].0) - start(place as u32)) / MOST_LEVELS as f64;
        let (mut outline, mut rows, mut at) = (Vec::new(), 0, 0);
        while at < joins.len() {
            let next = level(joins[at].0) + if at == 0 { 0.0 } else { spacing };
            let end = at + joins[at..].partition_point(|join| level(join.0) <= next).max(1);
            rows += joins[at..end].iter().map(|join| join.1 as usize).sum::<usize>();
            outline.push((level(joins[end - 1].0), rows));
            at = end;
        }
        Branch {
            parent: drawn.binary_search(&(branch.parent as usize)).ok(),
            state: states[place],
            outline,
        }
    };
    (drawn.iter().map(branch).collect(), barriers)
}
