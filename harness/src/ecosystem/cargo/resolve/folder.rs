//! A temporary folder that is laid out as a container will be, for this machine's cargo to work in.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use fs_err as fs;
use semver::Version;
use serde::de::DeserializeOwned;
use tempfile::TempDir;
use toml::{Table, Value, toml};

use super::request::{Request, Requirements, SavedLock};
use crate::ecosystem::cargo::lock::{Lock, Locked};
use crate::ecosystem::cargo::root::ROOT;
use crate::ecosystem::cargo::tool::{Metadata, Refusal, Tool, rust_version};
use crate::host::tree;

/// The place of the crate that we make to depend on others.
pub const DEPENDENT: &str = "root";
/// The place of a published crate in whose own folder cargo runs.
pub const PUBLISHED: &str = "crate";

/// A temporary folder in which this machine's cargo resolves and fetches a crate's dependencies.
pub struct ResolveFolder<'a> {
    pub tool: &'a Tool<'a>,
    pub request: &'a Request<'a>,
    /// Not in the store, which may lie inside a workspace that cargo would take for ours.
    folder: TempDir,
    /// The places of the crate that cargo runs in, and of its workspace.
    place: PathBuf,
    workspace: PathBuf,
    /// The `rust-version` that this crate gives itself.
    pub declared: Option<Version>,
}

impl<'a> ResolveFolder<'a> {
    pub fn set_up(tool: &'a Tool<'a>, request: &'a Request<'a>) -> Result<Self, Refusal> {
        let (place, workspace) =
            request.own.map_or((DEPENDENT.into(), DEPENDENT.into()), |own| (own.place.clone(), own.workspace.clone()));
        let mut resolving = Self { tool, request, folder: tempfile::tempdir()?, place, workspace, declared: None };
        let locals = || request.own.iter().chain(&request.patches);
        // A relative link leads nowhere from a tree in the store.
        let linked = BTreeSet::from_iter(locals().flat_map(|local| &local.linked));
        for tree in locals().flat_map(|local| &local.trees) {
            let path = resolving.path(&tree.place);
            if (resolving.place.starts_with(&tree.place) || !linked.is_empty()) && !path.exists() {
                tree::copy(&tree.folder, &path, &tree::nothing)?;
            } else if !path.exists() {
                fs::create_dir_all(path.parent().unwrap_or(&path))?;
                fs::os::unix::fs::symlink(&tree.folder, path)?;
            }
        }
        linked.iter().try_for_each(|tree| tree::copy(&tree.folder, &resolving.path(&tree.place), &tree::nothing))?;
        match request.own {
            Some(_) => resolving.declare_toolchain()?,
            None => resolving.write_dependent()?,
        }
        resolving.seed()?;
        Ok(resolving)
    }

    /// Moves on to the folder of the published crate, whose `files` these are.
    pub fn enter(&mut self, files: &Path) -> Result<(), Refusal> {
        (self.place, self.workspace) = (PUBLISHED.into(), PUBLISHED.into());
        // The lock that a crate was published with is of no concern to its users.
        tree::copy(files, &self.path(PUBLISHED), &|path| path == files.join("Cargo.lock"))?;
        if reaches_out(&read_toml(&self.path(PUBLISHED).join("Cargo.toml"))?) {
            return Err(Refusal::Unresolvable(
                "its manifest names a repository or a folder, which is not followed".to_owned(),
            ));
        }
        self.declare_toolchain()?;
        self.seed()
    }

    pub fn is_root(&self) -> bool {
        self.place != Path::new(DEPENDENT)
    }

    pub fn path(&self, place: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(place)
    }

    pub fn place(&self, path: &Path) -> Option<PathBuf> {
        Some(path.strip_prefix(self.folder.path()).ok()?.to_owned())
    }

    pub fn lock(&self) -> Result<Lock, Refusal> {
        self.locking(&["update", "--workspace"])?;
        self.read_lock()
    }

    /// Locks, and downloads all that is in the lock.
    pub fn fetch(&self) -> Result<(Metadata, Lock), Refusal> {
        Ok((
            serde_json::from_str(&self.locking(&["metadata", "--format-version=1", "--all-features"])?)?,
            self.read_lock()?,
        ))
    }

    /// For a command that locks. cargo takes a yanked version only from a lock, so one that was asked for is put there.
    fn locking(&self, arguments: &[&str]) -> Result<String, Refusal> {
        let Request { choice, companions, .. } = self.request;
        let version = choice.version.as_deref().and_then(|version| Version::parse(version).ok());
        let (said, version) = match (self.cargo(arguments), version) {
            (Err(Refusal::Unresolvable(said)), Some(version)) if is_not_found(&said) && companions.is_empty() => {
                (said, version)
            }
            (answer, _) => return answer,
        };
        let own: Metadata = serde_json::from_str(&self.cargo(&["metadata", "--format-version=1", "--no-deps"])?)?;
        let source = own.packages.iter().flat_map(|root| &root.dependencies).find_map(|one| one.source.clone());
        let mut lock = self.read_lock()?;
        lock.admit(&Locked::new(&choice.name, version, source));
        self.write_lock(&lock)?;
        self.cargo(arguments).map_err(|refusal| match refusal {
            Refusal::Unresolvable(again) if is_not_found(&again) => Refusal::Unresolvable(said),
            other => other,
        })
    }

    /// Naming the target makes cargo tell apart what is compiled for it from what runs on the host.
    pub fn tree(&self, requirements: &Requirements) -> Result<String, Refusal> {
        let edges = if requirements.tests { "--edges=normal,build,dev" } else { "--edges=normal,build" };
        let mut arguments =
            vec!["tree", "--offline", "--charset=ascii", "--format=@{f}@{p}", edges, "--target", &requirements.triple];
        let options = if self.is_root() { self.request.options() } else { Vec::new() };
        arguments.extend(options.iter().map(String::as_str));
        self.cargo(&arguments)
    }

    pub fn cargo(&self, arguments: &[&str]) -> Result<String, Refusal> {
        let request = self.request;
        let mut arguments = Vec::from_iter(arguments.iter().map(ToString::to_string));
        arguments.push(format!("--manifest-path={}", self.path(&self.place).join("Cargo.toml").display()));
        for patch in &request.patches {
            let path = Value::from(self.path(&patch.place).display().to_string());
            arguments.push(format!(
                "--config=patch.{}.{}.path={path}",
                request.registry.unwrap_or("crates-io"),
                patch.name
            ));
        }
        let cfgs = request.toolchain.as_ref().map_or(&[][..], |requirements| &requirements.cfgs);
        self.tool.run(&arguments, cfgs).map_err(|refusal| match refusal {
            Refusal::Unresolvable(said) => {
                Refusal::Unresolvable(said.replace(&self.path("").display().to_string(), ""))
            }
            fault => fault,
        })
    }

    fn write_dependent(&mut self) -> Result<(), Refusal> {
        let Request { choice, companions, registry, toolchain, saved, .. } = self.request;
        let saved = saved.as_ref().and_then(|saved| Some(saved.subject.as_ref()?.version.to_string()));
        let dependencies = std::iter::once(*choice).chain(*companions).map(|choice| {
            let version = saved.as_ref().or(choice.version.as_ref());
            let mut dependency = toml! {
                version = (version.map_or("*".to_owned(), |version| format!("={version}")))
                features = (choice.features.clone())
                default-features = (choice.default_features)
            };
            let index = choice.index.as_deref().map(|index| ("registry-index", index));
            let source = index.or(registry.map(|name| ("registry", name)));
            dependency.extend(source.map(|(key, value)| (key.to_owned(), value.into())));
            (choice.name.clone(), dependency.into())
        });
        let mut manifest = dependent_manifest(toolchain.as_ref().map(|requirements| &requirements.oldest));
        manifest.insert("dependencies".to_owned(), Table::from_iter(dependencies).into());
        fs::create_dir(self.path(DEPENDENT))?;
        fs::write(self.path(DEPENDENT).join("Cargo.toml"), manifest.to_string())?;
        self.declare_toolchain()
    }

    /// cargo prefers the versions that suit the `rust-version` of the crate that it resolves for.
    fn declare_toolchain(&mut self) -> Result<(), Refusal> {
        let Some(requirements) = &self.request.toolchain else { return Ok(()) };
        let file = self.path(&self.place).join("Cargo.toml");
        let mut manifest: Table = read_toml(&file)?;
        let shared: Table = read_toml(&self.path(&self.workspace).join("Cargo.toml"))?;
        if let Some(Value::Table(package)) = manifest.get_mut("package") {
            let inherited = |key| shared.get("workspace")?.get("package")?.get(key)?.as_str();
            let [edition, declared] =
                ["edition", "rust-version"].map(|key| package.get(key)?.as_str().or(inherited(key)));
            self.declared = declared.and_then(rust_version);
            let oldest = edition.and_then(first_with_edition).filter(|first| *first > requirements.oldest);
            package
                .insert("rust-version".to_owned(), oldest.as_ref().unwrap_or(&requirements.oldest).to_string().into());
        }
        Ok(tree::overwrite(&file, &manifest.to_string())?)
    }

    /// A workspace's own lock comes before our preferences. cargo would ignore a patch for what either has.
    fn seed(&self) -> Result<(), Refusal> {
        if let Some(SavedLock { subject, mut lock }) = self.request.saved.clone() {
            if let (Some(subject), false) = (subject, self.is_root()) {
                lock.admit(&subject);
            }
            return self.write_lock(&lock);
        }
        let mut lock = if self.lock_file().exists() { self.read_lock()? } else { self.request.seed.clone() };
        self.request.patches.iter().for_each(|patch| lock.release(&patch.name, &patch.version));
        self.write_lock(&lock)
    }

    pub fn write_lock(&self, lock: &Lock) -> Result<(), Refusal> {
        Ok(tree::overwrite(&self.lock_file(), &lock.text())?)
    }

    fn lock_file(&self) -> PathBuf {
        self.path(&self.workspace).join("Cargo.lock")
    }

    fn read_lock(&self) -> Result<Lock, Refusal> {
        read_toml(&self.lock_file())
    }
}

/// Whether cargo has `said` that it cannot find the very crate that was asked for.
pub fn is_not_found(said: &str) -> bool {
    said.contains(&format!("required by package `{ROOT} "))
}

fn read_toml<T: DeserializeOwned>(file: &Path) -> Result<T, Refusal> {
    let text = fs::read(file)?;
    let name = file.file_name().unwrap_or_default().display();
    toml::from_slice(&text).map_err(|error| Refusal::Unresolvable(format!("cannot read {name}: {error}")))
}

/// Whether a stranger's manifest would have this machine's cargo read something other than a registry.
fn reaches_out(manifest: &Table) -> bool {
    let platforms = manifest.get("target").and_then(Value::as_table).into_iter().flat_map(Table::values);
    let lists = platforms
        .filter_map(Value::as_table)
        .chain([manifest])
        .flatten()
        .filter(|(key, _)| key.ends_with("dependencies"));
    let mut dependencies = lists.filter_map(|(_, list)| list.as_table()).flat_map(Table::values);
    dependencies.any(|one| one.get("git").or(one.get("path")).is_some())
        || ["patch", "replace", "workspace"]
            .iter()
            .any(|key| manifest.get(*key).and_then(Value::as_table).is_some_and(|table| !table.is_empty()))
        || manifest.get("package").is_some_and(|package| package.get("workspace").is_some())
}

/// Of a crate that has no code and no dependencies yet, for toolchains from `oldest` on.
pub fn dependent_manifest(oldest: Option<&Version>) -> Table {
    // The second resolver keeps apart the features for the host, for other platforms and for tests.
    let workspace = if oldest.is_none_or(|oldest| oldest.minor > 50) {
        toml! { resolver = "2" }
    } else {
        Table::new()
    };
    toml! {
        workspace = workspace
        package = { name = ROOT, version = "0.0.0", edition = "2018" }
        lib = { path = "lib.rs" }
    }
}

pub fn first_with_edition(edition: &str) -> Option<Version> {
    [("2021", "1.56"), ("2024", "1.85")]
        .into_iter()
        .find(|(name, _)| *name == edition)
        .and_then(|(_, first)| rust_version(first))
}
