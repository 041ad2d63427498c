//! Finds the key of a given rank, and marks the rows that come before it.

use fearless_simd::{Level, dispatch, prelude::*};
use rayon::prelude::*;

use super::LEAF;

/// For up to this many keys, the standard selection is faster than narrowing down first.
const FEW_KEYS: usize = 256;
/// Up to this many keys fit in the cache, so that repeated passes cost next to nothing.
const CACHED_KEYS: usize = 4096;
const MOST_PIVOTS: usize = 16;
/// Keys that one task takes, where a node is large enough to share.
const PIECE: usize = 1 << 16;

/// Sets one bit per row in `marks`: the `count` lowest keys, and of equal keys the first.
pub(super) fn mark_lowest(
    level: Level,
    keys: &[f32],
    count: usize,
    marks: &mut [u32],
    scratch: &mut [f32],
) {
    if keys.len() <= CACHED_KEYS
        && dispatch!(level, simd => mark_by_interpolation(simd, keys, count, marks))
    {
        return;
    }
    let pivot = key_of_rank(level, keys, count, scratch);
    let mark = |(keys, marks): (&[f32], &mut [u32])| dispatch!(level, simd => mark_below(simd, keys, pivot, marks));
    let below: usize = if keys.len() > 2 * PIECE {
        keys.par_chunks(PIECE).zip(marks.par_chunks_mut(PIECE / LEAF)).map(mark).sum()
    } else {
        mark((keys, marks))
    };
    if below < count {
        dispatch!(level, simd => mark_ties(simd, keys, pivot, count - below, marks));
    }
}

/// Looks for a pivot with exactly `count` keys below it, by interpolation. Returns whether it found
/// one, which a tie rules out.
#[inline(always)]
fn mark_by_interpolation<S: Simd>(simd: S, keys: &[f32], count: usize, marks: &mut [u32]) -> bool {
    let (mut least, mut greatest) = (S::f32s::splat(simd, keys[0]), S::f32s::splat(simd, keys[0]));
    for keys in keys.chunks_exact(S::f32s::LEN) {
        let keys = S::f32s::from_slice(simd, keys);
        (least, greatest) = (least.min(keys), greatest.max(keys));
    }
    // The two ends of the search: a value, and how many keys lie below it.
    let mut ends = [(least.reduce_min(), 0), (greatest.reduce_max(), keys.len())];
    for attempt in 0..MOST_PIVOTS {
        let [(low, below_low), (high, below_high)] = ends;
        let interpolated = (count - below_low) as f32 / (below_high - below_low) as f32;
        // Every third step bisects, since among clumped keys interpolation converges slowly.
        let pivot = low + (high - low) * if attempt % 3 == 2 { 0.5 } else { interpolated };
        if !(low < pivot && pivot < high) {
            break;
        }
        let below = mark_below(simd, keys, pivot, marks);
        if below == count {
            return true;
        }
        ends[usize::from(below > count)] = (pivot, below);
    }
    false
}

fn key_of_rank(level: Level, keys: &[f32], rank: usize, scratch: &mut [f32]) -> f32 {
    if keys.len() > FEW_KEYS {
        let (low, high) = bracket(keys, rank, scratch);
        let narrow = |(keys, kept): (&[f32], &mut [f32])| dispatch!(level, simd => keep_between(simd, keys, low, high, kept));
        let scratch = &mut scratch[..keys.len()];
        let (below, kept) = if keys.len() > 2 * PIECE {
            let pieces: Vec<_> =
                keys.par_chunks(PIECE).zip(scratch.par_chunks_mut(PIECE)).map(narrow).collect();
            pieces.iter().enumerate().fold((0, 0), |(below, kept), (piece, found)| {
                scratch.copy_within(piece * PIECE..piece * PIECE + found.1, kept);
                (below + found.0, kept + found.1)
            })
        } else {
            narrow((keys, scratch))
        };
        if (below..below + kept).contains(&rank) {
            return match scratch.split_at_mut(kept) {
                _ if low == high => low,
                (kept, rest) if kept.len() <= rest.len() => {
                    key_of_rank(level, kept, rank - below, rest)
                }
                (kept, _) => select(kept, rank - below),
            };
        }
    }
    let copy = &mut scratch[..keys.len()];
    copy.copy_from_slice(keys);
    select(copy, rank)
}

fn select(keys: &mut [f32], rank: usize) -> f32 {
    let compare = |a: &f32, b: &f32| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal);
    *keys.select_nth_unstable_by(rank, compare).1
}

/// Two keys of a sample that most likely enclose the key of this rank.
fn bracket(keys: &[f32], rank: usize, scratch: &mut [f32]) -> (f32, f32) {
    let size = 2 * keys.len().isqrt();
    let sample = &mut scratch[..size];
    sample
        .iter_mut()
        .zip(keys.iter().step_by(keys.len() / size))
        .for_each(|(drawn, key)| *drawn = *key);
    let middle = rank * size / keys.len();
    let spread = size.isqrt() + 1;
    let low = middle.checked_sub(spread).map_or(f32::NEG_INFINITY, |place| select(sample, place));
    let above = &mut sample[middle.saturating_sub(spread)..];
    let place = middle.min(spread) + spread;
    (low, if place < above.len() { select(above, place) } else { f32::INFINITY })
}

/// Copies the keys from `low` to `high` into `kept`. Gives how many lie below, and how many were kept.
#[inline(always)]
fn keep_between<S: Simd>(
    simd: S,
    keys: &[f32],
    low: f32,
    high: f32,
    kept: &mut [f32],
) -> (usize, usize) {
    let (mut below, mut count) = (0, 0);
    let vectors = keys.chunks_exact(S::f32s::LEN);
    let rest = vectors.remainder();
    for keys in vectors {
        let keys = S::f32s::from_slice(simd, keys);
        let is_below = keys.simd_lt(low);
        let is_kept = keys.simd_le(high) & !is_below;
        keys.compress(is_kept).store_slice(&mut kept[count..count + S::f32s::LEN]);
        below += is_below.to_bitmask().count_ones() as usize;
        count += is_kept.to_bitmask().count_ones() as usize;
    }
    for &key in rest {
        kept[count] = key;
        below += usize::from(key < low);
        count += usize::from(low <= key && key <= high);
    }
    (below, count)
}

#[inline(always)]
fn mark_below<S: Simd>(simd: S, keys: &[f32], pivot: f32, marks: &mut [u32]) -> usize {
    let mut total = 0;
    for (leaf, mark) in keys.as_chunks::<LEAF>().0.iter().zip(marks) {
        *mark = 0;
        for (part, keys) in leaf.chunks_exact(S::f32s::LEN).enumerate() {
            let bits = S::f32s::from_slice(simd, keys).simd_lt(pivot).to_bitmask() as u32;
            *mark |= bits << (part * S::f32s::LEN);
        }
        total += mark.count_ones() as usize;
    }
    total
}

#[inline(always)]
fn mark_ties<S: Simd>(simd: S, keys: &[f32], pivot: f32, mut missing: usize, marks: &mut [u32]) {
    for (vector, keys) in keys.chunks_exact(S::f32s::LEN).enumerate() {
        let mut ties = S::f32s::from_slice(simd, keys).simd_eq(pivot).to_bitmask() as u32;
        let first = vector * S::f32s::LEN;
        while ties != 0 {
            marks[first / LEAF] |= 1 << (first % LEAF + ties.trailing_zeros() as usize);
            ties &= ties - 1;
            missing -= 1;
            if missing == 0 {
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_marks_are_those_of_a_stable_sort() {
        let mut random = fastrand::Rng::with_seed(1);
        for leaves in [2, 3, 8, 9, 100, 129, 1000, 4200] {
            for values in [1, 5, 1000, 1 << 24] {
                let mut keys: Vec<f32> =
                    (0..leaves * LEAF).map(|_| (random.u32(..values) as f32).powi(3)).collect();
                keys[leaves * LEAF - random.usize(..2) * 20..].fill(f32::INFINITY);
                let count = keys.len().next_power_of_two() / 2;
                let mut rows: Vec<usize> = (0..keys.len()).collect();
                rows.sort_by(|&a, &b| keys[a].total_cmp(&keys[b]));
                let (mut marks, mut expected) = (vec![u32::MAX; leaves], vec![0; leaves]);
                rows[..count].iter().for_each(|row| expected[row / LEAF] |= 1 << (row % LEAF));
                mark_lowest(Level::new(), &keys, count, &mut marks, &mut vec![0.0; keys.len()]);
                assert!(marks == expected, "{leaves} leaves of {values} values");
            }
        }
    }
}
