//! Resolves the names in an expression, and lays it out as steps.
//!
//! Beside each value go the steps that say whether it is missing, so that neither back end needs
//! rules of its own for that.

use std::f64::consts::{E, PI};

use anyhow::Result;

use super::FormulaStep;
use super::operation::{Builtin, CHOOSE, EITHER, IS_NAN, MARK};
use super::syntax::{Expression, Term, Variable};
use crate::points::is_short_for;

/// The steps that give a value and whether it is missing; most constants never are.
#[derive(Clone, Copy)]
struct Operand {
    value: usize,
    missing: Option<usize>,
}

/// With `each`, `x` is the column that is being replaced.
pub(super) fn bind(
    expression: &Expression,
    names: &[String],
    each: bool,
) -> Result<Vec<FormulaStep>> {
    let mut steps = FormulaBuilder(vec![FormulaStep::Constant(0.0)]);
    let mut terms: Vec<Operand> = Vec::new();
    for term in &expression.terms {
        terms.push(match term {
            Term::Number(value) => steps.present(FormulaStep::Constant(*value)),
            Term::Variable(variable, place) => match resolve(variable, names, each) {
                Ok(Binding::Present(step)) => steps.present(step),
                Ok(Binding::MissingIfNan(step)) => steps.missing_if_nan(step),
                Err(why) => return Err(expression.error_at(*place, why)),
            },
            Term::Apply(operation, operands) => {
                let operands: Vec<_> = operands.iter().map(|&operand| terms[operand]).collect();
                steps.operation(operation, &operands)
            }
        });
    }
    let root = terms[terms.len() - 1];
    steps.apply(&MARK, [root.value, root.missing.unwrap_or(FALSE)]);
    Ok(steps.0)
}

/// The first step of every formula.
const FALSE: usize = 0;

struct FormulaBuilder(Vec<FormulaStep>);

impl FormulaBuilder {
    fn push(&mut self, step: FormulaStep) -> usize {
        self.0.push(step);
        self.0.len() - 1
    }

    fn apply(
        &mut self,
        operation: &'static Builtin,
        operands: impl IntoIterator<Item = usize>,
    ) -> usize {
        let mut operands = operands.into_iter();
        let operands = std::array::from_fn(|_| operands.next().unwrap_or(FALSE));
        self.push(FormulaStep::Apply(operation, operands))
    }

    fn present(&mut self, step: FormulaStep) -> Operand {
        Operand { value: self.push(step), missing: None }
    }

    fn missing_if_nan(&mut self, step: FormulaStep) -> Operand {
        if let Some(value) = self.0.iter().position(|earlier| *earlier == step) {
            return Operand { value, missing: Some(value + 1) };
        }
        let value = self.push(step);
        Operand { value, missing: Some(self.apply(&IS_NAN, [value])) }
    }

    fn operation(&mut self, operation: &'static Builtin, operands: &[Operand]) -> Operand {
        let value = self.apply(operation, operands.iter().map(|operand| operand.value));
        let missing = match *operands {
            [tested] if *operation == IS_NAN => {
                let value = self.either(Some(value), tested.missing).unwrap_or(value);
                return Operand { value, missing: None };
            }
            [condition, yes, no] if *operation == CHOOSE => {
                let chosen = yes.missing.or(no.missing).map(|_| {
                    let [yes, no] = [yes, no].map(|branch| branch.missing.unwrap_or(FALSE));
                    let chosen = self.apply(&CHOOSE, [condition.value, yes, no]);
                    // A NaN condition chooses neither branch, and gives a NaN that is not missing.
                    let undecided = self.apply(&IS_NAN, [condition.value]);
                    self.apply(&CHOOSE, [undecided, FALSE, chosen])
                });
                self.either(condition.missing, chosen)
            }
            _ => operands.iter().fold(None, |any, operand| self.either(any, operand.missing)),
        };
        Operand { value, missing }
    }

    fn either(&mut self, a: Option<usize>, b: Option<usize>) -> Option<usize> {
        match (a, b) {
            (Some(a), Some(b)) if a != b => Some(self.apply(&EITHER, [a, b])),
            _ => a.or(b),
        }
    }
}

enum Binding {
    Present(FormulaStep),
    MissingIfNan(FormulaStep),
}

fn resolve(variable: &Variable, names: &[String], each: bool) -> Result<Binding, String> {
    // An empty input has no columns to check against, and no rows to evaluate.
    if names.is_empty() {
        return Ok(Binding::Present(FormulaStep::RowNumber));
    }
    let column = |position: usize| match names.len() {
        last if position > last => {
            Err(format!("this is column {position}, but the last is {last}"))
        }
        _ => Ok(Binding::MissingIfNan(FormulaStep::Column(position - 1))),
    };
    let constant = |value| Ok(Binding::Present(FormulaStep::Constant(value)));
    let named = |name| find(name, names, str::eq);
    match variable {
        Variable::Position(position) => column(*position),
        Variable::Header(name) => column(named(name)?.ok_or_else(|| unknown(name, names))?),
        Variable::Word(word) if each && word == "x" => {
            Ok(Binding::MissingIfNan(FormulaStep::OwnColumn))
        }
        Variable::Word(word) => match (named(word)?, word.as_str()) {
            (Some(position), _) => column(position),
            (_, "row") => Ok(Binding::Present(FormulaStep::RowNumber)),
            (_, "pi") => constant(PI),
            (_, "e") => constant(E),
            (_, "inf") => constant(f64::INFINITY),
            (_, "nan") => constant(f64::NAN),
            (_, "NA") => Ok(Binding::MissingIfNan(FormulaStep::Constant(f64::NAN))),
            // Under the header `t,X (nm),Y (nm)`, `x` must not mean the first column.
            _ => column(match (find(word, names, is_short_for)?, word.as_str()) {
                (Some(position), _) => position,
                (_, "x") => 1,
                (_, "y") if !each => 2,
                (_, "z") if !each => 3,
                _ => return Err(unknown(word, names)),
            }),
        },
    }
}

/// The position, from 1, of the one column whose header `matches` this name.
fn find(
    name: &str,
    names: &[String],
    matches: fn(&str, &str) -> bool,
) -> Result<Option<usize>, String> {
    let mut found = (1..).zip(names).filter(|(_, other)| matches(name, other)).map(|(at, _)| at);
    match (found.next(), found.next()) {
        (Some(a), Some(b)) => {
            Err(format!("several columns are named {name:?}; write ${a} or ${b}"))
        }
        (position, _) => Ok(position),
    }
}

fn unknown(name: &str, names: &[String]) -> String {
    const MOST_SHOWN: usize = 12;
    let shown: Vec<_> = names.iter().take(MOST_SHOWN).map(|name| format!("{name:?}")).collect();
    let more = if names.len() > MOST_SHOWN { " and more" } else { "" };
    let shown = shown.join(", ");
    format!("no column is named {name:?}; write $1, $2, ... or ${{name}} for one of {shown}{more}")
}
