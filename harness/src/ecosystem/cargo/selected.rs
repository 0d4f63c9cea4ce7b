//! The selected crates, and what is asked of cargo for each.

use super::choice::Choice;
use super::keys::CrateKeys;
use super::local::{Local, Locals};
use super::lock::Locked;
use super::resolve::Request;
use super::saved::SavedLocks;
use super::tool::Tool;
use crate::config::Config;

/// The crates that a configuration selects, with the local crates and pinned versions that go with them.
pub struct Selected<'a> {
    pub tool: Tool<'a>,
    pub config: &'a Config,
    /// In the order of their names.
    pub choices: Vec<Choice>,
    /// For each of the configuration's variants, the crates that take the place of published ones.
    pub locals: Vec<Locals>,
    /// The name of the registry, unless it is the default one.
    pub registry: Option<String>,
    pub keys: CrateKeys,
    /// The crates that are selected at a version.
    pub pins: Vec<Locked>,
    /// The locks of the saved plan that the run follows.
    pub saved: Option<SavedLocks>,
}

impl Selected<'_> {
    /// Whether the variant at `place` has a copy of its own of the crate.
    pub fn is_replaced(&self, choice: &Choice, place: usize) -> bool {
        let locals = self.locals.get(place).or(self.locals.last());
        locals.and_then(|locals| locals.get(&choice.name)).is_some_and(Local::is_of_variant)
    }

    /// For the variant at `place`, and for no toolchain in particular. A compiler that a search
    /// tries is set up like the last variant.
    pub fn request<'b>(&'b self, choice: &'b Choice, place: usize) -> Request<'b> {
        let locals = self.locals.get(place).or(self.locals.last());
        let own = locals.and_then(|locals| locals.get(&choice.name));
        let is_sibling = |other: &&Local| own.is_some_and(|own| own.workspace == other.workspace);
        let mut seed = self.keys.lockfile.clone();
        self.pins.iter().for_each(|pin| seed.prefer(pin));
        Request {
            choice,
            companions: &[],
            own,
            patches: locals.into_iter().flat_map(Locals::values).filter(|other| !is_sibling(other)).collect(),
            registry: self.registry.as_deref(),
            seed,
            saved: None,
            toolchain: None,
        }
    }
}
