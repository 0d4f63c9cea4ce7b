//! The tables that commands print.

use std::collections::BTreeMap;

use comfy_table::{ContentArrangement, Table, presets};

use super::summary::{assertions, blind_spots, headline, statuses};
use crate::judge::Index;
use crate::model::{
    Forecast, Outcome, PlannedAction, Run, VariantSummary, Verdict, counted, duration, printable, short_revision,
};

/// How many rows a table shows; the files have the rest.
const MOST: usize = 30;

pub fn table<H: ToString>(header: impl IntoIterator<Item = H>, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::UTF8_FULL_CONDENSED).set_content_arrangement(ContentArrangement::Dynamic);
    table.set_header(header.into_iter().map(|title| printable(&title.to_string())).collect::<Vec<_>>());
    let mut rows = rows.into_iter();
    table.add_rows(rows.by_ref().take(MOST).map(|row| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>()));
    match rows.count() {
        _ if table.is_empty() => String::new(),
        0 => format!("{table}\n"),
        more => format!("{table}\nand {more} more\n"),
    }
}

pub fn terminal(run: &Run) -> String {
    let (index, statuses) = (Index::new(run), statuses(run));
    let header = ["variant", "version", "assertions"]
        .map(String::from)
        .into_iter()
        .chain(statuses.iter().map(ToString::to_string))
        .chain(["time".to_owned()]);
    let variants = run.variants.iter().map(|variant| {
        let counts = statuses.iter().map(|&status| run.count(&variant.name, status).to_string());
        [variant.name.clone(), variant.version.clone(), assertions(variant)]
            .into_iter()
            .chain(counts)
            .chain([duration(variant.seconds)])
            .collect()
    });

    let mut changes = Vec::from_iter(&run.changes);
    changes.sort_by_key(|change| {
        (
            change.verdict,
            change.verdict == Verdict::Regressed
                && index.sides(change).is_some_and(|(_, seen)| seen.outcome.blame().is_some()),
        )
    });
    let changes = changes.into_iter().filter_map(|change| {
        let (baseline, candidate) = index.sides(change)?;
        let blame = candidate.outcome.blame().map(|name| format!(" by {name}")).unwrap_or_default();
        let [before, after] = super::change::sides(change, baseline, candidate).map(|text| format!("{text:.120}"));
        Some(vec![change.subject.clone(), change.variant.clone(), before, after + &blame, change.verdict.to_string()])
    });
    let unexplained = run.observations().filter_map(|(subject, seen)| {
        let why = match &seen.outcome {
            Outcome::Error(message) => message,
            outcome if run.variants.len() == 1 => &outcome.failure()?.signature,
            _ => return None,
        };
        Some(vec![subject.name.to_owned(), seen.variant.clone(), seen.state(), why.clone()])
    });

    let tables = [
        table(header, variants),
        table(["subject", "variant", "baseline", "now", "verdict"], changes),
        table(["subject", "variant", "status", "why"], unexplained),
    ];
    let bisected = run.changes.iter().filter_map(|change| change.bisection.as_ref()).map(|found| {
        let range = if found.suspects > 1 { format!("one of {} up to ", found.suspects) } else { String::new() };
        let title = found.title.as_ref().map(|title| format!(" ({title})")).unwrap_or_default();
        printable(&format!(
            "Bisected: {} changed with {range}{}{title}.",
            found.subject,
            short_revision(&found.first_bad)
        ))
    });
    let issues = run.changes.iter().flat_map(|change| &change.narrowed).filter_map(|narrowed| {
        let end = match narrowed.cut_short {
            true => "Reducing it was stopped early, and the same command goes on from there.",
            false => "No edit is left to try.",
        };
        let size = narrowed.lines.map(|lines| format!("\nIts program has {}. {end}", counted(lines, "line")));
        Some(printable(&format!("Bug report: {}/{}", run.folder, narrowed.issue.as_ref()?)) + &size.unwrap_or_default())
    });
    let sentences = std::iter::once(headline(run)).chain(blind_spots(run)).chain(bisected).chain(issues);
    tables.into_iter().chain(sentences.map(|sentence| sentence + "\n")).collect()
}

pub fn toolchains(variants: &[VariantSummary]) -> String {
    let row = |variant: &VariantSummary| {
        let commit = variant.commit.as_deref().map(short_revision).unwrap_or_default();
        vec![variant.name.clone(), variant.source.clone(), variant.version.clone(), commit, assertions(variant)]
    };
    table(["variant", "source", "version", "commit", "assertions"], variants.iter().map(row))
}

pub fn forecast(plan: &Forecast) -> String {
    let packages =
        plan.packages.iter().map(|planned| (planned.package.clone(), planned.version.as_deref(), &planned.row));
    let rows: Vec<_> = packages
        .chain(plan.probes.iter().map(|planned| (format!("probe {}", planned.probe), None, &planned.row)))
        .collect();
    let variants = plan.variants.iter().map(|variant| {
        let count = |action| {
            rows.iter().filter(|(.., row)| row.variant == variant.name && row.action == action).count().to_string()
        };
        let toolchain = if variant.stored { "stored" } else { "to get" };
        vec![
            variant.name.clone(),
            variant.source.clone(),
            toolchain.to_owned(),
            count(PlannedAction::Run),
            count(PlannedAction::Stored),
            count(PlannedAction::Skip),
        ]
    });

    let mut subjects: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for (name, version, row) in &rows {
        let reason = row.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        let cell = format!("{}{reason} {}", row.action, version.unwrap_or_default());
        subjects.entry(name).or_insert_with(|| vec![name.clone()]).push(cell.trim_end().to_owned());
    }
    let header = std::iter::once("subject").chain(plan.variants.iter().map(|variant| variant.name.as_str()));

    let each = |rows: usize, noun| counted(rows / plan.variants.len().max(1), noun);
    let guessed = if plan.unrecorded == 0 {
        String::new()
    } else {
        format!(" It is a guess for {} with no duration on record.", counted(plan.unrecorded, "result"))
    };
    let packages = plan.packages.len() / plan.variants.len().max(1);
    let budget = plan.budget.as_ref().map(|budget| super::budget::planned(budget, packages)).unwrap_or_default();
    format!(
        "{}{}{} and {}. Expected time on {}: {}, without getting toolchains and without reruns.{guessed}\n{budget}",
        table(header, subjects.into_values()),
        table(["variant", "source", "toolchain", "to run", "stored", "skipped"], variants),
        each(plan.packages.len(), "package"),
        each(plan.probes.len(), "probe"),
        counted(plan.jobs, "job"),
        duration(plan.estimated_seconds),
    )
}
