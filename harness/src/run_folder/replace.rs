//! Moves and removes the files of a run, and leaves alone whatever else is in its folder.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use fs_err as fs;
use walkdir::WalkDir;

use super::files::{REPORT, RESULTS, load};
use crate::host::output;
use crate::model::{CAUSES, LOGS};
use crate::report;

/// The files below `logs/` and `causes/` in `root`, as paths within `root`.
pub fn logs_in(root: &Path) -> Vec<String> {
    let files = [LOGS, CAUSES]
        .into_iter()
        .flat_map(|folder| WalkDir::new(root.join(folder)))
        .flatten()
        .filter(|file| !file.file_type().is_dir());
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
        match inner.starts_with(LOGS) || inner.starts_with(CAUSES) {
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

/// Those above a file that has gone, but for `logs/`. Removing one that holds anything fails, rightly.
fn remove_empty_folders(root: &Path, file: &str) {
    let mut folders =
        Path::new(file).ancestors().skip(1).take_while(|folder| ![LOGS, ""].map(Path::new).contains(folder));
    let _ = folders.try_for_each(|folder| std::fs::remove_dir(root.join(folder)));
}
