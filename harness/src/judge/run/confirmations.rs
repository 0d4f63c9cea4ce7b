//! Chooses, cause by cause, which differences are rerun, and lets each go on at its own speed.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::difference::{CauseId, Difference, Pair};
use super::reruns::Reruns;
use crate::judge::machine::Waiting;
use crate::judge::{Attachments, ConfirmSettings};
use crate::model::{Change, Verdict};
use crate::plan::{Priority, StepId, Steps};

/// Through how many of its packages a shared cause is confirmed.
const REPRESENTATIVES: usize = 3;

/// The reruns of a whole run.
pub struct Confirmations {
    settings: ConfirmSettings,
    /// The variants with assertions that the baseline lacks.
    with_assertions: BTreeSet<String>,
    /// By variant, how many times as long as the baseline it is expected to take. That is known when all first
    /// results are in.
    slowdowns: Option<HashMap<String, f64>>,
    causes: BTreeMap<CauseId, BTreeMap<Pair, Reruns>>,
    waiting: Waiting<(CauseId, Pair)>,
    /// The reruns that can go on, and the causes that may need further representatives.
    due: BTreeSet<(CauseId, Pair)>,
    to_reconsider: BTreeSet<CauseId>,
}

impl Confirmations {
    pub fn new(settings: ConfirmSettings, with_assertions: BTreeSet<String>) -> Self {
        Self {
            settings,
            with_assertions,
            slowdowns: None,
            causes: BTreeMap::new(),
            waiting: Waiting::new(),
            due: BTreeSet::new(),
            to_reconsider: BTreeSet::new(),
        }
    }

    pub fn add(&mut self, difference: Difference) {
        let (id, pair) = (difference.cause.clone(), difference.pair);
        let cause = self.causes.entry(id.clone()).or_default();
        match cause.get_mut(&pair) {
            Some(reruns) => reruns.add(difference),
            None => drop(cause.insert(pair, Reruns::new(difference, self.settings.clone()))),
        }
        self.due.insert((id.clone(), pair));
        self.to_reconsider.insert(id);
    }

    /// Forgets the differences of some subjects, which are to be compared again.
    pub fn remove(&mut self, subjects: &BTreeSet<usize>) {
        for (id, cause) in &mut self.causes {
            let all = std::mem::take(cause).into_iter();
            cause.extend(all.filter_map(|(pair, reruns)| Some((pair, reruns.without(|one| subjects.contains(&one))?))));
            self.to_reconsider.insert(id.clone());
        }
        self.causes.retain(|_, cause| !cause.is_empty());
    }

    pub fn awaits_first_results(&self) -> bool {
        self.slowdowns.is_none()
    }

    /// Until this is called, a cause has one representative, since a quicker one may yet come.
    pub fn have_all_first_results(&mut self, slowdowns: HashMap<String, f64>) {
        self.slowdowns = Some(slowdowns);
        self.to_reconsider.extend(self.causes.keys().cloned());
    }

    /// Gives the changes whose reruns have gone on, and show a regression.
    pub fn advance(&mut self, ended: &[StepId], steps: &mut Steps, files: &mut Attachments) -> Vec<Change> {
        self.due.extend(self.waiting.take(ended));
        let mut regressions = Vec::new();
        loop {
            while let Some((id, pair)) = self.due.pop_first() {
                let reruns = self.causes.get_mut(&id).and_then(|cause| cause.get_mut(&pair));
                let Some(reruns) = reruns.filter(|reruns| reruns.is_started()) else { continue };
                match reruns.advance(steps, files) {
                    Ok(()) => drop(self.to_reconsider.insert(id)),
                    Err(pending) => self.waiting.add(pending, (id, pair)),
                }
                if reruns.verdict() == Verdict::Regressed {
                    regressions.push(reruns.first_change(steps, files));
                }
            }
            // What the store has comes first, so that a repeated run chooses as the first one did.
            if steps.has_requests() || self.to_reconsider.is_empty() {
                return regressions;
            }
            for id in std::mem::take(&mut self.to_reconsider) {
                self.choose_representatives(id, steps);
            }
        }
    }

    fn choose_representatives(&mut self, id: CauseId, steps: &mut Steps) {
        let Some(cause) = self.causes.get_mut(&id) else { return };
        let slowdown = match &self.slowdowns {
            _ if !self.with_assertions.contains(&id.variant) => Some(1.0),
            slowdowns => slowdowns.as_ref().map(|slowdowns| slowdowns[&id.variant]),
        };
        let started = cause.values().filter(|reruns| reruns.is_started()).count();
        // Representatives that do not all confirm a cause cannot stand for its other packages.
        let wanted = match (cause.values().any(Reruns::disagree), &self.slowdowns) {
            (true, _) => cause.len(),
            (false, Some(_)) => REPRESENTATIVES,
            (false, None) => 1,
        };
        if started >= wanted && self.slowdowns.is_none() {
            return;
        }
        // A time-out is judged by what assertions cost.
        let open = cause.values_mut().filter(|reruns| !reruns.is_started());
        let mut open = Vec::from_iter(open.filter(|reruns| slowdown.is_some() || !reruns.timed_out()).map(|reruns| {
            let next = reruns.next_pair(steps).into_iter().flatten().flatten().last();
            (next.map_or(Some(false), |step| steps.is_at_hand(step)), reruns)
        }));
        if open.iter().any(|(is_at_hand, _)| is_at_hand.is_none()) {
            self.to_reconsider.insert(id);
            return;
        }
        // Seconds are not negative, so their bits have the same order.
        open.sort_by_cached_key(|(is_at_hand, reruns)| {
            (*is_at_hand != Some(true), reruns.seconds(steps).to_bits(), reruns.first().subject)
        });
        for (count, (is_at_hand, reruns)) in (started..).zip(open) {
            if count < wanted || is_at_hand == Some(true) {
                let is_urgent = count == 0 && id.verdict == Verdict::Regressed;
                reruns.start(if is_urgent { Priority::Urgent } else { Priority::Normal }, slowdown.unwrap_or(1.0));
                self.due.insert((id.clone(), reruns.first().pair));
            }
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Reruns> {
        self.causes.values().flat_map(BTreeMap::values)
    }

    /// Asks for a run under the debugger for one package of each new crash.
    pub fn want_backtraces(&mut self, steps: &mut Steps) {
        for cause in self.causes.values_mut() {
            let started = cause.values_mut().filter(|reruns| reruns.is_started());
            let quickest = started.min_by_key(|reruns| (reruns.seconds(steps).to_bits(), reruns.first().subject));
            quickest.map(|reruns| reruns.want_backtrace(steps));
        }
    }

    /// Every difference's change, with its verdict so far.
    pub fn changes(&self, steps: &Steps, files: &mut Attachments) -> Vec<Change> {
        let mut changes = Vec::new();
        for cause in self.causes.values() {
            let mut started = Vec::from_iter(cause.values().filter(|reruns| reruns.is_started()));
            started.sort_by_key(|reruns| (reruns.seconds(steps).to_bits(), reruns.first().subject));
            let can_stand_for_others = started.len() >= REPRESENTATIVES
                && started.iter().all(|reruns| reruns.is_decided() && !reruns.disagree());
            let through = started.iter().take(REPRESENTATIVES).map(|reruns| reruns.first().change.subject.clone());
            let through = Vec::from_iter(through);
            for reruns in cause.values() {
                changes.extend(match can_stand_for_others && !reruns.is_started() {
                    true => reruns.changes_by(started[0], &through),
                    false => reruns.changes(steps, files),
                });
            }
        }
        changes
    }
}
