//! Cells that are copied from the input to the output, as text, so that nothing is rounded.

/// What a file says its cells are. Parquet output keeps that.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum CellType {
    #[default]
    Text,
    /// Of no one stated type.
    Number,
    Bytes,
    /// Written as `[1, 2]`.
    List(&'static CellType),
    Boolean,
    Integer {
        bits: i8,
        is_signed: bool,
    },
    Single,
    Double,
    Decimal {
        scale: i32,
        precision: i32,
    },
    Date,
    /// Counted in seconds to this many decimals.
    Timestamp {
        decimals: u32,
        is_utc: bool,
    },
}

impl CellType {
    pub(super) const LONG: Self = Self::Integer { bits: 64, is_signed: true };

    /// For a column whose cells come from two files.
    pub(super) fn shared_with(self, other: Self) -> Self {
        let is_number =
            |own| matches!(own, Self::Number | Self::Integer { .. } | Self::Single | Self::Double);
        match self {
            _ if self == other || self == Self::Number => self,
            _ if is_number(self) && is_number(other) => Self::Number,
            _ => Self::Text,
        }
    }

    pub(super) fn in_list(self) -> Self {
        Self::List(match self {
            Self::Single => &Self::Single,
            Self::Double => &Self::Double,
            Self::Integer { .. } => &Self::LONG,
            _ => &Self::Text,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Cell<'a> {
    pub(crate) text: &'a [u8],
    /// It may have text all the same, such as `NA`.
    pub(crate) is_missing: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Cells {
    bytes: Vec<u8>,
    /// Twice the end of each, plus 1 if it is missing.
    marks: Vec<usize>,
}

impl Cells {
    pub(super) fn len(&self) -> usize {
        self.marks.len()
    }

    pub(super) fn memory(&self) -> usize {
        self.bytes.capacity() + size_of::<usize>() * self.marks.capacity()
    }

    pub(super) fn push_with(&mut self, is_missing: bool, write: impl FnOnce(&mut Vec<u8>)) {
        write(&mut self.bytes);
        self.marks.push(2 * self.bytes.len() + usize::from(is_missing));
    }

    pub(super) fn push(&mut self, cell: Cell) {
        self.push_with(cell.is_missing, |bytes| bytes.extend_from_slice(cell.text));
    }

    pub(super) fn get(&self, index: usize) -> Cell<'_> {
        let (start, mark) = (self.start(index), self.marks[index]);
        Cell { text: &self.bytes[start..mark / 2], is_missing: mark % 2 == 1 }
    }

    pub(super) fn truncate(&mut self, count: usize) {
        self.bytes.truncate(self.start(count));
        self.marks.truncate(count);
    }

    fn start(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |before| self.marks[before] / 2)
    }
}

/// Columns of the input that go before the results.
#[derive(Clone, Debug, Default)]
pub(crate) struct Kept {
    pub(crate) names: Vec<String>,
    pub(super) types: Vec<CellType>,
    /// Line by line.
    pub(super) cells: Cells,
}

impl Kept {
    pub(crate) fn cell(&self, line: usize, column: usize) -> Cell<'_> {
        self.cells.get(line * self.names.len() + column)
    }
}
