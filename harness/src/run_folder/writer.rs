//! Writes a run while it goes and at its end, and loses no earlier run that tells more.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use fs_err as fs;

use super::files::{RESULTS, load, save, write_attachment};
use super::replace;
use crate::fault::Fault;
use crate::host::output::{self, Claim, INTERRUPTED, PREVIOUS};
use crate::judge::{Attachments, Content};
use crate::model::{FORMAT, LOGS, Run, Status};
use crate::report;

/// The folder of a run in the making.
pub struct RunFolder {
    claim: Claim,
    /// The run with nothing evaluated, from when it has begun until it is committed.
    blank: Option<Run>,
    /// The files below `logs/` that are not a run's.
    users_files: Vec<String>,
    unwritten: Vec<(String, Content)>,
    snapshot: Option<Snapshot>,
}

/// The run so far, as it is on the disk.
struct Snapshot {
    root: PathBuf,
    logs: Vec<String>,
    pages: Vec<String>,
}

impl RunFolder {
    /// Refuses, before any work is done, a folder whose files are not ours.
    pub fn new(claim: Claim) -> Result<Self, Fault> {
        let root = claim.root();
        if let Some(file) = output::RUN.iter().map(|name| root.join(name)).find(|file| file.exists())
            && load(root).is_err()
        {
            return Err(output::refusal(format!("{} would be overwritten, and it is not from a run", file.display())));
        }
        let own = HashSet::<String>::from_iter(replace::own_logs(root));
        let users_files = Vec::from_iter(replace::logs_in(root).into_iter().filter(|path| !own.contains(path)));
        if let Some(page) = users_files.iter().find(|path| report::is_page(path)) {
            let file = root.join(page);
            return Err(output::refusal(format!("{} could be overwritten, and it is not from a run", file.display())));
        }
        Ok(Self { claim, blank: None, users_files, unwritten: Vec::new(), snapshot: None })
    }

    pub fn root(&self) -> &Path {
        self.claim.root()
    }

    /// It gives no name that a file of the user's has.
    pub fn attachments(&self) -> Attachments {
        Attachments::avoiding(self.users_files.iter().cloned())
    }

    /// Where there is no earlier run, even a killed process leaves a report from now on.
    pub fn begin(&mut self, run: &Run) -> io::Result<()> {
        let [ecosystem, pkgeval, config, started] =
            [&run.ecosystem, &run.pkgeval, &run.config, &run.started].map(String::clone);
        let blank = Run { format: FORMAT, ecosystem, pkgeval, config, started, ..Run::default() };
        fs::create_dir_all(self.claim.staging().join(LOGS))?;
        if !self.root().join(RESULTS).exists() {
            output::record(self.root(), Vec::new())?;
            save(self.root(), &blank)?;
        }
        self.blank = Some(blank);
        Ok(())
    }

    /// Shows the run so far. If the folder has an earlier run that tells more, it goes beside that.
    pub fn update(&mut self, run: &Run, files: &mut Attachments) -> io::Result<()> {
        self.unwritten.extend(files.take_unwritten());
        let snapshot = match self.snapshot.take() {
            Some(snapshot) => snapshot,
            None => {
                let root =
                    if self.earlier_run(run).is_some() { self.root().join(INTERRUPTED) } else { self.root().into() };
                self.clear(&root, &[])?;
                Snapshot { root, logs: Vec::new(), pages: Vec::new() }
            }
        };
        let Snapshot { root, logs, pages } = self.snapshot.insert(snapshot);
        let new_pages = report::pages(run).into_iter().map(|(path, _)| path).filter(|path| !pages.contains(path));
        pages.extend(Vec::from_iter(new_pages));
        let unwritten = self.unwritten.iter().map(|(path, _)| path);
        output::record(root, logs.iter().chain(&*pages).chain(unwritten).cloned().collect())?;
        while let Some((path, content)) = self.unwritten.last() {
            write_attachment(root, path, content)?;
            logs.extend(self.unwritten.pop().map(|(path, _)| path));
        }
        save(root, run)
    }

    /// Makes `run` the folder's run. If it is incomplete, an earlier one that tells more is not lost: an
    /// interrupted run goes beside that, and any other sets it aside.
    pub fn commit(&mut self, run: &mut Run, files: &mut Attachments, is_interrupted: bool) -> io::Result<()> {
        let (mut root, staging) = (self.root().to_owned(), self.claim.staging());
        for (path, content) in std::mem::take(&mut self.unwritten).into_iter().chain(files.take_unwritten()) {
            write_attachment(&staging, &path, &content)?;
        }
        if let Some(snapshot) = self.snapshot.take() {
            fs::create_dir_all(&snapshot.root)?;
            save(&snapshot.root, &self.blank.clone().unwrap_or_default())?;
            // The user may have deleted some, or the folder beside the earlier run.
            let logs = Vec::from_iter(snapshot.logs.into_iter().filter(|log| snapshot.root.join(log).exists()));
            replace::move_logs(&logs, &snapshot.root, &staging)?;
            if snapshot.root != root {
                replace::remove_run(&snapshot.root)?;
            }
        }
        if let Some(earlier) = self.earlier_run(run) {
            if is_interrupted {
                root.push(INTERRUPTED);
                run.folder = root.display().to_string();
            } else if earlier.complete || !load(&root.join(PREVIOUS)).is_ok_and(|previous| previous.complete) {
                replace::set_aside(&root, &root.join(PREVIOUS))?;
            }
        }
        let mut new = replace::logs_in(&staging);
        self.clear(&root, &new)?;
        self.blank = None;
        replace::move_logs(&new, &staging, &root)?;
        save(&root, run)?;
        new.sort();
        output::record(&root, new)?;
        if run.complete {
            [INTERRUPTED, PREVIOUS].iter().try_for_each(|name| replace::remove_run(&root.join(name)))?;
        }
        Ok(())
    }

    /// For a run that has begun and cannot go on. An earlier one must not be taken for its verdict.
    pub fn fail(&mut self) -> io::Result<()> {
        let has_replaced_it = self.snapshot.take().is_some_and(|snapshot| snapshot.root == self.root());
        self.unwritten.clear();
        match self.blank.clone() {
            Some(mut blank) if !has_replaced_it => self.commit(&mut blank, &mut Attachments::default(), false),
            _ => Ok(()),
        }
    }

    /// The folder's run, if it tells more than `run`.
    fn earlier_run(&self, run: &Run) -> Option<Run> {
        let finished =
            |run: &Run| run.observations().filter(|(_, seen)| seen.outcome.status() != Status::Error).count();
        if run.complete {
            return None;
        }
        load(self.root()).ok().filter(|earlier| earlier.complete || finished(earlier) > finished(run))
    }

    /// Puts the blank run in the place of any in `root`, and notes that the `coming` logs are ours too.
    /// A process that dies among these steps must leave neither run with the other's logs.
    fn clear(&self, root: &Path, coming: &[String]) -> io::Result<()> {
        let old = replace::own_logs(root);
        fs::create_dir_all(root.join(LOGS))?;
        output::record(root, [&old, coming].concat())?;
        save(root, &self.blank.clone().unwrap_or_default())?;
        replace::remove_logs(&old, root)
    }
}
