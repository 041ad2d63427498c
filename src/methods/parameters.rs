//! A method's parameters by name. Its struct declares them, and `serde` derives the rest: the saved
//! record, the report's list, and the way in from text.

use std::str::FromStr;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Decimal, Method};
use crate::control::{Error, Message, Result, message, refuse, require};
use crate::points::{Radius, format_float};

/// Parameters by name, in the order of their declaration.
pub(crate) type Parameters = IndexMap<String, Value>;

pub(super) fn list(method: &impl Serialize) -> Parameters {
    // A detour through `Value` would sort the names.
    let text = serde_json::to_string(method).expect("parameters are plain data");
    serde_json::from_str(&text).expect("parameters are a struct")
}

/// `None` for a parameter that is unset or switched off.
pub(super) fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::Null | Value::Bool(false) => None,
        Value::Bool(true) => Some("yes".into()),
        Value::String(text) => Some(text.clone()),
        _ if value.is_f64() => value.as_f64().map(format_float),
        _ => Some(value.to_string()),
    }
}

/// Builds a method from the text of its parameters.
pub(super) fn parse<M>(given: &[(&str, Option<&str>)]) -> Result<Box<dyn Method>>
where
    M: Method + Default + Serialize + DeserializeOwned + 'static,
{
    let mut method = M::default();
    let mut values = json!({});
    let known = list(&method);
    // One at a time, so that a refusal can name its parameter.
    for &(name, text) in given {
        require!(known.contains_key(name), "there is no parameter {name}");
        values[name] = match text {
            None => Value::Null,
            Some("yes" | "True") => true.into(),
            Some("no" | "False") => false.into(),
            Some(text) => text.parse().map_or_else(|_| text.into(), Value::Number),
        };
        method = M::deserialize(&values).map_err(|why| {
            let cure = match why.to_string().rsplit_once("expected ") {
                Some((_, "a boolean")) => "give True or False".into(),
                Some((_, "f64")) => "give a number".into(),
                Some((_, "usize" | "u32")) => "give a whole number of rows".into(),
                Some((_, choices)) => format!("give {}", choices.replace('`', "")),
                None => why.to_string(),
            };
            message!(Message::setting(name, text), ": {cure}")
        })?;
    }
    Ok(Box::new(method))
}

/// Refuses a number of rows or frames below `least`.
pub(super) fn ensure_at_least(name: &str, value: Option<usize>, least: usize) -> Result<()> {
    if let Some(value) = value.filter(|&value| value < least) {
        refuse!(
            Message::setting(name, Some(&value.to_string())),
            ": give a whole number, at least {least}"
        );
    }
    Ok(())
}

/// A radius, or the method's own choice of one. It parses from `auto`, and as a [`Radius`] does.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "Value", try_from = "Value")]
pub enum RadiusOrAuto {
    /// The method takes the radius from the data.
    Auto,
    /// The radius itself.
    Given(Radius),
}

impl RadiusOrAuto {
    pub(crate) fn given(self) -> Option<Radius> {
        if let Self::Given(radius) = self { Some(radius) } else { None }
    }
}

impl FromStr for RadiusOrAuto {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text == "auto" { Ok(Self::Auto) } else { text.parse().map(Self::Given) }
    }
}

impl From<RadiusOrAuto> for Value {
    fn from(radius: RadiusOrAuto) -> Self {
        radius.given().map_or("auto".into(), |radius| json!(radius))
    }
}

impl TryFrom<Value> for RadiusOrAuto {
    type Error = Error;

    fn try_from(value: Value) -> Result<Self> {
        as_text(&value).unwrap_or_default().parse()
    }
}

/// The rows that a peak needs to become a state. It parses from `500` or `0.01%`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "Value", try_from = "Value")]
pub enum MinPopulation {
    /// This many rows.
    Rows(usize),
    /// This percentage of all rows, rounded up.
    Percent(f64),
}

impl MinPopulation {
    /// The minimum population among so many rows, which is at least 1.
    pub(crate) fn of(self, rows: usize) -> usize {
        let wanted = match self {
            Self::Rows(count) => count,
            Self::Percent(percent) => {
                Decimal::try_from(percent).map_or(rows, |exact| exact.percent_of(rows))
            }
        };
        wanted.max(1)
    }
}

impl FromStr for MinPopulation {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match (text.parse(), text.strip_suffix('%').map(str::parse::<Decimal>)) {
            (Ok(count @ 1..), _) => Ok(Self::Rows(count)),
            (_, Some(Ok(percent))) if percent > Decimal::ZERO && percent.get() <= 100.0 => {
                Ok(Self::Percent(percent.get()))
            }
            _ => refuse!(
                "give a number of rows from 1, such as 500, or a percentage from 1e-9% to 100%, such as 0.01%"
            ),
        }
    }
}

impl From<MinPopulation> for Value {
    fn from(least: MinPopulation) -> Self {
        match least {
            MinPopulation::Rows(count) => count.into(),
            MinPopulation::Percent(percent) => format!("{percent}%").into(),
        }
    }
}

impl TryFrom<Value> for MinPopulation {
    type Error = Error;

    fn try_from(value: Value) -> Result<Self> {
        as_text(&value).unwrap_or_default().parse()
    }
}
