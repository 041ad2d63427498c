//! One call: its arguments, and its progress, notes and errors in the caller's words.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use clustering::bindings::{self, Arguments, forecast, parse_period};
use clustering::{Control, Distance, Engine, Error, ErrorKind, Metric, Note, Points, Scaler, Unit};
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

/// By the name of its setting: the argument's name and, unless it is `None`, its value as the text of
/// a flag and as the caller wrote it.
pub type Written = HashMap<String, (String, Option<(String, String)>)>;

#[derive(Default)]
pub struct Events {
    pub step: String,
    pub done: f64,
    pub notes: Vec<Note>,
}

/// Other threads may watch a call and cancel it.
#[pyclass(frozen, module = "clustering._native")]
pub struct Call {
    written: Written,
    pub arguments: Arguments,
    pub control: Control,
    events: Arc<Mutex<Events>>,
}

fn lock(events: &Mutex<Events>) -> MutexGuard<'_, Events> {
    events.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Call {
    pub fn of(written: Written) -> Self {
        let events = Arc::new(Mutex::new(Events::default()));
        let for_steps = events.clone();
        let for_notes = events.clone();
        let control = Control::new()
            .on_note(move |note| lock(&for_notes).notes.push(note))
            .on_progress(move |step, done| {
                let events = &mut *lock(&for_steps);
                step.clone_into(&mut events.step);
                events.done = done;
            });
        let texts = written.iter().filter_map(|(key, own)| Some((key.clone(), own.1.clone()?.0)));
        Self { arguments: Arguments(texts.collect()), written, control, events }
    }

    pub fn events(&self) -> MutexGuard<'_, Events> {
        lock(&self.events)
    }

    pub fn name(&self, setting: &str) -> String {
        self.written.get(setting).map_or(setting, |own| &own.0).to_owned()
    }

    pub fn word(&self, setting: &str, value: Option<&str>) -> String {
        let name = self.name(setting);
        match (value, self.written.get(setting).and_then(|own| own.1.as_ref())) {
            (None, _) => format!("`{name}`"),
            (Some(value), Some((text, written))) if value == text => format!("{name}={written}"),
            (Some("yes"), _) => format!("{name}=True"),
            (Some("no"), _) => format!("{name}=False"),
            (Some(value), _) if value.parse::<f64>().is_ok() => format!("{name}={value}"),
            (Some(value), _) => format!("{name}={value:?}"),
        }
    }

    pub fn periods(&self) -> Result<Option<Vec<f64>>, Error> {
        self.arguments.get("period", |list| list.split(',').map(parse_period).collect())
    }

    /// Distances between places are in radians, as in scikit-learn.
    pub fn distance(&self) -> Result<Distance, Error> {
        let metric = match self.arguments.need("metric", str::parse)? {
            Metric::Haversine(_) => Metric::Haversine(Unit::RADIAN),
            other => other,
        };
        Ok(Distance {
            metric,
            scale: self.arguments.get("scale", Scaler::or_none)?.flatten(),
            periods: self.periods()?,
        })
    }

    /// For work on these points that would take one thread so many seconds, once they are sorted.
    pub fn engine(&self, points: &Points, seconds: f64) -> Result<Engine, Error> {
        bindings::engine(&self.arguments, seconds + forecast::sorting(points))
    }

    /// Lets go of the interpreter for the work. `rows_bytes` are those of the caller's arrays.
    pub fn perform<T: Send>(
        &self,
        py: Python,
        rows_bytes: usize,
        work: impl FnOnce() -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        py.detach(|| bindings::on_threads(rows_bytes, work)).map_err(|error| {
            let message = error.worded(|setting, value| self.word(setting, value));
            match (error.kind(), error.io_kind()) {
                (ErrorKind::Memory, _) => PyMemoryError::new_err(message),
                (_, Some(kind)) => std::io::Error::new(kind, message).into(),
                (ErrorKind::Invalid, _) => PyValueError::new_err(message),
                _ => PyRuntimeError::new_err(message),
            }
        })
    }
}
