//! The recipe for building Julia from source.

use crate::config::{GitSource, Variant};
use crate::fault::Fault;
use crate::host::git::Repository;
use crate::model::AssertionKind;
use crate::toolchain::{BUILD_CACHE, BuildScript};

/// `install` insists on the manual, which needs the network and takes long, so it is told that the
/// manual is there.
const DEFAULT_COMMANDS: &str = r#"make -j"$PKGEVAL_JOBS"
manual=$PWD/doc/_build/html/en/index.html
mkdir -p "${manual%/*}" && touch "$manual"
make -j"$PKGEVAL_JOBS" -o "$manual" install prefix="$PKGEVAL_PREFIX"
"#;

pub fn flag(kind: AssertionKind) -> &'static str {
    match kind {
        AssertionKind::Llvm => "LLVM_ASSERTIONS=1",
        AssertionKind::Runtime => "FORCE_ASSERTIONS=1",
    }
}

pub fn script(variant: &Variant, git: &GitSource) -> BuildScript {
    // Julia 1.6 reads only the second of these, and later ones only the first.
    let debug = if git.debug { vec!["JULIA_BUILD_MODE=debug", "BUNDLE_DEBUG_LIBS=1"] } else { Vec::new() };
    let assertions = variant.assertions.value.iter().map(|kind| flag(*kind));
    let flags = git.buildflags.iter().map(String::as_str).chain(debug).chain(assertions);
    let preparation =
        git.preparation.as_ref().map(|commands| format!("(export MAKEFLAGS=-j$PKGEVAL_JOBS\n{commands}\n)\n"));
    let files = [
        ("Make.user", flags.map(|flag| format!("override {flag}\n")).collect()),
        ("commands.sh", String::from_iter(preparation) + git.buildcommands.as_deref().unwrap_or(DEFAULT_COMMANDS)),
        ("build.sh", include_str!("build.sh").to_owned()),
    ];
    BuildScript {
        command: ["bash", "/pkgeval/recipe/build.sh", BUILD_CACHE].map(String::from).into(),
        files: files.into_iter().map(|(name, text)| (format!("/pkgeval/recipe/{name}"), text)).collect(),
    }
}

/// Packages compare `VERSION` with builds such as `1.12.0-DEV.123`, where the number counts the
/// commits since the file `VERSION` last changed.
pub fn stamp(repository: &Repository<'_>, commit: &str) -> Result<Vec<(String, String)>, Fault> {
    let changed = repository.text(&["rev-list", "-1", commit, "--", "VERSION"])?;
    let since = if changed.is_empty() {
        "0".to_owned()
    } else {
        repository.text(&["rev-list", "--count", &format!("{changed}..{commit}")])?
    };
    let time = repository.text(&["log", "-1", "--no-show-signature", "--format=%ct", commit])?;
    let stamp = [("PKGEVAL_COMMIT", commit.to_owned()), ("PKGEVAL_COMMIT_TIME", time), ("PKGEVAL_BUILD_NUMBER", since)];
    Ok(stamp.map(|(name, value)| (name.to_owned(), value)).into())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    use super::*;
    use crate::config::Source;
    use crate::model::Location;

    /// Runs the recipe on a tree whose `GitVersionInfo` has that `last_field`. Gives its target, and its version's values.
    fn build(version: &str, last_field: &str, buildflags: &[&str]) -> (String, String) {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
        fs::create_dir(folder.path().join("base")).unwrap();
        write("VERSION", version);
        write("Makefile", "-include Make.user\nall:\n\t@echo '$(JULIA_CPU_TARGET)' >target\n");
        write("base/version_git.sh", &format!("# {last_field}\necho 'const GIT_VERSION_INFO = GitVersionInfo()'"));
        let git = GitSource {
            buildflags: buildflags.iter().map(ToString::to_string).collect(),
            buildcommands: Some("make".to_owned()),
            ..GitSource::new(Location::Local(folder.path().to_owned()))
        };
        fs::create_dir(folder.path().join("recipe")).unwrap();
        for (name, text) in script(&Variant::new("v", Source::Git(git.clone())), &git).files {
            write(name.trim_start_matches("/pkgeval/"), &text);
        }
        let stamp = [("COMMIT", "0123456789ab"), ("COMMIT_TIME", "0"), ("BUILD_NUMBER", "0"), ("PREFIX", "prefix")];
        let mut command = Command::new("bash");
        command.args(["recipe/build.sh", "cache"]).envs(stamp.map(|(name, value)| (format!("PKGEVAL_{name}"), value)));
        assert!(command.env_remove("JULIA_CPU_TARGET").current_dir(&folder).output().unwrap().status.success());
        ["target", "base/version_git.jl"].map(|name| fs::read_to_string(folder.path().join(name)).unwrap()).into()
    }

    #[test]
    fn a_build_is_portable_unless_its_flags_name_a_processor() {
        let target = |version: &str, flags: &[&str]| build(version, "", flags).0.trim().to_owned();
        let (old, new) = (target("1.9.4\n", &[]), target("1.11.0-DEV\n", &[]));
        assert!(old.starts_with("generic;") && new.starts_with(&format!("{old};")), "{old} and {new}");
        assert_eq!(
            [target("1.11.0", &["JULIA_CPU_TARGET=native"]), target("1.11.0", &["MARCH=native"])],
            ["native", ""]
        );
    }

    #[test]
    fn the_version_has_as_many_values_as_that_julia_has_fields() {
        let values = |last_field: &str| build("1.6.2", last_field, &[]).1.split(", ").count();
        assert_eq!([values("fork_master_timestamp"), values("build_system_commit_short")], [8, 10]);
    }
}
