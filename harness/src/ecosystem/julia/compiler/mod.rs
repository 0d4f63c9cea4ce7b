//! How to get a Julia, and how to tell what it is.

mod assertions;
mod build;
mod release;

use std::collections::BTreeSet;
use std::time::Duration;

use super::Julia;
use crate::config::{GitSource, Variant};
use crate::fault::Fault;
use crate::host::Host;
use crate::host::git::Repository;
use crate::model::{AssertionFinding, AssertionKind, Limits};
use crate::sandbox::{Container, Facts};
use crate::toolchain::{BuildScript, Compiler, Download, Installation};

/// Bounds checking is part of what makes a precompile file valid, so there is a run for each way.
const INSPECT: &str = r#"julia=$1; shift
"$julia" --startup-file=no --color=no "$@" /pkgeval/driver/inspect.jl &&
"$julia" --startup-file=no --color=no --check-bounds=yes "$@" /pkgeval/driver/inspect.jl ready_checked"#;

impl Compiler for Julia {
    fn conda_package(&self) -> &'static str {
        "julia"
    }

    fn release(
        &self,
        host: &Host,
        variant: &Variant,
        version: &str,
        mirror: Option<&str>,
    ) -> Result<Vec<Download>, Fault> {
        Ok(vec![release::find(host, variant, version, mirror)?])
    }

    fn releases(&self, host: &Host, mirror: Option<&str>) -> Result<Vec<semver::Version>, Fault> {
        release::versions(host, mirror)
    }

    fn programs(&self) -> &'static [&'static str] {
        // A source tree that was built in place has its installation in `usr`.
        &["bin/julia", "bin/julia-debug", "usr/bin/julia", "usr/bin/julia-debug"]
    }

    fn wanted_assertions(&self, variant: &Variant) -> BTreeSet<AssertionKind> {
        variant.wanted_assertions(build::flag)
    }

    fn build_script(&self, variant: &Variant, git: &GitSource) -> BuildScript {
        build::script(variant, git)
    }

    fn build_stamp(&self, repository: &Repository<'_>, commit: &str) -> Result<Vec<(String, String)>, Fault> {
        build::stamp(repository, commit)
    }

    fn inspection(&self, variant: &Variant, installation: &Installation) -> Container {
        let command = ["sh", "-c", INSPECT, "sh", &installation.program]
            .map(String::from)
            .into_iter()
            .chain(variant.args.iter().cloned());
        let mut container =
            Container::new(&installation.image, Limits { time: Duration::from_mins(10), ..Limits::default() }, command);
        installation.mount(&mut container);
        container.add_text("/pkgeval/driver/inspect.jl", include_str!("../driver/inspect.jl"));
        container.add_text("/pkgeval/driver/report.jl", include_str!("../driver/report.jl"));
        container.set_env("OPENBLAS_NUM_THREADS", "1");
        container.env.extend(variant.env.clone());
        container
    }

    fn find_assertions(&self, installation: &Installation, facts: &Facts) -> Vec<AssertionFinding> {
        assertions::find(installation, facts)
    }
}
