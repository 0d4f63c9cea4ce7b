//! Each saved form of a log gives the plain log's result.

use std::io::{Read, Write};

use super::PlainLog;
use super::service::PREFIXES;
use crate::ecosystem::explain;
use crate::model::{Outcome, Reason};

const JULIA: &str = "sums: Test Failed at /a/App/test/runtests.jl:3
  Expression: π == 3

ERROR: LoadError: Some tests did not pass: 0 passed, 1 failed, 0 errored, 0 broken.
";
const PASSING: &str = "     Testing App\n     Testing Running tests...\n     Testing App tests passed\n";
const CARGO: &str = "   Compiling app v0.1.0
error[E0308]: mismatched types
 --> src/lib.rs:1:1

error: could not compile `app` (lib) due to 1 previous error
";

fn prefixed(prefix: &str, log: &str) -> String {
    log.lines().map(|line| format!("{prefix}{line}\r\n")).collect()
}

fn zipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(to_bytes).collect()
}

fn assert_read_as_plain(save: impl Fn(&str) -> Vec<u8>) {
    for log in [JULIA, PASSING, CARGO] {
        let saved = save(log);
        let shown = String::from_utf8_lossy(&saved[..saved.len().min(400)]);
        assert_eq!(explain(saved.as_slice()).unwrap(), explain(log.as_bytes()).unwrap(), "{shown}");
    }
}

#[test]
fn no_services_prefix_changes_a_result() {
    let hidden = ["\x1b_bk;t=1767323045123\x07", "\x1b[8mha:////4NbW+x==\x1b[0m"];
    for prefix in PREFIXES.iter().map(|form| form.1).chain(hidden) {
        assert_read_as_plain(|log| prefixed(prefix, log).into_bytes());
    }
}

#[test]
fn a_services_own_lines_change_no_result() {
    assert_read_as_plain(|log| {
        let log = prefixed("03:04:05  ", log);
        let end = "[Pipeline] End of Pipeline\nERROR: script returned exit code 1\nFinished: FAILURE\n";
        format!("Started by user A\nRunning in /var/jenkins\n[Pipeline] sh\n{log}{end}").into_bytes()
    });
    assert_read_as_plain(|log| {
        let log = log.replace("error[", "##[error]error[").replace("ERROR:", "^[[91mERROR:^[[39m");
        let log = format!("##[group]Run tests\n##[endgroup]\n{log}##[error]Process completed with exit code 1.");
        prefixed("job\tstep\t\u{feff}2026-01-02T03:04:05.1234567Z ", &log).into_bytes()
    });
}

#[test]
fn no_encoding_changes_a_result() {
    assert_read_as_plain(|log| zipped(log.as_bytes()));
    assert_read_as_plain(|log| format!("\u{feff}{log}").into_bytes());
    assert_read_as_plain(|log| utf16(&format!("\u{feff}{log}"), u16::to_be_bytes));
    assert_read_as_plain(|log| zipped(&utf16(&format!("\u{feff}{log}"), u16::to_le_bytes)));
}

#[test]
fn lines_of_any_length_keep_their_text() {
    let log = format!("{}{}\nlast", "é short\n".repeat(20_000), "é".repeat(100_000));
    let (saved, mut plain) = (prefixed(PREFIXES[2].1, &log), String::new());
    PlainLog::open(saved.as_bytes(), |_| false).unwrap().read_to_string(&mut plain).unwrap();
    assert!(plain == prefixed("", &log));
}

#[test]
fn a_packages_own_timestamps_stay() {
    let log = format!("{JULIA}{}", prefixed("[2026-01-02T03:04:05] ", &"ERROR: expected\n".repeat(20)));
    assert_eq!(explain(log.as_bytes()).unwrap().failure().unwrap().reason, Reason::TestFailures);
}

#[test]
fn a_services_word_of_a_kill_is_kept() {
    let log = "     Testing App\n##[error]Process completed with exit code 137.\n";
    assert_eq!(explain(log.as_bytes()).unwrap().failure().unwrap().reason, Reason::MemoryLimit);
}

#[test]
fn what_cannot_be_read_is_refused_with_its_cause() {
    for bytes in [utf16(JULIA, u16::to_le_bytes), b"PK\x03\x04\x14\0\0\0".to_vec()] {
        assert!(explain(bytes.as_slice()).unwrap_err().to_string().contains("not text"));
    }
    let cut = &zipped(JULIA.as_bytes())[..40];
    assert!(explain(cut).unwrap_err().to_string().contains("gzip"));
}

#[test]
fn a_jobs_cleanup_is_no_part_of_its_log() {
    let log = format!("{PASSING}Post job cleanup.\nERROR: the cache was not saved\n");
    assert_eq!(explain(prefixed(PREFIXES[2].1, &log).as_bytes()).unwrap(), Outcome::Pass);
}

#[test]
fn a_later_jobs_pass_does_not_clear_an_earlier_jobs_failure() {
    let job = |name, log| prefixed(&format!("{name}\tstep\t2026-01-02T03:04:05.1234567Z "), log);
    let refusal = explain((job("a", JULIA) + &job("b", PASSING)).as_bytes()).unwrap_err();
    assert!(refusal.to_string().contains("several jobs, `a` and `b`"));
}
