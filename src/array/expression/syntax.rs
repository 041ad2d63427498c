//! Parses the text of an expression into a tree.

use std::fmt;

use anyhow::Result;
use winnow::ascii::{digit0, digit1, multispace0};
use winnow::combinator::{Infix, Postfix, Prefix, alt, expression, fail, opt, preceded};
use winnow::error::{ErrMode, ParserError};
use winnow::token::{one_of, take_till, take_while};
use winnow::{ModalResult, Parser, Stateful};

use super::operation::{self, Builtin, FUNCTIONS};
use crate::control::{Error, Message, Setting, message};

const MOST_NESTING: usize = 100;
const MOST_TERMS: usize = 10_000;

/// A tree, stored so that each term follows its operands and the root is last.
pub(crate) struct Expression {
    text: String,
    pub(super) terms: Vec<Term>,
}

pub(super) enum Term {
    Number(f64),
    Variable(Variable, Place),
    Apply(&'static Builtin, Vec<usize>),
}

pub(super) enum Variable {
    /// `$2`
    Position(usize),
    /// `${psi:1}` or `$psi`
    Header(String),
    /// A header name, or else a name that the language defines.
    Word(String),
}

/// A place in the text, as the number of bytes from there to the end.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place(usize);

impl Expression {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let mut input = Input { input: text, state: Tree::default() };
        let outcome = whole(&mut input);
        let expression = Self { text: text.to_owned(), terms: input.state.terms };
        match outcome.map_err(ErrMode::into_inner) {
            Ok(()) => Ok(expression),
            Err(Ok(Mistake(place, what))) => Err(expression.error_at(place, what)),
            Err(Err(_)) => Err(expression.error_at(Place(0), message!("it is incomplete"))),
        }
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// Shows the text around `place`, with a caret under it.
    pub(super) fn error_at(&self, place: Place, what: impl Into<Message>) -> anyhow::Error {
        const CONTEXT: usize = 50;
        let (before, after) = self.text.split_at(self.text.len() - place.0);
        let position = before.chars().count();
        let indent = position.min(CONTEXT);
        let shown = before.chars().skip(position - indent).chain(after.chars().take(CONTEXT));
        let shown: String = shown.map(|c| if c.is_control() { ' ' } else { c }).collect();
        let number = position + 1;
        let pad = " ".repeat(indent);
        Error::from(message!(
            "in the expression, at character {number}: ",
            what.into(),
            "\n  {shown}\n  {pad}^"
        ))
        .into()
    }
}

#[derive(Default)]
struct Tree {
    terms: Vec<Term>,
    nesting: usize,
}

impl fmt::Debug for Tree {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} terms", self.terms.len())
    }
}

#[derive(Debug)]
struct Mistake(Place, Message);

type Input<'a> = Stateful<&'a str, Tree>;
type Parsed<T> = ModalResult<T, Mistake>;

impl ParserError<Input<'_>> for Mistake {
    type Inner = Self;

    fn from_input(input: &Input) -> Self {
        let next = input.input.trim_start();
        Self(Place(next.len()), message!("expected a number, a column, a function or `(`"))
    }

    fn into_inner(self) -> Result<Self, Self> {
        Ok(self)
    }
}

fn here(input: &Input) -> Place {
    Place(input.input.trim_start().len())
}

fn refuse<T>(place: Place, what: impl Into<String>) -> Parsed<T> {
    Err(ErrMode::Cut(Mistake(place, message!(what.into()))))
}

fn push(input: &mut Input, term: Term) -> Parsed<usize> {
    if input.state.terms.len() == MOST_TERMS {
        return refuse(here(input), format!("it has more than {MOST_TERMS} terms; split it up"));
    }
    input.state.terms.push(term);
    Ok(input.state.terms.len() - 1)
}

fn apply(input: &mut Input, operation: &'static Builtin, operands: &[usize]) -> Parsed<usize> {
    push(input, Term::Apply(operation, operands.to_vec()))
}

/// Every construct that makes the parser recurse passes through here, which bounds the stack.
fn descend(input: &mut Input) -> Parsed<()> {
    input.state.nesting += 1;
    if input.state.nesting > MOST_NESTING {
        return refuse(here(input), format!("it nests deeper than {MOST_NESTING} levels"));
    }
    Ok(())
}

fn ascend<T>(input: &mut Input, result: T) -> T {
    input.state.nesting -= 1;
    result
}

/// Consumes `symbol` if it comes next.
fn accept(input: &mut Input, symbol: &str) -> bool {
    let rest = input.input.trim_start().strip_prefix(symbol);
    rest.inspect(|rest| input.input = rest).is_some()
}

fn expect(input: &mut Input, symbol: &str) -> Parsed<()> {
    if accept(input, symbol) {
        return Ok(());
    }
    refuse(here(input), format!("expected an operator or `{symbol}`"))
}

fn whole(input: &mut Input) -> Parsed<()> {
    let root = operators(input)?;
    debug_assert_eq!(root, input.state.terms.len() - 1);
    match input.input.trim_start().chars().next() {
        None => Ok(()),
        Some('=') => refuse(here(input), "expected an operator; to compare, write `==`"),
        Some(',') => {
            let what = message!(
                "expected an operator; give each expression its own ",
                Setting::Expression
            );
            Err(ErrMode::Cut(Mistake(here(input), what)))
        }
        Some(')') => refuse(here(input), "this `)` closes nothing"),
        Some(_) => refuse(here(input), "expected an operator"),
    }
}

fn nested(input: &mut Input) -> Parsed<usize> {
    descend(input)?;
    let root = operators(input)?;
    Ok(ascend(input, root))
}

// How tightly the operators bind.
const CHOICE: i64 = 2;
const OR: i64 = 4;
const AND: i64 = 6;
const EQUALITY: i64 = 8;
const ORDER: i64 = 10;
const SUM: i64 = 12;
const PRODUCT: i64 = 14;
const SIGN: i64 = 16;
const POWER: i64 = 18;

fn operators(input: &mut Input) -> Parsed<usize> {
    let mut parser = expression(operand).prefix(prefix).postfix(choice).infix(infix);
    parser.parse_next(input).map_err(ErrMode::cut)
}

fn prefix<'a>(input: &mut Input<'a>) -> Parsed<Prefix<Input<'a>, usize, ErrMode<Mistake>>> {
    let symbol = preceded(multispace0, one_of(['-', '+', '!'])).parse_next(input)?;
    descend(input)?;
    Ok(match symbol {
        '-' => Prefix(SIGN, |i, a| apply(i, &operation::NEGATE, &[a]).map(|t| ascend(i, t))),
        '!' => Prefix(SIGN, |i, a| apply(i, &operation::NOT, &[a]).map(|t| ascend(i, t))),
        _ => Prefix(SIGN, |i, a| Ok(ascend(i, a))),
    })
}

fn choice<'a>(input: &mut Input<'a>) -> Parsed<Postfix<Input<'a>, usize, ErrMode<Mistake>>> {
    (multispace0, '?').parse_next(input)?;
    Ok(Postfix(CHOICE, |input, condition| {
        let yes = nested(input)?;
        expect(input, ":")?;
        let no = nested(input)?;
        apply(input, &operation::CHOOSE, &[condition, yes, no])
    }))
}

fn infix<'a>(input: &mut Input<'a>) -> Parsed<Infix<Input<'a>, usize, ErrMode<Mistake>>> {
    use Infix::{Left, Right};
    use operation::*;
    const SYMBOLS: [&str; 15] =
        ["**", "||", "&&", "==", "!=", "<=", ">=", "<", ">", "+", "-", "*", "/", "%", "^"];
    Ok(match SYMBOLS.into_iter().find(|symbol| accept(input, symbol)) {
        // Written as conditionals, these ignore a missing operand that they do not need.
        Some("||") => Left(OR, |i, a, b| {
            let operands = [a, push(i, Term::Number(1.0))?, truth(i, b)?];
            apply(i, &CHOOSE, &operands)
        }),
        Some("&&") => Left(AND, |i, a, b| {
            let operands = [a, truth(i, b)?, push(i, Term::Number(0.0))?];
            apply(i, &CHOOSE, &operands)
        }),
        Some("==") => Left(EQUALITY, |i, a, b| apply(i, &EQUAL, &[a, b])),
        Some("!=") => Left(EQUALITY, |i, a, b| apply(i, &UNEQUAL, &[a, b])),
        Some("<=") => Left(ORDER, |i, a, b| apply(i, &AT_MOST, &[a, b])),
        Some(">=") => Left(ORDER, |i, a, b| apply(i, &AT_MOST, &[b, a])),
        Some("<") => Left(ORDER, |i, a, b| apply(i, &LESS, &[a, b])),
        Some(">") => Left(ORDER, |i, a, b| apply(i, &LESS, &[b, a])),
        Some("+") => Left(SUM, |i, a, b| apply(i, &ADD, &[a, b])),
        Some("-") => Left(SUM, |i, a, b| apply(i, &SUBTRACT, &[a, b])),
        Some("*") => Left(PRODUCT, |i, a, b| apply(i, &MULTIPLY, &[a, b])),
        Some("/") => Left(PRODUCT, |i, a, b| apply(i, &DIVIDE, &[a, b])),
        Some("%") => Left(PRODUCT, |i, a, b| apply(i, &REMAINDER, &[a, b])),
        Some(_) => {
            descend(input)?;
            Right(self::POWER, |i, a, b| power(i, a, b).map(|term| ascend(i, term)))
        }
        None => return fail(input),
    })
}

/// A square is a product: that is faster than `pow`, and the same on every device.
fn power(input: &mut Input, base: usize, exponent: usize) -> Parsed<usize> {
    match input.state.terms[exponent] {
        Term::Number(2.0) => apply(input, &operation::MULTIPLY, &[base, base]),
        _ => apply(input, &operation::POWER, &[base, exponent]),
    }
}

fn truth(input: &mut Input, term: usize) -> Parsed<usize> {
    let operands = [term, push(input, Term::Number(1.0))?, push(input, Term::Number(0.0))?];
    apply(input, &operation::CHOOSE, &operands)
}

fn operand(input: &mut Input) -> Parsed<usize> {
    let place = here(input);
    input.input = input.input.trim_start();
    if accept(input, "(") {
        let inner = nested(input)?;
        return expect(input, ")").map(|()| inner);
    }
    if accept(input, "$") {
        let variable = column(input, place)?;
        return push(input, Term::Variable(variable, place));
    }
    if let Some(value) = opt(number).parse_next(input)? {
        return push(input, Term::Number(value));
    }
    let name = word(input)?;
    if accept(input, "(") {
        return call(input, name, place);
    }
    push(input, Term::Variable(Variable::Word(name.into()), place))
}

fn number(input: &mut Input) -> Parsed<f64> {
    let digits = alt(((digit1, opt(('.', digit0))).void(), ('.', digit1).void()));
    let exponent = (one_of(['e', 'E']), opt(one_of(['+', '-'])), digit1);
    (digits, opt(exponent)).take().parse_to().parse_next(input)
}

fn word<'a>(input: &mut Input<'a>) -> Parsed<&'a str> {
    let first = one_of(|c: char| c.is_alphabetic() || c == '_');
    let rest = take_while(.., |c: char| c.is_alphanumeric() || c == '_' || c == '.');
    (first, rest).take().parse_next(input)
}

/// What follows a `$`.
fn column(input: &mut Input, place: Place) -> Parsed<Variable> {
    let braced = ('{', take_till(.., '}'), '}').map(|(_, name, _)| name);
    let header = alt((braced, word)).map(|name| Variable::Header(name.into()));
    let position = digit1.parse_to().map(Variable::Position);
    match opt(alt((position, header))).parse_next(input)? {
        Some(Variable::Position(0)) => refuse(place, "columns are numbered from 1"),
        Some(variable) => Ok(variable),
        None => refuse(place, "expected a column, such as $1 or ${name}"),
    }
}

/// What follows the `(` of a function.
fn call(input: &mut Input, name: &str, place: Place) -> Parsed<usize> {
    let Some(&function) = FUNCTIONS.iter().find(|function| function.name == name) else {
        let known: Vec<_> = FUNCTIONS.iter().map(|function| function.name).collect();
        return refuse(
            place,
            format!("there is no function `{name}`; there are {}", known.join(" ")),
        );
    };
    let mut operands = vec![nested(input)?];
    while accept(input, ",") {
        operands.push(nested(input)?);
    }
    expect(input, ")")?;
    match (name, &operands[..]) {
        ("min" | "max", [first, rest @ ..]) if !rest.is_empty() => {
            rest.iter().try_fold(*first, |best, &next| apply(input, function, &[best, next]))
        }
        _ if operands.len() == function.arity => apply(input, function, &operands),
        _ => {
            let wanted = if function.arity == 1 { "one argument" } else { "two arguments" };
            refuse(place, format!("`{name}` takes {wanted}, not {}", operands.len()))
        }
    }
}
