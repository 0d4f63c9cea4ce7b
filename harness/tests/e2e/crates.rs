//! The ecosystem `cargo`, on real toolchains.

use crate::support::{Crate, Project, RUST, Results, commit_all, conda, has, nonce, write};

pub fn rust(variants: &str, packages: &str) -> String {
    format!("ecosystem = \"cargo\"\nrun.confirm = 2\n{variants}[packages]\n{packages}")
}

/// Two variants of one toolchain, on the second of which `cfg(broken)` holds.
pub fn good_and_broken() -> String {
    format!("{}{}args = [\"--cfg\", \"broken\"]\n", conda("good", RUST), conda("broken", RUST))
}

fn measures_of_any_machine(results: &Results, name: &str) -> usize {
    let names = results.row(name, "good")["measures"].as_object().unwrap().keys();
    names.filter(|name| *name != "compile_instructions").count()
}

#[test]
fn a_real_regression_blocks_a_real_dependent() {
    let project = Project::new();
    project.call(&["init", "crates", "--config", "pkgeval.toml"]).exits(0);
    write(project.path("pkgeval.toml"), project.read("pkgeval.toml") + "[run]\nconfirm = 2");
    let results = project.run(&[], 1);
    let states = |variant| ["time", "cookie", "itoa"].map(|name| results.state(name, variant));
    assert_eq!([states("before"), states("after")], [["pass"; 3], ["fail compile", "blocked compile", "pass"]]);
    assert_eq!([&results.row("time", "after")["detail"], &results.row("cookie", "after")["blame"]], ["E0282", "time"]);
    has(&project.read("out/report.md"), &["1 cause breaks 2 of 3 packages", "error[E0282]"]);
    assert_eq!(results.0["steps"]["precompile_misses"], 0);
}

#[test]
fn every_way_for_a_crate_to_fail_gets_its_reason_from_the_run_and_from_its_log() {
    let project = Project::new();
    let test = |body: &str| format!("#[test] fn works() {{ if cfg!(broken) {{ {body} }} }}");
    let library =
        |name, code: &str| Crate::new(name, "1.0.0", "").library(&format!("{code}\n#[test] fn exists() {{}}"));
    let crates = [
        ("mistyped", "fail compile", library("mistyped", "#[cfg(broken)] pub const N: u8 = \"\";")),
        (
            "leaning",
            "blocked compile",
            Crate::new("leaning", "1.0.0", "[dependencies]\nmistyped.path = \"../mistyped\"").library(&test("")),
        ),
        ("icy", "crash internal", library("icy", "#[cfg(broken)] pub fn f() { break rust; }")),
        (
            "unlinked",
            "fail link",
            library("unlinked", "#[cfg(broken)] #[test] fn f() { extern \"C\" { fn absent(); } unsafe { absent() } }"),
        ),
        ("scripted", "fail build", library("scripted", "").with("build.rs", "fn main() { assert!(!cfg!(broken)) }")),
        (
            "wrong",
            "fail test-failures",
            library("wrong", &format!("mod coordinator {{ {} }}", test("assert_eq!(1, 2)"))),
        ),
        ("wild", "crash segfault", library("wild", &test("unsafe { (8 as *mut u8).write_volatile(0) }"))),
        ("linted", "fail compile", library("linted", "#![deny(unused)]\n#[cfg(broken)] fn unused() {}")),
        ("modern", "skip incompatible", Crate::new("modern", "1.0.0", "rust-version = \"1.81\"").library("")),
        ("untested", "skip no-tests", Crate::new("untested", "1.0.0", "").library("")),
    ];
    crates.iter().for_each(|(name, _, one)| one.write(&project.path(&format!("all/{name}"))));
    write(project.path("all/Cargo.toml"), "[workspace]\nmembers = [\"*\"]");
    let results = project
        .configure(rust(&good_and_broken(), "paths = [\"all\"]").replace("confirm = 2", "confirm = 1"))
        .run(&[], 1);
    for (name, state, _) in &crates {
        let row = results.row(name, "broken");
        assert_eq!(results.state(name, "broken"), *state, "{row:#}");
        assert_eq!(results.state(name, "good"), if state.starts_with("skip") { state } else { "pass" });
        if *name == "modern" {
            continue;
        }
        let explained =
            project.call(&["explain", "--json", &format!("out/{}", row["log"].as_str().unwrap())]).exits(0).json();
        assert_eq!(
            ["reason", "signature", "blame"].map(|field| &explained[field]),
            ["reason", "signature", "blame"].map(|field| &row[field])
        );
    }
    assert_eq!(
        ["unlinked", "wrong"].map(|name| &results.row(name, "broken")["detail"]),
        ["absent", "coordinator::works"]
    );
    assert_eq!(measures_of_any_machine(&results, "linted"), 4);
    assert!(!project.path("all/Cargo.lock").exists() && !project.path("all/target").exists());

    for command in [&["pkgeval-step"][..], &["cargo", "check"]] {
        let shell =
            project.call(&[&["shell", "out", "mistyped", "--variant", "broken", "--"], command].concat()).exits(101);
        has(&(shell.stdout + &shell.stderr), &["\nerror[E0308]: mismatched types"]);
    }
}

/// `first` and `second` share all below them. `base` comes with one feature for the host, and with another
/// for the target.
fn registry() -> Vec<Crate> {
    let user = "[dependencies]\nderive = \"1\"\nbase = { version = \"1\", features = [\"late\"] }\n[dev-dependencies]\nhelper = \"1\"";
    let code = "derive::number!(); #[test] fn adds() { assert_eq!(N + base::late(), helper::THREE) }";
    let base = "[features]\nearly = []\nlate = []\n[target.'cfg(windows)'.dependencies]\nelsewhere = \"1\"";
    let script = "fn main() { std::fs::write(std::env::var(\"OUT_DIR\").unwrap() + \"/n\", \"1\").unwrap() }";
    let derive = "#[proc_macro] pub fn number(_: proc_macro::TokenStream) -> proc_macro::TokenStream {
        format!(\"pub const N: u8 = {};\", base::early()).parse().unwrap() }";
    vec![
        Crate::new("elsewhere", "1.0.0", "").library("compile_error!(\"never compiled\");"),
        Crate::new("base", "1.0.0", base).with("build.rs", script).library(BASE),
        Crate::new("base", "1.1.0", &format!("rust-version = \"1.90\"\n{base}"))
            .library("compile_error!(\"too new\");"),
        Crate::new(
            "derive",
            "1.0.0",
            "[lib]\nproc-macro = true\n[dependencies]\nbase = { version = \"1\", features = [\"early\"] }",
        )
        .library(derive),
        Crate::new("helper", "1.0.0", "").library("pub const THREE: u8 = 3;"),
        Crate::new("first", "1.0.0", user).library(code),
        Crate::new("second", "1.0.0", user).library(code),
        Crate::new("program", "1.0.0", "[dependencies]\nfirst = \"1\"")
            .with("src/main.rs", "fn main() { let _ = first::N; }"),
    ]
}

const BASE: &str = "#[cfg(feature = \"early\")] pub fn early() -> u8 { include!(concat!(env!(\"OUT_DIR\"), \"/n\")) }
    #[cfg(feature = \"late\")] pub fn late() -> u8 { 2 }";

/// Also gives a variant on which no step is stored yet.
fn with_registry(version: &str) -> (Project, crate::support::Server, String) {
    let (project, server) = Project::with_crates(&registry());
    (project, server, format!("{}env.NONCE = \"{}\"\n", conda("rust", version), nonce()))
}

#[test]
fn a_dependency_is_compiled_once_for_all_crates_from_rust_1_50_on() {
    for version in ["1.50.0", RUST] {
        let (project, server, variant) = with_registry(version);
        for goal in ["check", "test"] {
            let results = project
                .configure(rust(&variant, &format!("select = [\"first\", \"second\"]\ngoal = \"{goal}\"")))
                .run(&[], 0);
            results.assert_all_pass(&project);
            assert_eq!(
                [&results.0["steps"]["precompile_misses"], &results.0["steps"]["ran"]],
                [0, 5],
                "{goal} on {version}"
            );
        }
        let downloads = server.downloads("/");
        assert_eq!((&project.run(&[], 0).0["steps"]["ran"], server.downloads("/")), (&0.into(), downloads));
    }
}

#[test]
fn shared_features_save_steps_and_blame_nobody_for_another_crates_feature() {
    let user = |name, more: &str, code| {
        let manifest = format!("[dependencies]\nmiddle = \"1\"\nderive = \"1\"\n{more}");
        Crate::new(name, "1.0.0", &manifest).library(code)
    };
    let wants = |feature: &str| format!("flex = {{ version = \"1\", features = [\"{feature}\"] }}");
    let flex = |version| {
        Crate::new("flex", version, "[features]\nsafe = []\nrisky = []")
            .library("#[cfg(all(broken, feature = \"risky\"))] compile_error!(\"new\");")
    };
    let mut crates = registry();
    crates.extend([
        flex("1.0.0"),
        flex("1.1.0"),
        Crate::new("middle", "1.0.0", "[dependencies]\nflex = \"1\"\nhelper = \"1\"").library(""),
        user("bare", "", "derive::number!();"),
        user("careful", &wants("safe"), ""),
        user("daring", &wants("risky"), ""),
        user("pinning", "flex = \"=1.0.0\"", ""),
        user("opposed", "flex = \"=1.1.0\"", ""),
    ]);
    let (project, _server) = Project::with_crates(&crates);
    let run = |names: &[&str], code| {
        let packages = format!("select = {names:?}\ngoal = \"check\"\nshare_features = true");
        project.configure(rust(&good_and_broken(), &packages)).run(&[], code)
    };
    let shared = |results: &Results| {
        let rows = results.list("results").iter().filter(|row| row["shared_features"] == true);
        Vec::from_iter(rows.map(|row| row["package"].as_str().unwrap().to_owned()))
    };

    // Each variant has a step for each of the two, one for all on the host, and one for the other dependencies.
    let results = run(&["bare", "careful"], 0);
    results.assert_all_pass(&project);
    assert_eq!([&results.0["steps"]["ran"], &results.0["steps"]["precompile_misses"]], [8, 0]);
    assert_eq!(shared(&results), ["bare", "bare", "careful", "careful"]);
    assert_eq!(measures_of_any_machine(&results, "bare"), 3);
    has(&project.read("out/report.md"), &["2 packages passed with shared features"]);
    assert_eq!(project.call(&["plan", "--json"]).exits(0).json()["packages"][0]["action"], "stored");
    project.call(&["shell", "out", "bare", "--variant", "good", "--", "pkgeval-step"]).exits(0);

    let results = run(&["bare", "careful", "daring", "flex"], 1);
    let states = ["bare", "careful", "daring", "flex"].map(|name| results.state(name, "broken"));
    assert_eq!((states, shared(&results).len()), (["pass", "pass", "blocked compile", "pass"].map(String::from), 0));

    // One crate's bound does not take the others to an older version.
    assert_eq!(shared(&run(&["bare", "pinning"], 0)), ["pinning", "pinning"]);

    // Crates that no project could use together are each tried alone.
    let results = run(&["opposed", "pinning"], 0);
    results.assert_all_pass(&project);
    assert_eq!(shared(&results), [""; 0]);
}

#[test]
fn a_change_to_a_crate_is_tried_on_its_dependents_in_a_lockfile() {
    let (project, _server, variant) = with_registry(RUST);
    Crate::new("loose", "1.0.0", "").library("").write(&project.path("repository"));
    commit_all(&project.path("repository"));
    let repository = url::Url::from_file_path(project.path("repository")).unwrap();
    let uses = format!(
        "[dependencies]\nfirst = \"1\"\nloose.git = \"{repository}\"\nhelper = {{ version = \"1\", registry = \"near\" }}"
    );
    Crate::new("mine", "0.1.0", &format!("rust-version = \"1.80\"\nresolver = \"2\"\n{uses}"))
        .library("pub use {first, helper, loose};")
        .write(&project.path("mine"));
    let mut lock = std::process::Command::new("cargo");
    lock.arg("generate-lockfile").current_dir(project.path("mine")).envs(project.env.clone());
    assert!(lock.env("CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS", "fallback").output().unwrap().status.success());
    Crate::new("derive", "1.0.1", "[lib]\nproc-macro = true")
        .library("compile_error!(\"changed\");")
        .write(&project.path("changed"));

    let variants = format!("{variant}{}paths = [\"changed\"]\n", variant.replace("name = \"rust\"", "name = \"head\""));
    let packages = "lockfile = \"mine/Cargo.lock\"\npaths = [\"mine\"]\nselect = [\"program\"]\ndependents_of = [\"derive\"]\ngoal = \"check\"";
    let results = project.configure(rust(&variants, packages)).run(&[], 1);
    let names = ["derive", "first", "mine", "program"];
    assert_eq!(names.map(|name| results.state(name, "rust")), ["pass"; 4]);
    assert_eq!(
        names.map(|name| results.state(name, "head")),
        ["fail compile", "blocked compile", "blocked compile", "blocked compile"]
    );
    assert_eq!(results.list("results").len(), 8);

    for index in ["1", "2"] {
        project.call(&["run", "--shard", &format!("{index}/2"), "--out", index]);
    }
    has(&project.call(&["merge", "1", "2", "--out", "merged"]).exits(1).stdout, &["1 cause breaks 4 of 4 packages"]);

    project.edit("changed/Cargo.toml", "1.0.1", "2.0.0");
    assert_eq!(
        project.run(&["--package", "first"], 3).row("first", "head")["excluded_by"],
        "first 1.0.0 needs derive ^1, which excludes 2.0.0"
    );
}

#[test]
fn tests_that_never_compiled_do_not_hide_a_library_that_has_stopped() {
    let project = Project::new();
    let workspace = "[workspace]\nmembers = [\"other\"]\ndefault-members = [\"other\"]";
    let code = "#[cfg(broken)] compile_error!(\"new\");\n#[test] fn old() { absent() }";
    Crate::new("top", "1.0.0", workspace).library(code).write(&project.path("top"));
    Crate::new("other", "1.0.0", "").library("").write(&project.path("top/other"));
    let results = project.configure(rust(&good_and_broken(), "paths = [\"top\"]")).run(&["--package", "top"], 1);
    assert_eq!(["good", "broken"].map(|variant| &results.row("top", variant)["phase"]), ["test", "compile"]);
}

#[test]
fn what_cargo_cannot_mean_is_a_mistake_with_its_line() {
    let (project, _server, variant) = with_registry(RUST);
    let plan = |packages: &str| project.configure(rust(&variant, packages)).call(&["plan"]).exits(2);
    plan("select = [\"absent\"]").says(&["pkgeval.toml:8:", "no matching package"]);
    plan("select = [\"first\",\n\"absent\", \"second\"]").says(&["pkgeval.toml:9:", "cargo cannot find `absent`"]);
    plan("select = [\"base@2\"]").says(&["pkgeval.toml:8:", "1.1.0, 1.0.0"]);
    plan("select = [\"base\"]\nfeatures.base = [\"lat\"]").says(&["cargo cannot find `base`", "`lat`"]);
    plan("select = [\"base\"]\nfeatures.bass = []").says(&["pkgeval.toml:9:", "did you mean `base`?"]);
    plan("select = [\"first\"]\ndependents_of = [\"derife\"]").says(&["did you mean `derive`?"]);
    plan("select = [\"base\"]\nshare_features = true").says(&["pkgeval.toml:9:", "the goal `check` or `build`"]);
    plan("top = 5\nregistry = \"near\"").says(&["pkgeval.toml:9:", "set `crate_list`"]);
    plan("top = 5\ncrate_list = \"pkgeval.toml\"").says(&["pkgeval.toml:9:", "it is not a tarball"]);
    plan("dependents_of = [\"derife\"]\ncrate_list = \"served\"").says(&["pkgeval.toml:8:", "did you mean `derive`?"]);
    plan("select = [\"base\"]\nseed = 1").says(&["pkgeval.toml:9:", "without `sample`"]);
    plan("select = [\"base@1.0.7\"]").says(&["pkgeval.toml:8:", "1.1.0, 1.0.0"]);
    plan("goal = \"load\"").says(&["pkgeval.toml:8:", "`test`, `build`, `check`"]);
    plan("lockfile = \"pkgeval.toml\"").says(&["is not a Cargo.lock"]);
    plan("paths = [\"served\"]").says(&["cargo cannot read"]);
    Crate::new("faulty", "1.0.0", "name = \"twice\"").library("").write(&project.path("faulty"));
    plan("paths = [\"faulty\"]").says(&["pkgeval.toml:8:", "duplicate key"]);
    Crate::new("faulty", "1.0.0", "[features]\nown = [\"own\"]").write(&project.path("faulty"));
    assert_eq!(project.run(&[], 0).state("faulty", "rust"), "fail unresolvable");
}
