//! Numbers in any layout, as one column. That is how moldyn/Clustering reads its files of states.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::Lines;
use super::number::{Marks, Reading};
use crate::control::{Control, note};
use crate::table::block::Places;
use crate::table::columns::{Column, quote};
use crate::table::{Block, Input, KeptCells, Origin};

const BLOCK_VALUES: usize = 1 << 16;

pub(crate) struct NumberList {
    lines: Lines,
    name: Arc<str>,
    pub(in crate::table) columns: [Column; 1],
    pub(in crate::table) comments: Vec<String>,
    /// Whether `lines` stands on a line whose numbers have not been handed out.
    is_pending: bool,
    line_count: usize,
    value_count: usize,
    control: Control,
}

impl NumberList {
    pub(in crate::table) fn open(input: Input, name: Arc<str>, control: &Control) -> Result<Self> {
        let mut lines = Lines::new(input, name.to_string())?;
        let mut comments = Vec::new();
        let is_pending =
            lines.advance(|line| comments.push(String::from_utf8_lossy(line).into()))?;
        let columns = [Column::default()];
        let control = control.clone();
        Ok(Self {
            lines,
            name,
            columns,
            comments,
            is_pending,
            line_count: 0,
            value_count: 0,
            control,
        })
    }

    pub(in crate::table) fn next_block(&mut self) -> Result<Option<Block>> {
        let (mut values, mut runs) = (Vec::new(), Vec::new());
        while self.is_pending && values.len() < BLOCK_VALUES {
            for field in self.lines.fields() {
                let value = match Marks::POINT.read(field) {
                    Reading::Number(value) => Some(value),
                    Reading::Missing => Some(f64::NAN),
                    Reading::Text => None,
                };
                let shown = || quote(&String::from_utf8_lossy(field));
                let refusal = || {
                    format!(
                        "{}: {} is not a number\n  Mend or remove the line",
                        self.lines.place(),
                        shown()
                    )
                };
                runs.push((values.len(), self.lines.number));
                values.push(value.with_context(refusal)?);
            }
            self.line_count += 1 + self.lines.take_digit_lines(&mut values);
            self.is_pending = self
                .lines
                .advance(|line| self.comments.push(String::from_utf8_lossy(line).into()))?;
        }
        self.value_count += values.len();
        if values.is_empty() {
            let (name, count) = (&self.name, self.value_count);
            if (2..count).contains(&self.line_count) {
                self.control.note(note!(SuspectInput: "{name} has several values on a line; reading all {count} as one column"));
            }
            return Ok(None);
        }
        let origin = Origin { file: self.name.clone(), places: Places::Lines(runs) };
        Ok(Some(Block { values, columns: 1, kept: KeptCells::default(), set: 0, origin }))
    }
}
