//! The versions that a source can mean, and the one that it means now.

use super::{Compiler, conda};
use crate::config::{Source, Variant};
use crate::fault::Fault;
use crate::host::Host;
use crate::host::git::Repository;
use crate::model::Location;

/// The versions that `source` could name in the place of its own, in no order.
pub fn releases(host: &Host, compiler: &dyn Compiler, source: &Source) -> Result<Vec<semver::Version>, Fault> {
    match source {
        Source::Release { mirror, .. } => compiler.releases(host, mirror.as_deref()),
        Source::Conda { mirror, .. } => conda::versions(host, compiler.info().conda_package, mirror.as_deref()),
        Source::Path(_) | Source::Tarball { .. } | Source::Git(_) => Ok(Vec::new()),
    }
}

/// The exact version or the commit that a variant names now. A nightly build has neither.
pub fn pin(host: &Host, compiler: &dyn Compiler, variant: &Variant) -> Result<Option<String>, Fault> {
    match &variant.source.value {
        Source::Conda { version, .. } | Source::Release { version, .. } if semver::Version::parse(version).is_ok() => {
            Ok(Some(version.clone()))
        }
        source @ (Source::Conda { version, .. } | Source::Release { version, .. }) => {
            let is_meant =
                |one: &semver::Version| version == "stable" || one.to_string().starts_with(&format!("{version}."));
            Ok(releases(host, compiler, source)?.into_iter().filter(is_meant).max().map(|one| one.to_string()))
        }
        Source::Git(git) => {
            let repository = Repository::at(host, &git.repository)?;
            match (&git.repository, git.rev.as_deref()) {
                (Location::Local(_), None) => Ok(repository.working_commit()?),
                (_, rev) => repository.commit(rev.unwrap_or("HEAD")).map(Some),
            }
        }
        Source::Path(_) | Source::Tarball { .. } => Ok(None),
    }
}
