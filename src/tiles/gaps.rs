//! Closes the wide, empty gaps between far clusters and fill values, so that single precision can
//! tell their rows apart.
//!
//! Each column falls into *islands*, and each island gets an origin of its own, which leaves it a
//! fixed gap from the last. No distance grows, and none below that gap changes. So the closed rows
//! stand in for the true ones in any question about shorter distances.

use std::collections::HashSet;

use rayon::prelude::*;

use crate::points::Points;

const SAMPLE_VALUES: usize = 1 << 14;
/// With more islands than this, the narrowest gaps stay open.
const MOST_ISLANDS: usize = 1 << 14;
/// In data up to this many radii wide, the filter leaves about 1% of the neighbours in doubt.
const HARMLESS_EXTENT: f64 = 4096.0;
/// Closing takes another sort, so it must shrink the extent this many times.
const LEAST_GAIN: f64 = 8.0;

/// The distance up to which closing gaps must change nothing, or `None` if closing does not pay.
/// Without a `radius`, the query is for nearest rows. The result depends on the values alone.
pub(crate) fn horizon(rows: &Points, radius: Option<f64>) -> Option<f64> {
    // The sample is random, since an even stride could miss all pairs within a cluster.
    let size = (SAMPLE_VALUES / rows.columns()).clamp(512, 2048).min(rows.rows() / 8);
    let mut random = fastrand::Rng::with_seed(1);
    let mut seen = HashSet::new();
    let mut sample = Vec::from_iter((0..size).map(|_| random.u32(..rows.rows() as u32) as usize));
    sample.retain(|&row| seen.insert(row));
    let extent = |gap: f64| {
        let of_column = |(column, &period): (usize, &f64)| {
            let wrapped = |value: f64| if period > 0.0 { value.rem_euclid(period) } else { value };
            let mut values =
                Vec::from_iter(sample.iter().map(|&row| wrapped(rows.value(row, column))));
            if gap == f64::INFINITY {
                let ends = |pick| values.iter().copied().reduce(pick).unwrap_or(0.0);
                return ends(f64::max as fn(_, _) -> _) - ends(f64::min);
            }
            values.sort_unstable_by(f64::total_cmp);
            let steps = values.windows(2).map(|pair| pair[1] - pair[0]);
            steps.map(|step| step.min(gap)).sum()
        };
        let columns = rows.periods.par_iter().enumerate().with_min_len(8);
        columns.map(of_column).reduce(|| 0.0, f64::max)
    };
    let open = extent(f64::INFINITY);
    if open <= HARMLESS_EXTENT * radius.unwrap_or(0.0) {
        return None;
    }
    let to_nearest = |&row: &usize| {
        let others = sample.iter().filter(|&&other| other != row);
        others.map(|&other| rows.distance_squared(row, rows, other)).fold(f64::MAX, f64::min).sqrt()
    };
    let mut spacings: Vec<f64> = sample.par_iter().take(128).map(to_nearest).collect();
    spacings.retain(|&spacing| spacing > 0.0 || radius.is_some());
    spacings.sort_by(f64::total_cmp);
    // The quantile is low, since with many clusters most sampled rows are alone in theirs.
    let spacing = spacings.get(spacings.len() / 10)?;
    let horizon = radius.map_or(128.0 * spacing, |radius| radius.max(4.0 * spacing));
    (horizon > 0.0 && open > LEAST_GAIN * extent(2.0 * horizon)).then_some(horizon)
}

#[derive(Clone, Copy, PartialEq)]
struct Island {
    low: f64,
    /// The end nearer to the centre, so that no rounding error exceeds that of the result.
    origin: f64,
    /// The origin's coordinate once the gaps are closed.
    place: f64,
}

/// The islands of one column, in rising order.
#[derive(Clone, PartialEq)]
pub(super) struct Islands(Vec<Island>);

impl Islands {
    /// A single island, which moves `centre` to 0.
    pub(super) fn whole(centre: f64) -> Self {
        Self(vec![Island { low: f64::NEG_INFINITY, origin: centre, place: 0.0 }])
    }

    /// `centre` is one of the values, and goes to 0.
    pub(super) fn find(values: impl Iterator<Item = f64>, centre: f64, mut gap: f64) -> Self {
        let mut spans = vec![[centre; 2]];
        let mut pending = Vec::new();
        for value in values {
            let next = spans.partition_point(|span| span[1] < value);
            if spans.get(next).is_none_or(|span| value < span[0]) {
                pending.push([value; 2]);
            }
            if pending.len() > spans.len().max(256) {
                join(&mut spans, &mut pending, &mut gap);
            }
        }
        join(&mut spans, &mut pending, &mut gap);
        let home = spans.partition_point(|span| span[1] < centre);
        let at_centre = |span: &[f64; 2]| Island { low: span[0], origin: centre, place: 0.0 };
        let mut islands = Vec::from_iter(spans.iter().map(at_centre));
        let (above, below) = (home + 1..spans.len(), (0..home).rev());
        let outwards = above.map(|at| (at, at - 1, 1)).chain(below.map(|at| (at, at + 1, 0)));
        for (at, inner, end) in outwards {
            let edge = (spans[inner][end] - islands[inner].origin) + islands[inner].place;
            islands[at].origin = spans[at][1 - end];
            islands[at].place = if end == 1 { edge + gap } else { edge - gap };
        }
        Self(islands)
    }

    /// Maps one of the column's values to its coordinate with the gaps closed.
    #[inline(always)]
    pub(super) fn place(&self, value: f64) -> f64 {
        let island = self.0[self.0[1..].partition_point(|island| island.low <= value)];
        (value - island.origin) + island.place
    }

    pub(super) fn are_several(&self) -> bool {
        self.0.len() > 1
    }
}

/// Merges spans that are at most `gap` apart, and widens `gap` until few enough are left.
fn join(spans: &mut Vec<[f64; 2]>, pending: &mut Vec<[f64; 2]>, gap: &mut f64) {
    spans.append(pending);
    spans.sort_by(|a, b| a[0].total_cmp(&b[0]));
    loop {
        spans.dedup_by(|next, last| {
            let is_near = next[0] - last[1] <= *gap;
            if is_near {
                last[1] = last[1].max(next[1]);
            }
            is_near
        });
        if spans.len() <= MOST_ISLANDS {
            return;
        }
        *gap *= 4.0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_distances_stay_and_long_ones_shrink_to_no_less_than_the_gap() {
        let mut random = fastrand::Rng::with_seed(1);
        for clusters in [1, 7, 3 * MOST_ISLANDS as i64] {
            let value =
                |_| (random.i64(-clusters..clusters) * 1_000_003 + random.i64(0..40)) as f64;
            let mut values = Vec::from_iter((0..100_000).map(value));
            let islands = Islands::find(values.iter().copied(), values[0], 5.0);
            assert_eq!(islands.place(values[0]), 0.0);
            values.sort_by(f64::total_cmp);
            for pair in values.windows(2) {
                let (apart, closed) =
                    (pair[1] - pair[0], islands.place(pair[1]) - islands.place(pair[0]));
                assert!((apart.min(5.0)..=apart).contains(&closed), "{pair:?}: {closed}");
                assert!(clusters > 7 || closed <= 5.0);
            }
        }
    }
}
