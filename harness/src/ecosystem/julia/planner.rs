//! Gives every selected package and probe, on every variant, its steps.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use rayon::prelude::*;

use super::environment::{Environment, JuliaContext, Prepared, Preparer, Use};
use super::release::Origin;
use super::remote::RemoteSources;
use super::selected::{Choice, Selected};
use super::sources::Sources;
use super::steps::{Flags, Setting, Steps};
use crate::config::{Code, Goal, Probe};
use crate::ecosystem::{InstalledVariant, Subjects};
use crate::fault::Fault;
use crate::host::Event;
use crate::model::Key;
use crate::plan::{Graph, Target, Work};
use crate::store::EntryKind;

/// Preparing is mostly waiting for downloads.
const THREADS: usize = 8;
/// How many packages' environments are held in memory at once.
const BATCH: usize = 256;

/// Plans the steps of every selected Julia package and probe, on every variant.
pub struct Planner<'a> {
    preparer: Preparer<'a>,
    variants: &'a [InstalledVariant<'a>],
    /// In a dry plan, all the downloads that the store has.
    stored: Option<HashSet<Key>>,
}

impl<'a> Planner<'a> {
    pub fn new(selected: &'a Selected<'a>, variants: &'a [InstalledVariant<'a>], dry: bool) -> Result<Self, Fault> {
        let mut by_toolchain: HashMap<Key, Arc<JuliaContext>> = HashMap::new();
        let mut contexts = Vec::new();
        for InstalledVariant { toolchain, index, .. } in variants {
            // A compiler that a search tries is set up like the last variant.
            let own = selected.replacements.get(*index).or(selected.replacements.last()).cloned().unwrap_or_default();
            let trees = BTreeSet::from_iter(own.values().map(|release| release.tree()));
            let key = Key::of("context").with(&toolchain.installation.id).with(&trees).finish();
            let context = match by_toolchain.get(&key) {
                Some(context) => Arc::clone(context),
                None => Arc::new(JuliaContext::new(toolchain, selected.predecessors(&own)?, own)?),
            };
            by_toolchain.insert(key, Arc::clone(&context));
            contexts.push(context);
        }
        let sources = Sources::new(selected.host, &selected.registry, dry);
        let remote = RemoteSources::new(selected.host, &selected.registry, dry);
        let stored = dry.then(|| selected.host.store.keys(EntryKind::Downloads)).transpose()?;
        Ok(Self { preparer: Preparer { selected, sources, remote, contexts }, variants, stored })
    }

    pub fn plan(&self, subjects: Subjects<'_>, graph: &mut Graph) -> Result<Vec<Target>, Fault> {
        let selected = self.preparer.selected;
        let (host, config) = (selected.host, selected.config);
        let (for_packages, for_probes) = (self.settings(self.flags()), self.settings(Flags::Plain));
        let mut steps = Steps::new(&self.preparer, graph);
        let mut targets = Vec::new();

        let pool = rayon::ThreadPoolBuilder::new().num_threads(THREADS).build()?;
        let packages = Vec::from_iter(selected.packages.iter().filter(|choice| subjects.has_package(&choice.name)));
        for (number, batch) in packages.chunks(BATCH).enumerate() {
            if subjects == Subjects::All {
                host.tell(Event::Detail(&format!("{} of {} packages", number * BATCH, packages.len())));
            }
            let prepared: Vec<_> =
                pool.install(|| batch.par_iter().with_max_len(1).map(|choice| self.prepare(choice)).collect());
            host.check_interrupt()?;
            for (choice, prepared) in batch.iter().zip(prepared) {
                targets.extend(self.targets(&choice.name, None, prepared, &for_packages, &mut steps));
            }
        }
        let probes = if subjects.has_probes() { &config.probes[..] } else { &[] };
        for (probe, packages) in probes.iter().zip(&selected.probes) {
            let prepared = match probe.code {
                Code::Program { .. } => self.preparer.probe(packages),
                Code::Suite { .. } => self.preparer.package(&packages[0], Use::Benchmarks),
            };
            targets.extend(self.targets(&probe.name, Some(probe), prepared, &for_probes, &mut steps));
        }
        self.offer_registry(&steps, for_packages.iter().chain(&for_probes))?;
        Ok(targets)
    }

    /// For a planner of one variant, which is at `place` among those of `together`: the packages among `names`
    /// for which the two choose other versions.
    pub fn plan_against(
        &self,
        together: &Self,
        place: usize,
        names: &BTreeSet<&str>,
        graph: &mut Graph,
    ) -> Result<Vec<Target>, Fault> {
        let (settings, mut steps) = (self.settings(self.flags()), Steps::new(&self.preparer, graph));
        let mut targets = Vec::new();
        for choice in self.preparer.selected.packages.iter().filter(|choice| names.contains(choice.name.as_str())) {
            let (alone, common) = (self.prepare(choice), together.prepare(choice));
            let both = common[place].environment.as_ref().ok().zip(alone[0].environment.as_ref().ok());
            let differences = both.map(differences).unwrap_or_default();
            if !differences.is_empty() {
                let target = self.targets(&choice.name, None, alone, &settings, &mut steps).remove(0);
                targets.push(Target { differences, ..target });
            }
        }
        self.offer_registry(&steps, &settings)?;
        Ok(targets)
    }

    fn flags(&self) -> Flags {
        if self.preparer.selected.config.packages.goal == Goal::Test { Flags::Test } else { Flags::Plain }
    }

    /// To the steps that can call Pkg.
    fn offer_registry<'s>(
        &self,
        steps: &Steps<'_>,
        settings: impl IntoIterator<Item = &'s Arc<Setting>>,
    ) -> Result<(), Fault> {
        let Selected { registry, host, .. } = self.preparer.selected;
        if self.stored.is_none() && steps.any_has_pkg {
            let folders = registry.if_loaded().map(|registry| registry.folders(host)).transpose()?.unwrap_or_default();
            for setting in settings {
                setting.registry.get_or_init(|| (registry.shared(), folders.clone()));
            }
        }
        Ok(())
    }

    fn settings(&self, flags: Flags) -> Vec<Arc<Setting>> {
        let mut settings: Vec<Arc<Setting>> = Vec::new();
        for (variant, context) in self.variants.iter().zip(&self.preparer.contexts) {
            let mut setting = Setting::new(variant, context, flags);
            setting.twin = settings.iter().filter(|earlier| earlier.key == setting.key).count();
            settings.push(Arc::new(setting));
        }
        settings
    }

    fn prepare(&self, choice: &Choice) -> Vec<Prepared> {
        if self.is_surely_not_stored(choice) {
            return self
                .variants
                .iter()
                .map(|_| Prepared { subject: None, environment: Err(Work::Unplanned) })
                .collect();
        }
        let is_tested = self.preparer.selected.config.packages.goal == Goal::Test;
        self.preparer.package(choice, if is_tested { Use::Tests } else { Use::Loading })
    }

    /// Spares a dry plan from resolving thousands of packages of which nothing was ever downloaded.
    fn is_surely_not_stored(&self, choice: &Choice) -> bool {
        let selected = self.preparer.selected;
        let uuid = choice.uuid.filter(|uuid| selected.all_locals().all(|local| local.uuid != *uuid));
        let published = uuid.and_then(|uuid| selected.registry.if_loaded()?.get(uuid)?.published().ok());
        self.stored
            .as_ref()
            .zip(published)
            .is_some_and(|(stored, published)| !published.iter().any(|one| stored.contains(&one.tree.key())))
    }

    fn targets(
        &self,
        name: &str,
        probe: Option<&Probe>,
        prepared: Vec<Prepared>,
        settings: &[Arc<Setting>],
        steps: &mut Steps<'_>,
    ) -> Vec<Target> {
        let baseline = prepared.first().and_then(|first| first.environment.as_ref().ok());
        let target = |((variant, setting), Prepared { subject, environment }): (
            (&InstalledVariant<'_>, &Arc<Setting>),
            &Prepared,
        )| {
            Target {
                name: name.to_owned(),
                probe: probe.is_some(),
                variant: variant.index,
                version: subject.as_ref().and_then(|release| release.label.clone()),
                is_replaced: subject.as_ref().is_some_and(|release| setting.context.replaces(release.uuid)),
                differences: baseline.zip(environment.as_ref().ok()).map(differences).unwrap_or_default(),
                added_features: Vec::new(),
                past_bound: environment.as_ref().ok().and_then(|environment| environment.past_bound.clone()),
                shortcut: None,
                sources: Vec::new(),
                work: match (environment, probe, subject) {
                    (Err(work), ..) => work.clone(),
                    (Ok(environment), Some(probe), owner) => {
                        steps.probe(setting, environment, probe, owner.as_ref().map(|owner| owner.uuid))
                    }
                    (Ok(environment), None, subject) => steps.package(
                        setting,
                        environment,
                        subject.as_ref().expect("a resolved package has a version").uuid,
                    ),
                },
            }
        };
        self.variants.iter().zip(settings).zip(&prepared).map(target).collect()
    }
}

/// Standard libraries and a variant's own packages are meant to differ.
fn differences((baseline, other): (&Environment, &Environment)) -> BTreeMap<String, (String, String)> {
    let pairs =
        baseline.packages.iter().filter_map(|(uuid, first)| Some((&first.release, &other.packages.get(uuid)?.release)));
    let differing = pairs.filter(|(first, second)| {
        first.version != second.version && [first, second].iter().all(|one| matches!(one.origin, Origin::Registry(_)))
    });
    differing
        .map(|(first, second)| (first.name.to_string(), (first.version.to_string(), second.version.to_string())))
        .collect()
}
