//! The steps that have not ended, and the order in which they are to start.
//!
//! That is the order of the requests, except that a long step starts early if it would otherwise end last.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Costs;
use super::lengths::{Class, Lengths};
use crate::plan::{Priority, StepId, Steps};

/// The greatest starts first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    priority: Priority,
    /// Its place among the requests.
    place: Reverse<usize>,
    /// The milliseconds from its start to the end of the longest chain that waits for it.
    path: u64,
    step: StepId,
}

struct Queued {
    rank: Rank,
    /// What it is expected to take itself, until it has started.
    milliseconds: u64,
    /// Whether it is wanted for itself, and not only by its dependents.
    is_requested: bool,
    unmet_needs: usize,
    dependents: Vec<StepId>,
}

/// The steps that can start. No set is empty.
#[derive(Default)]
struct Ready(BTreeMap<(Priority, Class), BTreeSet<Rank>>);

impl Rank {
    fn group(self) -> (Priority, Class) {
        (self.priority, Class::of(self.path))
    }
}

impl Ready {
    fn insert(&mut self, rank: Rank) {
        self.0.entry(rank.group()).or_default().insert(rank);
    }

    fn remove(&mut self, rank: Rank) -> bool {
        let Some(ranks) = self.0.get_mut(&rank.group()) else { return false };
        let was_ready = ranks.remove(&rank);
        if ranks.is_empty() {
            self.0.remove(&rank.group());
        }
        was_ready
    }

    /// The most urgent group with the longest paths.
    fn greatest_group(&self) -> Option<(Priority, Class)> {
        self.0.keys().next_back().copied()
    }
}

/// A step stays here while it runs, but is no longer ready.
#[derive(Default)]
pub struct Queue {
    queued: HashMap<StepId, Queued>,
    ready: Ready,
    lengths: Lengths,
    requests: usize,
}

impl Queue {
    pub fn contains(&self, step: StepId) -> bool {
        self.queued.contains_key(&step)
    }

    pub fn len(&self) -> usize {
        self.queued.len()
    }

    pub fn has_ready(&self) -> bool {
        !self.ready.0.is_empty()
    }

    /// What the steps that have not started are expected to take, added up.
    pub fn waiting_seconds(&self) -> f64 {
        self.lengths.waiting() as f64 / 1000.0
    }

    /// Takes the `new` steps, each after its needs, that `requests` have brought. Gives those that can start.
    pub fn add(
        &mut self,
        steps: &Steps,
        costs: &Costs,
        new: &[StepId],
        requests: &[(StepId, Priority)],
    ) -> Vec<StepId> {
        for &step in new {
            let mut unmet_needs = 0;
            for need in &steps.graph[step].needs {
                if let Some(need) = self.queued.get_mut(&need.step) {
                    need.dependents.push(step);
                    unmet_needs += 1;
                }
            }
            let milliseconds = (costs.seconds(&steps.graph[step]) * 1000.0) as u64;
            let rank = Rank { priority: Priority::Alone, path: 0, place: Reverse(usize::MAX), step };
            self.lengths.add(0, milliseconds);
            let queued = Queued { rank, milliseconds, is_requested: false, unmet_needs, dependents: Vec::new() };
            self.queued.insert(step, queued);
        }
        let mut raised = BTreeSet::new();
        for &(step, priority) in requests {
            let Some(queued) = self.queued.get_mut(&step) else { continue };
            queued.is_requested = true;
            self.requests += 1;
            let runs = if priority == Priority::Alone { 0.0 } else { steps.expected_runs(step) };
            let path = (queued.milliseconds as f64 * runs) as u64;
            self.raise(Rank { priority, path, place: Reverse(self.requests), step });
            raised.insert(step);
        }
        // What a step needs has a smaller id, so each is passed on once.
        while let Some(step) = raised.pop_last() {
            let Rank { priority, path, place, .. } = self.queued[&step].rank;
            for step in steps.graph[step].needs.iter().map(|need| need.step) {
                let Some(need) = self.queued.get(&step) else { continue };
                let (priority, path) = (priority.max(Priority::Normal), path + need.milliseconds);
                if self.raise(Rank { priority, path, place, step }) {
                    raised.insert(step);
                }
            }
        }
        new.iter().copied().filter(|step| self.queued[step].unmet_needs == 0).collect()
    }

    /// Says whether the step now has an earlier place or a longer path.
    fn raise(&mut self, rank: Rank) -> bool {
        let Some(queued) = self.queued.get_mut(&rank.step) else { return false };
        let old = queued.rank;
        queued.rank = Rank { path: old.path.max(rank.path), ..old.max(rank) };
        if queued.rank == old {
            return false;
        }
        self.lengths.lengthen(old.path, queued.rank.path, queued.milliseconds);
        if self.ready.remove(old) {
            self.ready.insert(queued.rank);
        }
        true
    }

    /// There is none unless `step` is still here and its needs have ended.
    pub fn rank_if_free(&self, step: StepId) -> Option<Rank> {
        self.queued.get(&step).filter(|queued| queued.unmet_needs == 0).map(|queued| queued.rank)
    }

    /// Lets `step` start, if it is still here and its needs have ended.
    pub fn make_ready(&mut self, step: StepId) {
        if let Some(rank) = self.rank_if_free(step) {
            self.ready.insert(rank);
        }
    }

    /// The step that is to start next on a machine with so many `cores`.
    pub fn first_ready(&self, cores: usize) -> Option<(StepId, Priority)> {
        let (priority, longest) = self.ready.greatest_group()?;
        let shortest =
            if priority == Priority::Normal { self.lengths.shortest_to_start(cores) } else { Class::default() };
        let allowed = self.ready.0.range((priority, shortest.min(longest))..);
        allowed.filter_map(|(_, ranks)| ranks.last()).max().map(|first| (first.step, priority))
    }

    /// Notes that `step` has started.
    pub fn take(&mut self, step: StepId) {
        if let Some(queued) = self.queued.get_mut(&step) {
            self.ready.remove(queued.rank);
            self.lengths.remove(queued.rank.path, std::mem::take(&mut queued.milliseconds));
        }
    }

    /// Whether a step that waits only for `step` is more urgent, or starts a longer chain, than all that are ready.
    pub fn holds_up_the_next(&self, step: StepId) -> bool {
        let dependents = self.queued.get(&step).into_iter().flat_map(|queued| &queued.dependents);
        let freed = dependents.map(|next| &self.queued[next]).filter(|next| next.unmet_needs == 1);
        freed.map(|next| next.rank.group()).max() > self.ready.greatest_group()
    }

    /// Removes a step that has ended, and gives those whose last need it was.
    pub fn remove_ended(&mut self, step: StepId) -> Vec<StepId> {
        self.take(step);
        let mut dependents = self.queued.remove(&step).map(|queued| queued.dependents).unwrap_or_default();
        dependents.retain(|dependent| {
            self.queued.get_mut(dependent).is_some_and(|queued| {
                queued.unmet_needs -= 1;
                queued.unmet_needs == 0
            })
        });
        if self.queued.len() < self.queued.capacity() / 4 {
            self.queued.shrink_to_fit();
        }
        dependents
    }

    /// Withdraws the request for `step`. Gives the steps that nothing wants any more, which are removed.
    pub fn withdraw(&mut self, steps: &Steps, step: StepId) -> Vec<StepId> {
        self.queued.entry(step).and_modify(|queued| queued.is_requested = false);
        let (mut removed, mut pending) = (Vec::new(), vec![step]);
        while let Some(step) = pending.pop() {
            if !self.queued.get(&step).is_some_and(|queued| !queued.is_requested && queued.dependents.is_empty()) {
                continue;
            }
            self.take(step);
            self.queued.remove(&step);
            removed.push(step);
            for need in &steps.graph[step].needs {
                self.queued.entry(need.step).and_modify(|need| need.dependents.retain(|&other| other != step));
                pending.push(need.step);
            }
        }
        removed
    }
}
