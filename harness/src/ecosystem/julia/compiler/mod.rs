//! How to get a Julia, and how to tell what it is.

mod assertions;
mod build;
mod published;
mod release;

use super::Julia;
use super::registry::SERVER_VARIABLE;
use crate::config::{GitSource, Variant};
use crate::fault::Fault;
use crate::host::git::Repository;
use crate::host::{Host, tree};
use crate::model::AssertionFinding;
use crate::sandbox::Facts;
use crate::toolchain::{BuildScript, Compiler, CompilerInfo, Download, Inspection, Installation, WantedBuild};

/// Bounds checking is part of what makes a precompile file valid, so there is a run for each way.
const INSPECT: &str = r#"julia=$1; shift
"$julia" --startup-file=no --color=no "$@" /pkgeval/driver/inspect.jl &&
"$julia" --startup-file=no --color=no --check-bounds=yes "$@" /pkgeval/driver/inspect.jl ready_checked"#;

static INFO: CompilerInfo = CompilerInfo {
    conda_package: "julia",
    unused_conda_packages: &[],
    is_unused_conda_file: tree::nothing,
    // A source tree that was built in place has its installation in `usr`.
    programs: &["bin/julia", "bin/julia-debug", "usr/bin/julia", "usr/bin/julia-debug"],
    upstream: "JuliaLang/julia",
    server_variables: &[SERVER_VARIABLE],
    assertion_flag: build::flag,
    inspection: Inspection {
        script: INSPECT,
        files: &[
            ("/pkgeval/driver/inspect.jl", include_str!("../driver/inspect.jl")),
            ("/pkgeval/driver/report.jl", include_str!("../driver/report.jl")),
        ],
        env: &[("OPENBLAS_NUM_THREADS", "1")],
    },
};

impl Compiler for Julia {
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
        Ok(vec![match version {
            "nightly" => published::latest(variant, mirror)?,
            _ => release::find(host, variant, version, mirror)?,
        }])
    }

    fn releases(&self, host: &Host, mirror: Option<&str>) -> Result<Vec<semver::Version>, Fault> {
        release::versions(host, mirror)
    }

    fn published(&self, host: &Host, wanted: &WantedBuild<'_>) -> Result<Option<Vec<Download>>, Fault> {
        published::find(host, wanted)
    }

    fn build_script(&self, variant: &Variant, git: &GitSource) -> BuildScript {
        build::script(variant, git)
    }

    fn build_stamp(&self, repository: &Repository<'_>, commit: &str) -> Result<Vec<(String, String)>, Fault> {
        build::stamp(repository, commit)
    }

    fn find_assertions(&self, installation: &Installation, facts: &Facts) -> Vec<AssertionFinding> {
        assertions::find(installation, facts)
    }
}
