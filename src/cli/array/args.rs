//! The flags that the array subcommands share.

use anyhow::Result;
use clap::ValueEnum;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use crate::array::reduce::{Operation, Per};
use crate::array::{Expression, Expressions, Missing, Runner, Source};
use crate::cli::args::{DeviceArgs, InputArgs, OutputArgs, reading};
use crate::cli::messages::CONTROL;
use crate::table::{Layout, Output, Request};

pub(super) struct Stream {
    pub(super) source: Source,
    pub(super) is_shards: bool,
    pub(super) runner: Runner,
    pub(super) output: Output,
}

#[derive(clap::Args)]
pub(super) struct StreamArgs {
    #[command(flatten)]
    input: InputArgs,
    /// What to do with an empty cell, NA or nan
    #[arg(long, value_name = "WHAT", default_value = "skip", help_heading = "Input")]
    missing: MissingArg,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    devices: DeviceArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum MissingArg {
    /// Leave it out of sums and statistics, and say how many there were
    Skip,
    /// Make each result that it enters nan
    Propagate,
    /// Stop, and name its line
    Error,
}

impl StreamArgs {
    pub(super) fn open(&self, layout: Layout, expressions: Option<Expressions>) -> Result<Stream> {
        let (output, runner) = (self.output.open()?, Runner::new(self.devices.start()?, &CONTROL)?);
        let (paths, options) = (self.input.paths(), self.input.options());
        reading::announce_terminal(&paths);
        let refuse_missing = self.missing == MissingArg::Error;
        let request = Request { paths, options, layout, expressions, refuse_missing };
        let (source, is_shards) = request.open()?;
        Ok(Stream { source, is_shards, runner, output })
    }

    pub(super) fn missing(&self) -> Missing {
        if self.missing == MissingArg::Propagate { Missing::Propagate } else { Missing::Skip }
    }
}

#[derive(clap::Args)]
pub(super) struct ExpressionArgs {
    /// An expression in the columns, which gives one column; may be repeated
    ///
    /// Columns are $1, $2, ..., header names (${psi:1} for awkward ones), or x, y and z for the
    /// first three; with --columns, these count among the chosen ones. `row` is the row number,
    /// from 0. There are + - * / % ^, comparisons, && || ! ?:, pi, and the usual maths functions.
    #[arg(short, long = "expression", value_name = "EXPR", allow_hyphen_values = true)]
    expressions: Vec<String>,
    /// An expression to apply to every column, as x
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true, conflicts_with = "expressions")]
    each: Option<String>,
    /// Put equally long files side by side, and not one under the other
    #[arg(long)]
    paste: bool,
}

impl ExpressionArgs {
    pub(super) fn parse(&self) -> Result<Option<Expressions>> {
        if let Some(each) = &self.each {
            return Ok(Some(Expressions::Each(Expression::parse(each)?)));
        }
        let list: Vec<_> =
            self.expressions.iter().map(|text| Expression::parse(text)).collect::<Result<_>>()?;
        Ok((!list.is_empty()).then_some(Expressions::List(list)))
    }

    pub(super) fn layout(&self) -> Layout {
        if self.paste { Layout::Pasted } else { Layout::Stacked }
    }
}

pub(super) fn operation_parser(
    known: &'static [Operation],
) -> impl TypedValueParser<Value = Operation> {
    PossibleValuesParser::new(known.iter().map(|operation| operation.name())).map(move |name| {
        *known.iter().find(|operation| operation.name() == name).expect("clap has checked the name")
    })
}

impl ValueEnum for Per {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::All, Self::Column, Self::Row, Self::Cell]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let (name, help) = match self {
            Self::All => ("all", "One result for all values"),
            Self::Column => ("column", "One for each column"),
            Self::Row => ("row", "One for each row"),
            Self::Cell => ("cell", "One for each cell, across files of one shape"),
        };
        Some(PossibleValue::new(name).help(help))
    }
}
