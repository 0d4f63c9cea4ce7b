//! Decides which step starts when. Steps can be submitted and cancelled at any time.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::execute::Execution;
use super::executor::Report;
use super::queue::Queue;
use super::remote::{Answer, Questions};
use super::speed::Speed;
use super::time_left::TimeLeft;
use super::{Costs, Executor, Reuse};
use crate::fault::with_causes;
use crate::host::{Event, Host};
use crate::plan::{Ended, Priority, Record, Step, StepId, Steps};
use crate::sandbox::{Capacity, SandboxError};
use crate::store::{Claim, Cost, Entry, StepCosts};

/// After this many harness errors in a row the machine is broken, and further steps would only
/// take their time to fail as well.
const GIVE_UP_AFTER: usize = 8;
/// An engine under load drops a request now and then.
const TRIES: u64 = 3;

/// What has happened to the steps that the store did not have when they were submitted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StepEvent {
    Started(StepId),
    /// One has given up its cores, and no step is ready for them.
    CoreIsFree,
    Ended(StepId),
}

/// A step that has its cores, if only to ask the remote before it starts.
struct Running {
    reserved: Capacity,
    since: Duration,
    is_alone: bool,
    /// Whether it has given up its cores.
    is_winding_up: bool,
}

/// Runs the submitted steps, and records their ends in the [`Steps`] that it is handed.
pub struct Scheduler<'a> {
    host: &'a Host,
    executor: Box<dyn Executor + 'a>,
    reuse: Reuse<'a>,
    room: Capacity,
    costs: Costs,
    speed: Speed,
    time_left: TimeLeft,
    /// The costs that the store's history does not have yet.
    measured: StepCosts,
    queue: Queue,
    questions: Questions,
    running: HashMap<StepId, Running>,
    /// The steps that are to be tried again, each with its time.
    delayed: BTreeSet<(Duration, StepId)>,
    tries: HashMap<StepId, u64>,
    errors_in_a_row: Vec<Arc<str>>,
    /// The steps whose ends have not been reported yet.
    unreported: VecDeque<StepId>,
}

impl<'a> Scheduler<'a> {
    pub fn new(host: &'a Host, executor: Box<dyn Executor + 'a>, fresh: bool) -> Self {
        let machine = executor.capacity();
        Self {
            host,
            executor,
            reuse: Reuse { store: &host.store, fresh },
            room: Capacity { cores: host.jobs.unwrap_or(machine.cores), memory: machine.memory_for_steps() },
            costs: Costs::recorded(host),
            speed: Speed::default(),
            time_left: TimeLeft::default(),
            measured: StepCosts::new(),
            queue: Queue::default(),
            questions: Questions::new(&host.store, fresh),
            running: HashMap::new(),
            delayed: BTreeSet::new(),
            tries: HashMap::new(),
            errors_in_a_row: Vec::new(),
            unreported: VecDeque::new(),
        }
    }

    /// Adds steps and all that they need. Those that take no container end at once.
    pub fn submit(&mut self, steps: &mut Steps, requests: &[(StepId, Priority)]) -> io::Result<()> {
        let targets = requests.iter().map(|&(step, _)| step);
        self.questions.fetch_verdicts(self.host, steps, targets.clone());
        let new = self.reuse.steps_to_run(steps, targets, |step| self.queue.contains(step))?;
        new.iter().for_each(|&step| self.time_left.add(&self.costs, &steps.graph[step]));
        for step in self.queue.add(steps, &self.costs, &new, requests) {
            // One that was cancelled a moment ago starts again when it has stopped.
            if !self.running.contains_key(&step) {
                self.release(steps, step);
            }
        }
        Ok(())
    }

    /// Ends those of `targets` that take no container, and submits nothing.
    pub fn look_up(&mut self, steps: &mut Steps, targets: Vec<StepId>) -> io::Result<()> {
        self.questions.fetch_verdicts(self.host, steps, targets.iter().copied());
        self.reuse.steps_to_run(steps, targets, |step| self.queue.contains(step)).map(drop)
    }

    /// Withdraws `step`, and what only it needs. Whatever of that is running is stopped.
    pub fn cancel(&mut self, steps: &Steps, step: StepId) {
        for step in self.queue.withdraw(steps, step) {
            self.time_left.remove(&self.costs, &steps.graph[step]);
            self.delayed.retain(|&(_, delayed)| delayed != step);
            self.executor.stop(step);
        }
    }

    /// Starts what fits, and waits for something to happen. `None` means that the time `until` has come, or that
    /// nothing is running and nothing can start. After an interrupt nothing starts, and stopped steps have no end.
    pub fn next_event(&mut self, steps: &mut Steps, until: Option<Duration>) -> io::Result<Option<StepEvent>> {
        loop {
            if self.unreported.is_empty() && !self.host.is_interrupted() {
                self.start_fetches(steps);
                if let Some(step) = self.start_one(steps)? {
                    return Ok(Some(StepEvent::Started(step)));
                }
            }
            if let Some(step) = self.unreported.pop_front() {
                return Ok(Some(StepEvent::Ended(step)));
            }
            let retry = self.delayed.first().map(|&(time, _)| time);
            let is_idle = !self.is_busy() && (retry.is_none() || self.host.is_interrupted());
            if is_idle || until.is_some_and(|until| until <= self.now()) {
                return Ok(None);
            }
            match self.executor.wait(until.into_iter().chain(retry).min()) {
                Some((step, Report::WindingUp)) => {
                    let is_useful = !self.queue.holds_up_the_next(step);
                    self.running.entry(step).and_modify(|running| running.is_winding_up = is_useful);
                    if self.has_free_core() {
                        return Ok(Some(StepEvent::CoreIsFree));
                    }
                }
                Some((step, Report::Ended(result))) => self.take_result(steps, step, *result)?,
                Some((step, Report::Answered(answer))) => {
                    if let Some(event) = self.take_answer(steps, step, answer)? {
                        return Ok(Some(event));
                    }
                }
                None => {}
            }
            while let Some(&(_, step)) = self.delayed.first().filter(|(time, _)| *time <= self.now()) {
                self.delayed.pop_first();
                self.release(steps, step);
            }
        }
    }

    /// Lets the time pass while there is no step.
    pub fn sleep_until(&mut self, time: Duration) {
        self.executor.wait(Some(time));
    }

    /// Whether the next event takes no waiting and starts nothing.
    pub fn has_events(&self) -> bool {
        !self.unreported.is_empty()
    }

    pub fn now(&self) -> Duration {
        self.executor.now()
    }

    /// How many submitted steps have not been reported as ended.
    pub fn steps_left(&self) -> usize {
        self.queue.len() + self.unreported.len()
    }

    pub fn seconds_left(&self) -> Option<f64> {
        self.time_left.seconds(self.room.cores)
    }

    pub fn cores(&self) -> usize {
        self.room.cores
    }

    /// Whether a further step would start at once.
    pub fn has_free_core(&self) -> bool {
        !self.queue.has_ready() && self.has_room_for(Capacity { cores: 1, memory: 0 })
    }

    /// The wall time to expect of `step`, by its record and by this run so far.
    pub fn expected_seconds(&self, step: &Step) -> f64 {
        self.speed.seconds(&self.costs, step)
    }

    /// The recorded times of the submitted steps that have not started, added up.
    pub fn waiting_seconds(&self) -> f64 {
        self.queue.waiting_seconds()
    }

    /// Adds what steps have cost to the store's history. A run is worth more than that, so a failure only warns.
    pub fn save_costs(&mut self) {
        if let Err(error) = self.host.store.add_costs(&std::mem::take(&mut self.measured)) {
            self.host.tell(Event::Warning(&format!("the times of these steps are not recorded: {error}")));
        }
    }

    fn is_busy(&self) -> bool {
        !self.running.is_empty() || self.questions.is_fetching()
    }

    /// For a step that the local store does not have: it is fetched, or else it can start.
    fn release(&mut self, steps: &Steps, step: StepId) {
        if self.queue.rank_if_free(step).is_some_and(|rank| !self.questions.fetch_ahead(steps, step, rank)) {
            self.queue.make_ready(step);
        }
    }

    fn start_fetches(&mut self, steps: &Steps) {
        let is_waiting = |step| self.queue.rank_if_free(step).is_some() && !self.running.contains_key(&step);
        while let Some((step, question)) = self.questions.next_fetch(steps, is_waiting) {
            self.executor.ask(step, question);
        }
    }

    /// Gives their cores to steps, until one starts at once.
    fn start_one(&mut self, steps: &mut Steps) -> io::Result<Option<StepId>> {
        while let Some((id, priority)) = self.queue.first_ready(self.room.cores) {
            let (step, is_alone) = (&steps.graph[id], priority == Priority::Alone);
            let cores = if is_alone { self.room.cores } else { step.limits.cpus as usize };
            let needs = Capacity { cores, memory: self.costs.memory(step) };
            // Nothing overtakes a step that does not fit, or large steps would wait forever.
            if is_alone && self.is_busy() || !self.running.is_empty() && !self.has_room_for(needs) {
                break;
            }
            self.queue.take(id);
            if let Some(error) = self.errors_in_a_row.get(GIVE_UP_AFTER - 1) {
                let message = format!("not run after repeated errors: {error}");
                return self.end(steps, id, Ended::Error(message.into())).map(|()| None);
            }
            self.running.insert(id, Running { reserved: needs, since: self.now(), is_alone, is_winding_up: false });
            match self.questions.before_start(steps, id) {
                Some(question) => self.executor.ask(id, question),
                None => return Ok(Some(self.start(steps, id, None))),
            }
        }
        Ok(None)
    }

    fn start(&mut self, steps: &Steps, step: StepId, claim: Option<Claim>) -> StepId {
        self.executor.start(step, Execution::new(steps, step, self.questions.sharing(steps, step), claim));
        step
    }

    fn take_answer(&mut self, steps: &mut Steps, step: StepId, answer: Answer) -> io::Result<Option<StepEvent>> {
        let (wait, reservation) = (self.questions.note_answer(step, &answer), self.running.remove(&step));
        if self.queue.rank_if_free(step).is_none() || self.host.is_interrupted() {
            return Ok(None);
        }
        if let Some(wait) = wait {
            self.delayed.insert((self.now() + wait, step));
        } else if matches!(answer, Answer::Fetched) && self.reuse.try_to_end(steps, step)? {
            self.report_end(steps, step)?;
            return Ok(None);
        } else if let Some(running) = reservation {
            self.running.insert(step, Running { since: self.now(), ..running });
            let claim = if let Answer::Absent(claim) = answer { claim } else { None };
            return Ok(Some(StepEvent::Started(self.start(steps, step, claim))));
        } else {
            self.queue.make_ready(step);
        }
        Ok(self.has_free_core().then_some(StepEvent::CoreIsFree))
    }

    fn has_room_for(&self, needs: Capacity) -> bool {
        let busy = self.running.values().filter(|running| running.is_alone || !running.is_winding_up);
        let cores: usize = busy.map(|running| running.reserved.cores).sum();
        let memory: u64 = self.running.values().map(|running| running.reserved.memory).sum();
        cores + needs.cores <= self.room.cores && memory + needs.memory <= self.room.memory
    }

    fn take_result(
        &mut self,
        steps: &mut Steps,
        id: StepId,
        result: Result<Entry<Record>, SandboxError>,
    ) -> io::Result<()> {
        let (step, Some(running)) = (&steps.graph[id], self.running.remove(&id)) else { return Ok(()) };
        let seconds = (self.now() - running.since).as_secs_f64();
        let error = match result {
            Ok(entry) => {
                self.errors_in_a_row.clear();
                let share = (running.reserved.cores as f64 / self.room.cores as f64).min(1.0);
                self.time_left.measure(&self.costs, step, seconds * share);
                let passed = entry.record.finding.outcome.failure().is_none();
                if passed {
                    self.speed.measure(&self.costs, step, seconds);
                }
                if step.rerun.is_none() {
                    let usage = entry.record.usage;
                    let cost = Cost { seconds: usage.seconds, memory: usage.peak_memory };
                    self.measured.insert(step.title(), self.costs.learn(step, cost, passed));
                }
                return self.end(steps, id, Ended::Ran { entry: Arc::new(entry), reused: false, is_doubtful: false });
            }
            Err(error) => error,
        };
        if matches!(error, SandboxError::Interrupted(_)) || self.host.is_interrupted() || !self.queue.contains(id) {
            // The next run must not expect it to end sooner.
            if step.rerun.is_none() && seconds > self.costs.seconds(step) {
                self.measured.insert(step.title(), self.costs.learn(step, Cost { seconds, memory: None }, false));
            }
            self.queue.make_ready(id);
            return Ok(());
        }
        let tries = *self.tries.entry(id).and_modify(|tries| *tries += 1).or_insert(1);
        let message: Arc<str> = with_causes(&error).into();
        if error.is_transient() && tries < TRIES {
            tracing::warn!("trying {} again: {message}", step.label());
            self.delayed.insert((self.now() + Duration::from_secs(tries), id));
            return Ok(());
        }
        // A log that pkgeval cannot read says nothing of the machine, nor of the next package.
        if !matches!(error, SandboxError::Panicked) {
            self.errors_in_a_row.push(Arc::clone(&message));
        }
        self.end(steps, id, Ended::Error(message))
    }

    fn end(&mut self, steps: &mut Steps, step: StepId, ended: Ended) -> io::Result<()> {
        steps.end(step, ended);
        self.report_end(steps, step)
    }

    /// Also frees the steps that waited for `step`, which may end at once too.
    fn report_end(&mut self, steps: &mut Steps, step: StepId) -> io::Result<()> {
        let mut ended = vec![step];
        while let Some(step) = ended.pop() {
            if self.queue.contains(step) {
                self.time_left.remove(&self.costs, &steps.graph[step]);
                self.unreported.push_back(step);
            }
            for dependent in self.queue.remove_ended(step) {
                match self.reuse.try_to_end(steps, dependent)? {
                    true => ended.push(dependent),
                    false => self.release(steps, dependent),
                }
            }
        }
        Ok(())
    }
}
