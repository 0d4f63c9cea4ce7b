//! How one variant's rustc is started. Compiled files are valid within one setting only.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use semver::Version;

use super::flags::{Flags, LintCap};
use super::goals;
use super::scripts::{self, DRIVER, RUNNER, RUSTC};
use crate::config::{Goal, Variant};
use crate::ecosystem::InstalledVariant;
use crate::ecosystem::cargo::tool::rust_version;
use crate::fault::Fault;
use crate::model::Key;
use crate::sandbox::COUNTER_SOCKET;
use crate::store::Store;
use crate::toolchain::Installation;

const OLDEST: Version = Version::new(1, 50, 0);

/// One variant's Rust toolchain, with the flags and the environment that its steps run under.
pub struct Setting {
    /// Covers all that is in here and can affect a result, but for `twin` and `rustdoc_flags`, which no dependency sees.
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
    /// Whether the run's goal builds only macros and build scripts.
    pub only_checks: bool,
    pub env: BTreeMap<String, String>,
    /// The scripts that call rustc, and an old cargo's test programs.
    pub rustc: PathBuf,
    pub runner: PathBuf,
    /// What cargo has asked of rustc in a step that ran no crate's code. Asking takes longer than a small crate.
    pub rustc_answers: OnceLock<String>,
}

impl Setting {
    pub fn new(
        &InstalledVariant { index, variant, toolchain }: &InstalledVariant<'_>,
        goal: Goal,
        cap: Option<LintCap>,
        store: &Store,
    ) -> Result<Self, Fault> {
        let version = rust_version(&toolchain.version).filter(|version| *version >= OLDEST);
        let too_old = || {
            variant.source.mistake(format!("this is Rust {}, and pkgeval needs {OLDEST} or newer", toolchain.version))
        };
        let (installation, only_checks) = (toolchain.installation.clone(), goals::only_checks(goal));
        require_tool(variant, &installation, goal)?;
        let Flags { rustc: flags, rustdoc: rustdoc_flags, cfgs, env } = Flags::of(variant, goal, cap);
        let program = shlex::try_quote(&installation.program).unwrap_or_default().into_owned();
        Ok(Self {
            key: Key::of("setting")
                .with(&installation.id)
                .with(&installation.image)
                .with(&flags)
                .with(&only_checks)
                .with(&env)
                .with(&[DRIVER, RUSTC, RUNNER])
                .finish(),
            twin: 0,
            place: index,
            variant: variant.name.as_str().into(),
            rustc: scripts::keep(store, &RUSTC.replace("@RUSTC@", &program).replace("@COUNTER@", COUNTER_SOCKET))?,
            runner: scripts::keep(store, RUNNER)?,
            rustc_answers: OnceLock::new(),
            installation,
            version: version.ok_or_else(too_old)?,
            triple: toolchain.facts.get("host").cloned().unwrap_or_default(),
            cfgs,
            rustdoc_flags,
            only_checks,
            flags,
            env,
        })
    }
}

/// Without it every crate would fail alike on this variant.
fn require_tool(variant: &Variant, installation: &Installation, goal: Goal) -> Result<(), Fault> {
    let (tools, component): (&[&str], _) = match goal {
        Goal::Clippy => (&["cargo-clippy", "clippy-driver"], "clippy"),
        Goal::Doc => (&["rustdoc"], "rustc"),
        _ => return Ok(()),
    };
    let rustc = installation.on_host(&installation.program).unwrap_or_default();
    let Some(tool) = tools.iter().find(|tool| rustc.with_file_name(tool).symlink_metadata().is_err()) else {
        return Ok(());
    };
    let mistake = variant.source.mistake(format!("the goal `{goal}` needs bin/{tool}, which this toolchain lacks"));
    Err(mistake.help(format!("it is part of the component `{component}`")).into())
}
