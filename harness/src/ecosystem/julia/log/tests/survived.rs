//! Which crash is a step's outcome, and which ones it survived.

use super::*;

const STACK: &str = "in expression starting at none:1
gsignal at /lib/libc.so.6 (unknown line)
top-level scope at none:1
Allocations: 2906 (Pool: 2897; Big: 9); GC: 0
";
const WORKER_LOST: &str = "ERROR: LoadError: ProcessExitedException(2)\nStacktrace:\n [1] wait()\n";

fn abort() -> String {
    format!("[7] signal (6.-6): Aborted\n{STACK}")
}

fn segfault() -> String {
    format!("[8] signal (11.1): Segmentation fault\n{STACK}")
}

fn with_margin(margin: &str, text: &str) -> String {
    text.lines().map(|line| format!("{margin}{line}\n")).collect()
}

/// The outcome's reason, and those of the survived crashes.
fn reasons(log: &str, ending: &Ending) -> (Option<Reason>, Vec<Reason>) {
    let Classification { outcome, survived, .. } = tested(log, ending);
    assert!(survived.iter().all(|crash| crash.phase == Some(Phase::Test) && !crash.evidence.is_empty()));
    (outcome.failure().map(|failure| failure.reason), survived.iter().map(|crash| crash.reason).collect())
}

#[test]
fn a_childs_abort_does_not_outrank_a_false_test() {
    let abort = abort();
    for log in [format!("{abort}{FALSE_TEST}{ONE_FAILED}"), format!("{FALSE_TEST}{abort}{ONE_FAILED}")] {
        assert_eq!(reasons(&log, &exit(1)), (Some(Reason::TestFailures), vec![Reason::Abort]));
        assert_eq!(explained(&log).reason, Reason::TestFailures);
        assert_eq!(
            explained(&format!("{log}ERROR: Package App errored during testing\n")).reason,
            Reason::TestFailures
        );
    }
}

#[test]
fn a_childs_assertion_is_survived_and_is_what_explain_shows() {
    let log = format!("{ASSERTION}{}{FALSE_TEST}{ONE_FAILED}", abort());
    assert_eq!(reasons(&log, &exit(1)), (Some(Reason::TestFailures), vec![Reason::RuntimeAssertion]));
    assert_eq!(explained(&log).reason, Reason::RuntimeAssertion);
}

#[test]
fn a_crash_in_a_passing_step_is_seen_behind_any_margin() {
    for margin in ["", "│  ", "│ ", "│    ", "      From worker 2:\t", "\x1b[0K"] {
        let log = with_margin(margin, &format!("{ASSERTION}{}", abort()));
        assert_eq!(reasons(&log, &exit(0)), (None, vec![Reason::RuntimeAssertion]), "{margin}");
        let saved = format!("pkgeval: test App on new\n{log}pkgeval: pass\n");
        assert_eq!(explained(&saved).reason, Reason::RuntimeAssertion, "{margin}");
    }
}

#[test]
fn the_crash_of_the_process_itself_is_the_outcome_even_after_a_graver_one() {
    let log = format!("{ASSERTION}{}{}", abort(), segfault());
    assert_eq!(reasons(&log, &exit(139)), (Some(Reason::Segfault), vec![Reason::RuntimeAssertion]));
    assert_eq!(reasons(&abort(), &exit(139)), (Some(Reason::Segfault), vec![Reason::Abort]));
    assert_eq!(reasons(&abort(), &exit(134)), (Some(Reason::Abort), vec![]));
}

#[test]
fn a_child_whose_death_is_the_error_gives_the_outcome() {
    let (crash, relayed) = (segfault(), with_margin("      From worker 2:\t", &segfault()));
    let in_test =
        "a: Error During Test at /a/runtests.jl:3\n  Got exception outside of a @test\n  ProcessExitedException(2)\n";
    let not_precompiled = "Failed to precompile Dep [1] to \"/a/jl_1\".\n";
    for log in [
        format!("{relayed}{WORKER_LOST}"),
        format!("{WORKER_LOST}{relayed}"),
        format!("{relayed}{in_test}ERROR: Some tests did not pass: 0 passed, 0 failed, 1 errored, 0 broken.\n"),
        format!("{crash}ERROR: failed process: Process(`julia`, ProcessSignaled(11)) [0]\n"),
        format!("{crash}ERROR: {not_precompiled}"),
        in_test.replace("ProcessExitedException(2)\n", not_precompiled) + &with_margin("  ", &crash),
        format!("ERROR: The following 1 direct dependency failed to precompile:\n{not_precompiled}{crash}"),
    ] {
        assert_eq!(reasons(&log, &exit(1)), (Some(Reason::Segfault), vec![]), "{log}");
        assert!(tested(&log, &exit(1)).tests.iter().all(|test| test.failure.reason == Reason::Segfault));
    }
}

#[test]
fn an_extensions_crash_is_not_the_cause_of_a_later_failure_to_precompile() {
    let log = format!("{}{}", segfault(), sample!("dependency-1.10"));
    assert_eq!(reasons(&log, &exit(1)), (Some(Reason::Precompile), vec![Reason::Segfault]));
}

#[test]
fn a_time_out_after_a_childs_crash_is_a_time_out() {
    let log = format!("{}{}", segfault(), sample!("stopped-1.10"));
    assert_eq!(reasons(&log, &stopped()), (Some(Reason::TimeLimit), vec![Reason::Segfault]));
}

#[test]
fn each_distinct_internal_error_is_survived_and_none_is_the_outcome() {
    let (first, second) = (sample!("internal-error-1.10"), sample!("inference-overflow-1.10"));
    let log = format!("{first}{second}{first}");
    assert_eq!(reasons(&log, &exit(0)), (None, vec![Reason::Internal; 2]));
    let failing = format!("{log}{FALSE_TEST}{ONE_FAILED}");
    assert_eq!(reasons(&failing, &exit(1)), (Some(Reason::TestFailures), vec![Reason::Internal; 2]));
    assert_eq!(explained(&failing).reason, Reason::Internal);
}

#[test]
fn one_assertion_is_kept_among_hundreds_of_deliberate_aborts() {
    let aborts: String = (100..300).map(|pid| format!("[{pid}] signal (6.-6): Aborted\n{STACK}")).collect();
    let log = format!("{aborts}{ASSERTION}{}{aborts}", abort());
    assert_eq!(reasons(&log, &exit(0)), (None, vec![Reason::RuntimeAssertion, Reason::Abort]));
}
