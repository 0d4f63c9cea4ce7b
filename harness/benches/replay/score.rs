//! Counts the causes that the played runs have found.

use std::collections::{BTreeMap, HashMap};

use pkgeval::benchmark::Verdict;

use crate::days::Day;
use crate::play::Played;

/// A cause of so many packages counts as large.
const LARGE: usize = 3;

struct Cause {
    members: usize,
    /// Counted from the first played run.
    appeared: usize,
    /// The members that have failed ever since, and had passed when they last ran before.
    open: Vec<&'static str>,
    /// After how many further runs one of them ran.
    delay: Option<usize>,
    /// Whether that run's report had one as a regression, or as a possible one.
    is_reported: bool,
    is_confirmed: bool,
}

#[derive(Default)]
pub struct Score {
    causes: Vec<Cause>,
    has_passed: HashMap<&'static str, bool>,
    runs: usize,
    /// Summed over the runs.
    expected_share: f64,
    picked_share: f64,
    possible_regressions: usize,
    /// The most that a run has taken of its budget.
    used: f64,
}

impl Score {
    /// Notes how the packages that `are_known` to have run on `day` did there.
    pub fn learn(&mut self, day: &Day, are_known: impl Fn(&str) -> bool) {
        let known = day.results.iter().filter(|(name, _)| are_known(name));
        self.has_passed.extend(known.map(|(&name, outcome)| (name, outcome.passes())));
    }

    pub fn add(&mut self, day: &Day, Played { run, picks }: &Played) {
        let mut members = BTreeMap::<_, Vec<_>>::new();
        for (&name, outcome) in &day.results {
            if let Some(cause) = outcome.cause
                && day.is_scored
            {
                members.entry(cause).or_default().push(name);
            }
        }
        self.causes.extend(members.into_values().map(|open| Cause {
            members: open.len(),
            appeared: self.runs,
            open,
            delay: None,
            is_reported: false,
            is_confirmed: false,
        }));
        for cause in self.causes.iter_mut().filter(|cause| cause.delay.is_none()) {
            cause.open.retain(|name| {
                day.results.get(name).is_some_and(|outcome| !outcome.passes())
                    && self.has_passed.get(name) != Some(&false)
                    || cause.appeared == self.runs
            });
            let is_new = cause.appeared == self.runs;
            if cause.open.iter().any(|name| picks.contains(*name)) {
                let changes = || run.changes.iter().filter(|change| cause.open.contains(&change.subject.as_str()));
                cause.is_confirmed = is_new && changes().any(|change| change.verdict == Verdict::Regressed);
                cause.is_reported = cause.is_confirmed || changes().any(|change| change.unconfirmed);
                cause.delay = Some(self.runs - cause.appeared);
            }
        }
        self.runs += 1;
        self.picked_share += picks.len() as f64 / day.results.len() as f64;
        self.possible_regressions += run.changes.iter().filter(|change| change.unconfirmed).count();
        if let Some(budget) = &run.budget {
            self.expected_share += budget.expected_share;
            self.used = self.used.max(run.seconds / budget.seconds);
        }
    }

    /// `delays` are the numbers of further runs to give figures for.
    pub fn print(&self, delays: &[usize]) {
        let runs = self.runs as f64;
        println!(
            "{} runs, each of {:.0}% of the packages on average, and in at most {:.1}% of its budget.",
            self.runs,
            100.0 * self.picked_share / runs,
            100.0 * self.used
        );
        println!(
            "Their reports expected to show {:.0}% of new causes, and had {:.1} possible regressions each.",
            100.0 * self.expected_share / runs,
            self.possible_regressions as f64 / runs
        );
        for &delay in delays {
            // A cause near the end has not had its further runs.
            let causes = || self.causes.iter().filter(|cause| cause.appeared + delay < self.runs);
            let is_found = |cause: &Cause| cause.delay.is_some_and(|found| found <= delay);
            println!("Within {delay} further runs:");
            println!("  found                    {}", share(causes(), is_found));
            println!(
                "  found, of {LARGE}+ packages    {}",
                share(causes().filter(|one| one.members >= LARGE), is_found)
            );
            println!("  found and reported       {}", share(causes(), |cause| is_found(cause) && cause.is_reported));
            if delay == 0 {
                println!("  found and confirmed      {}", share(causes(), |cause| cause.is_confirmed));
            }
        }
    }
}

fn share<'a>(causes: impl Iterator<Item = &'a Cause>, holds: impl Fn(&Cause) -> bool) -> String {
    let (all, some) = causes.fold((0_u32, 0_u32), |(all, some), cause| (all + 1, some + u32::from(holds(cause))));
    if all == 0 {
        "no causes".to_owned()
    } else {
        format!("{:.0}% ({some} of {all})", 100.0 * f64::from(some) / f64::from(all))
    }
}
