//! Packages get the verdict that `Pkg.test` gives them.

use std::fs;

use serde_json::json;

use crate::support::{
    JULIA, Package, Project, Server, conda, fixture, has, interpreted, nonce, publish_registry, write,
};

const NEWER: &str = "1.12.5";

#[test]
fn packages_find_what_they_find_for_their_users_and_fail_where_pkg_stops() {
    let expected = [
        ("BrokenExt", ["pass", "fail precompile"]),
        ("BuildHome", ["pass", "pass"]),
        ("Nested", ["fail test-errors", "fail test-errors"]),
        ("OwnAddress", ["pass", "pass"]),
        ("PrefNeeded", ["pass", "pass"]),
        ("ThreadSlot", ["pass", "fail test-errors"]),
        ("WorkMember", ["skip incompatible", "pass"]),
    ];
    let (project, paths) = (Project::new(), expected.map(|(name, _)| fixture("like-pkg").join(name)));
    project.configure(format!(
        "{}{}[packages]\npaths = {paths:?}\n[run]\nconfirm = 1",
        conda("old", JULIA),
        conda("new", NEWER)
    ));
    let results = project.run(&[], 1);
    for (name, states) in expected {
        assert_eq!(["old", "new"].map(|variant| results.state(name, variant)), states, "{name}");
    }
    has(&project.read("out/report.md"), &["**2 causes break 2 of 7 packages.**", "`gone (in BrokenExt)`"]);
}

#[test]
fn the_tests_decide_where_our_own_load_fails_and_pkg_decides_where_a_build_does() {
    let project = Project::new();
    let needs_variable = "haskey(ENV, \"READY\") || error(\"not ready\")";
    let sets_it = |name: &str| format!("ENV[\"READY\"] = 1\nusing {name}");
    let packages = [
        Package::new("AtLoad", "1.0.0")
            .source(&format!("__init__() = {needs_variable}"))
            .file("test/runtests.jl", &sets_it("AtLoad")),
        Package::new("Above", "1.0.0").uses("AtLoad", "1").file("test/runtests.jl", &sets_it("Above")),
        Package::new("Unbuilt", "1.0.0").file("deps/build.jl", "exit(1)"),
        Package::new("NeverLoadsIt", "1.0.0").needs_for("test", "Unbuilt"),
    ];
    project.configure(interpreted("julia") + &project.add_packages(&packages));
    let results = project.run(&[], 0);
    let states = packages.map(|package| results.state(&package.name, "julia"));
    assert_eq!(states, ["pass", "pass", "fail build", "blocked build"]);
}

#[test]
fn tests_that_call_pkg_get_the_registrys_packages_and_nothing_else() {
    let mut project = Project::new();
    let server = Server::start(project.path("served"));
    project.env.push(("JULIA_PKG_SERVER", server.url.clone()));
    let registry = format!("Pkg.Registry.add(Pkg.RegistrySpec(uuid = {:?}))", Package::uuid("registry"));
    let fresh_depot =
        format!("empty!(DEPOT_PATH); push!(DEPOT_PATH, mktempdir()); {registry}; Pkg.activate(; temp = true)");
    let status = |path: &str| {
        format!("readchomp(`curl -s -o /dev/null -w '%{{http_code}}' $(ENV[\"JULIA_PKG_SERVER\"])/{path}`)")
    };
    let caller = Package::new("Caller", "1.0.0")
        .uses("Pkg", "*")
        .tests(&format!("using Pkg # {}\n{fresh_depot}\nPkg.add(\"Unselected\")\nusing Unselected", nonce()))
        .tests(&format!(
            "@assert {} == {} == \"404\"",
            status(&format!("artifact/{}", "1".repeat(40))),
            status("meta")
        ));
    let old = Package::new("Old", "1.0.0")
        .file("test/REQUIRE", "# for the tests\n@linux Unselected 0.1\nTest")
        .tests("using Unselected, Test");
    publish_registry(
        &server,
        &[caller, old.without_project(), Package::new("Unselected", "1.0.0").source(&format!("# {}", nonce()))],
    );
    project.configure(interpreted("julia") + "[packages]\nselect = [\"Caller\"]").run(&[], 0).assert_all_pass(&project);
    assert_eq!([server.downloads("/artifact"), server.downloads("/meta")], [0, 0]);
    project.run(&["--package", "Old"], 0).assert_all_pass(&project);
}

#[test]
fn a_download_that_fails_for_a_test_is_an_error_of_the_harness() {
    let mut project = Project::new();
    let server = Server::start(project.path("served"));
    project.env.push(("JULIA_PKG_SERVER", server.url.clone()));
    let caller = Package::new("Caller", "1.0.0").uses("Pkg", "*");
    let caller = caller.tests(&format!("using Pkg; Pkg.activate(; temp = true); Pkg.add(\"Spoilt\") # {}", nonce()));
    publish_registry(&server, &[caller, Package::new("Spoilt", "1.0.0").source(&format!("# {}", nonce()))]);
    fs::remove_dir_all(project.path("repositories/Spoilt")).unwrap();
    let tarball = fs::read_dir(server.root.join("package").join(Package::uuid("Spoilt"))).unwrap().next().unwrap();
    write(tarball.unwrap().path(), "no tarball");
    let results = project.configure(interpreted("julia") + "[packages]\nselect = [\"Caller\"]").run(&[], 3);
    assert_eq!(results.state("Caller", "julia"), "error");
}

#[test]
fn a_regression_that_a_newer_release_has_fixed_says_so() {
    let mut project = Project::new();
    let server = Server::start(project.path("served"));
    project.env.push(("JULIA_PKG_SERVER", server.url.clone()));
    let common = Package::new("Tools", "1.2.1").tests("VERSION < v\"1.12\" || exit(1)");
    publish_registry(&server, &[common, Package::new("Tools", "1.3.4").julia("1.12")]);
    project
        .configure(interpreted("old") + &conda("new", NEWER) + "[packages]\nselect = [\"Tools\"]\n[run]\nconfirm = 1");
    let results = project.run(&[], 1);
    assert_eq!(
        results.change("Tools")["fixed_by"],
        json!([{"package": "Tools", "baseline": "1.2.1", "version": "1.3.4"}])
    );
    has(
        &project.read("out/report.md"),
        &["**Fixed in a release that the baseline cannot use:** `Tools` passes with `Tools 1.3.4`."],
    );
}

#[test]
fn tests_cannot_load_what_only_the_registry_lists() {
    let mut project = Project::new();
    let server = Server::start(project.path("served"));
    project.env.push(("JULIA_PKG_SERVER", server.url.clone()));
    let bare = format!("name = \"Bare\"\nuuid = \"{}\"\nversion = \"1.0.0\"\n", Package::uuid("Bare"));
    let package = Package::new("Bare", "1.0.0").uses("Test", "*").tests("using Test").file("Project.toml", &bare);
    publish_registry(&server, &[package]);
    let results = project.configure(interpreted("julia") + "[packages]\nselect = [\"Bare\"]").run(&[], 0);
    assert_eq!(results.state("Bare", "julia"), "fail missing-package");
}
