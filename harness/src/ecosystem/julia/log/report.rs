//! One exception or failed test as Julia prints it: a message, then a stack trace.

use super::rules::{self, Relay};
use super::set_stack::SetStack;
use super::{normalize, origin};
use crate::ecosystem::wording;
use crate::model::Reason;

const MESSAGE_LINES: usize = 16;
/// A message may be followed by this many lines, such as method candidates, before its stack.
const PATIENCE: u64 = 200;
/// A first line this short that ends in a colon only leads in to the second.
const LEAD_IN: usize = 24;
const EXPRESSION_BYTES: usize = 8192;

/// Whether Julia printed an uncaught exception, a test that was false, or a test that ended in an error.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Uncaught,
    TestFailure,
    TestError,
}

/// How many tests were false, and how many threw.
#[derive(Debug, Clone, Copy, Default)]
pub struct Counts {
    pub failed: u64,
    pub errored: u64,
}

/// Orders tests, the gravest first: the machine's fault, a specific error, any other, and a false test.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Machine(Reason),
    Specific(Reason),
    Error,
    False,
}

/// What a tool such as a linker said shortly before an exception.
#[derive(Debug, Clone)]
pub struct ToolError {
    pub at: u64,
    pub reason: Reason,
    pub line: String,
    pub gist: String,
}

/// An uncaught exception, or a test that was false or threw.
#[derive(Debug, Clone)]
pub struct Report {
    pub kind: Kind,
    /// The numbers of its first line and of its last.
    pub at: u64,
    pub end: u64,
    pub tests_before: Counts,
    /// It was inside a log message's box, so the process that printed it went on.
    pub quoted: bool,
    /// The first lines, as printed.
    pub lines: Vec<String>,
    /// The innermost exception's message, without the wrappers that only say where it passed.
    pub message: Vec<String>,
    /// The messages of the exceptions during whose handling it was thrown.
    pub causes: Vec<String>,
    /// The test set's name and the `path:line` that are printed with a test.
    pub set: String,
    pub location: String,
    /// It is present for an exception outside a test.
    pub set_stack: Option<SetStack>,
    /// The expression of a test, on one line.
    pub expression: Option<String>,
    /// The package that holds the test.
    pub tested: Option<String>,
    /// The innermost package on the stack, and the line that shows it.
    pub site: Option<(String, String)>,
    pub relay: Option<Relay>,
    /// It was thrown by a module's `__init__`.
    pub initialising: bool,
    /// It was thrown in a precompiling child, whose output this report embeds.
    pub precompiling: bool,
    pub tool_error: Option<ToolError>,
    /// The innermost frame is `getproperty`, so an undefined name was asked of a module.
    pub thrown_by_getproperty: bool,
    /// Its undefined name is one of which Julia had warned: a failed import from Base, or a clash of exports.
    pub name_is_foreign: bool,
    /// A stack or a source location followed the message, as it does when Julia prints one.
    pub traced: bool,
    /// How far the line with the test's expression was indented, while more of it may follow.
    in_expression: Option<usize>,
    in_stack: bool,
    in_macro: bool,
    has_frames: bool,
}

impl Report {
    /// `text` is the start of an uncaught exception's message, or the location of a test.
    pub fn new(kind: Kind, at: u64, line: &str, text: &str) -> Self {
        let mut report = Self {
            kind,
            at,
            end: at,
            tests_before: Counts::default(),
            quoted: false,
            lines: vec![line.to_owned()],
            message: Vec::new(),
            causes: Vec::new(),
            set: String::new(),
            location: String::new(),
            set_stack: None,
            expression: None,
            tested: None,
            site: None,
            relay: None,
            initialising: false,
            precompiling: false,
            tool_error: None,
            thrown_by_getproperty: false,
            name_is_foreign: false,
            traced: false,
            in_expression: None,
            in_stack: false,
            in_macro: false,
            has_frames: false,
        };
        match kind {
            Kind::Uncaught => report.add_message(text),
            _ => {
                let set = regex!(r"^(.*): (?:(?:Log )?Test Failed|Error During Test) at ").captures(line);
                report.set = set.map(|found| wording::abridged(&found[1])).unwrap_or_default();
                report.location = wording::abridged(text);
                report.tested = origin::package(text).map(str::to_owned);
            }
        }
        report
    }

    /// Takes `line` if it is still part of the report.
    pub fn read(&mut self, at: u64, line: &str) -> bool {
        let text = line.trim_start();
        let indented = text.len() < line.len();
        if text.starts_with("Stacktrace:") {
            self.in_stack = true;
        } else if let Some(inner) = text.strip_prefix("nested task error: ") {
            self.descend(line, inner);
        } else if let (Some(inner), Some(Relay::Precompile)) = (text.strip_prefix("ERROR: "), self.relay) {
            self.precompiling = true;
            self.descend(line, inner);
        } else if let Some(cause) = text.strip_prefix("caused by: ") {
            if self.causes.len() < 4 {
                self.causes.push(cause.to_owned());
            }
            self.in_stack = false;
        } else if text.starts_with("in expression starting at ") {
            self.in_macro = false;
            self.locate(text);
            self.in_stack = true;
        } else if self.in_stack && (indented || text.starts_with('[')) {
            self.read_frame(text);
        } else if self.kind != Kind::Uncaught && !indented && !self.message.is_empty() {
            // Test indents all that it prints, but a message's own lines may not be.
            return !self.in_stack && at - self.end < 4;
        } else if self.in_stack || at - self.at > PATIENCE {
            return text.starts_with("during initialization of");
        } else if self.causes.is_empty() {
            self.read_message(line, text);
        }
        self.traced |= self.in_stack;
        self.end = at;
        true
    }

    fn read_message(&mut self, line: &str, text: &str) {
        let indent = line.len() - text.len();
        self.in_expression.take_if(|first| !continues_expression(text, indent, *first));
        if self.kind == Kind::TestFailure && self.expression.is_some() && indent == 0 && self.in_expression.is_none() {
            return;
        }
        if self.lines.len() < MESSAGE_LINES {
            self.lines.push(line.to_owned());
        }
        if self.in_expression.is_some() {
            if let Some(expression) = self.expression.as_mut().filter(|so_far| so_far.len() < EXPRESSION_BYTES) {
                expression.push(' ');
                expression.push_str(text);
            }
            return;
        }
        if self.kind != Kind::Uncaught && self.expression.is_none() {
            if let Some(expression) = text.strip_prefix("Expression: ") {
                (self.expression, self.in_expression) = (Some(expression.to_owned()), Some(indent));
                return;
            }
            if text.starts_with("Got exception outside") {
                self.set_stack = Some(SetStack::new(&self.location));
                return;
            }
            if text == "Test threw exception" {
                return;
            }
        }
        self.add_message(text);
    }

    fn add_message(&mut self, mut text: &str) {
        if self.message.is_empty() {
            let wrapper = regex!(r"^(?:LoadError|InitError|On worker [0-9]+|TaskFailedException)(?:: *|$)");
            while let Some(found) = wrapper.find(text) {
                self.initialising |= text.starts_with("InitError");
                text = &text[found.end()..];
            }
            self.relay = rules::relay(text);
        }
        if !text.is_empty() && self.message.len() < MESSAGE_LINES {
            self.message.push(text.to_owned());
        }
    }

    /// Starts again with an exception that the one so far only wraps.
    fn descend(&mut self, line: &str, inner: &str) {
        if !self.message.is_empty() && self.relay.is_none() {
            return;
        }
        self.lines.truncate(3);
        self.lines.push(line.to_owned());
        self.message.clear();
        self.site = None;
        self.thrown_by_getproperty = false;
        self.has_frames = false;
        self.in_stack = false;
        self.add_message(inner);
    }

    fn read_frame(&mut self, text: &str) {
        if let Some(stack) = &mut self.set_stack {
            stack.read(text);
        }
        // A macro's code runs for the package that expanded it, which is in the next frame.
        if text.starts_with('[') {
            self.in_macro = text.contains("] macro expansion");
            self.thrown_by_getproperty |= !self.has_frames && text.starts_with("[1] getproperty");
            self.has_frames = true;
        }
        if !self.in_macro {
            self.locate(text);
        }
    }

    fn locate(&mut self, text: &str) {
        if self.site.is_none() {
            self.site = origin::package(text).map(|name| (name.to_owned(), text.to_owned()));
        }
    }

    pub fn first_line(&self) -> &str {
        self.message.first().map_or("", String::as_str)
    }

    pub fn is_test(&self) -> bool {
        self.kind != Kind::Uncaught
    }

    /// Whether an indented line is more of its message, which may quote anything.
    pub fn is_in_message(&self) -> bool {
        !self.in_stack
    }

    pub fn rank(&self) -> Rank {
        match self.kind {
            Kind::TestFailure => Rank::False,
            _ => match self.reason() {
                Some(reason) if rules::is_machines(reason) => Rank::Machine(reason),
                reason => reason.map_or(Rank::Error, Rank::Specific),
            },
        }
    }

    pub fn says_tests_failed(&self) -> bool {
        matches!(self.relay, Some(Relay::TestSet | Relay::LoneTest))
    }

    /// A test set's own count of its tests.
    pub fn counts(&self) -> Option<Counts> {
        let found = regex!(r"([0-9]+) failed, ([0-9]+) errored").captures(self.first_line())?;
        Some(Counts { failed: found[1].parse().ok()?, errored: found[2].parse().ok()? })
    }

    /// The name of which it says that it is not defined.
    pub fn undefined_name(&self) -> Option<&str> {
        Some(regex!(r"^UndefVarError: `?([^` ]+)`? not defined").captures(self.first_line())?.get(1)?.as_str())
    }

    pub fn ran_a_process(&self) -> bool {
        self.first_line().starts_with("failed process")
    }

    pub fn lost_a_worker(&self) -> bool {
        let lost = regex!(r"^[A-Za-z.]*(?:ProcessExited|TerminatedWorker|WorkerTerminated)Exception");
        lost.is_match(self.first_line())
    }

    /// The signal of which it says that a child died.
    pub fn signal(&self) -> Option<i64> {
        let told = regex!(r"\(received signal: ([0-9]+|KILL)\)|ProcessSignaled\(([0-9]+)\)");
        let found = told.captures(self.first_line())?;
        Some(found.get(1).or(found.get(2))?.as_str().parse().unwrap_or(9))
    }

    /// The most specific reason that the message, or that of a cause, gives.
    pub fn reason(&self) -> Option<Reason> {
        if self.kind == Kind::TestFailure {
            return None;
        }
        let lines = self.message.iter().take(8).chain(&self.causes);
        lines.filter_map(|line| rules::reason(line)).min_by_key(|&reason| rules::precedence(reason))
    }

    /// The rest of the first line of the message that holds `label`.
    pub fn after(&self, label: &str) -> Option<&str> {
        let mut lines = self.message.iter();
        lines.find_map(|line| Some(line.split_once(label)?.1.trim()))
    }

    /// The exception's type and message, normalised.
    pub fn headline(&self) -> String {
        let first = self.first_line();
        let second = self.message.get(1).map_or("", String::as_str);
        let explains = |line: &&String| rules::reason(line).is_some();
        let cause = self.causes.iter().find(explains);
        let text = if let Some(cause) = cause
            && !self.message.iter().any(|line| explains(&line))
        {
            cause.clone()
        } else if first.starts_with("ParseError:") {
            format!("ParseError: {}", self.after(" ── ").unwrap_or_default())
        } else if let Some(why) = self.after("Reason: ")
            && first.contains("InvalidIRError")
        {
            // The first line names the kernel, which differs between the victims of one change.
            format!("InvalidIRError: {why}")
        } else if first.starts_with("PyError") {
            // The first line only shows the call into Python.
            format!("PyError: {second}")
        } else if let Some(expression) = self.expression.as_ref()
            && self.is_about_the_test()
        {
            format!("{first}: {expression}")
        } else if first.ends_with(':') && normalize::message(first).len() < LEAD_IN {
            format!("{first} {second}")
        } else {
            first.to_owned()
        };
        normalize::message(&text)
    }

    /// Whether Test objects to the test itself, with no exception.
    fn is_about_the_test(&self) -> bool {
        ["Unexpected Pass", "Expression evaluated to non-Boolean"].contains(&self.first_line())
    }
}

/// Test prints an expression's further lines as if its first had no margin: a block's body has four spaces
/// or more, and its keywords may have none. `first` is the margin of that first line.
fn continues_expression(text: &str, indent: usize, first: usize) -> bool {
    let is_label = regex!(r"^(?:Evaluated|Expected|Thrown|Message|Context|Value): ").is_match(text);
    let is_keyword = regex!(r"^(?:end|else|elseif|catch|finally)(?-u:\b)").is_match(text);
    !is_label && (indent >= first + 2 || indent < first && is_keyword)
}
