//! Findings that do not stop a call.

use std::fmt;

use super::Message;

/// What was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NoteKind {
    /// How an input was taken, or how else it could be.
    Reading,
    /// An input may not be what it seems.
    SuspectInput,
    /// A device is not used, or has failed. The answer is the same.
    Device,
    /// A few far rows decide the default radius.
    Outliers,
    /// All rows are in one state.
    SingleState,
    /// The densest peak is a state, though it has too few rows.
    SmallPeak,
    /// No visit to a state lasts as long as the coring window.
    NoCore,
    /// No row is in a cluster.
    AllNoise,
    /// Some rows have so many exact copies that their density has no bound.
    Repeats,
    /// Some states or transitions are left out of a kinetic model, or it has not converged.
    Kinetics,
}

/// Prints as the finding and, on a second line, what to do about it.
#[derive(Clone, Debug, PartialEq)]
pub struct Note {
    pub(crate) kind: NoteKind,
    pub(crate) message: Message,
}

impl Note {
    /// What was found.
    pub fn kind(&self) -> NoteKind {
        self.kind
    }

    /// The message, worded as in [`Error::worded`](super::Error::worded).
    pub fn worded(&self, name: impl Fn(&str, Option<&str>) -> String) -> String {
        self.message.worded(name)
    }
}

impl fmt::Display for Note {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message.fmt(out)
    }
}

/// A note of a kind, with a [`message`](super::message).
macro_rules! note {
    ($kind:ident: $($part:expr),+ $(,)?) => {
        $crate::Note { kind: $crate::NoteKind::$kind, message: $crate::control::message!($($part),+) }
    };
}

pub(crate) use note;
