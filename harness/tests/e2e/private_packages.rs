//! Packages that General alone does not give: from a second registry, behind a login, or from a branch.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::registries::{new, served};
use crate::support::{commit_all, conda, has, interpreted, publish_named_registry, publish_registry, tool, write};

#[test]
fn a_private_registry_adds_packages_and_versions_to_general_also_in_a_saved_plan() {
    let (project, server) = served();
    let tests = "@assert Own.Shared.RELEASE == \"1.1.0\" && Own.Public.RELEASE == \"1.0.0\"
        using Pkg; Pkg.activate(; temp = true); Pkg.add([\"Public\", \"Extra\"])";
    let own = new("Own", "1.0.0").uses("Shared", "1").uses("Public", "1").uses("Pkg", "*").tests(tests);
    let private = [new("Shared", "1.1.0"), own, new("Extra", "1.0.0"), new("Clash", "1.0.0")];
    let private = publish_named_registry(&server, "Company", &private);
    publish_registry(&server, &[new("Shared", "1.0.0"), new("Public", "1.0.0"), new("Clash", "1.0.0")]);
    let packages = "[packages]\nregistry = [\"General\", \"Company\"]\ndirect_dependents_of = [\"Public\"]";
    project.configure(interpreted("julia") + packages);
    project.call(&["plan"]).exits(3).says(&["Clash/Versions.toml gives 1.0.0 another tree"]);

    write(private.join("Clash/Versions.toml"), "");
    project.call(&["plan", "--save", "plan"]).exits(0);
    write(private.join("Shared/Versions.toml"), "");
    project.run(&["--plan", "plan"], 0).assert_all_pass(&project);
    project
        .configure(interpreted("julia") + "[packages]\nregistry = []")
        .call(&["plan"])
        .exits(2)
        .says(&["no registry"]);
}

#[test]
fn a_servers_token_is_sent_and_renewed_and_reaches_no_step() {
    let (mut project, server) = served();
    let looks = "@assert !any(contains(\"t0ken\"), values(ENV)) && !any(isdir, joinpath.(DEPOT_PATH, \"servers\"))";
    publish_registry(&server, &[new("Own", "1.0.0").tests(looks)]);
    server.tokens.lock().unwrap().extend([("/renew", "refresh-t0ken"), ("/", "new-t0ken")]);
    project.env.push(("JULIA_DEPOT_PATH", format!("{}:", project.path("depot").display())));
    project.configure(interpreted("julia") + "[packages]\nselect = [\"Own\"]");
    project.call(&["plan"]).exits(3).says(&["it wants a login, and there is no", "auth.toml"]);

    let name = format!("depot/servers/{}/auth.toml", server.url.trim_start_matches("http://").replace(':', "_"));
    for (text, message) in
        [("access_token = \"old-t0ken\"", "refuses the token"), ("access_token = old-t0ken", "not a TOML")]
    {
        write(project.path(&name), text);
        assert!(!project.call(&["plan"]).exits(3).says(&[message]).stderr.contains("t0ken"));
    }
    write(server.root.join("renew"), "access_token = \"new-t0ken\"\nexpires_in = 86400\nuser_name = \"kept\"");
    let renewal = format!("refresh_url = \"{}/renew\"\r\nrefresh_token = \"refresh-t0ken\"", server.url);
    // One has expired, and the other is refused although it has not.
    for (renewals, old) in
        [(1, "access_token = \"new-t0ken\"\nexpires_at = 1"), (2, "\u{feff}access_token = \"old-t0ken\"")]
    {
        write(project.path(&name), format!("{old}\r\n{renewal}"));
        project.run(&[], 0).assert_all_pass(&project);
        assert_eq!(server.downloads("/renew"), renewals);
        has(&project.read(&name), &["new-t0ken", "expires_at", "kept"]);
    }
    assert_eq!(fs::metadata(project.path(&name)).unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn sources_follow_a_revision_of_a_registered_repository_and_no_other_address() {
    let (project, server) = served();
    let (own, other) = (project.path("repositories/Helper"), project.path("other"));
    let user = |name: &str, source: &str, version: &str| {
        let tests = format!("@assert {name}.Helper.RELEASE == \"{version}\"");
        new(name, "1.0.0").uses("Helper", "1").takes("Helper", source).tests(&tests)
    };
    let url = format!("url = \"file://{}\"", own.display());
    publish_registry(
        &server,
        &[
            new("Helper", "1.0.0"),
            user("Branch", &format!("{url}, rev = \"next\""), "1.1.0"),
            user("Missing", &format!("{url}, rev = \"deleted\""), "1.1.0"),
            user("Nosy", &format!("url = \"file://{}\"", other.display()), "1.0.0"),
        ],
    );
    tool(&own, "git", &["checkout", "--quiet", "-b", "next"]);
    new("Helper", "1.1.0").write(&own);
    new("Helper", "1.2.0").write(&own.join("lib"));
    new("Helper", "1.3.0").write(&other);
    commit_all(&own);
    commit_all(&other);
    // No registered version would do for this one.
    let local = user("Local", "rev = \"next\", subdir = \"lib\"", "1.2.0").uses("Helper", "1.2");
    let packages = project.add_packages(&[local]) + "select = [\"Branch\", \"Missing\", \"Nosy\"]";
    let results = project.configure(conda("julia", "1.12.5") + &packages).run(&[], 0);
    let states = ["Branch", "Local", "Missing", "Nosy"].map(|name| results.state(name, "julia"));
    assert_eq!(states, ["pass", "pass", "fail unresolvable", "pass"]);
}
