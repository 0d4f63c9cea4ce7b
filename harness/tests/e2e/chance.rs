//! Failures that come only sometimes, and stored results that could hide a regression.

use serde_json::json;

use crate::support::{IS_FIRST_RUN, Package, Project, good_and_broken, has, nonce, write};

const BROKEN: &str = "haskey(ENV, \"BROKEN\")";

#[test]
fn an_assertion_that_fails_once_is_a_regression_with_its_rate() {
    let project = Project::new();
    let assertion =
        "ccall(:__assert_fail, Cvoid, (Cstring, Cstring, Cuint, Cstring), \"n > 0\", \"/b/src/gf.c\", 1, \"jl_f\")";
    let once = Package::new("Once", "1.0.0").tests(&format!("{BROKEN} && {IS_FIRST_RUN} && {assertion}"));
    project.configure(format!(
        "{}{}[run]\nconfirm = 3\ndebugger = false",
        good_and_broken(),
        project.add_packages(&[once])
    ));
    project.run(&[], 1);
    has(
        &project.read("out/report.md"),
        &["### 1. `Once`: runtime-assertion", "crashed in 1 of 3 runs, against 0 of 3"],
    );
}

#[test]
fn an_assertion_that_fails_only_while_a_probe_is_timed_is_a_regression() {
    let project = Project::new();
    let assertion =
        "ccall(:__assert_fail, Cvoid, (Cstring, Cstring, Cuint, Cstring), \"n > 0\", \"/b/src/gf.c\", 1, \"jl_f\")";
    write(project.path("p.jl"), format!("{BROKEN} && !({IS_FIRST_RUN}) && {assertion}\nprobe() = nothing"));
    project.configure(good_and_broken() + "[[probe]]\nname = \"p\"\nfile = \"p.jl\"\n[performance]\nprocesses = 5");
    assert_eq!(project.run(&[], 1).change("p")["failures"][0]["candidate"], json!({"seen": 5, "runs": 6}));
}

#[test]
fn a_stored_chance_failure_of_the_baseline_hides_no_regression() {
    let project = Project::new();
    let tests = format!("({BROKEN} || {IS_FIRST_RUN}) && exit(1) # {}", nonce());
    let packages = project.add_packages(&[Package::new("Hidden", "1.0.0").tests(&tests)]);
    project.configure(format!("{}{packages}[run]\nconfirm = 1", good_and_broken()));
    assert_eq!(project.run(&[], 3).state("Hidden", "good"), "fail unknown");
    project.edit("pkgeval.toml", "confirm = 1", "confirm = 2");
    for steps_run in [true, false] {
        let results = project.run(&[], 1);
        assert_eq!((results.state("Hidden", "good").as_str(), results.0["steps"]["ran"] != 0), ("pass", steps_run));
        assert_eq!(results.change("Hidden")["confirmation"]["baseline"]["failures"], 1);
    }
}

#[test]
fn a_dependency_that_fails_by_chance_leaves_no_dependent_untested() {
    let project = Project::new();
    let packages = [
        Package::new("Shaky", "1.0.0").source(&format!("{BROKEN} && {IS_FIRST_RUN} && exit(1) # {}", nonce())),
        Package::new("Only", "1.0.0").uses("Shaky", "1").tests(&format!("{BROKEN} && exit(2)")),
    ];
    project.configure(format!("{}{}[run]\nconfirm = 2", good_and_broken(), project.add_packages(&packages)));
    let results = project.run(&["--package", "Only"], 1);
    assert_eq!(
        (results.state("Only", "broken").as_str(), &results.change("Only")["verdict"]),
        ("fail unknown", &json!("regressed"))
    );
}
