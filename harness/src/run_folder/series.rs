//! Finds the runs of a series among folders.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;
use walkdir::WalkDir;

use super::files::RESULTS;
use crate::bounds;
use crate::fault::{Fault, Mistake};

/// The runs of one configuration, the oldest first.
pub struct SeriesFiles {
    /// The name of the configuration's file.
    pub name: String,
    pub results: Vec<PathBuf>,
}

/// A year of runs does not fit in memory, so only this is read of each at first.
#[derive(Deserialize)]
struct Header {
    started: String,
    #[serde(default)]
    config: PathBuf,
    shard: Option<IgnoredAny>,
    pull_request: Option<IgnoredAny>,
    #[serde(default)]
    across_runs: bool,
}

/// Those in and below `paths`, but for shards, pull requests and comparisons.
pub fn find_series(paths: &[PathBuf]) -> Result<SeriesFiles, Fault> {
    let (mut names, mut runs) = (BTreeSet::new(), BTreeSet::new());
    for path in paths {
        for entry in WalkDir::new(path) {
            let entry = entry.map_err(|error| Mistake::new(format!("{} cannot be read: {error}", path.display())))?;
            if !entry.path().is_file() || entry.depth() > 0 && entry.file_name() != RESULTS {
                continue;
            }
            let header = read_header(entry.path())
                .map_err(|why| Mistake::new(format!("{} is not a run: {why}", entry.path().display())))?;
            if header.shard.is_none() && header.pull_request.is_none() && !header.across_runs {
                names.insert(header.config.file_name().unwrap_or_default().display().to_string());
                runs.insert((header.started, fs_err::canonicalize(entry.path())?));
            }
        }
    }
    match &Vec::from_iter(names)[..] {
        [name] => Ok(SeriesFiles { name: name.clone(), results: runs.into_iter().map(|(_, file)| file).collect() }),
        [] => Err(Mistake::new("there is no run of a series in these folders")
            .help("name the folders that `run` or `merge` has written; shards and pull requests do not count")
            .into()),
        [one, other, ..] => Err(Mistake::new(format!("these are runs of both `{one}` and `{other}`"))
            .help("name only the runs of one configuration")
            .into()),
    }
}

fn read_header(file: &Path) -> Result<Header, String> {
    let bytes = bounds::RESULTS.read(file).map_err(|error| error.to_string())?;
    let header: Header =
        serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0).map_err(|error| error.to_string())?;
    humantime::parse_rfc3339(&header.started).map_err(|error| format!("its `started`: {error}"))?;
    Ok(header)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_series_is_the_whole_runs_of_one_configuration_in_the_order_of_their_starts() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let find = || find_series(&[root.clone(), root.clone()]).map_err(|fault| fault.describe());
        let write = |name: &str, header: Value| {
            fs_err::create_dir_all(root.join(name)).unwrap();
            fs_err::write(root.join(name).join(RESULTS), header.to_string()).unwrap();
        };
        write("shard", json!({"started": "2026-01-01T00:00:00Z", "config": "a.toml", "shard": {}}));
        assert!(find().err().unwrap().contains("no run of a series"));
        write("first", json!({"started": "2026-01-02T00:00:00Z", "config": "a.toml"}));
        write("second", json!({"started": "2026-01-01T00:00:00Z", "config": "./a.toml"}));
        assert_eq!(find().unwrap().results, ["second", "first"].map(|name| root.join(name).join(RESULTS)));
        write("third", json!({"started": "2026-01-03T00:00:00Z", "config": "b.toml"}));
        assert!(find().err().unwrap().contains("both `a.toml` and `b.toml`"));
        write("third", json!({"started": "now", "config": "a.toml"}));
        assert!(find().err().unwrap().contains("third/results.json is not a run: its `started`"));
    }
}
