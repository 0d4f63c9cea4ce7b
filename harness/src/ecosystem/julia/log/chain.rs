//! Follows a failed process's last error back to the one that caused it.

use super::findings::Findings;
use super::report::{Counts, Kind, Report};
use super::rules::Relay;
use crate::model::Phase;

/// How many lines may come between a child's error and its parent's "failed process".
pub const CHILD_GAP: u64 = 3;

/// The chain of errors that ended a process, or that failed a test.
#[derive(Debug, Default)]
pub struct Chain<'a> {
    /// The error or test that started it.
    pub root: Option<&'a Report>,
    /// The errors that passed it on, outermost first.
    pub relays: Vec<&'a Report>,
    /// The outermost test among all these.
    pub test: Option<&'a Report>,
}

impl<'a> Chain<'a> {
    /// Starts from the end, because tests print errors that they expect, and a failure to
    /// precompile or to build need not be fatal.
    pub fn of(findings: &'a Findings) -> Self {
        let reports = &findings.reports;
        let last = reports
            .iter()
            .rposition(|report| !report.is_test() && !report.quoted)
            .or_else(|| failed_test(reports, findings.tests_printed, None))
            .or_else(|| reports.iter().rposition(|report| !report.is_test()));
        last.map(|index| Self::starting_at(findings, index)).unwrap_or_default()
    }

    /// The chain whose outermost link is the report with this index.
    pub fn starting_at(findings: &'a Findings, index: usize) -> Self {
        let mut chain = Self::default();
        let mut next = Some(index);
        // Each link is earlier than the one before, except for the first test.
        for _ in 0..2 * findings.reports.len() {
            let Some(index) = next else { break };
            let report = &findings.reports[index];
            if report.is_test() {
                chain.test.get_or_insert(report);
            }
            next = chain.link_behind(findings, index);
            if report.relay.is_none() && next.is_none() {
                chain.root = Some(report);
            } else {
                chain.relays.push(report);
            }
        }
        chain.add_quoting_error(findings);
        chain
    }

    /// The index of the report that the one at `index` passes on.
    fn link_behind(&self, findings: &Findings, index: usize) -> Option<usize> {
        let (report, earlier) = (&findings.reports[index], &findings.reports[..index]);
        let test = || match self.test {
            // Tests may come after their relay: Julia buffers standard output when that is a file.
            None => failed_test(&findings.reports, findings.tests_printed, Some(report)),
            Some(_) => failed_test(earlier, report.tests_before, Some(report)),
        };
        let mut uncaught = earlier.iter().enumerate().rev().filter(|(_, other)| !other.is_test());
        let found = match report.relay {
            Some(Relay::TestSet | Relay::LoneTest) => return test(),
            Some(Relay::Testing) => {
                let began = findings.envelope.tests_began;
                let error = uncaught.find(|(_, other)| !other.quoted && Some(other.at) > began);
                return error.map(|(index, _)| index).or_else(test);
            }
            Some(Relay::Precompile) => uncaught
                .find(|(_, other)| !(report.is_test() && other.says_tests_failed()))
                .filter(|(_, other)| matches!(other.relay, None | Some(Relay::Precompile))),
            Some(Relay::Build) => None,
            None => uncaught.next().filter(|(_, child)| {
                let adjacent = report.at - child.end <= CHILD_GAP;
                report.ran_a_process() && adjacent && child.relay != Some(Relay::Build)
            }),
        };
        found.map(|(index, _)| index)
    }

    /// Pkg quotes a child's output after its own message.
    fn add_quoting_error(&mut self, findings: &'a Findings) {
        let Some(start) = self.root.or(self.relays.last().copied()).filter(|start| !start.is_test()) else { return };
        let mut earlier = findings.reports.iter().rev().filter(|other| !other.is_test() && other.at < start.at);
        let previous = earlier.clone().next().filter(|other| {
            other.first_line().contains("failed to precompile") || start.quoted && other.relay == Some(Relay::Build)
        });
        let tested = self.test.is_some() || self.relayed(Relay::Testing).is_some();
        let build = earlier.find(|other| other.relay == Some(Relay::Build) && !other.quoted && !tested);
        self.relays.extend(previous.or(build));
    }

    pub fn links(&self) -> impl Iterator<Item = &'a Report> {
        self.relays.iter().copied().chain(self.root)
    }

    /// The innermost relay of a kind.
    pub fn relayed(&self, relay: Relay) -> Option<&'a Report> {
        self.relays.iter().rev().copied().find(|report| report.relay == Some(relay))
    }

    /// Whether the outermost errors only say that tests have failed.
    pub fn is_about_tests(&self) -> bool {
        self.test.is_some() || self.relays.iter().any(|relay| relay.says_tests_failed())
    }

    /// The package whose build or precompilation failed, innermost first.
    pub fn failed_package(&self) -> Option<&'a str> {
        let named = regex!(r"^(?:Failed to precompile |Error building `)([^ `]+)");
        let mut lines = self.relays.iter().rev().flat_map(|relay| &relay.message);
        lines.find_map(|line| Some(named.captures(line)?.get(1)?.as_str()))
    }

    /// The signal that killed a child, as its parent tells it. A child of one test has only failed that test.
    pub fn signal(&self) -> Option<i64> {
        self.relays.iter().take_while(|relay| !relay.is_test()).find_map(|relay| relay.signal())
    }

    /// What Julia was doing, where the errors show it.
    pub fn phase(&self) -> Option<Phase> {
        if self.relayed(Relay::Build).is_some() {
            Some(Phase::Build)
        } else if self.relayed(Relay::Precompile).is_some() || self.root.is_some_and(|r| r.precompiling) {
            Some(Phase::Precompile)
        } else {
            self.root.is_some_and(|root| root.initialising).then_some(Phase::Load)
        }
    }
}

/// The index of the test that best explains `relay`: the gravest, and of equals the first.
/// `printed` counts the tests up to the end of `reports`, also those that are no longer kept.
fn failed_test(reports: &[Report], printed: Counts, relay: Option<&Report>) -> Option<usize> {
    if relay.is_some_and(|relay| relay.relay == Some(Relay::LoneTest)) {
        return reports.iter().rposition(Report::is_test);
    }
    // Tests of testing tools print failures that are not counted, so only the last ones are.
    let counted = relay.and_then(Report::counts).unwrap_or(printed);
    let tests = reports.iter().enumerate().filter(|(_, test)| match test.kind {
        Kind::Uncaught => false,
        Kind::TestFailure => printed.failed - test.tests_before.failed <= counted.failed,
        Kind::TestError => printed.errored - test.tests_before.errored <= counted.errored,
    });
    tests.min_by_key(|(_, test)| test.rank()).map(|(index, _)| index)
}
