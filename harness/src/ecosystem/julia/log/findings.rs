//! Keeps a bounded record of the telling parts of a log, line by line, and judges nothing.

use std::collections::{HashSet, VecDeque};

use super::crash::{Crash, FatalMessage, InternalError, Signal};
use super::crashes::Crashes;
use super::envelope::Envelope;
use super::failed_tests::{FailedTests, Summary};
use super::frames::Backtrace;
use super::margin::{indentation, is_frame, unwrapped};
use super::marks::{self, Mark};
use super::report::{Counts, Kind, Report, ToolError};
use super::rules::{self, Relay};
use super::verifier;
use crate::model::{Reason, STOP_MARKER};

/// Reports kept from the start of a log, where the first failed test is, and as many from its end,
/// where the fatal error is.
const REPORTS: usize = 24;
const LAST_LINES: usize = 5;
/// Enough to get from the verifier's end, past the values that it prints, to its rule.
const RECENT_LINES: usize = 32;
const FOREIGN_NAMES: usize = 256;
/// How many lines may come between a process's last words and its banner.
const REACH: u64 = 20;
/// How many lines may come between a tool's error and the exception that it leads to.
const COMPLAINT_REACH: u64 = 200;

/// The record that takes the next line, if that continues it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Open {
    #[default]
    Nothing,
    Report,
    Crash,
    Internal,
    Interruption,
}

/// A signal from outside, and the stack that Julia printed for it.
#[derive(Debug, Clone)]
pub struct Interruption {
    pub at: u64,
    pub banner: String,
    pub trace: Backtrace,
    /// It asked for the stack, so it came from a harness and not from a test.
    pub requested: bool,
}

/// The harness's line that says why it stopped the step.
#[derive(Debug, Clone)]
pub struct StopLine {
    pub at: u64,
    pub line: String,
}

/// All that is kept of a log.
#[derive(Debug, Clone, Default)]
pub struct Findings {
    /// How many lines were read, not counting blank ones.
    pub lines: u64,
    pub reports: Vec<Report>,
    pub tests_printed: Counts,
    pub tests: FailedTests,
    pub crashes: Crashes,
    /// Last words that no banner has followed.
    pub fatal_message: Option<FatalMessage>,
    pub interruption: Option<Interruption>,
    pub stop: Option<StopLine>,
    /// The method, and the warning and error, of the first refused overwriting.
    pub overwriting: Option<(String, Vec<String>)>,
    pub tool_error: Option<ToolError>,
    pub envelope: Envelope,
    recent_lines: VecDeque<String>,
    foreign_names: HashSet<String>,
    /// The rule of the module that is being dumped.
    dumped_rule: Option<String>,
    overwritten: Option<(String, String)>,
    quoted_symbol: Option<ToolError>,
    open: Open,
    /// How many lines in a row the open backtrace has not taken.
    strays: u8,
    /// How far the open backtrace is indented, where an error's message quotes a child's output.
    margin: usize,
    /// Distributed relayed the line that is being read.
    on_worker: bool,
}

impl Findings {
    pub fn read(&mut self, line: &str) {
        self.lines += 1;
        self.envelope.trailer = None;
        if line.starts_with(STOP_MARKER) || line.contains("pkgeval: ") && line.contains(STOP_MARKER) {
            if self.stop.is_none() {
                self.stop =
                    line.find(STOP_MARKER).map(|start| StopLine { at: self.lines, line: line[start..].to_owned() });
                self.interruption = None;
                self.open = Open::Nothing;
            }
        } else if let Some(text) = line.strip_prefix("pkgeval: ") {
            match self.lines {
                1 => self.envelope.header = Some(text.to_owned()),
                _ => self.envelope.trailer = Some(text.to_owned()),
            }
        } else if self.stop.is_some() {
            match marks::recognise(line) {
                Some((Mark::Signal, _)) => self.interrupt(line, true),
                _ => self.continue_open(line),
            }
        } else {
            self.remember(line);
            self.read_output(line);
        }
    }

    /// The last few lines of the step's own output.
    pub fn last_lines(&self) -> impl DoubleEndedIterator<Item = &String> {
        self.recent_lines.iter().skip(self.recent_lines.len().saturating_sub(LAST_LINES))
    }

    /// Takes in what was still open at the end of the log.
    pub fn finish(&mut self) {
        self.close_last_report();
        self.crashes.close_internal();
    }

    fn read_output(&mut self, printed: &str) {
        let line = unwrapped(printed);
        let quoted = printed.starts_with('│');
        self.on_worker = !quoted && line.len() < printed.len();
        // Lists of packages and stack frames are most of any log, and are never marks.
        let text = line.trim_start();
        let plain = text.len() < line.len() && (is_frame(text) || text.starts_with("@ "));
        let found = if plain { None } else { marks::recognise(line) };
        match found.filter(|&(mark, _)| !self.is_quoted_by_test(mark, line)) {
            Some((mark, text)) => self.record(mark, line, text, quoted),
            None if printed.starts_with("└ @ ") => self.open = Open::Nothing,
            None => self.continue_open(line),
        }
    }

    /// A test's report may quote anything, and indents it. The next report may be indented too, by
    /// a progress message that was left on its line.
    fn is_quoted_by_test(&self, mark: Mark, line: &str) -> bool {
        let Some(test) = self.reports.last().filter(|last| last.is_test() && self.open == Open::Report) else {
            return false;
        };
        let counts = match mark {
            Mark::TestFailure | Mark::TestError => !test.is_in_message(),
            // This error's message is the output of the child that failed.
            Mark::Signal | Mark::Assertion | Mark::InternalError => test.relay == Some(Relay::Precompile),
            _ => line.trim_start().starts_with("Testing "),
        };
        line.starts_with("  ") && !counts
    }

    fn continue_open(&mut self, line: &str) {
        let margin = if self.open == Open::Report { 0 } else { self.margin.min(indentation(line)) };
        let (indented, line) = (line, &line[margin..]);
        let trace = match self.open {
            Open::Nothing => return self.envelope.guess_subject(indented),
            Open::Report => {
                let last = self.reports.last_mut();
                if !last.is_some_and(|report| report.read(self.lines, line)) {
                    self.open = Open::Nothing;
                }
                return;
            }
            Open::Internal => {
                if !self.crashes.open_internal.as_mut().is_some_and(|error| error.read(line)) {
                    self.open = Open::Nothing;
                }
                return;
            }
            Open::Crash => self.crashes.last_mut().map(|crash| &mut crash.trace),
            Open::Interruption => self.interruption.as_mut().map(|signal| &mut signal.trace),
        };
        // Other threads and processes go on writing while a stack is printed.
        let taken = trace.is_some_and(|trace| trace.read(line));
        let finished = line.starts_with("Allocations: ");
        if self.open == Open::Crash
            && (taken || finished)
            && let Some(crash) = self.crashes.last_mut()
        {
            (crash.end, crash.finished) = (self.lines, finished);
        }
        self.strays = if taken { 0 } else { self.strays + 1 };
        if self.strays > 3 || finished || line.starts_with("=====") {
            self.open = Open::Nothing;
        }
    }

    fn record(&mut self, mark: Mark, line: &str, text: &str, quoted: bool) {
        let (at, on_worker) = (self.lines, self.on_worker);
        let words = |reason, reach, exits| FatalMessage {
            broken_rule: None,
            at,
            reach: at.saturating_add(reach),
            reason,
            line: line.to_owned(),
            gist: text.to_owned(),
            exits,
            on_worker,
        };
        let tool_error = |reason| ToolError { at, reason, line: line.to_owned(), gist: text.to_owned() };
        let was_open = std::mem::take(&mut self.open);
        self.strays = 0;
        if matches!(mark, Mark::Signal | Mark::InternalError) {
            self.margin = indentation(line);
        }
        match mark {
            Mark::Uncaught => self.open_report(Kind::Uncaught, line, text, quoted),
            Mark::BuildWarning => self.open_report(Kind::Uncaught, line, text, true),
            Mark::TestFailure => self.open_report(Kind::TestFailure, line, text, quoted),
            Mark::TestError => self.open_report(Kind::TestError, line, text, quoted),
            Mark::Signal => self.open_signal(line),
            Mark::Assertion => {
                let broken_rule = if line.contains("verifyLLVMIR") { self.dumped_rule.take() } else { None };
                self.hear(FatalMessage { broken_rule, ..words(Reason::RuntimeAssertion, REACH, false) });
            }
            Mark::InvalidModule => {
                self.dumped_rule = self.broken_rule();
                self.hear(FatalMessage {
                    broken_rule: self.dumped_rule.clone(),
                    ..words(Reason::Codegen, u64::MAX, false)
                });
            }
            Mark::BrokenRule => {
                self.hear(FatalMessage { broken_rule: Some(text.to_owned()), ..words(Reason::Codegen, REACH, false) });
            }
            Mark::ForeignName => {
                if self.foreign_names.len() < FOREIGN_NAMES {
                    self.foreign_names.extend(text.rsplit('.').next().map(str::to_owned));
                }
                self.open = was_open;
            }
            Mark::FatalMessage(reason) => self.hear(words(reason, REACH, false)),
            Mark::Dump(reason) => self.hear(words(reason, u64::MAX, false)),
            // A node that cannot be selected is printed with all its operands.
            Mark::LlvmError(reason) => {
                let broken_rule = if text.contains("ERROR: Broken") { self.broken_rule() } else { None };
                self.hear(FatalMessage { broken_rule, ..words(reason, 10 * REACH, true) });
            }
            Mark::InternalError => {
                self.crashes.close_internal();
                self.crashes.open_internal.insert(InternalError::default()).lines.push(line.to_owned());
                self.open = Open::Internal;
            }
            Mark::Overwritten => self.overwritten = Some((text.to_owned(), line.to_owned())),
            Mark::Tool(reason) => {
                self.complain(tool_error(reason));
                self.open = was_open;
                self.continue_open(line);
            }
            Mark::QuotedSymbol => {
                if self.quoted_symbol.as_ref().is_none_or(|first| at - first.at > REACH) {
                    self.quoted_symbol = Some(tool_error(Reason::Link));
                }
                self.open = was_open;
                self.continue_open(line);
            }
            Mark::LinkerFailed => {
                let symbol = self.quoted_symbol.take().filter(|symbol| at - symbol.at <= REACH);
                let gist = String::new();
                self.complain(symbol.unwrap_or(ToolError { gist, ..tool_error(Reason::Link) }));
            }
            _ => self.envelope.record(mark, at, text),
        }
    }

    fn open_report(&mut self, kind: Kind, line: &str, text: &str, quoted: bool) {
        self.close_last_report();
        let mut report = Report::new(kind, self.lines, line, text);
        report.quoted = quoted;
        report.tests_before = self.tests_printed;
        self.tests_printed.failed += u64::from(kind == Kind::TestFailure);
        self.tests_printed.errored += u64::from(kind == Kind::TestError);
        report.tool_error = self.tool_error.take().filter(|c| self.lines - c.at <= COMPLAINT_REACH);
        if self.overwriting.is_none() && text.contains("Method overwriting is not permitted") {
            let (method, warning) = self.overwritten.take().unzip();
            let lines = warning.into_iter().chain([line.to_owned()]).collect();
            self.overwriting = Some((method.unwrap_or_default(), lines));
        }
        if self.reports.len() == 2 * REPORTS {
            self.reports.remove(REPORTS);
        }
        self.reports.push(report);
        self.open = Open::Report;
    }

    /// A report is complete when the next one starts.
    fn close_last_report(&mut self) {
        if let Some(last) = self.reports.last_mut() {
            last.name_is_foreign = last.undefined_name().is_some_and(|name| self.foreign_names.contains(name));
        }
        if let Some(test) = self.reports.last().filter(|last| last.is_test()) {
            let summary = if self.tests.needs_summary(test) { Summary::of_last(self) } else { None };
            self.tests.add(test, summary);
        }
    }

    fn open_signal(&mut self, line: &str) {
        let Some(signal) = Signal::number_in(line).and_then(Signal::numbered) else {
            return self.interrupt(line, line.contains("User defined") || line.contains("Information"));
        };
        let words = self.fatal_message.take();
        self.crashes.push(Crash {
            at: self.lines,
            end: self.lines,
            pid: regex!(r"^ *\[([0-9]+)\]").captures(line).and_then(|found| found[1].parse().ok()),
            process: self.lines,
            on_worker: self.on_worker,
            finished: false,
            signal: Some(signal),
            banner: Some(line.to_owned()),
            words: words.filter(|words| self.lines <= words.reach && signal.follows(words)),
            trace: Backtrace::default(),
        });
        self.open = Open::Crash;
    }

    /// The first stack on request is the one that shows the hang. Of other signals the last counts,
    /// since tests terminate their own workers.
    fn interrupt(&mut self, line: &str, requested: bool) {
        self.open = Open::Nothing;
        self.strays = 0;
        if !self.interruption.as_ref().is_some_and(|first| first.requested) {
            self.interruption =
                Some(Interruption { at: self.lines, banner: line.to_owned(), trace: Backtrace::default(), requested });
            self.open = Open::Interruption;
        }
    }

    fn broken_rule(&self) -> Option<String> {
        verifier::broken_rule(self.recent_lines.iter().rev().skip(1).map(|line| unwrapped(line)))
    }

    fn hear(&mut self, words: FatalMessage) {
        // What goes wrong on the way out, right after a failure, is not its cause.
        let echo = |first: &FatalMessage| {
            words.at - first.at <= 2 && rules::precedence(first.reason) < rules::precedence(words.reason)
        };
        if !self.fatal_message.as_ref().is_some_and(echo) {
            self.fatal_message = Some(words);
        }
    }

    /// A tool's first error is the cause of its later ones.
    fn complain(&mut self, tool_error: ToolError) {
        let stale = |first: &ToolError| tool_error.at.saturating_sub(first.at) > COMPLAINT_REACH / 2;
        match &mut self.tool_error {
            Some(first) if !stale(first) && (first.reason == tool_error.reason || rules::is_machines(first.reason)) => {
                first.at = first.at.max(tool_error.at)
            }
            slot => *slot = Some(tool_error),
        }
    }

    fn remember(&mut self, line: &str) {
        let full = self.recent_lines.len() == RECENT_LINES;
        let mut slot = full.then(|| self.recent_lines.pop_front()).flatten().unwrap_or_default();
        line.clone_into(&mut slot);
        self.recent_lines.push_back(slot);
    }
}
