//! Free energies, and the order of the rows by them.

use rayon::prelude::*;

use crate::control::{Control, Result};
use crate::neighbors::{Index, Nearest, Neighbors, Populations};
use crate::tiles::{inverse, sorted_pairs};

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
    /// By row.
    pub(super) ranks: Vec<u32>,
    /// By rank.
    pub(super) energies: Vec<f64>,
}

impl Ranking {
    /// No energy is NaN.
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

    /// As in a [`Descent`], with less held in memory meanwhile.
    pub(super) fn into_denser(
        self,
        index: &Index,
        lists: Option<&Neighbors>,
        control: &Control,
    ) -> Result<Nearest> {
        let first_equals = first_equals(&self.energies);
        drop((self.rows, self.energies));
        nearest_denser(index, lists, &self.ranks, &first_equals, control)
    }
}

/// For each of some rising energies, the place of the first that equals it.
fn first_equals(energies: &[f64]) -> Vec<u32> {
    let mut firsts = Vec::with_capacity(energies.len());
    for equals in energies.chunk_by(|a, b| a == b) {
        firsts.extend(std::iter::repeat_n(firsts.len() as u32, equals.len()));
    }
    firsts
}

fn nearest_denser(
    index: &Index,
    lists: Option<&Neighbors>,
    ranks: &[u32],
    first_equals: &[u32],
    control: &Control,
) -> Result<Nearest> {
    index.nearest_with(lists, |row| ranks[row], |row| first_equals[ranks[row] as usize], control)
}

/// The way down from each row.
pub(crate) struct Descent {
    pub(super) ranking: Ranking,
    /// Each row's nearest row of strictly lower free energy.
    pub(crate) denser: Nearest,
}

impl Descent {
    pub(crate) fn find(index: &Index, energies: &[f64], control: &Control) -> Result<Self> {
        let ranking = Ranking::new(energies);
        let first_equals = first_equals(&ranking.energies);
        Ok(Self {
            denser: nearest_denser(index, None, &ranking.ranks, &first_equals, control)?,
            ranking,
        })
    }

    pub(crate) fn of(energies: &[f64], denser: Nearest) -> Self {
        Self { ranking: Ranking::new(energies), denser }
    }
}
