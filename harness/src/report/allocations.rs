//! The part of the markdown report that groups allocation regressions by their cause.

use super::syntax::{code, some_of, table};
use crate::judge::{AllocationCause, Index};
use crate::model::{Change, counted};

pub fn section(causes: &[AllocationCause<'_>], index: &Index<'_>) -> Option<String> {
    let excess = |change: &Change| {
        let (baseline, candidate) = index.sides(change)?;
        let (before, after) = baseline.reading.allocation.zip(candidate.reading.allocation)?;
        Some((after.allocations.saturating_sub(before.allocations), after.bytes.saturating_sub(before.bytes)))
    };
    let row = |AllocationCause { site, changes }: &AllocationCause<'_>| {
        let mut more = Vec::from_iter(changes.iter().filter_map(|change| excess(change)));
        more.sort_unstable();
        let (allocations, bytes) = more.get(more.len() / 2).copied().unwrap_or_default();
        vec![
            code(&site.type_name),
            format!("{} in {}", code(&site.function), code(&site.file)),
            code(&changes[0].variant),
            format!("{} and {}", counted(allocations as usize, "allocation"), counted(bytes as usize, "byte")),
            format!("{}: {}", changes.len(), some_of(changes.iter().map(|change| code(&change.subject)), 3)),
        ]
    };
    let header = ["Type", "Allocated by", "Variant", "Median growth of a call", "Affected"];
    (!causes.is_empty())
        .then(|| format!("## More allocations, by cause\n\n{}", table(&header, causes.iter().map(row).collect())))
}
