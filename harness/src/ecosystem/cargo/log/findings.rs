//! A bounded record of the telling lines in one part of a log.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};
use std::sync::LazyLock;

use regex::{Regex, RegexSet};

use crate::ecosystem::wording::EVIDENCE_LINES;
use crate::model::Reason;

/// What a line is. The first rule that matches wins, and its groups are kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    CompilerBug,
    CompilerPanic,
    Query,
    Assertion,
    LlvmError,
    /// rustc's own handler has caught a signal.
    Interrupted,
    Signal,
    BuildScript,
    NotCompiled,
    Linker,
    Symbol,
    /// An error of rustc's or of cargo's.
    Error,
    Panic,
    /// What follows is the output of a documentation test's program, and not the compiler's.
    DocTestRun,
    Finished,
    /// It only ends an excerpt.
    Progress,
}

#[rustfmt::skip]
const RULES: &[(Mark, &str)] = &[
    (Mark::CompilerBug, r"^error: internal compiler error(?:\[E[0-9]+\])?: (.*)"),
    (Mark::CompilerPanic, r"^thread '(?:rustc|coordinator|(?:opt|lto|copy) [^']*)'(?: \([0-9]+\))? panicked at (.*)"),
    (Mark::Query, r"^#0 \[([a-z_0-9]+)\]"),
    (Mark::Assertion, r"(?:^|\s)(?:rustc|rustdoc|rust-lld): (.*:[0-9]+: (?:.+: )?Assertion [`'‘].*['’] failed\.)"),
    (Mark::LlvmError, r"^(?:error: )?(?:rustc-)?(LLVM ERROR: .*|UNREACHABLE executed.*)"),
    (Mark::Interrupted, r"^error: rustc interrupted by (SIG[A-Z]+)"),
    (Mark::Signal, r"process didn't exit successfully: `(\S*).*` \(signal: [0-9]+, (SIG[A-Z]+)"),
    (Mark::BuildScript, r"^error: failed to run custom build command for `([\w-]+)"),
    (Mark::NotCompiled, r"^error: could not (?:compile|document) `([\w-]+)`"),
    (Mark::Linker, r"^error: (?:linking with `.*` failed|linker `.*` not found)"),
    (Mark::Symbol, r"undefined reference to [`'‘]([^'’]+)|error: undefined symbol: (.+)|(?:cannot find|unable to find library) (-l[\w+.-]+)"),
    (Mark::Progress, r"^error: (?:aborting due to|test failed|doctest failed|[0-9]+ targets? failed|build failed)|^warning|^ +(?:Compiling|Checking|Documenting) \S+ v[0-9]"),
    (Mark::Error, r"^error(?:\[(E[0-9]+)\])?: (.*)"),
    (Mark::Panic, r"^\s*thread '.*'(?: \([0-9]+\))? panicked at (.*)"),
    (Mark::DocTestRun, r"^Test executable failed"),
    (Mark::Finished, r"^ +Finished .*target\(s\)"),
];

/// How the system's refusals are worded by Rust, LLVM, the C library and the linkers.
#[rustfmt::skip]
const REFUSALS: &[(Reason, &str)] = &[
    (Reason::DiskLimit, r"(?:: |message: .)(?:No space left on device|Disk quota exceeded)"),
    (Reason::MemoryLimit, r"(?:: |message: .)Cannot allocate memory|memory allocation of [0-9]+ bytes failed|LLVM ERROR: out of memory|std::bad_alloc'|(?:: |virtual )memory exhausted|: out of memory allocating"),
    (Reason::ProcessLimit, r"failed to (?:spawn|create) .*(?:thread|process).*Resource temporarily unavailable"),
];

/// A compile error from rustc, with its error code if it has one.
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
}

/// The lines in one part of a cargo log that may explain a failure, kept in bounded memory.
#[derive(Default)]
pub struct Findings {
    pub sightings: BTreeMap<Mark, Sighting>,
    /// The marks whose lines are still being gathered.
    open: Vec<Mark>,
    pub error: Option<Diagnostic>,
    /// The first line which says that memory, disk or processes were refused.
    pub refusal: Option<(Reason, String)>,
    /// The first line which says that a linker or a C compiler got SIGKILL.
    pub killed_tool: Option<String>,
    pub last_lines: VecDeque<String>,
}

impl Findings {
    pub fn read(&mut self, line: &str) {
        // cargo indents what a build script printed. Its crashes are not the compiler's.
        let is_of_script = self.get(Mark::BuildScript).is_some() && line.starts_with(' ');
        let found = recognise(line).filter(|(mark, _)| !(is_of_script && *mark == Mark::Assertion));
        if let Some((mark, groups)) = found {
            if !matches!(mark, Mark::Symbol | Mark::Query | Mark::CompilerPanic | Mark::Signal) {
                self.open.clear();
            }
            if mark == Mark::Error {
                let code = Some(groups[0].clone()).filter(|code| !code.is_empty());
                self.add_error(Diagnostic { code, message: groups[1].clone(), package: None });
            }
            if let Entry::Vacant(first) = self.sightings.entry(mark) {
                first.insert(Sighting { groups, lines: Vec::new() });
                self.open.push(mark);
            }
        }
        if self.refusal.is_none() {
            self.refusal = refusal(line).map(|reason| (reason, line.to_owned()));
        }
        let killed = regex!(r"terminated with signal 9 |Killed signal terminated program|` failed: signal: 9\b");
        if self.killed_tool.is_none() && killed.is_match(line) {
            self.killed_tool = Some(line.to_owned());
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

    pub fn get(&self, mark: Mark) -> Option<&Sighting> {
        self.sightings.get(&mark)
    }

    pub fn add_error(&mut self, error: Diagnostic) {
        self.error.get_or_insert(error);
    }
}

pub fn refusal(line: &str) -> Option<Reason> {
    static PATTERNS: LazyLock<RegexSet> =
        LazyLock::new(|| RegexSet::new(REFUSALS.iter().map(|rule| rule.1)).expect("valid patterns"));
    // Quoted source, a warning and the sides of an assertion only mention it.
    let is_mention = || regex!(r"^\s*[0-9]*\s*\||^warning|^\s*(?:left|right): ").is_match(line);
    if !PATTERNS.is_match(line) || is_mention() {
        return None;
    }
    PATTERNS.matches(line).into_iter().next().map(|rule| REFUSALS[rule].0)
}

fn recognise(line: &str) -> Option<(Mark, Vec<String>)> {
    static PATTERNS: LazyLock<(RegexSet, Vec<Regex>)> = LazyLock::new(|| {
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
