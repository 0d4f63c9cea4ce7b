//! Joins what the driver counted of a package's tests with what the log says of those that failed.
//!
//! The journal knows which tests ran, also where the tests hide their output. The log knows why they failed,
//! also in workers and in test sets of other kinds. `driver/tests.jl` describes the journal's lines.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::ecosystem::julia::log::{Classification, LoggedTest};
use crate::ecosystem::wording;
use crate::model::{EarlyStop, FailedTest, Failure, Phase, Reason, Status, TestResults, TestRun};

/// The journal's name among a step's results.
pub const FILE: &str = "journal";

#[derive(Default)]
struct Journal {
    ran: BTreeMap<String, u64>,
    sets: BTreeMap<String, u64>,
    /// By test, and then set.
    failed: BTreeMap<(String, String), u64>,
    /// Each with the place of its set.
    stops: Vec<(String, EarlyStop)>,
    /// Where the script ended, and the last test before that.
    place: Option<String>,
    last: Option<TestRun>,
    has_ended: bool,
}

/// `folder` is the package's in the container, and `source` stands for its content. A script that calls `exit`
/// never `has_returned`.
pub fn test_results(
    text: &str,
    log: &Classification,
    has_returned: bool,
    package: &str,
    folder: &str,
    source: Option<String>,
) -> TestResults {
    let name = |location: &str| test_name(location, folder);
    let journal = Journal::read(text, &name);
    let (outside, inside): (Vec<_>, Vec<_>) = log.tests.iter().partition(|test| test.outside_test);
    let failed = journal.failed_tests(&inside, package, &name);
    let mut stops = journal.stops_in_sets(&outside, package, &name);
    if let Some(failure) = log.outcome.failure() {
        let (file, line) = journal.place.as_deref().map(split).unwrap_or_default();
        let follows_from_tests = log.uncaught.is_none() && failure.reason.status() == Status::Fail;
        let failure =
            if follows_from_tests && !(failed.is_empty() && stops.is_empty()) { None } else { Some(failure.clone()) };
        stops.push(EarlyStop { file, line, after: journal.last.clone(), failure, ..EarlyStop::default() });
    } else if !has_returned {
        let failure = Some(unprinted(Reason::TestFailures, "The tests exited before their end", package));
        stops.push(EarlyStop { after: journal.last.clone(), failure, ..EarlyStop::default() });
    }

    let mut passes = journal.ran.clone();
    for test in &failed {
        passes.entry(test.test.clone()).and_modify(|runs| *runs = runs.saturating_sub(test.count));
    }
    let ran = if log.outcome.failure().is_some() { journal.ran } else { BTreeMap::new() };
    TestResults { source, passed: passes.values().sum(), sets: journal.sets, ran, failed, stops }
}

impl Journal {
    /// The code under test can write there too, so any line may be anything.
    fn read(text: &str, name: &dyn Fn(&str) -> String) -> Self {
        let (mut journal, mut runs, mut failures) = (Self::default(), HashMap::new(), HashMap::new());
        for line in text.lines() {
            let fields = Vec::from_iter(line.split('\t'));
            let Some(count) = fields.get(1).and_then(|count| count.parse::<u32>().ok()).map(u64::from) else {
                continue;
            };
            let run = |test: &str| (!test.is_empty()).then(|| TestRun { test: name(test), number: Some(count) });
            match (fields[0], &fields[2..]) {
                ("test", &[location]) => {
                    runs.insert(location, count);
                    if !journal.has_ended {
                        journal.last = Some(TestRun { test: name(location), number: None });
                    }
                }
                ("set", &[set]) => drop(journal.sets.insert(set.to_owned(), count)),
                ("failed", &[location, set]) => drop(failures.insert((location, set), count)),
                ("stop", &[after, place, set]) if journal.stops.len() < TestResults::MOST_NAMES => {
                    let (set, place) = (set.to_owned(), name(place));
                    let stop = EarlyStop { set, file: split(&place).0, after: run(after), ..EarlyStop::default() };
                    journal.stops.push((place, stop));
                }
                ("thrown", &[after, place]) => {
                    journal.place = (!place.is_empty()).then(|| name(place));
                    (journal.last, journal.has_ended) = (run(after), true);
                }
                ("end", &[after]) if !journal.has_ended => (journal.last, journal.has_ended) = (run(after), true),
                _ => {}
            }
        }
        // Several locations can have one name.
        for (location, count) in runs {
            *journal.ran.entry(name(location)).or_default() += count;
        }
        for ((location, set), count) in failures {
            *journal.failed.entry((name(location), set.to_owned())).or_default() += count;
        }
        journal
    }

    /// In the order of the log, and then those that it does not show.
    fn failed_tests(&self, logged: &[&LoggedTest], package: &str, name: &dyn Fn(&str) -> String) -> Vec<FailedTest> {
        let logged = Logged::new(logged, name);
        let counted = self.failed.iter().map(|((test, set), &count)| match logged.find(test, set) {
            Some((place, report)) => (place, failed_test(set, test, count, report)),
            None => {
                let failure = unprinted(Reason::TestFailures, &format!("The test at {test} failed"), package);
                (usize::MAX, FailedTest { set: set.clone(), test: test.clone(), expression: None, count, failure })
            }
        });
        let known: HashSet<_> = self.failed.keys().map(|(test, _)| test).collect();
        let others = logged.reports.iter().enumerate().filter(|(_, (test, _))| !known.contains(test));
        let others =
            others.map(|(place, (test, report))| (place, failed_test(&report.set, test, report.count, report)));
        let mut failed = Vec::from_iter(counted.chain(others));
        failed.sort_by_key(|(place, _)| *place);
        failed.into_iter().map(|(_, test)| test).take(TestResults::MOST_NAMES).collect()
    }

    fn stops_in_sets(&self, logged: &[&LoggedTest], package: &str, name: &dyn Fn(&str) -> String) -> Vec<EarlyStop> {
        let logged = Logged::new(logged, name);
        let counted = self.stops.iter().map(|(place, stop)| match logged.find(place, &stop.set) {
            Some((_, report)) => as_reported(stop.clone(), report),
            None => {
                let failure = unprinted(Reason::TestErrors, &format!("The test set at {place} threw"), package);
                EarlyStop { failure: Some(failure), ..stop.clone() }
            }
        });
        let known: HashSet<_> = self.stops.iter().map(|(place, _)| place).collect();
        let others = logged.reports.iter().filter(|(place, _)| !known.contains(place)).map(|(place, report)| {
            as_reported(EarlyStop { set: report.set.clone(), file: split(place).0, ..EarlyStop::default() }, report)
        });
        counted.chain(others).collect()
    }
}

/// A log's reports, each with the name of its location.
struct Logged<'a> {
    reports: Vec<(String, &'a LoggedTest)>,
    /// The place of the first report of each test, and of each test in each set.
    first: HashMap<(String, Option<&'a str>), usize>,
}

impl<'a> Logged<'a> {
    fn new(logged: &[&'a LoggedTest], name: &dyn Fn(&str) -> String) -> Self {
        let reports = Vec::from_iter(logged.iter().map(|&report| (name(&report.location), report)));
        let mut first = HashMap::new();
        for (place, (test, report)) in reports.iter().enumerate() {
            for set in [Some(report.set.as_str()), None] {
                first.entry((test.clone(), set)).or_insert(place);
            }
        }
        Self { reports, first }
    }

    fn find(&self, test: &str, set: &'a str) -> Option<(usize, &'a LoggedTest)> {
        let place = *[Some(set), None].into_iter().find_map(|set| self.first.get(&(test.to_owned(), set)))?;
        Some((place, self.reports[place].1))
    }
}

fn failed_test(set: &str, test: &str, count: u64, report: &LoggedTest) -> FailedTest {
    let (expression, failure) = (report.expression.clone(), report.failure.clone());
    FailedTest { set: set.to_owned(), test: test.to_owned(), expression, count, failure }
}

fn as_reported(stop: EarlyStop, report: &LoggedTest) -> EarlyStop {
    let (line, places) = report.statement.clone().map(|statement| (statement.line, statement.inner_places)).unzip();
    EarlyStop { line, inner_places: places.unwrap_or_default(), failure: Some(report.failure.clone()), ..stop }
}

fn unprinted(reason: Reason, what: &str, package: &str) -> Failure {
    Failure { phase: Some(Phase::Test), ..Failure::new(reason, wording::signature(what, &format!(" (in {package})"))) }
}

/// A location without what differs between two compilers or two runs.
fn test_name(location: &str, folder: &str) -> String {
    if let Some(own) = location.strip_prefix(folder).and_then(|rest| rest.strip_prefix('/')) {
        return own.to_owned();
    }
    // The two sides may have two versions of a dependency.
    if let Some(found) = regex!(r"/packages/([^/]+)/[A-Za-z0-9]{4,5}/(.+):[0-9]+$").captures(location) {
        return format!("{}/{}", &found[1], &found[2]);
    }
    match regex!(r"/stdlib/v[0-9.]+/(.+):[0-9]+$").captures(location) {
        // Macros such as `@test_warn` make tests at lines of their own, which move with every release.
        Some(found) => found[1].to_owned(),
        None => regex!(r"^.*/|jl_[A-Za-z0-9]{6,}").replace_all(location, "").into_owned(),
    }
}

fn split(place: &str) -> (Option<String>, Option<u32>) {
    match place.rsplit_once(':') {
        Some((file, line)) => (Some(file.to_owned()), line.parse().ok()),
        None => (Some(place.to_owned()), None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Outcome;

    #[test]
    fn a_name_holds_nothing_that_changes_with_the_compiler_or_the_run() {
        for (location, name) in [
            ("/d/packages/App/Ab1cD/test/runtests.jl:3", "test/runtests.jl:3"),
            ("/d/packages/Aqua/Xy9zW/src/exports.jl:40", "Aqua/src/exports.jl"),
            ("/opt/share/julia/stdlib/v1.10/Test/src/Test.jl:860", "Test/src/Test.jl"),
            ("/tmp/jl_aB3xYz/made.jl:2", "made.jl:2"),
        ] {
            assert_eq!(test_name(location, "/d/packages/App/Ab1cD"), name);
        }
    }

    #[test]
    fn a_failure_that_is_never_printed_still_counts_and_a_killed_process_keeps_what_it_ran() {
        let journal =
            "test\t1\t/p/t.jl:1\nset\t1\ta\ntest\t2\t/p/t.jl:1\nset\t2\ta\nfailed\t1\t/p/t.jl:1\ta\ntest\tx\n";
        let outcome: Outcome = Failure::new(Reason::TimeLimit, "Ran out of time").into();
        let log = Classification { outcome, survived: Vec::new(), tests: Vec::new(), uncaught: None };
        let results = test_results(journal, &log, false, "App", "/p", None);
        assert_eq!((results.passed, results.sets["a"], results.failed[0].title()), (1, 2, "a: t.jl:1".to_owned()));
        assert_eq!(results.stops[0].after, Some(TestRun { test: "t.jl:1".to_owned(), number: None }));
        assert_eq!(results.stops[0].failure.as_ref(), log.outcome.failure());
    }
}
