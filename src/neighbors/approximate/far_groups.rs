//! Groups of rows that lie so far apart that no one scale of whole numbers suits them all.

use rayon::prelude::*;

use super::FEW_ROWS;
use crate::points::Points;

/// The rows in which a gap is looked for, and those among them whose spacing is measured.
const SCANNED: usize = 1024;
const SPACED: usize = 48;
/// A gap is so many times as wide as the spacing of those rows.
const GAP: f64 = 16.0;
/// At least one in so many rows lies on either side of a gap. Fewer are outliers.
const SMALLEST_SIDE: usize = 50;

pub(super) struct FarGroups {
    pub(super) groups: Vec<Vec<u32>>,
    /// By row: no row of another group is nearer than this.
    pub(super) margins: Vec<f64>,
}

impl FarGroups {
    /// `shuffled` has all rows in a random order, which each group keeps.
    pub(super) fn find(points: &Points, shuffled: &[u32]) -> Option<Self> {
        let mut pending = vec![(shuffled.to_vec(), Some(Plane::find(points, shuffled)?))];
        let mut found = Self { groups: Vec::new(), margins: vec![f64::INFINITY; shuffled.len()] };
        while let Some((rows, plane)) = pending.pop() {
            let Some(plane) = plane else {
                found.groups.push(rows);
                continue;
            };
            let mut sides = [Vec::new(), Vec::new()];
            for (&row, height) in rows.iter().zip(plane.heights(points, &rows)) {
                sides[usize::from(height > 0.0)].push(row);
                found.margins[row as usize] = found.margins[row as usize].min(height.abs());
            }
            for side in sides {
                let plane = Plane::find(points, &side);
                pending.push((side, plane));
            }
        }
        Some(found)
    }
}

/// A plane through a gap.
struct Plane {
    origin: Vec<f64>,
    /// This has unit length, and nothing of the periodic columns.
    normal: Vec<f64>,
    /// How far the plane lies from the origin.
    offset: f64,
}

impl Plane {
    /// The plane through the widest gap on the way from the first of the `rows` to a far one.
    fn find(points: &Points, rows: &[u32]) -> Option<Self> {
        if rows.len() <= FEW_ROWS {
            return None;
        }
        let scanned = &rows[..rows.len().min(SCANNED)];
        let side = scanned.len() / SMALLEST_SIDE;
        let square = |a: u32, b: u32| points.distance_squared(a as usize, points, b as usize);
        let mut by_distance =
            Vec::from_iter(scanned.iter().map(|&row| (square(rows[0], row), row)));
        by_distance.sort_by(|a, b| b.0.total_cmp(&a.0));
        let values = |row: u32| (0..points.columns()).map(move |at| points.value(row as usize, at));
        let origin = Vec::from_iter(values(rows[0]));
        let steps = values(by_distance[side].1).zip(&origin).zip(points.periods.iter());
        let step =
            |((far, own), &period): ((f64, &f64), &f64)| (far - own) * f64::from(period == 0.0);
        let mut normal = Vec::from_iter(steps.map(step));
        let length = normal.iter().map(|step| step * step).sum::<f64>().sqrt();
        normal.iter_mut().for_each(|step| *step /= length.max(f64::MIN_POSITIVE));
        let through_origin = Self { origin, normal, offset: 0.0 };

        let mut heights = through_origin.heights(points, scanned);
        heights.sort_by(f64::total_cmp);
        let inner = heights[side - 1..=heights.len() - side].windows(2);
        let widest = inner.max_by(|a, b| (a[1] - a[0]).total_cmp(&(b[1] - b[0])))?;
        let spacing = (widest[1] - widest[0]) / GAP;
        let has_neighbor = |&row: &u32| {
            scanned.iter().any(|&other| other != row && square(row, other) < spacing * spacing)
        };
        let close = scanned[..SPACED].par_iter().filter(|row| has_neighbor(row)).count();
        // Far from the origin, the rounding of the heights leaves gaps of its own.
        (4 * close > 3 * SPACED && spacing > 1e-9 * by_distance[side].0.sqrt())
            .then(|| Self { offset: widest[0].midpoint(widest[1]), ..through_origin })
    }

    /// How far each row lies above the plane.
    fn heights(&self, points: &Points, rows: &[u32]) -> Vec<f64> {
        let height = |line: &mut Vec<f64>, &row: &u32| {
            points.copy_row(row as usize, line);
            let terms = line.iter().zip(&self.origin).zip(&self.normal);
            terms.map(|((value, origin), normal)| (value - origin) * normal).sum::<f64>()
                - self.offset
        };
        rows.par_iter().with_min_len(256).map_init(|| self.origin.clone(), height).collect()
    }
}
