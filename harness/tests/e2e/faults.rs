//! A fault of the machine loses nothing, and never becomes a package's result.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

use serde_json::json;

use crate::support::proxy::{Fault, Proxy};
use crate::support::{JULIA, Package, Project, conda, containers, has, nonce};

/// With one package of a new name, which has these tests.
fn project_with(tests: &str) -> (Project, String) {
    let (project, name) = (Project::new(), format!("P{}", nonce()));
    Package::new(&name, "1.0.0").tests(tests).write(&project.path("package"));
    project.configure(conda("julia", JULIA) + "[packages]\npaths = [\"package\"]");
    (project, name)
}

#[test]
fn a_step_is_run_again_when_the_engine_drops_its_output_or_is_away() {
    for seconds in [0, 8] {
        let (mut project, name) = project_with("println(\"BREAK\"); sleep(2); error(\"the real reason\")");
        let proxy = Proxy::start("BREAK", Fault::Away(Duration::from_secs(seconds)));
        project.env.push(proxy.variable());
        project.call(&["run", "--out", "out"]).says(&[&format!("trying test {name} on julia again")]);
        let results = project.results();
        assert!(proxy.has_been_away());
        assert_eq!((results.state(&name, "julia").as_str(), containers(&project, &name)), ("fail test-errors", 0));
        has(results.row(&name, "julia")["signature"].as_str().unwrap(), &["the real reason"]);
    }
}

#[test]
fn an_engine_that_refuses_gives_an_error_that_is_not_stored() {
    let (mut project, name) = project_with("");
    project.call(&["build"]).exits(0);
    let proxy = Proxy::start("containers/create", Fault::Refusal);
    project.env.push(proxy.variable());
    let results = project.run(&[], 3);
    assert_eq!(results.state(&name, "julia"), "error");
    has(results.row(&name, "julia")["detail"].as_str().unwrap(), &["could not create a container", "out of order"]);
    project.env.pop();
    project.run(&[], 0).assert_all_pass(&project);
}

#[test]
fn a_run_that_is_killed_fifty_times_repeats_no_finished_step_and_leaves_no_container() {
    let (project, prefix) = (Project::new(), format!("K{}", nonce()));
    let names = Vec::from_iter((0..8).map(|number| format!("{prefix}n{number}")));
    for (number, name) in names.iter().enumerate() {
        let package = Package::new(name, "1.0.0").tests(&format!("@assert {number} != 3"));
        let package = if number > 0 { package.uses(&names[number / 2], "1") } else { package };
        package.write(&project.path(name));
    }
    project.configure(format!("{}[packages]\npaths = {names:?}", conda("julia", JULIA))).call(&["build"]).exits(0);

    // As in `[3/16] test Name on julia: pass in 0.4 s`.
    let step = |line: &str| Some(line.strip_prefix('[')?.split_once("] ")?.1.split_once(':')?.0.to_owned());
    let (mut random, mut finished) = (fastrand::Rng::with_seed(1), Vec::new());
    for round in 0..50 {
        let mut command = project.command(&["run", "--out", "out", "--jobs", "1"]);
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut steps = BufReader::new(child.stderr.take().unwrap()).lines().filter_map(|line| step(&line.unwrap()));
        // Some rounds wait for a step, so that the kills spread over the whole run on any machine.
        finished.extend(steps.by_ref().take(usize::from(round % 4 == 0)));
        std::thread::sleep(Duration::from_millis(random.u64(..600)));
        child.kill().and_then(|()| child.wait()).unwrap();
        finished.extend(steps);
    }
    finished.extend(project.call(&["run", "--out", "out"]).stderr.lines().filter_map(step));
    assert!(finished.len() >= 13, "{finished:?}");
    finished.sort();
    assert!(finished.is_sorted_by(|one, next| one != next), "{finished:?}");

    let results = project.run(&[], 0);
    let expected = (0..8).map(|number| if number == 3 { "fail test-errors" } else { "pass" });
    assert_eq!(Vec::from_iter(names.iter().map(|name| results.state(name, "julia"))), Vec::from_iter(expected));
    assert_eq!((&results.0["steps"]["ran"], containers(&project, &prefix)), (&json!(0), 0));
}

#[test]
fn a_package_that_writes_without_end_is_stopped_at_its_limit() {
    let (project, name) = project_with("for _ in 1:600; write(tempname(), zeros(UInt8, 1 << 20)); sleep(0.05); end");
    project.configure(project.read("pkgeval.toml") + "\n[limits]\ndisk = \"20MiB\"");
    let results = project.run(&[], 0);
    assert_eq!(results.state(&name, "julia"), "killed disk-limit");
    let row = results.row(&name, "julia");
    has(&project.log(row), &["outgrew its disk limit of 20.0 MiB"]);
    let explained = project.call(&["explain", "--json", &format!("out/{}", row["log"].as_str().unwrap())]).json();
    assert_eq!(explained["signature"], row["signature"]);
}
