//! The axes against their definitions, with covariances from plain loops.

use ndarray::{Array1, Array2, Axis, concatenate, s};

use super::*;

/// Random walks that are mixed, far from 0, with an angle, a constant and a repeated column.
fn trajectory(random: &mut fastrand::Rng, rows: usize, columns: usize) -> Array2<f64> {
    let mut walks = Array2::from_shape_fn((rows, columns), |_| random.f64() - 0.5);
    for (row, column) in (1..rows).flat_map(|row| (0..columns).map(move |column| (row, column))) {
        walks[[row, column]] += walks[[row - 1, column]] * 0.95 / (1 + column) as f64;
    }
    Array2::from_shape_fn((rows, columns + 2), |(row, column)| match column {
        0 => 1e6 + 0.1,
        1 => 90.0 * walks[[row, 0]],
        2 => 2.0 * (walks[[row, 1]] + walks[[row, 0]]),
        _ => 1e3 + walks[[row, column - 2]] + walks[[row, column - 3]],
    })
}

fn unwrapped(rows: &Array2<f64>) -> Array2<f64> {
    let angle = rows.slice(s![.., 1..2]).mapv(f64::to_radians);
    concatenate![
        Axis(1),
        rows.slice(s![.., ..1]),
        angle.cos(),
        angle.sin(),
        rows.slice(s![.., 2..])
    ]
}

#[test]
fn the_axes_solve_the_eigenproblem_of_the_plain_covariances() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let columns = random.usize(2..14);
        let lag = random.bool().then(|| random.usize(1..30));
        let lengths = [random.usize(100..400), random.usize(1..40), random.usize(1..200)];
        let runs = lengths.map(|rows| trajectory(&mut random, rows, columns));
        let circles =
            Circles((0..columns + 2).map(|at| if at == 1 { 360.0 } else { 0.0 }).collect());
        let mut moments = Moments::new(circles, lag, 1).unwrap();
        for run in &runs {
            let chunks = run.as_slice().unwrap().chunks(run.ncols() * random.usize(1..90));
            chunks.enumerate().for_each(|(turn, rows)| moments.add(rows, turn == 0).unwrap());
        }
        let found = Projection::fit(moments, Some(columns + 1), &Control::new()).unwrap();
        assert!(
            found.eigenvalues.len() == columns + 1 && found.eigenvalues.is_sorted_by(|a, b| a >= b)
        );

        let runs_unwrapped = runs.each_ref().map(unwrapped);
        let step = lag.unwrap_or(0);
        let [x, y] = [0, step].map(|start| {
            let long = runs_unwrapped.iter().filter(|run| run.nrows() > step);
            let parts = long.map(|run| run.slice(s![start..run.nrows() - step + start, ..]));
            concatenate(Axis(0), &Vec::from_iter(parts)).unwrap()
        });
        let mean = (&x + &y).mean_axis(Axis(0)).unwrap() / 2.0;
        let pairs = x.nrows() as f64;
        let (x, y) = (x - &mean, y - &mean);
        let (left, right) = match lag {
            Some(_) => (
                (x.t().dot(&y) + y.t().dot(&x)) / (2.0 * pairs),
                (x.t().dot(&x) + y.t().dot(&y)) / (2.0 * pairs),
            ),
            None => (x.t().dot(&x) / (pairs - 1.0), Array2::eye(x.ncols())),
        };
        let projected = found.apply(runs[0].as_slice().unwrap());
        for (at, (axis, value)) in found.axes.iter().zip(&found.eigenvalues).enumerate() {
            let axis = Array1::from(axis.clone());
            let unit = &axis / if lag.is_some() { value.abs() } else { 1.0 };
            let residual = left.dot(&unit) - right.dot(&unit) * *value;
            assert!(residual.iter().all(|entry| entry.abs() < 1e-8), "seed {seed}: {residual}");
            assert!((unit.dot(&right.dot(&unit)) - 1.0).abs() < 1e-8, "seed {seed}");
            let greatest = axis.fold(0.0, |most, entry| entry.abs().max(most));
            assert!(
                axis.iter().any(|entry| *entry > greatest * (1.0 - 2e-6)),
                "seed {seed}: the sign"
            );
            let expected = (&runs_unwrapped[0] - &mean).dot(&axis);
            let pairs = projected[at..].iter().step_by(columns + 1).zip(expected);
            pairs.for_each(|(own, expected)| assert!((own - expected).abs() < 1e-7, "seed {seed}"));
        }
    }
}

#[test]
fn wide_rows_of_low_rank_keep_all_their_variance() {
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let columns = random.usize(100..200);
        let is_sparse = seed % 2 == 0;
        // Rows that are not sparse have columns of such different sizes that most vanish beside the
        // first.
        let rows = Array2::from_shape_fn((16, columns), |(_, column)| match is_sparse {
            true => f64::from(random.usize(..columns) < 2),
            false => random.f64() * 0.1_f64.powi(column as i32 * 37 % 170),
        });
        let [plain, lagged] = [None, Some(1)].map(|lag| {
            let mut moments = Moments::new(Circles(vec![0.0; columns]), lag, 1).unwrap();
            moments.add(rows.as_slice().unwrap(), true).unwrap();
            Projection::fit(moments, None, &Control::new()).unwrap()
        });
        let variance = rows.var_axis(Axis(0), 1.0).sum();
        assert!((plain.eigenvalues.iter().sum::<f64>() / variance - 1.0).abs() < 1e-8, "{seed}");
        assert!(plain.eigenvalues.len() < 16 && lagged.eigenvalues.len() < 16, "{seed}");
        assert!(lagged.eigenvalues.iter().all(|value| value.abs() < 1.0 + 1e-6), "{seed}");
    }
}
