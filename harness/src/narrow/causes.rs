//! Narrows down each cause of a finished run, the gravest first, for as long as there is time.

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use super::bisect::{Options, bisect_between, has_history};
use super::endpoints::{Endpoints, Question};
use super::reduce::{Reduction, bug_report};
use crate::config::Config;
use crate::evaluate::Evaluator;
use crate::fault::{Fault, Mistake};
use crate::host::Event;
use crate::judge::{self, Certainty, Index};
use crate::model::{BugReport, Change, ChangeKind, Narrowed, Run, Verdict};
use crate::{report, run_folder};

/// While other causes wait, one gets this share of the time that is left.
const SHARE_OF_TIME: f64 = 0.5;
/// Of a cause's time, its reduction gets at most this much, so that the pass and the commit can still be sought.
const SHARE_TO_REDUCE: f64 = 0.6;

/// How far each cause is followed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Commit,
    BugReport,
}

/// The change that stands for a cause.
struct Representative {
    /// Its place among the run's changes.
    change: usize,
    signature: Option<String>,
    /// All the packages, probes and benchmarks that have the cause.
    affected: Vec<String>,
}

/// Adds what it finds to `run`, and saves that in the folder `root` after each cause.
pub fn narrow_causes(
    evaluator: &Evaluator<'_>,
    config: &Config,
    (run, root): (&mut Run, &Path),
    extent: Extent,
    budget: Duration,
) -> Result<(), Fault> {
    let (host, end) = (evaluator.host, Instant::now() + budget);
    let causes = representatives(run);
    for (place, cause) in causes.iter().enumerate() {
        let (change, left) = (run.changes[cause.change].clone(), end.saturating_duration_since(Instant::now()));
        let is_shared = extent == Extent::BugReport && place + 1 < causes.len();
        let time = if is_shared { left.mul_f64(SHARE_OF_TIME) } else { left };
        let mut question = Question::new(config, config.place_of(&change.variant)?, change.about(), Some(change.kind))?;
        question.cause.clone_from(&cause.signature);
        let mut narrowed = Narrowed { signature: cause.signature.clone(), ..Narrowed::default() };
        let result = match left.is_zero() {
            true => Err(Mistake::new("the time for that ran out").into()),
            false => narrow(evaluator, &question, (cause, &change), (&mut narrowed, root), extent, time),
        };
        if let (Err(fault), false) = (result, host.is_interrupted()) {
            let verb = if extent == Extent::Commit { "bisected" } else { "narrowed down" };
            host.tell(Event::Warning(&format!("{} was not {verb}: {}", change.subject, fault.describe())));
        }
        let change = &mut run.changes[cause.change];
        if narrowed.bisection.is_some() || narrowed.issue.is_some() {
            change.bisection = change.bisection.take().or(narrowed.bisection.clone());
            change.narrowed.push(narrowed);
            run_folder::save(root, run)?;
        }
        if host.is_interrupted() {
            break;
        }
    }
    Ok(())
}

fn narrow(
    evaluator: &Evaluator<'_>,
    question: &Question,
    (cause, change): (&Representative, &Change),
    (narrowed, root): (&mut Narrowed, &Path),
    extent: Extent,
    time: Duration,
) -> Result<(), Fault> {
    let started = Instant::now();
    let options = Options { deadline: Some(started + time), ..Options::default() };
    if extent == Extent::Commit {
        narrowed.bisection = Some(super::bisect(evaluator, question, &options)?);
        return Ok(());
    }
    let endpoints = Endpoints::establish(evaluator, question)?;
    let folder = run_folder::CauseFolder::new(root, &change.subject);
    let mut report = BugReport { affected: cause.affected.clone(), ..bug_report(&endpoints)? };
    let save = |report: &BugReport| -> io::Result<()> { folder.save(&report::bug_report(report), &report.files()) };
    let mut follow = || -> Result<(), Fault> {
        let begun = Reduction::begin(&endpoints, started + time.mul_f64(SHARE_TO_REDUCE));
        if let Some(mut reduction) = report.note_if_absent("It is not reduced", begun)? {
            reduction.shrink(&mut report, &save)?;
            reduction.look_into_llvm(&mut report, started + time)?;
            save(&report)?;
        }
        if has_history(&endpoints) {
            report.bisection = report.note_if_absent("It is not bisected", bisect_between(&endpoints, &options))?;
        }
        Ok(())
    };
    let result = follow();
    save(&report)?;
    (narrowed.issue, narrowed.files) = folder.paths();
    narrowed.cut_short = report.reduced.as_ref().is_some_and(|reduced| !reduced.is_finished);
    narrowed.lines = report.reduced.map(|reduced| reduced.program.lines());
    narrowed.bisection = report.bisection;
    result
}

/// The confirmed causes of failures, and then the other regressions.
fn representatives(run: &Run) -> Vec<Representative> {
    let place_of = |change: &Change| run.changes.iter().position(|one| std::ptr::eq(one, change));
    let causes = judge::causes(run, &Index::new(run));
    let confirmed = causes.iter().filter(|cause| cause.certainty == Certainty::Confirmed).filter_map(|cause| {
        let affected = cause.cases.iter().map(|case| case.change.subject.clone()).collect();
        Some(Representative {
            change: place_of(cause.cases[0].change)?,
            signature: Some(cause.failure.signature.clone()),
            affected,
        })
    });
    let by_site = judge::allocation_causes(run);
    let grouped = HashSet::<usize>::from_iter(
        by_site.iter().flat_map(|cause| &cause.changes).filter_map(|change| place_of(change)),
    );
    let of_sites = by_site.iter().filter_map(|cause| {
        let affected = cause.changes.iter().map(|change| change.subject.clone()).collect();
        Some(Representative { change: place_of(cause.changes[0])?, signature: None, affected })
    });
    let others = run.changes.iter().enumerate().filter(|(place, change)| {
        change.verdict == Verdict::Regressed && change.kind != ChangeKind::Status && !grouped.contains(place)
    });
    let others = others.map(|(place, change)| Representative {
        change: place,
        signature: None,
        affected: vec![change.subject.clone()],
    });
    confirmed.chain(of_sites).chain(others).collect()
}
