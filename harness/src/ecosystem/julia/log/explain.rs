//! Judges a log with no other evidence, by what the programs around the tests wrote into it.

use strum::IntoEnumIterator;

use super::cause;
use super::chain::Chain;
use super::findings::Findings;
use super::report::Kind;
use super::rules::Relay;
use super::verdict::Verdict;
use super::{Facts, normalize, origin};
use crate::model::{Ending, Failure, Outcome, Phase, Reason, SkipReason, Status, Stop};

/// The exit code of a process that got SIGKILL.
const KILLED: i64 = 137;

pub fn explain(findings: &Findings) -> Outcome {
    own_log(findings).unwrap_or_else(|| foreign_log(findings))
}

/// With no baseline to show that a survived crash is usual, it outranks whatever else happened. But tests
/// abort their children on purpose, so a plain abort gives way to any failure that has a reason.
fn gravest(verdict: Verdict) -> Outcome {
    let Verdict { failure, survived, .. } = verdict;
    let explained = failure.as_ref().is_some_and(|failure| failure.reason != Reason::Unknown);
    let crash = survived.into_iter().next().filter(|crash| crash.reason != Reason::Abort || !explained);
    match (crash, failure) {
        (Some(crash), Some(end)) if end.reason.status() == Status::Crash && crash.reason < end.reason => {
            Failure { detail: Some(format!("then {}", end.signature)), ..crash }.into()
        }
        (_, Some(end)) if end.reason.status() == Status::Crash => end.into(),
        (crash, end) => crash.or(end).map_or(Outcome::Pass, Outcome::from),
    }
}

/// Recovers the facts from the first and last lines of a log that pkgeval saved, and classifies it
/// again, so that the signature is the run's.
fn own_log(findings: &Findings) -> Option<Outcome> {
    let (subject, step) = header(findings)?;
    let trailer = findings.envelope.trailer.as_deref()?;
    let form = regex!(r"^([a-z]+)(?: \(([a-z-]+)\))?(?: in phase ([a-z]+))?(?:, exit code (-?[0-9]+))?$");
    let found = form.captures(trailer)?;
    let part = |index| found.get(index).map_or("", |part| part.as_str());
    match part(1) {
        "pass" => return Some(gravest(Verdict::no_crash(findings, None, subject).in_phase(step))),
        "skip" => {
            let all = [SkipReason::NoTests, SkipReason::Incompatible, SkipReason::Excluded];
            return named(all, part(2)).map(Outcome::Skip);
        }
        _ => {}
    }
    let reason = named(Reason::iter(), part(2))?;
    let phase = phase_named(part(3)).unwrap_or(Phase::Test);
    let unlimited = Ending { exit_code: part(4).parse().unwrap_or(1), ..Ending::default() };
    let limited = Ending {
        stopped: match reason {
            Reason::Idle => Some(Stop::Idle),
            Reason::TimeLimit => Some(Stop::TimeLimit),
            Reason::DiskLimit => findings.stop.as_ref().map(|_| Stop::DiskLimit),
            _ => findings.stop.as_ref().map(|_| Stop::TimeLimit),
        },
        out_of_memory: reason == Reason::MemoryLimit,
        out_of_processes: reason == Reason::ProcessLimit,
        ..unlimited
    };
    let judged = |ending| Verdict::of(findings, &Facts { subject, phase, ending, passed: false });
    // The footer does not say whether the run had its limit from the kernel or from the log.
    let mut verdict = judged(&unlimited);
    let is_in_log = verdict.failure.as_ref().is_some_and(|failure| failure.reason == reason);
    if !is_in_log || findings.stop.is_some() || unlimited.exit_code == KILLED {
        verdict = judged(&limited);
    }
    if verdict.failure.iter().chain(&verdict.survived).all(|failure| failure.reason != reason) {
        // The run knew more than the log shows, or the telling part was cut out of it.
        let overwritten = cause::method_overwritten(findings).filter(|failure| failure.reason == reason);
        verdict.failure = Some(overwritten.unwrap_or_else(|| Failure {
            evidence: normalize::evidence(findings.last_lines()),
            ..Failure::new(reason, cause::signed(&reason.to_string(), subject))
        }));
    }
    Some(gravest(verdict.in_phase(phase)))
}

fn header(findings: &Findings) -> Option<(&str, Phase)> {
    let (step, rest) = findings.envelope.header.as_deref()?.split_once(' ')?;
    Some((rest.split_once(" on ")?.0.split(" with ").next()?, phase_named(step)?))
}

fn phase_named(name: &str) -> Option<Phase> {
    named(Phase::iter(), name)
}

fn named<T: ToString>(all: impl IntoIterator<Item = T>, name: &str) -> Option<T> {
    all.into_iter().find(|value| value.to_string() == name)
}

/// How a log that pkgeval did not finish says that the evaluation ended.
enum End {
    Passed,
    Skipped(SkipReason),
    Stopped(Reason),
    /// PkgEval.jl's older logs break off at a kill and do not say which limit it was for.
    BrokenOff,
    /// The last line is a shell's word that the process got SIGKILL.
    Killed,
    Failed,
    Unstated,
}

/// The start of PkgEval.jl's verdict, a word of its reason, and what they mean. The first wins.
const VERDICTS: [(&str, &str, End); 8] = [
    ("succeeded", "", End::Passed),
    ("skipped", "any tests", End::Skipped(SkipReason::NoTests)),
    ("skipped", "not supported", End::Skipped(SkipReason::Incompatible)),
    ("skipped", "blacklisted", End::Skipped(SkipReason::Excluded)),
    ("terminated", "inactive", End::Stopped(Reason::Idle)),
    ("terminated", "size limit", End::Stopped(Reason::DiskLimit)),
    ("terminated", "resource limit", End::Stopped(Reason::MemoryLimit)),
    ("terminated", "", End::Stopped(Reason::TimeLimit)),
];

fn foreign_log(findings: &Findings) -> Outcome {
    let chain = Chain::of(findings);
    let subject = subject(findings, &chain);
    let section = header(findings).map(|(_, phase)| phase).or(findings.envelope.section);
    let section = section.unwrap_or(Phase::Test);
    gravest(match end(findings, &chain) {
        End::Skipped(reason) => return Outcome::Skip(reason),
        End::Passed => Verdict::no_crash(findings, None, subject).in_phase(section),
        End::Stopped(reason) => Verdict::stopped(findings, reason, subject).in_phase(section),
        End::BrokenOff => {
            let mut verdict = Verdict::stopped(findings, Reason::TimeLimit, subject).in_phase(section);
            if let Some(failure) = verdict.failure.as_mut().filter(|failure| failure.reason == Reason::TimeLimit) {
                failure.detail = Some("presumed: the log breaks off".to_owned());
            }
            verdict
        }
        End::Killed => Verdict::failed(findings, subject, section, Some(KILLED)).in_phase(section),
        End::Failed => {
            let phase = chain.phase().unwrap_or(if pkg_refused(findings, &chain) { Phase::Resolve } else { section });
            Verdict::failed(findings, subject, phase, None).in_phase(phase)
        }
        End::Unstated => {
            let signature = cause::signed("The log shows neither success nor failure", subject);
            let evidence = normalize::evidence(findings.last_lines());
            Verdict::no_crash(findings, Some(Failure { evidence, ..Failure::new(Reason::Unknown, signature) }), subject)
        }
    })
}

fn end(findings: &Findings, chain: &Chain) -> End {
    let envelope = &findings.envelope;
    if let Some(verdict) = &envelope.verdict {
        let mut known = VERDICTS.into_iter();
        let found = known.find(|(start, word, _)| verdict.starts_with(start) && verdict.contains(word));
        // A package that cannot be installed has failed, although PkgEval.jl calls that a skip.
        return found.map_or(End::Failed, |(.., end)| end);
    }
    if chain.root.is_some_and(|root| root.first_line().contains("did not provide a `test/runtests.jl`")) {
        return End::Skipped(SkipReason::NoTests);
    }
    if let Some(stop) = &findings.stop {
        return End::Stopped(if stop.line.contains("idle") { Reason::Idle } else { Reason::TimeLimit });
    }
    let killed = regex!(r"^(?:[^ ]+: (?:line )?[0-9]+: +(?:[0-9]+ )?)?Killed(?:$|  )");
    if findings.last_lines().next_back().is_some_and(|line| killed.is_match(line)) {
        return End::Killed;
    }

    let last_error = findings.reports.iter().rev().find(|r| r.kind == Kind::Uncaught && !r.quoted);
    if envelope.tests_passed > last_error.map(|error| error.at) {
        return End::Passed;
    }
    // PkgEval.jl's own process reports any failure, with Pkg's frames, as the last thing it does.
    let reported = last_error.is_some_and(|error| {
        error.relay == Some(Relay::Testing)
            || error.lines[0].contains("PkgEval failed: ")
            || chain.phase() == Some(Phase::Build)
            || envelope.section.is_none() && findings.lines - error.end < 3
            || envelope.tests_began.is_none()
    });
    if envelope.by_pkgeval_jl && !reported {
        return End::BrokenOff;
    }

    let crash = findings.crashes.all().last().map(|crash| crash.at);
    let words = findings.fatal_message.as_ref().map(|words| words.at);
    let tool_error = findings.tool_error.as_ref().map(|tool_error| tool_error.at);
    let trouble = last_error.map(|error| error.at).max(crash).max(words).max(tool_error);
    // A test summary clears the mere words before it. It does not clear an error with a stack,
    // because buffered output is written after the error that ends the process.
    let proven = last_error.is_some_and(|error| error.traced)
        || findings.crashes.all().iter().any(|crash| crash.trace.printed)
        || findings.reports.iter().any(|report| report.is_test());
    let interruption = findings.interruption.as_ref().map(|signal| signal.at);
    if interruption > trouble.max(envelope.last_summary) {
        End::BrokenOff
    } else if proven || trouble > envelope.last_summary {
        End::Failed
    } else if envelope.last_summary.is_some() && envelope.subject.is_none() {
        End::Passed
    } else if !findings.crashes.internal().is_empty() {
        End::Failed
    } else {
        End::Unstated
    }
}

/// Whether Pkg gave up on the tests' environment before it ran any of the package's code.
fn pkg_refused(findings: &Findings, chain: &Chain) -> bool {
    let by_pkg = findings.envelope.subject.is_some() && chain.relays.is_empty();
    by_pkg
        && chain.root.is_some_and(|root| {
            root.kind == Kind::Uncaught && root.site.is_none() && !root.lines[0].contains("LoadError")
        })
}

/// The package under test, or an empty name if the log does not show it.
fn subject<'a>(findings: &'a Findings, chain: &Chain<'a>) -> &'a str {
    let stated = header(findings).map(|(subject, _)| subject);
    let errored = || {
        let first = chain.relays.first()?.first_line();
        Some(regex!(r"^Package ([^ ]+) errored").captures(first)?.get(1)?.as_str())
    };
    let of_tests = || {
        findings.reports.iter().rev().find_map(|report| {
            let in_tests = report.site.as_ref().filter(|(_, line)| line.contains("/test/"));
            in_tests.and_then(|(_, line)| origin::package(line)).or(report.tested.as_deref())
        })
    };
    let subject = stated.or(findings.envelope.subject.as_deref());
    subject.or_else(errored).or_else(of_tests).unwrap_or_default()
}
