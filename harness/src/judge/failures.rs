//! Which failures one result has that another lacks: crashes, tests, early stops, and failing at all.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::LazyLock;

use super::standing::{Standing, standing};
use super::test_diff::TestDiff;
use crate::model::{EarlyStop, Failure, Key, NewFailure, Observation, Outcome, Phase, Reason, Status, TestResults};

/// What makes a failure the same one in another attempt.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FailureId {
    Crash { signature: String },
    Test { name: String },
    Other { signature: String },
}

/// A failure of one result that another lacks.
pub struct Difference<'a> {
    pub id: FailureId,
    pub failure: Cow<'a, Failure>,
    /// The test, with its set.
    pub test: Option<String>,
    /// For a crash: the step that had it, if that is one which the package's own step needs.
    pub step: Option<Key>,
}

impl<'a> Difference<'a> {
    fn of(failure: Cow<'a, Failure>) -> Self {
        let signature = failure.signature.clone();
        let id = match failure.reason.status() {
            Status::Crash => FailureId::Crash { signature },
            _ => FailureId::Other { signature },
        };
        Self { id, failure, test: None, step: None }
    }
}

/// What is wrong with `candidate` and was right with `baseline`, crashes first.
pub fn new_failures<'a>(baseline: &'a Observation, candidate: &'a Observation) -> Vec<Difference<'a>> {
    use Standing::*;
    let (before, after) = (baseline.own_outcome(), candidate.own_outcome());
    let worked = match (standing(before), standing(after)) {
        (Unseen, _) | (_, Unseen) => return Vec::new(),
        (standing, _) => matches!(standing, Works | Loads),
    };
    if let Some(why) = candidate.ruled_out.as_ref()
        && worked
    {
        let failure = Failure { phase: Some(Phase::Resolve), ..Failure::new(Reason::Unresolvable, why) };
        return vec![Difference::of(Cow::Owned(failure))];
    }

    let old_crashes: HashSet<_> = baseline.crashes().map(|(crash, _)| &crash.signature).collect();
    let has_run = standing(before) != Unsupported;
    let is_new = |crash: &Failure| !old_crashes.contains(&crash.signature) && (has_run || is_the_compilers(crash));
    let crashes = candidate.crashes().filter(|(crash, _)| is_new(crash));
    let mut found =
        Vec::from_iter(crashes.map(|(crash, step)| Difference { step, ..Difference::of(Cow::Borrowed(crash)) }));
    let (Some(failure), true) = (after.failure(), has_run) else {
        found.extend(early_exits(baseline, candidate).into_iter().map(|exit| Difference::of(Cow::Borrowed(exit))));
        return distinct(found);
    };

    let mut in_tests = Vec::new();
    static NO_TESTS: LazyLock<TestResults> = LazyLock::new(TestResults::default);
    if let Some(tests) = candidate.tests.as_deref()
        && let Some(old) = baseline.tests.as_deref().or(worked.then_some(&*NO_TESTS))
    {
        let diff = TestDiff::new(old, worked, tests);
        in_tests.extend(diff.failed().into_iter().map(|test| Difference {
            id: FailureId::Test { name: test.test.clone() },
            failure: Cow::Borrowed(&test.failure),
            test: Some(test.title()),
            step: None,
        }));
        let stops = diff.stops().into_iter().filter_map(|stop| stop.failure.as_ref());
        in_tests.extend(stops.map(|failure| Difference::of(Cow::Borrowed(failure))));
    }
    if in_tests.is_empty() && (worked || fails_earlier(before, after)) {
        found.push(Difference::of(Cow::Borrowed(failure)));
    }
    found.extend(in_tests);
    distinct(found)
}

/// Any other crash may be the package's own doing, and takes a baseline to tell.
fn is_the_compilers(crash: &Failure) -> bool {
    use Reason::*;
    matches!(crash.reason, LlvmAssertion | RuntimeAssertion | Codegen | Internal | GcCorruption)
}

/// Where a candidate that passes has exited with 0 in mid-run. Tests that end by exiting do so on both sides.
fn early_exits<'a>(baseline: &Observation, candidate: &'a Observation) -> Vec<&'a Failure> {
    let Some((old, new)) = baseline.tests.as_deref().zip(candidate.tests.as_deref()) else { return Vec::new() };
    let is_new = |stop: &&EarlyStop| {
        let runs = |tests: &TestResults| match stop.set.as_str() {
            "" => tests.runs(),
            set => tests.runs_in(set),
        };
        let exits_too = |other: &EarlyStop| other.set == stop.set && other.signature() == stop.signature();
        runs(old) > runs(new) && !old.stops.iter().any(exits_too)
    };
    new.stops.iter().filter(is_new).filter_map(|stop| stop.failure.as_ref()).collect()
}

fn distinct(mut found: Vec<Difference<'_>>) -> Vec<Difference<'_>> {
    let mut seen = HashSet::new();
    found.retain(|one| seen.insert((one.id.clone(), one.test.clone())));
    found
}

/// A package's phases are in the order in which it goes through them, and its dependencies' come before them all.
fn fails_earlier(before: &Outcome, after: &Outcome) -> bool {
    let phase = |outcome: &Outcome| outcome.failure()?.phase;
    let Some((old, new)) = phase(before).zip(phase(after)) else { return false };
    match (before, after) {
        (Outcome::Blocked { by, .. }, Outcome::Blocked { by: other, .. }) => by == other && new < old,
        (Outcome::Blocked { .. }, _) => new == Phase::Resolve,
        (_, Outcome::Blocked { .. }) => old >= Phase::Test || new <= old,
        _ => new < old,
    }
}

/// One entry for each signature among `differences`, which are those of the result `seen`.
pub fn by_signature(differences: &[Difference<'_>], seen: &Observation) -> Vec<NewFailure> {
    let mut failures: Vec<NewFailure> = Vec::new();
    for Difference { failure, test, .. } in differences {
        let known = failures.iter().position(|other| other.failure.signature == failure.signature);
        let index = known.unwrap_or_else(|| {
            failures.push(NewFailure::new(failure.clone().into_owned(), seen));
            failures.len() - 1
        });
        failures[index].tests.extend(test.clone());
    }
    failures
}
