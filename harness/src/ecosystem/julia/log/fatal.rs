//! Tells the crash that ended a step from those that the step survived.

use super::chain::Chain;
use super::crash::{Crash, Signal};
use super::findings::Findings;
use super::report::Report;
use super::rules::{self, Relay};
use crate::model::{Failure, Status};

/// How many lines may come between a child's crash and the error that tells of its death.
const DEATH_REACH: u64 = 200;
/// How many lines a process may print after its stack, and a harness before its signal.
const QUIET: u64 = 8;

/// The crash that ended a process which failed by itself, with `signal` and `exit_code` if those are known.
/// Alarming words are a crash only with further evidence: a stack, or a death that nothing else explains.
pub fn of_failure(findings: &Findings, chain: &Chain, signal: Option<Signal>, exit_code: Option<i64>) -> Option<Crash> {
    // Pkg reports the end of the tests' process from outside it.
    let alive = chain.links().filter(|link| link.relay != Some(Relay::Testing)).map(|link| link.at).max();
    let mut own = findings.crashes.all().iter().rev().filter(|crash| !crash.on_worker);
    let last = own.clone().next().filter(|crash| Some(crash.at) > alive);
    let words = unannounced(findings).filter(|crash| chain.root.is_none_or(|root| root.at < crash.at));

    if let Some(signal) = signal {
        let end = chain.relays.first().map_or(findings.lines, |relay| relay.at);
        // A process may die of another signal while it prints the banner of the first.
        let cut_short = last.filter(|crash| !crash.finished && crash.end + QUIET >= end);
        let banner = own.find(|crash| crash.signal == Some(signal)).or(cut_short);
        let words = words.filter(|crash| crash.words.as_ref().is_some_and(|words| signal.follows(words)));
        let words = words.map(|crash| Crash { signal: Some(signal), ..crash });
        let silent = Crash { signal: Some(signal), ..Crash::default() };
        return Some(gravest(banner.cloned().into_iter().chain(words)).unwrap_or(silent));
    }
    // A plain exit code proves that the process itself had no signal.
    let unopposed = exit_code.is_none() || chain.relayed(Relay::Testing).is_some();
    let banner = last.filter(|crash| unopposed || crash.exits()).cloned();
    let words = words.filter(|crash| Some(crash.at) > alive && (exit_code.is_none() || crash.exits()));
    gravest(banner.into_iter().chain(words))
}

/// The crash in which a process was stuck when a harness stopped it.
pub fn of_hang(findings: &Findings) -> Option<Crash> {
    let stop = stopped_at(findings);
    let last = findings.crashes.all().iter().rfind(|crash| crash.at < stop && !crash.on_worker);
    let banner = last.filter(|crash| {
        let signal = findings.interruption.as_ref().filter(|signal| signal.at > crash.at);
        let quiet = crash.end + QUIET >= signal.map_or(stop, |signal| signal.at.min(stop));
        // A process dies once its stack is printed, so one that was still there to be stopped is another.
        let outlived = crash.finished && findings.stop.is_some();
        // A handler that deadlocks on a corrupt heap prints the banner and no stack.
        quiet && !outlived && (crash.trace.printed || crash.words.is_some())
    });
    let words = unannounced(findings).filter(|crash| crash.exits() && crash.at < stop && !crash.on_worker);
    gravest(banner.cloned().into_iter().chain(words))
}

/// The line at which a harness stopped the step. What follows is the answer to its signal.
pub fn stopped_at(findings: &Findings) -> u64 {
    let request = findings.interruption.as_ref().filter(|signal| signal.requested).map(|signal| signal.at);
    findings.stop.as_ref().map(|stop| stop.at).or(request).unwrap_or(findings.lines + 1)
}

/// The internal errors, and the distinct crashes with a stack before the line `end`, but for the one that
/// gave the step its `outcome`. That is `fatal`, if it is known.
pub fn survived(
    findings: &Findings,
    subject: &str,
    outcome: Option<&Failure>,
    fatal: Option<&Crash>,
    end: u64,
) -> Vec<Failure> {
    let outcome = outcome.filter(|failure| failure.reason.status() == Status::Crash);
    let mut failures = findings.crashes.internal().to_vec();
    for crash in findings.crashes.all().iter().filter(|crash| crash.trace.printed && crash.at < end) {
        let failure = findings.crashes.failure_of(crash, subject);
        let is_fatal = outcome.is_some_and(|outcome| {
            outcome.signature == failure.signature || fatal.is_some_and(|fatal| fatal.process == crash.process)
        });
        if !is_fatal
            && !rules::is_machines(failure.reason)
            && failures.iter().all(|known| known.signature != failure.signature)
        {
            failures.push(failure);
        }
    }
    failures.sort_by_key(|failure| failure.reason);
    failures
}

/// Last words that no banner has followed.
fn unannounced(findings: &Findings) -> Option<Crash> {
    let words = findings.fatal_message.clone()?;
    let (at, on_worker) = (words.at, words.on_worker);
    Some(Crash { at, end: at, process: at, on_worker, words: Some(words), ..Crash::default() })
}

fn gravest(crashes: impl Iterator<Item = Crash>) -> Option<Crash> {
    crashes.min_by_key(|crash| rules::precedence(crash.failure("").reason))
}

/// An error that may only tell of the death of a worker or of another child.
#[derive(Debug, Clone)]
pub struct ChildDeath {
    /// The line of the error.
    at: u64,
    /// The lines between which the child's crash must be.
    after: u64,
    before: u64,
    /// The child ran a package's code for Julia, so its last words need no banner.
    is_julia: bool,
    /// The package that it was building or precompiling.
    package: Option<String>,
}

impl ChildDeath {
    pub fn of(chain: &Chain) -> Option<Self> {
        let package = chain.failed_package().map(str::to_owned);
        let around = |error: &Report| Self {
            at: error.at,
            after: error.at.saturating_sub(DEATH_REACH),
            before: error.end + DEATH_REACH,
            is_julia: false,
            package,
        };
        match chain.root {
            // A worker's output is relayed by a task of its own, so it may come after the error.
            Some(root) if root.lost_a_worker() => Some(around(root)),
            Some(root) if root.signal().is_some() => Some(Self { before: root.at, ..around(root) }),
            Some(root) if root.precompiling => None,
            root => {
                let relay = chain.relayed(Relay::Precompile).or(chain.relayed(Relay::Build))?;
                let death = around(relay);
                // Pkg quotes a child's output after its own message.
                let before = match root {
                    _ if relay.is_test() => relay.end + QUIET,
                    Some(root) if root.at < relay.at => relay.at,
                    _ => u64::MAX,
                };
                let after = root.map_or(death.after, |root| death.after.max(root.end));
                Some(Self { after, before, is_julia: true, ..death })
            }
        }
    }

    /// The crash that is nearest to the error.
    pub fn crash(&self, findings: &Findings) -> Option<Crash> {
        let words = unannounced(findings);
        let crashes = findings.crashes.all().iter().chain(&words);
        let credible = crashes.filter(|crash| self.is_julia || crash.trace.printed || crash.exits());
        let near = credible.filter(|crash| crash.end > self.after && crash.at < self.before);
        near.min_by_key(|crash| (crash.banner.is_none(), crash.end.abs_diff(self.at))).cloned()
    }

    pub fn failure(&self, findings: &Findings, subject: &str) -> Option<Failure> {
        Some(failure(findings, &self.crash(findings)?, self.package.as_deref(), subject))
    }
}

/// The failure that a fatal crash amounts to. `package` is the one that was being built or precompiled.
pub fn failure(findings: &Findings, crash: &Crash, package: Option<&str>, subject: &str) -> Failure {
    let mut failure = findings.crashes.failure_of(crash, package.unwrap_or(subject));
    if rules::is_machines(failure.reason) {
        return findings.crashes.failure_of(crash, subject);
    }
    failure.thrown_in = failure.thrown_in.or(package.map(str::to_owned)).filter(|name| name != subject);
    failure
}
