//! Makes one run of the runs of all shards.

use std::path::{Path, PathBuf};

use super::overlap;
use crate::fault::{Fault, Mistake};
use crate::host::output::Claim;
use crate::host::{Event, Host};
use crate::judge::{self, Attachments};
use crate::model::{Budget, Run, Selected, Shard, Unfinished, VariantSummary};
use crate::run_folder::{self, RunFolder};
use crate::{history, report};

#[derive(Debug, thiserror::Error)]
enum MergeError {
    #[error("a shard is missing: {0}")]
    Unreadable(String),
    #[error("{0} is not the finished run of a shard")]
    NoShard(String),
    #[error("{0} and {1} do not belong together: they differ in their {2}")]
    Foreign(String, String, &'static str),
    #[error("shard {0} is given twice, as {1} and as {2}")]
    Repeated(usize, String, String),
    #[error("of {count} shards, these are missing: {missing}")]
    Missing { count: usize, missing: String },
    #[error("no shard has evaluated {0} of the packages; run again those that were stopped, with the same plan")]
    LeftOut(usize),
}

struct Piece {
    folder: PathBuf,
    shard: Shard,
    run: Run,
}

pub fn merge(host: &Host, runs: &[PathBuf], out: &Path) -> Result<Run, Fault> {
    let (mut pieces, mut unreadable) = (Vec::new(), Vec::new());
    for path in runs {
        Piece::load(path).map_or_else(|error| unreadable.push(error), |piece| pieces.push(piece));
    }
    pieces.sort_by_key(|piece| piece.shard.index);
    let selected = pieces.iter().find_map(|piece| piece.shard.selected);
    if selected.is_none() && !unreadable.is_empty() {
        return Err(unreadable.remove(0).into());
    }
    check_belonging(&pieces)?;
    match selected {
        Some(selected) => leave_each_package_once(host, &mut pieces, selected)?,
        None => check_all_there(&pieces)?,
    }
    if pieces
        .iter()
        .any(|piece| out.canonicalize().is_ok_and(|out| piece.folder.canonicalize().is_ok_and(|own| own == out)))
    {
        return Err(Mistake::new(format!("{} is one of the shards", out.display()))
            .help("name another folder with --out")
            .into());
    }
    let mut folder = RunFolder::new(Claim::take(out)?)?;
    folder.begin(&pieces[0].run)?;
    let mut files = folder.attachments();
    let series = pieces[0].shard.series;
    let mut whole: Option<Run> = None;
    for Piece { folder: source, mut run, .. } in pieces {
        run.picture = None;
        if whole.is_some() {
            run.variants.iter_mut().for_each(|variant| variant.build_log = None);
        }
        run.move_files(|path| adopt(&mut files, &source, path).map(Some))?;
        whole = Some(whole.into_iter().fold(run, |run, whole| join(whole, run)));
    }

    let mut run = Run { folder: out.display().to_string(), ..whole.expect("there is a shard") };
    run.results.sort_by(|a, b| a.package.cmp(&b.package));
    history::check_merged_run(host, series, &mut run);
    run.sort_changes();
    run.trends = judge::trends(&run).0;
    run.picture = report::picture(&run).map(|svg| files.picture(svg));
    history::record(host, series, &mut run);
    folder.commit(&mut run, &mut files, false)?;
    // The shards ran with other stores, and the next plan may be made with this one.
    if let Err(error) = host.store.costs().and_then(|known| host.store.add_costs(&history::durations(&run, &known))) {
        host.tell(Event::Warning(&format!("the shards' times are not recorded: {error}")));
    }
    Ok(run)
}

/// Copies the file `path` of the run in `source`.
fn adopt(files: &mut Attachments, source: &Path, path: &str) -> std::io::Result<String> {
    let (file, path) = (run_folder::own_file(source, path)?, Path::new(path));
    let part = |part: Option<&std::ffi::OsStr>| part.unwrap_or_default().to_string_lossy().into_owned();
    let variant = part(path.parent().and_then(Path::file_name));
    Ok(files.copy(&variant, &part(path.file_stem()), &part(path.extension()), &file))
}

impl Piece {
    fn load(path: &Path) -> Result<Self, MergeError> {
        let mut run = run_folder::load(path).map_err(|fault| MergeError::Unreadable(fault.describe()))?;
        let mut shard = run.shard.take().ok_or_else(|| MergeError::NoShard(path.display().to_string()))?;
        let measured_by = std::mem::take(&mut shard.measured_by);
        run.results.iter_mut().zip(measured_by).for_each(|(row, measured_by)| row.seen.measured_by = measured_by);
        Ok(Self { folder: run_folder::folder_of(path), shard, run })
    }
}

/// The `pieces` are in order.
fn check_belonging(pieces: &[Piece]) -> Result<(), MergeError> {
    let name = |piece: &Piece| piece.folder.display().to_string();
    // A shard that was interrupted early has no compilers to tell of.
    let compiler = |one: &VariantSummary| {
        (!one.version.is_empty()).then(|| (one.version.clone(), one.commit.clone(), one.assertions.clone()))
    };
    for (first, second) in pieces.iter().zip(&pieces[1..]) {
        let compilers =
            first.run.variants.iter().zip(&second.run.variants).filter_map(|(a, b)| compiler(a).zip(compiler(b)));
        let differences = [
            (first.shard.count != second.shard.count, "number of shards"),
            (first.shard.split != second.shard.split, "configuration, registry or plan"),
            (compilers.into_iter().any(|(a, b)| a != b), "compilers; a saved plan prevents that"),
        ];
        if let Some((_, what)) = differences.into_iter().find(|(differs, _)| *differs) {
            return Err(MergeError::Foreign(name(first), name(second), what));
        }
        if first.shard.index == second.shard.index {
            return Err(MergeError::Repeated(first.shard.index, name(first), name(second)));
        }
    }
    Ok(())
}

fn check_all_there(pieces: &[Piece]) -> Result<(), MergeError> {
    let count = pieces[0].shard.count;
    let missing = (1..=count).filter(|index| pieces.binary_search_by_key(index, |piece| piece.shard.index).is_err());
    let missing = Vec::from_iter(missing.map(|index| index.to_string())).join(", ");
    if missing.is_empty() { Ok(()) } else { Err(MergeError::Missing { count, missing }) }
}

/// For shards that have claimed their work. One may be missing, if the others have taken over its packages.
fn leave_each_package_once(host: &Host, pieces: &mut Vec<Piece>, selected: Selected) -> Result<(), MergeError> {
    let missing = overlap::missing(pieces.iter().map(|piece| &piece.run), selected);
    let has_stopped = |piece: &Piece| piece.run.unfinished.is_some() && piece.run.has_regression();
    match (missing, check_all_there(pieces)) {
        (0, Ok(())) => {}
        (0, Err(absent)) => host.tell(Event::Warning(&format!("{absent}; the others have evaluated all packages"))),
        _ if pieces.iter().any(has_stopped) => {}
        (_, absent) => return Err(absent.err().unwrap_or(MergeError::LeftOut(missing))),
    }
    let has_rows = overlap::resolve(&mut Vec::from_iter(pieces.iter_mut().map(|piece| &mut piece.run)));
    let mut is_needed = has_rows.into_iter();
    // One that ended early, and has been made up for, takes nothing from the whole.
    pieces.retain(|piece| is_needed.next() == Some(true) || piece.run.complete || missing > 0);
    Ok(())
}

fn join(mut whole: Run, part: Run) -> Run {
    let weights = [&whole, &part].map(|run| run.variants.first().map_or(0.0, |baseline| baseline.seconds));
    for (sum, one) in whole.variants.iter_mut().zip(part.variants) {
        sum.seconds += one.seconds;
        let mean = sum
            .time_ratio
            .zip(one.time_ratio)
            .map(|(a, b)| (a * weights[0] + b * weights[1]) / (weights[0] + weights[1]));
        sum.time_ratio = mean.or(sum.time_ratio).or(one.time_ratio);
    }
    let steps = &mut whole.steps;
    (steps.ran, steps.reused) = (steps.ran + part.steps.ran, steps.reused + part.steps.reused);
    steps.precompile_misses += part.steps.precompile_misses;
    steps.reused_from = steps.reused_from.take().into_iter().chain(part.steps.reused_from).min();
    steps.reused_until = steps.reused_until.take().max(part.steps.reused_until);
    whole.results.extend(part.results);
    whole.probes.extend(part.probes);
    whole.changes.extend(part.changes);
    let unfinished = whole.unfinished.into_iter().chain(part.unfinished);
    let unfinished = unfinished.reduce(|a, b| Unfinished { results: a.results + b.results, ..a });
    Run {
        complete: whole.complete && part.complete,
        unfinished,
        baseline_on_failure: whole.baseline_on_failure || part.baseline_on_failure,
        budget: whole.budget.into_iter().chain(part.budget).reduce(join_budgets),
        started: whole.started.min(part.started),
        seconds: whole.seconds.max(part.seconds),
        ..whole
    }
}

fn join_budgets(a: Budget, b: Budget) -> Budget {
    let expected_causes = a.expected_causes + b.expected_causes;
    let in_those_that_fit = a.expected_causes * a.expected_share + b.expected_causes * b.expected_share;
    Budget {
        seconds: a.seconds.max(b.seconds),
        left_out: a.left_out + b.left_out,
        expected_causes,
        expected_share: if expected_causes > 0.0 { in_those_that_fit / expected_causes } else { 1.0 },
        lacks_history: a.lacks_history || b.lacks_history,
        too_long: [a.too_long, b.too_long].concat(),
        earlier_regressions: [a.earlier_regressions, b.earlier_regressions].concat(),
    }
}
