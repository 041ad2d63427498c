//! Before a device gets any work, it must give the host's exact distances for some hard pairs.

use super::{Device, DeviceFault, DeviceResult, Program, Session};
use crate::control::message;
use crate::points::{Metric, Points, Transform};

/// The exact distance loop, to put at the start of a program.
pub(crate) const CONTRACT: &str = include_str!("../../kernels/contract.cl");

/// Enough columns to tempt a compiler to reorder the sum.
const COLUMNS: usize = 37;
type Pair = [f64; 2 * COLUMNS + 1];

pub(super) fn build(device: &Device) -> DeviceResult<Program> {
    device.program(
        &[CONTRACT, include_str!("../../kernels/self_test.cl")].concat(),
        &format!("-DCOLUMNS={COLUMNS}"),
    )
}

/// Full significands expose a fused, shortened or reordered sum. Tiny values expose flushed
/// subnormals, and large ones an inexact remainder.
fn hard_pairs() -> Vec<Pair> {
    let mut random = fastrand::Rng::with_seed(1);
    let kinds = [(1.0, 0.0), (1e-158, 0.0), (1e140, 0.0), (1.0, 0.3), (1e15, 0.7), (1e4, 360.0)];
    let pair = |(size, period): (f64, f64)| {
        std::array::from_fn(|at| if at == 2 * COLUMNS { period } else { size * random.f64() })
    };
    kinds.repeat(32).into_iter().map(pair).collect()
}

pub(super) fn check(session: &Session) -> DeviceResult<()> {
    compare(session, "self_test", hard_pairs(), Metric::Euclidean)
}

/// A separate check, so that a device with inexact roots or quotients still gets all other work.
pub(crate) fn check_directions(session: &Session) -> DeviceResult<()> {
    let mut pairs = hard_pairs();
    // Rows this short never reach a device as directions.
    pairs.retain(|pair| pair[0] > 1e-100);
    compare(session, "directions", pairs, Metric::Cosine)
}

fn compare(session: &Session, kernel: &str, pairs: Vec<Pair>, metric: Metric) -> DeviceResult<()> {
    let kernel = build(session.device)?.kernel(kernel)?;
    let given = session.upload(pairs.as_flattened())?;
    let squares = session.device.buffer(pairs.len())?;
    session.compute.launch(&kernel, &[&given, &squares], pairs.len(), 1)?.wait()?;
    let found: Vec<f64> = session.download(&squares, pairs.len())?;
    let is_right = |(pair, found): (&Pair, f64)| {
        let values = pair[..2 * COLUMNS].to_vec();
        let period = pair[2 * COLUMNS];
        let rows = Points::checked(values.into(), vec![period; COLUMNS]);
        let rows = Transform { metric, scale: None }.apply(rows);
        rows.is_ok_and(|rows| rows.points.distance_squared(0, &rows.points, 1) == found)
    };
    match pairs.iter().zip(found).all(is_right) {
        true => Ok(()),
        false => Err(DeviceFault::Failed(message!(
            "its double precision is inexact; try another driver"
        ))),
    }
}
