//! Lists all the tests that a log reports as false or as having thrown, in bounded memory.

use std::collections::HashMap;

use super::cause::Diagnosis;
use super::chain::Chain;
use super::fatal::ChildDeath;
use super::findings::Findings;
use super::normalize;
use super::report::{Rank, Report};
use super::set_stack::Statement;
use crate::ecosystem::wording;
use crate::model::{Failure, Phase, TestResults};

const WITH_EVIDENCE: usize = 200;
/// A loop can make test sets without end, but no new locations.
const WITH_SET: usize = 1000;

/// One test's reports in one test set.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LoggedTest {
    /// The name that is printed before the report. It is empty outside a set, and after the first 1,000 entries.
    pub set: String,
    /// `path:line`, as printed.
    pub location: String,
    /// On one line, and without source locations.
    pub expression: Option<String>,
    pub count: u64,
    /// The exception was thrown outside any `@test`, so the location is the set's.
    pub outside_test: bool,
    /// For an exception outside a test: the set's own statement that was being run.
    pub statement: Option<Statement>,
    /// Of the gravest of the reports, and of equals the first.
    pub failure: Failure,
}

/// What is kept of one report.
#[derive(Debug, Clone)]
pub struct Summary {
    rank: Rank,
    expression: Option<String>,
    outside_test: bool,
    statement: Option<Statement>,
    diagnosis: Diagnosis,
    death: Option<ChildDeath>,
}

impl Summary {
    /// For the last report so far, which is a test's. The errors behind it are still kept now.
    pub fn of_last(findings: &Findings) -> Option<Self> {
        let chain = Chain::starting_at(findings, findings.reports.len().checked_sub(1)?);
        let test = chain.test?;
        Some(Self {
            rank: test.rank(),
            expression: test.expression.as_deref().map(|code| wording::abridged(&normalize::code(code))),
            outside_test: test.set_stack.is_some(),
            statement: test.set_stack.as_ref().and_then(|stack| stack.statement()),
            diagnosis: Diagnosis::of(&chain, findings, Phase::Test)?,
            death: ChildDeath::of(&chain),
        })
    }
}

#[derive(Debug, Clone)]
struct Entry {
    set: String,
    location: String,
    count: u64,
    summary: Summary,
}

/// The tests that a log reports as failed or as having thrown, by test set and location.
#[derive(Debug, Clone, Default)]
pub struct FailedTests {
    entries: Vec<Entry>,
    /// By set and location.
    indices: HashMap<(String, String), usize>,
}

impl FailedTests {
    /// The index of the entry that stands for `test`.
    pub fn position(&self, test: &Report) -> Option<usize> {
        let find = |set: &str| self.indices.get(&(set.to_owned(), test.location.clone())).copied();
        find(&test.set).or_else(|| if self.entries.len() >= WITH_SET { find("") } else { None })
    }

    /// Whether `test` would start an entry, or is graver than what its entry holds.
    pub fn needs_summary(&self, test: &Report) -> bool {
        match self.position(test) {
            Some(index) => test.rank() < self.entries[index].summary.rank,
            None => self.entries.len() < TestResults::MOST_NAMES,
        }
    }

    pub fn add(&mut self, test: &Report, mut summary: Option<Summary>) {
        let index = self.position(test).unwrap_or(self.entries.len());
        if let Some(summary) = &mut summary
            && index >= WITH_EVIDENCE
        {
            summary.diagnosis.failure.evidence = Vec::new();
        }
        if let Some(entry) = self.entries.get_mut(index) {
            entry.count += 1;
            if let Some(graver) = summary {
                entry.summary = graver;
            }
        } else if let Some(summary) = summary {
            let set = if index < WITH_SET { test.set.clone() } else { String::new() };
            self.indices.insert((set.clone(), test.location.clone()), index);
            self.entries.push(Entry { set, location: test.location.clone(), count: 1, summary });
        }
    }

    /// The failure of one entry. That of a test whose child crashed is the crash.
    pub fn failure(&self, index: usize, findings: &Findings, subject: &str) -> Failure {
        let summary = &self.entries[index].summary;
        match summary.death.as_ref().and_then(|death| death.failure(findings, subject)) {
            Some(crash) if index < WITH_EVIDENCE => crash,
            Some(crash) => Failure { evidence: Vec::new(), ..crash },
            None => summary.diagnosis.clone().signed(subject),
        }
    }

    pub fn list(&self, findings: &Findings, subject: &str, phase: Phase) -> Vec<LoggedTest> {
        let logged = |(index, entry): (usize, &Entry)| LoggedTest {
            set: entry.set.clone(),
            location: entry.location.clone(),
            expression: entry.summary.expression.clone(),
            count: entry.count,
            outside_test: entry.summary.outside_test,
            statement: entry.summary.statement.clone(),
            failure: Failure { phase: Some(phase), ..self.failure(index, findings, subject) },
        };
        self.entries.iter().enumerate().map(logged).collect()
    }
}
