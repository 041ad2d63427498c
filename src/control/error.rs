//! Why a call failed, and what to do about it.

use std::{fmt, io};

use super::{Message, message};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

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
    pub(crate) io_kind: Option<io::ErrorKind>,
}

impl Error {
    /// What is at fault.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The system's reason, if it refused to read or write a file.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.io_kind
    }

    /// The message, with each setting as `name` words it, given its name and a value to give it.
    pub fn worded(&self, name: impl Fn(&str, Option<&str>) -> String) -> String {
        self.message.worded(name)
    }

    pub(crate) fn after(self, start: impl Into<Message>) -> Self {
        Self { message: message!(start.into(), self.message), ..self }
    }
}

#[doc(hidden)]
impl From<anyhow::Error> for Error {
    /// Joins a chain of causes into one error, which keeps the kind and the settings.
    fn from(error: anyhow::Error) -> Self {
        let typed = |cause: &(dyn std::error::Error + 'static)| match cause.downcast_ref::<Self>() {
            Some(own) => own.clone(),
            None => {
                let refusal =
                    cause.downcast_ref::<io::Error>().filter(|own| own.raw_os_error().is_some());
                Self { io_kind: refusal.map(io::Error::kind), ..message!("{cause}").into() }
            }
        };
        let causes = error.chain().map(typed);
        causes.reduce(|outer, inner| inner.after(message!(outer.message, ": "))).expect("itself")
    }
}

impl From<Message> for Error {
    fn from(message: Message) -> Self {
        Self { kind: ErrorKind::Invalid, message, io_kind: None }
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
        let kind = $crate::ErrorKind::$kind;
        let message = $crate::control::message!($($part),+);
        return Err($crate::Error { kind, message, io_kind: None }.into());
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
