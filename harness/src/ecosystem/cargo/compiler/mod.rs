//! How to get a Rust toolchain, and how to tell what it is.

mod assertions;
mod build;
mod release;

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::time::Duration;

use super::Cargo;
use crate::config::{GitSource, Variant};
use crate::fault::Fault;
use crate::host::Host;
use crate::host::git::Repository;
use crate::model::{AssertionFinding, AssertionKind, Limits};
use crate::sandbox::{Container, Facts};
use crate::toolchain::{BuildScript, Compiler, Download, Installation};

/// conda-forge brings a C compiler of its own, which is larger than Rust. The image has one.
const C_COMPILER: [&str; 7] =
    ["gcc_", "binutils_", "ld_", "sysroot_", "kernel-headers", "libgcc-devel", "libsanitizer"];

impl Compiler for Cargo {
    fn conda_package(&self) -> &'static str {
        "rust"
    }

    fn does_without(&self, conda_package: &str) -> bool {
        C_COMPILER.iter().any(|part| conda_package.starts_with(part))
    }

    fn release(
        &self,
        host: &Host,
        variant: &Variant,
        version: &str,
        mirror: Option<&str>,
    ) -> Result<Vec<Download>, Fault> {
        release::find(host, variant, version, mirror)
    }

    fn assemble(&self, folder: &Path) -> io::Result<()> {
        release::assemble(folder)
    }

    fn releases(&self, host: &Host, mirror: Option<&str>) -> Result<Vec<semver::Version>, Fault> {
        release::versions(host, mirror)
    }

    fn programs(&self) -> &'static [&'static str] {
        &["bin/rustc"]
    }

    fn wanted_assertions(&self, variant: &Variant) -> BTreeSet<AssertionKind> {
        variant.wanted_assertions(build::flag)
    }

    fn build_script(&self, variant: &Variant, git: &GitSource) -> BuildScript {
        build::script(variant, git)
    }

    fn build_stamp(&self, _: &Repository<'_>, _: &str) -> Result<Vec<(String, String)>, Fault> {
        Ok(Vec::new())
    }

    fn inspection(&self, variant: &Variant, installation: &Installation) -> Container {
        let command = ["sh", "-c", include_str!("inspect.sh"), "sh", &installation.program];
        let command = command.into_iter().chain(variant.args.iter().map(String::as_str));
        let limits = Limits { time: Duration::from_mins(10), ..Limits::default() };
        let mut container = Container::new(&installation.image, limits, command);
        installation.mount(&mut container);
        container.env.extend(variant.env.clone());
        container
    }

    fn find_assertions(&self, installation: &Installation, _: &Facts) -> Vec<AssertionFinding> {
        assertions::find(&installation.folder.join("lib"))
    }
}
