//! What the methods say of their states, on stderr.

use log::info;
use rayon::prelude::*;

use crate::density::{Clustering, NOISE};
use crate::points::{format_float, round_to_digits};
use crate::table::Dataset;

/// A longer table is in `states.csv`.
const SHOWN_STATES: usize = 10;
const SHOWN_COLUMNS: usize = 3;

/// `noun` is what the method calls a state.
pub(crate) fn log_states(found: &Clustering, coordinates: &Dataset, noun: &str) {
    let noise = found.states.par_iter().filter(|&&state| state == NOISE).count();
    let noise =
        if found.method.has_noise() { format!(", {noise} of them noise") } else { String::new() };
    let (states, rows) = (found.state_count(), counted(found.states.len(), "row"));
    info!("{} in {rows}{noise}{}", counted(states, noun), if states > 0 { ":" } else { "" });
    log_largest_states(found, coordinates);
}

pub(crate) fn log_largest_states(found: &Clustering, rows: &Dataset) {
    let (summaries, points, is_weighted) =
        (found.summaries(), rows.given(), rows.weights.is_some());
    let shown = rows.headings.len().min(SHOWN_COLUMNS);
    if !summaries.is_empty() {
        info!(
            "  state        rows   share{}  lowest free energy  representative row{}{}",
            if is_weighted { "  free energy" } else { "" },
            if found.barriers.is_empty() { "" } else { "  barrier" },
            if shown == 0 { "" } else { "  at" }
        );
    }
    let states = (1_usize..).zip(&summaries).zip(found.shares(rows.weights.as_ref()));
    for ((state, summary), share) in states.take(SHOWN_STATES) {
        let barrier = match found.barriers.get(state - 1) {
            Some(Some(barrier)) => format!(" {barrier:8.2}"),
            Some(None) => format!(" {:>8}", "none"),
            None => String::new(),
        };
        let energy =
            if is_weighted { format!(" {:12.4}", share.free_energy) } else { String::new() };
        let value =
            |column| format_float(round_to_digits(points.value(summary.representative, column), 4));
        let place =
            (0..shown).map(value).chain((shown < rows.headings.len()).then(|| "...".to_owned()));
        let line = format!(
            "{state:7} {:11} {:6.1}%{energy} {:19.3} {:19}{barrier}  {}",
            summary.size,
            100.0 * share.share,
            summary.lowest_free_energy,
            rows.row_map.number(summary.representative),
            Vec::from_iter(place).join(" ")
        );
        info!("{}", line.trim_end());
    }
    if summaries.len() > SHOWN_STATES {
        info!("  and {} smaller ones", summaries.len() - SHOWN_STATES);
    }
}

/// `1 state`, `2 states`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    match noun.strip_suffix('y') {
        _ if count == 1 => format!("1 {noun}"),
        Some(stem) => format!("{count} {stem}ies"),
        None => format!("{count} {noun}s"),
    }
}
