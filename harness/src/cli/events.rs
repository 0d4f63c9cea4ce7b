//! `--events`: progress as lines of JSON, for other programs.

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

/// It is given up after a write has failed.
pub struct EventFile(Mutex<Option<fs::File>>);

impl EventFile {
    /// Replaces an earlier file of events, and no other.
    pub fn create(path: &Path) -> Result<Self, Fault> {
        let refusal = |problem: String| Mistake::new(problem).help("name another file with --events");
        if path.is_file() {
            let first = BufReader::new(fs::File::open(path)?.take(LONGEST_LINE)).split(b'\n').next().transpose()?;
            let is_event =
                |line: Vec<u8>| serde_json::from_slice(&line).is_ok_and(|one: Value| one["event"].is_string());
            if !first.is_none_or(is_event) {
                return Err(refusal(format!("{} would be overwritten, and it holds no events", path.display())).into());
            }
        }
        let file = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::File::create(path));
        let file = file.map_err(|error| refusal(format!("cannot write to {}: {}", path.display(), error.kind())))?;
        Ok(Self(Mutex::new(Some(file))))
    }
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
