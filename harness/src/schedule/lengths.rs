//! How the waiting work divides into short steps and long ones.
//!
//! Cores end together only if short steps are left to run beside the last long ones.

use std::collections::BTreeMap;

/// Paths that differ by less than a factor of 2 to the power of 1 over this may share a class.
const CLASSES_PER_DOUBLING: f64 = 8.0;
/// The share of a run's time by which its cores may end further apart than with the longest first.
const TOLERANCE: f64 = 0.01;
/// A step may take this many times as long as it did before.
const MARGIN: f64 = 1.5;

/// All times are in milliseconds.
#[derive(Default)]
pub struct Lengths(BTreeMap<Class, Work>);

/// Steps whose paths are of about one length. A greater one has longer paths.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Class(u32);

#[derive(Default)]
struct Work {
    /// Of the steps that have not started.
    waiting: u64,
    /// Of all that were ever added.
    total: u64,
}

impl Class {
    pub fn of(path: u64) -> Self {
        Self(((path as f64).log2() * CLASSES_PER_DOUBLING).round() as u32)
    }

    fn path(self) -> f64 {
        (f64::from(self.0) / CLASSES_PER_DOUBLING).exp2()
    }
}

impl Lengths {
    pub fn add(&mut self, path: u64, work: u64) {
        let class = self.0.entry(Class::of(path)).or_default();
        (class.waiting, class.total) = (class.waiting + work, class.total + work);
    }

    pub fn remove(&mut self, path: u64, work: u64) {
        self.0.entry(Class::of(path)).or_default().waiting -= work;
    }

    pub fn lengthen(&mut self, old_path: u64, new_path: u64, work: u64) {
        let class = self.0.entry(Class::of(old_path)).or_default();
        (class.waiting, class.total) = (class.waiting - work, class.total - work);
        self.add(new_path, work);
    }

    pub fn waiting(&self) -> u64 {
        self.0.values().map(|work| work.waiting).sum()
    }

    /// The shortest class that may start. Shorter work is kept to fill the other `cores` while this one runs.
    pub fn shortest_to_start(&self, cores: usize) -> Class {
        if cores == 1 {
            return Class::default();
        }
        let total: u64 = self.0.values().map(|work| work.total).sum();
        let unavoidable = self.overhangs(|work| work.total, cores, 1.0).map(|(_, time)| time).fold(0.0, f64::max);
        let harmless = unavoidable + TOLERANCE * total as f64 / cores as f64;
        let too_late = self.overhangs(|work| work.waiting, cores, MARGIN).filter(|&(_, time)| time > harmless);
        too_late.map(|(class, _)| class).max().unwrap_or_default()
    }

    /// For each class, how long its last step runs on after the other cores have done all shorter work.
    fn overhangs(&self, work: fn(&Work) -> u64, cores: usize, margin: f64) -> impl Iterator<Item = (Class, f64)> {
        self.0.iter().filter(move |(_, own)| work(own) > 0).scan(0, move |shorter, (&class, own)| {
            let overhang = class.path() - *shorter as f64 / margin / (cores - 1) as f64;
            *shorter += work(own);
            Some((class, overhang))
        })
    }
}
