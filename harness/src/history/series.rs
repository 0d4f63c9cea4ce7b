//! Adds a run to the history of its configuration, and that history to the run.

use std::collections::{BTreeMap, HashSet};

use crate::config::Config;
use crate::host::{Event, Host};
use crate::judge::{failure_key, is_missing};
use crate::model::{
    Change, ChangeKind, Key, LastTest, Observation, PackageRecord, PackageResult, Run, State, Track, Verdict,
};
use crate::store::Series;

/// An incomplete run will be resumed, so it is no run before the next. What it has found and left out still counts.
pub fn record(host: &Host, series: Option<Key>, run: &mut Run) {
    update(host, series, run, |series, run| {
        if run.complete {
            add_to_tracks(series, run);
        }
        add_to_packages(&mut series.packages, run);
        super::add_run(&mut series.timeline, run);
    });
}

/// The merged run goes into the configuration's series. A shard that no saved plan brings that series to keeps one of
/// its own, so that its next run knows what it has left out.
pub fn record_shard(host: &Host, config: &Config, run: &mut Run) {
    if config.saved_history.is_none() && !config.claims_work {
        update(host, own_series(config), run, |series, run| add_to_packages(&mut series.packages, run));
    }
}

/// The series that a run of `config` on this machine goes by.
pub(super) fn own_series(config: &Config) -> Option<Key> {
    let (whole, Some((shard, _)), false) = (config.series?, &config.share, config.claims_work) else {
        return config.series;
    };
    Some(Key::of("shard's series").with(&whole).with(&[shard.index, shard.count]).finish())
}

/// A run is worth more than its history, so a failure here only warns.
fn update(host: &Host, series: Option<Key>, run: &mut Run, change: impl FnOnce(&mut Series, &mut Run)) {
    if let Some(key) = series
        && !run.results.is_empty()
        && let Err(error) = host.store.update_series(key, |series| change(series, run))
    {
        host.tell(Event::Warning(&format!("this run is not added to the history: {error}")));
    }
}

fn add_to_tracks(series: &mut Series, run: &mut Run) {
    run.previous = series.last.replace(run.started.clone());
    let flaky = run.changes.iter().filter(|change| change.verdict == Verdict::Flaky && !change.probe);
    let flaky: HashSet<_> = flaky.map(|change| &change.subject).collect();
    for variant in &run.variants {
        let now = run.moment(variant);
        let tracks = series.tracks.entry(variant.name.clone()).or_default();
        for row in run.results.iter_mut().filter(|row| row.seen.variant == variant.name && Track::counts(&row.seen)) {
            let track = tracks.entry(row.package.clone()).or_default();
            track.add(&row.seen, flaky.contains(&row.package), &now);
            row.seen.history = run.previous.is_some().then(|| Box::new(track.clone()));
        }
    }
}

fn add_to_packages(records: &mut BTreeMap<String, PackageRecord>, run: &Run) {
    let too_long = run.budget.as_ref().map_or(&[][..], |budget| &budget.too_long);
    records.values_mut().for_each(|record| record.move_baseline(run.variants[0].id));
    for (name, package) in by_package(run) {
        let record = records.entry(name.to_owned()).or_default();
        if let Some(test) = package.test(run) {
            record.add(test, package.candidates.iter().all(|row| row.seen.cached));
        } else if package.is_suspected() || package.is_left_out() {
            let has_had_its_turn = too_long.iter().any(|other| other == name);
            record.times_left_out = if has_had_its_turn { 1 } else { record.times_left_out + 1 };
            record.is_suspected |= package.is_suspected();
        }
    }
}

/// What a run has of one package.
#[derive(Default)]
pub(super) struct PackageInRun<'a> {
    /// There is none in a run of one variant.
    pub baseline: Option<&'a Observation>,
    pub candidates: Vec<&'a PackageResult>,
    /// Those of its status.
    pub changes: Vec<&'a Change>,
}

pub(super) fn by_package(run: &Run) -> BTreeMap<&str, PackageInRun<'_>> {
    let mut packages: BTreeMap<_, PackageInRun<'_>> = BTreeMap::new();
    for row in &run.results {
        let package = packages.entry(row.package.as_str()).or_default();
        match &run.variants[..] {
            [baseline, _, ..] if baseline.name == row.seen.variant => package.baseline = Some(&row.seen),
            _ => package.candidates.push(row),
        }
    }
    for change in run.changes.iter().filter(|change| !change.probe && change.kind == ChangeKind::Status) {
        packages.entry(&change.subject).and_modify(|package| package.changes.push(change));
    }
    packages
}

impl PackageInRun<'_> {
    fn has(&self, verdict: Verdict) -> bool {
        self.changes.iter().any(|change| change.verdict == verdict)
    }

    fn is_suspected(&self) -> bool {
        self.changes.iter().any(|change| change.unconfirmed && change.last_passed.is_none())
    }

    fn is_left_out(&self) -> bool {
        self.baseline.into_iter().chain(self.candidates.iter().map(|row| &row.seen)).any(Observation::is_over_budget)
    }

    /// `None` if the run has no verdict on it.
    pub fn test(&self, run: &Run) -> Option<LastTest> {
        let rows = || self.candidates.iter().map(|row| &row.seen);
        let first = self.candidates.iter().find(|row| Track::counts(&row.seen))?;
        let baseline_fails = self.baseline.is_some_and(|seen| seen.has_failure() || seen.is_known_to_fail());
        let state = if self.has(Verdict::Regressed) {
            State::Regressed
        } else if self.is_suspected()
            || self.is_left_out()
            || self.baseline.into_iter().chain(rows()).any(|seen| is_missing(&seen.outcome))
        {
            return None;
        } else if self.has(Verdict::Flaky) && !baseline_fails {
            State::Flaky
        } else if rows().any(|seen| seen.outcome.failure().is_some()) {
            State::Failing
        } else {
            State::Passing
        };
        // A failure that is only excused, or that comes and goes, must be compared again.
        let is_settled = state == State::Regressed
            || baseline_fails && !self.has(Verdict::Flaky) && rows().all(|seen| seen.known.is_none());
        let failures = self.candidates.iter().map(|row| (row.version.as_deref(), &row.seen));
        let variant = run.variants.iter().find(|variant| variant.name == first.seen.variant)?;
        Some(LastTest {
            moment: run.moment(variant),
            version: first.version.clone(),
            state,
            failure: is_settled.then(|| failure_key(&run.variants[0], failures)),
            baseline: run.variants[0].id,
            variant: if self.candidates.len() == 1 { variant.id } else { None },
        })
    }
}
