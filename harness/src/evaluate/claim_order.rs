//! The order in which shards claim packages: by risk, except that a long one starts early enough not to end last.
//!
//! It goes by names, since a package gets its steps only when it is claimed.

use std::collections::HashMap;

use super::order::{Candidate, order};
use super::relations::relations;
use crate::config::{Config, Goal};
use crate::history::Past;
use crate::plan::StepKind;
use crate::schedule::Costs;

/// A package starts this many times its length before the end, which leaves time for the reruns that confirm a difference.
const EARLY_START: f64 = 8.0;
/// The same for one that has passed. It may fail by chance, and telling that takes many more reruns.
const EARLY_START_AFTER_A_PASS: f64 = 16.0;

/// Packages in their order, and what each is expected to take.
pub struct ClaimOrder {
    /// Places among the packages.
    pub places: Vec<u32>,
    /// By place: the work that it adds to those before it.
    pub seconds: Vec<f64>,
    /// By place: the new causes to expect of it.
    pub risks: Vec<f64>,
}

/// What an order is made from.
pub struct Prospects<'a> {
    pub config: &'a Config,
    pub past: &'a Past,
    pub costs: &'a Costs,
    pub compiling: StepKind,
    pub started: &'a str,
}

impl Prospects<'_> {
    /// Each of the `packages` comes with all that it needs. All shards together run so many `jobs` at once.
    pub fn order(&self, packages: &[(String, Vec<&str>)], jobs: usize) -> ClaimOrder {
        let Self { config, past, costs, compiling, started } = *self;
        let relations = relations(packages.iter().map(|(name, needs)| (name.as_str(), needs.iter().copied())));
        let sides = (config.variants.len() - usize::from(config.runs_baseline_on_failure())) as f64;
        let chains = self.chains(packages);
        let (mut parts, mut part_seconds) = (HashMap::new(), Vec::new());
        let (mut candidates, mut lengths, mut risks) = (Vec::new(), Vec::new(), Vec::new());
        for (name, needs) in packages {
            let own = if config.packages.goal == Goal::Test { costs.seconds_of(StepKind::Test, name).0 } else { 0.0 };
            let prospect = past.prospect((name, None), own, relations[name], started);
            let parts = needs.iter().copied().chain([name.as_str()]).map(|need| {
                *parts.entry(need).or_insert_with(|| {
                    part_seconds.push(sides * costs.seconds_of(compiling, need).0);
                    part_seconds.len() as u32 - 1
                })
            });
            let seconds = sides * own * prospect.runs;
            candidates.push(Candidate { value: prospect.value, parts: parts.collect(), seconds, is_first: false });
            risks.push(prospect.risk);
            let early_start = if prospect.is_failing { EARLY_START } else { EARLY_START_AFTER_A_PASS };
            lengths.push(chains[name.as_str()] + early_start * own);
        }

        let (mut seconds, mut starts, mut work) = (vec![0.0; packages.len()], vec![0.0; packages.len()], 0.0);
        for turn in order(&candidates, &part_seconds) {
            let compiled: f64 = turn.new_parts.iter().map(|&part| part_seconds[part as usize]).sum();
            (seconds[turn.candidate], starts[turn.candidate]) =
                (candidates[turn.candidate].seconds + compiled, work / jobs as f64);
            work += seconds[turn.candidate];
        }
        // A run with a budget does not get to the end of its order.
        let end = if config.run.budget.is_some() { f64::INFINITY } else { work / jobs as f64 };
        let start = |&place: &u32| starts[place as usize].min(end - lengths[place as usize]);
        let mut places = Vec::from_iter(0..packages.len() as u32);
        places.sort_by(|a, b| start(a).total_cmp(&start(b)));
        ClaimOrder { places, seconds, risks }
    }

    /// For each package, the longest chain of compilations that ends with its own.
    fn chains<'p>(&self, packages: &'p [(String, Vec<&str>)]) -> HashMap<&'p str, f64> {
        let compile = |name: &str| self.costs.seconds_of(self.compiling, name).0;
        let (mut sorted, mut chains) = (Vec::from_iter(packages), HashMap::new());
        // A package needs more than any that it needs.
        sorted.sort_by_key(|(_, needs)| needs.len());
        for (name, needs) in sorted {
            let below = needs.iter().map(|need| chains.get(need).copied().unwrap_or_else(|| compile(need)));
            chains.insert(name.as_str(), below.fold(0.0, f64::max) + compile(name));
        }
        chains
    }
}
