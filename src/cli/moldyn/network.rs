use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::shared::{Progress, create_dat, ensure_two_places};
use crate::cli::messages::CONTROL;
use crate::methods::{Decimal, Grid};
use crate::moldyn::levels::LevelFiles;
use crate::moldyn::network::Network;
use crate::moldyn::{self, OutputHeader, format_g, keys, with_suffix};
use crate::report;
use crate::table::{self, AtomicFile, FinishedFile, Output};

/// Link the levels of a screening into a tree, whose leaves seed the microstates
#[derive(clap::Args)]
#[command(
    infer_long_args = true,
    allow_negative_numbers = true,
    after_help = "Example:\n  clustering network -p 500 -b clust --network-html"
)]
pub(crate) struct NetworkCommand {
    /// Least population of a node
    #[arg(short = 'p', long, value_name = "FRAMES")]
    minpop: usize,
    /// Stem of the level files that `density -T` wrote
    #[arg(short, long, default_value = "clust", value_name = "STEM")]
    basename: PathBuf,
    /// Stem of the output files
    #[arg(short, long, default_value = "network", value_name = "STEM")]
    output: PathBuf,
    /// Lowest threshold [default: 0.1, or else that of the screening]
    #[arg(long, value_name = "ENERGY")]
    min: Option<Decimal>,
    /// Highest threshold; 0 is that of the screening
    #[arg(long, default_value = "0", value_name = "ENERGY")]
    max: Decimal,
    /// Distance between thresholds [default: 0.1, or else that of the screening]
    #[arg(long, value_name = "ENERGY")]
    step: Option<Decimal>,
    /// Also draw the tree, in STEM_visualization.html
    #[arg(long)]
    network_html: bool,
    #[command(flatten)]
    progress: Progress,
}

impl NetworkCommand {
    pub(crate) fn run(self) -> Result<()> {
        let mut header = self.progress.start("network");
        let level_files = LevelFiles { stem: &self.basename };
        let (thresholds, visited) = self.find_levels(&level_files, &mut header)?;
        let end_nodes_file = create_dat(&self.output, "end_node_traj")?;

        let mut network = Network::new(self.minpop);
        let mut files = Vec::new();
        for (level, &threshold) in thresholds.iter().enumerate() {
            let path = level_files.path(threshold);
            self.progress.say(format_args!("reading {}", path.display()));
            let ids = network
                .add_level(threshold, moldyn::read_states(&path, &CONTROL)?.values)
                .with_context(|| format!("{} is no level of the same screening", path.display()))?;
            if level < visited {
                let remapped = Output::create(Some(&level_files.remapped_path(threshold)))?;
                files.push(header.write_states(remapped, "id of the cluster, or 0", ids)?);
            }
        }
        if network.nodes.is_empty() {
            log::warn!("no cluster below the top level has {} frames: -p is too high", self.minpop);
        }

        header.keys.set(keys::MINIMAL_POPULATION, self.minpop as f64);
        let legend = "id of the leaf, or 0";
        files.push(header.write_states(end_nodes_file, legend, &network.end_nodes)?);
        files.extend(self.write_tree(&network, &header)?);
        if self.network_html {
            let mut page = AtomicFile::create(&with_suffix(&self.output, "_visualization.html"))?;
            let OutputHeader { command, keys, .. } = &header;
            report::write_network(network.drawing(), command, keys.iter(), &mut page)?;
            files.push(page.finish()?);
        }
        table::commit_all(files)
    }

    /// The thresholds to read, and how many of them are visited; one more may follow as the top.
    /// The header takes over the keys of the screening.
    fn find_levels(
        &self,
        files: &LevelFiles,
        header: &mut OutputHeader,
    ) -> Result<(Vec<f64>, usize)> {
        let min = match self.min {
            Some(min) => min,
            None if files.path(Decimal::TENTH.get()).exists() => Decimal::TENTH,
            None => files.first_threshold()?,
        };
        ensure_two_places("--min", min)?;
        let lowest = files.path(min.get()).display().to_string();
        let keys = files.keys(min.get())?.with_context(|| {
            format!("there is no level file {lowest}\n  Check --min and -b against the screening")
        })?;
        let step = match (self.step, keys.get(keys::SCREENING_STEP)) {
            (Some(step), _) => step,
            (None, Some(step)) if files.keys(min.get() + 0.1)?.as_ref() != Some(&keys) => {
                step.try_into()?
            }
            (None, _) => Decimal::TENTH,
        };
        ensure_two_places("--step", step)?;
        let bound = match (self.max, keys.get(keys::SCREENING_TO)) {
            (Decimal::ZERO, Some(to)) => Grid::covering(min, step, to),
            (Decimal::ZERO, None) => Grid::endless(min, step),
            (max, _) => Grid::reaching(min, step, max.get()),
        };
        let bound = bound.context("check --step")?;

        let mut thresholds = Vec::new();
        for threshold in (0..=bound.levels()).map(|level| bound.threshold(level)) {
            let Some(own_keys) = files.keys(threshold)? else { break };
            if own_keys != keys {
                let path = files.path(threshold);
                log::warn!(
                    "ignoring {}: it is from another screening than {lowest}",
                    path.display()
                );
                break;
            }
            thresholds.push(threshold);
        }
        ensure!(
            thresholds.len() > 1,
            "a network needs two levels, but there is no {} to follow {lowest}\n  \
             Check --step against the screening, or screen in finer steps",
            files.path(bound.threshold(1)).display(),
        );
        let next = bound.threshold(thresholds.len());
        let was_screened = keys.get(keys::SCREENING_TO).is_some_and(|to| next <= to);
        if thresholds.len() < bound.levels() && was_screened && !files.path(next).exists() {
            log::warn!(
                "{} is missing, so the tree ends below it and may lack leaves\n  \
                 Run `density -T` again, or give --max",
                files.path(next).display()
            );
        }
        header.keys = keys;
        Ok((thresholds, bound.levels()))
    }

    fn write_tree(&self, network: &Network, header: &OutputHeader) -> Result<[FinishedFile; 3]> {
        let nodes = || network.nodes.iter();
        let leaves = || nodes().filter(|node| node.is_leaf).map(|leaf| leaf.id);
        self.progress.say(format_args!("{} nodes, {} leaves", nodes().len(), leaves().count()));
        let lines = nodes()
            .map(|node| format!("{} {} {}", node.id, format_g(node.threshold), node.population));
        let links = nodes().map(|node| format!("{} {}", node.parent, node.id));
        let create = |name| create_dat(&self.output, name);
        Ok([
            header.write_lines(create("nodes")?, "id, threshold, population", lines)?,
            header.write_lines(create("links")?, "id of the parent, id of the node", links)?,
            header.write_column(create("leaves")?, "id of the leaf", leaves())?,
        ])
    }
}
