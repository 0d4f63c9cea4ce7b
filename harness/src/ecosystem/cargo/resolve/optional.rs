//! Finds the features through which a crate uses its optional dependencies.

use std::collections::{BTreeMap, BTreeSet};

use crate::ecosystem::cargo::tool::Package;

type Features = BTreeMap<String, Vec<String>>;

/// For each crate that `package` may depend on but does not with the features `on`: the features to turn on.
pub fn unused(package: &Package, on: &[String]) -> BTreeMap<String, BTreeSet<String>> {
    let mut unused: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for dependency in package.dependencies.iter().filter(|one| one.optional) {
        let wanted = features_for(&package.features, dependency.rename.as_ref().unwrap_or(&dependency.name), on);
        if !wanted.is_empty() {
            unused.entry(dependency.name.clone()).or_default().extend(wanted);
        }
    }
    unused
}

/// The smallest feature that turns on the dependency `key`. The code that uses it often depends on another, such as
/// `serde1 = ["serde"]`, so those that list it and are named after it come too.
fn features_for(features: &Features, key: &str, on: &[String]) -> BTreeSet<String> {
    let enables =
        |entry: &String| entry.strip_prefix("dep:").or(entry.split_once('/').map(|(owner, _)| owner)) == Some(key);
    let enabling = Vec::from_iter(features.iter().filter(|(_, entries)| entries.iter().any(enables)));
    if enabling.iter().any(|(name, _)| on.contains(name)) {
        return BTreeSet::new();
    }
    let plain = |name: &str| name.replace('_', "-");
    let smallest = enabling.iter().min_by_key(|(name, entries)| (*name != key, entries.len())).map(|(name, _)| *name);
    let named_after = features.iter().filter(|(name, entries)| {
        plain(name).contains(&plain(key)) && entries.iter().any(|entry| entry == key || enables(entry))
    });
    let only_it = features.iter().filter(|(_, entries)| entries[..] == [key]);
    smallest.into_iter().chain(named_after.chain(only_it).map(|(name, _)| name)).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn turned_on(features: &str, on: &[&str]) -> Vec<String> {
        let on = Vec::from_iter(on.iter().map(ToString::to_string));
        features_for(&toml::from_str(features).unwrap(), "big_num", &on).into_iter().collect()
    }

    #[test]
    fn the_features_are_those_that_are_about_the_dependency() {
        let implicit = "big_num = ['dep:big_num']\nfull = ['big_num', 'nightly']\nwith-big-num = ['big_num', 'std']";
        assert_eq!(turned_on(implicit, &["std"]), ["big_num", "with-big-num"]);
        assert_eq!(turned_on(implicit, &["big_num"]), [""; 0]);
        assert_eq!(turned_on("big_num = ['dep:big_num']\nlarge = ['big_num']", &[]), ["big_num", "large"]);

        let explicit = "all = ['dep:big_num', 'dep:other']\nlarge = ['dep:big_num']\nstd = ['big_num?/std']";
        assert_eq!(turned_on(explicit, &["std"]), ["large"]);
        assert_eq!(turned_on("large = ['big_num/std']", &[]), ["large"]);
    }
}
