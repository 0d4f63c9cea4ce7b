//! The selected crates, and what is asked of cargo for each.

use semver::Version;

use super::choice::Choice;
use super::keys::CrateKeys;
use super::list::{CrateList, Listed};
use super::local::{Local, Locals};
use super::lock::Locked;
use super::repositories::Repositories;
use super::resolve::{Request, Requirements};
use super::saved::SavedLocks;
use super::steps::needs_own_folder;
use super::tool::Tool;
use crate::config::{Config, Goal};

/// The crates that a configuration selects, with the local crates and pinned versions that go with them.
pub struct Selected<'a> {
    pub tool: Tool<'a>,
    pub config: &'a Config,
    /// In the order of their labels.
    pub choices: Vec<Choice>,
    /// For each of the configuration's variants, the crates that take the place of published ones.
    pub locals: Vec<Locals>,
    /// For each variant, its own crates with the versions that they have past a bound. There are none without `past_bounds`.
    pub past_bounds: Vec<Locals>,
    pub repositories: Repositories,
    /// The name of the registry, unless it is the default one.
    pub registry: Option<String>,
    pub keys: CrateKeys,
    /// The crates that are selected at one version.
    pub pins: Vec<Locked>,
    /// The registry's crates, if a rule has chosen from them.
    pub list: Option<CrateList>,
    /// The locks of the saved plan that the run follows.
    pub saved: Option<SavedLocks>,
}

impl Selected<'_> {
    /// A local crate of that name, on any variant.
    pub fn local(&self, name: &str) -> Option<&Local> {
        self.locals.iter().rev().find_map(|locals| locals.get(name))
    }

    /// What the list says of the crate, if that is what is evaluated.
    pub fn listed(&self, choice: &Choice) -> Option<&Listed> {
        let is_newest_published =
            choice.version.is_none() && choice.label == choice.name && self.local(&choice.name).is_none();
        if is_newest_published { self.list.as_ref()?.get(&choice.name) } else { None }
    }

    /// Whether `name` is a crate whose dependents are selected.
    pub fn is_library(&self, name: &str) -> bool {
        let packages = &self.config.packages;
        packages.dependents_of.iter().chain(&packages.direct_dependents_of).any(|root| root.value == name)
            || (self.config.compares_a_library() && self.local(name).is_some_and(Local::is_of_variant))
    }

    /// Whether the crate is one that a change adds to a workspace, and the variant at `place` is the side without it.
    pub fn is_absent(&self, choice: &Choice, place: usize) -> bool {
        self.config.compares_a_library() && self.local(&choice.label).is_some() && self.own(choice, place).is_none()
    }

    /// Whether the variant at `place` has a copy of its own of the crate.
    pub fn is_replaced(&self, choice: &Choice, place: usize) -> bool {
        self.own(choice, place).is_some_and(Local::is_of_variant)
    }

    /// For toolchains from `oldest` on, which compile for that `triple` and with those `cfgs`.
    pub fn requirements(&self, oldest: &Version, triple: &str, cfgs: &[String]) -> Requirements {
        Requirements {
            oldest: oldest.clone(),
            triple: triple.to_owned(),
            cfgs: cfgs.to_vec(),
            tests: matches!(self.config.packages.goal, Goal::Test | Goal::Clippy),
            in_own_folder: needs_own_folder(self.config, self.keys.cap_lints),
        }
    }

    /// For the variant at `place`, and for no toolchain in particular.
    pub fn request<'b>(&'b self, choice: &'b Choice, place: usize) -> Request<'b> {
        let own = self.own(choice, place);
        let is_beside =
            |other: &&Local| own.is_none_or(|own| own.workspace != other.workspace && own.name != other.name);
        let mut seed = self.keys.lockfile.clone();
        self.pins.iter().for_each(|pin| seed.prefer(pin));
        Request {
            choice,
            companions: &[],
            own,
            patches: self.locals_of(place).into_iter().flat_map(Locals::values).filter(is_beside).collect(),
            registry: self.registry.as_deref(),
            seed,
            saved: None,
            toolchain: None,
        }
    }

    /// The crate's own folder, if it has one on the variant at `place`.
    fn own(&self, choice: &Choice, place: usize) -> Option<&Local> {
        let of_repository = self.repositories.crates.get(&choice.label).map(|(local, _)| local);
        of_repository.or_else(|| self.locals_of(place)?.get(&choice.name))
    }

    /// A compiler that a search tries is set up like the last variant.
    pub fn locals_of(&self, place: usize) -> Option<&Locals> {
        self.locals.get(place).or(self.locals.last())
    }
}
