//! `pkgeval run 1.10 1.12`: compilers that are named on the command line become a configuration file.
//!
//! It is a real file, so that the commands which a report offers can name it.

use std::path::{Path, PathBuf};

use fs_err as fs;

use crate::config::Written;
use crate::ecosystem::{self, EcosystemInfo};
use crate::fault::{Fault, Mistake};
use crate::github;
use crate::model::is_url;

const FORMS: &str = "a compiler is a release such as `1.12` or `nightly`, `conda:VERSION`, a path, a commit, `git:BRANCH` or `pr:NUMBER`";
/// Of a variant's name.
const LONGEST_NAME: usize = 50;

/// Writes the configuration of these `sides` into `folder`, unless it is there, and gives its path.
pub fn write_config(sides: &[String], ecosystem: Option<&str>, folder: &Path) -> Result<PathBuf, Fault> {
    let info = ecosystem::named(&Written::nowhere(ecosystem.unwrap_or_default().to_owned()))?.info();
    let (mut text, mut names) = (format!("ecosystem = {}\n", quoted(info.name)), Vec::new());
    for side in sides {
        let (name, source) = variant(side.trim(), info, &github::server())?;
        let name = String::from_iter(name.chars().take(LONGEST_NAME));
        let earlier = names.iter().filter(|other| **other == name).count();
        let distinct = if earlier == 0 { name.clone() } else { format!("{name} ({})", earlier + 1) };
        text += &format!("\n[[variant]]\nname = {}\n", quoted(&distinct));
        text.extend(source.iter().map(|(key, value)| format!("{key} = {}\n", quoted(value))));
        names.push(name);
    }
    let stem = names.join("-vs-").replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '.', "-");
    let stem = stem.trim_matches(['-', '.']);
    let mut files = (1..).map(|number| {
        folder.join(if number == 1 { format!("{stem:.100}.toml") } else { format!("{stem:.100}-{number}.toml") })
    });
    // One with other content may have been edited.
    let file = files
        .find(|file| !file.exists() || fs::read_to_string(file).is_ok_and(|found| found == text))
        .unwrap_or_default();
    if !file.exists() {
        fs::create_dir_all(folder)?;
        fs::write(&file, text)?;
    }
    Ok(file)
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

/// A variant's name, and the keys of its source.
type Side = (String, Vec<(&'static str, String)>);

fn variant(text: &str, info: &EcosystemInfo, github: &str) -> Result<Side, Fault> {
    let upstream = format!("{github}/{}", info.compiler.info().upstream);
    let git = |repository: &str, rev: &str| vec![("git", repository.to_owned()), ("rev", rev.to_owned())];
    let pull =
        |repository: &str, number: u64| (format!("pr-{number}"), git(repository, &format!("pull/{number}/head")));
    let number = |rest: &str| rest.split(['/', '#', '?']).next()?.parse().ok();
    let version = text.strip_prefix('v').unwrap_or(text);
    let is_version = version.contains('.') && version.starts_with(|first: char| first.is_ascii_digit());
    let is_channel = ["stable", "beta", "nightly"].contains(&text.split('-').next().unwrap_or(text));

    if let Some(version) = text.strip_prefix("conda:") {
        Ok((version.to_owned(), vec![("conda", version.to_owned())]))
    } else if let Some(rev) = text.strip_prefix("git:").filter(|rev| !rev.is_empty() && !rev.starts_with("//")) {
        Ok((rev.to_owned(), git(&upstream, rev)))
    } else if let Some(number) = ["pr:", "#", "pull/"].iter().find_map(|start| number(text.strip_prefix(start)?)) {
        Ok(pull(&upstream, number))
    } else if is_url(text) {
        let found = if text.contains('@') { None } else { text.rsplit_once("/pull/") };
        let found = found.and_then(|(repository, rest)| Some(pull(repository, number(rest)?)));
        let help = "for a repository or a tarball, write a configuration; `pkgeval init` starts one";
        Ok(found.ok_or_else(|| Mistake::new(format!("`{text}` is not the address of a pull request")).help(help))?)
    } else if (is_version || is_channel) && !text.contains('/') && !Path::new(text).is_file() {
        Ok((text.to_owned(), vec![("release", text.to_owned())]))
    } else if Path::new(text).exists() {
        local(Path::new(text), info)
    } else if (7..=40).contains(&text.len()) && text.chars().all(|digit| digit.is_ascii_hexdigit()) {
        Ok((format!("{text:.10}"), git(&upstream, text)))
    } else {
        Err(Mistake::new(format!("`{text}` is no compiler, and there is no such path")).help(FORMS).into())
    }
}

fn local(path: &Path, info: &EcosystemInfo) -> Result<Side, Fault> {
    if path.extension().is_some_and(|extension| extension == "toml") {
        let help = format!("a configuration is given as `--config {}`", path.display());
        return Err(Mistake::new(format!("{} is no compiler", path.display())).help(help).into());
    }
    let (whole, compiler) = (fs::canonicalize(path)?, info.compiler.info());
    // `which julia` gives the program, and not its installation.
    let has_it = |folder: &&Path| compiler.program(folder).is_some_and(|program| folder.join(program) == whole);
    let (key, whole) = match whole.ancestors().find(has_it) {
        Some(installation) => ("path", installation),
        None if whole.is_file() => ("tarball", &*whole),
        None if compiler.program(&whole).is_none() && whole.join(".git").exists() => ("git", &*whole),
        None => ("path", &*whole),
    };
    Ok((
        whole.file_name().unwrap_or(whole.as_os_str()).to_string_lossy().into_owned(),
        vec![(key, whole.to_string_lossy().into_owned())],
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    fn read(text: &str) -> String {
        let info = ecosystem::named(&Written::nowhere(String::new())).unwrap().info();
        variant(text, info, "https://hub.test")
            .map_or_else(|fault| fault.describe(), |(name, keys)| format!("{name}: {keys:?}"))
    }

    #[test]
    fn each_form_of_a_compiler_becomes_its_source() {
        let upstream = r#"[("git", "https://hub.test/JuliaLang/julia"), ("rev", "#;
        for (text, expected) in [
            ("1.10", r#"1.10: [("release", "1.10")]"#.to_owned()),
            ("nightly-2025-01-31", r#"nightly-2025-01-31: [("release", "nightly-2025-01-31")]"#.to_owned()),
            ("conda:1.12.5", r#"1.12.5: [("conda", "1.12.5")]"#.to_owned()),
            ("1b93d53fc4bb", format!(r#"1b93d53fc4: {upstream}"1b93d53fc4bb")]"#)),
            ("git:release-1.12", format!(r#"release-1.12: {upstream}"release-1.12")]"#)),
            ("pr:123", format!(r#"pr-123: {upstream}"pull/123/head")]"#)),
            ("https://hub.test/JuliaLang/julia/pull/123/files", format!(r#"pr-123: {upstream}"pull/123/head")]"#)),
        ] {
            assert_eq!(read(text), expected);
        }
        for (text, cause) in [
            ("stabel", "is no compiler"),
            ("https://hub.test/a.tar.gz", "not the address of a pull"),
            ("Cargo.toml", "is no compiler"),
        ] {
            assert!(read(text).contains(cause), "{}", read(text));
        }
    }

    #[test]
    fn a_path_is_an_installation_a_checkout_or_a_tarball_and_an_edited_file_is_kept() {
        let top = tempfile::Builder::new().prefix("a \"b\" ").tempdir().unwrap();
        for file in ["built/bin/julia", "source/.git/HEAD", "1.10.tar.gz"] {
            fs::create_dir_all(top.path().join(file).parent().unwrap()).unwrap();
            fs::write(top.path().join(file), "").unwrap();
        }
        let sides = ["built", "built/bin/julia", "source", "1.10.tar.gz"]
            .map(|name| top.path().join(name).display().to_string());
        let file = write_config(&sides, None, top.path()).unwrap();
        let variants = Config::load(&file).unwrap().variants.into_iter();
        let variants =
            variants.map(|one| format!("{}: {}", one.name, one.source.value.to_string().split(' ').next().unwrap()));
        assert_eq!(
            Vec::from_iter(variants),
            ["built: installation", "built (2): installation", "source: git", "1.10.tar.gz: tarball"]
        );

        assert_eq!(write_config(&sides, None, top.path()).unwrap(), file);
        fs::write(&file, "# mine").unwrap();
        assert_ne!(write_config(&sides, None, top.path()).unwrap(), file);
        assert_eq!(fs::read_to_string(file).unwrap(), "# mine");
    }
}
