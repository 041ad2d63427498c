//! The sum of squared deviations from the mean, in a form that merges.
//!
//! This is the pairwise update of Chan, Golub and LeVeque, on differences from one of the values, so
//! that a large common offset costs no digits and equal values give exactly 0.

/// Describes one value or more; the owner keeps their count.
#[derive(Clone, Copy, Default)]
pub(super) struct Spread {
    pub(super) pivot: f64,
    /// The sum of the differences from the pivot.
    pub(super) offset: f64,
    pub(super) squares: f64,
}

impl Spread {
    #[inline(always)]
    pub(super) fn of(value: f64) -> Self {
        Self { pivot: value, offset: 0.0, squares: if value.is_finite() { 0.0 } else { f64::NAN } }
    }

    #[inline(always)]
    pub(super) fn merged(self, count: u64, other: Self, other_count: u64) -> Self {
        if count == 0 || other_count == 0 {
            return if count == 0 { other } else { self };
        }
        let (ours, theirs) = (count as f64, other_count as f64);
        let their_offset = other.offset + theirs * (other.pivot - self.pivot);
        let gap = ours * their_offset - theirs * self.offset;
        let between = gap * (gap / (ours * theirs * (ours + theirs)));
        // Values that are not finite have left their NaN in `squares`; this one is an overflow.
        let between = if between.is_nan() { f64::INFINITY } else { between };
        let squares = self.squares + other.squares + between;
        Self { pivot: self.pivot, offset: self.offset + their_offset, squares }
    }

    pub(super) fn variance(self, count: u64, ddof: u64) -> f64 {
        if count > ddof { self.squares / (count - ddof) as f64 } else { f64::NAN }
    }
}
