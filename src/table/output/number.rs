//! How numbers are written.

use ndarray::ArrayView2;

use super::Field;
use crate::points::push_float;

/// A type that [`super::Output`] can write.
pub(crate) trait Number: Copy + Sync {
    fn push_text(self, text: &mut Vec<u8>);

    fn field(rows: ArrayView2<'_, Self>) -> Field<'_>;
}

fn copy<T: Copy + Into<U>, U>(rows: &ArrayView2<T>, row: usize, cells: &mut [U]) -> bool {
    cells.iter_mut().enumerate().for_each(|(column, cell)| *cell = rows[[row, column]].into());
    true
}

impl Number for f64 {
    fn push_text(self, text: &mut Vec<u8>) {
        push_float(text, self);
    }

    fn field(rows: ArrayView2<'_, Self>) -> Field<'_> {
        Field::Floats(rows.ncols(), Box::new(move |row, cells| copy(&rows, row, cells)))
    }
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Number for $integer {
            fn push_text(self, text: &mut Vec<u8>) {
                text.extend_from_slice(itoa::Buffer::new().format(self).as_bytes());
            }

            fn field(rows: ArrayView2<'_, Self>) -> Field<'_> {
                Field::Integers(rows.ncols(), Box::new(move |row, cells| copy(&rows, row, cells)))
            }
        }
    )*};
}

integers!(u32, i64);
