//! What a step asks of cargo, and how its end is read.

use std::io;
use std::path::Path;
use std::sync::Arc;

use super::outputs::{self, TARGET};
use super::{Project, Setting, container};
use crate::config::Goal;
use crate::ecosystem::cargo::log::{Facts, Transcript};
use crate::model::{Measure, Measures, Outcome, Phase};
use crate::plan::{Finding, Inputs, Job, LogReader, Step};
use crate::sandbox::{Container, Exit};
use crate::store::remove_tree;

pub struct CargoJob {
    pub setting: Arc<Setting>,
    pub project: Arc<Project>,
    pub node: usize,
    pub goal: Goal,
}

impl Job for CargoJob {
    fn container(&self, step: &Step, inputs: &Inputs) -> Container {
        container::compose(self, step, inputs)
    }

    fn reader<'a>(&'a self, step: &'a Step, inputs: &'a Inputs) -> Box<dyn LogReader + 'a> {
        Box::new(Reader { job: self, subject: &step.subject, inputs, transcript: Transcript::default() })
    }
}

struct Reader<'a> {
    job: &'a CargoJob,
    subject: &'a str,
    inputs: &'a Inputs,
    transcript: Transcript,
}

impl LogReader for Reader<'_> {
    fn feed(&mut self, bytes: &[u8], log: &mut dyn FnMut(&[u8])) {
        self.transcript.feed(bytes, log);
    }

    fn conclude(self: Box<Self>, exit: &Exit, folder: &Path) -> io::Result<Finding> {
        let Self { job: CargoJob { project, node, .. }, subject, inputs, transcript } = *self;
        let findings = transcript.finish();
        let phase = if exit.facts.contains_key("testing") { Phase::Test } else { Phase::Compile };
        let passed = exit.ending.exit_code == 0 && exit.ending.stopped.is_none();
        let mut finding =
            Finding::from(match findings.classify(&Facts { subject, phase, passed, limit: exit.ending.limit() }) {
                // A dependency that has no step of its own is compiled in this one.
                Outcome::Failed(mut failure) => match failure.thrown_in.take() {
                    Some(by) => Outcome::Blocked { by, failure },
                    None => Outcome::Failed(failure),
                },
                outcome => outcome,
            });
        let given = project.closure(*node).into_iter().filter(|&(other, _)| project.is_shared(other));
        let given = Vec::from_iter(given.map(|(other, _)| &project.locked(other).name));
        finding.misses =
            findings.compiled.into_iter().filter(|name| name != subject && given.contains(&name)).collect();
        if passed {
            finding.measures = measures(exit, phase, outputs::sift(inputs, folder)?);
        }
        match passed && project.is_shared(*node) && folder.join(TARGET).exists() {
            true => finding.outputs.push(TARGET.to_owned()),
            false => remove_tree(folder)?,
        }
        Ok(finding)
    }
}

fn measures(exit: &Exit, phase: Phase, size: u64) -> Measures {
    // The code under test can write to the report too.
    let fact = |name: &str| exit.facts.get(name)?.parse().ok().filter(|value: &f64| (0.0..1e15).contains(value));
    let compiling = fact("user").zip(fact("system")).map(|(user, system)| user + system);
    let testing = exit.usage.cpu_seconds.zip(compiling).filter(|_| phase == Phase::Test);
    let measures = [
        (Measure::CompileSeconds, compiling),
        (Measure::CompileMemory, fact("kibibytes").map(|size| size * 1024.0)),
        (Measure::ArtifactBytes, Some(size as f64)),
        (Measure::TestSeconds, testing.map(|(all, compiling)| (all - compiling).max(0.0))),
    ];
    measures.into_iter().filter_map(|(measure, value)| Some((measure, value?))).collect()
}
