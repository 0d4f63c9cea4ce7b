//! Ends the steps that take no container: those that the store has, and those that a failure blocks.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::entry_name;
use crate::model::{Failure, Phase, Status};
use crate::plan::{Ended, Record, StepId, Steps};
use crate::store::{EntryKind, Sharing, Store};

/// A stored result that could hide a regression is taken on trust once this many runs have given it, and then for this long.
const RUNS_TO_TRUST: u32 = 3;
const TRUSTED_FOR: Duration = Duration::from_hours(7 * 24);

/// The store, as a source of steps' ends.
#[derive(Clone, Copy)]
pub struct Reuse<'a> {
    pub store: &'a Store,
    /// Whether to ignore what earlier runs stored.
    pub fresh: bool,
}

impl Reuse<'_> {
    /// Ends all that it can of `targets` and of what they need, and gives the rest, each after its own needs.
    /// It leaves alone the steps that are `known` to be on their way.
    pub fn steps_to_run(
        self,
        steps: &mut Steps,
        targets: impl IntoIterator<Item = StepId>,
        known: impl Fn(StepId) -> bool,
    ) -> io::Result<Vec<StepId>> {
        let (mut needed, mut pending) = (BTreeSet::new(), Vec::from_iter(targets));
        while let Some(step) = pending.pop() {
            if needed.contains(&step) || steps.get(step).is_some() || known(step) {
                continue;
            }
            // A stored verdict stands by itself, even when what it was compiled from is gone.
            if steps.graph[step].produces() || !self.look_up(steps, step)? {
                needed.insert(step);
                pending.extend(steps.graph[step].needs.iter().map(|need| need.step));
            }
        }
        let mut left = Vec::new();
        for step in needed {
            let is_ready = steps.graph[step].needs.iter().all(|need| steps.get(need.step).is_some());
            if !(is_ready && self.try_to_end(steps, step)?) {
                left.push(step);
            }
        }
        Ok(left)
    }

    /// Ends a step whose needs have all ended, if that takes no container.
    pub(super) fn try_to_end(self, steps: &mut Steps, step: StepId) -> io::Result<bool> {
        let Some(ended) = obstacle(steps, step) else { return self.look_up(steps, step) };
        steps.end(step, ended);
        Ok(true)
    }

    fn look_up(self, steps: &mut Steps, step: StepId) -> io::Result<bool> {
        if self.fresh || steps.is_distrusted(step) {
            return Ok(false);
        }
        let own = &steps.graph[step];
        let fits = |record: &Record| record.rests_on(own).is_none_or(|inputs| inputs == steps.made_from(step));
        let Some(entry) = self.store.find_where(EntryKind::Steps, own.key, fits)? else { return Ok(false) };
        entry_name(own, entry.record.rests_on(own)).inspect(|&name| self.store.share(name, &entry, Sharing::IfFirst));
        let is_old = entry.created.elapsed().is_ok_and(|age| age > TRUSTED_FOR);
        // What another shard has run since this one started is as good as its own.
        let is_doubtful = entry.created < self.store.opened() && (entry.generation() < RUNS_TO_TRUST || is_old);
        steps.end(step, Ended::Ran { entry: Arc::new(entry), reused: true, is_doubtful });
        Ok(true)
    }
}

/// The end that `step` gets from one of its needs.
fn obstacle(steps: &Steps, step: StepId) -> Option<Ended> {
    let graph = &steps.graph;
    // Needs are in the order of their keys, and every variant must blame the same one of two.
    let mut needs = Vec::from_iter(&graph[step].needs);
    needs.sort_by_key(|need| (graph[need.step].subject != graph[step].subject, &graph[need.step].subject));
    needs.into_iter().find_map(|need| match steps.get(need.step)? {
        error @ Ended::Error(_) => Some(error.clone()),
        _ if !need.essential => None,
        blocked @ Ended::Blocked { .. } => Some(blocked.clone()),
        Ended::Ran { entry, .. } => {
            // Loading is our own doing, and may go well in the surroundings that the next step gives it.
            let is_final =
                |failure: &&Failure| failure.phase != Some(Phase::Load) || failure.reason.status() == Status::Killed;
            entry.record.finding.outcome.failure().filter(is_final).map(|_| Ended::Blocked { root: need.step })
        }
    })
}
