//! `Cargo.lock`.

use std::collections::{BTreeSet, HashMap};

use semver::Version;
use serde::{Deserialize, Serialize};

/// A parsed `Cargo.lock`: the exact version of every crate in a dependency graph.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Lock {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<u32>,
    #[serde(default, rename = "package")]
    pub packages: Vec<Locked>,
    /// Where the first format has its checksums.
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<toml::Table>,
}

/// One `[[package]]` entry of a `Cargo.lock`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Locked {
    pub name: String,
    pub version: Version,
    /// A local crate has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checksum: Option<String>,
    /// Each is a name, and as much of a version and a source as tells it from the others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    dependencies: Vec<String>,
}

impl Lock {
    pub fn text(&self) -> String {
        toml::to_string(self).expect("a lock is plain data")
    }

    /// With only the packages at `places`. cargo overlooks references to the others.
    pub fn part(&self, places: &BTreeSet<usize>) -> Self {
        let packages = places.iter().map(|&place| self.packages[place].clone()).collect();
        Self { version: self.version, packages, metadata: self.metadata.clone() }
    }

    /// For each package, the places of those that it lists, for any platform.
    pub fn edges(&self) -> Vec<Vec<usize>> {
        let mut named: HashMap<&str, Vec<usize>> = HashMap::new();
        for (place, package) in self.packages.iter().enumerate() {
            named.entry(&package.name).or_default().push(place);
        }
        let find = |reference: &String| {
            let mut words = reference.split(' ');
            let (name, version, source) = (words.next()?, words.next(), words.next());
            let alike = named.get(name)?.iter().copied();
            let alike =
                alike.filter(|&place| version.is_none_or(|text| self.packages[place].version.to_string() == text));
            alike.max_by_key(|&place| match (&self.packages[place].source, source) {
                (Some(own), Some(wanted)) => own.starts_with(wanted.trim_matches(['(', ')'])),
                (own, wanted) => own.is_none() && wanted.is_none(),
            })
        };
        self.packages.iter().map(|package| package.dependencies.iter().filter_map(find).collect()).collect()
    }

    /// The names of all that the package at `place` needs, given the [`Self::edges`].
    pub fn below(&self, edges: &[Vec<usize>], place: usize) -> BTreeSet<String> {
        let (mut found, mut pending) = (BTreeSet::new(), vec![place]);
        while let Some(place) = pending.pop() {
            pending.extend(edges[place].iter().filter(|&&next| found.insert(next)));
        }
        found.into_iter().map(|place| self.packages[place].name.clone()).collect()
    }

    /// Makes cargo choose `pin` wherever the bounds allow it.
    pub fn prefer(&mut self, pin: &Locked) {
        if !self.packages.iter().any(|other| other.name == pin.name && other.version == pin.version) {
            self.release(&pin.name, &pin.version);
            self.admit(pin);
        }
    }

    /// Lets cargo choose `entry` even if it has been yanked.
    pub fn admit(&mut self, entry: &Locked) {
        let is_it =
            |one: &Locked| (&one.name, &one.version, &one.source) == (&entry.name, &entry.version, &entry.source);
        if !self.packages.iter().any(is_it) {
            self.packages.push(Locked { dependencies: Vec::new(), ..entry.clone() });
        }
    }

    /// Forgets the published versions of a crate whose place `version` could take.
    pub fn release(&mut self, name: &str, version: &Version) {
        let line = |version: &Version| (version.major, (version.major == 0).then_some(version.minor));
        self.packages.retain(|one| one.name != name || one.index().is_none() || line(&one.version) != line(version));
    }
}

impl Locked {
    pub fn new(name: &str, version: Version, source: Option<String>) -> Self {
        Self { name: name.to_owned(), version, source, checksum: None, dependencies: Vec::new() }
    }

    /// The address of its registry's index, as a manifest gives it.
    pub fn index(&self) -> Option<&str> {
        let source = self.source.as_deref()?;
        source.strip_prefix("registry+").or(source.starts_with("sparse+").then_some(source))
    }

    pub fn has_credential(&self) -> bool {
        self.source.as_ref().is_some_and(|source| regex!("https?://[^/]*@").is_match(source))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_means_the_version_and_the_source_that_it_names() {
        let lock: Lock = toml::from_str(
            r#"package = [
                { name = "top", version = "1.0.0", dependencies = ["twin 1.0.0", "twin 2.0.0 (git+x)"] },
                { name = "twin", version = "1.0.0", dependencies = ["leaf"] },
                { name = "twin", version = "1.0.0", source = "registry+y" },
                { name = "twin", version = "2.0.0", source = "git+x#abc" },
                { name = "twin", version = "2.0.0", source = "registry+y" },
                { name = "leaf", version = "0.1.0" }]"#,
        )
        .unwrap();
        assert_eq!(lock.edges()[..2], [vec![1, 3], vec![5]]);
        assert_eq!(Vec::from_iter(lock.below(&lock.edges(), 0)), ["leaf", "twin"]);
    }
}
