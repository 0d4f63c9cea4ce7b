//! Reads a step's log and its end.

use std::io;
use std::path::Path;
use std::sync::Arc;

use super::job::{Action, JuliaJob};
use super::program::PROGRAMS;
use super::{journal, measures, outputs, probe, results};
use crate::ecosystem::julia::coverage;
use crate::ecosystem::julia::log::{Facts, Scanner};
use crate::host::CappedLog;
use crate::model::{Outcome, Phase};
use crate::plan::{Finding, Inputs, LogReader, Rerun, Step};
use crate::sandbox::{Exit, read_left};

/// Makes a finding of what one Julia step prints and leaves.
pub struct Reader<'a> {
    job: &'a JuliaJob,
    step: &'a Step,
    inputs: &'a Inputs,
    scanner: Scanner,
    debugger: Option<CappedLog>,
}

impl<'a> Reader<'a> {
    pub fn new(job: &'a JuliaJob, step: &'a Step, inputs: &'a Inputs) -> Self {
        let debugger = matches!(step.rerun, Some(Rerun::Debugger(_))).then(|| CappedLog::new(1 << 20));
        Self { job, step, inputs, scanner: Scanner::new(), debugger }
    }
}

impl LogReader for Reader<'_> {
    fn feed(&mut self, bytes: &[u8], log: &mut dyn FnMut(&[u8])) {
        log(bytes);
        self.scanner.feed(bytes);
        if let Some(debugger) = &mut self.debugger {
            debugger.push(bytes);
        }
    }

    fn conclude(self: Box<Self>, exit: &Exit, folder: &Path) -> io::Result<Finding> {
        let action = &self.job.action;
        // Only where precompiling is the goal is it a failure to have been kept from it.
        let overwritten = match self.scanner.method_overwritten() {
            Some(failure) if matches!(action, Action::Precompile { must_load: false, .. }) => Some(failure),
            _ => None,
        };
        let facts = Facts {
            subject: &self.step.subject,
            phase: action.phase(exit),
            ending: &exit.ending,
            passed: exit.facts.contains_key("passed"),
        };
        let log = self.scanner.classify(&facts);
        let tested =
            if let (Action::Test { subject, .. }, Phase::Test) = (action, facts.phase) { Some(subject) } else { None };
        let tests = tested.map(|subject| {
            let (package, text) = (&subject.package, results::read(folder, journal::FILE).unwrap_or_default());
            let source = package.release.tree().map(|tree| tree.to_string());
            Arc::new(journal::test_results(&text, &log, facts.passed, package.name(), &package.path, source))
        });
        let of_script = matches!(action, Action::Script { .. })
            .then(|| Arc::new(journal::test_results("", &log, true, &self.step.subject, PROGRAMS, None)));
        let tests = tests.or(of_script);
        let crashes = log.survived.into_iter().map(Into::into).collect();
        let mut finding = match (log.outcome, overwritten, action) {
            (Outcome::Pass, Some(failure), _) => Outcome::from(failure).into(),
            (Outcome::Pass, None, Action::Probe { code, .. }) => probe::conclude(code, self.step, exit, folder),
            (outcome, ..) => Finding::from(outcome),
        };
        let passed = finding.outcome == Outcome::Pass;
        // What was compiled holds, whatever loading it then gave.
        let kept = outputs::sift(self.job, self.inputs, folder, passed || facts.phase == Phase::Load)?;
        if passed {
            finding.measures = measures::of(action, exit, folder, &kept.files);
        }
        if self.job.counts_lines() {
            let traces = std::fs::read_dir(folder.join(coverage::OUTPUT)).into_iter().flatten().flatten();
            let traces = traces.filter_map(|file| read_left(&file.path()));
            finding.lines = match action {
                Action::Test { subject, .. } => coverage::read(&subject.package, traces),
                _ => coverage::of_folder(PROGRAMS, traces),
            };
        }
        let backtrace = self.debugger.map(|log| backtrace(&String::from_utf8_lossy(&log.finish()))).unwrap_or_default();
        Ok(Finding { outputs: kept.files, misses: kept.misses, backtrace, crashes, tests, ..finding })
    }
}

/// Julia raises harmless signals of its own, and raises a fatal one again from its handler. The
/// backtrace that matters is the last one from outside that handler.
fn backtrace(log: &str) -> Vec<String> {
    let traces: Vec<_> = log.split("pkgeval: native backtrace\n").skip(1).collect();
    let trace = traces.iter().rfind(|trace| !trace.contains("<signal handler called>")).or(traces.first());
    let frames = trace.into_iter().flat_map(|trace| trace.lines()).filter(|line| line.starts_with('#'));
    frames.map(|frame| format!("{frame:.200}")).collect()
}
