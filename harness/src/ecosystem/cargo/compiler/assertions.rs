//! Tells whether a rustc has assertions, by texts that only such a build holds.

use std::path::Path;

use crate::model::{AssertionFinding, AssertionKind, Presence};
use crate::toolchain::elf::Library;

/// The message of the assertion that every user of LLVM's `cast` gets.
const LLVM_TEXT: &str = "cast<Ty>() argument of incompatible type";
/// rustc reads this variable only under `cfg(debug_assertions)`.
const COMPILER_TEXT: &str = "RUST_FORBID_DEP_GRAPH_EDGE";

/// `libraries` is the installation's `lib`.
pub fn find(libraries: &Path) -> Vec<AssertionFinding> {
    let driver = largest(libraries, "librustc_driver");
    // LLVM is a library of its own, or part of the driver.
    let llvm = largest(libraries, "libLLVM").or(driver.clone());
    let finding = |(kind, name, text): (AssertionKind, Option<String>, &str)| {
        let (found, evidence) = match name.and_then(|name| Some((Library::open(&libraries.join(&name)).ok()?, name))) {
            Some((library, name)) if library.contains(text) => (Presence::On, format!("{name} holds `{text}`")),
            Some((_, name)) => (Presence::Off, format!("{name} lacks `{text}`")),
            None => (Presence::Unknown, "its `lib` has no readable librustc_driver".to_owned()),
        };
        AssertionFinding { kind, found, evidence }
    };
    [(AssertionKind::Llvm, llvm, LLVM_TEXT), (AssertionKind::Runtime, driver, COMPILER_TEXT)].map(finding).into()
}

/// Beside a library there can be a linker script of nearly the same name.
fn largest(folder: &Path, prefix: &str) -> Option<String> {
    let names = folder.read_dir().ok()?.flatten().filter_map(|file| file.file_name().into_string().ok());
    names
        .filter(|name| name.starts_with(prefix))
        .max_by_key(|name| folder.join(name).metadata().map(|file| file.len()).ok())
}
