//! What a package's steps cost, from counters that run anyway.

use std::path::Path;

use super::job::Action;
use super::outputs::COMPILED;
use super::results::number;
use crate::model::{Measure, Measures};
use crate::sandbox::Exit;

/// Of a step that passed, and that left `files` in `folder`.
pub fn of(action: &Action, exit: &Exit, folder: &Path, files: &[String]) -> Measures {
    let fact = |name| number::<f64>(exit, name);
    let measures = match action {
        Action::Precompile { subject, .. } => {
            let own = Path::new(subject.package.name());
            let files = files
                .iter()
                .map(Path::new)
                .filter(|file| file.starts_with(COMPILED) && file.parent().is_some_and(|folder| folder.ends_with(own)));
            let size: u64 = files.filter_map(|file| Some(folder.join(file).metadata().ok()?.len())).sum();
            let load = fact("load_microseconds").map(|microseconds| microseconds / 1e6);
            vec![
                (Measure::PrecompileSeconds, exit.usage.cpu_seconds.map(|all| all - load.unwrap_or(0.0))),
                (Measure::LoadSeconds, load),
                (Measure::CacheBytes, Some(size as f64)),
            ]
        }
        Action::Test { .. } | Action::Script { .. } => vec![
            (Measure::TestSeconds, exit.usage.cpu_seconds),
            (Measure::GcSeconds, fact("gc_nanoseconds").map(|nanoseconds| nanoseconds / 1e9)),
            (Measure::TestBytes, fact("bytes")),
            (Measure::TestAllocations, fact("allocations")),
            (Measure::PeakMemory, fact("peak_memory")),
        ],
        Action::Build { .. } | Action::Load | Action::Probe { .. } => Vec::new(),
    };
    measures
        .into_iter()
        .filter_map(|(measure, value)| Some((measure, value.filter(|value| value.is_finite())?)))
        .collect()
}
