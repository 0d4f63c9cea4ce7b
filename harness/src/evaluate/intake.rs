//! Hands a run's judge its subjects: all at once, or under a budget one by one.

use std::io;
use std::rc::Rc;

use super::budget::{Admission, expected_share, seconds_for_packages, time_for_timing, working_time};
use super::driver::Driver;
use super::priorities::{Knowledge, Ordered, ordered_subjects};
use crate::config::Config;
use crate::history::Past;
use crate::judge::{EarlierResult, RunJudge};
use crate::model::{Budget, Run};

/// The subjects that a judge has been given, and those that it may still get.
#[derive(Default)]
pub struct Intake {
    admission: Option<Admission>,
    taken_up: Vec<usize>,
    /// Each package's subject, with the new causes to expect of it.
    risks: Vec<(usize, f64)>,
}

impl Intake {
    /// `run` has its variants. The `driver`'s deadline is brought forward by the time that timing will take.
    pub fn begin(
        config: &Config,
        judge: &mut RunJudge<'_>,
        driver: &mut Driver<'_>,
        knowledge: &Knowledge<'_>,
        run: &Run,
    ) -> io::Result<Self> {
        recall(config, judge, driver.fresh, (knowledge.past, run));
        // A stored failure calls for its baseline, which may be stored too.
        for _ in 0..1 + usize::from(config.runs_baseline_on_failure()) {
            driver.look_up(judge.subjects(&driver.steps).flat_map(|(_, steps)| steps).collect())?;
        }
        let ordered = ordered_subjects(config, judge, driver, knowledge, &run.started);
        let risks = ordered.iter().filter_map(|one| Some((one.subject, one.prospect?.risk))).collect();
        let mut intake = Self { admission: None, taken_up: Vec::new(), risks };
        let Some((budget, deadline)) = config.run.budget.zip(driver.deadline) else {
            ordered.iter().for_each(|one| expect_reruns(one, driver));
            judge.take_up(ordered.iter().map(|one| one.subject));
            judge.close();
            return Ok(intake);
        };
        let (at_once, packages): (Vec<_>, _) =
            ordered.into_iter().partition(|one| one.prospect.is_none() || one.roots.is_empty());
        let probes = at_once.iter().flat_map(|one| &one.roots).map(|&step| driver.expected_seconds(step));
        let timing = probes.sum::<f64>() * f64::from(config.performance.processes.0);
        let before_the_deadline = working_time(budget.0).as_secs_f64() - seconds_for_packages(budget.0, timing);
        let end = deadline.as_secs_f64() - before_the_deadline;
        driver.deadline = Some(deadline.saturating_sub(time_for_timing(budget.0, timing)));
        intake.admission = Some(Admission::new(packages, driver.jobs(config), end, budget.0));
        intake.taken_up.extend(at_once.iter().map(|one| one.subject));
        judge.take_up(intake.taken_up.iter().copied());
        Ok(intake)
    }

    /// For a judge that has been given its subjects by another. `risks` has one for each of them.
    pub fn without_admission(taken_up: Vec<usize>, risks: impl Iterator<Item = f64>) -> Self {
        Self { admission: None, taken_up, risks: risks.enumerate().collect() }
    }

    /// Says whether the judge has anything new to do.
    pub fn use_core(&mut self, judge: &mut RunJudge<'_>, driver: &Driver<'_>) -> bool {
        let Some(subject) = self.admission.as_mut().and_then(|admission| admission.next(driver)) else {
            return driver.is_idle() && judge.close();
        };
        self.taken_up.push(subject);
        judge.take_up([subject]);
        true
    }

    pub fn taken_up(&self) -> &[usize] {
        &self.taken_up
    }

    /// For a `run` that has its rows.
    pub fn summary(&self, config: &Config, judge: &RunJudge<'_>, past: &Past, run: &Run) -> Option<Budget> {
        let (budget, left_out) = (config.run.budget?, run.left_out());
        let is_left_out = |subject: usize| left_out.contains(judge.name_of(subject));
        let all: f64 = self.risks.iter().map(|(_, risk)| risk).sum();
        let missed: f64 = self.risks.iter().filter(|(subject, _)| is_left_out(*subject)).map(|(_, risk)| risk).sum();
        let too_long = self.admission.iter().flat_map(Admission::tried_anyway).filter(|&&subject| is_left_out(subject));
        let regressed = left_out
            .iter()
            .filter(|name| past.has_open_regression(name) || config.repeated_regressions.contains(**name));
        Some(Budget {
            seconds: budget.0.as_secs_f64(),
            left_out: left_out.len(),
            expected_causes: all,
            expected_share: expected_share(all, missed),
            too_long: too_long.map(|&subject| judge.name_of(subject).to_owned()).collect(),
            lacks_history: past.is_unknown,
            earlier_regressions: regressed.map(|name| (*name).to_owned()).collect(),
        })
    }
}

/// Under a budget, tells the judge how its subjects fared before. `run` has its variants.
pub fn recall(config: &Config, judge: &mut RunJudge<'_>, fresh: bool, (past, run): (&Past, &Run)) {
    if config.run.budget.is_some() {
        let baseline = Rc::new(run.variants[0].clone());
        // Whoever names a package wants to see it on both sides.
        let trusts_record = !fresh && config.packages.only.is_none();
        judge.recall(|name| EarlierResult {
            has_passed: past.has_passed_last(name),
            shared_failure: if trusts_record { past.failure_shared_with_baseline(name) } else { None },
            baseline: Rc::clone(&baseline),
        });
    }
}

/// A failing package's baseline is run once more, and a flaky one is rerun on both sides.
fn expect_reruns(subject: &Ordered, driver: &mut Driver<'_>) {
    let runs = subject.prospect.map_or(1.0, |prospect| prospect.runs + f64::from(prospect.is_failing));
    if runs > 1.0 {
        subject.roots.iter().for_each(|&step| driver.steps.expect_runs(step, runs));
    }
}
