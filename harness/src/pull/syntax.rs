//! The grammar of a request: a call in a small part of Julia's syntax.

use std::ops::Range;

use winnow::ascii::float;
use winnow::combinator::{alt, cut_err, delimited, fail, opt, peek, preceded, repeat, separated, terminated};
use winnow::error::{ContextError, ErrMode, StrContext};
use winnow::stream::{LocatingSlice, Location, Stream};
use winnow::token::{any, none_of, one_of, take_while};
use winnow::{ModalResult, Parser};

use crate::config::{self, Predicate};

type Input<'a> = LocatingSlice<&'a str>;

/// Far more than anybody nests, and far less than the stack holds.
const DEEPEST: usize = 20;
const MOST_NEGATIONS: usize = 100;

/// An argument's value in a request, as it is parsed and before its meaning is checked.
#[derive(Debug)]
pub enum Value {
    All,
    Text(String),
    Symbol(String),
    Flag(bool),
    Number(f64),
    List(Vec<Argument>),
    Tuple(Vec<Argument>),
    Tags(Predicate),
}

/// A positional or named item of a call, list or tuple, with its place in the request's text.
#[derive(Debug)]
pub struct Argument {
    /// With its place.
    pub name: Option<(String, Range<usize>)>,
    pub value: Value,
    pub span: Range<usize>,
}

/// Reads the list that opens at `start`, and gives its end too. An error has its place, and what was expected there.
pub fn arguments(text: &str, start: usize, with_tags: bool) -> Result<(Vec<Argument>, usize), (usize, &'static str)> {
    let mut input = Input::new(text);
    input.next_slice(start);
    let opening = expect('(', "`(`");
    let tags = opt(tags.with_span()).map(|tags| tags.map(|(value, span)| Argument { name: None, value, span }));
    let mut call =
        preceded(opening, (winnow::combinator::cond(with_tags, tags), |input: &mut Input<'_>| rest(input, ')', 0)));
    match call.parse_next(&mut input) {
        Ok((tags, rest)) => Ok((tags.flatten().into_iter().chain(rest).collect(), input.previous_token_end())),
        Err(error) => {
            let error = error.into_inner().unwrap_or_default();
            let wanted = error
                .context()
                .find_map(|context| if let StrContext::Label(label) = context { Some(*label) } else { None });
            Err((input.current_token_start(), wanted.unwrap_or("something else")))
        }
    }
}

/// As in Julia, these include the no-break spaces that come with text copied from a web page.
fn spaces(input: &mut Input<'_>) -> ModalResult<()> {
    take_while(0.., char::is_whitespace).void().parse_next(input)
}

fn expect<'a, T>(
    parser: impl Parser<Input<'a>, T, ErrMode<ContextError>>,
    wanted: &'static str,
) -> impl Parser<Input<'a>, T, ErrMode<ContextError>> {
    preceded(spaces, cut_err(parser).context(StrContext::Label(wanted)))
}

fn tags(input: &mut Input<'_>) -> ModalResult<Value> {
    let mut text: &str = input;
    let is_shallow = text.lines().next().is_none_or(|line| line.matches(['(', '!']).count() <= MOST_NEGATIONS);
    text = if is_shallow { text.lines().next().unwrap_or_default() } else { "" };
    let length = text.len();
    let Ok(predicate) = config::predicate(&mut text) else { return fail(input) };
    input.next_slice(length - text.len());
    expect(peek(one_of([',', ';', ')'])), "`&&` or `||` with a further tag, or `,` or `)`").parse_next(input)?;
    Ok(Value::Tags(predicate))
}

/// What follows an opening bracket.
fn rest(input: &mut Input<'_>, close: char, depth: usize) -> ModalResult<Vec<Argument>> {
    let mut arguments = Vec::new();
    loop {
        (spaces, opt(one_of([',', ';'])), spaces).parse_next(input)?;
        if opt(close).parse_next(input)?.is_some() {
            return Ok(arguments);
        }
        let name = opt(terminated(word.map(String::from).with_span(), (spaces, '=', spaces))).parse_next(input)?;
        let wanted = "a value, such as \"text\" in straight quotes, [\"a\", \"list\"], :symbol or ALL";
        let (value, span) =
            expect((|input: &mut Input<'_>| value(input, depth)).with_span(), wanted).parse_next(input)?;
        arguments.push(Argument { name, value, span });
        expect(peek(one_of([',', ';', close])), if close == ')' { "`,` or `)`" } else { "`,` or `]`" })
            .parse_next(input)?;
    }
}

fn word<'a>(input: &mut Input<'a>) -> ModalResult<&'a str> {
    take_while(1.., |letter: char| letter.is_alphanumeric() || letter == '_').parse_next(input)
}

fn value(input: &mut Input<'_>, depth: usize) -> ModalResult<Value> {
    if depth > DEEPEST {
        return expect(fail, "fewer brackets").parse_next(input);
    }
    alt((
        text.map(Value::Text),
        preceded(':', word).map(|name| Value::Symbol(name.to_owned())),
        preceded((opt("String"), '['), |input: &mut Input<'_>| rest(input, ']', depth + 1)).map(Value::List),
        preceded('(', |input: &mut Input<'_>| rest(input, ')', depth + 1)).map(Value::Tuple),
        preceded(peek(one_of('0'..='9')), product).map(Value::Number),
        word.verify_map(|word| match word {
            "ALL" => Some(Value::All),
            _ => word.parse().ok().map(Value::Flag),
        }),
    ))
    .parse_next(input)
}

fn text(input: &mut Input<'_>) -> ModalResult<String> {
    let escaped = preceded('\\', any).map(|letter| if letter == 'n' { '\n' } else { letter });
    let letters = repeat(0.., alt((escaped, none_of(['"', '\n', '\r']))));
    delimited('"', letters, cut_err('"').context(StrContext::Label("a closing `\"`"))).parse_next(input)
}

/// Limits are written as `45*60` and `32*2^30`.
fn product(input: &mut Input<'_>) -> ModalResult<f64> {
    let power = (float, opt(preceded('^', float)))
        .map(|(base, exponent): (f64, Option<f64>)| base.powf(exponent.unwrap_or(1.0)));
    separated(1.., power, (spaces, '*', spaces)).map(|factors: Vec<f64>| factors.iter().product()).parse_next(input)
}
