//! Hands a shard's judge one package after another, each as it is claimed from the list that all shards share.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::claim_order::{ClaimOrder, Prospects};
use super::driver::Driver;
use crate::ecosystem::{PlanSubjects, Subjects};
use crate::fault::Fault;
use crate::judge::RunJudge;
use crate::model::{Key, Outcome, Run, Selected};
use crate::plan::{StepId, Target};
use crate::store::WorkList;

/// How long a shard that could claim nothing waits before it asks again.
const PAUSE: Duration = Duration::from_secs(3);
/// While its packages wait for dependencies, a shard takes up to so many tests for each core.
const MOST_PER_CORE: usize = 4;
/// Beyond one for each core, they may be this much of its part of the unclaimed work.
const AHEAD: f64 = 0.05;
/// After this many harness errors in a row, a shard leaves the rest to the others.
const GIVE_UP_AFTER: usize = 8;

/// A shard's part in a run whose shards claim their work. The items of the list are the packages, and then all probes as one.
pub struct Claims<'a> {
    list: WorkList,
    plan: PlanSubjects<'a>,
    names: Vec<String>,
    has_probes: bool,
    /// By item.
    seconds: Vec<f64>,
    shards: usize,
    /// The first steps of its subjects that have not ended.
    first_steps: Vec<StepId>,
    next_try: Duration,
    /// On how many results the harness has failed, since the last that it has had.
    errors_in_a_row: usize,
}

impl<'a> Claims<'a> {
    /// `None` unless the configuration is that of a shard that claims its work. `run` has its variants.
    pub fn join(
        prospects: &Prospects<'_>,
        packages: &[(String, Vec<&str>)],
        plan: PlanSubjects<'a>,
        driver: &Driver<'_>,
        run: &Run,
    ) -> Option<Self> {
        let config = prospects.config;
        let ((shard, own), remote) = (config.share.as_ref()?, driver.host.store.remote().map(Arc::clone)?);
        let ClaimOrder { mut places, mut seconds, .. } = prospects.order(packages, shard.count * driver.jobs(config));
        let names = Vec::from_iter(packages.iter().map(|(name, _)| name.clone()));
        let mut share =
            BTreeSet::from_iter((0..).zip(&names).filter(|(_, name)| own.contains(*name)).map(|(item, _)| item));
        let (probes, has_probes) = (names.len() as u32, !config.probes.is_empty());
        if has_probes {
            places.insert(0, probes);
            seconds.push(0.0);
            share.extend((shard.index == 1).then_some(probes));
        }
        let compilers = Vec::from_iter(run.variants.iter().map(|variant| (&variant.version, &variant.commit)));
        let id =
            Key::of("work list").with(&shard.split).with(&shard.count).with(&names).with(&has_probes).with(&compilers);
        let list = WorkList::join(&remote, id.finish(), shard.index, places, share);
        let (first_steps, next_try) = (Vec::new(), Duration::ZERO);
        Some(Self {
            list,
            plan,
            names,
            has_probes,
            seconds,
            shards: shard.count,
            first_steps,
            next_try,
            errors_in_a_row: 0,
        })
    }

    /// What all shards together must have evaluated.
    pub fn selected(&self) -> Selected {
        Selected { packages: self.names.len(), has_probes: self.has_probes }
    }

    /// Says whether the judge has anything new to do.
    pub fn use_core(&mut self, judge: &mut RunJudge<'_>, driver: &mut Driver<'_>, jobs: usize) -> Result<bool, Fault> {
        for step in Vec::from_iter(self.first_steps.extract_if(.., |step| driver.steps.get(*step).is_some())) {
            self.count(&driver.steps.outcome(step));
        }
        if judge.is_closed() || driver.now() < self.next_try || !self.has_room(driver, jobs) {
            return Ok(false);
        }
        // A broken machine ends its packages faster than any other, and would get them all.
        if self.errors_in_a_row >= GIVE_UP_AFTER {
            self.errors_in_a_row = 0;
            if self.list.may_give_up(self.shards) {
                judge.expect_no_more();
                return Ok(judge.close());
            }
        }
        let Some(item) = self.list.claim() else {
            if judge.expect_no_more() {
                return Ok(true);
            }
            if driver.is_idle() && self.list.is_over() {
                return Ok(judge.close());
            }
            self.next_try = driver.now() + PAUSE;
            return Ok(false);
        };
        let subjects = self.names.get(item as usize).map_or(Subjects::Probes, |name| Subjects::Package(name));
        let targets = match (self.plan)(subjects, &mut driver.steps.graph) {
            Err(_) if driver.host.is_interrupted() => return Ok(false),
            planned => planned?,
        };
        for target in targets.iter().filter(|target| target.step().is_none()) {
            self.count(&target.outcome(&driver.steps));
        }
        let added = judge.add(targets);
        self.first_steps.extend(
            added.clone().flat_map(|subject| judge.needed(subject, &driver.steps).filter_map(Target::first_step)),
        );
        judge.take_up(added);
        Ok(true)
    }

    /// When to call [`Self::use_core`] again, even if no step has ended.
    pub fn next_try(&self) -> Duration {
        self.next_try
    }

    /// For a `run` that has been written. Unless it is complete, the other shards take over its packages.
    pub fn finish(self, run: &Run) {
        if run.complete {
            self.list.finish();
        }
    }

    fn count(&mut self, outcome: &Outcome) {
        match outcome {
            Outcome::Error(_) => self.errors_in_a_row += 1,
            Outcome::Skip(_) => {}
            _ => self.errors_in_a_row = 0,
        }
    }

    /// What a shard has claimed, no other can run, however idle it is.
    fn has_room(&self, driver: &Driver<'_>, jobs: usize) -> bool {
        if self.first_steps.len() < jobs || driver.is_idle() {
            return true;
        }
        let unclaimed = || self.list.unclaimed().iter().map(|&item| self.seconds[item as usize]).sum::<f64>();
        let waiting = || self.first_steps.iter().skip(jobs).map(|&step| driver.expected_seconds(step)).sum::<f64>();
        self.first_steps.len() < MOST_PER_CORE * jobs && waiting() < AHEAD * unclaimed() / self.shards as f64
    }
}
