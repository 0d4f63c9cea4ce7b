//! Divides a log among the build, single calls of rustc, and the test programs.

use std::collections::{BTreeMap, BTreeSet};

use super::call::Call;
use super::findings::Findings;
use super::libtest::{self, DOC, Ending, Program};
use crate::model::STOP_MARKER;

/// Of crates, calls and programs each.
const MOST: usize = 2000;

/// A bounded record of one log.
#[derive(Default)]
pub struct Record {
    pub build: Findings,
    /// Whether it is read as a step prints it, with cargo's JSON.
    pub is_live: bool,
    /// Whether cargo's JSON has said that all was compiled.
    pub has_built: bool,
    /// The crates that cargo did not find fresh.
    pub compiled: BTreeSet<String>,
    pub calls: Vec<Call>,
    is_in_call: bool,
    pub programs: Vec<Program>,
    is_in_program: bool,
    /// The set of each test program that cargo has built and not yet run, by the name of its file.
    waiting: BTreeMap<String, String>,
    is_stopped: bool,
    /// The crate that the first line of a log of pkgeval's names.
    pub subject: Option<String>,
    /// The status, the reason and the phase in its last line.
    pub footer: Option<[String; 3]>,
}

impl Record {
    pub fn add_compiled(&mut self, name: &str) {
        if self.compiled.len() < MOST {
            self.compiled.insert(name.to_owned());
        }
    }

    pub fn expect(&mut self, executable: &str, set: &str) {
        if self.waiting.len() < MOST {
            self.waiting.insert(executable.to_owned(), set.to_owned());
        }
    }

    pub fn read(&mut self, line: &str) {
        // Crater puts this before all that cargo prints.
        let prefixes = ["[INFO] [stdout]", "[INFO] [stderr]"];
        let bare = prefixes.iter().find_map(|prefix| line.strip_prefix(prefix));
        let line = bare.map_or(line, |line| line.strip_prefix(' ').unwrap_or(line));
        if line.is_empty() || self.read_own(line) || self.is_stopped {
            return;
        }
        if (self.has_built || !self.is_live) && self.start_program(line) {
            return;
        }
        // Another log can hold several calls of cargo.
        let is_foreign = self.is_foreign();
        let is_resting = self.programs.last().is_some_and(|program| program.has_started() && !program.is_running());
        if is_foreign && is_resting && regex!(r"^ +(?:Compiling|Checking) \S+ v[0-9]").is_match(line) {
            self.is_in_program = false;
        }
        let is_libtests =
            || libtest::announcement(line).is_some() || regex!(r"^test (?:result: |.* \.\.\. )").is_match(line);
        if is_foreign && !self.is_in_program && is_libtests() {
            self.add_program(Program::new(String::new(), String::new()));
        }
        if !self.is_in_program {
            self.build.read(line);
        } else if !self.read_ending(line)
            && let Some(program) = self.programs.last_mut()
        {
            program.read(line);
        }
    }

    /// Whether something other than pkgeval has run cargo.
    pub fn is_foreign(&self) -> bool {
        !self.is_live && self.subject.is_none()
    }

    pub fn finish(&mut self) {
        self.programs.last_mut().into_iter().for_each(Program::finish);
    }

    /// Takes the lines that pkgeval has put into the log.
    fn read_own(&mut self, line: &str) -> bool {
        if self.is_in_call {
            self.is_in_call = self.calls.last_mut().is_some_and(|call| !call.read(line));
            return true;
        }
        if !line.contains("pkgeval: ") {
            return false;
        }
        let footer = regex!(
            r"^pkgeval: (pass|fail|crash|killed|skip|blocked)(?: \(([a-z-]+)\))?(?: in phase ([a-z-]+))?(?:,|$)"
        );
        if let Some(call) = Call::started_by(line) {
            self.calls.truncate(MOST - 1);
            self.calls.push(call);
            self.is_in_call = true;
        } else if let Some(header) = regex!(r"^pkgeval: (?:compile|test) (\S+) on ").captures(line) {
            self.subject.get_or_insert_with(|| header[1].to_owned());
        } else if let Some(found) = footer.captures(line) {
            self.footer = Some([1, 2, 3].map(|group| found.get(group).map_or("", |text| text.as_str()).to_owned()));
        } else if line.starts_with(STOP_MARKER) {
            self.is_stopped = true;
        } else {
            return false;
        }
        true
    }

    /// cargo's line follows whatever the last program left unfinished. A test that calls cargo prints such lines
    /// too, but not for a program that is still to come.
    fn start_program(&mut self, line: &str) -> bool {
        let form = regex!(concat!(
            r"^(.*?)(?:     Running (?:(?:unittests ?)?(.*?) ?\((\S*/deps/[^/\s]+)\)|`?(\S*/deps/[^/\s`]+)`?|(\S+\.rs))",
            r"|   Doc-tests [\w-]+)$",
        ));
        let Some(found) = form.captures(line) else { return false };
        let group = |number| found.get(number).map(|text| text.as_str()).filter(|text| !text.is_empty());
        let executable = group(3).or(group(4)).and_then(|path| path.rsplit('/').next());
        let (file, last) = (group(2).or(group(5)), self.programs.last());
        let set = match (executable, self.has_built) {
            (Some(executable), true) => self.waiting.remove(executable),
            (None, true) => {
                let is_due = file.is_none() && self.waiting.is_empty() && last.is_none_or(|last| last.set != DOC);
                is_due.then(|| DOC.to_owned())
            }
            (_, false) => {
                let unhashed = executable.map(|name| name.rsplit_once('-').map_or(name, |(name, _)| name));
                Some(file.or(unhashed).unwrap_or(DOC).to_owned())
            }
        };
        let Some(set) = set else { return false };
        if let Some((program, rest)) = self.programs.last_mut().zip(group(1)) {
            program.read(rest.trim_end());
        }
        self.add_program(Program::new(set, executable.unwrap_or_default().to_owned()));
        true
    }

    fn add_program(&mut self, program: Program) {
        self.finish();
        self.programs.truncate(MOST - 1);
        self.programs.push(program);
        self.is_in_program = true;
    }

    /// Only a program that our cargo ran counts. An old cargo names it after all have run.
    fn read_ending(&mut self, line: &str) -> bool {
        let form = regex!(
            r"^ *process didn't exit successfully: `([^\s`]*).*` \((?:signal: [0-9]+, (SIG[A-Z]+)|exit (?:status|code): ([0-9]+))"
        );
        let Some(found) = form.captures(line) else { return false };
        let name = found[1].rsplit('/').next().unwrap_or_default();
        let is_it = |program: &&mut Program| match program.set == DOC {
            true => name == "rustdoc",
            false => program.executable == name || program.executable.is_empty(),
        };
        let Some(program) = self.programs.iter_mut().rev().find(is_it) else { return false };
        program.has_failed = true;
        program.ending = match (found.get(2), found.get(3)) {
            (Some(signal), _) => Some(Ending::Signal(signal.as_str().to_owned())),
            (None, code) => code.map(|code| Ending::Code(code.as_str().to_owned())),
        };
        true
    }
}
