//! Weighs how cargo ended against what its log shows.

use strum::IntoEnumIterator;

use super::Facts;
use super::failure::signed;
use super::findings::Mark;
use super::record::Record;
use super::results::{stop, unnumbered};
use crate::ecosystem::cargo::root::ROOT;
use crate::ecosystem::wording;
use crate::model::{Failure, Outcome, Phase, Reason, SkipReason, Status, TestResults};

/// How many failing tests are named.
const MOST_TESTS: usize = 20;

/// All that a log says of its step.
pub struct Judgement {
    pub outcome: Outcome,
    pub tests: TestResults,
    /// Each distinct crash other than the outcome.
    pub crashes: Vec<Failure>,
}

impl Record {
    pub fn classify(&self, facts: &Facts<'_>) -> Judgement {
        let has_compiled = facts.phase == Phase::Test && (self.has_built || self.build.culprit().is_none());
        let mut tests = if has_compiled { self.results(facts) } else { TestResults::default() };
        let outcome = if facts.passed {
            let is_empty = self.programs.iter().all(|program| program.totals().is_some_and(|all| all.announced == 0));
            if facts.phase == Phase::Test && is_empty { Outcome::Skip(SkipReason::NoTests) } else { Outcome::Pass }
        } else {
            let failure = gravest(&tests).unwrap_or_else(|| self.failure_of_build(facts));
            let failure = Failure { phase: Some(facts.phase), ..failure };
            if tests.failed.is_empty() && tests.stops.is_empty() {
                tests.stops.push(stop("", None, None, failure.clone()));
            }
            failure.into()
        };
        let crashes = self.other_crashes(&outcome, &tests, facts);
        Judgement { outcome, tests, crashes }
    }

    /// Judges any log with no other evidence. One that pkgeval saved holds the facts of its run.
    pub fn explain(&self) -> Outcome {
        let subject = self.subject.as_deref().unwrap_or_default();
        let is_broken = self.build.culprit().is_some();
        let phase = if self.programs.is_empty() || is_broken { Phase::Compile } else { Phase::Test };
        let facts = match &self.footer {
            Some([status, reason, named]) => Facts {
                subject,
                phase: match Phase::iter().find(|phase| phase.to_string() == *named) {
                    Some(named) => named,
                    None if status == "skip" => Phase::Test,
                    None => phase,
                },
                passed: status == "pass" || status == "skip",
                limit: Reason::iter().find(|limit| limit.status() == Status::Killed && limit.to_string() == *reason),
            },
            None => {
                let facts = Facts { subject, phase, passed: false, limit: None };
                let has_failed = self.build.error.is_some()
                    || self.build.sightings.keys().any(|mark| (Mark::CompilerBug..=Mark::Linker).contains(mark));
                let passed = match phase {
                    Phase::Test => gravest(&self.results(&facts)).is_none(),
                    _ => !has_failed && self.build.get(Mark::Finished).is_some(),
                };
                Facts { passed, ..facts }
            }
        };
        self.classify(&facts).outcome
    }

    fn failure_of_build(&self, facts: &Facts<'_>) -> Failure {
        let build = &self.build;
        let culprit = build.culprit().filter(|name| *name != ROOT);
        let owner = culprit.unwrap_or(facts.subject);
        let limit = facts.limit.map(|reason| signed(reason, wording::limit(reason), facts.subject, &build.last_lines));
        let failure = match build.exhaustion(owner) {
            Some(exhaustion) => limit.unwrap_or(exhaustion),
            None => build.compiler_crash().or(limit).unwrap_or_else(|| {
                // A crate with only a program is compiled only as a test program.
                let as_test = if culprit.is_none() { self.uncompiled(owner).into_iter().next() } else { None };
                as_test.map_or_else(|| build.of_compiling(owner, false), |(_, failure)| failure)
            }),
        };
        let is_killed = facts.limit.is_some() || failure.reason.status() == Status::Killed;
        let thrown_in = culprit.filter(|name| *name != facts.subject && !is_killed).map(String::from);
        Failure { thrown_in, ..failure }
    }

    fn other_crashes(&self, outcome: &Outcome, tests: &TestResults, facts: &Facts<'_>) -> Vec<Failure> {
        let of_calls = self.calls.iter().map(|call| call.failure(facts.subject));
        let of_doc_tests = self.programs.iter().flat_map(|program| program.crashes.values().cloned());
        let of_programs = tests.stops.iter().filter_map(|stop| stop.failure.clone());
        let mut crashes: Vec<Failure> = Vec::new();
        for crash in of_calls.chain(of_doc_tests).chain(of_programs) {
            let is_known = crashes.iter().chain(outcome.failure()).any(|known| known.signature == crash.signature);
            if crash.reason.status() == Status::Crash && !is_known {
                crashes.push(Failure { phase: Some(facts.phase), ..crash });
            }
        }
        crashes
    }
}

/// The failure that stands for the step.
fn gravest(tests: &TestResults) -> Option<Failure> {
    let rank = |failure: &&Failure| match failure.reason {
        Reason::LlvmAssertion | Reason::RuntimeAssertion | Reason::Codegen | Reason::Internal => 0,
        reason if reason.status() == Status::Killed => 1,
        reason if reason.status() == Status::Crash => 2,
        Reason::TestFailures | Reason::Unknown => 4,
        _ => 3,
    };
    let of_tests = tests.failed.iter().map(|test| &test.failure);
    let first = of_tests.chain(tests.stops.iter().flat_map(|stop| &stop.failure)).min_by_key(rank)?.clone();
    if first.reason != Reason::TestFailures || tests.failed.is_empty() {
        return Some(first);
    }
    let names = tests.failed.iter().take(MOST_TESTS).map(|test| unnumbered(&test.test[test.set.len() + ": ".len()..]));
    Some(Failure { detail: Some(Vec::from_iter(names).join(", ")), ..first })
}
