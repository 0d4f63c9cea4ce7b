//! Nanosoldier's way to select benchmarks: `"array" && !("simd" || "sparse")`, or `ALL`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use winnow::ascii::multispace0;
use winnow::combinator::{alt, delimited, preceded, separated};
use winnow::error::ContextError;
use winnow::token::take_till;
use winnow::{Parser, Result};

/// A boolean expression over tags, which selects benchmarks from a suite.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub enum Predicate {
    #[default]
    All,
    Tag(String),
    Not(Box<Self>),
    And(Vec<Self>),
    Or(Vec<Self>),
}

/// Far more than anybody nests, and far less than the stack holds.
const DEEPEST: usize = 100;

impl TryFrom<String> for Predicate {
    type Error = String;

    fn try_from(text: String) -> std::result::Result<Self, String> {
        if text.matches(['(', '!']).count() > DEEPEST {
            return Err(format!("a predicate has at most {DEEPEST} of `(` and `!`"));
        }
        predicate.parse(&text).map_err(|error| {
            let rest = &text[error.offset()..];
            format!("these tags cannot be read from `{rest}` on; write them like '\"array\" && !\"simd\"'")
        })
    }
}

pub fn predicate(input: &mut &str) -> Result<Predicate> {
    let all_of = separated(1.., operand, "&&").map(Predicate::And);
    separated(1.., all_of, "||").map(Predicate::Or).parse_next(input)
}

fn operand(input: &mut &str) -> Result<Predicate> {
    let tag =
        delimited('"', take_till::<_, _, ContextError>(0.., '"'), '"').map(|tag: &str| Predicate::Tag(tag.to_owned()));
    let negated = preceded('!', operand).map(|inner| Predicate::Not(Box::new(inner)));
    let forms = alt((tag, "ALL".value(Predicate::All), negated, delimited('(', predicate, ')')));
    delimited(multispace0, forms, multispace0).parse_next(input)
}
