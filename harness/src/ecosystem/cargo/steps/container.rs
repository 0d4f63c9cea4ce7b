//! Composes a step's container: a crate to run cargo in, vendored sources, and a private copy of what
//! the steps before it have compiled.

use std::collections::BTreeSet;
use std::path::Path;

use toml::{Table, Value, toml};

use super::job::CargoJob;
use super::outputs::TARGET;
use super::project::Project;
use super::scripts::DRIVER;
use crate::ecosystem::cargo::lock::Locked;
use crate::ecosystem::cargo::resolve::{DEPENDENT, PUBLISHED, checksum_file, dependent_manifest};
use crate::plan::{Inputs, Step};
use crate::sandbox::{Container, Input, SCRATCH, SHARED};

/// The variable that holds the format of cargo's messages.
pub const MESSAGES: &str = "PKGEVAL_MESSAGES";
/// A new lint is no regression, but a lint that crashes the compiler is.
const CAPPED: &str = "--cap-lints=warn";
const VENDORED: &str = "pkgeval-vendored";

pub fn at(place: impl AsRef<Path>) -> String {
    Path::new(SCRATCH).join(place).display().to_string()
}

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
    let options = project.options.iter().filter(|_| root.is_some()).cloned();
    let mut container = Container::new(&installation.image, step.limits, command.into_iter().chain(options));
    container.workdir = at(place);
    installation.mount(&mut container);
    container.add_text(at("step.sh"), DRIVER);
    for (name, script) in [("rustc", &job.setting.rustc), ("runner", &job.setting.runner)] {
        container.inputs.push(Input::Link { host: script.clone(), target: format!("{SHARED}/{name}") });
    }
    set_environment(&mut container, job);

    for tree in project.trees(job.node) {
        let (host, target) = (tree.folder.clone(), at(&tree.place));
        container.inputs.push(if place.starts_with(&tree.place) {
            Input::Copy { host, target }
        } else {
            Input::ReadOnly { host, target }
        });
    }
    if root.is_none() {
        container.add_text(at(place.join("Cargo.toml")), dependent(job).to_string());
        container.add_text(at(place.join("lib.rs")), "#![no_std]");
    } else if let Some(host) = project.folders[project.resolution.nodes[job.node].package].clone() {
        container.inputs.push(Input::Copy { host, target: at(PUBLISHED) });
    }
    let workspace = project.own.as_ref().filter(|_| root.is_some()).map_or(place, |own| &own.workspace);
    let packages = packages(job);
    container.add_text(at(workspace.join("Cargo.lock")), project.resolution.lock.part(&packages).text());
    let sources = add_vendored(&mut container, job, &packages);
    container.add_text(at("cargo/config.toml"), settings(job, &sources).to_string());

    container.inputs.push(Input::Folder { target: at(TARGET) });
    for entry in inputs.values().filter(|entry| !entry.record.finding.outputs.is_empty()) {
        container.inputs.push(Input::Copy { host: entry.data().join(TARGET), target: at(TARGET) });
    }
    container.outputs.push((at(TARGET), TARGET.to_owned()));
    container
}

fn set_environment(container: &mut Container, job: &CargoJob) {
    let rustc = Path::new(&job.setting.installation.program);
    container.set_env("RUSTC", format!("{SHARED}/rustc"));
    for (name, program) in [("RUSTDOC", "rustdoc"), ("CARGO", "cargo")] {
        container.set_env(name, rustc.with_file_name(program).display().to_string());
    }
    for name in ["CARGO_BUILD_JOBS", "RUST_TEST_THREADS"] {
        container.set_env(name, container.limits.cpus.to_string());
    }
    // Debug information would make a crate for the host differ from the same one for the target.
    for name in ["CARGO_PROFILE_DEV_DEBUG", "CARGO_PROFILE_TEST_DEBUG", "CARGO_INCREMENTAL", "RUSTC_ICE"] {
        container.set_env(name, "0");
    }
    for name in ["CARGO_NET_OFFLINE", "CI", "PKGEVAL"] {
        container.set_env(name, "true");
    }
    container.set_env("CARGO_HOME", at("cargo"));
    container.set_env("CARGO_TARGET_DIR", at(TARGET));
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
fn add_vendored<'a>(container: &mut Container, job: &'a CargoJob, packages: &BTreeSet<usize>) -> Vec<&'a Locked> {
    let Project { resolution, folders, .. } = &*job.project;
    let real = BTreeSet::from_iter(job.closure().into_iter().map(|(node, _)| resolution.nodes[node].package));
    let is_root = job.project.root(job.node).is_some();
    container.inputs.push(Input::Folder { target: at("vendor") });
    let mut vendored = Vec::new();
    for package in packages.iter().copied().filter(|&package| resolution.lock.packages[package].source.is_some()) {
        let (locked, own) = (&resolution.lock.packages[package], &resolution.crates[package]);
        let target = at(format!("vendor/{}-{}", locked.name, locked.version));
        let is_real =
            real.contains(&package) || (is_root && own.rust.as_ref().is_none_or(|least| *least <= job.setting.version));
        if let Some(folder) = folders[package].as_ref().filter(|_| is_real) {
            container.add_read_only(target, folder);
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
    let capped = |flags: &[String]| [&[CAPPED.to_owned()], flags].concat();
    // What the compiler says of a documentation test that is meant not to compile is shown only on request.
    let for_rustdoc = [&setting.cfgs[..], &["--test-args=--show-output".to_owned()]].concat();
    let mut settings = toml! {
        source = source
        registries = registries
        build = { rustflags = (capped(&setting.flags)), rustdocflags = (capped(&for_rustdoc)) }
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
