//! A store, a run's folder and some packages on the variants `old` and `new`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use super::{Script, Simulation, Timeline};
use crate::config::Config;
use crate::ecosystem::Subjects;
use crate::evaluate::{
    Batches, Claims, Driver, Evaluation, Prospects, Workload, count_steps, new_run, relations, shard_of, working_time,
};
use crate::history::{self, ImportedRun, Past};
use crate::host::Host;
use crate::host::output::Claim;
use crate::model::{AssertionKind, Key, Run, VariantSummary};
use crate::plan::{Graph, Machine, StepKind};
use crate::run_folder::RunFolder;
use crate::schedule::Costs;
use crate::shard::{self, Part};
use crate::store::{StepCosts, Store};

pub(super) const VARIANTS: [&str; 2] = ["old", "new"];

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
    /// Whether they are tested. If not, their precompilations are their results.
    pub tests: bool,
    /// Whether each has a source in the store. A step is then an error without those and its inputs.
    pub has_files: bool,
    pub writes_reports: bool,
    /// How many packages are planned at a time, if not all.
    pub batch: Option<usize>,
    /// How many packages its runs have planned so far.
    pub planned: AtomicUsize,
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
            tests: true,
            has_files: false,
            writes_reports: true,
            batch: None,
            planned: AtomicUsize::new(0),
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
        self.run_into(host, simulation, &self.out(), None)
    }

    /// A shard comes with the id of its plan.
    pub(super) fn run_into(
        &self,
        host: &Host,
        simulation: Simulation<'_>,
        out: &Path,
        part: Option<(Part, Key)>,
    ) -> Run {
        let config = &self.config(part);
        let mut folder = RunFolder::new(Claim::take(out).unwrap()).unwrap();
        let mut run = Run { variants: self.variants(), ..new_run(config, &folder) };
        run.started = self.started.clone().unwrap_or(run.started);
        folder.begin(&run).unwrap();

        let processor = Some(Key::of("compilers").with(&self.compilers).finish());
        let mut graph = Graph::new(Machine { processor, ..Machine::default() });
        let (plan, past) = (self.planner(&host.store, config.limits), Past::load(host, config).unwrap());
        let targets =
            if part.is_some() || self.batch.is_some() { Vec::new() } else { plan(Subjects::All, &mut graph).unwrap() };
        let mut driver = Driver::new(host, simulation, graph, self.fresh);
        driver.deadline = config.run.budget.map(|budget| working_time(budget.0));
        let (costs, compiling) = (Costs::recorded(host), StepKind::Precompile);
        let prospects = Prospects { config, past: &past, costs: &costs, compiling, started: &run.started };
        let packages = || Vec::from_iter(self.packages.iter().map(|one| (one.name.to_owned(), one.needs.clone())));
        let mut claims = None;
        let workload = match (part, self.batch) {
            (Some(_), _) => {
                claims = Claims::join(&prospects, &packages(), plan, &driver, &run);
                claims.as_mut().map_or(Workload::Planned(targets, Default::default()), Workload::Claimed)
            }
            (None, Some(size)) => {
                Workload::InBatches(Batches::new((config, host), &prospects, &packages(), plan, (size, self.jobs)))
            }
            (None, None) => {
                let closures = self.packages.iter().map(|package| (package.name, package.needs.iter().copied()));
                Workload::Planned(targets, relations(closures))
            }
        };
        let while_running = (self.writes_reports && part.is_none()).then_some(&mut folder);
        let mut evaluation = Evaluation::new(config, driver, while_running, self.fail_fast);
        evaluation.judge(&mut run, workload, past).unwrap();
        run.steps = count_steps(&evaluation.driver.steps);
        run.seconds = evaluation.driver.now().as_secs_f64();
        let mut files = evaluation.into_files();
        run.shard = shard_of(config, &run, claims.as_ref());
        if part.is_none() {
            history::record(host, config.series, &mut run);
        }
        if self.writes_reports || part.is_some() {
            folder.commit(&mut run, &mut files, host.is_interrupted()).unwrap();
        }
        claims.into_iter().for_each(|claims| claims.finish(&run));
        run
    }

    fn config(&self, part: Option<(Part, Key)>) -> Config {
        let variants = VARIANTS.map(|name| format!("[[variant]]\nname = \"{name}\"\nconda = \"1.10.4\"\n"));
        let file = self.folder.path().join("pkgeval.toml");
        std::fs::write(&file, format!("{}[run]\n{}", variants.concat(), self.settings)).unwrap();
        let mut config = Config::load(&file).unwrap();
        if let Some((part, plan)) = part {
            let share =
                |shard| self.packages.iter().skip(shard).step_by(part.count).map(|one| one.name.to_owned()).collect();
            config.claims_work = true;
            shard::narrow(&mut config, part, plan, &Vec::from_iter((0..part.count).map(share)));
        }
        config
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
}
