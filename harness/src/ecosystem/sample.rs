//! `sample`: a random part of a selection, which is the same on every machine.

use crate::config::Sample;

/// Keeps the `items` whose names have the least hashes. So a larger sample holds a smaller one, and
/// a package that joins the registry displaces at most one other.
pub fn keep<T>(items: &mut Vec<T>, Sample { size, seed }: Sample, name: impl Fn(&T) -> &str) {
    let hash =
        |name: &str| *blake3::Hasher::new().update(&seed.to_le_bytes()).update(name.as_bytes()).finalize().as_bytes();
    items.sort_by_cached_key(|item| hash(name(item)));
    items.dedup_by(|one, other| name(one) == name(other));
    items.truncate(size);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(names: impl Iterator<Item = usize>, size: usize, seed: u64) -> Vec<String> {
        let mut names = Vec::from_iter(names.map(|number| format!("p{number}")));
        keep(&mut names, Sample { size, seed }, String::as_str);
        names
    }

    #[test]
    fn a_sample_depends_on_the_names_and_the_seed_alone() {
        let first = sample(0..1000, 20, 0);
        assert_eq!(first.len(), 20);
        assert_eq!(first, sample((0..1000).rev().chain(0..1000), 20, 0));
        assert_eq!(first, sample(0..1000, 50, 0)[..20]);
        assert!(sample(0..1000, 20, 1).iter().filter(|name| first.contains(name)).count() < 5);
        assert!(sample(0..1001, 20, 0).iter().filter(|name| first.contains(name)).count() >= 19);
        assert_eq!(sample(0..3, 20, 0).len(), 3);
    }
}
