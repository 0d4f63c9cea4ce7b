//! Resolves every selected crate for a saved plan, before any toolchain is at hand.

use std::collections::HashMap;

use rayon::prelude::*;
use semver::Version;

use super::choice::Choice;
use super::prepare::Preparer;
use super::resolve::{self, Request, Requirements, SavedLock};
use super::saved::{SavedLocks, SavedSelection};
use super::selected::Selected;
use super::tool::Refusal;
use crate::fault::Fault;
use crate::host::Event;
use crate::model::Key;

/// How many crates' locks are held in full at once.
const BATCH: usize = 64;

/// `compilers` has each variant's version or commit, where that is known.
pub fn freeze(selected: &Selected<'_>, compilers: &[Option<String>]) -> Result<SavedSelection, Fault> {
    let host = selected.tool.host;
    let releases = compilers.iter().flatten().filter_map(|pin| Version::parse(pin).ok());
    let oldest =
        releases.min().map_or(selected.tool.version.clone(), |one| Version::new(one.major, one.minor, one.patch));
    // A lock holds for every platform and every `--cfg`.
    let requirements = selected.requirements(&oldest, "all", &[]);

    let wanted = Vec::from_iter(selected.choices.iter().filter(|choice| choice.skip.is_none()));
    let (mut locks, mut faults) = (SavedLocks::new(oldest), Vec::new());
    host.announce("Fixing the versions of crates");
    for (number, batch) in wanted.chunks(BATCH).enumerate() {
        host.tell(Event::Detail(&format!("{} of {} crates", number * BATCH, wanted.len())));
        let found: Vec<_> =
            batch.par_iter().with_max_len(1).map(|choice| on_each_variant(selected, choice, &requirements)).collect();
        host.check_interrupt()?;
        for (choice, found) in batch.iter().zip(found) {
            match found {
                Ok(found) => locks.add(&choice.label, found),
                Err(fault) => faults.push((&choice.label, fault)),
            }
        }
    }
    // One crate's fault does not stop the others. If none of them gets an answer, the registry is away.
    if faults.len() == wanted.len()
        && let Some((_, fault)) = faults.pop()
    {
        return Err(fault);
    }
    for (name, fault) in faults {
        host.tell(Event::Warning(&format!("the plan does not fix the versions for {name}: {}", fault.describe())));
    }
    let commits = selected.repositories.commits.clone();
    Ok(SavedSelection { choices: selected.choices.clone(), pins: selected.pins.clone(), commits, locks })
}

fn on_each_variant(
    selected: &Selected<'_>,
    choice: &Choice,
    requirements: &Requirements,
) -> Result<Vec<Option<SavedLock>>, Fault> {
    let mut known: HashMap<Key, Option<SavedLock>> = HashMap::new();
    let mut locks = Vec::new();
    for place in 0..selected.config.variants.len() {
        let request = Request { toolchain: Some(requirements.clone()), ..selected.request(choice, place) };
        let key = Key::of("request").with(&request).finish();
        let preparer = Preparer { selected, requirements, place, dry: false };
        let lock = match known.get(&key).cloned().map_or_else(|| lock(&preparer, &request).map(Some), Ok) {
            Ok(lock) => lock,
            // The shard will say why.
            Err(Refusal::Unresolvable(_)) => None,
            Err(Refusal::Fault(fault)) => return Err(fault),
        };
        known.insert(key, lock.clone());
        locks.push(lock);
    }
    Ok(locks)
}

/// Only the index is read, unless manifests have a say.
fn lock(preparer: &Preparer<'_>, request: &Request<'_>) -> Result<SavedLock, Refusal> {
    let Preparer { selected, requirements, .. } = preparer;
    let lock = resolve::survey(&selected.tool, request)?;
    let subject = if request.own.is_some() { None } else { resolve::published_subject(&lock).cloned() };
    let may_pass_bounds = selected.past_bounds.iter().any(|copies| !copies.is_empty());
    let needs_own_manifest = subject.is_some() && (requirements.in_own_folder || request.choice.is_dependent);
    if !needs_own_manifest && !may_pass_bounds {
        return Ok(SavedLock { subject, lock });
    }
    let choice = Choice { version: subject.as_ref().map(|own| own.version.to_string()), ..request.choice.clone() };
    match preparer.resolve(&Request { choice: &choice, ..request.clone() }) {
        Ok(Some(prepared)) => Ok(SavedLock { subject, lock: prepared.project.resolution.lock.clone() }),
        Ok(None) | Err(Refusal::Unresolvable(_)) => Ok(SavedLock { subject, lock }),
        Err(fault) => Err(fault),
    }
}
