//! `density -T`: the thresholds, and a file of clusters for each.

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::super::shared::{MOST_THRESHOLDS, ensure_two_places};
use crate::methods::{Decimal, Descent, Grid, MergeTree};
use crate::moldyn::levels::LevelFiles;
use crate::moldyn::{Keys, OutputHeader, keys};
use crate::table::{FinishedFile, Output};

pub(super) struct Screening<'a> {
    files: LevelFiles<'a>,
    from: Decimal,
    step: Decimal,
    to: Option<Decimal>,
}

impl<'a> Screening<'a> {
    /// Checks the values of `-T` and the first file, so that mistakes show before the long work.
    pub(super) fn new(values: &[Decimal], files: LevelFiles<'a>) -> Result<Self> {
        ensure!(values.len() <= 3, "-T takes FROM, STEP and TO, and can be given only once");
        let from = values.first().copied().filter(|&from| from >= Decimal::ZERO);
        let screening = Self {
            files,
            from: from.unwrap_or(Decimal::TENTH),
            step: values.get(1).copied().unwrap_or(Decimal::TENTH),
            to: values.get(2).copied(),
        };
        ensure_two_places("FROM of -T", screening.from)?;
        ensure_two_places("STEP of -T", screening.step)?;
        screening.grid(&[], &mut Keys::default())?;
        if let Some(to) = screening.to.filter(|&to| to < screening.from) {
            log::warn!(
                "TO of -T is {to}, below FROM, so there is just one level\n  \
                 Leave it out to screen up to the highest free energy"
            );
        }
        Output::create(Some(&screening.files.path(screening.from.get())))?;
        Ok(screening)
    }

    /// The thresholds for these free energies. Their range is also recorded in `keys`.
    pub(super) fn grid(&self, energies: &[f64], keys: &mut Keys) -> Result<Grid> {
        let highest = energies.iter().copied().reduce(f64::max).unwrap_or(0.0);
        let grid = match self.to {
            Some(to) => Grid::reaching(self.from, self.step, to.get()),
            None => Grid::covering(self.from, self.step, highest),
        };
        let grid = grid.context("check -T")?;
        ensure!(
            grid.levels() <= MOST_THRESHOLDS,
            "-T would write {} files, and the limit is {MOST_THRESHOLDS}\n  \
             Give a wider STEP or a lower TO",
            grid.levels()
        );
        // Rounded to five decimals, the key must still tell `noise` that the last level is needed.
        let past_the_others =
            grid.levels().checked_sub(2).map_or(highest, |level| grid.threshold(level) + 1e-5);
        keys.set(keys::SCREENING_FROM, self.from.get());
        keys.set(keys::SCREENING_STEP, self.step.get());
        keys.set(keys::SCREENING_TO, self.to.map_or(highest.max(past_the_others), Decimal::get));
        Ok(grid)
    }

    pub(super) fn write(
        &self,
        tree: &MergeTree,
        descent: &Descent,
        header: &OutputHeader,
    ) -> Result<Vec<FinishedFile>> {
        let write_level = |level| {
            let labels = tree.labels_at(level, descent);
            let file = Output::create(Some(&self.files.path(tree.grid.threshold(level))))?;
            header.write_states(file, "cluster, or 0 above the threshold", &labels)
        };
        (0..tree.grid.levels()).into_par_iter().map(write_level).collect()
    }
}
