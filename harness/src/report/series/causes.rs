//! When each cause of a series opened and closed, and how many did so on each day.

use std::collections::BTreeMap;

use crate::model::{Breakage, CauseEvent, Timeline};

/// One signature on one variant, from its first package's breaking to its last one's fix. If it comes back, it is a new one.
pub struct SeriesCause<'a> {
    pub variant: &'a str,
    pub signature: &'a str,
    pub first: &'a Breakage,
    pub opened: &'a str,
    pub closed: Option<&'a str>,
    /// When it first broke each, and when that was fixed.
    pub packages: BTreeMap<&'a str, (&'a str, Option<&'a str>)>,
}

/// A day on which a run started.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Day {
    pub opened: usize,
    pub closed: usize,
    /// After its last run.
    pub open: usize,
}

/// The open ones first, and then the newest.
pub fn causes(timeline: &Timeline) -> Vec<SeriesCause<'_>> {
    let mut causes = Vec::new();
    for (variant, own) in &timeline.variants {
        for (signature, packages) in &own.causes {
            causes.extend(of_signature(variant, signature, packages));
        }
    }
    causes.sort_by_key(|cause| (cause.closed.is_some(), std::cmp::Reverse((cause.opened, cause.packages.len()))));
    causes
}

fn of_signature<'a>(
    variant: &'a str,
    signature: &'a str,
    packages: &'a BTreeMap<String, BTreeMap<String, CauseEvent>>,
) -> Vec<SeriesCause<'a>> {
    let events = packages.iter().flat_map(|(name, events)| events.iter().map(move |(time, event)| (time, name, event)));
    let mut events = Vec::from_iter(events.map(|(time, name, event)| (time.as_str(), name.as_str(), event)));
    // A cause that goes from one package to another within a run stays open.
    events.sort_by_key(|(time, _, event)| (*time, **event == CauseEvent::Fixed));
    let (mut causes, mut broken) = (Vec::<SeriesCause<'a>>::new(), 0);
    for (time, name, event) in events {
        if let (CauseEvent::Broke(first), 0) = (event, broken) {
            causes.push(SeriesCause {
                variant,
                signature,
                first,
                opened: time,
                closed: None,
                packages: BTreeMap::new(),
            });
        }
        let Some(cause) = causes.last_mut() else { continue };
        match (event, cause.packages.get_mut(name)) {
            (CauseEvent::Broke(_), None) => {
                cause.packages.insert(name, (time, None));
                broken += 1;
            }
            (CauseEvent::Broke(_), Some((_, fixed))) => broken += usize::from(fixed.take().is_some()),
            (CauseEvent::Fixed, Some((_, fixed @ None))) => {
                (*fixed, broken) = (Some(time), broken - 1);
                cause.closed = (broken == 0).then_some(time);
            }
            (CauseEvent::Fixed | CauseEvent::Absent, _) => {}
        }
    }
    causes
}

/// By the date in UTC.
pub fn days<'a>(timeline: &'a Timeline, causes: &[SeriesCause<'a>]) -> BTreeMap<&'a str, Day> {
    let date = |started: &'a str| started.get(..10).unwrap_or(started);
    let mut days = BTreeMap::from_iter(timeline.runs.keys().map(|started| (date(started), Day::default())));
    for cause in causes {
        days.entry(date(cause.opened)).or_default().opened += 1;
        if let Some(closed) = cause.closed {
            days.entry(date(closed)).or_default().closed += 1;
        }
    }
    let mut open = 0;
    for day in days.values_mut() {
        open = open + day.opened - day.closed;
        day.open = open;
    }
    days
}
