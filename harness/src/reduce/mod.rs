//! Shrinks a probe while the difference between two variants stays the same.

mod edits;
mod output;
mod shrink;

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::bisect::{Ends, Question};
use crate::config::{Code, Config, Probe, Written};
use crate::evaluate::{Ask, Laboratory};
use crate::fault::{Fault, Mistake};
use crate::host::{Event, Host};
use crate::judge::Symptom;
use crate::model::{ChangeKind, Limits, Observation, Reduction, Side, Status, counted};
use output::Output;
use shrink::Shrinker;

/// An edit can leave a loop without its end, so a program gets only this multiple of the original's time.
const TIME_FACTOR: f64 = 4.0;
const LEAST_TIME: u64 = 16;

/// Keeps the smallest program so far and its bug report in the folder `out`. Gives their paths.
pub fn reduce(host: &Host, question: &Question, out: &Path) -> Result<(Reduction, [PathBuf; 2]), Fault> {
    let probe = &question.config.probes[0];
    let Code::Program { file_name, text, included, .. } = &probe.code else {
        return Err(Mistake::new(format!(
            "`{}` is a benchmark suite, and only a probe's file can be reduced",
            probe.name
        ))
        .into());
    };
    let output = Output::claim(out, file_name)?;
    let laboratory = Laboratory::open(host, &question.config, false)?;
    let grammar = laboratory.ecosystem.grammar().expect("an ecosystem that accepts probes has their grammar");
    let ends = Ends::establish(&laboratory, question)?;
    if ends.symptom.kind() == ChangeKind::Time {
        let mistake = Mistake::new(format!("`{}` differs only in time, which every edit changes", probe.name));
        return Err(mistake.help("`reduce` keeps a failure, an allocation or a value").into());
    }

    let side = |index: usize, seen: &Observation| {
        let (variant, toolchain) = ends.equipped()[index];
        Side {
            variant: toolchain.summary(variant),
            variables: variant.env.keys().cloned().collect(),
            seen: seen.clone(),
        }
    };
    let mut best = Reduction {
        probe: probe.name.clone(),
        language: laboratory.ecosystem.name(),
        change: ends.symptom.describe(),
        program: text.replace("\r\n", "\n"),
        included: included.still_named(text),
        packages: probe.packages.iter().map(|name| name.value.clone()).collect(),
        original_lines: text.lines().count(),
        sides: [side(0, &ends.symptom.good), side(1, &ends.symptom.bad)],
        bisection: ends.recall()?,
    };
    output.save(&best)?;
    host.announce(&format!("Reducing {} into {}, keeping: {}", probe.name, output.meanwhile.display(), best.change));

    let mut tries = 0;
    Shrinker::new(&grammar, &best.program, laboratory.jobs()).run::<Fault>(&mut |programs| {
        let found = first_that_shows(&ends, programs)?;
        if let Some((place, [baseline, candidate])) = &found {
            best.program.clone_from(&programs[*place]);
            best.included = included.still_named(&best.program);
            best.change = Symptom::between(baseline, candidate, Some(ends.symptom.kind()))
                .map_or(best.change.clone(), |now| now.describe());
            best.sides = [side(0, baseline), side(1, candidate)];
            output.save(&best)?;
        }
        tries += programs.len();
        let (lines, bytes) = (counted(best.program.lines().count(), "line"), counted(best.program.len(), "byte"));
        host.tell(Event::Detail(&format!("{lines} and {bytes} after {}", counted(tries, "attempt"))));
        Ok(found.map(|(place, _)| place))
    })?;
    Ok((best, output.finish()?))
}

/// Its place among `programs`, with its results on the two sides.
fn first_that_shows(ends: &Ends<'_>, programs: &[String]) -> Result<Option<(usize, [Observation; 2])>, Fault> {
    let mut experiment = ends.laboratory.plan(&with_programs(ends, programs), &ends.equipped())?;
    experiment.scheduler.quiet = true;
    // Only a first attempt reads the generated code and takes the time, and neither is needed here.
    let mut observe = |subjects: &[usize], variant, run| {
        experiment.observe(&Vec::from_iter(subjects.iter().map(|&subject| Ask { subject, variant, attempt: 2 + run })))
    };
    let (mut open, mut hopeful) = (Vec::from_iter(0..programs.len()), Vec::new());
    for run in 0..ends.runs_per_check {
        let seen = observe(&open, 1, run)?;
        hopeful.extend(open.iter().copied().zip(seen).filter(|(_, seen)| ends.symptom.may_persist(seen)));
        open.retain(|place| hopeful.iter().all(|(other, _)| other != place));
    }
    hopeful.sort_by_key(|(place, _)| *place);
    let baselines = observe(&Vec::from_iter(hopeful.iter().map(|(place, _)| *place)), 0, 0)?;
    let mut pairs =
        hopeful.into_iter().zip(baselines).map(|((place, candidate), baseline)| (place, [baseline, candidate]));
    Ok(pairs.find(|(_, [baseline, candidate])| ends.symptom.persists(baseline, candidate)))
}

/// The configuration with a probe for each program. They share a name, which a signature may hold.
fn with_programs(ends: &Ends<'_>, programs: &[String]) -> Config {
    let mut config = ends.question.config.clone();
    let original = config.probes.remove(0);
    for program in programs {
        let mut probe: Probe = original.clone();
        if let Code::Program { text, is_terse, .. } = &mut probe.code {
            text.clone_from(program);
            *is_terse = ends.symptom.kind() != ChangeKind::Status;
        }
        config.probes.push(probe);
    }
    let (limits, sides) = (config.limits_for(&original.name), [&ends.symptom.good, &ends.symptom.bad]);
    if sides.iter().all(|seen| seen.outcome.status() != Status::Killed) {
        let seconds = sides.iter().filter_map(|seen| seen.duration).fold(0.0, f64::max) * TIME_FACTOR;
        let time = Duration::from_secs(LEAST_TIME.max(seconds as u64)).min(limits.time);
        config.package_limits.insert(original.name, Written::nowhere(Limits { time, ..limits }));
    }
    config
}
