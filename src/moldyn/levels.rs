//! The files of a screening: one per threshold, named `STEM.0.10`, `STEM.0.20` and so on.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::keys::{SCREENING_FROM, SCREENING_STEP, SCREENING_TO};
use super::{Keys, with_suffix};
use crate::control::Setting::{LevelStem, Output};
use crate::control::{refuse, require};
use crate::methods::Decimal;
use crate::table::Lines;

pub(crate) struct LevelFiles<'a> {
    pub(crate) stem: &'a Path,
}

impl LevelFiles<'_> {
    pub(crate) fn path(&self, threshold: f64) -> PathBuf {
        with_suffix(self.stem, &format!(".{threshold:.2}"))
    }

    /// The remapped file lies beside its level file, also when the stem has a directory.
    pub(crate) fn remapped_path(&self, threshold: f64) -> PathBuf {
        let path = self.path(threshold);
        let mut name = OsString::from("remapped_");
        name.push(path.file_name().unwrap_or_default());
        path.with_file_name(name)
    }

    /// The keys of a level, or `None` if it has no file.
    pub(crate) fn keys(&self, threshold: f64) -> Result<Option<Keys>> {
        let path = self.path(threshold);
        if !path.exists() {
            return Ok(None);
        }
        let mut keys = Keys::default();
        Lines::open(&path)?.advance(|comment| keys.read_comment(comment))?;
        Ok(Some(keys))
    }

    /// The threshold at which the screening began, going by the keys of the lowest file.
    pub(crate) fn first_threshold(&self) -> Result<Decimal> {
        let lowest = self.thresholds()?[0];
        let from = self.keys(lowest)?.and_then(|keys| keys.get(SCREENING_FROM));
        Ok(from.filter(|&from| self.path(from).exists()).unwrap_or(lowest).try_into()?)
    }

    /// The file of the last level of the screening that `keys` describe.
    pub(crate) fn top(&self, keys: &Keys) -> Result<PathBuf> {
        let thresholds = self.thresholds()?;
        let (Some(to), Some(step)) = (keys.get(SCREENING_TO), keys.get(SCREENING_STEP)) else {
            return Ok(self.path(thresholds[thresholds.len() - 1]));
        };
        let lowest_from = |least: f64| {
            thresholds.iter().find(|&&threshold| (least..=to + step + 1e-9).contains(&threshold))
        };
        // A screening to a given end stops as early as a tenth of a step below it.
        let top = lowest_from(to).or_else(|| lowest_from(to - step / 10.0 - 1e-9));
        let Some(&top) = top else {
            let file = self.path(to).display().to_string();
            refuse!(
                "the states come from a screening up to {to}, but there is no file {file} or just above",
                "\n  Give ",
                LevelStem,
                " the stem of that screening's files"
            );
        };
        Ok(self.path(top))
    }

    /// The thresholds that have a file, in ascending order. There is at least one.
    fn thresholds(&self) -> Result<Vec<f64>> {
        let prefix = with_suffix(self.stem, ".x");
        let directory = prefix.parent().filter(|parent| *parent != "").unwrap_or(Path::new("."));
        let name = prefix.file_name().unwrap_or_default().as_encoded_bytes();
        let threshold_of = |file: OsString| {
            let digits = file.as_encoded_bytes().strip_prefix(name.strip_suffix(b"x")?)?;
            let threshold: f64 = fast_float2::parse(digits).ok()?;
            (threshold.is_finite() && format!("{threshold:.2}").as_bytes() == digits)
                .then_some(threshold)
        };
        let entries = fs::read_dir(directory)
            .with_context(|| format!("cannot look for level files in {}", directory.display()))?;
        let mut thresholds: Vec<f64> =
            entries.filter_map(|entry| threshold_of(entry.ok()?.file_name())).collect();
        require!(
            !thresholds.is_empty(),
            "there are no level files such as ",
            self.path(0.1).display().to_string(),
            "\n  Give ",
            LevelStem,
            " the name that ",
            Output,
            " had when `density` wrote them"
        );
        thresholds.sort_by(f64::total_cmp);
        Ok(thresholds)
    }
}
