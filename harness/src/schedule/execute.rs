//! Runs one step in its container and stores what came of it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, mpsc};

use fs_err as fs;

use super::ledger::passed_on;
use super::serve::while_serving;
use crate::host::{CappedLog, Host};
use crate::model::{Failure, Key, Outcome, Status, SurvivedCrash};
use crate::plan::{Finding, Graph, Inputs, Record, Rerun, Step, StepId};
use crate::sandbox::{Container, Exit, SERVER_SOCKET, Sandbox, SandboxError, run_masked};
use crate::secret;
use crate::store::{Entry, Shelf, remove_tree};

/// An engine under load drops a request now and then.
const TRIES: u32 = 3;

pub struct Execution<'a> {
    pub host: &'a Host,
    pub sandbox: &'a dyn Sandbox,
    pub graph: &'a Graph,
    pub step: &'a Step,
    pub inputs: Inputs,
    pub made_from: Key,
}

type Executed = Result<Entry<Record>, SandboxError>;

/// What a worker says of a step.
pub enum News {
    /// Its command is over. What is left is mostly waiting for the engine.
    WindingUp,
    Ended(Box<Executed>),
}

/// A worker's life: it runs one step after another, until no more can come.
pub fn work(inbox: &Mutex<mpsc::Receiver<(StepId, Execution<'_>)>>, news: &mpsc::Sender<(StepId, News)>) {
    for (id, execution) in std::iter::from_fn(|| inbox.lock().ok()?.recv().ok()) {
        let tell = |said| drop(news.send((id, said)));
        // A worker that panicked in silence would leave the dispatcher waiting.
        let result = catch_unwind(AssertUnwindSafe(|| execution.run(&|| tell(News::WindingUp))));
        tell(News::Ended(Box::new(result.unwrap_or(Err(SandboxError::Panicked)))));
    }
}

impl Execution<'_> {
    fn run(&self, at_end: &dyn Fn()) -> Executed {
        for pause in 1..TRIES {
            match self.run_once(at_end) {
                Err(
                    error @ (SandboxError::Engine { .. }
                    | SandboxError::Disconnected
                    | SandboxError::Vanished(_)
                    | SandboxError::MachineMemory),
                ) => {
                    tracing::warn!("trying {} again: {}", self.step.label(), crate::fault::with_causes(&error));
                    self.host.pause(std::time::Duration::from_secs(pause.into()))?;
                }
                done => return done,
            }
        }
        self.run_once(at_end)
    }

    fn run_once(&self, at_end: &dyn Fn()) -> Executed {
        let (step, store) = (self.step, &self.host.store);
        let container = step.job.container(step, &self.inputs);
        let mut draft = store.draft()?;
        let mut log = CappedLog::new(step.limits.log);
        let mut reader = step.job.reader(step, &self.inputs);
        let mut feed = |bytes: &[u8]| reader.feed(bytes, &mut |text| log.push(text));
        let mut run =
            |container: &Container| run_masked(self.sandbox, self.host, container, &draft.data(), &mut feed, at_end);
        let (exit, failed_download) = match step.job.server(step) {
            None => (run(&container), None),
            Some(files) => while_serving(self.host, &*files, |socket| {
                let mut served = container.clone();
                served.add_read_only(SERVER_SOCKET, socket);
                run(&served)
            })?,
        };
        let exit = exit?;
        if let Some(message) = failed_download.filter(|_| exit.ending.exit_code != 0) {
            return Err(SandboxError::Download(message));
        }
        // Files that are only read for the record can be masked. Those that are handed on must stay as they are.
        if !step.produces() {
            secret::mask_below(&secret::known(), &draft.data())?;
        }

        let mut finding = reader.conclude(&exit, &draft.data())?;
        let header = format!("pkgeval: {} on {}\n", step.title(), step.variant);
        fs::write(
            draft.log(),
            [header.as_bytes(), &log.finish(), footer(&finding.outcome, &exit).as_bytes()].concat(),
        )?;
        if let Some(inherited) = self.inherited_failure(&finding) {
            finding.outcome = inherited;
            finding.tests.take_if(|tests| tests.runs() == 0);
        }
        // A rerun is to show whether its own step crashes again.
        if matches!(step.rerun, None | Some(Rerun::Recheck)) {
            self.inherit_crashes(&mut finding);
        }
        if !step.produces() {
            finding.outputs.clear();
            remove_tree(&draft.data())?;
        }
        draft.is_private = draft.data().exists()
            && (container.has_private_input(store) || secret::appears_below(&secret::known(), &draft.data())?);
        if let Some(container) = container.for_storing(store) {
            draft.set_container(&container)?;
        }
        Ok(store.publish(
            Shelf::Steps,
            step.key,
            draft,
            Record { finding, usage: exit.usage, made_from: self.made_from, sitting: store.lease_id() },
        )?)
    }

    /// A crash in a step that this one needs is one that the package's user would have met.
    fn inherit_crashes(&self, finding: &mut Finding) {
        for (&need, entry) in &self.inputs {
            let (need, theirs) = (&self.graph[need], &entry.record.finding);
            let fatal = theirs.outcome.failure().filter(|failure| failure.reason.status() == Status::Crash);
            let survived = theirs.crashes.iter().filter(|crash| crash.step.is_none()).map(|crash| &crash.failure);
            for crash in fatal.into_iter().chain(survived) {
                let own = finding.outcome.failure().into_iter().chain(finding.crashes.iter().map(|own| &own.failure));
                if own.into_iter().all(|own| own.signature != crash.signature) {
                    let thrown_in = (need.subject != self.step.subject).then(|| need.subject.clone());
                    finding
                        .crashes
                        .push(SurvivedCrash { failure: Failure { thrown_in, ..crash.clone() }, step: Some(need.key) });
                }
            }
        }
    }

    /// A step is tried although something that it may not load has failed. If it then fails in the
    /// same way, or inside that very package, it did load it after all.
    fn inherited_failure(&self, finding: &Finding) -> Option<Outcome> {
        let own = finding.outcome.failure()?;
        let ran_tests = finding.tests.as_ref().is_some_and(|tests| tests.runs() > 0);
        self.inputs.iter().find_map(|(&need, entry)| {
            let (subject, outcome) = (&self.graph[need].subject, &entry.record.finding.outcome);
            let theirs = outcome.failure()?;
            let is_same = own.signature == theirs.signature || !ran_tests && own.thrown_in.as_ref() == Some(subject);
            is_same.then(|| passed_on(outcome, subject, &self.step.subject))
        })
    }
}

/// Puts the evidence that is not in the output into the log, so that the log explains itself.
fn footer(outcome: &Outcome, exit: &Exit) -> String {
    let Some(failure) = outcome.failure() else { return format!("pkgeval: {}\n", outcome.status()) };
    let phase = failure.phase.map(|phase| format!(" in phase {phase}")).unwrap_or_default();
    format!("pkgeval: {} ({}){phase}, exit code {}\n", outcome.status(), failure.reason, exit.ending.exit_code)
}
