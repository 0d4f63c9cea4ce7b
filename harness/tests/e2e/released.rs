//! What an earlier release has stored.

use std::fs;

use crate::support::{Project, fixture, fixture_paths, good_and_broken, has};

#[test]
fn a_run_of_the_first_release_keeps_its_verdict_and_its_cause() {
    let (project, run) = (Project::new(), fixture("release-0.1.0/run"));
    let run = run.to_str().unwrap();
    let report = project.call(&["report", run, "--format", "markdown"]).exits(1).stdout;
    has(
        &report,
        &["**1 cause breaks 1 of 2 packages.**", "### 1. `TestFailures`", "failed in 2 of 2 runs, against 0 of 2"],
    );
    let now = project.call(&["report", run, "--format", "json"]).exits(1).json();
    let then: serde_json::Value = serde_json::from_slice(&fs::read(format!("{run}/results.json")).unwrap()).unwrap();
    assert_eq!([&then["results"][0]["reason"], &now["results"][0]["reason"]], ["excluded", "not-needed"]);
    assert_eq!(now["results"].as_array().unwrap()[1..], then["results"].as_array().unwrap()[1..]);
}

#[test]
fn a_history_of_the_first_release_goes_on_and_its_run_can_be_compared_with_a_new_one() {
    let project = Project::new();
    let series = "series/6cfdc2726a14260754b44df8d39b3f9d.json";
    project.call(&["doctor"]).exits(0);
    fs::create_dir_all(project.store.join("series")).unwrap();
    fs::copy(fixture("release-0.1.0/store").join(series), project.store.join(series)).unwrap();
    let settings = "[run]\nconfirm = 1\nbaseline = \"on-failure\"\nhistory = \"stored example\"";
    project.configure(format!(
        "{}[packages]\n{}{settings}",
        good_and_broken(),
        fixture_paths(&["Passes", "TestFailures"])
    ));
    let results = project.run(&[], 1);
    assert_eq!(results.row("TestFailures", "broken")["history"]["failing_since"]["started"], "2026-12-29T21:16:41Z");
    assert_eq!(results.state("Passes", "good"), "skip not-needed");
    let page = ["history", "report", "--config", "pkgeval.toml", "--out", "series.html"];
    assert!(project.call(&page).exits(0).stdout.starts_with("1 open cause and 0 closed"));
    project.call(&["compare", fixture("release-0.1.0/run").to_str().unwrap(), "out"]).exits(0);
}
