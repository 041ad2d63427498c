//! Tells the latitude from the longitude.

use anyhow::Result;

use crate::control::{Message, Setting, message, require};
use crate::points::{bare_name, words_of};
use crate::table::columns::{Column, list};

#[derive(Clone, Copy, PartialEq)]
enum Axis {
    Latitude,
    Longitude,
}

impl Axis {
    fn called(word: &str) -> Option<Self> {
        match word {
            "lat" | "latitude" | "dec" => Some(Self::Latitude),
            "lon" | "lng" | "long" | "longitude" | "ra" => Some(Self::Longitude),
            _ => None,
        }
    }

    fn by_name(column: &Column) -> Option<Self> {
        Self::called(&bare_name(column.name.as_ref()?))
    }

    /// The axis that a name such as `pickup_lon`, `lat_deg` or `decimalLatitude` stands for.
    fn by_part_of_name(column: &Column) -> Option<Self> {
        let name = column.name.as_ref()?;
        let lowercase = name.to_lowercase();
        let ending = ["latitude", "longitude"].into_iter().find(|end| lowercase.ends_with(end));
        let by_word = words_of(name).iter().rev().find_map(|word| Self::called(word));
        by_word.or_else(|| Self::called(ending?))
    }

    /// On a map, as in GeoParquet, `x` is the longitude.
    fn by_name_on_a_map(column: &Column) -> Option<Self> {
        match words_of(&bare_name(column.name.as_ref()?)).last()?.as_str() {
            "x" => Some(Self::Longitude),
            "y" => Some(Self::Latitude),
            _ => None,
        }
    }
}

/// Whether these are the names of just a latitude and a longitude in degrees, in either order. The
/// axis must end a name, as `lat_accel` and `lat_rad` are something else.
pub(crate) fn are_places<'a>(names: impl ExactSizeIterator<Item = Option<&'a str>>) -> bool {
    let axis = |name: Option<&str>| {
        let words = words_of(name?);
        Axis::called(
            words
                .iter()
                .rfind(|word| !["deg", "degrees", "dd", "wgs84"].contains(&word.as_str()))?,
        )
    };
    names.len() == 2 && matches!(Vec::from_iter(names.map(axis))[..], [Some(a), Some(b)] if a != b)
}

/// Whether the first of two names stands for a longitude, and the second for a latitude.
pub(crate) fn is_longitude_first(names: [&str; 2]) -> bool {
    let mut order = [0, 1];
    put_latitude_first(&names.map(Column::named), &mut order, Some(false)).is_ok() && order[0] == 1
}

pub(super) fn is_named_axis(column: &Column) -> bool {
    Axis::by_part_of_name(column).is_some()
}

/// The latitude and the longitude among some columns, if their names leave no doubt.
pub(super) fn find(columns: &[Column], among: &[usize]) -> Option<Vec<usize>> {
    [Axis::by_name, Axis::by_part_of_name].into_iter().find_map(|axis_of| {
        let only = |axis| {
            let mut found = among.iter().filter(|&&at| axis_of(&columns[at]) == Some(axis));
            found.next().copied().filter(|_| found.next().is_none())
        };
        Some(vec![only(Axis::Latitude)?, only(Axis::Longitude)?])
    })
}

/// Orders two columns by their names, or else as the user or earlier inputs had them. Without
/// names, the latitude is first. Gives a note on any guess.
pub(super) fn put_latitude_first(
    columns: &[Column],
    picked: &mut [usize],
    is_usually_swapped: Option<bool>,
) -> Result<Option<Message>> {
    let describe = |&index: &usize| columns[index].describe(index);
    require!(
        picked.len() == 2,
        "a place is a latitude and a longitude, but the coordinates are ",
        list(picked.iter().map(describe)),
        "\n  Choose the two, the latitude first, with ",
        Setting::Columns
    );
    let axes =
        |axis_of: fn(&Column) -> Option<Axis>| [0, 1].map(|at| axis_of(&columns[picked[at]]));
    let [first, second] = match axes(Axis::by_part_of_name) {
        [None, None] => axes(Axis::by_name_on_a_map),
        named => named,
    };
    let is_named = |&index: &usize| {
        columns[index].heading(index).name.is_some() && !columns[index].name_is_guess
    };
    let has_text = picked.iter().any(|&index| columns[index].holds_text);
    require!(
        first != second || is_usually_swapped.is_some() || has_text || !picked.iter().any(is_named),
        "the names do not say whether ",
        describe(&picked[0]),
        " or ",
        describe(&picked[1]),
        " is the latitude\n  Give the latitude first, as in ",
        Setting::Columns.to(format!("{},{}", picked[0] + 1, picked[1] + 1))
    );
    let is_swapped = first == Some(Axis::Longitude) || second == Some(Axis::Latitude);
    let is_swapped = if first == second { is_usually_swapped == Some(true) } else { is_swapped };
    if is_swapped {
        picked.swap(0, 1);
    }
    Ok((first == second).then(|| message!("taking ", describe(&picked[0]), " for the latitude")))
}
