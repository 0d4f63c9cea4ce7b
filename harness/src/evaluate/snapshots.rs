//! Decides when the report of a run that is still going is written again.

use std::time::Duration;

/// Between two snapshots that differ only in their rows.
const LEAST_PAUSE: Duration = Duration::from_secs(10);
/// A pause is at least this many times as long as the last snapshot took to write, and after a new cause a tenth of that.
const PAUSE_FACTOR: u32 = 50;

/// All times are by the driver's clock.
#[derive(Default)]
pub struct SnapshotTimes {
    /// When the last snapshot was written, and how long that took.
    last: Option<(Duration, Duration)>,
    /// When the next one is due. There is none while the last one says all that is known.
    pub due: Option<Duration>,
}

impl SnapshotTimes {
    pub fn note_result(&mut self) {
        self.make_due(|took| LEAST_PAUSE.max(took * PAUSE_FACTOR));
    }

    pub fn note_cause(&mut self) {
        self.make_due(|took| took * PAUSE_FACTOR / 10);
    }

    pub fn note_written(&mut self, started: Duration, ended: Duration) {
        (self.last, self.due) = (Some((ended, ended - started)), None);
    }

    fn make_due(&mut self, pause: impl Fn(Duration) -> Duration) {
        let due = self.last.map_or(Duration::ZERO, |(ended, took)| ended + pause(took));
        self.due = Some(self.due.map_or(due, |earlier| earlier.min(due)));
    }
}
