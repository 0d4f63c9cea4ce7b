//! Two runs of one package's tests.

use std::sync::Arc;

use super::*;
use crate::model::{EarlyStop, FailedTest, TestResults, TestRun};

/// A run of tests, event by event: `a:3` passes at line 3 in the set `a`, `a:3!` fails there, and `a@3` throws
/// there outside a test. `@3` is a failed set that ends the script at line 3, and `kill` is the time limit.
pub fn tests(events: &str) -> Observation {
    let (mut results, mut after) = (TestResults { source: Some("tree".to_owned()), ..TestResults::default() }, None);
    let failure = |reason, signature: &str| Failure { phase: Some(Phase::Test), ..Failure::new(reason, signature) };
    for event in events.split(' ') {
        if let Some((set, line)) = event.split_once('@').or((event == "kill").then_some(("", ""))) {
            let failure = match set {
                _ if event == "kill" => Some(failure(Reason::TimeLimit, "Ran out of time")),
                "" => None,
                _ => Some(failure(Reason::TestErrors, &format!("thrown at {line}"))),
            };
            let (set, file) = (set.to_owned(), Some("t.jl".to_owned()));
            let (line, after) = (line.parse().ok(), after.clone());
            results.stops.push(EarlyStop { set, file, line, after, failure, ..EarlyStop::default() });
            continue;
        }
        let (set, line) = event.trim_end_matches('!').split_once(':').unwrap();
        let (set, test) = (set.to_owned(), format!("t.jl:{line}"));
        *results.sets.entry(set.clone()).or_default() += 1;
        let runs = results.ran.entry(test.clone()).or_default();
        *runs += 1;
        after = Some(TestRun { test: test.clone(), number: Some(*runs) });
        let known = results.failed.iter_mut().find(|one| (&one.set, &one.test) == (&set, &test));
        match (event.ends_with('!'), known) {
            (false, _) => results.passed += 1,
            (true, Some(known)) => known.count += 1,
            (true, None) => {
                let failure = failure(Reason::TestFailures, &format!("false at {line}"));
                results.failed.push(FailedTest { set, test, expression: None, count: 1, failure });
            }
        }
    }
    let works = results.failed.is_empty() && results.stops.is_empty();
    let outcome = if works { Outcome::Pass } else { failure(Reason::TestFailures, "the first").into() };
    Observation { tests: Some(Arc::new(results)), ..seen(outcome) }
}

#[track_caller]
fn check(cases: &[(&str, &str)], expected: Option<Verdict>) {
    for (baseline, candidate) in cases {
        assert_eq!(
            compare(ChangeKind::Status, &tests(baseline), &tests(candidate)),
            expected,
            "{baseline} to {candidate}"
        );
    }
}

#[test]
fn a_test_that_passed_and_now_fails_is_a_regression_in_a_package_that_fails_anyway() {
    let cases = [
        ("a:1! a:2 @1", "a:1! a:2! @1"),
        // Another is fixed meanwhile.
        ("a:1! a:2 @1", "a:1 a:2! @1"),
        ("a:1! a:1 a:1 @1", "a:1! a:1! a:1 @1"),
        ("x:1! y:1 @1", "x:1 y:1! @1"),
        ("a:1 b:3! @2", "a:1! @1"),
        ("a:1 a:2 a@3 @1", "a:1! a:2 a:4 @1"),
        // It exists only on the variant, and would have failed a package that passed.
        ("a:1! @1", "a:1! a:2! @1"),
    ];
    check(&cases, Some(Verdict::Regressed));
}

#[test]
fn a_suite_that_stops_earlier_is_a_regression_and_one_that_gets_further_an_improvement() {
    let cases = [
        ("a:1 a:3 a@4 @1", "a:1 a@2 @1"),
        ("a:1 a@4 @1", "a:1 a@2 @1"),
        ("a:1! b:3 b:5 @1", "a:1! b:3 b@4 @1"),
        ("a:1! b:3 @1", "a:1! b:3 b@4 @1"),
        ("a:3 a:3 a:3 a@2 @1", "a:3 a@2 @1"),
        ("a:1 a:2 a:3! @1", "a:1 kill"),
    ];
    check(&cases, Some(Verdict::Regressed));
    check(&cases.map(|(baseline, candidate)| (candidate, baseline)), Some(Verdict::Improved));
}

#[test]
fn a_failure_where_the_baseline_never_got_is_no_regression() {
    let cases = [("a:1! @1", "a:1 b:3! @2"), ("a:1 a@2 @1", "a:1 a:3! a:4 @1"), ("a:1 a@2 @1", "a:1 a:3 a@4 @1")];
    check(&cases, Some(Verdict::Improved));
}

#[test]
fn the_same_failures_in_another_order_or_under_another_name_are_no_change() {
    let cases = [
        ("x:1! y:1 z:1! @1", "z:1! x:1! y:1 @1"),
        ("Array{Int,1}:1! b:2 @1", "Vector{Int}:1! b:2 @1"),
        // The first failed set of a loop ends the script.
        ("x:1! @1", "y:1! @1"),
        // A test that runs only on one Julia, and a loop over what a Julia offers.
        ("a:1 a:2 a@3 @1", "a:1 a@3 @1"),
        ("a:1! a:1 @1", "a:1! a:1! a:1 @1"),
        ("a:1 a:2 kill", "a:1 kill"),
    ];
    check(&cases, None);
}

#[test]
fn another_message_from_the_same_test_is_no_change() {
    let (baseline, mut candidate) = (tests("a:1! a@2 @1"), tests("a:1! a@2 @1"));
    let results = Arc::make_mut(candidate.tests.as_mut().unwrap());
    results.failed[0].failure.signature = "in other words".to_owned();
    results.stops[0].failure.as_mut().unwrap().signature = "in yet other words".to_owned();
    assert_eq!(compare(ChangeKind::Status, &baseline, &candidate), None);
}

#[test]
fn tests_whose_lines_have_moved_are_known_by_their_expressions() {
    let moved = |events: &str, source: &str, expressions: &[&str]| {
        let mut seen = tests(events);
        let results = Arc::make_mut(seen.tests.as_mut().unwrap());
        results.source = Some(source.to_owned());
        results.failed.iter_mut().zip(expressions).for_each(|(test, text)| test.expression = Some((*text).to_owned()));
        seen
    };
    let baseline = moved("a:1! a:2 @1", "base", &["f()"]);
    let verdict = |events, expressions| compare(ChangeKind::Status, &baseline, &moved(events, "head", expressions));
    assert_eq!(verdict("a:2! a:3 @2", &["f()"]), None);
    assert_eq!(verdict("a:2! a:3! @2", &["f()", "g()"]), Some(Verdict::Regressed));
    assert_eq!(verdict("a:1 a:2! a:3 @1", &["g()"]), Some(Verdict::Regressed));
    assert_eq!(verdict("a:2 a:3 b:5! @4", &["h()"]), Some(Verdict::Improved));
}

#[test]
fn one_failing_test_in_two_branches_is_one_test_unless_both_sides_run_both() {
    let same_text = |events| {
        let mut seen = tests(events);
        Arc::make_mut(seen.tests.as_mut().unwrap()).failed[0].expression = Some("f()".to_owned());
        seen
    };
    let verdict = |old, new| compare(ChangeKind::Status, &same_text(old), &same_text(new));
    assert_eq!(
        [verdict("a:2! @1", "a:4! @1"), verdict("a:2! a:4 @1", "a:2 a:4! @1")],
        [None, Some(Verdict::Regressed)]
    );
}

fn with_stop(events: &str, change: impl FnOnce(&mut EarlyStop)) -> Observation {
    let mut seen = tests(events);
    change(&mut Arc::make_mut(seen.tests.as_mut().unwrap()).stops[0]);
    seen
}

#[test]
fn one_line_can_stop_the_tests_at_different_points_of_what_it_includes() {
    let stopped = |events, place: Option<&str>, signature: &str| {
        with_stop(events, |stop| {
            stop.inner_places = place.map(String::from).into_iter().collect();
            stop.failure.as_mut().unwrap().signature = signature.to_owned();
        })
    };
    let verdict = |places: [Option<&str>; 2], signature| {
        let baseline = stopped("a:11 a:12 a:13 a@2 @1", places[0], "old");
        compare(ChangeKind::Status, &baseline, &stopped("a:11 a@2 @1", places[1], signature))
    };
    assert_eq!(verdict([Some("i.jl:14"), Some("i.jl:12")], "old"), Some(Verdict::Regressed));
    assert_eq!(verdict([None, None], "new"), Some(Verdict::Regressed));
    assert_eq!(verdict([Some("i.jl:14"), Some("i.jl:14")], "in other words"), None);
}

#[test]
fn a_test_program_that_died_at_once_and_now_does_not_compile_has_regressed() {
    let program = |reason| {
        let mut seen = with_stop("a:1 t.jl@", |stop| {
            stop.after = None;
            stop.failure.as_mut().unwrap().reason = reason;
        });
        Arc::make_mut(seen.tests.as_mut().unwrap())
            .sets
            .extend((reason != Reason::Compile).then(|| ("t.jl".to_owned(), 0)));
        seen
    };
    let (died, uncompiled) = (program(Reason::TestFailures), program(Reason::Compile));
    assert_eq!(compare(ChangeKind::Status, &died, &uncompiled), Some(Verdict::Regressed));
    assert_eq!(compare(ChangeKind::Status, &uncompiled, &died), Some(Verdict::Improved));
}

#[test]
fn tests_that_exit_with_0_in_mid_run_have_regressed_unless_they_always_end_so() {
    let exits = |events| Observation { outcome: Outcome::Pass, ..tests(events) };
    let verdict = |baseline| compare(ChangeKind::Status, &baseline, &exits("a:1 a@"));
    let baselines = [tests("a:1 a:2"), tests("a:1 a:2! @1"), tests("a:1"), exits("a:1 a:2 a@")];
    assert_eq!(baselines.map(verdict), [Some(Verdict::Regressed), Some(Verdict::Regressed), None, None]);
}
