//! What pkgeval takes from the machine's own settings.

use crate::support::{Package, Project, has, interpreted, nonce, tool};

#[test]
fn dockers_context_names_the_engine_unless_that_is_on_another_machine() {
    let mut project = Project::new();
    let settings = project.path("docker").display().to_string();
    let docker = |arguments: &[&str]| {
        tool(&project.path(""), "docker", &[&["--config", &settings, "context"], arguments].concat())
    };
    let absent = format!("unix:///tmp/pkgeval-{}.sock", nonce());
    docker(&["create", "absent", "--docker", &format!("host={absent}")]);
    docker(&["create", "remote", "--docker", "host=ssh://host.invalid"]);
    docker(&["use", "absent"]);
    project.env.extend([("DOCKER_CONFIG", settings.clone()), ("DOCKER_HOST", String::new())]);
    has(&project.call(&["doctor"]).exits(3).stdout, &[&absent]);
    for context in ["default", "remote"] {
        project.env.push(("DOCKER_CONTEXT", context.to_owned()));
        let said = project.call(&["doctor"]).stdout;
        assert!(!said.contains(&absent) && !said.contains("host.invalid"), "{said}");
    }
}

#[test]
fn only_a_build_and_a_step_with_a_network_get_the_proxies_and_no_credential_is_kept() {
    let (mut project, _) = Project::with_checkout();
    project.env.extend(
        [
            ("FTP_PROXY", "http://me:pr0xy-w0rd@proxy.invalid"),
            ("ftp_proxy", "127.0.0.1:9"),
            ("JULIA_PKG_SERVER", "me:s3rver-w0rd@pkg.invalid"),
        ]
        .map(|(name, value)| (name, value.to_owned())),
    );
    let commands = "echo $FTP_PROXY $JULIA_PKG_SERVER [${ftp_proxy-}] >&2; exit 1";
    project.configure(format!("[[variant]]\nname = \"v\"\ngit = \"julia\"\nbuildcommands = \"{commands}\""));
    let said = project.call(&["build"]).exits(3).says(&["proxy.invalid", "pkg.invalid []"]).stderr;
    assert!(!said.contains("w0rd"), "{said}");

    project.store = Project::new().store;
    let tests = format!("# {}\nprintln(get.(Ref(ENV), [\"FTP_PROXY\", \"JULIA_PKG_SERVER\"], \"none\"))", nonce());
    let packages = project.add_packages(&["Online", "Offline"].map(|name| Package::new(name, "1.0.0").tests(&tests)));
    project.configure(interpreted("julia") + &packages + "[limits.package.Online]\nnetwork = true");
    let results = project.run(&[], 0);
    let [online, offline] = ["Online", "Offline"].map(|name| project.log(results.row(name, "julia")));
    has(&online, &["***@proxy.invalid", "***@pkg.invalid"]);
    has(&offline, &["[\"none\", \"none\"]"]);
    assert!(!online.contains("w0rd"), "{online}");

    project.env.push(("FTP_PROXY", "http://other.invalid".to_owned()));
    assert_eq!(project.run(&[], 0).0["steps"]["ran"], 0, "they are no part of a key");
}
