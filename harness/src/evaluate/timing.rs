//! Times probes and benchmarks in fresh processes that take turns on one core, last of all, when
//! nothing else of the run is using the machine.

use std::collections::BTreeMap;
use std::io;

use super::inquiry::Inquiry;
use crate::config::PAIRS_PER_LOOK;
use crate::judge::{self, Index};
use crate::model::{Change, ChangeKind, Outcome, Pace, Run, Status, Subject, Timing, Verdict};
use crate::plan::{Again, Focus, Rerun, StepId};

/// One row's time against its baseline's.
struct Race {
    /// An index into the run's probes.
    row: usize,
    steps: [StepId; 2],
    /// For a benchmark: its name in its suite, and the baseline's calls for one sample.
    member: Option<(String, u64)>,
    samples: Vec<(f64, f64)>,
}

impl Inquiry<'_, '_> {
    /// Gives each row its timing, and adds the changes. Says whether the harness let that finish.
    pub fn time(&mut self, run: &mut Run) -> io::Result<bool> {
        let settings = self.config.performance;
        let (mut races, mut complete) = (self.races(run), true);
        let comparisons = races.len();
        for first in (1..=settings.processes.0).step_by(PAIRS_PER_LOOK as usize) {
            let last = settings.processes.0.min(first + PAIRS_PER_LOOK - 1);
            let heats = self.heats(&races, first..=last);
            let steps: Vec<_> = heats.values().flatten().flatten().copied().collect();
            self.scheduler.run_in_turn(self.graph, &format!("Timing, rounds {first} to {last}"), &steps)?;
            complete &=
                steps.iter().all(|&step| self.scheduler.ledger.outcome(self.graph, step).status() != Status::Error);
            races.retain_mut(|race| {
                for heat in &heats[&race.steps] {
                    let [baseline, candidate] = heat.map(|step| self.seconds(step, race));
                    race.samples.extend(baseline.zip(candidate));
                }
                match judge::timing(&race.samples, comparisons, settings) {
                    _ if race.samples.len() < last as usize => add_failure(run, race.row, complete),
                    Some(timing) => add_timing(run, race.row, timing),
                    None => return true,
                }
                false
            });
        }
        Ok(complete)
    }

    fn races(&self, run: &Run) -> Vec<Race> {
        let (index, steps) = (Index::new(run), self.row_steps());
        let race = |row: usize| {
            let (subject, candidate) = (Subject { name: &run.probes[row].probe, probe: true }, &run.probes[row].seen);
            let baseline =
                index.get(subject, &run.variants[0].name).filter(|baseline| baseline.variant != candidate.variant)?;
            let [first, second] = [baseline, candidate].map(|seen| {
                steps.of(subject, seen).filter(|_| seen.outcome == Outcome::Pass && seen.reading.seconds.is_some())
            });
            let member = candidate.member(subject.name).map(String::from).zip(baseline.reading.evaluations);
            Some(Race { row, steps: [first?, second?], member, samples: Vec::new() })
        };
        (0..run.probes.len()).filter_map(race).collect()
    }

    /// For each pair of steps, its reruns in these rounds. A suite's are for its open races only.
    fn heats(
        &mut self,
        races: &[Race],
        rounds: std::ops::RangeInclusive<u32>,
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
                    let again =
                        Again { focus: focus.clone(), ..Again::new(Rerun::Timing(round), Some(steps[1 - side])) };
                    heat[side] = self.graph.add_rerun(steps[side], again);
                }
                heats.entry(steps).or_default().push(heat);
            }
        }
        heats
    }

    fn seconds(&self, step: StepId, race: &Race) -> Option<f64> {
        let finding = &self.scheduler.ledger.entry(step)?.record.finding;
        let reading = match &race.member {
            Some((name, _)) => &finding.members.get(name)?.1,
            None => &finding.reading,
        };
        reading.seconds.filter(|&seconds| seconds > 0.0)
    }
}

fn change(run: &Run, row: usize, verdict: Verdict, note: Option<&str>) -> Change {
    let row = &run.probes[row];
    let change = Change::new(Subject { name: &row.probe, probe: true }, &row.seen.variant, ChangeKind::Time, verdict);
    Change { note: note.map(String::from), ..change }
}

fn add_timing(run: &mut Run, row: usize, timing: Timing) {
    let change = match timing.pace {
        Pace::Slower if run.adds_assertions(&run.probes[row].seen.variant) => {
            Some(change(run, row, Verdict::Changed, Some("a cost of the assertions")))
        }
        Pace::Slower => Some(change(run, row, Verdict::Regressed, None)),
        Pace::Faster => Some(change(run, row, Verdict::Improved, None)),
        Pace::Same | Pace::Noisy => None,
    };
    run.changes.extend(change);
    run.probes[row].seen.timing = Some(timing);
}

/// A process gave no time. That is the probe's doing only if the harness did its part.
fn add_failure(run: &mut Run, row: usize, is_its_own: bool) {
    let change = change(run, row, Verdict::Flaky, Some("it failed in a process that was to time it"));
    run.changes.extend(is_its_own.then_some(change));
}
