//! Keeps the lines that frame a package's own output.

use super::marks::Mark;
use crate::model::Phase;

/// What the programs around the tests wrote: pkgeval, PkgEval.jl and Pkg.
#[derive(Debug, Clone, Default)]
pub struct Envelope {
    /// The first line and the last, after `pkgeval: `, if they start so.
    pub header: Option<String>,
    pub trailer: Option<String>,
    pub subject: Option<String>,
    pub by_pkgeval_jl: bool,
    pub section: Option<Phase>,
    pub verdict: Option<String>,
    /// Line numbers.
    pub tests_began: Option<u64>,
    pub tests_passed: Option<u64>,
    pub last_summary: Option<u64>,
}

impl Envelope {
    /// Old PkgEval.jl logs name their package only where Pkg adds it to the empty project.
    pub fn guess_subject(&mut self, line: &str) {
        if self.subject.is_none() && self.section == Some(Phase::Resolve) {
            let added = regex!(r"^ +\[[0-9a-f]{8}\] \+ ([^ ]+)").captures(line);
            self.subject = added.map(|found| found[1].to_owned());
        }
    }

    pub fn record(&mut self, mark: Mark, at: u64, text: &str) {
        match mark {
            Mark::Subject => {
                let subject = self.subject.get_or_insert_with(|| text.to_owned());
                // Before 1.6, Pkg had no line of its own for the start of the tests.
                if subject == text && at > 3 && self.section.is_none_or(|now| now == Phase::Test) {
                    self.tests_began.get_or_insert(at);
                }
            }
            Mark::PkgEvalStart => self.by_pkgeval_jl |= at <= 3,
            Mark::Section(phase) if self.section != Some(Phase::Test) => {
                self.by_pkgeval_jl |= phase == Phase::Resolve && self.subject.is_some();
                self.section = self.by_pkgeval_jl.then_some(phase);
            }
            Mark::PkgEvalEnd => self.verdict = Some(text.to_owned()),
            Mark::TestsBegin => {
                self.tests_began.get_or_insert(at);
            }
            Mark::TestsPassed if self.subject.as_ref().is_none_or(|name| name == text) => {
                self.tests_passed = Some(at);
            }
            Mark::TestSummary => self.last_summary = Some(at),
            _ => {}
        }
    }
}
