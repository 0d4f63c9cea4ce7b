//! Resolves and downloads one selected crate for one variant.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::choice::Choice;
use super::resolve::{self, PassedOver, Request, Requirements};
use super::selected::Selected;
use super::steps::Project;
use super::tool::Refusal;
use crate::ecosystem::wording;
use crate::model::{Failure, Outcome, Phase, Reason, SkipReason};
use crate::plan::Work;

/// A crate that can be built on a variant.
#[derive(Clone)]
pub struct Prepared {
    pub project: Arc<Project>,
    /// The features that were turned on so that it uses a library.
    pub added_features: Vec<String>,
}

/// `Err` is all that is left to do for the crate. A `dry` call gives only what an earlier one has stored.
pub fn prepare(
    selected: &Selected<'_>,
    request: &Request<'_>,
    requirements: &Requirements,
    dry: bool,
) -> Result<Prepared, Work> {
    let prepared = match for_oldest(selected, request, requirements, dry) {
        Ok(prepared) => prepared.ok_or(Work::Unplanned)?,
        Err(Refusal::Unresolvable(said)) => {
            let (first, owner) = (said.lines().next().unwrap_or_default(), format!(" (in {})", request.choice.name));
            return Err(Work::Decided(unresolvable(first, &owner, said.lines())));
        }
        Err(Refusal::Fault(fault)) => return Err(Work::Decided(unanswered(fault.describe()))),
    };
    let project = &prepared.project;
    let uses_library =
        || (0..project.resolution.nodes.len()).any(|node| selected.is_library(&project.locked(node).name));
    match &project.resolution.passed_over {
        Some(PassedOver::Excluded(bound)) => Err(Work::Excluded(bound.clone())),
        Some(PassedOver::Refused { cause, evidence }) => Err(Work::Decided(unresolvable(cause, "", evidence))),
        None if request.choice.is_dependent && !uses_library() => {
            Err(Work::Decided(Outcome::Skip(SkipReason::NotDependent)))
        }
        None => Ok(prepared),
    }
}

/// A plan is saved before some toolchains' versions are known. Its lock must not rule out one that proves older.
fn for_oldest(
    selected: &Selected<'_>,
    request: &Request<'_>,
    requirements: &Requirements,
    dry: bool,
) -> Result<Option<Prepared>, Refusal> {
    let (found, oldest) = (with_libraries(selected, request, requirements, dry)?, &requirements.oldest);
    let is_too_new =
        |Prepared { project, .. }: &Prepared| project.too_new(project.resolution.subject, oldest).is_some();
    if found.as_ref().is_some_and(is_too_new) && selected.saved.as_ref().is_some_and(|saved| saved.rust > *oldest) {
        return with_libraries(selected, &Request { saved: None, ..request.clone() }, requirements, dry);
    }
    Ok(found)
}

/// A dependent gets the features through which it uses the libraries.
pub fn with_libraries(
    selected: &Selected<'_>,
    request: &Request<'_>,
    requirements: &Requirements,
    dry: bool,
) -> Result<Option<Prepared>, Refusal> {
    let Some(plain) = project(selected, request, requirements, dry)? else { return Ok(None) };
    let unused = plain.resolution.unused.iter();
    let wanted = unused.filter(|(name, _)| request.choice.is_dependent && selected.is_library(name));
    let added_features = Vec::from_iter(BTreeSet::from_iter(wanted.flat_map(|(_, features)| features.clone())));
    if added_features.is_empty() {
        return Ok(Some(Prepared { project: Arc::new(plain), added_features }));
    }
    let choice = Choice {
        // cargo could otherwise go back to a version whose features it can satisfy.
        version: Some(plain.version()),
        features: [&request.choice.features[..], &added_features].concat(),
        ..request.choice.clone()
    };
    let project = project(selected, &Request { choice: &choice, ..request.clone() }, requirements, dry)?;
    Ok(project.map(|project| Prepared { project: Arc::new(project), added_features }))
}

pub fn project(
    selected: &Selected<'_>,
    request: &Request<'_>,
    requirements: &Requirements,
    dry: bool,
) -> Result<Option<Project>, Refusal> {
    let store = &selected.tool.host.store;
    let resolution = if dry {
        resolve::recall(&selected.tool, request)?
    } else {
        Some(resolve::resolve(&selected.tool, request, requirements)?)
    };
    Ok(resolution.map(|resolution| Project::new(store, request, resolution)).transpose()?)
}

fn unresolvable(cause: &str, owner: &str, evidence: impl IntoIterator<Item = impl AsRef<str>>) -> Outcome {
    let failure = Failure::new(Reason::Unresolvable, wording::signature(cause, owner));
    Failure { evidence: wording::evidence(evidence), phase: Some(Phase::Resolve), ..failure }.into()
}

/// A git dependency whose repository does not answer costs only the crate's own row.
fn unanswered(said: String) -> Outcome {
    let Some(found) = regex!(r"(?i)unable to update (\w+://\S+)").captures(&said) else { return Outcome::Error(said) };
    let failure = Failure::new(Reason::Network, wording::signature(&format!("{} cannot be reached", &found[1]), ""));
    Failure { evidence: wording::evidence(said.lines()), phase: Some(Phase::Resolve), ..failure }.into()
}
