//! The goals `clippy` and `doc`, and the flags and the cap for lints.

use crate::crates::{good_and_broken, rust};
use crate::support::{Crate, Project, RUST, Results, conda, has, write};

fn unconfirmed(variants: &str, packages: &str) -> String {
    rust(variants, packages).replace("confirm = 2", "confirm = 1")
}

/// The state, the phase and the code of the error.
fn failure(results: &Results, name: &str, variant: &str) -> String {
    let [phase, detail] = ["phase", "detail"].map(|field| results.row(name, variant)[field].as_str().unwrap_or("-"));
    format!("{} in {phase}: {detail}", results.state(name, variant))
}

fn assert_explained_alike(project: &Project, results: &Results, name: &str) {
    let row = results.row(name, "broken");
    let explained = project.call(&["explain", "--json", &format!("out/{}", row["log"].as_str().unwrap())]).json();
    let fields = ["reason", "signature"];
    assert_eq!(fields.map(|field| &explained[field]), fields.map(|field| &row[field]));
}

#[test]
fn flags_for_lints_reach_a_published_library_but_not_its_dependencies() {
    let (project, _server) = Project::with_crates(&[
        Crate::new("below", "1.0.0", "").library("fn unused() {}"),
        Crate::new("clean", "1.0.0", "[dependencies]\nbelow = \"1\"").library(""),
        Crate::new("strict", "1.0.0", "").library("#![deny(unused)]\n#[cfg(broken)] fn unused() {}"),
    ]);
    let packages = "select = [\"below\", \"clean\", \"strict\"]\ngoal = \"check\"";
    let states = |variants: &str, more: &str, code| {
        let results = project.configure(unconfirmed(variants, &format!("{packages}\n{more}"))).run(&[], code);
        ["below", "clean", "strict"].map(|name| results.state(name, "broken")).join(", ")
    };
    assert_eq!(states(&good_and_broken(), "cap_lints = \"forbid\"", 1), "pass, pass, fail compile");
    let uncapped = good_and_broken().replace("\"--cfg\"", "\"--cap-lints=forbid\", \"--cfg\"");
    assert_eq!(states(&uncapped, "cap_lints = \"warn\"", 1), "pass, pass, fail compile");
    let denying = good_and_broken() + "env.CARGO_ENCODED_RUSTFLAGS = \"-Ddead_code\"\n";
    assert_eq!(states(&denying, "", 1), "fail compile, pass, fail compile");
    let group = "| `dead_code` | `` function `_` is never used `` | `broken` | [`below`]";
    has(&project.read("out/report.md"), &[group]);

    let list = project.call(&["report", "out", "--format", "retry-list"]).exits(1).stdout;
    assert_eq!(list, "below\nstrict\n");
    write(project.path("retry.txt"), list);
    assert_eq!(project.run(&["--package-list", "retry.txt"], 1).list("results").len(), 4);
    project.call(&["run", "--package-list", "absent.txt"]).exits(2).says(&["absent.txt"]);

    assert_eq!(states(&denying, "cap_lints = \"warn\"", 0), "pass, pass, pass");
    let misspelt = project.configure(unconfirmed(&denying, &format!("{packages}\ncap_lints = \"error\"")));
    misspelt.call(&["plan"]).exits(2).says(&["pkgeval.toml:14:", "`allow`, `warn`, `deny`, `forbid`"]);
}

#[test]
fn clippy_lints_all_targets_and_a_benchmark_that_never_compiled_hides_nothing() {
    let lint = "#[cfg(broken)] pub fn same(n: u8) -> bool { n == n }";
    let (project, _server) = Project::with_crates(&[
        Crate::new("linted", "1.0.0", "").library(lint).with("benches/nightly.rs", "#![feature(test)]"),
        Crate::new("user", "1.0.0", "[dev-dependencies]\nlinted = \"1\"")
            .library("")
            .with("tests/all.rs", &format!("pub use linted;\n{lint}")),
    ]);
    let packages = "select = [\"linted\", \"user\"]\ngoal = \"clippy\"";
    let results = project.configure(unconfirmed(&good_and_broken(), packages)).run(&[], 1);
    assert_eq!(failure(&results, "linted", "good"), "fail compile in all-targets: E0554");
    assert_eq!(failure(&results, "linted", "broken"), "fail compile in compile: clippy::eq_op");
    assert_eq!(results.change("linted")["verdict"], "regressed");
    assert_eq!(failure(&results, "user", "broken"), "fail compile in all-targets: clippy::eq_op");
    assert!(results.row("user", "good")["measures"]["compile_seconds"].as_f64().unwrap() > 0.0);
    assert_eq!(results.0["steps"]["precompile_misses"], 0);
    assert_explained_alike(&project, &results, "user");
}

#[test]
fn documentation_is_built_with_private_items_and_again_as_on_docs_rs() {
    let extra = "[features]\nextra = []\n[package.metadata.docs.rs]\nall-features = true\nrustc-args = [\"--cfg=own\"]";
    let nightly = "#![cfg_attr(docsrs, feature(doc_cfg))]\n\
        #[cfg(all(broken, docsrs, feature = \"extra\"))] pub fn f(_: Absent) {}";
    let (project, _server) = Project::with_crates(&[
        Crate::new("linking", "1.0.0", "").library("/// [Absent]\n#[cfg(broken)] fn private() {}"),
        Crate::new("featured", "1.0.0", extra).library(nightly),
        Crate::new("program", "1.0.0", "[dependencies]\nlinking = \"1\"").with("src/main.rs", "fn main() {}"),
    ]);
    let variants = good_and_broken().replace("\"--cfg\"", "\"-Drustdoc::broken_intra_doc_links\", \"--cfg\"");
    let packages = "select = [\"linking\", \"featured\", \"program\"]\ngoal = \"doc\"";
    let results = project.configure(unconfirmed(&variants, packages)).run(&[], 1);
    assert!(results.row("linking", "good")["measures"]["compile_seconds"].as_f64().unwrap() > 0.0);
    assert_eq!(["linking", "featured", "program"].map(|name| results.state(name, "good")), ["pass"; 3]);
    assert_eq!(failure(&results, "linking", "broken"), "fail compile in compile: rustdoc::broken_intra_doc_links");
    assert_eq!(failure(&results, "featured", "broken"), "fail compile in docs-rs: E0412");
    assert_eq!(results.state("program", "broken"), "pass");
    assert_eq!(results.0["steps"]["precompile_misses"], 0);
    assert_explained_alike(&project, &results, "featured");
}

#[test]
fn rustdoc_is_asked_for_the_output_of_tests_only_where_one_is_meant_not_to_compile() {
    let project = Project::new();
    for (name, test) in [("usual", "```\n/// let _ = 1;"), ("failing", "```compile_fail\n/// absent();")] {
        Crate::new(name, "1.0.0", "")
            .library(&format!("/// {test}\n/// ```\npub fn f() {{}}"))
            .write(&project.path(name));
    }
    let results = project.configure(rust(&conda("rust", RUST), "paths = [\"usual\", \"failing\"]")).run(&[], 0);
    results.assert_all_pass(&project);
    assert_eq!(
        ["usual", "failing"].map(|name| project.log(results.row(name, "rust")).contains("successes:")),
        [false, true]
    );
}

#[test]
fn the_cap_on_lints_holds_for_tests() {
    let project = Project::new();
    Crate::new("strict", "1.0.0", "")
        .library("#![deny(warnings)]\n#[test] fn t() { let unused = 1; }")
        .write(&project.path("strict"));
    let packages = "paths = [\"strict\"]\ncap_lints = \"warn\"";
    project.configure(rust(&conda("rust", RUST), packages)).run(&[], 0).assert_all_pass(&project);
}
