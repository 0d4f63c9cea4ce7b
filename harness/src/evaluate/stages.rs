//! The judges of a run, one after another, with its report kept up to date meanwhile.

use std::cell::Cell;
use std::io;
use std::time::Duration;

use super::batches::Batches;
use super::claims::Claims;
use super::driver::{Driver, Watch};
use super::intake::Intake;
use super::priorities::Knowledge;
use super::relations::RelationsByName;
use super::snapshots::SnapshotTimes;
use super::totals::Records;
use crate::config::Config;
use crate::fault::Fault;
use crate::history::{Past, mark_older_regressions};
use crate::host::Event;
use crate::judge::{
    self, AllocationProfiles, Attachments, Judge, OpenSubjects, OutlierJudge, RowSteps, RunJudge, TimeJudge,
};
use crate::model::{Run, Status, Unfinished, WhyUnfinished};
use crate::plan::{Steps, Target};
use crate::run_folder::RunFolder;

/// One run, from its plan to its last verdict.
pub struct Evaluation<'a> {
    config: &'a Config,
    pub driver: Driver<'a>,
    pub files: Attachments,
    snapshots: Snapshots<'a>,
    /// Whether to stop at the first confirmed regression.
    fail_fast: bool,
}

/// The subjects of a run.
pub enum Workload<'a, 'c> {
    /// All are known, and have their steps.
    Planned(Vec<Target>, RelationsByName),
    Claimed(&'a mut Claims<'c>),
    /// All are known, and get their steps as their turn comes.
    InBatches(Batches<'a>),
}

struct Snapshots<'a> {
    folder: Option<&'a mut RunFolder>,
    times: SnapshotTimes,
    has_warned: bool,
}

impl<'a> Evaluation<'a> {
    /// The `folder` has begun. Without one, nothing is written.
    pub fn new(config: &'a Config, driver: Driver<'a>, folder: Option<&'a mut RunFolder>, fail_fast: bool) -> Self {
        let files = folder.as_ref().map(|folder| folder.attachments()).unwrap_or_default();
        let snapshots = Snapshots { folder, times: SnapshotTimes::default(), has_warned: false };
        Self { config, driver, files, snapshots, fail_fast }
    }

    /// Gives `run`, which has only its variants, its rows and all verdicts.
    pub fn judge(&mut self, run: &mut Run, mut workload: Workload<'_, '_>, mut past: Past) -> Result<(), Fault> {
        past.move_baseline(run.variants[0].id);
        let targets = self.compare(run, &mut workload, &past)?;
        drop(past);
        let row_steps = RowSteps::new(self.config, &targets);
        let records = Records::gather(&self.driver.steps, &self.driver.host.store, &targets)?;
        records.add_to_rows(run, &row_steps, &mut self.files);
        records.add_to_variants(run, &targets);
        drop(records);
        judge::add_code_diffs(run, &row_steps, &self.driver.steps, &mut self.files);
        let profiles = AllocationProfiles::new(run, &row_steps);
        let sites = self.follow("Profiling allocations", |steps: &mut Steps| profiles.sites(steps), run)?;
        sites.into_iter().flatten().for_each(|(place, site)| run.changes[place].allocation_site = Some(site));

        let suspects;
        (run.trends, suspects) = judge::trends(run);
        if let Workload::InBatches(batches) = workload {
            batches.restore_sources(&suspects.iter().map(|suspect| suspect.package.as_str()).collect())?;
        }
        let outliers = OutlierJudge::new(self.config, run, suspects, &row_steps, &self.driver.steps);
        let changes = self.follow("Remeasuring outliers", outliers, run)?;
        let mut has_all_measurements = changes.is_some();
        run.changes.extend(changes.into_iter().flatten());
        // This comes last, when nothing else of the run is using the machine.
        if self.config.performance.processes.0 > 0 {
            let (rows, comparisons): (Vec<_>, Vec<_>) = judge::time_comparisons(run, &row_steps).into_iter().unzip();
            if !comparisons.is_empty() {
                self.driver.host.finish_uploads();
            }
            let timings = self.follow("Timing", TimeJudge::new(self.config.performance, comparisons), run)?;
            has_all_measurements &= timings.is_some();
            let harness_failed = self.driver.steps.has_error_in_rerun();
            judge::add_timings(run, rows.into_iter().zip(timings.into_iter().flatten()), harness_failed);
        }
        if !has_all_measurements && !self.has_stopped(run) {
            run.unfinished = Some(Unfinished { why: WhyUnfinished::Budget, results: 0 });
        }
        let assertions = judge::unreported_assertions(run, &self.driver.steps, &mut self.files);
        run.changes.extend(assertions);
        run.sort_changes();
        run.complete = !self.has_stopped(run)
            && !self.driver.steps.has_error_in_rerun()
            && run.observations().all(|(_, seen)| seen.outcome.status() != Status::Error);
        Ok(())
    }

    pub fn has_stopped(&self, run: &Run) -> bool {
        run.unfinished.is_some() || self.driver.host.is_interrupted()
    }

    pub fn into_files(self) -> Attachments {
        self.files
    }

    /// Runs a judge whose verdict adds to `run`, unless that has been stopped.
    pub fn follow<J: Judge>(&mut self, title: &str, mut judge: J, run: &Run) -> Result<Option<J::Verdict>, Fault> {
        if self.has_stopped(run) {
            return Ok(None);
        }
        self.driver.run_watched(
            title,
            &mut judge,
            |_, _| Ok(false),
            |_, driver| {
                let update = |folder: &mut RunFolder| folder.update(&running(run.clone(), 0), &mut self.files);
                Watch::GoOn { until: self.snapshots.write_if_due(driver, update) }
            },
        )
    }

    /// Gives back the targets, each with the step that it has come to.
    fn compare(&mut self, run: &mut Run, workload: &mut Workload<'_, '_>, past: &Past) -> Result<Vec<Target>, Fault> {
        let mut judge = RunJudge::new(self.config, run, std::mem::take(&mut self.files));
        let (deadline, jobs) = (self.driver.deadline, self.driver.jobs(self.config));
        let mut batches = None;
        let (mut intake, mut claims) = match workload {
            Workload::Planned(targets, relations) => {
                judge.add(std::mem::take(targets));
                judge.expect_no_more();
                let knowledge = Knowledge { past, relations };
                (Intake::begin(self.config, &mut judge, &mut self.driver, &knowledge, run)?, None)
            }
            Workload::Claimed(claims) => (Intake::default(), Some(claims)),
            Workload::InBatches(all) => {
                batches = Some(all);
                (Intake::default(), None)
            }
        };
        let (next_claim, unplanned_rows) = (Cell::new(None), Cell::new(0));
        let (mut done, mut has_regression) = (None, false);
        let use_core = |judge: &mut RunJudge<'_>, driver: &mut Driver<'_>| {
            if let Some(batches) = &mut batches {
                return batches
                    .use_core(judge, driver, (past, run))
                    .inspect(|_| unplanned_rows.set(batches.unplanned_rows()));
            }
            let Some(claims) = &mut claims else { return Ok(intake.use_core(judge, driver)) };
            claims.use_core(judge, driver, jobs).inspect(|_| next_claim.set(Some(claims.next_try())))
        };
        let title = if self.config.run.budget.is_some() { "Evaluating the first that fit" } else { "Evaluating" };
        let verdict = self.driver.run_watched(title, &mut judge, use_core, |judge, driver| {
            if done.replace(driver.done) != Some(driver.done) {
                self.snapshots.times.note_result();
            }
            if tell_of_causes(judge, driver) {
                has_regression = true;
                self.snapshots.times.note_cause();
            }
            if has_regression && self.fail_fast {
                return Watch::Stop;
            }
            let next_report = self.snapshots.write_if_due(driver, |folder| {
                let mut so_far = run.clone();
                let left_out = judge.add_results(&mut so_far, &driver.steps, OpenSubjects::Omitted);
                folder.update(&running(so_far, left_out + unplanned_rows.get()), &mut judge.files)
            });
            let next_claim = next_claim.get().filter(|&time| driver.is_idle() || time > driver.now());
            Watch::GoOn { until: next_report.into_iter().chain(next_claim).min() }
        })?;
        let intake = batches.as_deref().map_or(intake, Batches::intake);
        if verdict.is_none() && self.driver.is_out_of_time() {
            judge.stop(intake.taken_up(), &mut self.driver.steps);
        }
        self.driver.deadline = deadline;
        has_regression |= tell_of_causes(&mut judge, &self.driver);
        self.snapshots.times.note_cause();

        let has_stopped = has_regression && self.fail_fast;
        let open = match self.config.run.budget {
            _ if has_stopped => OpenSubjects::Omitted,
            Some(_) if !self.driver.host.is_interrupted() => OpenSubjects::OverBudget,
            _ => OpenSubjects::Interrupted,
        };
        batches.iter().for_each(|batches| batches.add_the_rest(&mut judge, open));
        let results = judge.add_results(run, &self.driver.steps, open);
        if batches.is_some() {
            run.results.sort_by(|one, other| one.package.cmp(&other.package));
        }
        run.unfinished = has_stopped.then_some(Unfinished { why: WhyUnfinished::FailFast, results });
        if open == OpenSubjects::OverBudget {
            run.budget = intake.summary(self.config, &judge, past, run);
        }
        mark_older_regressions(run, past);
        let targets;
        (targets, self.files) = judge.finish();
        Ok(targets)
    }
}

impl Snapshots<'_> {
    /// A run is worth more than a report of a part of it, so a failure here only warns. Gives when the next is due.
    fn write_if_due(
        &mut self,
        driver: &Driver<'_>,
        write: impl FnOnce(&mut RunFolder) -> io::Result<()>,
    ) -> Option<Duration> {
        let (started, folder) = (driver.now(), self.folder.as_mut()?);
        if self.times.due.is_some_and(|due| due <= started) {
            if let Err(error) = write(folder)
                && !std::mem::replace(&mut self.has_warned, true)
            {
                driver.host.tell(Event::Warning(&format!("the report so far is not written: {error}")));
            }
            self.times.note_written(started, driver.now());
        }
        self.times.due
    }
}

/// Says whether there were any.
fn tell_of_causes(judge: &mut RunJudge<'_>, driver: &Driver<'_>) -> bool {
    let causes = judge.take_confirmed();
    for cause in &causes {
        let (variant, subject) = (&cause.variant, &cause.subject);
        driver.host.tell(Event::Confirmed { variant, cause: &cause.description, subject });
    }
    !causes.is_empty()
}

fn running(mut run: Run, results: usize) -> Run {
    run.sort_changes();
    Run { complete: false, unfinished: Some(Unfinished { why: WhyUnfinished::Running, results }), ..run }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_not_complete_while_any_stage_is_running() {
        assert!(!running(Run { complete: true, ..Run::default() }, 0).complete);
    }
}
