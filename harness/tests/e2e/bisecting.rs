//! `bisect` over releases and commits.

use serde_json::json;

use crate::support::{Package, Project, Server, commit_all, has, tool, write};

/// A repository of the fixture compiler, which the test changes commit by commit.
struct History {
    project: Project,
    commits: Vec<String>,
}

impl History {
    fn new() -> Self {
        let (project, commit) = Project::with_checkout();
        Package::new("Victim", "1.0.0").write(&project.path("Victim"));
        Self { project, commits: vec![commit] }
    }

    fn git(&self, arguments: &[&str]) -> String {
        tool(&self.project.path("julia"), "git", arguments)
    }

    fn pass(&mut self, count: usize) {
        for _ in 0..count {
            write(self.project.path(&format!("julia/note-{}", self.commits.len())), "");
            self.commits.push(commit_all(&self.project.path("julia")));
        }
    }

    fn edit(&mut self, file: &str, old: &str, new: &str) -> String {
        self.project.edit(&format!("julia/{file}"), old, new);
        self.pass(1);
        self.commits.last().unwrap().clone()
    }

    fn plant(&mut self) -> String {
        self.edit("julia.c", "/TripsLlvm/", "/Victim/")
    }

    fn configure(&self, good: &str, bad: &str) {
        let variant = |name: &str, source: &str| format!("[[variant]]\nname = \"{name}\"\n{source}\n");
        let rest = "[packages]\npaths = [\"Victim\"]\n[run]\nconfirm = 2\ndebugger = false";
        self.project.configure(variant("good", good) + &variant("bad", bad) + rest);
    }
}

fn at(rev: &str) -> String {
    format!("git = \"julia\"\nrev = \"{rev}\"\nassertions = [\"llvm\", \"runtime\"]")
}

#[test]
fn a_regression_is_traced_through_a_merge_past_broken_commits_and_another_failure() {
    let mut history = History::new();
    history.git(&["remote", "add", "origin", "git@example.org:lang/julia.git"]);
    // The two kinds of hole lie where the search looks first and second.
    history.pass(17);
    history.edit("llvm.c", "void replace_uses", "syntax error void replace_uses");
    history.pass(1);
    history.edit("llvm.c", "syntax error ", "");
    history.pass(4);
    history.edit("julia.c", "jl_set_type(!(strstr(last, \"/TripsRuntime/", "jl_set_type(!(strstr(last, \"/Victim/");
    history.pass(1);
    history.edit("julia.c", "jl_set_type(!(strstr(last, \"/Victim/", "jl_set_type(!(strstr(last, \"/TripsRuntime/");
    history.git(&["checkout", "--quiet", "-b", "side", "HEAD"]);
    history.pass(2);
    let planted = history.plant();
    history.pass(2);
    history.git(&["checkout", "--quiet", "main"]);
    history.pass(2);
    history.git(&["merge", "--quiet", "--no-edit", "side"]);
    history.pass(3);
    history.configure(&at(&history.commits[0]), &at("main"));

    let project = &history.project;
    let call = project.call(&["bisect", "--package", "Victim", "--json"]).exits(0).says(&["suspects, about"]);
    let found = call.json();
    assert_eq!(
        [&found["last_good"], &found["first_bad"]],
        [&history.git(&["rev-parse", &format!("{planted}^")]), &planted]
    );
    assert_eq!(found["link"], format!("https://example.org/lang/julia/commit/{planted}"));
    let skipped = found["checks"].as_array().unwrap().iter().filter(|check| check["found"] == "skipped");
    has(&String::from_iter(skipped.map(|check| check["note"].to_string())), &["llvm.c:", "jl_set_type"]);
    let commits: u32 = history.git(&["rev-list", "--count", "main"]).parse().unwrap();
    assert!(
        commits >= 32 && call.stderr.matches("Building the compiler").count() as u32 <= commits.ilog2() + 5,
        "{}",
        call.stderr
    );

    let again = project.call(&["run", "--out", "out", "--bisect"]).exits(1);
    assert!(!again.stderr.contains("Building the compiler"), "{}", again.stderr);
    assert_eq!(project.results().change("Victim")["bisection"]["first_bad"], planted);
    has(&project.read("out/report.md"), &[&format!("/commit/{planted}) (`Change`) is the first that shows it")]);
}

#[test]
fn a_broken_commit_beside_the_regression_gives_a_range_and_the_ends_are_checked() {
    let mut history = History::new();
    history.edit("llvm.c", "void replace_uses", "syntax error void replace_uses");
    history.plant();
    history.project.edit("julia/llvm.c", "syntax error ", "");
    let working_tree = "git = \"julia\"\nassertions = [\"llvm\", \"runtime\"]";
    history.configure(&at(&history.commits[0]), working_tree);
    let bisect = || history.project.call(&["bisect", "--package", "Victim"]);
    let (good, bad) =
        (format!("Last good: {}", history.commits[0]), format!("First bad: {}+dirty", history.commits[2]));
    has(&bisect().exits(0).stdout, &[&good, &bad, "Any of 3 may have brought it"]);

    history.configure(&at(&history.commits[0]), &at(&history.commits[0]));
    bisect().exits(2).says(&["Victim shows no change: it gives pass on `good` and pass on `bad`"]);
    let fixed = commit_all(&history.project.path("julia"));
    history.configure("git = \"julia\"", &at(&fixed));
    bisect().exits(2).says(&["0 commits lead from", "older compiler"]);
}

#[test]
fn a_commit_whose_download_failed_is_built_again_by_the_next_search() {
    let mut history = History::new();
    let failing = "\techo 'curl: (6) Could not resolve host: cache.invalid'; false\n\tcc -shared -o $@ llvm.o";
    history.edit("Makefile", "\tcc -shared -o $@ llvm.o", failing);
    history.project.edit("julia/Makefile", failing, "\tcc -shared -o $@ llvm.o");
    history.plant();
    history.configure(&at(&history.commits[0]), &at("main"));
    let builds =
        || history.project.call(&["bisect", "--package", "Victim"]).stderr.matches("Building the compiler").count();
    assert_eq!([builds(), builds()], [3, 1]);
}

#[test]
fn releases_are_searched_first_and_then_the_commits_between_two_of_them() {
    let mut history = History::new();
    let server = Server::start(history.project.path("served"));
    let (mut listed, mut planted) = (Vec::new(), String::new());
    for minor in 0..4 {
        if minor == 2 {
            planted = history.edit(
                "julia.c",
                "    FILE *report",
                "    if (strstr(last, \"/Victim/\") && strstr(last, \"runtests.jl\")) abort();\n    FILE *report",
            );
        }
        let version = format!("1.10.{minor}");
        write(history.project.path("julia/VERSION"), &version);
        history.pass(1);
        history.git(&["tag", &format!("v{version}")]);
        let script = "cp -r julia copy && cd copy && make -o doc/_build/html/en/index.html install prefix=made \
            && mkdir -p ../served/bin && tar -czf ../served/$0 made && cd .. && rm -rf copy && sha256sum served/$0";
        let printed = tool(&history.project.path(""), "sh", &["-c", script, &format!("{version}.tar.gz")]);
        let file = json!({
            "url": format!("{}/{version}.tar.gz", server.url),
            "triplet": format!("{}-linux-gnu", std::env::consts::ARCH),
            "sha256": printed.lines().last().unwrap()[..64],
        });
        listed.push((version, json!({"stable": true, "files": [file]})));
    }
    write(history.project.path("served/bin/versions.json"), serde_json::Value::from_iter(listed).to_string());
    let release = |version: &str| format!("release = \"{version}\"\nmirror = \"{}\"", server.url);
    history.configure(&release("1.10.0"), &release("stable"));

    let bisect = |more: &[&str]| {
        history.project.call(&[&["bisect", "--package", "Victim", "--json"], more].concat()).exits(0).json()
    };
    let found = bisect(&[]);
    assert_eq!([&found["last_good"], &found["first_bad"]], ["1.10.1", "1.10.2"]);
    assert_eq!(bisect(&["--repository", "julia"])["first_bad"], planted);
}
