//! The steps that compile published crates, and follow each other in one container.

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

/// Its build script runs `script` with `sh`, and fails if that does.
fn scripted(name: &'static str, manifest: &str, script: &str) -> Crate {
    let run = format!("std::process::Command::new(\"sh\").args(&[\"-ec\", {script:?}]).status().unwrap().success()");
    Crate::new(name, "1.0.0", manifest).with("build.rs", &format!("fn main() {{ assert!({run}); }}")).library(PLACE)
}

#[test]
fn build_scripts_share_a_container_and_leave_nothing_to_the_next_step() {
    // A step that fails is run again in a container of its own, so only the containers tell whether this has passed.
    let finds_nothing =
        "for file in /tmp/left /var/tmp/left /dev/shm/.left /pkgeval/left; do [ ! -e $file ] || exit 1; done
        ! grep -qs 'slee[p]' /proc/[0-9]*/comm /etc/passwd && ! ipcs -m | grep -q ^0x || exit 1
        ! kill -s 0 1 && grep -q 'CapPrm:.0*$' /proc/self/status";
    let leaves_files = "touch /tmp/left /var/tmp/left /pkgeval/left; echo sleep >>/etc/passwd || true
        setsid sleep 1000 >/dev/null 2>&1 &";
    let (project, _server) = Project::with_crates(&[
        Crate::new("derive", "1.0.0", "[lib]\nproc-macro = true").library(""),
        Crate::new("on_macro", "1.0.0", &needing(&["derive"])).library(PLACE),
        scripted("untidy", &needing(&["on_macro"]), leaves_files),
        scripted("after_untidy", &needing(&["untidy"]), finds_nothing),
        scripted("in_memory", &needing(&["after_untidy"]), "touch /dev/shm/.left"),
        scripted("after_memory", &needing(&["in_memory"]), finds_nothing),
        scripted("in_kernel", &needing(&["after_memory"]), "ipcmk -M 1"),
        scripted("after_kernel", &needing(&["in_kernel"]), finds_nothing),
        scripted("moves_source", &needing(&["after_kernel"]), "mv ../derive-1.0.0 ../gone && exit; echo refused"),
    ]);
    let nonce = nonce();
    let variant = format!("{}env.NONCE = \"{nonce}\"\n", conda("rust", RUST));
    let names = [
        "on_macro",
        "untidy",
        "after_untidy",
        "in_memory",
        "after_memory",
        "in_kernel",
        "after_kernel",
        "moves_source",
    ];
    let results = project.configure(rust(&variant, &format!("select = {names:?}\ngoal = \"check\""))).run(&["-j1"], 0);
    results.assert_all_pass(&project);
    let containers = names.map(|name| {
        let entry = project.store.join("entries/steps").join(results.row(name, "rust")["step"].as_str().unwrap());
        let mounts =
            tool(&entry, "grep", &["-rhao", "--include=*.rmeta", "-e", "[^ ]* /pkgeval rw", "-e", " / / ro", "."]);
        (mounts.contains(" / / ro"), mounts)
    });
    let is_reused = containers.each_ref().map(|(is_read_only, _)| *is_read_only);
    assert_eq!(is_reused, [true, true, true, false, true, false, true, false], "{containers:?}");
    assert_eq!([&containers[1], &containers[2]], [&containers[0]; 2]);
    assert_eq!(HashSet::<&(bool, String)>::from_iter(&containers).len(), 6, "{containers:?}");
    assert_no_container_has(&project, &nonce);
}

#[test]
fn a_crash_is_not_hidden_by_a_second_run_and_a_step_cannot_forge_its_pass() {
    // Only a reused container's first process is root.
    let crashes_only_where_reused = "#[proc_macro] pub fn m(_: proc_macro::TokenStream) -> proc_macro::TokenStream {
        if std::fs::read_to_string(\"/proc/1/status\").unwrap().contains(\"Uid:\\t0\\t\") { std::process::abort() }
        Default::default() }";
    let (project, _server) = Project::with_crates(&[
        Crate::new("derive", "1.0.0", "[lib]\nproc-macro = true").library(crashes_only_where_reused),
        Crate::new("crashes", "1.0.0", &needing(&["derive"])).library("derive::m!();"),
        scripted("forges", "", "echo status=0 >/pkgeval/out/counters; chmod 444 /pkgeval/out/counters; exit 1"),
    ]);
    let packages = "select = [\"crashes\", \"forges\"]\ngoal = \"check\"";
    let results = project.configure(rust(&conda("rust", RUST), packages)).run(&[], 0);
    assert_eq!(["crashes", "forges"].map(|name| results.state(name, "rust")), ["crash abort", "fail build"]);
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
