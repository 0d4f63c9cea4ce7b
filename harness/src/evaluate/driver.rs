//! The one place where judges meet the scheduler.

use std::io;
use std::time::Duration;

use crate::config::Config;
use crate::fault::Fault;
use crate::host::{Event, Host, Interrupted};
use crate::judge::Judge;
use crate::plan::{Ended, Graph, StepId, Steps};
use crate::schedule::{Executor, Scheduler, StepEvent};

/// Runs the steps that a judge wants, and hands it their ends, until it has a verdict.
pub struct Driver<'a> {
    pub host: &'a Host,
    pub steps: Steps,
    scheduler: Scheduler<'a>,
    /// Whether to say nothing of single steps, for a caller that has progress of its own to show.
    pub is_quiet: bool,
    /// The time at which it stops whatever is running.
    pub deadline: Option<Duration>,
    /// Whether it ignores what earlier runs stored.
    pub fresh: bool,
    /// For the judge at hand: how many of the steps that it has waited for have ended.
    pub done: usize,
}

/// What a caller answers when the driver is about to wait.
pub enum Watch {
    /// It is asked again after the next event, or at the time `until`.
    GoOn {
        until: Option<Duration>,
    },
    Stop,
}

impl<'a> Driver<'a> {
    /// `fresh` ignores what earlier runs stored.
    pub fn new(host: &'a Host, executor: impl Executor + 'a, graph: Graph, fresh: bool) -> Self {
        let scheduler = Scheduler::new(host, Box::new(executor), fresh);
        Self { host, steps: Steps::new(graph), scheduler, is_quiet: false, deadline: None, fresh, done: 0 }
    }

    /// By the executor's clock.
    pub fn now(&self) -> Duration {
        self.scheduler.now()
    }

    pub fn is_out_of_time(&self) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= self.now())
    }

    /// Whether no step is running or waiting.
    pub fn is_idle(&self) -> bool {
        self.scheduler.steps_left() == 0
    }

    /// How many steps with the usual limits run at once.
    pub fn jobs(&self, config: &Config) -> usize {
        (self.scheduler.cores() / config.limits.cpus as usize).max(1)
    }

    pub fn expected_seconds(&self, step: StepId) -> f64 {
        self.scheduler.expected_seconds(&self.steps.graph[step])
    }

    /// Of the wanted steps that have not started, added up.
    pub fn waiting_seconds(&self) -> f64 {
        self.scheduler.waiting_seconds()
    }

    /// Ends those of `steps`, and of what they need, that the store has.
    pub fn look_up(&mut self, steps: Vec<StepId>) -> io::Result<()> {
        self.scheduler.look_up(&mut self.steps, steps)
    }

    /// `title` names the work in lines of progress.
    pub fn run<J: Judge>(&mut self, title: &str, mut judge: J) -> Result<J::Verdict, Fault> {
        Ok(self
            .run_watched(title, &mut judge, |_, _| Ok(false), |_, _| Watch::GoOn { until: None })?
            .ok_or(Interrupted)?)
    }

    /// There is no verdict after an interrupt, at the deadline, or if `watch` stops it. Nothing is left running in any
    /// case. `use_core` is called while a core is free, and says whether it has given the judge more to do.
    pub fn run_watched<J: Judge>(
        &mut self,
        title: &str,
        judge: &mut J,
        use_core: impl FnMut(&mut J, &mut Self) -> Result<bool, Fault>,
        watch: impl FnMut(&mut J, &Self) -> Watch,
    ) -> Result<Option<J::Verdict>, Fault> {
        self.done = 0;
        let verdict = self.run_to_verdict(title, judge, use_core, watch);
        for step in self.steps.withdraw_requests() {
            self.scheduler.cancel(&self.steps, step);
        }
        while self.scheduler.next_event(&mut self.steps, None)?.is_some() {}
        self.steps.take_newly_ended();
        self.tell(Event::Done);
        self.scheduler.save_costs();
        verdict
    }

    fn run_to_verdict<J: Judge>(
        &mut self,
        title: &str,
        judge: &mut J,
        mut use_core: impl FnMut(&mut J, &mut Self) -> Result<bool, Fault>,
        mut watch: impl FnMut(&mut J, &Self) -> Watch,
    ) -> Result<Option<J::Verdict>, Fault> {
        // How many steps the store has ended, until that is announced.
        let mut reused = Some(0);
        loop {
            let ended = self.steps.take_newly_ended();
            reused = reused.map(|count| count + ended.len());
            let verdict = judge.advance(&ended, &mut self.steps);
            if verdict.is_none() && self.steps.has_requests() {
                let requests = self.steps.take_requests();
                self.scheduler.submit(&mut self.steps, &requests.run)?;
                self.scheduler.look_up(&mut self.steps, requests.look_up)?;
                continue;
            }
            let can_start = verdict.is_none() && !self.is_out_of_time() && !self.host.is_interrupted();
            if can_start && self.scheduler.has_free_core() && use_core(judge, self)? {
                continue;
            }
            let steps = self.scheduler.steps_left();
            if let Some(reused) = reused.take().filter(|reused| reused + steps > 0) {
                self.tell(Event::Steps { title, steps, reused });
            }
            if verdict.is_some() || self.is_out_of_time() || steps == 0 && self.host.is_interrupted() {
                return Ok(verdict);
            }
            let Watch::GoOn { until } = watch(judge, self) else { return Ok(None) };
            if steps == 0 {
                self.scheduler.sleep_until(until.expect("a judge without a verdict waits for a step, or for a time"));
            } else if !self.wait(until.into_iter().chain(self.deadline).min())? && self.host.is_interrupted() {
                return Ok(None);
            }
        }
    }

    /// Waits for a step to end or for a core to be free. Says whether any step has ended.
    fn wait(&mut self, until: Option<Duration>) -> io::Result<bool> {
        let before = self.done;
        // The steps that end at once with another are told of before the judge adds any.
        while self.done == before || self.scheduler.has_events() {
            match self.scheduler.next_event(&mut self.steps, until)? {
                Some(StepEvent::Started(step)) => {
                    self.tell(Event::StepStarted { label: &self.steps.graph[step].label() });
                    if self.scheduler.has_free_core() && !self.scheduler.has_events() {
                        break;
                    }
                }
                Some(StepEvent::Ended(step)) => {
                    self.done += 1;
                    self.tell_of_end(step);
                }
                Some(StepEvent::CoreIsFree) | None => break,
            }
        }
        Ok(self.done > before)
    }

    fn tell_of_end(&self, step: StepId) {
        let seconds = match self.steps.get(step) {
            Some(Ended::Ran { entry, reused: false, .. }) => Some(entry.record.usage.seconds),
            _ => None,
        };
        let time_left = self.deadline.map(|deadline| deadline.saturating_sub(self.now()).as_secs_f64());
        self.tell(Event::StepEnded {
            label: &self.steps.graph[step].label(),
            outcome: &self.steps.outcome(step),
            seconds,
            done: self.done,
            steps: self.done + self.scheduler.steps_left(),
            seconds_left: time_left.or_else(|| self.scheduler.seconds_left()),
        });
    }

    fn tell(&self, event: Event<'_>) {
        if !self.is_quiet {
            self.host.tell(event);
        }
    }
}
