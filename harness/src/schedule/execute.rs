//! Runs one step in its container and stores what came of it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use fs_err as fs;

use super::entry_name;
use super::serve::while_serving;
use crate::host::{CappedLog, Host};
use crate::model::{Failure, Key, Outcome, Status, SurvivedCrash};
use crate::plan::{Finding, Inputs, Record, Rerun, Step, StepId, StepKind, Steps, passed_on};
use crate::sandbox::{Container, Exit, SERVER_SOCKET, Sandbox, SandboxError, run_masked};
use crate::secret;
use crate::store::{Claim, Entry, EntryKind, Sharing, Store, remove_tree};

/// A step with all that it takes to run it, while the graph goes on growing.
pub struct Execution {
    pub step: Arc<Step>,
    inputs: Inputs,
    /// Those of the inputs that have failed, or have survived a crash.
    failed_inputs: Vec<(Arc<Step>, Arc<Entry<Record>>)>,
    made_from: Key,
    needs_overruled_step: bool,
    sharing: Sharing,
    /// It is withdrawn when the entry has been shared.
    _claim: Option<Claim>,
}

impl Execution {
    /// All that `step` needs must have ended.
    pub fn new(steps: &Steps, step: StepId, sharing: Sharing, claim: Option<Claim>) -> Self {
        let inputs = steps.inputs(step);
        let has_failure = |finding: &Finding| finding.outcome.failure().is_some() || !finding.crashes.is_empty();
        let failed = inputs.iter().filter(|(_, entry)| has_failure(&entry.record.finding));
        let failed_inputs = failed.map(|(&need, entry)| (steps.graph.shared(need), Arc::clone(entry))).collect();
        let needs_overruled_step = inputs.keys().any(|&need| steps.is_overruled(need));
        Self {
            step: steps.graph.shared(step),
            inputs,
            failed_inputs,
            made_from: steps.made_from(step),
            needs_overruled_step,
            sharing,
            _claim: claim,
        }
    }

    /// A panic in an ecosystem's reading of the log costs only this step.
    pub fn run(&self, host: &Host, sandbox: &dyn Sandbox, at_end: &dyn Fn()) -> Result<Entry<Record>, SandboxError> {
        catch_unwind(AssertUnwindSafe(|| self.run_and_store(host, sandbox, at_end)))
            .unwrap_or(Err(SandboxError::Panicked))
    }

    fn run_and_store(
        &self,
        host: &Host,
        sandbox: &dyn Sandbox,
        at_end: &dyn Fn(),
    ) -> Result<Entry<Record>, SandboxError> {
        let (step, store) = (&*self.step, &host.store);
        let container = step.job.container(step, &self.inputs);
        let mut draft = store.draft()?;
        let mut log = CappedLog::new(step.limits.log);
        let mut reader = step.job.reader(step, &self.inputs);
        let mut feed = |bytes: &[u8]| reader.feed(bytes, &mut |text| log.push(text));
        let mut run = |container: &Container| run_masked(sandbox, host, container, &draft.data(), &mut feed, at_end);
        let (exit, failed_download) = match step.job.server(step) {
            None => (run(&container), None),
            Some(files) => while_serving(host, &*files, |socket| {
                let mut served = container.clone();
                served.add_read_only(SERVER_SOCKET, socket);
                run(&served)
            })?,
        };
        let exit = exit?;
        if let Some(message) = failed_download
            && exit.ending.exit_code != 0
        {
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
        // A program's text may come from git-ignored files, and no run names its step for `shell` to open.
        if step.kind != StepKind::Narrow
            && let Some(container) = container.for_storing(store)
        {
            draft.set_container(&container)?;
        }
        let record = Record {
            finding,
            usage: exit.usage,
            made_from: self.made_from,
            needs_overruled_step: self.needs_overruled_step,
            process: store.lease_id(),
            machine: Some(store.machine()),
        };
        Ok(self.share(store, store.publish(EntryKind::Steps, step.key, draft, record)?)?)
    }

    /// Two compilations of one source differ, so all machines go on with the first that reaches the remote.
    fn share(&self, store: &Store, entry: Entry<Record>) -> std::io::Result<Entry<Record>> {
        let Some(name) = entry_name(&self.step, entry.record.rests_on(&self.step)) else { return Ok(entry) };
        match (self.step.produces(), self.step.rerun, self.sharing) {
            (true, None, Sharing::IfFirst) => {
                return store.share_or_adopt(name, entry, |record| record.made_from == self.made_from);
            }
            (true, ..) => drop(store.share_now(name, &entry, self.sharing)),
            (false, ..) => store.share(name, &entry, self.sharing),
        }
        Ok(entry)
    }

    /// A crash in a step that this one needs is one that the package's user would have met.
    fn inherit_crashes(&self, finding: &mut Finding) {
        for (need, entry) in &self.failed_inputs {
            let theirs = &entry.record.finding;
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
        self.failed_inputs.iter().find_map(|(need, entry)| {
            let (subject, outcome) = (&need.subject, &entry.record.finding.outcome);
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
