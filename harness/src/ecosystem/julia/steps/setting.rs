//! How one variant's Julia is started. Precompile files are valid within one setting only.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use crate::ecosystem::InstalledVariant;
use crate::ecosystem::julia::environment::JuliaContext;
use crate::ecosystem::julia::package::Package;
use crate::ecosystem::julia::registry::SharedRegistry;
use crate::ecosystem::julia::version::Version;
use crate::model::Key;
use crate::toolchain::Installation;

const ALWAYS: [&str; 3] = ["--startup-file=no", "--history-file=no", "--color=no"];

/// Which set of command-line flags Julia is started with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flags {
    /// As a user would start Julia.
    Plain,
    /// As `Pkg.test` starts it.
    Test,
}

/// One variant's Julia, with the arguments and the environment that its steps run under.
pub struct Setting {
    /// Covers all that is in here and can affect a result, `twin` aside.
    pub key: Key,
    /// How many earlier variants have the same key. They share compilations, but not verdicts.
    pub twin: usize,
    pub variant: Arc<str>,
    pub context: Arc<JuliaContext>,
    pub installation: Installation,
    pub version: String,
    pub arguments: Vec<String>,
    /// Those of them that `Pkg.test` adds.
    pub test_options: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Known only once the plan is finished. It is no part of any key, or each of the registry's
    /// many daily changes would outdate every result.
    /// It has folders, each with its name in a depot, if the plan has needed it.
    pub registry: OnceLock<(SharedRegistry, Vec<(String, PathBuf)>)>,
    /// The standard libraries that need no compiling under these arguments.
    ready: HashSet<String>,
}

impl Setting {
    pub fn new(
        InstalledVariant { variant, toolchain, .. }: &InstalledVariant<'_>,
        context: &Arc<JuliaContext>,
        flags: Flags,
    ) -> Self {
        let checks_bounds = flags == Flags::Test && context.stdlibs.julia < Version::new(1, 13, 0);
        let of_tests = [
            ("--depwarn=yes", flags == Flags::Test),
            ("--warn-overwrite=yes", flags == Flags::Test),
            ("--check-bounds=yes", checks_bounds),
        ];
        let test_options =
            Vec::from_iter(of_tests.iter().filter(|(_, applies)| *applies).map(|(option, _)| option.to_string()));
        let arguments = [&ALWAYS.map(String::from)[..], &test_options, &variant.args].concat();
        let ready = toolchain.facts.get(if checks_bounds { "ready_checked" } else { "ready" });
        let installation = toolchain.installation.clone();
        let key =
            Key::of("setting").with(&installation.id).with(&installation.image).with(&arguments).with(&variant.env);
        Self {
            key: key.with(&super::drivers::DRIVERS).finish(),
            twin: 0,
            variant: variant.name.as_str().into(),
            context: Arc::clone(context),
            installation,
            version: toolchain.version.clone(),
            arguments,
            test_options,
            env: variant.env.clone(),
            registry: OnceLock::new(),
            ready: ready.into_iter().flat_map(|names| names.split(' ')).map(String::from).collect(),
        }
    }

    pub fn plain_arguments(&self) -> Vec<String> {
        [&self.arguments[..ALWAYS.len()], &self.arguments[ALWAYS.len() + self.test_options.len()..]].concat()
    }

    pub fn julia(&self) -> Version {
        self.context.stdlibs.julia
    }

    /// Whether `Pkg.test` gives up when a package of the tests' project, or an extension of one, does not precompile.
    pub fn tests_need_precompiling(&self) -> bool {
        self.julia() >= Version::new(1, 11, 0)
    }

    /// Whether this Julia keeps the machine code of its JIT compiler on the disk.
    pub fn has_object_cache(&self) -> bool {
        self.julia() >= Version::new(1, 14, 0)
    }

    pub fn is_ready(&self, package: &Package) -> bool {
        package.release.tree().is_none() && self.ready.contains(package.name())
    }
}
