//! Which steps have ended and how, whether in this run or in an earlier one.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use crate::model::{Failure, Key, Outcome, Phase, Status};
use crate::plan::{Graph, Inputs, Record, StepId};
use crate::store::{Entry, Shelf, Store};

/// A stored result that could hide a regression is taken on trust once this many runs have given it, and then for this long.
const RUNS_TO_TRUST: u32 = 3;
const TRUSTED_FOR: Duration = Duration::from_hours(7 * 24);

#[derive(Debug, Clone)]
pub enum Ended {
    Ran {
        entry: Arc<Entry<Record>>,
        reused: bool,
    },
    /// Not run, because `root` failed and this step cannot do without it.
    Blocked {
        root: StepId,
    },
    /// The harness failed on this step or on one that it needs.
    Error(Arc<str>),
}

pub struct Ledger {
    ended: HashMap<StepId, Ended>,
    /// Whether to ignore what earlier runs stored.
    fresh: bool,
    /// The steps for which they are ignored in any case.
    distrusted: HashSet<StepId>,
}

impl Ledger {
    pub fn new(fresh: bool) -> Self {
        Self { ended: HashMap::new(), fresh, distrusted: HashSet::new() }
    }

    pub fn get(&self, step: StepId) -> Option<&Ended> {
        self.ended.get(&step)
    }

    pub fn all(&self) -> impl Iterator<Item = (StepId, &Ended)> {
        self.ended.iter().map(|(step, ended)| (*step, ended))
    }

    pub fn entry(&self, step: StepId) -> Option<&Arc<Entry<Record>>> {
        match self.get(step)? {
            Ended::Ran { entry, .. } => Some(entry),
            Ended::Blocked { .. } | Ended::Error(_) => None,
        }
    }

    /// The step whose run gave `step` its outcome: itself, or the one that blocks it.
    pub fn decider(&self, step: StepId) -> StepId {
        match self.get(step) {
            Some(Ended::Blocked { root }) => *root,
            _ => step,
        }
    }

    /// Whether `step` has ended in any other way than with a pass.
    pub fn has_failed(&self, graph: &Graph, step: StepId) -> bool {
        self.get(step).is_some() && self.outcome(graph, step) != Outcome::Pass
    }

    /// The outcome of `step` for its own subject.
    pub fn outcome(&self, graph: &Graph, step: StepId) -> Outcome {
        match self.get(step) {
            None => Outcome::Error("the run was interrupted first".to_owned()),
            Some(Ended::Error(message)) => Outcome::Error(message.to_string()),
            Some(Ended::Ran { entry, .. }) => entry.record.finding.outcome.clone(),
            Some(Ended::Blocked { root }) => {
                passed_on(&self.outcome(graph, *root), &graph[*root].subject, &graph[step].subject)
            }
        }
    }

    /// Settles all that can be settled without a container, and gives the steps that `targets`
    /// still need, each after its own needs.
    pub fn reuse(&mut self, graph: &Graph, store: &Store, targets: &[StepId]) -> io::Result<Vec<StepId>> {
        let mut wanted = vec![false; graph.len()];
        let mut pending = targets.to_vec();
        while let Some(step) = pending.pop() {
            if wanted[step.0] || self.ended.contains_key(&step) {
                continue;
            }
            // A stored verdict stands by itself, even when what it was compiled from is gone.
            if graph[step].produces() || !self.look_up(graph, store, step)? {
                wanted[step.0] = true;
                pending.extend(graph[step].needs.iter().map(|need| need.step));
            }
        }
        let mut left = Vec::new();
        for step in (0..graph.len()).map(StepId).filter(|step| wanted[step.0]) {
            let is_ready = graph[step].needs.iter().all(|need| self.ended.contains_key(&need.step));
            if !(is_ready && self.settle(graph, store, step)?) {
                left.push(step);
            }
        }
        Ok(left)
    }

    /// Ends a step whose needs have all ended, if that takes no container.
    pub(super) fn settle(&mut self, graph: &Graph, store: &Store, step: StepId) -> io::Result<bool> {
        // Needs are in the order of their keys, and every variant must blame the same one of two.
        let mut needs = Vec::from_iter(&graph[step].needs);
        needs.sort_by_key(|need| (graph[need.step].subject != graph[step].subject, &graph[need.step].subject));
        let obstacle = needs.into_iter().find_map(|need| match self.get(need.step)? {
            error @ Ended::Error(_) => Some(error.clone()),
            _ if !need.essential => None,
            blocked @ Ended::Blocked { .. } => Some(blocked.clone()),
            Ended::Ran { entry, .. } => {
                // Loading is our own doing, and may go well in the surroundings that the next step gives it.
                let is_final = |failure: &&Failure| {
                    failure.phase != Some(Phase::Load) || failure.reason.status() == Status::Killed
                };
                entry.record.finding.outcome.failure().filter(is_final).map(|_| Ended::Blocked { root: need.step })
            }
        });
        match obstacle {
            Some(ended) => {
                self.end(step, ended);
                Ok(true)
            }
            None => self.look_up(graph, store, step),
        }
    }

    fn look_up(&mut self, graph: &Graph, store: &Store, step: StepId) -> io::Result<bool> {
        if self.fresh || self.distrusted.contains(&step) {
            return Ok(false);
        }
        let fits = |record: &Record| {
            let rests_on_inputs = graph[step].produces() || record.finding.outcome.status() == Status::Blocked;
            !rests_on_inputs || record.made_from == self.made_from(graph, step)
        };
        let Some(entry) = store.find_where(Shelf::Steps, graph[step].key, fits)? else { return Ok(false) };
        self.end(step, Ended::Ran { entry: Arc::new(entry), reused: true });
        Ok(true)
    }

    /// Whether `step` has its result from the store, where too few runs, or none of late, have given it.
    pub fn is_doubtful(&self, step: StepId) -> bool {
        let Some(Ended::Ran { entry, reused: true }) = self.get(step) else { return false };
        entry.generation() < RUNS_TO_TRUST || entry.created.elapsed().is_ok_and(|age| age > TRUSTED_FOR)
    }

    /// Makes `step` run when it is next wanted, unless this process has run it.
    pub fn ignore_stored(&mut self, step: StepId) {
        if let Some(Ended::Ran { reused: true, .. }) = self.get(step) {
            self.ended.remove(&step);
        }
        self.distrusted.insert(step);
    }

    /// Lets the `rerun` that did better take the place of the `failed` step, and forgets the steps that
    /// this one blocked, so that they can be run after all. Gives all the steps whose ends have changed.
    pub fn overrule(&mut self, graph: &Graph, failed: StepId, rerun: StepId) -> HashSet<StepId> {
        let is_held_up = |&step: &StepId| match self.get(step) {
            Some(Ended::Ran { entry, .. }) => {
                entry.record.finding.outcome.status() == Status::Blocked && graph.below(step).contains(&failed)
            }
            Some(Ended::Blocked { .. }) => graph.below(step).contains(&failed),
            Some(Ended::Error(_)) | None => false,
        };
        let held_up: HashSet<_> = self.ended.keys().copied().filter(is_held_up).collect();
        self.ended.retain(|step, _| !held_up.contains(step));
        self.ended.extend(self.get(rerun).cloned().map(|ended| (failed, ended)));
        held_up.into_iter().chain([failed]).collect()
    }

    pub(super) fn end(&mut self, step: StepId, ended: Ended) {
        self.ended.insert(step, ended);
    }

    pub(super) fn made_from(&self, graph: &Graph, step: StepId) -> Key {
        let entries: Vec<_> =
            graph[step].needs.iter().map(|need| self.entry(need.step).map(|entry| entry.id)).collect();
        Key::of("made from").with(&entries).finish()
    }

    pub(super) fn inputs(&self, graph: &Graph, step: StepId) -> Inputs {
        graph.below(step).into_iter().filter_map(|need| Some((need, Arc::clone(self.entry(need)?)))).collect()
    }
}

/// What the failure `outcome` of `from` makes of the package `to` that needs it.
pub(super) fn passed_on(outcome: &Outcome, from: &str, to: &str) -> Outcome {
    let (by, failure) = match outcome {
        Outcome::Failed(failure) => (from, failure.clone()),
        Outcome::Blocked { by, failure } => (by.as_str(), failure.clone()),
        other => return other.clone(),
    };
    if by == to { Outcome::Failed(failure) } else { Outcome::Blocked { by: by.to_owned(), failure } }
}
