//! What a kept column says of each cluster: its commonest values, its median, or its typical words.

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;

use super::statistics::Sample;
use super::wording::{percent, shortened, typical};
use super::{Line, Members};
use crate::dataset::KeptColumns;
use crate::points::sample_rows;

/// The rows by which a column's kind is told, and the most of one cluster whose words are counted.
const SAMPLE: usize = 2000;
/// Words are read from the start of a cell, up to so many characters.
const READ_CHARACTERS: usize = 2000;
const SHOWN_VALUES: usize = 3;
const SHOWN_WORDS: usize = 8;
const LONGEST_VALUE: usize = 40;
/// Numbers with no more distinct values are categories.
const FEW_VALUES: usize = 20;

pub(super) struct KeptColumn<'a> {
    pub(super) columns: &'a KeptColumns<'a>,
    pub(super) column: usize,
    pub(super) members: &'a Members<'a>,
    /// A value or a word is named only if so many rows of the cluster have it.
    pub(super) least_rows: usize,
}

/// The rows that have each value or word, and their weight.
type Counts = HashMap<String, (usize, f64)>;

fn add(counts: &mut Counts, key: String, weight: f64) {
    let count = counts.entry(key).or_default();
    *count = (count.0 + 1, count.1 + weight);
}

/// The keys with the highest scores, and of equal ones the first in the alphabet.
fn highest(scored: impl Iterator<Item = (String, f64)>, count: usize) -> Vec<(String, f64)> {
    let mut scored = Vec::from_iter(scored);
    scored.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    scored.truncate(count);
    scored
}

fn as_number(cell: &str) -> Option<f64> {
    cell.trim().parse().ok().filter(|own: &f64| own.is_finite())
}

fn words(cell: &str) -> HashSet<String> {
    let start = String::from_iter(cell.chars().take(READ_CHARACTERS)).to_lowercase();
    let is_word = |own: &&str| {
        (2..=LONGEST_VALUE).contains(&own.chars().count()) && own.starts_with(char::is_alphabetic)
    };
    start.split(|own: char| !own.is_alphanumeric()).filter(is_word).map(String::from).collect()
}

impl KeptColumn<'_> {
    fn cell(&self, row: u32) -> String {
        self.columns.cell(row as usize, self.column)
    }

    fn line(&self, gist: String, own: String, all: String, strength: f64) -> Line {
        Line { name: shortened(&self.columns.names[self.column], 60), own, all, gist, strength }
    }

    /// A line for each of these states, where there is something to say, and whether the column is prose.
    pub(super) fn lines(&self, states: &[u32]) -> (Vec<Option<Line>>, bool) {
        let rows = sample_rows(self.members.order.len(), SAMPLE).into_iter();
        let mut cells = Vec::from_iter(rows.map(|row| shortened(&self.cell(row as u32), 200)));
        cells.retain(|cell| !cell.is_empty());
        let distinct = HashSet::<_>::from_iter(&cells).len();
        let spaced: usize = cells.iter().map(|cell| cell.split_whitespace().count()).sum();
        if 2 * spaced > 3 * cells.len() && 2 * distinct > cells.len() {
            return (self.typical_words(states), true);
        }
        let numbers = Vec::from_iter(cells.iter().filter_map(|cell| as_number(cell)));
        let is_numeric = distinct > FEW_VALUES && 2 * numbers.len() > cells.len();
        let is_measure = is_numeric && numbers.iter().any(|own| own.fract() != 0.0);
        if distinct == cells.len() && !is_measure {
            // It names the rows.
            return (Vec::new(), false);
        }
        let medians = if is_numeric { self.medians(states) } else { Vec::new() };
        if is_measure {
            return (medians, false);
        }
        // Whole numbers may be ages, or codes for classes. Only codes have one value that stands out.
        let mut medians = medians.into_iter();
        let commonest = self.commonest(states, if is_numeric { 0.25 } else { 0.05 });
        (commonest.into_iter().map(|own| own.or(medians.next().flatten())).collect(), false)
    }

    fn medians(&self, states: &[u32]) -> Vec<Option<Line>> {
        let quartiles = |rows: &[u32]| {
            let pair = |&row: &u32| Some((as_number(&self.cell(row))?, self.members.weight(row)));
            let (values, weights): (Vec<_>, Vec<_>) = rows.par_iter().filter_map(pair).unzip();
            let weights = self.members.weights.as_ref().map(|_| &weights[..]);
            let found = (values.len() >= self.least_rows.max(1))
                .then(|| Sample { values: &values, weights }.quartiles(|own| own));
            found.filter(|own| !own[1].is_nan())
        };
        let Some(all) = quartiles(&self.members.order) else { return Vec::new() };
        let line = |&state: &u32| {
            let own = quartiles(self.members.of(state))?;
            let strength =
                ((own[1] - all[1]).abs() / (all[2] - all[0]).max(f64::MIN_POSITIVE)).min(1.0);
            let [own_text, all_text] = [own, all].map(|one| typical(one, one[2] - one[0]));
            Some(self.line(super::number(own[1], own[2] - own[0]), own_text, all_text, strength))
        };
        states.par_iter().map(line).collect()
    }

    /// A cluster gets a line only if its first value has the `least_share`.
    fn commonest(&self, states: &[u32], least_share: f64) -> Vec<Option<Line>> {
        let members = self.members;
        let of_state = |&state: &u32| {
            let mut counts = Counts::new();
            members
                .of(state)
                .iter()
                .for_each(|&row| add(&mut counts, self.cell(row), members.weight(row)));
            let total = members.total(members.of(state));
            let common =
                counts.into_iter().filter(|own| own.1.0 >= self.least_rows && own.1.1 > 0.0);
            highest(common.map(|(value, count)| (value, count.1 / total)), SHOWN_VALUES)
        };
        let by_state: Vec<_> = states.par_iter().map(of_state).collect();
        let mut overall: HashMap<&str, f64> =
            by_state.iter().flatten().map(|own| (&own.0[..], 0.0)).collect();
        let total = members.total(&members.order);
        for row in 0..members.order.len() as u32 {
            if let Some(weight) = overall.get_mut(&self.cell(row)[..]) {
                *weight += members.weight(row);
            }
        }
        let shown = |value: &str, share: f64| {
            let value = shortened(value, LONGEST_VALUE);
            format!("{} ({})", if value.is_empty() { "empty" } else { &value }, percent(share))
        };
        let line = |values: &Vec<(String, f64)>| {
            let first = values.first().filter(|own| own.1 >= least_share)?;
            let own = Vec::from_iter(values.iter().map(|own| shown(&own.0, own.1)));
            let all = Vec::from_iter(values.iter().map(|own| percent(overall[&own.0[..]] / total)));
            let strength = first.1 - overall[&first.0[..]] / total;
            Some(self.line(shown(&first.0, first.1), own.join(", "), all.join(", "), strength))
        };
        by_state.iter().map(line).collect()
    }

    /// In how many of these rows each word stands, as estimated from a sample of at most `size`.
    fn word_counts(&self, rows: &[u32], size: usize) -> Counts {
        let sample = Vec::from_iter(sample_rows(rows.len(), size).into_iter().map(|at| rows[at]));
        let by_row: Vec<_> = sample.par_iter().map(|&row| words(&self.cell(row))).collect();
        let total = self.members.total(&sample);
        let mut counts = Counts::new();
        for (&row, words) in sample.iter().zip(by_row) {
            words
                .into_iter()
                .for_each(|word| add(&mut counts, word, self.members.weight(row) / total));
        }
        counts
    }

    /// A word scores by its share of the cluster's rows, times the logarithm of how much rarer it is elsewhere.
    fn typical_words(&self, states: &[u32]) -> Vec<Option<Line>> {
        let members = self.members;
        let everywhere = self.word_counts(&members.order, 25 * SAMPLE);
        let rarest = 1.0 / members.order.len().min(25 * SAMPLE) as f64;
        let total = members.total(&members.order);
        let line = |&state: &u32| {
            let part = members.total(members.of(state)) / total;
            let score = |(word, (rows, share)): (String, (usize, f64))| {
                let overall = everywhere.get(&word).map_or(0.0, |own| own.1);
                let elsewhere = ((overall - part * share) / (1.0 - part).max(rarest)).max(0.0);
                let ratio = share / (elsewhere + rarest / (1.0 - part).max(rarest) + 0.02 * share);
                // Among thousands of words, some come a few times by chance.
                let is_telling = ratio > 2.0 && rows as f64 * libm::log(ratio) > 7.0;
                (rows >= self.least_rows && is_telling).then(|| (word, share * libm::log(ratio)))
            };
            let counts = self.word_counts(members.of(state), SAMPLE);
            let best = highest(counts.into_iter().filter_map(score), SHOWN_WORDS);
            let best = Vec::from_iter(best.into_iter().map(|own| own.0));
            let gist = best[..best.len().min(3)].join(", ");
            (!best.is_empty())
                .then(|| self.line(gist, format!("words: {}", best.join(", ")), String::new(), 1.0))
        };
        states.par_iter().map(line).collect()
    }
}
