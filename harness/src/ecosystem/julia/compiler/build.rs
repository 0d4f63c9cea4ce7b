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
