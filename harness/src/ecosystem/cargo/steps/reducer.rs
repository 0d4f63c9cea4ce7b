//! Makes a program of a crate's source, and compiles edits of it: first in the crate's place, and then with rustc alone.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::job::CargoJob;
use super::layout;
use super::paths::at;
use super::program::{MAIN, Overlay};
use crate::config::{Goal, read_text};
use crate::ecosystem::cargo::resolve::PUBLISHED;
use crate::ecosystem::cargo::syntax::attributes;
use crate::ecosystem::source_files;
use crate::model::{ChangeKind, Instructions, Outcome, Phase, Program};
use crate::plan::{Graph, Purpose, Reducer, Step};
use crate::syntax::{Edit, Rewrite, Source};

/// Reduces the crate that fails in one cargo step.
pub struct CargoReducer {
    job: Arc<CargoJob>,
    step: Step,
    node: usize,
    /// The crate's folder on this machine, and its place in the container.
    folder: PathBuf,
    place: PathBuf,
    manifest: toml::Table,
    /// Of tests, only the compiling is repeated where that is what fails.
    goal: Goal,
    /// Whether the failure takes the crate's tests, examples or benchmarks.
    has_other_targets: bool,
}

impl CargoReducer {
    /// The crate is the one that `outcome` blames, if the step compiles that too.
    pub fn new(job: Arc<CargoJob>, step: &Step, outcome: &Outcome) -> Option<Self> {
        let project = &job.project;
        let mut own = job.closure().into_iter().map(|(node, _)| node).filter(|&node| !project.is_shared(node));
        let node = own.find(|&node| Some(project.locked(node).name.as_str()) == outcome.blame()).unwrap_or(job.node);
        let (folder, place) = match &project.folders[project.resolution.nodes[node].package] {
            Some(folder) if project.root(node).is_some() => (folder.clone(), PUBLISHED.into()),
            Some(folder) => (folder.clone(), layout::vendored(project.locked(node))),
            None => {
                let place = project.crate_of(node).place.clone()?;
                let folders = project.trees(job.node).into_iter().rev();
                let mut folders =
                    folders.filter_map(|tree| Some(tree.folder.join(place.strip_prefix(&tree.place).ok()?)));
                (folders.find(|folder| folder.join("Cargo.toml").is_file())?, place)
            }
        };
        let manifest = read_text(&folder.join("Cargo.toml")).ok()?.parse().ok()?;
        let fails_to_compile = outcome.failure().is_some_and(|failure| failure.phase == Some(Phase::Compile));
        let goal = if job.goal == Goal::Test && fails_to_compile { Goal::Build } else { job.goal };
        let has_other_targets = matches!(goal, Goal::Test | Goal::Clippy) && !fails_to_compile;
        Some(Self { job, step: step.clone(), node, folder, place, manifest, goal, has_other_targets })
    }

    fn setting(&self, table: &str, key: &str) -> Option<&str> {
        self.manifest.get(table)?.get(key)?.as_str()
    }

    fn root_file(&self) -> &str {
        let usual = if self.folder.join("src/lib.rs").is_file() { "src/lib.rs" } else { "src/main.rs" };
        self.setting("lib", "path").map_or(usual, |path| path.trim_start_matches("./"))
    }

    /// The tool for a program that needs no crate, and its options.
    fn alone(&self) -> (&'static str, Vec<String>) {
        let edition = match self.manifest.get("package").and_then(|package| package.get("edition")) {
            // A workspace's own edition is not at hand, and a wrong guess only keeps the program in its crate.
            Some(edition) => edition.as_str().unwrap_or("2021"),
            None => "2015",
        };
        let kind = match self.job.project.crate_of(self.node).is_macro {
            true => &["--crate-type=proc-macro", "--extern=proc_macro"][..],
            false if self.root_file().ends_with("main.rs") => &[],
            false => &["--crate-type=lib"],
        };
        let (tool, more) = match self.goal {
            Goal::Check => ("rustc", Some("--emit=metadata")),
            Goal::Clippy => ("clippy-driver", Some("--emit=metadata")),
            Goal::Doc => ("rustdoc", Some("--document-private-items")),
            _ => ("rustc", None),
        };
        let edition = format!("--edition={edition}");
        (tool, [&*edition].into_iter().chain(kind.iter().copied()).chain(more).map(String::from).collect())
    }
}

impl Reducer for CargoReducer {
    fn original(&self) -> io::Result<Program> {
        let main = self.root_file();
        let folder = Path::new(main).parent().unwrap_or(Path::new(""));
        let is_compiled = |path: &str| self.has_other_targets || Path::new(path).starts_with(folder);
        let files = source_files::read(&self.folder, "rs")?
            .into_iter()
            .filter(|(path, _)| path != "build.rs" && is_compiled(path));
        Ok(Program {
            main: main.to_owned(),
            files: files.collect(),
            needs_package_files: true,
            needs_test_options: false,
        })
    }

    fn rewrites(&self, kind: Rewrite, source: &Source) -> io::Result<Vec<Program>> {
        let program = &source.program;
        Ok(match kind {
            _ if self.has_other_targets || !program.needs_package_files => Vec::new(),
            Rewrite::Inline => {
                let features = &self.job.project.resolution.nodes[self.node].features;
                vec![Edit::apply(&attributes::with_features(source, features), program)]
            }
            Rewrite::Detach if program.without_package_files().files.len() == 1 => {
                vec![Program::of_file(MAIN, &program.files[&program.main])]
            }
            Rewrite::Detach | Rewrite::DropOptions => Vec::new(),
        })
    }

    fn step(&self, source: &Source, _: Purpose, _: &Graph) -> Step {
        let program = source.program.clone();
        let (key, is_alone) = (program.key(), !program.needs_package_files);
        let overlay = Overlay { program, folder: at(&self.place), alone: is_alone.then(|| self.alone()) };
        let job = CargoJob { goal: self.goal, overlay: Some(Arc::new(overlay)), ..CargoJob::clone(&self.job) };
        let needs = if is_alone { Vec::new() } else { self.step.needs.clone() };
        Step { needs, ..self.step.with_job(Arc::new(job), &(key, self.node, self.goal)) }
    }

    fn without_places(&self, signature: &str) -> String {
        regex!(r" \(in [^ ()]+\)$|\b(?:[a-z_][a-z0-9_]*::)+").replace_all(signature, "").into_owned()
    }

    fn instructions(&self, source: &Source, main: &str, _: ChangeKind) -> Instructions {
        if !source.program.needs_package_files {
            let (tool, options) = self.alone();
            let command = [vec![tool.to_owned()], options, vec![main.to_owned()]].concat();
            return Instructions { commands: vec![command], ..Instructions::default() };
        }
        let (project, locked) = (&self.job.project, self.job.project.locked(self.node));
        let features = format!("--features={}", project.resolution.nodes[self.node].features.join(","));
        let own: &[&str] = match self.goal {
            Goal::Clippy => &["--all-targets"],
            Goal::Doc => &["--no-deps", "--document-private-items"],
            _ => &[],
        };
        let goal = self.goal.to_string();
        let command = [&["cargo", &goal], own, &["--no-default-features", &features]].concat();
        Instructions {
            commands: vec![command.into_iter().map(String::from).collect()],
            overlaid: vec![format!("{} {}", locked.name, locked.version)],
            ..Instructions::default()
        }
    }
}
