//! Containers that take one step after another. Most crates compile in less time than a container takes to start.
//!
//! A step can leave nothing for the next: the first process is another user's, and ends all of the step's; the image is
//! read-only; and the writable folders are emptied. Only a pass or a crash counts: any other step runs again in a container
//! of its own, which tells how it ends.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use bollard::container::AttachContainerResults;
use futures_util::StreamExt;
use tokio::io::AsyncWriteExt;

use super::cgroup::Cgroup;
use super::create::{Created, Keyboard, SUPERVISE, as_user};
use super::engine::User;
use super::instructions::Counters;
use super::run::FULL_DISK;
use super::stage::{MOST_TEXT, REPORT, Stage, is_temporary};
use super::watch::outgrows;
use super::{Container, Docker, Exit, Input, SCRATCH, SandboxError, read_left};
use crate::host::Host;
use crate::model::{Ending, Key, Usage};

const LOG: &str = "/pkgeval/out/log";
/// The fact with which a step says that the compiler has crashed.
const CRASHED: &str = "crashed";
const AFTER_STEP: &str = include_str!("after_step.sh");
/// Beyond this a step may be hanging, and the start of a container is nothing to it.
const LONGEST_STEP: Duration = Duration::from_mins(5);
/// The kernel keeps one peak of memory for all of a container's steps, so this is the most that it overstates a step's by.
const HIGHEST_PEAK: u64 = 1 << 30;
/// A core needs one for each variant and each set of limits.
const WAITING_PER_CORE: usize = 4;

/// The containers that wait for a further step, the one that has waited longest first.
#[derive(Default)]
pub(super) struct Waiting(Mutex<Vec<Reused>>);

/// A container whose first process is root's shell, which reads each step's command from its input.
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
    /// Gives nothing, and has logged and left nothing, unless the step passes or the compiler crashes. A second run could hide
    /// a crash that comes only sometimes.
    pub(super) fn run_in_reused(
        &self,
        host: &Host,
        container: &Container,
        outputs: &Path,
        log: &mut dyn FnMut(&[u8]),
    ) -> Result<Option<Exit>, SandboxError> {
        host.check_interrupt()?;
        if !self.can_reuse(host, container)? {
            return Ok(None);
        }
        let Parts { lasting, own, sources } = Parts::of(container);
        let stage = Stage::lay_out(host, &own, self.user())?;
        let lend =
            |(original, target): &(PathBuf, String)| self.copies.lend(host, original, &stage.locate(target.as_ref()));
        let Ok(copies) = sources.iter().map(lend).collect::<Result<Vec<_>, _>>() else { return Ok(None) };
        let mut instructions = Counters::new(container, &stage)?;
        let mut reused = self.reused_for(host, &lasting)?;
        // It comes later, and so is removed before the folders that it has mounted.
        let created = Created::of(self, host, reused.id.clone());

        stage.hand_over(&reused.stage)?;
        let started = Instant::now();
        let exit_code = host.wait(instructions.during(reused.run(container, self.user())))?;
        let seconds = started.elapsed().as_secs_f64();
        let Some(exit_code) = exit_code else { return Ok(None) };
        // The step may have taken away our right to move its files.
        if !reused.stage.has_its_modes() || reused.stage.hand_over(&stage).is_err() {
            return Ok(None);
        }
        let are_unchanged = copies.into_iter().zip(&sources).fold(true, |others, (copy, (_, target))| {
            stage.left_at(target).is_some_and(|folder| self.copies.take_back(copy, &folder)) && others
        });

        let (cgroup, facts) = (Cgroup::of(&stage), stage.read_facts(REPORT));
        let text = stage.left_at(LOG).and_then(|log| read_left(&log)).filter(|text| (text.len() as u64) < MOST_TEXT);
        let is_within_limits = stage.has_ended()
            && !cgroup.has_killed()
            && !cgroup.has_refused_a_process()
            && stage.disk_usage() <= container.limits.disk;
        let counts = exit_code == 0 || (facts.contains_key(CRASHED) && host.store.free_space()? >= FULL_DISK);
        let (Some(text), true) = (text, counts && is_within_limits && are_unchanged) else { return Ok(None) };
        let before = std::mem::replace(&mut reused.cpu_seconds, cgroup.cpu_seconds().unwrap_or_default());
        let cpu_seconds = cgroup.cpu_seconds().map(|all| (all - before).max(0.0));
        let usage = Usage { seconds, cpu_seconds, peak_memory: cgroup.peak() };
        if !stage.take_outputs(container, outputs)? {
            return Ok(None);
        }
        log(text.as_bytes());

        if exit_code == 0 && usage.peak_memory.is_none_or(|peak| peak <= HIGHEST_PEAK) {
            created.keep();
            if let Some(oldest) = self.waiting.add(reused, WAITING_PER_CORE * self.machine().cores) {
                self.remove(host, &oldest.id);
            }
        }
        Ok(Some(Exit {
            ending: Ending { exit_code, ..Ending::default() },
            usage,
            facts,
            instructions: instructions.finish(),
        }))
    }

    /// It takes a first process that is root, a step that is not, and no writable folder that cannot be emptied.
    fn can_reuse(&self, host: &Host, container: &Container) -> Result<bool, SandboxError> {
        let is_fit = container.is_reusable && container.limits.display != Some(true) && self.user().uid != 0;
        let has_mount_to_empty = container.inputs.iter().any(|input| is_temporary(input.target()));
        Ok(is_fit
            && !has_mount_to_empty
            && self.starts_as_root(host, container)?
            && !self.image_facts(host, &container.image)?.has_volumes)
    }

    fn reused_for(&self, host: &Host, lasting: &Container) -> Result<Reused, SandboxError> {
        let kind = Key::of("reused container").with(lasting).finish();
        if let Some(reused) = self.waiting.take(kind) {
            return Ok(reused);
        }
        let mut stage = Stage::lay_out(host, lasting, self.user())?;
        stage.protect_what_stays();
        let created = self.create_for_many_steps(host, lasting, &stage)?;
        let shell = host.wait(self.start(&created.id, Keyboard::Pipe))??;
        Ok(Reused { id: created.keep(), kind, stage, shell, cpu_seconds: 0.0 })
    }

    pub(super) fn remove_all_waiting(&self, host: &Host) {
        let all = std::mem::take(&mut *self.waiting.all());
        all.iter().for_each(|reused| self.remove(host, &reused.id));
        self.copies.clear();
    }
}

impl Reused {
    /// The exit code of the command of `container`, if that came to its end and has left nothing outside its folders.
    async fn run(&mut self, container: &Container, user: User) -> Option<i64> {
        let (Self { shell, stage, .. }, limits) = (self, container.limits);
        let command = async {
            let folder = shlex::try_quote(&container.workdir).ok()?;
            let script = format!("cd {folder} && exec >{LOG} 2>&1 || exit\n{SUPERVISE}");
            let supervisor = ["sh", "-c", &script, "pkgeval"].map(String::from);
            let words = [&as_user(user)[..], &supervisor, &container.command].concat();
            let words = shlex::try_join(words.iter().map(String::as_str)).ok()?;
            shell.input.write_all(format!("{words} </dev/null >/dev/null 2>&1\n{AFTER_STEP}").as_bytes()).await.ok()?;
            shell.input.flush().await.ok()?;
            shell.output.next().await?.ok()?.to_string().strip_suffix('\n')?.parse().ok()
        };
        tokio::select! {
            answer = command => answer,
            () = tokio::time::sleep(LONGEST_STEP.min(limits.time).min(limits.idle)) => None,
            () = outgrows(stage, limits.disk) => None,
        }
    }
}

/// A step's container, taken apart.
struct Parts {
    /// What a reused container keeps for all its steps.
    lasting: Container,
    /// What this one brings, with an empty folder for each of the `sources`.
    own: Container,
    /// Its read-only folders, each with its place in the container.
    sources: Vec<(PathBuf, String)>,
}

impl Parts {
    fn of(container: &Container) -> Self {
        let (mut own, mut lasting, mut sources) = (Vec::new(), Vec::new(), Vec::new());
        let is_own = |target: &str| Path::new(target).starts_with(SCRATCH);
        for input in container.inputs.iter().cloned() {
            match input {
                Input::ReadOnly { host, target } if is_own(&target) => {
                    own.push(Input::Folder { target: target.clone() });
                    sources.push((host, target));
                }
                Input::Copy { ref target, .. } | Input::Text { ref target, .. } | Input::Folder { ref target }
                    if is_own(target) =>
                {
                    own.push(input);
                }
                _ => lasting.push(input),
            }
        }
        let (command, workdir) = (vec!["/bin/sh".to_owned()], "/".to_owned());
        let lasting = Container { command, workdir, inputs: lasting, outputs: Vec::new(), ..container.clone() };
        Self { lasting, own: Container { inputs: own, ..container.clone() }, sources }
    }
}
