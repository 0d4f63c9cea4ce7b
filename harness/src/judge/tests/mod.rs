mod paired_runs;
mod scope;
mod test_by_test;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use strum::IntoEnumIterator;

use super::compare::compare;
use super::*;
use crate::model::{
    Allocation, ChangeKind, Failure, Observation, Outcome, Phase, Reading, Reason, Sign, SkipReason, Verdict,
};

fn seen(outcome: Outcome) -> Observation {
    Observation::new("variant", outcome)
}

fn failed(reason: Reason) -> Outcome {
    Failure::new(reason, "signature").into()
}

fn verdict(baseline: Outcome, candidate: Outcome) -> Option<Verdict> {
    compare(ChangeKind::Status, &seen(baseline), &seen(candidate))
}

#[test]
fn each_kind_of_difference_has_the_verdict_that_the_manual_gives() {
    use Reason::*;
    let blocked =
        |reason| Outcome::Blocked { by: "Root".to_owned(), failure: Box::new(Failure::new(reason, "signature")) };
    let cases = [
        (Outcome::Pass, failed(Unresolvable), Some(Verdict::Regressed)),
        (Outcome::Pass, failed(TimeLimit), Some(Verdict::Regressed)),
        (Outcome::Pass, blocked(Precompile), Some(Verdict::Regressed)),
        (Outcome::Skip(SkipReason::NoTests), failed(Load), Some(Verdict::Regressed)),
        (failed(TestFailures), failed(Segfault), Some(Verdict::Regressed)),
        (failed(TestFailures), blocked(LlvmAssertion), Some(Verdict::Regressed)),
        (failed(TestFailures), failed(TestErrors), Some(Verdict::Changed)),
        (failed(Segfault), Failure::new(Segfault, "elsewhere").into(), Some(Verdict::Regressed)),
        (failed(Segfault), Failure::new(Abort, "another").into(), Some(Verdict::Regressed)),
        (failed(Segfault), failed(Segfault), None),
        (Outcome::Pass, Outcome::Skip(SkipReason::Incompatible), Some(Verdict::Changed)),
        (Outcome::Skip(SkipReason::Incompatible), failed(LlvmAssertion), Some(Verdict::Regressed)),
        (Outcome::Skip(SkipReason::Incompatible), failed(Abort), Some(Verdict::Changed)),
        (failed(LlvmAssertion), Outcome::Skip(SkipReason::Incompatible), Some(Verdict::Changed)),
        (failed(Segfault), Outcome::Pass, Some(Verdict::Improved)),
        (failed(Load), failed(Load), None),
    ];
    for (baseline, candidate, expected) in cases {
        assert_eq!(verdict(baseline.clone(), candidate.clone()), expected, "{baseline:?} to {candidate:?}");
    }
}

#[test]
fn failing_in_an_earlier_phase_is_a_regression_and_in_a_later_one_an_improvement() {
    let at = |phase| Failure { phase: Some(phase), ..Failure::new(Reason::Syntax, "signature") };
    let phases = [Phase::Test, Phase::Load, Phase::Precompile, Phase::Compile, Phase::Build, Phase::Resolve];
    for (place, later) in phases.into_iter().enumerate() {
        for &earlier in &phases[place + 1..] {
            assert_eq!(verdict(at(later).into(), at(earlier).into()), Some(Verdict::Regressed), "{later} {earlier}");
            assert_eq!(verdict(at(earlier).into(), at(later).into()), Some(Verdict::Improved), "{earlier} {later}");
        }
    }
    let blocked = |phase| Outcome::Blocked { by: "Root".to_owned(), failure: Box::new(at(phase)) };
    assert_eq!(verdict(at(Phase::Test).into(), blocked(Phase::Load)), Some(Verdict::Regressed));
    assert_eq!(verdict(at(Phase::Compile).into(), blocked(Phase::Compile)), Some(Verdict::Regressed));
    assert_ne!(verdict(blocked(Phase::Load), at(Phase::Precompile).into()), Some(Verdict::Regressed));
}

#[test]
fn a_pass_that_the_variant_rules_out_has_regressed_unless_the_packages_own_bound_does() {
    let incompatible = seen(Outcome::Skip(SkipReason::Incompatible));
    let ruled_out = Observation { ruled_out: Some("a dependency needs more".to_owned()), ..incompatible.clone() };
    let verdicts = [ruled_out, incompatible].map(|row| compare(ChangeKind::Status, &seen(Outcome::Pass), &row));
    assert_eq!(verdicts, [Some(Verdict::Regressed), Some(Verdict::Changed)]);
}

#[test]
fn a_bisection_follows_one_new_test_in_a_package_that_fails_anyway() {
    use test_by_test::tests;
    let symptom = Symptom::between(&tests("a:1! a:2 a:3"), &tests("a:1! a:2! a:3"), None, None).unwrap();
    let signs = ["a:1! a:2! a:3!", "a:1! a:2 a:3", "a:1! a:2 a:3!", "a:1! a@2"].map(|one| symptom.sign(&tests(one)));
    assert_eq!(signs, [Sign::Bad, Sign::Good, Sign::Good, Sign::Skipped]);
}

fn observations() -> impl Strategy<Value = Observation> {
    let reason = || proptest::sample::select(Vec::from_iter(Reason::iter()));
    let outcomes = prop_oneof![
        reason().prop_map(failed),
        reason().prop_map(|reason| Outcome::Blocked {
            by: "Root".to_owned(),
            failure: Box::new(Failure::new(reason, "signature"))
        }),
        proptest::sample::select(vec![SkipReason::NoTests, SkipReason::Incompatible, SkipReason::Excluded])
            .prop_map(Outcome::Skip),
    ];
    let passes = proptest::option::of((0..3_u64, 0..3_u64)).prop_map(|counts| Observation {
        reading: Reading {
            allocation: counts.map(|(bytes, allocations)| Allocation { bytes, allocations }),
            ..Reading::default()
        },
        ..seen(Outcome::Pass)
    });
    prop_oneof![outcomes.prop_map(seen), passes]
}

fn kinds() -> impl Strategy<Value = ChangeKind> {
    proptest::sample::select(vec![ChangeKind::Status, ChangeKind::Allocation, ChangeKind::Output])
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn nothing_differs_from_itself_or_from_a_harness_error(one in observations(), kind in kinds()) {
        let error = seen(Outcome::Error("fault".to_owned()));
        prop_assert_eq!([compare(kind, &one, &one), compare(kind, &one, &error), compare(kind, &error, &one)], [None; 3]);
    }

    #[test]
    fn a_difference_is_one_both_ways_and_an_improvement_is_a_regression_reversed(a in observations(), b in observations(), kind in kinds()) {
        let (there, back) = (compare(kind, &a, &b), compare(kind, &b, &a));
        prop_assert_eq!(there.is_some(), back.is_some());
        prop_assert!(there != Some(Verdict::Regressed) || back != there);
        prop_assert!(there != Some(Verdict::Improved) || back == Some(Verdict::Regressed));
    }

    #[test]
    fn a_row_reads_back_as_it_was_written(row in observations()) {
        prop_assert_eq!(serde_json::from_str::<Observation>(&serde_json::to_string(&row).unwrap()).unwrap(), row);
    }
}
