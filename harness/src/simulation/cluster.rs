//! Several machines that share a remote, each with a new store of its own.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::bucket::{Bucket, Link, Traffic};
use super::clock::Clock;
use super::{Does, Simulation, Timeline, Turn, World};
use crate::history::{self, ImportedRun};
use crate::host::{Event, Host, Listener};
use crate::model::Run;
use crate::sandbox::Capacity;
use crate::shard::{self, Part};
use crate::store::{RemoteOptions, StepCosts, Store};

/// How one machine fares.
#[derive(Clone, Copy)]
pub struct Machine {
    /// The factor on the time of every step.
    pub slowness: f64,
    /// In seconds.
    pub starts_at: f64,
    pub dies_at: Option<f64>,
    pub is_read_only: bool,
    /// Whether its engine fails every step.
    pub is_broken: bool,
}

impl Default for Machine {
    fn default() -> Self {
        Self { slowness: 1.0, starts_at: 0.0, dies_at: None, is_read_only: false, is_broken: false }
    }
}

/// A world's packages on machines that share a bucket.
pub struct Cluster<'a> {
    pub world: &'a World,
    pub bucket: Arc<Mutex<Bucket>>,
    pub script: &'a (dyn Fn(&Turn<'_>) -> Does + Sync),
    /// The time of a step whose script gives none.
    pub seconds: &'a (dyn Fn(&Turn<'_>) -> f64 + Sync),
}

/// What came of a run on a cluster.
pub struct ClusterRun {
    /// Or why the shards cannot be merged.
    pub run: Result<Run, String>,
    /// Until the last machine had ended.
    pub seconds: f64,
    /// When each machine had ended.
    pub ends: Vec<f64>,
    /// Of each machine.
    pub timelines: Vec<Arc<Timeline>>,
    pub traffic: Traffic,
}

impl ClusterRun {
    /// The labels of the steps that all machines together have started.
    pub fn started(&self) -> Vec<String> {
        self.timelines.iter().flat_map(|timeline| timeline.started()).collect()
    }
}

/// Hands on the turn, even if a machine panics.
struct Leaving<'a>(&'a Clock, usize);

impl Drop for Leaving<'_> {
    fn drop(&mut self) {
        self.0.leave(self.1);
    }
}

impl<'a> Cluster<'a> {
    pub fn new(world: &'a World, script: &'a (dyn Fn(&Turn<'_>) -> Does + Sync)) -> Self {
        Self { world, bucket: Arc::default(), script, seconds: &|_| 10.0 }
    }

    /// Into the bucket's history. `run` is made from the costs so far.
    pub fn import(&self, run: impl FnOnce(&StepCosts) -> ImportedRun) {
        self.with_host(|host| history::import(host, [|known: &StepCosts| Ok(run(known))]).unwrap());
    }

    /// Several `machines` run as the shards of a new plan.
    pub fn run(&self, machines: &[Machine]) -> ClusterRun {
        let (clock, folder) = (Arc::new(Clock::new(machines.len())), tempfile::tempdir().unwrap());
        let timelines = Vec::from_iter(machines.iter().map(|_| Arc::new(Timeline::default())));
        let outs = Vec::from_iter((0..machines.len()).map(|place| folder.path().join(format!("shard-{place}"))));
        let plan = crate::model::Key::random();
        self.bucket.lock().unwrap().traffic = Traffic::default();
        let mut runs = std::thread::scope(|scope| {
            let threads = machines.iter().enumerate().map(|(place, machine)| {
                let (clock, timeline, out) = (&clock, &timelines[place], &outs[place]);
                scope.spawn(move || {
                    clock.wait_for_turn(place);
                    let _leaving = Leaving(clock, place);
                    clock.sleep_until(place, Duration::from_secs_f64(machine.starts_at));
                    let (store, link) = (tempfile::tempdir().unwrap(), self.link(clock, place, machine.dies_at));
                    let (mut host, interrupt) =
                        connect(store.path(), &link, timeline, !machine.is_read_only).with_own_interrupt();
                    let script = |turn: &Turn<'_>| if machine.is_broken { Does::DiskFull } else { (self.script)(turn) };
                    let (remote, own_link) = (Arc::clone(host.store.remote().unwrap()), link.clone());
                    clock.at_each_tick(place, move || own_link.beside_the_driver(|| remote.renew()).0);
                    host.jobs = Some(self.world.jobs);
                    let mut simulation = Simulation::new(&host, timeline, &script);
                    (simulation.link, simulation.slowness) = (Some(link), machine.slowness);
                    simulation.capacity = Capacity { cores: self.world.jobs, memory: 1 << 50 };
                    simulation.seconds = Box::new(self.seconds);
                    simulation.at_each_time =
                        Box::new(|now| machine.dies_at.filter(|&end| now >= end).map_or((), |_| interrupt.cancel()));
                    let part = (machines.len() > 1).then_some((Part { index: place + 1, count: machines.len() }, plan));
                    let run = self.world.run_into(&host, simulation, out, part);
                    host.store.disconnect();
                    if host.is_interrupted() {
                        std::fs::remove_dir_all(out).unwrap();
                    }
                    (run, clock.now().as_secs_f64())
                })
            });
            Vec::from_iter(Vec::from_iter(threads).into_iter().map(|thread| thread.join().unwrap()))
        });
        let ends = Vec::from_iter(runs.iter().map(|(_, end)| *end));
        let traffic = self.bucket.lock().unwrap().traffic.clone();
        self.bucket.lock().unwrap().epoch += clock.now();
        let run = match machines.len() {
            1 => Ok(runs.remove(0).0),
            _ => self.with_host(|host| {
                shard::merge(host, &outs, &folder.path().join("merged")).map_err(|fault| fault.describe())
            }),
        };
        ClusterRun { run, seconds: clock.now().as_secs_f64(), ends, timelines, traffic }
    }

    /// On a further machine, by itself.
    pub fn with_host<T>(&self, work: impl FnOnce(&Host) -> T) -> T {
        let (store, link) = (tempfile::tempdir().unwrap(), self.link(&Arc::new(Clock::new(1)), 0, None));
        let host = connect(store.path(), &link, &Arc::default(), true);
        let result = work(&host);
        host.store.disconnect();
        result
    }

    fn link(&self, clock: &Arc<Clock>, machine: usize, dies_at: Option<f64>) -> Link {
        let dies_at = dies_at.map_or(Duration::MAX, Duration::from_secs_f64);
        Link { bucket: Arc::clone(&self.bucket), clock: Arc::clone(clock), machine, dies_at, beside: Arc::default() }
    }
}

fn connect(store: &std::path::Path, link: &Link, timeline: &Arc<Timeline>, is_writable: bool) -> Host {
    let host = Host::new(Store::open(store).unwrap(), vec![timeline.clone()]).unwrap();
    let listener = Arc::clone(timeline);
    let warn = Box::new(move |text: &str| listener.on(Event::Warning(text)));
    let options = RemoteOptions { name: "bucket".to_owned(), is_writable, has_threads: false, warn };
    host.store.connect(Box::new(link.clone()), options).unwrap();
    host
}
