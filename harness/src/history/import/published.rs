//! Reads a `db.json`, as Nanosoldier.jl has published one for each of PkgEval's daily runs since December 2019.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::{ImportedResult, ImportedRun};
use crate::model::{LastTest, Moment, State};
use crate::plan::StepKind;
use crate::store::{Cost, StepCosts};

#[derive(Deserialize)]
struct Database {
    build: Build,
    /// The first files lack it.
    date: Option<String>,
    /// By the package's name, or until August 2022 by its UUID.
    tests: BTreeMap<String, Test>,
}

#[derive(Deserialize)]
struct Build {
    sha: Option<String>,
}

#[derive(Deserialize)]
struct Test {
    name: Option<String>,
    version: Option<Version>,
    status: String,
    reason: Option<String>,
    /// In seconds. It is zero where it was not recorded.
    duration: Option<f64>,
}

#[derive(Deserialize)]
struct Version {
    major: u64,
    minor: u64,
    patch: u64,
    /// Strings and numbers.
    prerelease: Vec<Value>,
    build: Vec<Value>,
}

impl Version {
    fn text(&self) -> String {
        let suffix = |sign: &str, parts: &[Value]| {
            let parts = parts.iter().map(|part| part.as_str().map_or_else(|| part.to_string(), String::from));
            let joined = Vec::from_iter(parts).join(".");
            if joined.is_empty() { joined } else { format!("{sign}{joined}") }
        };
        let Self { major, minor, patch, prerelease, build } = self;
        format!("{major}.{minor}.{patch}{}{}", suffix("-", prerelease), suffix("+", build))
    }
}

impl Test {
    /// `None` if it was skipped.
    fn state(&self) -> Result<Option<State>, String> {
        match (self.status.as_str(), self.reason.as_deref()) {
            // These two skips counted as failures until November 2022.
            ("skip", _) | ("fail", Some("untestable" | "unsatisfiable")) => Ok(None),
            ("ok" | "test" | "load", _) => Ok(Some(State::Passing)),
            ("fail" | "crash" | "kill", _) => Ok(Some(State::Failing)),
            (other, _) => Err(format!("it has the unknown status `{other}`")),
        }
    }
}

/// The error says what is wrong with it.
pub fn read(json: &str, file: &Path, known: &StepCosts) -> Result<ImportedRun, String> {
    let Database { build, date, tests } = serde_json::from_str(json).map_err(|error| error.to_string())?;
    let started = format!("{}T00:00:00Z", date.unwrap_or_else(|| date_of_folder(file)));
    humantime::parse_rfc3339(&started)
        .map_err(|_| "it has no `date` of the form YYYY-MM-DD, and does not lie in a folder YYYY-MM/DD")?;
    let moment = Moment { started: started.clone(), version: String::new(), commit: build.sha };
    let mut run = ImportedRun { started, results: Vec::new(), costs: StepCosts::new() };
    for (key, test) in tests {
        let Some(state) = test.state()? else { continue };
        // A package that was only loaded says nothing of how long its tests take.
        let seconds = if test.status == "load" { None } else { test.duration };
        let version = test.version.as_ref().map(Version::text);
        run.add(test.name.unwrap_or(key), LastTest::new(moment.clone(), version, state), seconds, known);
    }
    Ok(run)
}

fn date_of_folder(file: &Path) -> String {
    let [day, month] = [1, 2].map(|up| file.ancestors().nth(up).and_then(Path::file_name).unwrap_or_default());
    format!("{}-{}", month.display(), day.display())
}

impl ImportedRun {
    /// Adds a package for which only one time is known, which counts as that of its tests.
    pub fn add(&mut self, package: String, test: LastTest, seconds: Option<f64>, known: &StepCosts) {
        if let Some(seconds) = seconds.filter(|seconds| *seconds > 0.0) {
            let (title, cost) = (StepKind::Test.title(&package), Cost { seconds, memory: None });
            let cost = if test.state.fails() { cost.at_least(known.get(&title)) } else { cost };
            self.costs.insert(title, cost);
        }
        self.results.push(ImportedResult { package, test, is_stored: false });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn results(database: &Value, file: &str) -> Result<(String, Vec<String>), String> {
        let run = read(&database.to_string(), Path::new(file), &StepCosts::new())?;
        let results = run.results.iter().map(|ImportedResult { package, test, .. }| {
            let seconds = run.costs.get(&StepKind::Test.title(package)).map(|cost| cost.seconds);
            format!("{package} {} {} {seconds:?}", test.version.as_deref().unwrap_or("-"), test.state)
        });
        Ok((run.started.clone(), results.collect()))
    }

    #[test]
    fn the_first_layout_has_uuids_and_takes_its_date_from_its_folder() {
        let version = json!({"major": 1, "minor": 2, "patch": 3, "prerelease": ["rc", 1], "build": [0]});
        let database = json!({"build": {"sha": "abc"}, "tests": {
            "7876af07": {"name": "A", "version": version, "status": "ok", "reason": null, "duration": 12.5},
            "8876af07": {"name": "B", "version": null, "status": "kill", "reason": "time_limit", "duration": 0},
            "9876af07": {"name": "C", "version": null, "status": "fail", "reason": "untestable", "duration": 3},
        }});
        let (started, read) = results(&database, "by_date/2019-12/11/db.json").unwrap();
        assert_eq!(started, "2019-12-11T00:00:00Z");
        assert_eq!(read, ["A 1.2.3-rc.1+0 passing Some(12.5)", "B - failing None"]);
        assert!(results(&database, "Downloads/db.json").unwrap_err().contains("no `date`"));
    }

    #[test]
    fn todays_layout_has_names_and_a_status_that_it_never_had_is_refused() {
        let with = |status: &str| {
            let tests = json!({"A": {"version": null, "status": status, "reason": null, "duration": 9}});
            results(&json!({"build": {}, "date": "2025-01-02", "tests": tests}), "db.json")
                .map(|(_, read)| read.concat())
        };
        let read = ["test", "load", "crash", "skip"].map(|status| with(status).unwrap());
        assert_eq!(read, ["A - passing Some(9.0)", "A - passing None", "A - failing Some(9.0)", ""]);
        assert!(with("fine").unwrap_err().contains("`fine`"));
    }
}
