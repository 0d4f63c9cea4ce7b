//! Weighs how a process ended against what its log shows.

use super::Facts;
use super::cause::{self, Diagnosis};
use super::chain::Chain;
use super::crash::{Crash, Signal};
use super::fatal::{self, ChildDeath};
use super::findings::Findings;
use super::normalize;
use crate::ecosystem::native::FROM_OUTSIDE;
use crate::ecosystem::wording;
use crate::model::{Failure, Outcome, Phase, Reason, Stop};

/// What ended a process, and which crashes did not.
#[derive(Debug, Default)]
pub struct Verdict {
    /// It is absent for a pass.
    pub failure: Option<Failure>,
    /// The gravest comes first.
    pub survived: Vec<Failure>,
    /// The process ended by itself, and not just because tests had failed.
    pub uncaught: bool,
}

impl Verdict {
    pub fn of(findings: &Findings, facts: &Facts) -> Self {
        let Facts { subject, phase, ending, passed } = *facts;
        let succeeded = match ending.stopped {
            Some(Stop::DiskLimit) => false,
            Some(Stop::TimeLimit | Stop::Idle) => passed,
            None => ending.exit_code == 0,
        };
        let verdict = match ending.limit() {
            _ if succeeded => Self::no_crash(findings, None, subject),
            Some(reason @ (Reason::TimeLimit | Reason::Idle)) => Self::stopped(findings, reason, subject),
            Some(reason) => Self::no_crash(findings, Some(killed(findings, reason, subject)), subject),
            None => Self::failed(findings, subject, phase, Some(ending.exit_code)),
        };
        verdict.in_phase(phase)
    }

    /// A process that did not end by a crash, so that it has survived all those in its log.
    pub fn no_crash(findings: &Findings, failure: Option<Failure>, subject: &str) -> Self {
        Self { failure, survived: fatal::survived(findings, subject, None, None, u64::MAX), uncaught: false }
    }

    /// A process that a harness stopped for `reason`, unless it had crashed by then.
    pub fn stopped(findings: &Findings, reason: Reason, subject: &str) -> Self {
        let crash = fatal::of_hang(findings);
        let failure = match &crash {
            Some(crash) => fatal::failure(findings, crash, None, subject),
            None => killed(findings, reason, subject),
        };
        let survived = fatal::survived(findings, subject, Some(&failure), crash.as_ref(), fatal::stopped_at(findings));
        Self { failure: Some(failure), survived, uncaught: crash.is_some() }
    }

    /// A process that ended badly by itself, with `exit_code` if that is known.
    pub fn failed(findings: &Findings, subject: &str, phase: Phase, exit_code: Option<i64>) -> Self {
        let chain = Chain::of(findings);
        let own_signal = exit_code.filter(|code| (129..=192).contains(code)).map(|code| code - 128);
        let number = own_signal.or(chain.signal());
        if let Some((_, name, reason)) = FROM_OUTSIDE.into_iter().find(|signal| Some(signal.0) == number) {
            return Self::killed_from_outside(findings, name, reason, subject);
        }
        let own_crash = match number.map(Signal::numbered) {
            Some(None) => None,
            signal => fatal::of_failure(findings, &chain, signal.flatten(), exit_code),
        };
        // An error in the log did not end a process that a signal did.
        let by_error = number.is_none() && own_crash.is_none();
        let by_tests = by_error && chain.is_about_tests();
        let crash = if by_error { ChildDeath::of(&chain).and_then(|death| death.crash(findings)) } else { own_crash };
        let diagnosis = if by_error { Diagnosis::of(&chain, findings, phase) } else { None };
        let mut failure = match (&crash, diagnosis) {
            (Some(crash), _) => crashed(findings, &chain, crash, subject, own_signal.is_some()),
            (None, Some(diagnosis)) => diagnosis.signed(subject),
            (None, None) => unexplained(findings, &chain, subject, phase, number, exit_code),
        };
        if by_tests && let Some(index) = chain.test.and_then(|test| findings.tests.position(test)) {
            failure = as_listed(failure, findings.tests.failure(index, findings, subject), phase);
        }
        let survived = fatal::survived(findings, subject, Some(&failure), crash.as_ref(), u64::MAX);
        Self { failure: Some(failure), survived, uncaught: !by_tests }
    }

    fn killed_from_outside(findings: &Findings, signal: &str, reason: Reason, subject: &str) -> Self {
        let mut verdict = Self::stopped(findings, reason, subject);
        if let Some(failure) = verdict.failure.as_mut().filter(|failure| failure.reason == reason) {
            failure.detail = Some(format!("presumed: the process got {signal} from outside"));
            if reason == Reason::TimeLimit {
                failure.signature = cause::signed(&format!("Stopped from outside by {signal}"), subject);
            }
        }
        verdict
    }

    pub fn in_phase(mut self, phase: Phase) -> Self {
        for failure in self.failure.iter_mut().chain(&mut self.survived) {
            failure.phase = Some(phase);
        }
        self
    }

    pub fn outcome(&self) -> Outcome {
        self.failure.clone().map_or(Outcome::Pass, Outcome::from)
    }
}

/// A test that fails in several ways has one entry in the list of tests, and the step is signed like that.
fn as_listed(own: Failure, listed: Failure, phase: Phase) -> Failure {
    match phase {
        _ if own.signature == listed.signature => own,
        Phase::Test | Phase::Probe if listed.evidence.is_empty() => Failure { evidence: own.evidence, ..listed },
        Phase::Test | Phase::Probe => listed,
        _ => Failure { signature: listed.signature, ..own },
    }
}

fn killed(findings: &Findings, reason: Reason, subject: &str) -> Failure {
    let mut failure = Failure::new(reason, cause::signed(wording::limit(reason), subject));
    let stop = findings.stop.iter().map(|stop| &stop.line);
    failure.evidence = match findings.interruption.as_ref().filter(|signal| signal.trace.printed) {
        Some(signal) => {
            failure.frames = signal.trace.names();
            normalize::evidence(stop.chain([&signal.banner]).chain(signal.trace.lines()))
        }
        None => normalize::evidence(findings.last_lines().chain(stop)),
    };
    failure
}

fn crashed(findings: &Findings, chain: &Chain, crash: &Crash, subject: &str, own_signal: bool) -> Failure {
    let package = if own_signal { None } else { chain.failed_package() };
    let mut failure = fatal::failure(findings, crash, package, subject);
    if failure.evidence.is_empty() {
        failure.evidence = last_output(findings, chain);
    }
    failure
}

/// A process that left no error, or that some other signal has ended.
fn unexplained(
    findings: &Findings,
    chain: &Chain,
    subject: &str,
    phase: Phase,
    signal: Option<i64>,
    exit_code: Option<i64>,
) -> Failure {
    let what = match (signal, exit_code) {
        (Some(number), _) => format!("Killed by signal {number}"),
        (_, Some(code)) => format!("Exited with code {code} and no error message"),
        _ => "Failed with no error message".to_owned(),
    };
    let reason = match phase {
        Phase::Test | Phase::Probe => Reason::Unknown,
        _ => cause::general_reason(phase),
    };
    Failure { evidence: last_output(findings, chain), ..Failure::new(reason, cause::signed(&what, subject)) }
}

fn last_output(findings: &Findings, chain: &Chain) -> Vec<String> {
    match chain.relays.last() {
        Some(relay) => normalize::evidence(&relay.lines),
        None => normalize::evidence(findings.last_lines()),
    }
}
