//! Before a device gets any work, it must give the host's exact distances for some hard pairs.

use std::ops::Range;

use super::{Device, DeviceFault, DeviceResult, Program, Session};
use crate::control::{Control, Setting, message};
use crate::points::{Metric, Points, Transform};

/// The exact distance loop, to put at the start of a program.
pub(crate) const CONTRACT: &str = include_str!("../../kernels/contract.cl");

/// Enough columns to tempt a compiler to reorder the sum.
const COLUMNS: usize = 37;
type Pair = [f64; 2 * COLUMNS + 1];

pub(super) fn build(device: &Device, control: &Control) -> DeviceResult<Program> {
    device.program(
        &[CONTRACT, include_str!("../../kernels/self_test.cl")].concat(),
        &format!("-DCOLUMNS={COLUMNS} -DTENSOR={}", u8::from(device.info.has_tensor_cores())),
        control,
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

/// Checks that tensor cores sum as exactly as the filter's margins assume, which NVIDIA does not promise.
pub(crate) fn check_products(session: &Session) -> DeviceResult<()> {
    let cases = hard_sums();
    let kernel = build(session.device, session.control())?.kernel("products")?;
    let given = session.upload(cases.as_flattened())?;
    let sums = session.device.buffer(cases.len())?;
    session.compute.launch(&kernel, &[&given, &sums], cases.len(), 32)?.wait()?;
    let found: Vec<f32> = session.download(&sums, cases.len())?;
    match cases.iter().zip(found).all(|(case, found)| is_near_enough(case, found)) {
        true => Ok(()),
        false => Err(DeviceFault::Failed(message!(
            "its tensor cores are less exact than any known ones; to do without them, pass ",
            Setting::Parameter("tune").to("tensor=0")
        ))),
    }
}

/// Two rows of 16 fp16 values, and the bits of the float that the sum starts from.
type Sum = [u32; 17];

/// Small terms beside a large one lose most where sums are cut off, and mixed signs expose cancelling.
fn hard_sums() -> Vec<Sum> {
    let mut random = fastrand::Rng::with_seed(1);
    let sum = |case: u32| {
        let mut half = |exponents: Range<u32>| {
            random.u32(..=case % 2) << 15 | random.u32(exponents) << 10 | random.u32(..1024)
        };
        let mut words: Sum = std::array::from_fn(|_| half(13..15 + case % 7) << 16 | half(13..15));
        words[16] = libm::scalbnf(1.0 + random.f32(), (case % 29) as i32 - 2).to_bits();
        words
    };
    (0..406).map(sum).collect()
}

fn terms(case: &Sum) -> impl Iterator<Item = f64> + Clone {
    let value = |at: usize| {
        let bits = case[at / 2] >> (16 * (at % 2));
        let size = libm::scalbn(f64::from(1024 + bits % 1024), (bits >> 10 & 31) as i32 - 25);
        if bits >> 15 & 1 == 1 { -size } else { size }
    };
    (0..16).map(move |at| value(at) * value(16 + at)).chain([f32::from_bits(case[16]).into()])
}

/// Each of the 16 additions may be off by one unit in the last place of the sum of the terms' sizes.
fn is_near_enough(case: &Sum, found: f32) -> bool {
    let sizes: f64 = terms(case).map(f64::abs).sum();
    (f64::from(found) - terms(case).sum::<f64>()).abs() <= 16.0 * f64::from(f32::EPSILON) * sizes
}

fn compare(session: &Session, kernel: &str, pairs: Vec<Pair>, metric: Metric) -> DeviceResult<()> {
    let kernel = build(session.device, session.control())?.kernel(kernel)?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_that_are_cut_off_pass_but_not_with_two_bits_less() {
        let passes = |lost_bits: u32| {
            let cut =
                |sum: f64| f64::from_bits(sum.to_bits() >> (29 + lost_bits) << (29 + lost_bits));
            hard_sums().iter().all(|case| {
                let start = f64::from(f32::from_bits(case[16]));
                is_near_enough(
                    case,
                    terms(case).take(16).fold(start, |sum, term| cut(sum + term)) as f32,
                )
            })
        };
        assert!(passes(0) && !passes(2));
    }
}
