//! Reads numbers in any layout as one column, as moldyn/Clustering reads its files of states.

use anyhow::{Result, bail};

use super::lines::Lines;
use super::number::Marks;
use crate::control::{Control, note};
use crate::table::columns::{Column, quote};
use crate::table::{Block, Input, KeptCells, Origin};

const BLOCK_VALUES: usize = 1 << 16;

pub(crate) struct NumberList {
    lines: Lines,
    pub(in crate::table) columns: [Column; 1],
    pub(in crate::table) comments: Vec<String>,
    /// True if `lines` stands on a line whose numbers have not been handed out.
    is_pending: bool,
    line_count: usize,
    value_count: usize,
    control: Control,
}

impl NumberList {
    pub(in crate::table) fn open(input: Input, name: &str, control: &Control) -> Result<Self> {
        let mut lines = Lines::new(input, name.to_string())?;
        let mut comments = Vec::new();
        let is_pending =
            lines.advance(|line| comments.push(String::from_utf8_lossy(line).into()))?;
        let columns = [Column::default()];
        let control = control.clone();
        Ok(Self { lines, columns, comments, is_pending, line_count: 0, value_count: 0, control })
    }

    pub(in crate::table) fn next_block(&mut self) -> Result<Option<Block>> {
        let mut values = Vec::new();
        let mut runs = Vec::new();
        while self.is_pending && values.len() < BLOCK_VALUES {
            for field in self.lines.fields() {
                let Some(value) = Marks::POINT.read(field) else {
                    let shown = quote(&String::from_utf8_lossy(field));
                    bail!(
                        "{}: {shown} is not a number\n  Mend or remove the line",
                        self.lines.place()
                    );
                };
                runs.push((values.len(), self.lines.number));
                values.push(value);
            }
            self.line_count += 1 + self.lines.take_digit_lines(&mut values);
            self.is_pending = self
                .lines
                .advance(|line| self.comments.push(String::from_utf8_lossy(line).into()))?;
        }
        self.value_count += values.len();
        if values.is_empty() {
            let name = &self.lines.name;
            let count = self.value_count;
            if (2..count).contains(&self.line_count) {
                self.control.note(note!(SuspectInput: "{name} has several values on a line; reading all {count} as one column"));
            }
            return Ok(None);
        }
        let origin = Origin::of_lines(self.lines.name.as_str().into(), runs);
        Ok(Some(Block { values, columns: 1, kept: KeptCells::default(), set: 0, origin }))
    }
}
