//! Reads folders of daily runs. `docs/performance.md` describes their files.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::error::Error;
use std::io::Read;
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use pkgeval::benchmark::{Does, ImportedRun, LastTest, Moment, Package, State, StepCosts, Turn};
use serde::Deserialize;
use serde::de::DeserializeOwned;

const CRASHES: [&str; 4] = ["segfault", "abort", "unreachable", "gc_corruption"];

/// One daily run.
#[derive(Default)]
pub struct Day {
    pub run: u32,
    pub date: String,
    /// Whether its causes have labels.
    pub is_scored: bool,
    /// Whether it comes from the last folder.
    pub is_last_folder: bool,
    pub results: BTreeMap<&'static str, Outcome>,
    releases: HashMap<&'static str, Release>,
}

/// What a package did on a day's compiler.
pub struct Outcome {
    pub seconds: f64,
    pub status: &'static str,
    pub cause: Option<&'static str>,
}

#[derive(Clone)]
struct Release {
    version: &'static str,
    dependencies: Vec<&'static str>,
}

impl Outcome {
    pub fn passes(&self) -> bool {
        self.status == "ok"
    }

    /// The files have one result a day, so the baseline's and the reruns' follow from a rule. Each package's failure has a
    /// signature of its own, or it would tell which of them share a cause.
    pub fn act(&self, turn: &Turn<'_>, name: &'static str, next: Option<&Self>) -> Does {
        let fails = if self.cause.is_some() {
            !turn.is_baseline()
        } else if next.is_some_and(Self::passes) {
            !self.passes() && !turn.is_baseline() && turn.attempt() == 1
        } else {
            !self.passes()
        };
        match fails {
            false => Does::Pass,
            true if CRASHES.contains(&self.status) => Does::Crash(name),
            true => Does::Fail(name),
        }
    }
}

impl Day {
    /// Of one side.
    pub fn seconds(&self) -> f64 {
        self.results.values().map(|outcome| outcome.seconds).sum()
    }

    pub fn started(&self) -> String {
        format!("{}T00:00:00Z", self.date)
    }

    pub fn version(&self, name: &str) -> Option<&'static str> {
        self.releases.get(name).map(|release| release.version)
    }

    /// As `pkgeval history import` would take its `db.json`. Each of the `names` comes with that of the result to give it.
    pub fn as_import<'a>(&self, names: impl Iterator<Item = (&'a str, &'a str)>, known: &StepCosts) -> ImportedRun {
        let moment = Moment { started: self.started(), version: String::new(), commit: None };
        let mut run = ImportedRun { started: self.started(), results: Vec::new(), costs: StepCosts::new() };
        for (name, original) in names {
            let Some(outcome) = self.results.get(original) else { continue };
            let state = if outcome.passes() { State::Passing } else { State::Failing };
            let test = LastTest::new(moment.clone(), self.version(original).map(String::from), state);
            run.add(name.to_owned(), test, Some(outcome.seconds), known);
        }
        run
    }

    pub fn packages(&self) -> Vec<Package> {
        let package = |&name: &&'static str| Package { name, version: self.version(name), needs: self.needs(name) };
        self.results.keys().map(package).collect()
    }

    /// Standard libraries have no releases, and do not count.
    fn needs(&self, name: &'static str) -> Vec<&'static str> {
        let (mut found, mut pending) = (BTreeSet::new(), vec![name]);
        while let Some(next) = pending.pop() {
            let direct = self.releases.get(next).into_iter().flat_map(|release| &release.dependencies);
            pending.extend(direct.filter(|need| self.releases.contains_key(*need) && found.insert(**need)));
        }
        Vec::from_iter(found)
    }
}

#[derive(Deserialize)]
struct RunRow {
    run: u32,
    day: String,
    scored: u8,
}

#[derive(Deserialize)]
struct ResultRow {
    package: String,
    run: u32,
    seconds: f64,
    status: String,
    cause: Option<String>,
}

#[derive(Deserialize)]
struct VersionRow {
    package: String,
    run: u32,
    version: String,
    deps: String,
}

/// The runs are numbered through all `folders`.
pub fn read(folders: &[PathBuf]) -> Result<Vec<Day>, Box<dyn Error>> {
    let (mut days, mut changes) = (BTreeMap::new(), Vec::new());
    let mut texts = HashMap::<String, &'static str>::new();
    let mut keep = |text: &str| *texts.entry(text.to_owned()).or_insert_with(|| text.to_owned().leak());
    for (place, folder) in folders.iter().enumerate() {
        for RunRow { run, day, scored } in rows(&folder.join("runs.csv"))? {
            let is_last_folder = place + 1 == folders.len();
            if days
                .insert(run, Day { run, date: day, is_scored: scored > 0, is_last_folder, ..Day::default() })
                .is_some()
            {
                return Err(format!("run {run} is listed twice, the second time in {}", folder.display()).into());
            }
        }
        for ResultRow { package, run, seconds, status, cause } in rows(&folder.join("results.csv.gz"))? {
            let day = days.get_mut(&run).ok_or_else(|| format!("run {run} has results, but is in no runs.csv"))?;
            let outcome = Outcome { seconds, status: keep(&status), cause: cause.as_deref().map(&mut keep) };
            day.results.insert(keep(&package), outcome);
        }
        for VersionRow { package, run, version, deps } in rows(&folder.join("versions.csv.gz"))? {
            let dependencies = deps.split_whitespace().map(&mut keep).collect();
            changes.push((run, keep(&package), Release { version: keep(&version), dependencies }));
        }
    }
    changes.sort_by_key(|&(run, ..)| run);
    let (mut changes, mut releases) = (changes.into_iter().peekable(), HashMap::new());
    for day in days.values_mut() {
        while let Some((_, name, release)) = changes.next_if(|&(run, ..)| run <= day.run) {
            releases.insert(name, release);
        }
        day.releases.clone_from(&releases);
    }
    Ok(days.into_values().collect())
}

fn rows<Row: DeserializeOwned>(path: &Path) -> Result<Vec<Row>, Box<dyn Error>> {
    let file = fs_err::File::open(path)?;
    let is_compressed = path.extension().is_some_and(|extension| extension == "gz");
    let text: Box<dyn Read> = if is_compressed { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    let rows = csv::Reader::from_reader(text).into_deserialize().collect::<Result<_, _>>();
    rows.map_err(|error| format!("{}: {error}", path.display()).into())
}
