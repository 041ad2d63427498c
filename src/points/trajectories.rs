//! The borders between trajectories that lie end to end.

use std::num::NonZeroUsize;
use std::ops::Range;

use anyhow::{Result, bail, ensure};

/// The lengths of the trajectories. None is 0.
#[derive(Clone, Debug)]
pub(crate) struct Trajectories(Vec<usize>);

impl Trajectories {
    /// Trajectories of these lengths; the empty ones are left out.
    pub(crate) fn new(lengths: impl IntoIterator<Item = usize>) -> Self {
        Self(lengths.into_iter().filter(|&length| length > 0).collect())
    }

    /// For lengths that a user gave, which are positive and must add up to `frames`.
    pub(crate) fn checked(lengths: Vec<usize>, frames: usize) -> Result<Self> {
        let total: u128 = lengths.iter().map(|&length| length as u128).sum();
        if total != frames as u128 {
            let hint = if lengths.is_sorted() && lengths.last() == Some(&frames) {
                "\n  These look like the frames at which they end; give the length of each"
            } else {
                ""
            };
            bail!("the trajectory lengths add up to {total}, but there are {frames} frames{hint}");
        }
        Ok(Self(lengths))
    }

    pub(crate) fn of_equal_length(length: NonZeroUsize, frames: usize) -> Result<Self> {
        ensure!(
            frames % length == 0,
            "{frames} frames are not a whole number of trajectories of {length} frames"
        );
        Ok(Self(vec![length.get(); frames / length]))
    }

    pub(crate) fn count(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn longest(&self) -> usize {
        self.0.iter().copied().max().unwrap_or(0)
    }

    pub(crate) fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.0.iter().scan(0, |end, length| {
            *end += length;
            Some(*end - length..*end)
        })
    }

    /// The frames at which one follows another.
    pub(crate) fn borders(&self) -> Vec<usize> {
        self.ranges().skip(1).map(|range| range.start).collect()
    }

    pub(crate) fn split<'a, T>(&self, frames: &'a [T]) -> impl Iterator<Item = &'a [T]> {
        assert_eq!(
            self.0.iter().sum::<usize>(),
            frames.len(),
            "the trajectories must cover the frames"
        );
        self.ranges().map(|range| &frames[range])
    }
}
