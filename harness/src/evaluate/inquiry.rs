//! What follows the first results: the further steps that turn differences into verdicts.

use std::collections::HashSet;
use std::io;

use super::confirm::Mishap;
use super::folder::RunFolder;
use super::results::Sheet;
use crate::config::Config;
use crate::judge;
use crate::model::{Change, Run};
use crate::plan::{Graph, Target};
use crate::schedule::Scheduler;

pub struct Inquiry<'a, 'b> {
    pub config: &'a Config,
    pub targets: &'a [Target],
    pub graph: &'a mut Graph,
    pub scheduler: &'a mut Scheduler<'b>,
    pub folder: &'a mut RunFolder,
}

impl Inquiry<'_, '_> {
    /// Gives every change its final verdict. Says whether the harness let every rerun finish.
    pub fn settle(&mut self, run: &mut Run) -> io::Result<bool> {
        let mut complete = true;
        loop {
            let findings = self.confirm(run)?;
            complete &= findings.complete;
            if findings.mishaps.is_empty() {
                return Ok(complete);
            }
            self.catch_up(run, &findings.mishaps)?;
        }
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
        let steps: Vec<_> = targets.iter().filter_map(|target| target.step()).collect();
        self.scheduler.run(self.graph, "Evaluating what was blocked by chance", &steps)?;
        let sheet =
            Sheet { config: self.config, graph: self.graph, ledger: &self.scheduler.ledger, targets: self.targets };
        sheet.renew_rows(run, &targets, self.folder)?;

        let is_renewed = |change: &Change| is_void(&change.subject, change.probe, &change.variant);
        let renewed: Vec<_> = judge::changes(run).into_iter().filter(is_renewed).collect();
        run.changes.retain(|change| !is_renewed(change));
        run.changes.extend(renewed);
        Ok(())
    }
}
