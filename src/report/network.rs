//! The page of a network of levels: the report's merge tree, on its own.

use std::io::Write;

use anyhow::Result;
use serde_json::json;

use super::html::{pack, write_page};
use super::provenance_lines;
use super::tree::branches;
use crate::methods::{LISTED_STATES, TreeNode};

/// Writes the page. `ids` are the leaves' ids, in the order of their states.
pub(crate) fn write_network(
    (clusters, ids): (Vec<TreeNode>, Vec<u32>),
    command: &[String],
    keys: impl Iterator<Item = (&'static str, f64)>,
    out: &mut impl Write,
) -> Result<()> {
    let mut provenance = provenance_lines(command, env!("CARGO_PKG_VERSION"));
    provenance.extend(keys.map(|(key, value)| (key.to_owned(), value.to_string())));
    let data = json!({
        "provenance": provenance,
        "leafCount": ids.len(),
        "leaves": ids[..ids.len().min(LISTED_STATES)],
        "tree": pack(&branches(clusters))?,
    });
    write_page(&[include_str!("page/network.js")], &data, out)
}
