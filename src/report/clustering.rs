//! The report on the results of `cluster` or `dbscan`.

use std::collections::HashMap;
use std::io::Write;

use anyhow::Result;
use serde_json::json;

use super::html::{Page, pack};
use super::landscape::Maps;
use super::timeline::Timeline;
use super::tree::{Branch, Cluster, branches};
use super::{MOST_STATES, made_by};
use crate::density::{
    Landscape, Method, NOISE, Record, Saved, StateSummary, state_count_steps, summarize,
};
use crate::kinetics::{Pieces, Windows, coring, state_stats};
use crate::neighbors::NONE;

const PAGE: Page = Page {
    body: include_str!("page/report.html"),
    scripts: &[
        include_str!("page/landscape.js"),
        include_str!("page/timeline.js"),
        include_str!("page/min-population.js"),
        include_str!("page/state-table.js"),
        include_str!("page/report.js"),
    ],
};

pub(crate) fn write_report(saved: &Saved, out: &mut impl Write) -> Result<()> {
    let Saved { record, coordinates, states, populations, .. } = saved;
    let pieces = Pieces::new(record.inputs.iter().map(|input| input.rows));
    let (summaries, stats) = (summarize(states, populations), state_stats(states, &pieces));
    let listed = &summaries[..summaries.len().min(MOST_STATES)];
    let table_row = |(state, summary): (u32, &StateSummary)| {
        json!({
            "state": state,
            "size": summary.size,
            "freeEnergy": summary.lowest_free_energy,
            "lifetime": stats[&state].mean_lifetime(),
            "row": summary.representative,
        })
    };
    let representatives: Vec<usize> = listed.iter().map(|state| state.representative).collect();
    let mut data = json!({
        "provenance": provenance(record),
        "rows": states.len(),
        "noise": stats.get(&NOISE).map_or(0, |noise| noise.frames),
        "stateCount": summaries.len(),
        "states": Vec::from_iter((1..).zip(listed).map(table_row)),
        "landscape": pack(&Maps::new(coordinates, states, &representatives))?,
        "timeline": pack(&Timeline::new(states, listed.len(), &coordinates.sources))?,
    });
    if let (Some(landscape), Method::Cluster { min_population: chosen, core, .. }) =
        (&saved.landscape, record.method)
    {
        let cored = core.map(|frames| (Windows::uniform(frames), pieces));
        data["tree"] = pack(&tree(landscape, chosen, cored, states))?.into();
        data["minPopulation"] = json!({
            "chosen": chosen,
            "isCored": core.is_some(),
            "steps": state_count_steps(landscape),
        });
    }
    PAGE.write(&data, out)
}

/// One leaf for each of the final `states`, which starts at the peak of its seed.
fn tree(
    landscape: &Landscape,
    min_population: usize,
    cored: Option<(Windows, Pieces)>,
    states: &[u32],
) -> Vec<Branch> {
    let tree = &landscape.tree;
    let (grown, _) = landscape.states(min_population);
    // Coring may have removed a state, or only its peak, and has numbered the states anew.
    let kept = cored.map(|(windows, pieces)| coring(&grown, &windows, &pieces).states);
    let mut renumbered = vec![0; grown.iter().max().map_or(0, |&last| last as usize + 1)];
    for (&before, &after) in kept.as_ref().unwrap_or(&grown).iter().zip(states) {
        renumbered[before as usize] = after;
    }
    let peaks = tree.leaves(min_population).into_iter().map(|leaf| tree.nodes[leaf].peak as usize);
    let summits = (0..states.len()).filter(|&row| landscape.denser[row] == NONE);
    let mut state_of_node = HashMap::new();
    for row in peaks.chain(summits) {
        let state = std::mem::take(&mut renumbered[grown[row] as usize]);
        if state > 0 {
            state_of_node.insert(tree.row_nodes[row] as usize, state);
        }
    }
    branches(tree.nodes.iter().enumerate().map(|(id, node)| Cluster {
        id,
        parent: (node.parent != NONE).then_some(node.parent as usize),
        threshold: tree.grid.threshold(node.level),
        population: node.population as usize,
        state: state_of_node.get(&id).copied().unwrap_or(0),
    }))
}

fn provenance(record: &Record) -> Vec<(&'static str, String)> {
    let mut lines = made_by(&record.command, &record.version);
    match record.method {
        Method::Cluster { radius, link_radius, step, min_population, core } => {
            lines.push(("--radius", radius.to_string()));
            lines.push(("--link-radius", link_radius.to_string()));
            lines.push(("--step", step.to_string()));
            lines.push(("--min-population", min_population.to_string()));
            lines.extend(core.map(|frames| ("--core", frames.to_string())));
        }
        Method::Dbscan { radius, min_points } => {
            lines.push(("--radius", radius.to_string()));
            lines.push(("--min-points", min_points.to_string()));
        }
    }
    let columns = record.columns.iter().map(|column| match column.period {
        0.0 => column.name.clone(),
        period => format!("{} (period {period})", column.name),
    });
    lines.push(("Columns", Vec::from_iter(columns).join(", ")));
    let inputs = record.inputs.iter().map(|input| format!("{} ({} rows)", input.name, input.rows));
    lines.push(("Inputs", Vec::from_iter(inputs).join("\n")));
    lines
}
