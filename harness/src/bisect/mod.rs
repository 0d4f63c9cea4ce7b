//! Finds the release or the commit that brought a change.

mod ends;
mod line;
mod search;
mod walk;

use std::collections::HashSet;
use std::time::{Duration, Instant};

use crate::config::{Config, GitSource, Source};
use crate::evaluate::Laboratory;
use crate::fault::{Fault, Mistake};
use crate::host::{Event, Host};
use crate::judge::{self, Certainty, Index};
use crate::model::{Bisection, ChangeKind, Location, Run, Verdict};
use crate::toolchain::Toolchain;
pub use ends::{Ends, Question};
use line::Line;
use walk::Walk;

#[derive(Default)]
pub struct Options {
    /// The compiler's repository, for a candidate that is not built from one.
    pub repository: Option<Location>,
    pub deadline: Option<Instant>,
    pub fresh: bool,
}

pub fn bisect(host: &Host, question: &Question, options: &Options) -> Result<Bisection, Fault> {
    let candidate = &question.config.variants[1];
    let source = &candidate.source;
    let has_releases = matches!(source.value, Source::Conda { .. } | Source::Release { .. });
    let git = match (&source.value, options.repository.clone()) {
        (Source::Git(git), repository) => {
            Some(GitSource { repository: repository.unwrap_or(git.repository.clone()), ..git.clone() })
        }
        (_, repository) => repository.map(GitSource::new),
    };
    if !has_releases && git.is_none() {
        let mistake = source.mistake(format!("variant `{}` has no history to search", candidate.name));
        return Err(mistake.help("make it a `release`, `conda` or `git` variant, or name its --repository").into());
    }
    let laboratory = Laboratory::open(host, &question.config, options.fresh)?;
    let ends = Ends::establish(&laboratory, question)?;
    host.announce(&format!("Looking for what changed {}: {}", ends.subject, ends.symptom.describe()));

    let mut walk = Walk::new(&ends, options.deadline);
    let [good, bad] = [&ends.toolchains[0], &ends.toolchains[1]];
    let of_settings = |why| {
        Mistake::new(why).help(
            "so the cause lies in the variants' settings, or before the baseline; give the baseline an older version",
        )
    };
    let found = match (has_releases, git) {
        (false, Some(git)) => {
            walk.along(&Line::of_commits(host, candidate, &git, [&names(good), &names(bad)])?)?.map_err(of_settings)?
        }
        (_, git) => {
            let line =
                Line::of_releases(candidate, laboratory.releases(&source.value)?, [&good.version, &bad.version])?;
            let found = walk.along(&line)?.map_err(of_settings)?;
            match git.filter(|_| walk.has_time()) {
                Some(git) => {
                    let end = |version: &str| {
                        [good, bad]
                            .into_iter()
                            .find(|end| end.version == version)
                            .map_or_else(|| tags(version).into(), names)
                    };
                    let line =
                        Line::of_commits(host, candidate, &git, [&end(&found.last_good), &end(&found.first_bad)])?;
                    walk.along(&line)?
                        .unwrap_or_else(|why| Bisection { note: Some(format!("from source, {why}")), ..found })
                }
                None => found,
            }
        }
    };
    ends.remember(&found)?;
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
    host: &Host,
    config: &Config,
    run: &mut Run,
    budget: Duration,
    found: impl Fn(&Run) -> std::io::Result<()>,
) -> Result<(), Fault> {
    let deadline = Instant::now() + budget;
    let options = Options { deadline: Some(deadline), ..Options::default() };
    for number in speakers(run) {
        let change = &run.changes[number];
        let question = Question::new(config, config.place_of(&change.variant)?, change.about(), Some(change.kind))?;
        let bisection = match Instant::now() < deadline {
            true => bisect(host, &question, &options),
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

/// The changes that speak for a run's regressions, as indices into its changes.
fn speakers(run: &Run) -> Vec<usize> {
    let causes = judge::causes(run, &Index::new(run));
    let of_causes =
        causes.iter().filter(|cause| cause.certainty == Certainty::Confirmed).map(|cause| cause.cases[0].change);
    let others =
        run.changes.iter().filter(|change| change.verdict == Verdict::Regressed && change.kind != ChangeKind::Status);
    let numbers =
        of_causes.chain(others).filter_map(|change| run.changes.iter().position(|one| std::ptr::eq(one, change)));
    // One package can speak for several causes.
    let mut seen = HashSet::new();
    numbers.filter(|number| seen.insert(*number)).collect()
}
