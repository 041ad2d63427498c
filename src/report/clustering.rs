//! The report on the results of any method.

use std::io::Write;

use anyhow::Result;
use serde_json::{Value, json};

use super::html::{pack, write_page};
use super::landscape::Maps;
use super::provenance_lines;
use super::timeline::{Timeline, shows_order};
use super::tree::branches;
use crate::control::Control;
use crate::kinetics::state_stats;
use crate::methods::{FigureInput, LISTED_STATES, NOISE, StateSummary};
use crate::points::{Heading, Metric, round_to_digits};
use crate::store::Results;

/// The table shows this many of a representative row's coordinates.
const SHOWN_COLUMNS: usize = 5;

const SCRIPTS: [&str; 5] = [
    include_str!("page/landscape.js"),
    include_str!("page/timeline.js"),
    include_str!("page/curves.js"),
    include_str!("page/state-table.js"),
    include_str!("page/report.js"),
];

/// `name` says what the page calls a setting.
pub(crate) fn write_report(
    saved: &Results,
    name: impl Fn(&str) -> String,
    out: &mut impl Write,
    control: &Control,
) -> Result<()> {
    let Results { dataset, clustering: found, .. } = saved;
    let states = &found.states;
    let summaries = found.summaries();
    let headings = &dataset.headings;
    let inputs = dataset.row_map().inputs().iter().scan(0, |end, source| {
        *end += source.rows;
        Some(json!({ "name": source.name, "start": *end - source.rows }))
    });
    let mut data = json!({
        "provenance": provenance(saved, &name),
        "method": found.method(),
        "rows": states.len(),
        "stateCount": summaries.len(),
        "isWeighted": found.weights.is_some(),
        "inputs": Vec::from_iter(inputs),
        "columnCount": headings.len(),
        "coordinates": Vec::from_iter(headings.iter().take(SHOWN_COLUMNS).map(Heading::label)),
    });
    add_states(&mut data, saved, &summaries);
    if !headings.is_empty() {
        let representatives = Vec::from_iter(summaries.iter().map(|state| state.representative));
        data["landscape"] = pack(&Maps::new(dataset, states, &representatives))?.into();
    }
    if shows_order(states) {
        let listed = summaries.len().min(LISTED_STATES);
        data["timeline"] = pack(&Timeline::new(states, listed, dataset.row_map()))?.into();
    }
    let input = FigureInput { found, points: &dataset.points, name: &name, control };
    let figures = found.model.figures(&input)?;
    figures.curve.into_iter().for_each(|(key, points)| data[key] = points);
    if let Some(nodes) = figures.tree {
        data["tree"] = pack(&branches(nodes))?.into();
    }
    for (at, barrier) in figures.barriers.into_iter().enumerate() {
        barrier.into_iter().for_each(|barrier| data["states"][at]["barrier"] = barrier.into());
    }
    write_page(&SCRIPTS, &data, out)
}

/// Adds the rows of the table: the listed `states`, and the `rest`.
fn add_states(data: &mut Value, saved: &Results, summaries: &[StateSummary]) {
    let Results { dataset: rows, clustering: found, .. } = saved;
    let stats = state_stats(&found.states, &rows.row_map().trajectories());
    let points = rows.given();
    let shares = found.shares();
    let shown = rows.headings.len().min(SHOWN_COLUMNS);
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
            "lifetime": stats[&(at as u32 + 1)].mean_lifetime() * rows.row_map().range().step() as f64,
            "row": rows.row_map().number(summary.representative),
        });
        let stability = found.model.stabilities().and_then(|all| all.get(at));
        stability.filter(|own| !own.is_nan()).inspect(|&&own| row["stability"] = own.into());
        saved.names.by_state.get(at).into_iter().for_each(|cells| row["kept"] = cells[..].into());
        row
    };
    let listed = summaries.len().min(LISTED_STATES);
    let noise = stats.get(&NOISE).map_or(0, |noise| noise.frames);
    let share_from = |first: usize| shares[first..].iter().map(|own| own.share).sum::<f64>();
    let unlisted = summaries[listed..].iter().map(|state| state.size).sum();
    // The page numbers noise -1, and the unlisted states -2.
    let rest = [(-1, noise, (1.0 - share_from(0)).max(0.0)), (-2, unlisted, share_from(listed))]
        .into_iter()
        .filter(|&(_, size, _)| size > 0)
        .map(|(state, size, share)| json!({ "state": state, "size": size, "share": share }));
    data["states"] = summaries[..listed].iter().enumerate().map(table_row).collect();
    data["rest"] = rest.collect();
    data["noise"] = noise.into();
    data["kept"] = saved.names.columns[..].into();
}

fn provenance(saved: &Results, name: impl Fn(&str) -> String) -> Vec<(String, String)> {
    let mut lines = provenance_lines(&saved.command, &saved.version);
    let rows = &saved.dataset;
    let settings = saved.clustering.parameters().into_iter();
    lines.extend(settings.map(|(setting, value)| (name(&setting), value)));
    let columns =
        rows.headings.iter().zip(rows.given().periods).map(|(heading, period)| match period {
            0.0 => heading.label(),
            _ => format!("{} (period {period})", heading.label()),
        });
    let sizes =
        rows.points.weights.iter().map(|weights| format!("{:.1}", weights.effective_size()));
    lines.extend(sizes.map(|size| ("Effective sample size".into(), size)));
    let metric = rows.points.metric;
    lines.extend((metric != Metric::Euclidean).then(|| (name("metric"), metric.name().into())));
    lines.extend(rows.scale.iter().map(|scale| (name("scale"), scale.kind.name().into())));
    // The columns come after the settings, which hundreds of names would push out of sight.
    lines.extend(
        rows.headings.first().map(|_| ("Columns".into(), Vec::from_iter(columns).join(", "))),
    );
    let inputs = rows
        .row_map()
        .sources()
        .into_iter()
        .map(|input| format!("{} ({} rows)", input.name, input.rows));
    lines.push(("Inputs".into(), Vec::from_iter(inputs).join("\n")));
    lines
}
