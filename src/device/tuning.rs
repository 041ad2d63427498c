//! Overrides of the parameters that change speed and never an answer.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use anyhow::{Result, anyhow, ensure};

/// One `key=value`.
#[derive(Clone, Debug)]
pub(crate) struct TuningEntry(String, String);

impl FromStr for TuningEntry {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (key, value) = text.split_once('=').ok_or("write it as key=value")?;
        Ok(Self(key.to_owned(), value.to_owned()))
    }
}

#[derive(Clone, Default, Debug)]
pub(crate) struct Tuning(BTreeMap<String, String>);

impl FromIterator<TuningEntry> for Tuning {
    fn from_iter<I: IntoIterator<Item = TuningEntry>>(entries: I) -> Self {
        Self(entries.into_iter().map(|TuningEntry(key, value)| (key, value)).collect())
    }
}

impl Tuning {
    /// Refuses any other key, so that a typing error does not pass for a measurement.
    pub(crate) fn allow_only(&self, keys: &[&str]) -> Result<()> {
        for key in self.0.keys() {
            let known = keys.contains(&key.as_str());
            ensure!(known, "--tune has no key {key:?} here\n  The keys are {}", keys.join(", "));
        }
        Ok(())
    }

    pub(crate) fn get<T: FromStr<Err: Display>>(&self, key: &str) -> Result<Option<T>> {
        let parse =
            |text: &String| text.parse().map_err(|why| anyhow!("--tune {key}={text}: {why}"));
        self.0.get(key).map(parse).transpose()
    }

    /// The value of `key`, which must be one of `allowed`.
    pub(crate) fn one_of<T>(&self, key: &str, allowed: &[T]) -> Result<Option<T>>
    where
        T: FromStr<Err: Display> + Display + PartialEq,
    {
        let value = self.get::<T>(key)?;
        if let Some(value) = &value {
            let list: Vec<_> = allowed.iter().map(T::to_string).collect();
            ensure!(allowed.contains(value), "--tune {key}={value}: use {}", list.join(", "));
        }
        Ok(value)
    }
}
