//! Tells columns in unlike units from those that merely differ in their spread.

use indexmap::IndexMap;

use super::ReadOptions;
use super::provenance::Locator;
use crate::control::{Setting, note};
use crate::points::{Metric, Points, Scale, Scaler, format_float, round_to_digits};

/// Spreads that differ by this factor are plainly in unlike units.
const UNLIKE: f64 = 10.0;

/// The standard scale, if all columns have names and the widest kind of column spreads far more than a
/// quarter of the kinds do.
pub(super) fn scale_if_unlike(
    points: &Points,
    input: Locator,
    options: &ReadOptions,
) -> Option<Scale> {
    let kinds = input.headings().into_iter().map(|heading| Some(kind(&heading.name?)));
    let kinds: Vec<String> = kinds.collect::<Option<_>>()?;
    if options.schema.metric() != Metric::Euclidean || kinds.iter().all(|kind| *kind == kinds[0]) {
        return None;
    }
    let (scale, flat) = Scaler::Standard.fit(points);
    let spread = |column: &usize| scale.spreads[*column];
    let mut widest = IndexMap::new();
    for column in (0..kinds.len()).filter(|column| flat.binary_search(column).is_err()) {
        let known = widest.entry(&kinds[column]).or_insert(column);
        *known = if spread(&column) > spread(known) { column } else { *known };
    }
    let mut widest = Vec::from_iter(widest.into_values());
    widest.sort_by(|a, b| spread(a).total_cmp(&spread(b)));
    let wide = *widest.last()?;
    let narrow = widest[(widest.len() - 1) / 4];
    let ratio = spread(&wide) / spread(&narrow);
    (ratio >= UNLIKE).then(|| {
        options.control.note(note!(
            Reading: input.first_input().to_owned(), ": standardising the columns, as ", input.column(wide), " spreads ",
            format_float(round_to_digits(ratio, 2)), " times as far as ", input.column(narrow),
            "; to keep their units, pass ", Setting::Scale.to("none")
        ));
        scale
    })
}

/// What columns of one unit have in common: a unit in brackets, or else the name without its number
/// or axis, as in PC1 and PC2, or vx and vy.
fn kind(name: &str) -> String {
    let name = name.to_lowercase();
    if let Some(unit) =
        name.strip_suffix([')', ']']).and_then(|rest| rest.rsplit(['(', '[']).next())
        && !unit.contains(|c: char| c.is_ascii_digit())
    {
        return format!("({unit})");
    }
    let mut words = Vec::from_iter(name.split(|c: char| !c.is_alphabetic()));
    words.retain(|word| !["", "x", "y", "z"].contains(word));
    let stem = words.join(" ");
    match stem.strip_suffix(['x', 'y', 'z']) {
        Some(short) if ["v", "r", "p", "f", "pos", "vel"].contains(&short) => short.into(),
        _ => stem,
    }
}
