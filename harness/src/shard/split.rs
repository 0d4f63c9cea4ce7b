//! Pure: divides packages into shards that cost the same and have few dependencies in common.

use std::collections::{BTreeSet, HashMap};

use fixedbitset::FixedBitSet;

/// Halvings of the range of capacities, which leave it narrower than 1%.
const ROUNDS: usize = 12;

/// What evaluating a package takes, in seconds.
pub struct PackageCosts<'a> {
    pub test: &'a dyn Fn(&str) -> f64,
    pub compile: &'a dyn Fn(&str) -> f64,
}

struct Item<'a> {
    name: &'a str,
    test: f64,
    /// The number and the price of all that it compiles, itself included.
    compiles: Vec<(usize, f64)>,
}

#[derive(Clone, Default)]
struct Share<'a> {
    packages: Vec<&'a str>,
    compiled: FixedBitSet,
    cost: f64,
}

impl Item<'_> {
    fn adds_to(&self, share: &Share<'_>) -> f64 {
        let missing = self.compiles.iter().filter(|(number, _)| !share.compiled.contains(*number));
        self.test + missing.map(|(_, price)| price).sum::<f64>()
    }
}

/// Each of `packages` comes with all that it needs. The first shard starts with `head_start` seconds.
pub fn split(
    packages: &[(String, Vec<&str>)],
    count: usize,
    costs: &PackageCosts<'_>,
    head_start: f64,
) -> Vec<BTreeSet<String>> {
    let mut known = HashMap::new();
    let mut items = Vec::new();
    for (name, needs) in packages {
        let compiles = needs.iter().copied().chain([name.as_str()]).map(|name| {
            let number = known.len();
            *known.entry(name).or_insert_with(|| (number, (costs.compile)(name)))
        });
        items.push(Item { name, test: (costs.test)(name), compiles: compiles.collect() });
    }
    let alone = |item: &Item<'_>| item.adds_to(&Share::default());
    items.sort_by(|a, b| alone(b).total_cmp(&alone(a)));

    // The least capacity at which all fit leaves no shard with room to spare.
    let mut empty = vec![Share::default(); count];
    empty[0].cost = head_start;
    let mut high = 1.0 + head_start + items.iter().map(alone).sum::<f64>();
    let mut best = pack(&items, empty.clone(), f64::INFINITY).expect("there is room for anything");
    let mut low = high / 1e6;
    for _ in 0..ROUNDS {
        let capacity = (low * high).sqrt();
        match pack(&items, empty.clone(), capacity) {
            Some(shares) => (best, high) = (shares, capacity),
            None => low = capacity,
        }
    }
    best.into_iter().map(|share| share.packages.into_iter().map(str::to_owned).collect()).collect()
}

/// Puts each item where it adds the least, among the shares that have room for it or are empty.
fn pack<'a>(items: &[Item<'a>], mut shares: Vec<Share<'a>>, capacity: f64) -> Option<Vec<Share<'a>>> {
    for item in items {
        let offers = shares.iter_mut().map(|share| (item.adds_to(share), share));
        let open = offers.filter(|(added, share)| share.cost == 0.0 || share.cost + added <= capacity);
        let (added, share) = open.min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cost.total_cmp(&b.1.cost)))?;
        share.cost += added;
        share.compiled.extend(item.compiles.iter().map(|(number, _)| *number));
        share.packages.push(item.name);
    }
    Some(shares)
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
        let shards = split(&packages, 4, &PackageCosts { test: &test, compile: &|_| 5.0 }, 0.0);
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
