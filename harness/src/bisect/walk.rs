//! Takes a search along a line, by building and trying the revisions that it picks.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::ends::{Ends, attempts, runs_for};
use super::line::Line;
use super::search::Search;
use crate::config::Source;
use crate::fault::Fault;
use crate::model::{Bisection, Check, Sign, counted, duration, short_revision};

/// The rate to assume of a change that came every time at first, and then did not.
const UNSURE_RATE: f64 = 0.4;

pub struct Walk<'a> {
    ends: &'a Ends<'a>,
    deadline: Option<Instant>,
    runs_per_check: u32,
    checks: Vec<Check>,
    /// How long each step of the search has taken.
    steps: Vec<Duration>,
}

impl<'a> Walk<'a> {
    pub fn new(ends: &'a Ends<'a>, deadline: Option<Instant>) -> Self {
        Self { ends, deadline, runs_per_check: ends.runs_per_check, checks: Vec::new(), steps: Vec::new() }
    }

    /// The inner error says why the change does not lie on this line.
    pub fn along(&mut self, line: &Line) -> Result<Result<Bisection, String>, Fault> {
        for (end, sign) in [(0, Sign::Good), (line.ids.len() - 1, Sign::Bad)] {
            let found = self.check(line, end, self.runs_per_check)?;
            if found != sign && found != Sign::Skipped {
                let (name, does) = (
                    short_revision(&line.ids[end]),
                    if found == Sign::Bad { "already shows" } else { "does not show" },
                );
                return Ok(Err(format!("{name} {does} the change when it is built and run as the second variant is")));
            }
        }
        self.steps.clear();
        let mut signs = HashMap::new();
        loop {
            let mut search = Search::new(&line.parents, line.before);
            while let Some(revision) = search.next().filter(|_| self.has_time()) {
                let sign = match signs.get(&revision) {
                    Some(&sign) => sign,
                    None => self.step(line, revision, search.suspects())?,
                };
                signs.insert(revision, sign);
                search.mark(revision, sign);
            }
            // A change that came in every run at the bad end may still fail to come now and then.
            let (good, runs) = (search.last_good(), self.ends.question.config.run.confirm.get());
            let is_doubted = self.runs_per_check < runs && signs.contains_key(&good) && !self.ends.symptom.is_timed();
            if !(is_doubted && self.has_time() && self.check(line, good, runs)? == Sign::Bad) {
                return Ok(Ok(self.finding(line, &search)));
            }
            self.runs_per_check = runs_for(UNSURE_RATE).max(runs);
            signs.retain(|_, sign| *sign != Sign::Good);
        }
    }

    fn step(&mut self, line: &Line, revision: usize, suspects: usize) -> Result<Sign, Fault> {
        let left = suspects.next_power_of_two().ilog2();
        let time = self.usual_step().map(|step| format!(" and {}", duration((step * left).as_secs_f64())));
        self.ends.laboratory.host.announce(&format!(
            "Trying {}: {}, about {}{} left",
            short_revision(&line.ids[revision]),
            counted(suspects, "suspect"),
            counted(left as usize, "step"),
            time.unwrap_or_default()
        ));
        let started = Instant::now();
        let sign = self.check(line, revision, self.runs_per_check)?;
        self.steps.push(started.elapsed());
        Ok(sign)
    }

    /// The longest of the last few, since one that was stored says nothing of the next.
    fn usual_step(&self) -> Option<Duration> {
        self.steps.iter().rev().take(3).max().copied()
    }

    pub fn has_time(&self) -> bool {
        self.deadline.is_none_or(|deadline| Instant::now() + self.usual_step().unwrap_or_default() < deadline)
    }

    fn check(&mut self, line: &Line, revision: usize, runs: u32) -> Result<Sign, Fault> {
        let (found, note) = self.try_out(line, revision, runs)?;
        let id = &line.ids[revision];
        let why =
            note.as_ref().map(|note| format!(": {}", note.lines().next().unwrap_or_default().trim_end_matches(':')));
        self.ends.laboratory.host.announce(&format!("{} is {found}{}", short_revision(id), why.unwrap_or_default()));
        self.checks.retain(|check| check.revision != *id);
        self.checks.push(Check { revision: id.clone(), found, note });
        Ok(found)
    }

    /// With the reason, if it is skipped.
    fn try_out(&self, line: &Line, revision: usize, runs: u32) -> Result<(Sign, Option<String>), Fault> {
        let (mut variant, symptom) = (line.variant(revision), &self.ends.symptom);
        if let (Source::Git(git), Some(deadline)) = (&mut variant.source.value, self.deadline) {
            git.buildtime =
                git.buildtime.min(Duration::from_secs(deadline.duration_since(Instant::now()).as_secs() + 1));
        }
        let toolchain = match self.ends.laboratory.toolchain_if_usable(&variant)? {
            Ok(toolchain) => toolchain,
            // The rest names a file of this machine, and reports are shared.
            Err(why) => return Ok((Sign::Skipped, Some(Vec::from_iter(why.split("\n\n").take(2)).join("\n")))),
        };
        if let Some(sign) = self.ends.recognise(&variant, &toolchain) {
            return Ok((sign, None));
        }
        let mut experiment = self.ends.experiment((&variant, &toolchain))?;
        if symptom.is_timed() {
            let sign = experiment.time(2)?.map_or(Sign::Skipped, |timing| symptom.sign_of_timing(&timing));
            return Ok((sign, (sign == Sign::Skipped).then(|| "its time could not be told".to_owned())));
        }
        let mut seen = attempts(&mut experiment, 2, 1..=1)?;
        let signs = |seen: &[_]| Vec::from_iter(seen.iter().map(|seen| symptom.sign(seen)));
        while (seen.len() as u32) < runs && !signs(&seen).contains(&Sign::Bad) {
            let done = seen.len() as u32;
            seen.extend(attempts(&mut experiment, 2, done + 1..=runs.min(done + self.ends.laboratory.jobs() as u32))?);
        }
        let sign = [Sign::Bad, Sign::Good].into_iter().find(|sign| signs(&seen).contains(sign));
        let other = seen[0].outcome.failure().map_or_else(|| seen[0].state(), |failure| failure.signature.clone());
        Ok(sign.map_or((Sign::Skipped, Some(format!("it gives something else: {other}"))), |sign| (sign, None)))
    }

    fn finding(&self, line: &Line, search: &Search<'_>) -> Bisection {
        let bad = search.first_bad();
        let note = match search.next() {
            Some(_) => "the time for bisecting ran out",
            None => "the others cannot be built, or go wrong in another way",
        };
        Bisection {
            subject: self.ends.subject.clone(),
            kind: self.ends.symptom.kind(),
            change: self.ends.symptom.describe(),
            last_good: line.ids[search.last_good()].clone(),
            first_bad: line.ids[bad].clone(),
            title: line.title(bad),
            link: line.link(bad),
            suspects: search.suspects(),
            runs_per_check: self.runs_per_check,
            note: (search.suspects() > 1).then(|| note.to_owned()),
            checks: self.checks.clone(),
        }
    }
}
