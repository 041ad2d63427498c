//! The whole table of `describe`: a line for each cluster and column.

use super::{ColumnStatistics, Members, Statistics, by_effect};
use crate::control::{Control, Result, memory};
use crate::points::Heading;

/// The lines go cluster by cluster, and within each from the most telling column on.
pub(crate) struct ProfileTable {
    pub(crate) labels: Vec<String>,
    states: Vec<u32>,
    sizes: Vec<usize>,
    columns: Vec<ColumnStatistics>,
    /// The column on each line.
    order: Vec<usize>,
}

impl ProfileTable {
    pub(crate) const MEASURES: [&str; 7] =
        ["mean", "std", "median", "effect", "all_mean", "all_std", "all_median"];

    pub(crate) fn new(members: &Members, states: Vec<u32>, control: &Control) -> Result<Self> {
        let labels = Vec::from_iter(members.results.dataset.headings.iter().map(Heading::label));
        let bytes = states.len() * labels.len() * (size_of::<Statistics>() + size_of::<usize>());
        memory::ensure_fits(bytes as u64, "the table of all clusters and columns")?;
        let columns = members.statistics(&states, control)?;
        let order = (0..states.len()).flat_map(|at| by_effect(&columns, at)).collect();
        let sizes = states.iter().map(|&state| members.of(state).len()).collect();
        Ok(Self { labels, states, sizes, columns, order })
    }

    pub(crate) fn lines(&self) -> usize {
        self.order.len()
    }

    pub(crate) fn state(&self, line: usize) -> u32 {
        self.states[line / self.columns.len()]
    }

    pub(crate) fn size(&self, line: usize) -> usize {
        self.sizes[line / self.columns.len()]
    }

    pub(crate) fn column(&self, line: usize) -> usize {
        self.order[line]
    }

    pub(crate) fn measures(&self, line: usize) -> [f64; 7] {
        let ColumnStatistics { by_state, all, .. } = &self.columns[self.column(line)];
        let own = by_state[line / self.columns.len()];
        [own.mean, own.std, own.quartiles[1], own.effect, all.mean, all.std, all.quartiles[1]]
    }
}
