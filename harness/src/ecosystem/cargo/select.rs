//! From the names and rules in the configuration to a list of crates.

use std::collections::{BTreeMap, BTreeSet};

use super::choice::Choice;
use super::keys::CrateKeys;
use super::local::{self, Locals, OF_VARIANT};
use super::lock::Locked;
use super::saved::SavedSelection;
use super::selected::Selected;
use super::tool::Tool;
use super::{freeze, named, past_bounds, planner, repositories, rules, survey};
use crate::config::{Config, RegistrySource, Written};
use crate::ecosystem::{InstalledVariant, Outline, PlanFiles, PlanSubjects, Selection};
use crate::fault::Fault;
use crate::host::Host;
use crate::model::SkipReason;

impl<'a> Selected<'a> {
    pub fn new(host: &'a Host, config: &'a Config) -> Result<Self, Fault> {
        let packages = &config.packages;
        let (keys, tool) = (CrateKeys::read(packages)?, Tool::find(host, &config.path)?);
        let registry = match &packages.registries[..] {
            [Written { value: RegistrySource::Default, .. }] => None,
            [Written { value: RegistrySource::Named(name), .. }] => {
                Some(name.clone()).filter(|name| name != "crates-io")
            }
            others => {
                let mistake = others[0].mistake("give one registry of crates, by its name in cargo's configuration");
                return Err(mistake.help("a database dump or an index to choose from goes in `crate_list`").into());
            }
        };
        let common = local::read(&tool, &packages.paths, "local")?;
        let mut locals = Vec::new();
        for variant in &config.variants {
            let own = local::read(&tool, &variant.paths, OF_VARIANT)?;
            locals.push(Locals::from_iter(common.clone().into_iter().chain(own)));
        }
        let saved = packages.saved_versions.as_deref().map(SavedSelection::read).transpose()?;
        let mut selected = Self {
            repositories: repositories::read(&tool, &keys.git, saved.as_ref().map_or(&[], |saved| &saved.commits))?,
            tool,
            config,
            choices: Vec::new(),
            locals,
            past_bounds: Vec::new(),
            registry,
            keys,
            pins: Vec::new(),
            list: None,
            saved: None,
        };
        match saved {
            Some(saved) => {
                (selected.choices, selected.pins, selected.saved) = (saved.choices, saved.pins, Some(saved.locks))
            }
            None => selected.choose(&common)?,
        }
        selected.past_bounds = past_bounds::copies(&selected)?;
        Ok(selected)
    }

    /// `common` has the local crates that all variants have.
    fn choose(&mut self, common: &Locals) -> Result<(), Fault> {
        let packages = &self.config.packages;
        let mut named = named::parse_all(&packages.select)?;
        if let Some((choice, written)) =
            named.iter().find(|(one, _)| one.label != one.name && self.local(&one.name).is_some())
        {
            return Err(written.mistake(format!("`{}` is selected twice, and is a local crate", choice.name)).into());
        }
        let (list, by_rule) = rules::choose(self)?.unzip();
        let of_repositories = self.repositories.crates.iter();
        let of_repositories =
            of_repositories.map(|(label, (local, _))| Choice { label: label.clone(), ..Choice::plain(&local.name) });
        // Of two with the same label, the later one counts.
        let others = by_rule.into_iter().flatten().rev().chain(self.of_lockfile());
        let others = others.chain(common.keys().map(|name| Choice::plain(name))).chain(of_repositories);
        let mut chosen = BTreeMap::new();
        chosen.extend(others.map(|choice| (choice.label.clone(), choice)));
        self.check_settings(&Vec::from_iter(chosen.values().chain(named.iter().map(|(choice, _)| choice))))?;

        let wanted = packages.only.as_ref().map(|only| named::only(only, &mut named, &chosen)).transpose()?;
        chosen.values_mut().chain(named.iter_mut().map(|(choice, _)| choice)).for_each(|choice| self.configure(choice));
        self.pins = survey::look_up(self, &named)?;
        for (choice, _) in &named {
            chosen.remove(&choice.name);
        }
        chosen.extend(named.into_iter().map(|(choice, _)| (choice.label.clone(), choice)));
        let mut choices = Vec::from_iter(chosen.into_values());
        match wanted {
            Some(wanted) => choices.retain(|choice| wanted.contains(&choice.label)),
            None if rules::narrows(self) && !self.config.compares_a_library() => rules::narrow(self, &mut choices)?,
            None => {}
        }
        if self.config.compares_a_library() && (packages.has_rule() || packages.only.is_some()) {
            choices.iter_mut().for_each(|choice| rules::take_for_dependent(self, choice));
        }
        (self.choices, self.list) = (choices, list);
        Ok(())
    }

    /// Applies `features`, `no_default_features` and `exclude`.
    fn configure(&self, choice: &mut Choice) {
        let packages = &self.config.packages;
        let features = self.keys.features.iter().filter(|(owner, _)| choice.is_called(&owner.value));
        choice.features = features.flat_map(|(_, features)| features.clone()).collect();
        choice.default_features = !self.keys.no_default_features.iter().any(|owner| choice.is_called(&owner.value));
        if packages.only.is_none() && [&choice.name, &choice.label].iter().any(|name| packages.exclude.is_match(name)) {
            choice.skip = Some(SkipReason::Excluded);
        }
    }

    /// The published ones, and the versions of each from old to new.
    fn of_lockfile(&self) -> Vec<Choice> {
        let (lock, edges) = (&self.keys.lockfile, self.keys.lockfile.edges());
        let mut published = Vec::from_iter(lock.packages.iter().enumerate().filter(|(_, one)| one.index().is_some()));
        published.sort_by_key(|(_, one)| &one.version);
        let choice = |(place, one): (usize, &Locked)| Choice {
            version: Some(one.version.to_string()),
            index: one.index().map(String::from),
            needs: survey::needs(lock, &edges, place).into(),
            ..Choice::plain(&one.name)
        };
        published.into_iter().map(choice).collect()
    }

    /// Features are for selected crates. Limits may also be for a dependency.
    fn check_settings(&self, choices: &[&Choice]) -> Result<(), Fault> {
        let mut owners = self.keys.features.iter().map(|(owner, _)| owner).chain(&self.keys.no_default_features);
        match owners.find(|owner| !choices.iter().any(|choice| choice.is_called(&owner.value))) {
            Some(owner) => {
                let mistake = owner.mistake(format!("`{}` is not among the selected crates", owner.value));
                Err(mistake.suggest(&owner.value, choices.iter().map(|choice| choice.label.as_str())).into())
            }
            None => Ok(()),
        }
    }
}

impl Selection for Selected<'_> {
    fn is_empty(&self) -> bool {
        self.choices.is_empty()
    }

    fn closures(&self) -> Result<Vec<(String, Vec<&str>)>, Fault> {
        let mut closures = Vec::new();
        self.each_closure(&mut |name, needs| closures.push((name, needs)))?;
        Ok(closures)
    }

    fn each_closure<'s>(&'s self, take: &mut dyn FnMut(String, Vec<&'s str>)) -> Result<(), Fault> {
        if self.saved.is_none() {
            let unlisted = self.choices.iter().filter(|choice| choice.skip.is_none() && self.listed(choice).is_none());
            survey::learn_needs(self, unlisted)?;
        }
        let mut in_list = self.list.as_ref().map(|list| list.closures());
        for choice in &self.choices {
            let needs = match (&self.saved, &mut in_list) {
                (Some(saved), _) => saved.needs(&choice.label).collect(),
                (None, Some(closure)) if self.listed(choice).is_some() => closure(&choice.name),
                (None, _) => choice.all_needs().map(String::as_str).collect(),
            };
            take(choice.label.clone(), needs);
        }
        Ok(())
    }

    fn keep_only(&mut self, names: &BTreeSet<String>) {
        self.choices.retain(|choice| names.contains(&choice.label));
    }

    fn save(&self, files: PlanFiles<'_>, compilers: &[Option<String>]) -> Result<(), Fault> {
        freeze::freeze(self, compilers)?.write(&files.versions())
    }

    fn outline(&self, versions: &[Option<String>]) -> Result<Vec<Outline>, Fault> {
        let outline = |choice: &Choice| {
            let saved = self.saved.as_ref().and_then(|saved| saved.version(&choice.label));
            let known = saved.or(self.listed(choice).map(|listed| &listed.version)).map(ToString::to_string);
            let expected = choice.skip.map_or(Ok(known.or(choice.version.clone())), Err);
            Outline { name: choice.label.clone(), versions: vec![expected; versions.len()] }
        };
        Ok(self.choices.iter().map(outline).collect())
    }

    fn planner<'p>(&'p self, variants: &'p [InstalledVariant<'p>], dry: bool) -> Result<PlanSubjects<'p>, Fault> {
        planner::planner(self, variants, dry)
    }
}
