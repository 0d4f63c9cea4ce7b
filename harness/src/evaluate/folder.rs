//! A run's folder: `report.md`, `results.json` and `logs/`.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use fs_err as fs;
use serde::Deserialize;

use crate::bounds;
use crate::fault::{Fault, Mistake};
use crate::host::tree;
use crate::model::{FORMAT, Run};
use crate::plan::{Rerun, Step};
use crate::report;
use crate::store::remove_tree;

const RESULTS: &str = "results.json";
const REPORT: &str = "report.md";
const LOGS: &str = "logs";

pub struct RunFolder {
    root: PathBuf,
    /// In lower case, since the folder may be copied to a file system that ignores case.
    taken: HashSet<String>,
    /// By the stored log.
    step_logs: HashMap<PathBuf, String>,
}

impl RunFolder {
    /// Refuses, before any work is done, a folder that cannot be written or whose files are not ours.
    pub fn check(root: &Path) -> Result<(), Fault> {
        let refuse = |problem: String| Err(Mistake::new(problem).help("name another folder with --out").into());
        if let Some(name) =
            [RESULTS, REPORT, LOGS].into_iter().find(|name| root.join(name).exists()).filter(|_| load(root).is_err())
        {
            return refuse(format!("{} would be overwritten, and it is not from a run", root.join(name).display()));
        }
        let absolute = std::path::absolute(root)?;
        let existing = absolute.ancestors().find(|folder| folder.exists()).unwrap_or(&absolute);
        tempfile::tempfile_in(existing)
            .map(drop)
            .or_else(|error| refuse(format!("cannot write to {}: {}", existing.display(), error.kind())))
    }

    /// Replaces an earlier run at once, so that a killed process cannot leave it to be taken for this one.
    pub fn begin(root: &Path, run: &Run) -> io::Result<Self> {
        let folder = Self { root: root.to_owned(), taken: HashSet::new(), step_logs: HashMap::new() };
        fs::create_dir_all(root)?;
        let [ecosystem, pkgeval, config, started] =
            [&run.ecosystem, &run.pkgeval, &run.config, &run.started].map(String::clone);
        save(root, &Run { format: FORMAT, ecosystem, pkgeval, config, started, ..Run::default() })?;
        remove_tree(&root.join(LOGS))?;
        fs::create_dir(root.join(LOGS))?;
        Ok(folder)
    }

    pub fn add_log(&mut self, variant: &str, name: &str, text: &[u8]) -> io::Result<String> {
        self.add_file(variant, name, "log", text)
    }

    /// Gives the file's path within the folder.
    pub fn add_file(&mut self, variant: &str, name: &str, extension: &str, text: &[u8]) -> io::Result<String> {
        let folder = format!("{LOGS}/{}", file_name(variant));
        if self.taken.insert(folder.clone()) {
            fs::create_dir_all(self.root.join(&folder))?;
        }
        let stem = format!("{folder}/{}", file_name(name));
        let mut paths =
            (1..).map(
                |number| {
                    if number == 1 { format!("{stem}.{extension}") } else { format!("{stem}-{number}.{extension}") }
                },
            );
        let path = paths.find(|path| self.taken.insert(path.to_lowercase())).unwrap_or_default();
        fs::write(self.root.join(&path), text)?;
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
    pub fn add_picture(&self, run: &mut Run) -> io::Result<()> {
        let path = format!("{LOGS}/ratios.svg");
        run.picture =
            report::picture(run).map(|svg| fs::write(self.root.join(&path), svg).map(|()| path)).transpose()?;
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
