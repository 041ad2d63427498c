//! Free energies, and the order of the rows by them.

use rayon::prelude::*;

use crate::control::{Control, Result, STRETCH};
use crate::neighbors::{Index, Nearest, Neighbors, Populations};
use crate::tiles::{gathered, inverse, sorted_pairs, zeros};

/// `ln(highest population / population)`, with a logarithm that is the same on every machine.
pub(crate) fn free_energy(population: f64, highest: f64) -> f64 {
    if population == 0.0 { f64::INFINITY } else { libm::log(highest / population) }
}

pub(crate) fn free_energies(populations: &Populations) -> Vec<f64> {
    let highest = populations.highest();
    populations.values().map(|population| free_energy(population, highest)).collect()
}

/// Rows by rising free energy, then by row number.
pub(super) struct Ranking {
    /// The row of each rank.
    pub(super) rows: Vec<u32>,
    /// The rank of each row.
    pub(super) ranks: Vec<u32>,
    /// By rank: whether its energy is above that of the one before.
    rises: Vec<bool>,
}

impl Ranking {
    /// Sorts rows by `energy`, which is never NaN.
    pub(super) fn new(count: usize, energy: impl Fn(usize) -> f64 + Sync) -> Self {
        let start = std::time::Instant::now();
        // Adding 0 turns -0 into 0, and the rest makes bits sort as the numbers do.
        let key = |energy: f64| {
            let bits = (energy + 0.0).to_bits();
            if bits >> 63 == 0 { bits | 1 << 63 } else { !bits }
        };
        let sorted = sorted_pairs(count, |row| [key(energy(row)), row as u64]);
        let entry = |rank: usize| {
            (sorted[rank][1] as u32, rank == 0 || sorted[rank - 1][0] < sorted[rank][0])
        };
        let (rows, rises): (Vec<u32>, _) =
            (0..count).into_par_iter().with_min_len(STRETCH).map(entry).unzip();
        drop(sorted);
        log::debug!("ranking: {:.4} s", start.elapsed().as_secs_f64());
        Self { ranks: inverse(&rows), rows, rises }
    }

    pub(super) fn of(energies: &[f64]) -> Self {
        Self::new(energies.len(), |row| energies[row])
    }

    /// By row: how many rows have a strictly lower energy.
    fn lower_counts(&self) -> Vec<u32> {
        let mut firsts = zeros(self.rises.len());
        let length = firsts.len().div_ceil(rayon::current_num_threads()).max(STRETCH);
        firsts.par_chunks_mut(length).enumerate().for_each(|(part, firsts)| {
            let start = part * length;
            let mut first = self.rises[..start].iter().rposition(|&rises| rises).unwrap_or(0);
            for (rank, slot) in (start..).zip(firsts) {
                first = if self.rises[rank] { rank } else { first };
                *slot = first as u32;
            }
        });
        gathered(&firsts, &self.ranks)
    }

    /// Each row's nearest row of strictly lower energy.
    pub(super) fn denser(
        &self,
        index: &Index,
        lists: Option<&Neighbors>,
        control: &Control,
    ) -> Result<Nearest> {
        let limits = self.lower_counts();
        index.nearest_with(lists, |row| self.ranks[row], |row| limits[row], control)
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
        let ranking = Ranking::of(energies);
        Ok(Self { denser: ranking.denser(index, None, control)?, ranking })
    }

    pub(crate) fn of(energies: &[f64], denser: Nearest) -> Self {
        Self { ranking: Ranking::of(energies), denser }
    }
}
