//! The tree that the levels of a screening form. Levels are added from the lowest up, and only
//! the latest is held, so that a hundred levels need the memory of two.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail, ensure};

use crate::control::{Setting, require};
use crate::kinetics::State;
use crate::methods::TreeNode;

/// A cluster below the top level that has at least the minimum population.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NetworkNode {
    pub(crate) id: State,
    pub(crate) threshold: f64,
    pub(crate) population: usize,
    /// The cluster of the next level that contains this one.
    pub(crate) parent: State,
    pub(crate) is_leaf: bool,
}

#[derive(Default)]
pub(crate) struct Network {
    min_population: usize,
    /// The nodes, sorted by id.
    pub(crate) nodes: Vec<NetworkNode>,
    /// The id of the leaf that contains each frame, or 0.
    pub(crate) end_nodes: Vec<State>,
    top: Option<Level>,
    parents: HashSet<State>,
}

struct Level {
    threshold: f64,
    /// The clusters of this level have the ids above this offset.
    offset: State,
    clusters: State,
    /// The cluster id of each frame, or 0 outside every cluster.
    ids: Vec<State>,
}

impl Level {
    fn empty_nodes(&self) -> Vec<NetworkNode> {
        let threshold = self.threshold;
        let ids = (1..=self.clusters).map(|n| self.offset + n);
        ids.map(|id| NetworkNode { id, threshold, population: 0, parent: 0, is_leaf: false })
            .collect()
    }

    /// Each frame that is in a cluster, and that cluster's position among those of this level.
    fn members(&self) -> impl Iterator<Item = (usize, usize)> {
        let inside = self.ids.iter().enumerate().filter(|&(_, &id)| id > 0);
        inside.map(|(frame, &id)| (frame, (id - self.offset - 1) as usize))
    }
}

impl Network {
    pub(crate) fn new(min_population: usize) -> Self {
        Self { min_population: min_population.max(1), ..Self::default() }
    }

    /// Takes each frame's cluster, and gives it back as an id that no lower level uses.
    pub(crate) fn add_level(&mut self, threshold: f64, mut labels: Vec<State>) -> Result<&[State]> {
        let frames = labels.len();
        let clusters = labels.iter().copied().max().unwrap_or(0);
        let below = self.top.take();
        let offset = below.as_ref().map_or(0, |below| below.offset + below.clusters);
        ensure!(clusters as usize <= frames, "{frames} frames cannot have a cluster {clusters}");
        require!(
            offset.checked_add(clusters).is_some(),
            "there are too many clusters; use a wider ",
            Setting::Step
        );
        labels.iter_mut().filter(|label| **label > 0).for_each(|label| *label += offset);
        match below {
            Some(below) => self.add_nodes(&below, &labels)?,
            None => self.end_nodes = vec![0; frames],
        }
        Ok(&self.top.insert(Level { threshold, offset, clusters, ids: labels }).ids)
    }

    /// The clusters of the top level that are parents. Their own parent is 0.
    fn roots(&self) -> Vec<NetworkNode> {
        let Some(top) = &self.top else { return Vec::new() };
        let mut clusters = top.empty_nodes();
        top.members().for_each(|(_, position)| clusters[position].population += 1);
        clusters.retain(|cluster| self.parents.contains(&cluster.id));
        clusters
    }

    /// The clusters to draw, and the ids of the leaves.
    pub(crate) fn drawing(&self) -> (Vec<TreeNode>, Vec<State>) {
        // Ids rise with the free energy, so the deepest leaves get the clearest colours and the labels.
        let ids: Vec<u32> =
            self.nodes.iter().filter(|node| node.is_leaf).map(|leaf| leaf.id).collect();
        let state_of: HashMap<u32, u32> = ids.iter().copied().zip(1..).collect();
        let roots = self.roots();
        let clusters = self.nodes.iter().chain(&roots).map(|node| TreeNode {
            id: node.id as usize,
            parent: (node.parent > 0).then_some(node.parent as usize),
            threshold: node.threshold,
            population: node.population,
            state: state_of.get(&node.id).copied().unwrap_or(0),
        });
        (clusters.collect(), ids)
    }

    fn add_nodes(&mut self, level: &Level, above: &[State]) -> Result<()> {
        let (frames, expected) = (above.len(), level.ids.len());
        ensure!(frames == expected, "it has {frames} frames, but the level below has {expected}");
        let mut clusters = level.empty_nodes();
        for (frame, position) in level.members() {
            let cluster = &mut clusters[position];
            if above[frame] == 0 || (cluster.population > 0 && cluster.parent != above[frame]) {
                bail!("frame {frame} has left its cluster of the level below");
            }
            cluster.parent = above[frame];
            cluster.population += 1;
        }
        let is_node = |cluster: &NetworkNode| cluster.population >= self.min_population;
        for cluster in clusters.iter_mut().filter(|cluster| is_node(cluster)) {
            cluster.is_leaf = !self.parents.contains(&cluster.id);
            self.parents.insert(cluster.parent);
        }
        for (frame, position) in level.members().filter(|&(_, position)| clusters[position].is_leaf)
        {
            self.end_nodes[frame] = clusters[position].id;
        }
        self.nodes.extend(clusters.into_iter().filter(is_node));
        Ok(())
    }
}
