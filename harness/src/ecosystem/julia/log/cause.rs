//! Follows a failed process's last error back to the one that caused it, and names that.

use super::findings::Findings;
use super::normalize;
use super::report::{Complaint, Kind, Report};
use super::rules::Relay;
use crate::model::{Failure, Phase, Reason};

/// How many lines may come between a child's error and its parent's "failed process".
const CHILD_GAP: u64 = 3;

/// The chain of errors that ended a process.
#[derive(Debug, Default)]
pub struct Chain<'a> {
    /// The error or test that started it.
    pub root: Option<&'a Report>,
    /// The errors that passed it on, outermost first.
    pub relays: Vec<&'a Report>,
}

impl<'a> Chain<'a> {
    /// Starts from the end, because tests print errors that they expect, and a failure to
    /// precompile or to build need not be fatal.
    pub fn of(findings: &'a Findings) -> Self {
        let mut chain = Self::default();
        let uncaught = || findings.reports.iter().rev().filter(|r| r.kind == Kind::Uncaught);
        let mut next = uncaught()
            .find(|report| !report.quoted)
            .or_else(|| failed_test(findings, None))
            .or_else(|| uncaught().next());
        while let Some(report) = next {
            let mut earlier = uncaught().filter(|other| other.at < report.at);
            next = match report.relay {
                Some(Relay::TestSet | Relay::LoneTest) => failed_test(findings, Some(report)),
                Some(Relay::Testing) => earlier
                    .find(|other| !other.quoted && Some(other.at) > findings.envelope.tests_began)
                    .or_else(|| failed_test(findings, Some(report))),
                Some(Relay::Precompile) => {
                    earlier.next().filter(|other| matches!(other.relay, None | Some(Relay::Precompile)))
                }
                Some(Relay::Build) => None,
                None => earlier.next().filter(|child| {
                    let adjacent = report.at - child.end <= CHILD_GAP;
                    ran_a_process(report) && adjacent && child.relay != Some(Relay::Build)
                }),
            };
            if report.relay.is_none() && next.is_none() {
                chain.root = Some(report);
            } else {
                chain.relays.push(report);
            }
        }
        // Pkg quotes a child's output after its own message.
        if let Some(start) = chain.root.or(chain.relays.last().copied()) {
            let mut earlier = uncaught().filter(|other| other.at < start.at).peekable();
            let previous = earlier.peek().copied().filter(|other| {
                other.first_line().contains("failed to precompile") || start.quoted && other.relay == Some(Relay::Build)
            });
            let tested = chain.relayed(Relay::Testing).is_some();
            let build = earlier.find(|other| other.relay == Some(Relay::Build) && !other.quoted && !tested);
            chain.relays.extend(previous.or(build));
        }
        chain
    }

    fn relayed(&self, relay: Relay) -> Option<&'a Report> {
        self.relays.iter().rev().copied().find(|r| r.relay == Some(relay))
    }

    /// The package whose build or precompilation failed, innermost first.
    pub fn failed_package(&self) -> Option<&'a str> {
        let named = regex!(r"^(?:Failed to precompile |Error building `)([^ `]+)");
        let mut lines = self.relays.iter().rev().flat_map(|relay| &relay.message);
        lines.find_map(|line| Some(named.captures(line)?.get(1)?.as_str()))
    }

    /// The signal that killed a child, as its parent tells it.
    pub fn signal(&self) -> Option<i64> {
        let told = regex!(r"\(received signal: ([0-9]+|KILL)\)|ProcessSignaled\(([0-9]+)\)");
        let mut lines = self.relays.iter().map(|relay| relay.first_line());
        let found = lines.find_map(|line| told.captures(line))?;
        Some(found.get(1).or(found.get(2))?.as_str().parse().unwrap_or(9))
    }

    /// What Julia was doing, where the errors show it.
    pub fn phase(&self) -> Option<Phase> {
        if self.relayed(Relay::Build).is_some() {
            Some(Phase::Build)
        } else if self.relayed(Relay::Precompile).is_some() || self.root.is_some_and(|r| r.precompiling) {
            Some(Phase::Precompile)
        } else {
            self.root.filter(|root| root.initialising).map(|_| Phase::Load)
        }
    }

    /// The failure, if the log has any error that says something.
    pub fn failure(&self, findings: &Findings, subject: &str, phase: Phase) -> Option<Failure> {
        let phase = match phase {
            Phase::Build => phase,
            _ => self.phase().unwrap_or(phase),
        };
        let mut failure = match self.root {
            Some(root) if root.kind == Kind::TestFailure => false_test(root, subject),
            Some(root) if root.reason() == Some(Reason::MethodOverwriting) => {
                let thrown_in = self.failed_package().map(str::to_owned);
                match method_overwritten(findings) {
                    Some(failure) => Failure { thrown_in, ..failure },
                    None => self.exception(root, subject, phase),
                }
            }
            Some(root) => self.exception(root, subject, phase),
            None => self.without_root(findings, subject, phase)?,
        };
        if phase == Phase::Build && failure.reason != Reason::DiskLimit {
            let finer = std::mem::replace(&mut failure.reason, Reason::Build);
            if finer != Reason::Build && failure.detail.is_none() {
                failure.detail = Some(finer.to_string());
            }
        }
        failure.thrown_in.take_if(|name| name == subject);
        Some(failure)
    }

    fn exception(&self, root: &Report, subject: &str, phase: Phase) -> Failure {
        let (site, site_line) = root.site.as_ref().map(|(name, line)| (name.as_str(), line)).unzip();
        let owner = match phase {
            // A build script's helpers, such as a downloader, throw on its behalf.
            Phase::Build => self.failed_package(),
            _ => site.or(self.failed_package()).or(root.tested.as_deref()),
        };
        // A tool that is fed through a pipe makes its caller fail in any way at all.
        let complaint = root.complaint.as_ref().filter(|complaint| {
            let fatal = matches!(complaint.reason, Reason::Link | Reason::BinaryDependency);
            ran_a_process(root) || fatal && root.at - complaint.at <= CHILD_GAP
        });
        let mut failure = match complaint {
            Some(complaint) => complained(complaint, owner.unwrap_or(subject)),
            None => {
                let reason = root.reason().unwrap_or(general_reason(phase));
                let owner = match reason {
                    // The message names the package that cannot be had, whoever asked for it.
                    Reason::Unresolvable if root.reason().is_some() => "",
                    _ => owner.unwrap_or(subject),
                };
                Failure {
                    detail: root.after("Reason: ").filter(|_| reason == Reason::InvalidIr).map(normalize::message),
                    ..Failure::new(reason, signed(&root.headline(), owner))
                }
            }
        };
        let lines = complaint.map(|complaint| &complaint.line).into_iter();
        let relay = self.relays.last().and_then(|relay| relay.lines.first());
        failure.evidence = normalize::evidence(lines.chain(root.lines.iter().take(8)).chain(site_line).chain(relay));
        failure.thrown_in = owner.map(str::to_owned);
        failure
    }

    /// For a process that passed on a failure which the log does not show, or that said nothing.
    fn without_root(&self, findings: &Findings, subject: &str, phase: Phase) -> Option<Failure> {
        let owner = self.failed_package();
        let relay = self.relays.last();
        let complaint = relay.map_or(&findings.complaint, |relay| &relay.complaint);
        let mut failure = if let Some(complaint) = complaint {
            let mut failure = complained(complaint, owner.unwrap_or(subject));
            failure.evidence = normalize::evidence([&complaint.line]);
            failure
        } else {
            let relay = relay?;
            let (reason, what) = match (relay.relay?, counts(relay)) {
                (Relay::Testing, _) => return None,
                (Relay::Precompile, _) => (Reason::Precompile, "Precompilation failed with no message"),
                (Relay::Build, _) => (Reason::Build, "The build failed with no message"),
                (_, Some((_, 0))) => (Reason::TestFailures, "Some tests failed"),
                _ => (Reason::TestErrors, "Some tests threw errors"),
            };
            let reason = reason.min(general_reason(phase).max(Reason::Build));
            Failure {
                evidence: normalize::evidence(&relay.lines),
                ..Failure::new(reason, signed(what, owner.unwrap_or(subject)))
            }
        };
        failure.thrown_in = owner.map(str::to_owned);
        Some(failure)
    }
}

/// The reason for an error of which nothing is known but its phase.
pub fn general_reason(phase: Phase) -> Reason {
    match phase {
        Phase::Resolve => Reason::Unresolvable,
        Phase::Build => Reason::Build,
        Phase::Compile => Reason::Compile,
        Phase::Precompile => Reason::Precompile,
        Phase::Load => Reason::Load,
        Phase::Test | Phase::Probe => Reason::TestErrors,
    }
}

pub fn method_overwritten(findings: &Findings) -> Option<Failure> {
    let (method, lines) = findings.overwriting.as_ref()?;
    let what = format!("Method overwritten while precompiling: {method}");
    Some(Failure {
        evidence: normalize::evidence(lines),
        phase: Some(Phase::Precompile),
        ..Failure::new(Reason::MethodOverwriting, signed(&normalize::code(&what), ""))
    })
}

/// The test that best explains `relay`: an error before a false test, the most specific error
/// before others, and then the first.
fn failed_test<'a>(findings: &'a Findings, relay: Option<&Report>) -> Option<&'a Report> {
    // Tests may come after their relay: Julia buffers standard output when that is a file.
    let tests = findings.reports.iter().filter(|report| report.kind != Kind::Uncaught);
    if relay.is_some_and(|relay| relay.relay == Some(Relay::LoneTest)) {
        return tests.into_iter().next_back();
    }
    // Tests of testing tools print failures that are not counted, so only the last ones are.
    let (failed, errored) = relay.and_then(counts).unwrap_or((u64::MAX, u64::MAX));
    tests
        .filter(|test| match test.kind {
            Kind::TestFailure => findings.test_failures - test.ordinal <= failed,
            _ => findings.test_errors - test.ordinal <= errored,
        })
        .min_by_key(|test| (test.kind == Kind::TestFailure, test.reason().unwrap_or(Reason::DiskLimit)))
}

/// How many tests failed and how many threw, by a test set's own count.
fn counts(relay: &Report) -> Option<(u64, u64)> {
    let found = regex!(r"([0-9]+) failed, ([0-9]+) errored").captures(relay.first_line())?;
    Some((found[1].parse().ok()?, found[2].parse().ok()?))
}

fn ran_a_process(report: &Report) -> bool {
    report.first_line().starts_with("failed process")
}

fn false_test(test: &Report, subject: &str) -> Failure {
    let expression = test.expression.as_deref().unwrap_or(test.first_line());
    let owner = match subject {
        "" => test.tested.as_deref().unwrap_or_default(),
        _ => subject,
    };
    let what = normalize::code(&format!("Test failed: {expression}"));
    Failure {
        evidence: normalize::evidence(test.lines.iter().take(6)),
        ..Failure::new(Reason::TestFailures, signed(&what, owner))
    }
}

fn complained(complaint: &Complaint, owner: &str) -> Failure {
    let gist = normalize::code(&complaint.gist);
    let signature = match complaint.reason {
        Reason::Link if gist.is_empty() => signed("Linking failed", owner),
        Reason::Link if gist.starts_with("-l") => signed(&format!("Linker cannot find {gist}"), owner),
        Reason::Link => signed(&format!("Undefined symbol {gist}"), owner),
        _ => signed(&gist, owner),
    };
    Failure {
        detail: Some(gist).filter(|gist| complaint.reason == Reason::Link && !gist.is_empty()),
        ..Failure::new(complaint.reason, signature)
    }
}

/// A signature that ends with the package at fault, if that is known.
pub fn signed(what: &str, owner: &str) -> String {
    let what = if what.is_empty() { "An error with no message" } else { what };
    match owner {
        "" => normalize::signature(what, ""),
        _ => normalize::signature(what, &format!(" (in {owner})")),
    }
}
