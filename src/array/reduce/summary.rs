//! What a reduction remembers of a series, in a form that merges.

use super::Operation;
use crate::array::missing::is_missing;
use crate::array::spread::Spread;
use crate::points::ExactSum;

/// The parts of a summary to compute.
#[derive(Clone, Copy)]
pub(super) struct Needs {
    pub(super) sum: bool,
    pub(super) magnitudes: bool,
    pub(super) extremes: bool,
    pub(super) spread: bool,
    pub(super) product: bool,
    pub(super) squares: bool,
}

impl Needs {
    pub(super) fn of(operations: &[Operation]) -> Self {
        use Operation::*;
        let any = |users: &[Operation]| operations.iter().any(|wanted| users.contains(wanted));
        Self {
            sum: any(&[Sum, Mean]),
            magnitudes: any(&[Norm1]),
            extremes: any(&[Min, Max, Argmin, Argmax, Norminf]),
            spread: any(&[Var, Std]),
            product: any(&[Prod]),
            squares: any(&[Norm2]),
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Summary {
    /// The number of values that are not NaN. The statistics below describe only those.
    pub(super) count: u64,
    pub(super) missing: u64,
    pub(super) computed_nans: u64,
    pub(super) sum: ExactSum,
    pub(super) magnitudes: ExactSum,
    pub(super) least: Extreme,
    pub(super) most: Extreme,
    pub(super) spread: Spread,
    pub(super) product: Product,
    pub(super) squares: Squares,
}

impl Summary {
    /// Summarises every `stride`th of `values`.
    pub(super) fn of(values: &[f64], stride: usize, needs: Needs) -> Self {
        // Short runs keep the rounding of the inexact parts from piling up.
        const RUN: usize = 512;
        if values.len() <= RUN * stride {
            return Self::of_run(values, stride, needs);
        }
        let mut whole = Self::default();
        for (index, run) in values.chunks(RUN * stride).enumerate() {
            whole.append(&Self::of_run(run, stride, needs), (index * RUN) as u64);
        }
        whole
    }

    fn of_run(values: &[f64], stride: usize, needs: Needs) -> Self {
        let mut run = Self::default();
        for (at, &value) in (0..).zip(values.iter().step_by(stride)) {
            if value.is_nan() {
                *if is_missing(value) { &mut run.missing } else { &mut run.computed_nans } += 1;
                continue;
            }
            if needs.sum {
                run.sum.add(value);
            }
            if needs.magnitudes {
                run.magnitudes.add(value.abs());
            }
            if needs.extremes {
                run.challenge(Extreme { value, at }, Extreme { value, at });
            }
            if needs.spread {
                run.spread = run.spread.merged(run.count, Spread::of(value), 1);
            }
            if needs.product {
                run.product.multiply(Product { fraction: value, exponent: 0 });
            }
            if needs.squares {
                run.squares.add(value);
            }
            run.count += 1;
        }
        run
    }

    /// Takes in the summary of later values, whose indices start at `offset`.
    pub(super) fn append(&mut self, later: &Self, offset: u64) {
        self.missing += later.missing;
        self.computed_nans += later.computed_nans;
        if later.count == 0 {
            return;
        }
        self.sum.merge(&later.sum);
        self.magnitudes.merge(&later.magnitudes);
        let [least, most] = [later.least, later.most].map(|e| Extreme { at: e.at + offset, ..e });
        self.challenge(least, most);
        self.spread = self.spread.merged(self.count, later.spread, later.count);
        self.product.multiply(later.product);
        self.squares.merge(later.squares);
        self.count += later.count;
    }

    /// The new extremes come later in the series, so they lose a tie.
    #[inline(always)]
    fn challenge(&mut self, least: Extreme, most: Extreme) {
        if self.count == 0 || least.value < self.least.value {
            self.least = least;
        }
        if self.count == 0 || most.value > self.most.value {
            self.most = most;
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Extreme {
    pub(super) value: f64,
    pub(super) at: u64,
}

/// `fraction` times 2^`exponent`, so that no order of the factors overflows on the way.
#[derive(Clone, Copy)]
pub(super) struct Product {
    pub(super) fraction: f64,
    pub(super) exponent: i64,
}

impl Default for Product {
    fn default() -> Self {
        Self { fraction: 1.0, exponent: 0 }
    }
}

impl Product {
    fn multiply(&mut self, other: Self) {
        let (factor, factor_exponent) = libm::frexp(other.fraction);
        let (fraction, carry) = libm::frexp(self.fraction * factor);
        self.fraction = fraction;
        self.exponent += other.exponent + i64::from(factor_exponent + carry);
    }

    pub(super) fn value(self) -> f64 {
        libm::scalbn(self.fraction, self.exponent.clamp(-4096, 4096) as i32)
    }
}

/// A sum of squares in three ranges of size, so that none overflows or underflows (Blue's method).
#[derive(Clone, Copy, Default)]
pub(super) struct Squares {
    small: f64,
    medium: f64,
    large: f64,
}

impl Squares {
    /// 2^450, as in the kernel, which sums only the medium range.
    const MEDIUM_LIMIT: f64 = f64::from_bits((1023 + 450) << 52);
    const SCALE: f64 = f64::from_bits((1023 + 600) << 52);

    pub(super) fn of_medium(medium: f64) -> Self {
        Self { medium, ..Self::default() }
    }

    #[inline(always)]
    fn add(&mut self, value: f64) {
        let (sum, scaled) = match value.abs() {
            size if size > Self::MEDIUM_LIMIT => (&mut self.large, size / Self::SCALE),
            size if size < 1.0 / Self::MEDIUM_LIMIT => (&mut self.small, size * Self::SCALE),
            size => (&mut self.medium, size),
        };
        *sum += scaled * scaled;
    }

    fn merge(&mut self, other: Self) {
        self.small += other.small;
        self.medium += other.medium;
        self.large += other.large;
    }

    pub(super) fn root(self) -> f64 {
        let (small, large) = (self.small.sqrt() / Self::SCALE, self.large.sqrt() * Self::SCALE);
        libm::hypot(large, libm::hypot(self.medium.sqrt(), small))
    }
}
