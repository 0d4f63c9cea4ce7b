//! Measures the packages that stand out again, on both sides, before they are reported.

use std::collections::BTreeMap;
use std::io;

use super::inquiry::Inquiry;
use super::results::add_measures;
use crate::judge::{self, Index, Suspect};
use crate::model::{Change, ChangeKind, Observation, Outcome, Outlier, Run, Status, Subject, Verdict};
use crate::plan::{Again, Rerun, StepId};

/// The first pair of runs included.
const MOST_PAIRS: u32 = 3;

struct Case {
    suspect: Suspect,
    /// The steps that took the measure, on the baseline and on the variant.
    steps: [StepId; 2],
    samples: Vec<(f64, f64)>,
}

impl Inquiry<'_, '_> {
    /// Adds the trends, and a change for each outlier. Says whether the harness let every rerun finish.
    pub fn remeasure(&mut self, run: &mut Run) -> io::Result<bool> {
        let suspects;
        (run.trends, suspects) = judge::trends(run);
        let pairs = self.config.run.confirm.get().min(MOST_PAIRS);
        let mut cases = if pairs > 1 { self.cases(run, suspects) } else { Vec::new() };
        let mut complete = true;
        for attempt in 2..=pairs {
            let again = |step, beside| (step, Again::new(Rerun::Attempt(attempt), Some(beside)));
            let reruns = cases.iter().map(|Case { steps: [a, b], .. }| [again(*a, *b), again(*b, *a)]);
            let reruns: Vec<_> =
                reruns.map(|pair| pair.map(|(step, again)| self.graph.add_rerun(step, again))).collect();
            self.scheduler.run(
                self.graph,
                &format!("Remeasuring outliers, attempt {attempt} of {pairs}"),
                &reruns.concat(),
            )?;
            let mut reruns = reruns.into_iter();
            cases.retain_mut(|case| {
                let [baseline, candidate] =
                    reruns.next().expect("each case has its reruns").map(|step| self.measured(step));
                complete &= [&baseline, &candidate].iter().all(|seen| seen.outcome.status() != Status::Error);
                let values = judge::values(case.suspect.measure, &baseline, &candidate);
                case.samples.extend(values);
                values.is_some_and(|values| case.suspect.stands_out(values))
            });
        }

        let mut changes = BTreeMap::new();
        for Case { suspect, samples, .. } in &cases {
            let kind = if suspect.measure.is_time() { ChangeKind::Time } else { ChangeKind::Allocation };
            let subject = Subject { name: &suspect.package, probe: false };
            let change = changes
                .entry((subject, &suspect.variant, kind))
                .or_insert_with(|| Change::new(subject, &suspect.variant, kind, Verdict::Changed));
            change.outliers.push(Outlier { measure: suspect.measure, samples: samples.clone() });
            if self.config.performance.packages_regress && suspect.is_worse() && !run.adds_assertions(&suspect.variant)
            {
                change.verdict = Verdict::Regressed;
            }
        }
        run.changes.extend(changes.into_values());
        Ok(complete)
    }

    fn cases(&self, run: &Run, suspects: Vec<Suspect>) -> Vec<Case> {
        let (index, steps) = (Index::new(run), self.row_steps());
        let case = |suspect: Suspect| {
            let subject = Subject { name: &suspect.package, probe: false };
            let [baseline, candidate] = [&run.variants[0].name, &suspect.variant].map(|variant| {
                let last = steps.of(subject, index.get(subject, variant)?)?;
                let has_it = self.scheduler.ledger.entry(last)?.record.finding.measures.contains_key(&suspect.measure);
                self.graph.own_steps(last).filter(|&step| if has_it { step == last } else { step != last }).max()
            });
            Some(Case { steps: [baseline?, candidate?], samples: vec![suspect.first], suspect })
        };
        suspects.into_iter().filter_map(case).collect()
    }

    fn measured(&self, step: StepId) -> Observation {
        let ledger = &self.scheduler.ledger;
        let mut seen = Observation::new(&self.graph[step].variant, ledger.outcome(self.graph, step));
        ledger
            .entry(step)
            .filter(|_| seen.outcome == Outcome::Pass)
            .into_iter()
            .for_each(|entry| add_measures(&mut seen, &entry.record));
        seen
    }
}
