//! The rows that are independent evidence. Only those *members* are clustered, and every row takes
//! the results of one of them, its *proxy*.

use anyhow::Context;
use rayon::prelude::*;

use super::rounding::{FEW_ROWS, Rounding};
use super::time;
use crate::control::{Control, Result, STRETCH};
use crate::methods::cores::CORES;
use crate::methods::{PartReader, PartWriter};
use crate::neighbors::Indexer;
use crate::points::{NONE, Points, RowMap};
use crate::tiles::{gathered, later_copies, scattered};

pub(super) const PROXIES: &str = "proxies.npy";

#[derive(Clone)]
pub(super) struct Sample {
    /// The row of each member, rising, and each row's proxy. Both are empty if each row is its own.
    members: Vec<u32>,
    proxies: Vec<u32>,
    /// Every how many frames were kept.
    pub(super) stride: usize,
    /// How many columns were spread.
    pub(super) rounded_columns: usize,
}

impl Sample {
    /// Also gives the members' points, unless they are just `all`. `varying` are the
    /// columns that are not constant, and `k` gives the neighbours by the number of rows. Unless it
    /// `keeps_copies`, no two members are equal rows.
    pub(super) fn find(
        (all, indexer): (&Points, &Indexer),
        varying: &[usize],
        k: &dyn Fn(usize) -> usize,
        keeps_copies: bool,
        control: &Control,
    ) -> Result<(Self, Option<Points<'static>>)> {
        let start = std::time::Instant::now();
        let thinning = time::thinning(all, k);
        let stride = thinning.as_ref().map_or(1, |own| own.stride);
        control.check()?;
        let frames = thinning
            .map(|own| time::thinned((all, indexer), &own, k(all.rows().div_ceil(stride)), control))
            .transpose()?;
        let thinned = frames.as_ref().map(|frames| all.subset(frames));
        let points = thinned.as_ref().unwrap_or(all);
        let rows = || (0..points.rows() as u32).into_par_iter().with_min_len(STRETCH);
        let copies = later_copies(points);
        // By row: the first one that equals it, and of how many it is the first.
        let (mut firsts, mut counts): (Vec<u32>, Vec<u32>) = rows().map(|row| (row, 1)).unzip();
        for [row, first] in copies {
            firsts[row as usize] = first;
            counts[row as usize] = 0;
            counts[first as usize] += 1;
        }
        let distinct: Vec<u32> = rows().filter(|&row| firsts[row as usize] == row).collect();
        let places = points.places();
        let given = places.as_ref().unwrap_or(points);
        let varying = if places.is_some() { &[0, 1] } else { varying };
        let rounding = Rounding::find(given, (&distinct, &counts), varying, k(distinct.len()));
        log::debug!(
            "looking for repeats, rounding and time: {:.4} s",
            start.elapsed().as_secs_f64()
        );
        let rounded_columns = rounding.as_ref().map_or(0, Rounding::count);
        if distinct.len() == all.rows() && rounding.is_none() {
            return Ok((Self::whole(), None));
        }

        let mut seen = vec![0; firsts.len()];
        let next_ordinal = |&first: &u32| {
            seen[first as usize] += 1;
            seen[first as usize] - 1
        };
        let ordinals = Vec::from_iter(firsts.iter().map(next_ordinal));
        drop(seen);
        let copies = Vec::from_iter(counts.iter().copied().filter(|&count| count > 0));
        let kept = match &rounding {
            _ if !keeps_copies => vec![1; copies.len()],
            Some(Rounding { is_dense: true, .. }) => without_common_factor(copies),
            _ => copies_of_stacks((points, indexer), &distinct, copies, k, control)?,
        };
        distinct.iter().zip(kept).for_each(|(&row, kept)| counts[row as usize] = kept);
        let is_member = |&row: &u32| ordinals[row as usize] < counts[firsts[row as usize] as usize];
        let mut members: Vec<u32> = rows().filter(is_member).collect();
        let sampled = match rounding {
            Some(rounding) => {
                points.with_given(rounding.spread(given, &members, &gathered(&ordinals, &members)))
            }
            None => points.subset(&members),
        };
        let proxies = if let Some(frames) = frames {
            // Of equally near members the first wins, so equal rows get the same.
            let known = points.subset(&members);
            let known = indexer.with(&known).index(&known, control)?;
            members = gathered(&frames, &members);
            known.around(all, control)?.nearest(None, |_| 0, |_| 1, control)?.rows
        } else {
            gathered(&scattered(firsts.len(), &members, |member| member as u32), &firsts)
        };
        Ok((Self::new(members, proxies, stride, rounded_columns), Some(sampled)))
    }

    fn new(members: Vec<u32>, proxies: Vec<u32>, stride: usize, rounded_columns: usize) -> Self {
        let is_whole = proxies.iter().copied().eq(0..proxies.len() as u32);
        let whole = Self { stride, rounded_columns, ..Self::whole() };
        if is_whole { whole } else { Self { members, proxies, ..whole } }
    }

    /// Whether each row is its own proxy. Its values may still have been spread.
    pub(super) fn is_whole(&self) -> bool {
        self.proxies.is_empty()
    }

    pub(super) fn row_of(&self, member: usize) -> usize {
        self.members.get(member).map_or(member, |&row| row as usize)
    }

    pub(super) fn proxy_of(&self, row: usize) -> usize {
        self.proxies.get(row).map_or(row, |&member| member as usize)
    }

    /// The rows that so many members stand for on average, rounded down.
    pub(super) fn in_rows(&self, members: usize) -> usize {
        let [all_members, all_rows] = self.ratio();
        (members as u128 * all_rows / all_members) as usize
    }

    /// The members that stand for so many rows on average, rounded up.
    pub(super) fn in_members(&self, rows: usize) -> usize {
        let [all_members, all_rows] = self.ratio();
        (rows as u128 * all_members).div_ceil(all_rows) as usize
    }

    fn ratio(&self) -> [u128; 2] {
        if self.is_whole() {
            [1; 2]
        } else {
            [self.members.len() as u128, self.proxies.len() as u128]
        }
    }

    /// How many members are a proxy, and so how many of all the `rows` can differ in their results.
    pub(super) fn proxy_count(&self, rows: usize) -> usize {
        let is_proxy = |&member: &usize| self.proxy_of(self.row_of(member)) == member;
        if self.is_whole() {
            rows
        } else {
            (0..self.members.len()).into_par_iter().filter(is_proxy).count()
        }
    }

    /// Gives each row the value of its proxy.
    pub(super) fn by_row<T: Copy + Send + Sync>(&self, by_member: Vec<T>) -> Vec<T> {
        if self.is_whole() { by_member } else { gathered(&by_member, &self.proxies) }
    }

    pub(super) fn by_member<T: Copy + Send + Sync>(&self, by_row: &[T]) -> Vec<T> {
        if self.is_whole() { by_row.to_vec() } else { gathered(by_row, &self.members) }
    }

    /// For how many rows each of so many `members` is the proxy.
    pub(super) fn row_counts(&self, members: usize) -> Vec<usize> {
        let mut counts = vec![usize::from(self.is_whole()); members];
        self.proxies.iter().for_each(|&proxy| counts[proxy as usize] += 1);
        counts
    }

    /// How many equal rows each member stands for. It is empty if that is 1 throughout.
    pub(super) fn multiplicities(&self) -> Vec<f64> {
        if self.stride > 1 || self.members.len() == self.proxies.len() {
            return Vec::new();
        }
        let mut equal = vec![0_u32; self.members.len()];
        self.members.iter().for_each(|&row| equal[self.proxy_of(row as usize)] += 1);
        let counts = self.row_counts(equal.len()).into_iter().zip(equal);
        counts.map(|(rows, members)| rows.max(1) as f64 / f64::from(members.max(1))).collect()
    }

    /// The map by which the members' arrays are saved: all other rows count as left out.
    pub(super) fn row_map(&self, rows: &RowMap) -> RowMap {
        if self.is_whole() { rows.clone() } else { rows.only(&self.members) }
    }

    pub(super) fn save(&self, files: &mut PartWriter) -> anyhow::Result<()> {
        let row_map = files.row_map;
        files.integers(PROXIES, |row| row_map.number(self.row_of(self.proxy_of(row))) as i64)
    }

    /// The members are the rows that have a core distance.
    pub(super) fn load(
        files: &PartReader,
        stride: usize,
        rounded_columns: usize,
    ) -> anyhow::Result<Self> {
        let rows = files.row_map.rows();
        let has_core = files.by_row(CORES, |_, core| Some(!core.is_nan()))?;
        let members = Vec::from_iter((0..rows as u32).filter(|&row| has_core[row as usize]));
        files.file(CORES, |_| members.first().context("it has no values"))?;
        let numbers = scattered(rows, &members, |member| member as u32);
        let proxy =
            |_, number| Some(numbers[files.row(number)? as usize]).filter(|&own| own != NONE);
        let proxies = files.by_row(PROXIES, proxy)?;
        Ok(Self::new(members, proxies, stride, rounded_columns))
    }

    pub(super) fn whole() -> Self {
        Self { members: Vec::new(), proxies: Vec::new(), stride: 1, rounded_columns: 0 }
    }
}

/// If each row was written several times over, that is no density.
fn without_common_factor(copies: Vec<u32>) -> Vec<u32> {
    fn gcd(a: u32, b: u32) -> u32 {
        if b == 0 { a } else { gcd(b, a % b) }
    }
    let factor = copies.iter().copied().fold(0, gcd);
    copies.into_iter().map(|count| count / factor).collect()
}

/// How many copies of each distinct row are members: one, except that a stack of many copies which
/// lies apart from the other rows keeps enough to be a cluster.
fn copies_of_stacks(
    (points, indexer): (&Points, &Indexer),
    distinct: &[u32],
    copies: Vec<u32>,
    k: &dyn Fn(usize) -> usize,
    control: &Control,
) -> Result<Vec<u32>> {
    let enough = k(usize::MAX) as u32 + 1;
    if distinct.len() <= FEW_ROWS {
        return Ok(copies
            .into_iter()
            .map(|count| if count > 4 { count.min(enough) } else { 1 })
            .collect());
    }
    let k = k(distinct.len());
    let usual = *copies.clone().select_nth_unstable(copies.len() / 2).1 as usize;
    let (stacks, others): (Vec<u32>, Vec<u32>) =
        (0..copies.len() as u32).partition(|&at| copies[at as usize] as usize > k * usual);
    let mut kept = vec![1; copies.len()];
    if stacks.is_empty() {
        return Ok(kept);
    }
    let [stacked, plain] = [&stacks, &others].map(|own| points.subset(&gathered(distinct, own)));
    let known = indexer.with(&plain).index(&plain, control)?;
    let nearest = known.around(&stacked, control)?.knn(1, control)?;
    let beside =
        plain.subset(&Vec::from_iter((0..stacks.len()).map(|stack| nearest.rows(stack)[0])));
    let k = k.min(others.len() - 1);
    let cores = known.around(&beside, control)?.knn(k + 1, control)?;
    for (stack, &at) in stacks.iter().enumerate() {
        if nearest.distances_squared(stack)[0] > 4.0 * cores.distances_squared(stack)[k] {
            kept[at as usize] = copies[at as usize].min(enough);
        }
    }
    Ok(kept)
}
