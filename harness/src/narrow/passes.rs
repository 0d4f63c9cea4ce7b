//! Finds the first of LLVM's optional passes that it takes to show a change.

use std::time::Instant;

use super::endpoints::Endpoints;
use super::programs::{Programs, run_quietly};
use crate::ecosystem::llvm::{Trace, traced};
use crate::fault::{Fault, Mistake};
use crate::judge::{Symptom, observe_attempt};
use crate::model::{ChangeKind, Failure, Observation, PassBisection, PassTrace, Reason, Sign};
use crate::plan::{Pending, Priority, Purpose, Rerun, Step, Steps};
use crate::syntax::Source;

/// Whether a pass can be to blame. A program that is optimised less is slower and allocates more in any case.
pub fn can_show(symptom: &Symptom) -> bool {
    let comes_before_llvm =
        |failure: &Failure| matches!(failure.reason, Reason::Compile | Reason::Syntax | Reason::Unresolvable);
    symptom.kind() == ChangeKind::Output
        || symptom.failure().is_some_and(|(side, failure)| side == 1 && !comes_before_llvm(failure))
}

/// On the failing tests alone if those show it, and otherwise on the step that fails.
pub fn bisect_passes(endpoints: &Endpoints<'_>) -> Result<PassBisection, Fault> {
    let (symptom, subject) = (&endpoints.symptom, &endpoints.origin.name);
    let (Some(step), true) = (endpoints.steps[1], can_show(symptom)) else {
        let mistake =
            Mistake::new(format!("no pass can be sought for the change in {subject}: {}", symptom.describe()));
        return Err(mistake.help("--passes follows a wrong value, a crash or a new failure").into());
    };
    if let Some((programs, source)) = Programs::failing_tests(endpoints, None)? {
        return of_program(&programs, &source);
    }
    search(endpoints, None, &endpoints.graph[step], &|seen| symptom.sign(seen) == Sign::Bad)
}

pub fn of_program(programs: &Programs<'_>, source: &Source) -> Result<PassBisection, Fault> {
    let (endpoints, criterion) = (programs.endpoints, programs.criterion());
    let step = programs.step(1, source, Purpose::Failure, &endpoints.graph);
    search(endpoints, programs.deadline, &step, &|seen| criterion.sign(seen) == Sign::Bad)
}

fn search(
    endpoints: &Endpoints<'_>,
    deadline: Option<Instant>,
    step: &Step,
    has_failure: &dyn Fn(&Observation) -> bool,
) -> Result<PassBisection, Fault> {
    let (host, symptom) = (endpoints.evaluator.host, &endpoints.symptom);
    host.announce(&format!("Looking for the pass that changes {}: {}", endpoints.origin.name, symptom.describe()));
    let search = PassSearch {
        step,
        has_failure: if symptom.kind() == ChangeKind::Output { None } else { Some(has_failure) },
        runs: endpoints.runs_per_check,
        jobs: endpoints.evaluator.jobs() as u32,
    };
    let found = run_quietly(endpoints, deadline, |steps: &mut Steps| match search.first_bad(steps) {
        Ok(found) => Ok(Ok(found)),
        Err(Stop::Waiting(pending)) => Err(pending),
        Err(Stop::Fault(fault)) => Ok(Err(fault)),
    })?;
    let (trace, passes) = found.ok_or_else(|| Mistake::new("the time ended first"))??;
    Ok(PassBisection {
        subject: endpoints.origin.name.clone(),
        variant: endpoints.symptom.bad.variant.clone(),
        change: symptom.describe(),
        limit: trace.count,
        passes,
        first_bad: trace.highest,
    })
}

enum Stop {
    Waiting(Pending),
    Fault(Fault),
}

fn refusal(why: &str) -> Stop {
    Stop::Fault(Mistake::new(why).into())
}

/// A judge whose whole state is in the steps that have ended.
struct PassSearch<'a> {
    step: &'a Step,
    /// Without it, a result is bad if its value or output is not the one of unoptimised code.
    has_failure: Option<&'a dyn Fn(&Observation) -> bool>,
    runs: u32,
    jobs: u32,
}

impl PassSearch<'_> {
    /// The trace of the least limit that is bad, and the number of all passes.
    fn first_bad(&self, steps: &mut Steps) -> Result<(PassTrace, u32), Stop> {
        let unoptimised = self.results(&[Some(0), None], 1, steps)?.remove(0).0;
        let is_bad = |seen: &Observation| match self.has_failure {
            Some(has_failure) => has_failure(seen),
            None => {
                (&seen.reading.value, &seen.reading.output) != (&unoptimised.reading.value, &unoptimised.reading.output)
            }
        };
        let mut bad = match &self.bad_traces(&[Some(0), None], &is_bad, steps)?[..] {
            [None, Some(whole)] if whole.count > 0 => whole.clone(),
            [None, _] if self.has_failure.is_some() => {
                return Err(refusal("the change is gone when LLVM tells of its passes"));
            }
            _ => return Err(refusal("the change is there with none of LLVM's optional passes")),
        };
        let (mut good, passes) = (0, bad.count);
        while good + 1 < bad.count {
            let (gap, parts) = (u64::from(bad.count - good), u64::from((self.jobs + 1).min(bad.count - good)));
            let limits = Vec::from_iter((1..parts).map(|part| Some(good + (gap * part / parts) as u32)));
            for (limit, trace) in limits.iter().flatten().zip(self.bad_traces(&limits, &is_bad, steps)?) {
                match trace {
                    Some(trace) => {
                        bad = PassTrace { count: trace.count.min(*limit), ..trace };
                        break;
                    }
                    None => good = *limit,
                }
            }
        }
        Ok((bad, passes))
    }

    /// For each limit, the trace of a bad run if any is.
    fn bad_traces(
        &self,
        limits: &[Option<u32>],
        is_bad: &dyn Fn(&Observation) -> bool,
        steps: &mut Steps,
    ) -> Result<Vec<Option<PassTrace>>, Stop> {
        let mut traces = vec![None; limits.len()];
        for run in 1..=self.runs {
            let open = traces.iter().position(Option::is_some).unwrap_or(limits.len());
            for (slot, (seen, trace)) in traces.iter_mut().zip(self.results(&limits[..open], run, steps)?) {
                *slot = is_bad(&seen).then_some(trace);
            }
        }
        Ok(traces)
    }

    fn results(
        &self,
        limits: &[Option<u32>],
        run: u32,
        steps: &mut Steps,
    ) -> Result<Vec<(Observation, PassTrace)>, Stop> {
        let add = |&limit| {
            steps.graph.add(Step { rerun: Some(Rerun::Attempt(run)), ..traced(self.step, &Trace::Limit(limit)) })
        };
        let wanted = Vec::from_iter(limits.iter().map(add));
        steps.want(wanted.iter().copied(), Priority::Normal).map_err(Stop::Waiting)?;
        let result = |step| {
            let seen = observe_attempt(steps, step).map_err(|error| Stop::Fault(error.into()))?.expect("it has ended");
            Ok((
                seen,
                steps.entry(step).and_then(|entry| entry.record.finding.passes.as_deref().cloned()).unwrap_or_default(),
            ))
        };
        wanted.into_iter().map(result).collect()
    }
}
