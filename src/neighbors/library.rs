//! Neighbour counting for other programs.

use anyhow::{Result, bail, ensure};
use ndarray::{Array2, ArrayView2};

use super::{Engine, Radius, forecast};
use crate::device::{Selection, Settings};
use crate::table::{MAX_COLUMNS, MAX_MAGNITUDE, MAX_ROWS};

/// Where to compute. The counts are the same everywhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Devices {
    /// All GPUs, unless the CPU finishes before their driver would have started.
    #[default]
    Auto,
    /// SIMD threads of the current [rayon](https://docs.rs/rayon) pool. Needs no driver.
    Cpu,
    /// All GPUs. It is an error if there is none.
    Gpu,
    /// Every OpenCL device, CPU ones included.
    OpenCl,
}

/// Counts the rows within a radius of each row, exactly as a double-precision loop would.
///
/// Keep one for many calls: it holds the started devices and their programs. Threads may share it.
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
        let selection = match devices {
            Devices::Auto => Selection::Auto,
            Devices::Cpu => Selection::Cpu,
            Devices::Gpu => Selection::Gpu,
            Devices::OpenCl => Selection::OpenCl,
        };
        let engine = Engine::new(&Settings { selection, ..Settings::default() }, None, None)?;
        Ok(Self { engine, periods: None })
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
        let radii: Vec<_> =
            radii.iter().map(|&radius| Radius::try_from(radius)).collect::<Result<_>>()?;
        let periods = self.periods.clone().unwrap_or_else(|| vec![0.0; rows.ncols()]);
        ensure!(
            periods.len() == rows.ncols(),
            "{} periods for {} columns",
            periods.len(),
            rows.ncols()
        );
        ensure!(
            periods.iter().all(|p| (0.0..=MAX_MAGNITUDE).contains(p)),
            "a period is a number from 0 to 1e150"
        );
        check(rows, "rows")?;
        queries.map_or(Ok(()), |queries| check(queries, "queries"))?;
        let answers = queries.map_or(rows.nrows(), |queries| queries.nrows());
        if rows.nrows() == 0 || answers == 0 || radii.is_empty() {
            return Ok(Array2::zeros((answers, radii.len())));
        }
        let (rows, queries) = (
            rows.as_standard_layout(),
            queries.as_ref().map(|queries| queries.as_standard_layout()),
        );
        let queries = queries.as_ref().map(|queries| queries.view().into());
        let rows = rows.view().into();
        self.engine
            .expect(|| forecast::counting_points(rows, queries.unwrap_or(rows), &periods, &radii));
        self.engine.index_points(rows, queries, &periods)?.count(&radii)
    }
}

fn check(values: ArrayView2<f64>, name: &str) -> Result<()> {
    ensure!(
        (1..=MAX_COLUMNS).contains(&values.ncols()),
        "{name} must have from 1 to {MAX_COLUMNS} columns"
    );
    ensure!(values.nrows() <= MAX_ROWS, "{name} may have at most {MAX_ROWS} rows");
    let range = -MAX_MAGNITUDE..=MAX_MAGNITUDE;
    match values.indexed_iter().find(|(_, value)| !range.contains(value)) {
        Some(((row, column), value)) => {
            bail!("{name}[{row}, {column}] is {value:e}, not a number within ±1e150")
        }
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{array, s};
    use rayon::prelude::*;

    use super::*;

    #[test]
    fn threads_share_a_counter_and_views_may_be_strided() {
        let columns = array![[0.0, 9.0, 0.3, 9.0, 5.0], [0.0, 9.0, 0.4, 9.0, 5.0]];
        let (rows, counter) =
            (columns.t().slice_move(s![..;2, ..]), Counter::new(Devices::Auto).unwrap());
        let counts: Vec<_> =
            [0.1, 0.5, 9.0].par_iter().map(|&r| counter.count(rows, &[r]).unwrap()).collect();
        assert_eq!(counts, [array![[1], [1], [1]], array![[2], [2], [1]], array![[3], [3], [3]]]);
    }

    #[test]
    fn bad_arguments_are_errors_and_empty_ones_are_not() {
        let (counter, rows) =
            (Counter::new(Devices::Cpu).unwrap(), array![[1.0, 2.0], [3.0, f64::NAN]]);
        let (good, none) = (rows.slice(s![..1, ..]), rows.slice(s![..0, ..]));
        assert!(counter.count(rows.view(), &[1.0]).unwrap_err().to_string().contains("rows[1, 1]"));
        assert!(counter.count(good, &[-1.0]).is_err());
        assert!(counter.count_around(good, rows.slice(s![.., ..1]), &[1.0]).is_err());
        assert_eq!(counter.count(none, &[1.0]).unwrap().dim(), (0, 1));
        assert_eq!(counter.count_around(none, good, &[1.0]).unwrap(), array![[0]]);
        assert!(counter.with_periods(&[1.0]).count(good, &[1.0]).is_err());
    }
}
