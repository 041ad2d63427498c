//! A choice of columns.

use std::mem;
use std::str::FromStr;

use anyhow::{Error, Result, bail, ensure};

use super::columns::{Column, NOT_UTF8, list, quote};
use crate::control::{Setting, refuse, require};
use crate::points::is_short_for;

/// Positions from 1, ranges and names, in the order wanted: `2-4,7`, `3-`, `phi,psi`.
#[derive(Clone, Debug)]
pub(crate) struct ColumnList(Vec<Item>);

#[derive(Clone, Debug)]
enum Item {
    Positions { first: usize, last: Option<usize> },
    Name(String),
}

impl FromStr for ColumnList {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // The list is parsed as CSV, so that a name with a comma can be given in quotes.
        let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes());
        let record = reader.records().next().transpose()?.unwrap_or_default();
        ensure!(!record.is_empty(), "give positions or names, such as 2-4,7 or phi,psi");
        record.iter().map(|item| parse_item(item.trim())).collect::<Result<_>>().map(Self)
    }
}

fn parse_item(text: &str) -> Result<Item> {
    ensure!(!text.is_empty(), "an entry of the list is empty");
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    if text == "-" || !first.bytes().chain(last.bytes()).all(|byte| byte.is_ascii_digit()) {
        return Ok(Item::Name(text.to_owned()));
    }
    let position = |digits: &str| (!digits.is_empty()).then(|| digits.parse()).transpose();
    let (first, last) = (position(first)?.unwrap_or(1), position(last)?);
    ensure!(first > 0 && last != Some(0), "columns are numbered from 1");
    ensure!(last.is_none_or(|last| first <= last), "the range {text} runs backwards");
    Ok(Item::Positions { first, last })
}

impl ColumnList {
    pub(crate) fn is_by_name(&self) -> bool {
        self.0.iter().all(|item| matches!(item, Item::Name(_)))
    }

    /// Works like [`Self::resolve`], but skips the entries that the file does not have.
    pub(crate) fn resolve_present(&self, columns: &[Column]) -> Vec<usize> {
        let alone = |item: &Item| Self(vec![item.clone()]).resolve(columns, Setting::Columns);
        self.0.iter().flat_map(alone).flatten().collect()
    }

    /// The indices of the chosen columns, from 0. `setting` is the one that holds this list.
    pub(crate) fn resolve(&self, columns: &[Column], setting: Setting) -> Result<Vec<usize>> {
        let mut picked = Vec::new();
        let mut taken = vec![false; columns.len()];
        for item in &self.0 {
            let indices = match item {
                Item::Name(name) => find(name, columns, setting)?,
                &Item::Positions { first, last } => {
                    let count = columns.len();
                    let last = last.unwrap_or(count).max(first);
                    require!(
                        last <= count,
                        setting,
                        " asks for column {last}, but the last is {count}"
                    );
                    (first - 1..last).collect()
                }
            };
            for index in indices {
                let again = mem::replace(&mut taken[index], true);
                require!(!again, setting, " has ", columns[index].describe(index), " twice");
                picked.push(index);
            }
        }
        Ok(picked)
    }
}

/// Finds the columns that a name stands for. An exact match wins; failing that, case and a unit may
/// differ. A vector's name gives all its components, and `point` gives `point.x` and `point.y`.
fn find(wanted: &str, columns: &[Column], setting: Setting) -> Result<Vec<usize>> {
    let names = || columns.iter().enumerate().filter_map(|(i, c)| Some((i, c.name.as_deref()?)));
    let matching = |test: &dyn Fn(&str) -> bool| -> Vec<usize> {
        names().filter(|(_, name)| test(name)).map(|(index, _)| index).collect()
    };
    let is_component = |name: &str| {
        let number = name.strip_prefix(wanted).and_then(|s| s.strip_prefix('[')?.strip_suffix(']'));
        number.is_some_and(|number| number.parse::<usize>().is_ok())
    };

    let mut found = matching(&|name| name == wanted);
    if found.is_empty() {
        let components = matching(&is_component);
        if !components.is_empty() {
            return Ok(components);
        }
        found = matching(&|name| is_short_for(wanted, name));
    }
    let fields =
        matching(&|name| name.strip_prefix(wanted).is_some_and(|rest| rest.starts_with('.')));
    if found.is_empty() && !fields.is_empty() {
        return Ok(fields);
    }
    let wanted = quote(wanted);
    match found.len() {
        1 => Ok(found),
        0 if names().next().is_none() => {
            refuse!(
                "the columns have no names, so none is {wanted}\n  Give ",
                setting,
                " positions, from 1"
            )
        }
        0 if let Some((index, _)) =
            names().find(|own| own.1.contains(char::REPLACEMENT_CHARACTER)) =>
        {
            bail!(
                "no column is named {wanted}, and the name of {} {NOT_UTF8}",
                columns[index].describe(index)
            )
        }
        0 => {
            let names = list(names().map(|(_, name)| quote(name)));
            bail!("no column is named {wanted}\n  The names are {names}")
        }
        _ => {
            let positions = list(found.iter().map(|index| (index + 1).to_string()));
            refuse!(
                "several columns are named {wanted}\n  Give ",
                setting,
                " a position: {positions}"
            )
        }
    }
}
