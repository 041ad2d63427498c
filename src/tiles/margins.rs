//! How far the single-precision filter can be from the contract. `docs/design.md` derives each
//! constant; kernels get them from [`Margins::defines`].

/// The unit roundoff of `f32`.
const UNIT: f32 = f32::EPSILON / 2.0;
/// Filter coordinates are clamped to this, so that sums of their squares stay finite.
pub(super) const CLAMP: f64 = (1_u64 << 40) as f64;
/// This is below the slack of any row near the clamp, so no clamped row is surely inside.
const LARGEST_SURE_RADIUS: f32 = (1 << 15) as f32;
/// A radius beyond any distance between filter coordinates.
const ENDLESS_RADIUS: f64 = (1_u64 << 55) as f64;
/// A distance whose square outweighs all underflow in `f32`, even where subnormals are flushed.
const UNDERFLOW: f32 = 1.0 / (1_u64 << 50) as f32;
/// The error of storing a row, for each unit of its norm.
const STORING: f32 = 2.5 * UNIT;
/// Added to the squared distances of padding, which puts it beyond every radius.
pub(crate) const FAR: f32 = (1_u128 << 125) as f32;

/// Filter coordinates are multiplied by this, to put usual ones in the middle of fp16's range.
const FP16_SCALE: f32 = (1 << 16) as f32;
const LARGEST_FP16: f32 = (1 << 15) as f32;
/// Smaller fp16 values are subnormal, and become 0.
const SMALLEST_FP16: f32 = 1.0 / (1 << 14) as f32;
/// Twice the unit roundoff of fp16, for two rows, with room for the earlier roundings.
const FP16_STORING: f32 = 2.01 / (1 << 11) as f32;
/// A row with a clamped fp16 value has a greater norm, by more than any shorter row's slack.
const UNCLAMPED_NORM: f32 = 0.9 * LARGEST_FP16 / FP16_SCALE;

#[derive(Clone, Copy)]
pub(crate) struct Margins {
    /// Filter units per input unit.
    pub(crate) scale: f64,
    /// The part of a distance's error that is the same for all rows.
    pub(crate) floor: f32,
    /// The relative error of a squared distance.
    widening: f32,
    /// The error of a dot product, per unit of the squared distance from the block's centre.
    cancelling: f32,
}

impl Margins {
    /// `wrapped` gives the period and the largest magnitude of each column that wraps.
    pub(super) fn new(
        columns: usize,
        scale: f64,
        wrapped: impl Iterator<Item = (f64, f64)>,
    ) -> Self {
        let wrapping = wrapped
            .map(|(period, largest)| {
                (8.0 * f64::from(UNIT) * period + 8.0 * f64::EPSILON * largest) * scale
            })
            .fold(0.0, libm::hypot);
        let double_underflow = 1e-161 * (columns as f64).sqrt() * scale;
        let floor = (wrapping + double_underflow).min(2.0 * ENDLESS_RADIUS) as f32 + UNDERFLOW;
        let one_sum = (columns + 8) as f32 * UNIT;
        Self { scale, floor, widening: 7.0 * one_sum, cancelling: 12.0 * one_sum }
    }

    /// The margins on tensor cores, which round the rows to fp16 and truncate their sums.
    pub(crate) fn for_fp16(self, columns: usize) -> Self {
        let one_sum = (columns.next_multiple_of(32) + 8) as f32 * UNIT;
        let floor = self.floor + 2.01 * SMALLEST_FP16 / FP16_SCALE * (columns as f32).sqrt();
        Self { floor, widening: 9.0 * one_sum + FP16_STORING, cancelling: 14.0 * one_sum, ..self }
    }

    /// Whether fp16 margins leave few pairs in doubt at this distance from a row of this norm.
    pub(crate) fn are_narrow(&self, norm: f32, distance: f32) -> bool {
        let band = FP16_STORING * norm + self.floor + self.cancelling * norm * norm / distance;
        32.0 * band <= distance && norm + distance < UNCLAMPED_NORM
    }

    /// The constants of `kernels/filter/margins.cl`, bit for bit. They depend only on the columns.
    pub(crate) fn defines(&self) -> String {
        let constants = [
            ("STORING", STORING),
            ("WIDENING", self.widening),
            ("CANCELLING", self.cancelling),
            ("LARGEST_SURE_RADIUS", LARGEST_SURE_RADIUS),
            ("ENDLESS_RADIUS", ENDLESS_RADIUS as f32),
            ("UNDERFLOW", UNDERFLOW),
            ("FAR", FAR),
            ("CLAMP", CLAMP as f32),
            ("FP16_SCALE", FP16_SCALE),
            ("LARGEST_FP16", LARGEST_FP16),
            ("SMALLEST_FP16", SMALLEST_FP16),
            ("LARGEST_INT8", i8::MAX.into()),
            ("FP16_STORING", FP16_STORING),
            ("UNCLAMPED_NORM", UNCLAMPED_NORM),
        ];
        constants
            .map(|(name, value)| format!("#define {name} as_float({}u)\n", value.to_bits()))
            .concat()
    }

    /// Converts a squared radius in input units to a radius in filter units.
    #[inline(always)]
    pub(crate) fn radius(&self, radius_squared: f64) -> f32 {
        (radius_squared.sqrt() * self.scale).min(ENDLESS_RADIUS) as f32
    }

    /// The error that storing filter coordinates adds to distances from a row of this squared norm.
    #[inline(always)]
    pub(crate) fn slack(&self, norm_squared: f32) -> f32 {
        self.rounding(norm_squared) + self.floor
    }

    /// The part of the slack that grows with the norm. Recentring adds as much for its offset.
    #[inline(always)]
    pub(crate) fn rounding(&self, norm_squared: f32) -> f32 {
        STORING * norm_squared.sqrt()
    }

    /// A squared filter distance above this is surely outside the radius.
    #[inline(always)]
    pub(crate) fn outer(&self, radius: f32, slack: f32) -> f32 {
        (radius + slack) * (radius + slack) * (1.0 + self.widening)
    }

    /// A squared filter distance up to this is surely within the radius. Negative if none is.
    #[inline(always)]
    pub(crate) fn inner(&self, radius: f32, slack: f32) -> f32 {
        let sure = (radius.min(LARGEST_SURE_RADIUS) - slack).max(0.0);
        sure * sure * (1.0 - self.widening) - UNDERFLOW * UNDERFLOW
    }

    /// A radius that surely holds a pair whose squared filter distance is at most this; infinite if
    /// there is none. It is [`Self::inner`] backwards, with room for its own roundings.
    #[inline(always)]
    pub(crate) fn enclosing(&self, squared: f32, slack: f32) -> f32 {
        let widened = (squared.max(0.0) + UNDERFLOW * UNDERFLOW) / (1.0 - self.widening);
        let radius = (widened.sqrt() + slack) * (1.0 + 8.0 * UNIT);
        if radius <= LARGEST_SURE_RADIUS { radius } else { f32::INFINITY }
    }

    /// What dot products add to both margins, for a row at this squared distance from its centre.
    #[inline(always)]
    pub(crate) fn cancellation(&self, offset_squared: f32) -> f32 {
        self.cancelling * offset_squared
    }
}
