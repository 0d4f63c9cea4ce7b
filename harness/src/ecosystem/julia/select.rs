//! From the names and rules in the configuration to a list of packages.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use uuid::Uuid;

use super::local;
use super::planner::Planner;
use super::registry::{LazyRegistry, Listing, Registry, RegistryError};
use super::release::is_wrapper;
use super::resolve::Overrides;
use super::selected::{Choice, Selected};
use super::stdlib;
use super::version::{self, Version};
use crate::config::{Config, Goal, RegistrySource, Written};
use crate::ecosystem::{InstalledVariant, Outline, PlanFiles, PlanSubjects, Selection, sample};
use crate::fault::{Fault, nearest, with_causes};
use crate::host::Host;
use crate::model::SkipReason;
use crate::plan::{Graph, Target};

impl Choice {
    fn any_version(name: &str, uuid: Option<Uuid>) -> Self {
        Self { name: name.to_owned(), uuid, versions: version::any(), skip: None }
    }
}

impl<'a> Selected<'a> {
    pub fn new(host: &'a Host, config: &'a Config) -> Result<Self, Fault> {
        let registry = LazyRegistry::new(host, &config.packages.registries);
        let mut selected = Self {
            host,
            config,
            registry,
            locals: Overrides::new(),
            replacements: Vec::new(),
            covered: BTreeSet::new(),
            packages: Vec::new(),
            probes: Vec::new(),
        };
        let mut chosen = BTreeMap::new();
        for path in &config.packages.paths {
            let release = local::add(host, &mut selected.locals, path)?;
            chosen.insert(release.name.to_string(), Choice::any_version(&release.name, Some(release.uuid)));
        }
        for path in config.all_probes().filter_map(|probe| probe.path.as_ref()) {
            local::add(host, &mut selected.locals, path)?;
        }
        for variant in &config.variants {
            let mut own = Overrides::new();
            variant.paths.iter().try_for_each(|path| local::add(host, &mut own, path).map(drop))?;
            selected.replacements.push(own);
        }
        selected.covered = config
            .packages
            .coverage
            .iter()
            .map(|name| Ok(selected.choose(name)?.name))
            .collect::<Result<_, Fault>>()?;
        config.mentioned_packages().try_for_each(|name| selected.check_bare_name(&name))?;
        match &config.packages.only {
            Some(names) => chosen = selected.only(names)?,
            None => selected.add_all_selections(&mut chosen)?,
        }
        selected.packages = chosen.into_values().collect();
        for probe in &config.probes {
            let mut packages: Vec<_> =
                probe.packages.iter().map(|name| selected.choose(name)).collect::<Result<_, _>>()?;
            if let Some(path) = &probe.path {
                let release = local::add(host, &mut selected.locals, path)?;
                packages.push(Choice::any_version(&release.name, Some(release.uuid)));
            }
            selected.probes.push(packages);
        }
        Ok(selected)
    }

    fn check_bare_name(&self, name: &Written<String>) -> Result<(), Fault> {
        let choice = self.choose(name)?;
        match choice.name == name.value {
            true => Ok(()),
            false => {
                Err(name.mistake("this takes a package's bare name").help(format!("write `{}`", choice.name)).into())
            }
        }
    }

    fn only(&self, names: &[String]) -> Result<BTreeMap<String, Choice>, Fault> {
        let choose = |name: &String| {
            // A bare name keeps the version that the configuration gives it.
            let selected = self.config.packages.select.iter().find(|entry| split(&entry.value).0 == split(name).0);
            let choice = match selected {
                Some(entry) if !name.contains('@') => self.choose(entry)?,
                _ => self.choose(&Written::nowhere(name.clone()))?,
            };
            Ok((choice.name.clone(), choice))
        };
        names.iter().map(choose).collect()
    }

    fn add_all_selections(&self, chosen: &mut BTreeMap<String, Choice>) -> Result<(), Fault> {
        let packages = &self.config.packages;
        for name in &packages.select {
            let choice = self.choose(name)?;
            if chosen.get(&choice.name).is_some_and(|earlier| earlier.versions != choice.versions) {
                return Err(name
                    .mistake(format!("`{}` is selected twice, and a run has one version of a package", choice.name))
                    .into());
            }
            chosen.insert(choice.name.clone(), choice);
        }
        let mut by_rule = self.by_rule()?;
        if let Some(sample) = packages.sample {
            sample::keep(&mut by_rule, sample, |listing| &listing.name);
        }
        for listing in by_rule {
            let uuid = (!stdlib::is_name(&listing.name)).then_some(listing.uuid);
            // A wrapper has no tests, which is known without downloading its binaries.
            let skip = (is_wrapper(&listing.name) && packages.goal == Goal::Test).then_some(SkipReason::NoTests);
            chosen
                .entry(listing.name.to_string())
                .or_insert_with(|| Choice { skip, ..Choice::any_version(&listing.name, uuid) });
        }
        for choice in chosen.values_mut().filter(|choice| {
            packages.exclude.is_match(&choice.name) || packages.exclude.is_match(format!("{}.jl", choice.name))
        }) {
            choice.skip = Some(SkipReason::Excluded);
        }
        Ok(())
    }

    /// What `all`, `top` and `dependents_of` select.
    fn by_rule(&self) -> Result<Vec<&Listing>, Fault> {
        let packages = &self.config.packages;
        let choose =
            |names: &[Written<String>]| names.iter().map(|name| self.choose(name)).collect::<Result<Vec<_>, _>>();
        let (roots, direct_roots) = (choose(&packages.dependents_of)?, choose(&packages.direct_dependents_of)?);
        if !packages.has_rule() {
            return Ok(Vec::new());
        }
        let registry = self.registry.require()?;
        if packages.means_all() {
            return Ok(registry.listings().collect());
        }
        let dependents = registry.dependents()?;
        let mut listings = Vec::new();
        if let Some(count) = packages.top {
            let candidates =
                registry.listings().filter(|listing| !is_wrapper(&listing.name) && !stdlib::is_name(&listing.name));
            listings = dependents.top(candidates.collect(), count);
        }
        for root in roots {
            listings.extend(dependents.of(&root.name).into_iter().filter_map(|name| registry.named(name)));
        }
        for root in direct_roots {
            listings.extend(dependents.direct(&root.name).iter().filter_map(|name| registry.named(name)));
        }
        Ok(listings)
    }

    /// Finds the package that the user means by `Name`, `Name.jl` or `Name@version`.
    fn choose(&self, written: &Written<String>) -> Result<Choice, Fault> {
        let (name, pin) = split(&written.value);
        let versions = pin
            .map_or_else(|| Ok(version::any()), version::pinned)
            .map_err(|error| written.mistake(error.to_string()))?;
        let local = self.all_locals().find(|local| &*local.name == name);
        if local.is_some() || stdlib::is_name(name) {
            return Ok(Choice { versions, ..Choice::any_version(name, local.map(|local| local.uuid)) });
        }
        if pin.is_none()
            && let Some(local) = self.mistyped_local(name)
        {
            let help = format!("did you mean `{local}`? If the registry has a `{name}`, set `registry` in [packages]");
            return Err(written.mistake(format!("there is no local package `{name}`")).help(help).into());
        }
        let at_hand = || stdlib::names().chain(self.all_locals().map(|local| &*local.name));
        let unknown = || written.mistake(format!("there is no package `{name}`"));
        let registry = match self.registry.require() {
            Ok(registry) => registry,
            // A slip in a name should not be reported as a registry that the run never needed.
            Err(Fault::Harness(error))
                if nearest(name, at_hand()).is_some_and(|(_, likeness)| likeness > 0.85)
                    && !self.host.is_interrupted() =>
            {
                let message = format!(
                    "`{name}` is no standard library or local package, and the registry cannot be asked: {}",
                    with_causes(&*error)
                );
                return Err(written.mistake(message).suggest(name, at_hand()).into());
            }
            Err(fault) => return Err(fault),
        };
        let listing = registry.named(name).ok_or_else(|| {
            unknown().suggest(name, at_hand().chain(registry.listings().map(|listing| &*listing.name)))
        })?;
        if let Some(pin) = pin {
            let (usable, yanked): (Vec<_>, Vec<_>) =
                listing.published()?.iter().partition(|published| !published.yanked);
            if !usable.iter().any(|published| versions.contains(&published.version)) {
                let problem = if yanked.iter().any(|published| versions.contains(&published.version)) {
                    "was yanked"
                } else {
                    "is not registered"
                };
                return Err(written
                    .mistake(format!("{name} {pin} {problem}"))
                    .suggest(pin, usable.iter().map(|published| published.label.as_str()))
                    .into());
            }
        }
        Ok(Choice { versions, ..Choice::any_version(name, Some(listing.uuid)) })
    }

    /// The local package that `name` is a slip for, if fetching the registry would serve only to show that.
    /// General does not merge names that are so close together unless a person has checked them.
    fn mistyped_local(&self, name: &str) -> Option<&str> {
        let packages = &self.config.packages;
        let is_dependency = self.all_locals().flat_map(|local| &local.dependencies).any(|one| &*one.name == name);
        if packages.registries[0].value != RegistrySource::Default
            || self.registry.if_loaded().is_some()
            || packages.has_rule()
            || self.config.compares_a_library()
            || is_dependency
        {
            return None;
        }
        self.all_locals().map(|local| &*local.name).find(|local| is_slip(name, local))
    }
}

/// A number tells packages apart, as it does `JSON` and `JSON3`, and so does any letter of a short name.
fn is_slip(typed: &str, name: &str) -> bool {
    let digits = |name: &str| String::from_iter(name.chars().filter(char::is_ascii_digit));
    let edits = strsim::damerau_levenshtein(&typed.to_lowercase(), &name.to_lowercase());
    let most = match typed.len().min(name.len()) {
        ..4 => 0,
        4..10 => 1,
        _ => 2,
    };
    edits <= most && digits(typed) == digits(name)
}

fn split(selection: &str) -> (&str, Option<&str>) {
    let (name, pin) = selection.split_once('@').map_or((selection, None), |(name, pin)| (name, Some(pin.trim())));
    (name.trim().trim_end_matches(".jl"), pin)
}

impl Selection for Selected<'_> {
    fn outline(&self, versions: &[Option<String>]) -> Result<Vec<Outline>, Fault> {
        let julias: Vec<Option<Version>> = versions.iter().map(|version| version.as_ref()?.parse().ok()).collect();
        let known: Vec<_> = julias.iter().flatten().copied().collect();
        let outline = |choice: &Choice| {
            let versions = match (choice.skip, choice.uuid) {
                (Some(skip), _) => vec![Err(skip); julias.len()],
                (None, None) => vec![Ok(None); julias.len()],
                (None, Some(uuid)) => match self.newest(uuid, &choice.versions, &known)? {
                    common @ Some(_) => vec![Ok(common); julias.len()],
                    None => {
                        let own = |julia: &Option<Version>| {
                            Ok(self
                                .newest(uuid, &choice.versions, julia.as_slice())?
                                .map(Some)
                                .ok_or(SkipReason::Incompatible))
                        };
                        julias.iter().map(own).collect::<Result<_, RegistryError>>()?
                    }
                },
            };
            Ok(Outline { name: choice.name.clone(), versions })
        };
        Ok(self.packages.par_iter().map(outline).collect::<Result<_, RegistryError>>()?)
    }

    fn closures(&self) -> Result<Vec<(String, Vec<&str>)>, Fault> {
        let edges = self.registry.if_loaded().map(Registry::dependencies).transpose()?;
        let closure = |choice: &Choice| {
            let local = self.all_locals().find(|local| Some(local.uuid) == choice.uuid);
            let direct = local.into_iter().flat_map(|local| &local.dependencies).filter(|one| one.listed);
            let mut names = BTreeSet::from_iter(direct.map(|one| &*one.name));
            if let Some(edges) = &edges {
                let below: Vec<_> = names.iter().flat_map(|name| edges.of(name)).collect();
                names.extend(below.into_iter().chain(edges.of(&choice.name)));
            }
            (choice.name.clone(), Vec::from_iter(names))
        };
        Ok(self.packages.par_iter().map(closure).collect())
    }

    fn keep_only(&mut self, names: &BTreeSet<String>) {
        self.packages.retain(|choice| names.contains(&choice.name));
    }

    fn save(&self, files: PlanFiles<'_>, _: &[Option<String>]) -> Result<(), Fault> {
        let is_at_hand = |name: &str| stdlib::is_name(name) || self.all_locals().any(|local| &*local.name == name);
        let is_needed =
            self.all_locals().flat_map(|local| &local.dependencies).any(|one| one.listed && !is_at_hand(&one.name));
        let registry = if is_needed { Some(self.registry.require()?) } else { self.registry.if_loaded() };
        Ok(registry.map_or(Ok(()), |registry| registry.save(&|place| files.registry(place)))?)
    }

    fn is_empty(&self) -> bool {
        self.packages.is_empty() && self.probes.is_empty()
    }

    fn planner<'p>(&'p self, variants: &'p [InstalledVariant<'p>], dry: bool) -> Result<PlanSubjects<'p>, Fault> {
        let planner = Planner::new(self, variants, dry)?;
        Ok(Box::new(move |subjects, graph| planner.plan(subjects, graph)))
    }

    fn plan_newest(
        &self,
        variants: &[InstalledVariant<'_>],
        place: usize,
        names: &BTreeSet<&str>,
        graph: &mut Graph,
    ) -> Result<Vec<Target>, Fault> {
        Planner::new(self, &variants[place..=place], false)?.plan_against(
            &Planner::new(self, variants, false)?,
            place,
            names,
            graph,
        )
    }
}
