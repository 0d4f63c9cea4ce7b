//! Who depends on whom, at each package's newest version. It goes by name, since a standard
//! library has dependents without being listed.

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;

use super::{Listing, Registry, RegistryError};

/// From each package to its dependencies, or else to its dependents.
pub struct Edges<'a>(HashMap<&'a str, Vec<&'a str>>);

impl Registry {
    pub fn dependencies(&self) -> Result<Edges<'_>, RegistryError> {
        let needs = Vec::from_iter(self.listings()).into_par_iter().map(|listing| {
            let newest = listing.published()?.iter().find(|published| !published.yanked);
            Ok((&*listing.name, newest.map(|newest| listing.required_by(newest)).transpose()?.unwrap_or_default()))
        });
        needs.collect::<Result<_, _>>().map(Edges)
    }

    pub fn dependents(&self) -> Result<Edges<'_>, RegistryError> {
        let mut dependents: HashMap<&str, Vec<&str>> = HashMap::new();
        for (dependent, needs) in self.dependencies()?.0 {
            needs.into_iter().for_each(|need| dependents.entry(need).or_default().push(dependent));
        }
        Ok(Edges(dependents))
    }
}

impl<'a> Edges<'a> {
    pub fn direct(&self, package: &str) -> &[&'a str] {
        self.0.get(package).map_or(&[], Vec::as_slice)
    }

    /// All that `package` leads to, directly or not.
    pub fn of(&self, package: &str) -> HashSet<&'a str> {
        let mut found = HashSet::new();
        let mut pending: Vec<&str> = vec![package];
        while let Some(package) = pending.pop() {
            for &dependent in self.direct(package) {
                if found.insert(dependent) {
                    pending.push(dependent);
                }
            }
        }
        found.remove(package);
        found
    }

    /// The `count` of `candidates` with the most dependents; of equals, the first by name.
    pub fn top(&self, candidates: Vec<&'a Listing>, count: usize) -> Vec<&'a Listing> {
        let mut ranked: Vec<_> =
            candidates.into_par_iter().map(|listing| (self.of(&listing.name).len(), listing)).collect();
        ranked.sort_by(|(a, first), (b, second)| b.cmp(a).then_with(|| first.name.cmp(&second.name)));
        ranked.into_iter().take(count).map(|(_, listing)| listing).collect()
    }
}
