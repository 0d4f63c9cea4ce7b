//! Names the failure that a chain of errors amounts to.

use super::chain::{CHILD_GAP, Chain};
use super::findings::Findings;
use super::normalize;
use super::report::{Kind, Report, ToolError};
use super::rules::{self, Relay};
use super::shared_cause;
use crate::ecosystem::wording;
use crate::model::{Failure, Phase, Reason};

/// A failure whose signature still lacks its package. A log may name its subject after its tests.
#[derive(Debug, Clone)]
pub struct Diagnosis {
    pub failure: Failure,
    owner: Owner,
}

/// The package with which a signature ends.
#[derive(Debug, Clone)]
enum Owner {
    /// The cause is the same whichever package meets it.
    Nobody,
    Package(String),
    /// The package under evaluation, or else this one.
    Subject(Option<String>),
}

impl Owner {
    fn or_subject(package: Option<&str>) -> Self {
        package.map_or(Self::Subject(None), |name| Self::Package(name.to_owned()))
    }
}

impl Diagnosis {
    fn new(reason: Reason, what: &str, owner: Owner) -> Self {
        match reason {
            // These are signed as when the kernel enforces them, since the first victim is a matter of chance.
            Reason::MemoryLimit | Reason::ProcessLimit => {
                Self { failure: Failure::new(reason, wording::limit(reason)), owner: Owner::Subject(None) }
            }
            _ => Self { failure: Failure::new(reason, wording::abridged(what)), owner },
        }
    }

    /// It is absent if no error of the chain says anything.
    pub fn of(chain: &Chain, findings: &Findings, phase: Phase) -> Option<Self> {
        let phase = match phase {
            Phase::Build => phase,
            _ => chain.phase().unwrap_or(phase),
        };
        let mut diagnosis = match chain.root {
            Some(root) if root.kind == Kind::TestFailure => false_test(root),
            Some(root) if root.reason() == Some(Reason::MethodOverwriting) => {
                let thrown_in = chain.failed_package().map(str::to_owned);
                match method_overwritten(findings) {
                    Some(failure) => Self { failure: Failure { thrown_in, ..failure }, owner: Owner::Nobody },
                    None => exception(chain, root, phase),
                }
            }
            Some(root) => exception(chain, root, phase),
            None => without_root(chain, findings, phase)?,
        };
        let failure = &mut diagnosis.failure;
        if phase == Phase::Build && !rules::is_machines(failure.reason) {
            let finer = std::mem::replace(&mut failure.reason, Reason::Build);
            if finer != Reason::Build && failure.detail.is_none() {
                failure.detail = Some(finer.to_string());
            }
        }
        Some(diagnosis)
    }

    fn blaming(mut self, thrower: Option<&str>) -> Self {
        if !rules::is_machines(self.failure.reason) {
            self.failure.thrown_in = thrower.map(str::to_owned);
        }
        self
    }

    pub fn signed(self, subject: &str) -> Failure {
        let Self { mut failure, owner } = self;
        let owner = match &owner {
            Owner::Nobody => "",
            Owner::Package(name) => name,
            Owner::Subject(Some(name)) if subject.is_empty() => name,
            Owner::Subject(_) => subject,
        };
        failure.signature = signed(&failure.signature, owner);
        failure.thrown_in.take_if(|name| name == subject);
        failure
    }
}

fn exception(chain: &Chain, root: &Report, phase: Phase) -> Diagnosis {
    let (site, site_line) = root.site.as_ref().map(|(name, line)| (name.as_str(), line)).unzip();
    let thrower = match phase {
        // A build script's helpers, such as a downloader, throw on its behalf.
        Phase::Build => chain.failed_package(),
        _ => site.or(chain.failed_package()).or(root.tested.as_deref()),
    };
    // A tool that is fed through a pipe makes its caller fail in any way at all.
    let tool_error = root.tool_error.as_ref().filter(|tool_error| {
        let fatal = matches!(tool_error.reason, Reason::Link | Reason::BinaryDependency)
            || rules::is_machines(tool_error.reason);
        root.ran_a_process() || fatal && root.at - tool_error.at <= CHILD_GAP
    });
    let mut diagnosis = match tool_error {
        Some(tool_error) => complained(tool_error, thrower),
        None => thrown(root, phase, thrower),
    };
    let lines = tool_error.map(|tool_error| &tool_error.line).into_iter();
    let relay = chain.relays.last().and_then(|relay| relay.lines.first());
    let lines = lines.chain(root.lines.iter().take(8)).chain(site_line).chain(relay);
    diagnosis.failure.evidence = normalize::evidence(lines);
    diagnosis.blaming(thrower)
}

/// An exception that speaks for itself.
fn thrown(root: &Report, phase: Phase, thrower: Option<&str>) -> Diagnosis {
    let owner = match root.reason() {
        // The message names the package that cannot be had, whoever asked for it.
        Some(Reason::Unresolvable) => Owner::Nobody,
        _ => Owner::or_subject(thrower),
    };
    let reason = root.reason().unwrap_or(general_reason(phase));
    let mut diagnosis = match shared_cause::of_exception(root) {
        Some(what) if root.reason().is_none() => Diagnosis::new(reason, &what, Owner::Nobody),
        _ => Diagnosis::new(reason, &root.headline(), owner),
    };
    if reason == Reason::InvalidIr {
        diagnosis.failure.detail = root.after("Reason: ").map(|why| wording::abridged(&normalize::message(why)));
    }
    diagnosis
}

/// For a process that passed on a failure which the log does not show, or that said nothing.
fn without_root(chain: &Chain, findings: &Findings, phase: Phase) -> Option<Diagnosis> {
    let thrower = chain.failed_package();
    let relay = chain.relays.last();
    let tool_error = relay.map_or(&findings.tool_error, |relay| &relay.tool_error);
    let (mut diagnosis, evidence) = if let Some(tool_error) = tool_error {
        (complained(tool_error, thrower), normalize::evidence([&tool_error.line]))
    } else {
        let relay = relay?;
        let (reason, what) = match relay.relay {
            Some(Relay::Testing) | None if chain.test.is_none() => return None,
            Some(Relay::Precompile) => (Reason::Precompile, "Precompilation failed with no message"),
            Some(Relay::Build) => (Reason::Build, "The build failed with no message"),
            _ if relay.counts().is_some_and(|counts| counts.errored == 0) => {
                (Reason::TestFailures, "Some tests failed")
            }
            _ => (Reason::TestErrors, "Some tests threw errors"),
        };
        let reason = reason.min(general_reason(phase).max(Reason::Build));
        (Diagnosis::new(reason, what, Owner::or_subject(thrower)), normalize::evidence(&relay.lines))
    };
    diagnosis.failure.evidence = evidence;
    Some(diagnosis.blaming(thrower))
}

/// The reason for an error of which nothing is known but its phase.
pub fn general_reason(phase: Phase) -> Reason {
    match phase {
        Phase::Resolve => Reason::Unresolvable,
        Phase::Build => Reason::Build,
        Phase::Compile | Phase::AllTargets | Phase::DocsRs => Reason::Compile,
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

fn false_test(test: &Report) -> Diagnosis {
    let expression = test.expression.as_deref().unwrap_or(test.first_line());
    let what = normalize::code(&format!("Test failed: {expression}"));
    let mut diagnosis = match shared_cause::of_false_test(test) {
        Some(shared) => Diagnosis::new(Reason::TestFailures, &shared, Owner::Nobody),
        None => Diagnosis::new(Reason::TestFailures, &what, Owner::Subject(test.tested.clone())),
    };
    diagnosis.failure.evidence = normalize::evidence(test.lines.iter().take(6));
    diagnosis
}

fn complained(tool_error: &ToolError, thrower: Option<&str>) -> Diagnosis {
    let gist = normalize::code(&tool_error.gist);
    let what = match tool_error.reason {
        Reason::Link if gist.is_empty() => "Linking failed".to_owned(),
        Reason::Link if gist.starts_with("-l") => format!("Linker cannot find {gist}"),
        Reason::Link => format!("Undefined symbol {gist}"),
        _ => gist.clone(),
    };
    let mut diagnosis = Diagnosis::new(tool_error.reason, &what, Owner::or_subject(thrower));
    if tool_error.reason == Reason::Link && !gist.is_empty() {
        diagnosis.failure.detail = Some(wording::abridged(&gist));
    }
    diagnosis
}

/// A signature that ends with the package at fault, if that is known.
pub fn signed(what: &str, owner: &str) -> String {
    let what = if what.is_empty() { "An error with no message" } else { what };
    match owner {
        "" => normalize::signature(what, ""),
        _ => normalize::signature(what, &format!(" (in {owner})")),
    }
}
