//! The lumping radius: the default scale, from the distances between nearest rows.

use rayon::prelude::*;

use crate::control::{Control, Message, Note, Result, Setting, message, note};
use crate::neighbors::{Index, Nearest};
use crate::points::{ExactSum, Metric, Radius};

pub(crate) struct Lumping {
    /// Each row's nearest other row.
    pub(crate) nearest: Nearest,
    pub(crate) radius: Radius,
    metric: Metric,
}

impl Lumping {
    /// Searches the index. `instead` is the setting by which a user can give a radius.
    pub(crate) fn find(index: &Index, instead: Setting, control: &Control) -> Result<Self> {
        Self::of(index.nearest(None, |_| 0, |_| 1, control)?, index.metric(), instead)
    }

    pub(crate) fn of(nearest: Nearest, metric: Metric, instead: Setting) -> Result<Self> {
        let radius = metric.of_chord(lumping_radius(&nearest.distances_squared));
        let too_large =
            |_| message!("the lumping radius exceeds 1e150\n  Rescale the rows, or pass ", instead);
        Ok(Self { radius: radius.map_err(too_large)?, nearest, metric })
    }

    /// Why the radius is of no use at all, if so.
    pub(crate) fn objection(&self, instead: Setting) -> Option<Message> {
        (self.radius.get() == 0.0 && self.nearest.rows.len() > 1).then(|| {
            let cause = "every row has an exact copy, so the lumping radius is 0";
            message!("{cause}\n  Choose a radius with ", instead, ", or remove the repeated rows")
        })
    }

    /// The radius without a few far rows that would decide the mean. `number` gives a row's number for the user.
    pub(super) fn robust(
        &self,
        instead: Setting,
        number: impl Fn(usize) -> u64,
        control: &Control,
    ) -> Result<Radius> {
        if let Some(why) = self.objection(instead) {
            return Err(why.into());
        }
        let Some((finding, radius)) =
            self.without_outliers(&number).filter(|own| own.1.get() > 0.0)
        else {
            self.outliers(instead, number).into_iter().for_each(|note| control.note(note));
            return Ok(self.radius);
        };
        control.note(note!(Outliers: finding, ", so they are left out of it\n  With them it would be ", instead.to(self.radius.rounded())));
        Ok(radius)
    }

    /// The warning on such rows, where the radius must be the published one.
    pub(crate) fn outliers(&self, instead: Setting, number: impl Fn(usize) -> u64) -> Option<Note> {
        let (finding, radius) = self.without_outliers(number)?;
        let rounded = radius.rounded();
        let cure = match radius.get() {
            0.0 => message!("All other rows have exact copies: choose a radius with ", instead),
            _ => message!("Without them it would be {rounded}: consider ", instead.to(rounded)),
        };
        Some(note!(Outliers: finding, "\n  ", cure))
    }

    fn without_outliers(&self, number: impl Fn(usize) -> u64) -> Option<(Message, Radius)> {
        const LARGEST_FAIR_SHARE: f64 = 2.0 / 3.0;
        let squares = &self.nearest.distances_squared;
        let rows = Some(squares.len()).filter(|&rows| rows >= 10)?;
        let few = (rows / 100).clamp(1, 10).max(rows / 10_000);
        // A quick test spares the sort: rows below this threshold supply at most a sixth of the few rows' sum.
        let total: f64 = squares.par_iter().sum();
        let far = squares.par_iter().filter(|&&square| square > total / (6 * few) as f64);
        if far.sum::<f64>() < total / 3.0 {
            return None;
        }
        let mut sorted = squares.clone();
        sorted.select_nth_unstable_by(rows - few, f64::total_cmp);
        let without = lumping_radius(&sorted[..rows - few]);
        let share =
            1.0 - (without / lumping_radius(squares)).powi(2) * (rows - few) as f64 / rows as f64;
        let percent = (share > LARGEST_FAIR_SHARE).then_some((100.0 * share).floor())?;
        let farthest = number((0..rows).rev().max_by(|&a, &b| squares[a].total_cmp(&squares[b]))?);
        let finding = message!(
            "the {few} most isolated of {rows} rows (above all row {farthest}) supply {percent}% of the mean behind the lumping radius"
        );
        Some((finding, self.metric.of_chord(without).ok()?))
    }
}

/// Twice the root mean square distance to the nearest other row; 0 for a single row.
pub(super) fn lumping_radius(distances_squared: &[f64]) -> f64 {
    if distances_squared.len() < 2 {
        return 0.0;
    }
    let total = ExactSum::over(distances_squared.len(), |row| distances_squared[row]);
    2.0 * (total / distances_squared.len() as f64).sqrt()
}
