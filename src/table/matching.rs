//! Lines new rows up with known ones, column by column.

use std::collections::HashMap;
use std::sync::Arc;

use super::Dataset;
use super::columns::Column;
use super::options::Schema;
use crate::control::{Control, Result, Setting, note, require};
use crate::points::{Heading, Transform};

/// What new rows must share with known ones.
pub(crate) struct Pattern {
    name: String,
    headings: Vec<Heading>,
    are_chosen: bool,
    pub(super) periods: Vec<f64>,
    pub(super) transform: Transform,
}

impl Dataset<'_> {
    /// For rows that are to be compared with these.
    pub(crate) fn likeness(&self) -> Schema {
        let (name, periods) = (self.row_map.inputs()[0].name.clone(), self.given().periods);
        Schema::like(name, self.headings.clone(), self.are_chosen, periods, self.transform.clone())
    }
}

impl Schema {
    /// `name` is that of the file which had these columns.
    pub(crate) fn like(
        name: String,
        headings: Vec<Heading>,
        are_chosen: bool,
        periods: Vec<f64>,
        transform: Transform,
    ) -> Self {
        Self::Like(Arc::new(Pattern { name, headings, are_chosen, periods, transform }))
    }
}

impl Pattern {
    /// Whether the second column stands before the first in its file.
    pub(super) fn is_reversed(&self) -> bool {
        matches!(&self.headings[..], [first, second] if second.position < first.position)
    }

    /// The known columns among the `present` ones, if it is plain which those are: by their names,
    /// or in files without names by the positions that were chosen.
    pub(super) fn find(
        &self,
        columns: &[Column],
        present: &[usize],
        is_aside: &[bool],
    ) -> Option<Vec<usize>> {
        let heading = |index: usize| Heading::read(columns[index].name.as_deref(), index + 1);
        let has_names = self.headings.iter().any(|heading| heading.name.is_some());
        let is_a_choice =
            self.are_chosen || !self.headings.iter().zip(1..).all(|(h, n)| h.position == n);
        let mut places = HashMap::new();
        for &index in present.iter().filter(|&&index| has_names || !is_aside[index]) {
            places.entry(heading(index).label()).and_modify(|at| *at = None).or_insert(Some(index));
        }
        let is_plain = has_names || is_a_choice;
        let only_place = |known: &Heading| places.remove(&known.label())?.filter(|_| is_plain);
        self.headings.iter().map(only_place).collect()
    }

    /// Refuses rows that cannot be compared with the others.
    pub(super) fn ensure_met_by(
        &self,
        name: &str,
        headings: &[Heading],
        control: &Control,
    ) -> Result<()> {
        let [new_ones, known_ones] =
            [(name, headings), (&self.name, &self.headings)].map(|(name, headings)| {
                let count = headings.len();
                let shown = headings.iter().take(8).map(|h| h.label().escape_debug().to_string());
                let more = if count > 8 { ", ..." } else { "" };
                format!("{name} has {count} columns ({}{more})", Vec::from_iter(shown).join(", "))
            });
        let pairs = headings.iter().zip(&self.headings);
        let mut renamed =
            pairs.filter(|(new, old)| new.name.is_some() && new.label() != old.label());
        let is_known = |new: &Heading| self.headings.iter().any(|old| old.label() == new.label());
        require!(
            headings.len() == self.headings.len() && !renamed.clone().any(|(new, _)| is_known(new)),
            "{new_ones}, but {known_ones}\n  Choose the same columns, in the same order, with ",
            Setting::Columns
        );
        if renamed.any(|(_, old)| old.name.is_some()) {
            control.note(note!(SuspectInput: "{new_ones}, but {known_ones}; they are compared in this order"));
        }
        Ok(())
    }
}
