//! What the scheduler asks of the remote store about a step, and when.
//!
//! A step that others need is fetched as soon as its own needs have ended, which takes no core. Before any step
//! starts, the remote is asked once more, and one that others need is claimed, so that no other machine runs it too.

use std::collections::{BinaryHeap, HashMap, HashSet};
use std::time::Duration;

use super::queue::Rank;
use crate::host::Host;
use crate::model::Key;
use crate::plan::{Step, StepId, StepKind, Steps};
use crate::store::{Claim, ClaimState, EntryKind, EntryName, Sharing, Store};

const FETCHES_AT_ONCE: usize = 16;
/// Asking for so many results takes long enough to be announced.
const MANY: usize = 1000;
/// How long a step that another machine is running waits before the next look. The wait grows with each look.
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// Under which the remote has an entry of `step`. One that stands only beside its inputs names them in `made_from`.
pub fn entry_name(step: &Step, made_from: Option<Key>) -> Option<EntryName> {
    // A search's tries are many, of use to nobody else, and may quote git-ignored files.
    (step.kind != StepKind::Narrow).then_some(EntryName { kind: EntryKind::Steps, key: step.key, made_from })
}

/// A few requests to the remote, which an executor makes beside the steps.
pub struct Question {
    /// Any of them would end the step.
    names: Vec<EntryName>,
    kind: QuestionKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum QuestionKind {
    Fetch,
    /// Also whether the machine that had claimed it still does.
    FetchOrWait,
    ClaimOrFetch,
}

/// What the remote has to say of a step.
pub enum Answer {
    /// An entry has come into the local store.
    Fetched,
    /// Another machine is running it.
    Elsewhere,
    /// That machine has ended it, but has kept the entry to itself.
    NotShared,
    Absent(Option<Claim>),
}

impl Question {
    pub fn ask(&self, store: &Store) -> Answer {
        let (Some(remote), name) = (store.remote(), self.names[0]) else { return Answer::Absent(None) };
        // The claim comes first, since an entry is written before its claim is withdrawn.
        let absent = match self.kind {
            QuestionKind::Fetch => Answer::Absent(None),
            QuestionKind::FetchOrWait => match remote.claim_state(name) {
                ClaimState::Held => return Answer::Elsewhere,
                ClaimState::Lapsed => Answer::Absent(None),
                ClaimState::Free => Answer::NotShared,
            },
            QuestionKind::ClaimOrFetch => match remote.claim(name) {
                Ok(claim) => Answer::Absent(claim),
                Err(_) => return Answer::Elsewhere,
            },
        };
        if self.names.iter().any(|&name| store.fetch(name)) { Answer::Fetched } else { absent }
    }
}

/// The questions that are open or due. It has none without a remote.
pub struct Questions {
    has_remote: bool,
    fresh: bool,
    /// The steps that are to be fetched, the first to start first.
    due: BinaryHeap<(Rank, StepId)>,
    fetching: HashSet<StepId>,
    /// How often each has been found to be running elsewhere.
    looks: HashMap<StepId, u32>,
    not_shared: HashSet<StepId>,
    /// The results that were asked for when their steps were submitted.
    asked: HashSet<StepId>,
}

impl Questions {
    pub fn new(store: &Store, fresh: bool) -> Self {
        Self {
            has_remote: store.remote().is_some(),
            fresh,
            due: BinaryHeap::new(),
            fetching: HashSet::new(),
            looks: HashMap::new(),
            not_shared: HashSet::new(),
            asked: HashSet::new(),
        }
    }

    pub fn sharing(&self, steps: &Steps, step: StepId) -> Sharing {
        if self.fresh || steps.is_distrusted(step) { Sharing::Replace } else { Sharing::IfFirst }
    }

    fn may_ask(&self, steps: &Steps, step: StepId) -> bool {
        self.has_remote
            && self.sharing(steps, step) == Sharing::IfFirst
            && entry_name(&steps.graph[step], None).is_some()
    }

    /// Fetches the verdicts among `targets`. Each that the remote has spares all that its step needs.
    pub fn fetch_verdicts(&mut self, host: &Host, steps: &Steps, targets: impl Iterator<Item = StepId>) {
        let mut names = Vec::new();
        for step in targets {
            let is_open = steps.get(step).is_none() && !steps.graph[step].produces();
            if is_open && self.may_ask(steps, step) && self.asked.insert(step) {
                names.extend(entry_name(&steps.graph[step], None));
            }
        }
        if names.len() >= MANY {
            host.announce(&format!("Asking the remote for {} results", names.len()));
        }
        host.store.fetch_missing(&names);
    }

    /// For a step whose needs have ended. Says whether it is to wait for an answer.
    pub fn fetch_ahead(&mut self, steps: &Steps, step: StepId, rank: Rank) -> bool {
        let is_fetched = steps.graph[step].produces() && self.may_ask(steps, step);
        if is_fetched && !self.fetching.contains(&step) {
            self.due.push((rank, step));
        }
        is_fetched
    }

    /// `is_waiting` tells the steps that still wait for an answer.
    pub fn next_fetch(&mut self, steps: &Steps, is_waiting: impl Fn(StepId) -> bool) -> Option<(StepId, Question)> {
        while self.fetching.len() < FETCHES_AT_ONCE {
            let (_, step) = self.due.pop()?;
            if is_waiting(step) && self.fetching.insert(step) {
                let kind = if self.looks.contains_key(&step) { QuestionKind::FetchOrWait } else { QuestionKind::Fetch };
                return Some((step, question(steps, step, kind)));
            }
        }
        None
    }

    /// What is to be asked before `step` starts.
    pub fn before_start(&self, steps: &Steps, step: StepId) -> Option<Question> {
        // Machines that each have to run it should not take turns.
        let claims = steps.graph[step].produces() && !self.not_shared.contains(&step);
        let kind = if claims { QuestionKind::ClaimOrFetch } else { QuestionKind::Fetch };
        self.may_ask(steps, step).then(|| question(steps, step, kind))
    }

    /// Gives how long to wait, if another machine is running `step`.
    pub fn note_answer(&mut self, step: StepId, answer: &Answer) -> Option<Duration> {
        self.fetching.remove(&step);
        if matches!(answer, Answer::NotShared) {
            self.not_shared.insert(step);
        }
        if !matches!(answer, Answer::Elsewhere) {
            self.looks.remove(&step);
            return None;
        }
        let looks = self.looks.entry(step).and_modify(|looks| *looks += 1).or_insert(1);
        Some((FIRST_WAIT * *looks).min(LONGEST_WAIT))
    }

    pub fn is_fetching(&self) -> bool {
        !self.fetching.is_empty()
    }
}

fn question(steps: &Steps, id: StepId, kind: QuestionKind) -> Question {
    let step = &steps.graph[id];
    let mut made_from = if step.produces() { vec![Some(steps.made_from(id))] } else { vec![None] };
    if !step.produces()
        && steps.graph.below(id).into_iter().any(|need| steps.has_failed(need) || steps.is_overruled(need))
    {
        made_from.push(Some(steps.made_from(id)));
    }
    Question { names: made_from.into_iter().filter_map(|made_from| entry_name(step, made_from)).collect(), kind }
}
