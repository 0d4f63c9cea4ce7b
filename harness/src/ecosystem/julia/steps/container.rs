//! Composes a step's container: the environment, the packages' folders and the precompile files of
//! all the steps before it, each at the path that it had when it was made.

use std::collections::HashSet;

use super::drivers::DRIVERS;
use super::job::{Action, JuliaJob};
use super::outputs::{COMPILED, DEPOT_ADDITIONS, HOME_ADDITIONS, SCRATCH_SPACES};
use super::program::PROGRAMS;
use super::unit::{Closure, TREE, Unit};
use super::{probe, results};
use crate::ecosystem::julia::coverage;
use crate::ecosystem::julia::package::{DEPOT, manifest_header};
use crate::ecosystem::julia::registry::SERVER_VARIABLE;
use crate::ecosystem::julia::syntax::includes;
use crate::model::{Limits, Phase};
use crate::plan::{Inputs, Purpose, Rerun, Step};
use crate::sandbox::{AUTHORITIES, Container, HOME, Input, SERVER_URL, SHARED};

const PROJECT: &str = "/pkgeval/env";
const DRIVER: &str = "/pkgeval/driver";
const OBJECT_CACHE: &str = "/pkgeval/objcache";

pub fn compose(job: &JuliaJob, step: &Step, inputs: &Inputs) -> Container {
    let setting = &job.setting;
    let (driver, driver_arguments) = driver(job, step, inputs);
    let debugger = match step.rerun {
        Some(Rerun::Debugger(phase)) => debugger(phase),
        _ => Vec::new(),
    };
    let script = match &job.action {
        Action::Script { main, .. } if job.overlay.purpose != Some(Purpose::Measures) => {
            Some(format!("{PROGRAMS}/{main}"))
        }
        _ => None,
    };
    let include = format!("include({})", includes::literal(script.as_deref().unwrap_or(&format!("{DRIVER}/{driver}"))));
    let run = match (job.overlay.purpose, script) {
        (Some(Purpose::Failure), Some(script)) => vec![script],
        // `--eval` leaves `PROGRAM_FILE` empty, as it is under Pkg.
        (None | Some(Purpose::Failure), _) => {
            [vec!["--eval".to_owned(), include, "--".to_owned()], driver_arguments].concat()
        }
        // Printing an error with its backtrace takes Julia several times as long as a small program does.
        _ => {
            [vec!["--eval".to_owned(), format!("try {include} catch; exit(1) end"), "--".to_owned()], driver_arguments]
                .concat()
        }
    };
    let arguments = if job.overlay.is_plain { setting.plain_arguments() } else { setting.arguments.clone() };
    let julia = std::iter::once(setting.installation.program.clone()).chain(arguments);
    let julia = julia.chain(match &job.action {
        Action::Test { subject, counts_lines: true, .. } => {
            coverage::arguments(&subject.package.path, setting.julia()).into()
        }
        _ if job.overlay.purpose == Some(Purpose::Coverage) => coverage::arguments(PROGRAMS, setting.julia()).into(),
        _ => Vec::new(),
    });
    let mut container =
        Container::new(&setting.installation.image, step.limits, debugger.into_iter().chain(julia).chain(run));
    container.prints_stack = Some("julia".to_owned());
    setting.installation.mount(&mut container);
    let companion = match driver {
        "probe.jl" => "code.jl",
        "script.jl" => "tests.jl",
        _ => driver,
    };
    for (name, text) in
        DRIVERS.iter().filter(|(name, _)| [driver, companion, "report.jl"].contains(name) || step.rerun.is_some())
    {
        container.add_text(format!("{DRIVER}/{name}"), *text);
    }

    set_environment(&mut container, step.limits);
    if setting.has_object_cache() {
        // In the depot, a build would hand its cache on, and later steps would not compile what that holds.
        container.inputs.push(Input::Folder { target: OBJECT_CACHE.to_owned() });
        container.set_env("JULIA_OBJCACHE_PATH", OBJECT_CACHE);
    }
    let closure = Closure::of(&job.direct);
    container.add_text(format!("{PROJECT}/Project.toml"), project(job, &closure));
    container.add_text(format!("{PROJECT}/Manifest.toml"), manifest(job, &closure));
    if let Some(preferences) = job.action.preferences() {
        container.add_text(format!("{PROJECT}/LocalPreferences.toml"), preferences.to_string());
    }
    if job.counts_lines() {
        container.inputs.push(Input::Folder { target: coverage::TRACES.to_owned() });
        container.outputs.push((coverage::TRACES.to_owned(), coverage::OUTPUT.to_owned()));
    }
    job.overlay.add_inputs(&mut container, inputs);
    add_packages(&mut container, job, &closure, inputs);
    add_earlier_outputs(&mut container, inputs);
    if closure.has("Pkg")
        && let Some((_, folders)) = setting.registry.get()
    {
        folders
            .iter()
            .for_each(|(name, folder)| container.add_read_only(format!("{SHARED}/registries/{name}"), folder));
    }
    if job.pkg_server(step).is_some() {
        container.set_env_with_server(&[("JULIA_PKG_SERVER", SERVER_URL), ("JULIA_PKG_OFFLINE", "false")]);
    }

    container.outputs.push((format!("{DEPOT}/compiled"), COMPILED.to_owned()));
    match &job.action {
        Action::Build { subject } => {
            container.outputs.extend([
                (subject.package.path.clone(), TREE.to_owned()),
                (DEPOT.to_owned(), DEPOT_ADDITIONS.to_owned()),
                (HOME.to_owned(), HOME_ADDITIONS.to_owned()),
            ]);
        }
        Action::Precompile { subject, .. } if subject.package.release.tree().is_some() => {
            // A package may keep the path of its scratch space in a constant.
            let scratch = format!("{SCRATCH_SPACES}/{}", subject.uuid());
            container.outputs.extend([
                (subject.package.path.clone(), TREE.to_owned()),
                (format!("{DEPOT}/{scratch}"), format!("{DEPOT_ADDITIONS}/{scratch}")),
                (HOME.to_owned(), HOME_ADDITIONS.to_owned()),
            ]);
        }
        Action::Test { subject, .. } => {
            results::add_folder(&mut container);
            container.workdir = format!("{}/test", subject.package.path);
        }
        Action::Script { files, .. } => {
            files.iter().for_each(|(path, text)| container.add_text(format!("{PROGRAMS}/{path}"), &**text));
            container.set_env("JULIA_LOAD_PATH", format!("@:{PROJECT}:@stdlib"));
            PROGRAMS.clone_into(&mut container.workdir);
        }
        Action::Probe { code, .. } => {
            probe::add_inputs(&mut container, code, step);
            container.set_env("JULIA_LOAD_PATH", format!("@:{PROJECT}:@stdlib"));
        }
        Action::Precompile { .. } | Action::Load => {}
    }
    container.env.extend(setting.env.clone());
    container
}

fn driver(job: &JuliaJob, step: &Step, inputs: &Inputs) -> (&'static str, Vec<String>) {
    let load = |mode: &str| {
        let packages = job.direct.iter().flat_map(|unit| [unit.package.name().to_owned(), unit.uuid().to_string()]);
        ("precompile.jl", std::iter::once(mode.to_owned()).chain(packages).collect())
    };
    match &job.action {
        Action::Build { subject } => ("script.jl", vec![format!("{}/deps/build.jl", subject.package.path)]),
        Action::Test { subject, preferences, .. } => {
            let script = format!("{}/test/runtests.jl", subject.package.path);
            ("script.jl", to_precompile(job, inputs, !preferences.is_empty()).into_iter().chain([script]).collect())
        }
        Action::Precompile { must_load: true, .. } => load("compile-and-load"),
        Action::Precompile { must_load: false, .. } => load("compile"),
        Action::Load => load("load"),
        Action::Probe { code, owner } => probe::driver(code, owner.as_deref(), step, job.overlay.purpose),
        Action::Script { main, .. } => ("script.jl", vec![format!("{PROGRAMS}/{main}")]),
    }
}

/// What must precompile before the tests run, and no earlier step has compiled for them. Each is a package's
/// UUID and name, and the name of its extension or else nothing.
fn to_precompile(job: &JuliaJob, inputs: &Inputs, has_preferences: bool) -> Vec<String> {
    if !job.setting.tests_need_precompiling() {
        return Vec::new();
    }
    let outputs = inputs.values().flat_map(|entry| &entry.record.finding.outputs);
    let compiled: HashSet<_> = outputs.filter_map(|file| file.strip_prefix(COMPILED)?.split('/').nth(2)).collect();
    let extensions = Closure::of(&job.direct).extensions(&job.setting);
    let mut arguments = Vec::new();
    for unit in job.direct.iter().filter(|unit| unit.compile.is_some()) {
        let name = unit.package.name();
        let own = extensions.iter().filter(|extension| extension.parent == name).map(|extension| extension.name);
        for module in std::iter::once(name).chain(own).filter(|module| has_preferences || !compiled.contains(module)) {
            arguments.extend([
                unit.uuid().to_string(),
                name.to_owned(),
                if module == name { "" } else { module }.to_owned(),
            ]);
        }
    }
    arguments
}

fn debugger(phase: Option<Phase>) -> Vec<String> {
    let follow = format!("set $in_child = {}", u8::from(phase == Some(Phase::Precompile)));
    // An error ends gdb's script, as when the last thread dies under it, but not the commands after it.
    let (script, print) = (format!("{DRIVER}/crash.gdb"), "shell cat /tmp/pkgeval-gdb.log");
    let words =
        ["gdb", "--batch", "--nx", "--return-child-result", "-ex", &follow, "-x", &script, "-ex", print, "--args"];
    words.map(String::from).into()
}

/// What packages look for in order to behave as they do under PkgEval.jl.
fn set_environment(container: &mut Container, limits: Limits) {
    for name in ["CI", "PKGEVAL", "JULIA_PKGEVAL"] {
        container.set_env(name, "true");
    }
    // Julia counts the machine's cores, of which a step has only its share.
    for name in ["JULIA_CPU_THREADS", "OPENBLAS_NUM_THREADS", "JULIA_NUM_PRECOMPILE_TASKS"] {
        container.set_env(name, limits.cpus.to_string());
    }
    // Asking for one thread is not the default: from Julia 1.12 it takes the interactive thread away.
    if limits.cpus > 1 {
        container.set_env("JULIA_NUM_THREADS", limits.cpus.to_string());
    }
    container.set_env("JULIA_LOAD_PATH", format!("@:{PROJECT}"));
    // The empty last entry keeps the precompile files that ship with Julia.
    container.set_env("JULIA_DEPOT_PATH", format!("{DEPOT}:{SHARED}:"));
    match limits.network {
        true => {
            container.set_env("JULIA_SSL_CA_ROOTS_PATH", AUTHORITIES);
            container.inherits.push(SERVER_VARIABLE.to_owned());
        }
        // Without our server, tests that call Pkg then make do with what is installed.
        false => container.set_env("JULIA_PKG_OFFLINE", "true"),
    }
}

pub fn project(job: &JuliaJob, closure: &Closure<'_>) -> String {
    let row = |unit: &std::sync::Arc<Unit>| format!("\"{}\" = \"{}\"\n", unit.package.name(), unit.uuid());
    let edited = job.overlay.packages.iter().map(|package| &package.unit);
    let mut project = format!("[deps]\n{}", job.direct.iter().chain(edited).map(row).collect::<String>());
    // Julia heeds the preferences of only those packages that the project names.
    if let Some(preferences) = job.action.preferences() {
        project.push_str("[extras]\n");
        project.extend(closure.units().filter(|unit| preferences.contains_key(unit.package.name())).map(row));
    }
    project.extend(match &job.action {
        Action::Build { subject } => subject.package.script_syntax("deps", job.setting.julia()),
        Action::Test { subject, .. } => subject.package.script_syntax("test", job.setting.julia()),
        Action::Precompile { .. } | Action::Load | Action::Probe { .. } | Action::Script { .. } => None,
    });
    project
}

pub fn manifest(job: &JuliaJob, closure: &Closure<'_>) -> String {
    let mut manifest = manifest_header(job.setting.julia(), &job.setting.version);
    let whole = closure.units().filter(|unit| !job.overlay.edits(unit));
    manifest.extend(whole.map(|unit| unit.package.manifest_entry.as_str()));
    manifest.extend(job.overlay.packages.iter().map(|package| package.manifest_entry.as_str()));
    manifest
}

fn add_packages(container: &mut Container, job: &JuliaJob, closure: &Closure<'_>, inputs: &Inputs) {
    container.inputs.push(Input::Folder { target: DEPOT.to_owned() });
    for unit in closure.units() {
        let package = &unit.package;
        if let Some(layout) = package.release.layout() {
            layout.surround(container, &package.path);
        }
        let is_subject = job.action.subject().is_some_and(|subject| subject.uuid() == unit.uuid());
        container.inputs.extend(match (package.release.tree(), is_subject, &job.action) {
            (Some(_), true, _) => Some(Input::Copy { host: unit.latest_tree(inputs), target: package.path.clone() }),
            (Some(_), false, _) => {
                Some(Input::ReadOnly { host: unit.latest_tree(inputs), target: package.path.clone() })
            }
            (None, true, Action::Test { .. }) => {
                Some(Input::Copy { host: package.folder.join("test"), target: format!("{}/test", package.path) })
            }
            (None, ..) => None,
        });
        for (tree, folder) in &package.artifacts {
            container.add_read_only(format!("{DEPOT}/artifacts/{tree}"), folder);
        }
    }
}

fn add_earlier_outputs(container: &mut Container, inputs: &Inputs) {
    for entry in inputs.values() {
        for output in &entry.record.finding.outputs {
            let host = entry.data().join(output);
            if let Some((stem, extension)) = output.rsplit_once('.')
                && output.starts_with(COMPILED)
            {
                // Two steps can give one name to different files. Julia tries all that start alike.
                container
                    .inputs
                    .push(Input::Link { host, target: format!("{SHARED}/{stem}{:.8}.{extension}", entry.id) });
            } else if let Some(folder) = output.strip_prefix(DEPOT_ADDITIONS) {
                container.inputs.push(Input::Copy { host, target: format!("{DEPOT}{folder}") });
            } else if output == HOME_ADDITIONS {
                container.inputs.push(Input::Copy { host, target: HOME.to_owned() });
            }
        }
    }
}

/// `julia` there has the step's arguments, and also all standard libraries and an editor.
pub fn open_for_shell(container: &mut Container, command: &[String]) {
    let end = container.command.iter().rposition(|word| word == "--eval").unwrap_or(container.command.len());
    let load_path = container.env.get("JULIA_LOAD_PATH").map_or("@", String::as_str);
    let variables = ["env".to_owned(), format!("JULIA_LOAD_PATH={load_path}:@stdlib"), "EDITOR=nano".to_owned()];
    container.add_command("julia", &[&variables, &container.command[..end]].concat());
    container.open_for_shell(command);
}
