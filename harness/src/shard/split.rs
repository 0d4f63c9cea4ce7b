//! Pure: divides packages into shards that cost the same and have few dependencies in common.

use std::collections::{BTreeSet, HashSet};

/// What evaluating a package takes, in seconds.
pub struct Prices<'a> {
    pub test: &'a dyn Fn(&str) -> f64,
    pub precompile: &'a dyn Fn(&str) -> f64,
}

#[derive(Clone, Default)]
struct Share<'a> {
    packages: BTreeSet<String>,
    compiled: HashSet<&'a str>,
    cost: f64,
}

/// Each of `packages` comes with all that it needs. The first shard starts with `head_start` seconds.
pub fn split(
    packages: &[(String, Vec<&str>)],
    count: usize,
    prices: &Prices<'_>,
    head_start: f64,
) -> Vec<BTreeSet<String>> {
    let compiles = |share: &Share<'_>, (name, needs): &(String, Vec<&str>)| -> f64 {
        let all = needs.iter().copied().chain([name.as_str()]);
        all.filter(|name| !share.compiled.contains(name)).map(prices.precompile).sum()
    };
    let alone = |package: &(String, Vec<&str>)| (prices.test)(&package.0) + compiles(&Share::default(), package);
    let mut queue = Vec::from_iter(packages.iter().map(|package| (alone(package), package)));
    queue.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut left: f64 = packages.iter().map(|(name, _)| (prices.test)(name)).sum();
    let mut shares = vec![Share::default(); count];
    shares[0].cost = head_start;
    for (_, package @ (name, needs)) in queue {
        left -= (prices.test)(name);
        // A shard may run ahead to keep relatives together, by no more than the rest can make up.
        let limit =
            shares.iter().map(|share| share.cost).fold(f64::INFINITY, f64::min) + left.max(0.0) / (2 * count) as f64;
        let open = shares.iter_mut().filter(|share| share.cost <= limit).map(|share| (compiles(share, package), share));
        let best = open.min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cost.total_cmp(&b.1.cost)));
        let (compiling, share) = best.expect("the cheapest shard is within the limit");
        share.cost += compiling + (prices.test)(name);
        share.compiled.extend(needs.iter().copied().chain([name.as_str()]));
        share.packages.insert(name.clone());
    }
    shares.into_iter().map(|share| share.packages).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn families_stay_together_and_shards_cost_the_same() {
        let libraries: Vec<Vec<String>> =
            (0..4).map(|family| (0..30).map(|n| format!("Library{family}-{n}")).collect()).collect();
        let package =
            |number: usize| (format!("P{number}"), Vec::from_iter(libraries[number / 100].iter().map(String::as_str)));
        let packages: Vec<_> = (0..400).map(package).collect();
        let test = |name: &str| if name.ends_with('7') { 300.0 } else { 30.0 };
        let shards = split(&packages, 4, &Prices { test: &test, precompile: &|_| 5.0 }, 0.0);
        assert_eq!(BTreeSet::from_iter(shards.iter().flatten()).len(), shards.iter().map(BTreeSet::len).sum::<usize>());
        assert_eq!(shards.iter().flatten().count(), 400);

        let families = |shard: &BTreeSet<String>| {
            BTreeSet::from_iter(shard.iter().map(|name| name[1..].parse::<usize>().unwrap() / 100)).len()
        };
        assert!(shards.iter().map(families).sum::<usize>() <= 8, "taking turns would give 16");
        let costs = Vec::from_iter(
            shards
                .iter()
                .map(|shard| shard.iter().map(|name| test(name) + 5.0).sum::<f64>() + 150.0 * families(shard) as f64),
        );
        assert!(costs.iter().all(|cost| (cost / costs[0] - 1.0).abs() < 0.05), "{costs:?}");
    }
}
