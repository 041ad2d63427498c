//! Populations within a radius, as the density of `cluster` and `dbscan`.

use anyhow::Result;

use super::states::summarize;
use super::{
    ColumnValues, Density, PartReader, PartWriter, StateSummary, free_energies, free_energy,
};
use crate::neighbors::Populations;
use crate::points::Metric;

pub(super) const POPULATIONS: &str = "populations.npy";

impl Density for Populations {
    fn free_energies(&self) -> Vec<f64> {
        free_energies(self)
    }

    fn summaries(&self, states: &[u32]) -> Vec<StateSummary> {
        let energy = |row, densest| free_energy(self.get(row), self.get(densest));
        summarize(states, |row| -self.get(row), energy)
    }

    fn column(&self, name: &str, _: Metric) -> Option<ColumnValues> {
        (name == "density").then(|| match self {
            Self::Counted(counts) => ColumnValues::integers(counts.len(), |row| counts[row].into()),
            Self::Weighted(sums) => ColumnValues::Floats(sums.clone()),
        })
    }
}

impl Populations {
    pub(super) fn save(&self, files: &mut PartWriter) -> Result<()> {
        match self {
            Self::Counted(counts) => files.numbers(POPULATIONS, counts),
            Self::Weighted(sums) => files.floats(POPULATIONS, sums),
        }
    }

    pub(super) fn load(files: &PartReader) -> Result<Self> {
        if files.is_weighted {
            return files.floats(POPULATIONS, f64::MAX).map(Self::Weighted);
        }
        let counts = 1..=files.row_map.rows() as u32;
        files.numbers(POPULATIONS, |_, count| counts.contains(&count)).map(Self::Counted)
    }
}
