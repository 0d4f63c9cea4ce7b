//! What a whole run amounts to.

use super::test_by_test::tests;
use super::*;
use crate::model::{AssertionKind, PackageResult, Run, Status, VariantSummary};

fn run_of<const N: usize>(packages: [(&str, Observation, Observation); N]) -> Run {
    let variants = ["base", "new"].map(|name| VariantSummary { name: name.to_owned(), ..VariantSummary::default() });
    let rows = packages.into_iter().flat_map(|(package, base, new)| {
        [("base", base), ("new", new)].map(|(variant, seen)| PackageResult {
            package: package.to_owned(),
            version: None,
            seen: Observation { variant: variant.to_owned(), ..seen },
        })
    });
    let mut run = Run { complete: true, variants: variants.into(), results: rows.collect(), ..Run::default() };
    count_survived_crashes(&mut run);
    Run { changes: changes(&run), ..run }
}

fn pass() -> Observation {
    seen(Outcome::Pass)
}

#[test]
fn a_package_tells_nothing_only_if_none_of_its_tests_passes() {
    let broken = || seen(failed(Reason::Load));
    let run = run_of([("Some", tests("a:1! a:2 a:3"), tests("a:1! a:2 a:3")), ("None", broken(), broken())]);
    let scope = Scope::of(&run);
    assert_eq!((scope.tests, scope.failing, scope.telling_nothing.len()), (3, 1, 1));
    assert_eq!(conclusion(&run), Conclusion::AllClear);
    assert_eq!(conclusion(&run_of([("None", broken(), broken())])), Conclusion::None);
}

#[test]
fn a_run_that_compared_nothing_or_only_the_changed_library_is_no_all_clear() {
    let skipped = || seen(Outcome::Skip(SkipReason::Incompatible));
    let library = || ("Library", Observation { replaced: true, ..pass() }, Observation { replaced: true, ..pass() });
    assert_eq!(inconclusive(&run_of([("A", pass(), skipped())])), Some(Inconclusive::NothingCompared));
    assert_eq!(inconclusive(&run_of([library(), ("A", pass(), skipped())])), Some(Inconclusive::NoDependentCompared));
    assert_eq!(inconclusive(&run_of([library(), ("A", pass(), pass())])), None);
    assert_eq!(inconclusive(&run_of([library()])), None);
    assert_eq!(inconclusive(&run_of([("A", seen(Outcome::Skip(SkipReason::NotNeeded)), pass())])), None);

    let (one, other) = (run_of([("A", pass(), pass())]), run_of([("B", pass(), pass())]));
    assert_eq!(inconclusive(&across_runs((&one, "new"), (&other, "new"))), Some(Inconclusive::NothingInCommon));
}

#[test]
fn a_survived_crash_counts_unless_the_baseline_has_it_too() {
    let survives = |signature: &str| Observation {
        survived_crashes: vec![Failure::new(Reason::Abort, signature).into()],
        ..pass()
    };
    let run = run_of([
        ("New", pass(), survives("abort")),
        ("Other", survives("abort"), survives("another")),
        ("Same", survives("abort"), survives("abort")),
    ]);
    let statuses = Vec::from_iter(run.results.iter().map(|row| row.seen.outcome.status()));
    assert_eq!(statuses, [Status::Pass, Status::Crash, Status::Crash, Status::Crash, Status::Pass, Status::Pass]);
    let verdicts = Vec::from_iter(run.changes.iter().map(|change| (change.subject.as_str(), change.verdict)));
    assert_eq!(verdicts, [("New", Verdict::Regressed), ("Other", Verdict::Regressed)]);
    // The later run's row is `crash`, and against its own like it is a pass again.
    let again = across_runs((&run, "new"), (&run, "new"));
    assert!(again.changes.is_empty() && again.results.iter().all(|row| row.seen.outcome == Outcome::Pass));
}

#[test]
fn a_package_with_two_new_failures_is_under_both_causes() {
    let run = run_of([("A", tests("a:1 a:2"), tests("a:1! a:2!")), ("B", tests("a:1! a:2"), tests("a:1! a:2!"))]);
    let causes = causes(&run, &Index::new(&run));
    let members =
        causes.iter().map(|cause| Vec::from_iter(cause.cases.iter().map(|case| case.change.subject.as_str())));
    assert_eq!(Vec::from_iter(members), [vec!["A", "B"], vec!["A"]]);
}

#[test]
fn a_flaky_verdict_excuses_only_the_failure_that_came_and_went() {
    let fails = |signature: &str| seen(Failure::new(Reason::Segfault, signature).into());
    let verdict = |(base, new), kind, signature| {
        let mut earlier = run_of([("A", base, new)]);
        (earlier.changes[0].verdict, earlier.changes[0].kind) = (Verdict::Flaky, kind);
        let name = if earlier.results[0].seen.outcome == Outcome::Pass { "base" } else { "new" };
        let later = run_of([("A", fails(signature), fails(signature))]);
        across_runs((&earlier, name), (&later, "new")).changes[0].verdict
    };
    for rows in [(fails("chance"), pass()), (pass(), fails("chance"))] {
        assert_eq!(verdict(rows.clone(), ChangeKind::Status, "chance"), Verdict::Flaky);
        assert_eq!(verdict(rows.clone(), ChangeKind::Status, "another"), Verdict::Regressed);
        assert_eq!(verdict(rows, ChangeKind::Time, "chance"), Verdict::Regressed);
    }
}

#[test]
fn a_later_failure_is_not_cleared_by_a_baseline_that_was_never_run() {
    let earlier = run_of([("A", seen(Outcome::Skip(SkipReason::NotNeeded)), pass())]);
    let conclude = |row| conclusion(&across_runs((&earlier, "base"), (&run_of([("A", pass(), row)]), "new")));
    assert_eq!([pass(), seen(failed(Reason::Load))].map(conclude), [Conclusion::AllClear, Conclusion::None]);
}

#[test]
fn a_third_variant_on_which_nothing_ran_is_no_all_clear() {
    let mut run = run_of([("A", pass(), pass())]);
    run.variants.push(VariantSummary { name: "third".to_owned(), ..VariantSummary::default() });
    let skipped = Observation::new("third", Outcome::Skip(SkipReason::Incompatible));
    run.results.push(PackageResult { package: "A".to_owned(), version: None, seen: skipped });
    assert_eq!(inconclusive(&run), Some(Inconclusive::NothingComparedOn(2)));
}

#[test]
fn the_baseline_has_the_assertions_of_every_release_unless_a_variant_adds_more_of_them() {
    let mut run = run_of([]);
    run.variants[0].release_assertions = vec![AssertionKind::Runtime];
    assert_eq!(run.baseline_assertions(), [AssertionKind::Runtime]);
    run.variants[1].assertions = vec![AssertionKind::Runtime];
    assert_eq!(run.baseline_assertions(), []);
}
