//! Expressions, reductions and windows over streams of rows.
//!
//! A [`Source`] gives chunks of rows. Each command is a task on a chunk, with a native and an OpenCL
//! form, and a [`Runner`] runs it on whichever the user chose and hands back the results in order.

mod angles;
mod expression;
mod job;
mod missing;
mod piece;
pub(crate) mod reduce;
mod runner;
mod source;
mod spread;
mod task;
pub(crate) mod transform;
pub(crate) mod window;

pub(crate) use angles::Angles;
pub(crate) use expression::{Expression, Expressions};
pub(crate) use missing::Missing;
pub(crate) use runner::Runner;
pub(crate) use source::{Columns, Feed, Source};

/// Takes the rows of a result as they become ready.
pub(crate) type Sink<'a> = &'a mut dyn FnMut(ndarray::ArrayView2<f64>) -> anyhow::Result<()>;

/// Views values that lie row by row.
fn as_rows<T>(values: &[T], width: usize) -> ndarray::ArrayView2<'_, T> {
    let rows = values.len().checked_div(width).unwrap_or(0);
    ndarray::ArrayView2::from_shape((rows, width), values).expect("the shape comes from the length")
}
