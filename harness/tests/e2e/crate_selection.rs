//! Which crates a run gets, and in which versions.

use crate::crates::rust;
use crate::support::{Crate, Project, RUST, conda};

#[test]
fn a_saved_plan_keeps_its_crates_versions_when_the_index_moves() {
    let uses = "[dependencies]\nbelow = \"1\"\n[dev-dependencies]\nhelper = \"1\"";
    let crates = |version, code| {
        [("below", ""), ("helper", ""), ("user", uses)]
            .map(|(name, manifest)| Crate::new(name, version, manifest).library(code))
    };
    let old = crates("1.0.0", "#[test] fn exists() {}");
    let (mut project, server) = Project::with_crates(&old);
    Crate::new("mine", "0.1.0", uses).library("#[test] fn exists() {}").write(&project.path("mine"));
    let configure = |project: &Project, goal| {
        let packages = format!("select = [\"user\"]\npaths = [\"mine\"]\ngoal = \"{goal}\"");
        project.configure(rust(&conda("rust", RUST), &packages));
    };
    for goal in ["check", "test"] {
        configure(&project, goal);
        project.call(&["plan", "--save", goal]).exits(0);
    }

    crates("1.1.0", "compile_error!(\"too new\");").iter().for_each(|one| one.publish(&server));
    old.iter().for_each(|one| one.yank(&server));
    // As on another machine, cargo has nothing of the index as it was.
    crate::support::write(project.path("other/config.toml"), project.read("home/config.toml"));
    project.env.push(("CARGO_HOME", project.path("other").display().to_string()));
    for goal in ["check", "test"] {
        configure(&project, goal);
        let results = project.run(&["--plan", goal, "--shard", "1/1"], 0);
        results.assert_all_pass(&project);
        assert_eq!(results.row("user", "rust")["version"], "1.0.0");
    }

    // A plan of 0.1.0 has no versions, and gets the newest.
    std::fs::remove_file(project.path("test/versions.json")).unwrap();
    project.call(&["run", "--plan", "test", "--out", "out"]);
    assert_eq!(project.results().row("user", "rust")["version"], "1.1.0");
}
