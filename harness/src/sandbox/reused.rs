//! Containers that take one step after another. Most crates compile in less time than a container takes to start.
//!
//! Only steps that run no package's code come here, so none can leave anything for the next. And only a pass
//! counts: any other step runs again in a container of its own, which tells how it ends.

use std::path::Path;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use bollard::container::AttachContainerResults;
use futures_util::StreamExt;
use tokio::io::AsyncWriteExt;

use super::cgroup::{COPY_COUNTERS, Cgroup};
use super::instructions::Counters;
use super::run::{Created, Keyboard};
use super::stage::{MOST_TEXT, REPORT, Stage};
use super::watch::outgrows;
use super::{Container, Docker, Exit, Input, SCRATCH, SandboxError, read_left};
use crate::host::Host;
use crate::model::{Ending, Key, Usage};

const LOG: &str = "/pkgeval/out/log";
/// Beyond this a step may be hanging, and the start of a container is nothing to it.
const LONGEST_STEP: Duration = Duration::from_mins(2);
/// A core needs one for each variant and each set of limits.
const WAITING_PER_CORE: usize = 4;

/// The containers that wait for a further step, the one that has waited longest first.
#[derive(Default)]
pub(super) struct Waiting(Mutex<Vec<Reused>>);

/// A container whose command is a shell, which reads each step's command from its input.
struct Reused {
    id: String,
    /// Covers all that cannot change from one step to the next.
    kind: Key,
    stage: Stage,
    shell: AttachContainerResults,
    /// Of the steps so far.
    cpu_seconds: f64,
}

impl Waiting {
    fn all(&self) -> MutexGuard<'_, Vec<Reused>> {
        self.0.lock().expect("no thread panics with the lock")
    }

    fn take(&self, kind: Key) -> Option<Reused> {
        let mut all = self.all();
        let place = all.iter().rposition(|one| one.kind == kind)?;
        Some(all.remove(place))
    }

    /// Gives the one that has to make room.
    fn add(&self, reused: Reused, most: usize) -> Option<Reused> {
        let mut all = self.all();
        all.push(reused);
        (all.len() > most).then(|| all.remove(0))
    }
}

impl Docker {
    /// Gives nothing, and has logged and left nothing, unless the step passes.
    pub(super) fn pass_in_reused(
        &self,
        host: &Host,
        container: &Container,
        outputs: &Path,
        log: &mut dyn FnMut(&[u8]),
    ) -> Result<Option<Exit>, SandboxError> {
        host.check_interrupt()?;
        let (lasting, own) = split(container);
        let stage = Stage::lay_out(host, &own, self.user())?;
        let mut instructions = Counters::new(container, &stage)?;
        let mut reused = self.reused_for(host, &lasting)?;
        // It comes later, and so is removed before the folders that it has mounted.
        let created = Created::of(self, host, reused.id.clone());

        stage.hand_over(&reused.stage)?;
        let started = Instant::now();
        if !host.wait(instructions.during(reused.run(container)))? {
            return Ok(None);
        }
        let seconds = started.elapsed().as_secs_f64();
        reused.stage.hand_over(&stage)?;

        let cgroup = Cgroup::of(&stage);
        let text = read_left(&stage.locate(Path::new(LOG))).filter(|text| (text.len() as u64) < MOST_TEXT);
        let is_within_limits =
            !cgroup.has_killed() && !cgroup.has_refused_a_process() && stage.disk_usage() <= container.limits.disk;
        let (Some(text), Some(0), true) = (text, cgroup.status(), is_within_limits) else { return Ok(None) };
        let before = std::mem::replace(&mut reused.cpu_seconds, cgroup.cpu_seconds().unwrap_or_default());
        // The peak may be an earlier step's.
        let usage =
            Usage { seconds, cpu_seconds: cgroup.cpu_seconds().map(|all| all - before), peak_memory: cgroup.peak() };
        let facts = stage.read_facts(REPORT);
        stage.take_outputs(container, outputs)?;
        log(text.as_bytes());

        created.keep();
        if let Some(oldest) = self.waiting.add(reused, WAITING_PER_CORE * self.machine().cores) {
            self.remove(host, &oldest.id);
        }
        Ok(Some(Exit { ending: Ending::default(), usage, facts, instructions: instructions.finish() }))
    }

    fn reused_for(&self, host: &Host, lasting: &Container) -> Result<Reused, SandboxError> {
        let kind = Key::of("reused container").with(lasting).finish();
        if let Some(reused) = self.waiting.take(kind) {
            return Ok(reused);
        }
        let stage = Stage::lay_out(host, lasting, self.user())?;
        let created = self.create(host, lasting, &stage, Keyboard::Pipe)?;
        let shell = host.wait(self.start(&created.id, Keyboard::Pipe))??;
        Ok(Reused { id: created.keep(), kind, stage, shell, cpu_seconds: 0.0 })
    }

    pub(super) fn remove_all_waiting(&self, host: &Host) {
        let all = std::mem::take(&mut *self.waiting.all());
        all.iter().for_each(|reused| self.remove(host, &reused.id));
    }
}

impl Reused {
    /// Says whether the command of `container` came to its end.
    async fn run(&mut self, container: &Container) -> bool {
        let (Self { shell, stage, .. }, limits) = (self, container.limits);
        let command = async {
            let folder = shlex::try_quote(&container.workdir).ok()?;
            let words = shlex::try_join(container.command.iter().map(String::as_str)).ok()?;
            let script =
                format!("(cd {folder} && exec {words}) </dev/null >{LOG} 2>&1\nstatus=$?\n{COPY_COUNTERS}echo\n");
            shell.input.write_all(script.as_bytes()).await.ok()?;
            shell.input.flush().await.ok()?;
            shell.output.next().await?.ok()
        };
        tokio::select! {
            answer = command => answer.is_some_and(|frame| frame.as_ref() == b"\n"),
            () = tokio::time::sleep(LONGEST_STEP.min(limits.time).min(limits.idle)) => false,
            () = outgrows(stage, limits.disk) => false,
        }
    }
}

/// What a container keeps for all its steps, and what each brings. A running container can get no further mount, so
/// a step brings copies.
fn split(container: &Container) -> (Container, Container) {
    let (mut own, mut lasting) = (Vec::new(), Vec::new());
    let is_own = |target: &str| Path::new(target).starts_with(SCRATCH);
    for input in container.inputs.iter().cloned() {
        match input {
            Input::ReadOnly { host, target } if is_own(&target) => own.push(Input::Copy { host, target }),
            Input::Copy { ref target, .. } | Input::Text { ref target, .. } | Input::Folder { ref target }
                if is_own(target) =>
            {
                own.push(input);
            }
            _ => lasting.push(input),
        }
    }
    let shell = Container { command: vec!["sh".to_owned()], workdir: SCRATCH.to_owned(), ..container.clone() };
    (Container { inputs: lasting, outputs: Vec::new(), ..shell }, Container { inputs: own, ..container.clone() })
}
