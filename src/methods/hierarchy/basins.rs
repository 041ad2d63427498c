//! Shrinks a spanning tree, so that little of the work on it has to be done in order.
//!
//! A row's first link joins it to a row that has one already, or has the same. So the first links form
//! trees, the *basins*, and at every level the rows of a basin that have a link are connected.

use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::Link;
use crate::control::STRETCH;
use crate::points::NONE;
use crate::tiles::{atomics, follow_to_ends, number_ends, plain};

const ONE_ROW: u32 = NONE;
const TWO_ROWS: u32 = NONE - 1;

/// What a link does: it adds one or two rows to a basin, or joins that to another.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub(super) basin: u32,
    other: u32,
}

impl Step {
    pub(super) fn new_rows(self) -> u32 {
        u32::from(self.other == ONE_ROW) + 2 * u32::from(self.other == TWO_ROWS)
    }

    pub(super) fn other_basin(self) -> Option<u32> {
        Some(self.other).filter(|&other| other < TWO_ROWS)
    }
}

pub(super) struct Basins {
    pub(super) count: usize,
    /// Each row's lowest link, or [`NONE`] if there is only one row.
    pub(super) first_links: Vec<u32>,
    /// What each link does.
    pub(super) steps: Vec<Step>,
}

impl Basins {
    pub(super) fn of(links: &[Link]) -> Self {
        let numbered = || links.par_iter().map(|link| link.rows).enumerate().with_min_len(STRETCH);
        let first_links = atomics(links.len() + 1, NONE);
        numbered().for_each(|(link, rows)| {
            for first in rows.map(|row| &first_links[row as usize]) {
                // Most rows have one link, but a few have very many.
                if first.load(Relaxed) > link as u32 {
                    first.fetch_min(link as u32, Relaxed);
                }
            }
        });
        let first_links = plain(first_links);
        let firsts_of = |link: usize| links[link].rows.map(|row| first_links[row as usize]);
        // A basin is named by its earliest link. Any other link leads to an earlier one in a basin.
        let mut basins =
            follow_to_ends(links.len(), |link| firsts_of(link)[0].min(firsts_of(link)[1]));
        let count = number_ends(&mut basins);
        let step = |link: usize| {
            let [a, b] = firsts_of(link);
            let other = match a.max(b) {
                _ if a == b => TWO_ROWS,
                later if later as usize == link => ONE_ROW,
                later => basins[later as usize],
            };
            Step { basin: basins[link], other }
        };
        let steps = (0..links.len()).into_par_iter().with_min_len(STRETCH).map(step).collect();
        Self { count, first_links, steps }
    }
}
