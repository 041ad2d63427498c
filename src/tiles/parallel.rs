//! Parallel operations on arrays with an entry for each row.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;

use crate::control::STRETCH;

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

/// The parts end to end.
pub(crate) fn joined<T: bytemuck::Pod + Send + Sync>(parts: Vec<Vec<T>>) -> Vec<T> {
    let mut whole = Vec::new();
    append(&mut whole, parts);
    whole
}

pub(crate) fn append<T: bytemuck::Pod + Send + Sync>(whole: &mut Vec<T>, parts: Vec<Vec<T>>) {
    let start = whole.len();
    let zeros = rayon::iter::repeat_n(T::zeroed(), parts.iter().map(Vec::len).sum());
    whole.par_extend(zeros.with_min_len(1 << 18));
    let mut rest = &mut whole[start..];
    let rooms = Vec::from_iter(parts.iter().flat_map(|part| rest.split_off_mut(..part.len())));
    rooms.into_par_iter().zip(parts).for_each(|(room, part)| room.copy_from_slice(&part));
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

/// The inverse of a permutation.
pub(crate) fn inverse(indices: &[u32]) -> Vec<u32> {
    scattered(indices.len(), indices, |at| at as u32)
}

/// For each target, the entries that refer to it, in no fixed order.
pub(crate) struct Referrers {
    starts: Vec<usize>,
    entries: Vec<u32>,
}

impl Referrers {
    pub(crate) fn new<I: Iterator<Item = u32>>(
        entries: usize,
        targets: usize,
        targets_of: impl Fn(usize) -> I + Sync,
    ) -> Self {
        let all = || (0..entries).into_par_iter().with_min_len(1 << 10);
        let counts = atomics(targets, 0);
        all().flat_map_iter(&targets_of).for_each(|target| {
            counts[target as usize].fetch_add(1, Relaxed);
        });
        let mut starts = Vec::with_capacity(targets + 1);
        starts.push(0);
        for count in &counts {
            starts.push(starts[starts.len() - 1] + count.load(Relaxed) as usize);
        }
        let slots = atomics(starts[targets], 0);
        all().for_each(|entry| {
            for target in targets_of(entry).map(|target| target as usize) {
                let place = counts[target].fetch_sub(1, Relaxed) as usize - 1;
                slots[starts[target] + place].store(entry as u32, Relaxed);
            }
        });
        Self { starts, entries: plain(slots) }
    }

    pub(crate) fn of(&self, target: usize) -> &[u32] {
        &self.entries[self.starts[target]..self.starts[target + 1]]
    }
}

/// Sorts `count` pairs. Bucketing by their leading bits first is twice as fast as merging.
pub(crate) fn sorted_pairs(count: usize, pair: impl Fn(usize) -> [u64; 2] + Sync) -> Vec<[u64; 2]> {
    const LEADING_BITS: u32 = 20;
    const DRAWS: usize = 16;
    let buckets = (count >> 14).min(1 << 10);
    let lead = |pair: [u64; 2]| pair[0] >> (64 - LEADING_BITS);
    let mut sorted = zeros(count);
    if buckets < 16 {
        sorted
            .par_iter_mut()
            .enumerate()
            .with_min_len(STRETCH)
            .for_each(|(at, slot)| *slot = pair(at));
        sorted.par_sort_unstable();
        return sorted;
    }
    let mut sample =
        Vec::from_iter((0..count).step_by(count / (DRAWS * buckets)).map(|at| lead(pair(at))));
    sample.sort_unstable();
    let mut bucket_by_lead = Vec::with_capacity(1 << LEADING_BITS);
    for bucket in 0..buckets {
        let end =
            if bucket + 1 < buckets { sample[DRAWS * (bucket + 1)] } else { 1 << LEADING_BITS };
        bucket_by_lead.resize(end as usize, bucket as u16);
    }
    let bucket_of = |pair| usize::from(bucket_by_lead[lead(pair) as usize]);

    let workers = 2 * rayon::current_num_threads();
    let share_of =
        |worker: usize| (count * worker / workers..count * (worker + 1) / workers).map(&pair);
    let tally = |worker| {
        let mut sizes = vec![0; buckets];
        share_of(worker).for_each(|pair| sizes[bucket_of(pair)] += 1);
        sizes
    };
    let sizes: Vec<Vec<usize>> = (0..workers).into_par_iter().map(tally).collect();
    let mut rest = &mut sorted[..];
    let mut slots = Vec::from_iter((0..workers).map(|_| Vec::new()));
    for bucket in 0..buckets {
        for (own_slots, sizes) in slots.iter_mut().zip(&sizes) {
            own_slots.push(rest.split_off_mut(..sizes[bucket]).expect("they add up").iter_mut());
        }
    }
    slots.into_par_iter().enumerate().for_each(|(worker, mut own_slots)| {
        share_of(worker)
            .for_each(|pair| *own_slots[bucket_of(pair)].next().expect("it was counted") = pair);
    });
    let mut rest = &mut sorted[..];
    let size = |bucket: usize| sizes.iter().map(|sizes| sizes[bucket]).sum::<usize>();
    let dealt = Vec::from_iter((0..buckets).flat_map(|bucket| rest.split_off_mut(..size(bucket))));
    dealt.into_par_iter().for_each(|bucket| bucket.par_sort_unstable());
    sorted
}

/// The places of the keys, from the least key on.
pub(crate) fn order_of(keys: &[u64]) -> Vec<u32> {
    let sorted = sorted_pairs(keys.len(), |at| [keys[at], at as u64]);
    sorted.par_iter().with_min_len(STRETCH).map(|pair| pair[1] as u32).collect()
}

/// Follows `next` from each of `count` entries to its root, the entry that points to itself.
pub(crate) fn follow_to_ends(count: usize, next: impl Fn(usize) -> u32 + Sync) -> Vec<u32> {
    let entries = || (0..count).into_par_iter().with_min_len(STRETCH);
    let steps: Vec<AtomicU32> = entries().map(|at| AtomicU32::new(next(at))).collect();
    let step = |at: u32| steps[at as usize].load(Relaxed);
    // Each walk halves the path for the others. Whichever store wins, it leads to the same root.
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

/// Numbers the roots from [`follow_to_ends`] from 0, in place, and returns their count.
pub(crate) fn number_ends(ends: &mut [u32]) -> usize {
    // For each 64 entries: a bit for each root, and the number of roots before them.
    let marks = |(word, ends): (usize, &[u32])| {
        let is_own = ends.iter().zip(64 * word..).map(|(&end, own)| u64::from(end as usize == own));
        (is_own.enumerate().fold(0, |bits, (bit, is_own)| bits | is_own << bit), 0)
    };
    let mut words: Vec<(u64, u32)> =
        ends.par_chunks(64).enumerate().with_min_len(64).map(marks).collect();
    let mut count = 0;
    for (bits, before) in &mut words {
        (*before, count) = (count, count + bits.count_ones());
    }
    let place = |end: u32| {
        let (bits, before) = words[end as usize / 64];
        before + (bits & ((1 << (end % 64)) - 1)).count_ones()
    };
    ends.par_iter_mut().with_min_len(STRETCH).for_each(|end| *end = place(*end));
    count as usize
}

/// Folds the entries into a table of `places` cells. Threads fill tables of their own if that pays.
pub(crate) fn tabulate<T: Copy + Send + Sync>(
    (entries, places): (usize, usize),
    blank: T,
    entry: impl Fn(usize) -> Option<(usize, T)> + Sync,
    join: impl Fn(T, T) -> T + Sync,
) -> Vec<T> {
    let length = entries.div_ceil(rayon::current_num_threads()).max(8 * places).max(STRETCH);
    let table_from = |first: usize| {
        let mut table = vec![blank; places];
        for (place, value) in (first..entries.min(first + length)).filter_map(&entry) {
            table[place] = join(table[place], value);
        }
        table
    };
    let tables = (0..entries.max(1)).into_par_iter().step_by(length).map(table_from);
    let join_tables =
        |earlier: Vec<T>, later| earlier.into_iter().zip(later).map(|(a, b)| join(a, b)).collect();
    tables.reduce_with(join_tables).expect("there is one")
}

#[cfg(test)]
#[test]
fn many_pairs_are_sorted_however_their_leading_bits_are_spread() {
    let mut random = fastrand::Rng::with_seed(1);
    let firsts: [fn(&mut fastrand::Rng) -> u64; 4] = [
        |random| random.u64(..),
        |random| random.f64().to_bits(),
        |random| random.u64(..9),
        |random| [0, 1 << 63, u64::MAX][random.usize(..3)],
    ];
    for first in firsts {
        let mut pairs = Vec::from_iter((0..270_001).map(|_| [first(&mut random), random.u64(..)]));
        let sorted = sorted_pairs(pairs.len(), |at| pairs[at]);
        pairs.sort_unstable();
        assert!(sorted == pairs);
    }
}
