//! The arguments of a call, which are read as the text of flags is.

use std::collections::HashMap;
use std::fmt::Display;

use crate::control::parse::parse_yes_or_no;
use crate::control::{Message, Result, message};

/// The text of each argument that is not `None`, by the name of its setting.
pub struct Arguments(pub HashMap<String, String>);

impl Arguments {
    pub fn get<T, E: Display>(
        &self,
        name: &str,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<Option<T>> {
        let Some(text) = self.0.get(name) else { return Ok(None) };
        Ok(Some(
            parse(text).map_err(|why| message!(Message::setting(name, Some(text)), ": {why}"))?,
        ))
    }

    pub fn need<T, E: Display>(
        &self,
        name: &str,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<T> {
        Ok(self
            .get(name, parse)?
            .ok_or_else(|| message!(Message::setting(name, None), " must not be None"))?)
    }

    pub(super) fn truth(&self, name: &str) -> Result<Option<bool>> {
        self.get(name, |text| parse_yes_or_no(text).or(Err("give True or False")))
    }
}
