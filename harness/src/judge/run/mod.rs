//! Judges a whole run. Each package is compared as soon as its own results are in, and each difference is rerun
//! without waiting for any other.

mod confirmations;
mod difference;
mod first_results;
mod open;
mod reruns;
mod rows;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::ops::Range;

use super::machine::Waiting;
use super::observe::RowSteps;
use super::{Attachments, ConfirmSettings, Judge, changes, observe};
use crate::config::Config;
use crate::model::{Change, ChangeKind, Observation, Outcome, Run, Verdict};
use crate::plan::{StepId, Steps, Target};
use confirmations::Confirmations;
use difference::take_differences;
pub use first_results::EarlierResult;
use first_results::{ChanceFailure, FirstResults};
pub use open::OpenSubjects;

/// What assertions are allowed to cost, unless the run has measured more.
const COST_OF_ASSERTIONS: f64 = 2.0;
/// From so many packages, a shard that claims its work judges what assertions cost.
const ENOUGH_FOR_A_SHARD: usize = 20;

/// The judge of `pkgeval run`. Its verdict only says that it has ended; [`Self::add_results`] gives the rest.
pub struct RunJudge<'a> {
    config: &'a Config,
    pub files: Attachments,
    subjects: Vec<FirstResults>,
    /// These hold places in `subjects`. The due ones can go on, and the open ones have not been compared.
    waiting: Waiting<usize>,
    due: VecDeque<usize>,
    open: BTreeSet<usize>,
    /// Whether no further subject will be taken up.
    is_closed: bool,
    /// Whether subjects are likely to be added.
    expects_more: bool,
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
    pub fn new(config: &'a Config, run: &Run, files: Attachments) -> Self {
        let baseline_assertions = run.baseline_assertions();
        let (confirm, has_budget) = (config.run.confirm.get(), config.run.budget.is_some());
        let settings = ConfirmSettings { confirm, baseline_assertions, expected_slowdown: 1.0, has_budget };
        let names = run.variants.iter().map(|variant| variant.name.clone());
        Self {
            config,
            files,
            waiting: Waiting::new(),
            due: VecDeque::new(),
            is_closed: false,
            expects_more: true,
            open: BTreeSet::new(),
            subjects: Vec::new(),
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

    /// Gives the places of the new subjects. None is run until it is taken up.
    pub fn add(&mut self, targets: Vec<Target>) -> Range<usize> {
        let (mut places, first) = (HashMap::new(), self.subjects.len());
        for target in targets {
            let place = *places.entry((target.probe, target.name.clone())).or_insert_with(|| {
                self.subjects.push(FirstResults::new(Vec::with_capacity(self.config.variants.len())));
                self.subjects.len() - 1
            });
            self.subjects[place].targets.push(target);
        }
        self.open.extend(first..self.subjects.len());
        first..self.subjects.len()
    }

    /// Lets the reruns start that wait for all first results. Says whether that is news.
    pub fn expect_no_more(&mut self) -> bool {
        std::mem::replace(&mut self.expects_more, false)
    }

    /// The targets of a subject that are to be run, by the results so far.
    pub fn needed(&self, subject: usize, steps: &Steps) -> impl Iterator<Item = &Target> {
        self.subjects[subject].needed(self.config, steps)
    }

    /// Tells it how each package fared before, by its name.
    pub fn recall(&mut self, earlier: impl Fn(&str) -> EarlierResult) {
        for subject in self.subjects.iter_mut().filter(|subject| !subject.targets[0].probe) {
            subject.earlier = Some(earlier(&subject.targets[0].name));
        }
    }

    /// Each subject by its last target, with the steps that it is known to need first.
    pub fn subjects(&self, steps: &Steps) -> impl Iterator<Item = (&Target, Vec<StepId>)> {
        self.subjects.iter().map(move |subject| {
            let first_steps = subject.needed(self.config, steps).filter_map(Target::first_step).collect();
            (&subject.targets[subject.targets.len() - 1], first_steps)
        })
    }

    pub fn name_of(&self, subject: usize) -> &str {
        &self.subjects[subject].targets[0].name
    }

    /// Whether it is yet to be compared.
    pub fn is_open(&self, subject: usize) -> bool {
        self.open.contains(&subject)
    }

    /// Whether its results differ, so that its steps may be run again.
    pub fn differs(&self, subject: usize) -> bool {
        self.differing.contains_key(&subject)
    }

    /// Their steps are wanted in this order.
    pub fn take_up(&mut self, subjects: impl IntoIterator<Item = usize>) {
        self.due.extend(subjects);
    }

    /// Lets it end with the subjects that it has taken up. Says whether that is news.
    pub fn close(&mut self) -> bool {
        !std::mem::replace(&mut self.is_closed, true)
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// For when nothing more can run: it makes what it can of the `taken_up` subjects' last results. A package that a
    /// failure by chance has blocked is open again.
    pub fn stop(&mut self, taken_up: &[usize], steps: &mut Steps) {
        self.due.extend(taken_up);
        self.compare_due_subjects(steps);
        let changed = self.overrule_baselines(steps);
        self.compare_again(&changed);
        self.compare_due_subjects(steps);
        let changed = self.overrule_after_reruns(steps);
        self.compare_again(&changed);
        steps.withdraw_requests();
    }

    pub fn take_confirmed(&mut self) -> Vec<ConfirmedCause> {
        std::mem::take(&mut self.newly_confirmed)
    }

    /// Gives `run` its rows and changes so far. Returns how many rows are omitted.
    pub fn add_results(&mut self, run: &mut Run, steps: &Steps, open: OpenSubjects) -> usize {
        let mut left_out = 0;
        run.changes.clone_from(&self.overruled);
        run.results.reserve_exact(self.subjects.len() * self.config.variants.len());
        for (place, subject) in self.subjects.iter().enumerate() {
            let rows = match self.differing.get(&place) {
                _ if self.open.contains(&place) => {
                    let baseline_did_better = subject
                        .targets
                        .iter()
                        .filter_map(Target::step)
                        .any(|step| self.chance_failures.contains_key(&step));
                    open.rows(subject, baseline_did_better, self.config, steps, &mut self.files)
                }
                Some(rows) => Some(rows.clone()),
                None => Some(subject.rows(self.config, steps, &mut self.files)),
            };
            let Some(rows) = rows else {
                left_out += subject.targets.len();
                continue;
            };
            run.changes.extend(rows.changes);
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
        let mut targets = Vec::with_capacity(self.subjects.len() * self.config.variants.len());
        targets.extend(self.subjects.into_iter().flat_map(|subject| subject.targets));
        (targets, self.files)
    }

    fn compare_due_subjects(&mut self, steps: &mut Steps) {
        while let Some(place) = self.due.pop_front() {
            if !self.open.contains(&place) {
                continue;
            }
            match self.subjects[place].advance(self.config, steps) {
                Err(pending) => self.waiting.add(pending, place),
                Ok(Some(chance)) if steps.graph[chance.failed].produces() => drop(self.to_overrule.insert(chance)),
                Ok(Some(chance)) => {
                    self.overrule_baseline(chance, steps);
                    self.due.push_front(place);
                }
                Ok(None) => self.compare(place, steps),
            }
        }
        // A budget would end before the confirmations that wait for all first results.
        let are_all_in = self.open.is_empty() && !self.expects_more;
        // A shard's last packages are short, and its reruns would then keep all other shards waiting.
        let has_enough = self.config.claims_work && self.subjects.len() - self.open.len() >= ENOUGH_FOR_A_SHARD;
        if (are_all_in || has_enough || self.config.run.budget.is_some()) && self.confirmations.awaits_first_results() {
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

    /// The time of `variant` over the baseline's, in the last steps of the subjects that pass on both on one machine.
    fn time_ratio(&self, variant: usize, steps: &Steps) -> f64 {
        let seconds = |subject: &FirstResults, variant: usize| {
            let step = subject.targets.iter().find(|target| target.variant == variant)?.step()?;
            let record = &steps.entry(step)?.record;
            (record.finding.outcome == Outcome::Pass).then_some((record.usage.seconds, record.machine))
        };
        let pairs = self.subjects.iter().filter_map(|subject| seconds(subject, variant).zip(seconds(subject, 0)));
        let pairs = pairs.filter(|(a, b)| a.1 == b.1);
        let (own, baseline) = pairs.fold((0.0, 0.0), |(own, baseline), (a, b)| (own + a.0, baseline + b.0));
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

    fn overrule_baselines(&mut self, steps: &mut Steps) -> HashSet<StepId> {
        std::mem::take(&mut self.to_overrule)
            .into_iter()
            .flat_map(|chance| self.overrule_baseline(chance, steps))
            .collect()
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
            let causes = self.reported.len();
            for change in self.confirmations.advance(ended, steps, &mut self.files) {
                self.report(&change);
            }
            let is_last_chance = self.config.run.budget.is_some() && self.reported.len() > causes;
            if (steps.is_idle() || is_last_chance) && self.to_overrule.is_empty() && self.config.run.debugger {
                self.confirmations.want_backtraces(steps);
            }
            if !steps.is_idle() {
                return None;
            }
            let mut changed = self.overrule_baselines(steps);
            if changed.is_empty() {
                changed = self.overrule_after_reruns(steps);
            }
            if changed.is_empty() {
                return self.is_closed.then_some(());
            }
            self.compare_again(&changed);
        }
    }
}
