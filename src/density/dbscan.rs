//! DBSCAN: the rows that are dense enough, connected within the radius, and their borders.

use rayon::prelude::*;

use super::forest::Forest;
use super::ranking::{Descent, Ranking};
use super::states::by_falling_size;
use super::{Clustering, Method};
use crate::control::{Control, Result, Setting, note};
use crate::neighbors::{Index, Upcoming};
use crate::points::{NONE, Radius, Weights, format_float};

/// Finds connected regions of dense rows, and marks the rest as noise, as `clustering dbscan` does.
#[derive(Clone, Debug)]
pub struct Dbscan {
    pub(crate) radius: Radius,
    pub(crate) min_points: u32,
    pub(crate) weights: Option<Weights>,
}

impl Dbscan {
    /// Memory for each row, besides the index.
    pub(crate) const ROW_BYTES: usize = 170;

    /// A core row has `min_points` rows within the radius, itself included.
    ///
    /// Fails if the radius is negative or beyond 1e150.
    pub fn new(radius: f64, min_points: u32) -> Result<Self> {
        Ok(Self { radius: radius.try_into()?, min_points, weights: None })
    }

    /// With no radius, at the [knee](Self::knee).
    pub(crate) fn at(
        radius: Option<Radius>,
        min_points: u32,
        weights: Option<Weights>,
        index: &Index,
        control: &Control,
    ) -> Result<Self> {
        let radius = radius.map_or_else(|| Self::knee(index, min_points, control), Ok)?;
        Ok(Self { radius, min_points, weights })
    }

    /// A row that is no core row joins its nearest one within the radius.
    ///
    /// Fails if it is cancelled, or the devices that were asked for are missing.
    pub fn run(&self, index: &Index, control: &Control) -> Result<Clustering> {
        index.ensure_self_query()?;
        index.reserve(Self::ROW_BYTES, "clustering")?;
        let (&Self { radius, min_points, .. }, least) = (self, f64::from(self.min_points));
        let closed = index.compress_gaps(Some(radius), control)?;
        let index = closed.as_ref().unwrap_or(index);
        index.precompile(&[Upcoming::Nearest, Upcoming::Link]);
        let populations = index.populations(&[radius], self.weights.as_ref(), None, control)?;
        // Any order would do. By density, most rows find a better neighbour, which leaves few basins.
        let mut ranking = Ranking::new(populations.len(), |row| -populations.get(row));
        let Ranking { rows, ranks, .. } = &mut ranking;
        let (fullest, mut notes) = (populations.get(rows[0] as usize), Vec::new());
        if radius.get() == 0.0 && fullest >= least.max(2.0) && self.weights.is_none() {
            notes.push(note!(Repeats: "the radius is 0, so repeats decide: only exact copies are neighbours\n  If they are artefacts, remove them or pass a larger ", Setting::Radius));
        } else if fullest < least {
            notes.push(note!(
                AllNoise: "all rows are noise: the fullest neighbourhood holds ", format_float(fullest), ", not {min_points}",
                "\n  Pass a larger ", Setting::Radius, ", or a lower ", Setting::MinPoints
            ));
        }
        rows.truncate(rows.partition_point(|&row| populations.get(row as usize) >= least));
        let sparse = ranks.par_iter_mut().filter(|rank| **rank as usize >= rows.len());
        sparse.for_each(|rank| *rank = NONE);
        // Every core row is below the limit of a row without a rank.
        let denser = index.nearest(Some(radius), |row| ranks[row], |row| ranks[row], control)?;
        let descent = Descent { ranking, denser };
        let components = Forest::span(index, radius, &descent, control)?.components;
        let cluster_of = |(&component, &core): (&u32, &u32)| match (component, core) {
            (NONE, NONE) => NONE,
            (NONE, core) => components[core as usize],
            _ => component,
        };
        let clusters = components.par_iter().zip(&descent.denser.rows).map(cluster_of).collect();
        let states = by_falling_size(clusters, Some(NONE));
        let method = Method::Dbscan { radius, min_points };
        Ok(Clustering { populations, ..Clustering::new(method, states, notes) })
    }

    /// The radius at the knee of the curve of the rows' distances to their `min_points`-th nearest,
    /// themselves included: where the sorted curve sags most below its chord.
    pub(crate) fn knee(index: &Index, min_points: u32, control: &Control) -> Result<Radius> {
        /// Distances are capped at this many times the 90th percentile, or one outlier would own the chord.
        const LONGEST_TAIL: f64 = 10.0;
        let k = min_points.saturating_sub(1).max(1) as usize;
        index.ensure_neighbors(k, Setting::MinPoints)?;
        let (found, rows) = (index.ranked_distances(k, k, control)?, index.points().rows());
        let mut squares: Vec<f64> =
            (0..rows).into_par_iter().map(|row| found.distances_squared(row)[1]).collect();
        squares.par_sort_unstable_by(f64::total_cmp);
        let usual = squares[(rows - 1) * 9 / 10..]
            .iter()
            .find(|&&square| square > 0.0)
            .map_or(0.0, |square| square.sqrt());
        let (last, height) =
            (rows - 1, |place: usize| squares[place].sqrt().min(LONGEST_TAIL * usual));
        let slope = (height(last) - height(0)) / last as f64;
        let sag = |place: usize| slope * place as f64 - height(place);
        let knee =
            squares[(0..=last).rev().max_by(|&a, &b| sag(a).total_cmp(&sag(b))).unwrap_or(last)];
        index.metric().covering(knee)
    }
}
