//! Tells the latitude from the longitude.

use anyhow::Result;

use crate::control::{Message, Setting, message, require};
use crate::points::without_unit;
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
        Self::called(&without_unit(column.name.as_ref()?).to_lowercase())
    }

    /// The axis that a name such as `pickup_lon`, `lat_deg` or `decimalLatitude` stands for.
    fn by_part_of_name(column: &Column) -> Option<Self> {
        let name = column.name.as_ref()?.to_lowercase();
        let ending = ["latitude", "longitude"].into_iter().filter(|end| name.ends_with(end));
        name.rsplit(|c: char| !c.is_alphanumeric()).chain(ending).find_map(Self::called)
    }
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

/// Orders two columns by their names, or else as earlier inputs had them. Gives a note on any guess.
pub(super) fn put_latitude_first(
    columns: &[Column],
    picked: &mut [usize],
    is_usually_swapped: bool,
) -> Result<Option<Message>> {
    let describe = |&index: &usize| columns[index].describe(index);
    require!(
        picked.len() == 2,
        "a place is a latitude and a longitude, but the coordinates are ",
        list(picked.iter().map(describe)),
        "\n  Choose the two, the latitude first, with ",
        Setting::Columns
    );
    let [first, second] = [0, 1].map(|at| Axis::by_part_of_name(&columns[picked[at]]));
    let is_swapped = first == Some(Axis::Longitude) || second == Some(Axis::Latitude);
    let is_swapped = if first == second { is_usually_swapped } else { is_swapped };
    if is_swapped {
        picked.swap(0, 1);
    }
    Ok((first == second).then(|| message!("taking ", describe(&picked[0]), " for the latitude")))
}
