//! What a column is called.

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Heading {
    pub(crate) name: Option<String>,
    /// In its file, from 1.
    pub(crate) position: usize,
}

impl Heading {
    pub(crate) fn unnamed(position: usize) -> Self {
        Self { name: None, position }
    }

    /// For a column of a file. One that we wrote has the [`Self::label`] of a column with no name.
    pub(crate) fn read(label: Option<&str>, position: usize) -> Self {
        let name = label.filter(|label| *label != Self::unnamed(position).label());
        Self { name: name.map(|name| without_marker(name).to_owned()), position }
    }

    /// For a header or a message.
    pub(crate) fn label(&self) -> String {
        self.name.clone().unwrap_or_else(|| format!("column {}", self.position))
    }
}

/// A user may write a name in another case, and leave off its unit.
pub(crate) fn is_short_for(written: &str, name: &str) -> bool {
    [name, without_unit(name)].iter().any(|name| name.eq_ignore_ascii_case(without_marker(written)))
}

/// "Time" for "Time (ps)", and "dipole" for "dipole[2]".
pub(crate) fn without_unit(name: &str) -> &str {
    name.split(['(', '[']).next().unwrap_or(name).trim()
}

/// CloudCompare starts its line of names with `//`.
pub(crate) fn without_marker(name: &str) -> &str {
    name.strip_prefix("//").unwrap_or(name)
}
