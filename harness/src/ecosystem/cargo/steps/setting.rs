//! How one variant's rustc is started. Compiled files are valid within one setting only.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use semver::Version;

use super::scripts::{self, DRIVER, RUNNER, RUSTC};
use crate::config::Goal;
use crate::ecosystem::InstalledVariant;
use crate::ecosystem::cargo::tool::rust_version;
use crate::fault::Fault;
use crate::model::Key;
use crate::store::Store;
use crate::toolchain::Installation;

const OLDEST: Version = Version::new(1, 50, 0);

/// One variant's Rust toolchain, with the flags and the environment that its steps run under.
pub struct Setting {
    /// Covers all that is in here and can affect a result, `twin` aside.
    pub key: Key,
    /// How many earlier variants have the same key. They share compilations, but not tests.
    pub twin: usize,
    /// The variant's place in the configuration.
    pub place: usize,
    pub variant: Arc<str>,
    pub installation: Installation,
    pub version: Version,
    pub triple: String,
    pub flags: Vec<String>,
    /// Those of the flags that set a `cfg`.
    pub cfgs: Vec<String>,
    pub rustdoc_flags: Vec<String>,
    /// Whether the run's goal is `check`, so that only macros and build scripts are built.
    pub only_checks: bool,
    pub env: BTreeMap<String, String>,
    /// The scripts that call rustc, and an old cargo's test programs.
    pub rustc: PathBuf,
    pub runner: PathBuf,
}

impl Setting {
    pub fn new(
        &InstalledVariant { index, variant, toolchain }: &InstalledVariant<'_>,
        goal: Goal,
        store: &Store,
    ) -> Result<Self, Fault> {
        let version = rust_version(&toolchain.version).filter(|version| *version >= OLDEST);
        let too_old = || {
            variant.source.mistake(format!("this is Rust {}, and pkgeval needs {OLDEST} or newer", toolchain.version))
        };
        let (installation, mut env) = (toolchain.installation.clone(), variant.env.clone());
        // cargo would take these variables in the place of all other flags.
        let more = env.remove("RUSTFLAGS").unwrap_or_default();
        let for_rustdoc = env.remove("RUSTDOCFLAGS").unwrap_or_default();
        let only_checks = goal == Goal::Check;
        let flags =
            Vec::from_iter(variant.args.iter().map(String::as_str).chain(more.split_whitespace()).map(String::from));
        let is_cfg =
            |&(place, flag): &(usize, &String)| flag.starts_with("--cfg") || (place > 0 && flags[place - 1] == "--cfg");
        let program = shlex::try_quote(&installation.program).unwrap_or_default().into_owned();
        Ok(Self {
            key: Key::of("setting")
                .with(&installation.id)
                .with(&installation.image)
                .with(&flags)
                .with(&for_rustdoc)
                .with(&only_checks)
                .with(&env)
                .with(&[DRIVER, RUSTC, RUNNER])
                .finish(),
            twin: 0,
            place: index,
            variant: variant.name.as_str().into(),
            rustc: scripts::keep(store, &RUSTC.replace("@RUSTC@", &program))?,
            runner: scripts::keep(store, RUNNER)?,
            installation,
            version: version.ok_or_else(too_old)?,
            triple: toolchain.facts.get("host").cloned().unwrap_or_default(),
            cfgs: flags.iter().enumerate().filter(is_cfg).map(|(_, flag)| flag.clone()).collect(),
            rustdoc_flags: for_rustdoc.split_whitespace().map(String::from).collect(),
            only_checks,
            flags,
            env,
        })
    }
}
