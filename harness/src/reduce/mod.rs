//! Shrinks a probe while the difference between two variants stays the same.

mod candidates;
mod edits;
mod output;
mod shrink;

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::bisect::{Endpoints, Question};
use crate::config::{Code, Config, Probe, Written};
use crate::evaluate::{Evaluator, PlannedSubjects};
use crate::fault::{Fault, Mistake};
use crate::host::Event;
use crate::judge::Symptom;
use crate::model::{ChangeKind, Limits, Observation, Reduction, Side, Status, counted};
use candidates::CandidateCheck;
use output::Output;
use shrink::Shrinker;

/// An edit can leave a loop without its end, so a program gets only this multiple of the original's time.
const TIME_FACTOR: f64 = 4.0;
const LEAST_TIME: u64 = 16;

/// Keeps the smallest program so far and its bug report in the folder `out`. Gives their paths.
pub fn reduce(evaluator: &Evaluator<'_>, question: &Question, out: &Path) -> Result<(Reduction, [PathBuf; 2]), Fault> {
    let (host, probe) = (evaluator.host, &question.config.probes[0]);
    let Code::Program { file_name, text, included, .. } = &probe.code else {
        return Err(Mistake::new(format!(
            "`{}` is a benchmark suite, and only a probe's file can be reduced",
            probe.name
        ))
        .into());
    };
    let output = Output::claim(out, file_name)?;
    let grammar = evaluator.ecosystem.info().grammar.expect("an ecosystem that accepts probes has their grammar")();
    let endpoints = Endpoints::establish(evaluator, question)?;
    if endpoints.symptom.kind() == ChangeKind::Time {
        let mistake = Mistake::new(format!("`{}` differs only in time, which every edit changes", probe.name));
        return Err(mistake.help("`reduce` keeps a failure, an allocation or a value").into());
    }

    let side = |index: usize, seen: &Observation| {
        let (variant, toolchain) = endpoints.installed()[index];
        Side {
            variant: toolchain.summary(variant),
            variables: variant.env.keys().cloned().collect(),
            seen: seen.clone(),
        }
    };
    let mut best = Reduction {
        probe: probe.name.clone(),
        language: evaluator.ecosystem.info().name,
        change: endpoints.symptom.describe(),
        program: text.replace("\r\n", "\n"),
        included: included.still_named(text),
        packages: probe.packages.iter().map(|name| name.value.clone()).collect(),
        original_lines: text.lines().count(),
        sides: [side(0, &endpoints.symptom.good), side(1, &endpoints.symptom.bad)],
        bisection: endpoints.recall()?,
    };
    output.save(&best)?;
    host.announce(&format!("Reducing {} into {}, keeping: {}", probe.name, output.meanwhile.display(), best.change));

    let (mut shrinker, mut tries) = (Shrinker::new(&grammar, &best.program, evaluator.jobs()), 0);
    while let Some(programs) = shrinker.next_programs() {
        let found = first_that_shows(&endpoints, &programs)?;
        if let Some((place, [baseline, candidate])) = &found {
            best.program.clone_from(&programs[*place]);
            best.included = included.still_named(&best.program);
            best.change = Symptom::between(baseline, candidate, Some(endpoints.symptom.kind()))
                .map_or(best.change.clone(), |now| now.describe());
            best.sides = [side(0, baseline), side(1, candidate)];
            output.save(&best)?;
        }
        tries += programs.len();
        let (lines, bytes) = (counted(best.program.lines().count(), "line"), counted(best.program.len(), "byte"));
        host.tell(Event::Detail(&format!("{lines} and {bytes} after {}", counted(tries, "attempt"))));
        shrinker.accept(found.map(|(place, _)| place));
    }
    Ok((best, output.finish()?))
}

/// Its place among `programs`, with its results on the two sides.
fn first_that_shows(
    endpoints: &Endpoints<'_>,
    programs: &[String],
) -> Result<Option<(usize, [Observation; 2])>, Fault> {
    let mut planned =
        PlannedSubjects::new(endpoints.evaluator, &with_programs(endpoints, programs), &endpoints.installed())?;
    planned.driver.is_quiet = true;
    let (attempts, symptom) = (&planned.attempts, &endpoints.symptom);
    let check = CandidateCheck { attempts, programs: programs.len(), symptom, runs: endpoints.runs_per_check };
    Ok(planned.driver.run("Evaluating", check)??)
}

/// The configuration with a probe for each program. They share a name, which a signature may hold.
fn with_programs(endpoints: &Endpoints<'_>, programs: &[String]) -> Config {
    let mut config = endpoints.question.config.clone();
    let original = config.probes.remove(0);
    for program in programs {
        let mut probe: Probe = original.clone();
        if let Code::Program { text, is_terse, .. } = &mut probe.code {
            text.clone_from(program);
            *is_terse = endpoints.symptom.kind() != ChangeKind::Status;
        }
        config.probes.push(probe);
    }
    let (limits, sides) = (config.limits_for(&original.name), [&endpoints.symptom.good, &endpoints.symptom.bad]);
    if sides.iter().all(|seen| seen.outcome.status() != Status::Killed) {
        let seconds = sides.iter().filter_map(|seen| seen.duration).fold(0.0, f64::max) * TIME_FACTOR;
        let time = Duration::from_secs(LEAST_TIME.max(seconds as u64)).min(limits.time);
        config.package_limits.insert(original.name, Written::nowhere(Limits { time, ..limits }));
    }
    config
}
