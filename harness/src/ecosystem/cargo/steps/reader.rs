//! Reads a step's log and its end.

use std::collections::BTreeSet;
use std::io;
use std::ops::Add;
use std::path::Path;
use std::sync::Arc;

use super::job::CargoJob;
use super::layout::Layout;
use super::outputs::{self, RUSTC_ANSWERS, TARGET};
use super::paths::at;
use crate::config::Goal;
use crate::ecosystem::cargo::log::{Facts, Transcript};
use crate::model::{Measure, Measures, Outcome, Phase, TestResults};
use crate::plan::{Finding, Inputs, LogReader, Step};
use crate::sandbox::{Exit, read_left};
use crate::store::remove_tree;

/// The unit of the times in `/proc`.
const TICKS_PER_SECOND: f64 = 100.0;

/// Makes a finding of what one cargo step prints and leaves.
pub struct Reader<'a> {
    job: &'a CargoJob,
    subject: &'a str,
    inputs: &'a Inputs,
    transcript: Transcript,
}

impl<'a> Reader<'a> {
    pub fn new(job: &'a CargoJob, step: &'a Step, inputs: &'a Inputs) -> Self {
        let folder = at(job.project.root(job.node).unwrap_or(Path::new("")));
        let transcript = match job.goal {
            Goal::Test => Transcript::of_crate_in(folder.into()),
            _ => Transcript::without_tests(),
        };
        Self { job, subject: &step.subject, inputs, transcript }
    }
}

impl LogReader for Reader<'_> {
    fn feed(&mut self, bytes: &[u8], log: &mut dyn FnMut(&[u8])) {
        self.transcript.feed(bytes, log);
    }

    fn conclude(self: Box<Self>, exit: &Exit, folder: &Path) -> io::Result<Finding> {
        let Self { job: job @ CargoJob { project, node, beside, .. }, subject, inputs, transcript } = *self;
        let record = transcript.finish(numbered(exit, "crash"));
        let has = |fact| exit.facts.contains_key(fact);
        let phase = match job.goal {
            Goal::Test if !has("broken") && (record.has_built || has("checked")) => Phase::Test,
            Goal::Clippy if has("checked") => Phase::AllTargets,
            Goal::Doc if has("checked") => Phase::DocsRs,
            _ => Phase::Compile,
        };
        let passed = exit.ending.exit_code == 0 && exit.ending.stopped.is_none();
        let judgement = record.classify(&Facts { subject, phase, passed, limit: exit.ending.limit() });
        let mut finding = Finding::from(match judgement.outcome {
            // A dependency that has no step of its own is compiled in this one.
            Outcome::Failed(mut failure) => match failure.thrown_in.take() {
                Some(by) => Outcome::Blocked { by, failure },
                None => Outcome::Failed(failure),
            },
            outcome => outcome,
        });
        finding.crashes = judgement.crashes.into_iter().map(Into::into).collect();
        if job.goal == Goal::Test {
            finding.tests =
                Some(Arc::new(TestResults { source: Some(project.source().to_string()), ..judgement.tests }));
        }
        let given = job.closure().into_iter().map(|(other, _)| other).filter(|&other| project.is_shared(other));
        let name = |&other: &usize| &project.locked(other).name;
        let own = BTreeSet::from_iter(beside.iter().chain([node]).map(name));
        let given = &BTreeSet::from_iter(given.map(|other| name(&other))) - &own;
        finding.misses = record.compiled.into_iter().filter(|name| given.contains(name)).collect();
        if passed
            && job.runs_no_crates_code()
            && let Some(answers) = read_left(&folder.join(TARGET).join(RUSTC_ANSWERS))
        {
            job.setting.rustc_answers.get_or_init(|| answers);
        }
        if passed {
            finding.measures = measures(exit, phase, outputs::sift(inputs, folder)?);
        }
        if passed && project.is_shared(*node) && folder.join(TARGET).exists() {
            finding.outputs.push(TARGET.to_owned());
            finding.outputs.extend(Layout::of(job, inputs).sift(folder)?);
        } else {
            remove_tree(folder)?;
        }
        Ok(finding)
    }
}

/// The facts that `rustc.sh` gives once for each call.
fn numbered<'a>(exit: &'a Exit, name: &'a str) -> impl Iterator<Item = &'a str> {
    exit.facts.iter().filter(move |(key, _)| key.split('.').next() == Some(name)).map(|(_, value)| value.as_str())
}

fn measures(exit: &Exit, phase: Phase, size: u64) -> Measures {
    // The code under test can write to the report too.
    let number = |text: &str| text.parse().ok().filter(|value: &f64| (0.0..1e15).contains(value));
    let compiling = numbered(exit, "seconds").flat_map(str::split_whitespace).filter_map(number).reduce(Add::add);
    let before_tests = exit.facts.get("ticks").and_then(|ticks| number(ticks)).map(|ticks| ticks / TICKS_PER_SECOND);
    // A sum that lacks one call would look like a gain.
    let counts = Some(&exit.instructions).filter(|counts| counts.len() == numbered(exit, "seconds").count());
    let memory = numbered(exit, "kibibytes").filter_map(number).reduce(f64::max);
    let testing = if phase == Phase::Test { exit.usage.cpu_seconds.zip(before_tests) } else { None };
    let measures = [
        (Measure::CompileSeconds, compiling),
        (Measure::CompileInstructions, counts.into_iter().flatten().map(|&count| count as f64).reduce(Add::add)),
        (Measure::CompileMemory, memory.map(|size| size * 1024.0)),
        (Measure::ArtifactBytes, Some(size as f64)),
        (Measure::TestSeconds, testing.map(|(all, before)| (all - before).max(0.0))),
    ];
    measures.into_iter().filter_map(|(measure, value)| Some((measure, value?))).collect()
}
