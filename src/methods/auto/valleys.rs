//! Chooses branches of the density tree: a valley parts two clusters only if sampling noise could
//! hardly have made it.

use super::AutoCluster;
use super::sample::Sample;
use crate::control::{Control, Result};
use crate::methods::cores::Cores;
use crate::methods::hierarchy::{Condensed, CondensedBranch, Hierarchy, Pruning};

/// Barriers, in units of the scatter: below the first one is chance, from the second on it is firm,
/// and the third makes a cluster of any group of `k` rows.
const CHANCE: f64 = 0.2;
const FIRM: f64 = 1.5;
const FAR: f64 = 3.0;
/// A gap of so many cores is far too. In few dimensions that is the lower barrier.
const FAR_CORES: f64 = 4.0;
/// The weight of the root's mass, so that one cluster is possible but not favoured.
const ROOT_WEIGHT: f64 = 0.15;
/// The test for structure reckons with at least so many times `k` rows.
const FEW_GROUPS: usize = 45;

/// The rules by which one tree is cut.
pub(super) struct Valleys<'a> {
    hierarchy: &'a Hierarchy,
    method: AutoCluster,
    /// Whether a small group that lies far from the rest is a branch.
    admits_far: bool,
    /// Whether the rows are frames of a path, which stay a little correlated however it is thinned.
    is_thinned: bool,
    /// How much the estimate of the free energy wanders by chance, in kT.
    pub(super) scatter: f64,
}

/// A branch without children, and how it stands out: its barrier times the root of its size, where
/// it meets one that stands out more.
struct Peak {
    leaf: usize,
    prominence: f64,
}

impl<'a> Valleys<'a> {
    pub(super) fn new(hierarchy: &'a Hierarchy, method: AutoCluster, sample: &Sample) -> Self {
        let scatter = scatter(&hierarchy.cores, hierarchy.cores.squared.len());
        Self {
            hierarchy,
            method,
            is_thinned: sample.stride > 1,
            admits_far: method.min_population.is_none() || !sample.is_whole(),
            scatter,
        }
    }

    /// The free energy of a squared height. A stack of copies lies far below all else.
    fn level(&self, height: f64) -> f64 {
        if height > 0.0 {
            self.hierarchy.cores.free_energy(height)
        } else {
            -2.0 * FAR * self.scatter
        }
    }

    /// A barrier that `end`s at some level, over the highest that chance makes in most samples without structure. Chance
    /// valleys are shallower in more dimensions, which offer more ways round them, and they lie amid
    /// the rows, where a real one is sparser than nearly all.
    fn significance(&self, barrier: f64, end: f64) -> f64 {
        let links = &self.hierarchy.links;
        let denser = links.partition_point(|link| self.level(link.height_squared) <= end);
        let sparser = 1.0 - denser as f64 / links.len() as f64;
        let cores = &self.hierarchy.cores;
        // Among few rows the scatter falls, but the highest chance barriers do not.
        let scatter = scatter(cores, cores.squared.len().max(FEW_GROUPS * cores.k));
        let factor = if self.is_thinned { 3.2 } else { 2.4 };
        let by_chance = factor * scatter * (sparser + 0.1).sqrt() / cores.dimension;
        barrier / by_chance
    }

    /// From 0 to 1, and a half for a barrier that chance could just have made.
    pub(super) fn stability(&self, barrier: f64, end: f64) -> f64 {
        1.0 - 1.0 / (1.0 + libm::pow(self.significance(barrier, end), 2.0))
    }

    /// The barrier behind which a group is a cluster however small it is.
    pub(super) fn far(&self) -> f64 {
        (FAR * self.scatter).min(self.hierarchy.cores.dimension * libm::log(FAR_CORES))
    }

    fn grow(&self, pruning: Pruning, control: &Control) -> Result<Condensed> {
        Condensed::grow(&self.hierarchy.links, |height| self.level(height), pruning, control)
    }

    /// The tree whose branches have at least `least_rows`, or lie far from all others.
    pub(super) fn condense(&self, least_rows: usize, control: &Control) -> Result<Condensed> {
        let cores = &self.hierarchy.cores;
        let usual = self.scatter * CHANCE.max(libm::pow(cores.dimension, -3.0));
        let is_free = self.admits_far && self.method.min_barrier.is_none();
        let far = is_free.then_some((cores.k, self.far()));
        self.grow(
            Pruning { least_rows, far, chance: self.method.min_barrier.unwrap_or(usual) },
            control,
        )
    }

    /// Marks branches, of which the topmost are the clusters that the data supports best.
    pub(super) fn best(&self, tree: &Condensed) -> Vec<bool> {
        let branch_at = |&place: &u32| &tree.branches[place as usize];
        let firm = self.method.min_barrier.unwrap_or(FIRM * self.scatter);
        let mut is_firm = Vec::with_capacity(tree.branches.len());
        for branch in &tree.branches {
            let second = branch.children.get(1).map(branch_at);
            let has_firm_child = branch.children.iter().any(|&child| is_firm[child as usize]);
            is_firm.push(has_firm_child || second.is_some_and(|own| own.end - own.floor >= firm));
        }
        let shallower = tree.branches.iter().flat_map(|branch| branch.children.iter().skip(1));
        let has_structure = self.method.min_barrier.is_some()
            || shallower
                .map(branch_at)
                .any(|own| self.significance(own.end - own.floor, own.end) >= 1.0);
        let stays_whole = |place: usize, own: f64, below: f64| {
            let weight = if place == tree.root as usize { ROOT_WEIGHT } else { 1.0 };
            !has_structure
                || tree.branches[place].children.is_empty()
                || (!is_firm[place] && own * weight > below)
        };
        tree.choose(|energy| libm::exp(-energy), stays_whole)
    }

    /// The same tree if it has the `wanted` peaks, and else one with every peak, however low or small.
    pub(super) fn with_peaks(
        &self,
        tree: Condensed,
        wanted: usize,
        least_rows: usize,
        control: &Control,
    ) -> Result<Condensed> {
        if peaks(&tree).len() >= wanted {
            return Ok(tree);
        }
        drop(tree);
        let least_rows = self.method.min_population.map_or(self.hierarchy.cores.k, |_| least_rows);
        self.grow(Pruning { least_rows, far: None, chance: 0.0 }, control)
    }

    /// The numbers of clusters after which the peaks' prominence drops plainly, the greatest drop first.
    pub(super) fn alternatives(&self, tree: &Condensed) -> Vec<usize> {
        let peaks = peaks(tree);
        let by_chance = 2.0 * self.scatter * (self.hierarchy.cores.k as f64).sqrt();
        let drop_after = |count: usize| {
            peaks[count - 1].prominence
                / peaks.get(count).map_or(0.0, |next| next.prominence).max(by_chance)
        };
        let mut counts =
            Vec::from_iter((2..=peaks.len()).filter(|&count| drop_after(count) >= 2.0));
        counts.sort_by(|&a, &b| drop_after(b).total_cmp(&drop_after(a)));
        counts
    }
}

/// How much the estimate of the free energy wanders among so many rows, in kT.
fn scatter(cores: &Cores, rows: usize) -> f64 {
    let k = cores.k.max(1) as f64;
    (1.0 + 1.0 / cores.dimension) * (libm::log(rows as f64 / k) / k).sqrt()
}

/// Marks the branches that hold just one of the `wanted` most prominent peaks, if there are so many.
pub(super) fn most_prominent(tree: &Condensed, wanted: usize) -> Option<Vec<bool>> {
    let mut beneath = vec![0; tree.branches.len()];
    peaks(tree).get(..wanted)?.iter().for_each(|peak| beneath[peak.leaf] = 1);
    for (place, branch) in tree.branches.iter().enumerate() {
        beneath[place] += branch.children.iter().map(|&child| beneath[child as usize]).sum::<u32>();
    }
    Some(beneath.into_iter().map(|peaks| peaks == 1).collect())
}

/// The number of topmost marked branches. A tree without branches is one cluster.
pub(super) fn cluster_count(tree: &Condensed, is_chosen: &[bool]) -> usize {
    let mut counts = Vec::with_capacity(is_chosen.len());
    for (branch, &is_chosen) in tree.branches.iter().zip(is_chosen) {
        counts.push(if is_chosen {
            1
        } else {
            branch.children.iter().map(|&child| counts[child as usize]).sum()
        });
    }
    counts.get(tree.root as usize).copied().unwrap_or(1)
}

/// The peaks, by falling prominence.
fn peaks(tree: &Condensed) -> Vec<Peak> {
    let by_prominence = |a: &Peak, b: &Peak| b.prominence.total_cmp(&a.prominence);
    let mut leaves: Vec<usize> = Vec::with_capacity(tree.branches.len());
    let mut peaks = Vec::new();
    for (place, branch) in tree.branches.iter().enumerate() {
        let mut meeting = Vec::from_iter(branch.children.iter().map(|&child| {
            let CondensedBranch { floor, end, size, .. } = tree.branches[child as usize];
            Peak {
                leaf: leaves[child as usize],
                prominence: (end - floor) * f64::from(size).sqrt(),
            }
        }));
        meeting.sort_by(by_prominence);
        leaves.push(meeting.first().map_or(place, |peak| peak.leaf));
        peaks.extend(meeting.into_iter().skip(1));
    }
    peaks.extend(
        leaves.get(tree.root as usize).map(|&leaf| Peak { leaf, prominence: f64::INFINITY }),
    );
    peaks.sort_by(by_prominence);
    peaks
}
