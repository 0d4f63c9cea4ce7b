//! From reruns to a verdict.

use super::test_by_test::tests;
use super::*;
use crate::model::{AssertionKind, Rate};

/// Reruns a pair whose runs come out as `outcomes` says, the baseline's first.
fn rerun(outcomes: impl Iterator<Item = Observation>) -> PairedRuns {
    rerun_for(ChangeKind::Status, outcomes)
}

fn rerun_for(kind: ChangeKind, outcomes: impl Iterator<Item = Observation>) -> PairedRuns {
    rerun_with(kind, settings(), outcomes)
}

fn settings() -> ConfirmSettings {
    let confirm = crate::config::RunSettings::default().confirm.get();
    ConfirmSettings { confirm, baseline_assertions: Vec::new(), expected_slowdown: 1.0, has_budget: false }
}

fn rerun_with(
    kind: ChangeKind,
    settings: ConfirmSettings,
    mut outcomes: impl Iterator<Item = Observation>,
) -> PairedRuns {
    let mut next = || outcomes.next().unwrap();
    let mut paired = PairedRuns::new(kind, settings, (next(), next()), None);
    while paired.next().is_some() {
        paired.add(next(), next());
    }
    paired
}

/// `pair` gives the results of each attempt, from 1 on.
fn attempts(pair: impl FnMut(u32) -> [Observation; 2]) -> impl Iterator<Item = Observation> {
    (1..).flat_map(pair)
}

fn fails_if(fails: bool, reason: Reason) -> Observation {
    seen(if fails { failed(reason) } else { Outcome::Pass })
}

#[test]
fn a_steady_failure_takes_five_pairs_and_one_that_never_returns_is_flaky() {
    for (always, expected) in [(true, (Verdict::Regressed, 5)), (false, (Verdict::Flaky, 15))] {
        let paired = rerun(attempts(|attempt| [seen(Outcome::Pass), fails_if(always || attempt == 1, Reason::Load)]));
        assert_eq!((paired.assessment().verdict, paired.tallies().1.runs), expected);
    }
}

#[test]
fn simulated_packages_meet_the_rates_that_the_manual_gives() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut regressions = |packages, rates: [f64; 2], seen_first: bool| {
        let mut one = || {
            let pair = |attempt| {
                let first = seen_first && attempt == 1;
                [random.f64() < rates[0], first || random.f64() < rates[1]]
                    .map(|fails| fails_if(fails, Reason::Segfault))
            };
            rerun(attempts(pair)).assessment().verdict
        };
        (0..packages).filter(|_| one() == Verdict::Regressed).count()
    };
    assert!(regressions(1000, [0.0, 0.3], true) >= 950);
    // The exact rates are computed beside the rule. This many packages show that nothing else adds to them.
    let false_ones: usize = [0.1, 0.3, 0.5, 0.8].map(|rate| regressions(2000, [rate; 2], false)).iter().sum();
    assert!(false_ones < 8, "{false_ones}");
}

#[test]
fn one_bad_run_of_the_baseline_does_not_outvote_a_variant_that_always_fails() {
    let bad = || fails_if(true, Reason::Load);
    let in_the_middle = rerun(attempts(|attempt| [fails_if(attempt == 3, Reason::Load), bad()]));
    let mut at_first = PairedRuns::new(ChangeKind::Status, settings(), (seen(Outcome::Pass), bad()), Some(bad()));
    while at_first.next().is_some() {
        at_first.add(seen(Outcome::Pass), bad());
    }
    for paired in [in_the_middle, at_first] {
        assert_eq!((paired.assessment().verdict, paired.tallies().0.failures), (Verdict::Regressed, 1));
        assert!(paired.pairs().len() > 5);
    }
}

#[test]
fn a_flaky_test_in_a_failing_package_is_flaky_and_hides_no_steady_one() {
    let run = |steady: &str| {
        let pair = |attempt: u32| {
            let [old, new] =
                [attempt.is_multiple_of(3), attempt % 3 == 1].map(|fails| if fails { "a:2!" } else { "a:2" });
            [tests(&format!("a:1! {old} a:3")), tests(&format!("a:1! {new} {steady}"))]
        };
        let assessment = rerun(attempts(pair)).assessment();
        let confirmed = assessment.failures.iter().filter(|new| new.confirmed).flat_map(|new| new.tests.clone());
        (assessment.verdict, confirmed.collect::<Vec<_>>())
    };
    assert_eq!(run("a:3"), (Verdict::Flaky, Vec::new()));
    assert_eq!(run("a:3!"), (Verdict::Regressed, vec!["a: t.jl:3".to_owned()]));
}

#[test]
fn reruns_compare_signatures() {
    let crash = |signature: String| seen(Failure::new(Reason::Segfault, signature).into());
    let verdict = |pair: &dyn Fn(u32) -> [Observation; 2]| rerun(attempts(pair)).assessment().verdict;
    assert_eq!(verdict(&|_| [crash("old".into()), crash("new".into())]), Verdict::Regressed);
    assert_eq!(verdict(&|attempt| [attempt, attempt + 1].map(|one| crash((one % 2).to_string()))), Verdict::Flaky);
    assert_eq!(verdict(&|attempt| [2 * attempt, 2 * attempt + 1].map(|one| crash(one.to_string()))), Verdict::Flaky);
    // A corrupted heap crashes somewhere else each time.
    assert_eq!(verdict(&|attempt| [seen(Outcome::Pass), crash(attempt.to_string())]), Verdict::Regressed);
}

#[test]
fn an_assertion_that_is_seen_once_has_regressed_if_the_baseline_lacks_that_kind() {
    for (on_baseline, expected, runs) in
        [(AssertionKind::Runtime, Verdict::Regressed, 5), (AssertionKind::Llvm, Verdict::Flaky, 15)]
    {
        let once = attempts(|attempt| [seen(Outcome::Pass), fails_if(attempt == 1, Reason::LlvmAssertion)]);
        let assessment = rerun_with(
            ChangeKind::Status,
            ConfirmSettings { baseline_assertions: vec![on_baseline], ..settings() },
            once,
        )
        .assessment();
        assert_eq!((assessment.verdict, assessment.failures[0].candidate), (expected, Rate { seen: 1, runs }));
    }
}

#[test]
fn an_assertion_in_a_rerun_of_something_else_is_not_dropped() {
    let assertion = seen(Failure::new(Reason::RuntimeAssertion, "assertion").into());
    let pair = |attempt| {
        [seen(Outcome::Pass), if attempt == 3 { assertion.clone() } else { fails_if(attempt == 1, Reason::Load) }]
    };
    let assessment = rerun(attempts(pair)).assessment();
    let failures = Vec::from_iter(assessment.failures.iter().map(|new| (new.failure.reason, new.confirmed)));
    assert_eq!(
        (assessment.verdict, failures),
        (Verdict::Regressed, vec![(Reason::RuntimeAssertion, true), (Reason::Load, false)])
    );
}

#[test]
fn outlasting_the_time_limit_is_a_regression_unless_the_baseline_was_close_to_it() {
    use {ChangeKind::*, Verdict::*};
    // The baseline's seconds, the variant's with more time, and what its assertions are expected to cost.
    for (before, after, expected_slowdown, expected) in [
        (2.0, 25.0, 1.0, (Status, Regressed)),
        (2.0, 25.0, 2.0, (Status, Regressed)),
        (4.0, 12.0, 1.0, (Status, Regressed)),
        (4.0, 12.0, 2.0, (Time, Changed)),
        (9.0, 12.0, 1.0, (Time, Changed)),
        (2.0, 2.0, 1.0, (Status, Flaky)),
    ] {
        let took = |outcome, seconds| Observation { duration: Some(seconds), ..seen(outcome) };
        let pair = |attempt| {
            let has_time = attempt == 2 || attempt > 2 && after < 10.0;
            [
                took(Outcome::Pass, before),
                if has_time { took(Outcome::Pass, after) } else { took(failed(Reason::TimeLimit), 10.0) },
            ]
        };
        let assessment =
            rerun_with(Status, ConfirmSettings { expected_slowdown, ..settings() }, attempts(pair)).assessment();
        assert_eq!((assessment.kind, assessment.verdict), expected, "{before} {after} {expected_slowdown}");
    }
}

#[test]
fn a_rerun_that_the_harness_spoils_confirms_nothing() {
    let runs = [Outcome::Pass, failed(Reason::Load), Outcome::Pass, Outcome::Error("fault".to_owned())];
    let assessment = rerun(runs.into_iter().map(seen)).assessment();
    assert_eq!((assessment.verdict, assessment.unconfirmed), (Verdict::Changed, true));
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
        assert_eq!(rerun_for(ChangeKind::Allocation, rows.into_iter()).assessment().verdict, expected, "{bytes:?}");
    }
}

#[test]
fn another_value_is_a_regression_unless_the_baseline_varies_itself() {
    for (values, expected) in
        [("1212121212", Verdict::Regressed), ("1213141516", Verdict::Regressed), ("1232", Verdict::Flaky)]
    {
        let reading = |value: char| Reading { value: Some(value.to_string()), ..Reading::default() };
        let rows = values.chars().map(|value| Observation { reading: reading(value), ..seen(Outcome::Pass) });
        let assessment = rerun_for(ChangeKind::Output, rows).assessment();
        assert_eq!((assessment.verdict, assessment.note.is_some()), (expected, expected == Verdict::Flaky), "{values}");
    }
}
