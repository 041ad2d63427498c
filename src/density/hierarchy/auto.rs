//! Clustering with no parameter: a valley parts two states only if sampling noise could hardly have
//! made it. `docs/method.md` gives the steps.

use rayon::prelude::*;

use super::condensed::{Condensed, CondensedBranch};
use super::{Hierarchy, tree_row_bytes};
use crate::control::{Control, Result, Setting, message, note};
use crate::density::states::{by_falling_size, inherit};
use crate::density::{Clustering, Method, MinPopulation};
use crate::device::Engine;
use crate::neighbors::{Index, Upcoming};
use crate::points::{NONE, Points};
use crate::tiles::tabulate;

/// Barriers, in units of the scatter: below the first one is chance, and from the second on firm.
const CHANCE: f64 = 0.2;
const FIRM: f64 = 1.5;
/// The weight of the root's mass, so that one state is possible but not favoured.
const ROOT_WEIGHT: f64 = 0.15;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct AutoCluster {
    pub(crate) k: Option<usize>,
    pub(crate) min_population: Option<MinPopulation>,
    /// In kT.
    pub(crate) min_barrier: Option<f64>,
    /// Whether rows outside the chosen branches stay out.
    pub(crate) noise: bool,
}

/// The cube root, rounded up, from 4 to 64, and fewer among few rows.
fn usual_neighbors(rows: usize) -> usize {
    let root = (4..64_usize).find(|k| k.pow(3) >= rows).unwrap_or(64);
    root.min((rows / 4).max(2)).min(rows - 1)
}

impl AutoCluster {
    pub(crate) fn row_bytes(&self) -> usize {
        // Fewer rows than this fit anyway.
        const MANY: usize = 1 << 18;
        tree_row_bytes(self.min_population.map_or(usize::MAX, |given| given.of(MANY)))
    }

    pub(crate) fn run(&self, index: &Index, control: &Control) -> Result<Clustering> {
        let k = self.k.unwrap_or(usual_neighbors(index.points().rows()));
        index.ensure_neighbors(k, Setting::Neighbors)?;
        index.reserve(self.row_bytes(), "clustering")?;
        index.precompile(&[Upcoming::Nearest]);
        let (mut hierarchy, ranking, lists) = Hierarchy::find(index, k, control)?;
        hierarchy.denser = ranking.denser(index, lists.as_ref(), control)?.rows;
        drop((ranking, lists));
        self.finish(hierarchy, control, &|key, limit| {
            Ok(index.nearest(None, key, limit, control)?.rows)
        })
    }

    /// Finds the states anew, with the hierarchy's own `k`. The rows are searched only if a densest
    /// one is in no chosen branch.
    pub(crate) fn cut(
        &self,
        hierarchy: Hierarchy,
        points: &Points,
        engine: &Engine,
        control: &Control,
    ) -> Result<Clustering> {
        self.finish(hierarchy, control, &|key, limit| {
            Ok(Index::new(points, engine, control)?.nearest(None, key, limit, control)?.rows)
        })
    }

    /// In kT: below the first a barrier is chance, and from the second on it is firm.
    pub(crate) fn barrier_limits(&self, hierarchy: &Hierarchy) -> [f64; 2] {
        let (rows, k, dimension) =
            (hierarchy.cores_squared.len() as f64, hierarchy.k.max(1) as f64, hierarchy.dimension);
        let scatter = (1.0 + 1.0 / dimension) * (libm::log(rows / k) / k).sqrt();
        let usual = [scatter * CHANCE.max(libm::pow(dimension, -3.0)), FIRM * scatter];
        self.min_barrier.map_or(usual, |barrier| [barrier; 2])
    }

    /// Also gives each row's chosen branch, or [`NONE`].
    pub(super) fn condense(
        &self,
        hierarchy: &Hierarchy,
        min_population: usize,
        control: &Control,
    ) -> Result<(Condensed, Vec<u32>)> {
        let [chance, firm] = self.barrier_limits(hierarchy);

        let tree = Condensed::grow(
            &hierarchy.links,
            hierarchy.free_energy(),
            min_population,
            chance,
            control,
        )?;
        let mut is_firm = Vec::with_capacity(tree.branches.len());
        for branch in &tree.branches {
            let second = branch.children.get(1).map(|&child| &tree.branches[child as usize]);
            let has_firm_child = branch.children.iter().any(|&child| is_firm[child as usize]);
            is_firm.push(
                has_firm_child || second.is_some_and(|child| child.end - child.floor >= firm),
            );
        }
        let is_chosen = tree.choose(
            |energy| libm::exp(-energy),
            |place, own, below| {
                let weight = if place == tree.root as usize { ROOT_WEIGHT } else { 1.0 };
                tree.branches[place].children.is_empty()
                    || (!is_firm[place] && own * weight > below)
            },
        );
        let seeds = if tree.root == NONE {
            vec![0; hierarchy.cores_squared.len()]
        } else {
            tree.owners(&is_chosen)
        };
        Ok((tree, seeds))
    }

    fn finish(
        &self,
        hierarchy: Hierarchy,
        control: &Control,
        nearest: &Search,
    ) -> Result<Clustering> {
        let Hierarchy { k, ref denser, .. } = hierarchy;
        let rows = hierarchy.cores_squared.len();
        let usual = k.max(rows.saturating_sub(1).isqrt() / 2 + 1);
        let min_population = self.min_population.map_or(usual, |given| given.of(rows));
        let (tree, seeds) = self.condense(&hierarchy, min_population, control)?;
        let barrier =
            |branch: CondensedBranch| (branch.parent != NONE).then_some(branch.end - branch.floor);
        let barriers = Vec::from_iter(tree.into_branches().into_iter().map(barrier));

        let mut owners: Vec<u32> = seeds.par_iter().copied().collect();
        if !self.noise {
            let is_stranded = |row: usize| seeds[row] == NONE && denser[row] == NONE;
            if (0..rows).into_par_iter().any(is_stranded) {
                let found = nearest(&|row| if seeds[row] == NONE { NONE } else { 0 }, &|row| {
                    is_stranded(row).into()
                })?;
                (0..rows)
                    .filter(|&row| is_stranded(row))
                    .for_each(|row| owners[row] = seeds[found[row] as usize]);
            }
            inherit(&mut owners, NONE, denser);
        }
        let states = by_falling_size(owners, Some(NONE));
        let method =
            Method::Auto { k, min_population, min_barrier: self.min_barrier, noise: self.noise };
        let mut found =
            Clustering::new(method, states, Vec::from_iter(hierarchy.repeats(Setting::Neighbors)));
        let seed_of = |row: usize| Some((found.states[row] as usize, seeds[row]));
        let branches = tabulate((rows, found.state_count() + 1), NONE, seed_of, u32::min);
        found.barriers = branches[1..].iter().map(|&own| *barriers.get(own as usize)?).collect();
        if found.state_count() == 1 && rows > 1 {
            let (cause, cure) = if min_population > rows / 2 {
                (
                    format!("{rows} rows cannot hold two groups of {min_population}"),
                    message!("Lower ", Setting::MinPopulation),
                )
            } else {
                let weaker = message!(
                    "To look for weaker structure, pass a low ",
                    Setting::MinBarrier,
                    " or ",
                    Setting::MinPopulation
                );
                // Repeats count as no denser than the lowest positive height, which may be their spacing.
                let stacks = if found.notes.is_empty() {
                    ""
                } else {
                    "; to part stacks of repeats, use hdbscan"
                };
                (
                    format!("no barrier stands out between groups of {min_population} rows"),
                    message!(weaker, "{stacks}"),
                )
            };
            found.notes.push(note!(SingleState: "{cause}, so there is one state\n  ", cure));
        }
        Ok(Clustering { hierarchy: Some(hierarchy), ..found })
    }
}

type PerRow<'a> = dyn Fn(usize) -> u32 + Sync + 'a;
/// [`Index::nearest`], by key and limit.
type Search<'a> = dyn Fn(&PerRow, &PerRow) -> Result<Vec<u32>> + 'a;
