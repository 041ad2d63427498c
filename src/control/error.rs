//! Why a call failed, and what to do about it.

use std::fmt;

use super::{Message, message};

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// What is at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The rows, or a setting.
    Invalid,
    /// The host has too little memory.
    Memory,
    /// The devices that were asked for are missing, too small or lost.
    Device,
    /// The caller said [`Control::cancel`](super::Control::cancel).
    Cancelled,
}

/// Prints as the cause and, on a second line, the cure.
#[derive(Clone, Debug)]
pub struct Error {
    pub(crate) kind: ErrorKind,
    pub(crate) message: Message,
}

impl Error {
    /// What is at fault.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// A chain of causes as one, which still knows its kind and its settings.
    pub(crate) fn of(error: &anyhow::Error) -> Self {
        let typed = |cause: &(dyn std::error::Error + 'static)| match cause.downcast_ref::<Self>() {
            Some(own) => own.clone(),
            None => message!("{cause}").into(),
        };
        let causes = error.chain().map(typed);
        causes.reduce(|outer, inner| inner.after(message!(outer.message, ": "))).expect("itself")
    }

    pub(crate) fn after(self, start: impl Into<Message>) -> Self {
        Self { message: message!(start.into(), self.message), ..self }
    }
}

impl From<Message> for Error {
    fn from(message: Message) -> Self {
        Self { kind: ErrorKind::Invalid, message }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message.fmt(out)
    }
}

impl std::error::Error for Error {}

/// Returns an error with this [`message`]. Its kind is `Invalid`, unless one comes first.
macro_rules! refuse {
    ($kind:ident: $($part:expr),+ $(,)?) => {{
        let (kind, message) = ($crate::ErrorKind::$kind, $crate::control::message!($($part),+));
        return Err($crate::Error { kind, message }.into());
    }};
    ($($part:expr),+ $(,)?) => { $crate::control::refuse!(Invalid: $($part),+) };
}

/// As [`refuse`], unless the condition holds.
macro_rules! require {
    ($kind:ident: $holds:expr, $($part:expr),+ $(,)?) => {
        if let false = $holds { $crate::control::refuse!($kind: $($part),+) }
    };
    ($($rest:expr),+ $(,)?) => { $crate::control::require!(Invalid: $($rest),+) };
}

pub(crate) use {refuse, require};
