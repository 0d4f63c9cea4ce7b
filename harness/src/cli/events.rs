//! `--events`: progress as lines of JSON, for other programs.

use std::fs::{File, TryLockError};
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::sync::Mutex;
use std::time::SystemTime;

use fs_err as fs;
use serde_json::{Value, json};

use super::output::say;
use crate::fault::{Fault, Mistake};
use crate::host::{Event, Listener};
use crate::judge::{self, Conclusion};
use crate::{report, secret};

/// More than the first line of any file of events has.
const LONGEST_LINE: u64 = 1 << 20;

/// The events that a file can start with.
const FIRST_EVENTS: [&str; 4] = ["activity", "warning", "steps", "finished"];

/// It is given up after a write has failed.
pub struct EventFile(Mutex<Option<File>>);

impl EventFile {
    /// Replaces an earlier file of events, unless a run is still writing it, and no other file.
    pub fn create(path: &Path) -> Result<Self, Fault> {
        let refusal = |problem: String| Mistake::new(problem).help("name another file with --events");
        if path.is_file() {
            let first = BufReader::new(fs::File::open(path)?.take(LONGEST_LINE)).split(b'\n').next().transpose()?;
            if !first.is_none_or(|line| is_event(&line)) {
                return Err(refusal(format!("{} would be overwritten, and it holds no events", path.display())).into());
            }
        }
        let open = |()| File::options().create(true).append(true).open(path);
        let file = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(open);
        let file = file.map_err(|error| refusal(format!("cannot write to {}: {}", path.display(), error.kind())))?;
        if path.is_file() {
            if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
                return Err(refusal(format!("another run is writing to {}", path.display())).into());
            }
            file.set_len(0)?;
        }
        Ok(Self(Mutex::new(Some(file))))
    }
}

/// Other programs write lines with an `event` too.
fn is_event(line: &[u8]) -> bool {
    let Ok(line) = serde_json::from_slice::<Value>(line) else { return false };
    let has_time = line["time"].as_str().is_some_and(|time| humantime::parse_rfc3339(time).is_ok());
    has_time && FIRST_EVENTS.iter().any(|name| line["event"] == *name)
}

impl Listener for EventFile {
    fn on(&self, event: Event<'_>) {
        let Some(mut line) = describe(event) else { return };
        for value in line.as_object_mut().into_iter().flat_map(|fields| fields.values_mut()) {
            if let Value::String(text) = value {
                *text = secret::mask(text);
            }
        }
        line["time"] = humantime::format_rfc3339_millis(SystemTime::now()).to_string().into();
        let mut file = self.0.lock().expect("no thread panics with the lock");
        if let Some(Err(error)) = file.as_mut().map(|file| file.write_all(format!("{line}\n").as_bytes())) {
            say(&format!("warning: no further events are written: {error}"));
            *file = None;
        }
    }
}

fn describe(event: Event<'_>) -> Option<Value> {
    Some(match event {
        Event::Activity(text) => json!({"event": "activity", "text": text}),
        Event::Warning(text) => json!({"event": "warning", "text": text}),
        Event::Steps { title, steps, reused } => {
            json!({"event": "steps", "title": title, "steps": steps, "reused": reused})
        }
        Event::StepStarted { label } => json!({"event": "step-started", "step": label}),
        Event::StepEnded { label, outcome, seconds, done, steps, seconds_left } => json!({
            "event": "step-ended", "step": label, "status": outcome.status(), "reason": outcome.reason(),
            "seconds": seconds, "done": done, "steps": steps, "seconds_left": seconds_left,
        }),
        Event::Confirmed { variant, cause, subject } => {
            json!({"event": "confirmed", "variant": variant, "cause": cause, "subject": subject})
        }
        Event::Finished(run) => {
            let conclusion = match judge::conclusion(run) {
                Conclusion::AllClear => "all-clear",
                Conclusion::Regression => "regression",
                Conclusion::None => "none",
            };
            json!({"event": "finished", "conclusion": conclusion, "headline": report::headline(run), "folder": run.folder})
        }
        Event::Detail(_) | Event::Done => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_events_of_a_run_that_has_ended_are_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let (path, foreign) = (folder.path().join("events.jsonl"), r#"{"type": "suite", "event": "started"}"#);
        fs::write(&path, foreign).unwrap();
        assert!(EventFile::create(&path).is_err());
        assert_eq!(fs::read_to_string(&path).unwrap(), foreign);

        fs::remove_file(&path).unwrap();
        let first = EventFile::create(&path).unwrap();
        first.on(Event::Activity("first"));
        assert!(EventFile::create(&path).is_err());
        assert!(fs::read_to_string(&path).unwrap().contains("first"));
        drop(first);
        EventFile::create(&path).unwrap().on(Event::Activity("second"));
        assert_eq!(fs::read_to_string(&path).unwrap().lines().count(), 1);
    }
}
