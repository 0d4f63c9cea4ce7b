//! This machine's own cargo, with the user's registries, mirrors and credentials. It builds nothing.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use semver::{Version, VersionReq};
use serde::Deserialize;
use tempfile::TempDir;
use tokio::process::Command;

use super::lock::Locked;
use crate::fault::Fault;
use crate::host::Host;
use crate::model::{Key, KeyBuilder};
use crate::secret;

/// The first that can resolve for an older toolchain.
const OLDEST: Version = Version::new(1, 84, 0);

#[derive(Debug, thiserror::Error)]
enum ToolError {
    #[error("cannot run `cargo`, which resolves and downloads crates")]
    Absent(#[source] io::Error),
    #[error("resolving crates needs cargo {OLDEST} or newer on this machine, which has {0}")]
    TooOld(String),
    #[error("cargo {action} failed: {said}")]
    Failed { action: String, said: String },
}

/// Why there is no answer.
pub enum Refusal {
    /// What cargo said of the crates themselves.
    Unresolvable(String),
    Fault(Fault),
}

impl<E: Into<Fault>> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self::Fault(error.into())
    }
}

/// Runs this machine's own cargo, to resolve and download but never to build.
pub struct Tool<'a> {
    pub host: &'a Host,
    /// Where cargo starts looking for its settings. That is never inside somebody else's crate.
    pub folder: PathBuf,
    pub version: Version,
    /// Where cargo keeps what it has asked of rustc. Asking again takes half the time of a small command.
    target: TempDir,
}

/// What `cargo metadata` prints.
#[derive(Deserialize)]
pub struct Metadata {
    pub packages: Vec<Package>,
    pub workspace_root: PathBuf,
}

/// A crate's manifest as `cargo metadata` reports it.
#[derive(Deserialize)]
pub struct Package {
    pub name: String,
    pub version: Version,
    pub source: Option<String>,
    pub manifest_path: PathBuf,
    pub edition: String,
    pub rust_version: Option<String>,
    pub features: BTreeMap<String, Vec<String>>,
    pub dependencies: Vec<Dependency>,
    /// The registries that it may be published to, unless that is any.
    pub publish: Option<Vec<String>>,
    targets: Vec<Target>,
}

/// A dependency that a manifest declares, as `cargo metadata` reports it.
#[derive(Deserialize)]
pub struct Dependency {
    pub name: String,
    pub rename: Option<String>,
    pub req: VersionReq,
    /// It is absent for a normal one.
    pub kind: Option<String>,
    pub optional: bool,
    pub features: Vec<String>,
    /// As a lock spells it.
    pub source: Option<String>,
    pub path: Option<PathBuf>,
    /// The address of its index, unless that is the default one.
    pub registry: Option<String>,
}

#[derive(Deserialize)]
struct Target {
    kind: Vec<String>,
}

impl Metadata {
    /// The package that an entry of a lock stands for.
    pub fn find(&self, locked: &Locked) -> Option<&Package> {
        let is_it = |package: &&Package| package.name == locked.name && package.version == locked.version;
        self.packages
            .iter()
            .filter(is_it)
            .filter(|package| package.source.is_some() == locked.source.is_some())
            .max_by_key(|package| package.source == locked.source)
    }

    /// The crate in `folder`, or at the root all members.
    pub fn members_at(&self, folder: &Path) -> impl Iterator<Item = &Package> {
        self.packages.iter().filter(move |package| folder == self.workspace_root || folder == package.folder())
    }
}

impl Package {
    pub fn folder(&self) -> &Path {
        self.manifest_path.parent().unwrap_or(&self.manifest_path)
    }

    pub fn has_target(&self, kinds: &[&str]) -> bool {
        self.targets.iter().flat_map(|target| &target.kind).any(|kind| kinds.contains(&kind.as_str()))
    }
}

impl<'a> Tool<'a> {
    /// With the settings that hold beside the file `config`.
    pub fn find(host: &'a Host, config: &Path) -> Result<Self, Fault> {
        let folder = config.parent().filter(|folder| folder.is_dir()).unwrap_or(Path::new("."));
        let tool = Self { host, folder: folder.canonicalize()?, version: OLDEST, target: tempfile::tempdir()? };
        let said = tool.run(&["--version"], &[]).map_err(Refusal::into_fault)?;
        match said.split(' ').nth(1).and_then(rust_version) {
            Some(version) if version >= OLDEST => Ok(Self { version, ..tool }),
            _ => Err(ToolError::TooOld(said.trim().to_owned()).into()),
        }
    }

    /// Starts a key for one of its answers, which other settings could change.
    pub fn key(&self, purpose: &str) -> KeyBuilder {
        let settings = (self.folder.to_string_lossy(), std::env::var("CARGO_HOME").ok());
        Key::of(purpose).with(env!("CARGO_PKG_VERSION")).with(&settings)
    }

    /// The workspace that the crate in `folder` is part of. Nothing is written there.
    pub fn workspace(&self, folder: &Path) -> Result<Metadata, Refusal> {
        let manifest = folder.join("Cargo.toml");
        let options = ["metadata", "--format-version=1", "--no-deps", "--manifest-path"].map(OsStr::new);
        Ok(serde_json::from_str(&self.run(&[&options[..], &[manifest.as_os_str()]].concat(), &[])?)?)
    }

    /// `flags` are rustc's, which decide the dependencies that are only for some `cfg`.
    pub fn run(&self, arguments: &[impl AsRef<OsStr>], flags: &[String]) -> Result<String, Refusal> {
        let mut command = Command::new("cargo");
        command.current_dir(&self.folder).args(arguments).stdin(Stdio::null()).kill_on_drop(true);
        command
            .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
            .env("CARGO_TARGET_DIR", self.target.path())
            .envs([("CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS", "fallback"), ("CARGO_TERM_COLOR", "never")]);
        let output = self.host.wait(async { command.output().await })?.map_err(ToolError::Absent)?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        Err(refusal(&arguments[0].as_ref().to_string_lossy(), &String::from_utf8_lossy(&output.stderr)))
    }
}

fn refusal(action: &str, printed: &str) -> Refusal {
    let said = printed[regex!("(?m)^error: ").find(printed).map_or(0, |start| start.end())..].trim();
    let said = secret::mask(said);
    // cargo puts these below words that are about crates. Of the system's errors, only "no such file",
    // "not a folder" and "is a folder" can be a crate's doing.
    let is_of_machine = regex!(concat!(
        r"offline mode|--offline|not stabilized in this version|failed to (?:download from|get successful HTTP|unpack|fetch|clone)",
        r"|download of .* failed|network failure|failed to verify the checksum|\(os error (?:[13-9]|1[0-9]|2[2-9]|[3-9][0-9]|[0-9]{3})\)",
    ));
    match is_about_crates(&said) && !is_of_machine.is_match(&said) {
        true => Refusal::Unresolvable(said),
        false => ToolError::Failed { action: action.to_owned(), said }.into(),
    }
}

impl Refusal {
    pub fn into_fault(self) -> Fault {
        match self {
            Self::Unresolvable(said) => ToolError::Failed { action: "update".to_owned(), said }.into(),
            Self::Fault(fault) => fault,
        }
    }
}

/// Anything else is taken for a fault of the machine or the network.
pub fn is_about_crates(said: &str) -> bool {
    regex!(concat!(
        "no matching package|failed to select a version|cyclic package dependency|failed to (?:parse|load|read) .*(?:manifest|Cargo.toml)",
        "|failed to parse lock file|could not find `Cargo.toml`|manifest path .* does not exist|package collision|believes it's in a workspace",
        "|does not (?:have|contain) (?:the|these|this) feature|none of the selected packages contains",
        r"|--> .*Cargo\.toml:[0-9]|does not have feature|cyclic feature dependency",
    ))
    .is_match(said)
}

/// `1.70` is 1.70.0, and a nightly counts as the release that it leads to.
pub fn rust_version(text: &str) -> Option<Version> {
    let mut numbers = text.split('-').next()?.split('.').map(str::parse);
    let mut next = || numbers.next().unwrap_or(Ok(0)).ok();
    Some(Version::new(next()?, next()?, next()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_of_the_network_or_the_machine_is_never_the_crates() {
        let is_the_crates = |cause: &str| {
            let printed = format!(
                "warning: spurious network error: x\nerror: failed to load manifest for `a`\n\nCaused by:\n  {cause}"
            );
            matches!(refusal("metadata", &printed), Refusal::Unresolvable(_))
        };
        assert!(is_the_crates("No such file or directory (os error 2)") && is_the_crates("no targets specified"));
        for cause in [
            "No space left on device (os error 28)",
            "Input/output error (os error 5)",
            "failed to download from `http://127.0.0.1/a.crate`",
            "failed to get successful HTTP response from `http://127.0.0.1/a`, got 503",
            "failed to fetch into: /home/git/db/a",
        ] {
            assert!(!is_the_crates(cause), "{cause}");
        }
    }
}
