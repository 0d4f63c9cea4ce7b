//! A store, a run's folder and some packages on the variants `old` and `new`.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::script::add_step;
use super::simulation::{Script, Simulation, Timeline};
use crate::config::Config;
use crate::evaluate::stages::Evaluation;
use crate::evaluate::totals::count_steps;
use crate::evaluate::{Driver, new_run};
use crate::host::Host;
use crate::host::output::Claim;
use crate::model::{AssertionKind, Run, VariantSummary};
use crate::plan::{Graph, StepKind, Target, Work};
use crate::run_folder::RunFolder;
use crate::store::Store;

pub struct World {
    folder: tempfile::TempDir,
    pub timeline: Arc<Timeline>,
    /// The configuration's `[run]`.
    pub settings: &'static str,
    /// Each with the one that it needs, after a colon.
    pub packages: Vec<&'static str>,
    pub jobs: usize,
    pub fail_fast: bool,
    pub adds_assertions: bool,
}

impl World {
    pub fn new(packages: &'static str) -> Self {
        let (folder, packages) = (tempfile::tempdir().unwrap(), packages.split_whitespace().collect());
        Self {
            folder,
            timeline: Arc::default(),
            settings: "",
            packages,
            jobs: 2,
            fail_fast: false,
            adds_assertions: false,
        }
    }

    pub fn out(&self) -> PathBuf {
        self.folder.path().join("out")
    }

    /// As a new process would have it.
    pub fn host(&self) -> Host {
        let store = Store::open(&self.folder.path().join("store")).unwrap();
        let mut host = Host::new(store, vec![self.timeline.clone()]).unwrap();
        host.jobs = Some(self.jobs);
        host
    }

    pub fn run(&self, script: Script<'_>) -> Run {
        let host = self.host();
        self.run_with(&host, Simulation::new(&host, &self.timeline, script))
    }

    pub fn run_with(&self, host: &Host, simulation: Simulation<'_>) -> Run {
        let variants = ["old", "new"].map(|name| format!("[[variant]]\nname = \"{name}\"\nconda = \"1.10.4\"\n"));
        let file = self.folder.path().join("pkgeval.toml");
        std::fs::write(&file, format!("{}[run]\n{}", variants.concat(), self.settings)).unwrap();
        let (config, (graph, targets)) = (Config::load(&file).unwrap(), self.plan());
        let mut folder = RunFolder::new(Claim::take(&self.out()).unwrap()).unwrap();
        let mut run = new_run(&config, &folder);
        run.variants = ["old", "new"].map(|name| VariantSummary { name: name.into(), ..Default::default() }).into();
        run.variants[1].assertions.extend(self.adds_assertions.then_some(AssertionKind::Llvm));
        folder.begin(&run).unwrap();

        let driver = Driver::new(host, simulation, graph, false);
        let mut evaluation = Evaluation::new(&config, driver, &mut folder, self.fail_fast);
        evaluation.judge(&mut run, targets).unwrap();
        run.steps = count_steps(&evaluation.driver.steps);
        let mut files = evaluation.into_files();
        folder.commit(&mut run, &mut files, host.is_interrupted()).unwrap();
        run
    }

    fn plan(&self) -> (Graph, Vec<Target>) {
        let (mut graph, mut targets, mut compiled) = (Graph::default(), Vec::new(), HashMap::new());
        for package in &self.packages {
            let (name, dependency) = package.split_once(':').map_or((*package, None), |(a, b)| (a, Some(b)));
            for (place, variant) in ["old", "new"].into_iter().enumerate() {
                let mut needs = Vec::new();
                for name in dependency.into_iter().chain([name]) {
                    let add = || add_step(&mut graph, StepKind::Precompile, name, variant, &needs);
                    needs = vec![(*compiled.entry((name, variant)).or_insert_with(add), true)];
                }
                let step = add_step(&mut graph, StepKind::Test, name, variant, &needs);
                targets.push(Target {
                    name: name.to_owned(),
                    probe: false,
                    variant: place,
                    version: None,
                    is_replaced: false,
                    work: Work::Step { step, pass_means: None },
                    shortcut: None,
                    differences: Default::default(),
                });
            }
        }
        (graph, targets)
    }
}

/// As `A regressed`, or `A unconfirmed`.
pub fn verdicts(run: &Run) -> Vec<String> {
    let verdict = |change: &crate::model::Change| match change.unconfirmed {
        true => format!("{} unconfirmed", change.subject),
        false => format!("{} {}", change.subject, change.verdict),
    };
    run.changes.iter().map(verdict).collect()
}

/// Each row's status on `variant`.
pub fn statuses(run: &Run, variant: &str) -> Vec<String> {
    let rows = run.results.iter().filter(|row| row.seen.variant == variant);
    rows.map(|row| row.seen.outcome.status().to_string()).collect()
}
