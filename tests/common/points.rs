//! Seeded points, and the plain loop that counts them.

pub type Rows = Vec<Vec<f64>>;

pub fn gaussian(random: &mut fastrand::Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

/// Three blobs of width 1, far apart. Row `i` lies in blob `i % 3`.
pub fn blobs(rows: usize, columns: usize, seed: u64) -> Rows {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut value = |row: usize, column| {
        gaussian(&mut random) + if usize::is_multiple_of(row + column, 3) { 20.0 } else { 0.0 }
    };
    (0..rows).map(|row| (0..columns).map(|column| value(row, column)).collect()).collect()
}

/// Tenths, so that many pairs lie within one rounding of a round radius.
pub fn lattice(rows: usize, columns: usize, side: u32) -> Rows {
    let mut random = fastrand::Rng::with_seed(7);
    (0..rows)
        .map(|_| (0..columns).map(|_| f64::from(random.u32(..side)) / 10.0).collect())
        .collect()
}

pub fn as_text<T: ToString>(rows: &[Vec<T>]) -> String {
    rows.iter()
        .map(|row| row.iter().map(T::to_string).collect::<Vec<_>>().join(" ") + "\n")
        .collect()
}

/// What `pops` must print. One period serves all columns; 0 is none.
pub fn plain_pops(queries: &[Vec<f64>], rows: &[Vec<f64>], radii: &[f64], period: f64) -> String {
    let step =
        |t: f64| if period > 0.0 { (t.abs() % period).min(period - t.abs() % period) } else { t };
    let d2 = |a: &[f64], b: &[f64]| {
        a.iter().zip(b).fold(0.0, |d2, (x, y)| d2 + step(x - y) * step(x - y))
    };
    let counts = |query: &Vec<f64>| {
        radii.iter().map(|r| rows.iter().filter(|row| d2(query, row) <= r * r).count()).collect()
    };
    as_text(&queries.iter().map(counts).collect::<Vec<Vec<usize>>>())
}
