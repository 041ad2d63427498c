//! What the methods say of their states, on stderr.

use log::info;
use rayon::prelude::*;

use crate::density::{Clustering, NOISE};
use crate::points::Roster;

/// A longer table is in `states.csv`.
const SHOWN_STATES: usize = 10;

/// `noun` is what the method calls a state.
pub(crate) fn log_states(found: &Clustering, roster: &Roster, noun: &str) {
    let noise = found.states.par_iter().filter(|&&state| state == NOISE).count();
    let noise =
        if found.method.has_noise() { format!(", {noise} of them noise") } else { String::new() };
    let (states, rows) = (found.state_count(), counted(found.states.len(), "row"));
    info!("{} in {rows}{noise}{}", counted(states, noun), if states > 0 { ":" } else { "" });
    log_largest_states(found, roster);
}

pub(crate) fn log_largest_states(found: &Clustering, roster: &Roster) {
    let summaries = found.summaries();
    if !summaries.is_empty() {
        info!(
            "  state        rows   share  lowest free energy  representative row{}",
            if found.barriers.is_empty() { "" } else { "  barrier" }
        );
    }
    for (state, summary) in (1_usize..).zip(&summaries).take(SHOWN_STATES) {
        let barrier = match found.barriers.get(state - 1) {
            Some(Some(barrier)) => format!(" {barrier:8.2}"),
            Some(None) => format!(" {:>8}", "none"),
            None => String::new(),
        };
        let share = 100.0 * summary.size as f64 / found.states.len() as f64;
        info!(
            "{state:7} {:11} {share:6.1}% {:19.3} {:19}{barrier}",
            summary.size,
            summary.lowest_free_energy,
            roster.number(summary.representative)
        );
    }
    if summaries.len() > SHOWN_STATES {
        info!("  and {} smaller ones", summaries.len() - SHOWN_STATES);
    }
}

/// `1 state`, `2 states`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
