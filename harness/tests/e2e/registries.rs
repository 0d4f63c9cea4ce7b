//! Packages from a registry that is served on loopback.

use std::fs;

use serde_json::json;

use crate::support::{Package, Project, Server, conda, has, interpreted, nonce, publish_registry, tool, write};

pub fn served() -> (Project, Server) {
    let mut project = Project::new();
    let server = Server::start(project.path("served"));
    project.env.push(("JULIA_PKG_SERVER", server.url.clone()));
    (project, server)
}

/// A package that is not in the store yet.
pub fn new(name: &str, version: &str) -> Package {
    Package::new(name, version).source(&format!("# {}", nonce()))
}

#[test]
fn both_sides_get_the_same_versions_where_they_can_and_the_report_says_where_not() {
    let (project, server) = served();
    publish_registry(
        &server,
        &[
            new("Shared", "1.0.0"),
            new("Shared", "1.1.0").julia("1.8 - 1"),
            new("Shared", "1.2.0").yanked(),
            new("Split", "1.0.0").julia("1.0 - 1.7"),
            new("Split", "1.1.0").julia("1.8 - 1"),
            new("Helper", "2.0.0"),
            new("Together", "1.0.0")
                .uses("Shared", "1")
                .needs_for("test", "Helper")
                .tests("using Helper, Shared\n@assert Shared.RELEASE == \"1.0.0\""),
            new("Apart", "1.0.0").uses("Split", "1"),
            new("Modern", "1.0.0").julia("1.8 - 1"),
        ],
    );
    project.configure(format!(
        "{}{}[packages]\nselect = [\"Together.jl\", \"Apart\", \"Modern\"]",
        conda("old", "1.6.2"),
        interpreted("new")
    ));
    let results = project.run(&[], 0);
    for name in ["Together", "Apart"] {
        assert_eq!([results.state(name, "old"), results.state(name, "new")], ["pass", "pass"], "{name}");
    }
    assert_eq!([results.state("Modern", "old"), results.state("Modern", "new")], ["skip incompatible", "pass"]);
    assert_eq!(
        results.row("Apart", "new")["version_differences"],
        json!([{"package": "Split", "baseline": "1.0.0", "version": "1.1.0"}])
    );
    assert!(results.row("Together", "new")["version_differences"].is_null());
    has(&project.read("out/report.md"), &["Different package versions on the two sides (1)"]);
    assert_eq!(server.downloads(&format!("/package/{}", Package::uuid("Shared"))), 1);
}

#[test]
fn artifacts_build_scripts_and_pkg_itself_work_inside_a_step() {
    let (project, server) = served();
    write(project.path("artifact/greeting.txt"), nonce());
    let tree = server.publish(&project.path("artifact"), "elsewhere");
    let sha256 = tool(&server.root, "sha256sum", &[&format!("elsewhere/{tree}")])[..64].to_owned();
    let artifacts = format!(
        "[data]\ngit-tree-sha1 = \"{tree}\"\n[[data.download]]\nurl = \"{}/elsewhere/{tree}\"\nsha256 = \"{sha256}\"\n",
        server.url
    );
    let build = "using Tool\nwrite(\"deps.jl\", \"const BUILT = $(repr(Tool.RELEASE))\")\nwrite(joinpath(mkpath(joinpath(DEPOT_PATH[1], \"scratchspaces\")), \"note\"), \"kept\")";
    let user = new("User", "1.0.0").uses("Built", "1").uses("Data", "1").uses("Pkg", "*");
    publish_registry(
        &server,
        &[
            new("Tool", "3.0.0"),
            new("Built", "1.0.0")
                .needs_for("build", "Tool")
                .file("deps/build.jl", build)
                .source("include(\"../deps/deps.jl\")"),
            new("Data", "1.0.0")
                .uses("Artifacts", "*")
                .file("Artifacts.toml", &artifacts)
                .source("greeting() = read(joinpath(artifact\"data\", \"greeting.txt\"), String)"),
            new("Gone", "1.0.0").file("Artifacts.toml", &artifacts.replace(&tree, &"0".repeat(40))),
            user.tests(&format!(
                "using Built, Data, Pkg\n@assert Built.BUILT == \"3.0.0\" && Data.greeting() == {:?}",
                project.read("artifact/greeting.txt")
            ))
            .tests("@assert read(joinpath(DEPOT_PATH[1], \"scratchspaces\", \"note\"), String) == \"kept\"")
            .tests("@assert any(package.name == \"Data\" for package in values(Pkg.dependencies()))")
            .tests("Pkg.activate(; temp = true); Pkg.add(\"Data\")"),
        ],
    );
    let results = project.configure(interpreted("julia") + "[packages]\nselect = [\"User\", \"Gone\"]").run(&[], 0);
    assert_eq!(results.state("User", "julia"), "pass", "{}", project.log(results.row("User", "julia")));
    assert_eq!(results.state("Gone", "julia"), "fail binary-dependency");
}

#[test]
fn of_lazy_artifacts_with_a_further_tag_only_the_one_that_the_package_chooses_is_downloaded() {
    let (project, server) = served();
    let entry = |mode: &str| {
        write(project.path(&format!("{mode}/mode")), format!("{mode} {}", nonce()));
        let tree = server.publish(&project.path(mode), "artifact");
        let platform =
            format!("os = \"linux\"\narch = \"{}\"\nlibc = \"glibc\"\nmode = \"{mode}\"", std::env::consts::ARCH);
        let download = format!("url = \"{}/absent\"\nsha256 = \"{}\"", server.url, "0".repeat(64));
        format!("[[data]]\ngit-tree-sha1 = \"{tree}\"\nlazy = true\n{platform}\n[[data.download]]\n{download}\n")
    };
    let choose = "const platform = Base.BinaryPlatforms.HostPlatform(); platform[\"mode\"] = \"opt\"
        __init__() = global mode = read(joinpath(@artifact_str(\"data\", platform), \"mode\"), String)";
    let wrapper = new("Tagged_jll", "1.0.0").uses("LazyArtifacts", "*").source(choose);
    let user = new("User", "1.0.0").uses("Tagged_jll", "1").tests("@assert startswith(User.Tagged_jll.mode, \"opt\")");
    publish_registry(&server, &[wrapper.file("Artifacts.toml", &(entry("debug") + &entry("opt"))), user]);
    project.configure(interpreted("julia") + "[packages]\nselect = [\"User\"]").run(&[], 0).assert_all_pass(&project);
    assert_eq!(server.downloads("/artifact"), 1);
}

#[test]
fn a_download_with_the_wrong_content_is_an_error_and_is_not_kept() {
    let (project, server) = served();
    publish_registry(&server, &[new("Honest", "1.0.0"), new("Other", "1.0.0")]);
    let tarball = |name| {
        fs::read_dir(server.root.join("package").join(Package::uuid(name))).unwrap().next().unwrap().unwrap().path()
    };
    fs::copy(tarball("Other"), tarball("Honest")).unwrap();
    fs::rename(project.path("repositories"), project.path("away")).unwrap();
    let results = project.configure(interpreted("julia") + "[packages]\nselect = [\"Honest\"]").run(&[], 3);
    assert_eq!((results.state("Honest", "julia").as_str(), &results.0["complete"]), ("error", &json!(false)));
    has(results.row("Honest", "julia")["detail"].as_str().unwrap(), &["wrong tree hash"]);

    // The package's own repository is the second source.
    fs::rename(project.path("away"), project.path("repositories")).unwrap();
    project.run(&[], 0).assert_all_pass(&project);
}

#[test]
fn selections_add_up_and_every_form_of_registry_gives_the_same_ones() {
    let (project, server) = served();
    let project = project.with_own_store();
    let registry = publish_registry(
        &server,
        &[
            new("Core1", "1.0.0"),
            new("Core1", "1.1.0").yanked(),
            new("Middle", "1.0.0").uses("Core1", "1"),
            new("Top", "1.0.0").uses("Middle", "1"),
            new("Top", "2.0.0").uses("Middle", "1"),
            new("HugeLoner", "1.0.0"),
            new("Zip_jll", "1.0.0"),
        ],
    );
    tool(&server.root, "tar", &["-czf", "packed.tar.gz", "-C", "..", "registry"]);
    let plan = |packages: &str| {
        let plan = project
            .configure(format!("{}[packages]\n{packages}", interpreted("julia")))
            .call(&["plan", "--json"])
            .exits(0)
            .json();
        let words = |row: &serde_json::Value| {
            Vec::from_iter(["package", "version", "reason"].iter().filter_map(|field| row[field].as_str())).join(" ")
        };
        Vec::from_iter(plan["packages"].as_array().unwrap().iter().map(words)).join(", ")
    };
    let (git, url) = (format!("file://{}", registry.display()), format!("{}/packed.tar.gz", server.url));
    for source in ["General", "registry", "served/packed.tar.gz", &git, &url] {
        let all = plan(&format!("registry = \"{source}\"\nall = true\nexclude = [\"Huge*\"]"));
        assert_eq!(all, "Core1 1.0.0, HugeLoner excluded, Middle 1.0.0, Top 2.0.0, Zip_jll no-tests", "{source}");
    }
    assert_eq!(plan("top = 2"), "Core1 1.0.0, Middle 1.0.0");
    assert!(["Core1 1.0.0", "Middle 1.0.0"].contains(&plan("top = 2\nsample = 1").as_str()));
    assert_eq!(plan("sample = 3\nseed = 1").split(", ").count(), 3);
    assert_eq!(plan("dependents_of = [\"Core1\"]\nselect = [\"Top@1\", \"UUIDs\"]"), "Middle 1.0.0, Top 1.0.0, UUIDs");
    assert_eq!(server.downloads("/package"), 0);

    for (name, advice) in
        [("Midle", "did you mean `Middle`?"), ("Core1@1.1.0", "was yanked"), ("Top@3", "is not registered")]
    {
        project
            .configure(format!("{}[packages]\nselect = [\"{name}\"]", interpreted("julia")))
            .call(&["run"])
            .exits(2)
            .says(&["pkgeval.toml:6:11", advice]);
    }
}

#[test]
fn standard_libraries_and_local_packages_need_no_registry() {
    let (project, server) = served();
    new("Inner", "1.0.0").write(&project.path("Inner"));
    let test_project =
        format!("[deps]\nAide = \"{}\"\n[sources]\nAide = {{ path = \"Aide\" }}\n", Package::uuid("Aide"));
    new("Outer", "1.0.0")
        .uses("Inner", "1")
        .file("test/Project.toml", &test_project)
        .tests("using Aide")
        .write(&project.path("Outer"));
    new("Aide", "0.1.0").write(&project.path("Outer/test/Aide"));
    project.configure(conda("julia", "1.12.5") + "[packages]\nselect = [\"Base64\"]\npaths = [\"Outer\", \"Inner\"]");
    let results = project.run(&["--fresh"], 0);
    results.assert_all_pass(&project);
    assert_eq!((results.list("results").len(), server.downloads("/")), (3, 0));
}

#[test]
fn a_dead_repository_costs_only_its_own_row_and_the_debug_log_shows_no_variable() {
    let mut project = Project::new();
    let server = Server::start(project.path("served"));
    let package = |name| Package::new(name, "1.0.0").source(&format!("# {}", nonce()));
    publish_registry(&server, &[package("Alive"), package("Dead")]);
    std::fs::remove_dir_all(server.root.join("package").join(Package::uuid("Dead"))).unwrap();
    std::fs::remove_dir_all(project.path("repositories/Dead")).unwrap();
    project.env.extend([("JULIA_PKG_SERVER", server.url.clone()), ("PKGEVAL_LOG", "trace".to_owned())]);
    let variants = interpreted("one") + &interpreted("other") + "env.WORD = \"shibboleth\"\n";
    project.configure(variants + "[packages]\nselect = [\"Alive\", \"Dead\"]");
    assert!(!project.call(&["run", "--out", "out"]).exits(0).stderr.contains("shibboleth"));
    let results = project.run(&[], 0);
    assert_eq!([results.state("Alive", "other"), results.state("Dead", "other")], ["pass", "fail network"]);
    assert!(results.0["previous"].is_string());
    has(&project.read("out/report.md"), &["1 package tells us nothing"]);
}
