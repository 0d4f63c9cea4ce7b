//! A reduced probe as a bug report that is ready to paste.

use super::bisection::sentence;
use super::summary::assertions;
use super::syntax::{block, code, some_of, table};
use crate::model::{Reduction, Side, counted, short_revision};

/// How the last line of every bug report begins.
pub const REDUCED_BY_US: &str = "pkgeval reduced it from";

pub fn bug_report(reduction: &Reduction) -> String {
    let Reduction { sides: [good, bad], program, .. } = reduction;
    let mut parts = vec![
        format!("# {} on {}", code(&reduction.change), code(&bad.variant.version)),
        format!(
            "This program behaves differently on {} and on {}. The call is `probe(setup()...)`, or `probe()` where there is no `setup`.",
            code(&good.variant.name),
            code(&bad.variant.name)
        ),
        block(reduction.language, &Vec::from_iter(program.trim().lines().map(String::from))),
    ];
    for (path, text) in &reduction.included {
        let lines = Vec::from_iter(text.trim().lines().map(String::from));
        parts.extend([format!("It includes {}:", code(path)), block(reduction.language, &lines)]);
    }
    if !reduction.packages.is_empty() {
        parts.push(format!("Its environment has {}.", some_of(reduction.packages.iter().map(|name| code(name)), 20)));
    }
    let header = ["Variant", "Version", "Commit", "Assertions", "Arguments", "Variables set", "Result"];
    parts.push(table(&header, vec![row(good), row(bad)]));
    for side in [good, bad] {
        parts.extend([format!("On {}:", code(&side.variant.name)), block("text", &output(side))]);
    }
    parts.extend(reduction.bisection.as_ref().map(|found| format!("**Bisected:** {}.", sentence(found))));
    parts.push(format!(
        "{REDUCED_BY_US} the {} of the probe {}.",
        counted(reduction.original_lines, "line"),
        code(&reduction.probe)
    ));
    parts.join("\n\n") + "\n"
}

fn row(Side { variant, variables, seen }: &Side) -> Vec<String> {
    let words = |words: &[String]| some_of(words.iter().map(|word| code(word)), 20);
    let commit = variant.commit.as_deref().map(|commit| code(&short_revision(commit))).unwrap_or_default();
    vec![
        code(&variant.name),
        code(&variant.version),
        commit,
        assertions(variant),
        words(&variant.args),
        words(variables),
        seen.state(),
    ]
}

fn output(Side { seen, .. }: &Side) -> Vec<String> {
    if let Some(failure) = seen.outcome.failure() {
        return if failure.evidence.is_empty() { vec![failure.signature.clone()] } else { failure.evidence.clone() };
    }
    let printed = seen.reading.output.iter().flat_map(|output| output.lines()).map(String::from);
    let returned = seen.reading.value.iter().map(|value| format!("returns {value}"));
    printed.chain(returned).chain(seen.reading.allocation.map(|allocation| format!("allocates {allocation}"))).collect()
}
