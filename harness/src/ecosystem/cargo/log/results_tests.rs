//! What is recorded of each test.

use super::verdict::Judgement;
use super::*;
use crate::model::{Outcome, TestResults};

const FAILED: &str = "error: test failed, to rerun pass `--lib`\n";

/// Of a step that has built the programs `lib-1` and `more-2`, and then printed `text`.
fn judge(text: &str, passed: bool, limit: Option<Reason>) -> Judgement {
    let mut log = String::new();
    for (program, file) in [("lib-1", "src/lib.rs"), ("more-2", "./tests/more.rs")] {
        let artifact = serde_json::json!({
            "reason": "compiler-artifact", "package_id": "a 1.0.0 (x)", "fresh": false, "profile": {"test": true},
            "target": {"src_path": format!("/a/{file}")}, "executable": format!("/a/target/debug/deps/{program}"),
        });
        log += &format!("{artifact}\n");
    }
    log += "{\"reason\":\"build-finished\",\"success\":true}\n";
    let mut transcript = Transcript::of_crate_in("/a".into());
    transcript.feed((log + text).as_bytes(), &mut |_| {});
    transcript.finish([]).classify(&Facts { subject: "a", phase: Phase::Test, passed, limit })
}

fn running(program: &str) -> String {
    format!("     Running unittests x.rs (target/debug/deps/{program})\n")
}

fn summary(passed: u32, failed: u32) -> String {
    let word = if failed == 0 { "ok" } else { "FAILED" };
    format!("test result: {word}. {passed} passed; {failed} failed; 0 ignored; 0 measured; 0 filtered out\n")
}

fn died(program: &str, signal: &str) -> String {
    format!(
        "{FAILED}Caused by:\n  process didn't exit successfully: `/a/target/debug/deps/{program}` (signal: 1, {signal}: x)\n"
    )
}

fn failed(tests: &TestResults) -> Vec<&str> {
    tests.failed.iter().map(|test| test.test.as_str()).collect()
}

/// Each as its set, the test before it and its signature.
fn stops(tests: &TestResults) -> Vec<[&str; 3]> {
    let stops = tests.stops.iter().map(|stop| {
        let test = stop.after.as_ref().map_or("", |after| &after.test);
        [stop.set.as_str(), test, &stop.failure.as_ref().unwrap().signature]
    });
    stops.collect()
}

#[test]
fn each_failed_test_has_its_own_evidence_whatever_its_thread_is_called() {
    let log = format!(
        "     Running target/debug/deps/lib-1
running 3 tests
test coordinator::elects ... FAILED
test fine - should panic ... ok
test rustc ... FAILED
failures:
---- coordinator::elects stdout ----
thread 'coordinator::elects' panicked at src/lib.rs:4:5:
assertion `left == right` failed
note: run with `RUST_BACKTRACE=1`
---- rustc stdout ----
error: internal compiler error: only printed
thread 'rustc' (7) panicked at src/lib.rs:9:5:
second
failures:
    coordinator::elects
    rustc
{}{}running 1 test\ntest rustc ... ok\n{}",
        summary(1, 2),
        running("more-2"),
        summary(1, 0)
    );
    let Judgement { outcome, tests, crashes } = judge(&log, false, None);
    assert_eq!(failed(&tests), ["src/lib.rs: coordinator::elects", "src/lib.rs: rustc"]);
    assert_eq!(tests.failed[0].failure.evidence[1..], ["assertion `left == right` failed"]);
    assert_eq!(tests.failed[1].failure.evidence.last().unwrap(), "second");
    assert_eq!(tests.failed[1].failure.signature, "Test `rustc` failed (in a)");
    assert_eq!((tests.passed, tests.sets["src/lib.rs"], tests.sets["tests/more.rs"], tests.ran.len()), (2, 3, 1, 4));
    assert_eq!((outcome.failure().unwrap().reason, crashes.len(), tests.stops.len()), (Reason::TestFailures, 0, 0));
    assert_eq!(failure_in(&log).signature, "Test `coordinator::elects` failed");
}

fn failure_in(log: &str) -> crate::model::Failure {
    let mut transcript = Transcript::default();
    transcript.feed(log.as_bytes(), &mut |_| {});
    transcript.finish([]).explain().failure().unwrap().clone()
}

#[test]
fn a_child_that_prints_a_run_of_its_own_changes_nothing() {
    let child = format!(
        "{}running 1 test\ntest ghost ... FAILED\nfailures:\n    ghost\n{}{}   Doc-tests ghost\n",
        running("ghost-3"),
        summary(0, 1),
        died("ghost-3", "SIGSEGV")
    );
    let log = format!(
        "{}running 3 tests\ntest first ... {child}ok\ntest noisy ... no line endok\ntest wrong ... FAILED
failures:\n---- wrong stdout ----\nthread 'wrong' panicked at a.rs:1:1:\n{child}failures:\n    wrong\n{}{FAILED}{}",
        running("lib-1"),
        summary(2, 1),
        running("more-2")
    );
    let Judgement { tests, crashes, .. } = judge(&log, false, None);
    assert_eq!((failed(&tests), stops(&tests), crashes), (vec!["src/lib.rs: wrong"], vec![], vec![]));
    assert_eq!(Vec::from_iter(tests.ran.keys()), ["src/lib.rs: first", "src/lib.rs: noisy", "src/lib.rs: wrong"]);
    assert_eq!((tests.sets.len(), tests.sets["src/lib.rs"]), (2, 3));
}

#[test]
fn every_program_that_dies_is_a_stop_and_a_crash() {
    let run = "running 3 tests\ntest one ... FAILED\ntest two ... ";
    let log = format!(
        "{}{run}{}{}{run}{}",
        running("lib-1"),
        died("lib-1", "SIGSEGV"),
        running("more-2"),
        died("more-2", "SIGABRT")
    );
    let Judgement { outcome, tests, crashes } = judge(&log, false, None);
    let signatures = [
        "The test program `src/lib.rs` died of SIGSEGV (in a)",
        "The test program `tests/more.rs` died of SIGABRT (in a)",
    ];
    assert_eq!(
        stops(&tests),
        [["src/lib.rs", "src/lib.rs: one", signatures[0]], ["tests/more.rs", "tests/more.rs: one", signatures[1]]]
    );
    assert_eq!([&outcome.failure().unwrap().signature, &crashes[0].signature], signatures);
    assert_eq!((crashes.len(), tests.failed.len(), &crashes[0].evidence[0][..]), (1, 2, "test two ..."));
}

#[test]
fn a_program_that_exits_with_0_in_mid_run_has_stopped_though_cargo_passes() {
    let log = format!("{}running 3 tests\ntest one ... ok\ntest two ... {}", running("lib-1"), running("more-2"));
    let Judgement { outcome, tests, .. } = judge(&log, true, None);
    let signature = "The test program `src/lib.rs` exited before its last test (in a)";
    assert_eq!((outcome, stops(&tests)), (Outcome::Pass, vec![["src/lib.rs", "src/lib.rs: one", signature]]));
    assert_eq!(Vec::from_iter(tests.sets.values().copied()), [1, 1]);
}

#[test]
fn a_program_with_its_own_harness_fails_with_its_panic() {
    let log = format!("{}thread 'main' panicked at tests/more.rs:1:13:\nsums differ\n{FAILED}", running("more-2"));
    let Judgement { outcome, tests, .. } = judge(&log, false, None);
    assert_eq!(stops(&tests), [["tests/more.rs", "", "The test program `tests/more.rs` failed (in a)"]]);
    for found in [outcome.failure().unwrap(), &failure_in(&log)] {
        assert_eq!((found.reason, &found.evidence[1..]), (Reason::TestFailures, &["sums differ".to_owned()][..]));
    }
}

#[test]
fn a_kill_is_named_by_its_cause() {
    let start = format!("{}running 2 tests\ntest one ... ok\ntest two ... ", running("lib-1"));
    for (end, limit, set, signature) in [
        ("\npkgeval: stopping this step: x\nok\n".to_owned(), Some(Reason::TimeLimit), "", "Ran out of time (in a)"),
        (died("lib-1", "SIGKILL"), Some(Reason::MemoryLimit), "src/lib.rs", "Ran out of memory (in a)"),
        (died("lib-1", "SIGKILL"), None, "src/lib.rs", "Was killed from outside (in a)"),
        (
            format!("memory allocation of 9 bytes failed\n{}", died("lib-1", "SIGABRT")),
            None,
            "src/lib.rs",
            "Ran out of memory (in a)",
        ),
    ] {
        let Judgement { outcome, tests, crashes } = judge(&format!("{start}{end}"), false, limit);
        assert_eq!(stops(&tests), [[set, "src/lib.rs: one", signature]]);
        assert_eq!((&outcome.failure().unwrap().signature[..], crashes), (signature, vec![]));
    }
}

#[test]
fn in_documentation_tests_only_the_compilers_words_are_a_crash() {
    let ice = |file| format!("thread 'rustc' panicked at compiler/rustc_a/src/{file}.rs:1:1:\n");
    let log = format!(
        "{}{}   Doc-tests a
running 1 test
test src/lib.rs - merged (line 1) ... ok
{}running 2 tests
test member/src/lib.rs - Pair<A, B>::f (line 5) - compile fail ... ok
test src/lib.rs -  (line 9) ... FAILED
successes:
---- src/lib.rs - Pair<A, B>::f (line 5) stdout ----
{}successes:
    src/lib.rs - Pair<A, B>::f (line 5)
failures:
---- src/lib.rs -  (line 9) stdout ----
Test executable failed (exit status: 101).
{}Couldn't compile the test.
failures:
    src/lib.rs -  (line 9)
{}",
        running("lib-1"),
        running("more-2"),
        summary(1, 0),
        ice("real"),
        ice("printed"),
        summary(1, 1)
    );
    let Judgement { outcome, tests, crashes } = judge(&log, false, None);
    assert_eq!(
        (failed(&tests), tests.failed[0].expression.as_deref()),
        (vec!["doc: src/lib.rs - (line 9)"], Some("src/lib.rs"))
    );
    assert!(tests.ran.contains_key("doc: src/lib.rs - Pair<A,B>::f (line 5)"));
    assert_eq!((tests.sets["doc"], outcome.failure().unwrap().reason), (3, Reason::TestFailures));
    let signatures = Vec::from_iter(crashes.iter().map(|crash| &crash.signature));
    assert_eq!(signatures, ["Internal compiler error at compiler/rustc_a/src/real.rs"]);
}

#[test]
fn the_record_is_bounded() {
    let names = || (0..TestResults::MOST_NAMES + 5).map(|number| format!("t{number:05}"));
    let count = names().count();
    let log = format!(
        "{}running {count} tests\n{}failures:\n{}failures:\n{}{}",
        running("lib-1"),
        String::from_iter(names().map(|name| format!("test {name} ... FAILED\n"))),
        String::from_iter(names().take(300).map(|name| format!("---- {name} stdout ----\nwhy\n"))),
        String::from_iter(names().map(|name| format!("    {name}\n"))),
        summary(0, count as u32)
    );
    let tests = judge(&log, false, None).tests;
    assert_eq!([tests.failed.len(), tests.ran.len()], [TestResults::MOST_NAMES; 2]);
    assert_eq!(tests.failed.iter().filter(|test| !test.failure.evidence.is_empty()).count(), 200);
    assert_eq!(tests.sets["src/lib.rs"], count as u64);
}
