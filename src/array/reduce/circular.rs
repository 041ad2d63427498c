//! Reduces periodic columns together with their cosines and sines.

use std::cell::Cell;
use std::collections::VecDeque;
use std::rc::Rc;

use anyhow::Result;

use super::{Line, Operation, Per, Reduction};
use crate::array::missing::is_missing;
use crate::array::source::{Columns, Feed, Source};
use crate::array::{Angles, Runner, Sink, as_rows};
use crate::control::{Setting, require};

struct Unwrapping {
    source: Source,
    angles: Angles,
    /// The width of the rows that this feed gives.
    width: usize,
    ready: VecDeque<f64>,
    missing: Rc<Cell<u64>>,
}

impl Feed for Unwrapping {
    fn read(&mut self, rows: usize, values: &mut Vec<f64>) -> Result<usize> {
        let Source { columns, rows: input, .. } = &mut self.source;
        let step = (rows * self.width).div_ceil(self.angles.width() * columns.layers);
        while self.ready.len() < rows * self.width
            && let Some(piece) = input.next(step)?
        {
            let given = columns.values(&piece);
            self.missing
                .update(|count| count + given.iter().filter(|x| is_missing(**x)).count() as u64);
            self.ready.extend(self.angles.widened(&given));
        }
        let count = rows.min(self.ready.len() / self.width);
        values.extend(self.ready.drain(..count * self.width));
        Ok(count)
    }
}

impl Reduction {
    /// As [`Self::run`], where some columns are periodic.
    pub(super) fn on_angles(
        &self,
        angles: &Angles,
        source: Source,
        runner: &mut Runner,
        sink: Sink,
    ) -> Result<(Vec<Line>, u64)> {
        let ranges = &angles.ranges;
        let spans_columns = matches!(self.per, Per::All | Per::Row);
        require!(
            !spans_columns || ranges.iter().all(|range| range[0] == ranges[0][0]),
            "a mean or a spread across columns needs one period for all\n  Pass ",
            Setting::Parameter("per").to("column"),
            ", or give ",
            Setting::Period,
            " a single value, with 0 for none"
        );
        require!(
            !spans_columns
                || !self
                    .operations
                    .iter()
                    .any(|own| matches!(own, Operation::Argmin | Operation::Argmax)),
            "across periodic columns, argmin and argmax do not go with a mean or a spread\n  Ask for them in a run of their own"
        );
        // The cosines and the sines must be kept apart, as columns of their own.
        let (per, layers) = match self.per {
            Per::All => (Per::Column, 1),
            Per::Row => (Per::Cell, ranges.len()),
            per => (per, source.columns.layers),
        };
        let mut results = angles.clone();
        results.ranges.truncate(if spans_columns { 1 } else { ranges.len() });
        let width = results.width();
        let missing = Rc::new(Cell::new(0));
        let columns =
            Columns::new(None, vec![String::new(); width], (1..=width).collect(), layers)?;
        let numbers = source.rows.numbers;
        let feed = Unwrapping {
            source,
            angles: angles.clone(),
            width: width * layers,
            ready: VecDeque::new(),
            missing: missing.clone(),
        };
        let source = Source::new(columns, feed, width * layers, numbers, Default::default());
        let plain = Self { per, angles: None, operations: angles.plain_operations(), ..*self };
        let columns = results.ranges.len();
        let (lines, _) = plain.on_lines(source, runner, &mut |rows| {
            sink(as_rows(
                &results.narrowed(&Vec::from_iter(rows.iter().copied())),
                columns * self.operations.len(),
            ))
        })?;
        Ok((
            results.narrowed(&lines.concat()).chunks(columns).map(<[f64]>::to_vec).collect(),
            missing.get(),
        ))
    }
}
