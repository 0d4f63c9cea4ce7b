//! What judges and the scheduler share: the graph, how its steps have ended, and which are wanted.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{Graph, Inputs, Record, Rerun, StepId};
use crate::model::{Key, Outcome, Status};
use crate::store::Entry;

/// How a step has ended, in this run or in an earlier one.
#[derive(Debug, Clone)]
pub enum Ended {
    Ran {
        entry: Arc<Entry<Record>>,
        reused: bool,
        /// It comes from the store, where too few runs, or none of late, have given it.
        is_doubtful: bool,
    },
    /// Not run, because `root` failed and this step cannot do without it.
    Blocked { root: StepId },
    /// The harness failed on this step or on one that it needs.
    Error(Arc<str>),
}

/// Which of the steps that are ready starts first. The last comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// When nothing else is ready or running, and in the order of the requests.
    Alone,
    Normal,
    Urgent,
}

/// A wanted step that has not ended. A judge that gets one cannot go on before that step ends.
#[derive(Debug, Clone, Copy)]
pub struct Pending(pub StepId);

/// What judges have asked for since the driver last looked.
#[derive(Debug, Default)]
pub struct Requests {
    pub run: Vec<(StepId, Priority)>,
    pub look_up: Vec<StepId>,
}

impl Requests {
    pub fn is_empty(&self) -> bool {
        self.run.is_empty() && self.look_up.is_empty()
    }
}

/// The state of an evaluation's steps. It does no I/O.
pub struct Steps {
    pub graph: Graph,
    ended: HashMap<StepId, Ended>,
    newly_ended: Vec<StepId>,
    wanted: HashSet<StepId>,
    looked_up: HashSet<StepId>,
    /// Those whose stored results are not to be used.
    distrusted: HashSet<StepId>,
    overruled: HashSet<StepId>,
    expected_runs: HashMap<StepId, f64>,
    requests: Requests,
}

/// For judges.
impl Steps {
    pub fn new(graph: Graph) -> Self {
        Self {
            graph,
            ended: HashMap::new(),
            newly_ended: Vec::new(),
            wanted: HashSet::new(),
            looked_up: HashSet::new(),
            distrusted: HashSet::new(),
            overruled: HashSet::new(),
            expected_runs: HashMap::new(),
            requests: Requests::default(),
        }
    }

    /// Asks for those of `steps` that have not ended. Asking again costs nothing.
    pub fn want(&mut self, steps: impl IntoIterator<Item = StepId>, priority: Priority) -> Result<(), Pending> {
        let mut last = None;
        for step in steps.into_iter().filter(|step| !self.ended.contains_key(step)) {
            if self.wanted.insert(step) {
                self.requests.run.push((step, priority));
            }
            last = Some(Pending(step));
        }
        last.map_or(Ok(()), Err)
    }

    /// As [`Self::want`], for steps that are compared with each other. Stored results of different machines are not
    /// used, since a slower machine would look like a slower compiler.
    pub fn want_on_one_machine(&mut self, steps: &[StepId], priority: Priority) -> Result<(), Pending> {
        self.want(steps.iter().copied(), priority)?;
        let machines = HashSet::<_>::from_iter(steps.iter().filter_map(|&step| Some(self.entry(step)?.record.machine)));
        if machines.len() > 1 {
            steps.iter().for_each(|&step| self.ignore_stored(step));
        }
        self.want(steps.iter().copied(), priority)
    }

    /// Says that reruns are likely to follow `step`, so that it starts in time for `runs` in a row.
    pub fn expect_runs(&mut self, step: StepId, runs: f64) {
        self.expected_runs.insert(step, runs);
    }

    /// Whether wanting `step` would take no further container. `None` until the store has been asked, which
    /// the driver does before it waits for anything.
    pub fn is_at_hand(&mut self, step: StepId) -> Option<bool> {
        if self.ended.contains_key(&step) || self.wanted.contains(&step) {
            Some(true)
        } else if self.looked_up.contains(&step) {
            Some(false)
        } else {
            self.requests.look_up.push(step);
            None
        }
    }

    /// Whether there are requests that the store may answer at once.
    pub fn has_requests(&self) -> bool {
        !self.requests.is_empty()
    }

    /// Whether all that was asked for is done.
    pub fn is_idle(&self) -> bool {
        self.wanted.is_empty() && !self.has_requests()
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
    pub fn has_failed(&self, step: StepId) -> bool {
        self.get(step).is_some() && self.outcome(step) != Outcome::Pass
    }

    /// Whether the harness failed on a rerun that a verdict rests on.
    pub fn has_error_in_rerun(&self) -> bool {
        let mut errors = self.all().filter(|(_, ended)| matches!(ended, Ended::Error(_)));
        errors.any(|(step, _)| !matches!(self.graph[step].rerun, None | Some(Rerun::Debugger(_) | Rerun::Allocations)))
    }

    /// The outcome of `step` for its own subject.
    pub fn outcome(&self, step: StepId) -> Outcome {
        match self.get(step) {
            None => Outcome::Error("the run was interrupted first".to_owned()),
            Some(Ended::Error(message)) => Outcome::Error(message.to_string()),
            Some(Ended::Ran { entry, .. }) => entry.record.finding.outcome.clone(),
            Some(Ended::Blocked { root }) => {
                passed_on(&self.outcome(*root), &self.graph[*root].subject, &self.graph[step].subject)
            }
        }
    }

    pub fn is_overruled(&self, step: StepId) -> bool {
        self.overruled.contains(&step)
    }

    pub fn is_doubtful(&self, step: StepId) -> bool {
        matches!(self.get(step), Some(Ended::Ran { is_doubtful: true, .. }))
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
    ///
    /// If other steps can need `failed`, none may be waiting or running.
    pub fn overrule(&mut self, failed: StepId, rerun: StepId) -> HashSet<StepId> {
        let mut changed = HashSet::new();
        if self.graph[failed].produces() {
            let is_blocked = |ended: &Ended| match ended {
                Ended::Ran { entry, .. } => entry.record.finding.outcome.status() == Status::Blocked,
                Ended::Blocked { .. } => true,
                Ended::Error(_) => false,
            };
            let blocked = self.all().filter(|(_, ended)| is_blocked(ended)).map(|(step, _)| step);
            changed.extend(blocked.filter(|&step| self.graph.below(step).contains(&failed)));
            self.ended.retain(|step, _| !changed.contains(step));
        }
        self.ended.extend(self.get(rerun).cloned().map(|ended| (failed, ended)));
        self.overruled.insert(failed);
        changed.insert(failed);
        changed
    }
}

/// For the driver and the scheduler.
impl Steps {
    pub fn take_requests(&mut self) -> Requests {
        self.looked_up.extend(&self.requests.look_up);
        std::mem::take(&mut self.requests)
    }

    pub fn take_newly_ended(&mut self) -> Vec<StepId> {
        std::mem::take(&mut self.newly_ended)
    }

    /// Gives the steps that were wanted and have not ended.
    pub fn withdraw_requests(&mut self) -> HashSet<StepId> {
        self.requests = Requests::default();
        std::mem::take(&mut self.wanted)
    }

    pub fn end(&mut self, step: StepId, ended: Ended) {
        self.ended.insert(step, ended);
        self.wanted.remove(&step);
        self.newly_ended.push(step);
    }

    pub fn expected_runs(&self, step: StepId) -> f64 {
        self.expected_runs.get(&step).copied().unwrap_or(1.0)
    }

    pub fn is_distrusted(&self, step: StepId) -> bool {
        self.distrusted.contains(&step)
    }

    /// Identifies the very entries that `step` would be made from now.
    pub fn made_from(&self, step: StepId) -> Key {
        self.graph[step].made_from(|need| Some(self.entry(need)?.id))
    }

    pub fn inputs(&self, step: StepId) -> Inputs {
        self.graph.below(step).into_iter().filter_map(|need| Some((need, Arc::clone(self.entry(need)?)))).collect()
    }
}

/// What the failure `outcome` of `from` makes of the package `to` that needs it.
pub fn passed_on(outcome: &Outcome, from: &str, to: &str) -> Outcome {
    let (by, failure) = match outcome {
        Outcome::Failed(failure) => (from, failure.clone()),
        Outcome::Blocked { by, failure } => (by.as_str(), failure.clone()),
        other => return other.clone(),
    };
    if by == to { Outcome::Failed(failure) } else { Outcome::Blocked { by: by.to_owned(), failure } }
}
