//! The source files that a probe includes. The rest of its folder stays out of containers and keys.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use super::file::read_text;
use crate::fault::Mistake;

/// What a probe includes, laid out below the innermost folder that holds all of it and the probe.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Included {
    /// The probe's own folder there. It is empty, or ends in `/`.
    pub folder: String,
    /// The texts, by their paths.
    pub files: BTreeMap<String, String>,
}

impl Included {
    /// Every file of the probe's kind that a string in it names, or in one of those. So it does not matter
    /// how the string gets to `include`.
    pub fn by(probe: &Path, text: &str) -> Result<Self, Mistake> {
        let mut found = BTreeMap::new();
        let mut pending = named_files(probe, text);
        while let Some(file) = pending.pop() {
            if file != probe && !found.contains_key(&file) {
                let text = read_text(&file)?;
                pending.extend(named_files(&file, &text));
                found.insert(file, text);
            }
        }
        let holds_all = |folder: &&Path| found.keys().all(|file| file.starts_with(folder));
        let top = probe.ancestors().skip(1).find(holds_all).unwrap_or(Path::new("/"));
        let inner = |file: &Path| file.strip_prefix(top).unwrap_or(file).to_string_lossy().into_owned();
        let path = inner(probe);
        Ok(Self {
            folder: path[..path.rfind('/').map_or(0, |slash| slash + 1)].to_owned(),
            files: found.iter().map(|(file, text)| (inner(file), text.clone())).collect(),
        })
    }
}

fn named_files(source: &Path, text: &str) -> Vec<PathBuf> {
    // Strings in a row may be the parts of one path.
    static STRINGS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""[^"\n]*"(?:\s*,\s*"[^"\n]*")*"#).expect("the pattern is valid"));
    const MOST_PARTS: usize = 8;
    let mut files = Vec::new();
    for row in STRINGS.find_iter(text) {
        // A path may start with its folder, as in `"$(@__DIR__)/a.jl"` and `@__DIR__() * "/a.jl"`.
        let parts = row.as_str().split('"').skip(1).step_by(2);
        let parts = Vec::from_iter(parts.map(|part| match part.split_once('/') {
            Some((start, rest)) if start.is_empty() || start.starts_with('$') => rest,
            _ => part,
        }));
        for end in (0..parts.len()).filter(|&end| Path::new(parts[end]).extension() == source.extension()) {
            let paths = (end.saturating_sub(MOST_PARTS)..=end).map(|start| parts[start..=end].join("/"));
            let mut paths = paths.map(|path| follow(source.parent().unwrap_or(source), &path));
            files.extend(paths.find(|file| file.is_file()));
        }
    }
    files
}

/// As `include` does it: by the path's text, whatever links are on the way.
fn follow(folder: &Path, path: &str) -> PathBuf {
    let mut file = folder.to_owned();
    for part in path.split('/') {
        match part {
            ".." => drop(file.pop()),
            "" | "." => {}
            name => file.push(name),
        }
    }
    file
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_probe_brings_the_files_that_it_names_and_no_others() {
        let top = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(top.path().join("probes/lib")).unwrap();
        for (name, text) in [
            ("probes/a.jl", ""),
            ("probes/b.jl", "include(\"p.jl\")"),
            ("probes/other.jl", ""),
            ("probes/notes.txt", ""),
            ("probes/lib/c.jl", "include(\"d.jl\")"),
            ("probes/lib/d.jl", ""),
            ("common.jl", ""),
        ] {
            std::fs::write(top.path().join(name), text).unwrap();
        }
        let names = |text: &str| {
            let included = Included::by(&top.path().join("probes/p.jl"), text).unwrap();
            (included.folder, Vec::from_iter(included.files.into_keys()).join(" "))
        };
        for (text, folder, files) in [
            (r#"include("a.jl"); include("absent.jl"); println("notes.txt")"#, "", "a.jl"),
            (r#"foreach(include, ["a.jl", "b.jl"])"#, "", "a.jl b.jl"),
            (r#"include(joinpath(@__DIR__, "lib", "c.jl"))"#, "", "lib/c.jl lib/d.jl"),
            (r#"include("$(@__DIR__)/a.jl"); include("../common.jl")"#, "probes/", "common.jl probes/a.jl"),
        ] {
            assert_eq!(names(text), (folder.to_owned(), files.to_owned()), "{text}");
        }
    }
}
