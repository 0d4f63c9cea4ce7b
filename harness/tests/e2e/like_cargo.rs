//! Crates that pass with plain `cargo test` only because of what they find around them.

use std::os::unix::fs::symlink;

use crate::crates::rust;
use crate::support::{Crate, Project, RUST, commit_all, conda, tool, write};

/// It works once, and cargo runs it on every call, since the file that it watches is missing.
const ONCE: &str = r#"fn main() {
    println!("cargo:rerun-if-changed=local.cfg");
    std::fs::create_dir(std::env::var("OUT_DIR").unwrap() + "/generated").unwrap();
}"#;

const STAMP: &str = r#"fn main() {
    let said = std::process::Command::new("git").args(["describe", "--tags", "--always"]).output().unwrap();
    assert!(said.status.success(), "{:?}", said);
    println!("cargo:rustc-env=STAMP={}", String::from_utf8_lossy(&said.stdout).trim());
}"#;

#[test]
fn a_local_crate_finds_its_repository_its_links_its_settings_and_the_usual_folders() {
    let project = Project::new();
    let tests = r#"
        #[test] fn repository() {
            assert_eq!([env!("STAMP"), include_str!("../../../README")], ["v1", "above"]);
            assert!(!std::fs::read_to_string("../../.git/config").unwrap().contains("password"));
            assert!(!std::path::Path::new("../../ignored").exists());
        }
        #[test] fn settings() { assert!(cfg!(own) && env!("OWN") == "set") }
        #[test] fn folders() {
            assert!(std::process::Command::new("target/debug/my-tool").status().unwrap().success());
            assert!(env!("CARGO_BIN_EXE_my-tool").starts_with(env!("CARGO_MANIFEST_DIR")));
        }
        #[test] fn defaults() {
            assert!(std::backtrace::Backtrace::force_capture().to_string().contains("all.rs:"));
            assert!(std::env::vars().all(|(name, _)| !["CARGO_TARGET_DIR", "RUST_TEST_THREADS"].contains(&&*name)));
        }"#;
    Crate::new("my-tool", "1.0.0", "")
        .with("src/main.rs", "fn main() {}")
        .with("build.rs", STAMP)
        .with("tests/all.rs", tests)
        .with(
            ".cargo/config.toml",
            "env.OWN = \"set\"\nbuild = { rustflags = \"--cfg own\", target-dir = \"/absent\" }",
        )
        .write(&project.path("repository/crates/tool"));
    for (name, text) in [("README", "above"), (".gitignore", "ignored"), ("ignored", "")] {
        write(project.path("repository").join(name), text);
    }
    commit_all(&project.path("repository"));
    tool(&project.path("repository"), "git", &["tag", "v1"]);
    tool(&project.path("repository"), "git", &["remote", "add", "origin", "http://me:password@127.0.0.1:9/a"]);

    let linking = "#[test] fn link() { assert_eq!(include_str!(\"../limits\"), \"7\") }";
    Crate::new("linking", "1.0.0", "").library(linking).with("build.rs", ONCE).write(&project.path("plain/app"));
    write(project.path("plain/shared/limits"), "7");
    symlink("../shared/limits", project.path("plain/app/limits")).unwrap();

    project.configure(rust(&conda("rust", RUST), "paths = [\"repository/crates/tool\", \"plain/app\"]"));
    project.call(&["run", "--out", "out"]);
    project.results().assert_all_pass(&project);
}

#[test]
fn a_dependent_finds_what_build_scripts_have_left_and_none_of_them_runs_twice() {
    let script = r#"use std::{env::var, fs::write};
        fn main() {
            write(var("HOME").unwrap() + "/left", "home").unwrap();
            write(var("OUT_DIR").unwrap() + "/../../../beside", "target").unwrap();
            write("src/made", "source").unwrap();
        }"#;
    let tests = r#"#[test] fn finds() {
        let read = |file: String| std::fs::read_to_string(file).unwrap();
        assert_eq!(read(std::env::var("HOME").unwrap() + "/left"), "home");
        assert_eq!(read("target/debug/beside".into()), "target");
        assert_eq!(read(format!("{}/src/made", writer::FOLDER)), "source");
    }"#;
    let (project, _server) = Project::with_crates(&[
        Crate::new("writer", "1.0.0", "")
            .with("build.rs", script)
            .library("pub const FOLDER: &str = env!(\"CARGO_MANIFEST_DIR\");"),
        Crate::new("once", "1.0.0", "").with("build.rs", ONCE).library(""),
        Crate::new("middle", "1.0.0", "[dependencies]\nonce = \"1\"").library(""),
        Crate::new("user", "1.0.0", "[dependencies]\nwriter = \"1\"\nmiddle = \"1\"").library(tests),
    ]);
    project.configure(rust(&conda("rust", RUST), "select = [\"user\"]")).call(&["run", "--out", "out"]);
    let results = project.results();
    results.assert_all_pass(&project);
    assert!(!project.log(results.row("user", "rust")).contains("Compiling writer"));
}

#[test]
fn the_library_of_a_pull_request_is_in_a_repository_and_its_dependents_share_its_build() {
    let user = Crate::new("user", "1.0.0", "[dependencies]\nstamped = \"1\"").library("#[test] fn t() {}");
    let (project, _server) = Project::with_crates(&[Crate::new("stamped", "1.0.0", "").library(""), user]);
    let code = "#[test] fn t() { assert_eq!(include_str!(\"../../README\"), \"above\") }";
    Crate::new("stamped", "1.0.1", "").with("build.rs", STAMP).library(code).write(&project.path("repository/inner"));
    write(project.path("repository/README"), "above");
    commit_all(&project.path("repository"));
    write(project.path("repository/inner/NEWS"), "");
    project.configure(rust(&conda("rust", RUST), "select = [\"user\"]"));
    project.call(&["pr", "repository", "--subdir", "inner", "--out", "out"]).exits(0);
    let results = project.results();
    results.assert_all_pass(&project);
    assert_eq!(results.0["steps"]["precompile_misses"], 0);
}
