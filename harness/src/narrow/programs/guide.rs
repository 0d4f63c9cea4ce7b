//! Finds the lines of a program that its failure names.

use std::io;
use std::path::Path;
use std::rc::Rc;

use super::Criterion;
use crate::model::{Failure, Observation};
use crate::syntax::{Guide, Source};

/// Evidence is cut short at its end, so only its start is sought in a log.
const SOUGHT_LETTERS: usize = 80;

/// `source` with the lines of the wanted failure, which the result `seen` and its `log` have.
pub fn guided(source: Source, criterion: &Criterion<'_>, seen: &Observation, log: Option<&Path>) -> io::Result<Source> {
    let log = log.map(fs_err::read).transpose()?.unwrap_or_default();
    let log = String::from_utf8_lossy(&log);
    let start_in = |text: &str, failure: &Failure| {
        text.find(String::from_iter(failure.evidence.first()?.chars().take(SOUGHT_LETTERS)).trim())
    };
    let mut told = Vec::new();
    if let Some(wanted) = seen.failures().find(|failure| criterion.is_wanted(failure)) {
        let rest = &log[start_in(&log, wanted).unwrap_or(0)..];
        let others = seen.failures().filter(|failure| !criterion.is_wanted(failure));
        let end = others.filter_map(|other| start_in(rest, other)).filter(|&end| end > 0).min();
        told.extend([rest[..end.unwrap_or(rest.len())].to_owned(), wanted.evidence.join("\n")]);
    }
    if let Some(tests) = &seen.tests {
        let first = tests.failed.iter().find(|test| criterion.is_wanted(&test.failure));
        let stop =
            tests.stops.iter().find(|stop| stop.failure.as_ref().is_some_and(|failure| criterion.is_wanted(failure)));
        told.extend(first.map(|test| test.test.clone()));
        told.extend(stop.and_then(|stop| Some(format!("{}:{}", stop.file.as_ref()?, stop.line?))));
    }
    let guide = Guide { stack: source.places_in(&told.join("\n")), never_run: source.guide.never_run.clone() };
    Ok(Source { guide: Rc::new(guide), ..source })
}
