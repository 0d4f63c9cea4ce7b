//! What a step asks of Julia.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::program::Overlay;
use super::setting::Setting;
use super::unit::{Closure, Unit};
use crate::config::Code;
use crate::ecosystem::julia::server::StepServer;
use crate::model::{Key, Phase};
use crate::plan::{Purpose, Step, StepKind};
use crate::sandbox::Exit;

/// The work of one Julia step: an action in an environment, under one variant's setting.
pub struct JuliaJob {
    pub setting: Arc<Setting>,
    pub action: Action,
    /// What the environment's project lists.
    pub direct: Vec<Arc<Unit>>,
    pub overlay: Overlay,
}

/// What a Julia step does: build, precompile, load, test, or run a probe.
pub enum Action {
    Build {
        subject: Arc<Unit>,
    },
    /// Compiles the subject and then loads it, so that a failure to load is blamed on it too.
    Precompile {
        subject: Arc<Unit>,
        must_load: bool,
    },
    /// Loads all of the project's packages.
    Load,
    Test {
        subject: Arc<Unit>,
        preferences: toml::Table,
        counts_lines: bool,
    },
    Probe {
        code: Code,
        /// The package whose suite it is.
        owner: Option<Arc<Unit>>,
    },
    /// Runs a reduced program as a person would.
    Script {
        main: String,
        files: BTreeMap<String, Arc<str>>,
        preferences: toml::Table,
    },
}

impl Action {
    pub fn kind(&self) -> StepKind {
        match self {
            Self::Build { .. } => StepKind::Build,
            Self::Precompile { .. } | Self::Load => StepKind::Precompile,
            Self::Test { .. } => StepKind::Test,
            Self::Probe { .. } => StepKind::Probe,
            Self::Script { .. } => StepKind::Narrow,
        }
    }

    /// The package that gets a private, writable copy of itself.
    pub fn subject(&self) -> Option<&Arc<Unit>> {
        match self {
            Self::Build { subject } | Self::Precompile { subject, .. } | Self::Test { subject, .. } => Some(subject),
            Self::Probe { owner, .. } => owner.as_ref(),
            Self::Load | Self::Script { .. } => None,
        }
    }

    /// Those that the tests' environment sets.
    pub fn preferences(&self) -> Option<&toml::Table> {
        match self {
            Self::Test { preferences, .. } | Self::Script { preferences, .. } if !preferences.is_empty() => {
                Some(preferences)
            }
            _ => None,
        }
    }

    pub fn phase(&self, exit: &Exit) -> Phase {
        match self {
            Self::Build { .. } => Phase::Build,
            Self::Precompile { .. } if !exit.facts.contains_key("loading") => Phase::Precompile,
            Self::Precompile { .. } | Self::Load => Phase::Load,
            Self::Test { .. } if exit.facts.get("precompiling").is_some_and(|now| now == "true") => Phase::Precompile,
            Self::Test { .. } | Self::Script { .. } => Phase::Test,
            Self::Probe { .. } => Phase::Probe,
        }
    }
}

impl JuliaJob {
    pub fn key(&self) -> Key {
        let contents: Vec<_> = self.direct.iter().map(|unit| unit.content).collect();
        let key = Key::of("julia").with(&self.setting.key).with(&contents);
        match &self.action {
            Action::Build { .. } | Action::Script { .. } => key,
            Action::Precompile { must_load, .. } => key.with(must_load),
            Action::Load => key.with("load"),
            Action::Test { counts_lines, .. } => key.with(&self.setting.twin).with(counts_lines),
            Action::Probe { code, owner } => {
                key.with(&self.setting.twin).with(code).with(&owner.as_ref().map(|unit| unit.uuid()))
            }
        }
        .finish()
    }

    pub fn counts_lines(&self) -> bool {
        matches!(self.action, Action::Test { counts_lines: true, .. })
            || self.overlay.purpose == Some(Purpose::Coverage)
    }

    /// The server that the step gets, if it has no network and can load Pkg.
    pub fn pkg_server(&self, step: &Step) -> Option<StepServer<'_>> {
        let ((registry, _), closure) = (self.setting.registry.get()?, Closure::of(&self.direct));
        let is_users_choice =
            ["JULIA_PKG_SERVER", "JULIA_PKG_OFFLINE"].iter().any(|name| self.setting.env.contains_key(*name));
        if step.limits.network || is_users_choice || !closure.has("Pkg") {
            return None;
        }
        Some(StepServer::new(registry, closure.units().map(|unit| unit.package.folder.clone()).collect()))
    }
}
