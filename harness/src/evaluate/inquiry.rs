//! What follows the first results: the further steps that turn differences into verdicts.

use std::collections::{HashMap, HashSet};
use std::io;

use super::confirm::Mishap;
use super::folder::RunFolder;
use super::results::Sheet;
use crate::config::Config;
use crate::host::Host;
use crate::judge;
use crate::model::{Change, Observation, Run, Subject};
use crate::plan::{Graph, StepId, Target};
use crate::schedule::Scheduler;

pub struct Inquiry<'a, 'b> {
    pub host: &'a Host,
    pub config: &'a Config,
    pub targets: &'a [Target],
    pub graph: &'a mut Graph,
    pub scheduler: &'a mut Scheduler<'b>,
    pub folder: &'a mut RunFolder,
    /// By the step of a baseline's row: how it failed at first, where a second run did better.
    pub chance_failures: HashMap<StepId, Observation>,
}

/// The step of each row that has one.
pub struct RowSteps<'a>(HashMap<(Subject<'a>, &'a str), StepId>);

impl RowSteps<'_> {
    /// A benchmark's is its suite's.
    pub fn of(&self, subject: Subject<'_>, seen: &Observation) -> Option<StepId> {
        self.0.get(&(Subject { name: seen.configured(subject.name), ..subject }, seen.variant.as_str())).copied()
    }
}

impl<'a> Inquiry<'a, '_> {
    pub fn row_steps(&self) -> RowSteps<'a> {
        let variant = |target: &Target| self.config.variants[target.variant].name.as_str();
        RowSteps(
            self.targets
                .iter()
                .filter_map(|target| Some(((target.subject(), variant(target)), target.step()?)))
                .collect(),
        )
    }

    /// Gives every change its final verdict. Says whether the harness let every rerun finish.
    pub fn settle(&mut self, run: &mut Run) -> io::Result<bool> {
        let mut complete = self.recheck_baseline(run)?;
        run.changes = judge::changes(run);
        loop {
            let findings = self.confirm(run)?;
            complete &= findings.complete;
            if findings.mishaps.is_empty() {
                break;
            }
            self.catch_up(run, &findings.mishaps)?;
        }
        self.add_code_diffs(run)?;
        complete &= self.remeasure(run)? & self.time(run)?;
        self.add_unreported_assertions(run)?;
        Ok(complete)
    }

    /// Evaluates the packages that were blocked by chance, or that one mishap would hide them all.
    fn catch_up(&mut self, run: &mut Run, mishaps: &[Mishap]) -> io::Result<()> {
        let void = mishaps.iter().flat_map(|mishap| &mishap.held_up);
        let variants = &self.config.variants;
        let pairs: HashSet<_> = void
            .map(|&number| &run.changes[number])
            .map(|change| (change.subject.clone(), change.probe, change.variant.clone()))
            .collect();
        let is_void = |name: &str, probe, variant: &str| pairs.contains(&(name.to_owned(), probe, variant.to_owned()));
        let is_involved = |target: &&Target| match target.variant {
            0 => variants.iter().any(|variant| is_void(&target.name, target.probe, &variant.name)),
            index => is_void(&target.name, target.probe, &variants[index].name),
        };
        let targets: Vec<_> = self.targets.iter().filter(is_involved).collect();

        for mishap in mishaps {
            self.scheduler.ledger.overrule(self.graph, mishap.failed, mishap.passed);
        }
        self.evaluate_again(run, &targets)?;

        let is_renewed = |change: &Change| is_void(&change.subject, change.probe, &change.variant);
        let renewed: Vec<_> = judge::changes(run).into_iter().filter(is_renewed).collect();
        let reports: HashSet<_> = mishaps.iter().map(|mishap| mishap.report).collect();
        let numbered = std::mem::take(&mut run.changes).into_iter().enumerate();
        let kept = numbered.filter(|(number, change)| reports.contains(number) || !is_renewed(change));
        run.changes.extend(kept.map(|(_, change)| change).chain(renewed));
        Ok(())
    }

    /// Runs what is left of `targets` now that a step of theirs is overruled, and replaces their rows.
    pub fn evaluate_again(&mut self, run: &mut Run, targets: &[&Target]) -> io::Result<()> {
        let steps: Vec<_> = targets.iter().filter_map(|target| target.step()).collect();
        self.scheduler.run(self.graph, "Evaluating what was blocked by chance", &steps)?;
        let sheet = Sheet {
            config: self.config,
            graph: self.graph,
            ledger: &self.scheduler.ledger,
            store: &self.host.store,
            targets: self.targets,
        };
        sheet.renew_rows(run, targets, self.folder)
    }
}
