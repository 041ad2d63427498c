//! The mean, the spread and the quartiles of a column in each cluster.

use std::f64::consts::TAU;
use std::ops::Range;

/// All are NaN for rows that have no weight.
#[derive(Clone, Copy)]
pub(crate) struct Statistics {
    pub(crate) mean: f64,
    /// With `n - 1` in the denominator, or NaN for a single row.
    pub(crate) std: f64,
    /// The lower quartile, the median and the upper one.
    pub(crate) quartiles: [f64; 3],
    /// From the lower quartile to the upper one, the short way round.
    pub(crate) spread: f64,
    /// The mean less that of all other rows, in standard deviations of all rows.
    pub(crate) effect: f64,
}

impl Statistics {
    pub(super) const NONE: Self = Self {
        mean: f64::NAN,
        std: f64::NAN,
        quartiles: [f64::NAN; 3],
        spread: f64::NAN,
        effect: f64::NAN,
    };
}

/// Some values, with their weights if they have any.
#[derive(Clone, Copy)]
pub(super) struct Sample<'a> {
    pub(super) values: &'a [f64],
    pub(super) weights: Option<&'a [f64]>,
}

/// A period, and where it starts.
#[derive(Clone, Copy)]
struct Circle {
    period: f64,
    start: f64,
}

impl Circle {
    fn wrapped(self, value: f64) -> f64 {
        match (self.start..self.start + self.period).contains(&value) {
            true => value,
            false => self.start + (value - self.start).rem_euclid(self.period),
        }
    }

    /// The equal of a value that lies nearest to `centre`.
    fn around(self, value: f64, centre: f64) -> f64 {
        value - self.period * ((value - centre) / self.period).round()
    }
}

/// A mean and the variance around it. For a periodic column they are those of points on a unit circle.
struct Moments {
    weight: f64,
    mean: [f64; 2],
    variance: f64,
    /// The factor that makes the variance unbiased.
    correction: f64,
}

impl Sample<'_> {
    fn part(self, range: Range<usize>) -> Self {
        Self { values: &self.values[range.clone()], weights: self.weights.map(|all| &all[range]) }
    }

    fn weight(self, at: usize) -> f64 {
        self.weights.map_or(1.0, |all| all[at])
    }

    fn total(self) -> f64 {
        self.weights.map_or(self.values.len() as f64, |all| all.iter().sum())
    }

    fn moments(self, circle: Option<Circle>) -> Moments {
        let point = |value: f64| {
            circle.map_or([value, 0.0], |own| libm::sincos(value / own.period * TAU).into())
        };
        let weight = self.total();
        let shares = || {
            let points = self.values.iter().map(|&value| point(value));
            points.enumerate().map(|(at, point)| (self.weight(at) / weight, point))
        };
        // Offsets from the first value keep the digits, and give a constant its own value.
        let first = point(self.values[0]);
        let offset = shares().fold([0.0; 2], |sum, (share, own)| {
            [0, 1].map(|axis| sum[axis] + share * (own[axis] - first[axis]))
        });
        let mean = [0, 1].map(|axis| first[axis] + offset[axis]);
        let [variance, squares] = shares().fold([0.0; 2], |[variance, squares], (share, own)| {
            let [x, y] = [0, 1].map(|axis| own[axis] - mean[axis]);
            [variance + share * (x * x + y * y), squares + share * share]
        });
        Moments { weight, mean, variance, correction: 1.0 / (1.0 - squares) }
    }

    /// Each is the value at which that share of the weight is reached, or the mean of two if it is met exactly.
    pub(super) fn quartiles(self, value: impl Fn(f64) -> f64) -> [f64; 3] {
        let values = self.values.iter().map(|&own| value(own));
        let Some(weights) = self.weights else {
            let mut values = Vec::from_iter(values);
            let count = values.len();
            let mut nth = |at: usize| *values.select_nth_unstable_by(at, f64::total_cmp).1;
            return [1, 2, 3].map(|quarters| match (quarters * count / 4, quarters * count % 4) {
                (at, 0) => nth(at - 1).midpoint(nth(at)),
                (at, _) => nth(at),
            });
        };
        let mut pairs =
            Vec::from_iter(values.zip(weights.iter().copied()).filter(|own| own.1 > 0.0));
        pairs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let mut total = 0.0;
        for pair in &mut pairs {
            total += pair.1;
            pair.1 = total;
        }
        [0.25, 0.5, 0.75].map(|share| {
            // The margin is for the rounding of the sums.
            let [low, high] = [1.0 - 1e-12, 1.0 + 1e-12].map(|margin| {
                let at = pairs.partition_point(|own| own.1 < share * margin * total);
                pairs.get(at).map_or(f64::NAN, |own| own.0)
            });
            low.midpoint(high)
        })
    }

    fn statistics(self, own: &Moments, all: &Moments, circle: Option<Circle>) -> Statistics {
        let rest = 1.0 - own.weight / all.weight;
        let [x, y] = [0, 1].map(|axis| own.mean[axis] - all.mean[axis]);
        let effect = match rest > 1e-9 && all.variance > 0.0 {
            true => libm::hypot(x, y) / rest / (all.variance * all.correction).sqrt(),
            false => 0.0,
        };
        let Some(circle) = circle else {
            let std = (own.variance * own.correction).sqrt();
            let quartiles = self.quartiles(|value| value);
            return Statistics {
                mean: own.mean[0],
                std,
                quartiles,
                spread: quartiles[2] - quartiles[0],
                effect: effect.copysign(x) + 0.0,
            };
        };
        let in_units = circle.period / TAU;
        let mean = circle.wrapped(libm::atan2(own.mean[0], own.mean[1]) * in_units);
        let quartiles = self.quartiles(|value| circle.around(value, mean));
        let turn = own.mean[0] * all.mean[1] - own.mean[1] * all.mean[0];
        Statistics {
            mean,
            std: (-libm::log1p(-own.variance.min(1.0))).sqrt() * in_units,
            quartiles: quartiles.map(|own| circle.wrapped(own)),
            spread: quartiles[2] - quartiles[0],
            effect: effect.copysign(turn) + 0.0,
        }
    }

    /// The statistics of each of the `parts`, and of all values. `period` is 0 for none.
    pub(super) fn compared(
        self,
        parts: impl Iterator<Item = Range<usize>>,
        period: f64,
    ) -> (Vec<Statistics>, Statistics) {
        let circle = (period > 0.0).then(|| {
            let is_signed = self.values.iter().any(|&value| value < 0.0);
            Circle { period, start: if is_signed { -period / 2.0 } else { 0.0 } }
        });
        let all = self.moments(circle);
        let of_part = |part: Sample| part.statistics(&part.moments(circle), &all, circle);
        (
            parts.map(|range| of_part(self.part(range))).collect(),
            self.statistics(&all, &all, circle),
        )
    }
}
