//! Works out which packages of a forecast fit in a budget. It goes by names, since most have no steps yet.

use std::collections::{HashMap, HashSet};
use std::time::SystemTime;

use super::budget::{expected_share, seconds_for_packages};
use super::order::{Candidate, order};
use super::priorities::first_regressions;
use super::relations::relations;
use crate::config::{Config, Goal};
use crate::ecosystem::{self, Selection};
use crate::fault::Fault;
use crate::history::Past;
use crate::host::Host;
use crate::model::{Forecast, PlannedAction, PlannedBudget, SkipReason, timestamp};
use crate::plan::StepKind;
use crate::schedule::Costs;

/// Marks the others as skipped. The store has the compiled code of the packages that are `stored`.
pub fn apply(
    host: &Host,
    config: &Config,
    selection: &dyn Selection,
    stored: &HashSet<&str>,
    forecast: &mut Forecast,
) -> Result<(), Fault> {
    let Some(budget) = config.run.budget else { return Ok(()) };
    let (past, costs, now) = (Past::load(host, config)?, Costs::recorded(host), timestamp(SystemTime::now()));
    let Closures { names, mut needs } = Closures::of(selection)?;
    let named = needs.iter().map(|(name, needs)| (name.as_str(), needs.iter().map(|&need| names[need as usize])));
    let (relations, compiling) = (relations(named), ecosystem::of(config)?.info().compiling);

    // Each name has a part for each group of variants.
    let groups = alike_variants(forecast);
    let compile = |name: &str| if stored.contains(name) { 0.0 } else { costs.seconds_of(compiling, name).0 };
    let for_groups = |seconds: f64| groups.iter().map(move |&(_, count)| f64::from(count) * seconds);
    let mut part_seconds = Vec::from_iter(names.iter().map(|name| compile(name)).flat_map(for_groups));
    let numbers = HashMap::<&str, u32>::from_iter(names.iter().copied().zip(0..));
    let (mut candidates, mut risks, mut regressions) = (Vec::new(), Vec::new(), Vec::new());
    for (place, rows) in forecast.packages.chunks(config.variants.len()).enumerate() {
        let (name, version) = (rows[0].package.as_str(), rows[rows.len() - 1].version.as_deref());
        let own = if config.packages.goal == Goal::Test { costs.seconds_of(StepKind::Test, name).0 } else { 0.0 };
        let prospect = past.prospect((name, version), own, relations.get(name).copied().unwrap_or_default(), &now);
        let mut candidate = Candidate { value: prospect.value, parts: Vec::new(), seconds: 0.0, is_first: false };
        let mut all = needs.remove(name).unwrap_or_default();
        all.push(numbers.get(name).copied().unwrap_or_else(|| {
            part_seconds.extend(for_groups(compile(name)));
            (part_seconds.len() / groups.len()) as u32 - 1
        }));
        for (group, &(variant, count)) in (0..).zip(&groups) {
            if rows[variant].row.action == PlannedAction::Run {
                candidate.seconds += f64::from(count) * own * prospect.runs;
                candidate.parts.extend(all.iter().map(|need| need * groups.len() as u32 + group));
            }
        }
        if past.has_open_regression(name) {
            regressions.push((place, own));
        }
        candidates.push(candidate);
        risks.push(prospect.risk);
    }
    for place in first_regressions(config, forecast.jobs, &candidates, regressions) {
        candidates[place].is_first = true;
    }

    let probes = forecast.probes.iter().filter(|probe| probe.row.action == PlannedAction::Run);
    let probes: f64 = probes.map(|probe| costs.seconds_of(StepKind::Probe, &probe.probe).0).sum();
    let time = seconds_for_packages(budget.0, probes * f64::from(config.performance.processes.0)).max(0.0);
    let (mut work, mut left_out) = (probes, Vec::new());
    for turn in order(&candidates, &part_seconds) {
        let Candidate { parts, seconds, .. } = &candidates[turn.candidate];
        let more = seconds + parts.iter().map(|&part| part_seconds[part as usize]).sum::<f64>();
        if more > 0.0 && (*seconds > time || work + more > time * forecast.jobs as f64) {
            left_out.push(turn.candidate);
        } else {
            work += more;
            parts.iter().for_each(|&part| part_seconds[part as usize] = 0.0);
        }
    }
    leave_out(forecast, &left_out);
    let (all, missed): (f64, f64) = (risks.iter().sum(), left_out.iter().map(|&place| risks[place]).sum());
    let expected_share = expected_share(all, missed);
    forecast.estimated_seconds = forecast.estimated_seconds.min(time);
    forecast.budget = Some(PlannedBudget { seconds: budget.0.as_secs_f64(), left_out: left_out.len(), expected_share });
    Ok(())
}

/// What each selected package needs, directly or not, by places among the `names`.
struct Closures<'a> {
    names: Vec<&'a str>,
    needs: HashMap<String, Vec<u32>>,
}

impl<'a> Closures<'a> {
    fn of(selection: &'a dyn Selection) -> Result<Self, Fault> {
        let (mut names, mut places, mut needs) = (Vec::new(), HashMap::new(), HashMap::new());
        selection.each_closure(&mut |name, all| {
            let place = |&need: &&'a str| {
                *places.entry(need).or_insert_with(|| {
                    names.push(need);
                    names.len() as u32 - 1
                })
            };
            needs.insert(name, all.iter().map(place).collect());
        })?;
        Ok(Self { names, needs })
    }
}

/// The groups of variants on which the same packages would run, each by its first variant and its size.
fn alike_variants(forecast: &Forecast) -> Vec<(usize, u32)> {
    let (variants, mut groups) = (forecast.variants.len(), Vec::<(usize, u32)>::new());
    let runs = |variant: usize| {
        forecast.packages.chunks(variants).map(move |rows| rows[variant].row.action == PlannedAction::Run)
    };
    for variant in 0..variants {
        match groups.iter_mut().find(|(first, _)| runs(*first).eq(runs(variant))) {
            Some((_, count)) => *count += 1,
            None => groups.push((variant, 1)),
        }
    }
    groups
}

fn leave_out(forecast: &mut Forecast, packages: &[usize]) {
    let variants = forecast.variants.len();
    for &place in packages {
        for planned in &mut forecast.packages[place * variants..][..variants] {
            (planned.row.action, planned.row.reason) = (PlannedAction::Skip, Some(SkipReason::OverBudget.to_string()));
        }
    }
}
