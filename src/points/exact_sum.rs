//! Sums doubles without error, and rounds once at the end.
//!
//! Two doubles hold most sums exactly. What they cannot hold goes to a fixed-point number as wide as
//! the whole range of doubles. So the result does not depend on the order of the terms.

/// `a + b` rounded, and the error of that rounding. The error is NaN if the sum is not finite.
#[inline(always)]
pub(crate) fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

#[derive(Clone, Default)]
pub(crate) struct ExactSum {
    high: f64,
    low: f64,
    rest: Option<Box<FixedPoint>>,
}

impl ExactSum {
    /// The rounded sum of this many terms, on all cores.
    pub(crate) fn over(count: usize, term: impl Fn(usize) -> f64 + Sync) -> f64 {
        use rayon::prelude::*;
        const CHUNK_TERMS: usize = 1 << 14;
        let part = |first: usize| {
            Self::of(&Vec::from_iter((first..count.min(first + CHUNK_TERMS)).map(&term)))
        };
        if count <= CHUNK_TERMS {
            return part(0).rounded();
        }
        let parts: Vec<_> = (0..count).into_par_iter().step_by(CHUNK_TERMS).map(part).collect();
        let mut total = Self::default();
        parts.iter().for_each(|part| total.merge(part));
        total.rounded()
    }

    pub(crate) fn of(terms: &[f64]) -> Self {
        let mut sum = Self::default();
        terms.iter().for_each(|&term| sum.add(term));
        sum
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, term: f64) {
        let (high, error) = two_sum(self.high, term);
        let (low, left_over) = two_sum(self.low, error);
        if left_over == 0.0 {
            (self.high, self.low) = (high, low);
        } else if left_over.is_finite() {
            (self.high, self.low) = (high, low);
            self.spill(left_over);
        } else {
            self.spill(term);
        }
    }

    #[inline(never)]
    fn spill(&mut self, term: f64) {
        self.rest.get_or_insert_default().add(term);
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.add(other.high);
        self.add(other.low);
        if let Some(rest) = &other.rest {
            self.rest.get_or_insert_default().merge(rest);
        }
    }

    /// The nearest double, ties to even.
    pub(crate) fn rounded(&self) -> f64 {
        if self.rest.is_none() { self.high + self.low } else { self.scaled(0) }
    }

    /// The rounded sum divided by `count`, which is finite even where the sum itself overflows.
    pub(crate) fn mean(&self, count: u64) -> f64 {
        const HEADROOM: i32 = 64;
        match self.rounded() {
            sum if sum.is_infinite() => {
                libm::scalbn(self.scaled(-HEADROOM) / count as f64, HEADROOM)
            }
            sum => sum / count as f64,
        }
    }

    fn scaled(&self, power: i32) -> f64 {
        let mut whole = self.rest.as_deref().cloned().unwrap_or_default();
        whole.add(self.high);
        whole.add(self.low);
        whole.into_scaled(power)
    }
}

const DIGIT_BITS: usize = 32;
/// Room for the 2,098 bit positions of doubles, and for the carries of 2^64 terms.
const DIGITS: usize = 69;
const LEAST_EXPONENT: i32 = -1074;
/// Each term changes a digit by less than 2^32, so this many terms cannot overflow it.
const TERMS_BETWEEN_CARRIES: u32 = 1 << 20;

/// A multiple of 2^-1074 in base 2^32, least digit first, whose carries are put off.
#[derive(Clone)]
struct FixedPoint {
    digits: [i64; DIGITS],
    uncarried: u32,
    /// The sum of the infinities and NaNs.
    not_finite: f64,
}

impl Default for FixedPoint {
    fn default() -> Self {
        Self { digits: [0; DIGITS], uncarried: 0, not_finite: 0.0 }
    }
}

impl FixedPoint {
    fn add(&mut self, term: f64) {
        if !term.is_finite() {
            self.not_finite += term;
            return;
        }
        let bits = term.abs().to_bits();
        let position = ((bits >> 52) as usize).saturating_sub(1);
        let significand = bits - ((position as u64) << 52);
        let shifted = u128::from(significand) << (position % DIGIT_BITS);
        let sign = if term < 0.0 { -1 } else { 1 };
        for (place, digit) in self.digits[position / DIGIT_BITS..][..3].iter_mut().enumerate() {
            *digit += sign * i64::from((shifted >> (place * DIGIT_BITS)) as u32);
        }
        self.uncarried += 1;
        if self.uncarried == TERMS_BETWEEN_CARRIES {
            self.carry();
        }
    }

    fn merge(&mut self, other: &Self) {
        for (digit, addend) in self.digits.iter_mut().zip(other.digits) {
            *digit += addend;
        }
        self.not_finite += other.not_finite;
        self.carry();
    }

    /// Brings each digit but the top one, which keeps the sign, into 0..2^32.
    fn carry(&mut self) {
        for place in 0..DIGITS - 1 {
            self.digits[place + 1] += self.digits[place] >> DIGIT_BITS;
            self.digits[place] &= (1 << DIGIT_BITS) - 1;
        }
        self.uncarried = 0;
    }

    /// The value times 2^`power`, rounded.
    fn into_scaled(mut self, power: i32) -> f64 {
        if self.not_finite != 0.0 {
            return self.not_finite;
        }
        self.carry();
        let negative = self.digits[DIGITS - 1] < 0;
        if negative {
            self.digits = self.digits.map(|digit| -digit);
            self.carry();
        }
        let used = self.digits.iter().rposition(|&digit| digit != 0).map_or(0, |top| top + 1);
        // Three digits hold more than 64 bits, so one sticky bit can stand for all below them.
        let (below, leading) = self.digits[..used].split_at(used.saturating_sub(3));
        let sticky = u128::from(below.iter().any(|&digit| digit != 0));
        let leading = leading.iter().rfold(0, |bits, &digit| bits << DIGIT_BITS | digit as u128);
        let exponent = (below.len() * DIGIT_BITS) as i32 + LEAST_EXPONENT + power;
        let magnitude = libm::scalbn((leading | sticky) as f64, exponent);
        if negative { -magnitude } else { magnitude }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_split_of_any_terms_gives_the_sum_of_fsum() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let least = random.i32(-1130..900);
            let exponents = least..=(least + (1 << random.u32(0..11))).min(950);
            let mut terms: Vec<f64> = (0..random.usize(0..30))
                .map(|_| (random.i64(..) >> random.u32(10..64)) as f64)
                .collect();
            terms.iter_mut().for_each(|x| *x = libm::scalbn(*x, random.i32(exponents.clone())));
            let cancelling: Vec<f64> = terms.iter().filter(|_| random.bool()).map(|x| -x).collect();
            terms.extend(cancelling);
            random.shuffle(&mut terms);

            let (left, right) = terms.split_at(random.usize(..=terms.len()));
            let mut sum = ExactSum::of(left);
            sum.merge(&ExactSum::of(right));
            let expected = fsum::FSum::with_all(terms.iter().copied()).value();
            assert_eq!(sum.rounded(), expected, "{terms:?}");
        }
    }

    #[test]
    fn a_distant_term_breaks_a_tie() {
        let half_ulp = f64::EPSILON / 2.0;
        assert_eq!(ExactSum::of(&[1.0, half_ulp, 1e-300, -1e-300]).rounded(), 1.0);
        assert_eq!(ExactSum::of(&[1.0, half_ulp, 5e-324]).rounded(), 1.0 + f64::EPSILON);
        assert_eq!(ExactSum::of(&[-1.0, -half_ulp, 5e-324]).rounded(), -1.0);
    }

    #[test]
    fn only_the_true_total_overflows() {
        let most = f64::MAX;
        assert_eq!(ExactSum::of(&[most, most, -most]).rounded(), most);
        assert_eq!(ExactSum::of(&[most, most, 5e-324, -most, -most]).rounded(), 5e-324);
        assert_eq!(ExactSum::of(&[-most, -most]).rounded(), f64::NEG_INFINITY);
        assert_eq!(ExactSum::of(&[most, most, f64::NEG_INFINITY]).rounded(), f64::NEG_INFINITY);
        assert!(ExactSum::of(&[f64::INFINITY, 1.0, f64::NEG_INFINITY]).rounded().is_nan());
        assert_eq!(ExactSum::of(&[most; 4]).mean(4), most);
    }

    #[test]
    fn carries_that_were_put_off_are_not_lost() {
        let count = 3 * TERMS_BETWEEN_CARRIES;
        let mut sum = FixedPoint::default();
        (0..count).for_each(|_| sum.add(-0.1));
        assert_eq!(sum.into_scaled(0), -0.1 * f64::from(count));
    }
}
