//! One failed call of rustc that cargo did not see fail, as `steps/rustc.sh` reports it.

use serde::Deserialize;

use super::failure;
use super::findings::Findings;
use crate::model::{Failure, without_escapes};

/// Starts a report, and separates its source file, its ending and the lines that rustc printed.
/// It is a printable character, since cargo removes the others.
pub const SEPARATOR: &str = "␟";

const OF_TARGET: &str = "pkgeval: rustc failed on ";
const OF_CRATE: &str = "pkgeval: rustc failed in a call that the crate made";
const ENDING: &str = "pkgeval: rustc ended with ";

/// The output and the signal of one failed call of rustc that cargo did not see fail.
#[derive(Default)]
pub struct Call {
    /// The source file of the test program or example. A call by a build script or a test has none.
    pub target: Option<String>,
    findings: Findings,
    signal: Option<String>,
}

pub fn is_report(line: &[u8]) -> bool {
    regex!(r"^␟[^␟]*␟(?:exit status [0-9]+|SIG[A-Z]+)␟").is_match(&String::from_utf8_lossy(line))
}

/// A report as the lines of a log, which [`Call`] reads.
pub fn render(report: &[u8]) -> String {
    #[derive(Deserialize)]
    struct Diagnostic {
        rendered: String,
    }
    let report = String::from_utf8_lossy(report);
    let mut parts = report.trim_end_matches('\n').split(SEPARATOR).skip(1);
    let (target, ending) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let mut text = if target.is_empty() { format!("{OF_CRATE}\n") } else { format!("{OF_TARGET}{target}\n") };
    for line in parts {
        let line = serde_json::from_str(line).map_or_else(|_| format!("{line}\n"), |one: Diagnostic| one.rendered);
        text.push_str(&without_escapes(&line));
    }
    format!("{}\n{ENDING}{ending}\n", text.trim_end())
}

impl Call {
    pub fn started_by(line: &str) -> Option<Self> {
        let target = line.strip_prefix(OF_TARGET).map(|file| file.trim_start_matches("./").to_owned());
        (target.is_some() || line.ends_with(OF_CRATE)).then(|| Self { target, ..Self::default() })
    }

    /// Says whether this was its last line.
    pub fn read(&mut self, line: &str) -> bool {
        let Some(ending) = line.strip_prefix(ENDING) else {
            self.findings.read(line);
            return false;
        };
        self.signal = ending.starts_with("SIG").then(|| ending.to_owned());
        true
    }

    pub fn failure(&self, owner: &str) -> Failure {
        let findings = &self.findings;
        let death = || Some(failure::death("rustc", self.signal.as_deref()?, owner, &findings.last_lines));
        let cause = findings.exhaustion(owner).or_else(|| findings.compiler_crash()).or_else(death);
        cause.unwrap_or_else(|| findings.of_compiling(owner, true))
    }
}
