//! Establishes what differs between the two ends, and how reliably, before anything is searched.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;

use crate::config::{Code, Config, Variant};
use crate::evaluate::{Evaluator, PlannedSubjects};
use crate::fault::{Fault, Mistake};
use crate::judge::{AttemptId, Symptom, runs_for};
use crate::model::{Bisection, ChangeKind, Key, Observation, Origin, Sign, Subject, file_name};
use crate::plan::{Graph, Reducer, Role, StepId};
use crate::store::EntryKind;
use crate::syntax::Language;
use crate::toolchain::Toolchain;

/// How many times the usual attempts it takes to measure a rate.
const MORE_ATTEMPTS: u32 = 4;

/// One package or probe on two variants.
pub struct Question {
    /// It has only those.
    pub config: Config,
    benchmark: Option<String>,
    kind: Option<ChangeKind>,
    /// A part of the signature of the failure to follow.
    pub cause: Option<String>,
}

impl Question {
    /// Between the baseline and the variant at `candidate`. A benchmark is named `SUITE/NAME`.
    pub fn new(
        config: &Config,
        candidate: usize,
        subject: Subject<'_>,
        kind: Option<ChangeKind>,
    ) -> Result<Self, Fault> {
        if candidate == 0 || candidate >= config.variants.len() {
            let mistake = Mistake::new(format!("{} has no variant to compare with its first", config.path.display()));
            return Err(mistake.help("the first [[variant]] is the good one, and the second the bad one").into());
        }
        let candidate = &config.variants[candidate];
        let mut config = Config { variants: vec![config.variants[0].clone(), candidate.clone()], ..config.clone() };
        let mut suites = config.probes.iter().filter(|probe| matches!(probe.code, Code::Suite { .. }) && subject.probe);
        let within = suites
            .find_map(|suite| Some((suite.name.clone(), subject.name.strip_prefix(&suite.name)?.strip_prefix('/')?)));
        let (name, benchmark) =
            within.map_or((subject.name.to_owned(), None), |(suite, benchmark)| (suite, Some(benchmark.to_owned())));
        match subject.probe {
            true => config.narrow(Vec::new(), &[name])?,
            false => config.narrow(vec![name], &[])?,
        }
        Ok(Self { config, benchmark, kind, cause: None })
    }

    /// For its program, once that is one file. It differs from a probe's own, which may lie in the same folder.
    pub fn reduced_file_name(&self, language: &Language) -> String {
        let name = match (self.config.probes.first().map(|probe| &probe.code), &self.config.packages.only) {
            (Some(Code::Program { file_name, .. }), _) => return format!("reduced-{file_name}"),
            (_, only) => only.iter().flatten().filter_map(|name| name.split('@').next()).next().unwrap_or("program"),
        };
        format!(
            "reduced-{}.{}",
            file_name(name.trim_end_matches(&format!(".{}", language.extension))),
            language.extension
        )
    }
}

/// The good and the bad variant of a question, and the difference between them.
pub struct Endpoints<'a> {
    pub evaluator: &'a Evaluator<'a>,
    pub question: &'a Question,
    pub toolchains: Vec<Toolchain>,
    pub origin: Origin,
    pub symptom: Symptom,
    pub graph: Graph,
    /// On each side, the step that fails, or else the last.
    pub steps: [Option<StepId>; 2],
    /// That of the run which failed.
    pub log: Option<PathBuf>,
    /// The role of the step that fails, where one does.
    failing: Option<Role>,
    /// How many runs must all be good for a compiler to be good.
    pub runs_per_check: u32,
}

fn attempts(
    planned: &mut PlannedSubjects<'_>,
    variant: usize,
    range: RangeInclusive<u32>,
) -> Result<Vec<Observation>, Fault> {
    planned.results(range.map(|attempt| AttemptId { variant, attempt }))
}

impl<'a> Endpoints<'a> {
    pub fn establish(evaluator: &'a Evaluator<'a>, question: &'a Question) -> Result<Self, Fault> {
        let config = &question.config;
        let toolchains = evaluator.toolchains(&Vec::from_iter(&config.variants))?;
        let mut planned =
            PlannedSubjects::new(evaluator, config, &Vec::from_iter(config.variants.iter().zip(&toolchains)))?;
        planned.attempts.benchmark.clone_from(&question.benchmark);
        let symptom = find_symptom(&mut planned, question)?;
        let step = symptom.failing_step.or_else(|| symptom.sides()[symptom.failure()?.0].step);
        let failing = step.and_then(|step| planned.role_of(step));
        planned.attempts.repeated = failing;
        let runs_per_check = if symptom.is_timed() { 1 } else { measure_rate(&mut planned, config, &symptom)? };
        let (steps, target) = (&planned.driver.steps, &planned.attempts.targets[1]);
        Ok(Self {
            origin: Origin {
                name: planned.attempts.subject(),
                is_probe: target.probe,
                version: target.version.clone(),
            },
            steps: [0, 1].map(|variant| planned.attempts.repeated_step(variant, &steps.graph)),
            log: step.and_then(|step| Some(steps.entry(steps.graph.find(step)?)?.log())),
            graph: steps.graph.clone(),
            evaluator,
            question,
            toolchains,
            symptom,
            failing,
            runs_per_check,
        })
    }

    /// For a `step` that is like its own.
    pub fn reducer(&self, graph: &Graph, step: Option<StepId>) -> Option<Box<dyn Reducer>> {
        let seen = self.symptom.sides()[self.symptom.failure().map_or(1, |(side, _)| side)];
        Arc::clone(&graph[step?].job).reducer(graph, step?, &seen.outcome)
    }

    pub fn installed(&self) -> Vec<(&Variant, &Toolchain)> {
        self.question.config.variants.iter().zip(&self.toolchains).collect()
    }

    /// With `between` as its third variant, so that it gets the dependencies that the ends have.
    pub fn plan_with(&self, between: (&Variant, &Toolchain)) -> Result<PlannedSubjects<'a>, Fault> {
        let mut planned =
            PlannedSubjects::new(self.evaluator, &self.question.config, &[self.installed(), vec![between]].concat())?;
        (planned.attempts.benchmark, planned.attempts.repeated) = (self.question.benchmark.clone(), self.failing);
        Ok(planned)
    }

    /// The sign of a compiler that is one of the two ends over again.
    pub fn recognise(&self, variant: &Variant, toolchain: &Toolchain) -> Option<Sign> {
        let identity = |(variant, toolchain): (&Variant, &Toolchain)| identity(variant, toolchain);
        let end = self.installed().into_iter().position(|end| identity(end) == identity((variant, toolchain)))?;
        Some([Sign::Good, Sign::Bad][end])
    }

    /// What an earlier bisection of this very change found.
    pub fn recall(&self) -> Result<Option<Bisection>, Fault> {
        Ok(self.evaluator.host.store.find(EntryKind::Notes, self.key())?.map(|entry| entry.record))
    }

    pub fn remember(&self, bisection: &Bisection) -> Result<(), Fault> {
        let store = &self.evaluator.host.store;
        Ok(store.publish(EntryKind::Notes, self.key(), store.draft()?, bisection).map(drop)?)
    }

    fn key(&self) -> Key {
        let ends =
            Vec::from_iter(self.installed().into_iter().map(|(variant, toolchain)| identity(variant, toolchain)));
        Key::of("bisection").with(&ends).with(&self.origin.name).with(&self.symptom.describe()).finish()
    }
}

fn identity(variant: &Variant, toolchain: &Toolchain) -> Key {
    let installation = &toolchain.installation;
    Key::of("end").with(&installation.id).with(&installation.image).with(&variant.args).with(&variant.env).finish()
}

fn find_symptom(planned: &mut PlannedSubjects<'_>, question: &Question) -> Result<Symptom, Fault> {
    let (config, kind, cause) = (&question.config, question.kind, question.cause.as_deref());
    let first = planned.results([0, 1].map(|variant| AttemptId { variant, attempt: 1 }))?;
    let (good, bad) = (&first[0], &first[1]);
    if let Some(symptom) = Symptom::between(good, bad, kind, cause) {
        return Ok(symptom);
    }
    // A failure may come only sometimes.
    if kind.is_none_or(|kind| kind == ChangeKind::Status) {
        let again = attempts(planned, 1, 2..=config.run.confirm.get())?;
        if let Some(symptom) = again.iter().find_map(|bad| Symptom::between(good, bad, Some(ChangeKind::Status), cause))
        {
            return Ok(symptom);
        }
    }
    if let Some(cause) = cause {
        let signatures = BTreeSet::from_iter(bad.failures().map(|failure| failure.signature.as_str()));
        let mistake =
            Mistake::new(format!("{} has no new failure with `{cause}` in its signature", planned.attempts.subject()));
        return Err(mistake
            .help(format!("on `{}` it has: {}", bad.variant, Vec::from_iter(signatures).join("; ")))
            .into());
    }
    let timing = if kind.is_none_or(|kind| kind == ChangeKind::Time) { planned.time(1)? } else { None };
    timing.and_then(|timing| Symptom::of_timing(good, bad, &timing)).ok_or_else(|| {
        let what = kind.map(|kind| format!(" in {kind}")).unwrap_or_default();
        let sides = format!("{} on `{}` and {} on `{}`", good.state(), good.variant, bad.state(), bad.variant);
        Mistake::new(format!("{} shows no change{what}: it gives {sides}", planned.attempts.subject()))
            .help("for a failure that comes seldom, raise `confirm` under [run]")
            .into()
    })
}

/// Gives the number of runs that a check takes.
fn measure_rate(planned: &mut PlannedSubjects<'_>, config: &Config, symptom: &Symptom) -> Result<u32, Fault> {
    let mut count = |variant, runs| -> Result<u32, Fault> {
        Ok(attempts(planned, variant, 1..=runs)?.iter().filter(|seen| symptom.sign(seen) == Sign::Bad).count() as u32)
    };
    let mut runs = config.run.confirm.get();
    if count(0, runs)? == 0 && count(1, runs)? < runs {
        runs *= MORE_ATTEMPTS;
    }
    let (on_good, on_bad) = (count(0, runs)?, count(1, runs)?);
    if on_good > 0 {
        let counts =
            format!("{on_good} of {runs} runs on the baseline show the same, and {on_bad} on the other variant");
        return Err(Mistake::new(format!("the change ({}) is chance: {counts}", symptom.describe())).into());
    }
    // The rate is taken on the low side of what was seen.
    Ok(if on_bad == runs { 1 } else { runs_for(f64::from(on_bad.max(1)) / f64::from(runs + 4)) })
}
