//! The steps that have not ended, and the order in which they are to start.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use super::Costs;
use crate::plan::{Priority, StepId, Steps};

/// The greatest starts first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    priority: Priority,
    /// The milliseconds from its start to the end of the longest chain that waits for it.
    path: u64,
    /// Its place among the requests.
    place: Reverse<usize>,
    step: StepId,
}

struct Queued {
    rank: Rank,
    /// Whether it is wanted for itself, and not only by its dependents.
    is_requested: bool,
    unmet_needs: usize,
    dependents: Vec<StepId>,
}

/// A step stays here while it runs, but is no longer ready.
#[derive(Default)]
pub struct Queue {
    queued: HashMap<StepId, Queued>,
    ready: BTreeSet<Rank>,
    requests: usize,
}

impl Queue {
    pub fn contains(&self, step: StepId) -> bool {
        self.queued.contains_key(&step)
    }

    pub fn len(&self) -> usize {
        self.queued.len()
    }

    /// Takes the `new` steps, each after its needs, that `requests` have brought. Gives those that can start.
    pub fn add(
        &mut self,
        steps: &Steps,
        costs: &Costs,
        new: &[StepId],
        requests: &[(StepId, Priority)],
    ) -> Vec<StepId> {
        let milliseconds = |step: StepId| (costs.seconds(&steps.graph[step]) * 1000.0) as u64;
        for &step in new {
            let mut unmet_needs = 0;
            for need in &steps.graph[step].needs {
                if let Some(need) = self.queued.get_mut(&need.step) {
                    need.dependents.push(step);
                    unmet_needs += 1;
                }
            }
            let rank = Rank { priority: Priority::Alone, path: 0, place: Reverse(usize::MAX), step };
            self.queued.insert(step, Queued { rank, is_requested: false, unmet_needs, dependents: Vec::new() });
        }
        let mut raised = BTreeSet::new();
        for &(step, priority) in requests {
            let Some(queued) = self.queued.get_mut(&step) else { continue };
            queued.is_requested = true;
            self.requests += 1;
            let path = if priority == Priority::Alone { 0 } else { milliseconds(step) };
            self.raise(Rank { priority, path, place: Reverse(self.requests), step });
            raised.insert(step);
        }
        // What a step needs has a smaller id, so each is passed on once.
        while let Some(step) = raised.pop_last() {
            let Rank { priority, path, place, .. } = self.queued[&step].rank;
            for step in steps.graph[step].needs.iter().map(|need| need.step) {
                let priority = priority.max(Priority::Normal);
                if self.contains(step) && self.raise(Rank { priority, path: path + milliseconds(step), place, step }) {
                    raised.insert(step);
                }
            }
        }
        new.iter().copied().filter(|step| self.queued[step].unmet_needs == 0).collect()
    }

    /// Says whether that is above the rank that the step had.
    fn raise(&mut self, rank: Rank) -> bool {
        let Some(queued) = self.queued.get_mut(&rank.step).filter(|queued| queued.rank < rank) else { return false };
        if self.ready.remove(&std::mem::replace(&mut queued.rank, rank)) {
            self.ready.insert(rank);
        }
        true
    }

    /// Lets `step` start, if it is still here and its needs have ended.
    pub fn make_ready(&mut self, step: StepId) {
        self.ready.extend(self.queued.get(&step).filter(|queued| queued.unmet_needs == 0).map(|queued| queued.rank));
    }

    pub fn first_ready(&self) -> Option<(StepId, Priority)> {
        self.ready.last().map(|rank| (rank.step, rank.priority))
    }

    pub fn take_first_ready(&mut self) {
        self.ready.pop_last();
    }

    /// Whether a step that waits only for `step` comes before all that are ready.
    pub fn holds_up_the_next(&self, step: StepId) -> bool {
        let dependents = self.queued.get(&step).into_iter().flat_map(|queued| &queued.dependents);
        let freed = dependents.map(|next| &self.queued[next]).filter(|next| next.unmet_needs == 1);
        freed.map(|next| next.rank).max() > self.ready.last().copied()
    }

    /// Removes a step that has ended, and gives those whose last need it was.
    pub fn remove_ended(&mut self, step: StepId) -> Vec<StepId> {
        let mut dependents = self.queued.remove(&step).map(|queued| queued.dependents).unwrap_or_default();
        dependents.retain(|dependent| {
            self.queued.get_mut(dependent).is_some_and(|queued| {
                queued.unmet_needs -= 1;
                queued.unmet_needs == 0
            })
        });
        dependents
    }

    /// Withdraws the request for `step`. Gives the steps that nothing wants any more, which are removed.
    pub fn withdraw(&mut self, steps: &Steps, step: StepId) -> Vec<StepId> {
        self.queued.entry(step).and_modify(|queued| queued.is_requested = false);
        let (mut removed, mut pending) = (Vec::new(), vec![step]);
        while let Some(step) = pending.pop() {
            let is_unwanted = |queued: &&Queued| !queued.is_requested && queued.dependents.is_empty();
            let Some(queued) = self.queued.get(&step).filter(is_unwanted) else { continue };
            self.ready.remove(&queued.rank);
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
