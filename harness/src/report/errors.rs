//! The new compile errors of a run by code and message, across the packages that they are in.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::judge::{Cause, Certainty};
use crate::model::Reason;

/// The causes on one variant that differ only in their package, and in the names that their messages quote.
pub struct ErrorGroup<'a> {
    pub variant: &'a str,
    /// The error's code or the lint's name, if it has one.
    pub code: Option<&'a str>,
    pub message: String,
    pub is_confirmed: bool,
    /// Each is an error in its `root`, and has its number among all the causes.
    pub causes: Vec<(usize, &'a Cause<'a>)>,
}

impl ErrorGroup<'_> {
    /// How many packages fail or are blocked.
    pub fn affected(&self) -> usize {
        let cases = self.causes.iter().flat_map(|(_, cause)| &cause.cases);
        BTreeSet::from_iter(cases.map(|case| &case.change.subject)).len()
    }
}

/// The largest come first. A single error needs no overview, and gives none.
pub fn groups<'a>(causes: &'a [Cause<'a>]) -> Vec<ErrorGroup<'a>> {
    let errors = Vec::from_iter((1..).zip(causes).filter(|(_, cause)| cause.failure.reason == Reason::Compile));
    if errors.len() < 2 {
        return Vec::new();
    }
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (number, cause) in errors {
        let (variant, code) = (&*cause.cases[0].change.variant, cause.failure.detail.as_deref());
        let key = (variant, code, message(&cause.failure.signature, code), cause.certainty == Certainty::Confirmed);
        groups.entry(key).or_default().push((number, cause));
    }
    let mut groups = Vec::from_iter(groups.into_iter().map(|((variant, code, message, is_confirmed), causes)| {
        ErrorGroup { variant, code, message, is_confirmed, causes }
    }));
    groups.sort_by_key(|group| (!group.is_confirmed, Reverse(group.affected())));
    groups
}

/// Without the code, the package, and the digest of a text that was cut. Each quotation becomes `_`.
fn message(signature: &str, code: Option<&str>) -> String {
    static END: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?:#[0-9a-f]{4})?(?: \(in [^ ()]+\))?$").expect("a valid pattern"));
    let text = code.and_then(|code| signature.strip_prefix(code)?.strip_prefix(": ")).unwrap_or(signature);
    END.replace(text, "")
        .split('`')
        .zip([false, true].into_iter().cycle())
        .map(|(part, is_quoted)| if is_quoted { "`_`" } else { part })
        .collect()
}
