//! What `auto` keeps of its work, and how that is shown and saved.

use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::graph::{HUBS, LINK_WEIGHTS, NEIGHBORS, NeighborGraph};
use super::sample::{PROXIES, Sample};
use super::tree::DensityTree;
use super::valleys::{Valleys, cluster_count};
use super::{AutoCluster, CLUSTERS, Search, Structure};
use crate::control::{Control, Result, STRETCH, message};
use crate::methods::cores::CORES;
use crate::methods::figures::Figures;
use crate::methods::hierarchy::{Condensed, Hierarchy, LINKS};
use crate::methods::parts::{DENSER, PROBABILITIES};
use crate::methods::states::summarize;
use crate::methods::{
    Clustering, ColumnValues, Density, FigureInput, MethodKind, MinPopulation, Model, NOISE,
    Parameters, PartReader, PartWriter, StateSummary, Summary, parameters,
};
use crate::neighbors::{Index, Nearest};
use crate::points::{Metric, NONE};
use crate::tiles::tabulate;

pub(in crate::methods) static AUTO: MethodKind = MethodKind {
    name: "auto",
    has_states: false,
    columns: &["density", "free_energy", "probability", "core_distance"],
    // The store takes the first three for those of formats up to 4.
    files: &[CORES, LINKS, DENSER, NEIGHBORS, LINK_WEIGHTS, HUBS, PROXIES, PROBABILITIES],
    result_bytes: 200,
    parse: Some(parameters::parse::<AutoCluster>),
    load: |files| Ok(Arc::new(AutoModel::load(files)?)),
};

#[derive(Clone)]
pub(super) struct AutoModel {
    /// The parameters, with those that were taken from the data.
    pub(super) method: AutoCluster,
    /// Whether the least population was left to the method.
    pub(super) is_cut_freely: bool,
    pub(super) sample: Sample,
    /// False for results up to format 4, which clustered all rows as they were, and have no
    /// probabilities or stabilities.
    pub(super) has_sample: bool,
    pub(super) structure: Structure,
    /// Whether wide rows have shown so low an intrinsic dimension that the tree suits them.
    pub(super) is_flat: bool,
    /// How firmly each row belongs to its state.
    pub(super) probabilities: Vec<f64>,
    /// Each state's barrier in kT, and its stability. A lone state has neither, and one of a graph no barrier.
    pub(super) barriers: Vec<f64>,
    pub(super) stabilities: Vec<f64>,
    /// Other numbers of clusters that the data supports, rising.
    pub(super) alternatives: Vec<usize>,
}

/// The entries of the record that say how the result came about.
#[derive(Serialize, Deserialize)]
struct Findings {
    graph: bool,
    flat: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    hubs: Option<usize>,
    stride: usize,
    rounded_columns: usize,
    default_min_population: bool,
    other_cluster_counts: Vec<usize>,
}

impl AutoModel {
    fn load(files: &PartReader) -> anyhow::Result<Self> {
        let method: AutoCluster = files.recorded(Some)?;
        let has_sample = files.record.get("stride").is_some();
        let findings = has_sample
            .then(|| files.recorded(|own: Findings| (own.stride > 0).then_some(own)))
            .transpose()?;
        let sample = match &findings {
            Some(own) => Sample::load(files, own.stride, own.rounded_columns)?,
            None => Sample::whole(),
        };
        let members = &PartReader { row_map: &sample.row_map(files.row_map), ..*files };
        let structure = if let Some(Findings { graph: true, hubs, .. }) = findings {
            Structure::Graph(NeighborGraph::load(members, method.k, hubs.unwrap_or(0))?)
        } else {
            Structure::Tree(DensityTree::load(members, method.k)?)
        };
        let mut model = Self {
            method,
            is_cut_freely: findings.as_ref().is_some_and(|own| own.default_min_population),
            sample,
            has_sample,
            structure,
            is_flat: findings.as_ref().is_some_and(|own| own.flat),
            probabilities: Vec::new(),
            barriers: Vec::new(),
            stabilities: Vec::new(),
            alternatives: findings.map(|own| own.other_cluster_counts).unwrap_or_default(),
        };
        if files.reads_all {
            model.barriers = files.cluster_column("barrier")?;
        }
        if has_sample {
            model.stabilities = files.cluster_column("stability")?;
        }
        if files.reads_all && has_sample {
            model.probabilities = files.floats(PROBABILITIES, 1.0)?;
        }
        Ok(model)
    }

    /// By row: the topmost branch of a tree of the members whose peaks all have one state, or [`NONE`].
    /// The stored states decide, since they may be from another release's rules.
    fn owners(tree: &Condensed, states: &[u32]) -> Vec<u32> {
        let mut peaks = vec![(f64::INFINITY, NOISE); tree.branches.len()];
        let levels: Vec<f64> = tree.row_levels().collect();
        for ((&branch, level), &state) in tree.row_branches.iter().zip(levels).zip(states) {
            if let Some(peak) = peaks.get_mut(branch as usize).filter(|peak| level < peak.0) {
                *peak = (level, state);
            }
        }
        for (place, branch) in tree.branches.iter().enumerate() {
            let beneath = branch.children.iter().map(|&child| peaks[child as usize].1);
            peaks[place].1 =
                beneath.reduce(|a, b| if a == b { a } else { NOISE }).unwrap_or(peaks[place].1);
        }
        let mut owners = tree.owners(&Vec::from_iter(peaks.iter().map(|peak| peak.1 != NOISE)));
        let is_foreign = |owner: u32, state: u32| owner != NONE && peaks[owner as usize].1 != state;
        owners
            .iter_mut()
            .zip(states)
            .filter(|own| is_foreign(*own.0, *own.1))
            .for_each(|own| *own.0 = NONE);
        owners
    }
}

/// Each row has the core distance of its proxy, and that one's density times its number of copies.
impl Density for AutoModel {
    fn free_energies(&self) -> Vec<f64> {
        let mut energies = self.structure.cores().free_energies();
        let copies = self.sample.multiplicities();
        energies
            .par_iter_mut()
            .zip(&copies)
            .for_each(|(energy, &copies)| *energy -= libm::log(copies));
        let mut energies = self.sample.by_row(energies);
        if !self.sample.is_whole() {
            let lowest = energies.par_iter().copied().reduce(|| f64::INFINITY, f64::min);
            energies.par_iter_mut().with_min_len(STRETCH).for_each(|energy| *energy -= lowest);
        }
        energies
    }

    fn summaries(&self, states: &[u32]) -> Vec<StateSummary> {
        if self.sample.is_whole() {
            return self.structure.cores().summaries(states);
        }
        let energies = self.free_energies();
        // A frame that is no member only lies near its proxy.
        let is_proxy = |row| self.sample.row_of(self.sample.proxy_of(row)) == row;
        summarize(
            states,
            |row| if is_proxy(row) { energies[row] } else { f64::MAX },
            |row, _| energies[row],
        )
    }

    fn column(&self, name: &str, metric: Metric) -> Option<ColumnValues> {
        let values = match name {
            "density" => {
                self.free_energies().into_par_iter().map(|energy| libm::exp(-energy)).collect()
            }
            "core_distance" => self.sample.by_row(
                self.structure.cores().squared.par_iter().map(|&core| metric.shown(core)).collect(),
            ),
            _ => return None,
        };
        Some(ColumnValues::Floats(values))
    }
}

impl Model for AutoModel {
    fn kind(&self) -> &'static MethodKind {
        &AUTO
    }

    fn parameters(&self) -> Parameters {
        let mut listed = parameters::list(&self.method);
        // The record names the search only if it was asked for, or approximate.
        listed.retain(|name, value| name != "search" || !value.is_null());
        listed
    }

    fn estimates(&self) -> Parameters {
        let findings = Findings {
            graph: self.structure.is_graph(),
            flat: self.is_flat,
            hubs: Some(self.structure.hubs().len()).filter(|&count| count > 0),
            stride: self.sample.stride,
            rounded_columns: self.sample.rounded_columns,
            default_min_population: self.is_cut_freely,
            other_cluster_counts: self.alternatives.clone(),
        };
        let mut estimates = self.structure.cores().estimates();
        estimates.extend(parameters::list(&findings).into_iter().filter(|_| self.has_sample));
        estimates
    }

    fn has_noise(&self) -> bool {
        self.method.noise
    }

    fn density(&self) -> &dyn Density {
        self
    }

    fn column(&self, name: &str) -> Option<ColumnValues> {
        (name == "probability" && self.has_sample)
            .then(|| ColumnValues::Floats(self.probabilities.clone()))
    }

    fn cluster_columns(&self) -> Vec<(&'static str, &[f64])> {
        vec![("barrier", &self.barriers)]
    }

    fn stabilities(&self) -> Option<&[f64]> {
        self.has_sample.then_some(&self.stabilities)
    }

    fn other_cluster_counts(&self) -> &[usize] {
        &self.alternatives
    }

    /// A hub is near to any new row, and so decides only for one that is much nearer to it than to the rest.
    fn nearest(&self, around: &Index, control: &Control) -> Result<Nearest> {
        let hubs = self.structure.hubs();
        let any = around.nearest(None, |_| 0, |_| 1, control)?;
        if hubs.is_empty() {
            return Ok(any);
        }
        let is_hub = |row| hubs.binary_search(&(self.sample.proxy_of(row) as u32)).is_ok();
        let mut found = around.nearest(None, |row| is_hub(row).into(), |_| 1, control)?;
        for (at, (row, square)) in any.rows.into_iter().zip(any.distances_squared).enumerate() {
            if 2.0 * square < found.distances_squared[at] {
                (found.rows[at], found.distances_squared[at]) = (row, square);
            }
        }
        Ok(found)
    }

    fn reaches(&self, states: &[u32]) -> Option<Vec<f64>> {
        let states = self.method.noise.then(|| self.sample.by_member(states))?;
        Some(match &self.structure {
            Structure::Tree(DensityTree { hierarchy, .. }) => hierarchy.reaches(&states),
            Structure::Graph(graph) => {
                let count = states.iter().copied().max().unwrap_or(NOISE) as usize;
                let entry =
                    |member: usize| Some((states[member] as usize, graph.cores.squared[member]));
                tabulate((states.len(), count + 1), 0.0, entry, f64::max)
            }
        })
    }

    fn summary(&self, found: &Clustering) -> Summary {
        let cores = self.structure.cores();
        let Sample { stride, rounded_columns, .. } = self.sample;
        let route = match &self.structure {
            Structure::Tree(DensityTree { hierarchy, .. }) => {
                format!(
                    "density tree with a scatter of {:.2} kT",
                    Valleys::new(hierarchy, self.method, &self.sample).scatter
                )
            }
            Structure::Graph(_) if self.method.search == Some(Search::Approximate) => {
                "approximate neighbour graph".into()
            }
            Structure::Graph(_) => "neighbour graph".into(),
        };
        let least = self.method.least_members(&self.structure, &self.sample, found.states.len());
        let mut summary = Summary::of(vec![found.headline("cluster")]);
        summary.is_about_states = false;
        summary.details.push(message!(format!(
            "{route}, on {} rows with {rounded_columns} rounded columns: k {}, dimension {:.2}, least cluster {least}",
            cores.squared.len(),
            cores.k,
            cores.dimension
        )));
        summary.above.splice(
            ..0,
            (stride > 1).then(|| message!("the rows follow each other closely in time, so the clusters are found in one of every {stride}")),
        );
        if let Some((last, others)) = self.alternatives.split_last() {
            let others = Vec::from_iter(others.iter().map(usize::to_string)).join(", ");
            let or = if others.is_empty() { "" } else { " or " };
            summary.below.push(message!(
                "the data also supports {others}{or}{last} clusters; to get them, pass ",
                CLUSTERS
            ));
        }
        summary
    }

    fn figures(&self, input: &FigureInput) -> Result<Figures> {
        let Structure::Tree(DensityTree { hierarchy, .. }) = &self.structure else {
            return Ok(Figures::default());
        };
        let rows = input.found.states.len();
        let given = self.method.min_population.filter(|_| !self.is_cut_freely);
        let method = AutoCluster { min_population: given, ..self.method };
        let least = method.least_members(&self.structure, &self.sample, rows);
        let valleys = Valleys::new(hierarchy, method, &self.sample);
        let mut tree = valleys.condense(least, input.control)?;
        if let Some(wanted) = method.clusters {
            tree = valleys.with_peaks(tree, wanted, least, input.control)?;
        }
        let states = self.sample.by_member(&input.found.states);
        let owners = Self::owners(&tree, &states);
        let mut figures = hierarchy.figures((tree, owners), &states, input.found.state_count());
        let nodes = figures.tree.iter_mut().flatten();
        nodes.for_each(|node| node.population = self.sample.in_rows(node.population));
        let count_at = |size: usize| {
            let method = AutoCluster { min_population: Some(MinPopulation::Rows(size)), ..method };
            let least = self.sample.in_members(size);
            let valleys = Valleys::new(hierarchy, method, &self.sample);
            let tree = valleys.condense(least, input.control)?;
            Ok(cluster_count(&tree, &valleys.best(&tree)))
        };
        if self.method.clusters.is_none() {
            let size =
                self.method.min_population.map_or(self.sample.in_rows(least), |own| own.of(rows));
            figures.curve = Some(Hierarchy::state_counts(input, "min_population", size, count_at)?);
        }
        Ok(figures)
    }

    fn save(&self, files: &mut PartWriter) -> anyhow::Result<()> {
        if self.has_sample {
            self.sample.save(files)?;
            files.floats(PROBABILITIES, &self.probabilities)?;
        }
        files.with_rows(&self.sample.row_map(files.row_map), |members| match &self.structure {
            Structure::Graph(graph) => graph.save(members),
            Structure::Tree(tree) => tree.save(members),
        })
    }
}
