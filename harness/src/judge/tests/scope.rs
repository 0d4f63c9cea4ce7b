//! What a whole run amounts to.

use super::test_by_test::tests;
use super::*;
use crate::model::{PackageResult, Run, Status, VariantSummary};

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
