//! `report.md`: written for someone with two minutes, on GitHub.

use std::collections::{BTreeMap, BTreeSet};

use super::causes::{self, logged};
use super::summary::{assertions, blind_spots, failing_on_both, statuses, verdict};
use super::syntax::{block, code, folded, link, some_of, table};
use super::{allocations, bisection, change, commands, coverage, history, pages, performance};
use crate::judge::{self, Index};
use crate::model::{
    Change, ChangeKind, Observation, Outcome, Presence, ProbeResult, Reason, Run, Status, Subject, TimeChange,
    VariantSummary, Verdict, brief_duration, counted, duration, short_revision,
};

const MOST_NEXT_STEPS: usize = 10;

pub fn markdown(run: &Run) -> String {
    parts(run, pages::links(run)).join("\n\n") + "\n"
}

/// In the order of their importance, each whole by itself. `more` leads to what is left out.
pub(super) fn parts(run: &Run, more: String) -> Vec<String> {
    let index = Index::new(run);
    let causes = judge::causes(run, &index);
    let mut parts =
        vec!["# pkgeval report".to_owned(), format!("**{}**", verdict(run, &causes)), blind_spots(run).join(" ")];
    parts.extend([variants(run), assertion_costs(run), reuse(run)]);
    parts.push(more);
    parts.extend(causes::sections(run, &causes));
    parts.extend(titled("## Left out by their compat bounds", bounds(run, |seen| &seen.excluded_by)));
    parts.extend(titled("## Tested past their bounds", bounds(run, |seen| &seen.past_bound)));
    parts.extend(titled("## Harness errors", errors(run)));

    let changes = |wanted: &dyn Fn(&Change) -> bool| changes(run, &index, wanted);
    let allocation_causes = judge::allocation_causes(run);
    parts.extend(allocations::section(&allocation_causes, &index));
    let grouped =
        Vec::from_iter(allocation_causes.iter().filter(|cause| cause.changes.len() > 1).map(|cause| cause.site));
    let is_grouped = |change: &Change| change.allocation_site.as_ref().is_some_and(|site| grouped.contains(&site));
    parts.extend(titled(
        "## Allocation, time and output",
        changes(&|change| {
            ![ChangeKind::Status, ChangeKind::Coverage].contains(&change.kind)
                && change.verdict != Verdict::Flaky
                && !is_grouped(change)
        }),
    ));
    parts.extend(next_steps(run));
    parts.extend(performance::code_diffs(run, &index));
    parts.extend(coverage::sections(run, &index));
    parts.extend(history::since_the_run_before(run));
    parts.extend(performance::trends(run));
    parts.extend(titled("## Possible regressions", changes(&|change| change.unconfirmed)));
    parts.extend(titled("## Known failures that pass", known_passes(run)));
    let with = |verdict| {
        let is_of_the_kind = |change: &Change| change.kind == ChangeKind::Status || verdict == Verdict::Flaky;
        changes(&|change| change.verdict == verdict && !change.unconfirmed && is_of_the_kind(change))
    };
    let alone = run.variants.len() == 1;
    let failures = if alone {
        run.observations().filter(|(_, seen)| seen.outcome.failure().is_some()).collect()
    } else {
        failing_on_both(run)
    };
    let (failures, both) = if alone { (failure_table(&failures), None) } else { (None, failure_table(&failures)) };
    parts.extend(titled("## Failures", failures));

    let details = [
        ("More allocations, one by one", changes(&is_grouped)),
        ("Improvements", with(Verdict::Improved)),
        ("Flaky", with(Verdict::Flaky)),
        ("Other changes", with(Verdict::Changed)),
        ("Failing on both sides", both),
        ("Failing or flaky over time", rows(&history::HEADER, history::troubled(run))),
        ("Different package versions on the two sides", version_differences(run)),
        ("Left out, though they need attention", rows(&["Package", "Why"], super::budget::notable(run))),
        ("Skipped", skips(run)),
        ("Probes", probes(run)),
        ("What inspection found about assertions", findings(run)),
    ];
    parts.push("## Details".to_owned());
    parts.extend(
        details
            .into_iter()
            .filter_map(|(title, rows)| rows.map(|Rows(count, table)| folded(&format!("{title} ({count})"), &table))),
    );
    parts.push(folded("How to repeat this run", &repeat(run)));
    parts.retain(|part| !part.is_empty());
    parts
}

/// Where each regression that is no failure began, or else how to find that out, and how to make it small.
fn next_steps(run: &Run) -> Vec<String> {
    let is_measured = |change: &&Change| change.kind != ChangeKind::Status && change.verdict == Verdict::Regressed;
    let (mut found, mut commands, mut sites) = (Vec::new(), Vec::new(), BTreeSet::new());
    let is_first = |change: &&Change| {
        change.allocation_site.clone().is_none_or(|site| sites.insert((change.variant.clone(), site)))
    };
    for change in run.changes.iter().filter(is_measured).filter(is_first).take(MOST_NEXT_STEPS) {
        let what = format!("{} ({})", code(&change.subject), change.kind);
        found.extend(
            change.bisection.as_ref().map(|one| format!("- **Bisected** {what}: {}.", bisection::sentence(one))),
        );
        found.extend(
            change
                .narrowed
                .iter()
                .filter_map(causes::issue)
                .map(|issue| format!("- **Bug report** of {what}: {issue}.")),
        );
        // The changes of one subject share their last command.
        let more = commands::narrowing(run, change, None);
        commands.retain(|command| !more.contains(command));
        commands.extend(more);
    }
    [found.join("\n")].into_iter().chain((!commands.is_empty()).then(|| block("sh", &commands))).collect()
}

/// A table that is not empty, with the number of its rows.
struct Rows(usize, String);

fn rows(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Option<Rows> {
    let rows = Vec::from_iter(rows);
    (!rows.is_empty()).then(|| Rows(rows.len(), table(header, rows)))
}

fn titled(heading: &str, rows: Option<Rows>) -> Option<String> {
    rows.map(|Rows(_, table)| format!("{heading}\n\n{table}"))
}

fn variants(run: &Run) -> String {
    let statuses = statuses(run);
    let names: Vec<_> = statuses.iter().map(Status::to_string).collect();
    let header = ["Variant", "Version", "Commit", "Assertions"]
        .into_iter()
        .chain(names.iter().map(String::as_str))
        .chain(["Time"]);
    let row = |variant: &VariantSummary| {
        let commit = variant.evaluated_commit().map(|commit| code(&short_revision(commit))).unwrap_or_default();
        let counts = statuses.iter().map(|&status| run.count(&variant.name, status).to_string());
        let first = [code(&variant.name), code(&variant.version), commit, assertions(variant)];
        first.into_iter().chain(counts).chain([duration(variant.seconds)]).collect()
    };
    rows(&Vec::from_iter(header), run.variants.iter().map(row)).map(|Rows(_, table)| table).unwrap_or_default()
}

fn assertion_costs(run: &Run) -> String {
    let with_more = run.variants.iter().filter(|variant| run.adds_assertions(&variant.name));
    let cost = |variant: &VariantSummary| {
        let ratio = variant.time_ratio?;
        Some(format!(
            "**Cost of assertions:** the steps that pass on both sides take {ratio:.2} times as long on {} ({:+.0}%), together with whatever else differs between the two builds.",
            code(&variant.name),
            (ratio - 1.0) * 100.0
        ))
    };
    Vec::from_iter(with_more.filter_map(cost)).join(" ")
}

fn reuse(run: &Run) -> String {
    let steps = &run.steps;
    let when = match (&steps.reused_from, &steps.reused_until) {
        (Some(first), Some(last)) if first != last => format!("between {} and {}", code(first), code(last)),
        (Some(first), _) => format!("at {}", code(first)),
        (None, _) => return String::new(),
    };
    let reused = |variant: &VariantSummary| {
        let count = run.observations().filter(|(_, seen)| seen.variant == variant.name && seen.cached).count();
        (count > 0).then(|| format!("{} of {}", counted(count, "result"), code(&variant.name)))
    };
    let results = some_of(run.variants.iter().filter_map(reused), 10);
    let results = if results.is_empty() { "no result".to_owned() } else { results };
    format!(
        "Reused from the store: {} of {}, run {when}, and with them {results}.",
        steps.reused,
        counted(steps.reused + steps.ran, "step")
    )
}

fn changes(run: &Run, index: &Index<'_>, wanted: &dyn Fn(&Change) -> bool) -> Option<Rows> {
    let mut changes: Vec<_> = run.changes.iter().filter(|change| wanted(change)).collect();
    changes.sort_by_key(|change| change.verdict);
    let row = |change: &Change| {
        let (baseline, candidate) = index.sides(change)?;
        let note = match &candidate.known {
            Some(known) if candidate.outcome.failure().is_some() => link("a known failure", known),
            _ => change.note.as_deref().map_or_else(|| change::evidence(change, candidate), code),
        };
        let newly_failing = change.failures.iter().flat_map(|new| &new.tests);
        let tests = if change.verdict == Verdict::Improved {
            Vec::from_iter(&change.fixed_tests)
        } else {
            newly_failing.collect()
        };
        let note = if tests.is_empty() {
            note
        } else {
            format!("{note}: {}", some_of(tests.iter().map(|test| code(test)), 4))
        };
        let is_quoted = matches!(change.kind, ChangeKind::Output | ChangeKind::RuntimeCalls);
        let [before, after] =
            change::sides(change, baseline, candidate).map(|text| if is_quoted { code(&text) } else { text });
        let (before, after) = (logged(&before, baseline.log.as_deref()), logged(&after, candidate.log.as_deref()));
        let verdict =
            if change.verdict == Verdict::Regressed { "**regressed**".to_owned() } else { change.verdict.to_string() };
        Some(vec![code(&change.subject), code(&change.variant), before, after, verdict, note])
    };
    rows(
        &["Subject", "Variant", "On the baseline", "On the variant", "Verdict", "Evidence"],
        changes.into_iter().filter_map(row),
    )
}

/// Rows with the same key as one, the largest group first.
fn grouped<K: Ord>(members: impl Iterator<Item = (K, String)>) -> Vec<(K, String)> {
    let mut groups: BTreeMap<K, BTreeSet<String>> = BTreeMap::new();
    for (key, member) in members {
        groups.entry(key).or_default().insert(member);
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, members)| std::cmp::Reverse(members.len()));
    groups.into_iter().map(|(key, members)| (key, some_of(members, 12))).collect()
}

fn failure_table(failures: &[(Subject<'_>, &Observation)]) -> Option<Rows> {
    let members = failures.iter().filter_map(|(Subject { name, .. }, seen)| {
        let failure = seen.outcome.failure()?;
        let known = seen.known.as_ref().map(|known| format!(" ({})", link("known", known))).unwrap_or_default();
        let cause =
            seen.reading.call_sites.first().map(|site| format!(": {}", site.describe(code))).unwrap_or_default();
        Some(((failure.reason, &failure.signature), logged(&code(name), seen.log.as_deref()) + &known + &cause))
    });
    let row = |((reason, signature), members): ((Reason, &String), String)| {
        vec![reason.to_string(), code(signature), members]
    };
    rows(&["Reason", "Signature", "In"], grouped(members).into_iter().map(row))
        .map(|Rows(_, table)| Rows(failures.len(), table))
}

fn errors(run: &Run) -> Option<Rows> {
    let members = run.observations().filter_map(|(subject, seen)| match &seen.outcome {
        Outcome::Error(message) => Some((message, code(subject.name))),
        _ => None,
    });
    rows(&["Error", "In"], grouped(members).into_iter().map(|(message, members)| vec![code(message), members]))
}

fn bounds(run: &Run, bound: fn(&Observation) -> &Option<String>) -> Option<Rows> {
    let row = |(subject, seen): (Subject<'_>, &Observation)| {
        Some(vec![code(subject.name), code(&seen.variant), code(bound(seen).as_ref()?)])
    };
    rows(&["Package", "Variant", "Bound"], run.observations().filter_map(row))
}

fn skips(run: &Run) -> Option<Rows> {
    let skipped: Vec<_> =
        run.observations().filter(|(_, seen)| seen.outcome.status() == Status::Skip && !seen.is_spared()).collect();
    let count = BTreeSet::from_iter(skipped.iter().map(|(subject, _)| subject)).len();
    let members = skipped.iter().map(|(subject, seen)| ((seen.outcome.reason(), &seen.variant), code(subject.name)));
    let table = grouped(members)
        .into_iter()
        .map(|((reason, variant), members)| vec![reason.unwrap_or_default(), code(variant), members]);
    rows(&["Reason", "Variant", "Packages"], table).map(|Rows(_, table)| Rows(count, table))
}

/// A declaration is out of date when no variant that it covers, the baseline aside, fails any more.
fn known_passes(run: &Run) -> Option<Rows> {
    let declared = || run.observations().filter_map(|(subject, seen)| Some((subject.name, seen, seen.known.as_ref()?)));
    let is_baseline = |seen: &Observation| run.variants.len() > 1 && seen.variant == run.variants[0].name;
    let still_failing: BTreeSet<_> =
        declared().filter(|(_, seen, _)| seen.outcome != Outcome::Pass).map(|(name, ..)| name).collect();
    let passing = declared().filter(|(name, seen, _)| {
        seen.outcome == Outcome::Pass && !(is_baseline(seen) && still_failing.contains(name))
    });
    rows(
        &["Package", "Passes on", "Declared in"],
        passing.map(|(name, seen, known)| vec![code(name), code(&seen.variant), link(&code(known), known)]),
    )
}

fn version_differences(run: &Run) -> Option<Rows> {
    let members = run.observations().flat_map(|(subject, seen)| {
        seen.version_differences
            .iter()
            .map(move |one| ((&one.package, &one.baseline, &one.version, &seen.variant), code(subject.name)))
    });
    let table = grouped(members).into_iter().map(|((package, baseline, version, variant), members)| {
        vec![code(package), code(baseline), code(variant), code(version), members]
    });
    rows(&["Package", "On the baseline", "Variant", "On the variant", "In the environments of"], table)
}

fn probes(run: &Run) -> Option<Rows> {
    let row = |ProbeResult { probe, seen }: &ProbeResult| {
        let reading = &seen.reading;
        let against = seen.timing.as_ref().map(|timing| {
            format!("{}{}", timing.ratio, if timing.change == TimeChange::Noisy { ", too noisy" } else { "" })
        });
        vec![
            code(probe),
            code(&seen.variant),
            logged(&seen.state(), seen.log.as_deref()),
            reading.seconds.map(brief_duration).unwrap_or_default(),
            against.unwrap_or_default(),
            reading.value.as_ref().map(|value| code(&format!("{value:.60}"))).unwrap_or_default(),
            some_of(reading.call_sites.iter().map(|site| site.describe(code)), 2),
        ]
    };
    let mut probes = Vec::from_iter(&run.probes);
    probes.sort_by_key(|row| (row.seen.suite.is_some(), &row.probe));
    let header = ["Probe", "Variant", "One call", "Time", "Against the baseline", "Value", "Needs the runtime for"];
    rows(&header, probes.into_iter().map(row))
}

fn findings(run: &Run) -> Option<Rows> {
    let table = run.variants.iter().flat_map(|variant| {
        variant.assertion_findings.iter().map(|finding| {
            let found = match finding.found {
                Presence::On => "on",
                Presence::Off => "off",
                Presence::Unknown => "unknown",
            };
            vec![code(&variant.name), finding.kind.to_string(), found.to_owned(), code(&finding.evidence)]
        })
    });
    rows(&["Variant", "Kind", "Found", "Evidence"], table)
}

fn repeat(run: &Run) -> String {
    let budget = run.budget.iter().flat_map(|budget| commands::option("budget", &format!("{}s", budget.seconds)));
    let mut commands = vec![commands::again(run, &Vec::from_iter(run.narrowing.iter().cloned().chain(budget)))];
    if run.has_regression() {
        commands.push(commands::again(run, &commands::option("regressions-of", &run.folder)));
    }
    let variants = run.variants.iter().map(|variant| {
        let args = (!variant.args.is_empty()).then(|| format!(", with {}", code(&variant.args.join(" "))));
        let log = variant.build_log.as_ref().map(|log| format!(" ({})", link("build log", log)));
        format!(
            "- {}: {}{}{}",
            code(&variant.name),
            code(&variant.source),
            args.unwrap_or_default(),
            log.unwrap_or_default()
        )
    });
    let made = format!(
        "pkgeval {} started at {} and took {} for {}, with {} that the graph missed. Add `--fresh` to ignore stored results.",
        code(&run.pkgeval),
        code(&run.started),
        duration(run.seconds),
        counted(run.steps.ran, "step"),
        counted(run.steps.precompile_misses, "compilation"),
    );
    [block("sh", &commands), Vec::from_iter(variants).join("\n"), made].join("\n\n")
}
