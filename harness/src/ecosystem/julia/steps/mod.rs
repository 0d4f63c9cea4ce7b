//! Turns environments into steps, so that each package is built and precompiled once for each
//! setting and set of dependencies, however many environments hold it.

mod command;
mod container;
mod drivers;
mod job;
mod journal;
mod measures;
mod outputs;
mod probe;
mod program;
mod reader;
mod reducer;
mod results;
mod setting;
mod unit;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use uuid::Uuid;

use super::environment::{Environment, Preparer};
use super::package::Package;
use super::release::Origin;
use super::version::Version;
use crate::config::{Code, Goal, Probe};
use crate::model::{Key, Outcome, SkipReason};
use crate::plan::{
    BenchmarkSelection, FileServer, Graph, Inputs, Job, LogReader, Need, Reducer, Step, StepId, StepKind, Work,
};
use crate::sandbox::Container;
pub use container::open_for_shell;
use job::{Action, JuliaJob};
use program::Overlay;
use reader::Reader;
use reducer::JuliaReducer;
pub use setting::{Flags, Setting};
use unit::{Closure, Extension, Unit};

/// Adds Julia steps to the plan's graph, and reuses those that environments have in common.
pub struct Steps<'a> {
    preparer: &'a Preparer<'a>,
    graph: &'a mut Graph,
    units: HashMap<Identity, Arc<Unit>>,
    /// By the numbers of the units that have to be loaded together.
    extensions: HashMap<Vec<usize>, StepId>,
    /// The packages whose build environments are being planned, which may lead back to them.
    building: Vec<Uuid>,
    /// Whether some step can load Pkg, and so may want the registry.
    pub any_has_pkg: bool,
}

/// A unit's setting, its package, and the numbers of its dependencies' units.
type Identity = (Key, Uuid, Version, Origin, Vec<usize>);

/// The units of one environment, as far as they are known. `None` marks one in the making.
type Seen = HashMap<Uuid, Option<Arc<Unit>>>;

impl<'a> Steps<'a> {
    pub fn new(preparer: &'a Preparer<'a>, graph: &'a mut Graph) -> Self {
        Self {
            preparer,
            graph,
            units: HashMap::new(),
            extensions: HashMap::new(),
            building: Vec::new(),
            any_has_pkg: false,
        }
    }

    pub fn package(&mut self, setting: &Arc<Setting>, environment: &Environment, subject: Uuid) -> Work {
        let package = &environment.packages[&subject];
        let goal = self.preparer.selected.config.packages.goal;
        let direct = self.units_of(setting, environment, &environment.direct, &mut Seen::new());
        let unit =
            Arc::clone(direct.iter().find(|unit| unit.uuid() == subject).expect("an environment lists its subject"));
        if let Some(imports) = package.test_imports()
            && goal == Goal::Test
        {
            let counts_lines = self.preparer.selected.covered.contains(package.name());
            let action =
                Action::Test { subject: Arc::clone(&unit), preferences: environment.preferences.clone(), counts_lines };
            // The tests' preferences can make a package precompile that does not without them.
            let certain = if environment.preferences.is_empty() { imports } else { &[] };
            let mut needs = self.needs(setting, &direct, certain, None);
            // Pkg installs nothing if any build fails, whether or not the tests load that package.
            let builds = Vec::from_iter(Closure::of(&direct).units().filter_map(|unit| unit.build));
            needs.extend(builds.into_iter().map(|step| Need { step, essential: true }));
            return Work::Step { step: self.add(setting, package.name(), action, direct, needs), pass_means: None };
        }
        let step = unit.compile.unwrap_or_else(|| {
            let needs = self.needs(setting, &direct, &[], None);
            self.add(setting, package.name(), Action::Load, direct, needs)
        });
        Work::Step { step, pass_means: (goal == Goal::Test).then_some(SkipReason::NoTests) }
    }

    pub fn probe(
        &mut self,
        setting: &Arc<Setting>,
        environment: &Environment,
        probe: &Probe,
        owner: Option<Uuid>,
    ) -> Work {
        let direct = self.units_of(setting, environment, &environment.direct, &mut Seen::new());
        let owner = direct.iter().find(|unit| Some(unit.uuid()) == owner).cloned();
        let imports = match &probe.code {
            Code::Program { text, .. } => super::imports::scan(text),
            Code::Suite { .. } => owner.iter().map(|unit| unit.package.name().to_owned()).collect(),
        };
        let needs = self.needs(setting, &direct, &imports, None);
        let action = Action::Probe { code: probe.code.clone(), owner };
        Work::Step { step: self.add(setting, &probe.name, action, direct, needs), pass_means: None }
    }

    /// An edge that would close a cycle is left out: Julia cannot load along it either.
    fn units_of(
        &mut self,
        setting: &Arc<Setting>,
        environment: &Environment,
        uuids: &[Uuid],
        seen: &mut Seen,
    ) -> Vec<Arc<Unit>> {
        let mut units = Vec::new();
        for uuid in uuids {
            if !seen.contains_key(uuid) {
                seen.insert(*uuid, None);
                let package = &environment.packages[uuid];
                let required: Vec<_> =
                    package.release.required(setting.julia()).map(|dependency| dependency.uuid).collect();
                let dependencies = self.units_of(setting, environment, &required, seen);
                seen.insert(*uuid, Some(self.unit(setting, package, dependencies)));
            }
            units.extend(seen[uuid].clone());
        }
        units
    }

    fn unit(&mut self, setting: &Arc<Setting>, package: &Arc<Package>, dependencies: Vec<Arc<Unit>>) -> Arc<Unit> {
        let release = &package.release;
        let identity = (
            setting.key,
            release.uuid,
            release.version,
            release.origin.clone(),
            dependencies.iter().map(|unit| unit.number).collect(),
        );
        if let Some(unit) = self.units.get(&identity) {
            return Arc::clone(unit);
        }
        let mut unit = Unit::new(package, dependencies);
        if package.has_build {
            unit.build = Some(self.build(setting, &unit));
        }
        if !setting.is_ready(package) {
            let subject = Arc::new(unit.clone());
            let mut needs = self.needs(setting, &unit.dependencies, &package.imports, None);
            needs.extend(unit.build.map(|step| Need { step, essential: true }));
            let must_load = self.preparer.selected.config.packages.goal != Goal::Precompile;
            let action = Action::Precompile { subject: Arc::clone(&subject), must_load };
            unit.compile = Some(self.add(setting, package.name(), action, vec![subject], needs));
        }
        unit.number = self.units.len();
        Arc::clone(self.units.entry(identity).or_insert(Arc::new(unit)))
    }

    fn build(&mut self, setting: &Arc<Setting>, unit: &Unit) -> StepId {
        let mut direct = unit.dependencies.clone();
        if !self.building.contains(&unit.uuid())
            && let Some(environment) = self.preparer.build(&setting.context, &unit.package)
        {
            self.building.push(unit.uuid());
            // The script runs before its own package is ready, so that one gets no unit here.
            let mut seen = Seen::from([(unit.uuid(), None)]);
            let own = unit.package.release.required(setting.julia()).map(|dependency| dependency.uuid);
            let wanted: BTreeSet<_> = environment.direct.iter().copied().chain(own).collect();
            direct = self.units_of(setting, &environment, &Vec::from_iter(wanted), &mut seen);
            self.building.pop();
        }
        let needs = self.needs(setting, &direct, &[], None);
        let subject = Arc::new(Unit::new(&unit.package, direct.clone()));
        direct.push(Arc::clone(&subject));
        self.add(setting, unit.package.name(), Action::Build { subject }, direct, needs)
    }

    /// What a step needs that may load `direct` and is certain to load `imports`: their
    /// compilations, and those of the extensions that they trigger among themselves. For the step of
    /// an extension, `except` is its own set of units.
    fn needs(
        &mut self,
        setting: &Arc<Setting>,
        direct: &[Arc<Unit>],
        imports: &[String],
        except: Option<&[usize]>,
    ) -> Vec<Need> {
        let mut needs = Vec::new();
        for unit in direct {
            let essential = imports.iter().any(|name| name == unit.package.name());
            needs.extend(unit.compile.map(|step| Need { step, essential }));
        }
        for extension in Closure::of(direct).extensions(setting) {
            // An extension that one package triggers alone is compiled when that package's step loads it.
            let numbers: Vec<_> = extension.tops.iter().map(|unit| unit.number).collect();
            if numbers.len() > 1 && except != Some(&numbers) && extension.tops.iter().any(|unit| unit.compile.is_some())
            {
                needs.push(Need { step: self.extension(setting, extension, numbers), essential: false });
            }
        }
        needs
    }

    /// The step that loads an extension's triggers together, which compiles it. Its parent takes the blame.
    fn extension(
        &mut self,
        setting: &Arc<Setting>,
        Extension { parent, tops, .. }: Extension<'_>,
        numbers: Vec<usize>,
    ) -> StepId {
        if let Some(step) = self.extensions.get(&numbers) {
            return *step;
        }
        let names = Vec::from_iter(BTreeSet::from_iter(tops.iter().map(|unit| unit.package.name().to_owned())));
        let needs = self.needs(setting, &tops, &names, Some(&numbers));
        let name_suffix = names.iter().filter(|name| *name != parent).map(|name| format!(" with {name}")).collect();
        let step = Step { name_suffix, ..self.step(setting, parent, Action::Load, tops, needs) };
        let step = self.graph.add(step);
        self.extensions.insert(numbers, step);
        step
    }

    fn add(
        &mut self,
        setting: &Arc<Setting>,
        subject: &str,
        action: Action,
        direct: Vec<Arc<Unit>>,
        needs: Vec<Need>,
    ) -> StepId {
        let step = self.step(setting, subject, action, direct, needs);
        self.graph.add(step)
    }

    fn step(
        &mut self,
        setting: &Arc<Setting>,
        subject: &str,
        action: Action,
        direct: Vec<Arc<Unit>>,
        needs: Vec<Need>,
    ) -> Step {
        let job = JuliaJob { setting: Arc::clone(setting), action, direct, overlay: Overlay::default() };
        let closure = Closure::of(&job.direct);
        let kind = job.action.kind();
        let mut limits = self.preparer.selected.config.limits_for(subject);
        limits.display = limits.display.or(Some(kind != StepKind::Build && closure.has("Xorg_libX11_jll")));
        self.any_has_pkg |= closure.has("Pkg");
        let (key, variant) = (job.key(), Arc::clone(&setting.variant));
        Step {
            key,
            kind,
            subject: subject.to_owned(),
            name_suffix: String::new(),
            build_settings: String::new(),
            variant,
            needs,
            limits,
            rerun: None,
            benchmarks: BenchmarkSelection::new(),
            job: Arc::new(job),
        }
    }
}

impl Job for JuliaJob {
    fn container(&self, step: &Step, inputs: &Inputs) -> Container {
        container::compose(self, step, inputs)
    }

    fn reader<'a>(&'a self, step: &'a Step, inputs: &'a Inputs) -> Box<dyn LogReader + 'a> {
        Box::new(Reader::new(self, step, inputs))
    }

    fn server(&self, step: &Step) -> Option<Box<dyn FileServer + '_>> {
        Some(Box::new(self.pkg_server(step)?))
    }

    fn version(&self) -> Option<String> {
        self.action.subject()?.package.release.label.clone()
    }

    fn can_debug(&self) -> bool {
        true
    }

    fn reducer(self: Arc<Self>, graph: &Graph, step: StepId, _: &Outcome) -> Option<Box<dyn Reducer>> {
        Some(Box::new(JuliaReducer::new(self, graph, step)?))
    }

    fn add_llvm_options(&self, container: &mut Container, options: &[String]) {
        let own = container.env.get("JULIA_LLVM_ARGS").cloned();
        container.set_env("JULIA_LLVM_ARGS", [own.as_slice(), options].concat().join(" "));
    }
}
