//! conda-forge's builds, solved and installed in this process.

use std::collections::BTreeSet;

use rattler::install::Installer;
use rattler::package_cache::PackageCache;
use rattler_conda_types::{
    Channel, ChannelConfig, GenericVirtualPackage, MatchSpec, Matches, PackageName, ParseStrictness, RepoDataRecord,
    Subdir,
};
use rattler_repodata_gateway::{Gateway, RepoData};
use rattler_solve::{SolverImpl, SolverTask, resolvo};

use super::{Halt, Located, PREFIX, Provider, Unpacked};
use crate::config::Variant;
use crate::fault::Fault;
use crate::host::Host;
use crate::model::{Key, Limits};
use crate::sandbox::{Container, ImageId};
use crate::secret;
use crate::store::EntryKind;

#[derive(Debug, thiserror::Error)]
enum CondaError {
    #[error("cannot read conda-forge's index")]
    Index(#[source] Box<rattler_repodata_gateway::GatewayError>),
    #[error("cannot solve for {spec} on an image with glibc {glibc}")]
    Solve { spec: String, glibc: String, source: rattler_solve::SolveError },
    #[error("cannot install {spec}")]
    Install { spec: String, source: Box<rattler::install::InstallerError> },
    #[error("conda-forge's builds need an image with glibc, and this one said: {0}")]
    NoGlibc(String),
    #[error("conda-forge has no builds for this machine's platform")]
    Platform,
}

/// A compiler to install from conda-forge, with the package records to solve it against.
pub struct Request {
    /// Under which the solution is remembered, so that the same request gives the same compiler
    /// from then on, and with no network.
    key: Key,
    spec: MatchSpec,
    available: Vec<RepoData>,
}

impl Provider<'_> {
    pub(super) fn locate_conda(&self, variant: &Variant, version: &str, mirror: Option<&str>) -> Result<Located, Halt> {
        let package = self.compiler.info().conda_package;
        let key = Key::of("conda solution").with(package).with(version).with(&mirror).with(&variant.image).finish();
        if let Some(solution) = self.find_where(EntryKind::Notes, key, |_: &Key| true)?
            && let Some(entry) = self.find_where(EntryKind::Toolchains, solution.record, |()| true)?
        {
            return Ok(Located::Ready(Unpacked::at(solution.record, entry.data())));
        }
        self.unless_dry()?;

        let is_version = version.split('.').all(|part| part.parse::<u32>().is_ok());
        let spec = match MatchSpec::from_str(&format!("{package} {version}.*"), ParseStrictness::Lenient) {
            Ok(spec) if is_version => spec,
            _ => return Err(variant.source.mistake(format!("`{version}` is not a version number")).into()),
        };
        self.host.announce(&format!("Looking up {package} {version} on conda-forge"));
        let available = query(self.host, &spec, mirror, true)?;
        if !available.iter().flat_map(RepoData::iter).any(|record| spec.matches(&record.package_record)) {
            let newest: Vec<_> =
                versions(self.host, package, mirror)?.iter().rev().take(30).map(ToString::to_string).collect();
            let mistake = variant.source.mistake(format!("conda-forge has no {package} {version}"));
            return Err(mistake.help(format!("it has {}", newest.join(", "))).into());
        }
        Ok(Located::Conda(Box::new(Request { key, spec, available })))
    }

    pub(super) fn install_conda(&self, request: Request, image: &ImageId) -> Result<Unpacked, Halt> {
        let mut records = solve(&request, &self.glibc(image)?).map_err(Halt::Unusable)?;
        let is_unused =
            |name: &str| self.compiler.info().unused_conda_packages.iter().any(|start| name.starts_with(start));
        records.retain(|record| !is_unused(record.package_record.name.as_normalized()));
        let contents: BTreeSet<_> = records
            .iter()
            .map(|record| (record.identifier.to_string(), record.package_record.sha256.map(hex::encode)))
            .collect();
        let id = Key::of("conda").with(&contents).finish();
        let store = &self.host.store;
        let entry = self.once(EntryKind::Toolchains, id, true, |draft| {
            self.host.announce(&format!("Installing {} ({} packages)", request.spec, records.len()));
            let installer = Installer::new()
                .with_download_client(self.host.http()?.clone())
                .with_package_cache(PackageCache::new(store.cache("conda")?.join("packages")))
                .with_alternative_target_prefix(PREFIX)
                // Some link scripts run the compiler on this machine, and wait for a network.
                .with_execute_link_scripts(false);
            let installed = self.host.wait(installer.install(draft.data(), records))?;
            installed
                .map_err(|error| CondaError::Install { spec: request.spec.to_string(), source: Box::new(error) })?;
            // Each package's record has the address that it came from.
            secret::mask_below(&secret::known(), &draft.data().join("conda-meta"))?;
            Ok(crate::store::open_up(&draft.data())?)
        })?;
        store.share_note(request.key, id)?;
        Ok(Unpacked::at(id, entry.data()))
    }

    fn glibc(&self, image: &ImageId) -> Result<String, Fault> {
        let (_, said) = self.ask(&Container::new(image, Limits::default(), ["getconf", "GNU_LIBC_VERSION"]))?;
        Ok(said.strip_prefix("glibc ").ok_or_else(|| CondaError::NoGlibc(said.clone()))?.to_owned())
    }
}

/// Oldest first.
pub fn versions(host: &Host, package: &str, mirror: Option<&str>) -> Result<Vec<semver::Version>, Fault> {
    let every = query(host, &PackageName::new_unchecked(package).into(), mirror, false)?;
    let records = every.iter().flat_map(RepoData::iter);
    let versions = records.filter_map(|record| record.package_record.version.as_str().parse().ok());
    Ok(Vec::from_iter(BTreeSet::from_iter(versions)))
}

fn query(host: &Host, spec: &MatchSpec, mirror: Option<&str>, with_dependencies: bool) -> Result<Vec<RepoData>, Fault> {
    let cache = host.store.cache("conda")?;
    let channel =
        Channel::from_str(mirror.unwrap_or("conda-forge"), &ChannelConfig::default_with_root_dir(cache.clone()))?;
    let platforms = [Subdir::current().ok_or(CondaError::Platform)?, Subdir::NoArch];
    // The index is cached with its address.
    let scratch = host.store.scratch_path();
    let index = if mirror.is_some_and(secret::appears_in) { scratch.path().to_owned() } else { cache.join("index") };
    let gateway = Gateway::builder().with_client(host.http()?.clone()).with_cache_dir(index).finish();
    let output =
        host.wait(async { gateway.query([channel], platforms, [spec.clone()]).recursive(with_dependencies).await })?;
    Ok(output.map_err(|error| CondaError::Index(Box::new(error)))?.repodata)
}

fn solve(request: &Request, glibc: &str) -> Result<Vec<RepoDataRecord>, Fault> {
    let mut virtual_packages = Vec::new();
    // The kernel's version only rules out machines far older than any that runs Docker.
    for (name, version) in [("__glibc", glibc), ("__unix", "0"), ("__linux", "5")] {
        virtual_packages.push(GenericVirtualPackage {
            name: PackageName::new_unchecked(name),
            version: version.parse()?,
            build_string: "0".parse()?,
        });
    }
    let task =
        SolverTask { virtual_packages, specs: vec![request.spec.clone()], ..SolverTask::from_iter(&request.available) };
    let solution = resolvo::Solver.solve(task);
    Ok(solution
        .map_err(|source| CondaError::Solve { spec: request.spec.to_string(), glibc: glibc.to_owned(), source })?
        .records)
}
