//! Recognises a failure that an earlier run has already compared with the baseline.

use std::collections::BTreeSet;

use crate::model::{Key, Observation, VariantSummary};

/// Equal where a package fails in just the same way beside the same kind of `baseline`: one with the same settings,
/// and the same first two parts of its version. Each of the `candidates` has the package's version and its result.
pub fn failure_key<'a>(
    baseline: &VariantSummary,
    candidates: impl IntoIterator<Item = (Option<&'a str>, &'a Observation)>,
) -> Key {
    let release = Vec::from_iter(baseline.version.split('.').take(2));
    let mut key = Key::of("failure").with(&release).with(&baseline.args).with(&baseline.assertions);
    for (version, seen) in candidates {
        let outcome = seen.own_outcome();
        let failure = outcome.failure().map(|failure| (&failure.signature, failure.phase));
        let crashes = BTreeSet::from_iter(seen.crashes().map(|(crash, _)| &crash.signature));
        let tests = seen.tests.as_deref().map(|tests| {
            let failed = tests.failed.iter().map(|test| (&test.set, &test.test, test.count, &test.failure.signature));
            let stops = tests.stops.iter().map(|stop| (&stop.set, stop.line, stop.signature()));
            (&tests.source, tests.passed, BTreeSet::from_iter(failed), BTreeSet::from_iter(stops))
        });
        key = key.with(&(version, outcome.reason(), outcome.blame(), failure, crashes, tests));
    }
    key.finish()
}
