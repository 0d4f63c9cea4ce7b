//! Builds and tries the revisions that a bisector picks, for as long as there is time.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::bisector::{Bisector, Next};
use super::check::RevisionCheck;
use super::published::PublishedBuilds;
use super::range::RevisionRange;
use crate::config::Source;
use crate::fault::Fault;
use crate::model::{Bisection, Check, Observation, Sign, counted, duration, short_revision};
use crate::narrow::endpoints::Endpoints;
use crate::narrow::programs::Programs;
use crate::plan::Purpose;
use crate::syntax;

/// One bisection in progress, with its deadline and the revisions that it has checked so far.
pub struct Runner<'a> {
    endpoints: &'a Endpoints<'a>,
    deadline: Option<Instant>,
    runs_per_check: u32,
    checks: Vec<Check>,
    /// The tests that fail, if they show the change without the others.
    failing_tests: Option<(Programs<'a>, syntax::Source)>,
    /// How long each step of the search has taken.
    steps: Vec<Duration>,
    /// The commit that each checked release or nightly was built from, where it tells.
    pub commits: HashMap<String, String>,
}

impl<'a> Runner<'a> {
    pub fn new(endpoints: &'a Endpoints<'a>, deadline: Option<Instant>) -> Result<Self, Fault> {
        let (runs_per_check, failing_tests) = (endpoints.runs_per_check, Programs::failing_tests(endpoints, deadline)?);
        Ok(Self {
            endpoints,
            deadline,
            runs_per_check,
            checks: Vec::new(),
            failing_tests,
            steps: Vec::new(),
            commits: HashMap::new(),
        })
    }

    /// The inner error says why the change does not lie in this range.
    pub fn search(&mut self, range: &RevisionRange) -> Result<Result<Bisection, String>, Fault> {
        let Endpoints { question, symptom, .. } = self.endpoints;
        let runs_to_confirm = if symptom.is_timed() { 1 } else { question.config.run.confirm.get() };
        let mut bisector = Bisector::new(&range.parents, range.before, self.runs_per_check, runs_to_confirm);
        let mut published = PublishedBuilds::new(self.endpoints.evaluator, range);
        self.steps.clear();
        loop {
            self.runs_per_check = bisector.runs_per_check;
            match bisector.next(self.has_time()) {
                Next::Check { revision: wanted, runs, suspects } => {
                    let revision = match self.has_time() && (suspects.is_some() || wanted == 0) {
                        true => published.instead_of(wanted, suspects.is_some(), &bisector.search)?,
                        false => wanted,
                    };
                    let (started, is_step) = (Instant::now(), bisector.search.is_open(revision));
                    if is_step {
                        self.announce_step(&range.ids[revision], bisector.search.suspects());
                    }
                    bisector.mark(revision, self.check(range, revision, runs, &mut published)?);
                    self.steps.extend(is_step.then(|| started.elapsed()));
                }
                Next::WrongEnd { revision, found } => {
                    let name = short_revision(&range.ids[revision]);
                    let does = if found == Sign::Bad { "already shows" } else { "does not show" };
                    let why = format!("{name} {does} the change when it is built and run as the second variant is");
                    return Ok(Err(why));
                }
                Next::Found { last_good, first_bad, suspects, is_cut_short } => {
                    let note = match is_cut_short {
                        true => "the time for bisecting ran out",
                        false => "the others cannot be built, or go wrong in another way",
                    };
                    return Ok(Ok(Bisection {
                        subject: self.endpoints.origin.name.clone(),
                        kind: symptom.kind(),
                        change: symptom.describe(),
                        last_good: range.ids[last_good].clone(),
                        first_bad: range.ids[first_bad].clone(),
                        title: range.title(first_bad),
                        link: range.link(first_bad),
                        suspects,
                        runs_per_check: self.runs_per_check,
                        note: (suspects > 1).then(|| note.to_owned()),
                        untried: range.untried(last_good, first_bad),
                        only_failing_tests: self.failing_tests.is_some(),
                        checks: self.checks.clone(),
                    }));
                }
            }
        }
    }

    fn announce_step(&self, id: &str, suspects: usize) {
        let left = suspects.next_power_of_two().ilog2();
        let time = self.usual_step().map(|step| format!(" and {}", duration((step * left).as_secs_f64())));
        self.endpoints.evaluator.host.announce(&format!(
            "Trying {}: {}, about {}{} left",
            short_revision(id),
            counted(suspects, "suspect"),
            counted(left as usize, "step"),
            time.unwrap_or_default()
        ));
    }

    /// The longest of the last few, since one that was stored says nothing of the next.
    fn usual_step(&self) -> Option<Duration> {
        self.steps.iter().rev().take(3).max().copied()
    }

    pub fn has_time(&self) -> bool {
        self.deadline.is_none_or(|deadline| Instant::now() + self.usual_step().unwrap_or_default() < deadline)
    }

    fn check(
        &mut self,
        range: &RevisionRange,
        revision: usize,
        runs: u32,
        published: &mut PublishedBuilds<'_>,
    ) -> Result<Sign, Fault> {
        let (found, note) = match self.endpoints.symptom.is_timed() && published.ask(revision)? == Some(false) {
            true => {
                (Sign::Skipped, Some("CI has no build of it, and one made here would have another speed".to_owned()))
            }
            false => self.build_and_run(range, revision, runs)?,
        };
        let id = &range.ids[revision];
        let why =
            note.as_ref().map(|note| format!(": {}", note.lines().next().unwrap_or_default().trim_end_matches(':')));
        let host = self.endpoints.evaluator.host;
        host.announce(&format!("{} is {found}{}", short_revision(id), why.unwrap_or_default()));
        self.checks.retain(|check| check.revision != *id);
        self.checks.push(Check { revision: id.clone(), found, note });
        Ok(found)
    }

    /// With the reason, if it is skipped.
    fn build_and_run(
        &mut self,
        range: &RevisionRange,
        revision: usize,
        runs: u32,
    ) -> Result<(Sign, Option<String>), Fault> {
        let (mut variant, Endpoints { evaluator, symptom, .. }) = (range.variant(revision), self.endpoints);
        if let (Source::Git(git), Some(deadline)) = (&mut variant.source.value, self.deadline) {
            git.buildtime =
                git.buildtime.min(Duration::from_secs(deadline.duration_since(Instant::now()).as_secs() + 1));
        }
        let toolchain = match evaluator.toolchain_if_usable(&variant)? {
            Ok(toolchain) => toolchain,
            // The rest names a file of this machine, and reports are shared.
            Err(why) => return Ok((Sign::Skipped, Some(Vec::from_iter(why.split("\n\n").take(2)).join("\n")))),
        };
        self.commits.extend(toolchain.commit.clone().map(|commit| (range.ids[revision].clone(), commit)));
        if let Some(sign) = self.endpoints.recognise(&variant, &toolchain) {
            return Ok((sign, None));
        }
        let mut planned = self.endpoints.plan_with((&variant, &toolchain))?;
        if symptom.is_timed() {
            let sign = planned.time(2)?.map_or(Sign::Skipped, |timing| symptom.sign_of_timing(&timing));
            return Ok((sign, (sign == Sign::Skipped).then(|| "its time could not be told".to_owned())));
        }
        let mut criterion = None;
        let graph = &mut planned.driver.steps.graph;
        if let Some((programs, source)) = &self.failing_tests
            && let Some(reducer) = self.endpoints.reducer(graph, planned.attempts.repeated_step(2, graph))
        {
            planned.attempts.replace_step(2, graph.add(reducer.step(source, Purpose::Failure, graph)));
            criterion = Some(programs.criterion());
        }
        let sign = &|seen: &Observation| {
            criterion.as_ref().map_or_else(|| symptom.sign(seen), |criterion| criterion.sign(seen))
        };
        let check = RevisionCheck { attempts: &planned.attempts, variant: 2, sign, runs, jobs: evaluator.jobs() };
        Ok(planned.driver.run("Evaluating", check)??)
    }
}
