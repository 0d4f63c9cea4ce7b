//! One evaluation on several machines: each takes a shard, and their runs are merged.

mod frozen;
mod merge;
mod overlap;
mod slurm;
mod split;

use std::collections::BTreeSet;
use std::str::FromStr;

use crate::config::Config;
use crate::ecosystem::{self, Selection};
use crate::evaluate;
use crate::fault::Fault;
use crate::host::Host;
use crate::model::{Key, Shard};
use crate::plan::StepKind;
use crate::schedule::Costs;
use crate::store::StepCosts;
pub use frozen::Frozen;
pub use merge::merge;
pub use slurm::{Submission, submit};
use split::PackageCosts;

pub const MOST_SHARDS: usize = 10_000;

/// `I/N`, where `I` counts from 1.
#[derive(Debug, Clone, Copy)]
pub struct Part {
    pub index: usize,
    pub count: usize,
}

impl FromStr for Part {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let part = text
            .split_once('/')
            .and_then(|(index, count)| Some(Self { index: index.parse().ok()?, count: count.parse().ok()? }));
        part.filter(|part| (1..=part.count).contains(&part.index) && part.count <= MOST_SHARDS)
            .ok_or_else(|| format!("a shard is I/N, with I from 1 to N and N up to {MOST_SHARDS}, such as 2/4"))
    }
}

/// Narrows `config` to one shard, by nothing but itself and the registry.
pub fn take(host: &Host, config: &mut Config, part: Part) -> Result<(), Fault> {
    let selection = evaluate::select(host, config)?;
    let shares = divide(config, &*selection, part.count, StepCosts::new())?;
    let versions = Vec::from_iter(selection.outline(&[None])?.into_iter().map(|outline| outline.versions));
    let id = Key::of("split").with(&config.identity).with(&shares).with(&versions).finish();
    drop(selection);
    narrow(config, part, id, &shares);
    Ok(())
}

fn divide(
    config: &Config,
    selection: &dyn Selection,
    count: usize,
    costs: StepCosts,
) -> Result<Vec<BTreeSet<String>>, Fault> {
    let costs = Costs::new(costs);
    let cost = |kind, name: &str| costs.seconds_of(kind, name).0;
    let compiling = ecosystem::of(config)?.info().compiling;
    let costs = PackageCosts { test: &|name| cost(StepKind::Test, name), compile: &|name| cost(compiling, name) };
    let processes = f64::from(1 + config.performance.processes.0 / 2);
    let probes = config.probes.iter().map(|probe| processes * cost(StepKind::Probe, &probe.name)).sum();
    Ok(split::split(&selection.closures()?, count, &costs, probes))
}

/// In the fixed split, the first shard has all probes, since their timings are judged together.
pub fn narrow(config: &mut Config, Part { index, count }: Part, split: Key, shares: &[BTreeSet<String>]) {
    let has_all = config.claims_work;
    config.keep_probes(|_| has_all || index == 1);
    let shard = Shard { index, count, split, series: config.series, measured_by: Vec::new(), selected: None };
    config.share = Some((shard, shares[index - 1].clone()));
}
