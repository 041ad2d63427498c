//! One call: its arguments, which are read as flags are, and what it has to tell in their terms.

use std::collections::HashMap;
use std::fmt::Display;
use std::io;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow};

use super::process;
use crate::control::parse::parse_yes_or_no;
use crate::control::{Control, Error, ErrorKind, Message, Note, Setting, lock};
use crate::device::{Engine, Selection};
use crate::points::Metric;

pub struct Argument {
    /// As the caller knows it.
    pub name: String,
    /// As the flag would have it, and as the caller wrote it.
    pub value: Option<(String, String)>,
}

pub struct Failure {
    pub kind: ErrorKind,
    /// If the system has refused something.
    pub io_kind: Option<io::ErrorKind>,
    pub message: String,
}

#[derive(Default)]
struct News {
    step: String,
    done: f64,
    notes: Vec<Note>,
}

/// Other threads may watch it and cancel it.
pub struct Call {
    /// By the name of their setting.
    arguments: HashMap<String, Argument>,
    pub(super) control: Control,
    news: Arc<Mutex<News>>,
}

impl Call {
    pub fn new(arguments: HashMap<String, Argument>) -> Self {
        let news = Arc::new(Mutex::new(News::default()));
        let (for_steps, for_notes) = (news.clone(), news.clone());
        let control = Control::new()
            .on_note(move |note| lock(&for_notes).notes.push(note))
            .on_progress(move |step, done| {
                let news = &mut *lock(&for_steps);
                step.clone_into(&mut news.step);
                news.done = done;
            });
        Self { arguments, control, news }
    }

    pub fn cancel(&self) {
        self.control.cancel();
    }

    /// The present step, and the share of it that is done.
    pub fn progress(&self) -> (String, f64) {
        let news = lock(&self.news);
        (news.step.clone(), news.done)
    }

    /// The kind and the text of those since it was last asked.
    pub fn take_notes(&self) -> Vec<(String, String)> {
        let notes = std::mem::take(&mut lock(&self.news).notes).into_iter();
        notes.map(|note| (format!("{:?}", note.kind), self.worded(&note.message))).collect()
    }

    pub(super) fn name(&self, setting: Setting) -> String {
        let key = setting.name("_");
        self.arguments.get(&key).map_or(key, |argument| argument.name.clone())
    }

    fn worded(&self, message: &Message) -> String {
        message.worded(|setting, value| match value {
            None => format!("`{}`", self.name(setting)),
            Some("yes") => format!("{}=True", self.name(setting)),
            Some("no") => format!("{}=False", self.name(setting)),
            Some(value) if value.parse::<f64>().is_ok() => {
                format!("{}={value}", self.name(setting))
            }
            Some(value) => format!("{}={value:?}", self.name(setting)),
        })
    }

    /// Nothing, if it was not given.
    pub(super) fn get<T, E: Display>(
        &self,
        setting: Setting,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<Option<T>> {
        let Some(Argument { name, value: Some((text, written)) }) =
            self.arguments.get(&setting.name("_"))
        else {
            return Ok(None);
        };
        parse(text).map(Some).map_err(|why| anyhow!("{name}={written}: {why}"))
    }

    pub(super) fn need<T, E: Display>(
        &self,
        setting: Setting,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<T> {
        self.get(setting, parse)?
            .ok_or_else(|| anyhow!("`{}` must not be None", self.name(setting)))
    }

    /// For work that would take one thread this long.
    pub(super) fn engine(&self, thread_seconds: f64) -> Result<Engine> {
        let selection = self.get(Setting::Device, str::parse)?;
        process::engine(selection.unwrap_or(Selection::Kind(Default::default())), thread_seconds)
    }

    /// `rows_bytes` are those of the caller's arrays.
    pub(super) fn perform<T: Send>(
        &self,
        rows_bytes: usize,
        work: impl FnOnce() -> Result<T> + Send,
    ) -> Result<T, Failure> {
        process::on_threads(rows_bytes, work).map_err(|error| {
            let Error { kind, message } = Error::of(&error);
            let cause = error.chain().find_map(|cause| cause.downcast_ref::<io::Error>());
            let io_kind = cause.filter(|cause| cause.raw_os_error().is_some()).map(io::Error::kind);
            Failure { kind, io_kind, message: self.worded(&message) }
        })
    }
}

pub(super) fn parse_truth(text: &str) -> Result<bool> {
    parse_yes_or_no(text).context("give True or False")
}

/// A radius, or what holds one. Between places, a bare number is in radians.
pub(super) fn in_radians<T: std::str::FromStr>(metric: Metric, text: &str) -> Result<T, T::Err> {
    let is_angle = metric.unit().is_some() && text.parse().is_ok_and(f64::is_finite);
    if is_angle { format!("{text}rad").parse() } else { text.parse() }
}
