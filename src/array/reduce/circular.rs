//! The mean of angles, as the direction of the mean of their cosines and sines.

use std::cell::Cell;
use std::collections::VecDeque;
use std::rc::Rc;

use anyhow::Result;

use super::{Line, Per, Reduction};
use crate::array::missing::is_missing;
use crate::array::source::{Columns, Feed, Source};
use crate::array::{Runner, Sink, as_rows, unwrapped};
use crate::control::{Setting, require};
use crate::points::Circles;

struct Unwrapping {
    source: Source,
    circles: Circles,
    /// The width of the rows that this feed gives.
    width: usize,
    ready: VecDeque<f64>,
    missing: Rc<Cell<u64>>,
}

impl Feed for Unwrapping {
    fn read(&mut self, rows: usize, values: &mut Vec<f64>) -> Result<usize> {
        let Source { columns, rows: input } = &mut self.source;
        let step = (rows * self.width).div_ceil(self.circles.width() * columns.layers);
        while self.ready.len() < rows * self.width
            && let Some(piece) = input.next(step)?
        {
            let given = columns.values(&piece);
            self.missing
                .update(|count| count + given.iter().filter(|x| is_missing(**x)).count() as u64);
            self.ready.extend(unwrapped(&self.circles, &given));
        }
        let count = rows.min(self.ready.len() / self.width);
        values.extend(self.ready.drain(..count * self.width));
        Ok(count)
    }
}

impl Reduction {
    /// As [`Self::run`], for a reduction of just the mean.
    pub(super) fn on_circles(
        &self,
        circles: &Circles,
        source: Source,
        runner: &mut Runner,
        sink: Sink,
    ) -> Result<(Vec<Line>, u64)> {
        let Circles(periods) = circles;
        let spans_columns = matches!(self.per, Per::All | Per::Row);
        require!(
            !spans_columns || periods.iter().all(|&period| period == periods[0]),
            "a mean across columns needs one period for all\n  Give ",
            Setting::Period,
            " a single value"
        );
        // The cosines must be kept apart from the sines, as two columns.
        let (per, layers) = match self.per {
            Per::All => (Per::Column, 1),
            Per::Row => (Per::Cell, periods.len()),
            per => (per, source.columns.layers),
        };
        let results = if spans_columns { Circles(vec![periods[0]]) } else { circles.clone() };
        let width = results.width();
        let missing = Rc::new(Cell::new(0));
        let columns =
            Columns::new(None, vec![String::new(); width], (1..=width).collect(), layers)?;
        let circles = circles.clone();
        let ready = VecDeque::new();
        let feed =
            Unwrapping { source, circles, width: width * layers, ready, missing: missing.clone() };
        let source =
            Source::new(columns, feed, width * layers, Default::default(), Default::default());
        let plain = Self { per, circles: None, operations: self.operations.clone(), ..*self };
        let (lines, _) = plain.on_lines(source, runner, &mut |rows| {
            sink(as_rows(&results.wrap(rows.iter().copied()), results.0.len()))
        })?;
        Ok((lines.into_iter().map(|line| results.wrap(line)).collect(), missing.get()))
    }
}
