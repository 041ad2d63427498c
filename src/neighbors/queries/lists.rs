//! Among wide rows boxes cull little, so each search costs nearly all pairs. There the lists of nearest
//! rows are kept, and answer later searches for most rows.

use rayon::prelude::*;

use super::knn::{MOST_NEIGHBORS, Neighbors};
use super::search::Nearest;
use crate::control::{Control, Result, STRETCH};
use crate::neighbors::index::Index;
use crate::tiles::MOST_BOXED;

impl Index<'_> {
    /// Each row's `count` nearest rows, if the rows are wide and larger than such lists.
    pub(crate) fn lists_to_keep(
        &self,
        count: usize,
        control: &Control,
    ) -> Result<Option<Neighbors>> {
        let (rows, columns) = (self.points().rows(), self.points().columns());
        // Several ranks would have to agree on the room, and to send each other the lists.
        let are_worth_it = columns > MOST_BOXED.max(3 * count)
            && (2..rows.min(MOST_NEIGHBORS)).contains(&count)
            && self.engine().communicator.is_none()
            && self.has_room_for_more(self.listing_bytes(count, count + 1, 2));
        are_worth_it.then(|| self.knn(count, control)).transpose()
    }

    /// As [`Self::nearest`] with no radius. Only the rows whose list has no answer are searched for.
    pub(crate) fn nearest_with(
        &self,
        lists: Option<&Neighbors>,
        key: impl Fn(usize) -> u32 + Sync,
        limit: impl Fn(usize) -> u32 + Sync,
        control: &Control,
    ) -> Result<Nearest> {
        let Some(lists) = lists else { return self.nearest(None, key, limit, control) };
        let place_in_list =
            |row: usize| lists.rows(row).iter().position(|&other| key(other as usize) < limit(row));
        let unanswered = |row: usize| if place_in_list(row).is_none() { limit(row) } else { 0 };
        let mut found = self.nearest(None, &key, unanswered, control)?;
        let answers = found.rows.par_iter_mut().zip(&mut found.distances_squared);
        answers.enumerate().with_min_len(STRETCH).for_each(|(row, (other, squared))| {
            if let Some(place) = place_in_list(row) {
                (*other, *squared) = (lists.rows(row)[place], lists.distances_squared(row)[place]);
            }
        });
        Ok(found)
    }
}
