//! One exception or failed test as Julia prints it: a message, then a stack trace.

use super::rules::{self, Relay};
use super::{normalize, origin};
use crate::model::Reason;

const MESSAGE_LINES: usize = 16;
/// A message may be followed by this many lines, such as method candidates, before its stack.
const PATIENCE: u64 = 200;
/// A first line this short that ends in a colon only leads in to the second.
const LEAD_IN: usize = 24;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Uncaught,
    TestFailure,
    TestError,
}

/// What a tool such as a linker said shortly before an exception.
#[derive(Debug, Clone)]
pub struct Complaint {
    pub at: u64,
    pub reason: Reason,
    pub line: String,
    pub gist: String,
}

#[derive(Debug, Clone)]
pub struct Report {
    pub kind: Kind,
    /// The numbers of its first line and of its last.
    pub at: u64,
    pub end: u64,
    /// How many of its kind came before it.
    pub ordinal: u64,
    /// It was inside a log message's box, so the process that printed it went on.
    pub quoted: bool,
    /// The first lines, as printed.
    pub lines: Vec<String>,
    /// The innermost exception's message, without the wrappers that only say where it passed.
    pub message: Vec<String>,
    /// The messages of the exceptions during whose handling it was thrown.
    pub causes: Vec<String>,
    /// The expression of a test.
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
    pub complaint: Option<Complaint>,
    /// A stack or a source location followed the message, as it does when Julia prints one.
    pub traced: bool,
    /// How far the line with the test's expression was indented, while more of it may follow.
    in_expression: Option<usize>,
    in_stack: bool,
    in_macro: bool,
}

impl Report {
    /// `text` is the start of an uncaught exception's message, or the location of a test.
    pub fn new(kind: Kind, at: u64, line: &str, text: &str) -> Self {
        let mut report = Self {
            kind,
            at,
            end: at,
            ordinal: 0,
            quoted: false,
            lines: vec![line.to_owned()],
            message: Vec::new(),
            causes: Vec::new(),
            expression: None,
            tested: None,
            site: None,
            relay: None,
            initialising: false,
            precompiling: false,
            complaint: None,
            traced: false,
            in_expression: None,
            in_stack: false,
            in_macro: false,
        };
        match kind {
            Kind::Uncaught => report.add_message(text),
            _ => report.tested = origin::package(text).map(str::to_owned),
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
        // `Evaluated:` is indented by one more than `Expression:`, and a block's lines by two or more.
        self.in_expression.take_if(|first| indent < *first + 2 && !regex!(r"^(end|else)\b").is_match(text));
        if self.kind == Kind::TestFailure && self.expression.is_some() && indent == 0 && self.in_expression.is_none() {
            return;
        }
        if self.lines.len() < MESSAGE_LINES {
            self.lines.push(line.to_owned());
        }
        if self.in_expression.is_some() {
            return;
        }
        if self.kind != Kind::Uncaught && self.expression.is_none() {
            if let Some(expression) = text.strip_prefix("Expression: ") {
                (self.expression, self.in_expression) = (Some(expression.to_owned()), Some(indent));
                return;
            }
            if text == "Test threw exception" || text.starts_with("Got exception outside") {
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
        self.in_stack = false;
        self.add_message(inner);
    }

    fn read_frame(&mut self, text: &str) {
        // A macro's code runs for the package that expanded it, which is in the next frame.
        if text.starts_with('[') {
            self.in_macro = text.contains("] macro expansion");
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

    /// The most specific reason that the message, or that of a cause, gives.
    pub fn reason(&self) -> Option<Reason> {
        if self.kind == Kind::TestFailure {
            return None;
        }
        let lines = self.message.iter().take(8).chain(&self.causes);
        lines.filter_map(|line| rules::reason(line)).min()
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
        let text = if let Some(cause) = cause.filter(|_| !self.message.iter().any(|line| explains(&line))) {
            cause.clone()
        } else if first.starts_with("ParseError:") {
            format!("ParseError: {}", self.after(" ── ").unwrap_or_default())
        } else if let Some(why) = self.after("Reason: ").filter(|_| first.contains("InvalidIRError")) {
            // The first line names the kernel, which differs between the victims of one change.
            format!("InvalidIRError: {why}")
        } else if first.starts_with("PyError") {
            // The first line only shows the call into Python.
            format!("PyError: {second}")
        } else if let Some(expression) = self.expression.as_ref().filter(|_| self.is_about_the_test()) {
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
