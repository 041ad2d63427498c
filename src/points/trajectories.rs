//! The borders between trajectories that lie end to end.

use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::rc::Rc;

use anyhow::{Result, bail, ensure};

/// The borders of streamed rows. Each is recorded before the next trajectory's first row is given.
pub(crate) type SharedTrajectories = Rc<RefCell<Trajectories>>;

/// The borders of trajectories, none of which is empty. While rows are streamed, only the
/// trajectories that have ended are listed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Trajectories {
    /// For each trajectory, the frame after its last.
    ends: Vec<usize>,
}

impl Trajectories {
    /// Trajectories of these lengths; the empty ones are left out.
    pub(crate) fn new(lengths: impl IntoIterator<Item = usize>) -> Self {
        let ends = lengths.into_iter().filter(|&length| length > 0).scan(0, |end, length| {
            *end += length;
            Some(*end)
        });
        Self { ends: ends.collect() }
    }

    /// Checks that the lengths that a user gave, which are positive, add up to `frames`.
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
        Ok(Self::new(lengths))
    }

    pub(crate) fn of_equal_length(length: NonZeroUsize, frames: usize) -> Result<Self> {
        ensure!(
            frames % length == 0,
            "{frames} frames are not a whole number of trajectories of {length} frames"
        );
        Ok(Self::new(vec![length.get(); frames / length]))
    }

    /// Ends the current trajectory before this frame. Returns false if it has no frames.
    pub(crate) fn end_at(&mut self, frame: usize) -> bool {
        let has_frames = frame > self.frames();
        self.ends.extend(has_frames.then_some(frame));
        has_frames
    }

    /// Where the trajectory that holds this frame ends, if it has ended.
    pub(crate) fn end_after(&self, frame: usize) -> Option<usize> {
        self.ends.get(self.index_of(frame)).copied()
    }

    /// The trajectory that holds this frame, from 0.
    pub(crate) fn index_of(&self, frame: usize) -> usize {
        self.ends.partition_point(|&end| end <= frame)
    }

    pub(crate) fn frames(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    pub(crate) fn count(&self) -> usize {
        self.ends.len()
    }

    pub(crate) fn longest(&self) -> usize {
        self.ranges().map(|range| range.len()).max().unwrap_or(0)
    }

    pub(crate) fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.ends.iter().scan(0, |start, &end| Some(std::mem::replace(start, end)..end))
    }

    pub(crate) fn split<'a, T>(&self, frames: &'a [T]) -> impl Iterator<Item = &'a [T]> {
        assert_eq!(self.frames(), frames.len(), "the trajectories must cover the frames");
        self.ranges().map(|range| &frames[range])
    }
}
