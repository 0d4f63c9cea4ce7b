//! Progress on standard error: bars on a terminal, and plain lines anywhere else.

use std::io::IsTerminal;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::output::say;
use crate::host::{Event, Listener, time_left};
use crate::model::{Outcome, Status, counted, duration, printable};
use crate::secret;

/// How often a long activity shows in a CI's log that it is alive.
const HEARTBEAT: Duration = Duration::from_secs(30);

/// Shows the events of a running command on standard error, as bars or as plain lines.
pub struct Progress {
    on_terminal: bool,
    state: Mutex<State>,
}

struct State {
    bar: Option<ProgressBar>,
    running: Vec<String>,
    failed: usize,
    last_line: Instant,
}

impl Progress {
    pub fn new() -> Self {
        let on_terminal = std::io::stderr().is_terminal()
            && std::env::var_os("CI").is_none()
            && std::env::var("TERM").is_ok_and(|name| name != "dumb");
        Self {
            on_terminal,
            state: Mutex::new(State { bar: None, running: Vec::new(), failed: 0, last_line: Instant::now() }),
        }
    }

    fn begin(&self, state: &mut State, line: &str, bar: impl FnOnce() -> ProgressBar, template: &str) {
        state.clear();
        state.line(line);
        if self.on_terminal {
            let bar = bar().with_style(
                ProgressStyle::with_template(template).expect("the template is valid").progress_chars("━╸─"),
            );
            bar.enable_steady_tick(Duration::from_millis(200));
            state.bar = Some(bar);
        }
    }
}

impl State {
    fn line(&mut self, text: &str) {
        self.last_line = Instant::now();
        match &self.bar {
            Some(bar) => bar.suspend(|| say(&printable(text))),
            None => say(&printable(text)),
        }
    }

    fn show(&self, message: &str) {
        if let Some(bar) = &self.bar {
            bar.set_message(printable(&secret::mask(message)));
        }
    }

    fn clear(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }
}

impl Listener for Progress {
    fn on(&self, event: Event<'_>) {
        let state = &mut *self.state.lock().expect("no thread panics with the lock");
        match event {
            Event::Activity(activity) => {
                self.begin(state, activity, ProgressBar::new_spinner, "{spinner} {elapsed} {wide_msg:.dim}")
            }
            Event::Detail(line) if self.on_terminal => state.show(line),
            Event::Detail(line) if state.last_line.elapsed() >= HEARTBEAT => state.line(&format!("  {line:.200}")),
            Event::Detail(_) => {}
            Event::Warning(warning) => state.line(&format!("warning: {warning}")),
            Event::Steps { title, steps, reused } => {
                (state.running, state.failed) = (Vec::new(), 0);
                let line = format!("{title}: {} to run, {reused} stored", counted(steps, "step"));
                self.begin(
                    state,
                    &line,
                    || ProgressBar::new(steps as u64),
                    "{bar:30.cyan} {pos}/{len} {elapsed}{prefix}\n{wide_msg:.dim}",
                );
            }
            Event::StepStarted { label } => {
                // A step that is tried again starts twice.
                state.running.retain(|running| running != label);
                state.running.push(label.to_owned());
                state.show(&state.running.join(" · "));
            }
            Event::StepEnded { label, outcome, seconds, done, steps, seconds_left } => {
                state.running.retain(|running| running != label);
                state.failed += usize::from(outcome.status() != Status::Pass);
                let left = if done < steps { time_left(seconds_left) } else { String::new() };
                let took = seconds.map(|seconds| format!(" in {}", duration(seconds))).unwrap_or_default();
                match &state.bar {
                    Some(bar) => {
                        bar.set_length(steps as u64);
                        bar.set_position(done as u64);
                        bar.set_prefix(format!(", {} passed, {} did not{left}", done - state.failed, state.failed));
                        state.show(&state.running.join(" · "));
                        if !matches!(outcome.status(), Status::Pass | Status::Blocked) {
                            state.line(&format!("{label}: {}{took}", describe(outcome)));
                        }
                    }
                    None => state.line(&format!("[{done}/{steps}] {label}: {}{took}{left}", describe(outcome))),
                }
            }
            Event::Confirmed { variant, cause, subject } => {
                state.line(&format!("Confirmed for {subject} on {variant}: {cause}"));
            }
            Event::Done | Event::Finished(_) => state.clear(),
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Ok(state) = self.state.get_mut() {
            state.clear();
        }
    }
}

fn describe(outcome: &Outcome) -> String {
    match (outcome, outcome.reason()) {
        (Outcome::Error(message), _) => format!("error ({message})"),
        (Outcome::Blocked { by, .. }, _) => format!("blocked by {by}"),
        (_, Some(reason)) => format!("{} ({reason})", outcome.status()),
        (_, None) => outcome.status().to_string(),
    }
}
