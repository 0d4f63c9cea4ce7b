//! Compares the time of a run's probes and benchmarks, last of all, when nothing else of the run is
//! using the machine.

use std::collections::BTreeMap;
use std::io;

use super::inquiry::Inquiry;
use super::race::{self, Race};
use crate::judge::Index;
use crate::model::{Change, ChangeKind, Pace, Run, Subject, Timing, Verdict};

impl Inquiry<'_, '_> {
    /// Gives each row its timing, and adds the changes. Says whether the harness let that finish.
    pub fn time(&mut self, run: &mut Run) -> io::Result<bool> {
        if self.config.performance.processes.0 == 0 {
            return Ok(true);
        }
        let (rows, mut races): (Vec<_>, Vec<_>) = self.races(run).into_iter().unzip();
        let complete = race::hold(self.scheduler, self.graph, self.config.performance, &mut races)?;
        for (row, race) in rows.into_iter().zip(races) {
            match race.timing {
                Some(timing) => add_timing(run, row, timing),
                None => add_failure(run, row, complete),
            }
        }
        prefer_timed_seconds(run);
        Ok(complete)
    }

    /// Each with an index into the run's probes.
    fn races(&self, run: &Run) -> Vec<(usize, Race)> {
        let (index, steps) = (Index::new(run), self.row_steps());
        let race = |row: usize| {
            let (subject, candidate) = (Subject { name: &run.probes[row].probe, probe: true }, &run.probes[row].seen);
            let baseline =
                index.get(subject, &run.variants[0].name).filter(|baseline| baseline.variant != candidate.variant)?;
            let steps = [steps.of(subject, baseline)?, steps.of(subject, candidate)?];
            Some((row, Race::new(steps, [baseline, candidate], candidate.member(subject.name))?))
        };
        (0..run.probes.len()).filter_map(race).collect()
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

/// A row's first time was taken beside other steps, and gives way to the least that was taken alone.
fn prefer_timed_seconds(run: &mut Run) {
    let mut timed: BTreeMap<(String, String), f64> = BTreeMap::new();
    for row in &run.probes {
        for &(baseline, candidate) in row.seen.timing.iter().flat_map(|timing| &timing.samples) {
            for (variant, seconds) in [(&run.variants[0].name, baseline), (&row.seen.variant, candidate)] {
                let least = timed.entry((row.probe.clone(), variant.clone())).or_insert(seconds);
                *least = least.min(seconds);
            }
        }
    }
    for row in &mut run.probes {
        let alone = timed.remove(&(row.probe.clone(), row.seen.variant.clone()));
        row.seen.reading.seconds = alone.or(row.seen.reading.seconds);
    }
}

/// A process gave no time. That is the probe's doing only if the harness did its part.
fn add_failure(run: &mut Run, row: usize, is_its_own: bool) {
    let change = change(run, row, Verdict::Flaky, Some("it failed in a process that was to time it"));
    run.changes.extend(is_its_own.then_some(change));
}
