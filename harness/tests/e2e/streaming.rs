//! What the user learns while a package hangs.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Package, Project, containers, good_and_broken, has, nonce, write};

#[test]
fn a_confirmed_cause_is_printed_and_written_before_a_hang_ends_and_can_stop_the_run() {
    let (project, hangs) = (Project::new(), format!("Hangs{}", nonce()));
    let packages = project.add_packages(&[
        Package::new(&hangs, "1.0.0").tests("haskey(ENV, \"BROKEN\") && sleep(600)"),
        Package::new("Breaks", "1.0.0").tests(&format!("haskey(ENV, \"BROKEN\") && error(\"broken\") # {hangs}")),
    ]);
    project.configure(format!("{}{packages}[run]\nconfirm = 2", good_and_broken()));
    let mut command = project.command(&["run", "--out", "out", "--jobs", "2"]);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut progress = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let line = progress.find(|line| line.starts_with("Confirmed") || line.contains(&format!("test {hangs} on broken")));
    assert_eq!(line.unwrap(), "Confirmed for Breaks on broken: broken (in Breaks)");
    while !project.read("out/report.md").contains("**Incomplete run. 1 cause breaks") {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(100));
    }
    has(&project.log(project.results().row("Breaks", "broken")), &["broken"]);
    assert_eq!(project.results().0["unfinished"], json!({"why": "running", "results": 2}));
    child.kill().and_then(|()| child.wait()).unwrap();

    write(project.path("notes.txt"), "mine");
    project.call(&["run", "--events", "notes.txt"]).exits(2).says(&["notes.txt would be overwritten"]);
    let stopped = project.run(&["--fail-fast", "--events", "out/events.jsonl"], 1);
    assert_eq!((&stopped.0["unfinished"]["why"], containers(&project, &hangs)), (&json!("fail-fast"), 0));
    let events = project.read("out/events.jsonl");
    let events = Vec::from_iter(events.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    assert!(events.iter().any(|event| event["event"] == "confirmed" && event["subject"] == "Breaks"));
    assert_eq!(events.last().unwrap()["conclusion"], "regression");
    // What it has not evaluated may have regressed too.
    project.edit("Breaks/test/runtests.jl", "BROKEN", "OTHER");
    project.call(&["run", "--regressions-of", "out", "--out", "again"]).exits(3);
}
