//! Finds the release or the commit that brought a change.

mod bisector;
mod check;
mod endpoints;
mod published;
mod range;
mod runner;
mod search;

use std::collections::HashSet;
use std::time::{Duration, Instant};

use crate::config::{Config, GitSource, Source};
use crate::evaluate::Evaluator;
use crate::fault::{Fault, Mistake};
use crate::host::Event;
use crate::judge::{self, Certainty, Index};
use crate::model::{Bisection, ChangeKind, Location, Run, Verdict};
use crate::toolchain::Toolchain;
pub use endpoints::{Endpoints, Question};
use range::RevisionRange;
use runner::Runner;

/// What a user can say of a bisection.
#[derive(Default)]
pub struct Options {
    /// The compiler's repository, for a candidate that is not built from one.
    pub repository: Option<Location>,
    pub deadline: Option<Instant>,
}

pub fn bisect(evaluator: &Evaluator<'_>, question: &Question, options: &Options) -> Result<Bisection, Fault> {
    let (host, candidate) = (evaluator.host, &question.config.variants[1]);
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
    let endpoints = Endpoints::establish(evaluator, question)?;
    host.announce(&format!("Looking for what changed {}: {}", endpoints.subject, endpoints.symptom.describe()));

    let mut runner = Runner::new(&endpoints, options.deadline);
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

/// Bisects each confirmed cause of `run`, the gravest first, and then its other regressions, for as
/// long as `budget` lasts. `found` sees the run after each.
pub fn regressions(
    evaluator: &Evaluator<'_>,
    config: &Config,
    run: &mut Run,
    budget: Duration,
    found: impl Fn(&Run) -> std::io::Result<()>,
) -> Result<(), Fault> {
    let (host, deadline) = (evaluator.host, Instant::now() + budget);
    let options = Options { deadline: Some(deadline), ..Options::default() };
    for number in representatives(run) {
        let change = &run.changes[number];
        let question = Question::new(config, config.place_of(&change.variant)?, change.about(), Some(change.kind))?;
        let bisection = match Instant::now() < deadline {
            true => bisect(evaluator, &question, &options),
            false => Err(Mistake::new("the time for bisecting ran out").into()),
        };
        if host.is_interrupted() {
            break;
        }
        match bisection {
            Ok(bisection) => run.changes[number].bisection = Some(bisection),
            Err(fault) => {
                host.tell(Event::Warning(&format!("{} was not bisected: {}", change.subject, fault.describe())))
            }
        }
        found(run)?;
    }
    Ok(())
}

/// The changes that stand for a run's regressions, as indices into its changes.
fn representatives(run: &Run) -> Vec<usize> {
    let causes = judge::causes(run, &Index::new(run));
    let of_causes =
        causes.iter().filter(|cause| cause.certainty == Certainty::Confirmed).map(|cause| cause.cases[0].change);
    let others =
        run.changes.iter().filter(|change| change.verdict == Verdict::Regressed && change.kind != ChangeKind::Status);
    let numbers =
        of_causes.chain(others).filter_map(|change| run.changes.iter().position(|one| std::ptr::eq(one, change)));
    // One package can stand for several causes.
    let mut seen = HashSet::new();
    numbers.filter(|number| seen.insert(*number)).collect()
}
