//! Measures the packages that stand out again, on both sides, before they are reported.

use std::collections::BTreeMap;

use super::trend::{Suspect, values};
use super::{Index, Judge, RowSteps, add_measures};
use crate::config::Config;
use crate::model::{Change, Observation, Outcome, Outlier, Run, Subject, Verdict};
use crate::plan::{Pending, Priority, Rerun, RerunOptions, StepId, Steps};

/// The first pair of runs included.
const MOST_PAIRS: u32 = 3;

/// Its verdict is a change for each package that stands out in every pair.
pub struct OutlierJudge {
    cases: Vec<Case>,
    pairs: u32,
}

struct Case {
    suspect: Suspect,
    /// The steps that took the measure, on the baseline and on the variant.
    pair: [StepId; 2],
    verdict: Verdict,
}

impl OutlierJudge {
    pub fn new(config: &Config, run: &Run, suspects: Vec<Suspect>, row_steps: &RowSteps<'_>, steps: &Steps) -> Self {
        let (index, pairs) = (Index::new(run), config.run.confirm.get().min(MOST_PAIRS));
        let case = |suspect: Suspect| {
            let subject = Subject { name: &suspect.package, probe: false };
            let [baseline, candidate] = [&run.variants[0].name, &suspect.variant].map(|variant| {
                let last = row_steps.of(subject, index.get(subject, variant)?)?;
                let has_it = steps.entry(last)?.record.finding.measures.contains_key(&suspect.measure);
                steps.graph.own_steps(last).filter(|&step| (step == last) == has_it).max()
            });
            let regresses =
                config.performance.packages_regress && suspect.is_worse() && !run.adds_assertions(&suspect.variant);
            let verdict = if regresses { Verdict::Regressed } else { Verdict::Changed };
            Some(Case { pair: [baseline?, candidate?], verdict, suspect })
        };
        Self { cases: if pairs > 1 { suspects.into_iter().filter_map(case).collect() } else { Vec::new() }, pairs }
    }
}

impl Judge for OutlierJudge {
    type Verdict = Vec<Change>;

    fn advance(&mut self, _: &[StepId], steps: &mut Steps) -> Option<Vec<Change>> {
        let outliers = Vec::from_iter(self.cases.iter().map(|case| case.remeasure(self.pairs, steps)));
        let mut changes = BTreeMap::new();
        for (Case { suspect, verdict, .. }, outlier) in self.cases.iter().zip(outliers) {
            let Some(outlier) = outlier.ok()? else { continue };
            let kind = suspect.measure.change_kind();
            let subject = Subject { name: &suspect.package, probe: false };
            let change = changes
                .entry((subject, &suspect.variant, kind))
                .or_insert_with(|| Change::new(subject, &suspect.variant, kind, *verdict));
            change.outliers.push(outlier);
            if *verdict == Verdict::Regressed {
                change.verdict = Verdict::Regressed;
            }
        }
        Some(changes.into_values().collect())
    }
}

impl Case {
    /// `None` as soon as one pair does not stand out.
    fn remeasure(&self, pairs: u32, steps: &mut Steps) -> Result<Option<Outlier>, Pending> {
        let (measure, mut samples) = (self.suspect.measure, vec![self.suspect.first]);
        for attempt in 2..=pairs {
            let reruns = [0, 1].map(|side| {
                let options = RerunOptions::new(Rerun::Attempt(attempt), Some(self.pair[1 - side]));
                steps.graph.add_rerun(self.pair[side], options)
            });
            steps.want(reruns, Priority::Normal)?;
            let [baseline, candidate] = reruns.map(|step| measured(steps, step));
            match values(measure, &baseline, &candidate) {
                Some(values) if self.suspect.stands_out(values) => samples.push(values),
                _ => return Ok(None),
            }
        }
        Ok(Some(Outlier { measure, samples }))
    }
}

fn measured(steps: &Steps, step: StepId) -> Observation {
    let mut seen = Observation::new(&steps.graph[step].variant, steps.outcome(step));
    if let (Some(entry), Outcome::Pass) = (steps.entry(step), &seen.outcome) {
        add_measures(&mut seen, &entry.record);
    }
    seen
}
