//! The part of the markdown report that explains each cause.

use super::summary::reproduction;
use super::syntax::{block, code, folded, link, some_of, table};
use super::{commands, history};
use crate::judge::Cause;
use crate::model::{Outcome, Run};

/// How many causes are explained in full. The rest get a line each.
const IN_FULL: usize = 40;

pub fn sections(run: &Run, causes: &[Cause<'_>]) -> Vec<String> {
    let mut parts = Vec::new();
    parts.extend((!causes.is_empty()).then(|| "## New failures, by cause".to_owned()));
    for (number, cause) in (1..).zip(causes.iter().take(IN_FULL)) {
        parts.extend(section(run, number, cause));
    }
    if let Some(rest) = causes.get(IN_FULL..).filter(|rest| !rest.is_empty()) {
        let row = |cause: &Cause<'_>| {
            let first = cause.cases[0].candidate;
            vec![
                logged(&code(cause.root), first.log.as_deref()),
                code(&first.variant),
                cause.failure.reason.to_string(),
                code(&cause.failure.signature),
                cause.cases.len().to_string(),
            ]
        };
        parts.extend([
            "### Further causes".to_owned(),
            table(&["Package", "Variant", "Reason", "Signature", "Affected"], rest.iter().map(row).collect()),
        ]);
    }
    parts
}

/// `label`, as a link if there is a log.
pub fn logged(label: &str, log: Option<&str>) -> String {
    log.map_or_else(|| label.to_owned(), |log| link(label, log))
}

fn section(run: &Run, number: usize, cause: &Cause<'_>) -> Vec<String> {
    let (failure, first) = (cause.failure, &cause.cases[0]);
    let sometimes = match (cause.is_regression(), cause.is_unconfirmed()) {
        (true, _) => "",
        (false, true) => ", not confirmed",
        (false, false) => ", only sometimes",
    };
    let heading =
        format!("### {number}. {}: {} on {}{sometimes}", code(cause.root), failure.reason, code(&first.change.variant));
    let mut parts = vec![heading, code(&failure.signature), facts(cause).join("\n")];
    parts.extend((!failure.evidence.is_empty()).then(|| block("text", &failure.evidence)));

    let debugged =
        cause.cases.iter().filter_map(|case| case.change.confirmation.as_ref()).find(|seen| !seen.backtrace.is_empty());
    parts.extend(debugged.map(|seen| {
        folded(
            "Native backtrace",
            &format!(
                "{}\n\n{}",
                block("text", &seen.backtrace),
                logged("The debugger's log", seen.debugger_log.as_deref())
            ),
        )
    }));

    let shell = first.candidate.step.map(|_| commands::shell(run, first.change));
    let again = [commands::only(run, first.change, first.candidate)];
    let narrowing = [commands::bisect, commands::reduce].into_iter().filter_map(|command| command(run, first.change));
    parts.push(block("sh", &Vec::from_iter(shell.into_iter().chain(again).chain(narrowing))));
    parts
}

fn facts(cause: &Cause<'_>) -> Vec<String> {
    let (failure, first) = (cause.failure, &cause.cases[0]);
    let mut facts = Vec::new();
    let phase = failure.phase.map_or_else(|| "unknown".to_owned(), |phase| phase.to_string());
    let baseline = logged(&first.baseline.state(), first.baseline.log.as_deref());
    facts.push(format!(
        "**Phase:** {}. **On the baseline:** {baseline}.",
        logged(&phase, first.candidate.log.as_deref())
    ));
    if let Some(thrower) = &failure.thrown_in {
        facts.push(format!("**Thrown inside the dependency** {}.", code(thrower)));
    }
    if let Some(assertion) = &failure.assertion {
        let place = format!("{}:{}", assertion.file, assertion.line);
        facts.push(format!(
            "**Assertion:** {} in {}, at {}.",
            code(&assertion.condition),
            code(&assertion.function),
            code(&place)
        ));
    }
    if !failure.frames.is_empty() {
        facts.push(format!(
            "**Top frames:** {}.",
            Vec::from_iter(failure.frames.iter().take(6).map(|frame| code(frame))).join(" ← ")
        ));
    }
    facts.extend(failure.detail.as_ref().map(|detail| format!("**Detail:** {}.", code(detail))));
    let through = first.change.confirmation.as_ref().filter(|seen| !seen.through.is_empty());
    let through = through
        .map(|seen| format!(", through {}", some_of(seen.through.iter().map(|name| code(name)), 3)))
        .unwrap_or_default();
    let note = first.change.note.as_ref().map(|note| format!(": {}", code(note))).unwrap_or_default();
    facts.push(format!("**Reproduced:** {}{through}{note}.", reproduction(first.change)));
    facts.extend(
        first.change.bisection.as_ref().map(|found| format!("**Bisected:** {}.", super::bisection::sentence(found))),
    );

    facts.extend(first.candidate.history.as_ref().map(|track| format!("**History:** {}.", history::sentence(track))));

    let others = cause.cases.iter().filter(|case| case.change.subject != cause.root);
    let (blocked, alike): (Vec<_>, Vec<_>) =
        others.partition(|case| matches!(case.candidate.outcome, Outcome::Blocked { .. }));
    for (title, cases) in
        [("Blocks", blocked), ("Fails the same way in", alike)].into_iter().filter(|(_, cases)| !cases.is_empty())
    {
        facts.push(format!(
            "**{title}:** {}.",
            some_of(cases.iter().map(|case| logged(&code(&case.change.subject), case.candidate.log.as_deref())), 25)
        ));
    }
    let differences = &first.candidate.version_differences;
    if !differences.is_empty() {
        let differences =
            differences.iter().map(|one| code(&format!("{} {} → {}", one.package, one.baseline, one.version)));
        facts.push(format!("**The compiler is not all that differs:** {}.", some_of(differences, 10)));
    }
    facts.into_iter().map(|fact| format!("- {fact}")).collect()
}
