//! Shards, saved plans, and the history of scheduled runs.

use serde_json::{Value, json};

use crate::support::{Package, Project, commit_all, has, write};

const NAMES: [&str; 5] = ["Calm", "Quiet", "Still", "TripsLlvm", "TripsRuntime"];

fn project() -> Project {
    let (project, _) = Project::with_checkout();
    NAMES.iter().for_each(|name| Package::new(name, "1.0.0").write(&project.path(name)));
    let variant = |name: &str| format!("[[variant]]\nname = \"{name}\"\ngit = \"julia\"\nrev = \"main\"\n");
    let rest = format!(
        "assertions = [\"llvm\", \"runtime\"]\n[packages]\npaths = {NAMES:?}\n[run]\nconfirm = 1\ndebugger = false"
    );
    project.configure(variant("release") + &variant("assertions") + &rest);
    project
}

#[test]
fn the_shards_of_a_saved_plan_merge_into_the_single_run_although_the_branch_has_moved() {
    let mut project = project();
    let single = project.run(&[], 1).essence();
    project.call(&["plan", "--save", "plan", "--shards", "2"]).exits(0);
    write(project.path("julia/VERSION"), "1.10.9");
    commit_all(&project.path("julia"));
    project.call(&["build", "--plan", "plan"]).exits(0);

    for index in ["1", "2"] {
        project.store = project.path(&format!("store{index}"));
        let call = project.call(&["run", "--plan", "plan", "--shard", &format!("{index}/2"), "--out", index]);
        assert!(
            call.stdout.contains(&format!("only shard {index} of 2")) && !call.stderr.contains("Building"),
            "{}",
            call.stderr
        );
    }
    has(
        &project.call(&["merge", "2", "1/results.json", "--out", "out"]).exits(1).stdout,
        &["2 causes break 2 of 5 packages"],
    );
    assert_eq!(project.results().essence(), single);
    has(&project.log(project.results().row("TripsLlvm", "assertions")), &["Assertion"]);

    let merge = |runs: &[&str]| project.call(&[&["merge", "--out", "refused"], runs].concat()).exits(3);
    merge(&["1"]).says(&["these are missing: 2"]);
    merge(&["1", "absent"]).says(&["a shard is missing"]);
    merge(&["1", "2", "1"]).says(&["shard 1 is given twice"]);
    merge(&["1", "out"]).says(&["not the finished run of a shard"]);
    let mut foreign: Value = serde_json::from_str(&project.read("2/results.json")).unwrap();
    foreign["shard"]["split"] = json!("0");
    write(project.path("foreign/results.json"), foreign.to_string());
    merge(&["1", "foreign"]).says(&["do not belong together"]);
    assert!(!project.path("refused").exists());
    project.call(&["merge", "1", "2", "--out", "2"]).exits(2).says(&["one of the shards"]);

    project.call(&["run", "--plan", "plan", "--shard", "1/3"]).exits(2).says(&["has 2 shards"]);
    project.call(&["run", "--shard", "0/2"]).exits(2).says(&["I from 1 to N"]);
    project.edit("pkgeval.toml", "confirm = 1", "confirm = 2");
    project.call(&["run", "--plan", "plan"]).exits(2).says(&["save a new plan"]);
}

#[test]
fn shards_without_a_plan_add_up_and_each_run_is_compared_with_the_one_before() {
    let project = project();
    project.edit("pkgeval.toml", "\"Quiet\", \"Still\", \"TripsLlvm\", \"TripsRuntime\"", "\"Quiet\"");
    // One of them is left with nothing.
    for index in ["1", "2", "3"] {
        project.call(&["run", "--shard", &format!("{index}/3"), "--out", index]).exits(0);
    }
    project.call(&["merge", "1", "2", "3", "--out", "out"]).exits(0);
    assert_eq!(project.results().list("results").len(), 4);

    project.edit("julia/julia.c", "/TripsLlvm/", "/Calm/");
    let commit = commit_all(&project.path("julia"));
    let history = project.run(&[], 1).row("Calm", "assertions")["history"].clone();
    assert_eq!((&history["recent"], &history["failing_since"]["commit"]), (&json!(["pass", "crash"]), &json!(commit)));
    has(
        &project.read("out/report.md"),
        &["## Since the run before", "| `assertions` | pass | crash (llvm-assertion) | ✓✗ |"],
    );
    assert_eq!(project.run(&[], 1).row("Calm", "assertions")["history"]["failing_since"], history["failing_since"]);
    has(&project.read("out/report.md"), &["No package has another status"]);

    let render = |format: &str| project.call(&["report", "out", "--format", format]).exits(1).stdout;
    has(&render("junit"), &["tests=\"4\" ", "failures=\"1\"", "type=\"llvm-assertion\""]);
    has(&render("html"), &["pkgeval: test Calm on assertions"]);
    project.call(&["report", "out", "--format", "badges", "--out", "badges"]).exits(1);
    has(&project.read("badges/assertions/Calm.svg"), &["crash (llvm-assertion)"]);
}
