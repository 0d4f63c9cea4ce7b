use std::sync::Arc;

use super::*;
use crate::history::add_run;
use crate::model::{
    EarlyStop, FailedTest, Failure, Outcome, Phase, Rate, Reason, Run, SkipReason, TestResults, Verdict,
};
use crate::report::tests::run_of;

const PASS: Outcome = Outcome::Pass;
const LEFT_OUT: Outcome = Outcome::Skip(SkipReason::OverBudget);

fn failure(reason: Reason, phase: Phase, signature: &str) -> Failure {
    Failure { phase: Some(phase), ..Failure::new(reason, signature) }
}

fn crash() -> Outcome {
    failure(Reason::Segfault, Phase::Test, "crash").into()
}

fn load() -> Outcome {
    failure(Reason::Load, Phase::Load, "load").into()
}

/// The packages `A`, `B` and so on, each with its outcome on the baseline and on the candidate.
fn run<const PACKAGES: usize>(outcomes: [(Outcome, Outcome); PACKAGES]) -> Run {
    run_of(('A'..).zip(outcomes).map(|(name, (base, new))| (name.to_string(), base, new)))
}

/// With one of the `runs` on each day.
fn daily(runs: impl IntoIterator<Item = Run>) -> Timeline {
    let mut timeline = Timeline::default();
    for (day, run) in (1..).zip(runs) {
        add_run(&mut timeline, &Run { started: format!("2026-01-{day:02}T02:00:00Z"), ..run });
    }
    timeline
}

/// Each cause with the days on which it opened and closed.
fn spans(timeline: &Timeline) -> Vec<String> {
    let day = |time: &str| time[8..10].to_owned();
    let span = |cause: &SeriesCause<'_>| {
        format!("{} {}-{}", cause.signature, day(cause.opened), cause.closed.map(day).unwrap_or_default())
    };
    causes(timeline).iter().map(span).collect()
}

#[test]
fn a_cause_closes_with_its_last_package_and_is_a_new_one_if_it_comes_back() {
    let timeline = daily([
        run([(PASS, crash()), (PASS, PASS)]),
        run([(PASS, PASS), (PASS, crash())]),
        run([(PASS, crash()), (PASS, crash())]),
        run([(PASS, PASS), (PASS, crash())]),
        run([(PASS, load()), (PASS, PASS)]),
        run([(PASS, load()), (PASS, crash())]),
    ]);
    assert_eq!(spans(&timeline), ["crash 06-", "load 05-", "crash 01-05"]);
    let counts = days(&timeline, &causes(&timeline)).into_values().map(|day| [day.opened, day.closed, day.open]);
    assert_eq!(Vec::from_iter(counts), [[1, 0, 1], [0, 0, 1], [0, 0, 1], [0, 0, 1], [1, 1, 1], [1, 0, 2]]);
    assert_eq!(series_headline(&timeline), "2 open causes and 1 closed, after 6 runs.");
}

#[test]
fn nothing_closes_a_cause_but_a_run_that_would_have_shown_it() {
    let killed = || failure(Reason::TimeLimit, Phase::Test, "killed").into();
    let blocked = || Outcome::Blocked { by: "Z".into(), failure: failure(Reason::Load, Phase::Load, "z").into() };
    let mut only_in_a_rerun = run([(PASS, crash())]);
    (only_in_a_rerun.changes[0].verdict, only_in_a_rerun.results[1].seen.outcome) = (Verdict::Flaky, PASS);
    for later in [
        run([]),
        run([(LEFT_OUT, LEFT_OUT)]),
        run([(PASS, Outcome::Error("no engine".into()))]),
        run([(PASS, failure(Reason::Network, Phase::Resolve, "offline").into())]),
        run([(PASS, Outcome::Skip(SkipReason::Incompatible))]),
        run([(crash(), crash())]),
        run([(load(), load())]),
        run([(killed(), killed())]),
        run([(blocked(), blocked())]),
        only_in_a_rerun,
    ] {
        let timeline =
            daily([run([(PASS, crash())]), later.clone(), run([(Outcome::Skip(SkipReason::NotNeeded), PASS)])]);
        assert_eq!(spans(&timeline), ["crash 01-03"], "{:?}", later.results);
    }
}

#[test]
fn a_package_that_still_fails_closes_a_cause_that_it_gets_past() {
    let wrong = failure(Reason::TestFailures, Phase::Test, "wrong");
    let fails = || Outcome::from(wrong.clone());
    assert_eq!(spans(&daily([run([(PASS, load())]), run([(fails(), fails())])])), ["load 01-02"]);
    assert_eq!(spans(&daily([run([(fails(), crash())]), run([(fails(), fails())])])), ["crash 01-02"]);
    for (stops, span) in [(vec![], "crash 01-02"), (vec![EarlyStop::default()], "crash 01-")] {
        let test = FailedTest { set: "s".into(), test: "t".into(), expression: None, count: 1, failure: wrong.clone() };
        let mut later = run([(fails(), fails())]);
        later.results[1].seen.tests =
            Some(Arc::new(TestResults { failed: vec![test], stops, ..TestResults::default() }));
        assert_eq!(spans(&daily([run([(PASS, crash())]), later])), [span]);
    }
}

#[test]
fn a_cause_that_comes_every_other_time_takes_five_new_passes_in_a_row() {
    let (mut first, passes) = (run([(PASS, crash())]), |count| vec![run([(PASS, PASS)]); count]);
    first.changes[0].failures[0].candidate = Rate { seen: 3, runs: 6 };
    let mut stored = run([(PASS, PASS)]);
    stored.results[1].seen.cached = true;
    let runs = [vec![first], passes(4), vec![run([(crash(), crash())]), stored], passes(6)];
    assert_eq!(spans(&daily(runs.concat())), ["crash 01-12"]);
}

#[test]
fn only_a_confirmed_failure_opens_a_cause() {
    let (mut flaky, mut unconfirmed) = (run([(PASS, crash())]), run([(PASS, crash())]));
    flaky.changes[0].verdict = Verdict::Flaky;
    (unconfirmed.changes[0].verdict, unconfirmed.changes[0].unconfirmed) = (Verdict::Changed, true);
    let timeline = daily([flaky, unconfirmed]);
    assert_eq!(series_headline(&timeline), "0 open causes and 0 closed, after 2 runs.");
    assert!(series_html("", &timeline).contains("1 possible regression could not be confirmed"));
}

#[test]
fn a_run_that_is_added_late_closes_nothing_that_a_later_one_has_seen() {
    let mut timeline = daily([run([(PASS, crash())]), run([(PASS, crash())])]);
    add_run(&mut timeline, &Run { started: "2026-01-01T12:00:00Z".into(), ..run([(PASS, PASS)]) });
    assert_eq!(spans(&timeline), ["crash 01-"]);
}

#[test]
fn an_older_copy_of_a_timeline_and_a_newer_one_merge_into_the_newer() {
    let runs = [run([(PASS, crash())]), run([(PASS, PASS)]), run([(PASS, load())]), run([(PASS, load())])];
    let (older, newer) = (daily(runs[..1].to_vec()), daily(runs));
    for (mut own, other) in [(older.clone(), newer.clone()), (newer.clone(), older)] {
        own.merge(other);
        assert_eq!(own, newer);
    }
}

#[test]
fn a_packages_history_has_its_changes_and_ends_with_its_last_result() {
    let mut release = run([(PASS, load())]);
    release.results[1].version = Some("2.0.0".into());
    let runs = [run([(PASS, PASS)]), run([(PASS, PASS)]), run([(PASS, load())]), release, run([(LEFT_OUT, LEFT_OUT)])];
    let page = series_html("", &daily(runs));
    assert!(page.contains(r#"[["A",[[3,[[0,0,null]]],[3,[[0,0,null],[2,1,null],[3,1,"2.0.0"]]]]]]"#), "{page}");
}

#[test]
fn names_and_signatures_stay_text() {
    let markup = "</script><b>bold</b><!-- \u{1b}[2J";
    let broken = failure(Reason::Load, Phase::Load, markup).into();
    let page = series_html(markup, &daily([run_of([(markup.to_owned(), PASS, broken)])]));
    assert!(page.contains("bold") && page.matches("</script>").count() == 2);
    assert!(!["<b>", "<!--", "\u{1b}", "\\u001b"].iter().any(|text| page.contains(text)), "{page}");
}
