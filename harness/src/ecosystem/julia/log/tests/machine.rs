//! Failures that are the machine's, and neither the package's nor the compiler's.

use super::*;

const ABORT: &str = "[7] signal (6.-6): Aborted\nin expression starting at none:1\nf at /b/src/codegen.cpp:9\n";
const FAILED_PROCESS: &str = "ERROR: LoadError: failed process: Process(`cc a.c`, ProcessExited(1)) [1]\n";
const NOT_PRECOMPILED: &str = "ERROR: LoadError: Failed to precompile Dep [1] to \"/a/jl_1\".\n";

#[test]
fn a_refusal_is_named_in_every_phase_and_in_every_form_of_log() {
    use Reason::{DiskLimit, MemoryLimit, ProcessLimit};
    let bad_alloc = "terminate called after throwing an instance of 'std::bad_alloc'\n  what():  std::bad_alloc\n";
    let no_thread = "terminate called after throwing an instance of 'std::system_error'
  what():  Resource temporarily unavailable\n";
    let no_page = "julia: /b/src/cgmemmgr.cpp:65: f: Assertion `m && \"Cannot allocate RW memory\"' failed.\n";
    let link = "/usr/bin/ld: final link failed: No space left on device\ncollect2: error: ld returned 1 exit status\n";
    let in_test =
        "a: Error During Test at /a/t.jl:9\n  Test threw exception\n  Expression: f()\n  OutOfMemoryError()\n";
    let both_failed = ONE_FAILED.replace("0 errored", "1 errored");
    for (log, code, reason) in [
        ("ERROR: LoadError: OutOfMemoryError()\n".to_owned(), 1, MemoryLimit),
        ("ERROR: SystemError: mmap: Cannot allocate memory\n".to_owned(), 1, MemoryLimit),
        ("ERROR: IOError: could not spawn `curl`: not enough memory (ENOMEM)\n".to_owned(), 1, MemoryLimit),
        (format!("{FALSE_TEST}{in_test}{both_failed}"), 1, MemoryLimit),
        (format!("{bad_alloc}{ABORT}"), 134, MemoryLimit),
        (format!("{bad_alloc}{ABORT}{NOT_PRECOMPILED}"), 1, MemoryLimit),
        (format!("LLVM ERROR: out of memory\nAllocation failed\n{ABORT}"), 134, MemoryLimit),
        (format!("{no_page}{ABORT}"), 134, MemoryLimit),
        (format!("cc: fatal error: Killed signal terminated program cc1\n{FAILED_PROCESS}"), 1, MemoryLimit),
        (format!("{no_thread}{ABORT}"), 134, ProcessLimit),
        (format!("{link}{FAILED_PROCESS}"), 1, DiskLimit),
        (format!("lld: error: failed to write 'a.so': No space left on device\n{NOT_PRECOMPILED}"), 1, DiskLimit),
        (format!("LLVM ERROR: IO failure on output stream: No space left on device\n{ABORT}"), 134, DiskLimit),
        ("ERROR: Unable to automatically download A: No space left on device\n".to_owned(), 1, DiskLimit),
    ] {
        assert_eq!(explained(&log).reason, reason, "{log}");
        assert_eq!(tested(&log, &exit(code)).survived, [], "{log}");
        for phase in [Phase::Build, Phase::Precompile, Phase::Test] {
            let outcome = classify(&log, phase, &exit(code), false);
            assert_eq!((outcome.failure().unwrap().reason, outcome.blame()), (reason, None), "{log}");
            let footer = format!("pkgeval: killed ({reason}) in phase {phase}, exit code {code}\n");
            assert_eq!(scan(format!("pkgeval: test App on new\n{log}{footer}")).explain(), outcome);
        }
    }
}

#[test]
fn a_child_that_is_refused_memory_is_no_crash_of_a_passing_step() {
    let classification = tested(format!("LLVM ERROR: out of memory\n{ABORT}"), &exit(0));
    assert_eq!((classification.outcome, classification.survived), (Outcome::Pass, vec![]));
}

#[test]
fn a_full_disk_that_the_tests_got_over_is_not_the_cause() {
    let log = format!("cp: error writing '/dev/full': No space left on device\n{FALSE_TEST}{ONE_FAILED}");
    assert_eq!(failure(&log, &exit(1)).reason, Reason::TestFailures);
}

#[test]
fn a_signal_from_outside_is_a_kill() {
    let told = |signal| format!("ERROR: Package App errored during testing (received signal: {signal})\n");
    let by_shell = "     Testing App\nrun.sh: line 3:   41 Killed                  julia test.jl\n";
    for killed in [failure(FALSE_TEST, &exit(137)), explained(&told("KILL")), explained(by_shell)] {
        assert_eq!(killed.reason, Reason::MemoryLimit);
        assert_eq!(killed.detail.unwrap(), "presumed: the process got SIGKILL from outside");
    }
    let saved = "pkgeval: test App on new\npkgeval: killed (time-limit) in phase test, exit code 143\n";
    for stopped in [failure("", &exit(143)), explained(&told("15")), explained(saved)] {
        assert_eq!(stopped.reason, Reason::TimeLimit);
        assert_eq!(stopped.signature, "Stopped from outside by SIGTERM (in App)");
    }
}
