//! conda-forge's builds, solved and installed in this process.

mod channel;
mod link;
mod package;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use fs_err as fs;
use rattler_conda_types::{
    GenericVirtualPackage, MatchSpec, Matches, PackageName, PackageRecord, ParseStrictness, RepoDataRecord,
};
use rattler_solve::{SolverImpl, SolverTask, resolvo};

use super::{Located, NoToolchain, PREFIX, Provider, Unpacked};
use crate::config::Variant;
use crate::fault::Fault;
use crate::host::Host;
use crate::model::{Key, Limits};
use crate::sandbox::{Container, ImageId};
use crate::store::EntryKind;

/// That of the Debian release which our image starts from.
const LIKELY_GLIBC: &str = "2.36";

#[derive(Debug, thiserror::Error)]
enum CondaError {
    #[error("cannot solve for {spec} on an image with glibc {glibc}")]
    Solve { spec: String, glibc: String, source: rattler_solve::SolveError },
    #[error("cannot install {package}")]
    Install { package: String, source: std::io::Error },
    #[error("conda-forge's builds need an image with glibc, and this one said: {0}")]
    NoGlibc(String),
}

/// The records that each mirror has for one compiler, which are read once for all variants.
#[derive(Default)]
pub struct Channels(Mutex<HashMap<Option<String>, Arc<[RepoDataRecord]>>>);

impl Channels {
    fn records(&self, host: &Host, package: &str, mirror: Option<&str>) -> Result<Arc<[RepoDataRecord]>, Fault> {
        let (mut known, name) = (self.0.lock().expect("no thread panics with the lock"), mirror.map(String::from));
        if !known.contains_key(&name) {
            known.insert(name.clone(), channel::records(host, package, mirror)?.into());
        }
        Ok(Arc::clone(&known[&name]))
    }
}

/// A compiler to install from conda-forge, with the package records to solve it against.
pub struct Request {
    /// Under which the solution is remembered, so that the same request gives the same compiler
    /// from then on, and with no network.
    key: Key,
    spec: MatchSpec,
    available: Arc<[RepoDataRecord]>,
}

impl Provider<'_> {
    pub(super) fn locate_conda(
        &self,
        variant: &Variant,
        version: &str,
        mirror: Option<&str>,
    ) -> Result<Located, NoToolchain> {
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
        let available = self.channels.records(self.host, package, mirror)?;
        if !available.iter().any(|record| spec.matches(&record.package_record)) {
            let newest: Vec<_> =
                versions_among(&available, package).iter().rev().take(30).map(ToString::to_string).collect();
            let mistake = variant.source.mistake(format!("conda-forge has no {package} {version}"));
            return Err(mistake.help(format!("it has {}", newest.join(", "))).into());
        }
        Ok(Located::Conda(Box::new(Request { key, spec, available })))
    }

    /// Fills the cache while the image, whose glibc has a say in the solution, is not there to be asked.
    pub(super) fn download_likely_packages(&self, request: &Request) -> Result<(), Fault> {
        let Ok(records) = self.solve(request, LIKELY_GLIBC) else { return Ok(()) };
        self.host.announce(&format!("Downloading {} ({} packages)", request.spec, records.len()));
        package::unpacked(self.host, &records, self.compiler.info().is_unused_conda_file).map(drop)
    }

    pub(super) fn install_conda(&self, request: &Request, image: &ImageId) -> Result<Unpacked, NoToolchain> {
        let records = self.solve(request, &self.glibc(image)?).map_err(NoToolchain::Unusable)?;
        let contents: BTreeSet<_> = records
            .iter()
            .map(|record| (record.identifier.to_string(), record.package_record.sha256.map(hex::encode)))
            .collect();
        let id = Key::of("conda").with(&contents).finish();
        let entry = self.once(EntryKind::Toolchains, id, true, |draft| {
            self.host.announce(&format!("Installing {} ({} packages)", request.spec, records.len()));
            fs::create_dir(draft.data())?;
            let skip = self.compiler.info().is_unused_conda_file;
            for (record, folder) in records.iter().zip(package::unpacked(self.host, &records, skip)?) {
                link::link(&folder, &draft.data(), PREFIX, &skip)
                    .map_err(|source| CondaError::Install { package: record.identifier.to_string(), source })?;
            }
            Ok(crate::store::open_up(&draft.data())?)
        })?;
        self.host.store.share_note(request.key, id)?;
        Ok(Unpacked::at(id, entry.data()))
    }

    fn glibc(&self, image: &ImageId) -> Result<String, Fault> {
        let (_, said) = self.ask(&Container::new(image, Limits::default(), ["getconf", "GNU_LIBC_VERSION"]))?;
        Ok(said.strip_prefix("glibc ").ok_or_else(|| CondaError::NoGlibc(said.clone()))?.to_owned())
    }

    /// The packages to install, each after those that it needs.
    fn solve(&self, request: &Request, glibc: &str) -> Result<Vec<RepoDataRecord>, Fault> {
        let mut virtual_packages = Vec::new();
        // The kernel's version only rules out machines far older than any that runs Docker.
        for (name, version) in [("__glibc", glibc), ("__unix", "0"), ("__linux", "5")] {
            virtual_packages.push(GenericVirtualPackage {
                name: PackageName::new_unchecked(name),
                version: version.parse()?,
                build_string: "0".parse()?,
            });
        }
        let specs = vec![request.spec.clone()];
        let task = SolverTask { virtual_packages, specs, ..SolverTask::from_iter([&*request.available]) };
        let solution = resolvo::Solver.solve(task).map_err(|source| CondaError::Solve {
            spec: request.spec.to_string(),
            glibc: glibc.to_owned(),
            source,
        })?;
        let mut records = PackageRecord::sort_topologically(solution.records);
        let unused = self.compiler.info().unused_conda_packages;
        records.retain(|record| !unused.iter().any(|start| name_of(record).starts_with(start)));
        Ok(records)
    }
}

/// Oldest first.
pub fn versions(host: &Host, package: &str, mirror: Option<&str>) -> Result<Vec<semver::Version>, Fault> {
    Ok(versions_among(&channel::records(host, package, mirror)?, package))
}

fn versions_among(records: &[RepoDataRecord], package: &str) -> Vec<semver::Version> {
    let own = records.iter().filter(|record| name_of(record) == package);
    let versions = own.filter_map(|record| record.package_record.version.as_str().parse().ok());
    Vec::from_iter(BTreeSet::from_iter(versions))
}

fn name_of(record: &RepoDataRecord) -> &str {
    record.package_record.name.as_normalized()
}
