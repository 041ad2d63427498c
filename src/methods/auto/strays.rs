//! Groups of up to `k` rows that lie far from the rest. Their cores reach out to other rows, so the
//! density has no peak there.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::sample::Sample;
use crate::control::STRETCH;
use crate::methods::cores::{Cores, log_ratio};
use crate::points::{NONE, Points};
use crate::tiles::follow_to_ends;

/// Fewer rows are outliers, and no group.
const FEWEST: usize = 3;

pub(super) struct Stray {
    pub(super) members: Vec<usize>,
    /// How much sparser the gap around the group is than the group, or than what lies beside it, in kT.
    pub(super) barrier: f64,
    /// Whether it is a cluster even if no number of clusters is given.
    pub(super) is_sure: bool,
}

/// The groups that are tight enough for a barrier of `far`, or lie twice a core away from any denser
/// member. Tight ones of `k` members are sure. They come first, and then the largest.
pub(super) fn find(
    cores: &Cores,
    denser: &[u32],
    (points, sample): (&Points, &Sample),
    far: f64,
) -> Vec<Stray> {
    let square = |a, b| points.distance_squared(sample.row_of(a), points, sample.row_of(b));
    let barrier = |gap: f64, beside: f64| cores.dimension / 2.0 * log_ratio(gap, beside);
    // The gap around a group is no wider than the way to a denser row, or than the core of its densest.
    let gap = |member: usize| square(member, denser[member] as usize).min(cores.squared[member]);
    let beside = |member: usize| cores.squared[denser[member] as usize].max(f64::MIN_POSITIVE);
    let is_head = |member: usize| {
        denser[member] == NONE
            || gap(member) > f64::min(4.0 * beside(member), cores.squared[member] / 2.0)
    };
    let heads =
        follow_to_ends(
            denser.len(),
            |member| if is_head(member) { member as u32 } else { denser[member] },
        );
    let mut sizes = vec![0_u32; heads.len()];
    heads.iter().for_each(|&head| sizes[head as usize] += 1);
    let is_stray = |&(_, &head): &(usize, &u32)| {
        (FEWEST..=cores.k).contains(&(sizes[head as usize] as usize))
            && denser[head as usize] != NONE
    };
    let mut members: Vec<_> =
        heads.par_iter().enumerate().with_min_len(STRETCH).filter(is_stray).collect();
    members.par_sort_by_key(|&(_, &head)| head);
    let stray = |group: &[(usize, &u32)]| {
        let head = *group[0].1 as usize;
        let members = Vec::from_iter(group.iter().map(|own| own.0));
        let is_far = gap(head) > 4.0 * beside(head);
        // Copies of a rounded row are not as tight as they look.
        let is_measured = 2 * members.len() > cores.k && (is_far || sample.rounded_columns == 0);
        let squares = members.iter().flat_map(|&a| members.iter().map(move |&b| square(a, b)));
        let tight =
            is_measured.then(|| barrier(gap(head), squares.fold(f64::MIN_POSITIVE, f64::max)));
        let tight = tight.filter(|&own| own >= far);
        let is_sure = tight.is_some() && members.len() == cores.k;
        let barrier = tight.or(is_far.then(|| barrier(gap(head), beside(head))))?;
        Some(Stray { members, barrier, is_sure })
    };
    let mut strays: Vec<_> = members.par_chunk_by(|a, b| a.1 == b.1).filter_map(stray).collect();
    strays.sort_by_key(|own| Reverse((own.is_sure, own.members.len(), own.barrier.to_bits())));
    strays
}
