//! A saved plan: all that could move while shards start, fixed in one folder.
//!
//! ```text
//! plan.json              the compilers' versions and commits, and each shard's packages
//! registry.tar.gz        the registry, if the run needs one; further ones are registry-2.tar.gz and so on
//! versions.json          the packages and their versions, where the registry cannot be copied
//! history.json           what the shards order their packages by
//! compiler-N.tar.gz      the Nth variant's compiler, once `build` has made it
//! compiler-N.id          what the store knows that compiler by
//! ```

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use fs_err as fs;
use serde::{Deserialize, Serialize};

use super::Part;
use crate::bounds;
use crate::config::{Config, Packed, RegistrySource, Source, Variant, Written};
use crate::ecosystem::{self, PlanFiles};
use crate::fault::{Fault, Mistake};
use crate::history::SavedHistory;
use crate::host::output::Claim;
use crate::host::{Host, archive, tree};
use crate::model::Key;
use crate::toolchain::{self, Toolchain};
use crate::{evaluate, report};

const FORMAT: u32 = 1;
const PLAN: &str = "plan.json";
const HISTORY: &str = "history.json";

/// A saved plan, which fixes the compilers' versions and each shard's packages so that all shards agree.
#[derive(Serialize, Deserialize)]
pub struct Frozen {
    format: u32,
    id: Key,
    config: Key,
    /// For each variant, its exact version or its commit.
    pins: Vec<Option<String>>,
    shards: Vec<BTreeSet<String>>,
    #[serde(skip)]
    folder: PathBuf,
}

impl Frozen {
    /// The shards are made even by the durations that this store has on record.
    pub fn save(host: &Host, config: &Config, count: usize, folder: &Path) -> Result<Self, Fault> {
        let claim = Claim::take(folder)?;
        if !claim.is_empty()? {
            let mistake = Mistake::new(format!("{} is not empty", folder.display()));
            return Err(mistake
                .help("a plan needs a new folder, since shards may still be reading an older one")
                .into());
        }
        let ecosystem = ecosystem::of(config)?;
        let selection = evaluate::select(host, config)?;
        let pin = |variant: &Variant| {
            toolchain::pin(host, ecosystem.info().compiler, variant).map_err(|fault| fault.at(&variant.source.place))
        };
        let plan = Self {
            format: FORMAT,
            id: Key::random(),
            config: config.identity,
            pins: config.variants.iter().map(pin).collect::<Result<_, _>>()?,
            shards: super::divide(config, &*selection, count, host.store.costs().unwrap_or_default())?,
            folder: folder.to_owned(),
        };
        selection.save(PlanFiles(folder), &plan.pins)?;
        fs::write(folder.join(HISTORY), serde_json::to_vec(&SavedHistory::of(host, config))?)?;
        tree::replace(&folder.join(PLAN), &report::json(&plan))?;
        Ok(plan)
    }

    /// Also makes `config` name what the plan has fixed.
    pub fn load(folder: &Path, config: &mut Config) -> Result<Self, Fault> {
        let no_plan = |why: String| Mistake::new(format!("{} is not a saved plan: {why}", folder.display()));
        let json = bounds::RESULTS.read(&folder.join(PLAN)).map_err(|error| no_plan(error.to_string()))?;
        let plan: Self = serde_json::from_slice(&json).map_err(|error| no_plan(error.to_string()))?;
        if plan.format > FORMAT {
            return Err(no_plan(format!("it has format {}", plan.format)).help("upgrade pkgeval").into());
        }
        if plan.config != config.identity {
            let mistake = Mistake::new(format!(
                "{} was not made from {} as that is now",
                folder.display(),
                config.path.display()
            ));
            return Err(mistake.help("save a new plan").into());
        }
        let plan = Self { folder: fs::canonicalize(folder)?, ..plan };
        for (place, (variant, pin)) in config.variants.iter_mut().zip(&plan.pins).enumerate() {
            pin.iter().for_each(|pin| variant.source.value.pin(pin));
            let tarball = plan.tarball(place);
            let id = fs::read_to_string(plan.id_file(place)).ok().and_then(|text| text.trim().parse().ok());
            variant.packed = tarball.exists().then(|| Packed { tarball, commit: pin.clone(), id });
        }
        let files = PlanFiles(&plan.folder);
        config.packages.saved_versions = Some(files.versions()).filter(|file| file.exists());
        for (place, registry) in config.packages.registries.iter_mut().enumerate() {
            if files.registry(place).exists() {
                *registry = Written::nowhere(RegistrySource::Tarball(files.registry(place)));
            }
        }
        config.saved_history = Some(plan.folder.join(HISTORY)).filter(|file| file.exists());
        Ok(plan)
    }

    pub fn take(&self, config: &mut Config, part: Part) -> Result<(), Fault> {
        if part.count != self.shards.len() {
            return Err(Mistake::new(format!("the plan has {} shards, not {}", self.shards.len(), part.count)).into());
        }
        super::narrow(config, part, self.id, &self.shards);
        Ok(())
    }

    /// Whether the variant at `place` is one that every shard could not simply download for itself.
    pub fn carries(&self, config: &Config, place: usize) -> bool {
        match config.variants[place].source.value {
            Source::Git(_) => true,
            Source::Release { .. } => self.pins[place].is_none(),
            Source::Conda { .. } | Source::Path(_) | Source::Tarball { .. } => false,
        }
    }

    pub fn add_compiler(&self, config: &Config, place: usize, toolchain: &Toolchain) -> Result<(), Fault> {
        if self.carries(config, place) && !self.tarball(place).exists() {
            fs::write(self.id_file(place), toolchain.installation.id.to_string())?;
            archive::pack(&toolchain.installation.folder, &self.tarball(place), &tree::nothing)?;
        }
        Ok(())
    }

    fn id_file(&self, place: usize) -> PathBuf {
        self.folder.join(format!("compiler-{}.id", place + 1))
    }

    fn tarball(&self, place: usize) -> PathBuf {
        self.folder.join(format!("compiler-{}.tar.gz", place + 1))
    }
}
