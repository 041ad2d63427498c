//! Cuts the density tree of narrow rows, and gives the rows between its branches to them.

use rayon::prelude::*;

use super::gaps::Gaps;
use super::noise::background_level;
use super::sample::Sample;
use super::valleys::{Valleys, cluster_count, most_prominent};
use super::{AutoCluster, Cut, strays};
use crate::control::{Control, Result, STRETCH};
use crate::device::Engine;
use crate::methods::hierarchy::{Condensed, CondensedBranch, Hierarchy};
use crate::methods::states::inherit;
use crate::methods::{Density, PartReader, PartWriter};
use crate::neighbors::{Index, Upcoming};
use crate::points::{NONE, Points};

/// All that the neighbour searches found, by member.
#[derive(Clone)]
pub(super) struct DensityTree {
    pub(super) hierarchy: Hierarchy,
    /// Each member's nearest one with a smaller core, or [`NONE`].
    pub(super) denser: Vec<u32>,
}

impl DensityTree {
    pub(super) fn find(index: &Index, k: usize, control: &Control) -> Result<Self> {
        index.precompile(&[Upcoming::Nearest, Upcoming::Reach]);
        let (hierarchy, ranking, lists) = Hierarchy::find(index, k, control)?;
        Ok(Self { hierarchy, denser: ranking.denser(index, lists.as_ref(), control)?.rows })
    }

    /// `points` has all rows, of which the `sample` is in the tree. Gives `None` if the tree has fewer
    /// peaks than the clusters that are wanted.
    pub(super) fn cut(
        &self,
        method: AutoCluster,
        least_rows: usize,
        (points, sample): (&Points, &Sample),
        engine: &Engine,
        control: &Control,
    ) -> Result<Option<Cut>> {
        let cores = &self.hierarchy.cores;
        let valleys = Valleys::new(&self.hierarchy, method, sample);
        let mut strays = match method.min_population {
            None => strays::find(cores, &self.denser, (points, sample), valleys.far()),
            Some(_) => Vec::new(),
        };
        let mut tree = valleys.condense(least_rows, control)?;
        let mut is_chosen = valleys.best(&tree);
        let best = cluster_count(&tree, &is_chosen);
        let sure = strays.partition_point(|own| own.is_sure);
        let mut alternatives = vec![best + sure];
        alternatives.extend(valleys.alternatives(&tree).into_iter().filter(|_| best > 1));
        // A few rows far from all others are a likelier cluster than a chance peak in a large one.
        let takes_any = |wanted: &usize| !method.noise && !alternatives.contains(wanted);
        if !method.clusters.as_ref().is_some_and(takes_any) {
            strays.truncate(sure);
        }
        if let Some(wanted) = method.clusters {
            strays.truncate(wanted.saturating_sub(best));
            let wanted = wanted - strays.len();
            if wanted != best {
                tree = valleys.with_peaks(tree, wanted, least_rows, control)?;
                let Some(marks) = most_prominent(&tree, wanted) else { return Ok(None) };
                is_chosen = marks;
            }
        }
        let mut labels =
            if tree.root == NONE { vec![0; cores.squared.len()] } else { tree.owners(&is_chosen) };
        let mut saddles = Vec::from_iter(tree.branches.iter().map(|branch| branch.end));
        if method.noise && is_chosen.get(tree.root as usize) == Some(&true) {
            saddles[tree.root as usize] = self.remove_background(&tree, &mut labels);
        }
        let barrier = |branch: &CondensedBranch| {
            if branch.parent == NONE { f64::NAN } else { branch.end - branch.floor }
        };
        let mut barriers = Vec::from_iter(tree.branches.iter().map(barrier));
        let mut stabilities = Vec::from_iter(
            tree.branches.iter().map(|own| valleys.stability(own.end - own.floor, own.end)),
        );
        drop(tree);
        if !method.noise {
            self.give_out_the_rest(&mut labels, (points, sample), engine, control)?;
        }
        // A tree without branches has given out the label 0.
        barriers.resize(barriers.len().max(1), f64::NAN);
        stabilities.resize(barriers.len(), f64::NAN);
        for stray in strays {
            stray.members.iter().for_each(|&member| labels[member] = barriers.len() as u32);
            barriers.push(stray.barrier);
            stabilities.push(valleys.stability(stray.barrier, f64::INFINITY));
        }
        if let Some(least) = method.min_population.filter(|_| !sample.is_whole()) {
            Gaps::new(&labels, cores, (points, sample), control)?
                .join_small(&mut labels, least.of(points.rows()));
        }
        // A row as dense as its cluster's saddle belongs to it by half.
        let probability = |(&label, &core): (&u32, &f64)| {
            let saddle = saddles.get(label as usize).copied().unwrap_or(f64::INFINITY);
            1.0 / (1.0 + libm::exp(cores.free_energy(core) - saddle))
        };
        let probabilities =
            labels.par_iter().zip(&cores.squared).with_min_len(STRETCH).map(probability).collect();
        Ok(Some(Cut { labels, probabilities, barriers, stabilities, alternatives }))
    }

    /// Makes noise of an even background around the only cluster. Gives the level from which it is that.
    fn remove_background(&self, tree: &Condensed, labels: &mut [u32]) -> f64 {
        let cores = &self.hierarchy.cores;
        let level = background_level(&cores.free_energies(), cores.k).unwrap_or(f64::INFINITY);
        let rows = labels.par_iter_mut().zip(tree.row_levels()).with_min_len(STRETCH);
        rows.filter(|(_, own)| *own > level).for_each(|(label, _)| *label = NONE);
        level
    }

    /// Gives each member without a label that of its nearest denser one.
    fn give_out_the_rest(
        &self,
        labels: &mut Vec<u32>,
        (points, sample): (&Points, &Sample),
        engine: &Engine,
        control: &Control,
    ) -> Result<()> {
        // A densest member that is in no chosen branch takes the label of the nearest that is.
        let is_stranded = |&member: &usize| labels[member] == NONE && self.denser[member] == NONE;
        let stranded: Vec<usize> = (0..labels.len()).into_par_iter().filter(is_stranded).collect();
        if !stranded.is_empty() {
            let members = points.subset(&Vec::from_iter(
                (0..labels.len()).map(|member| sample.row_of(member) as u32),
            ));
            let key = |member: usize| if labels[member] == NONE { NONE } else { 0 };
            let index = Index::new(&members, engine, control)?;
            let found =
                index.nearest(None, key, |member| is_stranded(&member).into(), control)?.rows;
            stranded.into_iter().for_each(|member| labels[member] = labels[found[member] as usize]);
        }
        inherit(labels, NONE, &self.denser);
        Ok(())
    }

    pub(super) fn save(&self, files: &mut PartWriter) -> anyhow::Result<()> {
        self.hierarchy.save(files)?;
        files.denser(&self.denser)
    }

    pub(super) fn load(files: &PartReader, k: Option<usize>) -> anyhow::Result<Self> {
        let hierarchy = Hierarchy::load(files, k)?;
        let cores = &hierarchy.cores.squared;
        let denser = files.denser(|other, row| cores[other] < cores[row])?;
        Ok(Self { hierarchy, denser })
    }
}
