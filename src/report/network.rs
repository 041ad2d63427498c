//! The page of `network --network-html`: the report's merge tree, on its own.

use std::collections::HashMap;
use std::io::Write;

use anyhow::Result;
use serde_json::json;

use super::html::{Page, pack};
use super::tree::{Cluster, branches};
use super::{MOST_STATES, made_by};
use crate::moldyn::Header;
use crate::moldyn::network::Network;

const PAGE: Page =
    Page { body: include_str!("page/network.html"), scripts: &[include_str!("page/network.js")] };

pub(crate) fn write_network(
    network: &Network,
    header: &Header,
    out: &mut impl Write,
) -> Result<()> {
    // Ids rise with the free energy, so the deepest leaves get the clearest colours and the labels.
    let ids: Vec<u32> =
        network.nodes.iter().filter(|node| node.is_leaf).map(|leaf| leaf.id).collect();
    let state_of: HashMap<u32, u32> = ids.iter().copied().zip(1..).collect();
    let roots = network.roots();
    let clusters = network.nodes.iter().chain(&roots).map(|node| Cluster {
        id: node.id as usize,
        parent: (node.parent > 0).then_some(node.parent as usize),
        threshold: node.threshold,
        population: node.population,
        state: state_of.get(&node.id).copied().unwrap_or(0),
    });
    let mut provenance = made_by(&header.command, env!("CARGO_PKG_VERSION"));
    provenance.extend(header.keys.iter().map(|(key, value)| (key, value.to_string())));
    let data = json!({
        "provenance": provenance,
        "leafCount": ids.len(),
        "leaves": ids[..ids.len().min(MOST_STATES)],
        "tree": pack(&branches(clusters))?,
    });
    PAGE.write(&data, out)
}
