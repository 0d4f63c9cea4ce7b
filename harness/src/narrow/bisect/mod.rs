//! Finds the release or the commit that brought a change.

mod bisector;
mod check;
mod published;
mod range;
mod runner;
mod search;

use std::time::Instant;

use super::endpoints::{Endpoints, Question};
use crate::config::{GitSource, Source};
use crate::evaluate::Evaluator;
use crate::fault::{Fault, Mistake};
use crate::model::{Bisection, Location};
use crate::toolchain::Toolchain;
use range::RevisionRange;
use runner::Runner;

/// What a user can say of a bisection.
#[derive(Default)]
pub struct Options {
    /// The compiler's repository, for a candidate that is not built from one.
    pub repository: Option<Location>,
    pub deadline: Option<Instant>,
}

/// Whether the variant has releases to search, and the repository whose commits are searched.
fn history(question: &Question, options: &Options) -> Result<(bool, Option<GitSource>), Fault> {
    let candidate = &question.config.variants[1];
    let source = &candidate.source;
    let has_releases = matches!(source.value, Source::Conda { .. } | Source::Release { .. });
    let git = match (&source.value, options.repository.clone()) {
        (Source::Git(git), repository) => {
            Some(GitSource { repository: repository.unwrap_or(git.repository.clone()), ..git.clone() })
        }
        (Source::Release { mirror, .. }, repository) => {
            repository.map(|repository| GitSource { mirror: mirror.clone(), ..GitSource::new(repository) })
        }
        (_, repository) => repository.map(GitSource::new),
    };
    if !has_releases && git.is_none() {
        let mistake = source.mistake(format!("variant `{}` has no history to search", candidate.name));
        return Err(mistake.help("make it a `release`, `conda` or `git` variant, or name its --repository").into());
    }
    Ok((has_releases, git))
}

/// Whether the two ends are different compilers with a history between them.
pub fn has_history(endpoints: &Endpoints<'_>) -> bool {
    let [good, bad] = [0, 1].map(|side| (&endpoints.toolchains[side].version, &endpoints.toolchains[side].commit));
    good != bad && history(endpoints.question, &Options::default()).is_ok()
}

/// Refuses a variant with no history before it runs anything.
pub fn bisect(evaluator: &Evaluator<'_>, question: &Question, options: &Options) -> Result<Bisection, Fault> {
    history(question, options)?;
    bisect_between(&Endpoints::establish(evaluator, question)?, options)
}

pub fn bisect_between(endpoints: &Endpoints<'_>, options: &Options) -> Result<Bisection, Fault> {
    let Endpoints { evaluator, question, .. } = endpoints;
    let (host, candidate) = (evaluator.host, &question.config.variants[1]);
    let (source, (has_releases, git)) = (&candidate.source, history(question, options)?);
    host.announce(&format!("Looking for what changed {}: {}", endpoints.origin.name, endpoints.symptom.describe()));

    let mut runner = Runner::new(endpoints, options.deadline)?;
    let [good, bad] = [&endpoints.toolchains[0], &endpoints.toolchains[1]];
    // Times tell something only among compilers that were built in one way.
    let must_build = endpoints.symptom.is_timed() && bad.build_log.is_some();
    let git = git.map(|git| GitSource { prebuilt: if must_build { Some(false) } else { git.prebuilt }, ..git });
    let of_settings = |why| {
        Mistake::new(why).help(
            "so the cause lies in the variants' settings, or before the baseline; give the baseline an older version",
        )
    };
    let found = match (has_releases, git) {
        (false, Some(git)) => runner
            .search(&RevisionRange::of_commits(host, candidate, &git, [&names(good), &names(bad)])?)?
            .map_err(of_settings)?,
        (_, git) => {
            let range = match evaluator.nightlies([&question.config.variants[0].source.value, &source.value])? {
                Some(names) => RevisionRange::in_a_row(candidate, names),
                None => RevisionRange::of_releases(
                    candidate,
                    evaluator.releases(&source.value)?,
                    [&good.version, &bad.version],
                )?,
            };
            let found = runner.search(&range)?.map_err(of_settings)?;
            match git {
                Some(git) if runner.has_time() => {
                    let end = |version: &str| {
                        [good, bad].into_iter().find(|end| end.version == version).map_or_else(
                            || runner.commits.get(version).cloned().into_iter().chain(tags(version)).collect(),
                            names,
                        )
                    };
                    let range = RevisionRange::of_commits(
                        host,
                        candidate,
                        &git,
                        [&end(&found.last_good), &end(&found.first_bad)],
                    )?;
                    runner
                        .search(&range)?
                        .unwrap_or_else(|why| Bisection { note: Some(format!("from source, {why}")), ..found })
                }
                _ => found,
            }
        }
    };
    endpoints.remember(&found)?;
    Ok(found)
}

/// What a repository may call the source of a compiler.
fn names(toolchain: &Toolchain) -> Vec<String> {
    toolchain.commit.iter().cloned().chain(tags(&toolchain.version)).collect()
}

fn tags(version: &str) -> [String; 2] {
    [format!("v{version}"), version.to_owned()]
}
