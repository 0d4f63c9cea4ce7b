//! A store, a run's folder and some packages on the variants `old` and `new`.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::script::{add_step, step};
use super::{Script, Simulation, Timeline};
use crate::config::Config;
use crate::evaluate::{Driver, Evaluation, Knowledge, count_steps, new_run, relations, working_time};
use crate::history::{self, ImportedRun, Past};
use crate::host::Host;
use crate::host::output::Claim;
use crate::model::{AssertionKind, Key, Limits, Run, VariantSummary};
use crate::plan::{Graph, Machine, Step, StepKind, Target, Work};
use crate::run_folder::RunFolder;
use crate::store::{StepCosts, Store};

const VARIANTS: [&str; 2] = ["old", "new"];

/// A selected package.
pub struct Package {
    pub name: &'static str,
    pub version: Option<&'static str>,
    /// All that it depends on, directly or not.
    pub needs: Vec<&'static str>,
}

/// What simulated runs happen in. It panics where a command would report an error.
pub struct World {
    folder: tempfile::TempDir,
    pub timeline: Arc<Timeline>,
    /// The configuration from its `[run]` on.
    pub settings: String,
    pub packages: Vec<Package>,
    pub jobs: usize,
    pub fail_fast: bool,
    pub fresh: bool,
    pub adds_assertions: bool,
    /// What tells the compilers of `old` and `new` from those of another run.
    pub compilers: [u32; 2],
    /// When the next run starts, in RFC 3339. The default is now.
    pub started: Option<String>,
    /// Whether packages are precompiled in steps of their own.
    pub precompiles: bool,
    pub writes_reports: bool,
}

impl World {
    /// Each of the `packages` may have one that it needs, after a colon.
    pub fn new(packages: &'static str) -> Self {
        let packages = packages.split_whitespace().map(|package| {
            let (name, need) = package.split_once(':').map_or((package, None), |(name, need)| (name, Some(need)));
            Package { name, version: None, needs: Vec::from_iter(need) }
        });
        Self {
            folder: tempfile::tempdir().unwrap(),
            timeline: Arc::default(),
            settings: String::new(),
            packages: packages.collect(),
            jobs: 2,
            fail_fast: false,
            fresh: false,
            adds_assertions: false,
            compilers: [0, 1],
            started: None,
            precompiles: true,
            writes_reports: true,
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

    pub fn history_file(&self) -> PathBuf {
        self.host().store.history_file()
    }

    /// `run` is made from the costs so far.
    pub fn import(&self, run: impl FnOnce(&StepCosts) -> ImportedRun) {
        history::import(&self.host(), [|known: &StepCosts| Ok(run(known))]).unwrap();
    }

    pub fn run(&self, script: Script<'_>) -> Run {
        let host = self.host();
        self.run_with(&host, Simulation::new(&host, &self.timeline, script))
    }

    pub fn run_with(&self, host: &Host, simulation: Simulation<'_>) -> Run {
        let variants = VARIANTS.map(|name| format!("[[variant]]\nname = \"{name}\"\nconda = \"1.10.4\"\n"));
        let file = self.folder.path().join("pkgeval.toml");
        std::fs::write(&file, format!("{}[run]\n{}", variants.concat(), self.settings)).unwrap();
        let config = Config::load(&file).unwrap();
        let (graph, targets) = self.plan(config.limits);
        let mut folder = RunFolder::new(Claim::take(&self.out()).unwrap()).unwrap();
        let mut run = Run { variants: self.variants(), ..new_run(&config, &folder) };
        run.started = self.started.clone().unwrap_or(run.started);
        folder.begin(&run).unwrap();

        let closures = self.packages.iter().map(|package| (package.name, package.needs.iter().copied()));
        let knowledge = Knowledge { past: Past::load(host, &config).unwrap(), relations: relations(closures) };
        let mut driver = Driver::new(host, simulation, graph, self.fresh);
        driver.deadline = config.run.budget.map(|budget| working_time(budget.0));
        let mut evaluation =
            Evaluation::new(&config, driver, self.writes_reports.then_some(&mut folder), self.fail_fast);
        evaluation.judge(&mut run, targets, knowledge).unwrap();
        run.steps = count_steps(&evaluation.driver.steps);
        run.seconds = evaluation.driver.now().as_secs_f64();
        let mut files = evaluation.into_files();
        history::record(host, config.series, &mut run);
        if self.writes_reports {
            folder.commit(&mut run, &mut files, host.is_interrupted()).unwrap();
        }
        run
    }

    fn variants(&self) -> Vec<VariantSummary> {
        let variants = VARIANTS.into_iter().zip(self.compilers).map(|(name, compiler)| VariantSummary {
            name: name.into(),
            id: Some(Key::of("compiler").with(&compiler).finish()),
            commit: Some(format!("c{compiler}")),
            assertions: Vec::from_iter((self.adds_assertions && name == "new").then_some(AssertionKind::Llvm)),
            ..VariantSummary::default()
        });
        variants.collect()
    }

    fn plan(&self, limits: Limits) -> (Graph, Vec<Target>) {
        let processor = Some(Key::of("compilers").with(&self.compilers).finish());
        let mut graph = Graph::new(Machine { processor, ..Machine::default() });
        let (mut targets, mut compiled) = (Vec::new(), HashMap::new());
        for package in &self.packages {
            for (place, variant) in VARIANTS.into_iter().enumerate() {
                let mut needs = Vec::new();
                for &name in package.needs.iter().chain([&package.name]).take_while(|_| self.precompiles) {
                    let add = || add_step(&mut graph, StepKind::Precompile, name, variant, &needs);
                    needs = vec![(*compiled.entry((name, variant)).or_insert_with(add), true)];
                }
                let key = Key::of(variant).with(&package.version).finish();
                let step = graph.add(Step { key, limits, ..step(StepKind::Test, package.name, variant, &needs) });
                targets.push(Target {
                    name: package.name.to_owned(),
                    probe: false,
                    variant: place,
                    version: package.version.map(String::from),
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
