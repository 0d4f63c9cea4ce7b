//! Decides in which order a run takes up its packages and probes.

use std::collections::HashSet;

use super::driver::Driver;
use super::order::{Candidate, order};
use super::relations::{RelationsByName, Walk};
use crate::config::Config;
use crate::history::{Past, Prospect};
use crate::judge::RunJudge;
use crate::plan::StepId;

/// The share of a budget that goes to earlier regressions before anything else.
const FOR_EARLIER_REGRESSIONS: f64 = 0.25;

/// What a run's order goes by.
pub struct Knowledge<'a> {
    pub past: &'a Past,
    pub relations: &'a RelationsByName,
}

/// A package or a probe in its turn.
pub struct Ordered {
    /// Its place among the judge's subjects.
    pub subject: usize,
    /// The steps of its first results, without those that the store has.
    pub roots: Vec<StepId>,
    /// The steps that it is the first to need.
    pub new_steps: Vec<StepId>,
    /// A probe has none.
    pub prospect: Option<Prospect>,
}

/// The store must have been asked for the subjects' first steps.
pub fn ordered_subjects(
    config: &Config,
    judge: &RunJudge<'_>,
    driver: &Driver<'_>,
    Knowledge { past, relations }: &Knowledge<'_>,
    started: &str,
) -> Vec<Ordered> {
    let (steps, mut walk) = (&driver.steps, Walk::new(&driver.steps.graph));
    let seconds = Vec::from_iter((0..steps.graph.step_count()).map(|step| driver.expected_seconds(StepId(step))));
    let (mut candidates, mut subjects, mut regressions) = (Vec::new(), Vec::new(), Vec::new());
    for (place, (target, mut roots)) in judge.subjects(steps).enumerate() {
        let own = roots.last().map_or(0.0, |step| seconds[step.0]);
        let prospect = (!target.probe).then(|| {
            let relations = relations.get(&target.name).copied().unwrap_or_default();
            past.prospect((&target.name, target.version.as_deref()), own, relations, started)
        });
        roots.retain(|&step| steps.get(step).is_none());
        let parts = walk.from(roots.iter().copied(), |step| steps.get(step).is_none());
        candidates.push(Candidate {
            value: prospect.map_or(1.0, |prospect| prospect.value),
            seconds: prospect.map_or(0.0, |prospect| (prospect.runs - 1.0) * own),
            parts: parts.into_iter().map(|step| step.0 as u32).collect(),
            is_first: target.probe,
        });
        if !target.probe && past.has_open_regression(&target.name) {
            regressions.push((place, own));
        }
        subjects.push((roots, prospect));
    }
    for place in first_regressions(config, driver.jobs(config), &candidates, regressions) {
        candidates[place].is_first = true;
    }
    let turns = order(&candidates, &seconds).into_iter().map(|turn| Ordered {
        subject: turn.candidate,
        roots: std::mem::take(&mut subjects[turn.candidate].0),
        new_steps: turn.new_parts.into_iter().map(|step| StepId(step as usize)).collect(),
        prospect: subjects[turn.candidate].1,
    });
    turns.collect()
}

/// A run with a budget is no all-clear until it has seen the earlier `regressions` go, but many that stay must not
/// keep it from all else. Each is a place among the `candidates`, with the seconds of its tests.
pub fn first_regressions(
    config: &Config,
    jobs: usize,
    candidates: &[Candidate],
    mut regressions: Vec<(usize, f64)>,
) -> HashSet<usize> {
    let Some(budget) = config.run.budget else { return HashSet::new() };
    let worth = |&(place, seconds): &(usize, f64)| candidates[place].value / seconds.max(0.001);
    regressions.sort_by(|a, b| worth(b).total_cmp(&worth(a)));
    let mut left = FOR_EARLIER_REGRESSIONS * budget.0.as_secs_f64() * jobs as f64;
    let chosen = regressions.into_iter().take_while(|(_, seconds)| {
        let has_room = left > 0.0;
        left -= 2.0 * f64::from(config.run.confirm.get()) * seconds;
        has_room
    });
    chosen.map(|(place, _)| place).collect()
}
