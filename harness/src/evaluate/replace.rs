//! Moves and removes the files of a run, and leaves alone whatever else is in its folder.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use fs_err as fs;
use walkdir::WalkDir;

use super::folder::{LOGS, REPORT, RESULTS, load};
use crate::host::output;
use crate::report;

/// The files below `logs/` in `root`, as paths within `root`.
pub fn logs_in(root: &Path) -> Vec<String> {
    let files = WalkDir::new(root.join(LOGS)).into_iter().flatten().filter(|file| !file.file_type().is_dir());
    files.filter_map(|file| Some(file.path().strip_prefix(root).ok()?.to_str()?.to_owned())).collect()
}

/// Those of them that belong to the run there. The run may have come from anywhere, so its word alone is not taken.
pub fn own_logs(root: &Path) -> Vec<String> {
    let Ok(mut run) = load(root) else { return Vec::new() };
    let mut named = BTreeSet::from_iter(output::recorded(root));
    named.extend(report::pages(&run).into_iter().map(|(path, _)| path));
    let Ok(()) = run.move_files(|path| {
        named.insert(path.to_owned());
        Ok::<_, std::convert::Infallible>(None)
    });
    logs_in(root).into_iter().filter(|path| named.contains(path)).collect()
}

pub fn is_part_of_a_run(file: &Path) -> bool {
    let owns = |root: &Path| {
        let inner = file.strip_prefix(root).unwrap_or(file);
        match inner.starts_with(LOGS) {
            true => own_logs(root).iter().any(|path| inner == Path::new(path)),
            false => [RESULTS, REPORT].map(Path::new).contains(&inner) && load(root).is_ok(),
        }
    };
    file.ancestors().skip(1).any(owns)
}

pub fn move_logs(logs: &[String], from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to.join(LOGS))?;
    for log in logs {
        fs::create_dir_all(to.join(log).parent().unwrap_or(to))?;
        fs::rename(from.join(log), to.join(log))?;
        remove_empty_folders(from, log);
    }
    Ok(())
}

pub fn remove_logs(logs: &[String], root: &Path) -> io::Result<()> {
    for log in logs {
        fs::remove_file(root.join(log))?;
        remove_empty_folders(root, log);
    }
    Ok(())
}

/// Removes the run in `root`, if there is one, and then the folder, if that is all it held.
pub fn remove_run(root: &Path) -> io::Result<()> {
    if load(root).is_ok() {
        remove_logs(&own_logs(root), root)?;
        let _ = std::fs::remove_file(root.join(REPORT));
        fs::remove_file(root.join(RESULTS))?;
        output::remove_record(root);
        let _ = std::fs::remove_dir(root.join(LOGS)).and_then(|()| std::fs::remove_dir(root));
    }
    Ok(())
}

/// The run in `from` gives its logs to a copy in `to`, which replaces any run there.
pub fn set_aside(from: &Path, to: &Path) -> io::Result<()> {
    remove_run(to)?;
    let logs = own_logs(from);
    fs::create_dir_all(to)?;
    for name in [RESULTS, REPORT].into_iter().filter(|name| from.join(name).exists()) {
        fs::copy(from.join(name), to.join(name))?;
    }
    move_logs(&logs, from, to)?;
    output::record(to, logs)
}

/// Those between `logs/` and a file that has gone. Removing one that holds anything fails, rightly.
fn remove_empty_folders(root: &Path, file: &str) {
    let mut folders = Path::new(file).ancestors().skip(1).take_while(|folder| *folder != Path::new(LOGS));
    let _ = folders.try_for_each(|folder| std::fs::remove_dir(root.join(folder)));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evaluate::RunFolder;
    use crate::host::output::{Claim, INTERRUPTED, PREVIOUS};
    use crate::host::tree;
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

    fn begin(root: &Path, complete: bool) -> (RunFolder, Run) {
        let run = Run { format: 1, complete, started: "now".to_owned(), ..Run::default() };
        let mut folder = RunFolder::new(Claim::take(root).unwrap()).unwrap();
        folder.begin(&run).unwrap();
        folder.add_log("new", "Example", b"text").unwrap();
        (folder, run)
    }

    #[test]
    fn an_earlier_run_stays_whole_until_a_complete_one_replaces_it_and_the_users_files_stay() {
        let (root, before) = earlier();
        let (root, logs) = (root.path(), logs_in(root.path()).len());
        let (mut folder, mut run) = begin(root, true);
        assert_eq!(folder.add_file("broken", "my note", "txt", b"").unwrap(), "logs/broken/my-note.txt");
        assert_eq!((load(root).unwrap(), logs_in(root).len()), (before, logs));
        folder.commit(&mut run, false).unwrap();
        drop(folder);
        assert_eq!(load(root).unwrap().started, "now");
        assert_eq!(
            BTreeSet::from_iter(logs_in(root)),
            [NOTE, "logs/broken/my-note.txt", "logs/new/Example.log"].map(String::from).into()
        );

        // Files that the run does not name go too, and one of the user's keeps its name.
        fs::write(root.join("logs/new/Other.log"), "mine").unwrap();
        let (mut folder, mut run) = begin(root, true);
        assert_eq!(folder.add_log("new", "Other", b"").unwrap(), "logs/new/Other-2.log");
        folder.commit(&mut run, false).unwrap();
        assert!(!root.join("logs/broken/my-note.txt").exists());
        assert_eq!(fs::read_to_string(root.join("logs/new/Other.log")).unwrap(), "mine");
    }

    #[test]
    fn an_interrupted_run_goes_beside_an_earlier_one_and_is_removed_by_the_next_complete_one() {
        let (root, before) = earlier();
        let root = root.path();
        let (mut folder, mut run) = begin(root, false);
        folder.commit(&mut run, true).unwrap();
        drop(folder);
        assert_eq!((load(root).unwrap(), root.join(LOG).exists()), (before, true));
        assert_eq!(Path::new(&run.folder), root.join(INTERRUPTED));
        assert!(!load(run.folder.as_ref()).unwrap().complete);

        let (mut folder, mut run) = begin(root, true);
        folder.commit(&mut run, false).unwrap();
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
}
