//! Loads one value for each row, of any size or none, for the caller to judge.

use std::path::PathBuf;

use anyhow::Result;

use super::ReadOptions;
use super::columns::list;
use super::coordinates::gather;
use super::options::Purpose;
use super::pile::{Ledger, Pile};
use super::stack::Stack;
use crate::control::{Message, require};
use crate::points::Roster;

pub(crate) struct Series {
    /// A missing one is NaN.
    pub(crate) values: Vec<f64>,
    pub(crate) roster: Roster,
    ledger: Ledger,
}

impl Series {
    /// Time and row names are left out. `cure` is for a file that has several columns besides.
    pub(crate) fn read(paths: &[PathBuf], options: &ReadOptions, cure: Message) -> Result<Self> {
        let options = &ReadOptions { takes_any_value: true, ..options.clone() };
        let mut stack = Stack::new(options, Purpose::Coordinates);
        let mut pile = gather(&mut stack, paths, options)?;
        require!(
            stack.selected().len() == 1,
            pile.inputs[0].name.clone(),
            " must give one value for each row, but has ",
            list(stack.selected().iter().map(|(index, column)| column.describe(*index))),
            "\n  ",
            cure
        );
        let values = pile.assemble()?;
        let Pile { inputs, ledger, .. } = pile;
        Ok(Self { values, roster: Roster::new(inputs, options.rows, Vec::new()), ledger })
    }

    pub(crate) fn place(&self, row: usize) -> String {
        self.ledger.place(row).0
    }
}
