//! The operators and functions of the language, each with its native and its OpenCL form.

use crate::array::missing::COMPUTED_NAN;

pub(super) const MOST_OPERANDS: usize = 3;

pub(super) struct Builtin {
    pub(super) name: &'static str,
    pub(super) arity: usize,
    /// Works on whole columns, so that the loop is compiled for this one operation.
    pub(super) native: fn([&[f64]; MOST_OPERANDS], &mut [f64]),
    /// An OpenCL C expression in the doubles `a`, `b` and `c`.
    pub(super) opencl: &'static str,
}

macro_rules! operation {
    ($name:literal, |$($operand:ident),+| $native:expr, $opencl:literal) => {
        Builtin {
            name: $name,
            arity: [$(stringify!($operand)),+].len(),
            native: |[$($operand),+, ..], results| {
                $(let $operand = &$operand[..results.len()];)+
                for (at, result) in results.iter_mut().enumerate() {
                    $(let $operand = $operand[at];)+
                    *result = f64::from($native);
                }
            },
            opencl: $opencl,
        }
    };
}

pub(super) static ADD: Builtin = operation!("add", |a, b| a + b, "a + b");
pub(super) static SUBTRACT: Builtin = operation!("subtract", |a, b| a - b, "a - b");
pub(super) static MULTIPLY: Builtin = operation!("multiply", |a, b| a * b, "a * b");
pub(super) static DIVIDE: Builtin = operation!("divide", |a, b| a / b, "a / b");
pub(super) static REMAINDER: Builtin =
    operation!("fmod", |a, b| libm::fmod(a, b), "truncated_remainder(a, b)");
pub(super) static POWER: Builtin = operation!("pow", |a, b| libm::pow(a, b), "pow(a, b)");
pub(super) static NEGATE: Builtin = operation!("negate", |a| -a, "-a");
pub(super) static NOT: Builtin = operation!("not", |a| a == 0.0, "a == 0.0");
pub(super) static EQUAL: Builtin = operation!("equal", |a, b| a == b, "a == b");
pub(super) static UNEQUAL: Builtin = operation!("unequal", |a, b| a != b, "a != b");
pub(super) static LESS: Builtin = operation!("less", |a, b| a < b, "a < b");
pub(super) static AT_MOST: Builtin = operation!("at_most", |a, b| a <= b, "a <= b");
pub(super) static EITHER: Builtin =
    operation!("either", |a, b| a != 0.0 || b != 0.0, "a != 0.0 || b != 0.0");
pub(super) static IS_NAN: Builtin = operation!("isnan", |a| a.is_nan(), "isnan(a) != 0");
pub(super) static CHOOSE: Builtin = operation!(
    "choose",
    |a, b, c| if a.is_nan() {
        a
    } else if a != 0.0 {
        b
    } else {
        c
    },
    "isnan(a) ? a : a != 0.0 ? b : c"
);
/// The last step of every expression: `a` is its value, and `b` says whether that is missing.
pub(super) static MARK: Builtin = operation!(
    "mark",
    |a, b| if b != 0.0 {
        f64::NAN
    } else if a.is_nan() {
        COMPUTED_NAN
    } else {
        a
    },
    "b != 0.0 ? MISSING : isnan(a) ? COMPUTED_NAN : a"
);

/// The functions that users call by name.
pub(super) static FUNCTIONS: &[&Builtin] = &[
    &operation!("abs", |a| a.abs(), "fabs(a)"),
    &operation!(
        "sign",
        |a| if a == 0.0 { 0.0 } else { a.signum() },
        "a == 0.0 ? 0.0 : isnan(a) ? a : copysign(1.0, a)"
    ),
    &operation!("floor", |a| a.floor(), "floor(a)"),
    &operation!("ceil", |a| a.ceil(), "ceil(a)"),
    &operation!("round", |a| a.round(), "round(a)"),
    &operation!("trunc", |a| a.trunc(), "trunc(a)"),
    &operation!("int", |a| a.trunc(), "trunc(a)"),
    &operation!(
        "min",
        |a, b| if a <= b || a.is_nan() { a } else { b },
        "a <= b || isnan(a) ? a : b"
    ),
    &operation!(
        "max",
        |a, b| if a >= b || a.is_nan() { a } else { b },
        "a >= b || isnan(a) ? a : b"
    ),
    &REMAINDER,
    &operation!("remainder", |a, b| libm::remainder(a, b), "nearest_remainder(a, b)"),
    &operation!("sqrt", |a| a.sqrt(), "sqrt(a)"),
    &operation!("cbrt", |a| libm::cbrt(a), "cbrt(a)"),
    &operation!("hypot", |a, b| libm::hypot(a, b), "hypot(a, b)"),
    &POWER,
    &operation!("exp", |a| libm::exp(a), "exp(a)"),
    &operation!("exp2", |a| libm::exp2(a), "exp2(a)"),
    &operation!("expm1", |a| libm::expm1(a), "expm1(a)"),
    &operation!("log", |a| libm::log(a), "log(a)"),
    &operation!("ln", |a| libm::log(a), "log(a)"),
    &operation!("log2", |a| libm::log2(a), "log2(a)"),
    &operation!("log10", |a| libm::log10(a), "log10(a)"),
    &operation!("log1p", |a| libm::log1p(a), "log1p(a)"),
    &operation!("sin", |a| libm::sin(a), "sin(a)"),
    &operation!("cos", |a| libm::cos(a), "cos(a)"),
    &operation!("tan", |a| libm::tan(a), "tan(a)"),
    &operation!("asin", |a| libm::asin(a), "asin(a)"),
    &operation!("acos", |a| libm::acos(a), "acos(a)"),
    &operation!("atan", |a| libm::atan(a), "atan(a)"),
    &operation!("atan2", |a, b| libm::atan2(a, b), "atan2(a, b)"),
    &operation!("sinh", |a| libm::sinh(a), "sinh(a)"),
    &operation!("cosh", |a| libm::cosh(a), "cosh(a)"),
    &operation!("tanh", |a| libm::tanh(a), "tanh(a)"),
    &operation!("asinh", |a| libm::asinh(a), "asinh(a)"),
    // `libm` returns a number, not NaN, for arguments far below 1.
    &operation!("acosh", |a| if a < 1.0 { f64::NAN } else { libm::acosh(a) }, "acosh(a)"),
    &operation!("atanh", |a| libm::atanh(a), "atanh(a)"),
    &operation!("erf", |a| libm::erf(a), "erf(a)"),
    &operation!("erfc", |a| libm::erfc(a), "erfc(a)"),
    &operation!("degrees", |a| a * (180.0 / std::f64::consts::PI), "a * (180.0 / M_PI)"),
    &operation!("radians", |a| a * (std::f64::consts::PI / 180.0), "a * (M_PI / 180.0)"),
    &IS_NAN,
    &operation!("isinf", |a| a.is_infinite(), "isinf(a) != 0"),
];

impl PartialEq for Builtin {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}
