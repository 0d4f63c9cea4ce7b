//! Adds a run to the history of its configuration, and that history to the run.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::host::{Event, Host};
use crate::model::{Key, Moment, Run, Track, Verdict};

#[derive(Default, Serialize, Deserialize)]
struct Series {
    /// When its last run started.
    last: Option<String>,
    /// By variant, and then by package.
    tracks: BTreeMap<String, BTreeMap<String, Track>>,
}

/// An incomplete run is left out: it will be resumed. A run is worth more than its history, so a
/// failure here only warns.
pub fn record(host: &Host, series: Option<Key>, run: &mut Run) {
    let Some(key) = series else { return };
    if !run.complete || run.results.is_empty() {
        return;
    }
    if let Err(error) = host.store.update_series(key, |series: &mut Series| series.add(run)) {
        host.tell(Event::Warning(&format!("this run is not added to the history: {error}")));
    }
}

impl Series {
    fn add(&mut self, run: &mut Run) {
        run.previous = self.last.replace(run.started.clone());
        let flaky = run.changes.iter().filter(|change| change.verdict == Verdict::Flaky && !change.probe);
        let flaky: HashSet<_> = flaky.map(|change| &change.subject).collect();
        for variant in &run.variants {
            let now = Moment {
                started: run.started.clone(),
                version: variant.version.clone(),
                commit: variant.commit.clone(),
            };
            let tracks = self.tracks.entry(variant.name.clone()).or_default();
            for row in run.results.iter_mut().filter(|row| row.seen.variant == variant.name && Track::counts(&row.seen))
            {
                let track = tracks.entry(row.package.clone()).or_default();
                track.add(&row.seen, flaky.contains(&row.package), &now);
                row.seen.history = run.previous.is_some().then(|| track.clone());
            }
        }
    }
}
