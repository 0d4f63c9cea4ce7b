//! A release whose files are at hand, and what they say about it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde::Deserialize;
use toml::{Table, Value};

use super::imports::{self, Imports};
use super::project::{Project, ProjectError, ProjectOwner, RemoteSource, read_toml};
use super::release::{Dependency, EXTENSIONS, Origin, Release};
use super::version::{self, Version};
use crate::bounds;
use crate::host::tree::TreeHash;

/// The depot that a step may write to. Packages and artifacts are mounted inside it.
pub const DEPOT: &str = "/pkgeval/depot";

/// The first Julia whose Pkg reads `[sources]`.
const SOURCES: Version = Version::new(1, 11, 0);

/// The first Julia that parses each package with the syntax of the version that its manifest entry names.
const VERSIONED_SYNTAX: Version = Version::new(1, 14, 0);

/// One release of a Julia package with its files on this machine, and what has been read from them.
pub struct Package {
    pub release: Arc<Release>,
    /// On this machine.
    pub folder: PathBuf,
    /// In a container. It is the same in all of them, because precompile files record it.
    pub path: String,
    /// It is empty if the package has no project file.
    pub project: Project,
    has_project: bool,
    /// The packages that loading this one is certain to load.
    pub imports: Imports,
    test_imports: OnceLock<Option<Imports>>,
    pub has_build: bool,
    pub artifacts: Vec<(TreeHash, PathBuf)>,
    /// Its part of a `Manifest.toml`.
    pub manifest_entry: String,
}

/// What Pkg would put into the temporary environment of a package's tests or build script.
#[derive(Default)]
pub struct Sandbox {
    /// The package itself is among them.
    pub wanted: Vec<Dependency>,
    /// Further packages, of which it has only the names.
    pub by_name: Vec<String>,
    /// The folders of unregistered packages that it names by path.
    pub helpers: Vec<PathBuf>,
    /// The repositories that it takes packages from. Of two with one name, the first counts.
    pub remote: Vec<RemoteSource>,
    pub preferences: Table,
}

impl Package {
    /// Its `artifacts` are left for the caller to fetch.
    pub fn read(
        release: &Arc<Release>,
        folder: PathBuf,
        stdlib_path: &str,
        julia: Version,
    ) -> Result<Self, ProjectError> {
        let project = Project::read(&folder)?;
        let (has_project, project) = (project.is_some(), project.unwrap_or_default());
        let path = match release.tree() {
            Some(tree) => format!("{DEPOT}/packages/{}/{}", release.name, slug(release, tree)),
            None => format!("{stdlib_path}/{}", folder.file_name().unwrap_or_default().display()),
        };
        let path = release.layout().map_or(path.clone(), |layout| layout.path(&path));
        let entry = project.entry_file().map_or_else(|| format!("src/{}.jl", release.name), String::from);
        Ok(Self {
            imports: inside(&folder, &folder.join(entry)).map(|file| imports::certain(&file)).unwrap_or_default(),
            test_imports: OnceLock::new(),
            has_build: release.tree().is_some() && folder.join("deps/build.jl").is_file(),
            manifest_entry: manifest_entry(release, &project, &path, julia),
            artifacts: Vec::new(),
            release: Arc::clone(release),
            folder,
            path,
            project,
            has_project,
        })
    }

    pub fn name(&self) -> &str {
        &self.release.name
    }

    /// The packages that its tests are certain to load, or `None` if it has no tests.
    pub fn test_imports(&self) -> Option<&[String]> {
        let read = || {
            let file = self.folder.join("test/runtests.jl");
            file.is_file().then(|| inside(&self.folder, &file).map(|file| imports::certain(&file)).unwrap_or_default())
        };
        self.test_imports.get_or_init(read).as_deref()
    }

    /// `subfolder` and `target` are such as `test` and `test`, or `deps` and `build`.
    pub fn sandbox(&self, subfolder: &str, target: &str, julia: Version) -> Result<Sandbox, ProjectError> {
        let own = self.folder.join(subfolder);
        let own_project = Project::read(&own)?;
        let (project, base, mut wanted) = match &own_project {
            Some(project) => (project, &own, project.dependencies()?),
            None => {
                // An old package's project can list other dependencies than the registry does.
                let is_registered = matches!(self.release.origin, Origin::Registry(_));
                let listed = match is_registered && self.has_project {
                    true => self.project.dependencies()?,
                    false => self.release.dependencies.clone(),
                };
                let required = listed.into_iter().filter(|dependency| dependency.is_required(julia));
                (&self.project, &self.folder, required.chain(self.project.target(target)?).collect())
            }
        };
        wanted.retain(|dependency| dependency.uuid != self.release.uuid);
        wanted.push(self.release.exactly());
        let mut seen = BTreeSet::new();
        wanted.retain(|dependency| seen.insert(dependency.uuid));

        let (mut by_path, mut remote) = (Vec::new(), Vec::new());
        if julia >= SOURCES {
            let owner = match self.release.origin {
                Origin::Registry(_) => ProjectOwner::Registered(self.release.uuid),
                Origin::Local(..) | Origin::Stdlib(_) => ProjectOwner::User,
            };
            remote.extend(project.remote_sources(owner, &wanted).chain(self.project.remote_sources(owner, &wanted)));
            by_path.extend(project.source_paths().map(|path| base.join(path)));
            by_path.extend(self.project.source_paths().map(|path| self.folder.join(path)));
        }
        by_path.extend(manifest_paths(&own).into_iter().map(|path| own.join(path)));
        let mut preferences = project.preferences.clone();
        for (package, local) in read_toml::<Table>(base, "LocalPreferences.toml")?.unwrap_or_default() {
            match (preferences.entry(package).or_insert(Table::new().into()), local) {
                (Value::Table(exported), Value::Table(local)) => exported.extend(local),
                (exported, local) => *exported = local,
            }
        }
        let has_no_project = own_project.is_none() && !self.has_project;
        let by_name = if has_no_project && target == "test" { self.required_by_name(&own) } else { Vec::new() };
        Ok(Sandbox {
            wanted,
            by_name,
            remote,
            helpers: by_path.into_iter().filter_map(|path| inside(&self.folder, &path)).collect(),
            preferences,
        })
    }

    /// The repositories that its own dependencies come from. Pkg heeds them unless it has the package from a registry.
    pub fn remote_sources(&self, julia: Version) -> Vec<RemoteSource> {
        let are_heeded = julia >= SOURCES && matches!(self.release.origin, Origin::Local(..));
        if are_heeded { self.project.remote_sources(ProjectOwner::User, &[]).collect() } else { Vec::new() }
    }

    /// The part of a project file that gives the scripts in `subfolder` their syntax. Under Pkg they have that of
    /// the folder's own project, and never the package's.
    pub fn script_syntax(&self, subfolder: &str, julia: Version) -> Option<String> {
        let project = (julia >= VERSIONED_SYNTAX).then(|| Project::read(&self.folder.join(subfolder)))?.ok()??;
        Some(format!("[syntax]\njulia_version = \"{}\"\n", project.syntax()?))
    }

    /// The manifest's entry and the project file for an edited copy at `path`, which has these `dependencies`,
    /// and those of its extensions that are `left`.
    pub fn as_edited(
        &self,
        path: &str,
        dependencies: &[&Release],
        left: impl Fn(&str) -> bool,
        julia: Version,
    ) -> (String, String) {
        let mut project = self.project.clone();
        project.extensions.retain(|name, _| left(name));
        project
            .weakdeps
            .retain(|name, _| project.extensions.values().any(|triggers| triggers.as_slice().contains(name)));
        let required = dependencies.iter().filter(|other| !project.weakdeps.contains_key(&*other.name));
        let release = Release {
            origin: Origin::Local(TreeHash([0; 20]), None),
            dependencies: required.map(|other| other.exactly()).collect(),
            ..Release::clone(&self.release)
        };
        let entry = manifest_entry(&release, &project, path, julia);
        let mut fields = Table::from_iter([("name".to_owned(), self.name().into())]);
        let own = entry.lines().skip(2).filter_map(|line| line.parse::<Table>().ok()).flatten();
        fields
            .extend(own.filter(|(key, value)| key != "path" && value.as_table().is_none_or(|table| !table.is_empty())));
        (entry, fields.to_string())
    }

    /// The names in a `REQUIRE` file from before Julia 1.0. Pkg ignores its platforms and its bounds.
    fn required_by_name(&self, folder: &Path) -> Vec<String> {
        let bytes = inside(&self.folder, &folder.join("REQUIRE")).and_then(|file| bounds::TEXT.read(&file).ok());
        let text = String::from_utf8_lossy(bytes.as_deref().unwrap_or_default());
        let names = text.lines().filter_map(|line| line.split_whitespace().find(|word| !word.starts_with('@')));
        names.filter(|name| !name.starts_with('#') && *name != "julia").map(String::from).collect()
    }
}

impl Release {
    /// A dependency on this very version.
    pub fn exactly(&self) -> Dependency {
        Dependency::on(&self.name, self.uuid, version::Versions::singleton(self.version))
    }
}

/// The real `path`, if it lies below `folder`. A package must not lead us to other files of ours.
fn inside(folder: &Path, path: &Path) -> Option<PathBuf> {
    let real = path.canonicalize().ok()?;
    let is_below = |folder: &Path| real.starts_with(folder) && real != folder;
    (is_below(folder) || is_below(&folder.canonicalize().ok()?)).then_some(real)
}

/// The `path`s in the manifest in `folder`, in either of its formats.
fn manifest_paths(folder: &Path) -> Vec<PathBuf> {
    #[derive(Deserialize)]
    struct Row {
        path: Option<PathBuf>,
    }
    let manifest: Table = read_toml(folder, "Manifest.toml").ok().flatten().unwrap_or_default();
    let packages = manifest.get("deps").and_then(Value::as_table).unwrap_or(&manifest);
    let rows = packages.values().filter_map(|rows| rows.clone().try_into::<Vec<Row>>().ok());
    rows.flatten().filter_map(|row| row.path).collect()
}

/// The name of the folder in which Julia looks for this version of a package.
fn slug(release: &Release, tree: TreeHash) -> String {
    const DIGITS: &[u8; 62] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
    let checksum = crc32c::crc32c_append(crc32c::crc32c(&release.uuid.as_u128().to_le_bytes()), &tree.0);
    (0..5).map(|place| char::from(DIGITS[(checksum / 62_u32.pow(place) % 62) as usize])).collect()
}

/// The first line of a `Manifest.toml` for that Julia.
pub fn manifest_header(julia: Version, label: &str) -> String {
    match has_manifest_v2(julia) {
        true => format!("julia_version = {}\nmanifest_format = \"2.0\"\n", Value::from(label)),
        false => String::new(),
    }
}

fn has_manifest_v2(julia: Version) -> bool {
    julia >= Version::new(1, 7, 0)
}

fn manifest_entry(release: &Release, project: &Project, path: &str, julia: Version) -> String {
    fn table<'a>(rows: impl Iterator<Item = (&'a str, Value)>) -> Value {
        Value::Table(rows.map(|(name, value)| (name.to_owned(), value)).collect())
    }
    let mut fields = vec![("uuid", Value::from(release.uuid.to_string()))];
    fields.extend(match &release.origin {
        Origin::Registry(tree) => Some(("git-tree-sha1", tree.to_string().into())),
        Origin::Local(..) => Some(("path", path.into())),
        Origin::Stdlib(_) => None,
    });
    let label = if release.tree().is_some() { &release.label } else { &project.version };
    fields.extend(label.as_deref().map(|label| ("version", label.into())));
    fields.extend(project.entry_file().map(|file| ("entryfile", file.into())));
    if julia >= VERSIONED_SYNTAX {
        // Without this, Julia parses the package as 1.13 would.
        fields.push(("syntax.julia_version", project.syntax().unwrap_or(julia).to_string().into()));
    }
    fields.push((
        "deps",
        table(release.required(julia).map(|dependency| (&*dependency.name, dependency.uuid.to_string().into()))),
    ));
    if julia >= EXTENSIONS && !project.weakdeps.is_empty() {
        fields.push((
            "weakdeps",
            table(project.weakdeps.iter().map(|(name, uuid)| (name.as_str(), uuid.to_string().into()))),
        ));
    }
    if julia >= EXTENSIONS && !project.extensions.is_empty() {
        let triggers =
            project.extensions.iter().map(|(name, triggers)| (name.as_str(), triggers.as_slice().to_vec().into()));
        fields.push(("extensions", table(triggers)));
    }
    let section = if has_manifest_v2(julia) { "deps." } else { "" };
    let lines: Vec<_> = fields.iter().map(|(name, value)| format!("{name} = {value}\n")).collect();
    format!("\n[[{section}{}]]\n{}", Value::from(&*release.name), lines.concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    const MASTER: Version = Version::new(1, 14, 0);

    fn package(folder: &Path, rest_of_project: &str, julia: Version) -> Package {
        let project = format!("name = \"A\"\nuuid = \"{}\"\n{rest_of_project}", uuid::Uuid::from_u128(1));
        std::fs::write(folder.join("Project.toml"), project).unwrap();
        let release = Project::read(folder).unwrap().unwrap().release(Origin::Registry(TreeHash([0; 20])));
        Package::read(&Arc::new(release.unwrap().unwrap()), folder.to_owned(), "", julia).unwrap()
    }

    fn entry(rest_of_project: &str, julia: Version) -> Value {
        let folder = tempfile::tempdir().unwrap();
        let manifest: Table = package(folder.path(), rest_of_project, julia).manifest_entry.parse().unwrap();
        manifest["deps"]["A"][0].clone()
    }

    #[test]
    fn a_manifest_gives_a_package_the_syntax_that_it_states_or_else_that_of_its_oldest_julia() {
        for (project, expected) in [
            ("syntax.julia_version = \"1.14\"\ncompat.julia = \"1.6\"", "1.14.0"),
            ("compat.julia = \"~1.15, 1.10.2\"", "1.10.2"),
            ("", "1.14.0"),
        ] {
            assert_eq!(entry(project, MASTER)["syntax"]["julia_version"].as_str(), Some(expected), "{project}");
        }
        assert_eq!(entry("compat.julia = \"1.6\"", Version::new(1, 13, 0)).get("syntax"), None);
    }

    #[test]
    fn an_entry_file_reaches_the_manifest_under_either_of_its_names() {
        for name in ["path", "entryfile"] {
            assert_eq!(entry(&format!("{name} = \"lib/A.jl\""), MASTER)["entryfile"].as_str(), Some("lib/A.jl"));
        }
    }

    #[test]
    fn tests_have_the_syntax_of_their_own_project_and_never_the_packages() {
        let folder = tempfile::tempdir().unwrap();
        let package = package(folder.path(), "compat.julia = \"1.6\"", MASTER);
        assert_eq!(package.script_syntax("test", MASTER), None);
        std::fs::create_dir(folder.path().join("test")).unwrap();
        std::fs::write(folder.path().join("test/Project.toml"), "compat.julia = \"1.10\"").unwrap();
        assert_eq!(package.script_syntax("test", MASTER).unwrap(), "[syntax]\njulia_version = \"1.10.0\"\n");
        assert_eq!(package.script_syntax("test", Version::new(1, 13, 0)), None);
    }
}
