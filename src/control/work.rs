//! Counts of work, which show a cliff without a clock.

use std::fmt;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Work {
    /// Those that the filter measured, padding included.
    pub(crate) pairs: u64,
    /// Those of them that whole numbers measured in its place, at less cost.
    pub(crate) screened: u64,
    /// Pairs that went through the double-precision loop.
    pub(crate) exact_checks: u64,
    /// Of Boruvka's method.
    pub(crate) rounds: u64,
    pub(crate) uploaded_bytes: u64,
}

impl Work {
    pub(crate) fn add_screened(&mut self, pairs: u64) {
        self.pairs += pairs;
        self.screened += pairs;
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.pairs += other.pairs;
        self.screened += other.screened;
        self.exact_checks += other.exact_checks;
        self.rounds += other.rounds;
        self.uploaded_bytes += other.uploaded_bytes;
    }
}

impl fmt::Display for Work {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { pairs, screened, exact_checks: exact, rounds, uploaded_bytes: bytes } = self;
        write!(
            out,
            "{pairs} pairs tested, {screened} of them screened, {exact} exact checks, {rounds} rounds, {bytes} bytes uploaded"
        )
    }
}
