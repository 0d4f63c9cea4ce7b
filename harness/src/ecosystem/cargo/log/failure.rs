//! Gives the findings of one part of a log their reason, signature and evidence.

use super::findings::{self, Findings, Mark};
use crate::ecosystem::cargo::tool;
use crate::ecosystem::{native, wording};
use crate::model::{Failure, Reason};

impl Findings {
    /// The crate that did not compile.
    pub fn culprit(&self) -> Option<&str> {
        let named = || self.get(Mark::BuildScript).or(self.get(Mark::NotCompiled)).map(|seen| seen.groups[0].as_str());
        self.error.as_ref().and_then(|error| error.package.as_deref()).or_else(named)
    }

    /// Its signature names no crate, so that one bug is one cause.
    pub fn compiler_crash(&self) -> Option<Failure> {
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
        // A macro runs on rustc's thread, which catches its panic.
        let is_of_macro = self
            .error
            .as_ref()
            .is_some_and(|error| regex!("^(?:proc.macro|custom attribute).* panicked$").is_match(&error.message));
        if is_of_macro && self.get(Mark::CompilerBug).or(self.get(Mark::Query)).is_none() {
            return None;
        }
        let first = reports.into_iter().flatten().next()?;
        // `bug!` names its caller, and then panics somewhere else.
        let place = regex!(
            r"(?:^|[ /])((?:compiler/rustc_|library/|src/librustdoc/)[\w./-]+\.rs|[\w-]+/src/[\w./-]+\.rs):[0-9]+"
        );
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

    /// An error with no code and no crate is taken for cargo's, unless it `is_of_rustc`.
    pub fn of_compiling(&self, owner: &str, is_of_rustc: bool) -> Failure {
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
        let signal = self.get(Mark::Signal).map(|seen| &seen.groups[1]);
        let signal = signal.or(self.get(Mark::Interrupted).map(|seen| &seen.groups[0]));
        match (signal, error) {
            (Some(signal), _) => death("rustc", signal, owner, &self.last_lines),
            (None, Some((error, seen))) if is_of_rustc || self.culprit().is_some() || error.code.is_some() => {
                let message = error.message.lines().next().unwrap_or_default();
                // A lint's name is its code only in JSON, and a log must give the same signature.
                let code = error.code.as_ref().filter(|code| code.starts_with('E'));
                let what = code.map_or(message.to_owned(), |code| format!("{code}: {message}"));
                Failure { detail: error.code.clone(), ..signed(Reason::Compile, &what, owner, &seen.lines) }
            }
            (None, Some((error, seen))) => {
                let reason =
                    if tool::is_about_crates(&seen.lines.join("\n")) { Reason::Unresolvable } else { Reason::Unknown };
                signed(reason, &error.message, owner, &seen.lines)
            }
            (None, None) => signed(Reason::Unknown, "Failed with no error message", owner, &self.last_lines),
        }
    }

    /// Where compiling failed for want of memory, disk or processes, or because it was killed.
    pub fn exhaustion(&self, owner: &str) -> Option<Failure> {
        if self.error.as_ref().is_some_and(|error| error.code.is_some()) {
            return None;
        }
        if let Some((reason, line)) = &self.refusal {
            return Some(signed(*reason, wording::limit(*reason), owner, [line]));
        }
        let signal = self.get(Mark::Signal).filter(|seen| limit_of(&seen.groups[1]).is_some());
        let killed = signal.map(|seen| (seen.groups[1].as_str(), &seen.lines[0]));
        let (signal, line) = killed.or(self.killed_tool.as_ref().map(|line| ("SIGKILL", line)))?;
        Some(death("a process of the build", signal, owner, [line]))
    }

    /// rustdoc does not say how the compiler ended, so only its words tell.
    pub fn crash_of_doc_test(&self) -> Option<Failure> {
        let interrupted = || self.get(Mark::Interrupted).map(|seen| death("rustc", &seen.groups[0], "", &seen.lines));
        if self.refusal.is_some() { None } else { self.compiler_crash().or_else(interrupted) }
    }

    /// Of a test or a test program, which `what` says has failed.
    pub fn of_test(&self, what: &str, owner: &str) -> Failure {
        let (panic, error) = (self.get(Mark::Panic), self.get(Mark::Error));
        let is_advice = |line: &&String| line.starts_with("note: run with") || line.starts_with("stack backtrace");
        let lines = match panic.or(error).or(self.get(Mark::Linker)) {
            Some(seen) => Vec::from_iter(seen.lines.iter().take_while(|line| !is_advice(line))),
            None => Vec::from_iter(&self.last_lines),
        };
        // A test may print such words for any reason, but does not fail with the system's own error for nothing.
        let is_of_system = |line: &&&String| line.contains("Os { code: ") && !line.contains("assertion");
        match lines.iter().take(2).filter(is_of_system).find_map(|line| findings::refusal(line)) {
            Some(reason) => signed(reason, wording::limit(reason), owner, lines),
            None => signed(Reason::TestFailures, what, owner, lines),
        }
    }
}

fn limit_of(signal: &str) -> Option<Reason> {
    native::FROM_OUTSIDE.into_iter().find(|(_, name, _)| *name == signal).map(|(.., limit)| limit)
}

pub fn death<'a>(who: &str, signal: &str, owner: &str, lines: impl IntoIterator<Item = &'a String>) -> Failure {
    if let Some(limit) = limit_of(signal) {
        let failure = signed(limit, "Was killed from outside", owner, lines);
        return Failure { detail: Some(format!("presumed: {who} got {signal}")), ..failure };
    }
    let reason = match signal {
        "SIGSEGV" | "SIGBUS" => Reason::Segfault,
        "SIGILL" | "SIGTRAP" => Reason::IllegalInstruction,
        "SIGABRT" | "SIGFPE" | "SIGSYS" => Reason::Abort,
        _ => Reason::Unknown,
    };
    signed(reason, &format!("{who} died of {signal}"), owner, lines)
}

pub fn signed<'a>(reason: Reason, what: &str, owner: &str, lines: impl IntoIterator<Item = &'a String>) -> Failure {
    let varying = regex!(concat!(
        r"(?<url>\bhttps?://[^\s`'<>]+)",
        r"|\B(?:/[\w.+-]+)+/|:[0-9]+(?::[0-9]+)?(?:: [0-9]+:[0-9]+)?|0x[0-9a-f]{6,}|(?:::h|-)[0-9a-f]{16}",
    ));
    let what = varying.replace_all(what, "$url");
    let owner = if owner.is_empty() { String::new() } else { format!(" (in {owner})") };
    Failure { evidence: wording::evidence(lines), ..Failure::new(reason, wording::signature(&what, &owner)) }
}
