//! Weighs how a process ended against what its log shows.

use super::Facts;
use super::cause::{self, Chain};
use super::crash::{Crash, Signal};
use super::findings::Findings;
use super::normalize;
use crate::ecosystem::wording;
use crate::model::{Failure, Outcome, Phase, Reason, Stop};

pub fn classify(findings: &Findings, facts: &Facts) -> Outcome {
    let Facts { subject, phase, ending, passed } = *facts;
    let succeeded = match ending.stopped {
        Some(Stop::DiskLimit) => false,
        Some(Stop::TimeLimit | Stop::Idle) => passed,
        None => ending.exit_code == 0,
    };
    let failure = match ending.limit() {
        _ if succeeded => internal_error(findings),
        Some(reason @ (Reason::TimeLimit | Reason::Idle)) => Some(stopped(findings, reason, subject)),
        Some(reason) => Some(killed(findings, reason, subject)),
        None => Some(failed(findings, subject, phase, Some(ending.exit_code))),
    };
    failure.map_or(Outcome::Pass, |failure| in_phase(failure, phase))
}

pub fn in_phase(failure: Failure, phase: Phase) -> Outcome {
    Failure { phase: Some(phase), ..failure }.into()
}

pub fn internal_error(findings: &Findings) -> Option<Failure> {
    let error = findings.internal.as_ref().filter(|error| error.is_real())?;
    Some(error.failure())
}

/// A process that a harness stopped for `reason`, unless it had crashed by then.
pub fn stopped(findings: &Findings, reason: Reason, subject: &str) -> Failure {
    let request = findings.interruption.as_ref().filter(|signal| signal.requested);
    let before = |crash: &&Crash| request.is_none_or(|signal| crash.at < signal.at);
    // A handler that deadlocks on a corrupt heap prints the banner and no stack.
    let crashes = findings.crashes.iter().filter(before).filter(|crash| crash.trace.printed || crash.words.is_some());
    let words = findings.last_words.clone().filter(|words| words.exits);
    let exited = words.map(|words| Crash { words: Some(words), ..Crash::default() });
    worst(findings, crashes.chain(&exited), subject).unwrap_or_else(|| killed(findings, reason, subject))
}

pub fn killed(findings: &Findings, reason: Reason, subject: &str) -> Failure {
    let mut failure = Failure::new(reason, cause::signed(wording::limit(reason), subject));
    failure.evidence = match findings.interruption.as_ref().filter(|signal| signal.trace.printed) {
        Some(signal) => {
            failure.frames = signal.trace.names();
            let lines = findings.stop.iter().chain([&signal.banner]);
            normalize::evidence(lines.chain(signal.trace.lines()))
        }
        None => normalize::evidence(findings.last_lines.iter().chain(&findings.stop)),
    };
    failure
}

/// A process that ended badly by itself, with `exit_code` if that is known.
pub fn failed(findings: &Findings, subject: &str, phase: Phase, exit_code: Option<i64>) -> Failure {
    let chain = Chain::of(findings);
    let own_signal = exit_code.filter(|code| (129..=192).contains(code)).map(|code| code - 128);
    let number = own_signal.or(chain.signal());
    if let Some(mut crash) = crashed(findings, &chain, subject, number, exit_code) {
        let child = chain.failed_package().filter(|&name| name != subject && chain.root.is_none());
        crash.thrown_in = crash.thrown_in.or(child.map(str::to_owned));
        return crash;
    }
    // An error in the log did not end a process that a signal did.
    let named = number.is_none().then(|| chain.failure(findings, subject, phase));
    named.flatten().unwrap_or_else(|| {
        let what = match (number, exit_code) {
            (Some(number), _) => format!("Killed by signal {number}"),
            (_, Some(code)) => format!("Exited with code {code} and no error message"),
            _ => "Failed with no error message".to_owned(),
        };
        let reason = match phase {
            Phase::Test | Phase::Probe => Reason::Unknown,
            _ => cause::general_reason(phase),
        };
        let lines = match chain.relays.last() {
            Some(relay) => normalize::evidence(&relay.lines),
            None => normalize::evidence(&findings.last_lines),
        };
        Failure { evidence: lines, ..Failure::new(reason, cause::signed(&what, subject)) }
    })
}

/// Alarming words are a crash only with a second witness: a stack, or a death by signal.
fn crashed(
    findings: &Findings,
    chain: &Chain,
    subject: &str,
    number: Option<i64>,
    exit_code: Option<i64>,
) -> Option<Failure> {
    let signal = number.and_then(Signal::numbered);
    // With no error after them and no plain exit code against them, the words ended the process.
    let final_words = |at| chain.root.is_none_or(|root| root.at < at);
    let unopposed = exit_code.is_none() || chain.phase().is_some();
    let witnessed = findings
        .crashes
        .iter()
        .filter(|crash| crash.trace.printed || crash.signal == signal || unopposed && final_words(crash.at));
    let words = findings.last_words.clone().filter(|words| match signal {
        Some(signal) => signal.follows(words) && final_words(words.at),
        None => (words.exits || unopposed) && final_words(words.at),
    });
    let unannounced = words.is_some() || signal.is_some() && witnessed.clone().next().is_none();
    let silent = unannounced.then(|| Crash { signal, words, ..Crash::default() });
    let owner = chain.failed_package().unwrap_or(subject);
    let mut failure = worst(findings, witnessed.chain(&silent), owner)?;
    if failure.evidence.is_empty() {
        let relay = chain.relays.last().map(|relay| normalize::evidence(&relay.lines));
        failure.evidence = relay.unwrap_or_else(|| normalize::evidence(&findings.last_lines));
    }
    failure.thrown_in.take_if(|name| name == subject);
    Some(failure)
}

/// The most specific of the crashes and of the compiler's internal errors, and of equals the first.
fn worst<'a>(findings: &Findings, crashes: impl Iterator<Item = &'a Crash>, subject: &str) -> Option<Failure> {
    let crashes = crashes.map(|crash| crash.failure(subject));
    match (crashes.min_by_key(|failure| failure.reason), internal_error(findings)) {
        (Some(crash), Some(mut internal)) if internal.reason < crash.reason => {
            internal.detail = Some(format!("then {}", crash.signature));
            Some(internal)
        }
        (crash, internal) => crash.or(internal),
    }
}
