//! Makes a program of a step's tests, package or probe, and runs edits of it in that step's environment.
//!
//! The tests are reduced first, against the stored precompilations. Then each package that they load becomes part
//! of the program: as a module if the failure allows, and otherwise as a package.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io;
use std::sync::Arc;

use super::command;
use super::container::{manifest, project};
use super::job::{Action, JuliaJob};
use super::program::{self, EditedPackage, Overlay, PROGRAMS, project_file};
use super::unit::{Closure, Unit};
use crate::config::{Code, Included};
use crate::ecosystem::julia::release::is_wrapper;
use crate::ecosystem::julia::syntax::{includes, modules};
use crate::ecosystem::julia::version::Version;
use crate::ecosystem::source_files;
use crate::model::{ChangeKind, Instructions, Program};
use crate::plan::{Graph, Need, Purpose, Reducer, Step, StepId, StepKind};
use crate::syntax::{Edit, Rewrite, Source};

const MAIN: &str = "reduced.jl";
/// So much of a signature is compared. A longer one is cut where its modules' names happen to put the limit.
const COMPARED_LETTERS: usize = 120;

/// The first Julia that prefers a manifest with its own version in the name.
const VERSIONED_MANIFESTS: Version = Version::new(1, 11, 0);

/// Reduces one Julia step.
pub struct JuliaReducer {
    job: Arc<JuliaJob>,
    step: Step,
    /// All that the step needs, in the graph's order.
    below: BTreeSet<StepId>,
    /// Its whole environment.
    units: BTreeMap<String, Arc<Unit>>,
}

fn is_edited(program: &Program, package: &str) -> bool {
    program.files.contains_key(&project_file(package))
}

impl JuliaReducer {
    /// There is none for a build script, a suite of benchmarks or a standard library's tests.
    pub fn new(job: Arc<JuliaJob>, graph: &Graph, step: StepId) -> Option<Self> {
        let is_shipped = job.action.subject().is_some_and(|unit| unit.package.release.tree().is_none());
        if is_shipped || matches!(job.action, Action::Build { .. } | Action::Probe { code: Code::Suite { .. }, .. }) {
            return None;
        }
        let units =
            Closure::of(&job.direct).units().map(|unit| (unit.package.name().to_owned(), Arc::clone(unit))).collect();
        Some(Self { job, step: graph[step].clone(), below: graph.below(step), units })
    }

    /// The packages of the environment that the files below `folder` may load.
    fn imported(&self, source: &Source, folder: &str) -> BTreeSet<String> {
        let files = source.files.iter().filter(|file| file.path.starts_with(folder));
        files.flat_map(|file| modules::imported(file)).filter(|name| self.units.contains_key(name)).collect()
    }

    /// Adds the sources in those `folders` of a package.
    fn with_files(&self, program: &Program, name: &str, folders: &[&str]) -> io::Result<Program> {
        let mut program = Program { needs_package_files: true, ..program.clone() };
        for (path, text) in source_files::read(&self.units[name].package.folder, "jl")? {
            if folders.iter().any(|folder| path.starts_with(folder)) {
                program.files.insert(format!("{name}/{path}"), text);
            }
        }
        Ok(program)
    }

    fn as_package(&self, program: &Program, name: &str) -> io::Result<Program> {
        let mut program = self.with_files(program, name, &["src/", "ext/"])?;
        program.files.insert(project_file(name), "".into());
        Ok(program)
    }

    /// Inside the one edited package that loads it, or else inside `Main`.
    fn as_module(&self, source: &Source, name: &str) -> io::Result<Option<Program>> {
        let program = &source.program;
        let loads_it = |host: &&str| {
            *host != name && is_edited(program, host) && self.imported(source, &format!("{host}/")).contains(name)
        };
        let (host, file) = match Vec::from_iter(program::folders(program).into_iter().filter(loads_it))[..] {
            [] => ("Main", program.main.clone()),
            [host] => (host, self.entry_file(host)),
            _ => return Ok(None),
        };
        let mut program =
            if is_edited(program, name) { program.clone() } else { self.with_files(program, name, &["src/"])? };
        program.files.remove(&project_file(name));
        let source = source.with_program(program);
        let Some(file) = source.file(&file) else { return Ok(None) };
        let mut edits = modules::imported_from(&source, name, host);
        let include = includes::statement(&file.path, &self.entry_file(name));
        edits.push(modules::with_first_statement(file, host != "Main", &include));
        Ok(Some(Edit::apply(&edits, &source.program)))
    }

    fn entry_file(&self, name: &str) -> String {
        let own = self.units[name].package.project.entry_file();
        own.map_or_else(|| format!("{name}/src/{name}.jl"), |file| format!("{name}/{file}"))
    }

    /// A package comes after those that depend on it, which would otherwise be compiled again for each edit.
    fn inlined(&self, source: &Source) -> io::Result<Vec<Program>> {
        let imported = self.imported(source, "");
        let (edited, whole): (Vec<_>, Vec<_>) = imported.iter().partition(|name| is_edited(&source.program, name));
        let is_needed = |name: &str| whole.iter().any(|other| Closure::of(&self.units[*other].dependencies).has(name));
        let has_source = |name: &str| self.units[name].package.release.tree().is_some() && !is_wrapper(name);
        let mut programs = Vec::new();
        for name in edited {
            programs.extend(self.as_module(source, name)?);
        }
        for name in whole.iter().filter(|name| has_source(name) && !is_needed(name)) {
            programs.extend(self.as_module(source, name)?);
            programs.push(self.as_package(&source.program, name)?);
        }
        Ok(programs)
    }

    /// The job that runs a program, whose packages lie in the folder `root`.
    fn job_for(&self, source: &Source, purpose: Purpose, root: &str) -> JuliaJob {
        let (program, julia) = (&source.program, self.job.setting.julia());
        let folders = Vec::from_iter(program::folders(program).into_iter().filter_map(|name| self.units.get(name)));
        let edited = |unit: &&Arc<Unit>| {
            let (package, name) = (&unit.package, unit.package.name());
            let mut names = self.imported(source, &format!("{name}/"));
            names.remove(name);
            let extension_is_left = |extension: &str| {
                let start = format!("{name}/ext/{extension}");
                source.files.iter().any(|file| file.path.starts_with(&start) && !file.is_blank())
            };
            let dependencies = Vec::from_iter(names.iter().map(|name| &*self.units[name].package.release));
            let (manifest_entry, project) =
                package.as_edited(&format!("{root}{name}"), &dependencies, extension_is_left, julia);
            EditedPackage {
                unit: Arc::clone(unit),
                manifest_entry,
                project: (!program.needs_package_files).then_some(project),
            }
        };
        let packages = folders.iter().filter(|unit| is_edited(program, unit.package.name())).map(edited).collect();
        let folders = if program.needs_package_files { folders.into_iter().cloned().collect() } else { Vec::new() };
        let overlay = Overlay { folders, packages, is_plain: !program.needs_test_options, purpose: Some(purpose) };

        let mut names = self.imported(source, "");
        if program.needs_package_files {
            names.extend(self.job.direct.iter().map(|unit| unit.package.name().to_owned()));
        }
        let direct = names.iter().map(|name| &self.units[name]).filter(|unit| !overlay.edits(unit)).cloned().collect();
        JuliaJob { setting: Arc::clone(&self.job.setting), action: self.action(source), direct, overlay }
    }

    fn action(&self, source: &Source) -> Action {
        let program = &source.program;
        let mut files =
            BTreeMap::from_iter(source.files.iter().map(|file| (file.path.clone(), Arc::clone(&file.text))));
        match &self.job.action {
            Action::Probe { code: Code::Program { is_static, .. }, .. } => {
                let text = files.remove(&program.main).unwrap_or_default().to_string();
                let (folder, file_name) = program.main.split_at(program.main.rfind('/').map_or(0, |slash| slash + 1));
                let files = files.into_iter().map(|(path, text)| (path, text.to_string())).collect();
                let included = Included { folder: folder.to_owned(), files };
                let code = Code::Program { file_name: file_name.to_owned(), text, included, is_static: *is_static };
                Action::Probe { code, owner: None }
            }
            other => {
                let preferences = match other {
                    Action::Test { preferences, .. } if program.needs_package_files => preferences.clone(),
                    _ => toml::Table::new(),
                };
                Action::Script { main: program.main.clone(), files, preferences }
            }
        }
    }

    /// The builds of all that it has, and the precompilations that no edit has made stale.
    fn needs(&self, job: &JuliaJob, graph: &Graph) -> Vec<Need> {
        let (closure, overlay) = (Closure::of(&job.direct), &job.overlay);
        let mut stale = HashSet::new();
        for unit in self.units.values().filter(|unit| overlay.edits(unit) || !closure.has(unit.package.name())) {
            stale.extend(unit.compile);
        }
        let mut needs = Vec::new();
        for &step in &self.below {
            if graph[step].kind == StepKind::Precompile {
                match stale.contains(&step) || graph[step].needs.iter().any(|need| stale.contains(&need.step)) {
                    true => drop(stale.insert(step)),
                    false => needs.push(step),
                }
            }
        }
        needs.extend(closure.units().chain(&overlay.folders).filter_map(|unit| unit.build));
        needs.into_iter().map(|step| Need { step, essential: false }).collect()
    }
}

impl Reducer for JuliaReducer {
    fn original(&self) -> io::Result<Program> {
        let script = |text: &str| Program {
            needs_test_options: !self.job.setting.test_options.is_empty(),
            ..Program::of_file(MAIN, text)
        };
        match &self.job.action {
            Action::Probe { code: Code::Program { file_name, text, included, .. }, .. } => {
                let mut program =
                    Program::of_file(&format!("{}{file_name}", included.folder), &text.replace("\r\n", "\n"));
                program.files.extend(
                    included.files.iter().map(|(path, text)| (path.clone(), text.replace("\r\n", "\n").into())),
                );
                Ok(program)
            }
            Action::Test { subject, .. } => {
                let name = subject.package.name();
                let main = format!("cd(joinpath(@__DIR__, \"{name}/test\"))\ninclude(\"{name}/test/runtests.jl\")\n");
                self.with_files(&script(&main), name, &["test/"])
            }
            _ => {
                let names = Vec::from_iter(self.job.direct.iter().map(|unit| unit.package.name()));
                self.as_package(&script(&format!("using {}\n", names.join(", "))), &self.step.subject)
            }
        }
    }

    fn rewrites(&self, kind: Rewrite, source: &Source) -> io::Result<Vec<Program>> {
        Ok(match kind {
            Rewrite::Inline => self.inlined(source)?,
            Rewrite::DropOptions => vec![Program { needs_test_options: false, ..source.program.clone() }],
            Rewrite::Detach => {
                let (mut program, imported) = (source.program.without_package_files(), self.imported(source, ""));
                let edited = imported.iter().filter(|name| is_edited(&source.program, name));
                program.files.extend(edited.map(|name| (project_file(name), "".into())));
                vec![program]
            }
        })
    }

    fn step(&self, source: &Source, purpose: Purpose, graph: &Graph) -> Step {
        let job = self.job_for(source, purpose, &format!("{PROGRAMS}/"));
        Step { needs: self.needs(&job, graph), ..self.step.with_job(Arc::new(job), &(source.program.key(), purpose)) }
    }

    fn without_places(&self, signature: &str) -> String {
        let unowned = regex!(r" \(in [^ ()]+\)$").replace(signature, "");
        let unqualified = regex!(r"\b(?:\p{Lu}\w*\.)+([\pL_@])").replace_all(&unowned, "$1");
        unqualified.chars().take(COMPARED_LETTERS).collect()
    }

    fn instructions(&self, source: &Source, main: &str, change: ChangeKind) -> Instructions {
        let job = self.job_for(source, Purpose::Failure, "");
        let closure = Closure::of(&job.direct);
        let described = |unit: &Arc<Unit>| format!("{} {}", unit.package.name(), unit.package.release.version);
        let packages =
            Vec::from_iter(closure.units().filter(|unit| unit.package.release.tree().is_some()).map(described));
        let mut instructions = Instructions { packages, ..Instructions::default() };
        let mut julia = vec!["julia".to_owned()];
        instructions.overlaid = job.overlay.folders.iter().map(described).collect();
        if !(instructions.packages.is_empty() && job.overlay.packages.is_empty()) {
            julia.push("--project=.".to_owned());
            let version = self.job.setting.julia();
            let own_manifest = (version >= VERSIONED_MANIFESTS).then(|| format!("Manifest-v{}.toml", version.series()));
            let manifests = ["Manifest.toml".to_owned()].into_iter().chain(own_manifest);
            instructions.files.push(("Project.toml".to_owned(), project(&job, &closure)));
            instructions.files.extend(manifests.map(|name| (name, manifest(&job, &closure))));
            let own = job
                .overlay
                .packages
                .iter()
                .filter_map(|one| Some((project_file(one.unit.package.name()), one.project.clone()?)));
            instructions.files.extend(own);
        }
        if !instructions.packages.is_empty() {
            instructions
                .commands
                .push([&julia[..], &["-e".to_owned(), "using Pkg; Pkg.instantiate()".to_owned()]].concat());
        }
        if source.program.needs_test_options {
            julia.extend(self.job.setting.test_options.iter().cloned());
        }
        julia.extend(match job.action {
            Action::Probe { .. } => {
                command::for_probe(main, source.program.files[&source.program.main].contains("setup"), change)
            }
            _ => command::for_script(main, change),
        });
        instructions.commands.push(julia);
        instructions
    }
}
