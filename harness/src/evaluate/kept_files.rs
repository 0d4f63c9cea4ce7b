//! Bounds the compiled files and the sources that a large run keeps in the store.
//!
//! Each package holds all that its steps need, from when it is planned. Those that are done with let go, the earliest
//! first, and what none holds is dropped. Its steps keep their ends for the report, but the graph forgets them: a
//! later package gets new ones, which are compiled again.

use std::collections::{HashMap, HashSet, VecDeque};
use std::io;

use super::driver::Driver;
use crate::config::Config;
use crate::host::{Event, Host};
use crate::judge::RunJudge;
use crate::model::{Key, Outcome, Status};
use crate::plan::{Ended, Record, StepId, Steps, Target, Work};
use crate::store::{Entry, EntryKind, Store};

/// Without `max_run_size`, a run keeps this much, or half of the free space if that is less.
const USUAL_ROOM: u64 = 50 << 30;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Item {
    Step(StepId),
    Source(Key),
}

#[derive(Default)]
struct Held {
    holders: usize,
    /// In bytes, from when the first of them is done with.
    size: Option<u64>,
}

struct Holder {
    subject: usize,
    /// Those of its rows.
    steps: Vec<StepId>,
    items: HashSet<Item>,
}

/// What the packages of a run hold in the store.
pub struct KeptFiles {
    room: u64,
    /// The sum of the known sizes.
    size: u64,
    held: HashMap<Item, Held>,
    /// The packages that have not been compared, and those that may let go. Any other holds on to the end.
    open: Vec<Holder>,
    done: VecDeque<Holder>,
    /// The keys of the steps that are a package's result, whose records and logs stay.
    results: HashSet<Key>,
    has_warned: bool,
}

impl KeptFiles {
    pub fn new(config: &Config, store: &Store) -> Self {
        let usual = || store.free_space().map_or(USUAL_ROOM, |free| USUAL_ROOM.min(free / 2));
        Self {
            room: config.store.max_run_size.unwrap_or_else(usual),
            size: 0,
            held: HashMap::new(),
            open: Vec::new(),
            done: VecDeque::new(),
            results: HashSet::new(),
            has_warned: false,
        }
    }

    /// For the `targets` that are about to be that `subject` of the judge's.
    pub fn hold(&mut self, subject: usize, targets: &mut [Target], steps: &Steps) {
        let own = Vec::from_iter(targets.iter().flat_map(|target| target.step().into_iter().chain(target.shortcut)));
        self.results.extend(own.iter().map(|&step| steps.graph[step].key));
        let below = own.iter().flat_map(|&step| steps.graph.below(step).into_iter().chain([step]));
        let sources = targets.iter_mut().flat_map(|target| std::mem::take(&mut target.sources));
        let items = HashSet::from_iter(below.map(Item::Step).chain(sources.map(Item::Source)));
        items.iter().for_each(|&item| self.held.entry(item).or_default().holders += 1);
        self.open.push(Holder { subject, steps: targets.iter().filter_map(Target::step).collect(), items });
    }

    /// Drops what is beyond the room. A run is worth more than that, so a failure only warns.
    pub fn trim(&mut self, judge: &RunJudge<'_>, driver: &mut Driver<'_>) {
        let (host, steps) = (driver.host, &mut driver.steps);
        for holder in Vec::from_iter(self.open.extract_if(.., |holder| !judge.is_open(holder.subject))) {
            if !judge.differs(holder.subject) && !is_blocked(&holder, steps) {
                self.measure(&holder, &host.store, steps);
                self.done.push_back(holder);
            }
        }
        let mut free = Vec::new();
        while self.size > self.room
            && let Some(holder) = self.done.pop_front()
        {
            // It is compared again if a step has been overruled since.
            match judge.is_open(holder.subject) || judge.differs(holder.subject) {
                true => self.open.push(holder),
                false => free.extend(holder.items.into_iter().filter(|&item| self.let_go(item))),
            }
        }
        if !free.is_empty() {
            self.drop_all(&free, host, steps);
        }
    }

    fn measure(&mut self, holder: &Holder, store: &Store, steps: &Steps) {
        for item in &holder.items {
            let Some(held) = self.held.get_mut(item).filter(|held| held.size.is_none()) else { continue };
            held.size = match *item {
                Item::Step(step) => compiled(steps, step).map(Entry::disk_usage),
                Item::Source(key) => source(store, key).ok().flatten().map(|entry| entry.disk_usage()),
            };
            self.size += held.size.unwrap_or(0);
        }
    }

    /// Says whether that was its last holder.
    fn let_go(&mut self, item: Item) -> bool {
        let held = self.held.entry(item).and_modify(|held| held.holders -= 1).or_default();
        let is_free = held.holders == 0;
        if is_free {
            self.size -= held.size.unwrap_or(0);
            self.held.remove(&item);
        }
        is_free
    }

    fn drop_all(&mut self, items: &[Item], host: &Host, steps: &mut Steps) {
        host.finish_uploads();
        for &item in items {
            let why = match self.drop_one(item, &host.store, steps) {
                Ok(true) => continue,
                Ok(false) => "another running process may be using them".to_owned(),
                Err(error) => error.to_string(),
            };
            if !std::mem::replace(&mut self.has_warned, true) {
                host.tell(Event::Warning(&format!("files that this run no longer needs stay in the store: {why}")));
            }
        }
        let step = |item: &Item| if let Item::Step(step) = *item { Some(step) } else { None };
        steps.graph.forget(&items.iter().filter_map(step).collect());
    }

    fn drop_one(&self, item: Item, store: &Store, steps: &Steps) -> io::Result<bool> {
        match item {
            Item::Source(key) => source(store, key)?.map_or(Ok(true), |entry| store.drop_entry(&entry)),
            Item::Step(step) => match compiled(steps, step) {
                Some(entry) if self.results.contains(&steps.graph[step].key) || !is_plain_pass(&entry.record) => {
                    store.drop_data(entry)
                }
                Some(entry) => store.drop_entry(entry),
                None => Ok(true),
            },
        }
    }
}

/// Ends those `targets` that passed in a compilation whose files have been dropped. Another package may need those
/// files, so each gets a copy of its step.
pub fn recall_passes(targets: &mut [Target], driver: &mut Driver<'_>) -> io::Result<()> {
    if driver.fresh {
        return Ok(());
    }
    let (store, steps, mut copies) = (&driver.host.store, &mut driver.steps, HashMap::new());
    for target in targets {
        let own = if let Work::Step { step, .. } = &mut target.work { Some(step) } else { None };
        for step in own.into_iter().chain(&mut target.shortcut) {
            if !copies.contains_key(step) && steps.graph[*step].produces() && steps.get(*step).is_none() {
                let entry = store.find_without_data(EntryKind::Steps, steps.graph[*step].key)?;
                if let Some(entry) = entry.filter(|entry| is_plain_pass(&entry.record)) {
                    let copy = *copies.entry(*step).or_insert(steps.graph.add_copy(*step));
                    steps.end(copy, Ended::Ran { entry: entry.into(), reused: true, is_doubtful: false });
                }
            }
            *step = copies.get(step).copied().unwrap_or(*step);
        }
    }
    Ok(())
}

/// The entry of a step that has left files for others. One that is overruled has a rerun's, and a copy has no files.
fn compiled(steps: &Steps, step: StepId) -> Option<&Entry<Record>> {
    let is_current = steps.graph.find(steps.graph[step].key) == Some(step);
    if !is_current || !steps.graph[step].produces() || steps.is_overruled(step) {
        return None;
    }
    let entry = steps.entry(step)?;
    (entry.record.finding.outcome == Outcome::Pass).then_some(entry)
}

fn source(store: &Store, key: Key) -> io::Result<Option<Entry<()>>> {
    store.find(EntryKind::Downloads, key)
}

fn is_plain_pass(Record { finding, needs_overruled_step, .. }: &Record) -> bool {
    finding.outcome == Outcome::Pass && finding.crashes.is_empty() && !needs_overruled_step
}

/// Another package's reruns may yet show the dependency's failure to be chance, and this one is then run after all.
fn is_blocked(holder: &Holder, steps: &Steps) -> bool {
    holder.steps.iter().any(|&step| steps.outcome(step).status() == Status::Blocked)
}
