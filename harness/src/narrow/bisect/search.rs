//! Pure: which revision to try next, in a history with merges and with holes.

use fixedbitset::FixedBitSet;

use crate::model::Sign;

/// A revision is its place in the history, in which parents come first.
pub struct Search<'a> {
    parents: &'a [Vec<usize>],
    /// A revision is among its own.
    ancestors: Vec<FixedBitSet>,
    suspects: FixedBitSet,
    skipped: FixedBitSet,
    bad: usize,
}

impl<'a> Search<'a> {
    /// The last revision is bad, and the first `good` ones are good.
    pub fn new(parents: &'a [Vec<usize>], good: usize) -> Self {
        let none = FixedBitSet::with_capacity(parents.len());
        let mut ancestors: Vec<FixedBitSet> = Vec::new();
        for (revision, parents) in parents.iter().enumerate() {
            let mut own = none.clone();
            own.insert(revision);
            parents.iter().for_each(|&parent| own.union_with(&ancestors[parent]));
            ancestors.push(own);
        }
        let bad = parents.len() - 1;
        let mut suspects = ancestors[bad].clone();
        suspects.remove_range(..good);
        Self { parents, ancestors, suspects, skipped: none, bad }
    }

    /// The one that halves the suspects best.
    pub fn next(&self) -> Option<usize> {
        self.best(self.suspects.ones(), &[])
    }

    /// As [`Self::next`], among the first parents of the first bad one, and with none of those that are `avoided`.
    pub fn next_on_main_line(&self, avoided: &[usize]) -> Option<usize> {
        self.best(self.main_line().filter(|revision| !avoided.contains(revision)), avoided)
    }

    /// Whether checking `revision` would tell anything.
    pub fn is_open(&self, revision: usize) -> bool {
        self.suspects.contains(revision) && !self.skipped.contains(revision) && revision != self.bad
    }

    fn main_line(&self) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(self.bad), |&revision| self.parents[revision].first().copied())
    }

    /// What cannot be judged or had tends to come in a row, so it also keeps its distance from those.
    fn best(&self, revisions: impl Iterator<Item = usize>, avoided: &[usize]) -> Option<usize> {
        let below = |revision: usize| self.ancestors[revision].intersection_count(&self.suspects);
        let holes = self.skipped.ones().chain(avoided.iter().copied()).filter(|&hole| self.suspects.contains(hole));
        let (all, holes) = (self.suspects(), Vec::from_iter(holes.map(below)));
        revisions.filter(|&revision| self.is_open(revision)).max_by_key(|&revision| {
            let own = below(revision);
            holes.iter().map(|hole| 2 * hole.abs_diff(own)).fold(own.min(all - own), usize::min)
        })
    }

    pub fn mark(&mut self, revision: usize, sign: Sign) {
        match sign {
            Sign::Good => self.suspects.difference_with(&self.ancestors[revision]),
            Sign::Bad => {
                self.suspects.intersect_with(&self.ancestors[revision]);
                self.bad = revision;
            }
            Sign::Skipped => self.skipped.insert(revision),
        }
    }

    /// How many may have brought the change, the first bad one included.
    pub fn suspects(&self) -> usize {
        self.suspects.count_ones(..)
    }

    pub fn first_bad(&self) -> usize {
        self.bad
    }

    /// The nearest good one along first parents.
    pub fn last_good(&self) -> usize {
        self.main_line().find(|&revision| !self.suspects.contains(revision)).unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Gives the search at its end, and the revisions that it tried.
    fn finish<'a>(parents: &'a [Vec<usize>], culprit: usize, holes: &[usize]) -> (Search<'a>, Vec<usize>) {
        let (mut search, mut tried) = (Search::new(parents, 1), Vec::new());
        while let Some(revision) = search.next() {
            assert!(!tried.contains(&revision));
            tried.push(revision);
            let sign = if search.ancestors[revision].contains(culprit) { Sign::Bad } else { Sign::Good };
            search.mark(revision, if holes.contains(&revision) { Sign::Skipped } else { sign });
        }
        (search, tried)
    }

    /// Commits land on one of a few branches, which fork from and merge into the first.
    fn history(moves: &[(usize, bool)]) -> Vec<Vec<usize>> {
        let (mut parents, mut tips) = (vec![Vec::new()], [0; 4]);
        let last_merges = (1..tips.len()).map(|branch| (branch, true));
        for (branch, merges) in moves.iter().copied().chain(last_merges) {
            parents.push(if merges { vec![tips[0], tips[branch]] } else { vec![tips[branch]] });
            tips[branch] = parents.len() - 1;
            if merges {
                tips[0] = tips[branch];
            }
        }
        parents
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_culprit_is_found_or_lies_in_a_range_of_holes(
            moves in prop::collection::vec((0..4_usize, prop::bool::weighted(0.2)), 1..120),
            culprit: prop::sample::Index,
            holes in prop::collection::vec(0..120_usize, 0..12),
        ) {
            let parents = history(&moves);
            let culprit = 1 + culprit.index(parents.len() - 1);
            let (search, tried) = finish(&parents, culprit, &[]);
            prop_assert_eq!((search.first_bad(), search.suspects(), search.last_good()), (culprit, 1, parents[culprit][0]));
            prop_assert!(tried.len() as u32 <= parents.len().ilog2() + 3);

            let (search, _) = finish(&parents, culprit, &holes);
            prop_assert!(search.suspects.contains(culprit) && !search.ancestors[search.last_good()].contains(culprit));
            prop_assert!(search.suspects.ones().all(|revision| revision == search.first_bad() || holes.contains(&revision)));
        }
    }

    #[test]
    fn a_long_row_of_holes_is_not_tried_one_by_one() {
        let parents: Vec<Vec<usize>> =
            (0..1000_usize).map(|revision| Vec::from_iter(revision.checked_sub(1))).collect();
        let (search, tried) = finish(&parents, 900, &Vec::from_iter(400..600));
        assert_eq!((search.first_bad(), search.suspects()), (900, 1));
        assert!(tried.len() <= 14, "{tried:?}");
    }
}
