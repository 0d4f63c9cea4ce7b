//! Nothing is compiled or run twice, and nothing stale is reused.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::json;

use crate::support::{
    JULIA, Package, Project, conda, containers, fixture_paths, good_and_broken, has, interpreted, nonce, tool, write,
};

/// Julia runs a module's top level only when it compiles it.
const STAMP: &str = "const COMPILED_AT = time_ns(); println(\"compiling \", @__MODULE__)";

#[test]
fn dependents_load_the_stored_compilation_and_compile_nothing_again() {
    let project = Project::new();
    let new = |name| Package::new(name, "1.0.0").source(&format!("{STAMP} # {}", nonce()));
    let check = "@assert !isdir(joinpath(DEPOT_PATH[1], \"compiled\"))";
    let packages = [
        new("Shared").source("function hook end").extends("Trigger", "1", &format!("{STAMP}\nShared.hook() = 1")),
        new("Trigger"),
        new("Left").uses("Shared", "1").tests("println(\"stamp \", Left.Shared.COMPILED_AT)").tests(check),
        new("Right")
            .uses("Shared", "1")
            .uses("Trigger", "1")
            .tests("println(\"stamp \", Right.Shared.COMPILED_AT)")
            .tests(check),
        new("Top")
            .uses("Left", "1")
            .uses("Right", "1")
            .tests("VERSION < v\"1.9\" || Top.Left.Shared.hook()")
            .tests(check),
    ];
    packages.iter().for_each(|package| package.write(&project.path(&package.name)));
    let versions = ["1.6.2", JULIA, "1.12.5"];
    project.configure(
        versions.map(|version| conda(version, version)).concat()
            + "[packages]\npaths = [\"Shared\", \"Trigger\", \"Left\", \"Right\", \"Top\"]\n[run]\nconfirm = 1",
    );
    let results = project.run(&["--package", "Left", "--package", "Right", "--package", "Top"], 0);
    results.assert_all_pass(&project);
    // Five compilations and three tests on each, and the extension where Julia has extensions.
    assert_eq!([&results.0["steps"]["ran"], &results.0["steps"]["precompile_misses"]], [3 * 8 + 2, 0]);
    for version in versions {
        let logs = ["Left", "Right", "Top"].map(|name| project.log(results.row(name, version)));
        assert!(logs.iter().all(|log| !log.contains("compiling")), "{logs:?}");
        let stamp = |log: &str| log.lines().find(|line| line.starts_with("stamp ")).unwrap().to_owned();
        assert_eq!(stamp(&logs[0]), stamp(&logs[1]));
    }
}

#[test]
fn a_crashing_extension_is_blamed_on_its_own_package() {
    let project = Project::new();
    let breaks = "__init__() = haskey(ENV, \"BROKEN\") && ccall(:abort, Cvoid, ())";
    let packages = [
        Package::new("Owner", "1.0.0").extends("Other", "1", breaks).needs_for("test", "Other").tests("using Other"),
        Package::new("Other", "1.0.0"),
        Package::new("User", "1.0.0").uses("Owner", "1").uses("Other", "1"),
    ];
    packages.iter().for_each(|package| package.write(&project.path(&package.name)));
    project.configure(good_and_broken() + "[packages]\npaths = [\"Owner\", \"Other\", \"User\"]\n[run]\nconfirm = 1");
    let results = project.run(&[], 1);
    let statuses = ["Owner", "Other", "User"].map(|name| &results.row(name, "broken")["status"]);
    assert_eq!(
        (statuses.map(|status| status.as_str().unwrap()), &results.row("User", "broken")["blame"]),
        (["crash", "pass", "blocked"], &json!("Owner"))
    );
    has(&project.read("out/report.md"), &["1 cause breaks 2 of 3 packages"]);
}

#[test]
fn what_the_graph_misses_is_compiled_privately_and_counted() {
    let project = Project::new();
    let other_flags = "run(`$(Base.julia_cmd()) --check-bounds=no -e \"using Respawns\"`)";
    Package::new("Respawns", "1.0.0").tests(other_flags).write(&project.path("Respawns"));
    let results = project.configure(conda("julia", JULIA) + "[packages]\npaths = [\"Respawns\"]").run(&["--fresh"], 0);
    results.assert_all_pass(&project);
    assert_eq!(
        (&results.row("Respawns", "julia")["precompile_misses"], &results.0["steps"]["precompile_misses"]),
        (&json!(["Respawns"]), &json!(1))
    );
}

#[test]
fn changing_any_ingredient_gives_a_new_result_and_changing_none_gives_the_stored_one() {
    let project = Project::new();
    let (dependency, package) = (
        Package::new("Below", "1.0.0").source(&format!("# {}", nonce())),
        Package::new("Above", "1.0.0").uses("Below", "1"),
    );
    dependency.write(&project.path("Below"));
    package.write(&project.path("Above"));
    let steps_run = |variant: String, rest: &str| {
        project.configure(format!("{variant}[packages]\npaths = [\"Above\", \"Below\"]\n{rest}"));
        let results = project.run(&["--package", "Above"], 0);
        results.assert_all_pass(&project);
        assert_eq!(results.list("results")[0]["cached"], results.0["steps"]["ran"] == 0);
        results.0["steps"]["ran"].as_u64().unwrap()
    };
    let with_flag = |name, version, flag| conda(name, version) + &format!("args = [\"--compile=min\", \"{flag}\"]\n");
    let plain = || with_flag("julia", JULIA, "-O0");
    assert_eq!(steps_run(plain(), ""), 3);
    assert_eq!(steps_run(with_flag("renamed", JULIA, "-O0"), ""), 0);
    has(&project.read("out/report.md"), &["Reused from the store: 1 of 1 step, run at `20"]);
    assert_eq!(
        project.call(&["plan", "--json", "--package", "Above"]).exits(0).json()["packages"][0]["action"],
        "stored"
    );

    assert_eq!(steps_run(with_flag("julia", JULIA, "-O1"), ""), 3, "a flag");
    assert_eq!(steps_run(plain() + "env = { BROKEN = \"1\" }\n", ""), 3, "a variable");
    assert_eq!(steps_run(with_flag("julia", "1.6.2", "-O0"), ""), 3, "the toolchain");
    assert_eq!(steps_run(plain(), "[limits.package.Above]\nmemory = \"3GiB\""), 2, "a limit");

    let ours = tool(&project.path(""), "docker", &["images", "--quiet", "pkgeval-runner"]);
    write(project.path("image/Dockerfile"), format!("FROM {}\nLABEL purpose=test", ours.lines().next().unwrap()));
    let image = tool(&project.path(""), "docker", &["build", "--quiet", "--tag", "pkgeval-test-image", "image"]);
    assert_eq!(steps_run(format!("{}image = \"{image}\"\n", plain()), ""), 3, "the image");

    package.tests("# edited").write(&project.path("Above"));
    assert_eq!(steps_run(plain(), ""), 2, "a source file");
    dependency.source("# edited").write(&project.path("Below"));
    assert_eq!(steps_run(plain(), ""), 3, "a dependency");

    // A second candidate pays only for itself, and a twin only for its tests.
    project.configure(format!(
        "{}{}{}[packages]\npaths = [\"Above\", \"Below\"]",
        plain(),
        with_flag("candidate", JULIA, "-O1"),
        with_flag("twin", JULIA, "-O0")
    ));
    let results = project.run(&["--package", "Above"], 0);
    assert_eq!(
        ["julia", "candidate", "twin"].map(|variant| &results.row("Above", variant)["cached"]),
        [true, false, false]
    );
    assert_eq!(results.0["steps"]["ran"], 4);
}

#[test]
fn the_baseline_can_be_run_only_where_the_candidate_fails() {
    let project = Project::new();
    let paths = fixture_paths(&["Passes", "Unknown"]);
    project.configure(format!("{}[packages]\n{paths}[run]\nbaseline = \"on-failure\"\nconfirm = 1", good_and_broken()));
    let results = project.run(&["--fresh"], 1);
    assert_eq!([results.state("Passes", "good"), results.state("Unknown", "good")], ["skip not-needed", "pass"]);
    assert_eq!((results.list("changes").len(), &results.0["steps"]["ran"]), (1, &json!(6)));
    has(&project.read("out/report.md"), &["improvements were not looked for"]);
}

/// Starts a run, and returns when `Quick` is finished and the tests of `slow` are under way.
fn start(project: &Project, slow: &str) -> Child {
    let mut child = project
        .command(&["run", "--out", "out", "--jobs", "2"])
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut progress = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(progress.any(|line| line.contains("test Quick on julia: pass") || line.contains("1 step to run")));
    while containers(project, &format!("/{slow}/")) == 0 {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    child
}

#[test]
fn an_interrupted_run_leaves_a_partial_report_and_no_container_and_resumes() {
    let project = Project::new();
    let slow = format!("Slow{}", nonce());
    Package::new("Quick", "1.0.0").source(&format!("# {slow}")).write(&project.path("Quick"));
    Package::new(&slow, "1.0.0").tests("sleep(20)").write(&project.path("Slow"));
    project.configure(interpreted("julia") + "[packages]\npaths = [\"Quick\", \"Slow\"]");

    let mut child = start(&project, &slow);
    // Two signals at once, as from `timeout`. Two of one kind could arrive as one.
    for signal in [rustix::process::Signal::INT, rustix::process::Signal::TERM] {
        rustix::process::kill_process(rustix::process::Pid::from_child(&child), signal).unwrap();
    }
    assert_eq!(child.wait().unwrap().code(), Some(130));
    let partial = project.results();
    assert_eq!([partial.state("Quick", "julia"), partial.state(&slow, "julia")], ["pass", "error"]);
    assert_eq!((&partial.0["complete"], containers(&project, &slow)), (&json!(false), 0));
    has(&project.read("out/report.md"), &["**Incomplete run."]);

    // A killed run cannot tidy up, so the next one does.
    let mut child = start(&project, &slow);
    child.kill().and_then(|()| child.wait()).unwrap();
    let resumed = project.run(&[], 0);
    resumed.assert_all_pass(&project);
    assert_eq!((&resumed.0["steps"]["ran"], containers(&project, &slow)), (&json!(1), 0));
}
