//! The command line and the configuration, as far as they need no container.

use std::fs;
use std::path::Path;

use crate::support::{JULIA, Package, Project, conda, has, write};

fn without_docker() -> Project {
    let mut project = Project::new().with_own_store();
    project.env.push(("DOCKER_HOST", format!("unix://{}", project.path("absent.sock").display())));
    project
}

#[test]
fn a_mistake_is_shown_with_its_line_and_its_nearest_spelling_before_docker_is_needed() {
    let project = without_docker();
    let cases = [
        ("[packages]\nselct = [\"Base64\"]", "pkgeval.toml:5:1", "did you mean `select`?"),
        ("[packages]\nselect = [\"Base46\"]", "pkgeval.toml:5:11", "did you mean `Base64`?"),
        ("[packages]\ngoal = \"tests\"", "pkgeval.toml:5:8", "did you mean `test`?"),
        ("[packages]\npaths = [\"nowhere\"]", "pkgeval.toml:5:10", "starts at the configuration file"),
        ("[packages]\npaths = [\".\"]", "pkgeval.toml:5:10", "is no package"),
        ("[[known]]\npackage = \"Base64.jl\"\nlink = \"https://a.invalid\"", "pkgeval.toml:5:11", "write `Base64`"),
        ("[limits]\ntimeout = \"1m\"", "pkgeval.toml:5:1", "did you mean `time`?"),
        ("[limits]\nmemory = 8", "pkgeval.toml:5:10", "such as \"512MiB\""),
        ("assertions = [\"lvm\"]", "pkgeval.toml:4:15", "did you mean `llvm`?"),
        ("release = \"1.10.4\"", "pkgeval.toml:3:9", "cannot have both"),
        ("rev = \"main\"", "pkgeval.toml:4:7", "it goes with `git`"),
        ("[[variant]]\nname = \"a\"\nconda = \"1.6.2\"", "pkgeval.toml:5:8", "already a variant named `a`"),
        ("[packages]\npaths = [\"C:\\Users\\me\"]", "pkgeval.toml:5:", "write paths with `/`"),
    ];
    for (text, place, advice) in cases {
        project.configure(conda("a", JULIA) + text).call(&["run"]).exits(2).says(&[place, advice]);
    }
    project.configure(conda("a", JULIA)).call(&["run"]).exits(2).says(&["selects no package"]);
    project.call(&["run", "--config", "absent.toml"]).exits(2).says(&["absent.toml"]);
    assert!(!project.path("reports").exists());
}

#[test]
fn files_as_windows_saves_them_give_the_same_plan() {
    let project = without_docker();
    Package::new("Local", "0.3.0").write(&project.path("mon paquet é"));
    let text = conda("été", JULIA) + "[packages]\nselect = [\"Base64.jl\"]\npaths = [\"mon paquet é\"]\n";
    let plan = |bytes: Vec<u8>| project.configure(bytes).call(&["plan", "--json"]).exits(0).json();
    let clean = plan(text.clone().into());
    assert_eq!(
        (&clean["packages"][0]["package"], &clean["packages"][1]["version"]),
        (&"Base64".into(), &"0.3.0".into())
    );

    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(plan(windows.clone().into()), clean);
    assert_eq!(plan(windows.encode_utf16().flat_map(u16::to_le_bytes).collect()), clean);
    project
        .configure(text.chars().map(|letter| letter as u8).collect::<Vec<_>>())
        .call(&["plan"])
        .exits(2)
        .says(&["save it as UTF-8"]);
}

#[test]
fn without_docker_a_run_and_the_doctor_say_what_to_do() {
    let mut project = without_docker();
    project.configure(conda("a", JULIA) + "[packages]\nselect = [\"Base64\"]");
    project.call(&["run"]).exits(3).says(&["cannot reach Docker", "absent.sock"]);
    has(&project.call(&["doctor"]).exits(3).stdout, &["problem  cannot reach Docker"]);
    project.env.push(("DOCKER_HOST", "tcp://127.0.0.1:9".to_owned()));
    project.call(&["run"]).exits(3).says(&["must see this machine's files"]);
}

#[test]
fn init_writes_the_shipped_configurations_and_overwrites_nothing() {
    let project = without_docker();
    let shipped = Path::new(env!("CARGO_MANIFEST_DIR")).join("configs");
    project.call(&["init"]).exits(0);
    assert_eq!(project.call(&["plan", "--json"]).exits(0).json()["probes"][0]["probe"], "small-vector");
    project.call(&["init", "assertions"]).exits(0);
    assert_eq!(project.read("assertions.toml"), fs::read_to_string(shipped.join("assertions.toml")).unwrap());

    project.configure("mine").call(&["init"]).exits(2).says(&["exists already"]);
    assert_eq!(project.read("pkgeval.toml"), "mine");
}

#[test]
fn a_folder_with_other_files_of_the_same_names_is_not_overwritten() {
    let project = without_docker();
    write(project.path("notes/logs/diary.txt"), "mine");
    project.configure(conda("a", JULIA) + "[packages]\nselect = [\"Base64\"]");
    project.call(&["run", "--out", "notes"]).exits(2).says(&["not from a run"]);
    assert_eq!(project.read("notes/logs/diary.txt"), "mine");
}

#[test]
fn a_newer_store_or_run_is_refused() {
    let project = without_docker();
    write(project.path("run/results.json"), r#"{"format": 2}"#);
    project.call(&["report", "run"]).exits(2).says(&["format 2", "upgrade pkgeval"]);
    write(project.store.join("format"), "2\n");
    project.call(&["gc"]).exits(3).says(&["format 2", "upgrade pkgeval"]);
}

#[test]
fn an_input_past_its_limit_is_refused() {
    let project = without_docker();
    let huge = |name: &str| {
        write(project.path(name), "");
        fs::File::create(project.path(name)).unwrap().set_len(1 << 36).unwrap();
    };
    project.call(&["plan", "--config", "/dev/zero"]).exits(2).says(&["/dev/zero", "over the limit of 32.0 MiB"]);
    huge("run/results.json");
    project.call(&["report", "run"]).exits(2).says(&["over the limit of 2.0 GiB"]);
    huge("probe.jl");
    project.configure(conda("a", JULIA) + "[[probe]]\nname = \"p\"\nfile = \"probe.jl\"");
    project.call(&["plan"]).exits(2).says(&["pkgeval.toml:6:8", "over the limit"]);
    huge("package/Project.toml");
    project.configure(conda("a", JULIA) + "[packages]\npaths = [\"package\"]");
    project.call(&["plan"]).exits(2).says(&["Project.toml", "over the limit"]);
}

#[test]
fn the_example_reports_are_what_their_results_give() {
    let project = without_docker();
    let examples: Vec<_> =
        fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("reports/examples")).unwrap().collect();
    assert!(!examples.is_empty());
    for example in examples {
        let folder = example.unwrap().path();
        let printed = project.call(&["report", folder.to_str().unwrap(), "--format", "markdown"]).exits(1).stdout;
        assert_eq!(printed, fs::read_to_string(folder.join("report.md")).unwrap());
    }
}

#[test]
fn explain_groups_logs_and_goes_on_past_one_that_is_missing() {
    let project = without_docker();
    for (name, process) in [("a", 11), ("b", 22)] {
        let assertion = "julia: /build/src/gf.c:10: jl_lookup: Assertion `world > 0' failed.";
        write(
            project.path(&format!("logs/{name}.log")),
            format!("{assertion}\n\n[{process}] signal (6.-6): Aborted\nin expression starting at none:1\n"),
        );
    }
    has(&project.call(&["explain", "logs"]).exits(0).stdout, &["crash (runtime-assertion), 2 logs", "logs/b.log"]);
    let explained =
        project.call(&["explain", "--json", "absent.log", "logs/a.log"]).exits(2).says(&["absent.log"]).json();
    let fields = Vec::from_iter(explained.as_object().unwrap().keys().map(String::as_str));
    assert!(["file", "status", "reason", "blame", "signature", "evidence"].iter().all(|field| fields.contains(field)));
    assert_eq!(explained["reason"], "runtime-assertion");
}

#[test]
fn completions_know_the_commands() {
    has(&without_docker().call(&["completions", "bash"]).exits(0).stdout, &["--fresh", "explain"]);
}
