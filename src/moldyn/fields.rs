//! Parses and checks the numbers in a file, with errors that say what each stands for.

use anyhow::{Result, anyhow};

use crate::kinetics::State;
use crate::table::Lines;

/// The fields of the current line. Fails unless there is one for each of the `names`.
pub(super) fn fields_of<'a, const N: usize>(
    lines: &'a Lines,
    names: [&str; N],
) -> Result<[&'a [u8]; N]> {
    Vec::from_iter(lines.fields().take(N + 1)).try_into().map_err(|_| {
        let found = lines.fields().count();
        anyhow!("{}: expected {N} values ({}), found {found}", lines.place(), names.join(" "))
    })
}

/// What a number in a file stands for, and which values that allows.
pub(super) struct FieldType<T> {
    pub(super) name: &'static str,
    pub(super) rule: &'static str,
    pub(super) convert: fn(f64) -> Option<T>,
}

impl<T> FieldType<T> {
    pub(super) fn parse(&self, lines: &Lines, field: &[u8]) -> Result<T> {
        Lines::number_in(field).and_then(self.convert).ok_or_else(|| {
            let shown: String = String::from_utf8_lossy(field).chars().take(40).collect();
            self.error(&lines.place(), &format!("{shown:?}"))
        })
    }

    pub(super) fn error(&self, place: &str, found: &str) -> anyhow::Error {
        anyhow!("{place}: {found} is not {}\n  It must be {}", self.name, self.rule)
    }
}

pub(super) const STATE: FieldType<State> = FieldType {
    name: "a state",
    rule: "a whole number from 0 to 4294967295",
    convert: whole_number,
};

/// Converts a float that is a whole number, as NumPy saves a 3 as `3.000000e+00`.
pub(super) fn whole_number(value: f64) -> Option<u32> {
    let whole = value as u32;
    (f64::from(whole) == value).then_some(whole)
}
