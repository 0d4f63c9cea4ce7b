//! What the runs before say of a package.

use super::causes::logged;
use super::syntax::{code, table};
use crate::model::{PackageResult, Run, Status, Track, short_revision};

pub const HEADER: [&str; 5] = ["Package", "Variant", "Recent runs, the newest last", "Failing since", "Flaky"];

fn marks(track: &Track) -> String {
    let mark = |status: &Status| match status {
        Status::Pass => '✓',
        Status::Skip | Status::Error => '·',
        Status::Crash | Status::Fail | Status::Killed | Status::Blocked => '✗',
    };
    track.recent.iter().map(mark).collect()
}

/// The day, and the compiler of that day.
fn since(track: &Track) -> Option<String> {
    let since = track.failing_since.as_ref()?;
    Some(format!("{:.10}, at {}", since.started, short_revision(since.commit.as_ref().unwrap_or(&since.version))))
}

fn flaky(track: &Track) -> Option<String> {
    (track.flaky > 0).then(|| format!("in {} of {} runs", track.flaky, track.runs))
}

/// In plain text, with the compiler's own words passed through `quote`.
pub fn describe(track: &Track, quote: fn(&str) -> String) -> String {
    let since = since(track).map(|since| format!("failing since {}", quote(&since)));
    let parts = [marks(track)].into_iter().chain(since).chain(flaky(track).map(|flaky| format!("flaky {flaky}")));
    Vec::from_iter(parts).join("; ")
}

pub fn sentence(track: &Track) -> String {
    describe(track, code)
}

fn row(row: &PackageResult, track: &Track) -> Vec<String> {
    let (name, since) = (logged(&code(&row.package), row.seen.log.as_deref()), since(track).map(|since| code(&since)));
    vec![name, code(&row.seen.variant), marks(track), since.unwrap_or_default(), flaky(track).unwrap_or_default()]
}

fn tracks(run: &Run) -> impl Iterator<Item = (&PackageResult, &Track)> {
    run.results.iter().filter_map(|row| Some((row, row.seen.history.as_deref()?)))
}

/// The newest failures first.
pub fn troubled(run: &Run) -> Vec<Vec<String>> {
    let mut tracks: Vec<_> =
        tracks(run).filter(|(_, track)| track.failing_since.is_some() || track.flaky > 0).collect();
    tracks.sort_by_key(|(_, track)| std::cmp::Reverse(track.failing_since.as_ref().map(|since| &since.started)));
    tracks.into_iter().map(|(one, track)| row(one, track)).collect()
}

pub fn since_the_run_before(run: &Run) -> Option<String> {
    let previous = code(run.previous.as_ref()?);
    let mut changed: Vec<_> =
        tracks(run).filter_map(|(one, track)| Some((track.changed_from()?, one, track))).collect();
    changed.sort_by_key(|(before, ..)| *before);
    let row = |(before, one, track): (Status, &PackageResult, &Track)| {
        let mut cells = row(one, track);
        cells.splice(2..2, [before.to_string(), one.seen.state()]);
        cells
    };
    let body = match changed.is_empty() {
        true => format!("No package has another status than in the run of {previous}."),
        false => {
            let header = [&HEADER[..2], &["Before", "Now"], &HEADER[2..]].concat();
            format!(
                "Against the run of {previous}, with nothing rerun:\n\n{}",
                table(&header, changed.into_iter().map(row).collect())
            )
        }
    };
    Some(format!("## Since the run before\n\n{body}"))
}
