//! What every judge is: a state machine that takes ended steps, and asks for more or gives its verdict.

use std::collections::{BTreeSet, HashMap};

use crate::plan::{Pending, StepId, Steps};

/// It has no I/O and no clock, and its verdict does not depend on the order in which steps end.
pub trait Judge {
    type Verdict;

    /// Takes the steps that have `ended` since the last call, and asks `steps` for those that it wants next.
    /// It is called again, perhaps with none, whenever the store has answered a request.
    fn advance(&mut self, ended: &[StepId], steps: &mut Steps) -> Option<Self::Verdict>;
}

/// A judge whose whole state is in the steps' ends. It is asked again only when all that it wanted has ended.
impl<Verdict, F: FnMut(&mut Steps) -> Result<Verdict, Pending>> Judge for F {
    type Verdict = Verdict;

    fn advance(&mut self, _: &[StepId], steps: &mut Steps) -> Option<Verdict> {
        if steps.is_idle() { self(steps).ok() } else { None }
    }
}

/// Which parts of a judge wait for which step, so that a step's end costs nothing for the others.
pub struct Waiting<Part>(HashMap<StepId, Vec<Part>>);

impl<Part: Ord> Waiting<Part> {
    pub fn new() -> Self {
        Self(HashMap::new())
    }

    pub fn add(&mut self, Pending(step): Pending, part: Part) {
        self.0.entry(step).or_default().push(part);
    }

    pub fn take(&mut self, ended: &[StepId]) -> BTreeSet<Part> {
        ended.iter().filter_map(|step| self.0.remove(step)).flatten().collect()
    }
}
