//! The list of a log's failed tests, and the chains of errors that lead to them.

use super::*;
use crate::model::TestResults;

fn threw(set: &str, line: u32, message: &str) -> String {
    format!("{set}: Error During Test at /a/t.jl:{line}\n  Got exception outside of a @test\n  {message}\n")
}

#[test]
fn each_report_is_listed_with_its_own_failure() {
    let Classification { outcome, tests, uncaught, .. } = tested(sample!("buffered-test-set-1.12"), &exit(1));
    let lines: Vec<_> = tests.iter().map(|test| test.location.rsplit(':').next().unwrap()).collect();
    assert_eq!(lines, ["4", "5", "6", "7", "8", "3"]);
    assert!(tests.iter().all(|test| test.set == "in" && test.count == 1));
    assert_eq!(tests[0].failure.signature, "Test failed: 1 + 1 == 3 (in App)");
    assert_eq!(tests[2].expression.as_deref(), Some("1"));
    assert_eq!(tests[1].failure.signature, outcome.failure().unwrap().signature);
    assert!(tests[5].outside_test && !tests[1].outside_test);
    assert_eq!(uncaught, None);
}

#[test]
fn reports_are_found_behind_any_prefix() {
    let log = "a: b: Log Test Failed at /a/t.jl:1
  Expression: f()
Stacktrace:
 [1] top-level scope
   running...c: Test Failed at /a/t.jl:2
      From worker 2:\tw: Test Failed at /a/t.jl:3
dots...Test Failed at /a/t.jl:4
";
    let sets: Vec<_> = tested(log, &exit(1)).tests.into_iter().map(|test| test.set).collect();
    assert_eq!(sets, ["a: b", "   running...c", "w", ""]);
}

#[test]
fn an_expression_that_spans_lines_is_joined() {
    let log = "Test Failed at /a/t.jl:1
  Expression: try
    #= /a/t.jl:2 =#
    f()
catch
    #= /a/t.jl:4 =#
    false
end
    Expected: ArgumentError
";
    let test = tested(log, &exit(1)).tests.remove(0);
    assert_eq!(test.expression.unwrap(), "try f() catch false end");
    assert_eq!(test.failure.signature, "Test failed: try f() catch false end (in App)");
}

#[test]
fn an_error_after_failed_tests_is_uncaught() {
    let classification = tested(format!("{FALSE_TEST}ERROR: LoadError: boom\n"), &exit(1));
    assert_eq!(classification.uncaught.unwrap().signature, "boom (in App)");
    assert_eq!(classification.tests.len(), 1);
}

#[test]
fn repeats_are_counted_and_the_outcome_is_signed_like_their_entry() {
    let one_error = "ERROR: Some tests did not pass: 0 passed, 0 failed, 1 errored, 0 broken.\n";
    let log = format!("{}{}{one_error}", threw("a", 1, "first"), threw("a", 1, "second").repeat(99));
    let Classification { outcome, tests, .. } = tested(log, &exit(1));
    assert_eq!((tests.len(), tests[0].count), (1, 100));
    assert_eq!(outcome.failure().unwrap().signature, tests[0].failure.signature);
}

#[test]
fn a_test_that_could_not_precompile_has_the_childs_error() {
    let log = format!("ERROR: LoadError: boom\n{}", threw("a", 1, "Failed to precompile Dep [1] to \"/a\"."));
    assert_eq!(tested(log, &exit(0)).tests[0].failure.signature, "boom (in Dep)");
}

#[test]
fn the_list_is_bounded() {
    let sets = (0..1500).map(|set| format!("{set}: Test Failed at /a/t.jl:1\n"));
    let lines = (2..21_000).map(|line| format!("a: Test Failed at /a/t.jl:{line}\n"));
    let tests = tested(String::from_iter(sets.chain(lines)), &exit(1)).tests;
    assert_eq!(tests.len(), TestResults::MOST_NAMES);
    assert_eq!((tests[999].set.as_str(), tests[1000].set.as_str(), tests[1000].count), ("999", "", 500));
    assert!(!tests[199].failure.evidence.is_empty() && tests[200].failure.evidence.is_empty());
}

#[test]
fn an_exception_outside_a_test_gives_its_statement_in_every_versions_order() {
    let library = "macro expansion\n     @ /j/stdlib/Test/src/Test.jl:1577 [inlined]";
    let ours = |name, line| format!("{name}\n     @ ~/t.jl:{line} [inlined]");
    let (helper, top) = (ours("helper()", 40), ours("top-level scope", 4));
    let (body, statement) = (ours("macro expansion", 7), ours("macro expansion", 9));
    let caller = ours("run()", 50);
    for frames in [
        [&helper, &statement, library, &body, library, &top, &caller],
        [&helper, &top, library, &body, library, &statement, &caller],
    ] {
        let stack: String = frames.iter().map(|frame| format!("   [1] {frame}\n")).collect();
        let log = format!("{}  Stacktrace:\n{stack}", threw("a", 6, "boom"));
        assert_eq!(tested(log, &exit(1)).tests[0].statement.as_ref().unwrap().line, 9);
    }
}

#[test]
fn a_set_on_one_line_has_no_statement_even_under_a_frame_with_a_wrong_line() {
    let stack = "  Stacktrace:
   [1] macro expansion at /a/t.jl:6 [inlined]
   [2] macro expansion at /j/stdlib/Test/src/Test.jl:1577 [inlined]
   [3] macro expansion at /a/t.jl:6 [inlined]
   [4] macro expansion at ./timing.jl:279 [inlined]
   [5] top-level scope at /a/t.jl:269
";
    assert_eq!(tested(threw("a", 6, "boom") + stack, &exit(1)).tests[0].statement, None);
}

#[test]
fn a_test_whose_error_says_that_tests_failed_ends_the_chain() {
    let log = sample!("nested-task-1.10");
    let Classification { outcome, tests, uncaught, .. } = tested(log, &exit(1));
    assert_eq!(outcome.failure(), Some(&tests[0].failure));
    assert_eq!((tests[0].failure.reason, uncaught), (Reason::TestErrors, None));
    assert_eq!(explained(log).reason, Reason::TestErrors);
}

#[test]
fn relays_in_any_order_end_the_chain() {
    let messages = [
        "Some tests did not pass: 0 passed, 1 failed, 1 errored, 0 broken.",
        "There was an error during testing",
        "Package A errored during testing",
        "Failed to precompile A [1] to \"/a\".",
        "failed process: Process(`a`, ProcessExited(1)) [1]",
    ];
    let reports: Vec<_> = messages.iter().flat_map(|text| [threw("a", 1, text), format!("ERROR: {text}\n")]).collect();
    for first in &reports {
        for second in &reports {
            for third in &reports {
                let log = format!("{first}{second}{third}");
                assert_eq!(tested(&log, &exit(1)).outcome.status(), crate::model::Status::Fail, "{log}");
            }
        }
    }
}
