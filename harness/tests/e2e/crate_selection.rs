//! Which crates a run gets, and in which versions.

use crate::crates::rust;
use crate::support::{Call, Crate, Project, RUST, commit_all, conda, has, write};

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
    write(project.path("other/config.toml"), project.read("home/config.toml"));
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

/// `library` and those that use it in each way.
fn library_and_users() -> Vec<Crate> {
    let optional =
        "[dependencies]\nlibrary = { version = \"1\", optional = true }\n[features]\nfancy = [\"dep:library\"]";
    vec![
        Crate::new("library", "1.0.0", "").library("pub fn old() {}"),
        Crate::new("direct", "1.0.0", "[dependencies]\nlibrary = \"1\"").library("pub use library::old;"),
        Crate::new("maybe", "1.0.0", optional).library("#[cfg(feature = \"fancy\")] pub use library::old;"),
        Crate::new("distant", "0.1.0-alpha", "[dependencies]\ndirect = \"1\"").library(""),
        Crate::new("plain", "1.0.0", "[dependencies]\nmaybe = \"1\"").library(""),
        Crate::new("stranger", "1.0.0", "").library(""),
    ]
}

#[test]
fn rules_choose_from_the_registrys_index() {
    let (project, _server) = Project::with_crates(&library_and_users());
    let configure = |rules: &str| {
        project.configure(rust(&conda("rust", RUST), &format!("crate_list = \"served\"\ngoal = \"check\"\n{rules}")))
    };
    let planned = |rules: &str| {
        let plan = configure(rules).call(&["plan", "--json"]).exits(0).json();
        Vec::from_iter(plan["packages"].as_array().unwrap().iter().map(|row| row["package"].as_str().unwrap()))
            .join(" ")
    };
    assert_eq!(planned("all = true"), "direct distant library maybe plain stranger");
    assert_eq!(planned("top = 2\nselect = [\"stranger\"]"), "direct library stranger");
    assert_eq!(planned("direct_dependents_of = [\"library\"]"), "direct maybe");
    assert_eq!(planned("sample = 3\nseed = 7").split(' ').count(), 3);

    // The shard needs no list.
    configure("dependents_of = [\"library\"]").call(&["plan", "--save", "plan"]).exits(0);
    write(project.path("served/1/x"), "damaged");
    let results = project.run(&["--plan", "plan"], 0);
    let states = ["direct", "maybe", "distant", "plain"].map(|name| results.state(name, "rust"));
    assert_eq!(states, ["pass", "pass", "pass", "skip not-dependent"]);
    assert_eq!(results.row("maybe", "rust")["added_features"][0], "fancy");
}

#[test]
fn without_a_list_rules_choose_from_the_index_that_cargo_names() {
    let (mut project, _server) = Project::with_crates(&library_and_users());
    commit_all(&project.path("served"));
    let local = url::Url::from_file_path(project.path("served")).unwrap().to_string();
    Crate::new("library", "1.0.0", "[dependencies]\nstranger = \"1\"").library("").write(&project.path("library"));
    let metadata = project.script("cd library && cargo metadata --format-version=1 --no-deps").output().unwrap();
    let metadata = Call::from(metadata).exits(0).json();
    let usual = metadata["packages"][0]["dependencies"][0]["source"].as_str().unwrap().replace("registry+", "");
    // Neither git nor cargo can reach the real index.
    write(project.path("gitconfig"), format!("[url \"{local}\"]\ninsteadOf = {usual}"));
    project.env.push(("GIT_CONFIG_GLOBAL", project.path("gitconfig").display().to_string()));
    project.env.extend([("GIT_ALLOW_PROTOCOL", "file".to_owned()), ("CARGO_NET_OFFLINE", "true".to_owned())]);
    let plan = |settings: &str, registry: &str| {
        write(project.path("home/config.toml"), settings);
        let packages = format!("direct_dependents_of = [\"library\"]\n{registry}");
        project.configure(rust(&conda("rust", RUST), &packages)).call(&["plan", "--json"])
    };

    let (near, replaced) =
        (format!("registries.near.index = \"{local}\"\n"), "source.crates-io.replace-with = \"near\"");
    for (settings, registry, index) in
        [("", "", &usual), (&near, "registry = \"near\"", &local), (&(near.clone() + replaced), "", &local)]
    {
        let call = plan(settings, registry).exits(0);
        has(&call.stderr, &[&format!("Fetching the index {index}")]);
        assert_eq!([0, 1].map(|place| call.json()["packages"][place]["package"].clone()), ["direct", "maybe"]);
    }
    plan(&(near.replace("file://", "sparse+http://127.0.0.1:9") + replaced), "")
        .exits(2)
        .says(&["no git repository", "set `crate_list`"]);
    plan("", "registry = \"absent\"").exits(2).says(&["pkgeval.toml:8:", "cannot list the crates of `absent`"]);
}

#[test]
fn a_yanked_version_another_version_and_a_repository_each_get_a_row() {
    let twin = |version, code| Crate::new("twin", version, "").library(code);
    let crates = [twin("1.0.0", "compile_error!(\"yanked\");"), twin("1.1.0", "")];
    let (project, server) = Project::with_crates(&crates);
    crates[0].yank(&server);
    twin("3.0.0", "").write(&project.path("checkout"));
    let commit = commit_all(&project.path("checkout"));
    let packages = "select = [\"twin\", \"twin@1.0.0\"]\ngit = [\"checkout#main\"]\ngoal = \"check\"";
    project.configure(rust(&conda("rust", RUST), packages)).call(&["plan", "--save", "plan"]).exits(0);

    Crate::new("twin", "4.0.0", "[dependencies]\nmine.path = ").write(&project.path("checkout"));
    write(
        project.path("checkout/Cargo.toml"),
        project.read("checkout/Cargo.toml") + &format!("{:?}", project.path("mine")),
    );
    Crate::new("mine", "1.0.0", "").library("").write(&project.path("mine"));
    commit_all(&project.path("checkout"));
    project.call(&["plan"]).exits(2).says(&["names a folder outside it"]);

    let results = project.run(&["--plan", "plan"], 0);
    let row =
        |name| format!("{} {}", results.row(name, "rust")["version"].as_str().unwrap(), results.state(name, "rust"));
    assert_eq!(
        ["twin", "twin@1.0.0", "twin@checkout#main"].map(row),
        ["1.1.0 pass", "1.0.0 fail compile", &format!("3.0.0+{commit:.10} pass")]
    );
}

#[test]
fn a_workspaces_pre_release_is_tried_on_the_dependents_that_the_list_has() {
    let mut crates = library_and_users();
    crates.push(Crate::new("strict", "1.0.0", "[dependencies]\nlibrary = \"=1.0.0\"").library(""));
    let (project, _server) = Project::with_crates(&crates);
    let workspace = |version, code| {
        Crate::new("library", version, "").library(code).write(&project.path("repository/library"));
        let inner =
            format!("publish = false\n[dependencies]\nlibrary = {{ path = \"../library\", version = \"={version}\" }}");
        Crate::new("inner", "0.1.0", &inner).library("").write(&project.path("repository/inner"));
    };
    write(project.path("repository/Cargo.toml"), "[workspace]\nmembers = [\"*\"]\nexclude = [\".git\"]");
    workspace("1.0.0", "pub fn old() {}");
    commit_all(&project.path("repository"));
    Crate::new("added", "0.1.0", "").library("").write(&project.path("repository/added"));
    let packages = "crate_list = \"served\"\nselect = [\"stranger\"]\ngoal = \"check\"";
    project.configure(rust(&conda("rust", RUST), packages).replace("confirm = 2", "confirm = 1"));
    let states = |version, code, exit| {
        workspace(version, code);
        project.call(&["pr", "repository", "--out", "out"]).exits(exit);
        ["inner", "direct", "maybe", "strict", "stranger"].map(|name| project.results().state(name, "head"))
    };

    let skipped = "skip not-dependent";
    assert_eq!(states("1.1.0-dev", "", 1), ["pass", "fail compile", "fail compile", "skip incompatible", skipped]);
    assert_eq!(["base", "head"].map(|side| project.results().state("added", side)), ["skip incompatible", "pass"]);
    has(
        &project.read("out/report.md"),
        &[
            "tested past the bounds of 2 dependents",
            "| `direct` | `head` | `direct 1.0.0 needs library ^1, which excludes 1.1.0-dev` |",
            "| `strict` | `head` | `strict 1.0.0 needs library =1.0.0, which excludes 1.1.0-dev` |",
        ],
    );
    assert_eq!(states("2.0.0", "pub fn old() {}", 0), ["pass", "pass", "pass", "pass", skipped]);
}

#[test]
fn a_saved_lock_does_not_keep_a_crate_from_a_toolchain_that_proves_older() {
    let (project, _server) = Project::with_crates(&[
        Crate::new("below", "1.0.0", "").library(""),
        Crate::new("below", "1.1.0", "rust-version = \"1.82\"").library(""),
        Crate::new("user", "1.0.0", "[dependencies]\nbelow = \"1\"").library(""),
    ]);
    project.configure(rust(&conda("rust", "1.84.0"), "select = [\"user\"]\ngoal = \"check\""));
    project.call(&["plan", "--save", "plan"]).exits(0);
    project.edit("plan/plan.json", "1.84.0", RUST);
    project.call(&["run", "--plan", "plan", "--out", "out"]).exits(0).says(&["versions are for Rust 1.84.0"]);
    project.results().assert_all_pass(&project);
}
