//! Spares the search where there is nothing to search for.

use std::collections::btree_map::Entry;

use super::{EXTENSIONS, RegistryError, Search, Solution};
use crate::ecosystem::julia::version;

impl Search<'_> {
    /// The first choice of each package, if those all fit together, as they nearly always do for a
    /// second variant. The search would choose just the same.
    pub(super) fn guess(&self) -> Result<Option<Solution>, RegistryError> {
        let (wanted, julia, any) = (self.request.wanted, self.julia(), version::any());
        let mut solution = Solution::new();
        let mut pending: Vec<_> = wanted.iter().filter(|one| one.is_required(julia)).map(|one| one.uuid).collect();
        while let Some(uuid) = pending.pop() {
            let Entry::Vacant(slot) = solution.entry(uuid) else { continue };
            let range = wanted.iter().find(|one| one.uuid == uuid && one.is_required(julia));
            let Some(release) = self.best(uuid, range.map_or(&any, |one| &one.versions))? else { return Ok(None) };
            pending.extend(slot.insert(release).required(julia).map(|one| one.uuid));
        }
        let bounds = wanted.iter().chain(solution.values().flat_map(|release| &release.dependencies));
        let fits = bounds
            .filter(|one| one.is_required(julia) || julia >= EXTENSIONS)
            .all(|one| solution.get(&one.uuid).is_none_or(|release| one.versions.contains(&release.version)));
        Ok(fits.then_some(solution))
    }
}
