//! What a probe's or a suite's container is given, and what its driver leaves.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::program::PROGRAMS;
use super::results::{self, RESULTS, number};
use super::unit::Unit;
use crate::config::{Code, Predicate};
use crate::ecosystem::julia::code;
use crate::ecosystem::julia::log::Scanner;
use crate::model::{Allocation, AllocationSite, CallKind, Failure, Outcome, Phase, Reading, Reason, SiteCounts};
use crate::plan::{Finding, Purpose, Rerun, Step};
use crate::sandbox::{Container, Exit};

/// How much of a value is shown.
const MOST_LETTERS: usize = 500;

/// The driver with its arguments. `owner` is a suite's package.
pub fn driver(code: &Code, owner: Option<&Unit>, step: &Step, purpose: Option<Purpose>) -> (&'static str, Vec<String>) {
    let mode = match (step.rerun, code) {
        _ if purpose == Some(Purpose::Ir) => "ir",
        (Some(Rerun::Allocations), _) => "profile",
        (Some(Rerun::Timing(_)), _) => "time",
        (None | Some(Rerun::Recheck), _) | (_, Code::Program { is_static: true, .. }) => "survey",
        (Some(Rerun::Attempt(_) | Rerun::Debugger(_)), _) => "behave",
    };
    match code {
        Code::Program { file_name, included, .. } => (
            "probe.jl",
            vec![mode.to_owned(), format!("{PROGRAMS}/{}{file_name}", included.folder), RESULTS.to_owned()],
        ),
        Code::Suite { tags, groups } => {
            let package = &owner.expect("a suite has a package").package;
            let fixed = [mode, RESULTS, package.name(), &package.path, &predicate(tags)].map(String::from);
            ("suite.jl", fixed.into_iter().chain(groups.iter().cloned()).collect())
        }
    }
}

/// In Julia's syntax, in which a tag can be nothing but a string.
fn predicate(tags: &Predicate) -> String {
    let joined =
        |parts: &[Predicate], operator| format!("({})", Vec::from_iter(parts.iter().map(predicate)).join(operator));
    match tags {
        Predicate::All => "ALL".to_owned(),
        Predicate::Tag(tag) => format!("\"{}\"", tag.replace('\\', "\\\\").replace('$', "\\$")),
        Predicate::Not(inner) => format!("!({})", predicate(inner)),
        Predicate::And(parts) => joined(parts, " && "),
        Predicate::Or(parts) => joined(parts, " || "),
    }
}

pub fn add_inputs(container: &mut Container, code: &Code, step: &Step) {
    container.pinned = matches!(step.rerun, Some(Rerun::Timing(_)));
    results::add_folder(container);
    match code {
        Code::Program { file_name, text, included, .. } => {
            container.add_text(format!("{PROGRAMS}/{}{file_name}", included.folder), text);
            included.files.iter().for_each(|(path, text)| container.add_text(format!("{PROGRAMS}/{path}"), text));
        }
        Code::Suite { .. } => {
            let lines = step.benchmarks.iter().map(|(name, evaluations)| format!("{name}\t{evaluations}\n"));
            container.add_text(format!("{RESULTS}/benchmarks"), String::from_iter(lines));
        }
    }
}

/// The finding of a step whose process ended well. `folder` holds its outputs.
pub fn conclude(code: &Code, step: &Step, exit: &Exit, folder: &Path) -> Finding {
    if !exit.facts.contains_key("passed") {
        let signature = format!("the probe {} ended the process before it was measured", step.subject);
        return failure(Reason::Unknown, signature, Vec::new()).into();
    }
    let left = |name: &str| results::read(folder, name);
    if step.rerun == Some(Rerun::Allocations) {
        return Finding {
            allocation_sites: allocation_sites(&left("sites").unwrap_or_default()),
            ..Outcome::Pass.into()
        };
    }
    let Code::Program { is_static, .. } = code else {
        return Finding {
            members: members(&step.subject, &left("members").unwrap_or_default()),
            ..Outcome::Pass.into()
        };
    };
    let allocation = number(exit, "bytes").zip(number(exit, "allocations"));
    let mut finding = Finding::from(Outcome::Pass);
    let mut reading = Reading {
        allocation: allocation.map(|(bytes, allocations)| Allocation { bytes, allocations }),
        seconds: number(exit, "seconds"),
        value: left("value").map(abridged),
        output: left("output").map(abridged),
        ..Reading::default()
    };
    finding.texts = ["before", "after"].into_iter().filter_map(|name| Some((name.to_owned(), left(name)?))).collect();
    if let Some(code) = left("code").map(|text| code::read(&text)) {
        let calls = code.sites.iter().filter(|site| site.kind != CallKind::MutableGlobal).map(|site| site.name.clone());
        reading.runtime_calls = (!code.normalized.is_empty()).then(|| Vec::from_iter(BTreeSet::from_iter(calls)));
        (reading.call_sites, reading.unfollowed, finding.code) = (code.sites, code.unfollowed, Some(code.normalized));
        if *is_static {
            finding.outcome = static_outcome(&reading);
        }
    }
    Finding { reading: Some(Box::new(reading)), ..finding }
}

fn static_outcome(reading: &Reading) -> Outcome {
    let needs_runtime = reading.runtime_calls.as_ref().is_some_and(|calls| !calls.is_empty());
    match (reading.call_sites.first(), reading.unfollowed.first()) {
        (Some(cause), _) if needs_runtime => {
            let signature = format!("Not static: {} ({}) in {}", cause.kind, cause.name, cause.place.function);
            failure(Reason::InvalidIr, signature, reading.call_sites.iter().take(12).map(ToString::to_string).collect())
        }
        (_, Some(callee)) => {
            failure(Reason::Unknown, format!("Not shown to be static: the code of {callee} cannot be read"), Vec::new())
        }
        (_, None) => Outcome::Pass,
    }
}

fn failure(reason: Reason, signature: String, evidence: Vec<String>) -> Outcome {
    Failure {
        phase: Some(Phase::Probe),
        detail: evidence.first().cloned(),
        evidence,
        ..Failure::new(reason, signature)
    }
    .into()
}

fn members(suite: &str, text: &str) -> BTreeMap<String, (Outcome, Reading)> {
    let member = |line: &str| match line.split('\t').collect::<Vec<_>>()[..] {
        [name, "error", message] => Some((name.to_owned(), (Scanner::thrown(suite, message), Reading::default()))),
        [name, bytes, allocations, seconds, evaluations] => {
            let reading = Reading {
                allocation: Some(Allocation { bytes: bytes.parse().ok()?, allocations: allocations.parse().ok()? }),
                seconds: seconds.parse().ok().filter(|seconds: &f64| seconds.is_finite()),
                evaluations: evaluations.parse().ok(),
                ..Reading::default()
            };
            Some((name.to_owned(), (Outcome::Pass, reading)))
        }
        _ => None,
    };
    text.lines().filter_map(member).collect()
}

/// `driver/allocations.jl` describes the lines.
fn allocation_sites(text: &str) -> BTreeMap<String, Vec<SiteCounts>> {
    let site = |line: &str| {
        let [name, type_name, function, file, count, bytes, rate] = Vec::from_iter(line.split('\t'))[..] else {
            return None;
        };
        let number = |text: &str| text.parse().ok().filter(|number: &f64| number.is_finite());
        let (count, bytes, rate) =
            (number(count)?, number(bytes)?, number(rate).filter(|rate| (1e-12..=1.0).contains(rate))?);
        let [type_name, function, file] = [type_name, function, file].map(String::from);
        let error = (count.abs() * (1.0 - rate)).sqrt() / rate;
        Some((
            name.to_owned(),
            SiteCounts {
                site: AllocationSite { type_name, function, file },
                allocations: count / rate,
                bytes: bytes / rate,
                error,
            },
        ))
    };
    let mut sites: BTreeMap<_, Vec<_>> = BTreeMap::new();
    text.lines().filter_map(site).for_each(|(name, site)| sites.entry(name).or_default().push(site));
    sites
}

fn abridged(text: String) -> String {
    match text.char_indices().nth(MOST_LETTERS) {
        Some((end, _)) => format!("{}… (hash {:.16})", &text[..end], blake3::hash(text.as_bytes()).to_hex().as_str()),
        None => text,
    }
}
