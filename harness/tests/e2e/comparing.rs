//! New failures that a package's status alone does not show.

use serde_json::{Value, json};

use crate::support::{JULIA, Package, Project, Results, compiled_good_and_broken, conda, good_and_broken, has};

fn verdict(results: &Results, name: &str) -> Value {
    let change = results.list("changes").iter().find(|change| change["subject"] == name);
    change.map_or(Value::Null, |change| change["verdict"].clone())
}

#[test]
fn a_package_that_fails_on_both_sides_is_compared_test_by_test() {
    let project = Project::new();
    let set = |name: &str, body: &str| Package::with_tests(name, &format!("@testset \"all\" begin\n{body}\nend"));
    let packages = [
        set("TwoMore", "@test false\n@test 1 + BROKEN == 1\n@testset \"inner\" begin\n@test sqrt(-BROKEN) == 0\nend"),
        set("StopsEarlier", "@test true\nBROKEN && error(\"new\")\n@test true\n@test true\nerror(\"old\")"),
        set("Silent", "@test false\nredirect_stdout(() -> @test(!BROKEN), devnull)"),
        set("Reordered", "@testset \"$x\" for x in (BROKEN ? (3:-1:1) : (1:3))\n@test x == 2 || error(BROKEN)\nend"),
        set("GetsFurther", "@test true\nBROKEN || error(\"old\")\n@test false"),
        set("LoadsNoMore", "@test false").source("__init__() = haskey(ENV, \"BROKEN\") && error(\"no\")"),
    ];
    project.configure(format!("{}{}[run]\nconfirm = 2", good_and_broken(), project.add_packages(&packages)));
    let results = project.run(&[], 1);
    let verdicts = packages.each_ref().map(|package| verdict(&results, &package.name));
    assert_eq!(json!(verdicts), json!(["regressed", "regressed", "regressed", null, "improved", "regressed"]));

    let failures = results.change("TwoMore")["failures"].as_array().unwrap();
    let tests = Vec::from_iter(failures.iter().map(|failure| &failure["tests"]));
    assert_eq!(json!(tests), json!([["all: test/runtests.jl:5"], ["inner: test/runtests.jl:7"]]));
    let report = project.read("out/report.md");
    assert_eq!(report.matches(". `TwoMore`: ").count(), 2, "{report}");
    has(
        &report,
        &[
            "**5 causes break 4 of 6 packages.**",
            "10 tests were compared, 10 of them in 5 packages that fail on both sides.",
            "**Tests that now fail:** `inner: test/runtests.jl:7`.",
            "**No longer reached:** 2 tests, in `all`.",
            "**What differs:** the baseline fails in phase test, and the variant in phase load.",
            "failed in this way in 2 of 2 runs, against 0 of 2 on the baseline",
            ") `1.0.0`. **Phase:**",
        ],
    );
    assert!(!report.contains("us nothing"), "{report}");
}

#[test]
fn tests_that_stop_earlier_in_an_included_file_or_by_exiting_have_regressed() {
    let project = Project::new();
    let packages = [
        Package::with_tests("Includes", "@testset \"all\" begin\ninclude(\"inner.jl\")\nend")
            .file("test/inner.jl", "@test true\nBROKEN && error(\"same\")\n@test true\nerror(\"same\")"),
        Package::with_tests("Exits", "@test true\nBROKEN && exit()\n@test true"),
        Package::with_tests("EndsSo", "@test true\nBROKEN || @test true\nexit()"),
    ];
    project.configure(format!("{}{}[run]\nconfirm = 2", good_and_broken(), project.add_packages(&packages)));
    let results = project.run(&[], 1);
    assert_eq!(
        json!(packages.map(|package| verdict(&results, &package.name))),
        json!(["regressed", "regressed", null])
    );
    assert_eq!(results.state("Exits", "broken"), "pass");
    let report = project.read("out/report.md");
    has(&report, &["The tests exited before their end (in Exits)", "**No longer reached:** 1 test, in `all`."]);
}

#[test]
fn every_julia_gives_the_same_record_of_the_same_tests() {
    let project = Project::new();
    let tests = "@test true\n@testset \"all\" begin\n@testset \"turn $i\" for i in 1:2\n@test i == 1\nend\n\
        @testset \"cut\" begin\n@test_throws ErrorException error()\nundefined()\n@test true\nend\nend\n@test true";
    let variants = ["1.6.2", JULIA, "1.12.5"].map(|version| conda(version, version)).concat();
    let packages = project.add_packages(&[Package::with_tests("Mixed", tests)]);
    project.configure(format!("{variants}{packages}[run]\nconfirm = 1"));
    let results = project.run(&[], 0);
    for version in ["1.6.2", JULIA, "1.12.5"] {
        let tests = &results.row("Mixed", version)["tests"];
        assert_eq!(
            (&tests["passed"], &tests["sets"]),
            (&json!(3), &json!({"": 1, "turn 1": 1, "turn 2": 1, "cut": 1}))
        );
        assert_eq!([&tests["failed"][0]["set"], &tests["failed"][0]["test"]], ["turn 2", "test/runtests.jl:6"]);
        let stops = Vec::from_iter(tests["stops"].as_array().unwrap().iter().map(|stop| [&stop["set"], &stop["line"]]));
        assert_eq!(json!(stops), json!([["cut", 10], ["", 4]]), "{version}");
    }
    assert!(results.list("changes").is_empty());
}

#[test]
fn a_crash_counts_wherever_it_happens_unless_the_baseline_has_it_too() {
    let project = Project::new();
    let child = |code: &str| format!("run(ignorestatus(`$(Base.julia_cmd()) -e '{code}'`))");
    let (abort, broken) = ("ccall(:abort, Cvoid, ())", "haskey(ENV, \"BROKEN\")");
    let crashing = |name: &str| format!("@noinline {name}() = unsafe_load(Ptr{{Int}}(8)); {name}()");
    let packages = [
        Package::new("NewChild", "1.0.0").tests(&format!("{broken} && {}", child(abort))),
        Package::new("SameChild", "1.0.0").tests(&child(abort)),
        Package::new("Elsewhere", "1.0.0").tests(&format!(
            "if {broken}\n{}\nelse\n{}\nend",
            crashing("here"),
            crashing("there")
        )),
        Package::with_tests("AbortThenFail", &format!("{}\n@test !BROKEN", child(abort))),
        Package::new("Above", "1.0.0").uses("Parent", "1").uses("Trigger", "1"),
        Package::new("Parent", "1.0.0").extends("Trigger", "1", &format!("{broken} && {abort}")),
        Package::new("Trigger", "1.0.0"),
        // Its tests load what it compiled, and so never meet the crash themselves.
        Package::new("OnTop", "1.0.0").uses("Below", "1"),
        Package::new("Below", "1.0.0").source(&format!("{broken} && {}", child(abort))),
    ];
    project.configure(format!(
        "{}{}[run]\nconfirm = 2\ndebugger = false",
        compiled_good_and_broken(),
        project.add_packages(&packages)
    ));
    let names = ["NewChild", "SameChild", "Elsewhere", "AbortThenFail", "Above", "OnTop"];
    let results = project.run(&names.map(|name| ["--package", name]).concat(), 1);
    assert_eq!(
        names.map(|name| results.state(name, "broken")),
        ["crash abort", "pass", "crash segfault", "fail test-failures", "crash abort", "crash abort"]
    );
    assert_eq!(
        json!(names.map(|name| verdict(&results, name))),
        json!(["regressed", null, "regressed", "regressed", "regressed", "regressed"])
    );
    assert_eq!(
        [&results.row("OnTop", "broken")["blame"], &results.row("OnTop", "broken")["blamed_versions"]["Below"]],
        ["Below", "1.0.0"]
    );
    assert_eq!([results.state("SameChild", "good"), results.state("AbortThenFail", "good")], ["pass"; 2]);
}

#[test]
fn a_run_that_could_compare_nothing_is_no_all_clear_and_neither_is_its_repetition() {
    let project = Project::new();
    let packages = project.add_packages(&[Package::new("Dead", "1.0.0").source("error(\"always\")")]);
    project.configure(format!("{}{packages}[run]\nconfirm = 1", good_and_broken()));
    has(&project.call(&["run", "--out", "out"]).exits(3).stdout, &["Nothing could be compared: 0 of 1 package pass"]);
    project.call(&["report", "out"]).exits(3);
    project.call(&["run", "--regressions-of", "out"]).exits(3).says(&["no all-clear"]);
}
