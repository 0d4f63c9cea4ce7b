//! A run's folder: `report.md`, `results.json` and `logs/`.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use fs_err as fs;
use serde::Deserialize;

use super::replace;
use crate::bounds;
use crate::fault::{Fault, Mistake};
use crate::host::output::{self, Claim, INTERRUPTED, PREVIOUS};
use crate::host::tree;
use crate::model::{FORMAT, Run, Status};
use crate::plan::{Rerun, Step};
use crate::report;

pub(super) const RESULTS: &str = output::RUN[0];
pub(super) const REPORT: &str = output::RUN[1];
pub(super) const LOGS: &str = output::RUN[2];

/// The folder of a run in the making. Its files stay apart until the end, so that an earlier run stays whole.
pub struct RunFolder {
    claim: Claim,
    /// The run with nothing evaluated, from when it has begun until it is committed.
    blank: Option<Run>,
    /// In lower case, since the folder may be copied to a file system that ignores case.
    taken: HashSet<String>,
    /// By the stored log.
    step_logs: HashMap<PathBuf, String>,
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
        let users = replace::logs_in(root).into_iter().filter(|path| !own.contains(path));
        Ok(Self {
            taken: users.map(|path| path.to_lowercase()).collect(),
            claim,
            blank: None,
            step_logs: HashMap::new(),
        })
    }

    pub fn root(&self) -> &Path {
        self.claim.root()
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

    /// Makes `run` the folder's run. If it is incomplete, an earlier one that tells more is not lost: an
    /// interrupted run goes beside that, and any other sets it aside.
    pub fn commit(&mut self, run: &mut Run, is_interrupted: bool) -> io::Result<()> {
        let (mut root, blank) = (self.root().to_owned(), self.blank.take().unwrap_or_default());
        let finished =
            |run: &Run| run.observations().filter(|(_, seen)| seen.outcome.status() != Status::Error).count();
        if !run.complete
            && let Ok(earlier) = load(&root)
            && (earlier.complete || finished(&earlier) > finished(run))
        {
            if is_interrupted {
                root.push(INTERRUPTED);
                run.folder = root.display().to_string();
            } else if earlier.complete || !load(&root.join(PREVIOUS)).is_ok_and(|previous| previous.complete) {
                replace::set_aside(&root, &root.join(PREVIOUS))?;
            }
        }
        let (old, mut new) = (replace::own_logs(&root), replace::logs_in(&self.claim.staging()));
        fs::create_dir_all(&root)?;
        // A process that dies among these moves must leave neither run with the other's logs.
        output::record(&root, [&old[..], &new].concat())?;
        save(&root, &blank)?;
        replace::remove_logs(&old, &root)?;
        replace::move_logs(&new, &self.claim.staging(), &root)?;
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
        self.blank.clone().map_or(Ok(()), |mut blank| self.commit(&mut blank, false))
    }

    pub fn add_log(&mut self, variant: &str, name: &str, text: &[u8]) -> io::Result<String> {
        self.add_file(variant, name, "log", text)
    }

    /// Gives the file's path within the folder.
    pub fn add_file(&mut self, variant: &str, name: &str, extension: &str, text: &[u8]) -> io::Result<String> {
        let folder = format!("{LOGS}/{}", file_name(variant));
        fs::create_dir_all(self.claim.staging().join(&folder))?;
        self.write(&format!("{folder}/{}", file_name(name)), extension, text)
    }

    fn write(&mut self, stem: &str, extension: &str, text: &[u8]) -> io::Result<String> {
        let numbered = (2..).map(|number| format!("{stem}-{number}.{extension}"));
        let mut paths = std::iter::once(format!("{stem}.{extension}")).chain(numbered);
        let path = paths.find(|path| self.taken.insert(path.to_lowercase())).unwrap_or_default();
        fs::write(self.claim.staging().join(&path), text)?;
        Ok(path)
    }

    /// Copies a step's log once, however many rows it decides.
    pub fn add_step_log(&mut self, step: &Step, log: &Path) -> io::Result<String> {
        if let Some(path) = self.step_logs.get(log) {
            return Ok(path.clone());
        }
        let rerun = match step.rerun {
            None => String::new(),
            Some(Rerun::Attempt(number)) => format!(".attempt{number}"),
            Some(Rerun::Recheck) => ".recheck".to_owned(),
            Some(Rerun::Debugger(_)) => ".debugger".to_owned(),
            Some(Rerun::Timing(round)) => format!(".timing{round}"),
        };
        let path = self.add_log(&step.variant, &format!("{}.{}{rerun}", step.name(), step.kind), &fs::read(log)?)?;
        self.step_logs.insert(log.to_owned(), path.clone());
        Ok(path)
    }

    /// It lies among the logs, which are replaced with the run.
    pub fn add_picture(&mut self, run: &mut Run) -> io::Result<()> {
        let stem = format!("{LOGS}/ratios");
        run.picture = report::picture(run).map(|svg| self.write(&stem, "svg", svg.as_bytes())).transpose()?;
        Ok(())
    }

    /// Copies the file `path` of the run in `source`.
    pub fn adopt(&mut self, source: &Path, path: &str) -> io::Result<String> {
        let (text, path) = (read_file(source, path)?, Path::new(path));
        let part = |part: Option<&std::ffi::OsStr>| part.unwrap_or_default().to_string_lossy().into_owned();
        let variant = part(path.parent().and_then(Path::file_name));
        self.add_file(&variant, &part(path.file_stem()), &part(path.extension()), &text)
    }
}

/// Writes the results and the report into the folder `root`.
pub fn save(root: &Path, run: &Run) -> io::Result<()> {
    tree::replace(&root.join(RESULTS), &report::json(run))?;
    for (path, text) in report::pages(run) {
        fs::write(root.join(path), text)?;
    }
    tree::replace(&root.join(REPORT), &report::markdown(run))
}

/// A file that the run in `root` names. The run may have come from anywhere, so it must be its own.
pub fn read_file(root: &Path, path: &str) -> io::Result<Vec<u8>> {
    let file = fs::canonicalize(root.join(path))?;
    match file.starts_with(fs::canonicalize(root)?) && file.is_file() {
        true => fs::read(file),
        false => Err(io::Error::other(format!("{path} is no file of the run in {}", root.display()))),
    }
}

/// A user's name as one part of a path, which also needs no quoting in a link.
pub fn file_name(name: &str) -> String {
    let safe = |(at, letter): (usize, char)| {
        if letter.is_alphanumeric() || letter == '_' || (at > 0 && letter == '.') { letter } else { '-' }
    };
    name.char_indices().take_while(|(at, _)| *at < 200).map(safe).collect()
}

/// The folder of a run that is named by its folder or by its `results.json`.
pub fn folder_of(path: &Path) -> PathBuf {
    if path.is_file() { path.with_file_name(".") } else { path.to_owned() }
}

/// Reads a finished run, from its folder or its `results.json`.
pub fn load(path: &Path) -> Result<Run, Fault> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    let file = if path.is_file() { path.to_owned() } else { path.join(RESULTS) };
    let no_run = |why: String| Mistake::new(format!("{} is not a run: {why}", path.display()));
    let bytes = bounds::RESULTS.read(&file).map_err(|error| no_run(error.to_string()))?;
    let (json, ..) = encoding_rs::UTF_8.decode(&bytes);
    let Header { format } = serde_json::from_str(&json).map_err(|error| no_run(error.to_string()))?;
    if format > FORMAT {
        let mistake = Mistake::new(format!(
            "{} has format {format}, and this pkgeval reads up to format {FORMAT}",
            file.display()
        ));
        return Err(mistake.help("upgrade pkgeval").into());
    }
    let mut run: Run = serde_json::from_str(&json).map_err(|error| no_run(error.to_string()))?;
    run.migrate();
    Ok(run)
}
