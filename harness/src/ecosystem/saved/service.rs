//! Takes out of a log's lines what a CI service has added to them.

use std::borrow::Cow;
use std::io;
use std::sync::LazyLock;

use regex::Regex;

use crate::model::without_escapes;

/// What services put before each line, with a sample. Of those that fit as many lines, the first is taken.
#[rustfmt::skip]
pub const PREFIXES: &[(&str, &str)] = &[
    // `gh run view --log`
    (r"^[^\t]*\t[^\t]*\t\x{feff}?TIME(?: |$)", "test (1.10)\tRun tests\t2026-01-02T03:04:05.1234567Z "),
    // GitLab
    (r"^TIME [0-9a-f]{2}[OE](?:[ +]|$)", "2026-01-02T03:04:05.123456Z 01O "),
    // GitHub Actions, Azure Pipelines and `docker logs --timestamps`
    (r"^\x{feff}?TIME(?: |$)", "2026-01-02T03:04:05.1234567Z "),
    // Jenkins and Buildkite
    (r"^\[(?:TIME|CLOCK)\](?: |$)", "[2026-01-02T03:04:05.123Z] "),
    // Jenkins's console
    (r"^CLOCK(?:  | ?$)", "03:04:05  "),
    (r"^CLOCK(?: |$)", "03:04:05 "),
];

/// What is known of the service that wrote a log, if one did.
#[derive(Default)]
pub struct Service {
    prefix: Option<&'static Regex>,
    /// The job that `gh` has named on the lines so far.
    job: Option<String>,
    is_cleaning_up: bool,
}

impl Service {
    /// `is_log` tells whether some text has a language's own lines.
    pub fn of(start: &str, is_log: impl Fn(&str) -> bool) -> Self {
        Self { prefix: prefix_of(start, is_log), ..Self::default() }
    }

    /// Appends to `plain` what the job's own command printed of `line`.
    pub fn clean(&mut self, line: &str, plain: &mut String) -> io::Result<()> {
        let line = without_escapes(line);
        let (prefix, text) =
            line.split_at(self.prefix.and_then(|form| form.find(&line)).map_or(0, |found| found.end()));
        let mut text = Cow::Borrowed(text);
        if let Some((job, _)) = prefix.split_once('\t') {
            self.check_job(job)?;
            // `gh` spells out the escape character.
            text = without_escapes(&text.replace("^[[", "\x1b[")).into_owned().into();
        }
        if !prefix.is_empty() && (text == "Post job cleanup." || text.starts_with("Current runner version: ")) {
            self.is_cleaning_up = text.starts_with("Post");
        }
        if is_services_own(&text) {
            // It is the only trace of a SIGKILL, and this is how a shell tells of one.
            plain.push_str(if regex!(r"(?:exit code|status) 137\.?$").is_match(&text) { "Killed" } else { "" });
        } else if !self.is_cleaning_up {
            // A problem matcher marks a compiler's line so.
            plain.push_str(
                ["##[error]", "##[warning]"].iter().find_map(|mark| text.strip_prefix(mark)).unwrap_or(&text),
            );
        }
        Ok(())
    }

    /// One job's pass would clear another's failure.
    fn check_job(&mut self, job: &str) -> io::Result<()> {
        match self.job.get_or_insert_with(|| job.to_owned()) {
            first if first == job => Ok(()),
            first => Err(io::Error::new(
                io::ErrorKind::InvalidData,
                format!("it holds several jobs, `{first}` and `{job}`: save each with `gh run view --log --job ID`"),
            )),
        }
    }
}

fn prefixes() -> &'static [Regex] {
    static COMPILED: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        let compile = |(pattern, _): &(&str, _)| {
            let pattern = pattern.replace("TIME", r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ]CLOCK(?:Z|[-+][0-9:]{4,5}| UTC)?");
            Regex::new(&pattern.replace("CLOCK", r"[0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?")).expect("a valid pattern")
        };
        PREFIXES.iter().map(compile).collect()
    });
    &COMPILED
}

/// The prefix that a service has put on the lines. A package's own logger may print times too, but then
/// the language's lines have none.
fn prefix_of(start: &str, is_log: impl Fn(&str) -> bool) -> Option<&'static Regex> {
    // Most logs stop here, after one pass.
    let times = regex!(r":[0-9]{2}:[0-9]{2}").find_iter(start).count();
    if 16 * times < memchr::memchr_iter(b'\n', start.as_bytes()).count() {
        return None;
    }
    // The piece may end inside its last line's prefix.
    let whole = start.rsplit_once('\n').map_or(start, |(whole, _)| whole);
    let lines = Vec::from_iter(whole.lines().filter(|line| !line.is_empty() && !is_services_own(line)));
    let count = |prefix: &Regex| lines.iter().filter(|line| prefix.is_match(line)).count();
    let (count, prefix) =
        prefixes().iter().rev().map(|prefix| (count(prefix), prefix)).max_by_key(|(count, _)| *count)?;
    if count == 0 || 4 * count < lines.len() || start.starts_with("pkgeval: ") {
        return None;
    }
    let others = Vec::from_iter(lines.iter().copied().filter(|line| !prefix.is_match(line)));
    (50 * others.len() < lines.len() || !is_log(&others.join("\n"))).then_some(prefix)
}

/// A line of GitHub Actions, Jenkins or Buildkite. Jenkins's last one looks like an error of Julia's.
fn is_services_own(line: &str) -> bool {
    regex!(concat!(
        r"^(?:##\[(?:(?:end)?group|debug|command|section)\]|##\[error\]Process completed with exit code ",
        r"|\[Pipeline\] |Started by (?:user|timer|upstream|an SCM)|ERROR: script returned exit code [0-9]+$",
        r"|Build step '.*' marked build as failure$|Finished: (?:SUCCESS|FAILURE|UNSTABLE|ABORTED)$",
        r"|~~~ [A-Z]|\^\^\^ \+\+\+$|🚨 Error: The command exited with status |user command error: exit status ",
        r"|ERROR: Job failed: (?:exit (?:code|status) |command terminated ))",
    ))
    .is_match(line)
}
