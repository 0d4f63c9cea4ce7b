//! The files that `reduce` leaves, which replace an earlier reduction's only once it has ended.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use fs_err as fs;
use walkdir::WalkDir;

use crate::fault::Fault;
use crate::host::output::{self, Claim, INTERRUPTED};
use crate::host::tree;
use crate::model::BugReport;
use crate::{report, secret};

const BUG_REPORT: &str = "bug-report.md";

/// The folder for a bug report. Beside it, a program of one file is `reduced-NAME.EXTENSION`, and all other files
/// are in the folder `reduced-NAME`.
pub struct Output {
    claim: Claim,
    file: String,
    folder: String,
    /// Where they are while the reduction goes on.
    meanwhile: PathBuf,
}

impl Output {
    /// Refuses, before any work is done, a folder in which files of those names are the user's.
    pub fn claim(root: &Path, file: &str) -> Result<Self, Fault> {
        let claim = Claim::take(root)?;
        let folder = file.rsplit_once('.').map_or_else(|| format!("{file}-files"), |(stem, _)| stem.to_owned());
        let is_ours = fs::read_to_string(root.join(BUG_REPORT)).is_ok_and(|text| text.contains(report::REDUCED_BY_US));
        let existing = Vec::from_iter(
            [file, BUG_REPORT, &folder].map(|name| root.join(name)).into_iter().filter(|path| path.exists()),
        );
        let foreign = if is_ours { foreign_file(&root.join(&folder)) } else { existing.first().cloned() };
        if let Some(file) = foreign {
            return Err(output::refusal(format!(
                "{} would be overwritten, and it is not from a reduction",
                file.display()
            )));
        }
        let meanwhile = if existing.is_empty() { root.to_owned() } else { root.join(INTERRUPTED) };
        Ok(Self { claim, file: file.to_owned(), folder, meanwhile })
    }

    pub fn save(&self, report: &BugReport) -> io::Result<()> {
        self.write(&self.meanwhile, report).map(drop)
    }

    /// Gives the paths of the program and of the bug report.
    pub fn finish(self, report: &BugReport) -> io::Result<[PathBuf; 2]> {
        let root = self.claim.root();
        let program = self.write(root, report)?;
        if self.meanwhile != root {
            replace_files(&self.meanwhile.join(&self.folder), &BTreeMap::new())?;
            // These fail, rightly, for what is not there, and for a folder that holds an interrupted run too.
            [&self.file, BUG_REPORT].iter().for_each(|name| drop(std::fs::remove_file(self.meanwhile.join(name))));
            let _ = std::fs::remove_dir(&self.meanwhile);
        }
        Ok([program, root.join(BUG_REPORT)])
    }

    /// Gives the path of the program.
    fn write(&self, root: &Path, report: &BugReport) -> io::Result<PathBuf> {
        fs::create_dir_all(root)?;
        let (mut files, file) = (report.files(), root.join(&self.file));
        let reduced = report.reduced.as_ref();
        let is_alone =
            reduced.is_some_and(|reduced| reduced.main == self.file && reduced.instructions.files.is_empty());
        let text = match reduced {
            _ if is_alone => files.remove(&self.file),
            Some(reduced) if report.origin.is_probe => files.get(&reduced.main).cloned(),
            _ => None,
        };
        tree::replace(&root.join(BUG_REPORT), &secret::known().mask(&report::bug_report(report)))?;
        match text {
            Some(text) => tree::replace(&file, &secret::known().mask(&text))?,
            None if file.exists() => fs::remove_file(&file)?,
            None => {}
        }
        replace_files(&root.join(&self.folder), &files)?;
        Ok(if is_alone { file } else { root.join(&self.folder) })
    }
}

/// One that no reduction has written.
fn foreign_file(folder: &Path) -> Option<PathBuf> {
    let own = Vec::from_iter(output::recorded(folder).into_iter().map(|path| folder.join(path)));
    let files = WalkDir::new(folder).into_iter().flatten().filter(|file| !file.file_type().is_dir());
    files.map(walkdir::DirEntry::into_path).find(|file| !own.contains(file) && !output::is_ours(file))
}

/// Puts `files` in the place of those that were written to `folder` before.
fn replace_files(folder: &Path, files: &BTreeMap<String, String>) -> io::Result<()> {
    let old = output::recorded(folder);
    if !files.is_empty() {
        fs::create_dir_all(folder)?;
        output::record(folder, old.iter().chain(files.keys().filter(|path| !old.contains(path))).cloned().collect())?;
    }
    for (path, text) in files {
        fs::create_dir_all(folder.join(path).parent().unwrap_or(folder))?;
        tree::replace(&folder.join(path), &secret::known().mask(text))?;
    }
    let entries = WalkDir::new(folder).contents_first(true).into_iter().flatten();
    for entry in entries {
        let path = entry.path().strip_prefix(folder).unwrap_or(entry.path()).to_string_lossy().into_owned();
        if files.is_empty() && entry.depth() == 0 {
            output::remove_record(folder);
        }
        if entry.file_type().is_dir() {
            // This fails, rightly, if it holds anything.
            let _ = std::fs::remove_dir(entry.path());
        } else if old.contains(&path) && !files.contains_key(&path) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Instructions, Observation, Origin, Outcome, Program, Reduced, Side, VariantSummary};

    fn report(files: &[&str]) -> BugReport {
        let side = || Side {
            variant: VariantSummary::default(),
            source: "",
            variables: Vec::new(),
            seen: Observation::new("", Outcome::Pass),
        };
        let mut program = Program::of_file(files[0], "new");
        program.files.extend(files.iter().map(|path| (path.to_string(), "new".into())));
        let main = if program.is_one_file() { "reduced-A.jl" } else { files[0] }.to_owned();
        let instructions = Instructions::default();
        BugReport {
            origin: Origin { name: "A".to_owned(), is_probe: false, version: None },
            change: String::new(),
            sides: [side(), side()],
            original_readings: Default::default(),
            reduced: Some(Reduced {
                language: "julia",
                program,
                main,
                instructions,
                original_lines: 9,
                is_finished: true,
            }),
            bisection: None,
            pass: None,
            ir: None,
            affected: Vec::new(),
            notes: Vec::new(),
        }
    }

    fn files(root: &Path) -> Vec<String> {
        let files = WalkDir::new(root).min_depth(1).sort_by_file_name().into_iter().flatten();
        files
            .map(|file| file.path().strip_prefix(root).unwrap().display().to_string())
            .filter(|path| !path.contains(".pkgeval-"))
            .collect()
    }

    #[test]
    fn the_users_files_are_refused_and_an_earlier_reduction_stays_until_the_end() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path();
        let is_refused = || {
            Output::claim(root, "reduced-A.jl").is_err_and(|fault| fault.describe().contains("not from a reduction"))
        };
        fs::write(root.join(BUG_REPORT), "mine").unwrap();
        assert!(is_refused());
        fs::remove_file(root.join(BUG_REPORT)).unwrap();

        Output::claim(root, "reduced-A.jl").unwrap().finish(&report(&["reduced.jl", "A/src/A.jl"])).unwrap();
        let earlier = files(root);
        assert_eq!(earlier.last().unwrap(), "reduced-A/reduced.jl");
        fs::write(root.join("reduced-A/notes.txt"), "mine").unwrap();
        assert!(is_refused());
        fs::remove_file(root.join("reduced-A/notes.txt")).unwrap();

        let output = Output::claim(root, "reduced-A.jl").unwrap();
        output.save(&report(&["reduced.jl", "B/b.jl"])).unwrap();
        assert!(
            earlier.iter().all(|path| root.join(path).exists())
                && root.join(INTERRUPTED).join("reduced-A/B/b.jl").exists()
        );
        output.finish(&report(&["reduced.jl"])).unwrap();
        assert_eq!(files(root), [BUG_REPORT, "reduced-A.jl"]);
    }
}
