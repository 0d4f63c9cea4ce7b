//! Gets the LLVM IR that shows a program's difference.

use std::collections::BTreeMap;

use super::endpoints::Endpoints;
use super::programs::Programs;
use crate::ecosystem::llvm::{DUMP, DUMPED_PASS, Trace, is_crash_in_pass, replay, traced};
use crate::fault::{Fault, Mistake};
use crate::judge::observe_attempt;
use crate::model::{Failure, Ir, Status, file_name};
use crate::plan::{Finding, Purpose, Rerun, Step};
use crate::syntax::Source;

/// Only a crash has any, and a probe that works on both sides.
pub fn can_show(endpoints: &Endpoints<'_>) -> bool {
    match endpoints.symptom.failure() {
        Some((_, failure)) => failure.reason.status() == Status::Crash,
        None => endpoints.origin.is_probe,
    }
}

pub fn of_program(programs: &Programs<'_>, source: &Source) -> Result<Ir, Fault> {
    let endpoints = programs.endpoints;
    endpoints.evaluator.host.announce(&format!("Getting the LLVM IR of {}", endpoints.origin.name));
    match endpoints.symptom.failure() {
        Some((side, _)) => of_crash(programs, source, side),
        None => of_probe(programs, source),
    }
}

fn in_time<T>(result: Option<T>) -> Result<T, Mistake> {
    result.ok_or_else(|| Mistake::new("the time ended first"))
}

fn of_probe(programs: &Programs<'_>, source: &Source) -> Result<Ir, Fault> {
    let mut files = BTreeMap::new();
    for (finding, seen) in
        in_time(programs.findings(source, Purpose::Ir)?)?.into_iter().zip(programs.endpoints.symptom.sides())
    {
        let name = |stage: &str| format!("{}-{stage}-optimisation.ll", file_name(&seen.variant));
        files.extend(finding.texts.into_iter().map(|(stage, text)| (name(&stage), text)));
    }
    Ok(Ir { files, crash: None })
}

/// A first run finds the function that LLVM was at, so that the second need not print the modules of all others.
fn of_crash(programs: &Programs<'_>, source: &Source, side: usize) -> Result<Ir, Fault> {
    let endpoints = programs.endpoints;
    let step = programs.step(side, source, Purpose::Failure, &endpoints.graph);
    let (first, _) = crashing_run(programs, &traced(&step, &Trace::Limit(None)))?;
    let function = first.passes.and_then(|passes| passes.last?.function);
    let (second, failure) = crashing_run(programs, &traced(&step, &Trace::Modules(function)))?;
    let (Some(module), Some(pass)) = (second.texts.get(DUMP), second.texts.get(DUMPED_PASS)) else {
        return Err(Mistake::new("LLVM printed no module before the crash").into());
    };
    let replay = replay(&endpoints.toolchains[side].installation, &failure, module, pass);
    let finding = match replay.step(&step) {
        Some(step) => programs.run_once(&step, |steps, step| Some(steps.entry(step)?.record.finding.clone()))?,
        None => None,
    };
    let (crash, module) = replay.result(finding.flatten().as_ref());
    Ok(Ir { files: BTreeMap::from([(crash.file.clone(), module)]), crash: Some(crash) })
}

fn crashing_run(programs: &Programs<'_>, step: &Step) -> Result<(Finding, Failure), Fault> {
    let criterion = programs.criterion();
    for run in 1..=programs.endpoints.runs_per_check {
        let step = Step { rerun: Some(Rerun::Attempt(run)), ..step.clone() };
        let ended =
            programs.run_once(&step, |steps, step| (observe_attempt(steps, step), steps.entry(step).cloned()))?;
        let (seen, entry) = in_time(ended)?;
        let failure = seen?.and_then(|seen| seen.failures().find(|failure| criterion.is_wanted(failure)).cloned());
        if let Some((failure, entry)) = failure.zip(entry) {
            return match is_crash_in_pass(&String::from_utf8_lossy(&fs_err::read(entry.log())?)) {
                true => Ok((entry.record.finding.clone(), failure)),
                false => Err(Mistake::new("the crash is not inside one of LLVM's passes").into()),
            };
        }
    }
    Err(Mistake::new("the crash is gone when LLVM tells of its passes").into())
}
