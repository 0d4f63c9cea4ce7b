//! A local Julia package finds around itself what it finds for its user.

use std::os::unix::fs::symlink;

use crate::support::{Package, Project, commit_all, interpreted, tool, write};

const STAMP: &str = "const COMMIT = readchomp(`git -C $(@__DIR__) describe --tags --dirty`)";
const STAMP_TESTS: &str = r#"
@assert Stamped.COMMIT == "v1.0.0" && isdir("../.git") && isempty(read(`git status --porcelain`))
@assert readchomp(`git config remote.origin.url`) == "https://a.invalid/Stamped"
LibGit2 = Base.require(Base.PkgId(Base.UUID("76f85450-5226-5b5a-8eaa-529ad045b433"), "LibGit2"))
@assert LibGit2.head("..") == readchomp(`git rev-parse HEAD`)
"#;

#[test]
fn a_package_finds_its_repository_and_what_its_links_lead_to() {
    let project = Project::new();
    Package::new("Stamped", "1.0.0").source(STAMP).tests(STAMP_TESTS).write(&project.path("Stamped"));
    commit_all(&project.path("Stamped"));
    for arguments in [&["tag", "v1.0.0"][..], &["remote", "add", "origin", "https://bot:word@a.invalid/Stamped"]] {
        tool(&project.path("Stamped"), "git", arguments);
    }

    let nested =
        r#"@assert read("../../../README", String) == "top" && success(`git ls-files --error-unmatch runtests.jl`)"#;
    Package::new("Nested", "1.0.0")
        .tests(nested)
        .file("deps/build.jl", "touch(\"built\")")
        .write(&project.path("mono/lib/Nested"));
    write(project.path("mono/README"), "top");
    commit_all(&project.path("mono"));

    let linking = Package::new("Linking", "1.0.0")
        .source("limit() = read(joinpath(@__DIR__, \"..\", \"limit.txt\"), String); include(\"../../shared/code.jl\")")
        .tests("@assert Linking.limit() == \"7\" && Linking.SHARED && !ispath(\"../../shared/unnamed\")");
    linking.write(&project.path("loose/Linking"));
    for (name, text) in [("limit.txt", "7"), ("code.jl", "const SHARED = true"), ("unnamed", "")] {
        write(project.path("loose/shared").join(name), text);
    }
    symlink("../shared/limit.txt", project.path("loose/Linking/limit.txt")).unwrap();

    let user = Package::new("User", "1.0.0").uses("Linking", "1").uses("Stamped", "1").uses("Nested", "1");
    let checks = "@assert User.Linking.limit() == \"7\" && isfile(joinpath(pkgdir(User.Stamped), \".git/HEAD\"))";
    user.tests(checks).write(&project.path("User"));

    let paths = ["Stamped", "mono/lib/Nested", "loose/Linking", "User"];
    let results = project.configure(format!("{}[packages]\npaths = {paths:?}", interpreted("julia"))).run(&[], 0);
    results.assert_all_pass(&project);
    assert_eq!(results.0["steps"]["precompile_misses"], 0);
}
