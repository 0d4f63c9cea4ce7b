//! Reads and writes the files of a run.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use fs_err as fs;
use serde::Deserialize;

use crate::bounds;
use crate::fault::{Fault, Mistake};
use crate::host::{output, tree};
use crate::judge::Content;
use crate::model::{FORMAT, Run};
use crate::report;

pub const RESULTS: &str = output::RUN[0];
pub const REPORT: &str = output::RUN[1];

/// Writes the results and the report into the folder `root`.
pub fn save(root: &Path, run: &Run) -> io::Result<()> {
    tree::replace_by(&root.join(RESULTS), |file| {
        serde_json::to_writer_pretty(&mut *file, run)?;
        writeln!(file)
    })?;
    for (path, text) in report::pages(run) {
        fs::write(root.join(path), text)?;
    }
    tree::replace(&root.join(REPORT), &report::markdown(run))
}

pub fn write_attachment(root: &Path, path: &str, content: &Content) -> io::Result<()> {
    let file = root.join(path);
    fs::create_dir_all(file.parent().unwrap_or(root))?;
    match content {
        Content::CopyOf(source) => fs::write(file, fs::read(source)?),
        Content::Bytes(bytes) => fs::write(file, bytes),
    }
}

/// A file that the run in `root` names. The run may have come from anywhere, so it must be its own.
pub fn own_file(root: &Path, path: &str) -> io::Result<PathBuf> {
    let file = fs::canonicalize(root.join(path))?;
    match file.starts_with(fs::canonicalize(root)?) && file.is_file() {
        true => Ok(file),
        false => Err(io::Error::other(format!("{path} is no file of the run in {}", root.display()))),
    }
}

pub fn read_file(root: &Path, path: &str) -> io::Result<Vec<u8>> {
    fs::read(own_file(root, path)?)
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
