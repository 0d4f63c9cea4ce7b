//! Composes a step's container: a crate to run cargo in, vendored sources, and a private copy of what
//! the steps before it have compiled.

use std::collections::BTreeSet;
use std::path::Path;

use toml::{Table, Value, toml};

use super::job::CargoJob;
use super::layout::{self, Layout};
use super::outputs::{RUSTC_ANSWERS, TARGET};
use super::paths::at;
use super::project::Project;
use super::scripts::DRIVER;
use super::{docs_rs, own_settings};
use crate::config::Goal;
use crate::ecosystem::cargo::lock::Locked;
use crate::ecosystem::cargo::resolve::{DEPENDENT, PUBLISHED, checksum_file, dependent_manifest};
use crate::plan::{Inputs, Step};
use crate::sandbox::{Container, Input, SHARED};

/// The variable that holds the format of cargo's messages.
pub const MESSAGES: &str = "PKGEVAL_MESSAGES";
/// The first Rust whose test programs see a container's limit on cores.
const COUNTS_ITS_CORES: u64 = 64;
const VENDORED: &str = "pkgeval-vendored";

pub fn compose(job: &CargoJob, step: &Step, inputs: &Inputs) -> Container {
    let (project, installation) = (&*job.project, &job.setting.installation);
    let root = project.root(job.node);
    let place = root.unwrap_or(Path::new(DEPENDENT));
    let command = [
        "sh".to_owned(),
        at("step.sh"),
        job.goal.to_string(),
        format!("--manifest-path={}", at(place.join("Cargo.toml"))),
    ];
    let options = if root.is_some() { project.options.clone() } else { Vec::new() };
    let mut container = Container::new(&installation.image, step.limits, command.into_iter().chain(options));
    container.workdir = at(place);
    container.counts_instructions = true;
    container.is_reusable = step.rerun.is_none() && job.only_compiles_published_crates();
    installation.mount(&mut container);
    container.add_text(at("step.sh"), DRIVER);
    container.add_text(at("build-scripts"), build_scripts(job));
    let wrappers = ["rustc", "rustdoc", "wrapper"].map(|name| (name, &job.setting.rustc));
    for (name, script) in wrappers.into_iter().chain([("runner", &job.setting.runner)]) {
        container.inputs.push(Input::Link { host: script.clone(), target: format!("{SHARED}/{name}") });
    }
    set_environment(&mut container, job);
    if job.goal == Goal::Doc
        && let Some(arguments) = as_on_docs_rs(project)
    {
        container.add_text(at("docs-rs"), arguments);
    }

    let layout = Layout::of(job, inputs);
    layout.add_local(&mut container);
    if root.is_none() {
        container.add_text(at(place.join("Cargo.toml")), dependent(job).to_string());
        container.add_text(at(place.join("lib.rs")), "#![no_std]");
    } else if let Some(host) = project.folders[project.resolution.nodes[job.node].package].clone() {
        container.inputs.push(Input::Copy { host, target: at(PUBLISHED) });
    }
    let workspace = job.workspace();
    let packages = packages(job);
    let sources = add_vendored(&mut container, job, &layout, &packages);
    layout.add_changes(&mut container);
    container.add_text(at(workspace.join("Cargo.lock")), project.resolution.lock.part(&packages).text());
    container.add_text(at("cargo/config.toml"), settings(job, &sources).to_string());
    let own_files = if root.is_some() { &project.settings[..] } else { &[] };
    for (file, own) in own_files {
        let portable = own_settings::portable(own, &job.setting.flags);
        if portable != *own || own.is_empty() {
            container.add_text(at(file), portable.to_string());
        }
    }

    // Tests look for the target folder in its usual place.
    let is_usual = root.is_some() && project.own.as_ref().is_none_or(|own| !own.lists_target_folder);
    let target = if is_usual { at(workspace.join(TARGET)) } else { at(TARGET) };
    container.set_env(if is_usual { "PKGEVAL_TARGET" } else { "CARGO_TARGET_DIR" }, &target);
    container.inputs.push(Input::Folder { target: target.clone() });
    if let Some(answers) = job.setting.rustc_answers.get() {
        container.add_text(format!("{target}/{RUSTC_ANSWERS}"), answers);
    }
    for entry in inputs.values().filter(|entry| entry.record.finding.outputs.iter().any(|name| name == TARGET)) {
        container.inputs.push(Input::Copy { host: entry.data().join(TARGET), target: target.clone() });
    }
    container.outputs.push((target, TARGET.to_owned()));
    container
}

/// The quoted arguments for a library's second documentation.
fn as_on_docs_rs(project: &Project) -> Option<String> {
    let manifest: Table = project.own_file("Cargo.toml")?.parse().ok()?;
    if !manifest.contains_key("lib") && project.own_file("src/lib.rs").is_none() {
        return None;
    }
    let package = project.options.iter().filter(|option| option.starts_with("--package="));
    shlex::try_join(package.chain(&docs_rs::arguments(&manifest)?).map(String::as_str)).ok()
}

/// A line with the name and the folder of each crate whose build script an earlier step has run.
fn build_scripts(job: &CargoJob) -> String {
    let project = &job.project;
    let given =
        job.closure().into_iter().map(|(node, _)| node).filter(|&node| node != job.node && project.is_shared(node));
    let lines = given.filter(|&node| project.crate_of(node).has_build_script).map(|node| {
        let (locked, place) = (project.locked(node), project.crate_of(node).place.clone());
        format!("{} {}\n", locked.name, at(place.unwrap_or_else(|| layout::vendored(locked))))
    });
    BTreeSet::from_iter(lines).into_iter().collect()
}

fn set_environment(container: &mut Container, job: &CargoJob) {
    let rustc = Path::new(&job.setting.installation.program);
    container.set_env("RUSTC", format!("{SHARED}/rustc"));
    for (name, program) in [("RUSTDOC", "rustdoc"), ("CARGO", "cargo")] {
        container.set_env(name, rustc.with_file_name(program).display().to_string());
    }
    match job.goal {
        Goal::Doc => container.set_env("RUSTDOC", format!("{SHARED}/rustdoc")),
        Goal::Clippy => container.set_env("RUSTC_WRAPPER", format!("{SHARED}/wrapper")),
        _ => {}
    }
    container.set_env("CARGO_BUILD_JOBS", container.limits.cpus.to_string());
    if job.setting.version.minor < COUNTS_ITS_CORES {
        container.set_env("RUST_TEST_THREADS", container.limits.cpus.to_string());
    }
    container.set_env("RUSTC_ICE", "0");
    for name in ["CARGO_NET_OFFLINE", "CI", "PKGEVAL"] {
        container.set_env(name, "true");
    }
    container.set_env("CARGO_HOME", at("cargo"));
    container.set_env(MESSAGES, "json");
    container.env.extend(job.setting.env.clone());
}

/// The manifest of a crate that asks for the job's nodes and all below them, each with its very features.
/// It has no build script, so its build dependencies only set the features for the host.
fn dependent(job: &CargoJob) -> Table {
    let project = &job.project;
    let mut sides = [Table::new(), Table::new()];
    for (node, runs) in job.closure() {
        let (locked, own) = (project.locked(node), &project.resolution.nodes[node]);
        let mut dependency = toml! {
            package = (locked.name.as_str())
            version = (format!("={}", locked.version))
            features = (own.features.clone())
            default-features = false
        };
        dependency.extend(project.crate_of(node).place.iter().map(|place| ("path".to_owned(), at(place).into())));
        dependency.extend(address(locked, "registry-index"));
        sides[usize::from(runs)].insert(format!("dependency-{}", own.package), dependency.into());
    }
    let mut manifest = dependent_manifest(Some(&job.setting.version));
    manifest.extend(["dependencies", "build-dependencies"].map(String::from).into_iter().zip(sides.map(Value::from)));
    manifest
}

/// The keys that say where a crate comes from, unless that is the default registry.
fn address(locked: &Locked, key_of_index: &str) -> Table {
    let repository = locked.source.as_deref().and_then(|source| url::Url::parse(source.strip_prefix("git+")?).ok());
    let Some(url) = repository else {
        let index = locked.index().filter(|index| !index.ends_with("/rust-lang/crates.io-index"));
        return index.map(|index| (key_of_index.to_owned(), index.into())).into_iter().collect();
    };
    let reference = url.query_pairs().map(|(key, value)| (key.into_owned(), value.as_ref().into()));
    reference.chain([("git".to_owned(), url[..url::Position::AfterPath].into())]).collect()
}

/// The places in the lock of all that cargo has to know of. A small step would spend much of its time on the rest.
fn packages(job: &CargoJob) -> BTreeSet<usize> {
    let Project { resolution, listed, .. } = &*job.project;
    let compiled = job.closure().into_iter().map(|(node, _)| resolution.nodes[node].package);
    match job.project.is_shared(job.node) {
        true => compiled.flat_map(|package| listed[package].iter().copied().chain([package])).collect(),
        false => (0..listed.len()).collect(),
    }
}

/// cargo wants a manifest even for what it will not compile, such as another platform's dependencies.
/// Those get an empty stand-in, which any toolchain can read. Gives all that is vendored.
fn add_vendored<'a>(
    container: &mut Container,
    job: &'a CargoJob,
    layout: &Layout<'_>,
    packages: &BTreeSet<usize>,
) -> Vec<&'a Locked> {
    let Project { resolution, folders, .. } = &*job.project;
    let real = BTreeSet::from_iter(job.closure().into_iter().map(|(node, _)| resolution.nodes[node].package));
    let is_root = job.project.root(job.node).is_some();
    container.inputs.push(Input::Folder { target: at("vendor") });
    let mut vendored = Vec::new();
    for package in packages.iter().copied().filter(|&package| resolution.lock.packages[package].source.is_some()) {
        let (locked, own) = (&resolution.lock.packages[package], &resolution.crates[package]);
        let place = layout::vendored(locked);
        let target = at(&place);
        let is_real =
            real.contains(&package) || (is_root && own.rust.as_ref().is_none_or(|least| *least <= job.setting.version));
        if is_real && let Some(folder) = &folders[package] {
            layout.add(container, &place, folder);
        } else {
            let features = Table::from_iter(own.features.iter().map(|name| (name.clone(), Value::Array(Vec::new()))));
            let manifest = toml! {
                package = { name = (locked.name.as_str()), version = (locked.version.to_string()) }
                lib = { path = "lib.rs" }
                features = features
            };
            let (name, checksum) = checksum_file(locked);
            container.add_text(format!("{target}/Cargo.toml"), manifest.to_string());
            container.add_text(format!("{target}/{name}"), checksum);
        }
        vendored.push(locked);
    }
    vendored
}

/// cargo's configuration.
fn settings(job: &CargoJob, vendored: &[&Locked]) -> Table {
    let (project, setting) = (&job.project, &job.setting);
    let mut addresses = vec![Table::new()];
    for address in vendored.iter().map(|locked| address(locked, "registry")) {
        if !addresses.contains(&address) {
            addresses.push(address);
        }
    }
    let replaced = addresses.into_iter().enumerate().map(|(number, mut address)| {
        address.insert("replace-with".to_owned(), VENDORED.into());
        (if number == 0 { "crates-io".to_owned() } else { format!("source-{number}") }, address.into())
    });
    let source = Table::from_iter(replaced.chain([(VENDORED.to_owned(), toml! { directory = (at("vendor")) }.into())]));
    let registries = project.resolution.registries.iter();
    let registries =
        Table::from_iter(registries.map(|(name, index)| (name.clone(), toml! { index = (index.as_str()) }.into())));
    // What the compiler says of a documentation test that is meant not to compile is shown only on request.
    // But rustdoc then no longer merges the tests of edition 2024, which takes several times as long.
    let shows_output = job.goal == Goal::Test && project.mentions("compile_fail");
    let for_tests = shows_output.then(|| "--test-args=--show-output".to_owned());
    let own = if project.is_shared(job.node) { &[] } else { setting.rustdoc_flags.as_slice() };
    let for_rustdoc = Vec::from_iter(own.iter().cloned().chain(for_tests));
    // A crate is compiled once for the host and the target only if both have the same debug information.
    let profile = match setting.only_checks {
        true => toml! { debug = false },
        false => toml! { build-override = { debug = true } },
    };
    let mut settings = toml! {
        source = source
        registries = registries
        build = { rustflags = (setting.flags.clone()), rustdocflags = for_rustdoc }
        profile = { dev = profile }
    };
    if setting.version.minor < 66 {
        settings.extend(toml! { target = { "cfg(all())" = { runner = (format!("{SHARED}/runner")) } } });
    }
    let patches = project.patches(job.node).into_iter();
    let patches =
        Table::from_iter(patches.map(|patch| (patch.name.clone(), toml! { path = (at(&patch.place)) }.into())));
    if !patches.is_empty() {
        settings.insert("patch".to_owned(), Table::from_iter([(project.registry.clone(), patches.into())]).into());
    }
    settings
}
