//! The expression language: parsed to a tree, bound to columns, then run natively or as OpenCL.

mod bind;
mod native;
mod opencl;
mod operation;
mod syntax;

use anyhow::Result;

pub(super) use opencl::{cell_arguments, kernel_prelude};
use operation::{Builtin, MOST_OPERANDS};
pub(crate) use syntax::Expression;

pub(crate) enum Expressions {
    /// Each gives one column.
    List(Vec<Expression>),
    /// Replaces every column, with its old value as `x`.
    Each(Expression),
}

/// One line of a formula. Operands are the numbers of earlier lines, and the last is the result.
#[derive(Clone, Copy, PartialEq)]
enum FormulaStep {
    Constant(f64),
    Column(usize),
    /// The column that is being replaced.
    OwnColumn,
    RowNumber,
    Apply(&'static Builtin, [usize; MOST_OPERANDS]),
}

/// Expressions bound to the columns of an input. They turn records of `inputs` values into records
/// of `outputs` values. A row is one record, or one per file if files are layered.
pub(super) struct Formulas {
    /// One for each output, or one for all.
    formulas: Vec<Vec<FormulaStep>>,
    inputs: usize,
    pub(super) outputs: usize,
}

impl Formulas {
    pub(super) fn has_row_numbers(&self) -> bool {
        self.formulas.iter().any(|steps| steps.contains(&FormulaStep::RowNumber))
    }

    /// Also gives the names of the outputs.
    pub(super) fn bind(expressions: &Expressions, names: &[String]) -> Result<(Self, Vec<String>)> {
        let (formulas, output_names): (_, Vec<_>) = match expressions {
            Expressions::List(list) => (
                list.iter().map(|one| bind::bind(one, names, false)).collect::<Result<_>>()?,
                list.iter().map(|one| one.text().trim().to_owned()).collect(),
            ),
            Expressions::Each(each) => (vec![bind::bind(each, names, true)?], names.to_vec()),
        };
        Ok((Self { formulas, inputs: names.len(), outputs: output_names.len() }, output_names))
    }

    pub(super) fn narrow(&mut self) -> Option<Vec<usize>> {
        let mut columns = Vec::new();
        for step in self.formulas.iter_mut().flatten() {
            match step {
                FormulaStep::Column(column) => columns.push(column),
                FormulaStep::OwnColumn => return None,
                _ => {}
            }
        }
        let mut used: Vec<usize> = columns.iter().map(|column| **column).collect();
        used.sort_unstable();
        used.dedup();
        if used.is_empty() || used.len() >= self.inputs {
            return None;
        }
        for column in columns {
            *column = used.partition_point(|other| other < column);
        }
        self.inputs = used.len();
        Some(used)
    }
}
