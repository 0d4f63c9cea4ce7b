//! Resolves and downloads one selected crate for one variant.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::choice::Choice;
use super::resolve::{self, Bound, PassedOver, Request, Requirements, Resolution};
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
    /// The bound on a library that it is tested past.
    pub past_bound: Option<String>,
}

/// Prepares crates for the variant at `place`.
pub struct Preparer<'a> {
    pub selected: &'a Selected<'a>,
    pub requirements: &'a Requirements,
    pub place: usize,
    /// Whether to give only what an earlier run has stored.
    pub dry: bool,
}

impl Preparer<'_> {
    /// `Err` is all that is left to do for the crate.
    pub fn prepare(&self, request: &Request<'_>) -> Result<Prepared, Work> {
        let prepared = match self.for_oldest(request) {
            Ok(prepared) => prepared.ok_or(Work::Unplanned)?,
            Err(Refusal::Unresolvable(said)) => {
                let (first, owner) =
                    (said.lines().next().unwrap_or_default(), format!(" (in {})", request.choice.name));
                return Err(Work::Decided(unresolvable(first, &owner, said.lines())));
            }
            Err(Refusal::Fault(fault)) => return Err(Work::Decided(unanswered(fault.describe()))),
        };
        let project = &prepared.project;
        let uses_library =
            || (0..project.resolution.nodes.len()).any(|node| self.selected.is_library(&project.locked(node).name));
        match &project.resolution.passed_over {
            Some(PassedOver::Excluded(bound)) => Err(Work::Excluded(self.describe(bound))),
            Some(PassedOver::Refused { cause, evidence }) => {
                let note =
                    prepared.past_bound.map(|bound| format!("{bound}, so it was offered under an admitted version"));
                Err(Work::Decided(unresolvable(cause, "", evidence.iter().chain(&note))))
            }
            None if request.choice.is_dependent && !uses_library() => {
                Err(Work::Decided(Outcome::Skip(SkipReason::NotDependent)))
            }
            None => Ok(prepared),
        }
    }

    /// A plan is saved before some toolchains' versions are known. Its lock must not rule out one that proves older.
    fn for_oldest(&self, request: &Request<'_>) -> Result<Option<Prepared>, Refusal> {
        let (found, oldest) = (self.resolve(request)?, &self.requirements.oldest);
        let is_too_new =
            |Prepared { project, .. }: &Prepared| project.too_new(project.resolution.subject, oldest).is_some();
        if found.as_ref().is_some_and(is_too_new)
            && self.selected.saved.as_ref().is_some_and(|saved| saved.rust > *oldest)
        {
            return self.resolve(&Request { saved: None, ..request.clone() });
        }
        Ok(found)
    }

    /// With the variant's crates in their own versions, or else with those that take the crate past a bound.
    pub fn resolve(&self, request: &Request<'_>) -> Result<Option<Prepared>, Refusal> {
        let Some(within) = self.with_features(request)? else { return Ok(None) };
        let all = &self.selected.past_bounds;
        let (copies, before) = (all.get(self.place).or(all.last()), &within.project.resolution);
        let Some(copies) = copies.filter(|copies| !copies.is_empty() && !before.bounds.is_empty()) else {
            return Ok(Some(within));
        };
        let patches = request.patches.iter().map(|&patch| copies.get(&patch.name).unwrap_or(patch)).collect();
        let Some(past) = self.with_features(&Request { patches, ..request.clone() })? else { return Ok(None) };
        let after = &past.project.resolution;
        let is_excluded = |resolution: &Resolution| matches!(resolution.passed_over, Some(PassedOver::Excluded(_)));
        // If both are excluded, it is the second bound that even `past_bounds` does not get past.
        if !is_excluded(before) && (is_excluded(after) || after.bounds.len() >= before.bounds.len()) {
            return Ok(Some(within));
        }
        let passed = before.bounds.iter().find(|bound| !after.bounds.contains(bound));
        Ok(Some(Prepared { past_bound: passed.map(|bound| self.describe(bound)), ..past }))
    }

    /// A dependent gets the features through which it uses the libraries.
    fn with_features(&self, request: &Request<'_>) -> Result<Option<Prepared>, Refusal> {
        let Self { selected, requirements, dry, .. } = *self;
        let Some(plain) = project(selected, request, requirements, dry)? else { return Ok(None) };
        let unused = plain.resolution.unused.iter();
        let wanted = unused.filter(|(name, _)| request.choice.is_dependent && selected.is_library(name));
        let added_features = Vec::from_iter(BTreeSet::from_iter(wanted.flat_map(|(_, features)| features.clone())));
        let project = if added_features.is_empty() {
            Some(plain)
        } else {
            let choice = Choice {
                // cargo could otherwise go back to a version whose features it can satisfy.
                version: Some(plain.version()),
                features: [&request.choice.features[..], &added_features].concat(),
                ..request.choice.clone()
            };
            project(selected, &Request { choice: &choice, ..request.clone() }, requirements, dry)?
        };
        Ok(project.map(|project| Prepared { project: Arc::new(project), added_features, past_bound: None }))
    }

    fn describe(&self, Bound { library, text }: &Bound) -> String {
        let own = self.selected.locals_of(self.place).and_then(|locals| locals.get(library));
        own.map_or(text.clone(), |own| format!("{text}, which excludes {}", own.version))
    }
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
