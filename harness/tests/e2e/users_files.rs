//! No command loses a file of the user's, or an earlier run.

use std::process::Stdio;

use crate::support::{Package, Project, Server, containers, fixture, has, interpreted, nonce, tool, write};

/// With a run of the first release in `out`, and a note among its logs.
fn with_earlier_run(project: Project) -> Project {
    tool(&project.path(""), "cp", &["-r", fixture("release-0.1.0/run").to_str().unwrap(), "out"]);
    write(project.path("out/logs/note.txt"), "mine");
    project
}

#[test]
fn a_folder_of_the_users_is_not_taken_for_a_store() {
    let project = Project::new().with_own_store();
    project.call(&["gc", "--dry-run"]).exits(0);
    assert!(!project.store.exists());
    write(project.store.join("caches/mine/data"), "mine");
    for arguments in [&["gc", "--max-size", "0"][..], &["gc", "--dry-run"], &["doctor"]] {
        project.call(arguments).exits(2).says(&["it holds `caches`", "set PKGEVAL_STORE"]);
    }
    assert_eq!(tool(&project.store, "find", &["-type", "f"]), "./caches/mine/data");
}

#[test]
fn a_run_has_its_folder_to_itself_and_an_interrupt_leaves_the_earlier_run() {
    let project = with_earlier_run(Project::new());
    let (slow, before) = (format!("Slow{}", nonce()), project.read("out/results.json"));
    let packages = project.add_packages(&[Package::new(&slow, "1.0.0").tests("sleep(600)")]);
    project.configure(interpreted("julia") + &packages);
    let mut child = project.command(&["run", "--out", "out"]).stdout(Stdio::null()).spawn().unwrap();
    while containers(&project, &format!("/{slow}/")) == 0 {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    let second = project.call(&["run", "--out", "./out/"]);
    rustix::process::kill_process(rustix::process::Pid::from_child(&child), rustix::process::Signal::INT).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    second.exits(2).says(&["another pkgeval is writing to"]);
    assert!(project.read("out/results.json") == before && project.path("out/logs/broken/Passes.test.log").exists());
    has(&project.read("out/pkgeval-interrupted/report.md"), &["**Incomplete run."]);

    project.edit(&format!("{slow}/test/runtests.jl"), "sleep(600)", "");
    project.run(&[], 0).assert_all_pass(&project);
    let left = tool(&project.path("out"), "sh", &["-c", "ls . logs | xargs"]);
    assert_eq!(left, ".: logs report.md results.json logs: julia note.txt");
}

#[test]
fn a_failed_build_sets_the_earlier_run_aside_and_a_mistake_leaves_it() {
    let project = with_earlier_run(Project::with_checkout().0);
    let (packages, before) = (project.add_packages(&[Package::new("Calm", "1.0.0")]), project.read("out/results.json"));
    let variant = |line: &str| format!("[[variant]]\nname = \"built\"\ngit = \"julia\"\n{line}\n{packages}");
    project.configure(variant("rev = \"absent\"")).call(&["run", "--out", "out"]).exits(2);
    assert_eq!(project.read("out/results.json"), before);
    project.configure(variant("buildcommands = \"false\"")).call(&["run", "--out", "out"]).exits(3);
    project.call(&["report", "out"]).exits(3);
    project.call(&["report", "out/pkgeval-previous"]).exits(1);
    assert_eq!(project.read("out/logs/note.txt"), "mine");
}

#[test]
fn a_rendering_overwrites_no_file_of_a_run() {
    let project = with_earlier_run(Project::new());
    tool(&project.path(""), "cp", &["out/results.json", "copy.json"]);
    std::os::unix::fs::symlink("out/results.json", project.path("link")).unwrap();
    let state = || tool(&project.path(""), "sh", &["-c", "find out copy.json -type f | sort | xargs sha256sum"]);
    let before = state();
    for file in ["out/results.json", "out/logs/../report.md", "out/logs/good/TestFailures.test.log", "link"] {
        project.call(&["report", "out", "--format", "html", "--out", file]).exits(2).says(&["is part of a run"]);
        project.call(&["compare", "copy.json", "copy.json", "--out", file]).exits(2).says(&["is part of a run"]);
    }
    project.call(&["report", "copy.json", "--out", "copy.json"]).exits(2).says(&["is part of a run"]);
    assert_eq!(state(), before);
    for (format, file) in [("html", "out/report.html"), ("html", "out/report.html"), ("markdown", "out/report.md")] {
        project.call(&["report", "out", "--format", format, "--out", file]).exits(1);
    }
}

#[test]
fn a_slip_in_a_local_packages_name_is_shown_without_fetching_a_registry() {
    let mut project = Project::new().with_own_store();
    let server = Server::start(project.path("served"));
    project.env.push(("JULIA_PKG_SERVER", server.url.clone()));
    let packages = project.add_packages(&[Package::new("Telescope", "1.0.0")]);
    project.configure(interpreted("julia") + &packages);
    for slip in ["Telscope", "telescope", "Telescoep.jl"] {
        project.call(&["plan", "--package", slip]).exits(2).says(&["did you mean `Telescope`?"]);
    }
    assert_eq!(server.downloads("/"), 0);
    project.call(&["plan", "--package", "Telescope2"]).exits(2).says(&["the registry cannot be asked"]);
    assert_eq!(server.downloads("/registries"), 1);
}

#[test]
fn a_saved_plan_has_only_the_registry_of_a_registrys_folder() {
    let project = Project::new().with_own_store();
    let server = Server::start(project.path("served"));
    let registry = crate::support::publish_registry(&server, &[Package::new("Listed", "1.0.0")]);
    ["Listed/.env", "settings.toml"].iter().for_each(|name| write(registry.join(name), "mine"));
    project.configure(interpreted("julia") + "[packages]\nselect = [\"Listed\"]\nregistry = \"./registry\"");
    project.call(&["plan", "--save", "plan"]).exits(0);
    let members = tool(&project.path("plan"), "tar", &["-tf", "registry.tar.gz"]);
    has(&members, &["Registry.toml", "Listed/Versions.toml"]);
    assert!(!members.contains(".env") && !members.contains("settings"), "{members}");
}
