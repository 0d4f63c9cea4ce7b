//! The fields of PkgEval.jl's `Configuration` that a request can give for a side.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Serialize;

use super::request::{Comment, REPOSITORY, is_ref};
use super::syntax::{Argument, Value};
use crate::config::{Config, Goal, RegistrySource, Source, Variant, Written, is_assignment};
use crate::ecosystem::{self, EcosystemInfo};
use crate::fault::Mistake;
use crate::secret;

/// The options that a request's `configuration` or `vs_configuration` argument gives for one side.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Settings {
    #[serde(flatten)]
    compiler: CompilerFields,
    pub buildflags: Option<Vec<String>>,
    pub buildcommands: Option<String>,
    pub env: Vec<String>,
    pub threads: Option<u32>,
    /// The rest holds for the whole run.
    pub goal: Option<Goal>,
    pub registry: Option<String>,
    pub xvfb: Option<bool>,
    /// In seconds and in bytes.
    pub time_limit: Option<u64>,
    pub memory_limit: Option<u64>,
    pub log_limit: Option<u64>,
    pub process_limit: Option<u32>,
}

/// The compiler's version and arguments, by the words that ecosystems have for them. A request is read before its
/// ecosystem is known, so any of the words will do.
#[derive(Debug, Clone, Serialize)]
struct CompilerFields {
    #[serde(flatten)]
    versions: BTreeMap<&'static str, Option<String>>,
    #[serde(flatten)]
    args: BTreeMap<&'static str, Vec<String>>,
}

impl Default for CompilerFields {
    fn default() -> Self {
        let infos = ecosystem::ALL.iter().map(|ecosystem| ecosystem.info());
        Self {
            versions: infos.clone().map(|info| (info.version_field, None)).collect(),
            args: infos.map(|info| (info.args_field, Vec::new())).collect(),
        }
    }
}

const FIELDS: [&str; 11] = [
    "buildflags",
    "buildcommands",
    "env",
    "threads",
    "goal",
    "registry",
    "xvfb",
    "time_limit",
    "memory_limit",
    "log_limit",
    "process_limit",
];

impl Settings {
    pub fn read(comment: &Comment, tuple: &Argument) -> Result<Self, Mistake> {
        let Value::Tuple(fields) = &tuple.value else {
            return Err(comment.mistake(tuple.span.clone(), "a configuration is written as (name = value, ...)"));
        };
        let mut settings = Self::default();
        for (name, field) in comment.named(fields)? {
            let wrong = |wanted: &str| comment.mistake(field.span.clone(), format!("`{name}` must be {wanted}"));
            let CompilerFields { versions, args } = &mut settings.compiler;
            match name {
                _ if let Some(version) = versions.get_mut(name) => *version = Some(comment.text(field)?),
                _ if let Some(args) = args.get_mut(name) => *args = comment.texts(field)?,
                "buildflags" => settings.buildflags = Some(Self::assignments(comment, field)?),
                "buildcommands" => settings.buildcommands = Some(comment.text(field)?),
                "env" => settings.env = Self::assignments(comment, field)?,
                "threads" => settings.threads = Some(comment.number(field, 1..1025)? as u32),
                "goal" => {
                    let goal = toml::Value::from(comment.text(field)?).try_into();
                    settings.goal = Some(goal.map_err(|_| wrong(&goals()))?);
                }
                "registry" => {
                    let text = Some(comment.text(field)?).filter(|text| registry(text).is_some());
                    settings.registry = Some(text.ok_or_else(|| {
                        wrong("a branch or commit of the usual registry, or owner/repository#branch")
                    })?);
                }
                "xvfb" => settings.xvfb = Some(comment.flag(field)?),
                "time_limit" => settings.time_limit = Some(comment.number(field, 1..30 * 24 * 3600)?),
                "memory_limit" => settings.memory_limit = Some(comment.number(field, 6 << 20..1 << 50)?),
                "log_limit" => settings.log_limit = Some(comment.number(field, 1..1 << 32)?),
                "process_limit" => settings.process_limit = Some(comment.number(field, 1..1 << 22)? as u32),
                _ => {
                    let known = Vec::from_iter(versions.keys().chain(args.keys()).copied().chain(FIELDS));
                    return Err(comment.unknown(field, "configuration field", &known));
                }
            }
        }
        for (name, value) in settings.env.iter().filter_map(|one| one.split_once('=')) {
            secret::learn_variable(name, value);
        }
        Ok(settings)
    }

    pub fn assignments(comment: &Comment, list: &Argument) -> Result<Vec<String>, Mistake> {
        let texts = Some(comment.texts(list)?).filter(|texts| texts.iter().all(|text| is_assignment(text)));
        texts.ok_or_else(|| comment.mistake(list.span.clone(), "each of these must be one line of the form NAME=VALUE"))
    }

    /// A field of the whole run to which the two sides give different values.
    pub fn conflict(&self, other: &Self) -> Option<&'static str> {
        let [own, other] = [self, other].map(|settings| serde_json::to_value(settings).unwrap_or_default());
        let differs = |field: &&str| !own[field].is_null() && !other[field].is_null() && own[field] != other[field];
        FIELDS.into_iter().skip_while(|field| *field != "goal").find(differs)
    }

    /// `server` is where `owner/repository` is found.
    pub fn apply(
        &self,
        config: &mut Config,
        variant: &mut Variant,
        ecosystem: &EcosystemInfo,
        server: &str,
    ) -> Result<(), Mistake> {
        let version = self.compiler.versions.iter().find_map(|(field, version)| Some((field, version.as_ref()?)));
        match (&mut variant.source.value, version) {
            (source, Some((_, version))) if !variant.paths.is_empty() => {
                let version = version.trim_start_matches('v').to_owned();
                *source = match source {
                    Source::Conda { mirror, .. } => Source::Conda { version, mirror: mirror.take() },
                    Source::Release { mirror, .. } => Source::Release { version, mirror: mirror.take() },
                    _ => Source::Release { version, mirror: None },
                };
            }
            (_, Some((field, _))) => {
                return Err(Mistake::new(format!(
                    "`{field}` is for a package's pull request; `vs` names the other compiler"
                )));
            }
            (_, None) => {}
        }
        match &mut variant.source.value {
            Source::Git(git) => {
                git.preparation.clone_from(&self.buildcommands);
                if let Some(flags) = &self.buildflags {
                    // As for Nanosoldier, flags take the place of the default, which is both kinds of assertion.
                    variant.assertions.value.clear();
                    git.buildflags.extend(flags.iter().cloned());
                }
            }
            _ if self.buildflags.is_none() && self.buildcommands.is_none() => {}
            _ => return Err(Mistake::new("`buildflags` and `buildcommands` need a compiler that is built from git")),
        }
        variant.args.extend(self.compiler.args.values().flatten().cloned());
        variant.env.extend(self.threads.map(|threads| (ecosystem.threads.to_owned(), threads.to_string())));
        variant.env.extend(
            self.env
                .iter()
                .filter_map(|one| one.split_once('='))
                .map(|(name, value)| (name.to_owned(), value.to_owned())),
        );

        config.packages.goal = self.goal.unwrap_or(config.packages.goal);
        if let Some((repository, rev)) = self.registry.as_deref().and_then(registry)
            && self.registry.as_deref() != Some("master")
        {
            let refusal = || Mistake::new("this ecosystem's registry has no branches, so `registry` must be left out");
            let repository = ecosystem.registry.map(|usual| repository.unwrap_or(usual)).ok_or_else(refusal)?;
            config.packages.registries[0] =
                Written::nowhere(RegistrySource::Git(format!("{server}/{repository}#{rev}")));
        }
        for limits in config.package_limits.values_mut().map(|own| &mut own.value).chain([&mut config.limits]) {
            limits.cpus = limits.cpus.max(self.threads.unwrap_or(1));
            limits.display = self.xvfb.or(limits.display);
            limits.time = self.time_limit.map_or(limits.time, Duration::from_secs);
            limits.memory = self.memory_limit.unwrap_or(limits.memory);
            limits.log = self.log_limit.unwrap_or(limits.log);
            limits.processes = self.process_limit.unwrap_or(limits.processes);
        }
        Ok(())
    }
}

/// Those of all ecosystems, as a request writes them.
fn goals() -> String {
    let goals = ecosystem::ALL.iter().flat_map(|ecosystem| ecosystem.info().goals).map(|goal| format!(":{goal}"));
    format!("one of {}", Vec::from_iter(BTreeSet::from_iter(goals)).join(", "))
}

/// Its repository, unless that is the usual one, and its branch. A comment cannot name a folder of the machine.
fn registry(text: &str) -> Option<(Option<&str>, &str)> {
    let (repository, rev) = text.split_once('#').map_or((None, text), |(repository, rev)| (Some(repository), rev));
    (repository.is_none_or(|name| REPOSITORY.is_match(name)) && is_ref(rev)).then_some((repository, rev))
}
