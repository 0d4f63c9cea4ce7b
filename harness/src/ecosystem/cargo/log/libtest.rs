//! Reads what one test program prints, with libtest's harness or with its own.
//!
//! Tests and their children write to the same stream, and can print anything, a whole run of libtest included.
//! But libtest has the last word: so a later line about a test overrules an earlier one, and a run is over only
//! if its last summary adds up to the number of tests that its first line announced.

use std::collections::BTreeMap;

use super::findings::{Findings, Mark};
use crate::model::{Failure, TestResults};

/// The set of the documentation tests.
pub const DOC: &str = "doc";
/// For how many failed tests the output is kept.
pub const MOST_REPORTS: usize = 200;

/// The result that libtest printed for a single test.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    Failed,
    Ignored,
}

/// How a program ended, if not with libtest's own exit codes.
pub enum Ending {
    Signal(String),
    Code(String),
}

/// What has been read so far from the output of one test executable.
#[derive(Default)]
pub struct Program {
    pub set: String,
    /// The name of its file.
    pub executable: String,
    /// rustdoc has two runs from the edition 2024 on, and a harness of a crate's own any number.
    earlier: Totals,
    run: Option<Run>,
    pub verdicts: BTreeMap<String, Verdict>,
    /// The test whose line still waits for its verdict.
    pub started: Option<String>,
    pub last_finished: Option<String>,
    section: Option<Section>,
    is_among_successes: bool,
    /// The names under the last `failures:`, while nothing else has followed it.
    listed: Option<Vec<String>>,
    /// What each failed test printed.
    pub reports: BTreeMap<String, Findings>,
    /// The compiler's crashes in documentation tests, failed or not.
    pub crashes: BTreeMap<String, Failure>,
    /// All that is not one test's.
    pub output: Findings,
    /// Whether cargo has said that it failed.
    pub has_failed: bool,
    pub ending: Option<Ending>,
}

/// The counts of tests from libtest's summaries, with the names of those that failed.
#[derive(Default, Clone)]
pub struct Totals {
    pub announced: u64,
    pub passed: u64,
    pub failed: u64,
    /// As libtest lists them. It is absent if other output got into the list.
    pub failures: Option<Vec<String>>,
}

impl Totals {
    fn add(&mut self, other: Self) {
        self.announced = self.announced.saturating_add(other.announced);
        self.passed = self.passed.saturating_add(other.passed);
        self.failed = self.failed.saturating_add(other.failed);
        self.failures = self.failures.take().zip(other.failures).map(|(mut names, more)| {
            names.extend(more);
            names.truncate(TestResults::MOST_NAMES);
            names
        });
    }
}

struct Run {
    announced: u64,
    /// How many tests had a verdict before it.
    known: usize,
    summary: Option<Totals>,
}

/// What libtest has captured of one test.
struct Section {
    test: String,
    findings: Findings,
    is_of_compiler: bool,
}

impl Program {
    pub fn new(set: String, executable: String) -> Self {
        Self { set, executable, earlier: Totals { failures: Some(Vec::new()), ..Totals::default() }, ..Self::default() }
    }

    pub fn has_started(&self) -> bool {
        self.run.is_some()
    }

    pub fn is_running(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.summary.is_none())
    }

    /// Of all its runs, if libtest has ended the last.
    pub fn totals(&self) -> Option<Totals> {
        let (last, mut all) = (self.run.as_ref()?.summary.clone()?, self.earlier.clone());
        all.add(last);
        Some(all)
    }

    pub fn read(&mut self, line: &str) {
        if let Some((names, name)) = self.listed.as_mut().zip(line.strip_prefix("    ")) {
            if names.len() < TestResults::MOST_NAMES {
                names.push(stable_name(name));
            }
            return;
        }
        let listed = self.listed.take();
        if let Some(found) = regex!(r"^(.*)error: (?:doc)?test failed, to rerun pass `").captures(line) {
            if !self.read_verdict(found[1].trim_end()) {
                self.read_output(&found[1]);
            }
            self.has_failed = true;
        } else if let Some(count) = announcement(line) {
            self.announce(count);
        } else if let Some(counts) = summary(line) {
            self.sum_up(counts, listed.unwrap_or_default());
        } else if line == "failures:" || line == "successes:" {
            self.finish();
            self.is_among_successes = line == "successes:";
            self.listed = (!self.is_among_successes).then(Vec::new);
        } else if let Some(test) = self.heading(line) {
            self.finish();
            self.section = Some(Section { test, findings: Findings::default(), is_of_compiler: false });
        } else if !self.read_verdict(line) {
            self.read_output(line);
        }
    }

    /// Ends the section that is being read.
    pub fn finish(&mut self) {
        let Some(Section { test, findings, is_of_compiler }) = self.section.take() else { return };
        // Of a documentation test that passes, rustdoc shows only what the compiler printed.
        if self.set == DOC && (is_of_compiler || self.is_among_successes) && self.crashes.len() < MOST_REPORTS {
            self.crashes.extend(findings.crash_of_doc_test().map(|crash| (test.clone(), crash)));
        }
        if !self.is_among_successes && (self.reports.len() < MOST_REPORTS || self.reports.contains_key(&test)) {
            self.reports.insert(test, findings);
        }
    }

    fn announce(&mut self, announced: u64) {
        if self.is_running() {
            return;
        }
        if let Some(last) = self.run.take().and_then(|run| run.summary) {
            self.earlier.add(last);
        }
        self.run = Some(Run { announced, known: self.verdicts.len(), summary: None });
    }

    fn sum_up(&mut self, [passed, failed, ignored, measured]: [u64; 4], listed: Vec<String>) {
        let all = passed + failed + ignored + measured;
        let run = self.run.get_or_insert(Run { announced: all, known: 0, summary: None });
        if all == run.announced {
            let is_whole = listed.len() == TestResults::MOST_NAMES.min(failed as usize);
            run.summary = Some(Totals { announced: all, passed, failed, failures: is_whole.then_some(listed) });
            (self.has_failed, self.ending) = (false, None);
            self.finish();
        }
    }

    fn heading(&self, line: &str) -> Option<String> {
        let test = stable_name(line.strip_prefix("---- ")?.strip_suffix(" stdout ----")?);
        let is_known = self.verdicts.contains_key(&test) || !self.has_all_verdicts();
        (is_known && self.section.as_ref().is_none_or(|section| section.test != test)).then_some(test)
    }

    fn has_all_verdicts(&self) -> bool {
        self.run.as_ref().is_some_and(|run| (self.verdicts.len() - run.known) as u64 >= run.announced)
    }

    /// With one thread libtest prints `test NAME ... ` first, and what is not captured comes before the verdict.
    /// Says whether the line held nothing else.
    fn read_verdict(&mut self, line: &str) -> bool {
        let start = match self.set == DOC {
            true => regex!(r"test (\S.*? \(line [0-9]+\))(?: - [a-z ]+)? \.\.\.(?: |$)"),
            false => regex!(r"test (\S.*?)(?: - (?:should panic|compile fail|compile))? +\.\.\.(?: |$)"),
        };
        let is_captured = self.section.is_some() && self.has_all_verdicts() && self.started.is_none();
        let found = if is_captured { None } else { start.captures(line) };
        let rest = found.as_ref().map_or(line, |found| &line[found.get_match().end()..]);
        match (found.as_ref().map(|found| stable_name(&found[1])), verdict(rest)) {
            // This may be a child's line, and then its parent's stays open.
            (Some(test), Some(verdict)) => {
                self.decide(test, verdict);
                return true;
            }
            (Some(test), None) => self.started = Some(test),
            (None, _) => {}
        }
        // What a test prints need not end its line.
        let glued =
            [("ok", Verdict::Passed), ("FAILED", Verdict::Failed)].into_iter().find(|(end, _)| rest.ends_with(end));
        if let Some((test, (_, verdict))) = self.started.clone().zip(glued) {
            self.decide(test, verdict);
            self.started = None;
        }
        if found.is_some() {
            self.read_output(rest);
        }
        found.is_some()
    }

    fn decide(&mut self, test: String, verdict: Verdict) {
        if verdict != Verdict::Ignored {
            self.last_finished = Some(test.clone());
        }
        if self.verdicts.len() < TestResults::MOST_NAMES || self.verdicts.contains_key(&test) {
            self.verdicts.insert(test, verdict);
        }
    }

    fn read_output(&mut self, line: &str) {
        let Some(section) = &mut self.section else {
            // The rest is cargo's, and says nothing of the cause.
            let is_cargos = self.has_failed && regex!("^(?:Caused by:|note: test exited|error: |    `)").is_match(line);
            if !line.is_empty() && !is_cargos {
                self.output.read(line);
            }
            return;
        };
        let has_run = section.findings.get(Mark::DocTestRun).is_some();
        section.is_of_compiler |=
            !has_run && regex!("Couldn't compile the test|^Some expected error codes were not found").is_match(line);
        section.findings.read(line);
    }
}

/// Versions of rustdoc differ in the spaces within an item's path, and those of cargo in whether a file's path
/// starts at the workspace.
fn stable_name(printed: &str) -> String {
    let printed = regex!(r"^(?:[^ /]+/)*?(src/.* \(line [0-9]+\))$")
        .captures(printed)
        .and_then(|found| found.get(1))
        .map_or(printed, |own| own.as_str());
    match regex!(r"^(.+?) - (.*?) ?(\(line [0-9]+\))$").captures(printed) {
        Some(parts) if parts[2].trim().is_empty() => format!("{} - {}", &parts[1], &parts[3]),
        Some(parts) => format!("{} - {} {}", &parts[1], parts[2].replace(' ', ""), &parts[3]),
        None => printed.to_owned(),
    }
}

pub fn announcement(line: &str) -> Option<u64> {
    regex!(r"^running ([0-9]{1,12}) tests?$").captures(line)?[1].parse().ok()
}

fn summary(line: &str) -> Option<[u64; 4]> {
    let form = regex!(
        r"test result: \w+\. ([0-9]{1,12}) passed(?:; ([0-9]{1,12}) failed; ([0-9]{1,12}) ignored; ([0-9]{1,12}) measured)?"
    );
    let found = form.captures(line)?;
    Some([1, 2, 3, 4].map(|group| found.get(group).and_then(|count| count.as_str().parse().ok()).unwrap_or(0)))
}

fn verdict(text: &str) -> Option<Verdict> {
    match text {
        "ok" => Some(Verdict::Passed),
        "FAILED" => Some(Verdict::Failed),
        _ => (text == "ignored" || text.starts_with("ignored, ")).then_some(Verdict::Ignored),
    }
}
