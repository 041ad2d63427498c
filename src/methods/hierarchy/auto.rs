//! Clustering with no parameter: a valley parts two states only if sampling noise could hardly have
//! made it. `docs/method.md` gives the steps.

use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::condensed::{Condensed, CondensedBranch};
use super::{CORES, Hierarchy, LINKS, tree_row_bytes};
use crate::control::{Control, Message, Note, Result, Setting, message, note, refuse};
use crate::device::Engine;
use crate::methods::figures::Figures;
use crate::methods::parameters::{self, ensure_at_least};
use crate::methods::parts::DENSER;
use crate::methods::states::{by_falling_size, inherit};
use crate::methods::{
    Clustering, Density, FigureInput, Method, MethodKind, MinPopulation, Model, Parameters,
    PartWriter,
};
use crate::neighbors::{Index, Upcoming};
use crate::points::{NONE, Points, format_float};
use crate::tiles::tabulate;

/// Barriers, in units of the scatter: below the first one is chance, and from the second on firm.
const CHANCE: f64 = 0.2;
const FIRM: f64 = 1.5;
/// The weight of the root's mass, so that one state is possible but not favoured.
const ROOT_WEIGHT: f64 = 0.15;

const MIN_BARRIER: Setting = Setting::Parameter("min_barrier");

pub(in crate::methods) static AUTO: MethodKind = MethodKind {
    name: "auto",
    columns: &["density", "free_energy", "core_distance"],
    files: &[CORES, LINKS, DENSER],
    result_bytes: 200,
    parse: Some(parameters::parse::<AutoCluster>),
    load: |files| {
        let method = files.recorded(|own: AutoCluster| own.min_population.and(Some(own)))?;
        let hierarchy = Hierarchy::load(files, method.k)?;
        let cores = &hierarchy.cores_squared;
        let denser = files.denser(|other, row| cores[other] < cores[row])?;
        let barriers = if files.reads_all { files.cluster_column("barrier")? } else { Vec::new() };
        Ok(Arc::new(Valleys { method, hierarchy, denser, barriers }))
    },
};

/// Finds the clusters with no parameter, as `clustering auto` does. Each field overrides a choice.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AutoCluster {
    /// The neighbours that measure a row's density. By default the cube root of the rows, from 4 to 64.
    pub k: Option<usize>,
    /// By default half the square root of the rows, and at least `k`.
    pub min_population: Option<MinPopulation>,
    /// Makes a state of exactly each basin behind such a barrier, in kT.
    pub min_barrier: Option<f64>,
    /// Whether the rows between the states are noise.
    pub noise: bool,
}

/// The cube root, rounded up, from 4 to 64, and fewer among few rows.
fn usual_neighbors(rows: usize) -> usize {
    let root = (4..64_usize).find(|k| k.pow(3) >= rows).unwrap_or(64);
    root.min((rows / 4).max(2)).min(rows - 1)
}

impl Method for AutoCluster {
    fn kind(&self) -> &'static MethodKind {
        &AUTO
    }

    fn row_bytes(&self) -> usize {
        // Fewer rows than this fit anyway.
        const MANY: usize = 1 << 18;
        tree_row_bytes(self.min_population.map_or(usize::MAX, |given| given.of(MANY)))
    }

    fn queries(&self, _: &Points) -> &'static [Upcoming] {
        &[Upcoming::Nearest, Upcoming::Reach]
    }

    fn find(&self, index: &Index, control: &Control) -> Result<Clustering> {
        self.check()?;
        let k = self.k.unwrap_or(usual_neighbors(index.points().rows()));
        index.ensure_neighbors(k, Setting::K)?;
        let (hierarchy, ranking, lists) = Hierarchy::find(index, k, control)?;
        let denser = ranking.denser(index, lists.as_ref(), control)?.rows;
        drop((ranking, lists));
        self.cut(hierarchy, denser, index.points(), control, &|key, limit| {
            Ok(index.nearest(None, key, limit, control)?.rows)
        })
    }

    /// The rows are searched only if a densest one is in no chosen branch.
    fn recut(
        &self,
        earlier: Clustering,
        points: &Points,
        engine: &Engine,
        control: &Control,
    ) -> Result<Clustering> {
        self.check()?;
        let Valleys { hierarchy, denser, .. } = earlier.into_model(&AUTO, points)?;
        self.cut(hierarchy, denser, points, control, &|key, limit| {
            Ok(Index::new(points, engine, control)?.nearest(None, key, limit, control)?.rows)
        })
    }
}

impl AutoCluster {
    /// [`Method::run`], without the trait in scope.
    pub fn run(&self, index: &Index, control: &Control) -> Result<Clustering> {
        Method::run(self, index, control)
    }

    fn check(&self) -> Result<()> {
        if let Some(barrier) = self.min_barrier.filter(|own| !(0.0..=f64::MAX).contains(own)) {
            refuse!(
                MIN_BARRIER.to(format_float(barrier)),
                ": give a free energy from 0, such as 1.5"
            );
        }
        ensure_at_least("k", self.k, 1)
    }

    fn least_rows(&self, hierarchy: &Hierarchy) -> usize {
        let rows = hierarchy.cores_squared.len();
        let usual = hierarchy.k.max(rows.saturating_sub(1).isqrt() / 2 + 1);
        self.min_population.map_or(usual, |given| given.of(rows))
    }

    /// Two barriers in kT: a lower one than the first is put down to chance, and one from the second on is significant.
    fn barrier_limits(&self, hierarchy: &Hierarchy) -> [f64; 2] {
        let rows = hierarchy.cores_squared.len() as f64;
        let k = hierarchy.k.max(1) as f64;
        let dimension = hierarchy.dimension;
        let scatter = (1.0 + 1.0 / dimension) * (libm::log(rows / k) / k).sqrt();
        let usual = [scatter * CHANCE.max(libm::pow(dimension, -3.0)), FIRM * scatter];
        self.min_barrier.map_or(usual, |barrier| [barrier; 2])
    }

    /// The condensed tree, and each row's chosen branch or [`NONE`].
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

    fn cut(
        &self,
        hierarchy: Hierarchy,
        denser: Vec<u32>,
        points: &Points,
        control: &Control,
        nearest: &Search,
    ) -> Result<Clustering> {
        let rows = points.rows();
        let min_population = self.least_rows(&hierarchy);
        let (tree, seeds) = self.condense(&hierarchy, min_population, control)?;
        let barrier = |branch: CondensedBranch| {
            if branch.parent == NONE { f64::NAN } else { branch.end - branch.floor }
        };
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
            inherit(&mut owners, NONE, &denser);
        }
        let states = by_falling_size(owners, Some(NONE));
        let count = states.par_iter().copied().max().unwrap_or(0) as usize;
        let branches = tabulate(
            (rows, count + 1),
            NONE,
            |row| Some((states[row] as usize, seeds[row])),
            u32::min,
        );
        let barriers = branches[1..]
            .iter()
            .map(|&own| *barriers.get(own as usize).unwrap_or(&f64::NAN))
            .collect();
        let mut notes = Vec::from_iter(hierarchy.repeats(Setting::K));
        if count == 1 && rows > 1 {
            notes.push(single_state(rows, min_population, !notes.is_empty()));
        }
        let method = Self {
            k: Some(hierarchy.k),
            min_population: Some(MinPopulation::Rows(min_population)),
            ..*self
        };
        Ok(Clustering::new(
            points,
            states,
            Arc::new(Valleys { method, hierarchy, denser, barriers }),
            notes,
        ))
    }
}

fn single_state(rows: usize, least: usize, has_repeats: bool) -> Note {
    if least > rows / 2 {
        return note!(
            SingleState: "{rows} rows cannot hold two groups of {least}, so there is one state\n  Lower ", Setting::MinPopulation
        );
    }
    // Identical rows are not treated as a density peak, so a valley between their stacks may be missed.
    let stacks = if has_repeats { "; to part stacks of repeats, use hdbscan" } else { "" };
    note!(
        SingleState: "no barrier stands out between groups of {least} rows, so there is one state",
        "\n  To look for weaker structure, pass a low ", MIN_BARRIER, " or ", Setting::MinPopulation, "{stacks}"
    )
}

#[derive(Clone)]
struct Valleys {
    /// The parameters, with `k` and `min_population` set.
    method: AutoCluster,
    hierarchy: Hierarchy,
    /// By row: the nearest row with a smaller core, or [`NONE`].
    denser: Vec<u32>,
    /// Each state's barrier, in kT. A lone state has NaN.
    barriers: Vec<f64>,
}

impl Model for Valleys {
    fn kind(&self) -> &'static MethodKind {
        &AUTO
    }

    fn parameters(&self) -> Parameters {
        parameters::list(&self.method)
    }

    fn estimates(&self) -> Parameters {
        self.hierarchy.estimates()
    }

    fn has_noise(&self) -> bool {
        self.method.noise
    }

    fn density(&self) -> &dyn Density {
        &self.hierarchy
    }

    fn cluster_columns(&self) -> Vec<(&'static str, &[f64])> {
        vec![("barrier", &self.barriers)]
    }

    fn reaches(&self, states: &[u32]) -> Option<Vec<f64>> {
        self.method.noise.then(|| self.hierarchy.reaches(states))
    }

    fn summary(&self, found: &Clustering) -> [Vec<Message>; 2] {
        let Hierarchy { k, dimension, .. } = self.hierarchy;
        let least = self.method.least_rows(&self.hierarchy);
        let [chance, firm] = self.method.barrier_limits(&self.hierarchy);
        let values = message!(
            "k {k}, dimension {dimension:.2}, min-population {least}; a barrier is chance below {chance:.2} kT, and firm from {firm:.2}"
        );
        [vec![values, found.headline("state")], Vec::new()]
    }

    fn figures(&self, input: &FigureInput) -> Result<Figures> {
        let condense = |size| self.method.condense(&self.hierarchy, size, input.control);
        self.hierarchy.figures(
            input,
            "min_population",
            self.method.least_rows(&self.hierarchy),
            condense,
        )
    }

    fn save(&self, files: &mut PartWriter) -> anyhow::Result<()> {
        self.hierarchy.save(files)?;
        files.denser(&self.denser)
    }
}

type PerRow<'a> = dyn Fn(usize) -> u32 + Sync + 'a;
/// [`Index::nearest`], by key and limit.
type Search<'a> = dyn Fn(&PerRow, &PerRow) -> Result<Vec<u32>> + 'a;
