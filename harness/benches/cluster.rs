//! Runs a registry's worth of packages on many simulated machines, through the real scheduler, claims and remote.

#[path = "replay/days.rs"]
#[expect(dead_code, reason = "the replay reads more of a day")]
mod days;

use std::collections::{BTreeMap, HashMap};
use std::error::Error;
use std::path::PathBuf;

use bytesize::ByteSize;
use clap::Parser;
use pkgeval::benchmark::{Cluster, ClusterRun, Does, Machine, Package, Turn, Verdict, World};

use days::Day;

/// Plays one of PkgEval's daily runs, with its packages repeated, as the shards of one plan.
#[derive(Parser)]
#[command(bin_name = "just bench-cluster")]
struct Arguments {
    #[arg(long, default_value_t = 12_000)]
    packages: usize,
    #[arg(long, default_value_t = 64)]
    machines: usize,
    /// The cores of each machine
    #[arg(long, default_value_t = 4)]
    jobs: usize,
    /// The day to play [default: the last that has a cause]
    #[arg(long, value_name = "YYYY-MM-DD")]
    day: Option<String>,
    /// What each precompilation takes, which the files do not tell
    #[arg(long, default_value_t = 5.0)]
    precompile_seconds: f64,
    /// What it leaves, compressed
    #[arg(long, default_value = "1MB")]
    precompile_size: ByteSize,
    /// A folder with runs.csv, results.csv.gz and versions.csv.gz
    folder: PathBuf,
    /// `cargo bench` passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

/// A package's copies have a number after its name, and need what it needs.
fn original(name: &str) -> &str {
    name.split('#').next().unwrap_or(name)
}

fn copies(day: &Day, count: usize) -> Vec<Package> {
    let packages = day.packages();
    let sizes = HashMap::<_, _>::from_iter(packages.iter().map(|package| (package.name, package.needs.len())));
    let copy = |place: usize| {
        let (package, number) = (&packages[place % packages.len()], place / packages.len());
        let name = if number == 0 { package.name } else { format!("{}#{number}", package.name).leak() };
        // Some packages of those days depend on each other.
        let is_below = |need: &&str| sizes.get(need).is_none_or(|&size| size < package.needs.len());
        Package { name, version: package.version, needs: package.needs.iter().copied().filter(is_below).collect() }
    };
    (0..count).map(copy).collect()
}

/// The seconds of all steps, and those of the longest chain: a package's precompilations, its test, and its reruns.
fn work_and_longest_path(ran: &ClusterRun, packages: &[Package], precompile: f64) -> (f64, [f64; 2]) {
    let (mut work, mut rounds) = (0.0, HashMap::<String, BTreeMap<String, f64>>::new());
    for timeline in &ran.timelines {
        let starts = HashMap::<_, _>::from_iter(timeline.with("+").into_iter().map(|(time, label)| (label, time)));
        for (end, label) in timeline.with("-") {
            let seconds = end - starts[&label];
            work += seconds;
            // The two sides of one round can run side by side.
            if let Some((name, rest)) = label.strip_prefix("test ").and_then(|rest| rest.split_once(" on ")) {
                let round = rest.split_once(", ").map_or("", |(_, round)| round);
                rounds.entry(name.to_owned()).or_default().insert(round.to_owned(), seconds);
            }
        }
    }
    let (mut sorted, mut chains, mut longest) = (Vec::from_iter(packages), HashMap::new(), [0.0_f64; 2]);
    sorted.sort_by_key(|package| package.needs.len());
    for Package { name, needs, .. } in sorted {
        let below = needs.iter().map(|need| chains.get(need).copied().unwrap_or(precompile)).fold(0.0, f64::max);
        chains.insert(*name, below + precompile);
        let tests = [rounds[*name][""], rounds[*name].values().sum()];
        longest = [0, 1].map(|kind| longest[kind].max(below + precompile + tests[kind]));
    }
    (work, longest)
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Arguments::parse();
    let days = days::read(std::slice::from_ref(&arguments.folder))?;
    let has_cause = |day: &Day| day.results.values().any(|outcome| outcome.cause.is_some());
    let is_wanted = |day: &Day| arguments.day.as_ref().map_or_else(|| has_cause(day), |date| day.date == *date);
    let place =
        days.iter().rposition(is_wanted).filter(|&place| place > 0).ok_or("there is no such day after the first")?;
    let (before, day, next) = (&days[place - 1], &days[place], days.get(place + 1));

    let mut world = World::new("");
    world.settings = "debugger = false\n[limits]\ntime = \"24h\"\n".to_owned();
    (world.packages, world.jobs, world.started) =
        (copies(day, arguments.packages), arguments.jobs, Some(day.started()));
    let script = |turn: &Turn<'_>| match day.results.get_key_value(original(turn.subject())) {
        Some((&name, outcome)) if turn.is_test() => {
            outcome.act(turn, name, next.and_then(|next| next.results.get(name)))
        }
        _ => Does::Pass,
    };
    let seconds = |turn: &Turn<'_>| match turn.is_test() {
        true => day.results[original(turn.subject())].seconds,
        false => arguments.precompile_seconds,
    };
    let cluster = Cluster { seconds: &seconds, ..Cluster::new(&world, &script) };
    cluster.bucket.lock().expect("nothing has run").file_bytes = arguments.precompile_size.as_u64();
    let names = world.packages.iter().map(|package| (package.name, original(package.name)));
    cluster.import(|known| before.as_import(names, known));

    let ran = cluster.run(&vec![Machine::default(); arguments.machines]);
    let run = ran.run.as_ref().map_err(Clone::clone)?;
    let (work, [first_results, path]) = work_and_longest_path(&ran, &world.packages, arguments.precompile_seconds);
    let even = work / (arguments.machines * arguments.jobs) as f64;
    let (mut started, regressions) =
        (ran.started(), run.changes.iter().filter(|change| change.verdict == Verdict::Regressed).count());
    let steps = started.len();
    started.sort();
    started.dedup();
    println!("{}: {} rows, {regressions} regressions, complete: {}", day.date, run.results.len(), run.complete);
    println!("{steps} steps, of which {} were run twice", steps - started.len());
    println!("even split {even:.0} s; longest path {path:.0} s, or {first_results:.0} s without reruns");
    println!("the run took {:.0} s, which is {:.3} times the longer", ran.seconds, ran.seconds / even.max(path));
    let mut ends = Vec::from_iter(ran.timelines.iter().filter_map(|timeline| timeline.with("-").pop()));
    ends.sort_by(|a, b| a.0.total_cmp(&b.0));
    for (which, (time, label)) in
        [("first", &ends[0]), ("median", &ends[ends.len() / 2]), ("last", &ends[ends.len() - 1])]
    {
        println!("the {which} machine ended at {time:.0} s, with {label}");
    }
    for ((method, folder), count) in &ran.traffic.requests {
        println!("{count:>9} {method} {folder}");
    }
    let (sent, fetched) =
        (ByteSize(ran.traffic.bytes_in).display().si(), ByteSize(ran.traffic.bytes_out).display().si());
    println!("{:>9} requests; {sent} uploaded and {fetched} downloaded", ran.traffic.requests.values().sum::<u64>());
    Ok(())
}
