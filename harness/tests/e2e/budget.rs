//! Runs with a budget, and the history that orders them.

use serde_json::{Value, json};

use crate::support::{
    Package, Project, Server, commit_all, fixture, good_and_broken, has, interpreted, nonce, publish_registry, write,
};

/// Its tests outlast any budget here, so that no result depends on the machine's speed.
fn endless(name: &str) -> Package {
    Package::with_tests(name, "sleep(3600)")
}

/// As PkgEval publishes it. Each test is a name, a status and seconds.
fn database(date: &str, tests: &[(&str, &str, u32)]) -> String {
    let version = json!({"major": 1, "minor": 0, "patch": 0, "prerelease": [], "build": []});
    let test = |&(name, status, duration): &(&str, &str, u32)| {
        (name.to_owned(), json!({"version": version, "status": status, "reason": null, "duration": duration}))
    };
    json!({"build": {"repo": "JuliaLang/julia", "sha": "0123abc"}, "date": date, "tests": Value::from_iter(tests.iter().map(test))})
        .to_string()
}

#[test]
fn a_budget_stops_what_does_not_fit_and_shards_add_up_what_they_left_out() {
    let project = Project::new();
    let packages = project.add_packages(&[Package::new("Quick", "1.0.0"), endless("NeverEnds")]);
    project.configure(format!("{}{packages}[run]\nbudget = \"1h\"", good_and_broken()));
    // This stores Quick's result, and shows that the option wins over the file only where it is given.
    assert_eq!(project.run(&["--package", "Quick"], 0).0["budget"]["seconds"], 3600.0);

    let call = project.call(&["run", "--budget", "40s", "--out", "out"]).exits(0);
    has(&call.stdout, &["No regression in the 1 of 2 packages that fit, which should show ", "% of new causes"]);
    let results = project.results();
    let states = ["Quick", "NeverEnds"].map(|name| ["good", "broken"].map(|variant| results.state(name, variant)));
    assert_eq!(states, [["skip not-needed", "pass"], ["skip over-budget", "skip over-budget"]]);
    assert_eq!((&results.0["complete"], &results.0["budget"]["left_out"]), (&json!(true), &json!(1)));
    has(
        &project.read("out/report.md"),
        &["1 package did not fit in the budget of 40 s", "over-budget", "--budget 40s"],
    );
    has(&project.call(&["report", "out"]).exits(0).stdout, &["the 1 of 2 packages that fit"]);

    project.call(&["plan", "--save", "plan", "--shards", "2"]).exits(0);
    for index in ["1", "2"] {
        project
            .call(&["run", "--plan", "plan", "--shard", &format!("{index}/2"), "--budget", "40s", "--out", index])
            .exits(0);
    }
    has(&project.call(&["merge", "1", "2", "--out", "merged"]).exits(0).stdout, &["the 1 of 2 packages that fit"]);

    let mut earlier = results.0.clone();
    earlier["budget"]["earlier_regressions"] = json!(["Quick", "NeverEnds"]);
    write(project.path("earlier.json"), earlier.to_string());
    let again = project.run(&["--budget", "30s", "--regressions-of", "earlier.json"], 3);
    assert_eq!(again.0["budget"]["earlier_regressions"], json!(["NeverEnds"]));

    project.call(&["run", "--budget", "1ms", "--out", "none"]).exits(3);
    project.call(&["run", "--budget", "soon"]).exits(2).says(&["--budget"]);
}

#[test]
fn a_package_that_never_ends_leaves_time_for_timing_a_probe() {
    let project = Project::new();
    let packages = project.add_packages(&[endless("NeverEnds")]);
    let probe = "[performance]\nprocesses = 5\n[[probe]]\nname = \"sum\"\nfile = \"sum.jl\"\n";
    write(project.path("sum.jl"), format!("# {}\nprobe() = sum(1:10)\n", nonce()));
    project.configure(good_and_broken() + &packages + probe).call(&["build"]).exits(0);
    let said = project.call(&["run", "--budget", "100s", "--out", "out"]).says(&["Timing: "]).stderr;
    has(said.split_once("Timing: ").unwrap().1, &["[1/"]);
}

#[test]
fn a_pull_request_with_a_budget_runs_the_base_only_for_what_fails() {
    let mut project = Project::new();
    let library = |answer: u32| Package::new("Library", "1.0.0").source(&format!("answer() = {answer}"));
    let server = Server::start(project.path("served"));
    let breaks = Package::new("Breaks", "1.0.0").uses("Library", "1").tests("@assert Breaks.Library.answer() == 1");
    publish_registry(&server, &[library(1), breaks]);
    project.env.push(("JULIA_PKG_SERVER", server.url.clone()));
    library(1).write(&project.path("checkout"));
    commit_all(&project.path("checkout"));
    library(2).write(&project.path("checkout"));
    project.configure(interpreted("julia") + "[run]\nconfirm = 1");
    project.call(&["pr", "checkout", "--budget", "2h", "--out", "out"]).exits(1);
    let results = project.results();
    assert_eq!(["Library", "Breaks"].map(|name| results.state(name, "base")), ["skip not-needed", "pass"]);
}

#[test]
fn an_import_decides_what_a_plan_expects_to_fit() {
    let project = Project::new().with_own_store();
    let names = ["Fails", "Long", "Short"];
    let packages = project.add_packages(&names.map(|name| Package::with_tests(name, &format!("# {}", nonce()))));
    project.configure(good_and_broken() + &packages);
    let tests = [("Fails", "fail", 500), ("Long", "ok", 5000), ("Short", "ok", 500), ("Other", "skip", 0)];
    write(project.path("published/2025-03/01/db.json"), database("2025-03-01", &tests));
    write(project.path("published/2025-03/02/db.json"), format!("\u{feff}{}\r\n", database("2025-03-02", &tests)));
    let import = |arguments: &[&str]| project.call(&[&["history", "import"], arguments].concat());
    has(&import(&["published"]).exits(0).stdout, &["Imported 2 runs", "know 3 packages, up to 2025-03-02"]);
    has(&import(&["published/2025-03/01/db.json"]).exits(0).stdout, &["Imported 0 runs", "Passed over 1 run"]);

    let plan = project.call(&["plan", "--jobs", "1", "--budget", "15m", "--json"]).exits(0).json();
    let rows = plan["packages"].as_array().unwrap().iter().filter(|row| row["variant"] == "broken");
    let actions = Value::from_iter(rows.map(|row| json!([row["package"], row["action"], row["reason"]])));
    assert_eq!(
        actions,
        json!([["Fails", "skip", "over-budget"], ["Long", "skip", "over-budget"], ["Short", "run", null]])
    );
    has(
        &project.call(&["plan", "--jobs", "1", "--budget", "15m"]).stdout,
        &["the 1 of 3 packages that fit should show"],
    );

    let ours = fixture("release-0.1.0/run");
    write(project.path("cut.json"), &database("2025-03-03", &tests)[..80]);
    import(&["--anew", ours.to_str().unwrap(), "cut.json"]).exits(2).says(&["cut.json is neither"]);
    import(&["Short"]).exits(2).says(&["holds no `db.json`"]);
    has(&import(&[ours.to_str().unwrap()]).exits(0).stdout, &["Imported 1 run", "know 5 packages"]);
    has(&import(&["--anew", ours.to_str().unwrap()]).exits(0).stdout, &["Imported 1 run", "know 2 packages"]);
}
