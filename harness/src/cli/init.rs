//! `pkgeval init`: writes one of the configurations in `configs/`, and overwrites nothing.

use std::path::{Path, PathBuf};

use fs_err as fs;

use super::args::{Init, Template};
use super::output::{code, print};
use crate::fault::{Fault, Mistake};

const QUICKSTART: &str = include_str!("../../../configs/quickstart.toml");
const ALLOCATION: &str = include_str!("../../../configs/probes/allocation.jl");
const ASSERTIONS: &str = include_str!("../../../configs/assertions.toml");
const CRATES: &str = include_str!("../../../configs/crates.toml");

pub fn init(arguments: &Init) -> Result<u8, Fault> {
    let (name, text, companions): (_, _, &[(&str, &str)]) = match arguments.template {
        Template::Quickstart => ("pkgeval.toml", QUICKSTART, &[("probes/allocation.jl", ALLOCATION)]),
        Template::Assertions => ("assertions.toml", ASSERTIONS, &[]),
        Template::Crates => ("crates.toml", CRATES, &[]),
    };
    let config = arguments.config.clone().unwrap_or_else(|| PathBuf::from(name));
    let companions = companions.iter().map(|(name, text)| (config.with_file_name(name), *text));
    let missing = companions.filter(|(path, text)| std::fs::read_to_string(path).ok().as_deref() != Some(text));
    let files: Vec<_> = std::iter::once((config.clone(), text)).chain(missing).collect();
    if let Some((path, _)) = files.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        return Err(Mistake::new(format!("{} exists already", path.display()))
            .help("name a file in another folder with --config")
            .into());
    }
    for (path, text) in &files {
        fs::create_dir_all(path.parent().unwrap_or(Path::new("")))?;
        fs::write(path, text)?;
        print(&format!("Wrote {}\n", path.display()))?;
    }
    print(&format!("Next: pkgeval run --config {}\n", shlex::try_quote(&config.to_string_lossy())?))?;
    Ok(code::NO_REGRESSION)
}
