//! Whole logs, from bytes to outcomes. The samples are real output, shortened.

use super::{Classification, Facts, Scanner};
use crate::model::{Ending, Failure, Outcome, Phase, Reason, SkipReason, Stop};

macro_rules! sample {
    ($name:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/harness/src/ecosystem/julia/log/samples/", $name, ".log"))
    };
}

mod listed;
mod machine;
mod signatures;
mod survived;

/// A log, the phase and exit code of its step, and the reason and signature that it must get.
#[rustfmt::skip]
pub const SAMPLES: &[(&str, Phase, i64, Reason, &str)] = {
    use {Phase::{Precompile, Test}, Reason as R};
    &[
        (sample!("segfault-1.6"), Test, 139, R::Segfault, "Segmentation fault in unsafe_load < f (in App)"),
        (sample!("segfault-1.12"), Test, 139, R::Segfault, "Segmentation fault in unsafe_load < f (in App)"),
        (sample!("gc-corruption-1.10"), Test, 134, R::GcCorruption, "GC error (probable corruption) in gc_dump_queue_and_abort < gc_mark_loop_serial_ < gc_mark_loop_serial"),
        (sample!("unreachable-1.10"), Test, 132, R::IllegalInstruction, "Unreachable reached in f (in App)"),
        (sample!("broken-function-1.10"), Precompile, 1, R::Codegen, "Invalid LLVM IR: Called function is not the same type as the call!"),
        (sample!("internal-error-1.10"), Test, 0, R::Internal, "Internal error: BoundsError in abstract_eval_statement_expr < abstract_eval_statement"),
        (sample!("inference-overflow-1.10"), Test, 0, R::Internal, "Internal error: stack overflow in type inference of f"),
        (sample!("precompile-crash-1.10"), Precompile, 1, R::Abort, "Abort in top-level scope (in Crashy)"),
        (sample!("precompile-1.12"), Precompile, 1, R::Precompile, "UndefVarError: nope not defined (in Root)"),
        (sample!("dependency-1.10"), Precompile, 1, R::Precompile, "UndefVarError: nope not defined (in Root)"),
        (sample!("parallel-precompile-1.12"), Test, 1, R::Precompile, "UndefVarError: nope not defined (in Root)"),
        (sample!("init-1.10"), Phase::Load, 1, R::Load, "no device (in Init)"),
        (sample!("parse-error-1.10"), Test, 1, R::Syntax, "ParseError: invalid identifier (in App)"),
        (sample!("task-1.10"), Test, 1, R::TestErrors, "BoundsError: attempt to access N-element Vector{Int64} at index [N] (in App)"),
        (sample!("link-1.10"), Test, 1, R::Link, "Undefined symbol ijl_throw (in App)"),
        (sample!("buffered-test-set-1.12"), Test, 1, R::TestErrors, "DomainError with N: sqrt was called with a negative real argument but will only return a complex result if called with a complex argument. Try sqrt(Complex(x)) (in App)"),
    ]
};

const ASSERTION: &str = "julia: /b/src/gf.c:7: jl_f: Assertion `n > 0' failed.\n";
const FALSE_TEST: &str = "sums: Test Failed at /d/packages/App/Ab1cD/test/runtests.jl:3
  Expression: 1 + 1 == 3
   Evaluated: 2 == 3
";
const ONE_FAILED: &str = "ERROR: LoadError: Some tests did not pass: 0 passed, 1 failed, 0 errored, 0 broken.\n";

pub fn scan(log: impl AsRef<[u8]>) -> Scanner {
    let mut scanner = Scanner::new();
    scanner.feed(log.as_ref());
    scanner
}

pub fn exit(exit_code: i64) -> Ending {
    Ending { exit_code, ..Ending::default() }
}

fn stopped() -> Ending {
    Ending { stopped: Some(Stop::TimeLimit), ..exit(137) }
}

/// The outcome, or for a pass the gravest crash that it survived.
pub fn classify(log: impl AsRef<[u8]>, phase: Phase, ending: &Ending, passed: bool) -> Outcome {
    let Classification { outcome, survived, .. } = scan(log).classify(&Facts { subject: "App", phase, ending, passed });
    match survived.into_iter().next() {
        Some(crash) if outcome == Outcome::Pass => crash.into(),
        _ => outcome,
    }
}

pub fn tested(log: impl AsRef<[u8]>, ending: &Ending) -> Classification {
    scan(log).classify(&Facts { subject: "App", phase: Phase::Test, ending, passed: false })
}

fn failure(log: &str, ending: &Ending) -> Failure {
    classify(log, Phase::Test, ending, false).failure().expect("a failure").clone()
}

fn explained(log: &str) -> Failure {
    scan(log).explain().failure().expect("a failure").clone()
}

#[test]
fn each_sample_gets_its_reason_and_signature() {
    for &(log, phase, code, reason, signature) in SAMPLES {
        let outcome = classify(log, phase, &exit(code), code == 0);
        let failure = outcome.failure().expect(signature);
        assert_eq!((failure.reason, failure.signature.as_str()), (reason, signature));
        assert_eq!(failure.phase, Some(phase));
        assert!(!failure.evidence.is_empty(), "{signature}");
        assert_eq!(explained(log).reason, reason, "{signature}");
    }
}

#[test]
fn explaining_a_saved_log_agrees_with_its_run() {
    let samples = SAMPLES.iter().map(|&(log, phase, code, ..)| (log, phase, exit(code)));
    let others = [
        (sample!("stopped-1.10"), Phase::Test, stopped()),
        ("allocating\n", Phase::Load, Ending { out_of_memory: true, ..exit(137) }),
        ("bye\n", Phase::Probe, exit(3)),
    ];
    for (log, phase, ending) in samples.chain(others) {
        let outcome = classify(log, phase, &ending, false);
        let (status, reason, code) = (outcome.status(), outcome.reason().unwrap(), ending.exit_code);
        let saved =
            format!("pkgeval: test App on new\n{log}pkgeval: {status} ({reason}) in phase {phase}, exit code {code}\n");
        assert_eq!(scan(saved).explain(), outcome);
    }
}

#[test]
fn a_passing_test_may_print_anything() {
    let noise =
        format!("{ASSERTION}signal (11): Segmentation fault\nInternal error: during type inference of\nERROR: no\n");
    assert_eq!(classify(&noise, Phase::Test, &exit(0), false), Outcome::Pass);
    for end in ["Test Summary: | Pass\n", "     Testing App tests passed\n", "PkgEval succeeded after 1s\n"] {
        assert_eq!(scan(format!("{noise}{end}")).explain(), Outcome::Pass, "{end}");
    }
}

#[test]
fn alarming_words_do_not_turn_a_false_test_into_a_crash() {
    let log = format!("{ASSERTION}signal (6): Aborted\n{FALSE_TEST}{ONE_FAILED}");
    for failure in [failure(&log, &exit(1)), explained(&log)] {
        assert_eq!(failure.reason, Reason::TestFailures);
        assert_eq!(failure.signature, "Test failed: 1 + 1 == 3 (in App)");
    }
}

#[test]
fn an_assertion_needs_no_banner_when_the_process_aborted() {
    let failure = failure(ASSERTION, &exit(134));
    assert_eq!(failure.reason, Reason::RuntimeAssertion);
    assert_eq!(failure.assertion.unwrap().condition, "n > 0");
}

#[test]
fn an_assertion_in_a_header_is_told_apart_by_its_caller() {
    let log = "julia: /b/include/llvm/Support/Casting.h:5: T llvm::cast(Y*): Assertion `isa<X>(V)' failed.
signal (6): Aborted
cast<llvm::Value> at /b/include/llvm/Support/Casting.h:5 [inlined]
emit_call at /b/src/codegen.cpp:9
";
    let signature = "Assertion `isa<X>(V)` failed in cast < emit_call";
    assert_eq!(failure(log, &exit(134)).signature, signature);
}

#[test]
fn a_hang_after_passing_passes_but_a_crash_after_passing_does_not() {
    assert_eq!(classify("", Phase::Test, &stopped(), true), Outcome::Pass);
    let outcome = classify("", Phase::Test, &exit(139), true);
    assert_eq!(outcome.failure().unwrap().reason, Reason::Segfault);
}

#[test]
fn a_crash_counts_before_the_stop_and_not_after_it() {
    let (crash, stop) = (sample!("segfault-1.12"), sample!("stopped-1.10"));
    assert_eq!(failure(&format!("{crash}{stop}"), &stopped()).reason, Reason::Segfault);
    let killed = failure(&format!("{stop}{crash}"), &stopped());
    assert_eq!(killed.signature, "Ran out of time (in App)");
    assert_eq!(killed.frames, ["spin"]);
}

#[test]
fn the_kernels_word_outranks_the_log() {
    let starved = Ending { out_of_processes: true, ..exit(1) };
    assert_eq!(failure(ONE_FAILED, &starved).reason, Reason::ProcessLimit);
}

#[test]
fn ten_errors_are_not_zero_errors() {
    let log = ONE_FAILED.replace("0 errored", "10 errored");
    assert_eq!(failure(&log, &exit(1)).reason, Reason::TestErrors);
    assert_eq!(failure(ONE_FAILED, &exit(1)).reason, Reason::TestFailures);
}

#[test]
fn errors_that_the_tests_survived_are_not_the_cause() {
    let expected = FALSE_TEST.replace("1 + 1", "expected").replace(":3", ":2");
    let log = format!("{}{expected}{FALSE_TEST}{ONE_FAILED}", sample!("dependency-1.10"));
    assert_eq!(failure(&log, &exit(1)).signature, "Test failed: 1 + 1 == 3 (in App)");
}

#[test]
fn the_last_error_is_found_after_thousands_of_others() {
    let log = format!("{}{}", FALSE_TEST.repeat(2000), sample!("init-1.10"));
    let scanner = scan(&log);
    assert!(scanner.findings.reports.len() < 100);
    assert_eq!(scanner.explain().failure().unwrap().reason, Reason::Load);
}

#[test]
fn a_dependency_is_blamed_and_the_package_itself_is_not() {
    assert_eq!(failure(sample!("dependency-1.10"), &exit(1)).thrown_in.unwrap(), "Root");
    assert_eq!(failure(sample!("task-1.10"), &exit(1)).thrown_in, None);
}

#[test]
fn a_failing_build_keeps_the_finer_reason_as_its_detail() {
    let log = "ERROR: LoadError: RequestError: Could not resolve host: example.org\n";
    let outcome = classify(log, Phase::Build, &exit(1), false);
    let failure = outcome.failure().unwrap();
    assert_eq!((failure.reason, failure.detail.as_deref()), (Reason::Build, Some("network")));
}

#[test]
fn refused_overwriting_passes_and_can_be_asked_for() {
    let log = sample!("overwriting-1.12");
    assert_eq!(classify(log, Phase::Load, &exit(0), true), Outcome::Pass);
    let failure = scan(log).method_overwritten().unwrap();
    assert_eq!(failure.signature, "Method overwritten while precompiling: f() in module Over");
    assert_eq!(scan(sample!("init-1.10")).method_overwritten(), None);
}

#[test]
fn invalid_ir_is_grouped_by_its_reason() {
    let log = "ERROR: InvalidIRError: compiling k() resulted in invalid LLVM IR\nReason: unsupported call\n";
    let failure = failure(log, &exit(1));
    assert_eq!(failure.signature, "InvalidIRError: unsupported call (in App)");
    assert_eq!(failure.detail.unwrap(), "unsupported call");
}

#[test]
fn a_translated_linker_error_with_a_source_line_gives_its_symbol() {
    let log = "/a/a.c:3\u{a0}: référence indéfinie vers « ijl_throw »
collect2: erreur: ld a retourné le statut de sortie 1
ERROR: failed process: Process(`cc a.c`, ProcessExited(1)) [1]
";
    let failure = explained(log);
    assert_eq!((failure.reason, failure.detail.as_deref()), (Reason::Link, Some("ijl_throw")));
}

#[test]
fn a_linkers_warning_does_not_take_the_place_of_its_error() {
    let log = "a.c:3: warning: the use of `tmpnam' is dangerous
a.c:5: undefined reference to `foo'
collect2: error: ld returned 1 exit status
ERROR: failed process: Process(`cc a.c`, ProcessExited(1)) [1]
";
    assert_eq!(explained(log).detail.as_deref(), Some("foo"));
}

/// A log in the layout of today's PkgEval.jl.
fn pkgeval_jl(sections: &str, verdict: &str) -> String {
    format!("Package evaluation to test App on Julia 1.12.0\n# Installation\n{sections}PkgEval {verdict}\n")
}

#[test]
fn pkgeval_jl_verdicts_are_refined_by_the_log() {
    let errored = "Testing failed after 1s\nERROR: LoadError: Package App errored during testing";
    let tests = "# Testing\n     Testing App\n     Testing Running tests...\n";
    let unsatisfiable = "ERROR: LoadError: Unsatisfiable requirements detected for package Dep [0123abcd]:\n";
    let precompiled = format!("# Precompilation\n{}", sample!("dependency-1.10"));
    let (crash, stack) = (sample!("segfault-1.12"), "signal (10): User defined signal 1\nf at a.jl:1\n");
    for (sections, verdict, reason) in [
        (format!("{tests}{errored} (received signal: KILL)\n"), "failed after 2s", Reason::MemoryLimit),
        (format!("{tests}{errored} (received signal: 11)\n"), "crashed after 2s", Reason::Segfault),
        (format!("{precompiled}{tests}{errored}\n"), "failed after 2s", Reason::Unknown),
        (format!("{precompiled}{tests}{FALSE_TEST}{ONE_FAILED}{errored}\n"), "failed after 2s", Reason::TestFailures),
        (format!("{tests}{crash}{stack}"), "terminated after 2s: time limit", Reason::Segfault),
        (format!("{tests}{stack}{crash}"), "terminated after 2s: became inactive", Reason::Idle),
        (unsatisfiable.to_owned(), "skipped after 2s: could not be installed", Reason::Unresolvable),
    ] {
        assert_eq!(explained(&pkgeval_jl(&sections, verdict)).reason, reason, "{sections}");
    }
    let untested = pkgeval_jl("", "skipped after 2s: does not have any tests");
    assert_eq!(scan(untested).explain(), Outcome::Skip(SkipReason::NoTests));
}

#[test]
fn an_old_pkgeval_jl_log_that_breaks_off_was_killed() {
    let log = format!("Julia Version 1.6.0\n\nPlatform\nOS\n     Testing App\n{FALSE_TEST}");
    assert_eq!(explained(&log).signature, "Ran out of time (in App)");
}

#[test]
fn a_log_that_shows_nothing_is_not_called_a_pass() {
    assert_eq!(explained("hello\n").reason, Reason::Unknown);
}
