//! The recipe for building rustc and cargo from source, with their own build system.

use crate::config::{GitSource, Variant};
use crate::model::AssertionKind;
use crate::toolchain::{BUILD_CACHE, BuildScript};

const DEFAULT_COMMANDS: &str = "python3 x.py install --jobs \"$PKGEVAL_JOBS\"\n";

pub fn flag(kind: AssertionKind) -> &'static str {
    match kind {
        AssertionKind::Llvm => "llvm.assertions=true",
        AssertionKind::Runtime => "rust.debug-assertions=true",
    }
}

pub fn script(variant: &Variant, git: &GitSource) -> BuildScript {
    let assertions = variant.assertions.value.iter().map(|kind| flag(*kind));
    let flags =
        git.buildflags.iter().map(String::as_str).chain(git.debug.then_some("rust.debug=true")).chain(assertions);
    let settings = flags.flat_map(|flag| ["--set".to_owned(), regex!(r"\s*=\s*").replace(flag, "=").into_owned()]);
    let commands = [git.preparation.as_deref(), Some(git.buildcommands.as_deref().unwrap_or(DEFAULT_COMMANDS))];
    let files = [
        ("commands.sh", Vec::from_iter(commands.into_iter().flatten()).join("\n")),
        ("build.sh", include_str!("build.sh").to_owned()),
    ];
    let tools = if variant.needs_linter { "--tools=cargo,rustdoc,clippy" } else { "--tools=cargo,rustdoc" };
    BuildScript {
        command: ["bash", "/pkgeval/recipe/build.sh", BUILD_CACHE, tools]
            .map(String::from)
            .into_iter()
            .chain(settings)
            .collect(),
        files: files.into_iter().map(|(name, text)| (format!("/pkgeval/recipe/{name}"), text)).collect(),
    }
}
