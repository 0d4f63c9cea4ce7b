//! The one place where judges meet the scheduler.

use std::io;
use std::time::Duration;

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
        Self { host, steps: Steps::new(graph), scheduler, is_quiet: false, done: 0 }
    }

    /// By the executor's clock.
    pub fn now(&self) -> Duration {
        self.scheduler.now()
    }

    /// `title` names the work in lines of progress.
    pub fn run<J: Judge>(&mut self, title: &str, mut judge: J) -> Result<J::Verdict, Fault> {
        Ok(self.run_watched(title, &mut judge, |_, _| Watch::GoOn { until: None })?.ok_or(Interrupted)?)
    }

    /// There is no verdict after an interrupt, or if `watch` stops it. Nothing is left running in any case.
    pub fn run_watched<J: Judge>(
        &mut self,
        title: &str,
        judge: &mut J,
        watch: impl FnMut(&mut J, &Self) -> Watch,
    ) -> io::Result<Option<J::Verdict>> {
        self.done = 0;
        let verdict = self.run_to_verdict(title, judge, watch);
        for step in self.steps.withdraw_requests() {
            self.scheduler.cancel(&self.steps, step);
        }
        while self.scheduler.next_event(&mut self.steps, None)?.is_some() {}
        self.steps.take_newly_ended();
        self.tell(Event::Done);
        self.scheduler.save_costs().and(verdict)
    }

    fn run_to_verdict<J: Judge>(
        &mut self,
        title: &str,
        judge: &mut J,
        mut watch: impl FnMut(&mut J, &Self) -> Watch,
    ) -> io::Result<Option<J::Verdict>> {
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
            let steps = self.scheduler.steps_left();
            if let Some(reused) = reused.take().filter(|reused| reused + steps > 0) {
                self.tell(Event::Steps { title, steps, reused });
            }
            if verdict.is_some() {
                return Ok(verdict);
            }
            assert!(steps > 0, "a judge without a verdict waits for a step");
            let Watch::GoOn { until } = watch(judge, self) else { return Ok(None) };
            if !self.wait(until)? && self.host.is_interrupted() {
                return Ok(None);
            }
        }
    }

    /// Says whether any step has ended.
    fn wait(&mut self, until: Option<Duration>) -> io::Result<bool> {
        let before = self.done;
        // The steps that end at once with another are told of before the judge adds any.
        while self.done == before || self.scheduler.has_events() {
            match self.scheduler.next_event(&mut self.steps, until)? {
                Some(StepEvent::Started(step)) => {
                    self.tell(Event::StepStarted { label: &self.steps.graph[step].label() });
                }
                Some(StepEvent::Ended(step)) => {
                    self.done += 1;
                    self.tell_of_end(step);
                }
                None => break,
            }
        }
        Ok(self.done > before)
    }

    fn tell_of_end(&self, step: StepId) {
        let seconds = match self.steps.get(step) {
            Some(Ended::Ran { entry, reused: false, .. }) => Some(entry.record.usage.seconds),
            _ => None,
        };
        self.tell(Event::StepEnded {
            label: &self.steps.graph[step].label(),
            outcome: &self.steps.outcome(step),
            seconds,
            done: self.done,
            steps: self.done + self.scheduler.steps_left(),
            seconds_left: self.scheduler.seconds_left(),
        });
    }

    fn tell(&self, event: Event<'_>) {
        if !self.is_quiet {
            self.host.tell(event);
        }
    }
}
