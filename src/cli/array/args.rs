//! The flags that the array subcommands share.

use anyhow::{Result, ensure};
use clap::ValueEnum;
use clap::builder::PossibleValue;

use crate::array::reduce::{Operation, Per};
use crate::array::{Angles, Columns, Expression, Expressions, Missing, Runner, Source};
use crate::cli::args::{DeviceArgs, InputArgs, OutputArgs, reading};
use crate::cli::messages::CONTROL;
use crate::dataset::{Arrangement, ReadOptions, Request, Shards, TimeUse};
use crate::points::{format_period, parse_period};
use crate::table::Output;
use crate::table::columns::{list, quote};

pub(super) struct Stream {
    pub(super) source: Source,
    pub(super) shards: Option<Shards>,
    pub(super) runner: Runner,
    pub(super) output: Output,
}

#[derive(clap::Args)]
pub(super) struct StreamArgs {
    #[command(flatten)]
    input: InputArgs,
    /// What to do with an empty cell, NA or nan
    #[arg(long, value_name = "WHAT", default_value = "skip", help_heading = "Input")]
    missing: MissingValueArg,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    devices: DeviceArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum MissingValueArg {
    /// Leave it out of sums and statistics, and say how many there were
    Skip,
    /// Make each result that it enters nan
    Propagate,
    /// Stop, and name its line
    Error,
}

impl StreamArgs {
    pub(super) fn open(
        &self,
        arrangement: Arrangement,
        expressions: Option<Expressions>,
        time_use: TimeUse,
        streams_periods: bool,
    ) -> Result<Stream> {
        let output = self.output.open()?;
        let runner = Runner::new(self.devices.start()?, &CONTROL)?;
        let paths = self.input.paths();
        let options = ReadOptions { time_use, streams_periods, ..self.input.options() };
        reading::announce_terminal(&paths);
        let refuse_missing = self.missing == MissingValueArg::Error;
        let request = Request {
            paths,
            options,
            arrangement,
            expressions,
            refuse_missing,
            has_lag: false,
            foresees_borders: time_use != TimeUse::Ignored && output.has_names(),
        };
        let (source, shards) = request.open()?;
        if source.columns.has_row_numbers() || matches!(arrangement, Arrangement::Diagonal(_)) {
            self.ensure_rows_are_numbered()?;
        }
        Ok(Stream { source, shards, runner, output })
    }

    pub(super) fn ensure_rows_are_numbered(&self) -> Result<()> {
        ensure!(
            !self.input.options().rows.is_per_trajectory(),
            "the numbers of the rows do not go with --per-trajectory\n  Slice the rows first, with: clustering transform"
        );
        Ok(())
    }

    pub(super) fn missing(&self) -> Missing {
        if self.missing == MissingValueArg::Propagate { Missing::Propagate } else { Missing::Skip }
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

    pub(super) fn arrangement(&self) -> Arrangement {
        if self.paste { Arrangement::Pasted } else { Arrangement::Stacked }
    }
}

#[derive(clap::Args)]
pub(super) struct CircleArgs {
    /// Make mean, var and std circular, with a period for all columns or for each (0 for none): 360, 2pi or 0,360
    ///
    /// By default the periods are those that the file declares.
    #[arg(long = "period", value_name = "P", value_parser = parse_period)]
    #[arg(value_delimiter = ',', allow_negative_numbers = true)]
    periods: Option<Vec<f64>>,
}

impl CircleArgs {
    pub(super) fn uses_declared(&self, operations: &[Operation]) -> bool {
        self.periods.is_none() && operations.iter().any(|own| Angles::CIRCULAR.contains(own))
    }

    /// The periods that the user gave or the files declare, if they change any of the operations.
    pub(super) fn of(&self, columns: &Columns, operations: &[Operation]) -> Result<Option<Angles>> {
        let width = columns.names.len();
        let ranges = match &self.periods {
            Some(given) => {
                let count = given.len();
                ensure!(
                    count == 1 || count == width || width == 0,
                    "--period has {count} values, but there are {width} columns\n  \
                     Give one value for all, or one for each, with 0 for a column that is not periodic"
                );
                given.iter().cycle().take(width).map(|&period| [period, 0.0]).collect()
            }
            None => columns.periods.clone(),
        };
        let periodic = ranges.iter().zip(&columns.names).filter(|own| own.0[0] > 0.0);
        let periodic = list(
            periodic
                .map(|(range, name)| format!("{} for {}", format_period(range[0]), quote(name))),
        );
        if periodic.is_empty() || !operations.iter().any(|own| Angles::CIRCULAR.contains(own)) {
            ensure!(
                periodic.is_empty() || self.periods.is_none(),
                "only mean, var and std are circular\n  Leave out --period"
            );
            return Ok(None);
        }
        if self.periods.is_none() {
            log::info!(
                "mean, var and std are circular, with the declared period {periodic} (--period overrides this)"
            );
        }
        Ok(Some(Angles { ranges, operations: operations.to_vec() }))
    }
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
