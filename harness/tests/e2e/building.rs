//! Compilers built from source, with the small tree in `fixtures/compiler`.

use serde_json::json;

use crate::support::{Call, Package, Project, commit_all, has, tool, write};

fn build(project: &Project, lines: &str) -> Call {
    project.configure(format!("[[variant]]\nname = \"built\"\n{lines}")).call(&["build"])
}

fn has_built(call: &Call) -> bool {
    call.stderr.contains("Building the compiler")
}

#[test]
fn an_assertion_build_is_verified_and_its_failures_are_named() {
    let (project, commit) = Project::with_checkout();
    ["TripsLlvm", "TripsRuntime", "Calm"]
        .iter()
        .for_each(|name| Package::new(name, "1.0.0").write(&project.path(name)));
    project.configure(
        r#"
        [[variant]]
        name = "release"
        git = "julia"
        [[variant]]
        name = "assertions"
        git = "julia"
        assertions = ["llvm"]
        buildflags = ["FORCE_ASSERTIONS=1", "SUFFIX=-flagged"]
        [packages]
        paths = ["TripsLlvm", "TripsRuntime", "Calm"]
        [run]
        confirm = 2
        debugger = false
        "#,
    );
    let results = project.run(&[], 1);
    let [release, assertions] = results.list("variants") else { panic!("there are two variants") };
    assert_eq!((&release["assertions"], &assertions["assertions"]), (&json!([]), &json!(["llvm", "runtime"])));
    assert_eq!([&assertions["version"], &assertions["commit"]], ["1.10.0-flagged", &commit]);
    let states = ["TripsLlvm", "TripsRuntime", "Calm"].map(|name| results.state(name, "assertions"));
    assert_eq!(states, ["crash llvm-assertion", "crash runtime-assertion", "pass"]);
    has(
        &project.read("out/report.md"),
        &[
            "2 causes break 2 of 3 packages",
            "Cost of assertions",
            "`llvm/lib/IR/Value.cpp:503`",
            "imports __assert_fail",
        ],
    );
    has(
        &project.read("out/logs/assertions/compiler.build.log"),
        &["override LLVM_ASSERTIONS=1", "override FORCE_ASSERTIONS=1"],
    );

    assert!(!has_built(&project.call(&["build"]).exits(0)));
    has(&project.call(&["gc", "--max-size", "0"]).exits(0).stdout, &["0 B left"]);
    assert!(has_built(&project.call(&["build", "--variant", "release"]).exits(0)));
}

#[test]
fn a_working_tree_is_built_as_it_is_and_never_written_to() {
    let (project, _) = Project::with_checkout();
    assert!(has_built(&build(&project, "git = \"julia\"").exits(0)));
    assert!(!has_built(&build(&project, "git = \"julia\"\nrev = \"main\"").exits(0)), "the same tree");

    write(project.path("julia/VERSION"), "1.10.7\n");
    write(project.path("julia/Make.user"), "override SUFFIX=-ignored\n");
    let state = || tool(&project.path("julia"), "find", &[".", "-printf", "%p %T@ %s\n"]);
    let before = state();
    has(&build(&project, "git = \"julia\"").exits(0).stdout, &["1.10.7 ", "+dirty"]);
    has(&build(&project, "git = \"julia\"\nrev = \"HEAD\"\ndebug = true").exits(0).stdout, &["1.10.0 "]);
    assert_eq!(state(), before);
    build(&project, "git = \"julia\"\nrev = \"mian\"").exits(2).says(&["did you mean `main`?"]);
}

#[test]
fn a_url_is_built_at_a_branch_a_tag_a_commit_or_a_pull_request() {
    let (project, first) = Project::with_checkout();
    let checkout = project.path("julia");
    tool(&checkout, "git", &["tag", "v1.10.0"]);
    for (version, reference) in [("1.10.9", "refs/pull/7/head"), ("1.10.1", "refs/heads/next")] {
        tool(&checkout, "git", &["checkout", "--quiet", "--detach", "main"]);
        write(checkout.join("VERSION"), version);
        tool(&checkout, "git", &["update-ref", reference, &commit_all(&checkout)]);
    }
    let at = |rev: &str| build(&project, &format!("git = \"file://{}\"\nrev = \"{rev}\"", checkout.display()));
    for (rev, version) in
        [("v1.10.0", "1.10.0 "), (&first[..10], "1.10.0 "), ("next", "1.10.1 "), ("pull/7/head", "1.10.9 ")]
    {
        has(&at(rev).exits(0).stdout, &[version]);
    }
    at("pull/8/head").exits(2).says(&["no branch, tag or commit"]);
    std::fs::rename(&checkout, project.path("unreachable")).unwrap();
    at("v1.10.0").exits(0);
    at("next").exits(3).says(&["git fetch failed"]);
}

#[test]
fn downloads_and_compiled_objects_carry_over_and_a_mount_is_part_of_the_key() {
    let (project, _) = Project::with_checkout();
    let recipe = r#"git = "julia"
buildmounts = { "/mirror" = "mirror" }
buildcommands = """
[ -e deps/srccache/llvm.tar ] || cp /mirror/llvm.tar deps/srccache/
! touch /mirror/written
mkdir -p doc/_build/html/en && touch doc/_build/html/en/index.html
make libLLVM.so
hits=$(ccache --print-stats | awk '/_cache_hit/ { hits += $2 } END { print hits }')
make install prefix=$PKGEVAL_PREFIX SUFFIX=-$(cat deps/srccache/llvm.tar).hits$hits
"""
"#;
    write(project.path("mirror/llvm.tar"), "first");
    has(&build(&project, &recipe.replace('\n', "\r\n")).exits(0).stdout, &["1.10.0-first.hits0"]);
    write(project.path("mirror/llvm.tar"), "second");
    has(&build(&project, recipe).exits(0).stdout, &["1.10.0-first.hits1"]);
    assert!(!project.path("mirror/written").exists());
}

#[test]
fn a_failed_build_shows_its_first_real_error_and_keeps_its_log() {
    let (project, _) = Project::with_checkout();
    write(project.path("julia/llvm.c"), "int broken(void) { return undeclared; }\n");
    // Julia's own Makefiles print in colour, terminal or not.
    project.edit("julia/Makefile", "-c llvm.c", "-c llvm.c -fdiagnostics-color=always");
    let call =
        build(&project, "git = \"julia\"").exits(3).says(&["failed with exit code 2:\n\n    llvm.c:1:27: error:"]);
    let log = call.stderr.trim().rsplit_once("Its whole log is ").unwrap().1;
    has(&std::fs::read_to_string(log).unwrap(), &["Make.user", "undeclared"]);
    assert!(has_built(&build(&project, "git = \"julia\"").exits(3)), "a failure is not stored");
    Package::new("Calm", "1.0.0").write(&project.path("Calm"));
    project.configure("[[variant]]\nname = \"built\"\ngit = \"julia\"\n[packages]\npaths = [\"Calm\"]");
    project.call(&["run", "--out", "out"]).exits(3);
    has(&project.read("out/report.md"), &["Incomplete run. Nothing has been evaluated.", "pkgeval.toml"]);
    build(&project, "git = \"julia\"\nbuildcommands = \"true\"").exits(3).says(&["left no compiler"]);
}

#[test]
fn a_build_that_runs_out_of_time_is_stopped() {
    let (project, _) = Project::with_checkout();
    let recipe = "git = \"julia\"\nbuildtime = \"5s\"\nbuildcommands = \"echo waiting; sleep 600\"";
    build(&project, recipe).exits(3).says(&["reached its time limit of 5s", "waiting"]);
}

#[test]
fn a_build_that_ignores_the_flags_is_refused() {
    let (project, _) = Project::with_checkout();
    write(project.path("julia/Makefile"), project.read("julia/Makefile").replace("-include Make.user", ""));
    build(&project, "git = \"julia\"\nassertions = [\"llvm\", \"runtime\"]")
        .exits(2)
        .says(&["llvm assertions are off", "runtime assertions are off"]);
    build(&project, "git = \"julia\"\nbuildflags = [\"FORCE_ASSERTIONS=1\"]")
        .exits(2)
        .says(&["runtime assertions are off"]);
}
