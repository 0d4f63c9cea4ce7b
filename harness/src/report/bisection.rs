//! What a bisection found, for a terminal and for markdown.

use super::syntax::{code, link};
use super::terminal::table;
use crate::model::{Bisection, PassBisection, PassRun, Sign, printable, short_revision};

/// One sentence in markdown, without its full stop.
pub fn sentence(found: &Bisection) -> String {
    let bad = code(&short_revision(&found.first_bad));
    let bad = found.link.as_ref().map_or_else(|| bad.clone(), |page| link(&bad, page));
    let title = found.title.as_ref().map(|title| format!(" ({})", code(title))).unwrap_or_default();
    let (good, note) = (code(&short_revision(&found.last_good)), note(found, code));
    let note = match &found.untried[..] {
        [] => note,
        names => {
            format!("{note}. There was no {} to try", Vec::from_iter(names.iter().map(|name| code(name))).join(" or "))
        }
    };
    match found.suspects {
        1 => format!("{bad}{title} is the first that shows it, and {good} the last that does not{note}"),
        count => format!("it came with one of the {count} after {good}, up to {bad}{title}{note}"),
    }
}

fn note(found: &Bisection, quote: fn(&str) -> String) -> String {
    found.note.as_ref().map(|note| format!(": {}", quote(note))).unwrap_or_default()
}

pub fn terminal(found: &Bisection) -> String {
    let row = |check: &crate::model::Check| {
        let why = check.note.iter().flat_map(|note| note.lines().take(2)).map(str::trim);
        vec![short_revision(&check.revision), check.found.to_string(), Vec::from_iter(why).join(" ")]
    };
    let mut lines = vec![format!("{}: {}", found.subject, found.change)];
    lines.push(format!("Last good: {}", found.last_good));
    lines.push(format!("First bad: {} {}", found.first_bad, found.title.as_deref().unwrap_or_default()));
    lines.extend(found.link.clone());
    if found.suspects > 1 || found.note.is_some() {
        lines.push(format!("Any of {} may have brought it{}.", found.suspects, note(found, str::to_owned)));
    }
    if !found.untried.is_empty() {
        lines.push(format!("There was no {} to try, so it may have come earlier.", found.untried.join(" or ")));
    }
    if found.only_failing_tests {
        lines.push("Only the tests that fail were run.".to_owned());
    }
    if found.runs_per_check > 1 {
        lines.push(format!("It comes only sometimes, so {} took {} runs.", Sign::Good, found.runs_per_check));
    }
    let lines = lines.iter().map(|line| printable(line.trim_end()) + "\n");
    table(["tried", "found", "why"], found.checks.iter().map(row)) + &String::from_iter(lines)
}

/// One sentence without its full stop, with each name passed through `quote`.
pub fn pass_sentence(found: &PassBisection, quote: fn(&str) -> String) -> String {
    let described = |PassRun { pass, function }: &PassRun| {
        format!("{} on {}", quote(pass), function.as_deref().map_or("the whole module".to_owned(), quote))
    };
    let passes = Vec::from_iter(found.first_bad.iter().map(described)).join(", or in another process ");
    let option = quote(&format!("-opt-bisect-limit={}", found.limit));
    format!("it appears with {passes}, which is pass {} of {} ({option})", found.limit, found.passes)
}

pub fn pass_terminal(found: &PassBisection) -> String {
    let lines = [
        format!("{}: {}", found.subject, found.change),
        format!("On {} {}.", found.variant, pass_sentence(found, str::to_owned)),
    ];
    lines.iter().map(|line| printable(line) + "\n").collect()
}
