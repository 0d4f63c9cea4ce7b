//! A bounded record of the telling lines of a log.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use regex::{Regex, RegexSet};

use crate::ecosystem::wording::EVIDENCE_LINES;

const MOST_NAMES: usize = 1000;

/// What a line is. The first rule that matches wins, and its groups are kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    /// The first line and the last of a log that pkgeval saved.
    Header,
    Footer,
    CompilerBug,
    CompilerPanic,
    Query,
    Assertion,
    LlvmError,
    Signal,
    BuildScript,
    NotCompiled,
    Linker,
    Symbol,
    /// An error of rustc's or of cargo's.
    Error,
    Panic,
    FailedTest,
    TestProgram,
    NoTests,
    TestsPassed,
    Finished,
    /// It only ends an excerpt.
    Progress,
}

#[rustfmt::skip]
const RULES: &[(Mark, &str)] = &[
    (Mark::Header, r"^pkgeval: (?:compile|test) (\S+) on "),
    (Mark::Footer, r"^pkgeval: (pass|fail|crash|killed|skip|blocked)(?: \(([a-z-]+)\))?(?: in phase ([a-z]+))?(?:,|$)"),
    (Mark::CompilerBug, r"^error: internal compiler error(?:\[E[0-9]+\])?: (.*)"),
    (Mark::CompilerPanic, r"^thread '(?:rustc|coordinator|opt |lto )[^']*'(?: \([0-9]+\))? panicked at (.*)"),
    (Mark::Query, r"^#0 \[([a-z_0-9]+)\]"),
    (Mark::Assertion, r"(.*:[0-9]+: (?:.+: )?Assertion [`'‘].*['’] failed\.)"),
    (Mark::LlvmError, r"^(?:error: )?(?:rustc-)?(LLVM ERROR: .*|UNREACHABLE executed.*)"),
    (Mark::Signal, r"process didn't exit successfully: `(\S*).*` \(signal: [0-9]+, (SIG[A-Z]+)"),
    (Mark::BuildScript, r"^error: failed to run custom build command for `([\w-]+)"),
    (Mark::NotCompiled, r"^error: could not (?:compile|document) `([\w-]+)`"),
    (Mark::Linker, r"^error: (?:linking with `.*` failed|linker `.*` not found)"),
    (Mark::Symbol, r"undefined reference to [`'‘]([^'’]+)|error: undefined symbol: (.+)|(?:cannot find|unable to find library) (-l[\w+.-]+)"),
    (Mark::Progress, r"^error: (?:aborting due to|test failed|doctest failed|[0-9]+ targets? failed|build failed)|^warning|^ +(?:Compiling|Checking) \S+ v[0-9]"),
    (Mark::Error, r"^error(?:\[(E[0-9]+)\])?: (.*)"),
    (Mark::Panic, r"^\s*thread '.*'(?: \([0-9]+\))? panicked at (.*)"),
    (Mark::FailedTest, r"^---- (.+?)(?: \(line [0-9]+\))? stdout ----$|^test (.+?)(?: \(line [0-9]+\))?(?: - (?:should panic|compile fail|compile))? \.\.\. FAILED$"),
    (Mark::TestProgram, r"^ +(?:Running|Doc-tests) "),
    (Mark::NoTests, r"^running 0 tests$"),
    (Mark::TestsPassed, r"^test result: ok\."),
    (Mark::Finished, r"^ +Finished .*target\(s\)"),
];

pub struct Diagnostic {
    pub code: Option<String>,
    pub message: String,
    /// Only cargo's JSON says which crate it is in.
    pub package: Option<String>,
}

/// The first line that had some mark.
pub struct Sighting {
    /// A group that took no part in the match is empty.
    pub groups: Vec<String>,
    /// That line and those after it.
    pub lines: Vec<String>,
    pub count: usize,
}

#[derive(Default)]
pub struct Findings {
    pub sightings: BTreeMap<Mark, Sighting>,
    /// The marks whose lines are still being gathered.
    open: Vec<Mark>,
    pub error: Option<Diagnostic>,
    pub failed_tests: BTreeSet<String>,
    /// The crates that cargo did not find fresh.
    pub compiled: BTreeSet<String>,
    pub last_lines: VecDeque<String>,
}

impl Findings {
    pub fn read(&mut self, line: &str) {
        // Crater puts this before all that cargo prints.
        let line = ["[INFO] [stdout] ", "[INFO] [stderr] "]
            .iter()
            .find_map(|prefix| line.strip_prefix(prefix))
            .unwrap_or(line);
        if let Some((mark, groups)) = recognise(line) {
            if !matches!(mark, Mark::Symbol | Mark::Query | Mark::CompilerPanic | Mark::Signal) {
                self.open.clear();
            }
            match mark {
                Mark::Error => {
                    let code = Some(groups[0].clone()).filter(|code| !code.is_empty());
                    self.add_error(Diagnostic { code, message: groups[1].clone(), package: None });
                }
                Mark::FailedTest if self.failed_tests.len() < MOST_NAMES => {
                    self.failed_tests.extend([groups.concat()]);
                }
                _ => {}
            }
            let sighting = self.sightings.entry(mark).or_insert(Sighting { groups, lines: Vec::new(), count: 0 });
            sighting.count += 1;
            self.open.extend((sighting.count == 1).then_some(mark));
            if matches!(mark, Mark::Header | Mark::Footer) {
                return;
            }
        }
        self.open.retain(|mark| {
            let lines = &mut self.sightings.get_mut(mark).expect("an open mark was seen").lines;
            lines.push(line.to_owned());
            lines.len() < EVIDENCE_LINES
        });
        if self.last_lines.len() == EVIDENCE_LINES {
            self.last_lines.pop_front();
        }
        self.last_lines.push_back(line.to_owned());
    }

    pub fn add_error(&mut self, error: Diagnostic) {
        self.error.get_or_insert(error);
    }

    pub fn add_compiled(&mut self, name: &str) {
        if self.compiled.len() < MOST_NAMES {
            self.compiled.insert(name.to_owned());
        }
    }
}

fn recognise(line: &str) -> Option<(Mark, Vec<String>)> {
    static PATTERNS: std::sync::LazyLock<(RegexSet, Vec<Regex>)> = std::sync::LazyLock::new(|| {
        let patterns = || RULES.iter().map(|rule| rule.1);
        (RegexSet::new(patterns()).expect("valid patterns"), patterns().flat_map(Regex::new).collect())
    });
    let (all, each) = &*PATTERNS;
    let rule = all.is_match(line).then(|| all.matches(line).into_iter().next())??;
    let groups = each[rule].captures(line)?;
    Some((
        RULES[rule].0,
        groups.iter().skip(1).map(|group| group.map_or("", |text| text.as_str()).to_owned()).collect(),
    ))
}
