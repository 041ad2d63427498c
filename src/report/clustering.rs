//! The report on the results of any method.

use std::collections::{HashMap, HashSet};
use std::io::Write;

use anyhow::Result;
use serde_json::{Value, json};

use super::html::{Page, pack};
use super::landscape::Maps;
use super::timeline::{Timeline, shows_order};
use super::tree::{Cluster, DrawnBranch, branches, condensed};
use super::{MOST_STATES, curves, made_by};
use crate::control::{Control, Setting};
use crate::density::{Landscape, Method, NOISE, StateSummary, state_count_steps};
use crate::kinetics::{Windows, coring, state_stats};
use crate::points::{Heading, Metric, NONE, Trajectories, Transform, round_to_digits};
use crate::store::Saved;

/// Of a representative row's coordinates.
const SHOWN_COLUMNS: usize = 5;

const PAGE: Page = Page {
    scripts: &[
        include_str!("page/landscape.js"),
        include_str!("page/timeline.js"),
        include_str!("page/curves.js"),
        include_str!("page/state-table.js"),
        include_str!("page/report.js"),
    ],
};

/// `name` says what the page calls a setting.
pub(crate) fn write_report(
    saved: &Saved,
    name: impl Fn(Setting) -> String,
    out: &mut impl Write,
    control: &Control,
) -> Result<()> {
    let (coordinates, found) = (&saved.coordinates, &saved.clustering);
    let (states, summaries, headings) = (&found.states, found.summaries(), &coordinates.headings);
    let inputs = coordinates.row_map.inputs().iter().scan(0, |end, source| {
        *end += source.rows;
        Some(json!({ "name": source.name, "start": *end - source.rows }))
    });
    let mut data = json!({
        "provenance": provenance(saved, &name),
        "method": found.method.name(),
        "rows": states.len(),
        "stateCount": summaries.len(),
        "isWeighted": coordinates.weights.is_some(),
        "inputs": Vec::from_iter(inputs),
        "columnCount": headings.len(),
        "coordinates": Vec::from_iter(headings.iter().take(SHOWN_COLUMNS).map(Heading::label)),
    });
    add_states(&mut data, saved, &summaries);
    if !headings.is_empty() {
        let representatives = Vec::from_iter(summaries.iter().map(|state| state.representative));
        data["landscape"] = pack(&Maps::new(coordinates, states, &representatives))?.into();
    }
    if shows_order(states) {
        let listed = summaries.len().min(MOST_STATES);
        data["timeline"] = pack(&Timeline::new(states, listed, &coordinates.row_map))?.into();
    }
    match (found.method, &found.landscape) {
        (Method::Cluster { min_population: chosen, core, .. }, Some(landscape)) => {
            let cored = core.map(|frames| (Windows::uniform(frames), coordinates.trajectories()));
            data["tree"] = pack(&tree(landscape, chosen, cored, states))?.into();
            data["stateCounts"] = json!({
                "setting": name(Setting::MinPopulation),
                "chosen": chosen,
                "isCored": core.is_some(),
                "areSteps": true,
                "points": state_count_steps(landscape),
            });
        }
        (Method::Dbscan { radius, min_points }, _) => {
            data["coreDistances"] =
                curves::core_distances(coordinates, radius, min_points, control)?;
        }
        (Method::Lump(lump), _) => {
            data["timescales"] = curves::timescales(states, &coordinates.row_map, lump, control)?;
        }
        _ => {}
    }
    if let Some(tree_summary) =
        found.tree_summary(coordinates.transform.metric, MOST_STATES, control)?
    {
        data["stateCounts"] = json!({
            "setting": name(tree_summary.setting),
            "chosen": tree_summary.least_size,
            "points": tree_summary.state_counts,
        });
        if let Some(samples) = tree_summary.held_samples {
            data["stateCounts"]["held"] = format!("{} {samples}", name(Setting::MinSamples)).into();
        }
        if !tree_summary.branches.is_empty() {
            data["tree"] = pack(&condensed(&tree_summary.branches))?.into();
        }
        for (at, barrier) in tree_summary.barriers.into_iter().enumerate() {
            barrier.into_iter().for_each(|barrier| data["states"][at]["barrier"] = barrier.into());
        }
    }
    PAGE.write(&data, out)
}

/// The rows of the table: the listed `states`, and the `rest`.
fn add_states(data: &mut Value, saved: &Saved, summaries: &[StateSummary]) {
    /// As the page numbers them.
    const NOISE_AND_UNLISTED: [i32; 2] = [-1, -2];
    let (rows, found) = (&saved.coordinates, &saved.clustering);
    let (stats, points) = (state_stats(&found.states, &rows.trajectories()), rows.given());
    let (shares, shown) =
        (found.shares(rows.weights.as_ref()), rows.headings.len().min(SHOWN_COLUMNS));
    let table_row = |(at, summary): (usize, &StateSummary)| {
        let place = (0..shown)
            .map(|column| round_to_digits(points.value(summary.representative, column), 6));
        let mut row = json!({
            "state": at + 1,
            "size": summary.size,
            "share": shares[at].share,
            "stateEnergy": shares[at].free_energy,
            "place": Vec::from_iter(place),
            "freeEnergy": summary.lowest_free_energy,
            "lifetime": stats[&(at as u32 + 1)].mean_lifetime(),
            "row": rows.row_map.number(summary.representative),
        });
        saved.names.by_state.get(at).into_iter().for_each(|cells| row["kept"] = cells[..].into());
        row
    };
    let (listed, noise) =
        (summaries.len().min(MOST_STATES), stats.get(&NOISE).map_or(0, |noise| noise.frames));
    let share_from = |first: usize| shares[first..].iter().map(|own| own.share).sum::<f64>();
    let sizes = [noise, summaries[listed..].iter().map(|own| own.size).sum()];
    let rest = NOISE_AND_UNLISTED
        .into_iter()
        .zip(sizes)
        .zip([(1.0 - share_from(0)).max(0.0), share_from(listed)]);
    let rest = rest
        .filter(|own| own.0.1 > 0)
        .map(|((state, size), share)| json!({ "state": state, "size": size, "share": share }));
    data["states"] = summaries[..listed].iter().enumerate().map(table_row).collect();
    (data["rest"], data["noise"], data["kept"]) =
        (rest.collect(), noise.into(), saved.names.columns[..].into());
}

/// One leaf for each of the final `states`, which starts at the peak of its seed.
fn tree(
    landscape: &Landscape,
    min_population: usize,
    cored: Option<(Windows, Trajectories)>,
    states: &[u32],
) -> Vec<DrawnBranch> {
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
        rows.headings.iter().zip(rows.given().periods).map(|(heading, period)| match period {
            0.0 => heading.label(),
            _ => format!("{} (period {period})", heading.label()),
        });
    let sizes = rows.weights.iter().map(|weights| format!("{:.1}", weights.effective_size()));
    lines.extend(sizes.map(|size| ("Effective sample size".into(), size)));
    let Transform { metric, scale } = &rows.transform;
    lines.extend(
        (*metric != Metric::Euclidean).then(|| (name(Setting::Metric), metric.name().into())),
    );
    lines.extend(scale.iter().map(|scale| (name(Setting::Scale), scale.kind.name().into())));
    // After the settings, which hundreds of names would push out of sight.
    lines.extend(
        rows.headings.first().map(|_| ("Columns".into(), Vec::from_iter(columns).join(", "))),
    );
    let inputs = rows
        .row_map
        .sources()
        .into_iter()
        .map(|input| format!("{} ({} rows)", input.name, input.rows));
    lines.push(("Inputs".into(), Vec::from_iter(inputs).join("\n")));
    lines
}
