//! Hands the judge of a large run its packages as cores come free, and resolves them only a batch ahead.

use std::collections::BTreeSet;

use super::budget::seconds_for_packages;
use super::claim_order::{ClaimOrder, Prospects};
use super::driver::Driver;
use super::intake::{self, Intake};
use super::kept_files::{KeptFiles, recall_passes};
use super::working_time;
use crate::config::Config;
use crate::ecosystem::{PlanSubjects, Subjects};
use crate::fault::Fault;
use crate::history::Past;
use crate::host::{Event, Host};
use crate::judge::{OpenSubjects, RunJudge};
use crate::model::{Outcome, Run, SkipReason};
use crate::plan::{Graph, StepId, Target, Work};

/// Batches start at this size and double, so that the first step starts soon.
const FIRST_BATCH: usize = 32;
/// Under a budget, so many results for each core may be waited for at once. More would be left half done at its end.
const MOST_PER_CORE: usize = 8;

/// The packages of a run that has no probes, of which only some have their steps.
pub struct Batches<'a> {
    config: &'a Config,
    plan: PlanSubjects<'a>,
    /// The host of the planner, which is interrupted when a budget ends.
    host: &'a Host,
    size: usize,
    /// All packages in their order, each with the new causes to expect of it.
    packages: Vec<(String, f64)>,
    /// How many of them the judge has. Each has the same place among its subjects.
    planned: usize,
    /// How many of those it has taken up.
    taken_up: usize,
    /// The first steps of those, unless they have ended.
    first_steps: Vec<StepId>,
    kept: Box<KeptFiles>,
}

impl<'a> Batches<'a> {
    /// Each of the `packages` comes with all that it needs. A batch has up to `size` of them.
    pub fn new(
        (config, host): (&'a Config, &'a Host),
        prospects: &Prospects<'_>,
        packages: &[(String, Vec<&str>)],
        plan: PlanSubjects<'a>,
        (size, jobs): (usize, usize),
    ) -> Self {
        let ClaimOrder { places, risks, .. } = prospects.order(packages, jobs);
        let packages =
            places.iter().map(|&place| (packages[place as usize].0.clone(), risks[place as usize])).collect();
        let kept = Box::new(KeptFiles::new(config, &host.store));
        Self { config, plan, host, size, packages, planned: 0, taken_up: 0, first_steps: Vec::new(), kept }
    }

    /// Says whether the judge has anything new to do. `run` has its variants.
    pub fn use_core(
        &mut self,
        judge: &mut RunJudge<'_>,
        driver: &mut Driver<'_>,
        (past, run): (&Past, &Run),
    ) -> Result<bool, Fault> {
        self.kept.trim(judge, driver);
        if self.taken_up == self.packages.len() || self.host.is_interrupted() || self.is_too_late(driver) {
            return Ok(judge.expect_no_more() || (driver.is_idle() && judge.close()));
        }
        // A core is also free while memory is short, or while all wait for one dependency.
        self.first_steps.retain(|&step| driver.steps.get(step).is_none());
        let ahead = if self.config.run.budget.is_some() { 0 } else { self.size };
        if self.first_steps.len() >= ahead.max(MOST_PER_CORE * driver.jobs(self.config)) && !driver.is_idle() {
            return Ok(false);
        }
        if self.taken_up == self.planned {
            match self.plan_batch(judge, driver) {
                Err(_) if self.host.is_interrupted() => return Ok(true),
                planned => planned?,
            }
            intake::recall(self.config, judge, driver.fresh, (past, run));
        }
        self.first_steps.extend(judge.needed(self.taken_up, &driver.steps).filter_map(Target::first_step));
        judge.take_up([self.taken_up]);
        self.taken_up += 1;
        Ok(true)
    }

    /// How many rows the judge knows nothing of.
    pub fn unplanned_rows(&self) -> usize {
        (self.packages.len() - self.planned) * self.config.variants.len()
    }

    /// What the judge has taken up so far, and what each package that it will have is worth.
    pub fn intake(&self) -> Intake {
        Intake::without_admission((0..self.taken_up).collect(), self.packages.iter().map(|(_, risk)| *risk))
    }

    /// Gives the judge the packages that were never planned, so that they get the rows of all `open` subjects.
    pub fn add_the_rest(&self, judge: &mut RunJudge<'_>, open: OpenSubjects) {
        let work = match open {
            OpenSubjects::OverBudget => Work::Decided(Outcome::Skip(SkipReason::OverBudget)),
            OpenSubjects::Omitted | OpenSubjects::Interrupted => Work::Unplanned,
        };
        for (name, _) in &self.packages[self.planned..] {
            judge.add(
                (0..self.config.variants.len()).map(|variant| Target::bare(name, variant, work.clone())).collect(),
            );
        }
    }

    /// Brings back the dropped sources of packages whose steps are to be run again.
    pub fn restore_sources(&self, names: &BTreeSet<&str>) -> Result<(), Fault> {
        match (self.plan)(Subjects::Packages(names), &mut Graph::default()) {
            Err(_) if self.host.is_interrupted() => Ok(()),
            planned => planned.map(drop),
        }
    }

    fn plan_batch(&mut self, judge: &mut RunJudge<'_>, driver: &mut Driver<'_>) -> Result<(), Fault> {
        let (first, all) = (self.planned, self.packages.len());
        let batch = &self.packages[first..all.min(first + self.size.min(first.max(FIRST_BATCH)))];
        let progress = format!("resolving packages {} to {} of {all}", first + 1, first + batch.len());
        driver.host.tell(Event::Detail(&progress));
        let names = BTreeSet::from_iter(batch.iter().map(|(name, _)| name.as_str()));
        let mut targets = (self.plan)(Subjects::Packages(&names), &mut driver.steps.graph)?;
        recall_passes(&mut targets, driver)?;
        for (subject, (name, _)) in (first..).zip(batch) {
            let mut own = Vec::from_iter(targets.extract_if(.., |target| target.name == *name));
            self.kept.hold(subject, &mut own, &driver.steps);
            judge.add(own);
        }
        self.planned += batch.len();
        Ok(())
    }

    /// The end of a budget is kept for the reruns of the last packages.
    fn is_too_late(&self, driver: &Driver<'_>) -> bool {
        self.config.run.budget.zip(driver.deadline).is_some_and(|(budget, deadline)| {
            let kept = working_time(budget.0).as_secs_f64() - seconds_for_packages(budget.0, 0.0);
            driver.now().as_secs_f64() >= deadline.as_secs_f64() - kept
        })
    }
}
