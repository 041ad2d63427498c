//! From NumPy's arrays to the library's, and back.

use clustering::bindings::{Matrix, Values};
use clustering::ndarray::ArrayView2;
use clustering::{ColumnValues, InputArray};
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;

#[derive(FromPyObject)]
enum Floats<'py> {
    Single(PyReadonlyArray2<'py, f32>),
    Double(PyReadonlyArray2<'py, f64>),
}

/// The class of this name in `_rows.py`.
#[derive(FromPyObject)]
pub struct Rows<'py> {
    values: Floats<'py>,
    names: Option<Vec<String>>,
    inputs: Vec<(String, usize)>,
    skipped_rows: Vec<u32>,
    time_steps: Vec<Option<f64>>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
}

/// Rows that can be used without the interpreter.
pub enum View<'a> {
    Single(InputArray<'a, f32>),
    Double(InputArray<'a, f64>),
}

/// Evaluates an expression on the array of a [`View`], in either precision.
macro_rules! either {
    ($view:ident => $work:expr) => {
        match $view {
            $crate::arrays::View::Single($view) => $work,
            $crate::arrays::View::Double($view) => $work,
        }
    };
}
pub(crate) use either;

impl Rows<'_> {
    pub fn view(&self) -> View<'_> {
        match &self.values {
            Floats::Single(values) => View::Single(self.describe(values.as_array())),
            Floats::Double(values) => View::Double(self.describe(values.as_array())),
        }
    }

    fn describe<'a, T>(&'a self, values: ArrayView2<'a, T>) -> InputArray<'a, T> {
        let mut array = InputArray::from(values);
        array.names = self.names.clone();
        array.trajectories = self.inputs.clone();
        array.time_steps = self.time_steps.clone();
        array.skipped_rows = self.skipped_rows.clone();
        array.weights = self.weights.as_ref().map(|own| own.as_slice().expect("a fresh copy"));
        array
    }
}

impl View<'_> {
    pub fn bytes(&self) -> usize {
        match self {
            Self::Single(array) => 4 * array.values.len(),
            Self::Double(array) => 8 * array.values.len(),
        }
    }

    pub fn is_weighted(&self) -> bool {
        let view = self;
        either!(view => view.weights.is_some())
    }
}

pub fn column_as_array(py: Python<'_>, column: ColumnValues) -> Bound<'_, PyAny> {
    match column {
        ColumnValues::Integers(values) => values.into_pyarray(py).into_any(),
        ColumnValues::Floats(values) => values.into_pyarray(py).into_any(),
    }
}

pub fn matrix_as_dict(py: Python<'_>, matrix: Matrix) -> PyResult<Bound<'_, PyDict>> {
    let dict = PyDict::new(py);
    match matrix.values {
        Values::Single(values) => dict.set_item("values", values.into_owned().into_pyarray(py))?,
        Values::Double(values) => dict.set_item("values", values.into_owned().into_pyarray(py))?,
    }
    dict.set_item("periods", matrix.periods)?;
    dict.set_item("names", matrix.names)?;
    dict.set_item("lengths", matrix.lengths)?;
    dict.set_item("skipped_rows", matrix.skipped_rows)?;
    dict.set_item("time_steps", matrix.time_steps)?;
    dict.set_item("biases", matrix.biases)?;
    Ok(dict)
}
