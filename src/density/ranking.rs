//! Free energies, and the order of the rows by them.

use rayon::prelude::*;

use crate::control::{Control, Result};
use crate::neighbors::{Index, Nearest};
use crate::tiles::{inverse, sorted_pairs};

/// `ln(highest population / population)`, with a logarithm that is the same on every machine.
pub(crate) fn free_energy(population: u32, highest: u32) -> f64 {
    libm::log(f64::from(highest) / f64::from(population))
}

pub(crate) fn free_energies(populations: &[u32]) -> Vec<f64> {
    let highest = populations.par_iter().copied().max().unwrap_or(1);
    populations
        .par_iter()
        .with_min_len(1 << 12)
        .map(|&population| free_energy(population, highest))
        .collect()
}

/// Rows by rising free energy, then by row number.
pub(super) struct Ranking {
    /// The row of each rank.
    pub(super) rows: Vec<u32>,
    /// By row.
    pub(super) ranks: Vec<u32>,
    /// By rank.
    pub(super) energies: Vec<f64>,
}

impl Ranking {
    /// The energies are finite.
    pub(super) fn new(energies: &[f64]) -> Self {
        let start = std::time::Instant::now();
        // Adding 0 turns -0 into 0, and the rest makes bits sort as the numbers do.
        let key = |energy: f64| {
            let bits = (energy + 0.0).to_bits();
            if bits >> 63 == 0 { bits | 1 << 63 } else { !bits }
        };
        let energy = |key: u64| f64::from_bits(if key >> 63 == 1 { key ^ 1 << 63 } else { !key });
        let sorted = sorted_pairs(energies.len(), |row| [key(energies[row]), row as u64]);
        let (rows, sorted_energies): (Vec<u32>, _) =
            sorted.into_par_iter().map(|[key, row]| (row as u32, energy(key))).unzip();
        log::debug!("ranking: {:.4} s", start.elapsed().as_secs_f64());
        Self { ranks: inverse(&rows), rows, energies: sorted_energies }
    }
}

/// The way down from each row.
pub(crate) struct Descent {
    pub(super) ranking: Ranking,
    /// Each row's nearest row of strictly lower free energy.
    pub(crate) denser: Nearest,
}

impl Descent {
    pub(crate) fn find(index: &Index, energies: &[f64], control: &Control) -> Result<Self> {
        Self::along(index, Ranking::new(energies), control)
    }

    pub(super) fn along(index: &Index, ranking: Ranking, control: &Control) -> Result<Self> {
        let (ranks, mut first_equal) = (&ranking.ranks, Vec::with_capacity(ranking.ranks.len()));
        for equals in ranking.energies.chunk_by(|a, b| a == b) {
            first_equal.extend(std::iter::repeat_n(first_equal.len() as u32, equals.len()));
        }
        let limit = |row: usize| first_equal[ranks[row] as usize];
        Ok(Self { denser: index.nearest(None, |row| ranks[row], limit, control)?, ranking })
    }

    pub(crate) fn of(energies: &[f64], denser: Nearest) -> Self {
        Self { ranking: Ranking::new(energies), denser }
    }
}
