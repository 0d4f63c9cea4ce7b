//! From real failures to reasons, causes, confirmed verdicts and ways to reproduce them.

use std::fs;

use serde_json::{Value, json};

use crate::support::{
    Package, Project, compiled_good_and_broken, fixture, fixture_paths, good_and_broken, has, interpreted, nonce,
};

const REASONS: [(&str, &str); 34] = [
    ("Passes", "pass"),
    ("Alarming", "pass"),
    ("Declines", "pass"),
    ("NoTests", "skip no-tests"),
    ("Incompatible", "skip incompatible"),
    ("CoinHeads", "skip excluded"),
    ("LlvmAssertion", "crash llvm-assertion"),
    ("RuntimeAssertion", "crash runtime-assertion"),
    ("Codegen", "crash codegen"),
    ("GcCorruption", "crash gc-corruption"),
    ("IllegalInstruction", "crash illegal-instruction"),
    ("Internal", "crash internal"),
    ("Segfault", "crash segfault"),
    ("Abort", "crash abort"),
    ("Unresolvable", "fail unresolvable"),
    ("Build", "fail build"),
    ("Compile", "fail compile"),
    ("Syntax", "fail syntax"),
    ("MissingDependency", "fail missing-dependency"),
    ("MissingPackage", "fail missing-package"),
    ("BinaryDependency", "fail binary-dependency"),
    ("Link", "fail link"),
    ("InvalidIr", "fail invalid-ir"),
    ("Network", "fail network"),
    ("Root", "fail precompile"),
    ("Load", "fail load"),
    ("TestFailures", "fail test-failures"),
    ("TestErrors", "fail test-errors"),
    ("Unknown", "fail unknown"),
    ("TimeLimit", "killed time-limit"),
    ("Idle", "killed idle"),
    ("MemoryLimit", "killed memory-limit"),
    ("ProcessLimit", "killed process-limit"),
    ("DiskLimit", "killed disk-limit"),
];

const TIGHT_LIMITS: &str = r#"
[limits.package]
TimeLimit = { time = "12s" }
Idle = { idle = "3s" }
MemoryLimit = { memory = "700MiB" }
ProcessLimit = { processes = 64 }
"#;

#[test]
fn every_way_to_fail_gets_its_reason_and_its_place_in_the_report() {
    let project = Project::new();
    let paths = fixture_paths(&REASONS.map(|(name, _)| name));
    project.configure(format!(
        "{}[packages]\n{paths}exclude = [\"Coin*\"]\n[run]\nconfirm = 1\ndebugger = false\n{TIGHT_LIMITS}",
        compiled_good_and_broken()
    ));
    let results = project.run(&["--fresh"], 1);
    assert_eq!(
        REASONS.map(|(name, _)| (name, results.state(name, "broken"))),
        REASONS.map(|(name, state)| (name, state.to_owned()))
    );

    let assertion = json!({"condition": "New != this", "function": "llvm::Value::doRAUW", "file": "llvm/lib/IR/Value.cpp", "line": 503});
    assert_eq!(results.row("LlvmAssertion", "broken")["assertion"], assertion);
    let phases =
        ["LlvmAssertion", "RuntimeAssertion", "Segfault"].map(|name| results.row(name, "broken")["phase"].clone());
    assert_eq!(phases, ["precompile", "load", "test"]);
    has(results.row("Link", "broken")["signature"].as_str().unwrap(), &["ijl_throw"]);
    let log = project.log(results.row("TimeLimit", "broken"));
    has(log.split_once("pkgeval: stopping this step").unwrap().1, &["spin at "]);

    // A saved log must explain itself as the run did.
    for row in results
        .list("results")
        .iter()
        .filter(|row| !row["step"].is_null() && row["status"] != "skip" && row["variant"] == "broken")
    {
        let explained =
            project.call(&["explain", "--json", &format!("out/{}", row["log"].as_str().unwrap())]).exits(0).json();
        assert_eq!(
            ["status", "reason", "signature"].map(|field| &explained[field]),
            ["status", "reason", "signature"].map(|field| &row[field])
        );
    }

    // Quoted lines and frames hold addresses and process numbers, and follow the processor.
    let redactions = vec![
        (r"(?s)```text\n.*?\n```", "[quoted lines]"),
        (r"- \*\*Top frames:\*\* .*\n", ""),
        (r"(?m)^\| Measure \|(.+\n)+", "[measures]\n"),
        (r"\d+ min \d+ s|\b\d+(\.\d)? s\b", "[time]"),
        (r"\d{4}-\d\d-\d\dT[\d:]+Z", "[date]"),
    ];
    insta::with_settings!({ filters => redactions }, { insta::assert_snapshot!(project.read("out/report.md")) });
}

#[test]
fn overwriting_a_method_fails_only_where_precompiling_is_the_goal() {
    let project = Project::new();
    let broken = interpreted("broken") + "env = { BROKEN = \"1\" }\n";
    for (goal, overwriting, load) in [("precompile", "fail method-overwriting", "pass"), ("load", "pass", "fail load")]
    {
        project.configure(format!(
            "{broken}[packages]\n{}goal = \"{goal}\"",
            fixture_paths(&["MethodOverwriting", "Load"])
        ));
        let results = project.run(&["--fresh"], 0);
        assert_eq!(
            [results.state("MethodOverwriting", "broken"), results.state("Load", "broken")],
            [overwriting, load]
        );
    }
}

#[test]
fn a_broken_dependency_is_one_confirmed_cause_that_blocks_only_what_loads_it() {
    let project = Project::new();
    // Other tests run Root afresh in this store, which would replace the steps that this one reuses.
    let own = format!("env.NONCE = \"{}\"\n", nonce());
    project.configure(format!(
        "{}{own}{}{own}env.BROKEN = \"1\"\n[packages]\n{}",
        interpreted("good"),
        interpreted("broken"),
        fixture_paths(&["Root", "Branch", "Leafy", "OnlyLists", "LoadsLate"])
    ));
    let selected = ["--package", "Branch", "--package", "Leafy", "--package", "OnlyLists", "--package", "LoadsLate"];
    let call = project.call(&[&["run", "--out", "out", "--fresh"], &selected[..]].concat()).exits(1);
    let results = project.results();
    for name in ["Branch", "Leafy", "LoadsLate"] {
        assert_eq!(
            (results.state(name, "broken").as_str(), &results.row(name, "broken")["blame"]),
            ("blocked precompile", &json!("Root"))
        );
        assert_eq!(results.change(name)["verdict"], "regressed");
    }
    assert_eq!(results.state("OnlyLists", "broken"), "pass");
    assert!(!call.stderr.contains("Leafy on broken: blocked by Root in "), "Leafy was run:\n{}", call.stderr);
    has(
        &project.read("out/report.md"),
        &["**1 cause breaks 3 of 4 packages.**", "### 1. `Root`: precompile", "failed in 5 of 5 runs, against 0 of 5"],
    );

    let attempts = results.change("Branch")["confirmation"]["attempts"].as_array().unwrap();
    assert_eq!(attempts.len(), 10);
    has(&project.log(&attempts[8]), &["precompile Root on good", "pkgeval: pass"]);
    has(&project.log(&attempts[9]), &["precompile Root on broken", "undefined_function"]);

    project
        .call(&["shell", "out", "Root", "--variant", "broken", "--", "pkgeval-step"])
        .exits(1)
        .says(&["undefined_function"]);
    let check = "using Leafy; print(Base.JLOptions().check_bounds, isdir(\"/pkgeval/depot/compiled\"))";
    assert_eq!(
        project.call(&["shell", "out", "Leafy", "--variant", "good", "--", "julia", "-e", check]).exits(0).stdout,
        "1false"
    );
    project.call(&["shell", "out", "Lefy"]).exits(2).says(&["did you mean `Leafy`?"]);

    fs::rename(project.path("out"), project.path("first")).unwrap();
    let again = project.run(&["--regressions-of", "first"], 1);
    assert_eq!((again.list("results").len(), &again.0["steps"]["ran"]), (6, &json!(0)));
    let compared = project.call(&["compare", "first", "out", "--baseline", "good", "--format", "json"]).exits(1).json();
    assert_eq!(compared["changes"].as_array().unwrap().len(), 3);
    has(&project.call(&["compare", "first", "out"]).exits(3).stdout, &["Nothing could be compared"]);
    has(&project.read("out/report.md"), &["pkgeval run --config pkgeval.toml --regressions-of first\n"]);
}

#[test]
fn a_crash_gets_a_native_backtrace_in_the_tests_and_while_precompiling() {
    let project = Project::new();
    project.configure(format!(
        "{}[packages]\n{}[run]\nconfirm = 1",
        compiled_good_and_broken(),
        fixture_paths(&["Segfault", "LlvmAssertion"])
    ));
    let results = project.run(&["--fresh"], 1);
    for (name, frame) in [("Segfault", "peek"), ("LlvmAssertion", "__assert_fail")] {
        has(&results.change(name)["confirmation"]["backtrace"].to_string(), &["#0 ", frame]);
    }
    has(&project.read("out/report.md"), &["<summary>Native backtrace</summary>"]);
}

#[test]
fn a_package_that_outlasts_its_time_limit_has_regressed_whether_it_is_slow_or_hangs() {
    let project = Project::new();
    // The wait outlasts the limit and the seconds in which a process may print its stack.
    Package::new("Slower", "1.0.0").tests("haskey(ENV, \"BROKEN\") && sleep(16)").write(&project.path("Slower"));
    let paths = format!("paths = [\"Slower\", {:?}]", fixture("packages/Idle"));
    project
        .configure(format!("{}[packages]\n{paths}\n[limits]\ntime = \"10s\"\n[run]\nconfirm = 2", good_and_broken()));
    let results = project.run(&["--fresh"], 1);
    let assessment = |name| ["kind", "verdict"].map(|field| results.change(name)[field].clone());
    assert_eq!(
        (assessment("Slower"), assessment("Idle")),
        (["status", "regressed"].map(Value::from), ["status", "regressed"].map(Value::from))
    );
    has(&project.read("out/report.md"), &["slower, not stuck", "it hangs"]);
}

#[test]
fn a_precompilation_that_only_needs_more_time_does_not_hide_its_dependents() {
    let project = Project::new();
    let slow = format!("haskey(ENV, \"BROKEN\") && sleep(16) # {}", nonce());
    let packages = [
        Package::new("Sluggish", "1.0.0").source(&slow),
        Package::new("Fine", "1.0.0").uses("Sluggish", "1"),
        Package::new("Hidden", "1.0.0").uses("Sluggish", "1").tests("@assert !haskey(ENV, \"BROKEN\")"),
    ];
    packages.iter().for_each(|package| package.write(&project.path(&package.name)));
    let rest = "[limits.package.Sluggish]\ntime = \"10s\"\n[run]\nconfirm = 2";
    project.configure(format!("{}[packages]\npaths = {:?}\n{rest}", good_and_broken(), packages.map(|one| one.name)));
    for steps_run in [true, false] {
        let results = project.run(&[], 1);
        let states = ["Sluggish", "Fine", "Hidden"].map(|name| results.state(name, "broken"));
        assert_eq!(states, ["killed time-limit", "pass", "fail test-errors"]);
        assert_eq!(["Sluggish", "Hidden"].map(|name| &results.change(name)["verdict"]), ["regressed"; 2]);
        assert_eq!((results.list("changes").len(), results.0["steps"]["ran"] != 0), (2, steps_run));
    }
}

#[test]
fn a_known_failure_is_no_regression_and_its_passing_is_reported() {
    let project = Project::new();
    let known = |name: &str| format!("[[known]]\npackage = \"{name}\"\nlink = \"https://tracker.invalid/{name}\"\n");
    let paths = fixture_paths(&["Root", "Branch", "Passes"]);
    project.configure(format!("{}[packages]\n{paths}{}{}", good_and_broken(), known("Root"), known("Passes")));
    let results = project.run(&[], 0);
    assert_eq!([&results.change("Root")["verdict"], &results.change("Branch")["verdict"]], ["changed", "changed"]);
    let report = project.read("out/report.md");
    has(&report, &["[a known failure](https://tracker.invalid/Root)"]);
    let passes = report.split_once("## Known failures that pass").unwrap().1.split_once("## Details").unwrap().0;
    assert!(passes.contains("`Passes`") && !passes.contains("`Root`"), "{passes}");
}
