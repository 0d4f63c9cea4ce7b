//! `all`, `top`, `sample`, `dependents_of` and `direct_dependents_of`.

use std::collections::BTreeSet;

use super::choice::Choice;
use super::list::{self, CrateList};
use super::local::Local;
use super::selected::Selected;
use super::survey;
use crate::config::{Goal, RegistrySource, Written};
use crate::ecosystem::sample;
use crate::fault::Fault;
use crate::model::SkipReason;

/// Whether dependents are sought among the crates that the configuration names, and not in the registry.
pub fn narrows(selected: &Selected<'_>) -> bool {
    let (packages, keys) = (&selected.config.packages, &selected.keys);
    let names_crates = packages.select.iter().any(|name| name.place.is_some())
        || !packages.paths.is_empty()
        || !keys.lockfile.packages.is_empty()
        || !keys.git.is_empty();
    names_crates && !packages.all && packages.top.is_none() && packages.sample.is_none() && keys.crate_list.is_none()
}

/// The registry's list with the crates that the rules choose from it, if there is such a rule.
pub fn choose(selected: &Selected<'_>) -> Result<Option<(CrateList, Vec<Choice>)>, Fault> {
    let packages = &selected.config.packages;
    // A published crate that has the name of an unpublished one is another crate.
    let is_published =
        |root: &&Written<String>| selected.local(&root.value).is_none_or(|local| local.is_for_publishing);
    let [direct, any] = [&packages.direct_dependents_of, &packages.dependents_of]
        .map(|roots| Vec::from_iter(roots.iter().filter(is_published)));
    let is_all = packages.means_all();
    if narrows(selected) || (!is_all && packages.top.is_none() && direct.is_empty() && any.is_empty()) {
        return Ok(None);
    }
    let list = list_of_crates(selected)?;
    let is_known = |name: &str| list.get(name).is_some() || selected.local(name).is_some();
    if let Some(root) = direct.iter().chain(&any).find(|root| !is_known(&root.value)) {
        let mistake = root.mistake(format!("the list of crates has no `{}`", root.value));
        return Err(mistake.suggest(&root.value, list.all().iter().map(|listed| listed.name.as_str())).into());
    }

    let own_right =
        if is_all { list.all().iter().collect() } else { packages.top.map_or(Vec::new(), |count| list.top(count)) };
    let [direct, any] = [direct, any].map(|roots| Vec::from_iter(roots.iter().map(|root| root.value.as_str())));
    let dependents = list.dependents(&direct, &any, matches!(packages.goal, Goal::Test | Goal::Clippy));
    let mut chosen = Vec::from_iter(own_right.into_iter().map(|listed| (listed, false)));
    chosen.extend(dependents.into_iter().map(|listed| (listed, true)));
    if let Some(sample) = packages.sample {
        sample::keep(&mut chosen, sample, |(listed, _)| &listed.name);
    }
    let choices = Vec::from_iter(chosen.into_iter().map(|(listed, is_dependent)| Choice {
        // cargo takes a pre-release only if it is asked for.
        version: (!listed.version.pre.is_empty()).then(|| listed.version.to_string()),
        is_dependent,
        ..Choice::plain(&listed.name)
    }));
    Ok(Some((list, choices)))
}

fn list_of_crates(selected: &Selected<'_>) -> Result<CrateList, Fault> {
    let source = selected.keys.crate_list.clone().unwrap_or(Written::nowhere(RegistrySource::Default));
    let place = selected.config.packages.registries[0].place.clone();
    let registry = selected.registry.as_deref().map(|value| Written { value, place });
    list::obtain(selected.tool.host, &source, || list::own_index(&selected.tool, registry))
}

/// In a change to a library, every other crate is there as its dependent. One that is none still gets a row.
pub fn take_for_dependent(selected: &Selected<'_>, choice: &mut Choice) {
    choice.is_dependent = !selected.local(&choice.label).is_some_and(Local::is_of_variant);
    // A lockfile has said what its crates use.
    let is_known_not_to = choice.index.is_some() && !choice.all_needs().any(|name| selected.is_library(name));
    if choice.is_dependent && is_known_not_to {
        choice.skip.get_or_insert(SkipReason::NotDependent);
    }
}

/// Keeps, of `choices`, the crates of `dependents_of` and those that depend on them.
pub fn narrow(selected: &Selected<'_>, choices: &mut Vec<Choice>) -> Result<(), Fault> {
    let packages = &selected.config.packages;
    let roots = [&packages.direct_dependents_of, &packages.dependents_of];
    if roots.iter().all(|roots| roots.is_empty()) {
        return Ok(());
    }
    survey::learn_needs(selected, choices.iter())?;
    let known = choices.iter().flat_map(|choice| choice.all_needs().chain([&choice.name]));
    let known = BTreeSet::from_iter(known.map(String::as_str));
    if let Some(root) = roots.into_iter().flatten().find(|root| !known.contains(root.value.as_str())) {
        let mistake = root.mistake(format!("none of the selected crates depends on `{}`", root.value));
        return Err(mistake.suggest(&root.value, known).into());
    }
    choices.retain(|Choice { name, needs, .. }| {
        // One that cannot be resolved stays, so that the report says so.
        needs.get().is_none_or(|needs| {
            let uses =
                |root: &Written<String>, needs: &BTreeSet<String>| root.value == *name || needs.contains(&root.value);
            roots.iter().zip(needs).any(|(roots, needs)| roots.iter().any(|root| uses(root, needs)))
        })
    });
    Ok(())
}
