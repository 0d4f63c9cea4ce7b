//! Weighs how cargo ended against what its log shows.

use strum::IntoEnumIterator;

use super::Facts;
use super::findings::{Findings, Mark, Sighting};
use crate::ecosystem::cargo::{ROOT, tool};
use crate::ecosystem::{native, wording};
use crate::model::{Failure, Outcome, Phase, Reason, SkipReason, Status};

/// How many failing tests are named.
const MOST_TESTS: usize = 20;

impl Findings {
    pub fn classify(&self, facts: &Facts<'_>) -> Outcome {
        let count = |mark| self.get(mark).map_or(0, |seen| seen.count);
        if facts.passed {
            let ran_none = facts.phase == Phase::Test && count(Mark::NoTests) >= count(Mark::TestProgram);
            return if ran_none { Outcome::Skip(SkipReason::NoTests) } else { Outcome::Pass };
        }
        let has_compiled =
            facts.phase == Phase::Test && self.get(Mark::TestProgram).or(self.get(Mark::FailedTest)).is_some();
        let culprit = self.culprit().filter(|name| *name != ROOT && !has_compiled);
        let owner = culprit.unwrap_or(facts.subject);
        let failure = self.compiler_crash().unwrap_or_else(|| match (facts.limit, has_compiled) {
            (Some(reason), _) => signed(reason, wording::limit(reason), facts.subject, &self.last_lines),
            (None, true) => self.of_tests(owner),
            (None, false) => self.of_compiling(owner),
        });
        let thrown_in = culprit.filter(|name| *name != facts.subject && facts.limit.is_none()).map(String::from);
        Failure { phase: Some(facts.phase), thrown_in, ..failure }.into()
    }

    /// Judges any log with no other evidence. One that pkgeval saved holds the facts of its run.
    pub fn explain(&self) -> Outcome {
        let subject = self.get(Mark::Header).map_or("", |header| &header.groups[0]);
        let was_testing =
            [Mark::TestProgram, Mark::FailedTest, Mark::TestsPassed].iter().any(|mark| self.get(*mark).is_some());
        let phase = if was_testing && self.get(Mark::NotCompiled).is_none() { Phase::Test } else { Phase::Compile };
        let Some([status, reason, named]) = self.get(Mark::Footer).map(|footer| &footer.groups[..]) else {
            let has_failed = self.sightings.keys().any(|mark| (Mark::CompilerBug..=Mark::Linker).contains(mark))
                || !self.failed_tests.is_empty()
                || (phase == Phase::Compile && self.error.is_some());
            let has_ended = self.get(if was_testing { Mark::TestsPassed } else { Mark::Finished }).is_some();
            return self.classify(&Facts { subject, phase, passed: has_ended && !has_failed, limit: None });
        };
        self.classify(&Facts {
            subject,
            phase: if named == "test" || status == "skip" { Phase::Test } else { phase },
            passed: status == "pass" || status == "skip",
            limit: Reason::iter().find(|limit| limit.status() == Status::Killed && limit.to_string() == *reason),
        })
    }

    fn get(&self, mark: Mark) -> Option<&Sighting> {
        self.sightings.get(&mark)
    }

    /// The crate that did not compile.
    fn culprit(&self) -> Option<&str> {
        let named = || self.get(Mark::BuildScript).or(self.get(Mark::NotCompiled)).map(|seen| seen.groups[0].as_str());
        self.error.as_ref().and_then(|error| error.package.as_deref()).or_else(named)
    }

    /// Its signature names no crate, so that one bug is one cause.
    fn compiler_crash(&self) -> Option<Failure> {
        let assertion =
            self.get(Mark::Assertion).and_then(|seen| Some((seen, native::failed_assertion(&seen.groups[0])?)));
        if let Some((seen, assertion)) = assertion.filter(|(seen, _)| regex!("(?i)llvm").is_match(&seen.groups[0])) {
            let what = format!("Assertion `{}` failed in {}", assertion.condition, assertion.function);
            return Some(Failure {
                assertion: Some(assertion),
                ..signed(Reason::LlvmAssertion, &what, "", &seen.lines)
            });
        }
        if let Some(seen) = self.get(Mark::LlvmError) {
            let reason = if seen.groups[0].starts_with("LLVM") { Reason::Codegen } else { Reason::LlvmAssertion };
            return Some(signed(reason, &seen.groups[0], "", &seen.lines[..1]));
        }
        let reports = [Mark::CompilerBug, Mark::CompilerPanic].map(|mark| self.get(mark));
        let first = reports.into_iter().flatten().next()?;
        // `bug!` names its caller, and then panics somewhere else.
        let place = regex!(r"(?:^|[ /])((?:compiler/rustc_|library/)[\w./-]+\.rs|[\w-]+/src/[\w./-]+\.rs):[0-9]+");
        let file = reports.into_iter().flatten().find_map(|seen| Some(place.captures(&seen.groups[0])?[1].to_owned()));
        let query = self.get(Mark::Query).map(|seen| format!(" in query `{}`", seen.groups[0]));
        let what = format!(
            "Internal compiler error{}{}",
            query.unwrap_or_default(),
            String::from_iter(file.map(|file| format!(" at {file}")))
        );
        let is_assertion =
            first.lines.iter().take(2).any(|line| regex!("(?:^|')assertion (?:`.*` )?failed").is_match(line));
        let told = first.lines.iter().take_while(|line| !line.starts_with("stack backtrace")).take(8);
        let lines = told.chain(self.get(Mark::Query).into_iter().flat_map(|seen| seen.lines.iter().take(3)));
        Some(signed(if is_assertion { Reason::RuntimeAssertion } else { Reason::Internal }, &what, "", lines))
    }

    fn of_compiling(&self, owner: &str) -> Failure {
        if let Some(seen) = self.get(Mark::BuildScript) {
            // Before cargo's own words come thousands of the script's directions to it.
            let told =
                self.get(Mark::Panic).map_or_else(|| Vec::from(self.last_lines.clone()), |panic| panic.lines.clone());
            return signed(Reason::Build, "The build script failed", owner, seen.lines[..1].iter().chain(&told));
        }
        if let Some(seen) = self.get(Mark::Linker) {
            let symbol = self.get(Mark::Symbol);
            let detail = symbol.map(|symbol| symbol.groups.concat());
            let what = detail.as_ref().map_or("Linking failed".to_owned(), |name| format!("Cannot link `{name}`"));
            let lines = seen.lines[..1].iter().chain(symbol.map_or(&seen.lines[1..], |symbol| &symbol.lines));
            return Failure { detail, ..signed(Reason::Link, &what, owner, lines) };
        }
        let error = self.error.as_ref().zip(self.get(Mark::Error));
        match (self.death("rustc", owner), error) {
            (Some(death), _) => death,
            (None, Some((error, seen))) if self.culprit().is_some() || error.code.is_some() => {
                let message = error.message.lines().next().unwrap_or_default();
                let what = error.code.as_ref().map_or(message.to_owned(), |code| format!("{code}: {message}"));
                Failure { detail: error.code.clone(), ..signed(Reason::Compile, &what, owner, &seen.lines) }
            }
            (None, Some((error, seen))) => {
                let reason =
                    if tool::is_about_crates(&seen.lines.join("\n")) { Reason::Unresolvable } else { Reason::Unknown };
                signed(reason, &error.message, owner, &seen.lines)
            }
            (None, None) => self.unexplained(owner),
        }
    }

    fn of_tests(&self, owner: &str) -> Failure {
        self.death("A test program", owner).unwrap_or_else(|| {
            let Some(first) = self.failed_tests.first() else { return self.unexplained(owner) };
            let names = Vec::from_iter(self.failed_tests.iter().take(MOST_TESTS).map(String::as_str));
            let told = [Mark::Panic, Mark::Error, Mark::FailedTest].into_iter().find_map(|mark| self.get(mark));
            let lines = told
                .into_iter()
                .flat_map(|seen| &seen.lines)
                .take_while(|line| !regex!("^(?:note: run with|failures:)").is_match(line));
            Failure {
                detail: Some(names.join(", ")),
                ..signed(Reason::TestFailures, &format!("Test `{first}` failed"), owner, lines)
            }
        })
    }

    fn death(&self, who: &str, owner: &str) -> Option<Failure> {
        let signal = &self.get(Mark::Signal)?.groups[1];
        let reason = match signal.as_str() {
            "SIGSEGV" | "SIGBUS" => Reason::Segfault,
            "SIGILL" => Reason::IllegalInstruction,
            "SIGABRT" | "SIGTRAP" => Reason::Abort,
            _ => Reason::Unknown,
        };
        Some(signed(reason, &format!("{who} died of {signal}"), owner, &self.last_lines))
    }

    fn unexplained(&self, owner: &str) -> Failure {
        signed(Reason::Unknown, "Failed with no error message", owner, &self.last_lines)
    }
}

fn signed<'a>(reason: Reason, what: &str, owner: &str, lines: impl IntoIterator<Item = &'a String>) -> Failure {
    let what =
        regex!(r"\B(?:/[\w.+-]+)+/|:[0-9]+(?::[0-9]+)?(?:: [0-9]+:[0-9]+)?|0x[0-9a-f]{6,}|(?:::h|-)[0-9a-f]{16}")
            .replace_all(what, "");
    let owner = if owner.is_empty() { String::new() } else { format!(" (in {owner})") };
    Failure { evidence: wording::evidence(lines), ..Failure::new(reason, wording::signature(&what, &owner)) }
}
