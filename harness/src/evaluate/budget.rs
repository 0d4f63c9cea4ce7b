//! Chooses, whenever a core is free, the next package that is expected to end within the budget.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use super::driver::Driver;
use super::priorities::Ordered;
use crate::plan::StepId;

/// The share of the budget that is kept for the baselines and the reruns of the last packages.
const RESERVE: f64 = 0.02;
/// The share of the budget after which what fits is worked out anew.
const PLANNING_INTERVAL: f64 = 0.01;
/// A long package is started early only if it is among those that fill this share of the time left.
const SURE_SHARE: f64 = 0.7;
/// It then starts this many times its length before the end.
const EARLY_START: f64 = 2.0;

/// The part of `budget` in which steps can run. The rest is for stopping them and writing the report.
pub fn working_time(budget: Duration) -> Duration {
    budget.saturating_sub(Duration::from_millis(750) + (budget / 400).min(Duration::from_secs(45)))
}

/// The part of `budget` by which first results are to be in, if measurements take `timing` seconds after them.
pub fn seconds_for_packages(budget: Duration, timing: f64) -> f64 {
    working_time(budget).as_secs_f64() - RESERVE * budget.as_secs_f64() - time_for_timing(budget, timing).as_secs_f64()
}

/// The part of `budget` that is kept for measurements which are expected to take so many `seconds`.
pub fn time_for_timing(budget: Duration, seconds: f64) -> Duration {
    Duration::from_secs_f64(seconds.min(budget.as_secs_f64() / 2.0))
}

/// The share of `all` the expected causes that a run finds without those that are `missed`.
pub fn expected_share(all: f64, missed: f64) -> f64 {
    if all > 0.0 { 1.0 - missed / all } else { 1.0 }
}

/// The packages that a run with a budget has not taken up yet. Times are seconds by the driver's clock.
pub struct Admission {
    /// In their order. Those that have been taken up are `None`.
    packages: Vec<Option<Ordered>>,
    jobs: f64,
    /// When first results are to be in.
    end: f64,
    interval: f64,
    next_plan: f64,
    /// Places in `packages`: those that may still fit, and the long ones by their latest start, the earliest last.
    waiting: VecDeque<usize>,
    long: Vec<(f64, usize)>,
    /// The subjects that were taken up at the start though they were not expected to fit.
    tried_anyway: Vec<usize>,
    has_begun: bool,
}

impl Admission {
    pub fn new(packages: Vec<Ordered>, jobs: usize, end: f64, budget: Duration) -> Self {
        Self {
            packages: packages.into_iter().map(Some).collect(),
            jobs: jobs as f64,
            end,
            interval: PLANNING_INTERVAL * budget.as_secs_f64(),
            next_plan: 0.0,
            waiting: VecDeque::new(),
            long: Vec::new(),
            tried_anyway: Vec::new(),
            has_begun: false,
        }
    }

    pub fn tried_anyway(&self) -> &[usize] {
        &self.tried_anyway
    }

    /// The subject to take up now, if any.
    pub fn next(&mut self, driver: &Driver<'_>) -> Option<usize> {
        let now = driver.now().as_secs_f64();
        if now >= self.next_plan {
            self.plan(driver, now);
        }
        if !std::mem::replace(&mut self.has_begun, true)
            && now < self.end
            && let Some(place) = self.one_that_seems_too_long(driver, now)
        {
            self.tried_anyway.extend(self.packages[place].as_ref().map(|package| package.subject));
            return self.take(place);
        }
        self.first_that_fits(driver, now).or_else(|| {
            // The run ends here, unless what it has measured since the last plan makes room for more.
            driver.is_idle().then(|| self.plan(driver, now))?;
            self.first_that_fits(driver, now)
        })
    }

    fn take(&mut self, place: usize) -> Option<usize> {
        self.packages[place].take().map(|package| package.subject)
    }

    fn first_that_fits(&mut self, driver: &Driver<'_>, now: f64) -> Option<usize> {
        // All that has been taken up may be waiting for one dependency.
        if !driver.is_idle() && now + driver.waiting_seconds() / self.jobs > self.end {
            return None;
        }
        loop {
            let due = self.long.pop_if(|(latest, _)| *latest <= now + self.interval).map(|(_, place)| place);
            let place = due.or_else(|| self.waiting.pop_front())?;
            if self.packages[place].as_ref().is_some_and(|package| self.fits(package, driver, self.end - now)) {
                return self.take(place);
            }
        }
    }

    fn plan(&mut self, driver: &Driver<'_>, now: f64) {
        let (left, mut work) = (self.end - now, driver.waiting_seconds());
        (self.waiting, self.long, self.next_plan) = (VecDeque::new(), Vec::new(), now + self.interval);
        for (place, package) in self.packages.iter().enumerate() {
            let Some(package) = package.as_ref().filter(|package| tests_seconds(package, driver) <= left) else {
                continue;
            };
            self.waiting.push_back(place);
            if work < SURE_SHARE * left * self.jobs {
                work += new_work(package, driver);
                self.long.push((self.end - EARLY_START * self.length(package, driver), place));
            }
        }
        self.long.sort_by(|a, b| b.0.total_cmp(&a.0));
    }

    /// A record can be out of date and a guess can be wrong, so each run tries one of these, if its turn has come.
    fn one_that_seems_too_long(&self, driver: &Driver<'_>, now: f64) -> Option<usize> {
        let (left, mut work) = (self.end - now, 0.0);
        for (place, package) in self.packages.iter().enumerate() {
            let package = package.as_ref()?;
            if !self.fits(package, driver, left) {
                // It may well take a core for all of the time.
                return (work == 0.0 || work + left <= left * self.jobs).then_some(place);
            }
            work += new_work(package, driver);
            if work > left * self.jobs {
                break;
            }
        }
        None
    }

    fn fits(&self, package: &Ordered, driver: &Driver<'_>, left: f64) -> bool {
        tests_seconds(package, driver) <= left && self.length(package, driver) <= left
    }

    /// How long it would take from now to its first results.
    fn length(&self, package: &Ordered, driver: &Driver<'_>) -> f64 {
        let (mut ends, mut work) = (HashMap::<StepId, f64>::new(), 0.0);
        let mut needed = BTreeSet::new();
        let mut pending = package.roots.clone();
        while let Some(step) = pending.pop() {
            if driver.steps.get(step).is_none() && needed.insert(step) {
                pending.extend(driver.steps.graph[step].needs.iter().map(|need| need.step));
            }
        }
        for step in needed {
            let needs = driver.steps.graph[step].needs.iter().filter_map(|need| ends.get(&need.step).copied());
            let seconds = driver.expected_seconds(step);
            ends.insert(step, needs.fold(0.0, f64::max) + seconds);
            work += seconds;
        }
        ends.into_values().fold(work / self.jobs, f64::max)
    }
}

fn tests_seconds(package: &Ordered, driver: &Driver<'_>) -> f64 {
    package.roots.iter().map(|&step| driver.expected_seconds(step)).fold(0.0, f64::max)
}

fn new_work(package: &Ordered, driver: &Driver<'_>) -> f64 {
    let steps = package.new_steps.iter().filter(|&&step| driver.steps.get(step).is_none());
    steps.map(|&step| driver.expected_seconds(step)).sum()
}
