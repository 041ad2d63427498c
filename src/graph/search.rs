//! The neighbour search behind a graph.

use super::hubs::Hubs;
use crate::control::{Control, Result};
use crate::neighbors::{Index, Indexer, Neighbors, shuffled_rows};
use crate::points::{Points, counted};

/// Rows to search. A sample or an approximate graph needs no index of them, so there may be none yet.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    pub(crate) points: &'a Points<'a>,
    pub(crate) indexer: &'a Indexer,
    pub(crate) index: Option<&'a Index<'a>>,
}

impl Rows<'_> {
    pub(crate) fn with_index<T>(
        self,
        control: &Control,
        ask: impl FnOnce(&Index) -> Result<T>,
    ) -> Result<T> {
        match self.index {
            Some(index) => ask(index),
            None => ask(&self.indexer.index(self.points, control)?),
        }
    }

    /// Each row's `k` nearest, and the hubs that those lists leave out, rising. `shuffled` is from
    /// [`shuffled_rows`].
    pub(crate) fn neighbors(
        self,
        shuffled: &[u32],
        k: usize,
        is_approximate: bool,
        control: &Control,
    ) -> Result<(Neighbors, Vec<u32>)> {
        let neighbors_of = |rows: Rows, shuffled: &[u32]| match is_approximate {
            false => rows.with_index(control, |index| index.knn(k, control)),
            true => rows.indexer.near_rows(rows.points, shuffled, k, control),
        };
        let mut found = neighbors_of(self, shuffled)?;
        let Hubs { grouped, single } = Hubs::find(&found, k, shuffled);
        let mut hubs = [&grouped[..], &single].concat();
        hubs.sort_unstable();
        if !hubs.is_empty() {
            log::debug!("searching again without {}", counted(hubs.len(), "hub"));
            let all = 0..found.len() as u32;
            let others = Vec::from_iter(all.filter(|row| hubs.binary_search(row).is_err()));
            let points = &self.points.subset(&others);
            let rest = Rows { points, indexer: &self.indexer.with(points), index: None };
            found.adopt(&neighbors_of(rest, &shuffled_rows(points))?, &others, &others, |_| true);
            // With links to each other, single hubs would seem a cluster.
            if !single.is_empty() {
                let asking = self.points.subset(&single);
                let around =
                    rest.with_index(control, |own| own.around(&asking, control)?.knn(k, control))?;
                found.adopt(&around, &single, &others, |_| true);
            }
        }
        Ok((found, hubs))
    }
}
