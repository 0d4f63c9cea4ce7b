//! The steps that run no crate's code, and so may follow each other in one container.

use std::collections::HashSet;

use crate::crates::rust;
use crate::support::{Crate, Project, RUST, conda, has, nonce, tool};

/// Each container has a folder of its own mounted, whose name thus gets into the compiled crate.
const PLACE: &str = "pub const CONTAINER: &str = include_str!(\"/proc/self/mountinfo\");";

fn needing(names: &[&str]) -> String {
    names.iter().fold("[dependencies]\n".to_owned(), |manifest, name| format!("{manifest}{name} = \"1\"\n"))
}

fn assert_no_container_has(project: &Project, nonce: &str) {
    let all = "docker ps --all --quiet | xargs --no-run-if-empty docker inspect 2>/dev/null; true";
    assert!(!tool(&project.path(""), "sh", &["-c", all]).contains(nonce));
}

#[test]
fn only_crates_with_no_build_script_or_macro_below_them_share_a_container() {
    let (project, _server) = Project::with_crates(&[
        Crate::new("leaf", "1.0.0", "").library(PLACE),
        Crate::new("upper", "1.0.0", &needing(&["leaf"])).library(PLACE),
        Crate::new("scripted", "1.0.0", "").with("build.rs", "fn main() {}").library(PLACE),
        Crate::new("on_script", "1.0.0", &needing(&["scripted"])).library(PLACE),
        Crate::new("derive", "1.0.0", "[lib]\nproc-macro = true").library(""),
        Crate::new("on_macro", "1.0.0", &needing(&["derive"])).library(PLACE),
    ]);
    let nonce = nonce();
    let variant = format!("{}env.NONCE = \"{nonce}\"\n", conda("rust", RUST));
    let names = ["leaf", "upper", "scripted", "on_script", "on_macro"];
    let results = project.configure(rust(&variant, &format!("select = {names:?}\ngoal = \"check\""))).run(&["-j1"], 0);
    results.assert_all_pass(&project);
    let containers = names.map(|name| {
        let entry = project.store.join("entries/steps").join(results.row(name, "rust")["step"].as_str().unwrap());
        tool(&entry, "grep", &["-rhaom1", "--include=*.rmeta", "[^ ]* /pkgeval rw", "."])
    });
    assert_eq!(containers[0], containers[1]);
    assert_eq!(HashSet::<&String>::from_iter(&containers).len(), 4, "{containers:?}");
    assert_no_container_has(&project, &nonce);
}

#[test]
fn a_step_finds_nothing_of_the_one_before_and_a_failure_is_told_by_a_container_of_its_own() {
    let endless = "#![allow(long_running_const_eval)] pub const N: () = loop {};";
    let (project, _server) = Project::with_crates(&[
        Crate::new("first", "1.0.0", "").library(""),
        Crate::new("second", "1.0.0", "").library(""),
        Crate::new("endless", "1.0.0", "").library(endless),
        Crate::new("greedy", "1.0.0", "").library("pub static ALL: [u8; 1 << 30] = [1; 1 << 30];"),
        Crate::new("after_first", "1.0.0", &needing(&["first"]))
            .library("const _: &str = include_str!(\"../../second-1.0.0/src/lib.rs\");"),
        Crate::new("after_second", "1.0.0", &needing(&["second"]))
            .library("const _: &str = include_str!(\"../../first-1.0.0/src/lib.rs\");"),
        Crate::new("both", "1.0.0", &needing(&["first", "second"])).library(""),
    ]);
    let nonce = nonce();
    let variant = format!("{}env.NONCE = \"{nonce}\"\n", conda("rust", RUST));
    let packages = "select = [\"both\", \"after_first\", \"after_second\", \"endless\", \"greedy\"]\ngoal = \"check\"\n\
        [limits.package]\nendless.time = \"3s\"\ngreedy.memory = \"400MiB\"";
    let results = project.configure(rust(&variant, packages)).run(&["--jobs", "1"], 0);
    assert_eq!(
        ["both", "after_first", "after_second", "endless", "greedy"].map(|name| results.state(name, "rust")),
        ["pass", "fail compile", "fail compile", "killed time-limit", "killed memory-limit"]
    );
    assert_eq!(project.log(results.row("after_first", "rust")).matches("Checking after_first").count(), 1);
    has(&project.log(results.row("both", "rust")), &["Checking both"]);
    assert_no_container_has(&project, &nonce);
}
