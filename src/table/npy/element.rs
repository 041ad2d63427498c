//! NumPy's number types, and their conversion to ours.

use std::str::FromStr;

use anyhow::{Error, Result, bail};

use crate::points::{Real, push_float};
use crate::table::cells::{CellType, Cells};
use crate::table::columns::quote;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Float,
    Signed,
    Unsigned,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Element {
    kind: Kind,
    pub(super) size: usize,
    big_endian: bool,
}

impl FromStr for Element {
    type Err = Error;

    fn from_str(description: &str) -> Result<Self> {
        let code = description.trim_start_matches(['<', '>', '|', '=']);
        let (kind, size) = match code {
            "f2" | "f4" | "f8" | "f16" => (Kind::Float, &code[1..]),
            "i1" | "i2" | "i4" | "i8" => (Kind::Signed, &code[1..]),
            "b1" | "u1" | "u2" | "u4" | "u8" => (Kind::Unsigned, &code[1..]),
            "O" | "O4" | "O8" => bail!(
                "it holds pickled Python objects, such as a list of trajectories\n  \
                 Save it with numpy.savez(FILE, *arrays)"
            ),
            _ => bail!(
                "its type {} is neither real nor integer\n  Save an array of plain numbers",
                quote(description)
            ),
        };
        Ok(Self { kind, size: size.parse()?, big_endian: description.starts_with('>') })
    }
}

impl Element {
    pub(super) fn is_float_of(self, size: usize) -> bool {
        self.kind == Kind::Float && self.size == size
    }

    pub(super) fn is_long_integer(self) -> bool {
        self.kind != Kind::Float && self.size == 8
    }

    /// Whether the stored bytes are already those of a `T`.
    pub(super) fn is<T: Real>(self) -> bool {
        self.is_float_of(size_of::<T>()) && self.big_endian == cfg!(target_endian = "big")
    }

    pub(super) fn cell_type(self) -> CellType {
        match self.kind {
            Kind::Float if self.size <= 4 => CellType::Single,
            Kind::Float => CellType::Double,
            kind => {
                CellType::Integer { bits: 8 * self.size as i8, is_signed: kind == Kind::Signed }
            }
        }
    }

    /// Adds the element at this index of `bytes`, as text.
    pub(super) fn copy(self, bytes: &[u8], index: usize, cells: &mut Cells) {
        let mut value = 0.0;
        self.gather(bytes, [index].into_iter(), [&mut value].into_iter());
        cells.push_with(value.is_nan(), |text| match self.cell_type() {
            CellType::Integer { bits: 64, is_signed } => {
                let stored = u64::from_le_bytes(bytes.as_chunks().0[index]);
                let whole = if self.big_endian { stored.swap_bytes() } else { stored };
                let whole = if is_signed { i128::from(whole as i64) } else { whole.into() };
                text.extend(itoa::Buffer::new().format(whole).bytes());
            }
            CellType::Single => push_float(text, value as f32),
            _ => push_float(text, value),
        });
    }

    /// Fills `targets` with the elements at the given indices of `bytes`.
    pub(super) fn gather<'a>(
        self,
        bytes: &[u8],
        indices: impl Iterator<Item = usize>,
        targets: impl Iterator<Item = &'a mut f64>,
    ) {
        macro_rules! convert {
            ($stored:ty, $widen:expr) => {{
                let (elements, _) = bytes.as_chunks();
                for (target, index) in targets.zip(indices) {
                    *target = $widen(match self.big_endian {
                        true => <$stored>::from_be_bytes(elements[index]),
                        false => <$stored>::from_le_bytes(elements[index]),
                    });
                }
            }};
        }
        match (self.kind, self.size) {
            (Kind::Float, 2) => convert!(u16, half),
            (Kind::Float, 4) => convert!(f32, f64::from),
            (Kind::Float, 8) => convert!(f64, f64::from),
            (Kind::Float, _) => convert!(u128, long_double),
            (Kind::Signed, 1) => convert!(i8, f64::from),
            (Kind::Signed, 2) => convert!(i16, f64::from),
            (Kind::Signed, 4) => convert!(i32, f64::from),
            (Kind::Signed, _) => convert!(i64, |n| n as f64),
            (Kind::Unsigned, 1) => convert!(u8, f64::from),
            (Kind::Unsigned, 2) => convert!(u16, f64::from),
            (Kind::Unsigned, 4) => convert!(u32, f64::from),
            (Kind::Unsigned, _) => convert!(u64, |n| n as f64),
        }
    }
}

fn half(bits: u16) -> f64 {
    half::f16::from_bits(bits).into()
}

/// The file does not say which `long double` it holds, so take this machine's, as NumPy does.
fn long_double(bits: u128) -> f64 {
    if cfg!(target_arch = "x86_64") {
        // 80 bits and padding, with the leading 1 of the significand stored.
        let fraction = bits & ((1 << 63) - 1);
        widen_ieee((bits >> 64 & 0xffff) << 63 | fraction, 15, 63)
    } else {
        widen_ieee(bits, 15, 112)
    }
}

fn widen_ieee(bits: u128, exponent_bits: i32, fraction_bits: i32) -> f64 {
    let all_ones = (1 << exponent_bits) - 1;
    let exponent = (bits >> fraction_bits) as i32 & all_ones;
    let fraction = bits & ((1 << fraction_bits) - 1);
    let magnitude = if exponent == all_ones {
        if fraction == 0 { f64::INFINITY } else { f64::NAN }
    } else {
        let significand = fraction | u128::from(exponent > 0) << fraction_bits;
        libm::scalbn(significand as f64, exponent.max(1) - all_ones / 2 - fraction_bits)
    };
    if bits >> (exponent_bits + fraction_bits) & 1 == 1 { -magnitude } else { magnitude }
}
