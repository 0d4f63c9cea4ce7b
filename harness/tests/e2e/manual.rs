//! What the manual tells a newcomer to type, and says that they will see.

use std::path::Path;

use crate::support::{Call, Project, has};

fn page(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(name)).unwrap()
}

#[test]
fn the_tutorials_commands_give_what_it_shows_and_end_in_a_bug_report() {
    let (project, mut printed) = (Project::new(), String::new());
    for block in page("tutorial.md").split("```").skip(1).step_by(2) {
        let (language, text) = block.split_once('\n').unwrap();
        if language == "text" {
            has(&printed, &Vec::from_iter(text.lines()));
            continue;
        }
        let call = Call::from(project.script(text).output().unwrap()).exits(i32::from(text.contains("# exits with 1")));
        printed = call.stderr + &call.stdout;
    }
    let issue = project.read("second/causes/small-vector/issue.md");
    has(&issue, &["# `small-vector` on `1.7.0`: ", "Save this as `reduced-allocation.jl`", "function probe("]);
    has(&issue, &["| conda-forge |", "**New:** an allocation (`jl_gc_pool_alloc`)", "It had no edit left to try."]);
}

#[test]
fn two_compilers_on_the_command_line_need_no_configuration() {
    let project = Project::new();
    project.call(&["run", "conda:1.6.2", "conda:1.10.4"]).exits(2).says(&["--package"]);
    let results = project.run(&["conda:1.6.2", "conda:1.10.4", "--package", "CRC32c"], 0);
    assert_eq!(["1.6.2", "1.10.4"].map(|variant| results.state("CRC32c", variant)), ["pass"; 2]);
    let again = "pkgeval run --config 1.6.2-vs-1.10.4.toml --package CRC32c";
    has(&project.read("out/report.md"), &[again]);
    Call::from(project.script(again).output().unwrap()).exits(0).says(&["0 steps to run"]);
    let tools = "command -v nano && command -v vi && command -v less";
    project.call(&["shell", "out", "CRC32c", "--", "sh", "-c", tools]).exits(0);
}

#[test]
fn every_message_that_troubleshooting_quotes_is_one_that_the_program_has() {
    let files = walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("harness/src")).into_iter().flatten();
    let source = String::from_iter(files.filter_map(|file| std::fs::read_to_string(file.path()).ok()));
    let page = page("troubleshooting.md");
    let tables = Vec::from_iter(page.split("\n\n").filter(|table| table.starts_with("| The message has")));
    assert!(!tables.is_empty());
    for row in tables.iter().flat_map(|table| table.lines()) {
        for message in row.split('|').nth(1).unwrap().split('`').skip(1).step_by(2) {
            assert!(source.contains(message), "{message}");
        }
    }
}
