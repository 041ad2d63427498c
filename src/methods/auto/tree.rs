//! Cuts the density tree of narrow rows: a valley parts two clusters only if sampling noise could
//! hardly have made it.

use rayon::prelude::*;

use super::noise::background_level;
use super::{AutoCluster, Cut};
use crate::control::{Control, Result, STRETCH};
use crate::graph::knob;
use crate::methods::hierarchy::{Condensed, CondensedBranch, Hierarchy, Pruning};
use crate::points::NONE;

/// A barrier of so many times the scatter makes a cluster of any group of more than `k` rows.
const FAR: f64 = 3.0;

/// The rules by which one tree is cut.
pub(super) struct Valleys<'a> {
    hierarchy: &'a Hierarchy,
    method: AutoCluster,
    /// How much the estimate of the free energy wanders by chance, in kT.
    pub(super) scatter: f64,
    size_cap: f64,
    size_power: f64,
    dim_power: f64,
}

/// A branch without children, and how it stands out from the deeper one that it meets.
struct Peak {
    leaf: usize,
    prominence: f64,
}

impl<'a> Valleys<'a> {
    pub(super) fn new(hierarchy: &'a Hierarchy, method: AutoCluster) -> Self {
        let cores = &hierarchy.cores;
        let rows = cores.squared.len() as f64;
        let k = cores.k.max(1) as f64;
        let scatter = (1.0 + 1.0 / cores.dimension) * (libm::log(rows / k) / k).sqrt();
        Self { hierarchy, method, scatter, size_cap: knob("CAP", 30.0), size_power: knob("POW", 0.3), dim_power: knob("DIM", 0.5) }
    }

    /// The free energy of a squared height. A stack of copies lies far below all else.
    fn level(&self, height: f64) -> f64 {
        if height > 0.0 { self.hierarchy.cores.free_energy(height) } else { -2.0 * FAR * self.scatter }
    }

    /// How far a barrier exceeds those that chance puts around a group of this size. Larger groups
    /// average the noise out, and in more dimensions there are more ways round a chance valley.
    fn significance(&self, barrier: f64, size: u32) -> f64 {
        let cores = &self.hierarchy.cores;
        let groups = (f64::from(size) / cores.k.max(1) as f64).min(self.size_cap);
        barrier / self.scatter * libm::pow(groups, self.size_power) * libm::pow(cores.dimension / 2.0, self.dim_power)
    }

    /// The tree whose branches have at least `least_rows`, or lie far from all others.
    fn condense(&self, least_rows: usize, control: &Control) -> Result<Condensed> {
        let [chance, inner] = [knob("CHANCE", 0.1), knob("INNER", 0.4)];
        let stands = |barrier: f64, size: u32| match self.method.min_barrier {
            Some(least) => barrier >= least,
            None => barrier >= chance * self.scatter && self.significance(barrier, size) >= inner,
        };
        let is_free = self.method.min_population.is_none() && self.method.min_barrier.is_none();
        let far = is_free.then_some((self.hierarchy.cores.k, FAR * self.scatter));
        let pruning = Pruning { least_rows, far, stands: &stands };
        Condensed::grow(&self.hierarchy.links, |height| self.level(height), pruning, control)
    }

    /// Marks branches, of which the topmost are the clusters that the data supports best.
    fn best(&self, tree: &Condensed) -> Vec<bool> {
        let [root_limit, firm, root_weight] = [knob("ROOT", 1.2), knob("FIRM", 2.5), knob("WEIGHT", 0.15)];
        // For each branch, the highest significance of a meeting in it.
        let mut highest: Vec<f64> = Vec::with_capacity(tree.branches.len());
        for branch in &tree.branches {
            let child = |&child: &u32| &tree.branches[child as usize];
            let meetings = branch.children.iter().skip(1).map(child).map(|own| match own.end - own.floor {
                barrier if self.method.min_barrier.is_some() || barrier >= FAR * self.scatter => f64::INFINITY,
                barrier => self.significance(barrier, own.size.min(child(&branch.children[0]).size)),
            });
            let beneath = branch.children.iter().map(|&child| highest[child as usize]);
            highest.push(meetings.chain(beneath).fold(0.0, f64::max));
        }
        let stays_whole = |place: usize, own: f64, below: f64| {
            let is_root = place == tree.root as usize;
            let weight = if is_root { root_weight } else { 1.0 };
            tree.branches[place].children.is_empty()
                || (is_root && highest[place] < root_limit)
                || (highest[place] < firm && own * weight > below)
        };
        tree.choose(|energy| libm::exp(-energy), stays_whole)
    }

    /// The tree, and marks on its branches, of which the topmost are the clusters. There are none if
    /// the tree has fewer peaks than the clusters that are wanted.
    pub(super) fn choose(&self, least_rows: usize, control: &Control) -> Result<Option<(Condensed, Vec<bool>)>> {
        let mut tree = self.condense(least_rows, control)?;
        let best = self.best(&tree);
        let Some(wanted) = self.method.clusters.filter(|&wanted| wanted != cluster_count(&tree, &best)) else {
            return Ok(Some((tree, best)));
        };
        if peaks(&tree).len() < wanted || knob("FINER", 0.0) == 1.0 {
            let least_rows = self.method.min_population.map_or(self.hierarchy.cores.k, |_| least_rows);
            let pruning = Pruning { least_rows, far: None, stands: &|_, _| true };
            tree = Condensed::grow(&self.hierarchy.links, |height| self.level(height), pruning, control)?;
        }
        let mut beneath = vec![0; tree.branches.len()];
        let peaks = peaks(&tree);
        let Some(kept) = peaks.get(..wanted) else { return Ok(None) };
        kept.iter().for_each(|peak| beneath[peak.leaf] = 1);
        for (place, branch) in tree.branches.iter().enumerate() {
            beneath[place] += branch.children.iter().map(|&child| beneath[child as usize]).sum::<u32>();
        }
        Ok(Some((tree, beneath.into_iter().map(|peaks| peaks == 1).collect())))
    }

    /// The rows of the chosen branches, by member. The others are [`NONE`].
    pub(super) fn cut(&self, least_rows: usize, control: &Control) -> Result<Option<(Cut, Vec<f64>)>> {
        let Some((tree, is_chosen)) = self.choose(least_rows, control)? else { return Ok(None) };
        let cores = &self.hierarchy.cores;
        let mut labels = if tree.root == NONE { vec![0; cores.squared.len()] } else { tree.owners(&is_chosen) };
        let mut saddles = Vec::from_iter(tree.branches.iter().map(|branch| branch.end));
        if self.method.noise
            && is_chosen.get(tree.root as usize) == Some(&true)
            && let Some(level) = background_level(&crate::methods::Density::free_energies(cores), cores.k)
        {
            saddles[tree.root as usize] = level;
            let rows = labels.par_iter_mut().zip(tree.row_levels()).with_min_len(STRETCH);
            rows.filter(|(_, own)| *own > level).for_each(|(label, _)| *label = NONE);
        }
        let barrier = |branch: &CondensedBranch| if branch.parent == NONE { f64::NAN } else { branch.end - branch.floor };
        let stability = |branch| {
            let significance = self.significance(barrier(branch), branch.size);
            significance.powi(2) / (1.0 + significance.powi(2))
        };
        let cut = Cut {
            labels,
            probabilities: Vec::new(),
            barriers: tree.branches.iter().map(barrier).collect(),
            stabilities: tree.branches.iter().map(stability).collect(),
            alternatives: self.alternatives(&tree),
        };
        Ok(Some((cut, saddles)))
    }

    /// The numbers of clusters at which the peaks' prominence drops most, the greatest drop first.
    fn alternatives(&self, tree: &Condensed) -> Vec<usize> {
        let peaks = peaks(tree);
        let k = self.hierarchy.cores.k as f64;
        let by_chance = self.scatter * k.sqrt();
        let drop_after = |count: usize| {
            peaks[count - 1].prominence / peaks.get(count).map_or(0.0, |next| next.prominence).max(2.0 * by_chance)
        };
        let mut counts = Vec::from_iter((2..=peaks.len()).filter(|&count| drop_after(count) >= 1.5));
        counts.sort_by(|&a, &b| drop_after(b).total_cmp(&drop_after(a)));
        counts
    }
}

pub(super) fn cluster_count(tree: &Condensed, is_chosen: &[bool]) -> usize {
    let mut counts = Vec::with_capacity(is_chosen.len());
    for (branch, &is_chosen) in tree.branches.iter().zip(is_chosen) {
        counts.push(if is_chosen { 1 } else { branch.children.iter().map(|&child| counts[child as usize]).sum() });
    }
    counts.get(tree.root as usize).copied().unwrap_or(1)
}

/// The peaks, by falling prominence: their barrier times the root of their size. The deepest is first.
fn peaks(tree: &Condensed) -> Vec<Peak> {
    let mut leaves: Vec<usize> = Vec::with_capacity(tree.branches.len());
    let mut peaks = Vec::new();
    for (place, branch) in tree.branches.iter().enumerate() {
        leaves.push(branch.children.first().map_or(place, |&deepest| leaves[deepest as usize]));
        peaks.extend(branch.children.iter().skip(1).map(|&child| {
            let CondensedBranch { floor, end, size, .. } = tree.branches[child as usize];
            Peak { leaf: leaves[child as usize], prominence: (end - floor) * f64::from(size).sqrt() }
        }));
    }
    peaks.extend(leaves.get(tree.root as usize).map(|&leaf| Peak { leaf, prominence: f64::INFINITY }));
    peaks.sort_by(|a, b| b.prominence.total_cmp(&a.prominence));
    peaks
}
