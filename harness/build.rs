//! Gives the crate `PKGEVAL_RULES`: a hash of the code that makes up a step's container and reads its end.
//!
//! It is part of every step's key, so that no stored result answers for rules other than those that gave it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

const FOLDERS: [&str; 6] = ["ecosystem", "model", "plan", "sandbox", "schedule", "secret"];

fn main() -> io::Result<()> {
    for folder in FOLDERS {
        println!("cargo::rerun-if-changed=harness/src/{folder}");
    }
    println!("cargo::rustc-env=PKGEVAL_RULES={}", hash_of_rules(Path::new("harness/src"))?);
    Ok(())
}

pub fn hash_of_rules(source: &Path) -> io::Result<String> {
    let mut hasher = DefaultHasher::new();
    FOLDERS.iter().try_for_each(|folder| add(&source.join(folder), &mut hasher))?;
    Ok(format!("{:016x}", hasher.finish()))
}

fn add(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_file() {
        (path.file_name(), fs::read(path)?).hash(hasher);
        return Ok(());
    }
    let mut children = fs::read_dir(path)?.map(|child| Ok(child?.path())).collect::<io::Result<Vec<_>>>()?;
    children.sort();
    children.iter().try_for_each(|child| add(child, hasher))
}
