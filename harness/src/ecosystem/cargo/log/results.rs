//! Lists what each test did, and where the tests stopped early.

use super::Facts;
use super::failure::{death, signed};
use super::findings::Findings;
use super::libtest::{DOC, Ending, MOST_REPORTS, Program, Verdict};
use super::record::Record;
use crate::ecosystem::wording;
use crate::model::{EarlyStop, FailedTest, Failure, Phase, Reason, TestResults, TestRun};

impl Record {
    /// Of a step whose build has succeeded, but for some test programs and examples.
    pub fn results(&self, facts: &Facts<'_>) -> TestResults {
        let mut results = TestResults::default();
        for (target, failure) in self.uncompiled(facts.subject) {
            results.stops.push(stop(target, Some(target), None, failure));
        }
        let is_compiled = |program: &&Program| self.calls.iter().all(|call| call.target.as_ref() != Some(&program.set));
        // The kernel kills one process, and cargo goes on. pkgeval stops them all.
        let is_stopped = facts.limit.is_some_and(|limit| !matches!(limit, Reason::MemoryLimit | Reason::ProcessLimit));
        for program in self.programs.iter().filter(is_compiled) {
            let is_last = self.programs.last().is_some_and(|last| std::ptr::eq(last, program));
            let is_cut = is_stopped && is_last;
            let is_own_harness = self.is_live && !program.has_started() && program.set != DOC;
            let has_passed = facts.passed || is_own_harness && !program.has_failed && !is_cut;
            let has_failed_tests = add_tests(&mut results, program, facts.subject, has_passed, is_cut);
            // Where a log merges two streams, cargo's line for the next program can overtake this one's summary.
            let is_overtaken = self.is_foreign() && !is_last && !program.has_failed;
            if !is_cut
                && !is_overtaken
                && let Some(failure) = early_end(program, has_failed_tests, facts)
            {
                let file = (program.set != DOC).then_some(program.set.as_str());
                results.stops.push(stop(&program.set, file, last_test(program, Some(1)), failure));
            }
        }
        if facts.limit == Some(Reason::MemoryLimit) {
            // So SIGKILL came from the step's own limit.
            let failures = results.stops.iter_mut().flat_map(|stop| &mut stop.failure);
            for failure in failures.filter(|failure| failure.reason == Reason::MemoryLimit) {
                *failure = signed(failure.reason, wording::limit(failure.reason), facts.subject, &failure.evidence);
            }
        }
        if let Some(limit) = facts.limit
            && !facts.passed
            && results.stops.iter().flat_map(|stop| &stop.failure).all(|failure| failure.reason != limit)
        {
            let last = self.programs.last();
            let lines = last.map_or_else(|| Vec::from(self.build.last_lines.clone()), last_output);
            let failure = signed(limit, wording::limit(limit), facts.subject, &lines);
            results.stops.push(stop("", None, last.and_then(|last| last_test(last, Some(1))), failure));
        }
        if results.failed.is_empty() && results.stops.is_empty() {
            results.ran.clear();
        }
        results.failed.iter_mut().skip(MOST_REPORTS).for_each(|test| test.failure.evidence.clear());
        let stopping = results.stops.iter_mut().flat_map(|stop| &mut stop.failure);
        for failure in results.failed.iter_mut().map(|test| &mut test.failure).chain(stopping) {
            failure.phase = Some(Phase::Test);
        }
        results
    }

    /// The test programs and examples that did not compile. They come in any order, so this puts the crate's own
    /// source first.
    pub fn uncompiled(&self, owner: &str) -> Vec<(&str, Failure)> {
        let calls = self.calls.iter().filter_map(|call| Some((call.target.as_deref()?, call.failure(owner))));
        let mut calls = Vec::from_iter(calls);
        calls.sort_by_key(|(target, _)| (!target.starts_with("src/"), *target));
        calls
    }
}

pub fn stop(set: &str, file: Option<&str>, after: Option<TestRun>, failure: Failure) -> EarlyStop {
    EarlyStop {
        set: set.to_owned(),
        file: file.map(String::from),
        after,
        failure: Some(failure),
        ..EarlyStop::default()
    }
}

/// A documentation test's name without its line.
pub fn unnumbered(test: &str) -> &str {
    regex!(r"(?: -)? \(line [0-9]+\)$").find(test).map_or(test, |line| &test[..line.start()])
}

fn full_name(program: &Program, test: &str) -> String {
    format!("{}: {test}", program.set)
}

fn last_test(program: &Program, number: Option<u64>) -> Option<TestRun> {
    program.last_finished.as_ref().map(|test| TestRun { test: full_name(program, test), number })
}

/// Says whether any of them failed.
fn add_tests(results: &mut TestResults, program: &Program, owner: &str, has_passed: bool, is_cut: bool) -> bool {
    let with = |wanted| program.verdicts.iter().filter(move |(_, verdict)| **verdict == wanted).map(|(test, _)| test);
    let totals = program.totals();
    let listed = totals.as_ref().and_then(|totals| totals.failures.clone());
    let mut failed = listed.unwrap_or_else(|| with(Verdict::Failed).cloned().collect());
    // From a program that has ended with success, such lines are what a test printed.
    if has_passed {
        failed.clear();
    }
    let passed = match &totals {
        Some(totals) => totals.passed,
        // A program with its own harness is one test.
        None if !program.has_started() && program.set != DOC => u64::from(!program.has_failed && !is_cut),
        None => with(Verdict::Passed).count() as u64,
    };
    let count = totals.map_or(0, |totals| totals.failed).max(failed.len() as u64);
    results.passed = results.passed.saturating_add(passed);
    let in_set = results.sets.entry(program.set.clone()).or_default();
    *in_set = in_set.saturating_add(passed).saturating_add(count);

    for test in failed.iter().chain(with(Verdict::Passed)) {
        if results.ran.len() < TestResults::MOST_NAMES {
            results.ran.insert(full_name(program, test), 1);
        }
    }
    let silent = Findings::default();
    for test in failed.iter().take(TestResults::MOST_NAMES - results.failed.len()) {
        let what = format!("Test `{}` failed", unnumbered(test));
        let own = || program.reports.get(test).unwrap_or(&silent).of_test(&what, owner);
        results.failed.push(FailedTest {
            set: program.set.clone(),
            test: full_name(program, test),
            expression: (program.set == DOC).then(|| unnumbered(test).to_owned()),
            count: 1,
            failure: program.crashes.get(test).cloned().unwrap_or_else(own),
        });
    }
    !failed.is_empty()
}

/// How a program failed, beyond its failed tests.
fn early_end(program: &Program, has_failed_tests: bool, facts: &Facts<'_>) -> Option<Failure> {
    let (output, owner, lines) = (&program.output, facts.subject, last_output(program));
    let who = match program.set.as_str() {
        DOC => "rustdoc".to_owned(),
        "" => "A test program".to_owned(),
        set => format!("The test program `{set}`"),
    };
    let ending = if facts.passed { None } else { program.ending.as_ref() };
    if program.set == DOC && !program.has_started() && !facts.passed && program.verdicts.is_empty() {
        // No test has run, so all that is there is rustdoc's.
        if let Some(cause) = output.exhaustion(owner).or_else(|| output.compiler_crash()) {
            return Some(cause);
        }
        if output.error.is_some() && !matches!(ending, Some(Ending::Signal(_))) {
            return Some(output.of_compiling(owner, true));
        }
    }
    // A failed allocation is the last thing that a program prints before it aborts.
    let is_refused =
        output.last_lines.iter().any(|line| regex!("memory allocation of [0-9]+ bytes failed").is_match(line));
    match ending {
        Some(Ending::Signal(signal)) if signal == "SIGABRT" && is_refused => {
            Some(signed(Reason::MemoryLimit, wording::limit(Reason::MemoryLimit), owner, &lines))
        }
        Some(Ending::Signal(signal)) => Some(death(&who, signal, owner, &lines)),
        _ if program.is_running() => {
            let failure = signed(Reason::TestFailures, &format!("{who} exited before its last test"), owner, &lines);
            let code = if let Some(Ending::Code(code)) = ending { Some(format!("exit status {code}")) } else { None };
            Some(Failure { detail: code, ..failure })
        }
        _ if program.has_failed && !has_failed_tests && !facts.passed => {
            Some(Failure { detail: Some(program.set.clone()), ..output.of_test(&format!("{who} failed"), owner) })
        }
        _ => None,
    }
}

/// What it printed last, and the test that it was in.
fn last_output(program: &Program) -> Vec<String> {
    let started = program.started.iter().map(|test| format!("test {test} ..."));
    let lines = &program.output.last_lines;
    started.chain(lines.iter().skip(lines.len().saturating_sub(wording::EVIDENCE_LINES - 1)).cloned()).collect()
}
