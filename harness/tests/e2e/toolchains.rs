//! Compilers that come ready made.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{JULIA, Project, Server, conda, has, tool, write};

/// An installation whose `julia` only says which version it is.
fn installation(project: &Project, version: &str) -> String {
    let name = format!("julia-{version}");
    let program = project.path(&format!("{name}/bin/julia"));
    write(&program, format!("#!/bin/sh\necho version={version} >>\"$PKGEVAL_REPORT\"\n"));
    std::fs::set_permissions(program, PermissionsExt::from_mode(0o755)).unwrap();
    name
}

/// Packs one as `served/<path>`, and gives its checksum.
fn tarball(project: &Project, version: &str, path: &str) -> String {
    let file = format!("served/{path}");
    write(project.path(&file), "");
    tool(&project.path(""), "tar", &["-czf", &file, &installation(project, version)]);
    tool(&project.path(""), "sha256sum", &[&file])[..64].to_owned()
}

fn variant(source: &str) -> String {
    format!("[[variant]]\nname = \"julia\"\n{source}\n")
}

#[test]
fn official_releases_come_from_a_mirror_once_and_only_with_the_right_checksum() {
    let project = Project::new().with_own_store();
    let server = Server::start(project.path("served"));
    let arch = std::env::consts::ARCH;
    let listed = |version: &str, stable: bool, honest: bool| {
        let path = format!("bin/linux/julia-{version}.tar.gz");
        let real = tarball(&project, version, &path);
        let sha256 = if honest { real } else { "0".repeat(64) };
        let url = format!("https://julialang-s3.julialang.org/{path}");
        let other = json!({"url": "elsewhere.tar.gz", "triplet": format!("{arch}-linux-musl"), "sha256": ""});
        (
            version.to_owned(),
            json!({"stable": stable, "files": [other, {"url": url, "triplet": format!("{arch}-linux-gnu"), "sha256": sha256}]}),
        )
    };
    let versions = [
        listed("1.9.3", true, false),
        listed("1.9.4", true, true),
        listed("1.10.4", true, true),
        listed("1.11.0-rc1", false, true),
    ];
    write(project.path("served/bin/versions.json"), serde_json::Value::from_iter(versions).to_string());
    let nightly = format!("bin/linux/{arch}/julia-latest-linux-{arch}.tar.gz");
    tarball(&project, "1.12.0-DEV.1", &nightly);

    let build = |release: &str| {
        project.configure(variant(&format!("release = \"{release}\"\nmirror = \"{}\"", server.url))).call(&["build"])
    };
    for (release, version) in [
        ("v1.10.4", "1.10.4"),
        ("stable", "1.10.4"),
        ("1.9", "1.9.4"),
        ("1.11.0-rc1", "1.11.0-rc1"),
        ("nightly", "DEV.1"),
        ("nightly", "DEV.1"),
    ] {
        has(&build(release).exits(0).stdout, &[&format!("{version} ")]);
    }
    assert_eq!([server.downloads("/bin/linux/julia-1.10.4"), server.downloads(&format!("/{nightly}"))], [1, 1]);
    tarball(&project, "1.12.0-DEV.2", &nightly);
    has(&build("nightly").exits(0).stdout, &["DEV.2"]);

    build("1.9.3").exits(3).says(&["SHA-256 checksum"]);
    build("1.10.44").exits(2).says(&["pkgeval.toml:3:", "did you mean `1.10.4`?"]);
    let before = server.downloads("/");
    build("1.10.4").exits(0);
    assert_eq!(server.downloads("/"), before);
}

#[test]
fn a_tarball_or_a_folder_is_known_by_its_content() {
    let project = Project::new().with_own_store();
    let server = Server::start(project.path("served"));
    let sha256 = tarball(&project, "1.10.1", "ci.tar.gz");
    let build = |source: &str| project.configure(variant(source)).call(&["build"]);
    has(&build("tarball = \"served/ci.tar.gz\"").exits(0).stdout, &["1.10.1"]);
    has(&build(&format!("tarball = \"{}/ci.tar.gz\"\nsha256 = \"{sha256}\"", server.url)).exits(0).stdout, &["1.10.1"]);
    assert_eq!(server.downloads("/"), 0);
    build(&format!("tarball = \"{}/ci.tar.gz\"", server.url)).exits(2).says(&["needs its checksum"]);
    build(&format!("tarball = \"served/ci.tar.gz\"\nsha256 = \"{}\"", "0".repeat(64))).exits(2).says(&[&sha256]);

    has(&build("path = \"julia-1.10.1\"").exits(0).stdout, &["1.10.1 "]);
    write(project.path("julia-1.10.1/bin/julia"), project.read("julia-1.10.1/bin/julia").replace("1.10.1", "1.10.2"));
    has(&build("path = \"julia-1.10.1\"").exits(0).stdout, &["1.10.2 "]);
    build("path = \"served\"").exits(2).says(&["has no compiler"]);
    build("path = \"julia-1.10.1\"\nassertions = [\"llvm\"]").exits(2).says(&["cannot be shown to be on"]);
}

#[test]
fn builds_without_assertions_are_refused_when_either_kind_is_asked_for() {
    let project = Project::new();
    for version in ["1.7.0", JULIA, "1.12.5"] {
        for kind in ["llvm", "runtime"] {
            project.configure(format!(
                "{}assertions = [\"{kind}\"]\n[packages]\nselect = [\"Base64\"]",
                conda("julia", version)
            ));
            project.call(&["run"]).exits(2).says(&["pkgeval.toml:4:", &format!("{kind} assertions are off")]);
        }
    }
}

#[test]
fn a_version_or_an_argument_that_does_not_exist_is_a_mistake() {
    let project = Project::new();
    project
        .configure(conda("julia", "1.10.99"))
        .call(&["build"])
        .exits(2)
        .says(&["conda-forge has no julia 1.10.99", "1.10.4"]);
    project
        .configure(conda("julia", JULIA) + "args = [\"--no-such\"]")
        .call(&["build"])
        .exits(2)
        .says(&["does not start", "--no-such"]);
}
