//! What a step asks of Julia, and how its end is read.

use std::io;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use super::unit::{Closure, Unit};
use super::{Setting, container, journal, measures, outputs, probe, results};
use crate::config::Code;
use crate::ecosystem::julia::coverage;
use crate::ecosystem::julia::log::{Facts, Scanner};
use crate::ecosystem::julia::server::StepServer;
use crate::host::CappedLog;
use crate::model::{Key, Outcome, Phase};
use crate::plan::{FileServer, Finding, Inputs, Job, LogReader, Rerun, Step, StepKind};
use crate::sandbox::{Container, Exit};

/// The work of one Julia step: an action in an environment, under one variant's setting.
pub struct JuliaJob {
    pub setting: Arc<Setting>,
    pub action: Action,
    /// What the environment's project lists.
    pub direct: Vec<Arc<Unit>>,
}

/// What a Julia step does: build, precompile, load, test, or run a probe.
pub enum Action {
    Build {
        subject: Arc<Unit>,
    },
    /// Compiles the subject and then loads it, so that a failure to load is blamed on it too.
    Precompile {
        subject: Arc<Unit>,
        must_load: bool,
    },
    /// Loads all of the project's packages.
    Load,
    Test {
        subject: Arc<Unit>,
        preferences: toml::Table,
        counts_lines: bool,
    },
    Probe {
        code: Code,
        /// The package whose suite it is.
        owner: Option<Arc<Unit>>,
    },
}

impl Action {
    pub fn kind(&self) -> StepKind {
        match self {
            Self::Build { .. } => StepKind::Build,
            Self::Precompile { .. } | Self::Load => StepKind::Precompile,
            Self::Test { .. } => StepKind::Test,
            Self::Probe { .. } => StepKind::Probe,
        }
    }

    /// The package that gets a private, writable copy of itself.
    pub fn subject(&self) -> Option<&Arc<Unit>> {
        match self {
            Self::Build { subject } | Self::Precompile { subject, .. } | Self::Test { subject, .. } => Some(subject),
            Self::Probe { owner, .. } => owner.as_ref(),
            Self::Load => None,
        }
    }

    fn phase(&self, exit: &Exit) -> Phase {
        match self {
            Self::Build { .. } => Phase::Build,
            Self::Precompile { .. } if !exit.facts.contains_key("loading") => Phase::Precompile,
            Self::Precompile { .. } | Self::Load => Phase::Load,
            Self::Test { .. } if exit.facts.get("precompiling").is_some_and(|now| now == "true") => Phase::Precompile,
            Self::Test { .. } => Phase::Test,
            Self::Probe { .. } => Phase::Probe,
        }
    }
}

impl JuliaJob {
    pub fn key(&self) -> Key {
        let contents: Vec<_> = self.direct.iter().map(|unit| unit.content).collect();
        let key = Key::of("julia").with(&self.setting.key).with(&contents);
        match &self.action {
            Action::Build { .. } => key,
            Action::Precompile { must_load, .. } => key.with(must_load),
            Action::Load => key.with("load"),
            Action::Test { counts_lines, .. } => key.with(&self.setting.twin).with(counts_lines),
            Action::Probe { code, owner } => {
                key.with(&self.setting.twin).with(code).with(&owner.as_ref().map(|unit| unit.uuid()))
            }
        }
        .finish()
    }
}

impl Job for JuliaJob {
    fn container(&self, step: &Step, inputs: &Inputs) -> Container {
        container::compose(self, step, inputs)
    }

    fn reader<'a>(&'a self, step: &'a Step, inputs: &'a Inputs) -> Box<dyn LogReader + 'a> {
        let debugger = matches!(step.rerun, Some(Rerun::Debugger(_))).then(|| CappedLog::new(1 << 20));
        Box::new(Reader { job: self, step, inputs, scanner: Scanner::new(), debugger })
    }

    fn server(&self, step: &Step) -> Option<Box<dyn FileServer + '_>> {
        let (closure, (registry, _)) = (Closure::of(&self.direct), self.setting.registry.get()?);
        let is_users_choice =
            ["JULIA_PKG_SERVER", "JULIA_PKG_OFFLINE"].iter().any(|name| self.setting.env.contains_key(*name));
        if step.limits.network || is_users_choice || !closure.has("Pkg") {
            return None;
        }
        Some(Box::new(StepServer::new(registry, closure.units().map(|unit| unit.package.folder.clone()).collect())))
    }

    fn version(&self) -> Option<String> {
        self.action.subject()?.package.release.label.clone()
    }

    fn can_debug(&self) -> bool {
        true
    }
}

struct Reader<'a> {
    job: &'a JuliaJob,
    step: &'a Step,
    inputs: &'a Inputs,
    scanner: Scanner,
    debugger: Option<CappedLog>,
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
            Arc::new(journal::test_results(&text, &log, package.name(), &package.path, source))
        });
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
        if let Action::Test { subject, counts_lines: true, .. } = action {
            let traces = std::fs::read_dir(folder.join(coverage::OUTPUT)).into_iter().flatten().flatten();
            finding.lines =
                coverage::read(&subject.package, traces.filter_map(|file| results::read_left(&file.path())));
        }
        let backtrace = self.debugger.map(|log| backtrace(&String::from_utf8_lossy(&log.finish()))).unwrap_or_default();
        Ok(Finding { outputs: kept.files, misses: kept.misses, backtrace, crashes, tests, ..finding })
    }
}

/// A figure that the driver reported. The code under test can write there too.
pub fn number<T: FromStr>(exit: &Exit, name: &str) -> Option<T> {
    exit.facts.get(name).filter(|text| text.parse().is_ok_and(f64::is_finite))?.parse().ok()
}

/// Julia raises harmless signals of its own, and raises a fatal one again from its handler. The
/// backtrace that matters is the last one from outside that handler.
fn backtrace(log: &str) -> Vec<String> {
    let traces: Vec<_> = log.split("pkgeval: native backtrace\n").skip(1).collect();
    let trace = traces.iter().rfind(|trace| !trace.contains("<signal handler called>")).or(traces.first());
    let frames = trace.into_iter().flat_map(|trace| trace.lines()).filter(|line| line.starts_with('#'));
    frames.map(|frame| format!("{frame:.200}")).collect()
}
