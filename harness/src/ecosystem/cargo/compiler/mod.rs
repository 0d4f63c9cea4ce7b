//! How to get a Rust toolchain, and how to tell what it is.

mod assertions;
mod build;
mod nightly;
mod published;
mod release;

use std::io;
use std::path::Path;

use super::Cargo;
use crate::config::{GitSource, Variant};
use crate::fault::Fault;
use crate::host::Host;
use crate::model::AssertionFinding;
use crate::sandbox::Facts;
use crate::toolchain::{BuildScript, Compiler, CompilerInfo, Download, Inspection, Installation, WantedBuild};

static INFO: CompilerInfo = CompilerInfo {
    conda_package: "rust",
    // conda-forge brings a C compiler of its own, which is larger than Rust. The image has one.
    unused_conda_packages: &["gcc_", "binutils_", "ld_", "sysroot_", "kernel-headers", "libgcc-devel", "libsanitizer"],
    // The manual is half of a toolchain's bytes, and nearly all of its files.
    is_unused_conda_file: |file| file.starts_with("share/doc/rust/html"),
    programs: &["bin/rustc"],
    upstream: "rust-lang/rust",
    server_variables: &["RUSTUP_DIST_SERVER"],
    assertion_flag: build::flag,
    inspection: Inspection { script: include_str!("inspect.sh"), files: &[], env: &[] },
};

impl Compiler for Cargo {
    fn info(&self) -> &'static CompilerInfo {
        &INFO
    }

    fn release(
        &self,
        host: &Host,
        variant: &Variant,
        version: &str,
        mirror: Option<&str>,
    ) -> Result<Vec<Download>, Fault> {
        match nightly::folder(version) {
            Some(folder) if !variant.assertions.value.is_empty() => {
                published::nightly_with_assertions(host, variant, &folder, mirror)
            }
            _ => release::find(host, variant, version, mirror),
        }
    }

    fn assemble(&self, folder: &Path) -> io::Result<()> {
        release::assemble(folder)
    }

    fn releases(&self, host: &Host, mirror: Option<&str>) -> Result<Vec<semver::Version>, Fault> {
        release::versions(host, mirror)
    }

    fn published(&self, host: &Host, wanted: &WantedBuild<'_>) -> Result<Option<Vec<Download>>, Fault> {
        published::find(host, wanted)
    }

    fn nightly_after(&self, host: &Host, wanted: &WantedBuild<'_>) -> Result<Option<String>, Fault> {
        published::nightly_after(host, wanted)
    }

    fn nightlies(&self, host: &Host, ends: [&str; 2], mirror: Option<&str>) -> Result<Option<Vec<String>>, Fault> {
        nightly::between(host, ends, mirror)
    }

    fn build_script(&self, variant: &Variant, git: &GitSource) -> BuildScript {
        build::script(variant, git)
    }

    fn find_assertions(&self, installation: &Installation, _: &Facts) -> Vec<AssertionFinding> {
        assertions::find(&installation.folder.join("lib"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_conda_toolchain_loses_its_manual_and_keeps_its_libraries_and_licences() {
        let files = ["share/doc/rust/html/std/index.html", "share/doc/rust/LICENSE-MIT", "lib/rustlib/components"];
        assert_eq!(files.map(|file| (INFO.is_unused_conda_file)(file.as_ref())), [true, false, false]);
    }
}
