//! Gives the crate `PKGEVAL_RULES`: a hash of the code that makes up a step's container and reads its end.
//!
//! It is part of every step's key, so that no stored result answers for rules other than those that gave it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

const FOLDERS: [&str; 6] = ["ecosystem", "model", "plan", "sandbox", "schedule", "secret"];

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for folder in FOLDERS.map(|name| Path::new("harness/src").join(name)) {
        println!("cargo::rerun-if-changed={}", folder.display());
        add(&folder, &mut hasher)?;
    }
    println!("cargo::rustc-env=PKGEVAL_RULES={:016x}", hasher.finish());
    Ok(())
}

fn add(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_file() {
        (path, fs::read(path)?).hash(hasher);
        return Ok(());
    }
    let mut children = fs::read_dir(path)?.map(|child| Ok(child?.path())).collect::<io::Result<Vec<_>>>()?;
    children.sort();
    children.iter().try_for_each(|child| add(child, hasher))
}
