//! Pure: which revision of a range to check next and how often, until the change is found.

use std::collections::HashMap;

use super::search::Search;
use crate::judge::runs_for;
use crate::model::Sign;

/// The rate to assume of a change that came every time at first, and then did not.
const UNSURE_RATE: f64 = 0.4;

/// What a bisection wants next. Revisions are places in the range.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Next {
    /// `suspects` is given for a step of the search itself.
    Check {
        revision: usize,
        runs: u32,
        suspects: Option<usize>,
    },
    /// One end of the range is not as it should be, so the change does not lie within it.
    WrongEnd {
        revision: usize,
        found: Sign,
    },
    Found {
        last_good: usize,
        first_bad: usize,
        suspects: usize,
        is_cut_short: bool,
    },
}

/// A state machine that takes the signs of the revisions that it has asked for.
pub struct Bisector<'a> {
    parents: &'a [Vec<usize>],
    before: usize,
    pub search: Search<'a>,
    /// How many runs must all be good for a compiler to be good.
    pub runs_per_check: u32,
    /// How many it takes to be sure of the last good one.
    runs_to_confirm: u32,
    /// Of the first revision and of the last.
    ends: [Option<Sign>; 2],
    signs: HashMap<usize, Sign>,
    is_last_good_confirmed: bool,
}

impl<'a> Bisector<'a> {
    /// As for a [`Search`], the first `before` revisions lie before the range.
    pub fn new(parents: &'a [Vec<usize>], before: usize, runs_per_check: u32, runs_to_confirm: u32) -> Self {
        Self {
            parents,
            before,
            search: Search::new(parents, before),
            runs_per_check,
            runs_to_confirm,
            ends: [None; 2],
            signs: HashMap::new(),
            is_last_good_confirmed: false,
        }
    }

    /// Without time it checks only the two ends. A good revision within the range stands for the first.
    pub fn next(&self, has_time: bool) -> Next {
        let runs = self.runs_per_check;
        for (place, (revision, wrong)) in [(0, Sign::Bad), (self.parents.len() - 1, Sign::Good)].into_iter().enumerate()
        {
            match self.ends[place] {
                None if place == 0 && self.signs.values().any(|sign| *sign == Sign::Good) => {}
                None => return Next::Check { revision, runs, suspects: None },
                Some(found) if found == wrong => return Next::WrongEnd { revision, found },
                Some(_) => {}
            }
        }
        let (next, last_good, suspects) = (self.search.next(), self.search.last_good(), self.search.suspects());
        // A change that came in every run at the bad end may still fail to come now and then.
        let is_doubted =
            runs < self.runs_to_confirm && self.signs.contains_key(&last_good) && !self.is_last_good_confirmed;
        match next {
            Some(revision) if has_time => Next::Check { revision, runs, suspects: Some(suspects) },
            None if has_time && is_doubted => {
                Next::Check { revision: last_good, runs: self.runs_to_confirm, suspects: None }
            }
            _ => Next::Found { last_good, first_bad: self.search.first_bad(), suspects, is_cut_short: next.is_some() },
        }
    }

    /// Answers the last [`Next::Check`], or tells of an open revision that was checked in its place.
    pub fn mark(&mut self, revision: usize, sign: Sign) {
        if let Some(end) = [0, self.parents.len() - 1].iter().position(|&end| end == revision) {
            self.ends[end] = Some(sign);
        } else if self.signs.insert(revision, sign).is_none() {
            self.search.mark(revision, sign);
        } else if sign == Sign::Bad {
            self.distrust_good_signs();
        } else {
            self.is_last_good_confirmed = true;
        }
    }

    fn distrust_good_signs(&mut self) {
        self.runs_per_check = runs_for(UNSURE_RATE).max(self.runs_to_confirm);
        self.signs.retain(|_, sign| *sign != Sign::Good);
        self.search = Search::new(self.parents, self.before);
        // Later revisions come later in the range, and the earliest bad one is to be marked last.
        let mut signs = Vec::from_iter(&self.signs);
        signs.sort_by_key(|(revision, _)| std::cmp::Reverse(**revision));
        signs.into_iter().for_each(|(&revision, &sign)| self.search.mark(revision, sign));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// On a straight history of 64 revisions. Gives how it ends, and the checks that it took.
    fn bisect(sign: impl Fn(usize, u32) -> Sign, most_checks: usize) -> (Next, Vec<(usize, u32)>) {
        let parents = Vec::from_iter((0..64_usize).map(|revision| Vec::from_iter(revision.checked_sub(1))));
        let (mut bisector, mut checks) = (Bisector::new(&parents, 1, 1, 5), Vec::new());
        loop {
            let next = bisector.next(checks.len() < most_checks);
            let Next::Check { revision, runs, .. } = next else { return (next, checks) };
            checks.push((revision, runs));
            bisector.mark(revision, sign(revision, runs));
        }
    }

    fn bad_if(is_bad: bool) -> Sign {
        if is_bad { Sign::Bad } else { Sign::Good }
    }

    #[test]
    fn the_ends_are_checked_first_and_the_last_good_revision_once_more() {
        let (found, checks) = bisect(|revision, _| bad_if(revision >= 41), 100);
        assert_eq!(found, Next::Found { last_good: 40, first_bad: 41, suspects: 1, is_cut_short: false });
        assert_eq!((&checks[..2], checks.last(), checks.len()), (&[(0, 1), (63, 1)][..], Some(&(40, 5)), 9));
    }

    #[test]
    fn a_change_that_single_runs_have_missed_is_searched_for_again_with_more() {
        let (found, checks) = bisect(|revision, runs| bad_if(revision >= 50 || revision >= 7 && runs > 1), 100);
        assert_eq!(found, Next::Found { last_good: 6, first_bad: 7, suspects: 1, is_cut_short: false });
        assert_eq!(checks.last().unwrap().1, runs_for(UNSURE_RATE));
    }

    #[test]
    fn a_wrong_end_stops_it_and_so_does_the_time() {
        assert_eq!(bisect(|_, _| Sign::Bad, 100), (Next::WrongEnd { revision: 0, found: Sign::Bad }, vec![(0, 1)]));
        assert_eq!(bisect(|_, _| Sign::Good, 100).0, Next::WrongEnd { revision: 63, found: Sign::Good });
        let (found, _) = bisect(|revision, _| bad_if(revision >= 41), 3);
        assert!(matches!(found, Next::Found { suspects: 31 | 32, is_cut_short: true, .. }), "{found:?}");
    }
}
