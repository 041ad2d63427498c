//! Windows on the host: one slider for each operation and column.

use anyhow::Result;
use ndarray::ArrayView2;
use rayon::prelude::*;

use super::aggregate::{Aggregate, Scatter, Total, WindowExtreme};
use super::slider::Slider;
use super::{ChunkStream, WindowReach, Windows};
use crate::array::Sink;
use crate::array::reduce::Operation;

/// One column of the result.
trait WindowColumn: Send {
    /// The answers that `rows` complete. With `None`, up to `most` of those left at the end.
    fn advance(&mut self, rows: Option<&[f64]>, most: usize) -> Vec<f64>;
}

struct SlidingColumn<'a, A> {
    slider: Slider<A>,
    operation: Operation,
    column: usize,
    width: usize,
    windows: &'a Windows,
}

impl<A: Aggregate> WindowColumn for SlidingColumn<'_, A> {
    fn advance(&mut self, rows: Option<&[f64]>, most: usize) -> Vec<f64> {
        let answer = |window: A| window.answer(self.operation, self.windows);
        let mut answers = Vec::with_capacity(rows.map_or(0, |rows| rows.len() / self.width));
        match rows {
            Some(rows) => {
                let values = rows.chunks_exact(self.width).map(|row| row[self.column]);
                answers.extend(values.filter_map(|value| self.slider.push(value)).map(answer));
            }
            None => {
                answers.extend(std::iter::from_fn(|| self.slider.drain()).take(most).map(answer))
            }
        }
        answers
    }
}

pub(super) fn run(
    windows: &Windows,
    reach: WindowReach,
    chunks: ChunkStream,
    sink: Sink,
) -> Result<()> {
    let ChunkStream { width, rows: most, next } = chunks;
    let mut lanes: Vec<Box<dyn WindowColumn>> = Vec::new();
    for &operation in &windows.operations {
        for column in 0..width {
            macro_rules! lane {
                ($aggregate:ty) => {{
                    let slider = Slider::<$aggregate>::new(reach);
                    Box::new(SlidingColumn { slider, operation, column, width, windows })
                }};
            }
            lanes.push(match operation {
                Operation::Var | Operation::Std => lane!(Scatter),
                Operation::Min => lane!(WindowExtreme<false>),
                Operation::Max => lane!(WindowExtreme<true>),
                _ => lane!(Total),
            });
        }
    }
    let mut advance = |rows: Option<&[f64]>| -> Result<usize> {
        let columns: Vec<_> = lanes.par_iter_mut().map(|lane| lane.advance(rows, most)).collect();
        let count = columns.first().map_or(0, Vec::len);
        sink(ArrayView2::from_shape((columns.len(), count), &columns.concat())?.t())?;
        Ok(count)
    };
    while let Some(rows) = next()? {
        advance(Some(&rows))?;
    }
    while advance(None)? > 0 {}
    Ok(())
}
