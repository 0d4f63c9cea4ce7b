//! From the names and rules in the configuration to a list of crates.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use super::choice::Choice;
use super::keys::CrateKeys;
use super::local::{self, Locals, OF_VARIANT};
use super::lock::Locked;
use super::saved::SavedSelection;
use super::selected::Selected;
use super::tool::Tool;
use super::{freeze, planner, survey};
use crate::config::{Config, RegistrySource, Written};
use crate::ecosystem::{InstalledVariant, Outline, PlanFiles, PlanSubjects, Selection};
use crate::fault::Fault;
use crate::host::Host;
use crate::model::SkipReason;

impl<'a> Selected<'a> {
    pub fn new(host: &'a Host, config: &'a Config) -> Result<Self, Fault> {
        let packages = &config.packages;
        let (keys, tool) = (CrateKeys::read(packages)?, Tool::find(host, &config.path)?);
        let common = local::read(&tool, &packages.paths, "local")?;
        let mut locals = Vec::new();
        for variant in &config.variants {
            locals.push(Locals::from_iter(common.clone().into_iter().chain(local::read(
                &tool,
                &variant.paths,
                OF_VARIANT,
            )?)));
        }
        let registry = match &packages.registries[..] {
            [Written { value: RegistrySource::Default, .. }] => None,
            [Written { value: RegistrySource::Named(name), .. }] => {
                Some(name.clone()).filter(|name| name != "crates-io")
            }
            others => {
                return Err(others[0]
                    .mistake("give one registry of crates, by its name in cargo's configuration")
                    .into());
            }
        };
        let mut selected =
            Self { tool, config, choices: Vec::new(), locals, registry, keys, pins: Vec::new(), saved: None };
        if let Some(file) = &packages.saved_versions {
            let SavedSelection { choices, pins, locks } = SavedSelection::read(file)?;
            return Ok(Self { choices, pins, saved: Some(locks), ..selected });
        }

        let mut chosen = selected.of_lockfile();
        chosen.extend(common.keys().map(|name| (name.clone(), selected.choice(name, None))));
        let mut named = BTreeMap::new();
        for written in &packages.select {
            let choice = selected.parse(written)?;
            if named.insert(choice.name.clone(), written.clone()).is_some_and(|earlier| earlier.value != written.value)
            {
                let message = format!("`{}` is selected twice, and a run has one version of a crate", choice.name);
                return Err(written.mistake(message).into());
            }
        }
        selected.check_settings(&Vec::from_iter(chosen.keys().chain(named.keys()).map(String::as_str)))?;
        if let Some(only) = &packages.only {
            // A bare name keeps what the configuration gives it, and the others' versions still hold.
            named.retain(|name, written| only.contains(name) || written.value.contains('@'));
            for text in only.iter().filter(|text| !chosen.contains_key(*text)) {
                let written = Written::nowhere(text.clone());
                let choice = selected.parse(&written)?;
                if text.contains('@') || !named.contains_key(&choice.name) {
                    named.insert(choice.name, written);
                }
            }
        }
        let named = named.into_values().map(|written| Ok((selected.parse(&written)?, written)));
        let named = named.collect::<Result<Vec<_>, Fault>>()?;
        selected.pins = survey::look_up(&selected, &named)?;
        chosen.extend(named.into_iter().map(|(choice, _)| (choice.name.clone(), choice)));
        selected.choices = selected.sift(chosen.into_values().collect())?;
        Ok(selected)
    }

    fn choice(&self, name: &str, version: Option<String>) -> Choice {
        let packages = &self.config.packages;
        let features = self.keys.features.iter().find(|(owner, _)| owner.value == name);
        Choice {
            name: name.to_owned(),
            version,
            index: None,
            features: features.map(|(_, features)| features.clone()).unwrap_or_default(),
            default_features: self.keys.no_default_features.iter().all(|owner| owner.value != name),
            is_excluded: packages.only.is_none() && packages.exclude.is_match(name),
            needs: OnceLock::new(),
        }
    }

    /// The published ones, and of several versions the newest.
    fn of_lockfile(&self) -> BTreeMap<String, Choice> {
        let (lock, edges) = (&self.keys.lockfile, self.keys.lockfile.edges());
        let mut published = Vec::from_iter(lock.packages.iter().enumerate().filter(|(_, one)| one.index().is_some()));
        published.sort_by_key(|(_, one)| &one.version);
        let choice = |(place, one): (usize, &Locked)| {
            let choice = self.choice(&one.name, Some(one.version.to_string()));
            (
                one.name.clone(),
                Choice {
                    index: one.index().map(String::from),
                    needs: survey::needs(lock, &edges, place).into(),
                    ..choice
                },
            )
        };
        published.into_iter().map(choice).collect()
    }

    /// `name` or `name@version`.
    fn parse(&self, written: &Written<String>) -> Result<Choice, Fault> {
        let form = regex!(
            r"^\s*([A-Za-z_][A-Za-z0-9_-]*)\s*(?:@\s*[v=]?([0-9]+(?:\.[0-9]+){0,2}(?:[-+][A-Za-z0-9.+-]+)?)\s*)?$"
        );
        let malformed = || written.mistake(format!("`{}` is not `name` or `name@version`", written.value));
        let parts = form.captures(&written.value).ok_or_else(malformed)?;
        Ok(self.choice(&parts[1], parts.get(2).map(|version| version.as_str().to_owned())))
    }

    /// Features are for selected crates. Limits may also be for a dependency.
    fn check_settings(&self, names: &[&str]) -> Result<(), Fault> {
        let mut owners = self.keys.features.iter().map(|(owner, _)| owner).chain(&self.keys.no_default_features);
        match owners.find(|owner| !names.contains(&owner.value.as_str())) {
            Some(owner) => {
                let mistake = owner.mistake(format!("`{}` is not among the selected crates", owner.value));
                Err(mistake.suggest(&owner.value, names.iter().copied()).into())
            }
            None => Ok(()),
        }
    }

    /// Applies the command line's names, or else `dependents_of`.
    fn sift(&self, mut choices: Vec<Choice>) -> Result<Vec<Choice>, Fault> {
        let packages = &self.config.packages;
        let roots = [&packages.direct_dependents_of, &packages.dependents_of];
        if let Some(only) = &packages.only {
            choices
                .retain(|choice| only.iter().any(|text| text.split('@').next().map(str::trim) == Some(&choice.name)));
        } else if roots.iter().any(|roots| !roots.is_empty()) {
            survey::learn_needs(self, choices.iter())?;
            let known = choices.iter().flat_map(|choice| choice.all_needs().chain([&choice.name]));
            let known = BTreeSet::from_iter(known.map(String::as_str));
            if let Some(root) = roots.into_iter().flatten().find(|root| !known.contains(root.value.as_str())) {
                let mistake = root.mistake(format!("none of the selected crates depends on `{}`", root.value));
                return Err(mistake.suggest(&root.value, known).into());
            }
            choices.retain(|Choice { name, needs, .. }| {
                // One that cannot be resolved stays, so that the report says so.
                needs.get().is_none_or(|needs| {
                    roots.iter().zip(needs).any(|(roots, needs)| {
                        roots.iter().any(|root| root.value == *name || needs.contains(&root.value))
                    })
                })
            });
        }
        Ok(choices)
    }
}

impl Selection for Selected<'_> {
    fn is_empty(&self) -> bool {
        self.choices.is_empty()
    }

    fn closures(&self) -> Result<Vec<(String, Vec<&str>)>, Fault> {
        if let Some(saved) = &self.saved {
            let closure = |choice: &Choice| (choice.name.clone(), saved.needs(&choice.name).collect());
            return Ok(self.choices.iter().map(closure).collect());
        }
        survey::learn_needs(self, self.choices.iter().filter(|choice| !choice.is_excluded))?;
        let closures =
            self.choices.iter().map(|choice| (choice.name.clone(), choice.all_needs().map(String::as_str).collect()));
        Ok(closures.collect())
    }

    fn keep_only(&mut self, names: &BTreeSet<String>) {
        self.choices.retain(|choice| names.contains(&choice.name));
    }

    fn save(&self, files: PlanFiles<'_>, compilers: &[Option<String>]) -> Result<(), Fault> {
        freeze::freeze(self, compilers)?.write(&files.versions())
    }

    fn outline(&self, versions: &[Option<String>]) -> Result<Vec<Outline>, Fault> {
        let outline = |choice: &Choice| {
            let expected = if choice.is_excluded { Err(SkipReason::Excluded) } else { Ok(choice.version.clone()) };
            Outline { name: choice.name.clone(), versions: vec![expected; versions.len()] }
        };
        Ok(self.choices.iter().map(outline).collect())
    }

    fn planner<'p>(&'p self, variants: &'p [InstalledVariant<'p>], dry: bool) -> Result<PlanSubjects<'p>, Fault> {
        planner::planner(self, variants, dry)
    }
}
