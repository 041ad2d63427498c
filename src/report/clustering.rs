//! The report on the results of any method.

use std::collections::{HashMap, HashSet};
use std::io::Write;

use anyhow::Result;
use serde_json::json;

use super::html::{Page, pack};
use super::landscape::Maps;
use super::timeline::Timeline;
use super::tree::{Branch, Cluster, branches};
use super::{MOST_STATES, made_by};
use crate::control::Setting;
use crate::density::{Clustering, Landscape, Method, NOISE, StateSummary, state_count_steps};
use crate::kinetics::{Windows, coring, state_stats};
use crate::points::{Embedding, Gauge, NONE, Trajectories};
use crate::store::Saved;

/// Of a representative row's coordinates.
const SHOWN_COLUMNS: usize = 5;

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

/// `name` says what the page calls a setting.
pub(crate) fn write_report(
    saved: &Saved,
    name: impl Fn(Setting) -> String,
    out: &mut impl Write,
) -> Result<()> {
    let (coordinates, Clustering { method, states, landscape, .. }) =
        (&saved.coordinates, &saved.clustering);
    let trajectories = coordinates.trajectories();
    let (summaries, stats) = (saved.clustering.summaries(), state_stats(states, &trajectories));
    let listed = &summaries[..summaries.len().min(MOST_STATES)];
    let (points, weights) = (coordinates.given(), coordinates.weights.as_ref());
    let (shares, shown) =
        (saved.clustering.shares(weights), coordinates.headings.len().min(SHOWN_COLUMNS));
    let table_row = |(state, summary): (u32, &StateSummary)| {
        let share = shares[state as usize - 1];
        json!({
            "state": state,
            "size": summary.size,
            "share": share.share,
            "stateEnergy": share.free_energy,
            "place": Vec::from_iter((0..shown).map(|column| points.value(summary.representative, column))),
            "freeEnergy": summary.lowest_free_energy,
            "lifetime": stats[&state].mean_lifetime(),
            "row": coordinates.roster.number(summary.representative),
        })
    };
    let representatives: Vec<usize> = listed.iter().map(|state| state.representative).collect();
    let mut data = json!({
        "provenance": provenance(saved, name),
        "method": method.name(),
        "rows": states.len(),
        "noise": stats.get(&NOISE).map_or(0, |noise| noise.frames),
        "stateCount": summaries.len(),
        "states": Vec::from_iter((1..).zip(listed).map(table_row)),
        "isWeighted": weights.is_some(),
        "timeline": pack(&Timeline::new(states, listed.len(), &coordinates.roster))?,
    });
    if shown > 0 {
        let maps = Maps::new(&points, &coordinates.headings, weights, states, &representatives);
        data["landscape"] = pack(&maps)?.into();
    }
    if let (Some(landscape), Method::Cluster { min_population: chosen, core, .. }) =
        (landscape, *method)
    {
        let cored = core.map(|frames| (Windows::uniform(frames), trajectories));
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
    cored: Option<(Windows, Trajectories)>,
    states: &[u32],
) -> Vec<Branch> {
    let tree = &landscape.tree;
    let (grown, _) = landscape.states(min_population);
    // Coring may have removed a state, or only its peak, and has numbered the states anew.
    let kept = cored.map(|(windows, trajectories)| coring(&grown, &windows, &trajectories).states);
    let mut renumbered = vec![0; grown.iter().max().map_or(0, |&last| last as usize + 1)];
    for (&before, &after) in kept.as_ref().unwrap_or(&grown).iter().zip(states) {
        renumbered[before as usize] = after;
    }
    let peaks = tree.leaves(min_population).into_iter().map(|leaf| tree.nodes[leaf].peak as usize);
    let summits = (0..states.len()).filter(|&row| landscape.denser[row] == NONE);
    // An earlier release may have saved fewer states than the tree gives now.
    let (mut state_of_node, mut drawn) = (HashMap::new(), HashSet::new());
    for row in peaks.chain(summits) {
        let state = renumbered[grown[row] as usize];
        if state > 0 && drawn.insert(state) {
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

fn provenance(saved: &Saved, name: impl Fn(Setting) -> String) -> Vec<(String, String)> {
    let (mut lines, rows) = (made_by(&saved.command, &saved.version), &saved.coordinates);
    let settings = saved.clustering.method.settings().into_iter();
    lines.extend(settings.map(|(setting, value)| (name(setting), value)));
    let columns =
        rows.headings.iter().zip(rows.given().metric.periods).map(
            |(heading, period)| match period {
                0.0 => heading.label(),
                _ => format!("{} (period {period})", heading.label()),
            },
        );
    lines.extend(
        rows.headings.first().map(|_| ("Columns".into(), Vec::from_iter(columns).join(", "))),
    );
    let sizes = rows.weights.iter().map(|weights| format!("{:.1}", weights.effective_size()));
    lines.extend(sizes.map(|size| ("Effective sample size".into(), size)));
    let Embedding { gauge, scale } = &rows.embedding;
    lines
        .extend((*gauge != Gauge::Euclidean).then(|| (name(Setting::Metric), gauge.name().into())));
    lines.extend(scale.iter().map(|scale| (name(Setting::Scale), scale.kind.name().into())));
    let inputs = rows
        .roster
        .sources()
        .into_iter()
        .map(|input| format!("{} ({} rows)", input.name, input.rows));
    lines.push(("Inputs".into(), Vec::from_iter(inputs).join("\n")));
    lines
}
