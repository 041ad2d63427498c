//! What the methods say of their states, on stderr.

use log::info;

use super::messages::flag;
use crate::dataset::Dataset;
use crate::methods::Clustering;
use crate::points::{format_float, round_to_digits};

/// The whole table is in `states.csv`.
const SHOWN_STATES: usize = 10;
const SHOWN_COLUMNS: usize = 3;

pub(crate) fn log_summary(found: &Clustering, rows: &Dataset) {
    let [above, below] = found.model.summary(found);
    above.iter().for_each(|line| info!("{}", line.worded(flag)));
    log_largest_states(found, rows);
    below.iter().for_each(|line| info!("{}", line.worded(flag)));
}

fn log_largest_states(found: &Clustering, rows: &Dataset) {
    let summaries = found.summaries();
    let columns = found.model.cluster_columns();
    let points = rows.given();
    let shown = rows.headings.len().min(SHOWN_COLUMNS);
    if !summaries.is_empty() {
        info!(
            "  state        rows   share{}  lowest free energy  representative row{}{}",
            if found.weights.is_some() { "  free energy" } else { "" },
            String::from_iter(columns.iter().map(|(name, _)| format!("  {name}"))),
            if shown == 0 { "" } else { "  at" }
        );
    }
    for (at, (summary, share)) in
        summaries.iter().zip(found.shares()).enumerate().take(SHOWN_STATES)
    {
        let cell = |(name, values): &(&str, &[f64])| {
            let text =
                if values[at].is_nan() { "none".into() } else { format!("{:.2}", values[at]) };
            format!(" {text:>0$}", name.len() + 1)
        };
        let value =
            |column| format_float(round_to_digits(points.value(summary.representative, column), 4));
        let place =
            (0..shown).map(value).chain((shown < rows.headings.len()).then(|| "...".to_owned()));
        let line = format!(
            "{:7} {:11} {:6.1}%{} {:19.3} {:19}{}  {}",
            at + 1,
            summary.size,
            100.0 * share.share,
            found
                .weights
                .as_ref()
                .map_or(String::new(), |_| format!(" {:12.4}", share.free_energy)),
            summary.lowest_free_energy,
            rows.row_map().number(summary.representative),
            String::from_iter(columns.iter().map(cell)),
            Vec::from_iter(place).join(" ")
        );
        info!("{}", line.trim_end());
    }
    if summaries.len() > SHOWN_STATES {
        info!("  and {} smaller ones", summaries.len() - SHOWN_STATES);
    }
}
