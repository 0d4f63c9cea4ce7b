//! Times pairs of steps in fresh processes that take turns on one core.

use std::collections::BTreeMap;
use std::io;
use std::ops::RangeInclusive;

use crate::config::{PAIRS_PER_LOOK, Performance};
use crate::judge;
use crate::model::{Observation, Outcome, Status, Timing};
use crate::plan::{Again, Focus, Graph, Rerun, StepId};
use crate::schedule::{Ledger, Scheduler};

/// One probe's or benchmark's time against its baseline's.
pub struct Race {
    steps: [StepId; 2],
    /// For a benchmark: its name in its suite, and the baseline's calls for one sample.
    member: Option<(String, u64)>,
    samples: Vec<(f64, f64)>,
    /// It stays absent if a process gave no time.
    pub timing: Option<Timing>,
}

impl Race {
    /// `None` unless both `sides`, which are what came of `steps`, have a time.
    pub fn new(steps: [StepId; 2], sides: [&Observation; 2], member: Option<&str>) -> Option<Self> {
        let member = member.map(String::from).zip(sides[0].reading.evaluations);
        let can_run = sides.iter().all(|seen| seen.outcome == Outcome::Pass && seen.reading.seconds.is_some());
        can_run.then_some(Self { steps, member, samples: Vec::new(), timing: None })
    }

    fn seconds(&self, ledger: &Ledger, step: StepId) -> Option<f64> {
        let finding = &ledger.entry(step)?.record.finding;
        let reading = match &self.member {
            Some((name, _)) => &finding.members.get(name)?.1,
            None => &finding.reading,
        };
        reading.seconds.filter(|&seconds| seconds > 0.0)
    }
}

/// Goes on with each race until it is decided. Says whether the harness let that finish.
pub fn hold(
    scheduler: &mut Scheduler<'_>,
    graph: &mut Graph,
    settings: Performance,
    races: &mut [Race],
) -> io::Result<bool> {
    let (comparisons, mut open, mut complete) = (races.len(), Vec::from_iter(races), true);
    for first in (1..=settings.processes.0).step_by(PAIRS_PER_LOOK as usize) {
        let last = settings.processes.0.min(first + PAIRS_PER_LOOK - 1);
        let heats = heats(graph, &open, first..=last);
        let steps: Vec<_> = heats.values().flatten().flatten().copied().collect();
        scheduler.run_in_turn(graph, &format!("Timing, rounds {first} to {last}"), &steps)?;
        complete &= steps.iter().all(|&step| scheduler.ledger.outcome(graph, step).status() != Status::Error);
        open.retain_mut(|race| {
            for heat in &heats[&race.steps] {
                let [baseline, candidate] = heat.map(|step| race.seconds(&scheduler.ledger, step));
                race.samples.extend(baseline.zip(candidate));
            }
            let has_all = race.samples.len() == last as usize;
            race.timing = judge::timing(&race.samples, comparisons, settings).filter(|_| has_all);
            has_all && race.timing.is_none()
        });
    }
    Ok(complete)
}

/// For each pair of steps, its reruns in these rounds. A suite's are for its open races only.
fn heats(
    graph: &mut Graph,
    races: &[&mut Race],
    rounds: RangeInclusive<u32>,
) -> BTreeMap<[StepId; 2], Vec<[StepId; 2]>> {
    let mut focuses: BTreeMap<_, Focus> = BTreeMap::new();
    for race in races {
        focuses.entry(race.steps).or_default().extend(race.member.clone());
    }
    // Round by round, so that a disturbance meets few of any one probe's processes.
    let mut heats: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for round in rounds {
        for (&steps, focus) in &focuses {
            let mut heat = steps;
            // The sides take turns to go first, which cancels a drift.
            for side in [round as usize % 2, 1 - round as usize % 2] {
                let again = Again { focus: focus.clone(), ..Again::new(Rerun::Timing(round), Some(steps[1 - side])) };
                heat[side] = graph.add_rerun(steps[side], again);
            }
            heats.entry(steps).or_default().push(heat);
        }
    }
    heats
}
