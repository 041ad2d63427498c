//! For tests: input made to hurt, references too plain to be wrong, and every back end.

use std::sync::OnceLock;

use ndarray::{Array2, ArrayView1, Axis, Slice, s};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use super::Index;
use crate::control::Control;
use crate::device::{Devices, Engine, simd_levels};
use crate::points::{Metric, Points, Radius, Transform};

#[derive(Clone)]
pub(crate) struct Case {
    pub(crate) rows: Array2<f64>,
    pub(crate) periods: Vec<f64>,
    /// Distances that occur, and their neighbours among the doubles, so that ties abound.
    pub(crate) radii: Vec<Radius>,
    is_single: bool,
    /// If `rows` are directions: the rows before they were divided by their lengths.
    undivided: Option<Array2<f64>>,
    description: String,
}

impl std::fmt::Debug for Case {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            out,
            "{}, periods {:?}, radii {:?}",
            self.description,
            &self.periods[..self.periods.len().min(8)],
            self.radii
        )
    }
}

/// The properties of a case that decide which program a device must build.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CaseLayout {
    pub(crate) columns: usize,
    pub(crate) is_periodic: bool,
    pub(crate) is_single: bool,
    pub(crate) are_directions: bool,
    pub(crate) radii: usize,
}

impl CaseLayout {
    pub(crate) const PLAIN: Self =
        Self { columns: 3, is_periodic: false, is_single: true, are_directions: false, radii: 1 };
}

impl Case {
    fn new(layout: CaseLayout, count: usize, seed: u64) -> Self {
        let count = count + usize::from(layout.is_periodic && count == 1);
        let mut random = fastrand::Rng::with_seed(seed);
        let mut pick = |choices: &[f64]| choices[random.usize(..choices.len())];
        let extreme = if layout.is_single { [1e-36, 1e25] } else { [1e-165, 1e130] };
        let scale = pick(&[1.0, 1.0, 1.0, 0.1, 360.0, 1e-30, 1e20, extreme[0], extreme[1]]);
        let offset = pick(&[0.0, 0.0, 0.0, -7.3, 1e4, 1e9]);
        let kind = random.u8(..5);
        let flaw = random.u8(..8);
        let side = (count as f64).powf(1.0 / layout.columns as f64).ceil() as u32 + 1;
        let centres = Array2::from_shape_fn((3, layout.columns), |_| random.f64());
        let mut rows = Array2::from_shape_fn((count, layout.columns), |(row, column)| match kind {
            0 => f64::from(random.u32(..side)) * 0.1,
            1 => random.f64(),
            2 => {
                centres[[row % 3, column]]
                    + (random.f64() + random.f64() - 1.0) * 0.3_f64.powi(1 + 2 * (row % 3) as i32)
            }
            3 => centres[[random.usize(..40).saturating_sub(38) + row % 2, column]],
            _ => {
                centres[[0, column]] * (row % 97) as f64 * 0.01
                    + centres[[1, column]] * (row % 5) as f64 * 0.1
            }
        });
        let period = |column: usize| {
            if layout.is_periodic && column % 3 != 2 {
                // Far clusters get a periodic box as large, with one cluster across its ends.
                [0.7, 1.0, 0.3][(seed as usize + column) % 3] * if flaw == 4 { 3e7 } else { 1.0 }
            } else {
                0.0
            }
        };
        let periods: Vec<f64> = (0..layout.columns).map(period).collect();
        for mut row in rows.rows_mut() {
            match flaw {
                0 if random.usize(..count) < 2 => row += [1e3, 1e7, 1e12][random.usize(..3)],
                1 if random.bool() => row[0] += 1e5,
                2 => row
                    .iter_mut()
                    .zip(&periods)
                    .for_each(|(x, period)| *x += period * f64::from(random.i16(..))),
                3 if random.usize(..10) == 0 => row.slice_mut(s![seed as usize % 2..]).fill(1e12),
                4 => row += 1e7 * f64::from(random.i8(-2..3)),
                5 => row *= 0.1_f64.powi(random.i32(0..30)),
                _ => {}
            }
        }
        // A period that never wraps is dropped, and a device would need another program.
        rows[[0, 0]] += 1024.0 * periods[0];
        rows.mapv_inplace(|x| (x + offset) * scale);
        // Some lattices are rounded to whole numbers, or to quarters.
        let snap = |x: f64| {
            if kind == 0 && scale == 1.0 { (x * 10.0).round() / [1.0, 4.0][count % 2] } else { x }
        };
        rows.mapv_inplace(snap);
        if layout.is_single {
            rows.mapv_inplace(|x| f64::from(x as f32));
        }
        let periods: Vec<f64> = periods.iter().map(|period| snap(period * scale)).collect();
        let undivided = layout.are_directions.then(|| divide_by_lengths(&mut rows));
        let mut radii = Vec::new();
        while radii.len() < layout.radii {
            let from = rows.row(random.usize(..count));
            let mut distances: Vec<_> = rows
                .rows()
                .into_iter()
                .map(|to| plain_distance_squared(from, to, &periods).sqrt())
                .collect();
            distances.sort_by(f64::total_cmp);
            let distance = distances[(random.f64().powi(3) * count as f64) as usize];
            let close = [distance, distance, distance, distance.next_up(), distance.next_down()];
            let choices = [&close[..], &[0.0, random.f64() * scale, random.f64(), 1e150]].concat();
            let radius = Radius::try_from(choices[random.usize(..9)].clamp(0.0, 1e150)).unwrap();
            if radii.iter().all(|other: &Radius| other.get().powi(2) != radius.get().powi(2)) {
                radii.push(radius);
            }
        }
        let description = format!(
            "{layout:?}, {count} rows, seed {seed}: kind {kind}, flaw {flaw}, scale {scale:e}, offset {offset}"
        );
        Self { rows, periods, radii, is_single: layout.is_single, undivided, description }
    }

    fn plain(layout: CaseLayout, rows: Array2<f64>, radii: Vec<f64>, name: &str) -> Self {
        let periods = vec![0.0; layout.columns];
        let radii = radii.into_iter().map(|radius| radius.try_into().unwrap()).collect();
        let description = format!("{layout:?} {name}");
        Self { rows, periods, radii, is_single: layout.is_single, undivided: None, description }
    }

    /// Rows on a ray from the centre, each almost halfway between two fp16 values, so that all
    /// columns are rounded as far as can be, and the same way. Some lie far enough to be clamped.
    pub(crate) fn against_fp16(layout: CaseLayout, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let signs = Vec::from_iter((0..layout.columns).map(|_| [-1.0, 1.0][random.usize(..2)]));
        let mut length = |row: usize| match row {
            ..180 => 0.0,
            180..298 => {
                1.0 + (f64::from(random.u16(..[24, 300][seed as usize % 2]))
                    + [0.499, 0.501][random.usize(..2)])
                    / 1024.0
            }
            _ => 600.0 * (row - 297) as f64,
        };
        let lengths = Vec::from_iter((0..300).map(|row| f64::from(length(row) as f32)));
        let rows =
            Array2::from_shape_fn((300, layout.columns), |(row, at)| lengths[row] * signs[at]);
        let periods = vec![0.0; layout.columns];
        let mut radius = |_| {
            let [a, b] = [(); 2].map(|()| {
                rows.row(random.usize(if seed.is_multiple_of(3) { 178 } else { 180 }..298))
            });
            plain_distance_squared(a, b, &periods).sqrt() + 1e-3 * random.f64()
        };
        let radii = (0..layout.radii).map(&mut radius).collect();
        Self::plain(layout, rows, radii, &format!("against fp16, seed {seed}"))
    }

    /// Two blocks of equal rows, just the radius apart, that rounding to int8 moves as far apart as
    /// it can. The other rows fix the normalization: the centre is 0, and the int8 unit is 1.
    pub(crate) fn against_int8(layout: CaseLayout, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let near = f64::from(random.u8(1..4)) + 0.49;
        let far = near + f64::from(random.u8(1..4)) + 0.02;
        let length = |row: usize| [near, far, 100.0].get(row / 128).copied().unwrap_or(0.0);
        let rows = Array2::from_shape_fn((896, layout.columns), |(row, _)| length(row) as f32);
        let rows = rows.mapv(f64::from);
        let periods = vec![0.0; layout.columns];
        let distance = plain_distance_squared(rows.row(0), rows.row(128), &periods).sqrt();
        Self::plain(layout, rows, vec![distance.next_up()], &format!("against int8, seed {seed}"))
    }

    /// Evenly spread rows, some with a partner that misses or meets the radius by a few millionths.
    pub(crate) fn on_a_shell(layout: CaseLayout, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let spread = [1.0, 4.0][seed as usize % 2];
        let mut rows =
            Array2::from_shape_fn((600, layout.columns), |_| spread * (random.f64() - 0.5));
        for row in (0..600).step_by(6) {
            let step = ndarray::Array1::from_shape_fn(layout.columns, |_| random.f64() - 0.5);
            let length = 1.0 + (random.f64() - 0.5) * 0.5_f64.powi(random.i32(15..24));
            let partner = &rows.row(row) + &step * (length / step.dot(&step).sqrt());
            rows.row_mut(row + 1).assign(&partner);
        }
        rows.mapv_inplace(|x| if layout.is_single { f64::from(x as f32) } else { x });
        Self::plain(layout, rows, vec![1.0], &format!("on a shell, seed {seed}"))
    }

    /// One block of rows of all sizes. Beside the two largest, the squares of some are subnormal floats.
    pub(crate) fn of_all_sizes(layout: CaseLayout) -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        let size = |row: usize| match row {
            0 | 1 => 1e11,
            2..60 => 1.0,
            _ => 1e-8 * 0.7_f64.powi(row as i32 - 60),
        };
        let value = |(row, _)| (size(row) * (random.f64() + 0.1) * [1.0, -1.0][row % 2]) as f32;
        let rows = Array2::from_shape_fn((110, layout.columns), value).mapv(f64::from);
        Self::plain(layout, rows, vec![0.3], "of all sizes")
    }

    pub(crate) fn reordered(&self, order: &[usize]) -> Self {
        let select = |rows: &Array2<f64>| rows.select(Axis(0), order);
        Self {
            rows: select(&self.rows),
            undivided: self.undivided.as_ref().map(select),
            ..self.clone()
        }
    }

    /// The rows in a range.
    pub(crate) fn points(&self, rows: impl Into<Slice>) -> Points<'static> {
        let values = self.undivided.as_ref().unwrap_or(&self.rows).slice_axis(Axis(0), rows.into());
        let periods = self.periods.clone();
        let points = match self.is_single {
            true => Points::checked(values.iter().map(|&x| x as f32).collect(), periods),
            false => Points::checked(values.iter().copied().collect(), periods),
        };
        let metric = if self.undivided.is_some() { Metric::Cosine } else { Metric::Euclidean };
        let mut points = Transform { metric, scale: None }.apply(points).unwrap().points;
        // The radii are plain distances, also between directions.
        points.metric = Metric::Euclidean;
        points
    }

    /// `[row][other]`.
    pub(crate) fn distances_squared(&self) -> Array2<f64> {
        let rows = &self.rows;
        Array2::from_shape_fn((rows.nrows(), rows.nrows()), |(a, b)| {
            plain_distance_squared(rows.row(a), rows.row(b), &self.periods)
        })
    }
}

/// Returns the rows as they were, except that a row of zeros gets a direction.
fn divide_by_lengths(rows: &mut Array2<f64>) -> Array2<f64> {
    let largest = |row: ArrayView1<f64>| row.fold(0.0, |most, x| x.abs().max(most));
    rows.rows_mut()
        .into_iter()
        .filter(|row| largest(row.view()) == 0.0)
        .for_each(|mut row| row[0] = 1.0);
    let undivided = rows.clone();
    for mut row in rows.rows_mut() {
        row /= 2_f64.powi(largest(row.view()).log2() as i32);
        row /= row.iter().fold(0.0, |sum, x| sum + x * x).sqrt();
    }
    undivided
}

pub(crate) fn plain_distance_squared(
    a: ArrayView1<f64>,
    b: ArrayView1<f64>,
    periods: &[f64],
) -> f64 {
    let mut d2 = 0.0;
    for ((a, b), &p) in a.iter().zip(b).zip(periods) {
        let mut t = a - b;
        if p > 0.0 {
            t = t.abs() % p;
            t = t.min(p - t);
        }
        d2 += t * t;
    }
    d2
}

/// The factor on the number of cases.
pub(crate) fn effort() -> u32 {
    std::env::var("CLUSTERING_TEST_EFFORT").map_or(1, |effort| effort.parse().unwrap())
}

/// Runs a check on seeded cases of these layouts.
pub(crate) fn for_cases(
    layouts: impl Strategy<Value = CaseLayout>,
    cases: u32,
    most_rows: usize,
    check: impl Fn(&Case) -> Result<(), TestCaseError>,
) {
    let config = ProptestConfig {
        cases: cases * effort(),
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..ProptestConfig::default()
    };
    let counts = prop_oneof![1 => prop::sample::select(vec![1, 2, 3, 31, 32, 33, 127, 128, 129, 257]), 3 => 1..=most_rows];
    let cases = (layouts, counts, any::<u64>())
        .prop_map(|(layout, count, seed)| Case::new(layout, count, seed));
    TestRunner::new(config).run(&cases, |case| check(&case)).unwrap();
}

pub(crate) fn any_layout() -> impl Strategy<Value = CaseLayout> {
    let columns = prop_oneof![4 => 1..6_usize, 1 => 6..20_usize, 1 => 17..70_usize];
    let layout = |(columns, kind, is_single, radii)| CaseLayout {
        columns,
        is_periodic: kind < 2,
        are_directions: kind == 2,
        is_single,
        radii,
    };
    (columns, 0..5, any::<bool>(), 1..4_usize).prop_map(layout)
}

/// Rows so wide that the CPU measures them in stages, and their neighbour lists are kept.
pub(crate) fn wide_layout() -> impl Strategy<Value = CaseLayout> {
    (any_layout(), 33..140_usize).prop_map(|(layout, columns)| CaseLayout { columns, ..layout })
}

/// These are few, since each costs a build.
pub(crate) const DEVICE_LAYOUTS: [CaseLayout; 4] = [
    CaseLayout::PLAIN,
    CaseLayout { columns: 2, is_periodic: true, is_single: false, radii: 3, ..CaseLayout::PLAIN },
    CaseLayout { columns: 37, is_single: false, ..CaseLayout::PLAIN },
    CaseLayout { columns: 17, is_periodic: true, radii: 2, ..CaseLayout::PLAIN },
];

pub(crate) struct BackEnd {
    pub(crate) name: String,
    pub(crate) engine: Engine,
    /// Fails a test of a kernel if the device failed and the CPU finished the work.
    pub(crate) control: Control,
}

impl BackEnd {
    fn new(devices: Devices, memory: Option<u64>, tuning: &str) -> Self {
        let mut engine = Engine::new(devices);
        engine.memory = memory;
        tuning.split_terminator(',').for_each(|entry| engine.tuning.set(entry).unwrap());
        let control =
            Control::new().on_note(|note| assert!(!note.to_string().contains("failed"), "{note}"));
        Self { name: format!("{devices:?}, {memory:?} bytes, {tuning}"), engine, control }
    }

    pub(crate) fn index<'a>(&self, points: &'a Points) -> Index<'a> {
        Index::new(points, &self.engine, &self.control).unwrap()
    }
}

/// One for each instruction set that the machine has.
pub(crate) fn native_back_ends() -> Vec<BackEnd> {
    tuned_native_back_ends("")
}

pub(crate) fn tuned_native_back_ends(tuning: &str) -> Vec<BackEnd> {
    let back_end =
        |(name, _): (&str, _)| BackEnd::new(Devices::Cpu, None, &format!("simd={name},{tuning}"));
    simd_levels().into_iter().map(back_end).collect()
}

/// On the GPUs if there are any, else on any OpenCL device: for each tuning given, with all its
/// memory and with a budget that holds a few blocks of rows this long.
pub(crate) fn device_back_ends(columns: usize, tunings: &[&str]) -> Vec<BackEnd> {
    static FOUND: OnceLock<Option<Devices>> = OnceLock::new();
    let has = |&devices: &Devices| {
        Engine::new(devices).device_states(&Control::new()).is_ok_and(|all| !all.is_empty())
    };
    let Some(devices) =
        *FOUND.get_or_init(|| [Devices::Gpu, Devices::OpenCl].into_iter().find(has))
    else {
        let test = std::thread::current().name().unwrap_or("a test").to_owned();
        assert!(std::env::var_os("CLUSTERING_REQUIRE_OPENCL").is_none(), "{test} needs OpenCL");
        // This bypasses the test harness, which would swallow `eprintln!`.
        std::io::Write::write_all(
            &mut std::io::stderr(),
            format!("NOT RUN on OpenCL (no device): {test}\n").as_bytes(),
        )
        .unwrap();
        return Vec::new();
    };
    let budgets = [None, Some(5 * 128 * (12 * columns as u64 + 56))];
    tunings
        .iter()
        .flat_map(|tuning| budgets.map(|memory| BackEnd::new(devices, memory, tuning)))
        .collect()
}
