//! Evenly spaced thresholds, in exact decimals.
//!
//! Each threshold is the double nearest to the decimal `first + k * step`. Adding up doubles would
//! give 0.30000000000000004 for 0.3, and put a row of just that free energy on another level.

use std::fmt;
use std::str::FromStr;

use crate::control::{Error, Result, message, require};

const BILLION: i64 = 1_000_000_000;

/// Up to here, a count of billionths is exact in a double.
const LARGEST: f64 = 1e6;

/// A number with nine decimal places, of at most a million in magnitude.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Decimal {
    billionths: i64,
}

impl Decimal {
    pub(crate) const ZERO: Self = Self { billionths: 0 };
    pub(crate) const TENTH: Self = Self { billionths: BILLION / 10 };

    pub(crate) fn parse_step(text: &str) -> Result<Self> {
        let step = text.parse()?;
        require!(step > Self::ZERO, "the step must be at least 1e-9, such as 0.1");
        Ok(step)
    }

    /// The nearest double.
    pub(crate) fn get(self) -> f64 {
        self.billionths as f64 / BILLION as f64
    }

    pub(crate) fn has_at_most_two_places(self) -> bool {
        self.billionths % (BILLION / 100) == 0
    }

    /// This percentage of `total`, rounded up; 0 if it is negative.
    pub(crate) fn percent_of(self, total: usize) -> usize {
        let parts = self.billionths.max(0) as u128 * total as u128;
        parts.div_ceil(100 * BILLION as u128) as usize
    }
}

impl TryFrom<f64> for Decimal {
    type Error = Error;

    fn try_from(value: f64) -> Result<Self> {
        require!(value.abs() <= LARGEST, "{value} is not between -{LARGEST} and {LARGEST}");
        Ok(Self { billionths: (value * BILLION as f64).round() as i64 })
    }
}

impl FromStr for Decimal {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.parse::<f64>().map_err(|_| message!("not a number"))?.try_into()
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(formatter)
    }
}

/// The thresholds `first + k * step` for `k` from 0 to `levels() - 1`. There is at least one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Grid {
    first: Decimal,
    pub(super) step: Decimal,
    levels: usize,
}

impl Grid {
    /// Ends with the first threshold that is at least `highest`.
    pub(crate) fn covering(first: Decimal, step: Decimal, highest: f64) -> Result<Self> {
        require!(step > Decimal::ZERO, "the step must be positive, and at least 1e-9");
        require!(highest <= LARGEST, "thresholds cannot reach {highest}; the limit is {LARGEST}");
        let grid = Self { first, step, levels: 0 };
        Ok(Self { levels: grid.level_of(highest) + 1, ..grid })
    }

    /// A grid that goes on to the largest [`Decimal`].
    pub(crate) fn endless(first: Decimal, step: Decimal) -> Result<Self> {
        Self::covering(first, step, LARGEST)
    }

    /// Ends with the first threshold that is no more than a tenth of a step below `end`.
    pub(crate) fn reaching(first: Decimal, step: Decimal, end: f64) -> Result<Self> {
        Self::covering(first, step, end - step.get() / 10.0)
    }

    /// Ends with the last threshold that is at most `last`.
    pub(crate) fn within(first: Decimal, step: Decimal, last: Decimal) -> Result<Self> {
        require!(first <= last, "the range from {first} to {last} is empty");
        let grid = Self::covering(first, step, last.get())?;
        let overshoots = grid.threshold(grid.levels - 1) > last.get();
        Ok(Self { levels: grid.levels - usize::from(overshoots), ..grid })
    }

    pub(crate) fn levels(&self) -> usize {
        self.levels
    }

    /// The threshold of a level, which may lie past the last.
    pub(crate) fn threshold(&self, level: usize) -> f64 {
        Decimal { billionths: self.first.billionths + level as i64 * self.step.billionths }.get()
    }

    pub(crate) fn thresholds(&self) -> impl Iterator<Item = f64> + use<> {
        let grid = *self;
        (0..grid.levels).map(move |level| grid.threshold(level))
    }

    /// The first level whose threshold is at least `value`. It may lie past the last level.
    pub(crate) fn level_of(&self, value: f64) -> usize {
        let value = value.min(LARGEST);
        let estimate = ((value - self.first.get()) / self.step.get()) as usize;
        let mut level = estimate.saturating_sub(1);
        while self.threshold(level) < value {
            level += 1;
        }
        level
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decimal(text: &str) -> Decimal {
        text.parse().unwrap()
    }

    fn listed(grid: Result<Grid>) -> Vec<f64> {
        grid.unwrap().thresholds().collect()
    }

    #[test]
    fn thresholds_are_the_nearest_doubles_and_lie_on_their_own_level() {
        let grid = Grid::covering(decimal("0.03"), decimal("0.07"), 70.0).unwrap();
        for (level, threshold) in grid.thresholds().enumerate() {
            assert_eq!(threshold, format!("{}e-2", 3 + 7 * level).parse::<f64>().unwrap());
            assert_eq!(grid.level_of(threshold), level);
            assert_eq!(grid.level_of(threshold.next_up()), level + 1);
        }
    }

    #[test]
    fn each_kind_of_grid_ends_by_its_own_rule() {
        let tenth = Decimal::TENTH;
        assert_eq!(listed(Grid::covering(tenth, tenth, 0.305)), [0.1, 0.2, 0.3, 0.4]);
        assert_eq!(listed(Grid::reaching(tenth, tenth, 0.305)), [0.1, 0.2, 0.3]);
        assert_eq!(listed(Grid::within(tenth, tenth, decimal("0.39"))), [0.1, 0.2, 0.3]);
        assert_eq!(listed(Grid::within(decimal("0.5"), decimal("0.05"), decimal("1"))).len(), 11);
        assert_eq!(listed(Grid::covering(tenth, tenth, 0.0)), [0.1]);
    }

    #[test]
    fn a_grid_without_an_end_is_refused() {
        assert!(Grid::covering(Decimal::TENTH, Decimal::ZERO, 1.0).is_err());
        assert!(Grid::covering(Decimal::TENTH, Decimal::TENTH, f64::NAN).is_err());
        assert!("inf".parse::<Decimal>().is_err() && "nan".parse::<Decimal>().is_err());
    }

    #[test]
    fn a_percentage_is_exact() {
        assert_eq!(decimal("0.07").percent_of(10_000), 7);
        assert_eq!(decimal("0.07").percent_of(10_001), 8);
    }
}
