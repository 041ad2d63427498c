//! Rows as the user gave them, and the one definition of the distance between two.

use ndarray::ArrayView2;

#[derive(Clone, Copy)]
enum Values<'a> {
    Single(&'a [f32]),
    Double(&'a [f64]),
}

/// A row-major matrix of finite values.
#[derive(Clone, Copy)]
pub(crate) struct Points<'a> {
    values: Values<'a>,
    columns: usize,
}

impl<'a> From<ArrayView2<'a, f32>> for Points<'a> {
    fn from(view: ArrayView2<'a, f32>) -> Self {
        let values = Values::Single(view.to_slice().expect("rows are in standard layout"));
        Self { values, columns: view.ncols() }
    }
}

impl<'a> From<ArrayView2<'a, f64>> for Points<'a> {
    fn from(view: ArrayView2<'a, f64>) -> Self {
        let values = Values::Double(view.to_slice().expect("rows are in standard layout"));
        Self { values, columns: view.ncols() }
    }
}

impl<'a> Points<'a> {
    pub(crate) fn columns(&self) -> usize {
        self.columns
    }

    pub(crate) fn rows(&self) -> usize {
        self.bytes().len() / self.row_bytes()
    }

    pub(crate) fn is_single(&self) -> bool {
        matches!(self.values, Values::Single(_))
    }

    pub(crate) fn bytes(&self) -> &'a [u8] {
        match self.values {
            Values::Single(values) => bytemuck::cast_slice(values),
            Values::Double(values) => bytemuck::cast_slice(values),
        }
    }

    pub(crate) fn row_bytes(&self) -> usize {
        self.columns * if self.is_single() { 4 } else { 8 }
    }

    pub(crate) fn stored_row(&self, row: usize) -> &'a [u8] {
        &self.bytes()[row * self.row_bytes()..][..self.row_bytes()]
    }

    #[inline(always)]
    pub(crate) fn value(&self, row: usize, column: usize) -> f64 {
        match self.values {
            Values::Single(values) => values[row * self.columns + column].into(),
            Values::Double(values) => values[row * self.columns + column],
        }
    }

    /// Writes up to `LANES` rows as `lanes[column][lane]`.
    #[inline(always)]
    pub(super) fn transpose<const LANES: usize>(&self, rows: &[u32], lanes: &mut [[f64; LANES]]) {
        #[inline(always)]
        fn copy<T: Copy + Into<f64>, const LANES: usize>(
            values: &[T],
            rows: &[u32],
            lanes: &mut [[f64; LANES]],
        ) {
            let columns = lanes.len();
            for (lane, &row) in (0..LANES).zip(rows) {
                for (column, &value) in
                    lanes.iter_mut().zip(&values[row as usize * columns..][..columns])
                {
                    column[lane] = value.into();
                }
            }
        }
        match self.values {
            Values::Single(values) => copy(values, rows, lanes),
            Values::Double(values) => copy(values, rows, lanes),
        }
    }

    /// The contract. `exact_distance_squared` in `kernels/filter.cl` is its twin.
    pub(crate) fn distance_squared(
        &self,
        row: usize,
        others: &Points,
        other: usize,
        periods: &[f64],
    ) -> f64 {
        let mut total = 0.0;
        for (column, &period) in periods.iter().enumerate() {
            let mut step = (self.value(row, column) - others.value(other, column)).abs();
            if period > 0.0 {
                if step >= period {
                    step %= period;
                }
                step = step.min(period - step);
            }
            total += step * step;
        }
        total
    }
}
