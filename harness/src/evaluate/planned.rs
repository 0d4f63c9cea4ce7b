//! A package or a probe that is planned but not run, for a search to try attempt by attempt.

use super::evaluator::{installed, select};
use super::{Driver, Evaluator};
use crate::config::{Config, Performance, Variant};
use crate::ecosystem::Subjects;
use crate::fault::Fault;
use crate::judge::{AttemptId, Attempts, TimeJudge};
use crate::model::{Key, Observation, Timing};
use crate::plan::{Role, Steps};
use crate::toolchain::Toolchain;

/// A configuration's one package or probe on some variants, with a driver of their own.
pub struct PlannedSubjects<'a> {
    pub attempts: Attempts,
    pub driver: Driver<'a>,
    performance: Performance,
}

impl<'a> PlannedSubjects<'a> {
    /// All `variants` get the same versions of the dependencies wherever they can.
    pub fn new(evaluator: &Evaluator<'a>, config: &Config, variants: &[(&Variant, &Toolchain)]) -> Result<Self, Fault> {
        let mut graph = evaluator.empty_graph()?;
        let (selection, installed) = (select(evaluator.host, config)?, installed(variants.iter().copied()));
        let targets = selection.planner(&installed, false)?(Subjects::All, &mut graph)?;
        let variants = variants.iter().map(|(variant, _)| variant.name.clone()).collect();
        Ok(Self {
            attempts: Attempts { targets, variants, benchmark: None, repeated: None },
            driver: evaluator.driver(graph),
            performance: config.performance,
        })
    }

    pub fn results(&mut self, ids: impl IntoIterator<Item = AttemptId>) -> Result<Vec<Observation>, Fault> {
        let ids = Vec::from_iter(ids);
        Ok(self.driver.run("Evaluating", |steps: &mut Steps| self.attempts.results(ids.iter().copied(), steps))??)
    }

    pub fn role_of(&self, step: Key) -> Option<Role> {
        let graph = &self.driver.steps.graph;
        Some(graph[graph.find(step)?].role())
    }

    /// Its time on `variant` against the first variant, if it can be timed on both.
    pub fn time(&mut self, variant: usize) -> Result<Option<Timing>, Fault> {
        let comparison =
            self.driver.run("Evaluating", |steps: &mut Steps| self.attempts.time_comparison(variant, steps))??;
        let timings = self.driver.run("Timing", TimeJudge::new(self.performance, Vec::from_iter(comparison)))?;
        if self.driver.steps.has_error_in_rerun() {
            return Err(self.attempts.error(variant, "the harness failed while timing it").into());
        }
        Ok(timings.into_iter().next().flatten())
    }
}
