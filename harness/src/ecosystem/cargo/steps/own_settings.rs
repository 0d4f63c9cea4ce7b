//! A crate's own `.cargo/config.toml`, without what names the sources, folders and tools of its user's machine.

use std::path::{Path, PathBuf};

use toml::{Table, Value};

/// The files of settings that cargo finds from `place` upwards, each with its place. `folders` have theirs too,
/// and of two that hold a file the later counts.
pub fn find<'a>(place: &Path, folders: impl Iterator<Item = (&'a Path, &'a Path)> + Clone) -> Vec<(PathBuf, Table)> {
    let names =
        place.ancestors().flat_map(|above| ["config", "config.toml"].map(|name| above.join(".cargo").join(name)));
    let settings = |name: PathBuf| {
        let text = read(&name, folders.clone())?;
        Some((name, text.parse().unwrap_or_default()))
    };
    names.filter_map(settings).collect()
}

/// The text of the file at `place`, if there is one. It is empty if it cannot be read.
pub fn read<'a>(place: &Path, folders: impl Iterator<Item = (&'a Path, &'a Path)>) -> Option<String> {
    let files = folders.filter_map(|(top, folder)| Some((folder, folder.join(place.strip_prefix(top).ok()?))));
    let (folder, file) = files.filter(|(_, file)| file.symlink_metadata().is_ok()).last()?;
    // A link could lead to any file of this machine.
    let real = file.canonicalize().ok().filter(|real| real.starts_with(folder));
    Some(real.and_then(|real| std::fs::read_to_string(real).ok()).unwrap_or_default())
}

/// cargo takes a platform's flags in the place of all others, so those get the variant's `flags` too. They come
/// first, as they do before the crate's `build.rustflags`, since the first cap on lints counts.
pub fn portable(settings: &Table, flags: &[String]) -> Table {
    let keep = |table: &Value, keys: &[&str], first: &[String]| {
        let lists =
            keys.iter().filter_map(|key| Some((key.to_string(), [first.to_vec(), words(table.get(key)?)].concat())));
        Value::Table(lists.map(|(key, words)| (key, words.into())).collect())
    };
    let part = |(key, value): (&String, &Value)| {
        let value = match key.as_str() {
            "env" | "alias" | "profile" => value.clone(),
            "build" => keep(value, &["rustflags", "rustdocflags"], &[]),
            "target" => {
                let platforms = value.as_table()?.iter();
                Value::Table(
                    platforms.map(|(name, table)| (name.clone(), keep(table, &["rustflags"], flags))).collect(),
                )
            }
            _ => return None,
        };
        Some((key.clone(), value))
    };
    settings.iter().filter_map(part).collect()
}

/// Without the choice of a linker, which the image may lack.
fn words(flags: &Value) -> Vec<String> {
    let given: Vec<&str> = match flags {
        Value::Array(words) => words.iter().filter_map(Value::as_str).collect(),
        other => other.as_str().unwrap_or_default().split_whitespace().collect(),
    };
    let mut kept: Vec<String> = Vec::new();
    for word in given {
        if regex!("-fuse-ld=|--ld-path=|^(?:-C)?linker=").is_match(word) {
            kept.pop_if(|last| last == "-C");
        } else {
            kept.push(word.to_owned());
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use toml::toml;

    #[test]
    fn only_variables_and_flags_are_kept_and_the_variants_flags_are_never_lost() {
        let own = toml! {
            env = { KEY = "value" }
            source = { crates-io = { replace-with = "vendored" } }
            build = { rustflags = "--cfg own", target-dir = "/elsewhere" }
            target = { "cfg(unix)" = { linker = "clang", rustflags = ["-C", "link-arg=-fuse-ld=mold", "-g"] } }
        };
        let expected = toml! {
            env = { KEY = "value" }
            build = { rustflags = ["--cfg", "own"] }
            target = { "cfg(unix)" = { rustflags = ["-O", "-g"] } }
        };
        assert_eq!(super::portable(&own, &["-O".to_owned()]), expected);
    }
}
