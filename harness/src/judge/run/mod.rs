//! Judges a whole run. Each package is compared as soon as its own results are in, and each difference is rerun
//! without waiting for any other.

mod confirmations;
mod difference;
mod first_results;
mod reruns;
mod rows;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::machine::Waiting;
use super::observe::RowSteps;
use super::paired_runs::NOT_ENDED;
use super::{Attachments, ConfirmSettings, Judge, changes, observe};
use crate::config::Config;
use crate::model::{Change, ChangeKind, Observation, Outcome, Run, Verdict};
use crate::plan::{StepId, Steps, Target};
use confirmations::Confirmations;
use difference::take_differences;
use first_results::{ChanceFailure, FirstResults};

/// What assertions are allowed to cost, unless the run has measured more.
const COST_OF_ASSERTIONS: f64 = 2.0;

/// The judge of `pkgeval run`. Its verdict only says that it has ended; [`Self::add_results`] gives the rest.
pub struct RunJudge<'a> {
    config: &'a Config,
    pub files: Attachments,
    subjects: Vec<FirstResults>,
    /// These hold places in `subjects`. The due ones can go on, and the open ones have not been compared.
    waiting: Waiting<usize>,
    due: BTreeSet<usize>,
    open: BTreeSet<usize>,
    /// The rows of the subjects that differ, with the changes that take no reruns.
    differing: HashMap<usize, Run>,
    confirmations: Confirmations,
    /// The baseline's, where other steps may need them. They are overruled when nothing runs.
    to_overrule: BTreeSet<ChanceFailure>,
    /// By the step of a baseline's row: how it failed at first, where a second run did better.
    chance_failures: HashMap<StepId, Observation>,
    /// The changes that tell of a step which has been overruled since.
    overruled: Vec<Change>,
    /// The subjects that have regressed in such a step. They keep the rows that show it.
    final_subjects: HashSet<usize>,
    reported: HashSet<(String, String)>,
    newly_confirmed: Vec<ConfirmedCause>,
}

/// A cause, when its first regression is confirmed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConfirmedCause {
    pub variant: String,
    /// A failure's signature, or the kind of regression.
    pub description: String,
    pub subject: String,
}

impl<'a> RunJudge<'a> {
    /// `run` has its variants, and no results yet.
    pub fn new(config: &'a Config, run: &Run, targets: Vec<Target>, files: Attachments) -> Self {
        let (mut places, mut subjects) = (HashMap::new(), Vec::new());
        for target in targets {
            let place = *places.entry((target.probe, target.name.clone())).or_insert_with(|| {
                subjects.push(FirstResults::new(Vec::new()));
                subjects.len() - 1
            });
            subjects[place].targets.push(target);
        }
        let baseline_assertions = run.baseline_assertions();
        let settings =
            ConfirmSettings { confirm: config.run.confirm.get(), baseline_assertions, expected_slowdown: 1.0 };
        let names = run.variants.iter().map(|variant| variant.name.clone());
        Self {
            config,
            files,
            waiting: Waiting::new(),
            due: (0..subjects.len()).collect(),
            open: (0..subjects.len()).collect(),
            subjects,
            differing: HashMap::new(),
            confirmations: Confirmations::new(settings, names.filter(|name| run.adds_assertions(name)).collect()),
            to_overrule: BTreeSet::new(),
            chance_failures: HashMap::new(),
            overruled: Vec::new(),
            final_subjects: HashSet::new(),
            reported: HashSet::new(),
            newly_confirmed: Vec::new(),
        }
    }

    pub fn take_confirmed(&mut self) -> Vec<ConfirmedCause> {
        std::mem::take(&mut self.newly_confirmed)
    }

    /// Gives `run` its rows and changes so far. The subjects that have not been compared yet get theirs only
    /// `with_open`. Returns how many rows are left out.
    pub fn add_results(&mut self, run: &mut Run, steps: &Steps, with_open: bool) -> usize {
        let mut left_out = 0;
        run.changes.clone_from(&self.overruled);
        for (place, subject) in self.subjects.iter().enumerate() {
            let is_open = self.open.contains(&place);
            if is_open && !with_open {
                left_out += subject.targets.len();
                continue;
            }
            let kept = self.differing.get(&place).cloned();
            let rows = kept.unwrap_or_else(|| subject.rows(self.config, steps, &mut self.files));
            run.changes.extend(if is_open {
                changes(&rows).into_iter().map(unconfirmed).collect()
            } else {
                rows.changes
            });
            run.results.extend(rows.results);
            run.probes.extend(rows.probes);
        }
        run.probes.sort_by_key(|row| row.seen.suite.is_some());
        run.changes.extend(self.confirmations.changes(steps, &mut self.files));
        let place = |change: &Change| self.config.variants.iter().position(|variant| variant.name == change.variant);
        let order = |change: &Change| (place(change), change.kind, change.crashed_step);
        run.changes.sort_by(|a, b| (a.about(), order(a)).cmp(&(b.about(), order(b))));
        left_out
    }

    /// Gives the targets, each with the step that it has come to, and the files that the results name.
    pub fn finish(self) -> (Vec<Target>, Attachments) {
        (self.subjects.into_iter().flat_map(|subject| subject.targets).collect(), self.files)
    }

    fn compare_due_subjects(&mut self, steps: &mut Steps) {
        while let Some(place) = self.due.pop_first() {
            match self.subjects[place].advance(self.config, steps) {
                Err(pending) => self.waiting.add(pending, place),
                Ok(Some(chance)) if steps.graph[chance.failed].produces() => drop(self.to_overrule.insert(chance)),
                Ok(Some(chance)) => {
                    self.overrule_baseline(chance, steps);
                    self.due.insert(place);
                }
                Ok(None) => self.compare(place, steps),
            }
        }
        if self.open.is_empty() && self.confirmations.awaits_first_results() {
            let slowdown = |variant| self.time_ratio(variant, steps).max(COST_OF_ASSERTIONS);
            let variants = self.config.variants.iter().enumerate();
            let slowdowns = variants.map(|(place, variant)| (variant.name.clone(), slowdown(place))).collect();
            self.confirmations.have_all_first_results(slowdowns);
        }
    }

    fn compare(&mut self, place: usize, steps: &Steps) {
        self.open.remove(&place);
        let subject = &self.subjects[place];
        let mut rows = subject.rows(self.config, steps, &mut self.files);
        rows.changes = changes(&rows);
        if rows.changes.is_empty() {
            return;
        }
        let row_steps = RowSteps::new(self.config, &subject.targets);
        for difference in take_differences(place, &mut rows, &row_steps, &self.chance_failures, steps) {
            self.confirmations.add(difference);
        }
        rows.changes.iter().for_each(|change| self.report(change));
        self.differing.insert(place, rows);
    }

    /// The time of `variant` over the baseline's, in the last steps of the subjects that pass on both.
    fn time_ratio(&self, variant: usize, steps: &Steps) -> f64 {
        let seconds = |subject: &FirstResults, variant: usize| {
            let step = subject.targets.iter().find(|target| target.variant == variant)?.step()?;
            let record = &steps.entry(step)?.record;
            (record.finding.outcome == Outcome::Pass).then_some(record.usage.seconds)
        };
        let pairs = self.subjects.iter().filter_map(|subject| seconds(subject, variant).zip(seconds(subject, 0)));
        let (own, baseline) = pairs.fold((0.0, 0.0), |(own, baseline), (a, b)| (own + a, baseline + b));
        if baseline > 0.0 { own / baseline } else { 1.0 }
    }

    fn report(&mut self, change: &Change) {
        let descriptions = match (change.verdict, change.kind) {
            (Verdict::Regressed, ChangeKind::Status) => {
                let confirmed = change.failures.iter().filter(|new| new.confirmed);
                confirmed.map(|new| (new.failure.signature.clone(), new.failure.signature.clone())).collect()
            }
            (Verdict::Regressed, kind) => vec![(format!("{kind} {}", change.subject), format!("{kind} regression"))],
            _ => Vec::new(),
        };
        for (identity, description) in descriptions {
            if self.reported.insert((change.variant.clone(), identity)) {
                let (variant, subject) = (change.variant.clone(), change.subject.clone());
                self.newly_confirmed.push(ConfirmedCause { variant, description, subject });
            }
        }
    }

    fn overrule_baseline(&mut self, chance: ChanceFailure, steps: &mut Steps) -> HashSet<StepId> {
        let earlier = observe(steps, chance.failed, &self.config.variants[0].name);
        let changed = steps.overrule(chance.failed, chance.better);
        self.chance_failures.extend(changed.iter().map(|&step| (step, earlier.clone())));
        changed
    }

    /// Puts passes in the place of the builds and precompilations that failed by chance, or one such failure would
    /// hide all the packages that it blocks. Gives the steps whose ends have changed.
    fn overrule_after_reruns(&mut self, steps: &mut Steps) -> HashSet<StepId> {
        let (mut passes, mut reports) = (BTreeMap::new(), Vec::new());
        for reruns in self.confirmations.all() {
            let failures = reruns.chance_failures(steps);
            if failures.is_empty() {
                continue;
            }
            passes.extend(failures.into_iter().map(|chance| (chance.failed, chance.better)));
            match reruns.verdict() {
                Verdict::Regressed => drop(self.final_subjects.insert(reruns.first().subject)),
                _ => reports.push((reruns.first().subject, reruns.first_change(steps, &mut self.files))),
            }
        }
        let changed = passes.into_iter().flat_map(|(failed, better)| steps.overrule(failed, better)).collect();
        reports.retain(|&(place, _)| self.is_compared_again(place, &changed));
        self.overruled.extend(reports.into_iter().map(|(_, change)| change));
        changed
    }

    fn is_compared_again(&self, place: usize, changed: &HashSet<StepId>) -> bool {
        let mut steps = self.subjects[place].targets.iter().filter_map(Target::step);
        steps.any(|step| changed.contains(&step)) && !self.final_subjects.contains(&place)
    }

    fn compare_again(&mut self, changed: &HashSet<StepId>) {
        let places =
            BTreeSet::from_iter((0..self.subjects.len()).filter(|&place| self.is_compared_again(place, changed)));
        self.differing.retain(|place, _| !places.contains(place));
        self.confirmations.remove(&places);
        self.open.extend(&places);
        self.due.extend(places);
    }
}

impl Judge for RunJudge<'_> {
    type Verdict = ();

    fn advance(&mut self, ended: &[StepId], steps: &mut Steps) -> Option<()> {
        self.due.extend(self.waiting.take(ended));
        loop {
            self.compare_due_subjects(steps);
            for change in self.confirmations.advance(ended, steps, &mut self.files) {
                self.report(&change);
            }
            if steps.is_idle() && self.to_overrule.is_empty() && self.config.run.debugger {
                self.confirmations.want_backtraces(steps);
            }
            if !steps.is_idle() {
                return None;
            }
            let mut changed = HashSet::new();
            for chance in std::mem::take(&mut self.to_overrule) {
                changed.extend(self.overrule_baseline(chance, steps));
            }
            if changed.is_empty() {
                changed = self.overrule_after_reruns(steps);
            }
            if changed.is_empty() {
                return Some(());
            }
            self.compare_again(&changed);
        }
    }
}

/// For a subject whose baseline was yet to be run again when the run ended.
fn unconfirmed(change: Change) -> Change {
    if !matches!(change.verdict, Verdict::Regressed | Verdict::Improved) {
        return change;
    }
    let (unconfirmed, note) = (change.verdict == Verdict::Regressed, format!("not confirmed: {NOT_ENDED}"));
    Change { verdict: Verdict::Changed, unconfirmed, note: Some(note), ..change }
}
