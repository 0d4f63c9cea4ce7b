//! Orders packages by the causes that they are expected to show for each second that they add to a run.

use std::cmp::Reverse;
use std::collections::BTreeSet;

/// A package to be ordered.
pub struct Candidate {
    pub value: f64,
    /// The work that it needs and may share with others, as places in a list of times.
    pub parts: Vec<u32>,
    /// The time that it takes beyond that.
    pub seconds: f64,
    /// Whether it comes before all that do not.
    pub is_first: bool,
}

/// A candidate's turn.
pub struct Turn {
    /// Its place among the candidates.
    pub candidate: usize,
    /// Those of its parts that none before it needs.
    pub new_parts: Vec<u32>,
}

/// A part is paid for by the first that needs it, which makes the others that need it cheaper.
pub fn order(candidates: &[Candidate], part_seconds: &[f64]) -> Vec<Turn> {
    let mut counts = vec![0; part_seconds.len()];
    candidates.iter().flat_map(|candidate| &candidate.parts).for_each(|&part| counts[part as usize] += 1);
    let mut users = Vec::from_iter(counts.into_iter().map(Vec::with_capacity));
    let mut seconds = Vec::from_iter(candidates.iter().map(|candidate| candidate.seconds));
    for (place, candidate) in candidates.iter().enumerate() {
        for &part in &candidate.parts {
            users[part as usize].push(place as u32);
            seconds[place] += part_seconds[part as usize];
        }
    }
    // The ratio is not negative, so its bits have the same order.
    let rank = |place: usize, seconds: f64| {
        (candidates[place].is_first, (candidates[place].value / seconds.max(0.001)).to_bits(), Reverse(place))
    };
    let mut ranks = Vec::from_iter(seconds.iter().enumerate().map(|(place, &seconds)| rank(place, seconds)));
    let (mut waiting, mut turns) = (BTreeSet::from_iter(ranks.iter().copied()), Vec::new());
    while let Some((.., Reverse(candidate))) = waiting.pop_last() {
        let parts = candidates[candidate].parts.iter().copied();
        let new_parts = Vec::from_iter(parts.filter(|&part| !users[part as usize].is_empty()));
        let mut cheaper = Vec::new();
        for &part in &new_parts {
            for user in std::mem::take(&mut users[part as usize]) {
                seconds[user as usize] -= part_seconds[part as usize];
                cheaper.push(user as usize);
            }
        }
        for user in cheaper {
            let new = rank(user, seconds[user]);
            if new != ranks[user] && waiting.remove(&ranks[user]) {
                waiting.insert(new);
            }
            ranks[user] = new;
        }
        turns.push(Turn { candidate, new_parts });
    }
    turns
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_one_package_has_paid_for_is_free_for_the_next() {
        let candidate = |value, parts: &[u32]| Candidate { value, parts: parts.into(), seconds: 10.0, is_first: false };
        let mut candidates = [candidate(1.0, &[0]), candidate(1.0, &[1]), candidate(9.0, &[0]), candidate(0.1, &[])];
        let ordered = |candidates: &[Candidate]| {
            Vec::from_iter(order(candidates, &[90.0, 10.0]).into_iter().map(|turn| (turn.candidate, turn.new_parts)))
        };
        assert_eq!(ordered(&candidates), [(2, vec![0]), (0, vec![]), (1, vec![1]), (3, vec![])]);
        candidates[2].value = 1.0;
        candidates[3].is_first = true;
        assert_eq!(ordered(&candidates), [(3, vec![]), (1, vec![1]), (0, vec![0]), (2, vec![])]);
    }
}
