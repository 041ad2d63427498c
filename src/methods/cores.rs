//! Density from the distance to each row's k-th nearest other row, its core distance.

use rayon::prelude::*;

use super::states::summarize;
use super::{ColumnValues, Density, Parameters, PartReader, PartWriter, StateSummary};
use crate::control::STRETCH;
use crate::neighbors::Neighbors;
use crate::points::{ExactSum, MAX_COLUMNS, Metric};

pub(super) const CORES: &str = "squared_core_distances.npy";

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Cores {
    pub(super) k: usize,
    /// The intrinsic dimension, which turns a ratio of core distances into one of densities.
    pub(super) dimension: f64,
    /// Each row's squared core distance.
    pub(super) squared: Vec<f64>,
    /// The lowest positive squared distance, whose free energy is 0. Infinite if there is none.
    lowest: f64,
}

impl Cores {
    /// `places` are where `found` has the distances to the neighbour halfway to the k-th, and to the k-th.
    pub(super) fn new(found: &Neighbors, places: [usize; 2], k: usize, columns: usize) -> Self {
        let pair = |row| places.map(|place| found.distances_squared(row)[place]).into();
        let rows = (0..found.len()).into_par_iter().with_min_len(STRETCH);
        let (inner, squared): (Vec<f64>, Vec<f64>) = rows.map(pair).unzip::<f64, f64, _, _>();
        Self::with_dimension(k, dimension(&inner, &squared, k, columns), squared)
    }

    /// The cores from lists of at least `k` neighbours.
    pub(super) fn of_lists(lists: &Neighbors, k: usize, columns: usize) -> Self {
        Self::new(lists, [k.div_ceil(2) - 1, k - 1], k, columns)
    }

    fn with_dimension(k: usize, dimension: f64, squared: Vec<f64>) -> Self {
        let positive = squared.par_iter().copied().filter(|&own| own > 0.0);
        Self { k, dimension, lowest: positive.reduce(|| f64::INFINITY, f64::min), squared }
    }

    /// Measures free energies from this positive squared height, if no core is lower.
    pub(super) fn include(&mut self, height: f64) {
        self.lowest = self.lowest.min(height);
    }

    /// The free energy of a squared height, in kT. Identical rows are not treated as a density peak.
    pub(super) fn free_energy(&self, height: f64) -> f64 {
        if height > self.lowest {
            self.dimension / 2.0 * log_ratio(height, self.lowest)
        } else {
            0.0
        }
    }

    pub(super) fn estimates(&self) -> Parameters {
        Parameters::from([("dimension".into(), self.dimension.into())])
    }

    pub(super) fn save(&self, files: &mut PartWriter) -> anyhow::Result<()> {
        files.floats(CORES, &self.squared)
    }

    /// `k` is the number of neighbours that the record gives, if it gives one.
    pub(super) fn load(files: &PartReader, k: Option<usize>) -> anyhow::Result<Self> {
        let (k, dimension) = files.recorded(|record: Parameters| {
            let dimension = record.get("dimension")?.as_f64();
            k.filter(|&k| k < files.row_map.rows())
                .zip(dimension.filter(|own| (1.0..=MAX_COLUMNS as f64).contains(own)))
        })?;
        Ok(Self::with_dimension(k, dimension, files.floats(CORES, f64::MAX)?))
    }
}

impl Density for Cores {
    fn free_energies(&self) -> Vec<f64> {
        self.squared.par_iter().with_min_len(STRETCH).map(|&core| self.free_energy(core)).collect()
    }

    fn summaries(&self, states: &[u32]) -> Vec<StateSummary> {
        summarize(states, |row| self.squared[row], |row, _| self.free_energy(self.squared[row]))
    }

    fn column(&self, name: &str, metric: Metric) -> Option<ColumnValues> {
        let cores = &self.squared;
        match name {
            "density" => Some(ColumnValues::floats(cores.len(), |row| {
                libm::exp(-self.free_energy(cores[row]))
            })),
            "core_distance" => {
                Some(ColumnValues::floats(cores.len(), |row| metric.shown(cores[row])))
            }
            _ => None,
        }
    }
}

/// The logarithm of a quotient that may itself overflow.
pub(super) fn log_ratio(above: f64, below: f64) -> f64 {
    let ratio = above / below;
    if ratio.is_finite() { libm::log(ratio) } else { libm::log(above) - libm::log(below) }
}

/// The intrinsic dimension, from how fast the distances grow between the `inner` neighbour, halfway, and the k-th.
fn dimension(inner: &[f64], cores: &[f64], k: usize, columns: usize) -> f64 {
    let log_of =
        |row: usize| if inner[row] > 0.0 { log_ratio(cores[row], inner[row]) } else { 0.0 };
    let count = inner.par_iter().filter(|&&inner| inner > 0.0).count();
    let growth = ExactSum::over(inner.len(), log_of) / count.max(1) as f64 / 2.0;
    let expected: f64 = (k.div_ceil(2)..k).map(|rank| 1.0 / rank as f64).sum();
    if growth * columns as f64 <= expected { columns as f64 } else { (expected / growth).max(1.0) }
}
