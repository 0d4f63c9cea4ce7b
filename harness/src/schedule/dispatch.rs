//! Decides which step starts when.

use std::collections::{BinaryHeap, HashMap};
use std::io;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Instant;

use super::execute::{Execution, News, work};
use super::{Costs, Ended, Ledger};
use crate::fault::with_causes;
use crate::host::{Event, Host};
use crate::plan::{Graph, StepId};
use crate::sandbox::{Capacity, Sandbox, SandboxError};
use crate::store::{Cost, History};

/// After this many harness errors in a row the machine is broken, and further steps would only
/// take their time to fail as well.
const GIVE_UP_AFTER: usize = 8;

pub struct Scheduler<'a> {
    pub host: &'a Host,
    sandbox: &'a dyn Sandbox,
    costs: Costs,
    pub ledger: Ledger,
    /// Whether to say nothing of single steps, for a caller that has progress of its own to show.
    pub quiet: bool,
}

/// The steps of one call that have not ended.
struct Batch {
    /// Longest path first, in milliseconds.
    ready: BinaryHeap<(u64, StepId)>,
    priority: HashMap<StepId, f64>,
    /// Whether each step has the machine to itself.
    in_turn: bool,
    unmet: HashMap<StepId, usize>,
    dependents: HashMap<StepId, Vec<StepId>>,
    size: usize,
    done: usize,
    started: Instant,
    /// Expected seconds, of the steps that ran and of those to come.
    work_done: f64,
    work_left: f64,
}

impl<'a> Scheduler<'a> {
    pub fn new(host: &'a Host, sandbox: &'a dyn Sandbox, fresh: bool) -> Self {
        Self { host, sandbox, costs: Costs::new(host.store.history()), ledger: Ledger::new(fresh), quiet: false }
    }

    fn tell(&self, event: Event<'_>) {
        if !self.quiet {
            self.host.tell(event);
        }
    }

    /// Runs `targets` and all that they need. After an interrupt some are left without an end.
    pub fn run(&mut self, graph: &Graph, title: &str, targets: &[StepId]) -> io::Result<()> {
        self.run_batch(graph, title, targets, false)
    }

    /// As [`Self::run`], but one step at a time, in the order in which the graph got them.
    pub fn run_in_turn(&mut self, graph: &Graph, title: &str, targets: &[StepId]) -> io::Result<()> {
        self.run_batch(graph, title, targets, true)
    }

    fn run_batch(&mut self, graph: &Graph, title: &str, targets: &[StepId], in_turn: bool) -> io::Result<()> {
        let known = self.ledger.all().count();
        let steps = self.ledger.reuse(graph, &self.host.store, targets)?;
        let reused = self.ledger.all().count() - known;
        if steps.len() + reused == 0 {
            return Ok(());
        }
        self.tell(Event::Batch { title, steps: steps.len(), reused });
        let mut batch = self.batch(graph, &steps, in_turn);
        let mut history = History::new();
        let result = self.dispatch(graph, &mut batch, &mut history);
        self.tell(Event::Done);
        result.and(self.host.store.add_history(history))
    }

    fn batch(&self, graph: &Graph, steps: &[StepId], in_turn: bool) -> Batch {
        let mut batch = Batch {
            ready: BinaryHeap::new(),
            priority: match in_turn {
                true => steps.iter().map(|&step| (step, (graph.len() - step.0) as f64)).collect(),
                false => self.costs.path_lengths(graph, steps),
            },
            in_turn,
            unmet: HashMap::new(),
            dependents: HashMap::new(),
            size: steps.len(),
            done: 0,
            started: Instant::now(),
            work_done: 0.0,
            work_left: steps.iter().map(|&step| self.costs.seconds(&graph[step])).sum(),
        };
        for &step in steps {
            for need in graph[step].needs.iter().filter(|need| self.ledger.get(need.step).is_none()) {
                *batch.unmet.entry(step).or_default() += 1;
                batch.dependents.entry(need.step).or_default().push(step);
            }
            if !batch.unmet.contains_key(&step) {
                batch.enqueue(step);
            }
        }
        batch
    }

    fn dispatch(&mut self, graph: &Graph, batch: &mut Batch, history: &mut History) -> io::Result<()> {
        let (host, sandbox) = (self.host, self.sandbox);
        let machine = sandbox.capacity();
        let cores = if batch.in_turn { 1 } else { host.jobs.unwrap_or(machine.cores) };
        let room = Capacity { cores, memory: machine.memory_for_steps() };
        let mut running: HashMap<StepId, Capacity> = HashMap::new();
        let mut errors_in_a_row = Vec::new();
        let ((sender, receiver), (orders, inbox)) = (mpsc::channel(), mpsc::channel());
        let inbox = Mutex::new(inbox);
        std::thread::scope(|scope| {
            // The workers end when `orders` is dropped.
            let (orders, mut workers) = (orders, 0);
            loop {
                while let Some(&(_, id)) = batch.ready.peek().filter(|_| !host.is_interrupted()) {
                    let step = &graph[id];
                    let claim = Capacity { cores: step.limits.cpus as usize, memory: self.costs.memory(step) };
                    // Nothing overtakes a step that does not fit, or large steps would wait forever.
                    if !running.is_empty() && !fits(running.values().chain([&claim]), room) {
                        break;
                    }
                    batch.ready.pop();
                    if let Some(error) = errors_in_a_row.get(GIVE_UP_AFTER - 1) {
                        self.ledger.end(id, Ended::Error(format!("not run after repeated errors: {error}").into()));
                        self.advance(graph, batch, id)?;
                        continue;
                    }
                    running.insert(id, claim);
                    self.tell(Event::StepStarted { label: &step.label() });
                    let (inputs, made_from) = (self.ledger.inputs(graph, id), self.ledger.made_from(graph, id));
                    orders.send((id, Execution { host, sandbox, graph, step, inputs, made_from })).ok();
                    if workers < running.len() {
                        workers += 1;
                        scope.spawn(|| work(&inbox, &sender));
                    }
                }
                let Some((id, news)) = (!running.is_empty()).then(|| receiver.recv().ok()).flatten() else {
                    return Ok(());
                };
                let News::Ended(result) = news else {
                    if !batch.in_turn && !batch.holds_up_the_next(id) {
                        running.entry(id).and_modify(|claim| claim.cores = 0);
                    }
                    continue;
                };
                running.remove(&id);
                let ended = match *result {
                    Ok(entry) => {
                        errors_in_a_row.clear();
                        if graph[id].rerun.is_none() {
                            let usage = entry.record.usage;
                            let cost = Cost { seconds: usage.seconds, memory: usage.peak_memory };
                            let passed = entry.record.finding.outcome.failure().is_none();
                            history.insert(graph[id].title(), self.costs.learn(&graph[id], cost, passed));
                        }
                        Ended::Ran { entry: Arc::new(entry), reused: false }
                    }
                    Err(_) if host.is_interrupted() => continue,
                    Err(error) => {
                        let message: Arc<str> = with_causes(&error).into();
                        // A log that pkgeval cannot read says nothing of the machine, nor of the next package.
                        if !matches!(error, SandboxError::Panicked) {
                            errors_in_a_row.push(Arc::clone(&message));
                        }
                        Ended::Error(message)
                    }
                };
                self.ledger.end(id, ended);
                self.advance(graph, batch, id)?;
            }
        })
    }

    /// Reports a step's end and frees the steps that waited for it, which may end at once too.
    fn advance(&mut self, graph: &Graph, batch: &mut Batch, step: StepId) -> io::Result<()> {
        let mut ended = vec![step];
        while let Some(step) = ended.pop() {
            let expected = self.costs.seconds(&graph[step]);
            let seconds = match self.ledger.get(step) {
                Some(Ended::Ran { entry, reused: false }) => Some(entry.record.usage.seconds),
                _ => None,
            };
            batch.done += 1;
            batch.work_left -= expected;
            batch.work_done += seconds.map_or(0.0, |_| expected);
            // The pace so far corrects for the cores, and for a compiler slower than the recorded one.
            let pace = batch.started.elapsed().as_secs_f64() / batch.work_done.max(expected).max(0.001);
            let (label, outcome) = (&graph[step].label(), &self.ledger.outcome(graph, step));
            let seconds_left = batch.work_left.max(0.0) * pace;
            self.tell(Event::StepEnded { label, outcome, seconds, done: batch.done, steps: batch.size, seconds_left });

            for dependent in batch.dependents.remove(&step).unwrap_or_default() {
                if *batch.unmet.entry(dependent).and_modify(|unmet| *unmet -= 1).or_default() > 0 {
                    continue;
                }
                match self.ledger.settle(graph, &self.host.store, dependent)? {
                    true => ended.push(dependent),
                    false => batch.enqueue(dependent),
                }
            }
        }
        Ok(())
    }
}

impl Batch {
    fn enqueue(&mut self, step: StepId) {
        self.ready.push(self.rank(step));
    }

    fn rank(&self, step: StepId) -> (u64, StepId) {
        ((self.priority[&step] * 1000.0) as u64, step)
    }

    /// Whether a step that waits only for `step` comes before all that are ready.
    fn holds_up_the_next(&self, step: StepId) -> bool {
        let freed = self.dependents.get(&step).into_iter().flatten().filter(|next| self.unmet[next] == 1);
        freed.map(|&next| self.rank(next)).max() > self.ready.peek().copied()
    }
}

fn fits<'a>(claims: impl Iterator<Item = &'a Capacity>, room: Capacity) -> bool {
    let (cores, memory) = claims.fold((0, 0), |(cores, memory), claim| (cores + claim.cores, memory + claim.memory));
    cores <= room.cores && memory <= room.memory
}
