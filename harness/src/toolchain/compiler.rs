//! What an ecosystem says about getting its compiler.

use std::collections::BTreeSet;
use std::path::Path;

use super::{BuildScript, Download, Installation, WantedBuild};
use crate::config::{GitSource, Variant};
use crate::fault::Fault;
use crate::host::Host;
use crate::host::git::Repository;
use crate::model::{AssertionFinding, AssertionKind};
use crate::sandbox::Facts;

/// Finds a language's compilers on its servers, builds them, and tells their assertions.
pub trait Compiler: Sync {
    fn info(&self) -> &'static CompilerInfo;

    /// The tarballs that make up the official binary of `version`.
    fn release(
        &self,
        host: &Host,
        variant: &Variant,
        version: &str,
        mirror: Option<&str>,
    ) -> Result<Vec<Download>, Fault>;

    /// Makes an installation of the tarballs that were unpacked into `folder`, if they are none yet.
    fn assemble(&self, _folder: &Path) -> std::io::Result<()> {
        Ok(())
    }

    /// The versions that have an official binary.
    fn releases(&self, host: &Host, mirror: Option<&str>) -> Result<Vec<semver::Version>, Fault>;

    /// The tarballs of the build that CI has published, if it has one and still keeps it.
    fn published(&self, host: &Host, wanted: &WantedBuild<'_>) -> Result<Option<Vec<Download>>, Fault>;

    /// The commit of the first nightly after the wanted one, where nightlies outlast CI's builds and could stand in.
    fn nightly_after(&self, _: &Host, _: &WantedBuild<'_>) -> Result<Option<String>, Fault> {
        Ok(None)
    }

    /// The releases from one of the `ends` to the other, if both name a nightly by its date.
    fn nightlies(&self, _: &Host, _ends: [&str; 2], _mirror: Option<&str>) -> Result<Option<Vec<String>>, Fault> {
        Ok(None)
    }

    fn build_script(&self, variant: &Variant, git: &GitSource) -> BuildScript;

    /// Variables that tell a build which commit it is of. They are no part of its key.
    fn build_stamp(&self, _: &Repository<'_>, _commit: &str) -> Result<Vec<(String, String)>, Fault> {
        Ok(Vec::new())
    }

    fn find_assertions(&self, installation: &Installation, facts: &Facts) -> Vec<AssertionFinding>;
}

/// What holds for all versions of a language's compiler.
pub struct CompilerInfo {
    /// Its package on conda-forge.
    pub conda_package: &'static str,
    /// How the packages start that conda would install beside it, and that are of no use in our images.
    pub unused_conda_packages: &'static [&'static str],
    /// Whether a file of a conda package is left out, by its path in the package.
    pub is_unused_conda_file: fn(&Path) -> bool,
    /// Where an installation may have the compiler's program. The usual place comes first.
    pub programs: &'static [&'static str],
    /// The repository on GitHub whose CI publishes builds, as `owner/name`.
    pub upstream: &'static str,
    /// The variables of this machine that name the language's servers. Builds get them.
    pub server_variables: &'static [&'static str],
    /// The build flag that turns a kind of assertion on.
    pub assertion_flag: fn(AssertionKind) -> &'static str,
    pub inspection: Inspection,
}

/// How a compiler reports on itself: `version`, perhaps `commit`, and whatever else its ecosystem wants to know.
pub struct Inspection {
    /// For `sh`. It gets the compiler's program, and then the variant's arguments.
    pub script: &'static str,
    /// Each with its path in the container.
    pub files: &'static [(&'static str, &'static str)],
    pub env: &'static [(&'static str, &'static str)],
}

impl CompilerInfo {
    /// The compiler's program inside the installation `folder`, if that is one.
    pub fn program(&self, folder: &Path) -> Option<&'static str> {
        self.programs.iter().copied().find(|program| folder.join(program).is_file())
    }

    /// The kinds that a variant asks for by any means, its build flags included.
    pub fn wanted_assertions(&self, variant: &Variant) -> BTreeSet<AssertionKind> {
        variant.wanted_assertions(self.assertion_flag)
    }
}
