use std::collections::BTreeSet;
use std::path::Path;

use fs_err as fs;

use super::replace::{logs_in, remove_run};
use super::*;
use crate::host::output::{self, Claim, INTERRUPTED, PREVIOUS};
use crate::host::tree;
use crate::judge::Attachments;
use crate::model::Run;

const LOG: &str = "logs/broken/TestFailures.test.log";
const NOTE: &str = "logs/broken/my note.txt";

/// A run of the first release, with a note of the user's among its logs.
fn earlier() -> (tempfile::TempDir, Run) {
    let root = tempfile::tempdir().unwrap();
    let released = Path::new(env!("CARGO_MANIFEST_DIR")).join("harness/tests/fixtures/release-0.1.0/run");
    tree::copy(&released, root.path(), &tree::nothing).unwrap();
    fs::write(root.path().join(NOTE), "mine").unwrap();
    let run = load(root.path()).unwrap();
    (root, run)
}

fn begin(root: &Path, complete: bool) -> (RunFolder, Attachments, Run) {
    let run = Run { format: 1, complete, started: "now".to_owned(), ..Run::default() };
    let mut folder = RunFolder::new(Claim::take(root).unwrap()).unwrap();
    folder.begin(&run).unwrap();
    let mut files = folder.attachments();
    files.file("new", "Example", "log", "text".into());
    (folder, files, run)
}

#[test]
fn an_earlier_run_stays_whole_until_a_complete_one_replaces_it_and_the_users_files_stay() {
    let (root, before) = earlier();
    let (root, logs) = (root.path(), logs_in(root.path()).len());
    let (mut folder, mut files, mut run) = begin(root, true);
    assert_eq!(files.file("broken", "my note", "txt", Vec::new()), "logs/broken/my-note.txt");
    assert_eq!((load(root).unwrap(), logs_in(root).len()), (before, logs));
    folder.commit(&mut run, &mut files, false).unwrap();
    drop(folder);
    assert_eq!(load(root).unwrap().started, "now");
    assert_eq!(
        BTreeSet::from_iter(logs_in(root)),
        [NOTE, "logs/broken/my-note.txt", "logs/new/Example.log"].map(String::from).into()
    );

    // Files that the run does not name go too, and one of the user's keeps its name.
    fs::write(root.join("logs/new/Other.log"), "mine").unwrap();
    let (mut folder, mut files, mut run) = begin(root, true);
    assert_eq!(files.file("new", "Other", "log", Vec::new()), "logs/new/Other-2.log");
    folder.commit(&mut run, &mut files, false).unwrap();
    assert!(!root.join("logs/broken/my-note.txt").exists());
    assert_eq!(fs::read_to_string(root.join("logs/new/Other.log")).unwrap(), "mine");
}

#[test]
fn an_interrupted_run_goes_beside_an_earlier_one_and_is_removed_by_the_next_complete_one() {
    let (root, before) = earlier();
    let root = root.path();
    let (mut folder, mut files, mut run) = begin(root, false);
    folder.commit(&mut run, &mut files, true).unwrap();
    drop(folder);
    assert_eq!((load(root).unwrap(), root.join(LOG).exists()), (before, true));
    assert_eq!(Path::new(&run.folder), root.join(INTERRUPTED));
    assert!(!load(run.folder.as_ref()).unwrap().complete);

    let (mut folder, mut files, mut run) = begin(root, true);
    folder.commit(&mut run, &mut files, false).unwrap();
    assert!(!root.join(INTERRUPTED).exists());
}

#[test]
fn after_failures_of_the_harness_an_earlier_run_is_kept_but_is_not_the_folders_verdict() {
    let (root, before) = earlier();
    let root = root.path();
    for _ in 0..2 {
        begin(root, true).0.fail().unwrap();
        assert!(load(root).is_ok_and(|run| !run.complete && run.results.is_empty()));
        assert_eq!(load(&root.join(PREVIOUS)).unwrap(), before);
        assert!(root.join(PREVIOUS).join(LOG).exists() && root.join(NOTE).exists());
    }
}

#[test]
fn a_run_cannot_have_files_outside_its_logs_removed() {
    let (root, _) = earlier();
    fs::write(root.path().join("thesis.tex"), "mine").unwrap();
    output::record(root.path(), ["thesis.tex", "logs/../thesis.tex"].map(String::from).into()).unwrap();
    remove_run(root.path()).unwrap();
    assert!(root.path().join("thesis.tex").exists() && !root.path().join(LOG).exists());
}

#[test]
fn the_run_so_far_is_shown_with_its_logs_and_goes_beside_an_earlier_run() {
    let ((used, before), empty) = (earlier(), tempfile::tempdir().unwrap());
    for (root, shown) in [(used.path(), used.path().join(INTERRUPTED)), (empty.path(), empty.path().to_owned())] {
        let (mut folder, mut files, mut run) = begin(root, false);
        for name in ["First", "Second"] {
            run.config = files.file("new", name, "log", name.into());
            folder.update(&run, &mut files).unwrap();
            assert_eq!(read_file(&shown, &load(&shown).unwrap().config).unwrap(), name.as_bytes());
        }
        assert_eq!(load(root).unwrap() == before, root == used.path());
        run.complete = true;
        folder.commit(&mut run, &mut files, false).unwrap();
        let logs = BTreeSet::from_iter(logs_in(root).into_iter().filter(|log| log != NOTE));
        assert_eq!(logs, ["Example", "First", "Second"].map(|name| format!("logs/new/{name}.log")).into());
        assert!(load(root).unwrap().complete && !root.join(INTERRUPTED).exists());
    }
}

#[test]
fn what_a_killed_run_has_shown_is_replaced_by_the_next_run() {
    let root = tempfile::tempdir().unwrap();
    let (mut folder, mut files, run) = begin(root.path(), false);
    files.file("new", "Stale", "log", Vec::new());
    folder.update(&run, &mut files).unwrap();
    drop(folder);
    let (mut folder, mut files, run) = begin(root.path(), false);
    folder.update(&run, &mut files).unwrap();
    assert_eq!(logs_in(root.path()), ["logs/new/Example.log"]);
}

#[test]
fn a_file_of_the_users_with_the_name_of_a_page_is_refused() {
    let (root, _) = earlier();
    fs::write(root.path().join("logs/failures-7.md"), "mine").unwrap();
    let refusal = RunFolder::new(Claim::take(root.path()).unwrap()).err().unwrap();
    assert!(refusal.describe().contains("failures-7.md could be overwritten"));
}
