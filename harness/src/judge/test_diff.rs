//! Compares two runs of one package's tests, test by test.
//!
//! A failure that the baseline lacks is new, unless it lies where the baseline was kept from going.

use std::collections::{HashMap, HashSet};

use crate::model::{EarlyStop, FailedTest, Failure, Reason, Status, TestResults};

/// A test-by-test comparison of one package's results on the baseline and on another variant.
pub struct TestDiff<'a> {
    baseline: &'a TestResults,
    candidate: &'a TestResults,
    /// Whether a line means the same on both sides.
    same_source: bool,
    /// Where the baseline stopped and the candidate did not.
    baseline_stops: Vec<&'a EarlyStop>,
    candidate_stops: Vec<&'a EarlyStop>,
    /// Whether the baseline ran everything that the candidate could reach.
    baseline_went_everywhere: bool,
}

impl<'a> TestDiff<'a> {
    pub fn new(baseline: &'a TestResults, baseline_passed: bool, candidate: &'a TestResults) -> Self {
        let mut diff = Self {
            baseline,
            candidate,
            same_source: baseline.source.is_some() && baseline.source == candidate.source,
            baseline_stops: Vec::from_iter(&baseline.stops),
            candidate_stops: Vec::from_iter(&candidate.stops),
            baseline_went_everywhere: false,
        };
        for may_be_renamed in [false, true] {
            for stop in std::mem::take(&mut diff.candidate_stops) {
                let is_same = |other: &&EarlyStop| {
                    let same_set =
                        other.set == stop.set || may_be_renamed && diff.may_be_renamed(&other.set, &stop.set);
                    same_set && diff.is_same_stop(other, stop)
                };
                match diff.baseline_stops.iter().position(is_same) {
                    Some(index) => drop(diff.baseline_stops.remove(index)),
                    None => diff.candidate_stops.push(stop),
                }
            }
        }
        // Two stops can look alike and follow from other tests: of sets that a loop takes in another order, or
        // in a file whose lines have moved.
        let still_failing: HashSet<_> = candidate.failed.iter().map(|test| diff.identity(test)).collect();
        let took_another_way = |test: &FailedTest| {
            let was_left_out = baseline.runs_in(&test.set) > 0 && candidate.runs_in(&test.set) == 0;
            was_left_out || !diff.same_source && !still_failing.contains(diff.identity(test))
        };
        let took_another_way = !baseline.stops.is_empty() && baseline.failed.iter().any(took_another_way);
        diff.baseline_went_everywhere = baseline_passed || diff.baseline_stops.is_empty() && !took_another_way;
        diff
    }

    /// The tests that fail on the candidate, and did not on the baseline.
    pub fn failed(&self) -> Vec<&'a FailedTest> {
        let counted = |tests: &'a TestResults| Vec::from_iter(tests.failed.iter().map(|test| (test, test.count)));
        let (mut old, mut unmatched) = (counted(self.baseline), counted(self.candidate));
        let identity = |test: &'a FailedTest| Some(self.identity(test));
        cancel(&mut old, &mut unmatched, identity, |old, new| old.set == new.set);
        cancel(&mut old, &mut unmatched, identity, |old, new| self.may_be_renamed(&old.set, &new.set));
        // One test can stand twice, in the two branches of `if VERSION < …`.
        let is_twin = |old: &FailedTest, new: &FailedTest| {
            old.set == new.set
                && !self.candidate.ran.contains_key(&old.test)
                && !self.baseline.ran.contains_key(&new.test)
        };
        cancel(&mut old, &mut unmatched, |test| test.expression.as_deref(), is_twin);

        let (before, after) = (passes(self.baseline), passes(self.candidate));
        let is_new = |&(test, count): &(&FailedTest, u64)| {
            let name = test.test.as_str();
            let (before, after) = (before.get(name), after.get(name));
            let passes_less = self.same_source && before > Some(after.unwrap_or(&0));
            let is_first_failure = count == test.count;
            if self.baseline_went_everywhere {
                // A loop over what the compiler offers can have more turns, and so more failures.
                return is_first_failure || passes_less || !self.same_source || before.is_none();
            }
            let (old_runs, new_runs) = (self.baseline.runs_in(&test.set), self.candidate.runs_in(&test.set));
            let is_whole = self.baseline_stops.iter().all(|stop| stop.failure.is_none());
            let has_grown = !self.same_source && is_whole && old_runs > 0;
            let ran_the_set = has_grown || (1..=old_runs).contains(&new_runs);
            passes_less || ran_the_set && (is_first_failure && before.is_some() || !self.same_source)
        };
        unmatched.into_iter().filter(|entry| entry.1 > 0 && is_new(entry)).map(|(test, _)| test).collect()
    }

    /// Where the candidate stops for a failure of its own, at a point that the baseline got past.
    pub fn stops(&self) -> Vec<&'a EarlyStop> {
        // Where two steps are at the end of their time says more of the machine than of them.
        let baseline_was_killed = self.baseline.stops.iter().any(is_kill);
        let is_new = |stop: &&EarlyStop| {
            stop.failure.is_some() && !(baseline_was_killed && is_kill(stop)) && self.baseline_got_past(stop)
        };
        self.candidate_stops.iter().copied().filter(is_new).collect()
    }

    fn baseline_got_past(&self, stop: &EarlyStop) -> bool {
        if self.baseline_went_everywhere {
            return true;
        }
        if is_uncompiled(stop) && self.baseline.sets.contains_key(&stop.set) {
            return true;
        }
        if !stop.set.is_empty() && self.baseline.runs_in(&stop.set) > self.candidate.runs_in(&stop.set) {
            return true;
        }
        if !self.same_source {
            return self.baseline.runs() > self.candidate.runs();
        }
        let ran_as_far =
            stop.after.as_ref().is_none_or(|last| self.baseline.ran.get(&last.test) >= Some(&last.number.unwrap_or(1)));
        let stopped_there = |other: &&EarlyStop| {
            let is_further = other.file == stop.file && stop.line.is_some() && other.line > stop.line;
            follows_same_test(other, stop) && !is_further
        };
        ran_as_far && !self.baseline_stops.iter().any(stopped_there)
    }

    fn is_same_stop(&self, old: &EarlyStop, new: &EarlyStop) -> bool {
        if is_kill(old) || is_kill(new) || is_uncompiled(old) != is_uncompiled(new) {
            return false;
        }
        let (same_failure, same_test) = (old.signature() == new.signature(), follows_same_test(old, new));
        if self.same_source && old.line.is_some() && new.line.is_some() {
            let same_line = (&old.file, old.line) == (&new.file, new.line);
            let both_follow_from_tests = old.failure.is_none() && new.failure.is_none();
            // One line can hold many tests, as an `include` does.
            let same_way = old.inner_places == new.inner_places && (same_failure || !old.inner_places.is_empty());
            return same_line && (both_follow_from_tests || (same_test || same_way) && !self.is_another_turn(old, new))
                || same_failure && same_test;
        }
        let got_as_far = self.baseline.runs_in(&old.set) <= self.candidate.runs_in(&new.set);
        old.file == new.file && (same_test || same_failure && !self.same_source && got_as_far)
    }

    /// Whether one line stops the two sides in different turns of a loop.
    fn is_another_turn(&self, old: &EarlyStop, new: &EarlyStop) -> bool {
        let repeats = |stop: &EarlyStop, own: &TestResults, other: &TestResults| {
            let Some(last) = &stop.after else { return false };
            own.ran.get(&last.test) > other.ran.get(&last.test).max(Some(&1))
        };
        self.baseline.runs_in(&old.set) != self.candidate.runs_in(&new.set)
            && (repeats(old, self.baseline, self.candidate) || repeats(new, self.candidate, self.baseline))
    }

    /// A set's name may print a type or a value, in words that change with the compiler.
    fn may_be_renamed(&self, old: &str, new: &str) -> bool {
        let is_lacking = |set: &str, other: &TestResults| set.is_empty() || !other.sets.contains_key(set);
        is_lacking(old, self.candidate) && is_lacking(new, self.baseline)
    }

    fn identity<'t>(&self, test: &'t FailedTest) -> &'t str {
        match &test.expression {
            Some(expression) if !self.same_source => expression,
            _ => &test.test,
        }
    }
}

/// Takes from the counts of both sides the failures that have the same `key` and are the same test.
fn cancel<'a>(
    old: &mut [(&'a FailedTest, u64)],
    new: &mut [(&'a FailedTest, u64)],
    key: impl Fn(&'a FailedTest) -> Option<&'a str>,
    is_same: impl Fn(&FailedTest, &FailedTest) -> bool,
) {
    let mut by_key: HashMap<_, Vec<_>> = HashMap::new();
    for entry in old.iter_mut().filter(|entry| entry.1 > 0) {
        by_key.entry(key(entry.0)).or_default().push(entry);
    }
    by_key.remove(&None);
    for (test, count) in new.iter_mut().filter(|entry| entry.1 > 0) {
        for (_, left) in by_key.get_mut(&key(test)).into_iter().flatten().filter(|other| is_same(other.0, test)) {
            let common = (*count).min(*left);
            (*count, *left) = (*count - common, *left - common);
        }
    }
}

/// How often each test passed, where its runs were counted.
fn passes(tests: &TestResults) -> HashMap<&str, u64> {
    let mut passes: HashMap<_, _> = tests.ran.iter().map(|(test, runs)| (test.as_str(), *runs)).collect();
    for failed in &tests.failed {
        passes.entry(&failed.test).and_modify(|runs| *runs = runs.saturating_sub(failed.count));
    }
    passes
}

fn is_kill(stop: &EarlyStop) -> bool {
    stop.failure.as_ref().is_some_and(|failure| failure.reason.status() == Status::Killed)
}

/// Whether it is a test program that could not be built.
fn is_uncompiled(stop: &EarlyStop) -> bool {
    let is_of_building = |failure: &Failure| matches!(failure.reason, Reason::Compile | Reason::Link);
    stop.file.as_ref() == Some(&stop.set) && stop.failure.as_ref().is_some_and(is_of_building)
}

fn follows_same_test(one: &EarlyStop, other: &EarlyStop) -> bool {
    match (&one.after, &other.after) {
        (Some(one), Some(other)) => one.test == other.test && one.number.zip(other.number).is_none_or(|(a, b)| a == b),
        (one, other) => one == other,
    }
}
