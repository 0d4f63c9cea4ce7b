use super::*;
use crate::model::{Failure, Outcome, Status};

fn explain(log: &str) -> Outcome {
    let mut transcript = Transcript::default();
    transcript.feed(log.as_bytes(), &mut |_| {});
    transcript.finish([]).explain()
}

fn failure(log: &str) -> Failure {
    explain(log).failure().expect("it has failed").clone()
}

#[test]
fn a_message_is_read_and_shown_as_text_wherever_it_is_cut() {
    let message = serde_json::json!({
        "reason": "compiler-message",
        "package_id": "path+file:///a/inner#0.1.0",
        "message": {"level": "error", "message": "no", "code": {"code": "E0001"}, "rendered": "error[E0001]: no\n --> a.rs:1:1\n"},
    });
    let log = format!("   Compiling inner v0.1.0\n{{ no JSON\n{message}\nthe end");
    for size in [1, 7, log.len()] {
        let (mut transcript, mut shown) = (Transcript::default(), Vec::new());
        log.as_bytes().chunks(size).for_each(|piece| transcript.feed(piece, &mut |text| shown.extend_from_slice(text)));
        assert_eq!(
            String::from_utf8(shown).unwrap(),
            "   Compiling inner v0.1.0\n{ no JSON\nerror[E0001]: no\n --> a.rs:1:1\nthe end"
        );
        let facts = Facts { subject: "outer", phase: Phase::Compile, passed: false, limit: None };
        let outcome = transcript.finish([]).classify(&facts).outcome;
        assert_eq!((outcome.blame(), &*outcome.failure().unwrap().signature), (Some("inner"), "E0001: no (in inner)"));
    }
}

#[test]
fn one_compiler_bug_has_one_signature_in_every_form_and_crate() {
    let query = "\nquery stack during panic:\n#0 [typeck] type-checking `f`\nerror: could not compile `";
    let logs = [
        format!("thread 'rustc' panicked at 'oops', compiler/rustc_middle/src/ty.rs:1:2{query}a`"),
        format!(
            "thread 'rustc' (17) panicked at /rustc-dev/0123abc/compiler/rustc_middle/src/ty.rs:30:4:\noops{query}b` (lib)"
        ),
        format!(
            "error: internal compiler error: compiler/rustc_middle/src/ty.rs:5:6: oops\nthread 'rustc' panicked at compiler/rustc_errors/src/lib.rs:1:1:{query}c`"
        ),
    ];
    for found in logs.map(|log| failure(&log)) {
        let expected = "Internal compiler error in query `typeck` at compiler/rustc_middle/src/ty.rs";
        assert_eq!((found.reason, &*found.signature), (Reason::Internal, expected));
    }
}

#[test]
fn a_bug_of_rustdocs_or_clippys_is_known_by_its_file() {
    for (place, file) in [
        ("src/librustdoc/clean/mod.rs", "src/librustdoc/clean/mod.rs"),
        ("src/tools/clippy/clippy_lints/src/len.rs", "clippy_lints/src/len.rs"),
    ] {
        let log =
            format!(" Documenting a v1.0.0\nthread 'rustc' panicked at {place}:1:2:\nerror: could not document `a`");
        assert_eq!(failure(&log).signature, format!("Internal compiler error at {file}"));
    }
}

#[test]
fn each_way_for_the_compiler_to_die_has_its_reason() {
    let died = |signal| {
        format!(
            "error: could not compile `a`\n  process didn't exit successfully: `rustc --crate-name a` (signal: 6, {signal}: x)"
        )
    };
    for (words, signal, reason) in [
        (
            "rustc: /c/llvm/lib/IR/Value.cpp:5: void llvm::Value::f(): Assertion `a' failed.",
            "SIGABRT",
            Reason::LlvmAssertion,
        ),
        ("rustc-LLVM ERROR: Cannot select: 0x7f0012345678", "SIGABRT", Reason::Codegen),
        (
            "thread 'rustc' panicked at compiler/rustc_a/src/b.rs:1:1:\nassertion `left == right` failed",
            "SIGABRT",
            Reason::RuntimeAssertion,
        ),
        ("error: rustc interrupted by SIGSEGV, printing backtrace", "SIGSEGV", Reason::Segfault),
    ] {
        assert_eq!(failure(&format!("{words}\n{}", died(signal))).reason, reason, "{words}");
    }
}

#[test]
fn what_passing_tests_print_is_no_failure_even_in_craters_form() {
    let log = "    Finished test target(s) in 1s\n     Running tests/ui.rs\nerror[E0308]: expected\ntest result: ok. 1 passed\n";
    assert_eq!(explain(log).status(), Status::Pass);
    let failing = format!("{log}   Doc-tests a\nrunning 1 test\ntest src/lib.rs - f (line 3) ... FAILED\n");
    let prefixed = String::from_iter(failing.lines().map(|line| format!("[INFO] [stdout] {line}\n")));
    assert_eq!(failure(&prefixed).signature, "Test `src/lib.rs - f` failed");
}

#[test]
fn what_the_machine_refused_is_neither_a_compiler_bug_nor_the_crates_fault() {
    let end = "\nerror: could not compile `a` (lib)";
    let linking = "error: linking with `cc` failed: exit status: 1\n  = note: ";
    let script =
        "error: failed to run custom build command for `a v1.0.0`\n  thread 'main' panicked at build.rs:1:1:\n  ";
    let ice = "thread 'rustc' panicked at compiler/rustc_errors/src/json.rs:120:13:\n";
    let died = "\n  process didn't exit successfully: `rustc --crate-name a` (signal: ";
    for (log, reason) in [
        (
            format!("{ice}failed: Os {{ code: 12, kind: OutOfMemory, message: \"Cannot allocate memory\" }}{end}"),
            Reason::MemoryLimit,
        ),
        (
            format!(
                "{ice}failed to spawn work thread: Os {{ code: 11, message: \"Resource temporarily unavailable\" }}{end}"
            ),
            Reason::ProcessLimit,
        ),
        (format!("memory allocation of 64 bytes failed{end}{died}6, SIGABRT: x)"), Reason::MemoryLimit),
        (format!("rustc-LLVM ERROR: out of memory{end}{died}6, SIGABRT: x)"), Reason::MemoryLimit),
        (format!("rustc-LLVM ERROR: IO failure on output stream: No space left on device{end}"), Reason::DiskLimit),
        (format!("{end}{died}9, SIGKILL: kill)"), Reason::MemoryLimit),
        (format!("{end}{died}15, SIGTERM: termination signal)"), Reason::TimeLimit),
        (format!("{end}{died}25, SIGXFSZ: file size limit exceeded)"), Reason::DiskLimit),
        (format!("{linking}/usr/bin/ld: final link failed: No space left on device{end}"), Reason::DiskLimit),
        (format!("{linking}collect2: fatal error: ld terminated with signal 9 [Killed]{end}"), Reason::MemoryLimit),
        (
            format!("{script}Os {{ code: 28, kind: StorageFull, message: \"No space left on device\" }}"),
            Reason::DiskLimit,
        ),
        (format!("error: no\n1 | \"write: No space left on device\"{end}"), Reason::Compile),
        (format!("{script}rustc: /llvm/a.cpp:5: void llvm::f(): Assertion `a' failed."), Reason::Build),
    ] {
        let prefixed = String::from_iter(log.lines().map(|line| format!("[INFO] [stderr] {line}\n")));
        assert_eq!(failure(&prefixed).reason, reason, "{log}");
    }
}

#[test]
fn a_signature_loses_its_paths_and_keeps_its_addresses() {
    let log = "error: see <https://example.org/a/b/1> about /home/me/x.rs:3:4\nerror: could not compile `a`";
    assert_eq!(failure(log).signature, "see <https://example.org/a/b/1> about x.rs (in a)");
}

#[test]
fn any_mixture_of_known_lines_is_judged() {
    let lines = Vec::from_iter(include_str!("results_tests.rs").split(['\n', '"']).flat_map(|text| text.split("\\n")));
    let mut random = fastrand::Rng::with_seed(15);
    for _ in 0..300 {
        let log = Vec::from_iter((0..40).map(|_| lines[random.usize(..lines.len())])).join("\n");
        assert!(explain(&log).failure().is_none_or(|failure| !failure.signature.is_empty()), "{log}");
    }
}

#[test]
fn a_macros_panic_is_no_compiler_bug() {
    let log = "thread 'rustc' panicked at derive/src/lib.rs:3:5:\nno\nerror: proc-macro derive panicked\nerror: could not compile `a`";
    assert_eq!(failure(log).signature, "proc-macro derive panicked (in a)");
}

#[test]
fn cargos_lines_may_overtake_those_of_libtest_in_a_foreign_log() {
    let summary = "test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured\n";
    let run = "running 1 test\ntest t ... ok\n";
    let log = format!("     Running a/deps/a-1\n{run}     Running a/deps/b-2\n{summary}{run}{summary}");
    assert_eq!(explain(&log), Outcome::Pass);
}
