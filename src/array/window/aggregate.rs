//! What a window remembers of its values. Aggregates only ever merge; none is subtracted from.

use super::Windows;
use crate::array::missing::is_missing;
use crate::array::reduce::Operation;
use crate::array::spread::Spread;
use crate::points::two_sum;

/// A summary of some values. The default describes none.
pub(super) trait Aggregate: Copy + Default + Send + 'static {
    fn of_present(value: f64) -> Self;

    fn then(self, later: Self) -> Self;

    fn count(self) -> u64;

    fn statistic(self, operation: Operation, ddof: u64) -> f64;

    #[inline(always)]
    fn of(value: f64) -> Self {
        if is_missing(value) { Self::default() } else { Self::of_present(value) }
    }

    #[inline(always)]
    fn answer(self, operation: Operation, windows: &Windows) -> f64 {
        let value = self.statistic(operation, windows.ddof);
        if self.count() < windows.min_count || value.is_nan() { f64::NAN } else { value }
    }
}

/// A count, and a sum of twice the precision of a double.
#[derive(Clone, Copy, Default)]
pub(super) struct Total {
    pub(super) high: f64,
    pub(super) low: f64,
    pub(super) count: f64,
}

impl Aggregate for Total {
    fn of_present(value: f64) -> Self {
        Self { high: value, low: 0.0, count: 1.0 }
    }

    #[inline(always)]
    fn then(self, later: Self) -> Self {
        let (high, error) = two_sum(self.high, later.high);
        Self { high, low: self.low + (later.low + error), count: self.count + later.count }
    }

    fn count(self) -> u64 {
        self.count as u64
    }

    fn statistic(self, operation: Operation, _: u64) -> f64 {
        // Beside an infinity, the error term is NaN.
        let sum = if self.low.is_finite() { self.high + self.low } else { self.high };
        match operation {
            Operation::Count => self.count,
            Operation::Mean => sum / self.count,
            _ => sum,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Scatter {
    count: u64,
    spread: Spread,
}

impl Aggregate for Scatter {
    fn of_present(value: f64) -> Self {
        Self { count: 1, spread: Spread::of(value) }
    }

    #[inline(always)]
    fn then(self, later: Self) -> Self {
        let spread = self.spread.merged(self.count, later.spread, later.count);
        Self { count: self.count + later.count, spread }
    }

    fn count(self) -> u64 {
        self.count
    }

    fn statistic(self, operation: Operation, ddof: u64) -> f64 {
        let variance = self.spread.variance(self.count, ddof);
        if operation == Operation::Std { variance.sqrt() } else { variance }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct WindowExtreme<const GREATEST: bool> {
    count: u64,
    value: f64,
}

impl<const GREATEST: bool> Aggregate for WindowExtreme<GREATEST> {
    fn of_present(value: f64) -> Self {
        Self { count: 1, value }
    }

    #[inline(always)]
    fn then(self, later: Self) -> Self {
        let beats = if GREATEST { later.value > self.value } else { later.value < self.value };
        let wins = self.count == 0 || (later.count > 0 && (beats || later.value.is_nan()));
        Self { count: self.count + later.count, value: if wins { later.value } else { self.value } }
    }

    fn count(self) -> u64 {
        self.count
    }

    fn statistic(self, _: Operation, _: u64) -> f64 {
        if self.count == 0 { f64::NAN } else { self.value }
    }
}
