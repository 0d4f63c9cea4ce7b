//! What the steps of a run took, from its results alone.

use crate::model::{Measure, Observation, Outcome, PackageResult, Phase, Run};
use crate::plan::StepKind;
use crate::store::{Cost, StepCosts};

/// For a run that was made with another store.
pub fn durations(run: &Run, known: &StepCosts) -> StepCosts {
    let mut costs = StepCosts::new();
    for PackageResult { package, seen, .. } in &run.results {
        let ran_tests = seen.measures.contains_key(&Measure::TestSeconds) || ended_in_tests(seen);
        let test = if ran_tests { seen.duration } else { None };
        let [precompile, compile] =
            [Measure::PrecompileSeconds, Measure::CompileSeconds].map(|measure| seen.measures.get(&measure).copied());
        for (kind, seconds) in
            [(StepKind::Test, test), (StepKind::Precompile, precompile), (StepKind::Compile, compile)]
        {
            let (Some(seconds), title) = (seconds, kind.title(package)) else { continue };
            let known = costs.get(&title).or(known.get(&title));
            let cost = Cost { seconds, memory: known.and_then(|cost| cost.memory) };
            let may_have_stopped_early = kind == StepKind::Test && ended_in_tests(seen);
            costs.insert(title, if may_have_stopped_early { cost.at_least(known) } else { cost });
        }
    }
    costs
}

fn ended_in_tests(seen: &Observation) -> bool {
    matches!(&seen.outcome, Outcome::Failed(failure) if failure.phase == Some(Phase::Test))
}
