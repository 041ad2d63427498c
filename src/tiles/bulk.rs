//! Work on arrays with an entry for each row, on all cores.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;

/// Entries that are worth a task of their own.
const STRETCH: usize = 1 << 12;

/// With `vec!`, one thread would clear the memory, or take all its page faults.
pub(crate) fn zeros<T: bytemuck::Pod + Send>(length: usize) -> Vec<T> {
    rayon::iter::repeat_n(T::zeroed(), length).with_min_len(1 << 18).collect()
}

pub(crate) fn atomics(length: usize, value: u32) -> Vec<AtomicU32> {
    rayon::iter::repeat_n(value, length).with_min_len(1 << 16).map(AtomicU32::new).collect()
}

pub(crate) fn plain(atomics: Vec<AtomicU32>) -> Vec<u32> {
    atomics.into_iter().map(AtomicU32::into_inner).collect()
}

/// The values at these indices.
pub(crate) fn gathered<T: Copy + Send + Sync>(values: &[T], indices: &[u32]) -> Vec<T> {
    indices.par_iter().with_min_len(STRETCH).map(|&index| values[index as usize]).collect()
}

/// `value(i)` at `indices[i]`, and `u32::MAX` elsewhere. Indices beyond the `length` are left out.
pub(crate) fn scattered(
    length: usize,
    indices: &[u32],
    value: impl Fn(usize) -> u32 + Sync,
) -> Vec<u32> {
    let slots = atomics(length, u32::MAX);
    indices.par_iter().enumerate().with_min_len(STRETCH).for_each(|(at, &index)| {
        slots.get(index as usize).inspect(|slot| slot.store(value(at), Relaxed));
    });
    plain(slots)
}

/// Where each index stands among them.
pub(crate) fn inverse(indices: &[u32]) -> Vec<u32> {
    scattered(indices.len(), indices, |at| at as u32)
}

/// For each of `count` entries, where the way from `next` to `next` ends: at one that is its own.
pub(crate) fn follow_to_ends(count: usize, next: impl Fn(usize) -> u32 + Sync) -> Vec<u32> {
    let entries = || (0..count).into_par_iter().with_min_len(STRETCH);
    let steps: Vec<AtomicU32> = entries().map(|at| AtomicU32::new(next(at))).collect();
    let step = |at: u32| steps[at as usize].load(Relaxed);
    // Each walk halves the way for the others. Whichever store wins, it leads to the same end.
    let end_of = |start: usize| {
        let mut at = start as u32;
        loop {
            let near = step(at);
            let far = step(near);
            if near == far {
                return near;
            }
            steps[at as usize].store(far, Relaxed);
            at = far;
        }
    };
    entries().map(end_of).collect()
}

/// Replaces each of those ends by its place among them all, and gives their count.
pub(crate) fn number_ends(ends: &mut [u32]) -> usize {
    let (mut places, mut count) = (zeros(ends.len()), 0);
    for (own, (&end, place)) in ends.iter().zip(&mut places).enumerate() {
        *place = count;
        count += u32::from(end as usize == own);
    }
    ends.par_iter_mut().with_min_len(STRETCH).for_each(|end| *end = places[*end as usize]);
    count as usize
}
