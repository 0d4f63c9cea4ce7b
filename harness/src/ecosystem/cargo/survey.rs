//! What the registry's index says of the selected crates, before any toolchain is known.

use rayon::prelude::*;

use super::choice::{Choice, Needs};
use super::lock::{Lock, Locked};
use super::named::Named;
use super::resolve::{self, Request};
use super::root::ROOT;
use super::selected::Selected;
use super::tool::Refusal;
use crate::fault::Fault;

/// How many bare names one call of cargo looks up. One bad name costs a call for each of them.
const TOGETHER: usize = 32;

/// Refuses a crate, a version or a feature that the registry does not have. Gives the crates that are named with one version.
pub fn look_up(selected: &Selected<'_>, named: &[Named]) -> Result<Vec<Locked>, Fault> {
    let wanted = named.iter().filter(|(choice, _)| choice.skip.is_none() || choice.version.is_some());
    let (bare, mut single): (Vec<_>, Vec<_>) = wanted.partition(|(choice, _)| {
        choice.version.is_none() && choice.features.is_empty() && request(selected, choice).own.is_none()
    });
    for group in bare.chunks(TOGETHER) {
        match (group.len() > 1).then(|| all_exist(selected, group)) {
            Some(Ok(true)) => {}
            None | Some(Ok(false)) => single.extend(group),
            // One crate's fault costs its own row. If none of them gets an answer, the registry is away.
            Some(Err(fault)) => {
                if group.iter().all(|(choice, _)| matches!(survey(selected, choice), Err(Refusal::Fault(_)))) {
                    return Err(fault);
                }
                single.extend(group);
            }
        }
    }
    single.sort_by_key(|(choice, _)| &choice.name);
    let pins: Vec<_> = single.par_iter().map(|named| look_up_alone(selected, named)).collect();
    pins.into_iter().filter_map(Result::transpose).collect()
}

/// A no may also mean that their bounds conflict.
fn all_exist(selected: &Selected<'_>, group: &[&Named]) -> Result<bool, Fault> {
    let least = Vec::from_iter(group.iter().map(|(choice, _)| Choice { default_features: false, ..choice.clone() }));
    match resolve::survey(&selected.tool, &Request { companions: &least[1..], ..request(selected, &least[0]) }) {
        Ok(_) => Ok(true),
        Err(Refusal::Unresolvable(_)) => Ok(false),
        Err(Refusal::Fault(fault)) => Err(fault),
    }
}

fn look_up_alone(selected: &Selected<'_>, (choice, written): &Named) -> Result<Option<Locked>, Fault> {
    match survey(selected, choice) {
        Ok(own) => Ok(if choice.version.is_some() && choice.label == choice.name { own } else { None }),
        Err(Refusal::Unresolvable(said)) if resolve::is_not_found(&said) => {
            let said = regex!(r"(?m)^.*required by package.*\n?").replace_all(&said, "").replace(ROOT, "pkgeval");
            Err(written.mistake(format!("cargo cannot find `{}`", written.value)).help(said.trim()).into())
        }
        Err(Refusal::Unresolvable(_)) => Ok(None),
        // Without its entry, the other crates would get another version of it than was asked for.
        Err(Refusal::Fault(fault)) if choice.version.is_some() => Err(fault),
        Err(Refusal::Fault(_)) => Ok(selected.tool.host.check_interrupt().map(|()| None)?),
    }
}

/// Gives each of `choices` its needs, unless it cannot be resolved.
pub fn learn_needs<'a>(selected: &Selected<'_>, choices: impl Iterator<Item = &'a Choice>) -> Result<(), Fault> {
    let unknown = Vec::from_iter(choices.filter(|choice| choice.needs.get().is_none()));
    unknown.par_iter().try_for_each(|choice| match survey(selected, choice) {
        Ok(_) | Err(Refusal::Unresolvable(_)) => Ok(()),
        // Its row will say so, if the fault lasts.
        Err(Refusal::Fault(_)) => Ok(selected.tool.host.check_interrupt()?),
    })
}

/// Gives a crate its needs. The answer is its own entry, if it is a published one.
fn survey(selected: &Selected<'_>, choice: &Choice) -> Result<Option<Locked>, Refusal> {
    let lock = resolve::survey(&selected.tool, &request(selected, choice))?;
    let edges = lock.edges();
    let place = |name: &str| lock.packages.iter().position(|one| one.name == name && one.source.is_none());
    let own = place(&choice.name).or_else(|| edges[place(ROOT)?].first().copied());
    let own = own.ok_or_else(|| Refusal::Unresolvable(format!("the lock has no `{}`", choice.name)))?;
    choice.needs.get_or_init(|| needs(&lock, &edges, own));
    Ok(Some(lock.packages[own].clone()).filter(|own| own.source.is_some()))
}

fn request<'a>(selected: &'a Selected<'_>, choice: &'a Choice) -> Request<'a> {
    Request { seed: Lock::default(), ..selected.request(choice, selected.config.variants.len()) }
}

/// Of the package at `place`, given the lock's [`Lock::edges`].
pub fn needs(lock: &Lock, edges: &[Vec<usize>], place: usize) -> Needs {
    [edges[place].iter().map(|&next| lock.packages[next].name.clone()).collect(), lock.below(edges, place)]
}
