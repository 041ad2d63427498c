//! Tells a missing value from a NaN that an expression computed.
//!
//! Both travel as NaNs. An expression gives its own NaNs one payload, and any other is missing.

use crate::control::{Control, Setting, note};

pub(super) const COMPUTED_NAN: f64 = f64::from_bits(0x7ffc_0de0_0000_0001);

#[inline(always)]
pub(super) fn is_missing(value: f64) -> bool {
    value.is_nan() && value.to_bits() != COMPUTED_NAN.to_bits()
}

/// What a reduction or a window does with a missing value.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Missing {
    Skip,
    /// A missing value counts as a value, and is NaN.
    Propagate,
}

impl Missing {
    pub(super) fn report(self, count: u64, control: &Control) {
        if self == Self::Skip && count > 0 {
            let values = if count == 1 { "value" } else { "values" };
            control.note(note!(Reading: "skipped {count} missing {values} (", Setting::Missing, " changes that)"));
        }
    }
}
