//! A bug report that is ready to paste.

use std::env::consts::ARCH;

use super::bisection::{pass_sentence, sentence};
use super::performance::changed_calls;
use super::summary::assertions;
use super::syntax::{block, code, command, folded, some_of, table};
use crate::model::{BugReport, Ir, IrCheck, Origin, Reduced, Side, brief_duration, counted, short_revision};

/// What every report of a reduction says near its end.
pub const REDUCED_BY_US: &str = "pkgeval reduced it from";

/// A longer text is left to its file, since GitHub takes 65,536 characters in an issue.
const MOST_BYTES: usize = 20_000;

pub fn bug_report(report: &BugReport) -> String {
    let BugReport { sides: [good, bad], origin, .. } = report;
    let subject = if report.reduced.is_some() { "This program".to_owned() } else { capitalised(&described(origin)) };
    let named = |side: &Side| format!("{} ({})", code(&side.variant.name), code(&side.variant.version));
    let mut parts = vec![
        format!("# {} on {}: {}", code(&origin.name), code(&bad.variant.version), code(&report.change)),
        format!("{subject} behaves differently on {} and on {}, on {ARCH} Linux.", named(good), named(bad)),
    ];
    parts.extend(report.reduced.iter().flat_map(program));
    parts.push(variants([good, bad]));
    for side in [good, bad] {
        parts.extend(match output(side, &report.change) {
            lines if lines.is_empty() => vec![format!("On {} it passes.", code(&side.variant.name))],
            lines => vec![format!("On {}:", code(&side.variant.name)), block("text", &lines)],
        });
    }
    let calls = changed_calls(&report.original_readings[0], &report.original_readings[1]);
    parts
        .extend(calls.map(|list| format!("Calls into the runtime, in the original probe's optimised code:\n\n{list}")));
    parts.extend(report.bisection.as_ref().map(|found| format!("**Bisected:** {}.", sentence(found))));
    parts.extend(report.pass.as_ref().map(|found| format!("**Pass:** {}.", pass_sentence(found, code))));
    parts.extend(report.ir.iter().flat_map(ir));
    let is_only_the_probe = origin.is_probe && report.affected == [origin.name.as_str()];
    if !report.affected.is_empty() && !is_only_the_probe {
        parts.push(format!("**Affected:** {}.", some_of(report.affected.iter().map(|name| code(name)), 40)));
    }
    parts.extend(report.notes.iter().map(|(what, why)| format!("{what}: {}.", code(why))));
    parts.extend(report.reduced.as_ref().map(|reduced| {
        let rest = match reduced.is_finished {
            true => "It had no edit left to try.",
            false => "It was stopped early, so a smaller program may exist.",
        };
        format!("{REDUCED_BY_US} the {} of {}. {rest}", counted(reduced.original_lines, "line"), described(origin))
    }));
    parts.join("\n\n") + "\n"
}

fn described(Origin { name, is_probe, version }: &Origin) -> String {
    let version = version.as_ref().map(|version| format!(" {}", code(version))).unwrap_or_default();
    format!("the {} {}{version}", if *is_probe { "probe" } else { "package" }, code(name))
}

fn capitalised(text: &str) -> String {
    text[..1].to_uppercase() + &text[1..]
}

fn listing(language: &str, text: &str) -> String {
    block(language, &Vec::from_iter(text.trim_matches('\n').lines().map(String::from)))
}

fn program(reduced: &Reduced) -> Vec<String> {
    let sources = Vec::from_iter(reduced.sources().filter(|(_, text)| !text.trim().is_empty()));
    let mut parts = Vec::new();
    if sources.iter().map(|(_, text)| text.len()).sum::<usize>() > MOST_BYTES {
        let files = some_of(sources.iter().map(|(path, _)| code(path)), 10);
        parts.push(format!("It is too long to show: {} in {files}.", counted(reduced.program.lines(), "line")));
    } else {
        for (path, text) in &sources {
            parts.push(format!("Save this as {}:", code(path)));
            parts.push(listing(reduced.language, text));
        }
    }
    let instructions = &reduced.instructions;
    let names = |packages: &[String]| some_of(packages.iter().map(|name| code(name)), 20);
    if !instructions.packages.is_empty() {
        parts.push(format!("It loads {}.", names(&instructions.packages)));
    }
    if !instructions.overlaid.is_empty() {
        parts.push(format!("Its files take the place of those in a copy of {}.", names(&instructions.overlaid)));
    }
    let shown = instructions.files.iter().filter(|(_, text)| text.len() <= MOST_BYTES / instructions.files.len());
    let shown = Vec::from_iter(shown.map(|(path, text)| format!("{}:\n\n{}", code(path), listing("toml", text))));
    parts.extend((!shown.is_empty()).then(|| folded("Its environment", &shown.join("\n\n"))));
    let words = |words: &Vec<String>| command(&Vec::from_iter(words.iter().map(String::as_str)));
    parts.push(block("sh", &Vec::from_iter(instructions.commands.iter().map(words))));
    parts
}

fn ir(Ir { files, crash }: &Ir) -> Vec<String> {
    let Some(crash) = crash else {
        return vec![format!("**LLVM IR:** {}.", some_of(files.keys().map(|name| code(name)), 10))];
    };
    let how = match crash.check {
        IrCheck::NotTried => {
            "This command has not been tried, for want of the toolchain's own `opt` and `llc`, or of time:".to_owned()
        }
        IrCheck::NotShown => {
            "No call of the toolchain's `opt` or `llc` that was tried fails in the same way. The nearest is:".to_owned()
        }
        IrCheck::Shown => "It fails in the same way under:".to_owned(),
        IrCheck::Reduced { from_lines } => {
            format!("`llvm-reduce` has shrunk it from {}. It fails in the same way under:", counted(from_lines, "line"))
        }
    };
    let head = format!("**LLVM IR:** {} is the module before the pass {}. {how}", code(&crash.file), code(&crash.pass));
    let module =
        files.get(&crash.file).filter(|module| module.len() <= MOST_BYTES).map(|module| listing("llvm", module));
    [head, block("sh", std::slice::from_ref(&crash.command))].into_iter().chain(module).collect()
}

/// Has no column that is empty on both sides.
fn variants(sides: [&Side; 2]) -> String {
    let header = ["Variant", "Version", "From", "Commit", "Assertions", "Arguments", "Variables set", "Result"];
    let rows = sides.map(row);
    let columns = Vec::from_iter((0..header.len()).filter(|&column| rows.iter().any(|row| !row[column].is_empty())));
    let shown = rows.iter().map(|row| columns.iter().map(|&column| row[column].clone()).collect());
    table(&Vec::from_iter(columns.iter().map(|&column| header[column])), shown.collect())
}

fn row(Side { variant, source, variables, seen }: &Side) -> Vec<String> {
    let words = |words: &[String]| some_of(words.iter().map(|word| code(word)), 20);
    let commit = variant.commit.as_deref().map(|commit| code(&short_revision(commit))).unwrap_or_default();
    vec![
        code(&variant.name),
        code(&variant.version),
        (*source).to_owned(),
        commit,
        assertions(variant),
        words(&variant.args),
        words(variables),
        seen.state(),
    ]
}

/// Of several failures, the one that the `change` names.
fn output(Side { seen, .. }: &Side, change: &str) -> Vec<String> {
    let named =
        seen.failures().find(|failure| change.contains(failure.signature.split(" (in ").next().unwrap_or_default()));
    if let Some(failure) = named.or(seen.failures().next()) {
        return if failure.evidence.is_empty() { vec![failure.signature.clone()] } else { failure.evidence.clone() };
    }
    let printed = seen.reading.output.iter().flat_map(|output| output.lines()).map(String::from);
    let returned = seen.reading.value.iter().map(|value| format!("returns {value}"));
    let allocated = seen.reading.allocation.map(|allocation| format!("allocates {allocation}"));
    printed
        .chain(returned)
        .chain(allocated)
        .chain(seen.reading.seconds.map(|time| format!("takes {}", brief_duration(time))))
        .collect()
}
