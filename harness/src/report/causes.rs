//! The part of the markdown report that explains each cause.

use super::summary::recurrence;
use super::syntax::{block, code, folded, link, some_of, table};
use super::{commands, errors, history};
use std::collections::HashMap;

use crate::judge::{Case, Cause, Certainty};
use crate::model::{Narrowed, Run, counted};

/// How many causes are explained in full. The rest get a line each.
const IN_FULL: usize = 40;

pub fn sections(run: &Run, causes: &[Cause<'_>]) -> Vec<String> {
    let mut parts = Vec::new();
    let versions = Versions::of(run);
    parts.extend(by_error(causes, &versions));
    parts.extend((!causes.is_empty()).then(|| "## New failures, by cause".to_owned()));
    for (number, cause) in (1..).zip(causes.iter().take(IN_FULL)) {
        parts.extend(section(run, &versions, number, cause));
    }
    if let Some(rest) = causes.get(IN_FULL..).filter(|rest| !rest.is_empty()) {
        let row = |cause: &Cause<'_>| {
            let first = &cause.cases[0];
            vec![
                logged(&code(cause.root), first.new.log.as_deref()),
                code(&first.change.variant),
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

fn by_error(causes: &[Cause<'_>], versions: &Versions<'_>) -> Option<String> {
    let root = |&(number, cause): &(usize, &Cause<'_>)| {
        let first = &cause.cases[0];
        let name = match first.new.blame() {
            None => versions.package(first),
            Some(blame) => {
                let version = first.candidate.blamed_versions.get(blame).map(String::as_str);
                with_version(logged(&code(blame), first.new.log.as_deref()), version)
            }
        };
        let blocked = cause.cases.iter().filter(|case| case.new.blocked_by.is_some()).count();
        let notes = [
            (number <= IN_FULL).then(|| format!("cause {number}")),
            (blocked > 0).then(|| format!("blocks {blocked}")),
        ];
        match Vec::from_iter(notes.into_iter().flatten()).join(", ") {
            notes if notes.is_empty() => name,
            notes => format!("{name} ({notes})"),
        }
    };
    let rows = Vec::from_iter(errors::groups(causes).into_iter().map(|group| {
        vec![
            group.code.map(code).unwrap_or_default(),
            code(&group.message),
            code(group.variant) + if group.is_confirmed { "" } else { ", not confirmed" },
            some_of(group.causes.iter().map(root), 8),
            group.affected().to_string(),
        ]
    }));
    let header = ["Code", "Message", "Variant", "Root: the package with the error", "Affected"];
    (!rows.is_empty()).then(|| format!("## New compile errors, by code and message\n\n{}", table(&header, rows)))
}

/// `label`, as a link if there is a log.
pub fn logged(label: &str, log: Option<&str>) -> String {
    log.map_or_else(|| label.to_owned(), |log| link(label, log))
}

/// A link to a cause's bug report, if it has one.
pub fn issue(narrowed: &Narrowed) -> Option<String> {
    let rest = if narrowed.cut_short { ", which more time may shrink" } else { "" };
    let size = narrowed.lines.map(|lines| format!(", with a program of {}{rest}", counted(lines, "line")));
    narrowed.issue.as_ref().map(|path| link(&code(path), path) + &size.unwrap_or_default())
}

/// By package and variant.
struct Versions<'a>(HashMap<(&'a str, &'a str), &'a str>);

impl<'a> Versions<'a> {
    fn of(run: &'a Run) -> Self {
        let rows = run.results.iter();
        Self(rows.filter_map(|row| Some(((&*row.package, &*row.seen.variant), row.version.as_deref()?))).collect())
    }

    /// The package of `case` with its version, as a link to its log.
    fn package(&self, case: &Case<'_>) -> String {
        let version =
            if case.change.probe { None } else { self.0.get(&(&*case.change.subject, &*case.change.variant)) };
        with_version(logged(&code(&case.change.subject), case.new.log.as_deref()), version.copied())
    }
}

fn with_version(name: String, version: Option<&str>) -> String {
    version.map_or(name.clone(), |version| format!("{name} {}", code(version)))
}

fn section(run: &Run, versions: &Versions<'_>, number: usize, cause: &Cause<'_>) -> Vec<String> {
    let (failure, first) = (cause.failure, &cause.cases[0]);
    let sometimes = match cause.certainty {
        Certainty::Confirmed => "",
        Certainty::Unconfirmed => ", not confirmed",
        Certainty::Occasional => ", only sometimes",
    };
    let heading =
        format!("### {number}. {}: {} on {}{sometimes}", code(cause.root), failure.reason, code(&first.change.variant));
    let mut parts = vec![heading, code(&failure.signature), facts(cause, versions).join("\n")];
    parts.extend((!failure.evidence.is_empty()).then(|| block("text", &failure.evidence)));

    let debugged =
        cause.cases.iter().filter_map(|case| case.change.confirmation.as_ref()).find(|seen| !seen.backtrace.is_empty());
    let debugged = if cause.is_crash() { debugged } else { None };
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
    let narrowing = commands::narrowing(run, first.change, Some(&failure.signature));
    parts.push(block("sh", &Vec::from_iter(shell.into_iter().chain(again).chain(narrowing))));
    parts
}

fn facts(cause: &Cause<'_>, versions: &Versions<'_>) -> Vec<String> {
    let (failure, first) = (cause.failure, &cause.cases[0]);
    let mut facts = Vec::new();
    let phase = failure.phase.map_or_else(|| "unknown".to_owned(), |phase| phase.to_string());
    let baseline = logged(&first.baseline.state(), first.baseline.log.as_deref());
    let noun = if first.change.probe { "Probe" } else { "Package" };
    let phase = logged(&phase, first.new.log.as_deref());
    facts
        .push(format!("**{noun}:** {}. **Phase:** {phase}. **On the baseline:** {baseline}.", versions.package(first)));
    facts.extend(what_differs(first).map(|what| format!("**What differs:** {what}.")));
    if let Some(blame) = first.new.blame() {
        let version = first.candidate.blamed_versions.get(blame).map(String::as_str);
        let title = if first.new.blocked_by.is_some() { "Blocked by" } else { "Thrown inside" };
        facts.push(format!("**{title} the dependency** {}.", with_version(code(blame), version)));
    }
    if !first.new.tests.is_empty() {
        facts.push(format!("**Tests that now fail:** {}.", some_of(first.new.tests.iter().map(|test| code(test)), 8)));
    }
    let unreached = &first.change.unreached_tests;
    if !unreached.is_empty() {
        let sets = some_of(unreached.keys().filter(|set| !set.is_empty()).map(|set| code(set)), 6);
        let sets = if sets.is_empty() { sets } else { format!(", in {sets}") };
        facts.push(format!(
            "**No longer reached:** {}{sets}.",
            counted(unreached.values().sum::<u64>() as usize, "test")
        ));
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
    facts.push(format!("**Reproduced:** {}{through}{note}.", recurrence(first.change, first.new)));
    facts.extend(
        first
            .change
            .bisection_of(&failure.signature)
            .map(|found| format!("**Bisected:** {}.", super::bisection::sentence(found))),
    );
    facts.extend(
        first.change.narrowed(&failure.signature).and_then(issue).map(|issue| format!("**Bug report:** {issue}.")),
    );

    facts.extend(first.candidate.history.as_ref().map(|track| format!("**History:** {}.", history::sentence(track))));

    let others = cause.cases.iter().filter(|case| case.change.subject != cause.root);
    let (blocked, alike): (Vec<_>, Vec<_>) = others.partition(|case| case.new.blocked_by.is_some());
    for (title, cases) in
        [("Blocks", blocked), ("Fails the same way in", alike)].into_iter().filter(|(_, cases)| !cases.is_empty())
    {
        let with_tests = |case: &&Case<'_>| match case.new.tests.is_empty() {
            true => versions.package(case),
            false => {
                format!("{} ({})", versions.package(case), some_of(case.new.tests.iter().map(|test| code(test)), 2))
            }
        };
        facts.push(format!("**{title}:** {}.", some_of(cases.iter().map(with_tests), 25)));
    }
    let fixed = cause.cases.iter().filter(|case| !case.change.fixed_by.is_empty()).map(|case| {
        let releases = case.change.fixed_by.iter().map(|one| code(&format!("{} {}", one.package, one.version)));
        format!("{} passes with {}", code(&case.change.subject), some_of(releases, 5))
    });
    let fixed = some_of(fixed, 5);
    if !fixed.is_empty() {
        facts.push(format!("**Fixed in a release that the baseline cannot use:** {fixed}."));
    }
    let differences = &first.candidate.version_differences;
    if !differences.is_empty() {
        let differences =
            differences.iter().map(|one| code(&format!("{} {} → {}", one.package, one.baseline, one.version)));
        facts.push(format!("**The compiler is not all that differs:** {}.", some_of(differences, 10)));
    }
    facts.into_iter().map(|fact| format!("- {fact}")).collect()
}

/// In our own words, where the two statuses do not say it.
pub fn what_differs(Case { baseline, candidate, new, .. }: &Case<'_>) -> Option<String> {
    let is_survived = candidate.survived_crashes.iter().any(|crash| crash.failure.signature == new.failure.signature);
    if is_survived {
        return Some("the step goes on after this crash, which the baseline does not have".to_owned());
    }
    let before = baseline.outcome.failure()?;
    Some(match (before.phase, new.failure.phase, &baseline.tests, &candidate.tests) {
        (Some(old), Some(new), ..) if old != new => {
            format!("the baseline fails in phase {old}, and the variant in phase {new}")
        }
        (.., Some(old), Some(new)) if old.runs() + new.runs() > 0 => format!(
            "the baseline fails too, but not in this way; {} of its {} pass, against {} of {}",
            old.passed,
            counted(old.runs() as usize, "test"),
            new.passed,
            new.runs()
        ),
        _ => "the baseline fails too, but not in this way".to_owned(),
    })
}
