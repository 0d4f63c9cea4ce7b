//! A crash as the log tells it, and the failure that it amounts to.

use super::frames::Backtrace;
use super::{assertion, cause, normalize, rules};
use crate::ecosystem::{native, wording};
use crate::model::{Failure, Reason};

/// What a process said before it died.
#[derive(Debug, Clone)]
pub struct FatalMessage {
    /// The number of the line.
    pub at: u64,
    /// The number of the last line at which a banner can still belong to these words.
    pub reach: u64,
    pub reason: Reason,
    pub line: String,
    /// The part of the line that names the trouble.
    pub gist: String,
    /// The rule that LLVM's verifier had just found broken.
    pub broken_rule: Option<String>,
    /// Whether the process may end after them with a plain exit code.
    pub exits: bool,
    pub on_worker: bool,
}

/// A fatal signal, with whichever of its traces the log has.
#[derive(Debug, Clone, Default)]
pub struct Crash {
    /// The numbers of its first line and of its last.
    pub at: u64,
    pub end: u64,
    /// The banner has it from Julia 1.9.
    pub pid: Option<u64>,
    /// The first line of the first crash of the same process.
    pub process: u64,
    /// Distributed relayed it.
    pub on_worker: bool,
    /// The handler printed its last line, after which the process dies.
    pub finished: bool,
    pub signal: Option<Signal>,
    pub banner: Option<String>,
    pub words: Option<FatalMessage>,
    pub trace: Backtrace,
}

/// A signal that a process gets for its own fault.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Signal {
    /// On Linux.
    number: i64,
    name: &'static str,
    reason: Reason,
}

impl Signal {
    const ALL: [Self; 7] = [
        Self::new(4, "Illegal instruction", Reason::IllegalInstruction),
        Self::new(5, "Trace/breakpoint trap", Reason::IllegalInstruction),
        Self::new(6, "Abort", Reason::Abort),
        Self::new(7, "Bus error", Reason::Segfault),
        Self::new(8, "Floating point exception", Reason::Abort),
        Self::new(11, "Segmentation fault", Reason::Segfault),
        Self::new(31, "Bad system call", Reason::Abort),
    ];

    const fn new(number: i64, name: &'static str, reason: Reason) -> Self {
        Self { number, name, reason }
    }

    pub fn numbered(number: i64) -> Option<Self> {
        Self::ALL.into_iter().find(|signal| signal.number == number)
    }

    /// Reads the number, since the C library translates the name.
    pub fn number_in(banner: &str) -> Option<i64> {
        regex!(r"signal \(?([0-9]+)").captures(banner)?[1].parse().ok()
    }

    /// Whether this is how a process dies after `words`.
    pub fn follows(self, words: &FatalMessage) -> bool {
        match words.reason {
            Reason::IllegalInstruction | Reason::GcCorruption | Reason::Codegen | Reason::MemoryLimit => true,
            _ => self.number == 6,
        }
    }
}

impl Crash {
    /// Whether the process may have ended with a plain exit code.
    pub fn exits(&self) -> bool {
        self.words.as_ref().is_some_and(|words| words.exits)
    }

    pub fn failure(&self, subject: &str) -> Failure {
        let words = self.words.as_ref();
        if let Some(words) = words.filter(|words| rules::is_machines(words.reason)) {
            let evidence = normalize::evidence([&words.line].into_iter().chain(&self.banner).chain(self.trace.lines()));
            let signature = cause::signed(wording::limit(words.reason), subject);
            return Failure { evidence, ..Failure::new(words.reason, signature) };
        }
        let assertion = words.and_then(|words| native::failed_assertion(&words.line));
        let (reason, (what, place)) = match (&assertion, words) {
            // One assertion guards all of the verifier's rules.
            (_, Some(FatalMessage { broken_rule: Some(rule), .. })) => {
                (Reason::Codegen, (format!("Invalid LLVM IR: {}", llvm_message(rule)), String::new()))
            }
            (Some(assertion), _) => {
                (assertion::reason(assertion, &self.trace), assertion::describe(assertion, &self.trace))
            }
            // LLVM names its own trouble, and its frames only say that it gave up.
            (None, Some(words)) if words.exits => (words.reason, (llvm_message(&words.gist), String::new())),
            (None, Some(words)) => (words.reason, (normalize::message(&words.gist), self.trace.describe(subject))),
            (None, None) => {
                let name = self.signal.map_or("Crash", |signal| signal.name);
                (self.bare_reason(), (name.to_owned(), self.trace.describe(subject)))
            }
        };
        let said = words
            .into_iter()
            .flat_map(|words| words.broken_rule.iter().filter(|&rule| *rule != words.line).chain([&words.line]));
        let lines = said.chain(&self.banner);
        Failure {
            evidence: normalize::evidence(lines.chain(self.trace.lines())),
            frames: self.trace.names(),
            thrown_in: self.trace.package().filter(|&name| name != subject).map(str::to_owned),
            assertion,
            ..Failure::new(reason, normalize::signature(&what, &place))
        }
    }

    fn bare_reason(&self) -> Reason {
        let collector = regex!(r"^_?(?:jl_)?gc_(?:mark|try_|sweep|scan|setmark|queue|collect|read_stack)|^sweep_");
        let mut top = self.trace.meaningful().take(3);
        if top.any(|frame| collector.is_match(&frame.name())) {
            return Reason::GcCorruption;
        }
        self.signal.map_or(Reason::Abort, |signal| signal.reason)
    }
}

/// LLVM numbers the values and nodes that it prints.
fn llvm_message(text: &str) -> String {
    normalize::message(&regex!(r"(?-u:\b)t[0-9]+(?-u:\b)|%[0-9]+").replace_all(text, "_"))
}

/// An exception inside the compiler. Julia prints it and carries on with slower code.
#[derive(Debug, Clone, Default)]
pub struct InternalError {
    /// The announcement and the lines up to the backtrace.
    pub lines: Vec<String>,
    pub trace: Backtrace,
}

impl InternalError {
    /// Takes `line` if it is still part of the report.
    pub fn read(&mut self, line: &str) -> bool {
        if self.trace.read(line) {
            return true;
        }
        let wanted = !self.trace.printed && self.lines.len() < 5 && !self.overflowed();
        if wanted {
            self.lines.push(line.to_owned());
        }
        wanted
    }

    /// Tells the runtime's report from a test that prints its first line.
    pub fn is_real(&self) -> bool {
        self.trace.printed || self.overflowed()
    }

    fn overflowed(&self) -> bool {
        let advice = "This might be caused by recursion over very long tuples";
        self.lines.iter().any(|line| line.starts_with(advice))
    }

    pub fn failure(&self) -> Failure {
        let (what, place) =
            if self.overflowed() {
                // The stack is arbitrary, so only the function under inference tells two apart.
                let text = self.lines.join(" ");
                let function = regex!(r"inference of ([^ ][^( ]*)").captures(&text);
                let function = function.map(|found| normalize::code(&found[1])).unwrap_or_default();
                (format!("stack overflow in type inference of {function}"), String::new())
            } else {
                // An exception's fields hold the package's types, but the bug is the compiler's.
                let thrown =
                    self.lines.iter().skip(1).rev().find_map(|line| {
                        regex!(r#"^ErrorException\("[^"]*|^[A-Za-z.]*(?:Error|Exception)"#).find(line)
                    });
                let what = thrown.map_or("exception", |found| found.as_str());
                let what = what.trim_start_matches("ErrorException(\"");
                (normalize::message(what), self.place())
            };
        let signature = normalize::signature(&format!("Internal error: {what}"), &place);
        Failure {
            evidence: normalize::evidence(self.lines.iter().chain(self.trace.lines())),
            frames: self.trace.names(),
            ..Failure::new(Reason::Internal, signature)
        }
    }

    /// The compiler's innermost functions, past those that only throw.
    fn place(&self) -> String {
        let thrower = regex!(r"error|throw|^jl_f_|_check(?:ed)?$|^[gs]et(?:index|property)!?$|^iterate$|^#+$");
        let mut names: Vec<_> = self.trace.meaningful().map(|frame| frame.name()).collect();
        names.retain(|name| !thrower.is_match(name));
        names.dedup();
        names.truncate(2);
        if names.is_empty() {
            return String::new();
        }
        format!(" in {}", names.join(" < "))
    }
}
