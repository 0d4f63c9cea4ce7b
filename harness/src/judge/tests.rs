use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use strum::IntoEnumIterator;

use super::compare::compare;
use super::*;
use crate::model::{
    Allocation, Change, ChangeKind, Failure, Observation, Outcome, Reading, Reason, SkipReason, Subject, Verdict,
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
        (failed(Segfault), failed(Abort), Some(Verdict::Changed)),
        (Outcome::Pass, Outcome::Skip(SkipReason::Incompatible), Some(Verdict::Changed)),
        (failed(Segfault), Outcome::Pass, Some(Verdict::Improved)),
        (failed(Load), failed(Load), None),
    ];
    for (baseline, candidate, expected) in cases {
        assert_eq!(verdict(baseline.clone(), candidate.clone()), expected, "{baseline:?} to {candidate:?}");
    }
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
    fn a_difference_is_one_both_ways_and_a_regression_only_one_way(a in observations(), b in observations(), kind in kinds()) {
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

/// Holds a trial in which the runs come out as `outcomes` says, the baseline's first.
fn trial(outcomes: impl Iterator<Item = Observation>) -> Trial {
    trial_of(ChangeKind::Status, outcomes)
}

fn trial_of(kind: ChangeKind, mut outcomes: impl Iterator<Item = Observation>) -> Trial {
    let mut next = || outcomes.next().unwrap();
    let mut trial = Trial::new(kind, next(), next(), crate::config::RunSettings::default().confirm.get());
    while trial.next().is_some() {
        trial.add(next(), next());
    }
    trial
}

#[test]
fn of_all_the_ways_that_a_coin_can_fall_under_a_thousandth_are_regressions() {
    for reason in [Reason::TestFailures, Reason::Segfault] {
        let tosses = |bits: u32| {
            (0..10).map(move |toss| seen(if bits >> toss & 1 == 1 { failed(reason) } else { Outcome::Pass }))
        };
        assert_eq!((0..1024).filter(|&bits| trial(tosses(bits)).ruling().verdict == Verdict::Regressed).count(), 1);
    }
}

#[test]
fn a_flaky_failure_ends_the_trial_but_a_new_crash_is_counted_to_the_end() {
    for (reason, runs, failures) in [(Reason::TestFailures, 2, 1), (Reason::Segfault, 5, 2)] {
        let candidate =
            [true, false, false, true, false].map(|fails| if fails { failed(reason) } else { Outcome::Pass });
        let trial = trial(candidate.into_iter().flat_map(|outcome| [seen(Outcome::Pass), seen(outcome)]));
        assert_eq!(
            (trial.ruling().verdict, trial.tallies().1.runs, trial.tallies().1.failures),
            (Verdict::Flaky, runs, failures)
        );
    }
}

#[test]
fn a_time_out_is_only_slowness_if_the_pass_needed_the_extra_time() {
    for (seconds, expected) in
        [(25.0, (ChangeKind::Time, Verdict::Changed)), (2.0, (ChangeKind::Status, Verdict::Flaky))]
    {
        let runs =
            [(Outcome::Pass, 2.0), (failed(Reason::TimeLimit), 10.0), (Outcome::Pass, 2.0), (Outcome::Pass, seconds)];
        let ruling =
            trial(runs.into_iter().map(|(outcome, seconds)| Observation { duration: Some(seconds), ..seen(outcome) }))
                .ruling();
        assert_eq!((ruling.kind, ruling.verdict), expected);
    }
}

#[test]
fn a_rerun_that_the_harness_spoils_confirms_nothing() {
    let runs = [Outcome::Pass, failed(Reason::Load), Outcome::Pass, Outcome::Error("fault".to_owned())];
    let ruling = trial(runs.into_iter().map(seen)).ruling();
    assert_eq!((ruling.verdict, ruling.unconfirmed), (Verdict::Changed, true));
}

#[test]
fn allocations_that_vary_count_only_if_the_sides_lie_well_apart() {
    let cases = [
        ([100, 101, 110, 111, 90, 120, 95, 96, 105, 106], Verdict::Flaky),
        ([100, 201, 110, 211, 90, 220, 95, 196, 105, 206], Verdict::Regressed),
        ([0, 16, 0, 800, 0, 32, 0, 16, 0, 16], Verdict::Regressed),
    ];
    for (bytes, expected) in cases {
        let reading = |bytes| Reading { allocation: Some(Allocation { bytes, allocations: 1 }), ..Reading::default() };
        let rows = bytes.map(|bytes| Observation { reading: reading(bytes), ..seen(Outcome::Pass) });
        assert_eq!(trial_of(ChangeKind::Allocation, rows.into_iter()).ruling().verdict, expected, "{bytes:?}");
    }
}

#[test]
fn another_value_is_a_regression_unless_the_baseline_varies_itself() {
    for (values, expected) in
        [("1212121212", Verdict::Regressed), ("1213141516", Verdict::Regressed), ("1232", Verdict::Flaky)]
    {
        let reading = |value: char| Reading { value: Some(value.to_string()), ..Reading::default() };
        let rows = values.chars().map(|value| Observation { reading: reading(value), ..seen(Outcome::Pass) });
        let ruling = trial_of(ChangeKind::Output, rows).ruling();
        assert_eq!((ruling.verdict, ruling.note.is_some()), (expected, expected == Verdict::Flaky), "{values}");
    }
}

#[test]
fn a_probe_that_was_flaky_in_time_has_still_regressed_when_it_crashes_in_a_later_run() {
    let run = |outcome, flaky_in| {
        let variant = serde_json::json!({"name": "variant", "version": "1", "source": "", "assertions": []});
        crate::model::Run {
            variants: vec![serde_json::from_value(variant).unwrap()],
            probes: vec![crate::model::ProbeResult { probe: "p".to_owned(), seen: seen(outcome) }],
            changes: vec![Change::new(Subject { name: "p", probe: true }, "variant", flaky_in, Verdict::Flaky)],
            ..Default::default()
        }
    };
    for (kind, expected) in [(ChangeKind::Time, Verdict::Regressed), (ChangeKind::Status, Verdict::Flaky)] {
        let (earlier, later) = (run(Outcome::Pass, kind), run(failed(Reason::Segfault), ChangeKind::Time));
        assert_eq!(across_runs((&earlier, "variant"), (&later, "variant")).changes[0].verdict, expected);
    }
}
