//! What a column is called.

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Heading {
    pub(crate) name: Option<String>,
    /// The column's position in its file, from 1.
    pub(crate) position: usize,
}

impl Heading {
    pub(crate) fn unnamed(position: usize) -> Self {
        Self { name: None, position }
    }

    /// The heading of a column in a file. Our own files give an unnamed column its [`Self::label`],
    /// which is not taken for a name.
    pub(crate) fn read(label: Option<&str>, position: usize) -> Self {
        let name = label.filter(|label| *label != Self::unnamed(position).label());
        Self { name: name.map(|name| without_marker(name).to_owned()), position }
    }

    /// Whether this is called as `other` is, but with the next number.
    pub(crate) fn is_numbered_after(&self, other: &Self) -> bool {
        let parts = |own: &Self| {
            let (digits, stem): (String, String) =
                own.label().chars().partition(char::is_ascii_digit);
            Some((u64::from(digits.parse::<u32>().ok()?), stem))
        };
        parts(other).zip(parts(self)).is_some_and(|(a, b)| a.0 + 1 == b.0 && a.1 == b.1)
    }

    /// The column's name for a header or a message.
    pub(crate) fn label(&self) -> String {
        self.name.clone().unwrap_or_else(|| format!("column {}", self.position))
    }
}

/// Matches a name as a user may write it: in another case, or without its unit.
pub(crate) fn is_short_for(written: &str, name: &str) -> bool {
    [name, without_unit(name)].iter().any(|name| name.eq_ignore_ascii_case(without_marker(written)))
}

/// Whether two files give a column the same name. Its case may differ, and one may leave off its unit.
pub(crate) fn are_same_name(a: &str, b: &str) -> bool {
    is_short_for(a, b) || is_short_for(b, a)
}

/// A name in lower case and without its unit.
pub(crate) fn bare_name(name: &str) -> String {
    without_unit(name).to_lowercase()
}

/// The words of a name in lower case, as `pickup_lon` and `pickupLon` both have two.
pub(crate) fn words_of(name: &str) -> Vec<String> {
    let characters = Vec::from_iter(name.chars());
    let humps = characters.chunk_by(|a, b| !(a.is_lowercase() && b.is_uppercase()));
    let words =
        humps.flat_map(|hump| hump.split(|c| !c.is_alphanumeric())).filter(|word| !word.is_empty());
    words.map(|word| String::from_iter(word).to_lowercase()).collect()
}

/// Strips a unit or an index: "Time (ps)" becomes "Time", and "dipole[2]" becomes "dipole".
pub(crate) fn without_unit(name: &str) -> &str {
    name.split(['(', '[']).next().unwrap_or(name).trim()
}

/// Strips the `//` with which CloudCompare starts its line of names.
pub(crate) fn without_marker(name: &str) -> &str {
    name.strip_prefix("//").unwrap_or(name)
}
