//! A fault of the machine loses nothing, and never becomes a package's result.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use serde_json::json;

use crate::support::proxy::{Fault, Proxy};
use crate::support::{Package, Project, containers, has, interpreted, nonce, tool};

/// With one package of a new name, which has these tests.
fn project_with(tests: &str) -> (Project, String) {
    let (project, name) = (Project::new(), format!("P{}", nonce()));
    Package::new(&name, "1.0.0").tests(tests).write(&project.path("package"));
    project.configure(interpreted("julia") + "[packages]\npaths = [\"package\"]");
    (project, name)
}

/// The images are made before the proxy is in the way, since their files hold any short marker.
fn behind_proxy(project: &mut Project, marker: &'static str, fault: Fault) -> Proxy {
    project.call(&["build"]).exits(0);
    let proxy = Proxy::start(marker, fault);
    project.env.push(proxy.variable());
    proxy
}

#[test]
fn a_step_is_run_again_when_the_engine_drops_its_output_is_away_or_stalls() {
    let suffer = |fault: Fault| {
        // It prints more than the engine buffers, so a stall holds it up beyond its time limit.
        let tests =
            "println(\"BREAK\"); sleep(2); foreach(_ -> println(\"x\"^9999), 1:2000); error(\"the real reason\")";
        let (mut project, name) = project_with(tests);
        project.configure(project.read("pkgeval.toml") + "\n[limits]\ntime = \"40s\"");
        let proxy = behind_proxy(&mut project, "BREAK", fault);
        project.call(&["run", "--out", "out"]).says(&[&format!("trying test {name} on julia again")]);
        let results = project.results();
        assert!(proxy.has_struck());
        assert_eq!((results.state(&name, "julia").as_str(), containers(&project, &name)), ("fail test-errors", 0));
        has(results.row(&name, "julia")["signature"].as_str().unwrap(), &["the real reason"]);
    };
    let minute = Duration::from_mins(1);
    std::thread::scope(|scope| {
        for fault in [Fault::Away(Duration::ZERO), Fault::Away(minute), Fault::Stall(minute)] {
            scope.spawn(move || suffer(fault));
        }
    });
}

#[test]
#[ignore = "it waits for five minutes"]
fn an_engine_that_stays_away_ends_the_run_with_advice_and_the_next_run_cleans_up() {
    let (mut project, name) = project_with("println(\"BREAK\"); sleep(2)");
    let _proxy = behind_proxy(&mut project, "BREAK", Fault::Away(Duration::from_hours(1)));
    let results = project.run(&[], 3);
    assert_eq!((results.state(&name, "julia").as_str(), containers(&project, &name)), ("error", 1));
    has(results.row(&name, "julia")["detail"].as_str().unwrap(), &["not answered for 5m", "to resume"]);
    project.env.pop();
    project.run(&[], 0).assert_all_pass(&project);
    assert_eq!(containers(&project, &name), 0);
}

#[test]
fn the_doctor_finds_an_engine_that_cannot_enforce_a_limit() {
    let mut project = Project::new();
    let proxy = Proxy::start(r#""MemoryLimit":true,"SwapLimit""#, Fault::Rewrite(r#""MemoryLimit":false,"Whatever""#));
    project.env.push(proxy.variable());
    has(&project.call(&["doctor"]).exits(3).stdout, &["problem  the engine cannot enforce the limit on memory"]);
}

#[test]
fn an_engine_that_refuses_gives_an_error_that_is_not_stored() {
    let (mut project, name) = project_with("");
    let _proxy = behind_proxy(&mut project, "containers/create", Fault::Refusal);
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
    project.configure(format!("{}[packages]\npaths = {names:?}", interpreted("julia"))).call(&["build"]).exits(0);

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
fn two_runs_share_a_store_and_leave_each_others_containers_alone() {
    let (project, name) = project_with("sleep(5)");
    let mut first =
        project.command(&["run", "--out", "first"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    while containers(&project, &name) == 0 && first.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(50));
    }
    let second = project.call(&["run", "--out", "out"]);
    for call in [first.wait_with_output().unwrap().into(), second] {
        let call = call.exits(0);
        assert!(!call.stderr.contains("again"), "{}", call.stderr);
    }
    project.results().assert_all_pass(&project);
    has(&project.read("first/results.json"), &["\"status\": \"pass\""]);
    assert_eq!(project.run(&[], 0).0["steps"]["ran"], 0);
}

#[test]
fn a_download_that_is_cut_short_is_tried_three_times_and_a_huge_one_is_refused() {
    let project = Project::new().with_own_store();
    for (length, tries, advice) in [(1000_u64, 3, "cannot download"), (1 << 40, 1, "over the limit of 32.0 GiB")] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/julia.tar.gz", listener.local_addr().unwrap());
        let (requests, seen) = mpsc::channel();
        std::thread::spawn(move || {
            for mut client in listener.incoming().map(Result::unwrap) {
                let head = BufReader::new(&client).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
                requests.send(head.count()).unwrap();
                write!(client, "HTTP/1.1 200 OK\r\nContent-Length: {length}\r\n\r\nthe start").ok();
            }
        });
        let variant = format!("[[variant]]\nname = \"julia\"\ntarball = \"{url}\"\nsha256 = \"{}\"", "0".repeat(64));
        project.configure(variant).call(&["build"]).exits(3).says(&[&url, advice]);
        assert_eq!(seen.try_iter().count(), tries);
    }
    assert!(!project.store.join("entries/toolchains").exists());
}

#[test]
#[ignore = "it mounts a file system, which takes root"]
fn a_full_disk_gives_an_error_that_is_not_stored() {
    struct Mounted<'a>(&'a Project);
    impl Drop for Mounted<'_> {
        fn drop(&mut self) {
            tool(&self.0.path(""), "umount", &["--lazy", "store"]);
        }
    }
    let (project, name) = project_with("write(\"data\", zeros(UInt8, 100 << 20))");
    let project = project.with_own_store();
    tool(&project.path(""), "mount", &["--mkdir", "-t", "tmpfs", "-o", "size=4g", "tmpfs", "store"]);
    let _mounted = Mounted(&project);
    project.call(&["build"]).exits(0);
    // With some room the package meets the full disk, and with none pkgeval does.
    for room in [50 << 20, 0] {
        let disk = rustix::fs::statvfs(&project.store).unwrap();
        let length = (disk.f_bavail * disk.f_frsize - room).to_string();
        tool(&project.store, "fallocate", &["--length", &length, "ballast"]);
        let call = project.call(&["run", "--out", "out"]).exits(3);
        has(&(call.stderr + &call.stdout), &["`pkgeval gc` makes room"]);
        std::fs::remove_file(project.store.join("ballast")).unwrap();
    }
    assert_eq!(project.run(&[], 0).state(&name, "julia"), "pass");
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
