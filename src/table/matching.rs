//! Lines new rows up with known ones, column by column.

use super::Coordinates;
use super::columns::overridden_by;
use crate::control::{Control, Result, Setting, note, require};
use crate::points::Heading;

impl Coordinates {
    /// Cuts these down to the `known` columns, in their order, if it is plain which those are: by
    /// their names, or in files without names by the positions that were chosen.
    pub(crate) fn take_columns_of(&mut self, known: &Self, control: &Control) {
        let has_names = |rows: &Self| rows.headings.iter().any(|heading| heading.name.is_some());
        let is_a_choice =
            known.are_chosen || !known.headings.iter().zip(1..).all(|(h, n)| h.position == n);
        let is_plain = has_names(known) == has_names(self) && (has_names(known) || is_a_choice);
        let labels: Vec<_> = self.headings.iter().map(Heading::label).collect();
        let only_place = |wanted: String| {
            let mut found = (0..labels.len()).filter(|&place| labels[place] == wanted);
            found.next().filter(|_| is_plain && found.next().is_none())
        };
        let places: Option<Vec<_>> =
            known.headings.iter().map(Heading::label).map(only_place).collect();
        if let Some(places) = places.filter(|places| !places.iter().copied().eq(0..labels.len())) {
            self.points = self.points.select(&places);
            self.headings = places.iter().map(|&place| self.headings[place].clone()).collect();
            let taken =
                Vec::from_iter(self.headings.iter().map(|heading| heading.position.to_string()));
            let (name, taken) = (&self.sources[0].name, taken.join(","));
            let overridden = overridden_by(Setting::Columns);
            control.note(note!(Reading: "{name}: taking columns {taken}, to match the clustering", overridden));
        }
    }

    /// Refuses rows that cannot be compared with the others.
    pub(crate) fn ensure_columns_of(&self, known: &Self, control: &Control) -> Result<()> {
        let [new_ones, known_ones] = [self, known].map(|rows| {
            let (name, count) = (&rows.sources[0].name, rows.headings.len());
            let shown = rows.headings.iter().take(8).map(|h| h.label().escape_debug().to_string());
            let more = if count > 8 { ", ..." } else { "" };
            format!("{name} has {count} columns ({}{more})", Vec::from_iter(shown).join(", "))
        });
        let pairs = self.headings.iter().zip(&known.headings);
        let mut renamed =
            pairs.filter(|(new, old)| new.name.is_some() && new.label() != old.label());
        let is_known = |new: &Heading| known.headings.iter().any(|old| old.label() == new.label());
        require!(
            self.headings.len() == known.headings.len()
                && !renamed.clone().any(|(new, _)| is_known(new)),
            "{new_ones}, but {known_ones}\n  Choose the same columns, in the same order, with ",
            Setting::Columns
        );
        if renamed.any(|(_, old)| old.name.is_some()) {
            control.note(note!(SuspectInput: "{new_ones}, but {known_ones}; they are compared in this order"));
        }
        Ok(())
    }
}
