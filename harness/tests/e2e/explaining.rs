//! `pkgeval explain` on folders of logs as people save them.

use std::io::Write;

use crate::support::{Project, has, write};

const LOG: &str = "ERROR: LoadError: ##[error]no \u{202e}way\nin expression starting at /a/App/test/runtests.jl:1\n";

#[test]
fn saved_forms_of_one_log_are_one_group_and_an_archive_is_refused_by_name() {
    let project = Project::new().with_own_store();
    let stamped: String = LOG.lines().map(|line| format!("2026-01-02T03:04:05.1234567Z {line}\n")).collect();
    let mut zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    zipped.write_all(stamped.as_bytes()).unwrap();
    write(project.path("logs/plain.log"), LOG);
    write(project.path("logs/stamped.log.gz"), zipped.finish().unwrap());
    write(project.path("logs/archive.log"), b"PK\x03\x04\x14\0\0\0");

    let shown = project.call(&["explain", "logs"]).exits(2).says(&["`logs/archive.log`: it is not text"]).stdout;
    has(&shown, &["fail (test-errors), 2 logs: ## [error]no \u{fffd}way (in App)", "logs/stamped.log.gz"]);
    assert!(!shown.contains("##["), "{shown}");
}

#[test]
fn no_credential_in_a_log_is_printed() {
    let mut project = Project::new().with_own_store();
    project.env.push(("API_TOKEN", "made/up/12345678".to_owned()));
    write(
        project.path("a.log"),
        "ERROR: made/up/12345678 at https://bot:madeup99@a.invalid/r?private_token=madeup77\n",
    );
    for arguments in [&["explain", "a.log"][..], &["explain", "--json", "a.log"]] {
        let shown = project.call(arguments).exits(0).stdout;
        assert!(shown.contains("a.invalid") && !shown.contains("madeup") && !shown.contains("12345678"), "{shown}");
    }
}
