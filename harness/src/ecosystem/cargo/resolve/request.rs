//! What is asked of a resolution.

use semver::Version;
use serde::Serialize;

use crate::ecosystem::cargo::choice::Choice;
use crate::ecosystem::cargo::local::Local;
use crate::ecosystem::cargo::lock::{Lock, Locked};

/// A crate whose dependencies are to be resolved, with all that constrains their versions.
#[derive(Clone, Serialize)]
pub struct Request<'a> {
    pub choice: &'a Choice,
    /// Further published libraries, which are resolved with it as by a crate that uses them all.
    pub companions: &'a [Choice],
    /// The crate itself, if it is a local one.
    pub own: Option<&'a Local>,
    /// Local crates that take the place of published ones.
    pub patches: Vec<&'a Local>,
    pub registry: Option<&'a str>,
    /// The versions to prefer.
    pub seed: Lock,
    /// It takes the place of the seed, and of a workspace's own lock.
    pub saved: Option<SavedLock>,
    pub toolchain: Option<Requirements>,
}

/// The versions that a saved plan has fixed for one crate on one variant.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SavedLock {
    /// The crate itself, if it is a published one. A lock that was made in its own folder has it as a local one.
    pub subject: Option<Locked>,
    pub lock: Lock,
}

impl Request<'_> {
    /// What tells cargo, in the crate's own folder, what to build.
    pub fn options(&self) -> Vec<String> {
        let features = self.choice.features.iter().map(|feature| format!("--features={feature}"));
        // At the root of a workspace cargo would take its default members.
        let root = self
            .own
            .filter(|own| own.place == own.workspace)
            .map(|own| format!("--package={}:{}", own.name, own.version));
        features
            .chain((!self.choice.default_features).then(|| "--no-default-features".to_owned()))
            .chain(root)
            .collect()
    }
}

/// What a resolution must suit: the oldest toolchain, the target platform, and whether tests are built.
#[derive(Clone, Serialize)]
pub struct Requirements {
    pub oldest: Version,
    pub triple: String,
    pub cfgs: Vec<String>,
    pub tests: bool,
    /// Whether cargo is to run in the folder of a published library too.
    pub in_own_folder: bool,
}
