//! Says why a Julia process failed, from its log and from how it ended.
//!
//! Reading and judging are separate. `marks` recognises the telling
//! lines, and `findings` keeps a bounded record of them. Then `verdict` weighs that record
//! against the [`Facts`], which `explain` recovers from the log itself when there are no others.

mod assertion;
mod builtin;
mod cause;
mod chain;
mod crash;
mod crashes;
mod envelope;
mod explain;
mod failed_tests;
mod fatal;
mod findings;
mod frames;
mod margin;
mod marks;
mod normalize;
mod origin;
mod report;
mod rules;
mod set_stack;
mod shared_cause;
mod verdict;
mod verifier;

#[cfg(test)]
mod properties;
#[cfg(test)]
mod tests;

use crate::ecosystem::lines::Lines;
use crate::model::{Ending, Failure, Outcome, Phase};
pub use failed_tests::LoggedTest;
use findings::Findings;
use verdict::Verdict;

/// What is known of a step without reading its log.
#[derive(Debug, Clone, Copy)]
pub struct Facts<'a> {
    /// The name of the package or probe.
    pub subject: &'a str,
    /// The phase that the driver had reached.
    pub phase: Phase,
    pub ending: &'a Ending,
    /// The driver's result file says that its work succeeded.
    pub passed: bool,
}

/// All that a step's log says, given how the step ended. Each failure in it has the step's phase.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Classification {
    /// What ended the step's process: a pass or a failure.
    pub outcome: Outcome,
    /// The distinct crashes and internal compiler errors that did not end it, the gravest first.
    pub survived: Vec<Failure>,
    /// The tests that were false or threw, in the order of their first reports.
    pub tests: Vec<LoggedTest>,
    /// The outcome's failure, if the process ended by an exception, a crash or a silent exit. It is absent
    /// for a pass, for a limit, and for an error that only says that tests failed.
    pub uncaught: Option<Failure>,
}

/// Reads one log as it arrives, in bounded memory.
#[derive(Debug, Clone, Default)]
pub struct Scanner {
    lines: Lines,
    findings: Findings,
}

impl Scanner {
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the next bytes of the log, which may be anything and may be cut anywhere.
    pub fn feed(&mut self, bytes: &[u8]) {
        self.lines.feed(bytes, |line| self.findings.read(line));
    }

    /// Judges a step that pkgeval ran.
    pub fn classify(self, facts: &Facts) -> Classification {
        let findings = self.finish();
        let verdict = Verdict::of(&findings, facts);
        Classification {
            outcome: verdict.outcome(),
            tests: findings.tests.list(&findings, facts.subject, facts.phase),
            uncaught: if verdict.uncaught { verdict.failure } else { None },
            survived: verdict.survived,
        }
    }

    /// Judges any log with no other evidence. The result is a pass, a failure or a skip.
    pub fn explain(self) -> Outcome {
        explain::explain(&self.finish())
    }

    /// The failure of a benchmark that threw an error with this message.
    pub fn thrown(subject: &str, message: &str) -> Outcome {
        let mut scanner = Self::new();
        scanner.feed(format!("ERROR: {message}\n").as_bytes());
        let ending = Ending { exit_code: 1, ..Ending::default() };
        scanner.classify(&Facts { subject, phase: Phase::Probe, ending: &ending, passed: false }).outcome
    }

    /// The failure to precompile, if Julia refused to overwrite a method. It then loads the
    /// package from source, so the step itself passes.
    pub fn method_overwritten(&self) -> Option<Failure> {
        cause::method_overwritten(&self.clone().finish())
    }

    fn finish(mut self) -> Findings {
        self.lines.flush(|line| self.findings.read(line));
        self.findings.finish();
        self.findings
    }
}
