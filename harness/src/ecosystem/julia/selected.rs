//! The selected packages, and where they come from.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use uuid::Uuid;

use super::registry::{LazyRegistry, RegistryError};
use super::release::Release;
use super::resolve::Overrides;
use super::version::{Version, Versions};
use crate::config::Config;
use crate::host::Host;
use crate::model::SkipReason;

/// The Julia packages that a configuration selects, with the registry and the local packages that they come from.
pub struct Selected<'a> {
    pub host: &'a Host,
    pub config: &'a Config,
    pub registry: LazyRegistry<'a>,
    pub locals: Overrides,
    /// For each of the configuration's variants, the local packages that only it has.
    pub replacements: Vec<Overrides>,
    /// The packages whose tests count lines.
    pub covered: BTreeSet<String>,
    /// In the order of their names.
    pub packages: Vec<Choice>,
    /// The packages of each of the configuration's probes.
    pub probes: Vec<Vec<Choice>>,
}

/// One selected package, with the versions of it that may be evaluated.
#[derive(Debug, Clone)]
pub struct Choice {
    pub name: String,
    /// A standard library has none until there is a Julia to ask.
    pub uuid: Option<Uuid>,
    pub versions: Versions,
    /// Set if it is not to be evaluated on any variant.
    pub skip: Option<SkipReason>,
}

impl Selected<'_> {
    /// The local packages, those of single variants included.
    pub fn all_locals(&self) -> impl Iterator<Item = &Arc<Release>> {
        self.locals.values().chain(self.replacements.iter().flat_map(Overrides::values))
    }

    /// With `past_bounds`: for each of a variant's `own` packages that is a new major version, the release that it follows.
    pub fn predecessors(&self, own: &Overrides) -> Result<HashMap<Uuid, Version>, RegistryError> {
        let mut predecessors = HashMap::new();
        if self.config.packages.past_bounds != Some(true) {
            return Ok(predecessors);
        }
        for (uuid, release) in own {
            let listing = self.registry.if_loaded().and_then(|registry| registry.get(*uuid));
            let published = listing.map(|listing| listing.published()).transpose()?.unwrap_or_default();
            let newest = published.iter().find(|published| !published.yanked).map(|published| published.version);
            let baseline = self.replacements[0].get(uuid).map(|baseline| baseline.version);
            let mut earlier = newest.into_iter().chain(baseline);
            predecessors.extend(earlier.find(|&one| release.version.is_breaking_after(one)).map(|one| (*uuid, one)));
        }
        Ok(predecessors)
    }

    /// The newest version of a package that declares support for all of `julias`.
    pub fn newest(&self, uuid: Uuid, versions: &Versions, julias: &[Version]) -> Result<Option<String>, RegistryError> {
        if let Some(local) = self.all_locals().find(|local| local.uuid == uuid) {
            let fits = versions.contains(&local.version) && julias.iter().all(|julia| local.julia.contains(julia));
            return Ok(fits.then(|| local.label.clone().unwrap_or_default()));
        }
        let Some(listing) = self.registry.get()?.get(uuid) else { return Ok(None) };
        for published in
            listing.published()?.iter().filter(|published| !published.yanked && versions.contains(&published.version))
        {
            if julias.iter().try_fold(true, |all, &julia| Ok(all && listing.runs_on(published, julia)?))? {
                return Ok(Some(published.label.clone()));
            }
        }
        Ok(None)
    }
}
