//! Neighbour counts in one call.

use anyhow::{Context, Result};
use ndarray::{Array2, ArrayView2};

use super::{Index, forecast};
use crate::control::Control;
use crate::device::{Devices, Engine};
use crate::points::{Points, Radius};

/// Counts the rows within a radius of each row, exactly as a double-precision loop would.
///
/// Keep one for many calls: it holds the started devices and their programs. Threads may share it.
/// A device that fails is reported through the `log` crate.
///
/// ```
/// use clustering::ndarray::array;
/// use clustering::{Counter, Devices};
///
/// let rows = array![[0.0, 0.0], [0.3, 0.4], [5.0, 5.0]];
/// let counts = Counter::new(Devices::Auto)?.count(rows.view(), &[0.1, 0.5])?;
/// assert_eq!(counts, array![[1, 2], [1, 2], [1, 1]]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Counter {
    engine: Engine,
    periods: Option<Vec<f64>>,
}

impl Counter {
    /// Devices start in the background; a missing one is reported by the first count.
    pub fn new(devices: Devices) -> Result<Self> {
        Ok(Self { engine: Engine::new(devices), periods: None })
    }

    /// Gives each column a period; 0 is none.
    ///
    /// ```
    /// use clustering::ndarray::array;
    /// use clustering::{Counter, Devices};
    ///
    /// let angles = array![[179.0], [-179.0], [0.0]];
    /// let counter = Counter::new(Devices::Cpu)?.with_periods(&[360.0]);
    /// assert_eq!(counter.count(angles.view(), &[2.0])?, array![[2], [2], [1]]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn with_periods(self, periods: &[f64]) -> Self {
        Self { periods: Some(periods.to_vec()), ..self }
    }

    /// For each row and each radius, the rows within it, the row itself included.
    ///
    /// # Errors
    ///
    /// If a value is not finite or beyond 1e150, a radius or period is negative, there are no
    /// columns, or the devices that were asked for are missing.
    pub fn count(&self, rows: ArrayView2<f64>, radii: &[f64]) -> Result<Array2<u32>> {
        self.count_from(rows, None, radii)
    }

    /// For each of `queries` and each radius, how many of `rows` lie within it.
    ///
    /// ```
    /// use clustering::ndarray::array;
    /// use clustering::{Counter, Devices};
    ///
    /// let (rows, grid) = (array![[0.1], [0.2], [0.9]], array![[0.0], [1.0]]);
    /// let counts = Counter::new(Devices::Cpu)?.count_around(rows.view(), grid.view(), &[0.5])?;
    /// assert_eq!(counts, array![[2], [1]]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`Self::count`], and if the two differ in their number of columns.
    pub fn count_around(
        &self,
        rows: ArrayView2<f64>,
        queries: ArrayView2<f64>,
        radii: &[f64],
    ) -> Result<Array2<u32>> {
        self.count_from(rows, Some(queries), radii)
    }

    fn count_from(
        &self,
        rows: ArrayView2<f64>,
        queries: Option<ArrayView2<f64>>,
        radii: &[f64],
    ) -> Result<Array2<u32>> {
        let radii: Vec<_> = radii.iter().map(|&r| Radius::try_from(r)).collect::<Result<_, _>>()?;
        let mut rows = Points::new(rows)?;
        if let Some(periods) = &self.periods {
            rows = rows.with_periods(periods)?;
        }
        let queries = queries.map(Points::new).transpose().context("in the queries")?;
        let (asking, control) = (
            queries.as_ref().unwrap_or(&rows),
            Control::new().on_note(|note| log::warn!("{note}")),
        );
        if rows.rows() == 0 || asking.rows() == 0 || radii.is_empty() {
            return Ok(Array2::zeros((asking.rows(), radii.len())));
        }
        self.engine.expect(|| forecast::counting(&rows, asking, &radii));
        let index = Index::new(&rows, &self.engine, &control)?;
        let around = queries.as_ref().map(|queries| index.around(queries, &control)).transpose()?;
        Ok(around.as_ref().unwrap_or(&index).count_at(&radii, None, &control)?)
    }
}
