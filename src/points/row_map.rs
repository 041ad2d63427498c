//! Which rows of the inputs were used.
//!
//! Each row of the stacked inputs has a *number*. Each chosen row gets a *line* in the output. The
//! lines that miss no value are the *rows* that the work is done on.

use super::{RowRange, Trajectories};

/// A separate trajectory: an input, a set of an `.xvg` file, or an array of an `.npz` file. Saved
/// directories hold the names of these fields.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) struct InputPart {
    pub(crate) name: String,
    pub(crate) rows: usize,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct RowMap {
    /// The inputs, each with the count of all rows that were read from it.
    inputs: Vec<InputPart>,
    /// For each input, the number after that of its last row.
    ends: Vec<u64>,
    range: RowRange,
    /// The skipped lines in ascending order, each with the count of the rows before it.
    skipped_rows: Vec<(u32, u32)>,
}

impl RowMap {
    /// `skipped_rows` are the lines that were left out, rising.
    pub(crate) fn new(inputs: Vec<InputPart>, range: RowRange, skipped_rows: Vec<u32>) -> Self {
        let ends = inputs.iter().scan(0_u64, |end, input| {
            *end = end.saturating_add(input.rows as u64);
            Some(*end)
        });
        let skipped_rows =
            skipped_rows.into_iter().zip(0..).map(|(line, earlier)| (line, line - earlier));
        Self { ends: ends.collect(), inputs, range, skipped_rows: skipped_rows.collect() }
    }

    /// One input, all of whose rows are used.
    pub(crate) fn whole(name: &str, rows: usize) -> Self {
        Self::new(vec![InputPart { name: name.to_owned(), rows }], RowRange::default(), Vec::new())
    }

    /// The same lines, with all but these rows left out. The rows rise.
    pub(crate) fn only(&self, rows: &[u32]) -> Self {
        let mut kept = rows.iter().map(|&row| self.line_of(row as usize) as u32).peekable();
        let skipped = (0..self.lines() as u32).filter(|line| kept.next_if_eq(line).is_none());
        Self::new(self.inputs.clone(), self.range, skipped.collect())
    }

    pub(crate) fn inputs(&self) -> &[InputPart] {
        &self.inputs
    }

    pub(crate) fn range(&self) -> RowRange {
        self.range
    }

    pub(crate) fn skipped_rows(&self) -> impl Iterator<Item = u32> {
        self.skipped_rows.iter().map(|skipped| skipped.0)
    }

    /// Returns true if numbers, lines and rows are the same.
    pub(crate) fn is_whole(&self) -> bool {
        self.range.is_prefix() && self.skipped_rows.is_empty()
    }

    /// The count of rows in the inputs, chosen or not.
    pub(crate) fn read(&self) -> u64 {
        self.ends.last().copied().unwrap_or(0)
    }

    pub(crate) fn lines(&self) -> usize {
        self.range.before(self.read()) as usize
    }

    pub(crate) fn rows(&self) -> usize {
        self.lines() - self.skipped_rows.len()
    }

    fn rows_before(&self, line: usize) -> usize {
        line - self.skipped_rows.partition_point(|skipped| (skipped.0 as usize) < line)
    }

    #[inline]
    pub(crate) fn row_on(&self, line: usize) -> Option<usize> {
        let found = self.skipped_rows.binary_search_by_key(&line, |skipped| skipped.0 as usize);
        found.err().map(|earlier| line - earlier)
    }

    #[inline]
    pub(crate) fn line_of(&self, row: usize) -> usize {
        row + self.skipped_rows.partition_point(|skipped| skipped.1 as usize <= row)
    }

    #[inline]
    pub(crate) fn number(&self, row: usize) -> u64 {
        self.range.number(self.line_of(row) as u64)
    }

    /// The inverse of [`Self::number`].
    pub(crate) fn row_numbered(&self, number: u64) -> Option<usize> {
        let line = self.range.before(number);
        let is_chosen = line < self.lines() as u64 && self.range.number(line) == number;
        self.row_on(line as usize).filter(|_| is_chosen)
    }

    /// The index of a line's input, and its number within that.
    pub(crate) fn origin(&self, line: usize) -> (usize, u64) {
        let number = self.range.number(line as u64);
        let input = self.ends.partition_point(|&end| end <= number);
        (input, number - (self.ends[input] - self.inputs[input].rows as u64))
    }

    /// How many lines each input has.
    pub(crate) fn lengths(&self) -> Vec<usize> {
        let lines = |(input, &end): (&InputPart, &u64)| {
            (self.range.before(end) - self.range.before(end - input.rows as u64)) as usize
        };
        self.inputs.iter().zip(&self.ends).map(lines).collect()
    }

    /// The trajectories of the lines, skipped ones included.
    pub(crate) fn line_trajectories(&self) -> Trajectories {
        Trajectories::new(self.lengths())
    }

    /// The inputs that have rows in use, each with the count of those rows.
    pub(crate) fn sources(&self) -> Vec<InputPart> {
        let before = |number| self.rows_before(self.range.before(number) as usize);
        let used = self.inputs.iter().zip(&self.ends).map(|(input, &end)| InputPart {
            name: input.name.clone(),
            rows: before(end) - before(end - input.rows as u64),
        });
        used.filter(|source| source.rows > 0).collect()
    }

    /// The trajectories of the rows. The rows on both sides of a skipped line are adjacent.
    pub(crate) fn trajectories(&self) -> Trajectories {
        Trajectories::new(self.sources().iter().map(|source| source.rows))
    }

    /// Names a row or a cell of arrays, as their owner would index it.
    pub(crate) fn subscript(&self, row: usize, column: Option<usize>) -> String {
        let (input, frame) = self.origin(self.line_of(row));
        let column = column.map(|column| format!(", {column}")).unwrap_or_default();
        format!("{}[{frame}{column}]", self.inputs[input].name)
    }

    /// A value for each line, from its row if it has one.
    pub(crate) fn by_line<T>(&self, value: impl Fn(Option<usize>) -> T) -> impl Iterator<Item = T> {
        (0..self.lines()).map(move |line| value(self.row_on(line)))
    }
}
