//! Rust toolchains from rustup's manifests and from source, against stand-ins for both.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::support::{Project, RUST, Server, commit_all, conda, fixture, has, tool, write};

fn program(path: &Path, script: &str) {
    write(path, format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
}

/// Serves the manifest `dist/<path>`, and components of which rustc only says its version if it has the others.
fn publish(project: &Project, path: &str, version: &str) {
    let triple = format!("{}-unknown-linux-gnu", std::env::consts::ARCH);
    let rustc = format!("[ -e \"${{0%/*}}/../lib/std\" ] && echo release: {version}");
    let mut manifest = "renames.clippy.to = \"clippy-preview\"\n".to_owned();
    for (name, file, script) in [
        ("rustc", "bin/rustc", &*rustc),
        ("cargo", "bin/cargo", ""),
        ("rust-std", "lib/std", ""),
        ("clippy-preview", "bin/cargo-clippy", ""),
    ] {
        let folder = format!("{name}-{version}");
        write(project.path(&format!("served/{folder}/components")), format!("{name}-part\n"));
        program(&project.path(&format!("served/{folder}/{name}-part/{file}")), script);
        tool(&project.path("served"), "tar", &["-czf", &format!("{folder}.tar.gz"), &folder]);
        let hash = &tool(&project.path("served"), "sha256sum", &[&format!("{folder}.tar.gz")])[..64];
        manifest += &format!("[pkg.{name}]\nversion = \"{version} (abc)\"\n[pkg.{name}.target.{triple}]\n");
        manifest += &format!("url = \"https://static.rust-lang.org/{folder}.tar.gz\"\nhash = \"{hash}\"\n");
    }
    write(project.path(&format!("served/dist/{path}.toml")), manifest);
    write(project.path(&format!("served/dist/{path}.toml.sha256")), "");
}

fn variant(source: &str) -> String {
    format!("ecosystem = \"cargo\"\npackages.paths = [\"own\"]\n[[variant]]\nname = \"rust\"\n{source}\n")
}

fn project() -> Project {
    let project = Project::new().with_own_store();
    crate::support::Crate::new("own", "1.0.0", "").library("").write(&project.path("own"));
    project
}

#[test]
fn a_release_is_put_together_from_components_that_have_the_right_checksums() {
    let project = project();
    let server = Server::start(project.path("served"));
    for (path, version) in [
        ("channel-rust-1.51.0", "1.51.0"),
        ("channel-rust-1.51.1", "1.51.1"),
        ("channel-rust-1.53.0-beta.3", "1.53.0-beta.3"),
        ("channel-rust-stable", "1.52.0"),
        ("2021-05-01/channel-rust-nightly", "1.54.0-nightly"),
    ] {
        publish(&project, path, version);
    }
    write(project.path("served/cargo-1.51.1.tar.gz"), "cut short");
    let configure =
        |release: &str| project.configure(variant(&format!("release = \"{release}\"\nmirror = \"{}\"", server.url)));
    for (release, version) in [("1.51.0", "1.51.0"), ("stable", "1.52.0"), ("nightly-2021-05-01", "1.54.0-nightly")] {
        has(&configure(release).call(&["build"]).exits(0).stdout, &[&format!("{version} ")]);
    }
    has(&configure("1.53.0-beta.3").call(&["build"]).exits(0).stdout, &["1.53.0-beta.3 "]);
    configure("1.51.1").call(&["build"]).exits(3).says(&["cargo-1.51.1.tar.gz has the SHA-256 checksum"]);
    configure("beta").call(&["build"]).exits(2).says(&["pkgeval.toml:5:", "there is no Rust release `beta`"]);
    // The stand-in has one of clippy's two programs, and only this goal downloads it.
    let linting =
        configure("1.51.0").read("pkgeval.toml").replace("packages.", "packages.goal = \"clippy\"\npackages.");
    project.configure(linting).call(&["run"]).exits(2).says(&["the goal `clippy` needs bin/clippy-driver"]);
    configure("1.51").call(&["plan", "--save", "plan", "--shards", "1"]).exits(0);
    has(&project.read("plan/plan.json"), &["\"1.51.1\""]);
}

#[test]
fn a_release_is_asked_for_at_rustups_server_of_the_moment_until_it_is_installed() {
    let (mut project, lacking) = (project(), project());
    for one in [&project, &lacking] {
        publish(one, "channel-rust-1.51.0", "1.51.0");
    }
    std::fs::remove_file(lacking.path("served/cargo-1.51.0.tar.gz")).unwrap();
    let servers = [&lacking, &project].map(|one| Server::start(one.path("served")));
    project.configure(variant("release = \"1.51.0\""));
    for (url, code) in [(&*servers[0].url, 3), (&servers[1].url, 0), ("http://127.0.0.1:9", 0)] {
        project.env.push(("RUSTUP_DIST_SERVER", url.to_owned()));
        project.call(&["build"]).exits(code);
    }
}

#[test]
fn a_build_gets_its_submodules_and_its_assertions() {
    let project = project();
    tool(&project.path(""), "cp", &["-r", fixture("rustc").to_str().unwrap(), "rust"]);
    let mut builds = Vec::new();
    for version in ["1.90.0-dev", "1.91.0-dev"] {
        write(project.path("inner/version"), version);
        let link = format!("160000,{},src/inner", commit_all(&project.path("inner")));
        let git = |arguments: &[&str]| tool(&project.path("rust"), "git", arguments);
        if builds.is_empty() {
            commit_all(&project.path("rust"));
        }
        git(&["update-index", "--add", "--cacheinfo", &link]);
        git(&["commit", "--message=Move the submodule"]);
        builds.push((git(&["rev-parse", "HEAD"]), version));
    }
    tool(&project.path("inner"), "git", &["bundle", "create", "../inner.bundle", "main"]);
    let build = |commit: &str, more: &str| {
        let source = format!(
            "git = \"rust\"\nrev = \"{commit}\"\nbuildmounts.\"/inner.bundle\" = \"inner.bundle\"\nassertions = [\"llvm\", \"runtime\"]\n{more}"
        );
        project.configure(variant(&source)).call(&["build"])
    };
    for (commit, version) in &builds {
        has(&build(commit, "").exits(0).stdout, &[version, "llvm, runtime"]);
    }
    let forgetful = "buildcommands = \"sed -i /debug-assertions/d options; python3 x.py install\"";
    build(&builds[0].0, forgetful).exits(2).says(&["its runtime assertions are off"]);
}

#[test]
fn a_real_release_has_no_assertions() {
    let config = format!("ecosystem = \"cargo\"\n{}assertions = [\"llvm\", \"runtime\"]", conda("rust", RUST));
    Project::new()
        .configure(config)
        .call(&["build"])
        .exits(2)
        .says(&["llvm assertions are off: libLLVM", "runtime assertions are off"]);
}
