//! The free-energy landscape of `cluster`: what it is cut into, and how it is saved and drawn.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::Write;

use anyhow::ensure;
use rayon::prelude::*;

use super::merge_tree::Node;
use super::parts::{ENERGIES, narrowed, or_minus_one};
use super::{
    Decimal, Grid, MergeTree, PartReader, PartWriter, RECORD, TreeNode, free_energies, microstates,
};
use crate::control::Result;
use crate::neighbors::Populations;
use crate::points::{NONE, format_float};

pub(super) const ROW_NODES: &str = "tree_nodes.npy";
pub(super) const TREE: &str = "tree.csv";

/// All that the neighbour searches found. Cutting it into states needs no more of them.
#[derive(Clone)]
pub(crate) struct Landscape {
    pub(crate) energies: Vec<f64>,
    /// By row: the nearest row of lower free energy, or `NONE`.
    pub(crate) denser: Vec<u32>,
    pub(crate) tree: MergeTree,
}

impl Landscape {
    /// Thresholds start at 0.1, whatever the step. A row that has no weight around it is above all.
    pub(crate) fn grid(energies: &[f64], step: Decimal) -> Result<Grid> {
        let finite = energies.iter().copied().filter(|energy| energy.is_finite());
        Grid::covering(Decimal::TENTH, step, finite.fold(0.0, f64::max))
    }

    /// Each row's state, and how many rows no seed reached.
    pub(crate) fn states(&self, min_population: usize) -> (Vec<u32>, usize) {
        microstates(self.tree.seeds(min_population), &self.denser)
    }

    /// How many states a least population gives, without working them out.
    pub(crate) fn state_counts(&self) -> impl Fn(usize) -> usize + use<> {
        let steps = self.state_count_steps();
        move |wanted| {
            steps[steps.partition_point(|&(least, _)| least <= wanted.max(1) as u64) - 1].1 as usize
        }
    }

    /// The number of states as a step function of the least population, which starts at 1.
    pub(crate) fn state_count_steps(&self) -> Vec<(u64, i64)> {
        let MergeTree { nodes, row_nodes, .. } = &self.tree;
        // A summit is a row with no denser one. Summits outside every seed make one more state.
        let mut summits = vec![0; nodes.len()];
        let rows = self.denser.par_iter().zip(row_nodes).filter(|(denser, _)| **denser == NONE);
        for &node in rows.map(|(_, node)| node).collect::<Vec<_>>() {
            summits[node as usize] += 1;
        }
        let all_summits: i64 = summits.iter().sum();

        // A node is a seed for the values above its largest child's population, up to its own.
        let mut largest_child = vec![0; nodes.len()];
        let mut changes: BTreeMap<u64, (i64, i64)> = BTreeMap::from([(1, (0, 0))]);
        for (index, node) in nodes.iter().enumerate() {
            for (population, sign) in [(largest_child[index], 1), (node.population, -1)] {
                let (seeds, reached) = changes.entry(u64::from(population) + 1).or_default();
                *seeds += sign;
                *reached += sign * summits[index];
            }
            if node.parent != NONE {
                let parent = node.parent as usize;
                largest_child[parent] = node.population.max(largest_child[parent]);
                summits[parent] += summits[index];
            }
        }
        let running = changes.into_iter().scan((0, 0), |(seeds, reached), (least, change)| {
            (*seeds, *reached) = (*seeds + change.0, *reached + change.1);
            Some((least, *seeds + i64::from(*reached < all_summits)))
        });
        let mut steps = Vec::from_iter(running);
        steps.dedup_by_key(|&mut (_, states)| states);
        steps
    }

    /// The merge tree, with one leaf for each state, at the peak of its seed. `state_of` gives the
    /// final state of a peak, or 0.
    pub(super) fn tree_nodes(
        &self,
        min_population: usize,
        state_of: impl Fn(usize) -> u32,
    ) -> Vec<TreeNode> {
        let tree = &self.tree;
        let peaks =
            tree.leaves(min_population).into_iter().map(|leaf| tree.nodes[leaf].peak as usize);
        let summits = (0..self.denser.len()).filter(|&row| self.denser[row] == NONE);
        // An earlier release may have saved fewer states than the tree gives now.
        let mut drawn = HashSet::new();
        let firsts =
            peaks.chain(summits).filter(|&row| state_of(row) > 0 && drawn.insert(state_of(row)));
        let states: HashMap<_, _> =
            firsts.map(|row| (tree.row_nodes[row] as usize, state_of(row))).collect();
        let node = |(id, node): (usize, &Node)| TreeNode {
            id,
            parent: (node.parent != NONE).then_some(node.parent as usize),
            threshold: tree.grid.threshold(node.level),
            population: node.population as usize,
            state: states.get(&id).copied().unwrap_or(0),
        };
        tree.nodes.iter().enumerate().map(node).collect()
    }

    pub(super) fn save(&self, files: &mut PartWriter) -> anyhow::Result<()> {
        files.floats(ENERGIES, &self.energies)?;
        files.denser(&self.denser)?;
        files.numbers(ROW_NODES, &self.tree.row_nodes)?;
        files.file(TREE, |out| {
            writeln!(out, "node,parent,threshold,population,peak_row")?;
            for (number, &Node { level, parent, population, peak }) in
                self.tree.nodes.iter().enumerate()
            {
                let threshold = format_float(self.tree.grid.threshold(level));
                let peak = files.row_map.number(peak as usize);
                writeln!(out, "{number},{},{threshold},{population},{peak}", or_minus_one(parent))?;
            }
            Ok(())
        })
    }

    pub(super) fn load(
        files: &PartReader,
        populations: &Populations,
        step: Decimal,
    ) -> anyhow::Result<Self> {
        let energies = free_energies(populations);
        let grid = files.file(RECORD, |_| Ok(Self::grid(&energies, step)?))?;
        let denser = files.denser(|other, row| populations.get(other) > populations.get(row))?;
        let nodes = files.file(TREE, |path| {
            let mut nodes = Vec::new();
            for line in csv::Reader::from_path(path)?.into_deserialize() {
                let (number, parent, threshold, population, peak): (usize, f64, f64, u32, f64) =
                    line?;
                let peak = files.row(peak).unwrap_or(NONE);
                let parent = narrowed(parent).unwrap_or(0);
                let level = grid.level_of(threshold);
                let is_valid = number == nodes.len()
                    && parent as usize > number
                    && (peak as usize) < energies.len()
                    && level < grid.levels();
                ensure!(is_valid, "line {} is not a node of this tree", nodes.len() + 2);
                nodes.push(Node { level, parent, population, peak });
            }
            ensure!(
                nodes
                    .iter()
                    .all(|node| node.parent == NONE || (node.parent as usize) < nodes.len()),
                "it is cut short"
            );
            let total: usize = nodes
                .iter()
                .filter(|node| node.parent == NONE)
                .map(|node| node.population as usize)
                .sum();
            let rows = energies.iter().filter(|energy| energy.is_finite()).count();
            ensure!(total == rows, "it holds {total} rows, not {rows}");
            Ok(nodes)
        })?;
        let is_its_node = |row: usize, node: u32| {
            let level = energies[row].is_finite().then(|| grid.level_of(energies[row]));
            nodes.get(node as usize).map(|node| node.level) == level
                && (level.is_some() || node == NONE)
        };
        let row_nodes = files.numbers(ROW_NODES, is_its_node)?;
        Ok(Self { energies, denser, tree: MergeTree { grid, nodes, row_nodes } })
    }
}
