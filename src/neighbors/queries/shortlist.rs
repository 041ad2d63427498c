//! How the CPU finds a row's nearest rows. Most candidates are later displaced, so the filter's
//! distances keep a shortlist, and only the rows left on it are verified in double precision.

use fearless_simd::{dispatch, prelude::*};

use crate::neighbors::native::{Candidates, ErrorBounds, ResultSet, TILE};
use crate::neighbors::row_filter::Criteria;
use crate::neighbors::space::Space;
use crate::tiles::BLOCK;

/// The most lanes of a vector.
const LANES: usize = 16;
const MOST_PIVOTS: usize = 24;

/// A squared distance and a row, as one number that sorts as the pair does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ListEntry(u128);

impl ListEntry {
    pub(super) const fn new(distance_squared: f64, row: u32) -> Self {
        Self((distance_squared.to_bits() as u128) << 64 | row as u128)
    }

    pub(super) fn distance_squared(self) -> f64 {
        f64::from_bits((self.0 >> 64) as u64)
    }

    pub(super) fn row(self) -> u32 {
        self.0 as u32
    }
}

#[derive(Clone)]
struct Shortlist<'a> {
    /// For each unverified row, the most that its squared filter distance may be.
    squares: Vec<f32>,
    positions: Vec<u32>,
    len: usize,
    /// The error bounds of the unverified rows, with the greatest slack and cancellation among them.
    error_bounds: ErrorBounds<'a>,
    verified: Vec<ListEntry>,
    /// A radius in filter units that is known to hold enough rows.
    radius: f32,
}

impl Shortlist<'_> {
    /// Finds a radius that holds `count` unverified rows and at most `spare` more, unless ties
    /// forbid that, and drops the rows beyond it.
    #[inline(always)]
    fn shrink<S: Simd>(&mut self, simd: S, count: usize, spare: usize) {
        let lanes = S::f32s::LEN;
        let len = self.len;
        let padded = len.next_multiple_of(lanes);
        self.squares[len..len + LANES].fill(0.0);
        let vectors = self.squares[..padded].chunks_exact(lanes);
        let greatest = vectors.fold(S::f32s::splat(simd, 0.0), |most, squares| {
            most.max(S::f32s::from_slice(simd, squares))
        });
        self.squares[len..len + LANES].fill(f32::NAN);
        // Each end is a value and the rows within it. Every fourth step bisects, to converge.
        let mut ends = [(0.0, 0), (greatest.reduce_max(), len)];
        for attempt in 0..MOST_PIVOTS {
            let [(low, within_low), (high, within_high)] = ends;
            if within_high <= count + spare {
                break;
            }
            let share = ((count - within_low) as f32 + 0.5 * (spare + 1) as f32)
                / (within_high - within_low) as f32;
            let pivot = low + (high - low) * if attempt % 4 == 3 { 0.5 } else { share };
            let mut within = 0;
            for squares in self.squares[..padded].chunks_exact(lanes) {
                within +=
                    S::f32s::from_slice(simd, squares).simd_le(pivot).to_bitmask().count_ones()
                        as usize;
            }
            ends[usize::from(within >= count)] = (pivot, within);
        }
        let ErrorBounds { margins, slack, cancellation, .. } = self.error_bounds;
        self.radius = self.radius.min(margins.enclosing(ends[1].0, slack));
        let most = margins.outer(self.radius, slack) + 2.0 * cancellation;
        self.len = 0;
        for first in (0..padded).step_by(lanes) {
            let squares = S::f32s::from_slice(simd, &self.squares[first..][..lanes]);
            let positions = S::u32s::from_slice(simd, &self.positions[first..][..lanes]);
            let is_kept = squares.simd_le(most);
            squares.compress(is_kept).store_slice(&mut self.squares[self.len..][..lanes]);
            positions.compress(is_kept).store_slice(&mut self.positions[self.len..][..lanes]);
            self.len += is_kept.to_bitmask().count_ones() as usize;
        }
    }
}

pub(super) struct Shortlists<'a> {
    space: &'a Space<'a>,
    count: usize,
    block: usize,
    criteria: Criteria,
    lists: Vec<Shortlist<'a>>,
    pub(super) exact_checks: u64,
}

impl<'a> Shortlists<'a> {
    pub(super) fn new(space: &'a Space<'a>, count: usize) -> Self {
        let criteria = Criteria { limits: [0; BLOCK], labels: [0; BLOCK], bounds: [0.0; BLOCK] };
        let room = 2 * count + TILE + LANES;
        let error_bounds = ErrorBounds {
            margins: &space.normalization.margins,
            slack: 0.0,
            cancellation: 0.0,
            omitted: 0.0,
        };
        let list = Shortlist {
            squares: vec![0.0; room],
            positions: vec![0; room],
            len: 0,
            error_bounds,
            verified: Vec::new(),
            radius: 0.0,
        };
        Self { space, count, block: 0, criteria, lists: vec![list; BLOCK], exact_checks: 0 }
    }

    /// Memory for one thread.
    pub(super) fn bytes(count: usize) -> usize {
        BLOCK * count * 48
    }

    pub(super) fn start(&mut self, block: usize, criteria: &Criteria) {
        self.block = block;
        self.criteria = criteria.clone();
        for (list, &bound) in self.lists.iter_mut().zip(&criteria.bounds) {
            list.radius = self.space.normalization.margins.radius(bound);
        }
    }

    /// Appends a row's nearest rows within its bound, and perhaps a few more.
    pub(super) fn drain(&mut self, row: usize, entries: &mut Vec<ListEntry>) {
        self.shrink(row, self.count / 16);
        self.verify(row);
        entries.append(&mut self.lists[row].verified);
    }

    fn shrink(&mut self, row: usize, spare: usize) {
        let list = &mut self.lists[row];
        let count = self.count;
        if list.len >= count {
            dispatch!(self.space.simd, simd => list.shrink(simd, count, spare));
        }
    }

    fn verify(&mut self, row: usize) {
        let list = &mut self.lists[row];
        let bound = self.criteria.bounds[row];
        let (rows, queries) = (&self.space.rows, self.space.queries());
        let query = queries.order[self.block * BLOCK + row] as usize;
        self.exact_checks += list.len as u64;
        for &position in &list.positions[..list.len] {
            let other = rows.order[position as usize];
            let exact = rows.points.distance_squared(other as usize, queries.points, query);
            if exact <= bound {
                list.verified.push(ListEntry::new(exact, other));
            }
        }
        list.len = 0;
        (list.error_bounds.slack, list.error_bounds.cancellation) = (0.0, 0.0);
    }
}

impl ResultSet for Shortlists<'_> {
    fn criteria(&self) -> &Criteria {
        &self.criteria
    }

    fn consider(&mut self, candidates: Candidates) -> Option<f32> {
        let Candidates { row, mut lanes, positions, measured, error_bounds } = candidates;
        let list = &mut self.lists[row];
        let count = self.count;
        list.error_bounds.slack = list.error_bounds.slack.max(error_bounds.slack);
        list.error_bounds.cancellation =
            list.error_bounds.cancellation.max(error_bounds.cancellation);
        while lanes != 0 {
            let lane = lanes.trailing_zeros() as usize;
            lanes &= lanes - 1;
            list.squares[list.len] =
                measured[lane] + error_bounds.omitted + error_bounds.cancellation;
            list.positions[list.len] = positions[lane];
            list.len += 1;
        }
        if list.len <= count + count / 2 {
            return None;
        }
        self.shrink(row, count / 8);
        if self.lists[row].len > count + count / 3 {
            // The filter cannot tell these rows apart.
            self.verify(row);
            let list = &mut self.lists[row];
            if list.verified.len() >= count {
                let bound = list.verified.select_nth_unstable(count - 1).1.distance_squared();
                list.verified.truncate(count);
                self.criteria.bounds[row] = bound;
                list.radius = list.radius.min(error_bounds.margins.radius(bound));
            }
        }
        Some(self.lists[row].radius)
    }
}
