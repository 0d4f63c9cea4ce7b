//! Failures that come only sometimes, and stored results that could hide a regression.

use serde_json::json;

use crate::support::{IS_FIRST_RUN, Package, Project, UNTIMED, good_and_broken, has, nonce, write};

const BROKEN: &str = "haskey(ENV, \"BROKEN\")";

/// Each probe is found 96 times in 100, so chance makes this test fail about once in 15,000 runs.
#[test]
fn a_crash_in_three_runs_of_ten_is_a_regression_once_it_has_been_seen() {
    let project = Project::new();
    let crashes = format!("{BROKEN} && ({IS_FIRST_RUN} || read(\"/dev/urandom\", UInt8) < 77)");
    let probe = |name: &str| {
        let text = format!("@noinline {name}() = unsafe_load(Ptr{{Int}}(8))\n{crashes} && {name}()\nprobe() = nothing");
        write(project.path(&format!("{name}.jl")), text);
        format!("[[probe]]\nname = \"{name}\"\nfile = \"{name}.jl\"\n")
    };
    let probes = ["one", "two", "three"].map(probe).concat();
    project.configure(format!("{}{probes}{UNTIMED}[run]\ndebugger = false", good_and_broken()));
    let results = project.run(&["--fresh"], 1);
    let mut regressed = results.list("changes").iter().filter(|change| change["verdict"] == "regressed");
    assert!(regressed.any(|change| change["confirmation"]["candidate"]["runs"].as_u64() > Some(10)));
}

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
fn a_stored_failure_or_flaky_verdict_is_tried_again_until_three_runs_have_given_it() {
    let project = Project::new();
    let package = |name, fails: &str| Package::new(name, "1.0.0").tests(&format!("{fails} && exit(1) # {}", nonce()));
    let packages = [package("Fails", "true"), package("Flaky", &format!("({IS_FIRST_RUN}) == {BROKEN}"))];
    project.configure(format!("{}{}[run]\nconfirm = 2", good_and_broken(), project.add_packages(&packages)));
    assert_eq!(project.run(&[], 0).change("Flaky")["verdict"], "flaky");
    // One run of the baseline for the one, and one pair for the other.
    assert_eq!([(); 3].map(|()| project.run(&[], 0).0["steps"]["ran"].clone()), [3, 3, 0]);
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
