//! What differs in a probe's generated code.

use std::collections::BTreeSet;

use similar::TextDiff;

use crate::model::{CallKind, CallSite, Reading};

/// How many lines the excerpt of a difference has at most, and how many around each call.
const MOST_LINES: usize = 30;
const CONTEXT: usize = 2;

/// What makes two sites the same need of the runtime. Compilers rename their allocators and their
/// ways to throw, and move lines about.
pub(super) fn need(site: &CallSite) -> (CallKind, &str) {
    (site.kind, if matches!(site.kind, CallKind::Allocation | CallKind::Throw) { "" } else { &site.name })
}

/// The sites of `reading` for a need that `other` does not have.
pub fn sites_beyond<'a>(reading: &'a Reading, other: &Reading) -> Vec<&'a CallSite> {
    let known: BTreeSet<_> = other.call_sites.iter().map(need).collect();
    reading.call_sites.iter().filter(|site| !known.contains(&need(site))).collect()
}

/// A unified diff, and its lines around the changed calls of the functions `names`, the first of
/// which matter most.
pub fn diff(sides: [(&str, &str); 2], names: &[&str]) -> (String, Vec<String>) {
    let [(old_name, old), (new_name, new)] = sides;
    let diff = TextDiff::configure().timeout(std::time::Duration::from_secs(5)).diff_lines(old, new);
    let whole = diff.unified_diff().header(old_name, new_name).to_string();
    let lines: Vec<_> = whole.lines().skip(2).collect();
    let mut shown = BTreeSet::new();
    for name in names {
        let calls = (0..lines.len()).filter(|&at| lines[at].starts_with(['+', '-']) && lines[at].contains(name));
        for at in calls {
            if shown.len() + 2 * CONTEXT < MOST_LINES {
                shown.extend(at.saturating_sub(CONTEXT)..lines.len().min(at + CONTEXT + 1));
            }
        }
    }
    let mut excerpt = Vec::new();
    for &at in &shown {
        excerpt.extend((!excerpt.is_empty() && !shown.contains(&(at - 1))).then(|| "…".to_owned()));
        excerpt.push(format!("{:.200}", lines[at]));
    }
    (whole, excerpt)
}
