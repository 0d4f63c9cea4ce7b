//! What must hold for every log.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::chain::Chain;
use super::tests::{SAMPLES, classify, exit, scan, tested};
use super::{Classification, Scanner};
use crate::model::{Outcome, Phase, STOP_MARKER, Status};

/// Runs of real lines in any order, some cut short, among arbitrary bytes and very long lines.
fn logs() -> impl Strategy<Value = Vec<u8>> {
    let excerpt =
        (select(SAMPLES), any::<Index>(), any::<bool>(), 0..900_usize).prop_map(|(sample, start, from_top, length)| {
            let log = sample.0.as_bytes();
            let start = if from_top { 0 } else { start.index(log.len()) };
            log[start..log.len().min(start + length)].to_vec()
        });
    let words = vec!["\n", "\r\n", "│ ", "\x1b[91m", "\nERROR: ", "\n  Testing A\n", "\npkgeval: pass", STOP_MARKER];
    let piece = prop_oneof![
        8 => excerpt,
        3 => select(words).prop_map(|word| word.as_bytes().to_vec()),
        2 => prop::collection::vec(any::<u8>(), 0..40),
        1 => (1000..3000_usize).prop_map(|count| "é".repeat(count).into_bytes()),
    ];
    prop::collection::vec(piece, 0..10).prop_map(|pieces| pieces.concat())
}

/// Errors and tests whose messages point to one another, in any order.
fn relaying_logs() -> impl Strategy<Value = String> {
    let start =
        select(vec!["ERROR: ", "│ ERROR: ", "a: Error During Test at /a/t.jl:1\n  ", "Test Failed at /a/t.jl:2\n  "]);
    let wrapper = select(vec!["", "LoadError: ", "TaskFailedException\n    nested task error: ", "On worker 2:\n  "]);
    let message = select(vec![
        "Some tests did not pass: 0 passed, 1 failed, 0 errored, 0 broken.",
        "Some tests did not pass: 0 passed, 0 failed, 2 errored, 0 broken.",
        "There was an error during testing",
        "Test run finished with errors",
        "Package A errored during testing",
        "Failed to precompile A [1] to \"/a\".",
        "Something failed to precompile",
        "Error building `A`:",
        "failed process: Process(`a`, ProcessExited(1)) [1]",
        "ProcessExitedException(2)",
        "boom",
    ]);
    let report = (start, wrapper, message).prop_map(|(start, wrapper, message)| format!("{start}{wrapper}{message}\n"));
    prop::collection::vec(report, 1..7).prop_map(|reports| reports.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_failed_step_always_gets_a_short_signature_and_little_evidence(
        log in logs(),
        phase in select(vec![Phase::Build, Phase::Precompile, Phase::Load, Phase::Test]),
        code in select(vec![1, 134, 137, 139, 255, -1]),
    ) {
        let outcome = classify(&log, phase, &exit(code), false);
        let failure = outcome.failure().expect("a failure");
        prop_assert!((1..=200).contains(&failure.signature.chars().count()));
        prop_assert!(!failure.signature.contains('\n') && failure.evidence.len() <= 12);
    }

    #[test]
    fn every_test_is_listed_and_no_chain_comes_back_to_one(logs in prop::collection::vec(relaying_logs(), 8)) {
        for log in logs {
            let findings = scan(&log).finish();
            let chain = Chain::of(&findings);
            let tests = Vec::from_iter(chain.links().filter(|link| link.is_test()).map(|link| link.at));
            prop_assert!(tests.is_sorted_by(|outer, inner| outer > inner), "{}", log);
            let listed: u64 = tested(&log, &exit(1)).tests.iter().map(|test| test.count).sum();
            prop_assert_eq!(listed, log.matches(" at /a/t.jl:").count() as u64, "{}", log);
            prop_assert!(chain.links().count() <= findings.reports.len() + 1, "{}", log);
        }
    }

    #[test]
    fn a_step_that_fails_by_its_tests_is_signed_like_one_of_them(log in prop_oneof![relaying_logs().prop_map(Vec::from), logs()]) {
        let Classification { outcome, tests, uncaught, .. } = tested(&log, &exit(1));
        let failure = outcome.failure().expect("a failure");
        if uncaught.is_none() && !tests.is_empty() && !failure.signature.starts_with("Some tests ") {
            let is_listed = tests.iter().any(|test| test.failure.signature == failure.signature);
            prop_assert!(is_listed || failure.reason.status() != Status::Fail, "{}", String::from_utf8_lossy(&log));
        }
    }

    #[test]
    fn chunking_is_irrelevant(log in logs(), size in 1..5000_usize) {
        let mut scanner = Scanner::new();
        log.chunks(size).for_each(|chunk| scanner.feed(chunk));
        prop_assert_eq!(scanner.explain(), scan(&log).explain());
    }

    #[test]
    fn exit_code_zero_passes_and_survives_only_crashes(log in logs()) {
        let classification = tested(&log, &exit(0));
        prop_assert_eq!(classification.outcome, Outcome::Pass);
        prop_assert!(classification.survived.iter().all(|crash| crash.reason.status() == Status::Crash));
    }

    #[test]
    fn colours_and_line_ends_change_nothing(sample in select(SAMPLES)) {
        let dressed = sample.0.replace('\n', "\x1b[39m\r\n\x1b[0K");
        prop_assert_eq!(scan(dressed).explain(), scan(sample.0).explain());
    }

    #[test]
    fn a_signature_survives_a_move_to_another_machine(
        (log, phase, code, _, signature) in select(SAMPLES),
        root in "(/[a-z]{1,8}){1,3}",
        slug in "[A-Za-z0-9]{5}",
        temporary in "jl_[A-Za-z0-9]{6}",
        address in "0x[0-9a-f]{12}",
        line in 1..9999_u32,
    ) {
        let log = regex!("/pkgeval/depot|/opt/toolchain|/build").replace_all(log, &root);
        let log = log.replace("Ab1cD", &slug);
        let log = regex!(r"/jl_[A-Za-z0-9]{6}").replace_all(&log, format!("/{temporary}"));
        let log = regex!("0x[0-9a-f]{8,}").replace_all(&log, &address);
        let log = regex!(r"(\.(?:jl|c|h|cpp)):[0-9]+").replace_all(&log, format!("$1:{line}"));
        let outcome = classify(&*log, phase, &exit(code), false);
        prop_assert_eq!(&outcome.failure().unwrap().signature, signature);
    }

    #[test]
    fn what_varies_inside_a_message_does_not_reach_its_signature(
        folder in "(/[a-z]{1,8}){1,3}",
        temporary in "jl_[A-Za-z0-9]{6}",
        address in "0x[0-9a-f]{16}",
        number in 1..99999_u32,
    ) {
        let log = format!("ERROR: var\"#f#{number}\" @{address} wrote \"{folder}/{temporary}\" at {folder}/a.jl:{number}");
        let outcome = classify(log, Phase::Test, &exit(1), false);
        let expected = "var\"#f#\" @<address> wrote \"<path>\" (in App)";
        prop_assert_eq!(&outcome.failure().unwrap().signature, expected);
    }

    #[test]
    fn different_errors_have_different_signatures(a in "[g-z]{1,300}", b in "[g-z]{1,300}") {
        let signature = |name| {
            let outcome = classify(format!("ERROR: KeyError: {name}"), Phase::Test, &exit(1), false);
            outcome.failure().unwrap().signature.clone()
        };
        prop_assert_eq!(signature(&a) == signature(&b), a == b);
    }
}
