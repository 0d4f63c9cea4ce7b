//! `[[variant]]`: one compiler, with the arguments and environment that it runs with.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use strum::IntoEnumIterator;

use super::file::{File, Written};
use super::limits::Time;
use super::{Goal, Spanned};
use crate::fault::{Fault, Mistake};
use crate::model::{AssertionKind, DIRTY, Key, Location, is_url};

const BUILD_TIME: Duration = Duration::from_hours(4);

/// One side of the comparison: a compiler, with the arguments, environment and local packages that it runs with.
#[derive(Debug, Clone)]
pub struct Variant {
    pub name: String,
    pub source: Written<Source>,
    pub assertions: Written<BTreeSet<AssertionKind>>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// The user's own image to run in.
    pub image: Option<String>,
    /// Local packages that take the place of the registry's on this variant alone.
    pub paths: Vec<Written<PathBuf>>,
    /// The commit that such a package was taken from, where a change to it is what the variants differ in.
    pub package_commit: Option<String>,
    /// The compiler of its source, which another machine has built.
    pub packed: Option<Packed>,
    /// Whether the goal takes the language's linter, which is otherwise neither downloaded nor built.
    pub needs_linter: bool,
}

/// A compiler that was built elsewhere, as a tarball with the commit that it was built from.
#[derive(Debug, Clone)]
pub struct Packed {
    pub tarball: PathBuf,
    pub commit: Option<String>,
    /// Of the installation that was packed. What is stored for that holds for this copy too.
    pub id: Option<Key>,
}

impl Source {
    /// Makes it name an exact version or a commit. A working tree that has changes stays what it is.
    pub fn pin(&mut self, id: &str) {
        match self {
            Self::Conda { version, .. } | Self::Release { version, .. } => id.clone_into(version),
            Self::Git(git) => git.rev = (!id.ends_with(DIRTY)).then(|| id.to_owned()),
            Self::Path(_) | Self::Tarball { .. } => {}
        }
    }
}

impl Variant {
    pub fn new(name: &str, source: Source) -> Self {
        Self {
            name: name.to_owned(),
            source: Written::nowhere(source),
            assertions: Written::nowhere(BTreeSet::new()),
            args: Vec::new(),
            env: BTreeMap::new(),
            image: None,
            paths: Vec::new(),
            package_commit: None,
            packed: None,
            needs_linter: false,
        }
    }

    /// Asks for the tools that its compiler must come with.
    pub fn require_tools_for(&mut self, goal: Goal) {
        self.needs_linter = goal == Goal::Clippy;
    }

    pub(super) fn is_pull_request(&self) -> bool {
        let Source::Git(GitSource { rev: Some(rev), .. }) = &self.source.value else { return false };
        rev.trim_start_matches("refs/").starts_with("pull/")
    }

    /// The kinds that it asks for by name, or by the build `flag` for each.
    pub fn wanted_assertions(&self, flag: impl Fn(AssertionKind) -> &'static str) -> BTreeSet<AssertionKind> {
        let flags = match &self.source.value {
            Source::Git(git) => &git.buildflags[..],
            _ => &[],
        };
        let is_flagged = |kind| flags.iter().any(|given| is_same_flag(given, flag(kind)));
        AssertionKind::iter().filter(|kind| self.assertions.value.contains(kind) || is_flagged(*kind)).collect()
    }
}

fn is_same_flag(given: &str, flag: &str) -> bool {
    given.replace([' ', ':'], "") == flag
}

/// Where a variant's compiler comes from.
#[derive(Debug, Clone)]
pub enum Source {
    Release { version: String, mirror: Option<String> },
    Conda { version: String, mirror: Option<String> },
    Path(PathBuf),
    Tarball { location: Location, sha256: Option<String> },
    Git(GitSource),
}

/// A compiler from a git repository, with the settings of its build.
#[derive(Debug, Clone)]
pub struct GitSource {
    pub repository: Location,
    /// Without one: a local checkout's working tree, or a URL's default branch.
    pub rev: Option<String>,
    /// Whether to look for a build that CI has published. Unless the user says, the repository decides.
    pub prebuilt: Option<bool>,
    /// Takes the place of the servers that have such builds.
    pub mirror: Option<String>,
    pub buildflags: Vec<String>,
    pub debug: bool,
    /// The user's own image to build in.
    pub builder: Option<String>,
    pub buildcommands: Option<String>,
    /// Commands that come before those, from a pull request's comment.
    pub preparation: Option<String>,
    /// What the build may read, by its path in the container.
    pub buildmounts: BTreeMap<String, PathBuf>,
    pub buildtime: Duration,
}

impl GitSource {
    /// With the default recipe.
    pub fn new(repository: Location) -> Self {
        Self {
            repository,
            rev: None,
            prebuilt: None,
            mirror: None,
            buildflags: Vec::new(),
            debug: false,
            builder: None,
            buildcommands: None,
            preparation: None,
            buildmounts: BTreeMap::new(),
            buildtime: BUILD_TIME,
        }
    }

    pub fn is_working_tree(&self) -> bool {
        matches!(self.repository, Location::Local(_)) && self.rev.is_none()
    }

    /// Whether it differs from the default recipe by more than the `flag` of a kind of assertion.
    pub fn has_own_recipe(&self, flag: impl Fn(AssertionKind) -> &'static str) -> bool {
        let is_for_assertions = |given: &String| AssertionKind::iter().any(|kind| is_same_flag(given, flag(kind)));
        self.debug
            || !self.buildflags.iter().all(is_for_assertions)
            || !self.buildmounts.is_empty()
            || [&self.builder, &self.buildcommands, &self.preparation].into_iter().any(Option::is_some)
    }
}

/// Whether it is one line of the form NAME=VALUE.
pub fn is_assignment(text: &str) -> bool {
    text.find('=').is_some_and(|at| at > 0) && !text.contains(char::is_control)
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Release { version, .. } => write!(f, "release {version}"),
            Self::Conda { version, .. } => write!(f, "conda-forge {version}"),
            Self::Path(path) => write!(f, "installation {}", Location::Local(path.clone())),
            Self::Tarball { location, .. } => write!(f, "tarball {location}"),
            Self::Git(GitSource { repository, rev: Some(rev), .. }) => write!(f, "git {repository} at {rev}"),
            Self::Git(GitSource { repository, rev: None, .. }) => write!(f, "git {repository}"),
        }
    }
}

type Text = Option<Spanned<String>>;

/// A `[[variant]]` table as it is written, before validation.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Raw {
    /// Its name in reports.
    pub name: Spanned<String>,
    /// An official binary, such as "1.12" or "nightly".
    release: Text,
    /// The version of conda-forge's build.
    conda: Text,
    /// The folder of an installation.
    path: Text,
    /// A packed installation, as a file or a URL.
    tarball: Text,
    /// A URL or a local checkout.
    git: Text,
    /// Takes the place of the server that the compiler comes from.
    mirror: Text,
    /// The checksum of the tarball.
    sha256: Text,
    /// A branch, tag, commit or pull/N/head. Without it, a checkout means its working tree.
    rev: Text,
    /// Whether to take the build that CI has published.
    prebuilt: Option<Spanned<bool>>,
    /// The kinds of assertion that it must have.
    assertions: Option<Spanned<BTreeSet<AssertionKind>>>,
    /// Lines of the form NAME=VALUE for its build.
    buildflags: Option<Spanned<Vec<Spanned<String>>>>,
    /// Whether to make a debug build.
    debug: Option<Spanned<bool>>,
    /// Your own image to build in.
    builder: Text,
    /// A script that installs it into $PKGEVAL_PREFIX, in the place of the default commands.
    buildcommands: Text,
    /// What the build may read, by its path in the container.
    buildmounts: Option<Spanned<BTreeMap<Spanned<String>, Spanned<String>>>>,
    /// The time limit of its build. The default is "4h".
    buildtime: Option<Spanned<Time>>,
    /// Arguments for the compiler.
    #[serde(default)]
    args: Vec<String>,
    /// Environment variables for every step.
    #[serde(default)]
    env: BTreeMap<Spanned<String>, String>,
    /// Your own image to run in.
    image: Option<String>,
    /// Local packages that only this variant has.
    #[serde(default)]
    paths: Vec<Spanned<String>>,
}

const SOURCES: &str = "`release`, `conda`, `path`, `tarball` or `git`";

pub fn validate(raw: Spanned<Raw>, image: Option<&String>, file: &File) -> Result<Variant, Fault> {
    let raw = raw.into_inner();
    let sources = [
        ("release", &raw.release),
        ("conda", &raw.conda),
        ("path", &raw.path),
        ("tarball", &raw.tarball),
        ("git", &raw.git),
    ];
    let mut given = sources.into_iter().filter_map(|(key, text)| Some((key, text.as_ref()?)));
    let Some((key, text)) = given.next() else {
        let mistake = file.mistake(&raw.name, format!("variant `{}` has no source", raw.name.get_ref()));
        return Err(mistake.help(format!("give it one of {SOURCES}")).into());
    };
    if let Some((other, at)) = given.next() {
        let mistake = file.mistake(at, format!("a variant cannot have both `{key}` and `{other}`"));
        return Err(mistake.help(format!("give it exactly one of {SOURCES}")).into());
    }
    raw.check_keys_belong_to(key, file)?;
    if let Some(name) = raw.env.keys().find(|name| name.get_ref().is_empty() || name.get_ref().contains(['=', '\0'])) {
        return Err(file.mistake(name, "this is not the name of an environment variable").into());
    }

    let source = match key {
        "release" => Source::Release { version: version(text), mirror: raw.mirror(file)? },
        "conda" => Source::Conda { version: version(text), mirror: raw.mirror(file)? },
        "path" => Source::Path(file.existing_folder(text)?),
        "tarball" => raw.tarball(text, file)?,
        _ => Source::Git(raw.git(text, file)?),
    };
    Ok(Variant {
        source: Written { value: source, place: Some(file.place(text.span())) },
        name: raw.name.into_inner(),
        assertions: raw.assertions.map_or_else(|| Written::nowhere(BTreeSet::new()), |kinds| file.written(kinds)),
        args: raw.args,
        env: raw.env.into_iter().map(|(name, value)| (name.into_inner(), value)).collect(),
        image: raw.image.or_else(|| image.cloned()),
        paths: raw.paths.iter().map(|path| file.written_folder(path)).collect::<Result<_, _>>()?,
        package_commit: None,
        packed: None,
        needs_linter: false,
    })
}

impl Raw {
    /// A key that the source would ignore is a mistake: the user expects it to do something.
    fn check_keys_belong_to(&self, source: &str, file: &File) -> Result<(), Fault> {
        fn span<T>(value: &Option<Spanned<T>>) -> Option<Range<usize>> {
            value.as_ref().map(Spanned::span)
        }
        let keys: [(&str, _, &[&str]); 10] = [
            ("mirror", span(&self.mirror), &["release", "conda", "git"]),
            ("sha256", span(&self.sha256), &["tarball"]),
            ("rev", span(&self.rev), &["git"]),
            ("prebuilt", span(&self.prebuilt), &["git"]),
            ("buildflags", span(&self.buildflags), &["git"]),
            ("debug", span(&self.debug), &["git"]),
            ("builder", span(&self.builder), &["git"]),
            ("buildcommands", span(&self.buildcommands), &["git"]),
            ("buildmounts", span(&self.buildmounts), &["git"]),
            ("buildtime", span(&self.buildtime), &["git"]),
        ];
        for (key, span, sources) in keys {
            if let Some(span) = span
                && !sources.contains(&source)
            {
                let mistake =
                    Mistake::new(format!("`{key}` does nothing for a `{source}` variant")).at(file.place(span));
                return Err(mistake.help(format!("it goes with `{}`", sources.join("` or `"))).into());
            }
        }
        Ok(())
    }

    fn mirror(&self, file: &File) -> Result<Option<String>, Fault> {
        let Some(mirror) = &self.mirror else { return Ok(None) };
        match url::Url::parse(mirror.get_ref()) {
            Ok(_) => Ok(Some(mirror.get_ref().trim_end_matches('/').to_owned())),
            Err(error) => Err(file.mistake(mirror, format!("a mirror is a URL: {error}")).into()),
        }
    }

    fn tarball(&self, text: &Spanned<String>, file: &File) -> Result<Source, Fault> {
        let is_checksum = |text: &str| text.len() == 64 && text.chars().all(|digit| digit.is_ascii_hexdigit());
        if let Some(bad) = self.sha256.as_ref().filter(|sum| !is_checksum(sum.get_ref())) {
            return Err(file.mistake(bad, "a SHA-256 checksum has 64 hexadecimal digits").into());
        }
        let location = match is_url(text.get_ref()) {
            true if self.sha256.is_none() => {
                return Err(file.mistake(text, "a tarball from a URL needs its checksum").help("add `sha256`").into());
            }
            true => Location::Url(text.get_ref().clone()),
            false => Location::Local(file.existing(text)?),
        };
        Ok(Source::Tarball { location, sha256: self.sha256.as_ref().map(|sum| sum.get_ref().to_lowercase()) })
    }

    fn git(&self, text: &Spanned<String>, file: &File) -> Result<GitSource, Fault> {
        let flags = self.buildflags.iter().flat_map(Spanned::get_ref);
        if let Some(bad) = flags.clone().find(|flag| !is_assignment(flag.get_ref())) {
            return Err(file.mistake(bad, "a build flag is one line of the form NAME=VALUE").into());
        }
        let mut buildmounts = BTreeMap::new();
        for (target, host) in self.buildmounts.iter().flat_map(Spanned::get_ref) {
            if !target.get_ref().starts_with('/') || target.get_ref().contains("..") {
                return Err(file.mistake(target, "a mount's key is its absolute path in the container").into());
            }
            buildmounts.insert(target.get_ref().clone(), file.existing(host)?);
        }
        let owned = |text: &Text| text.as_ref().map(|text| text.get_ref().clone());
        Ok(GitSource {
            repository: match is_url(text.get_ref()) {
                true => Location::Url(text.get_ref().clone()),
                false => Location::Local(file.existing_folder(text)?),
            },
            rev: owned(&self.rev),
            prebuilt: self.prebuilt.as_ref().map(|prebuilt| *prebuilt.get_ref()),
            mirror: self.mirror(file)?,
            buildflags: flags.map(|flag| flag.get_ref().trim().to_owned()).collect(),
            debug: self.debug.as_ref().is_some_and(|debug| *debug.get_ref()),
            builder: owned(&self.builder),
            // A shell takes the carriage returns of a file saved on Windows for part of a word.
            buildcommands: owned(&self.buildcommands).map(|commands| commands.replace("\r\n", "\n")),
            preparation: None,
            buildmounts,
            buildtime: self.buildtime.as_ref().map_or(BUILD_TIME, |time| time.get_ref().0),
        })
    }
}

/// People write a version as its tag too.
fn version(text: &Spanned<String>) -> String {
    let text = text.get_ref().trim();
    text.strip_prefix('v').unwrap_or(text).to_owned()
}
