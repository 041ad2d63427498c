//! Plain references for the array commands, on matrices made to hurt. NaN is a missing value.
#![allow(dead_code)] // Each test program uses its own part of this.

use fastrand::Rng;

use crate::common::Sandbox;

pub type Matrix = Vec<Vec<f64>>;

pub const REDUCTIONS: &str =
    "sum,count,mean,var,std,min,max,argmin,argmax,prod,norm1,norm2,norminf";
const TOLERANCE: f64 = 1e-12;

/// Runs `words`, and gives what it printed.
pub type Runner<'a> = &'a dyn Fn(&Sandbox, &str) -> String;

pub fn text(matrix: &[Vec<f64>]) -> String {
    let cell = |value: &f64| if value.is_nan() { "NA".into() } else { format!("{value:e}") };
    matrix.iter().map(|row| row.iter().map(cell).collect::<Vec<_>>().join(" ") + "\n").collect()
}

pub fn parse(printed: &str) -> Matrix {
    printed.lines().map(|line| line.split(' ').map(|n| n.parse().unwrap()).collect()).collect()
}

/// The kinds of data that `hurtful` makes.
pub const KINDS: usize = 6;

pub fn hurtful(random: &mut Rng, kind: usize, rows: usize, columns: usize) -> Matrix {
    let mut value = |may_be_missing: bool| match (kind % KINDS, random.u32(..12)) {
        (_, 0) if may_be_missing => f64::NAN,
        (0, _) => f64::from(random.i32(-3..=3)),
        (1, _) => 1e9 + random.f64(),
        (2, 1..=4) => random.choice([1e100, -1e100]).unwrap(),
        (3, _) => (random.f64() - 0.5) * 10_f64.powi(random.i32(-70..70)),
        (4, 1) if random.u32(..4) == 0 => random.choice([f64::INFINITY, -f64::INFINITY]).unwrap(),
        _ => 4.0 * random.f64() - 2.0,
    };
    // A first line of NA alone could pass for a header.
    (0..rows).map(|row| (0..columns).map(|_| value(row > 0)).collect()).collect()
}

fn sum(values: impl Iterator<Item = f64> + Clone) -> f64 {
    match values.clone().filter(|value| !value.is_finite()).reduce(|a, b| a + b) {
        Some(not_finite) => not_finite,
        None => fsum::FSum::with_all(values).value(),
    }
}

/// `argmin` and `argmax` give an index into `series`.
pub fn statistic(operation: &str, series: &[f64]) -> f64 {
    let values = || series.iter().copied().filter(|value| !value.is_nan());
    let count = values().count() as f64;
    let index_of = |extreme: f64| series.iter().position(|&value| value == extreme);
    match operation {
        "sum" => sum(values()),
        "count" => count,
        "mean" => sum(values()) / count,
        "var" if count < 2.0 || values().any(f64::is_infinite) => f64::NAN,
        "var" => {
            let mean = statistic("mean", series);
            let deviations = || values().map(|value| value - mean);
            (sum(deviations().map(|d| d * d)) - sum(deviations()).powi(2) / count) / (count - 1.0)
        }
        "std" => statistic("var", series).sqrt(),
        "min" => values().fold(f64::NAN, f64::min),
        "max" => values().fold(f64::NAN, f64::max),
        "argmin" => index_of(statistic("min", series)).map_or(f64::NAN, |index| index as f64),
        "argmax" => index_of(statistic("max", series)).map_or(f64::NAN, |index| index as f64),
        "prod" => {
            let (fraction, exponent) = values().fold((1.0, 0), |(fraction, exponent), value| {
                let (fraction, more) = libm::frexp(fraction * value);
                (fraction, exponent + more)
            });
            libm::scalbn(fraction, exponent)
        }
        "norm1" => sum(values().map(f64::abs)),
        "norm2" => sum(values().map(|value| value * value)).sqrt(),
        "norminf" => values().map(f64::abs).fold(0.0, f64::max),
        _ => panic!("no reference for {operation}"),
    }
}

#[track_caller]
pub fn assert_near(found: f64, expected: f64, slack: f64, what: impl std::fmt::Display) {
    let is_same = found == expected || (found.is_nan() && expected.is_nan());
    let is_near = expected.is_finite() && (found - expected).abs() <= slack;
    assert!(is_same || is_near, "{what}: found {found:e}, expected {expected:e}");
}

fn slack(operation: &str, expected: f64) -> f64 {
    let is_inexact = ["var", "std", "prod", "norm2"].contains(&operation);
    if is_inexact { TOLERANCE * expected.abs().max(f64::MIN_POSITIVE) } else { 0.0 }
}

fn column(matrix: &[Vec<f64>], column: usize) -> Vec<f64> {
    matrix.iter().map(|row| row[column]).collect()
}

/// Holds `reduce --op operations --per per` against the reference. Only `cell` uses later layers.
pub fn check_reduce(run: Runner, operations: &str, per: &str, layers: &[Matrix]) {
    let sandbox = Sandbox::new();
    let mut words = format!("reduce --op {operations} --per {per}");
    for (index, layer) in
        layers.iter().enumerate().take(if per == "cell" { layers.len() } else { 1 })
    {
        sandbox.write(&format!("{index}.txt"), text(layer));
        words += &format!(" {index}.txt");
    }
    let (matrix, width) = (&layers[0], layers[0][0].len());
    let cell = |row: usize, c: usize| layers.iter().map(|layer| layer[row][c]).collect();
    // The series that each row of the result is made from.
    let series: Vec<Matrix> = match per {
        "all" => vec![vec![matrix.concat()]],
        "column" => vec![(0..width).map(|c| column(matrix, c)).collect()],
        "row" => matrix.iter().map(|row| vec![row.clone()]).collect(),
        _ => (0..matrix.len()).map(|row| (0..width).map(|c| cell(row, c)).collect()).collect(),
    };
    let printed = parse(&run(&sandbox, &words));
    let spans_rows = ["all", "column"].contains(&per);
    assert_eq!(
        printed.len(),
        if spans_rows { operations.split(',').count() } else { matrix.len() }
    );

    let mut found = printed.into_iter().flatten();
    for row in &series {
        for operation in operations.split(',') {
            for series in row {
                let value = statistic(operation, series);
                let expected = match (operation.starts_with("arg"), per) {
                    (true, "all") if width > 1 => {
                        vec![(value / width as f64).floor(), value % width as f64 + 1.0]
                    }
                    (true, "row" | "cell") => vec![value + 1.0],
                    _ => vec![value],
                };
                for expected in expected {
                    let what = format_args!("{operation} per {per} of {series:?}");
                    assert_near(found.next().unwrap(), expected, slack(operation, expected), what);
                }
            }
        }
    }
    assert_eq!(found.next(), None);
}

/// Each flag for the extent of a window, with the rows that it takes before and after a row.
pub fn extents(size: usize) -> [(String, usize, usize); 5] {
    let all = usize::MAX;
    [
        (format!("--size {size}"), size - 1, 0),
        (format!("--size {size} --leading"), 0, size - 1),
        (format!("--size {size} --center"), size / 2, (size - 1) / 2),
        ("--from-start".into(), all, 0),
        ("--to-end".into(), 0, all),
    ]
}

pub fn check_window(
    run: Runner,
    operations: &str,
    extent: &(String, usize, usize),
    matrix: &Matrix,
) {
    let (flags, before, after) = extent;
    let sandbox = Sandbox::new();
    sandbox.write("in.txt", text(matrix));
    let printed = parse(&run(&sandbox, &format!("window --op {operations} {flags} in.txt")));
    assert_eq!(printed.len(), matrix.len(), "{flags}");
    for (row, found) in printed.into_iter().enumerate() {
        let last = row.saturating_add(*after).min(matrix.len() - 1);
        let rows = &matrix[row.saturating_sub(*before)..=last];
        let mut found = found.into_iter();
        for operation in operations.split(',') {
            for series in (0..matrix[0].len()).map(|c| column(rows, c)) {
                let count = statistic("count", &series);
                let expected = if count == 0.0 { f64::NAN } else { statistic(operation, &series) };
                let slack = match operation {
                    "sum" | "mean" => 5e-16 * expected.abs() + 1e-25 * statistic("norm1", &series),
                    _ => slack(operation, expected),
                };
                let what = format_args!("{operation} {flags} at row {row}, of {series:?}");
                assert_near(found.next().unwrap(), expected, slack, what);
            }
        }
        assert_eq!(found.next(), None);
    }
}

/// An expression without blanks, and its value at `x` and `y`.
type Case = (&'static str, fn(f64, f64) -> f64);

/// Those that are the same on every device.
pub const EXACT: &[Case] = &[
    ("x*y+x/y-1.5e-1", |x, y| x * y + x / y - 0.15),
    ("-x^2", |x, _| -(x * x)),
    ("x-y-1", |x, y| (x - y) - 1.0),
    ("x/y/.5*3", |x, y| x / y / 0.5 * 3.0),
    ("x%y+fmod(y,x)+remainder(x,y)", |x, y| x % y + y % x + libm::remainder(x, y)),
    ("(x<y)+2*(x<=y)+4*(x>y)+8*(x>=y)", |x, y| {
        if x == y {
            10.0
        } else if x < y {
            3.0
        } else {
            12.0
        }
    }),
    ("(x==y)-(x!=y)", |x, y| if x == y { 1.0 } else { -1.0 }),
    ("x>0||y>0&&!(x<-1)", |x, y| f64::from(x > 0.0 || (y > 0.0 && x >= -1.0))),
    ("x>1?1:y>1?2:3", |x, y| {
        if x > 1.0 {
            1.0
        } else if y > 1.0 {
            2.0
        } else {
            3.0
        }
    }),
    ("min(x,y,0.5)*max($1,$2)", |x, y| x.min(y).min(0.5) * x.max(y)),
    ("sign(x)*sqrt(abs(y))", |x, y| if x == 0.0 { 0.0 } else { x.signum() * y.abs().sqrt() }),
    ("floor(x)+10*ceil(x)+100*round(y)", |x, y| x.floor() + 10.0 * x.ceil() + 100.0 * y.round()),
    ("trunc(x)+10*int(y)", |x, y| x.trunc() + 10.0 * y.trunc()),
    ("degrees(x)+radians(y)*pi", |x, y| x.to_degrees() + y.to_radians() * std::f64::consts::PI),
    ("isnan(sqrt(x))+2*isinf(1/y)", |x, y| f64::from(x < 0.0) + 2.0 * f64::from(y == 0.0)),
];

pub const ROUNDED: &[Case] = &[
    ("2^x^y", |x, y| 2_f64.powf(x.powf(y))),
    ("pow(x,y)*e**-x", |x, y| x.powf(y) * (-x).exp()),
    ("cbrt(x)*hypot(x,y)", |x, y| x.cbrt() * x.hypot(y)),
    ("exp(x)*exp2(y)*expm1(y)", |x, y| x.exp() * y.exp2() * y.exp_m1()),
    ("log(x)*ln(y)*log2(x)", |x, y| x.ln() * y.ln() * x.log2()),
    ("log10(x)*log1p(y)", |x, y| x.log10() * y.ln_1p()),
    ("sin(x)*cos(y)*tan(x)", |x, y| x.sin() * y.cos() * x.tan()),
    ("asin(x)*acos(y)", |x, y| x.asin() * y.acos()),
    ("atan(x)*atan2(y,x)", |x, y| x.atan() * y.atan2(x)),
    ("sinh(x)*cosh(y)*tanh(x)", |x, y| x.sinh() * y.cosh() * x.tanh()),
    ("asinh(x)*acosh(y)", |x, y| x.asinh() * y.acosh()),
    ("atanh(x)", |x, _| x.atanh()),
    ("erf(x)*erfc(y)", |x, y| libm::erf(x) * libm::erfc(y)),
];

pub fn check_expressions(run: Runner, cases: &[Case], tolerance: f64) {
    let points = [-1.75, -0.5, 0.0, 0.3, 0.875, 1.5, 2.5];
    let rows: Matrix = points.iter().flat_map(|&x| points.map(|y| vec![x, y])).collect();
    let sandbox = Sandbox::new();
    sandbox.write("in.txt", text(&rows));
    let flags: String = cases.iter().map(|(expression, _)| format!(" -e {expression}")).collect();
    let printed = parse(&run(&sandbox, &format!("transform in.txt{flags}")));
    assert_eq!((printed.len(), printed[0].len()), (rows.len(), cases.len()));
    for (row, found) in rows.iter().zip(printed) {
        for ((expression, reference), found) in cases.iter().zip(found) {
            let expected = reference(row[0], row[1]);
            let what = format_args!("{expression} at {row:?}");
            assert_near(found, expected, tolerance * expected.abs(), what);
        }
    }
}

/// Missing values, computed NaNs and row numbers, through every command that has expressions.
pub fn check_missing_in_expressions(run: Runner) {
    let sandbox = Sandbox::new();
    sandbox.write("in.txt", "9 9\n4 1\nNA 2\n-1 NA\n");
    let flags =
        "--rows 1: in.txt -e x^0 -e sqrt(x) -e isnan(x)?row:x -e y>1?7:x -e y<2||x -e x>0?x:NA";
    let run = |words: &str| run(&sandbox, &format!("{words} {flags}"));
    assert_eq!(run("transform"), "1 2 4 4 1 4\nnan nan 2 7 nan nan\n1 nan -1 nan nan nan\n");
    assert_eq!(run("reduce --op sum,count --per column"), "2 nan 5 11 1 4\n2 2 3 2 1 1\n");
    assert_eq!(run("window --op sum --size 2"), "1 2 4 4 1 4\n1 2 6 11 1 4\n1 nan 1 7 nan nan\n");
}
