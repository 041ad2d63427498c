//! The `count` query: how many rows lie within each radius, or how much they weigh.
//!
//! Where rows without weights are their own queries it is *mirrored*: a block looks only at itself and
//! at later positions, and credits each pair to both rows. That halves the work.

mod native;
mod rows;
mod weights;

use std::ops::AddAssign;
use std::sync::Mutex;

use ndarray::{Array2, s};
use rayon::prelude::*;

use crate::control::{Control, Result, STRETCH, lock};
use crate::device::Shard;
use crate::neighbors::index::Index;
use crate::neighbors::query::{KernelKind, KernelSource, Query};
use crate::neighbors::space::Space;
use crate::points::Radius;
use crate::tiles::BLOCK;

/// For each row and radius: a count in sorted order, in input order, and in the order of the radii.
pub(crate) const COUNT_BYTES: usize = 13;
/// Further radii take another pass, since each radius needs registers and local memory.
const MOST_RADII: usize = 16;
/// Positions whose counts share a lock.
const PAGE: usize = 2 * BLOCK;

/// Counts or sums of weights, as `[row][radius]`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Populations {
    Counted(Vec<u32>),
    Weighted(Vec<f64>),
}

impl Populations {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Counted(counts) => counts.len(),
            Self::Weighted(sums) => sums.len(),
        }
    }

    #[inline]
    pub(crate) fn get(&self, at: usize) -> f64 {
        match self {
            Self::Counted(counts) => counts[at].into(),
            Self::Weighted(sums) => sums[at],
        }
    }

    pub(crate) fn values(&self) -> impl IndexedParallelIterator<Item = f64> {
        (0..self.len()).into_par_iter().with_min_len(STRETCH).map(|at| self.get(at))
    }

    pub(crate) fn highest(&self) -> f64 {
        self.values().reduce(|| 0.0, f64::max)
    }
}

impl Index<'_> {
    /// For each query row and each radius, the rows within it. A row is its own neighbour.
    ///
    /// Fails if a radius is negative or beyond 1e150, or the devices that were asked for are missing.
    pub fn count(&self, radii: &[f64], control: &Control) -> Result<Array2<u32>> {
        let radii: Vec<_> = radii.iter().map(|&radius| radius.try_into()).collect::<Result<_>>()?;
        self.count_at(&radii, None, control)
    }

    /// As [`Self::count`], but adds up the weights of those rows. A row without one counts as 1.
    pub fn weigh(&self, radii: &[f64], control: &Control) -> Result<Array2<f64>> {
        let radii: Vec<_> = radii.iter().map(|&radius| radius.try_into()).collect::<Result<_>>()?;
        let sums = self.populations(&radii, None, control)?.values().collect();
        let shape = (self.space.queries().shape.rows, radii.len());
        Ok(Array2::from_shape_vec(shape, sums).expect("each row has a sum for each radius"))
    }

    /// With a `shard`, the query rows outside it get 0.
    pub(crate) fn count_at(
        &self,
        radii: &[Radius],
        shard: Option<Shard>,
        control: &Control,
    ) -> Result<Array2<u32>> {
        self.reserve(COUNT_BYTES * radii.len(), "counting around")?;
        let tuning = self.engine().tuning;
        let is_mirrored = self.space.is_self_query()
            && shard.is_none()
            && !(tuning.no_mirror || tuning.no_culling);
        self.in_passes(radii, control, |index, pass| {
            let count = rows::CountQuery::new(CountPass { is_mirrored, ..pass });
            index.add_up(&count, shard, control)?;
            let mut counts = count.finish();
            index.merge(&mut counts);
            Ok(counts)
        })
    }

    /// As [`Self::count_at`], but of the weights of the indexed rows, if they have any.
    pub(crate) fn populations(
        &self,
        radii: &[Radius],
        shard: Option<Shard>,
        control: &Control,
    ) -> Result<Populations> {
        let Some(weights) = &self.points().weights else {
            let (counts, _) = self.count_at(radii, shard, control)?.into_raw_vec_and_offset();
            return Ok(Populations::Counted(counts));
        };
        let each =
            weights::ROW_BYTES * self.points().rows().div_ceil(self.space.queries().shape.rows);
        self.reserve(each + weights::SUM_BYTES * radii.len(), "adding up weights around")?;
        let sums = self.in_passes(radii, control, |index, pass| {
            let weigh = weights::WeighQuery::new(pass, weights);
            index.add_up(&weigh, shard, control)?;
            let mut sums = weigh.finish();
            // Only one rank has a sum for each row, so adding the bits as integers is exact.
            index.merge(bytemuck::cast_slice_mut(&mut sums));
            Ok(sums)
        })?;
        Ok(Populations::Weighted(sums.into_raw_vec_and_offset().0))
    }

    fn add_up(&self, query: &dyn Query, shard: Option<Shard>, control: &Control) -> Result<()> {
        let own = shard.unwrap_or(self.engine().rank());
        self.run("counting", query, |block| own.holds(block), control)
    }

    /// Splits the radii into passes. `answer` gives `[row][radius]` for a few rising radii.
    fn in_passes<T: Clone + Default>(
        &self,
        radii: &[Radius],
        control: &Control,
        answer: impl Fn(&Index, CountPass) -> Result<Vec<T>>,
    ) -> Result<Array2<T>> {
        let closed = self.compress_gaps(Some(Radius::largest(radii)), control)?;
        let index = closed.as_ref().unwrap_or(self);
        let space = &index.space;
        let culls = !self.engine().tuning.no_culling;
        let given: Vec<f64> = radii.iter().map(|&radius| space.untied_squared(radius)).collect();
        let mut rising = given.clone();
        rising.sort_by(f64::total_cmp);
        rising.dedup();
        let rows = space.queries().shape.rows;
        let pass = |radii_squared: &[f64]| -> Result<Array2<T>> {
            let found =
                answer(index, CountPass { space, radii_squared, is_mirrored: false, culls })?;
            Ok(Array2::from_shape_vec((rows, radii_squared.len()), found).expect("one for each"))
        };
        if rising == given && (1..=MOST_RADII).contains(&given.len()) {
            return pass(&given);
        }
        let mut all = Array2::default((rows, given.len()));
        for radii_squared in rising.chunks(MOST_RADII) {
            for (found, squared) in pass(radii_squared)?.columns().into_iter().zip(radii_squared) {
                for column in (0..given.len()).filter(|&column| given[column] == *squared) {
                    all.slice_mut(s![.., column]).assign(&found);
                }
            }
        }
        Ok(all)
    }
}

/// The pairs that one pass counts.
#[derive(Clone, Copy)]
struct CountPass<'a> {
    space: &'a Space<'a>,
    /// In rising order.
    radii_squared: &'a [f64],
    is_mirrored: bool,
    culls: bool,
}

impl CountPass<'_> {
    fn radii(&self) -> usize {
        self.radii_squared.len()
    }

    /// The first position that a block looks at, and the first that it credits.
    fn range_of(&self, block: usize) -> [usize; 2] {
        if self.is_mirrored { [block * BLOCK, (block + 1) * BLOCK] } else { [0, usize::MAX] }
    }

    fn reaches(&self, block: usize, node: usize) -> bool {
        let largest = self.radii_squared[self.radii() - 1];
        self.space.rows.shape.span(node).end > self.range_of(block)[0]
            && (!self.culls || self.space.is_in_reach(block, node, largest))
    }

    fn header_words(&self, block: usize, node: usize) -> [u32; 2] {
        let first = self.space.rows.shape.span(node).start;
        self.range_of(block)
            .map(|position| position.saturating_sub(first).try_into().unwrap_or(u32::MAX))
    }
}

/// Sums as `[radius][position]` for each page of query rows. A page of zeros stays empty.
struct PagedSums<T> {
    radii: usize,
    pages: Vec<Mutex<Vec<T>>>,
}

impl<T: Copy + Default + AddAssign> PagedSums<T> {
    fn new(pass: &CountPass) -> Self {
        let pages = pass.space.queries().shape.rows.div_ceil(PAGE);
        Self { radii: pass.radii(), pages: (0..pages).map(|_| Mutex::default()).collect() }
    }

    /// Adds a line per radius, from position `first` on and within its page.
    #[inline(always)]
    fn add(&self, first: usize, lines: impl Iterator<Item = impl Iterator<Item = T>>) {
        let mut page = lock(&self.pages[first / PAGE]);
        page.resize(self.radii * PAGE, T::default());
        for (totals, line) in page.chunks_exact_mut(PAGE).zip(lines) {
            totals[first % PAGE..].iter_mut().zip(line).for_each(|(total, more)| *total += more);
        }
    }

    fn is_blank(&self) -> bool {
        self.pages.iter().all(|page| lock(page).is_empty())
    }

    /// Gives the total at a position and a radius.
    fn into_lookup(self) -> impl Fn(usize, usize) -> T {
        let pages = Vec::from_iter(self.pages.iter().map(|page| std::mem::take(&mut *lock(page))));
        move |position, radius| {
            pages[position / PAGE].get(radius * PAGE + position % PAGE).copied().unwrap_or_default()
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Summand {
    Rows,
    MirroredRows,
    Weights,
}

pub(super) fn source(radii_squared: Vec<f64>, summand: Summand) -> KernelSource {
    let [mirrored, weighted] =
        [Summand::MirroredRows, Summand::Weights].map(|own| u8::from(summand == own));
    KernelSource {
        name: "count_rows",
        kind: KernelKind::Count,
        source: concat!(
            include_str!("../../../../kernels/pops/amounts.cl"),
            include_str!("../../../../kernels/pops.cl")
        ),
        defines: format!(
            "-DRADII={} -DMIRRORED={mirrored} -DWEIGHTED={weighted}",
            radii_squared.len()
        ),
        radii_squared,
    }
}
