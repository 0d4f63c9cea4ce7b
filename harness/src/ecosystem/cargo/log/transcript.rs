//! Separates cargo's JSON messages from the text around them.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::call;
use super::findings::Diagnostic;
use super::record::Record;
use crate::ecosystem::lines::Lines;

/// A longer line is passed on as text.
const LONGEST_MESSAGE: usize = 4 << 20;

#[derive(Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
enum Report {
    CompilerMessage { package_id: String, message: RustcMessage },
    CompilerArtifact { package_id: String, fresh: bool, target: Target, profile: Profile, executable: Option<PathBuf> },
    BuildScriptExecuted {},
    BuildFinished { success: bool },
}

#[derive(Deserialize)]
struct Target {
    src_path: PathBuf,
}

#[derive(Deserialize)]
struct Profile {
    test: bool,
}

#[derive(Deserialize)]
struct RustcMessage {
    level: String,
    message: String,
    code: Option<Code>,
    rendered: Option<String>,
}

#[derive(Deserialize)]
struct Code {
    code: String,
}

/// Reads one log as it arrives, in bounded memory.
#[derive(Default)]
pub struct Transcript {
    /// The unfinished line, if it may be a message.
    held: Vec<u8>,
    is_within_text: bool,
    /// After that, JSON is what the tests print.
    has_built: bool,
    /// Whether cargo only compiles, perhaps in several calls.
    runs_no_tests: bool,
    lines: Lines,
    record: Record,
    /// The folder of the crate whose tests these are.
    folder: PathBuf,
}

impl Transcript {
    /// For the output of a step that runs no tests.
    pub fn without_tests() -> Self {
        Self { runs_no_tests: true, ..Self::of_crate_in(PathBuf::new()) }
    }

    /// For the output of a step that does.
    pub fn of_crate_in(folder: PathBuf) -> Self {
        let mut transcript = Self { folder, ..Self::default() };
        transcript.record.is_live = true;
        transcript
    }

    /// Takes the next bytes, which may be cut anywhere, and gives `log` what a person should read.
    pub fn feed(&mut self, bytes: &[u8], log: &mut dyn FnMut(&[u8])) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let ends_line = piece.ends_with(b"\n");
            let may_be_message = !self.is_within_text && !self.has_built && piece[0] == b'{';
            if self.held.is_empty() && !may_be_message && piece[0] != call::SEPARATOR.as_bytes()[0] {
                self.pass_on(piece, log);
            } else {
                self.held.extend_from_slice(piece);
                if ends_line || self.held.len() > LONGEST_MESSAGE {
                    self.release(log);
                }
            }
            self.is_within_text = !ends_line;
        }
    }

    /// `reports` are those of the calls of rustc that the crate made. The log lacks them if the step was killed.
    pub fn finish<'a>(mut self, reports: impl IntoIterator<Item = &'a str>) -> Record {
        self.release(&mut |_| {});
        self.lines.flush(|line| self.record.read(line));
        for report in reports {
            self.pass_on(call::render(report.as_bytes()).as_bytes(), &mut |_| {});
        }
        self.record.finish();
        self.record
    }

    fn release(&mut self, log: &mut dyn FnMut(&[u8])) {
        let line = std::mem::take(&mut self.held);
        if call::is_report(&line) {
            return self.pass_on(call::render(&line).as_bytes(), log);
        }
        match serde_json::from_slice(&line) {
            Ok(Report::CompilerMessage { package_id, message: RustcMessage { level, message, code, rendered } }) => {
                if level.starts_with("error") {
                    let (code, package) = (code.map(|code| code.code), Some(name(&package_id).to_owned()));
                    self.record.build.add_error(Diagnostic { code, message, package });
                }
                self.pass_on(rendered.unwrap_or_default().as_bytes(), log);
            }
            Ok(Report::CompilerArtifact { package_id, fresh, target, profile, executable }) => {
                if !fresh {
                    self.record.add_compiled(name(&package_id));
                }
                let file = target.src_path.strip_prefix(&self.folder).unwrap_or(&target.src_path);
                let program = executable.as_deref().and_then(Path::file_name);
                if let (Some(program), true) = (program, profile.test) {
                    self.record.expect(&program.to_string_lossy(), &PathBuf::from_iter(file).to_string_lossy());
                }
            }
            Ok(Report::BuildScriptExecuted {}) => {}
            Ok(Report::BuildFinished { .. }) if self.runs_no_tests => {}
            Ok(Report::BuildFinished { success }) => {
                self.has_built = true;
                self.record.has_built = success;
            }
            Err(_) => self.pass_on(&line, log),
        }
    }

    fn pass_on(&mut self, text: &[u8], log: &mut dyn FnMut(&[u8])) {
        log(text);
        self.lines.feed(text, |line| self.record.read(line));
    }
}

/// An id is `NAME VERSION (SOURCE)` before cargo 1.77, and then `SOURCE#NAME@VERSION`, or
/// `SOURCE/NAME#VERSION`.
fn name(id: &str) -> &str {
    let forms = regex!(r"^([\w-]+) |#([\w-]+)@|/([\w-]+)(?:\?[^#]*)?#[0-9]");
    forms.captures(id).and_then(|found| found.iter().skip(1).flatten().next()).map_or(id, |name| name.as_str())
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_form_of_an_id_gives_the_name() {
        for id in
            ["a-b 1.0.0 (path+file:///c)", "registry+https://example.org/c#a-b@1.0.0", "git+file:///c/a-b?rev=d#1.0.0"]
        {
            assert_eq!(super::name(id), "a-b");
        }
    }
}
