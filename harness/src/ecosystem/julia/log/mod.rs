//! Says why a Julia process failed, from its log and from how it ended.
//!
//! Reading and judging are separate. `marks` recognises the telling
//! lines, and `findings` keeps a bounded record of them. Then `verdict` weighs that record
//! against the [`Facts`], which `explain` recovers from the log itself when there are no others.

mod assertion;
mod cause;
mod crash;
mod explain;
mod findings;
mod frames;
mod marks;
mod normalize;
mod origin;
mod report;
mod rules;
mod verdict;

#[cfg(test)]
mod properties;
#[cfg(test)]
mod tests;

use crate::ecosystem::lines::Lines;
use crate::model::{Ending, Failure, Outcome, Phase};
use findings::Findings;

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

    /// Judges a step that pkgeval ran. The result is a pass or a failure.
    pub fn classify(self, facts: &Facts) -> Outcome {
        verdict::classify(&self.finish(), facts)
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
        scanner.classify(&Facts { subject, phase: Phase::Probe, ending: &ending, passed: false })
    }

    /// The failure to precompile, if Julia refused to overwrite a method. It then loads the
    /// package from source, so the step itself passes.
    pub fn method_overwritten(&self) -> Option<Failure> {
        cause::method_overwritten(&self.clone().finish())
    }

    fn finish(mut self) -> Findings {
        self.lines.flush(|line| self.findings.read(line));
        self.findings
    }
}
