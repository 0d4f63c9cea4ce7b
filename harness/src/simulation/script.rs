//! Steps that do as a script says.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::host::Host;
use crate::model::{Failure, Key, Limits, Outcome, Phase, Reason, Usage};
#[cfg(test)]
use crate::plan::Graph;
use crate::plan::{Finding, Inputs, Job, LogReader, Need, Rerun, Step, StepId, StepKind};
use crate::sandbox::{Capacity, Container, Exit, ImageId, Sandbox, SandboxError};

/// What one run of a step does.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Does {
    Pass,
    /// With this signature.
    Fail(&'static str),
    Crash(&'static str),
    FailAssertion,
    /// It lasts until its time limit.
    Hang,
    /// It passes, if it has this many seconds.
    Take(f64),
    /// The harness fails on it, for good or for a moment.
    DiskFull,
    Disconnect,
    /// Reading its log panics.
    Unreadable,
}

/// One run of a step, as a script sees it.
pub struct Turn<'a> {
    pub step: &'a Step,
    /// How often the simulation has started this very step before.
    pub starts: usize,
}

impl Turn<'_> {
    pub fn is(&self, subject: &str, variant: &str) -> bool {
        self.step.subject == subject && &*self.step.variant == variant
    }

    pub fn subject(&self) -> &str {
        &self.step.subject
    }

    pub fn is_baseline(&self) -> bool {
        &*self.step.variant == "old"
    }

    pub fn is_test(&self) -> bool {
        self.step.kind == StepKind::Test
    }

    /// The first run is attempt 1, and the baseline's second look attempt 0.
    pub fn attempt(&self) -> u32 {
        match self.step.rerun {
            None => 1,
            Some(Rerun::Attempt(number)) => number,
            Some(_) => 0,
        }
    }
}

pub const CAPACITY: Capacity = Capacity { cores: 2, memory: 10 << 30 };

/// The sandbox of one run, which prints what its job is to make of it.
pub struct Scripted {
    pub does: Does,
    pub seconds: f64,
}

impl Sandbox for Scripted {
    fn capacity(&self) -> Capacity {
        CAPACITY
    }

    fn run(
        &self,
        host: &Host,
        _: &Container,
        outputs: &Path,
        log: &mut dyn FnMut(&[u8]),
        _: &dyn Fn(),
    ) -> Result<Exit, SandboxError> {
        let line = match self.does {
            Does::DiskFull => return Err(SandboxError::DiskFull),
            Does::Disconnect => return Err(SandboxError::Disconnected),
            Does::Take(seconds) if seconds <= self.seconds => "pass".to_owned(),
            Does::Pass => "pass".to_owned(),
            Does::Take(_) | Does::Hang => "hang".to_owned(),
            Does::Fail(signature) => format!("fail {signature}"),
            Does::Crash(signature) => format!("crash {signature}"),
            Does::FailAssertion => "assertion".to_owned(),
            Does::Unreadable => "unreadable".to_owned(),
        };
        log(line.as_bytes());
        if host.store.remote().is_some() {
            std::fs::create_dir(outputs)?;
        }
        Ok(Exit { usage: Usage { seconds: self.seconds, ..Usage::default() }, ..Exit::default() })
    }
}

struct ScriptedJob;

impl Job for ScriptedJob {
    fn container(&self, step: &Step, _: &Inputs) -> Container {
        Container::new(&ImageId(String::new()), step.limits, ["script"])
    }

    fn reader<'a>(&'a self, step: &'a Step, _: &'a Inputs) -> Box<dyn LogReader + 'a> {
        let phase = if step.kind == StepKind::Test { Phase::Test } else { Phase::Precompile };
        Box::new(Reader { phase, line: String::new() })
    }

    fn can_debug(&self) -> bool {
        true
    }
}

/// A scripted job that cannot do without this file, or without the entries of the steps that it needs.
pub struct JobWithFiles(pub PathBuf);

impl Job for JobWithFiles {
    fn container(&self, step: &Step, inputs: &Inputs) -> Container {
        let records = inputs.values().map(|entry| entry.log().with_file_name("record.json"));
        records.chain([self.0.clone()]).for_each(|file| assert!(file.exists(), "{} is gone", file.display()));
        ScriptedJob.container(step, inputs)
    }

    fn reader<'a>(&'a self, step: &'a Step, inputs: &'a Inputs) -> Box<dyn LogReader + 'a> {
        ScriptedJob.reader(step, inputs)
    }
}

struct Reader {
    phase: Phase,
    line: String,
}

impl LogReader for Reader {
    fn feed(&mut self, bytes: &[u8], log: &mut dyn FnMut(&[u8])) {
        self.line += str::from_utf8(bytes).unwrap();
        log(bytes);
    }

    fn conclude(self: Box<Self>, _: &Exit, _: &Path) -> io::Result<Finding> {
        let failure = match self.line.split_once(' ').unwrap_or((&self.line, "")) {
            ("pass", _) => return Ok(Outcome::Pass.into()),
            ("fail", signature) => Failure::new(Reason::TestErrors, signature),
            ("crash", signature) => Failure::new(Reason::Segfault, signature),
            ("hang", _) => Failure::new(Reason::TimeLimit, "time limit"),
            ("assertion", _) => Failure::new(Reason::LlvmAssertion, "assertion"),
            _ => panic!("a bug in a classifier"),
        };
        Ok(Outcome::from(Failure { phase: Some(self.phase), ..failure }).into())
    }
}

/// Each of the `needs` says whether it is essential.
#[cfg(test)]
pub fn add_step(graph: &mut Graph, kind: StepKind, subject: &str, variant: &str, needs: &[(StepId, bool)]) -> StepId {
    graph.add(step(kind, subject, variant, needs))
}

pub fn step(kind: StepKind, subject: &str, variant: &str, needs: &[(StepId, bool)]) -> Step {
    Step {
        key: Key::of(variant).finish(),
        kind,
        subject: subject.to_owned(),
        name_suffix: String::new(),
        build_settings: String::new(),
        variant: variant.into(),
        needs: needs.iter().map(|&(step, essential)| Need { step, essential }).collect(),
        limits: Limits::default(),
        rerun: None,
        benchmarks: Default::default(),
        job: Arc::new(ScriptedJob),
    }
}
