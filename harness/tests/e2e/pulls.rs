//! Comparing a change with its merge base, and answering on GitHub.

use serde_json::{Value, json};

use crate::support::github::{GitHub, State, TOKEN};
use crate::support::{JULIA, Package, Project, Server, commit_all, conda, has, publish_registry, tool, write};

#[test]
fn a_packages_change_is_tried_on_its_dependents_with_its_coverage() {
    let mut project = Project::new();
    let library = |version: &str, answer: u32| {
        Package::new("Library", version).source(&format!("answer() = {answer}")).tests("Library.answer()")
    };
    let server = Server::start(project.path("served"));
    let dependent = |name: &str, range: &str| Package::new(name, "1.0.0").uses("Library", range);
    let breaks = dependent("Breaks", "1").tests("@assert Breaks.Library.answer() == 1");
    let distant = Package::new("Distant", "1.0.0").uses("Breaks", "1");
    publish_registry(&server, &[library("1.0.0", 1), breaks, dependent("Strict", "1.0.0"), distant]);
    project.env.push(("JULIA_PKG_SERVER", server.url.clone()));

    let checkout = project.path("checkout");
    library("1.0.0", 1).write(&checkout.join("lib/Library"));
    let commit = commit_all(&checkout);
    library("1.1.0", 2).source("function untested(x)\n    x + 1\nend").write(&checkout.join("lib/Library"));
    project.configure(conda("julia", JULIA) + "[run]\nconfirm = 1");
    project.call(&["pr", "checkout", "--subdir", "lib/Library", "--coverage", "--out", "out"]).exits(1);

    let results = project.results();
    let states = |variant| ["Library", "Breaks", "Strict"].map(|name| results.state(name, variant));
    assert_eq!((states("base"), results.list("results").len()), (["pass"; 3].map(String::from), 6));
    assert_eq!(states("head"), ["pass", "fail test-errors", "skip incompatible"]);
    assert_eq!(results.change("Library")["kind"], "coverage");
    let report = project.read("out/report.md");
    has(
        &report,
        &[
            "**1 cause breaks 1 of 3 packages.**",
            "| `Strict` | `head` | `Strict 1.0.0 needs Library >=1.0.0, <1.0.1, not 1.1.0` |",
            "pkgeval pr checkout --base ",
        ],
    );
    has(&report, &[&format!("| `base` | `{JULIA}` | `{commit:.10}` |"), &format!("`{commit:.10}+dirty` |")]);
    has(&report, &["| `src/Library.jl` | 100.0% (1 of 1 line) | 33.3% (1 of 3 lines) | -66.7 points |"]);
    has(&project.read("out/logs/head/Library.lcov"), &["SF:src/Library.jl\nDA:3,1\nDA:4,0\nDA:5,0\nLH:1\nLF:3\n"]);

    library("2.0.0-DEV", 2).write(&checkout.join("lib/Library"));
    let bumped = project.call(&["pr", "checkout", "--subdir", "lib/Library", "--out", "out"]).exits(1);
    has(&bumped.stdout, &["tested past the bounds of 2 dependents"]);
    assert_eq!(["Breaks", "Strict"].map(|name| project.results().state(name, "head")), ["fail test-errors", "pass"]);

    project.configure(project.read("pkgeval.toml") + "\n[packages]\npast_bounds = false");
    let bumped = project.call(&["pr", "checkout", "--subdir", "lib/Library", "--out", "out"]).exits(3);
    has(&bumped.stdout, &["No dependent could be compared"]);

    project.call(&["pr", "checkout", "--head", "main"]).exits(2).says(&["has nothing that `main` lacks"]);
    project.call(&["pr", "checkout", "--subdir", "../served"]).exits(2).says(&["within the repository"]);
}

/// A compiler's pull request that breaks `Victim`, on a main branch that has moved on since.
fn pull_request() -> (Project, GitHub, String) {
    let (mut project, base) = Project::with_checkout();
    let checkout = project.path("julia");
    tool(&checkout, "git", &["checkout", "--quiet", "--detach"]);
    project.edit("julia/julia.c", "/TripsLlvm/", "/Victim/");
    let head = commit_all(&checkout);
    tool(&checkout, "git", &["update-ref", "refs/pull/7/head", &head]);
    tool(&checkout, "git", &["checkout", "--quiet", "main"]);
    write(checkout.join("VERSION"), "1.10.9");
    commit_all(&checkout);
    Package::new("Victim", "1.0.0").write(&project.path("Victim"));
    project.configure("[packages]\npaths = [\"Victim\"]\n[run]\nconfirm = 1\ndebugger = false");

    // Our comment lands on the second page, after one that only imitates it.
    let talk =
        |id| json!({"id": id, "body": "<!-- pkgeval for 99 -->\nMine.", "user": {"login": "reader", "type": "User"}});
    let github = GitHub::start(State { head, comments: (0..100).map(talk).collect(), ..State::default() });
    project.env.extend([
        ("GITHUB_API_URL", github.url.clone()),
        ("GITHUB_TOKEN", TOKEN.to_owned()),
        ("GITHUB_STEP_SUMMARY", project.path("summary.md").display().to_string()),
    ]);
    (project, github, base)
}

fn comment(project: &Project, login: &str, text: &str) -> crate::support::Call {
    let event = json!({
        "action": "created",
        "repository": {"full_name": "lang/julia", "clone_url": format!("file://{}", project.path("julia").display())},
        "sender": {"login": login},
        "issue": {"number": 7, "pull_request": {}},
        "comment": {"id": 99, "body": text},
    });
    write(project.path("event.json"), event.to_string());
    project.call(&["pr", "--event", "event.json", "--out", "out"])
}

#[test]
fn a_request_is_answered_in_one_comment_whatever_github_does() {
    let (project, github, base) = pull_request();
    let state = || github.state.lock().unwrap();
    state().limits_once = true;
    state().fails_once = true;
    let call = comment(&project, "writer", "Is this safe? $(touch pwned)\r\n@nanosoldier `runtests()`").exits(1);

    let results = project.results();
    let commits = Vec::from_iter(results.list("variants").iter().map(|variant| variant["commit"].clone()));
    assert_eq!(
        (commits, results.state("Victim", "head")),
        (vec![json!(base), json!(state().head)], "crash llvm-assertion".to_owned())
    );
    let texts = state().texts.clone();
    has(&texts[0], &["Started"]);
    assert!(texts.iter().any(|text| text.contains("is evaluating") && !text.contains("Started")), "{texts:?}");
    let verdict = texts.last().unwrap();
    has(verdict, &["**1 cause breaks 1 of 1 package.**", "--request '@pkgeval runtests()'"]);
    assert!(!verdict.contains("](logs/"), "{verdict}");
    assert_eq!(
        Value::from_iter(state().statuses.iter().map(|status| status["state"].clone())),
        json!(["pending", "failure"])
    );
    has(&project.read("summary.md"), &["1 cause breaks"]);
    let leaks = std::process::Command::new("grep").arg("-rl").arg(TOKEN).arg(project.path("")).output().unwrap();
    assert!(leaks.stdout.is_empty() && !call.stderr.contains(TOKEN));

    // A refusal loses neither the verdict nor the comment.
    state().read_only = true;
    comment(&project, "writer", "@pkgeval runtests()").exits(1).says(&["not accessible", "pkgeval post out"]);
    project.call(&["post", "out"]).exits(3);
    state().read_only = false;
    project.call(&["post", "out"]).exits(0);
    let state = state();
    assert_eq!(state.comments.len(), 101);
    has(state.comments[100]["body"].as_str().unwrap(), &["1 cause breaks", "Reused from the store"]);
    has(state.comments[99]["body"].as_str().unwrap(), &["Mine."]);
}

#[test]
fn only_a_writers_well_formed_request_starts_a_run() {
    let (project, github, _) = pull_request();
    comment(&project, "writer", "Thanks, @nanosoldier!").exits(0).says(&["asks for no run"]);
    comment(&project, "reader", "@nanosoldier `runtests()`").exits(2).says(&["no write access"]);
    assert!(github.state.lock().unwrap().texts.is_empty());

    comment(&project, "writer", "@nanosoldier `runtests(ALL, sv = \":main\")`").exits(2);
    let state = github.state.lock().unwrap();
    has(&state.texts[0], &["cannot read this request", "no keyword `sv`", "the request:1:29"]);
    assert!(state.statuses.is_empty() && !project.path("out").exists());

    let parsed = project.call(&["trigger", "parse", "@pkgeval `runtests([\"A\"], vs = \":main\")`"]).exits(0).json();
    assert_eq!((&parsed["packages"], &parsed["vs"]["name"]), (&json!(["A"]), &json!("main")));
    project.call(&["trigger", "parse", "Looks good."]).exits(2);
}
