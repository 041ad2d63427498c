//! `clustering._native`: converts arguments and results, and lets go of the interpreter in between.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;

use clustering::ErrorKind;
use clustering::bindings::{self, Argument, Failure, Fit, Matrix, Sums, Table, Values};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;

type Array<'py, T> = Bound<'py, PyArray1<T>>;
type Dict<'py> = Bound<'py, PyDict>;

#[derive(FromPyObject)]
enum Floats<'py> {
    Single(PyReadonlyArray2<'py, f32>),
    Double(PyReadonlyArray2<'py, f64>),
}

#[derive(FromPyObject)]
struct Rows<'py> {
    values: Floats<'py>,
    names: Option<Vec<String>>,
    inputs: Vec<(String, usize)>,
    skipped_rows: Vec<u32>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
}

impl Rows<'_> {
    fn view(&self) -> bindings::Rows<'_> {
        let values = match &self.values {
            Floats::Single(values) => Matrix::Single(values.as_array()),
            Floats::Double(values) => Matrix::Double(values.as_array()),
        };
        let (names, inputs, skipped_rows) =
            (self.names.clone(), self.inputs.clone(), self.skipped_rows.clone());
        let weights =
            self.weights.as_ref().map(|weights| weights.as_slice().expect("a fresh copy"));
        bindings::Rows { values, names, inputs, skipped_rows, weights }
    }
}

fn detached<T: Send>(py: Python, work: impl FnOnce() -> Result<T, Failure> + Send) -> PyResult<T> {
    py.detach(work).map_err(|Failure { kind, io_kind, message }| match (kind, io_kind) {
        (ErrorKind::Memory, _) => PyMemoryError::new_err(message),
        (_, Some(kind)) => std::io::Error::new(kind, message).into(),
        (ErrorKind::Invalid, _) => PyValueError::new_err(message),
        _ => PyRuntimeError::new_err(message),
    })
}

macro_rules! dict {
    ($py:ident; $($name:ident),*; $($array:ident),*) => {{
        let dict = PyDict::new($py);
        $(dict.set_item(stringify!($name), $name)?;)*
        $(dict.set_item(stringify!($array), $array.into_pyarray($py))?;)*
        Ok(dict)
    }};
}

fn sums_as_array(py: Python<'_>, sums: Sums) -> Bound<'_, PyAny> {
    match sums {
        Sums::Counts(counts) => counts.into_pyarray(py).into_any(),
        Sums::Weights(weights) => weights.into_pyarray(py).into_any(),
    }
}

fn table_as_dict(py: Python<'_>, table: Table) -> PyResult<Dict<'_>> {
    let Table { values, periods, names, lengths, skipped_rows } = table;
    let values = match values {
        Values::Single(values) => values.into_owned().into_pyarray(py).into_any(),
        Values::Double(values) => values.into_owned().into_pyarray(py).into_any(),
    };
    dict!(py; values, periods, names, lengths, skipped_rows;)
}

fn fit_as_dict(py: Python<'_>, fit: Fit) -> PyResult<Dict<'_>> {
    let Fit {
        model,
        method,
        settings,
        labels,
        free_energies,
        populations,
        core_rows,
        probabilities,
        outlier_scores,
        barriers,
        shares,
    } = fit;
    let (model, populations) = (Model(model), sums_as_array(py, populations));
    dict!(py; model, method, settings, populations;
        labels, free_energies, core_rows, probabilities, outlier_scores, barriers, shares)
}

#[pyclass(frozen, module = "clustering._native")]
struct Model(bindings::Model);

#[pyclass(frozen, module = "clustering._native")]
struct Call(bindings::Call);

#[pymethods]
impl Call {
    #[new]
    fn new(arguments: HashMap<String, (String, Option<(String, String)>)>) -> Self {
        let named =
            arguments.into_iter().map(|(key, (name, value))| (key, Argument { name, value }));
        Self(bindings::Call::new(named.collect()))
    }

    fn cancel(&self) {
        self.0.cancel();
    }

    fn progress(&self) -> (String, f64) {
        self.0.progress()
    }

    fn take_notes(&self) -> Vec<(String, String)> {
        self.0.take_notes()
    }

    fn devices(&self, py: Python) -> PyResult<String> {
        detached(py, || self.0.devices())
    }

    fn read<'py>(&self, py: Python<'py>, paths: Vec<PathBuf>) -> PyResult<Dict<'py>> {
        table_as_dict(py, detached(py, || self.0.read(&paths))?)
    }

    fn pops<'py>(
        &self,
        py: Python<'py>,
        rows: Rows,
        queries: Option<Rows>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (rows, queries) = (rows.view(), queries.as_ref().map(Rows::view));
        Ok(sums_as_array(py, detached(py, || self.0.pops(&rows, queries.as_ref()))?))
    }

    fn lump<'py>(&self, py: Python<'py>, states: Rows) -> PyResult<Array<'py, i64>> {
        let states = states.view();
        Ok(detached(py, || self.0.lump(&states))?.into_pyarray(py))
    }

    fn timescales<'py>(&self, py: Python<'py>, states: Rows) -> PyResult<Array<'py, f64>> {
        let states = states.view();
        Ok(detached(py, || self.0.timescales(&states))?.into_pyarray(py))
    }

    fn transition_matrix<'py>(
        &self,
        py: Python<'py>,
        states: Rows,
    ) -> PyResult<(Array<'py, f64>, Array<'py, i64>)> {
        let states = states.view();
        let (matrix, kept) = detached(py, || self.0.transition_matrix(&states))?;
        Ok((matrix.into_pyarray(py), kept.into_pyarray(py)))
    }

    fn knn<'py>(
        &self,
        py: Python<'py>,
        rows: Rows,
        queries: Option<Rows>,
    ) -> PyResult<(Array<'py, f64>, Array<'py, i64>)> {
        let (rows, queries) = (rows.view(), queries.as_ref().map(Rows::view));
        let (distances, others) = detached(py, || self.0.knn(&rows, queries.as_ref()))?;
        Ok((distances.into_pyarray(py), others.into_pyarray(py)))
    }

    fn fit<'py>(
        &self,
        py: Python<'py>,
        method: &str,
        rows: Rows,
        written: String,
    ) -> PyResult<Dict<'py>> {
        let rows = rows.view();
        fit_as_dict(py, detached(py, || self.0.fit(method, &rows, written))?)
    }

    fn load<'py>(&self, py: Python<'py>, directory: PathBuf) -> PyResult<(Dict<'py>, Dict<'py>)> {
        let (fit, table) = detached(py, || self.0.load(&directory))?;
        Ok((fit_as_dict(py, fit)?, table_as_dict(py, table)?))
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        model: &Model,
        known: Rows,
        new: Rows,
    ) -> PyResult<Array<'py, i64>> {
        let (known, new) = (known.view(), new.view());
        Ok(detached(py, || self.0.predict(&model.0, &known, &new))?.into_pyarray(py))
    }

    fn save(&self, py: Python, model: &Model, rows: Rows, directory: PathBuf) -> PyResult<()> {
        let rows = rows.view();
        detached(py, || self.0.save(&model.0, &rows, &directory))
    }

    fn report(
        &self,
        py: Python,
        model: &Model,
        rows: Rows,
        path: Option<PathBuf>,
    ) -> PyResult<String> {
        let rows = rows.view();
        detached(py, || self.0.report(&model.0, &rows, path.as_deref()))
    }
}

#[pyfunction]
fn release_devices(py: Python) {
    py.detach(bindings::release_devices);
}

#[pyfunction]
fn run_command(arguments: Vec<OsString>) {
    clustering::restart_if_addresses_are_few();
    clustering::run_with(arguments)
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{Call, Model, release_devices, run_command};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
