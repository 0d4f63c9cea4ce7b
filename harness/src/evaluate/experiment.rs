//! Single questions to the machine, for the searches that choose each one by the last answer.

use super::race::{self, Race};
use super::results::{add_measures, observe_member, observe_without_log, outcome};
use super::{connect, empty_graph, select};
use crate::config::{Config, Performance, Source, Variant};
use crate::ecosystem::{self, Ecosystem, Equipped};
use crate::fault::Fault;
use crate::host::Host;
use crate::model::{Observation, Outcome, Timing};
use crate::plan::{Again, Graph, Rerun, StepId, Target};
use crate::sandbox::Docker;
use crate::schedule::Scheduler;
use crate::toolchain::{self, Toolchain};

#[derive(Debug, thiserror::Error)]
#[error("cannot evaluate {subject} on {variant}: {message}")]
struct Unanswered {
    subject: String,
    variant: String,
    message: String,
}

pub struct Laboratory<'a> {
    pub host: &'a Host,
    pub ecosystem: &'static dyn Ecosystem,
    docker: Docker,
    fresh: bool,
}

/// A configuration's packages and probes, planned on some variants. Nothing runs until it is asked for.
pub struct Experiment<'a> {
    graph: Graph,
    targets: Vec<Target>,
    variants: Vec<String>,
    performance: Performance,
    pub scheduler: Scheduler<'a>,
    /// The one benchmark of a suite that is meant.
    pub member: Option<String>,
    /// The role of the step that later attempts repeat, if that is not the last one.
    pub repeated: Option<String>,
}

/// One run of the experiment's nth package or probe on its nth variant. Attempts count from 1.
#[derive(Clone, Copy)]
pub struct Ask {
    pub subject: usize,
    pub variant: usize,
    pub attempt: u32,
}

impl<'a> Laboratory<'a> {
    /// Refuses a configuration whose selection is mistaken, before any compiler is fetched.
    pub fn open(host: &'a Host, config: &Config, fresh: bool) -> Result<Self, Fault> {
        let ecosystem = ecosystem::named(&config.ecosystem)?;
        select(host, ecosystem, config)?;
        Ok(Self { host, ecosystem, docker: connect(host)?, fresh })
    }

    pub fn toolchains(&self, variants: &[&Variant]) -> Result<Vec<Toolchain>, Fault> {
        toolchain::obtain(self.host, &self.docker, self.ecosystem.compiler(), variants)
    }

    /// The inner error says why this one cannot be had.
    pub fn toolchain_if_usable(&self, variant: &Variant) -> Result<Result<Toolchain, String>, Fault> {
        toolchain::obtain_if_usable(self.host, &self.docker, self.ecosystem.compiler(), variant, self.fresh)
    }

    pub fn releases(&self, source: &Source) -> Result<Vec<semver::Version>, Fault> {
        toolchain::releases(self.host, self.ecosystem.compiler(), source)
    }

    /// How many steps run at once.
    pub fn jobs(&self) -> usize {
        self.host.jobs.unwrap_or(self.docker.for_steps().capacity().cores)
    }

    /// All `variants` get the same versions of the dependencies wherever they can.
    pub fn plan(&self, config: &Config, variants: &[(&Variant, &Toolchain)]) -> Result<Experiment<'_>, Fault> {
        let equipped = variants.iter().enumerate();
        let equipped: Vec<_> =
            equipped.map(|(index, &(variant, toolchain))| Equipped { index, variant, toolchain }).collect();
        let mut graph = empty_graph(&self.docker)?;
        let targets = select(self.host, self.ecosystem, config)?.plan(&equipped, false, &mut graph)?;
        Ok(Experiment {
            graph,
            targets,
            variants: variants.iter().map(|(variant, _)| variant.name.clone()).collect(),
            performance: config.performance,
            scheduler: Scheduler::new(self.host, self.docker.for_steps(), self.fresh),
            member: None,
            repeated: None,
        })
    }
}

impl Experiment<'_> {
    /// The name of the first package or probe.
    pub fn subject(&self) -> String {
        let name = &self.targets[0].name;
        self.member.as_ref().map_or_else(|| name.clone(), |member| format!("{name}/{member}"))
    }

    /// Runs them side by side. A failure of the harness is no answer.
    pub fn observe(&mut self, asks: &[Ask]) -> Result<Vec<Observation>, Fault> {
        let steps: Vec<_> = asks.iter().map(|&ask| self.step(ask)).collect();
        self.scheduler.run(&self.graph, "Evaluating", &Vec::from_iter(steps.iter().flatten().copied()))?;
        self.scheduler.host.check_interrupt()?;
        asks.iter().zip(steps).map(|(&ask, step)| self.answer(ask, step)).collect()
    }

    /// The role of the step that gave `seen` its outcome.
    pub fn decider(&self, seen: &Observation) -> Option<String> {
        let steps = (0..self.graph.len()).map(|id| &self.graph[StepId(id)]);
        steps.into_iter().find(|step| Some(step.key) == seen.step).map(|step| step.role())
    }

    /// The first subject's time on `variant` against the first variant, if it can be timed on both.
    pub fn time(&mut self, variant: usize) -> Result<Option<Timing>, Fault> {
        let asks = [0, variant].map(|variant| Ask { subject: 0, variant, attempt: 1 });
        let seen = self.observe(&asks)?;
        let [Some(first), Some(second)] = asks.map(|ask| self.step(ask)) else { return Ok(None) };
        let mut races = Vec::from_iter(Race::new([first, second], [&seen[0], &seen[1]], self.member.as_deref()));
        if !race::hold(&mut self.scheduler, &mut self.graph, self.performance, &mut races)? {
            self.scheduler.host.check_interrupt()?;
            return Err(self.unanswered(asks[1], "the harness failed while timing it"));
        }
        Ok(races.pop().and_then(|race| race.timing))
    }

    fn target(&self, ask: Ask) -> &Target {
        let mut targets = self.targets.iter().filter(|target| target.variant == ask.variant);
        targets.nth(ask.subject).expect("every subject has a target on every variant")
    }

    fn step(&mut self, ask: Ask) -> Option<StepId> {
        let last = self.target(ask).step()?;
        if ask.attempt == 1 {
            return Some(last);
        }
        let is_repeated = |step: &StepId| Some(self.graph[*step].role()) == self.repeated;
        let step = self.graph.below(last).into_iter().find(is_repeated).unwrap_or(last);
        let focus = self.member.iter().map(|member| (member.clone(), 1)).collect();
        Some(self.graph.add_rerun(step, Again { focus, ..Again::new(Rerun::Attempt(ask.attempt), None) }))
    }

    fn answer(&self, ask: Ask, step: Option<StepId>) -> Result<Observation, Fault> {
        let (target, variant, ledger) = (self.target(ask), &self.variants[ask.variant], &self.scheduler.ledger);
        let mut seen = match step {
            Some(step) => observe_without_log(&self.graph, ledger, step, variant),
            None => Observation::new(variant, outcome(target, &self.graph, ledger)),
        };
        if let Outcome::Error(message) = &seen.outcome {
            return Err(self.unanswered(ask, message));
        }
        if let Some(entry) = step.and_then(|step| ledger.entry(step)) {
            add_measures(&mut seen, &entry.record);
        }
        let member = step.zip(self.member.as_deref());
        Ok(member
            .and_then(|(step, member)| observe_member(ledger, step, (&target.name, &seen), member))
            .unwrap_or(seen))
    }

    fn unanswered(&self, ask: Ask, message: &str) -> Fault {
        let (subject, variant) = (self.target(ask).name.clone(), self.variants[ask.variant].clone());
        Unanswered { subject, variant, message: message.to_owned() }.into()
    }
}
