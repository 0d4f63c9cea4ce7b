//! What is recorded of a crate's tests, and of a dependent that a variant rules out.

use std::fs;

use serde_json::{Value, json};

use crate::crates::rust;
use crate::support::{Crate, Project, RUST, conda, has, nonce};

/// What the store has of the row's step.
fn finding(project: &Project, row: &Value) -> Value {
    let versions = fs::read_dir(project.store.join("entries/steps").join(row["step"].as_str().unwrap())).unwrap();
    let text = versions.flatten().find_map(|entry| fs::read(entry.path().join("record.json")).ok()).unwrap();
    serde_json::from_slice::<Value>(&text).unwrap()["record"]["finding"].take()
}

fn column<'a>(list: &'a Value, field: &str) -> Vec<&'a Value> {
    list.as_array().into_iter().flatten().map(|item| item.pointer(field).unwrap_or(&Value::Null)).collect()
}

/// Evaluates one variant, whatever the exit code, and gives the crate's finding.
fn evaluate(project: &Project, version: &str, name: &str) -> Value {
    project.configure(rust(&conda("rust", version), &format!("paths = [\"{name}\"]"))).call(&["run", "--out", "out"]);
    finding(project, project.results().row(name, "rust"))
}

#[test]
fn no_test_program_keeps_the_others_from_running_from_rust_1_50_on() {
    let project = Project::new();
    let library = "/// ```\n/// panic!(\"documented\")\n/// ```\npub fn f() {}
        #[test] fn fine() {}\n#[test] fn wrong() { panic!(\"own words\") }";
    let dying = "#[test] fn a() {}\n#[test] fn b() { std::process::abort() }\n#[test] fn c() {}";
    Crate::new("mixed", "1.0.0", "[[test]]\nname = \"own\"\nharness = false")
        .library(library)
        .with("tests/broken.rs", "#[test] fn t() { absent() }")
        .with("examples/stale.rs", "fn main() { absent() }")
        .with("tests/dying.rs", dying)
        .with("tests/linted.rs", "pub trait T { fn f(mut once_accepted: u8); }")
        .with("tests/own.rs", "fn main() { assert_eq!(1, 2, \"sums differ\") }")
        .write(&project.path("mixed"));
    for version in ["1.50.0", RUST, "1.96.0"] {
        let found = evaluate(&project, version, "mixed");
        let (tests, log) = (&found["tests"], project.log(project.results().row("mixed", "rust")));
        assert_eq!(column(&tests["failed"], "/test"), ["src/lib.rs: wrong", "doc: src/lib.rs - f (line 1)"], "{log}");
        has(&tests["failed"][0]["failure"].to_string(), &["own words"]);
        assert_eq!(tests["sets"], json!({"doc": 1, "src/lib.rs": 2, "tests/dying.rs": 1, "tests/own.rs": 0}), "{log}");
        let stops = &tests["stops"];
        let sets = ["examples/stale.rs", "tests/broken.rs", "tests/linted.rs", "tests/dying.rs", "tests/own.rs"];
        assert_eq!(column(stops, "/set"), sets);
        let reasons = ["compile", "compile", "compile", "abort", "test-failures"];
        assert_eq!(column(stops, "/failure/reason"), reasons, "{log}");
        has(stops[2]["failure"]["signature"].as_str().unwrap(), &["patterns aren't allowed"]);
        assert_eq!(stops[3]["after"], json!({"test": "tests/dying.rs: a", "number": 1}));
        has(&log, &["pkgeval: rustc failed on tests/broken.rs\nerror[E0425]", "in phase test"]);
    }
}

#[test]
fn a_crash_of_rustc_counts_though_the_step_passes_and_printed_text_does_not() {
    let project = Project::new();
    let script = "use std::{env::var, process::*};
        fn main() {
            let mut probe = Command::new(var(\"RUSTC\").unwrap());
            probe.args([\"probe.rs\", \"--out-dir\", &var(\"OUT_DIR\").unwrap()]).stderr(Stdio::null());
            assert!(!probe.status().unwrap().success());
        }";
    let printed = "use std::io::Write;
        #[test] fn t() { std::io::stderr().write_all(b\"\\nerror: internal compiler error: no\\n\").unwrap() }";
    let documented = "/// ```compile_fail\n/// break rust;\n/// ```\npub fn f() {}";
    let probing =
        Crate::new("probing", "1.0.0", "").with("build.rs", script).with("probe.rs", "fn main() { break rust; }");
    for (name, one, crashes) in [
        ("probing", probing.library("#[test] fn t() {}"), &["internal"][..]),
        ("documenting", Crate::new("documenting", "1.0.0", "").library(documented), &["internal"]),
        ("printing", Crate::new("printing", "1.0.0", "").library(printed), &[]),
    ] {
        one.write(&project.path(name));
        let found = evaluate(&project, RUST, name);
        assert_eq!((&found["outcome"], &found["tests"]["passed"]), (&json!("pass"), &json!(1)), "{found:#}");
        assert_eq!(column(&found["crashes"], "/reason"), crashes, "{name}");
    }
}

#[test]
fn a_stress_test_may_have_a_thousand_threads_at_once() {
    let project = Project::new();
    let stress = "#[test] fn t() { for _ in 0..1000 { std::thread::spawn(|| loop { std::thread::park() }); } }";
    Crate::new("stress", "1.0.0", "").library(stress).write(&project.path("stress"));
    let found = evaluate(&project, RUST, "stress");
    assert_eq!((&found["outcome"], &found["tests"]["passed"]), (&json!("pass"), &json!(1)), "{found:#}");
}

#[test]
fn a_dependent_that_cannot_take_the_head_of_a_library_says_why() {
    let library = |version, more: &str| Crate::new("choice", version, more).library("");
    let user = "[dependencies]\nchoice = { version = \"1\", features = [\"old\"] }";
    let (project, _server) = Project::with_crates(&[
        library("1.0.0", "[features]\nold = []"),
        Crate::new("user", "1.0.0", user).library(""),
    ]);
    let variant = |name| format!("{}env.NONCE = \"{}\"\npaths = [\"{name}\"]\n", conda(name, RUST), nonce());
    project.configure(rust(&(variant("base") + &variant("head")), "select = [\"user\"]\ngoal = \"check\""));
    library("1.1.0", "[features]\nold = []").write(&project.path("base"));

    library("1.1.0", "").write(&project.path("head"));
    let results = project.run(&[], 1);
    let row = results.row("user", "head");
    assert_eq!([&row["reason"], &row["phase"]], ["unresolvable", "resolve"]);
    assert_eq!(row["signature"], "choice 1.1.0 has no feature `old`");

    library("1.1.0", "rust-version = \"1.90\"\n[features]\nold = []").write(&project.path("head"));
    project.call(&["run", "--out", "out"]);
    assert_eq!(project.results().state("user", "head"), "skip incompatible");
    has(&project.call(&["plan", "--json"]).exits(0).stdout, &["choice 1.1.0 needs Rust 1.90.0"]);
}

#[test]
fn a_failed_download_costs_one_row_of_one_run() {
    let crates = ["kept", "lost"].map(|name| Crate::new(name, "1.0.0", "").library(""));
    let (project, server) = Project::with_crates(&crates);
    project.configure(rust(&conda("rust", RUST), "select = [\"kept\", \"lost\"]\ngoal = \"check\""));
    let (file, aside) = (server.root.join("lost-1.0.0.crate"), project.path("aside"));
    fs::rename(&file, &aside).unwrap();
    project.call(&["run", "--out", "out"]);
    assert_eq!(["kept", "lost"].map(|name| project.results().state(name, "rust")), ["pass", "error"]);
    fs::rename(aside, file).unwrap();
    project.run(&[], 0).assert_all_pass(&project);
}

#[test]
fn a_crate_that_fails_anyway_is_compared_test_by_test_and_a_dead_repository_costs_one_row() {
    let project = Project::new();
    let tests = "#[test] fn old() { panic!() }\n#[test] fn new() { assert!(std::env::var(\"BROKEN\").is_err()) }";
    Crate::new("anyway", "1.0.0", "").library(tests).write(&project.path("anyway"));
    let dead = "[dependencies]\ngone = { git = \"file:///no/such/repository\" }";
    Crate::new("orphan", "1.0.0", dead).library("").write(&project.path("orphan"));
    let variants = format!("{}{}env.BROKEN = \"1\"\n", conda("good", RUST), conda("broken", RUST));
    project.configure(rust(&variants, "paths = [\"anyway\", \"orphan\"]"));
    let results = project.run(&[], 1);
    assert_eq!(results.change("anyway")["failures"][0]["tests"], json!(["src/lib.rs: new"]));
    assert_eq!(results.state("orphan", "broken"), "fail network");
}
