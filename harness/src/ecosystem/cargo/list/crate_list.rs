//! The list itself: how it is made from rows, and what can be asked of it.

use std::collections::HashMap;
use std::hash::Hash;

use fixedbitset::FixedBitSet;
use rayon::prelude::*;
use semver::Version;
use serde::{Deserialize, Serialize};

/// A registry's crates in the order of their names, but for those whose every version is yanked.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct CrateList(Vec<Listed>);

/// A crate at its newest version.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Listed {
    pub name: String,
    pub version: Version,
    /// For each [`Kind`], the places of its dependencies in the list.
    dependencies: [Vec<u32>; 3],
}

/// When a crate needs one of its dependencies.
#[derive(Clone, Copy)]
pub enum Kind {
    Required,
    Optional,
    ForTests,
}

impl Kind {
    pub fn of(is_for_tests: bool, is_optional: bool) -> Self {
        match (is_for_tests, is_optional) {
            (true, _) => Self::ForTests,
            (false, true) => Self::Optional,
            (false, false) => Self::Required,
        }
    }
}

/// A crate as a source gives it, in which crates refer to each other by an `Id`.
pub struct Row<Id> {
    pub id: Id,
    pub name: String,
    pub version: Version,
    pub dependencies: Vec<(Id, Kind)>,
}

/// The greatest is a crate's newest version. A pre-release is that only if there is no release.
pub fn precedence(version: &Version) -> (bool, &Version) {
    (version.pre.is_empty(), version)
}

impl CrateList {
    pub fn new<Id: Hash + Eq>(mut rows: Vec<Row<Id>>) -> Self {
        rows.sort_by(|one, other| one.name.cmp(&other.name));
        let places = HashMap::<&Id, u32>::from_iter(rows.iter().map(|row| &row.id).zip(0..));
        let listed = |Row { name, version, dependencies: written, .. }: &Row<Id>| {
            let mut dependencies: [Vec<u32>; 3] = Default::default();
            written.iter().for_each(|(id, kind)| dependencies[*kind as usize].extend(places.get(id)));
            for places in &mut dependencies {
                places.sort_unstable();
                places.dedup();
            }
            Listed { name: name.clone(), version: version.clone(), dependencies }
        };
        Self(rows.iter().map(listed).collect())
    }

    pub fn all(&self) -> &[Listed] {
        &self.0
    }

    pub fn get(&self, name: &str) -> Option<&Listed> {
        Some(&self.0[self.place(name)?])
    }

    /// The `count` crates that the most others require, directly or not; of equals, the first by name.
    pub fn top(&self, count: usize) -> Vec<&Listed> {
        let chunk = self.0.len().div_ceil(4 * rayon::current_num_threads()).max(1);
        let count_for = |first: usize| {
            let (mut dependents, mut met) = (vec![0_u32; self.0.len()], FixedBitSet::with_capacity(self.0.len()));
            for place in (first..self.0.len()).take(chunk) {
                self.below(place, &mut met).into_iter().for_each(|need| dependents[need] += 1);
            }
            dependents
        };
        let add = |one: Vec<u32>, other: Vec<u32>| one.into_iter().zip(other).map(|(one, other)| one + other).collect();
        let dependents = (0..self.0.len()).into_par_iter().step_by(chunk).map(count_for).reduce_with(add);
        let mut ranked = Vec::from_iter(dependents.into_iter().flatten().zip(&self.0));
        ranked.sort_by_key(|(dependents, _)| std::cmp::Reverse(*dependents));
        ranked.into_iter().take(count).map(|(_, listed)| listed).collect()
    }

    /// The crates that may use one of `direct` themselves, or one of `any` also through others. An optional
    /// dependency counts, since some feature may turn it on, and with `tests` so does one for a crate's own tests.
    pub fn dependents(&self, direct: &[&str], any: &[&str], tests: bool) -> Vec<&Listed> {
        let mut users = vec![Vec::new(); self.0.len()];
        for (place, listed) in self.0.iter().enumerate() {
            listed.dependencies[..Kind::ForTests as usize]
                .iter()
                .flatten()
                .for_each(|&need| users[need as usize].push(place));
        }
        let mut used = FixedBitSet::with_capacity(self.0.len());
        let mut pending = Vec::from_iter(any.iter().filter_map(|name| self.place(name)));
        while let Some(place) = pending.pop() {
            if !used.put(place) {
                pending.extend(&users[place]);
            }
        }
        used.extend(direct.iter().filter_map(|name| self.place(name)));
        let kinds = if tests { 3 } else { Kind::ForTests as usize };
        let uses_one = |(place, listed): &(usize, &Listed)| {
            listed.dependencies[..kinds].iter().flatten().any(|&need| need as usize != *place && used[need as usize])
        };
        self.0.iter().enumerate().filter(uses_one).map(|(_, listed)| listed).collect()
    }

    /// Gives for a crate's name all that it requires, directly or not.
    pub fn closures<'a>(&'a self) -> impl FnMut(&str) -> Vec<&'a str> {
        let mut met = FixedBitSet::with_capacity(self.0.len());
        move |name| {
            let below = self.place(name).map(|place| self.below(place, &mut met)).unwrap_or_default();
            below.iter().map(|&need| self.0[need].name.as_str()).collect()
        }
    }

    fn place(&self, name: &str) -> Option<usize> {
        self.0.binary_search_by(|listed| listed.name.as_str().cmp(name)).ok()
    }

    /// `met` is empty before and after, so that a walk costs only as much as it finds.
    fn below(&self, top: usize, met: &mut FixedBitSet) -> Vec<usize> {
        let (mut found, mut next) = (vec![top], 0);
        met.insert(top);
        while let Some(&place) = found.get(next) {
            let required = self.0[place].dependencies[Kind::Required as usize].iter();
            found.extend(required.map(|&need| need as usize).filter(|&need| !met.put(need)));
            next += 1;
        }
        found.iter().for_each(|&place| met.remove(place));
        found.swap_remove(0);
        found
    }
}
