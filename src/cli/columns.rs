//! Checks that new rows can be compared with known ones.

use anyhow::{Result, ensure};

use crate::table::Coordinates;

/// Refuses rows that cannot be compared with the others column by column.
pub(crate) fn ensure_same_columns(new: &Coordinates, known: &Coordinates) -> Result<()> {
    let list = |rows: &Coordinates| {
        let more = if rows.names.len() > 8 { ", ..." } else { "" };
        let shown: Vec<_> =
            rows.names.iter().take(8).map(|name| name.escape_debug().to_string()).collect();
        format!(
            "{} has {} columns ({}{more})",
            rows.sources[0].name,
            rows.names.len(),
            shown.join(", ")
        )
    };
    let is_named = |rows: &Coordinates, column: usize| {
        rows.names[column] != format!("column {}", rows.positions[column])
    };
    let is_moved = |column: usize| {
        let name = &new.names[column];
        is_named(new, column) && *name != known.names[column] && known.names.contains(name)
    };
    ensure!(
        new.names.len() == known.names.len() && !(0..new.names.len()).any(is_moved),
        "{}, but {}\n  Choose the same columns, in the same order, with --columns",
        list(new),
        list(known),
    );
    if (0..new.names.len()).any(|column| {
        is_named(new, column) && is_named(known, column) && new.names[column] != known.names[column]
    }) {
        log::warn!("{}, but {}; they are compared in this order", list(new), list(known));
    }
    Ok(())
}
